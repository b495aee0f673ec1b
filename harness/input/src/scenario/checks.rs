//! The checks of a scenario, and how each reads in a report.

use std::fmt;

use fleet_twin_model::Name;
use fleet_twin_model::api::Feature;
use fleet_twin_model::event::{Channel, FeatureStatus, ReleaseStatus};
use fleet_twin_model::wording::count;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Clusters;
use super::shorthand::Keyed;

/// Something that must hold on every selected cluster.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Check {
    /// A profile's ClusterSummary.
    Summary(SummaryCheck),
    /// A Helm release.
    Release(ReleaseCheck),
    /// An object. With `clusters: management`, one in the management cluster.
    Object(ObjectCheck),
    /// How many pods are ready.
    Pods(PodsCheck),
    /// Whether the nodes are ready.
    Nodes(NodesCheck),
    /// The cluster's labels.
    Labels(LabelsCheck),
    /// A CEL rule over objects.
    Cel(CelCheck),
    /// What ClusterHealthChecks have told about the cluster.
    Notification(NotificationCheck),
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SummaryCheck {
    pub clusters: Option<Clusters>,
    /// Its name, or `namespace/name` for a Profile.
    pub profile: Name,
    /// By default, every feature that the profile configures.
    pub feature: Option<Feature>,
    pub status: Option<FeatureStatus>,
    /// Part of the failure message, or of what the summary waits for.
    pub message: Option<Name>,
    #[serde(default)]
    pub absent: bool,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReleaseCheck {
    pub clusters: Option<Clusters>,
    /// `namespace/name`.
    pub name: Name,
    /// Of the newest revision. Without `status`, that revision must be deployed.
    pub version: Option<Name>,
    pub status: Option<ReleaseStatus>,
    /// The profile that manages it.
    pub owner: Option<Name>,
    /// Some of the values supplied; `{}` for none at all.
    pub values: Option<Map<String, Value>>,
    #[serde(default)]
    pub absent: bool,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ObjectCheck {
    pub clusters: Option<Clusters>,
    pub kind: Name,
    pub namespace: Option<Name>,
    pub name: Name,
    /// Some of its fields. List items are found by `name`, and null means "not set".
    #[serde(rename = "match")]
    pub fields: Option<Map<String, Value>>,
    #[serde(default)]
    pub absent: bool,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PodsCheck {
    pub clusters: Option<Clusters>,
    pub namespace: Option<Name>,
    pub workload: Option<Name>,
    /// Exactly so many.
    pub ready: usize,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NodesCheck {
    pub clusters: Option<Clusters>,
    /// True if all must be ready; false if at least one must not be.
    pub ready: bool,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LabelsCheck {
    pub clusters: Option<Clusters>,
    /// Null means "not set".
    #[serde(rename = "match")]
    pub labels: std::collections::BTreeMap<Name, Option<Name>>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CelCheck {
    pub clusters: Option<Clusters>,
    pub kind: Name,
    pub namespace: Option<Name>,
    /// By default, every object of the kind. There must be at least one.
    pub name: Option<Name>,
    /// It sees each object as `resource`.
    pub rule: Name,
    #[serde(skip)]
    pub compiled: Option<std::sync::Arc<fleet_twin_script::Cel>>,
}

/// It is about the newest notification of that sender, name and type, or with `count` or `absent` about all so far.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NotificationCheck {
    pub clusters: Option<Clusters>,
    /// The sender.
    pub cluster_health_check: Option<Name>,
    /// That of an entry in the sender's `notifications`.
    pub name: Option<Name>,
    #[serde(rename = "type")]
    pub channel: Option<Channel>,
    /// Whether it says that every liveness check passes.
    pub passing: Option<bool>,
    /// Part of its text.
    pub message: Option<Name>,
    /// Whether Sveltos had what it needs to send it.
    pub delivered: Option<bool>,
    /// Exactly so many have met the other fields.
    pub count: Option<usize>,
    #[serde(default)]
    pub absent: bool,
}

impl fmt::Display for NotificationCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut subject = match self.count.or(self.absent.then_some(0)) {
            None => "the newest notification".into(),
            Some(0) => "no notification".into(),
            Some(exactly) => format!("exactly {}", count(exactly, "notification")),
        };
        if let Some(name) = &self.name {
            subject += &format!(" {name}");
        }
        if let Some(channel) = self.channel {
            subject += &format!(" to {channel}");
        }
        if let Some(sender) = &self.cluster_health_check {
            subject += &format!(" from {sender}");
        }
        let passing = self.passing.map(|passing| {
            if passing {
                "reports passing"
            } else {
                "reports failing"
            }
        });
        let delivered = self.delivered.map(|delivered| {
            if delivered {
                "is delivered"
            } else {
                "is not delivered"
            }
        });
        write_claims(
            f,
            &subject,
            [
                passing.map(String::from),
                message_claim(&self.message),
                delivered.map(String::from),
            ],
        )
    }
}

impl Check {
    /// The key under which a scenario file writes the check.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Summary(_) => "summary",
            Self::Release(_) => "release",
            Self::Object(_) => "object",
            Self::Pods(_) => "pods",
            Self::Nodes(_) => "nodes",
            Self::Labels(_) => "labels",
            Self::Cel(_) => "cel",
            Self::Notification(_) => "notification",
        }
    }
}

impl Keyed<Check> {
    /// The clusters that the check names, among its fields or beside its key.
    pub fn selection(&self) -> Option<&Clusters> {
        let (Check::Summary(SummaryCheck { clusters, .. })
        | Check::Release(ReleaseCheck { clusters, .. })
        | Check::Object(ObjectCheck { clusters, .. })
        | Check::Pods(PodsCheck { clusters, .. })
        | Check::Nodes(NodesCheck { clusters, .. })
        | Check::Labels(LabelsCheck { clusters, .. })
        | Check::Notification(NotificationCheck { clusters, .. })
        | Check::Cel(CelCheck { clusters, .. })) = &self.item;
        clusters.as_ref().or(self.clusters.as_ref())
    }
}

/// Returns `namespace/name`, or only the name if there is no namespace.
pub fn path(namespace: &Option<Name>, name: &str) -> String {
    namespace.as_ref().map_or_else(
        || name.to_owned(),
        |namespace| format!("{namespace}/{name}"),
    )
}

/// The expected values themselves are left out, since they may be secret.
impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Summary(check) => check.fmt(f),
            Self::Release(check) => check.fmt(f),
            Self::Object(check) => check.fmt(f),
            Self::Notification(check) => check.fmt(f),
            Self::Pods(check) => {
                let pods = path(&check.namespace, check.workload.as_deref().unwrap_or("*"));
                write!(f, "{pods} has {}", count(check.ready, "ready pod"))
            }
            Self::Nodes(check) if check.ready => f.write_str("every node is Ready"),
            Self::Nodes(_) => f.write_str("a node is NotReady"),
            Self::Labels(check) => {
                let terms = check.labels.iter().map(|(key, value)| match value {
                    Some(value) => format!("{key}={value}"),
                    None => format!("!{key}"),
                });
                write!(f, "the labels are {}", terms.collect::<Vec<_>>().join(","))
            }
            Self::Cel(check) => {
                let objects = path(&check.namespace, check.name.as_deref().unwrap_or("*"));
                write!(f, "{} {objects} meets {}", check.kind, check.rule.trim())
            }
        }
    }
}

