//! The steps of a scenario.

use std::fmt;
use std::num::NonZeroU16;

use fleet_twin_model::api::Labels;
use fleet_twin_model::backend::FaultSpec;
use fleet_twin_model::deserialize::or_default;
use fleet_twin_model::event::FaultKind;
use fleet_twin_model::wording::count;
use fleet_twin_model::{Duration, Name};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::shorthand::{Keyed, Short};
use super::{Check, Clusters, FleetEntry, SourceEntry};

/// One step. Only `wait`, `settle`, `settleFor` and `eventually` take virtual time.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Step")]
pub enum Action {
    /// Apply manifests: a path, or `{file}`, or `{manifest}`.
    Apply(Short<Apply>),
    /// As `apply`, and delete what the earlier manifests held and these do not.
    Sync(Short<Apply>),
    /// Edit one object with a JSON merge patch.
    Patch(Patch),
    /// Delete one object.
    Delete(Target),
    /// Edit the labels of clusters, one edit for each.
    Label(Label),
    /// Add clusters.
    Register(FleetEntry),
    /// Point a source at another folder, as a push to Git would.
    Source(SourceEntry),
    /// Publish a CloudEvent to the agents of managed clusters.
    CloudEvent(super::cloud_event::CloudEvent),
    /// Let virtual time pass.
    Wait(Duration),
    /// Run until the fleet is converged or blocked.
    Settle(Option<Settle>),
    /// The first part of a `settle`, with no verdict. Unlike in a `wait`, idle retries stay parked.
    SettleFor(Duration),
    /// Make something go wrong.
    Fault(Fault),
    /// End a fault; without `kind`, all of them.
    Heal(Heal),
    /// Make the controllers lose their memory.
    Restart(Option<Nothing>),
    /// Keep writes from the controllers for a while, as a watch that hangs does.
    StaleReads(StaleReads),
    /// Checks that must hold now.
    Expect(Vec<Keyed<Check>>),
    /// Run until the checks hold together.
    Eventually(Eventually),
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StaleReads {
    /// Only writes to objects of this kind, such as ClusterProfile. By default, all.
    pub kind: Option<Name>,
    /// For how long from now. The step itself takes no time.
    #[serde(rename = "for")]
    pub duration: Duration,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Apply {
    /// A file or folder, relative to the scenario.
    pub file: Option<String>,
    /// YAML text.
    pub manifest: Option<String>,
    /// Apply inside these managed clusters instead of the management cluster.
    pub clusters: Option<Clusters>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    pub kind: Name,
    pub name: Name,
    pub namespace: Option<Name>,
    pub merge: serde_json::Map<String, Value>,
    /// Patch inside these managed clusters instead of the management cluster.
    pub clusters: Option<Clusters>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub kind: Name,
    pub name: Name,
    pub namespace: Option<Name>,
    /// Delete inside these managed clusters instead of the management cluster.
    pub clusters: Option<Clusters>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Label {
    #[serde(default)]
    pub clusters: Clusters,
    #[serde(default, deserialize_with = "or_default")]
    pub set: Labels,
    #[serde(default, deserialize_with = "or_default")]
    pub remove: Vec<Name>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settle {
    /// Fail if the fleet still changes after this long.
    pub within: Option<Duration>,
    /// What must be failed or stuck then, on at least one cluster: a profile's name, `Kind namespace/name`, or `network`.
    #[serde(default, deserialize_with = "or_default")]
    pub stuck: Vec<Name>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    #[serde(default)]
    pub clusters: Clusters,
    pub kind: FaultKind,
    /// For `nodeDown`: how many nodes. By default, 1.
    pub nodes: Option<NonZeroU16>,
    /// For `slow`: how many times slower. By default, 10.
    pub factor: Option<NonZeroU16>,
    /// For `podsCrash`: only the pods in this namespace.
    pub namespace: Option<Name>,
    /// For `podsCrash`: only the pods of this workload.
    pub workload: Option<Name>,
}

impl Fault {
    /// The fault as a backend gets it for each of the clusters.
    pub fn spec(&self) -> FaultSpec {
        FaultSpec {
            kind: self.kind,
            nodes: self.nodes,
            factor: self.factor,
            namespace: self.namespace.clone(),
            workload: self.workload.clone(),
        }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Heal {
    #[serde(default)]
    pub clusters: Clusters,
    pub kind: Option<FaultKind>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Eventually {
    pub within: Duration,
    pub checks: Vec<Keyed<Check>>,
}

impl Action {
    /// The key under which a scenario file writes the step.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Apply(_) => "apply",
            Self::Sync(_) => "sync",
            Self::Patch(_) => "patch",
            Self::Delete(_) => "delete",
            Self::Label(_) => "label",
            Self::Register(_) => "register",
            Self::Source(_) => "source",
            Self::CloudEvent(_) => "cloudEvent",
            Self::Wait(_) => "wait",
            Self::Settle(_) => "settle",
            Self::SettleFor(_) => "settleFor",
            Self::Fault(_) => "fault",
            Self::Heal(_) => "heal",
            Self::Restart(_) => "restart",
            Self::StaleReads(_) => "staleReads",
            Self::Expect(_) => "expect",
            Self::Eventually(_) => "eventually",
        }
    }

    /// The time limit of a `settle`.
    pub fn settle_limit(&self) -> Option<Duration> {
        match self {
            Self::Settle(Some(settle)) => settle.within,
            _ => None,
        }
    }

    /// Whether the step changes something, as opposed to letting time pass or checking.
    pub fn is_edit(&self) -> bool {
        use Action::{Eventually, Expect, Settle, SettleFor, Wait};
        !matches!(
            self,
            Wait(_) | Settle(_) | SettleFor(_) | Expect(_) | Eventually(_)
        )
    }

    /// The checks of an `expect` or an `eventually`.
    pub fn checks(&self) -> &[Keyed<Check>] {
        match self {
            Self::Expect(checks) | Self::Eventually(Eventually { checks, .. }) => checks,
            _ => &[],
        }
    }

    /// The managed clusters inside which an `apply`, `sync`, `patch` or `delete` acts.
    pub fn target_clusters(&self) -> Option<&Clusters> {
        match self {
            Self::Apply(Short::Full(Apply { clusters, .. }))
            | Self::Sync(Short::Full(Apply { clusters, .. }))
            | Self::Patch(Patch { clusters, .. })
            | Self::Delete(Target { clusters, .. }) => clusters.as_ref(),
            _ => None,
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Apply(content) | Self::Sync(content) => match content {
                Short::Text(file)
                | Short::Full(Apply {
                    file: Some(file), ..
                }) => {
                    write!(f, "{} {file}", self.key())
                }
                Short::List(files) => write!(f, "{} {}", self.key(), files.join(", ")),
                Short::Full(_) => f.write_str(self.key()),
            },
            Self::Patch(Patch { kind, name, .. }) => write!(f, "patch {kind} {name}"),
            Self::Delete(Target { kind, name, .. }) => write!(f, "delete {kind} {name}"),
            Self::Label(Label {
                clusters,
                set,
                remove,
            }) => {
                let edits = set
                    .iter()
                    .map(|(key, value)| format!("{key}={value}"))
                    .chain(remove.iter().map(|key| format!("{key}-")));
                write!(
                    f,
                    "label {clusters}: {}",
                    edits.collect::<Vec<_>>().join(" ")
                )
            }
            Self::Register(entry) => match entry.count {
                Some(clusters) => {
                    write!(
                        f,
                        "register {} named {}-N",
                        count(clusters.get() as usize, "cluster"),
                        entry.name
                    )
                }
                None => write!(f, "register {}", entry.name),
            },
            Self::Source(entry) => write!(f, "source now at {}", entry.path),
            Self::CloudEvent(event) => write!(f, "CloudEvent {} to {}", event.kind, event.clusters),
            Self::Wait(duration) => write!(f, "wait {duration}"),
            Self::Settle(Some(Settle {
                within: Some(within),
                ..
            })) => write!(f, "settle within {within}"),
            Self::SettleFor(duration) => write!(f, "settle for {duration}"),
            Self::Settle(_) => f.write_str("settle"),
            Self::Fault(Fault { kind, clusters, .. }) => write!(f, "fault {kind} on {clusters}"),
            Self::Heal(Heal {
                kind: Some(kind),
                clusters,
            }) => write!(f, "heal {kind} on {clusters}"),
            Self::Heal(Heal {
                kind: None,
                clusters,
            }) => write!(f, "heal {clusters}"),
            Self::Restart(_) => f.write_str("restart the controllers"),
            Self::StaleReads(StaleReads {
                kind,
                duration: span,
            }) => {
                write!(
                    f,
                    "stale reads of {} objects for {span}",
                    kind.as_deref().unwrap_or("all")
                )
            }
            Self::Expect(checks) => write!(f, "expect {}", count(checks.len(), "check")),
            Self::Eventually(Eventually { within, checks }) => {
                write!(
                    f,
                    "wait up to {within} for {}",
                    count(checks.len(), "check")
                )
            }
        }?;
        if let Some(clusters) = self.target_clusters() {
            write!(f, " in {clusters}")?;
        }
        Ok(())
    }
}
