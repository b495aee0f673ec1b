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
use super::shapes::Keyed;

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
        let either = |flag: Option<bool>, yes: &str, no: &str| {
            flag.map(|flag| (if flag { yes } else { no }).to_owned())
        };
        let words = [
            Some(match self.count.or(self.absent.then_some(0)) {
                None => "the newest notification".into(),
                Some(0) => "no notification".into(),
                Some(exactly) => format!("exactly {}", count(exactly, "notification")),
            }),
            self.name.as_ref().map(Name::to_string),
            self.channel.map(|channel| format!("to {channel}")),
            self.cluster_health_check
                .as_ref()
                .map(|sender| format!("from {sender}")),
        ];
        let claims = [
            either(self.passing, "reports passing", "reports failing"),
            self.message
                .as_ref()
                .map(|message| format!("says \"{message}\"")),
            either(self.delivered, "is delivered", "is not delivered"),
        ];
        let [words, claims] =
            [&words[..], &claims].map(|parts| parts.iter().flatten().cloned().collect::<Vec<_>>());
        write!(
            f,
            "{} {}",
            words.join(" "),
            if claims.is_empty() {
                "exists".into()
            } else {
                claims.join(", ")
            }
        )
    }
}

impl Check {
    /// The key under which it is written.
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
    /// The clusters that it names, among its fields or beside its key.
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

/// `namespace/name`, or what there is of it.
pub fn path(namespace: &Option<Name>, name: &str) -> String {
    namespace.as_ref().map_or_else(
        || name.to_owned(),
        |namespace| format!("{namespace}/{name}"),
    )
}

/// The expected values themselves are left out, since they may be secret.
impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys =
            |fields: &Map<String, Value>| fields.keys().cloned().collect::<Vec<_>>().join(", ");
        let (subject, claims) = match self {
            Self::Summary(check) => {
                let feature = check
                    .feature
                    .map(|feature| format!(" {feature}"))
                    .unwrap_or_default();
                let status = check.status.map(|status| format!("is {status}"));
                let message = check
                    .message
                    .as_ref()
                    .map(|message| format!("says \"{message}\""));
                (
                    format!("summary {}{feature}", check.profile),
                    vec![check.absent.then(|| "is absent".into()), status, message],
                )
            }
            Self::Release(check) => {
                let claims = vec![
                    check.absent.then(|| "is absent".into()),
                    check
                        .version
                        .as_ref()
                        .map(|version| format!("is at {version}")),
                    check.status.map(|status| format!("is {status}")),
                    check
                        .owner
                        .as_ref()
                        .map(|owner| format!("is owned by {owner}")),
                    check
                        .values
                        .as_ref()
                        .map(|values| format!("has the given values ({})", keys(values))),
                ];
                (format!("release {}", check.name), claims)
            }
            Self::Object(check) => {
                let fields = check
                    .fields
                    .as_ref()
                    .map(|fields| format!("has the given {}", keys(fields)));
                (
                    format!("{} {}", check.kind, path(&check.namespace, &check.name)),
                    vec![check.absent.then(|| "is absent".into()), fields],
                )
            }
            Self::Pods(PodsCheck {
                namespace,
                workload,
                ready,
                ..
            }) => {
                return write!(
                    f,
                    "{} has {}",
                    path(namespace, workload.as_deref().unwrap_or("*")),
                    count(*ready, "ready pod")
                );
            }
            Self::Notification(check) => return check.fmt(f),
            Self::Nodes(check) => {
                return f.write_str(if check.ready {
                    "every node is Ready"
                } else {
                    "a node is NotReady"
                });
            }
            Self::Labels(check) => {
                let terms = check.labels.iter().map(|(key, value)| {
                    value
                        .as_ref()
                        .map_or(format!("!{key}"), |value| format!("{key}={value}"))
                });
                return write!(f, "the labels are {}", terms.collect::<Vec<_>>().join(","));
            }
            Self::Cel(CelCheck {
                kind,
                namespace,
                name,
                rule,
                ..
            }) => {
                return write!(
                    f,
                    "{kind} {} meets {}",
                    path(namespace, name.as_deref().unwrap_or("*")),
                    rule.trim()
                );
            }
        };
        let claims: Vec<String> = claims.into_iter().flatten().collect();
        write!(
            f,
            "{subject} {}",
            if claims.is_empty() {
                "exists".into()
            } else {
                claims.join(", ")
            }
        )
    }
}
