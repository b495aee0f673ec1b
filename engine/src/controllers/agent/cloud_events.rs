//! CloudEvents, which an agent gets over NATS and passes on once.

use fleet_twin_model::api::{Criterion, Rule, Source};
use fleet_twin_model::event::{Change, ClusterId};
use serde_json::Value;

use crate::controllers::State;

impl State<'_> {
    /// An event that no source in the cluster asks for is lost.
    pub fn receive_cloud_event(&mut self, cluster: ClusterId, nats_subject: &str, event: &Value) {
        let matches = |source: &Source| match &source.rule {
            Rule::Events { criteria } => criteria
                .iter()
                .any(|criterion| meets(criterion, nats_subject, event)),
            _ => false,
        };
        let agent = self.controllers.agents.clusters.get_mut(&cluster);
        let watches = agent
            .into_iter()
            .flat_map(|agent| agent.watches.values_mut());
        let mut takers = Vec::new();
        for watch in watches.filter(|watch| watch.installed && matches(&watch.source)) {
            watch.inbox.push(event.clone());
            takers.push(watch.source.key().clone());
        }
        let about = format!(
            "a CloudEvent of type {} about {}",
            event["type"], event["subject"]
        );
        if takers.is_empty() {
            let text =
                format!("{about} is lost: no EventSource that has reached the cluster asks for it");
            self.runtime
                .emit(cluster, Change::Note { text: text.into() });
        }
        takers.iter().for_each(|source| {
            self.runtime
                .record_action(cluster, source, format!("receives {about}"))
        });
        self.controllers.schedule_agent(self.runtime, cluster);
    }
}

/// An expression that does not compile matches nothing.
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
