//! The invariants of a scenario, and how each reads in a report.

use std::fmt;

use fleet_twin_model::wording::count;
use fleet_twin_model::{Duration, Name};
use schemars::JsonSchema;
use serde::Deserialize;

use super::checks::path;
use super::shorthand::Keyed;
use super::{Check, Clusters};

/// Something that must hold from time 0, or with `from: N` once step N has ended.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Invariant {
    /// A release that was once deployed is never uninstalled.
    NoUninstall(NoUninstall),
    /// An object is never deleted.
    NoDelete(NoDelete),
    /// At most so many of a profile's live summaries are Provisioning or Failed.
    MaxUpdating(MaxUpdating),
    /// At most so many clusters have lost ready pods or nodes at once.
    MaxDegraded(MaxDegraded),
    /// No node's pod network is out for longer, in total.
    MaxDowntime(MaxDowntime),
    /// At most so many pods of a cluster are stopped.
    MaxPodChurn(MaxPodChurn),
    /// On each cluster, one check holds before another does.
    Order(Box<Order>),
    /// A check holds all the time.
    Always(Keyed<Check>),
    /// A check holds at no time, on no cluster.
    Never(Keyed<Check>),
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoUninstall {
    /// `namespace/name`. By default, every release.
    pub release: Option<Name>,
    clusters: Option<Clusters>,
    from: Option<usize>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoDelete {
    pub kind: Name,
    pub namespace: Option<Name>,
    pub name: Name,
    clusters: Option<Clusters>,
    from: Option<usize>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MaxUpdating {
    pub profile: Name,
    /// The most clusters at once.
    #[serde(rename = "clusters")]
    pub max_clusters: usize,
    /// Which clusters count. By default, all.
    among: Option<Clusters>,
    from: Option<usize>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MaxDegraded {
    /// The most clusters at once.
    #[serde(rename = "clusters")]
    pub max_clusters: usize,
    pub namespace: Option<Name>,
    pub workload: Option<Name>,
    /// Which clusters count. By default, all.
    among: Option<Clusters>,
    from: Option<usize>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MaxDowntime {
    /// While the CNI is gone.
    pub network: Option<Duration>,
    /// While the CNI's agent restarts.
    pub agent: Option<Duration>,
    clusters: Option<Clusters>,
    from: Option<usize>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MaxPodChurn {
    pub pods: u64,
    pub namespace: Option<Name>,
    pub workload: Option<Name>,
    clusters: Option<Clusters>,
    from: Option<usize>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Order {
    pub first: Keyed<Check>,
    pub then: Keyed<Check>,
    clusters: Option<Clusters>,
    from: Option<usize>,
}

impl Invariant {
    /// The key under which a scenario file writes the invariant.
    pub fn key(&self) -> &'static str {
        match self {
            Self::NoUninstall(_) => "noUninstall",
            Self::NoDelete(_) => "noDelete",
            Self::MaxUpdating(_) => "maxUpdating",
            Self::MaxDegraded(_) => "maxDegraded",
            Self::MaxDowntime(_) => "maxDowntime",
            Self::MaxPodChurn(_) => "maxPodChurn",
            Self::Order(_) => "order",
            Self::Always(_) => "always",
            Self::Never(_) => "never",
        }
    }

    /// The checks that the invariant wraps.
    pub fn checks(&self) -> Vec<&Keyed<Check>> {
        match self {
            Self::Order(order) => vec![&order.first, &order.then],
            Self::Always(check) | Self::Never(check) => vec![check],
            _ => Vec::new(),
        }
    }
}

impl Keyed<Invariant> {
    /// The invariant's clusters and the step after which it starts, whether among its fields or beside its key.
    pub fn scope(&self) -> (Option<&Clusters>, Option<usize>) {
        let (clusters, from) = match &self.item {
            Invariant::NoUninstall(NoUninstall { clusters, from, .. })
            | Invariant::NoDelete(NoDelete { clusters, from, .. })
            | Invariant::MaxUpdating(MaxUpdating {
                among: clusters,
                from,
                ..
            })
            | Invariant::MaxDegraded(MaxDegraded {
                among: clusters,
                from,
                ..
            })
            | Invariant::MaxDowntime(MaxDowntime { clusters, from, .. })
            | Invariant::MaxPodChurn(MaxPodChurn { clusters, from, .. }) => {
                (clusters.as_ref(), *from)
            }
            Invariant::Order(order) => (order.clusters.as_ref(), order.from),
            Invariant::Always(check) | Invariant::Never(check) => (check.selection(), check.from),
        };
        (clusters.or(self.clusters.as_ref()), from.or(self.from))
    }

    /// Updates `from` after steps have moved. `positions` holds the new index of each step.
    pub fn renumber(&mut self, positions: &[usize]) {
        let own = match &mut self.item {
            Invariant::NoUninstall(NoUninstall { from, .. })
            | Invariant::NoDelete(NoDelete { from, .. })
            | Invariant::MaxUpdating(MaxUpdating { from, .. })
            | Invariant::MaxDegraded(MaxDegraded { from, .. })
            | Invariant::MaxDowntime(MaxDowntime { from, .. })
            | Invariant::MaxPodChurn(MaxPodChurn { from, .. }) => from,
            Invariant::Order(order) => &mut order.from,
            Invariant::Always(check) | Invariant::Never(check) => &mut check.from,
        };
        for from in [own, &mut self.from].into_iter().flatten() {
            *from = positions[*from];
        }
    }
}

impl fmt::Display for Invariant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let in_workload =
            |namespace: &Option<Name>, workload: &Option<Name>| match (namespace, workload) {
                (None, None) => String::new(),
                _ => format!(
                    " in {}",
                    path(namespace, workload.as_deref().unwrap_or("*"))
                ),
            };
        match self {
            Self::NoUninstall(NoUninstall {
                release: Some(release),
                ..
            }) => {
                write!(f, "release {release} is never uninstalled")
            }
            Self::NoUninstall(_) => f.write_str("no release is uninstalled"),
            Self::NoDelete(NoDelete {
                kind,
                namespace,
                name,
                ..
            }) => {
                write!(f, "{kind} {} is never deleted", path(namespace, name))
            }
            Self::MaxUpdating(MaxUpdating {
                profile,
                max_clusters: most,
                ..
            }) => {
                write!(
                    f,
                    "{profile} updates at most {} at once",
                    count(*most, "cluster")
                )
            }
            Self::MaxDegraded(MaxDegraded {
                max_clusters: most,
                namespace,
                workload,
                ..
            }) => {
                write!(
                    f,
                    "at most {} degraded at once{}",
                    count(*most, "cluster"),
                    in_workload(namespace, workload)
                )
            }
            Self::MaxDowntime(MaxDowntime { network, agent, .. }) => {
                let limits = [("network", network), ("agent", agent)].into_iter();
                let limits = limits.filter_map(|(what, limit)| {
                    Some(format!("{what} down for at most {}", (*limit)?))
                });
                write!(
                    f,
                    "{} on any node",
                    limits.collect::<Vec<_>>().join(" and ")
                )
            }
            Self::MaxPodChurn(MaxPodChurn {
                pods,
                namespace,
                workload,
                ..
            }) => {
                write!(
                    f,
                    "at most {} stopped per cluster{}",
                    count(*pods as usize, "pod"),
                    in_workload(namespace, workload)
                )
            }
            Self::Order(order) => write!(f, "{}, before {}", order.first.item, order.then.item),
            Self::Always(check) => write!(f, "always: {}", check.item),
            Self::Never(check) => write!(f, "never: {}", check.item),
        }
    }
}
