//! The `cloudEvent` step.

use fleet_twin_model::Name;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Clusters;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CloudEvent {
    /// The clusters whose agents get the event.
    #[serde(default)]
    pub clusters: Clusters,
    /// What it is published under. A criterion's `subject` is matched against this.
    #[serde(default)]
    pub nats_subject: Name,
    source: Name,
    #[serde(rename = "type")]
    pub kind: Name,
    subject: Option<Name>,
    /// By default, `1`.
    id: Option<Name>,
    /// Any value. Templates see it as `.CloudEvent.data`.
    data: Option<Value>,
}

impl CloudEvent {
    /// The event in the JSON format of CloudEvents 1.0.
    pub fn to_json(&self) -> Value {
        let mut event = json!({
            "specversion": "1.0",
            "id": self.id.as_deref().unwrap_or("1"),
            "source": self.source,
            "type": self.kind,
        });
        if let Some(subject) = &self.subject {
            event["subject"] = json!(subject);
        }
        if let Some(data) = &self.data {
            event["datacontenttype"] = "application/json".into();
            event["data"] = data.clone();
        }
        event
    }
}
