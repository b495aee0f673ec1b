//! Notifications. They go on the timeline and nowhere else, on every backend.
//!
//! Mirrors healthcheck-manager's `controllers/notification.go`.

use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::keys::SECRET_TYPE;
use fleet_twin_model::api::{ClusterHealthCheck, Recipient};
use fleet_twin_model::event::{Change, Channel, Notification};
use fleet_twin_model::status_message::LIVENESS_CHECK;

use super::liveness::Condition;
use super::{CheckState, LINE_BREAK};
use crate::controllers::Manager;
use crate::management::InformerCache;
use crate::runtime::ClusterEntry;

/// The longest note that a Kubernetes Event holds.
const MAX_EVENT_BYTES: usize = 1024;

/// The keys that the Secret of a notification must have.
fn required_keys(channel: Channel) -> &'static [&'static str] {
    match channel {
        Channel::KubernetesEvent => &[],
        Channel::Slack => &["SLACK_TOKEN", "SLACK_CHANNEL_ID"],
        Channel::Discord => &["DISCORD_TOKEN", "DISCORD_CHANNEL_ID"],
        Channel::Teams => &["TEAMS_WEBHOOK_URL"],
        Channel::Webex => &["WEBEX_TOKEN", "WEBEX_ROOM_ID"],
        Channel::Telegram => &["TELEGRAM_TOKEN", "TELEGRAM_CHAT_ID"],
        Channel::Smtp => &["SMTP_RECIPIENTS", "SMTP_SENDER", "SMTP_HOST"],
    }
}

impl CheckState {
    /// Every recipient hears of the first evaluation and of each change. A failed delivery is tried again.
    pub(super) fn notify(
        &mut self,
        manager: &mut Manager<'_>,
        cache: &InformerCache,
        check: &ClusterHealthCheck,
        conditions: Vec<Condition>,
    ) {
        let has_changed = self.conditions.as_ref().is_none_or(|previous| {
            conditions
                .iter()
                .any(|condition| !previous.contains(condition))
        });
        let passing = conditions
            .iter()
            .all(|condition| condition.failure.is_none());
        self.deliveries.retain(|name, _| {
            check
                .recipients
                .iter()
                .any(|recipient| recipient.name == *name)
        });
        for recipient in &check.recipients {
            let was_delivered = self.deliveries.get(&recipient.name) == Some(&None);
            if was_delivered && !has_changed {
                continue;
            }
            let failure = self.delivery_failure(manager, cache, recipient);
            let previous = self
                .deliveries
                .insert(recipient.name.clone(), failure.clone());
            if has_changed || previous.as_ref() != Some(&failure) {
                let cluster = &manager.runtime.clusters[self.cluster];
                let notification = Notification {
                    cluster_health_check: check.key().name.clone(),
                    name: recipient.name.clone(),
                    channel: recipient.channel,
                    passing,
                    message: message(cluster, &conditions, recipient.channel).into(),
                    failure,
                };
                manager
                    .runtime
                    .emit(self.cluster, Change::Notification(Arc::new(notification)));
            }
        }
        self.conditions = Some(conditions);
        self.evaluated_at = manager.now();
    }

    /// Why Sveltos could not even try to send. The service itself is taken to accept every message.
    fn delivery_failure(
        &mut self,
        manager: &mut Manager<'_>,
        cache: &InformerCache,
        recipient: &Recipient,
    ) -> Option<Name> {
        if recipient.channel == Channel::KubernetesEvent {
            return None;
        }
        let Some(key) = recipient.secret() else {
            return Some("notificationRef must name a v1 Secret".into());
        };
        let Some(secret) = cache.get(&key).map(|object| object.manifest.body()) else {
            self.report_absent(manager, &key);
            return Some(format!("{key} does not exist").into());
        };
        if recipient.channel != Channel::Smtp && secret["type"] != SECRET_TYPE {
            return Some(format!("{key} is not of type {SECRET_TYPE}").into());
        }
        let missing = required_keys(recipient.channel)
            .iter()
            .find(|name| secret["data"][name].is_null())?;
        Some(format!("{key} has no {missing}").into())
    }
}

fn message(cluster: &ClusterEntry, conditions: &[Condition], channel: Channel) -> String {
    const TRUNCATED: &str = "...(truncated)";
    let mut body = String::new();
    for condition in conditions {
        if let Some(failure) = &condition.failure {
            let name = condition.type_name();
            body +=
                &format!("{LIVENESS_CHECK} \"{name}\" failing{LINE_BREAK}{failure}{LINE_BREAK}");
        }
    }
    if body.is_empty() {
        body += "All liveness checks are passing";
    }
    let mut text = format!(
        "Cluster {:?}:{}{LINE_BREAK}{body}",
        cluster.cluster_type(),
        cluster.key.path()
    );
    if channel == Channel::KubernetesEvent && text.len() > MAX_EVENT_BYTES {
        text.truncate(text.floor_char_boundary(MAX_EVENT_BYTES - TRUNCATED.len()));
        text += TRUNCATED;
    }
    text
}
