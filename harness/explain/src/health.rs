//! One word for how a whole cluster is doing.

use fleet_twin_model::event::UnknownScope;
use fleet_twin_model::pod::Network;
use fleet_twin_timeline::stage::Stage;
use fleet_twin_timeline::view::ClusterView;

/// The worst that is true of a cluster, from best to worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    /// No profile matches it, or it is deleted.
    #[default]
    Idle,
    /// Everything is provisioned, and its pods are ready.
    Ready,
    /// `maxUpdate` keeps a newer spec from it.
    Held,
    /// A summary waits for another or for the cluster, or another controller is stuck.
    Blocked,
    /// A summary is at work, or pods are not ready yet.
    Updating,
    /// A fault is injected, and nothing has failed of it yet.
    Faulted,
    /// The twin cannot tell what a summary does.
    Unknown,
    /// A feature fails, pods crash, or a node or its network is lost.
    Failed,
}

impl Health {
    /// Each of them, from best to worst.
    pub const ALL: [Self; 8] = {
        use Health::*;
        [
            Idle, Ready, Held, Blocked, Updating, Faulted, Unknown, Failed,
        ]
    };

    /// As far as summaries, pods and nodes tell.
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
            // A pod that a Job or a node has given up stays for the record, and is no state of the cluster's.
            status if status.has_ended() => Self::Idle,
            status if status.is_failing() => Self::Failed,
            _ => Self::Updating,
        });
        let is_cut_off = cluster
            .nodes
            .iter()
            .any(|node| (node.was_ready && !node.ready) || node.network == Network::Down);
        summaries
            .chain(pods)
            .chain((is_cut_off && is_watched).then_some(Self::Failed))
            .chain((!cluster.stalls.is_empty()).then_some(Self::Blocked))
            .chain(
                cluster
                    .unknown(&UnknownScope::Cluster)
                    .map(|_| Self::Unknown),
            )
            .max()
            .unwrap_or_default()
    }
}
