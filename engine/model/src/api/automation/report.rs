//! EventReport, ClassifierReport and HealthCheckReport: the agent's results for one source in one cluster.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::SourceKind;
use crate::api::{ClusterType, Manifest, ObjectKey, parse_at, text, without_empty};
use crate::{Diagnostic, Name};

/// Sveltos writes this after each object in an EventReport's `resources`.
const SEPARATOR: &str = "---";

/// The content of a report.
#[derive(Debug, Clone, PartialEq)]
pub enum ReportContent {
    Events(Vec<ReportedObject>),
    Match(bool),
    Health(Vec<ResourceHealth>),
}

/// An object that a report lists.
#[derive(Debug, Clone, PartialEq)]
pub struct ReportedObject {
    pub reference: Reference,
    /// The object itself, if the source sets `collectResources`.
    pub content: Option<Value>,
}

/// The identity of an object, as a report spells it.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Reference {
    pub kind: Name,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub namespace: Name,
    pub name: Name,
    pub api_version: Name,
}

/// An entry of a HealthCheckReport's `resourceStatuses`.
#[derive(Debug, Clone, PartialEq)]
pub struct ResourceHealth {
    pub object: ReportedObject,
    pub status: HealthStatus,
    pub message: Name,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum HealthStatus {
    #[default]
    Healthy,
    Progressing,
    Degraded,
    Suspended,
}

impl fmt::Display for HealthStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl ReportedObject {
    /// Lists the object with its content, as `collectResources` asks.
    pub fn whole(object: Value) -> Self {
        Self {
            reference: Self::reference_to(&object),
            content: Some(object),
        }
    }

    /// Lists the object without its content.
    pub fn named(object: &Value) -> Self {
        Self {
            reference: Self::reference_to(object),
            content: None,
        }
    }

    pub fn reference_to(object: &Value) -> Reference {
        Reference {
            kind: text(&object["kind"]).into(),
            namespace: text(&object["metadata"]["namespace"]).into(),
            name: text(&object["metadata"]["name"]).into(),
            api_version: text(&object["apiVersion"]).into(),
        }
    }
}

impl ResourceHealth {
    fn to_entry(&self) -> Value {
        let content = self.object.content.as_ref();
        without_empty(json!({
            "objectRef": self.object.reference,
            "healthStatus": self.status,
            "message": self.message,
            "resource": content.map(|content| BASE64_STANDARD.encode(content.to_string())),
        }))
    }
}

impl ReportContent {
    /// The objects that the report lists.
    pub fn objects(&self) -> impl Iterator<Item = &ReportedObject> {
        let (matched, statuses): (&[_], &[_]) = match self {
            Self::Events(matched) => (matched, &[]),
            Self::Health(statuses) => (&[], statuses),
            Self::Match(_) => (&[], &[]),
        };
        matched
            .iter()
            .chain(statuses.iter().map(|entry| &entry.object))
    }

    /// The findings as fields of a report's spec.
    pub fn to_spec(&self) -> Value {
        match self {
            Self::Match(matches) => json!({"match": matches}),
            Self::Events(matched) => {
                let contents = matched.iter().filter_map(|object| object.content.as_ref());
                let contents: String = contents
                    .map(|content| format!("{content}{SEPARATOR}"))
                    .collect();
                let references: Vec<_> = matched.iter().map(|object| &object.reference).collect();
                let resources = (!contents.is_empty()).then(|| BASE64_STANDARD.encode(contents));
                json!({"matchingResources": references, "resources": resources})
            }
            Self::Health(statuses) => {
                let entries: Value = statuses.iter().map(ResourceHealth::to_entry).collect();
                json!({"resourceStatuses": entries})
            }
        }
    }
}

/// A report in the input. It describes objects that the simulated clusters do not hold.
#[derive(Debug)]
pub struct Report {
    pub cluster: ObjectKey,
    pub source: ObjectKey,
    pub findings: ReportContent,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    cluster_namespace: Name,
    cluster_name: Name,
    cluster_type: Option<ClusterType>,
    #[serde(rename = "match")]
    matches: bool,
    matching_resources: Vec<Reference>,
    resources: Name,
    resource_statuses: Vec<Status>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    object_ref: Reference,
    #[serde(default)]
    health_status: HealthStatus,
    #[serde(default)]
    message: Name,
}

impl From<Status> for ResourceHealth {
    fn from(entry: Status) -> Self {
        Self {
            object: ReportedObject {
                reference: entry.object_ref,
                content: None,
            },
            status: entry.health_status,
            message: entry.message,
        }
    }
}

impl Report {
    pub fn parse(kind: SourceKind, manifest: &Manifest) -> Result<Self, Diagnostic> {
        let raw = &manifest.body()["spec"];
        let origin = manifest.origin().key("spec");
        let spec: Spec = parse_at(raw, &origin, "spec", &mut Vec::new())?;
        let findings = match kind {
            SourceKind::Classifier => ReportContent::Match(spec.matches),
            SourceKind::Events => {
                let contents = decode_resources(&spec.resources);
                let with_content = |reference: Reference| {
                    let found = contents.iter().find(|object| object.reference == reference);
                    found.cloned().unwrap_or(ReportedObject {
                        reference,
                        content: None,
                    })
                };
                ReportContent::Events(
                    spec.matching_resources
                        .into_iter()
                        .map(with_content)
                        .collect(),
                )
            }
            SourceKind::Health => {
                ReportContent::Health(spec.resource_statuses.into_iter().map(Into::into).collect())
            }
        };
        let cluster_type = spec.cluster_type.unwrap_or(ClusterType::Sveltos);
        Ok(Self {
            cluster: cluster_type.key(&spec.cluster_namespace, &spec.cluster_name),
            source: kind.key(raw[kind.name_field()].as_str().unwrap_or_default()),
            findings,
        })
    }
}

/// The objects in an EventReport's `resources`, as far as they can be read: an export may have masked them.
fn decode_resources(encoded: &str) -> Vec<ReportedObject> {
    let bytes = BASE64_STANDARD.decode(encoded).unwrap_or_default();
    let mut rest = &bytes[..];
    let mut objects = Vec::new();
    loop {
        let mut stream = serde_json::Deserializer::from_slice(rest).into_iter();
        let Some(Ok(object)) = stream.next() else {
            return objects;
        };
        objects.push(ReportedObject::whole(object));
        rest = rest[stream.byte_offset()..].trim_ascii_start();
        rest = rest.strip_prefix(SEPARATOR.as_bytes()).unwrap_or(rest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn collected_objects_survive_a_separator_in_their_text() {
        let object = |name| {
            let body = json!({"kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": "1\n---\n2"}});
            ReportedObject::whole(body)
        };
        let objects = vec![object("one"), object("two")];
        let spec = ReportContent::Events(objects.clone()).to_spec();
        assert_eq!(
            decode_resources(spec["resources"].as_str().unwrap()),
            objects
        );
    }
}