impl fmt::Display for SummaryCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = match self.feature {
            Some(feature) => format!("summary {} {feature}", self.profile),
            None => format!("summary {}", self.profile),
        };
        let status = self.status.map(|status| format!("is {status}"));
        let claims = [
            absent_claim(self.absent),
            status,
            message_claim(&self.message),
        ];
        write_claims(f, &subject, claims)
    }
}

impl fmt::Display for ReleaseCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            name,
            version,
            status,
            owner,
            values,
            absent,
            ..
        } = self;
        let claims = [
            absent_claim(*absent),
            version.as_ref().map(|version| format!("is at {version}")),
            status.map(|status| format!("is {status}")),
            owner.as_ref().map(|owner| format!("is owned by {owner}")),
            values
                .as_ref()
                .map(|values| format!("has the given values ({})", key_list(values))),
        ];
        write_claims(f, &format!("release {name}"), claims)
    }
}

impl fmt::Display for ObjectCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = format!("{} {}", self.kind, path(&self.namespace, &self.name));
        let fields = self
            .fields
            .as_ref()
            .map(|fields| format!("has the given {}", key_list(fields)));
        write_claims(f, &subject, [absent_claim(self.absent), fields])
    }
}

/// Writes the subject and the claims that are set. A check that claims nothing else claims that its subject exists.
fn write_claims(
    f: &mut fmt::Formatter<'_>,
    subject: &str,
    claims: impl IntoIterator<Item = Option<String>>,
) -> fmt::Result {
    let claims: Vec<String> = claims.into_iter().flatten().collect();
    if claims.is_empty() {
        write!(f, "{subject} exists")
    } else {
        write!(f, "{subject} {}", claims.join(", "))
    }
}

fn absent_claim(absent: bool) -> Option<String> {
    absent.then(|| "is absent".into())
}

fn message_claim(message: &Option<Name>) -> Option<String> {
    message
        .as_ref()
        .map(|message| format!("says \"{message}\""))
}

fn key_list(fields: &Map<String, Value>) -> String {
    fields.keys().cloned().collect::<Vec<_>>().join(", ")
}
