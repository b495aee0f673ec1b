//! One word for how a whole cluster is doing.

use fleet_twin_model::event::UnknownScope;
use fleet_twin_model::pod::Network;
use fleet_twin_timeline::stage::Stage;
use fleet_twin_timeline::view::ClusterView;

/// The worst state that applies to a cluster. Variants go from best to worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    /// No profile matches the cluster, or it is deleted.
    #[default]
    Idle,
    /// Everything is provisioned, and its pods are ready.
    Ready,
    /// `maxUpdate` holds a newer spec back from the cluster.
    Held,
    /// A summary waits for another or for the cluster, or another controller is stuck.
    Blocked,
    /// A summary is at work, or pods are not ready yet.
    Updating,
    /// A fault is injected, and has not caused a failure yet.
    Faulted,
    /// The twin cannot tell what a summary does.
    Unknown,
    /// A feature fails, pods crash, or a node or its network is lost.
    Failed,
}

impl Health {
    /// Every variant, from best to worst.
    pub const ALL: [Self; 8] = {
        use Health::*;
        [
            Idle, Ready, Held, Blocked, Updating, Faulted, Unknown, Failed,
        ]
    };

    /// The health according to the cluster's summaries, pods and nodes.
    pub(super) fn of(cluster: &ClusterView, is_watched: bool) -> Self {
        let summaries = cluster
            .summaries
            .iter()
            .map(|summary| match summary.stage() {
                Stage::Done => Self::Ready,
                Stage::Failed => Self::Failed,
                _ if cluster.unknowns_of(summary).next().is_some() => Self::Unknown,
                Stage::Blocked => Self::Blocked,
                Stage::Working => Self::Updating,
            });
        let pods = cluster
            .workloads
            .iter()
            .flat_map(|(_, workload)| &workload.pods);
        let pods = pods.filter(|pod| !pod.ready).map(|pod| match pod.status {
            // A pod that a Job or a node has given up stays listed, but says nothing about the cluster.
            status if status.has_ended() => Self::Idle,
            status if status.is_failing() => Self::Failed,
            _ => Self::Updating,
        });
        let has_lost_node = cluster
            .nodes
            .iter()
            .any(|node| (node.was_ready && !node.ready) || node.network == Network::Down);
        let mut worst = summaries.chain(pods).max().unwrap_or_default();
        if has_lost_node && is_watched {
            worst = worst.max(Self::Failed);
        }
        if !cluster.stalls.is_empty() {
            worst = worst.max(Self::Blocked);
        }
        if cluster.unknown(&UnknownScope::Cluster).is_some() {
            worst = worst.max(Self::Unknown);
        }
        worst
    }
}
