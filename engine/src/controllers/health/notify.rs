//! Notifications. They go on the timeline and nowhere else, on every backend.
//!
//! Mirrors healthcheck-manager's `controllers/notification.go`.

use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::keys::SECRET_TYPE;
use fleet_twin_model::api::{ClusterHealthCheck, Recipient};
use fleet_twin_model::event::{Change, Channel, ClusterId, Notification};
use fleet_twin_model::status_message::LIVENESS_CHECK;

use super::{BREAK, Condition, Entry};
use crate::controllers::State;

/// The most that the note of a Kubernetes Event holds.
const EVENT_BYTES: usize = 1024;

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

impl State<'_> {
    /// Everyone hears of the first evaluation and of each change. One that failed is tried again when it can succeed.
    pub(super) fn notify(
        &mut self,
        cluster: ClusterId,
        check: &ClusterHealthCheck,
        entry: &mut Entry,
        conditions: Vec<Condition>,
    ) {
        let is_news = entry
            .conditions
            .as_ref()
            .is_none_or(|before| conditions.iter().any(|now| !before.contains(now)));
        let passing = conditions
            .iter()
            .all(|condition| condition.failure.is_none());
        entry.deliveries.retain(|name, _| {
            check
                .recipients
                .iter()
                .any(|recipient| recipient.name == *name)
        });
        for recipient in &check.recipients {
            let before = entry.deliveries.get(&recipient.name).cloned();
            if !is_news && before == Some(None) {
                continue;
            }
            let failure = self.obstacle(cluster, entry, recipient);
            entry
                .deliveries
                .insert(recipient.name.clone(), failure.clone());
            if is_news || before.as_ref() != Some(&failure) {
                let notification = Notification {
                    cluster_health_check: check.key().name.clone(),
                    name: recipient.name.clone(),
                    channel: recipient.channel,
                    passing,
                    message: self.message(cluster, &conditions, recipient.channel).into(),
                    failure,
                };
                self.runtime
                    .emit(cluster, Change::Notification(Arc::new(notification)));
            }
        }
        (entry.conditions, entry.evaluated) = (Some(conditions), self.runtime.now());
    }

    fn message(&self, cluster: ClusterId, conditions: &[Condition], channel: Channel) -> String {
        const CUT: &str = "...(truncated)";
        let failing = |condition: &Condition| {
            let message = condition.failure.as_ref()?;
            Some(format!(
                "{LIVENESS_CHECK} \"{}\" failing{BREAK}{message}{BREAK}",
                condition.type_name()
            ))
        };
        let failures: String = conditions.iter().filter_map(failing).collect();
        let (slot, body) = (
            &self.runtime.clusters[cluster],
            if failures.is_empty() {
                "All liveness checks are passing"
            } else {
                &failures
            },
        );
        let text = format!(
            "Cluster {:?}:{}{BREAK}{body}",
            slot.cluster_type(),
            slot.key.path()
        );
        if channel == Channel::KubernetesEvent && text.len() > EVENT_BYTES {
            return format!(
                "{}{CUT}",
                &text[..text.floor_char_boundary(EVENT_BYTES - CUT.len())]
            );
        }
        text
    }

    /// Why Sveltos could not even try to send. The service itself is taken to accept every message.
    fn obstacle(
        &mut self,
        cluster: ClusterId,
        entry: &mut Entry,
        recipient: &Recipient,
    ) -> Option<Name> {
        if recipient.channel == Channel::KubernetesEvent {
            return None;
        }
        let Some(key) = recipient.secret() else {
            return Some("notificationRef must name a v1 Secret".into());
        };
        let Some(secret) = self
            .management
            .cache()
            .get(&key)
            .map(|object| object.manifest.body())
        else {
            self.doubt_absence(cluster, entry, &key);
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
