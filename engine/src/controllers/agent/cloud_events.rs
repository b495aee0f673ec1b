//! CloudEvents, which an agent gets over NATS and passes on once.

use fleet_twin_model::api::{Criterion, Rule, Source};
use fleet_twin_model::event::{Change, ClusterId};
use serde_json::Value;

use super::Agents;
use crate::controllers::Manager;

impl Agents {
    /// An event that no source in the cluster asks for is lost.
    pub fn on_cloud_event(
        &mut self,
        manager: &mut Manager<'_>,
        cluster: ClusterId,
        nats_subject: &str,
        event: &Value,
    ) {
        let description = format!(
            "a CloudEvent of type {} about {}",
            event["type"], event["subject"]
        );
        let mut is_received = false;
        if let Some(agent) = self.by_cluster.get_mut(&cluster) {
            for deployed in agent.sources.values_mut() {
                if deployed.is_installed && asks_for(&deployed.source, nats_subject, event) {
                    deployed.cloud_events.push(event.clone());
                    manager.runtime.record_action(
                        cluster,
                        deployed.key(),
                        format!("receives {description}"),
                    );
                    is_received = true;
                }
            }
            agent.schedule(manager, cluster);
        }
        if !is_received {
            let text = format!(
                "{description} is lost: no EventSource that has reached the cluster asks for it"
            );
            manager
                .runtime
                .emit(cluster, Change::Note { text: text.into() });
        }
    }
}

fn asks_for(source: &Source, nats_subject: &str, event: &Value) -> bool {
    match &source.rule {
        Rule::Events { criteria } => criteria
            .iter()
            .any(|criterion| meets(criterion, nats_subject, event)),
        Rule::Classifier { .. } | Rule::Health { .. } => false,
    }
}

/// A regular expression that does not compile matches nothing.
fn meets(criterion: &Criterion, nats_subject: &str, event: &Value) -> bool {
    let attribute = |name: &str| event[name].as_str().unwrap_or_default();
    let pairs = [
        (&criterion.subject, nats_subject),
        (&criterion.cloud_event_source, attribute("source")),
        (&criterion.cloud_event_type, attribute("type")),
        (&criterion.cloud_event_subject, attribute("subject")),
    ];
    pairs.into_iter().all(|(pattern, text)| {
        let arguments = [Value::from(&**pattern), text.into()];
        fleet_twin_template::call_function("mustRegexMatch", &arguments, 0, 0) == Ok(true.into())
    })
}
