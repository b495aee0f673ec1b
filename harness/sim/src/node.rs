//! A node, and the pod network that a CNI gives it.

use fleet_twin_model::Time;
use fleet_twin_model::pod::Network;
use fleet_twin_model::workload::PodTemplate;

/// Invariant: a node that is down is not ready once it is refreshed, and its network stays as it was.
#[derive(Default)]
pub(crate) struct Node {
    down_since: Option<Time>,
    /// The status that the last refresh found. It is `None` before the first.
    status: Option<NodeStatus>,
    /// The index of the CNI workload whose agent was last ready here, for as long as that workload exists.
    cni_workload: Option<usize>,
    /// Whether the agent of any CNI has ever been ready here.
    had_agent: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct NodeStatus {
    pub network: Network,
    pub ready: bool,
}

impl Node {
    pub fn down_since(&self) -> Option<Time> {
        self.down_since
    }

    pub fn is_down(&self) -> bool {
        self.down_since.is_some()
    }

    pub fn go_down(&mut self, now: Time) {
        assert!(!self.is_down(), "only a node that is up goes down");
        self.down_since = Some(now);
    }

    pub fn come_up(&mut self) {
        assert!(self.is_down(), "only a node that is down comes up");
        self.down_since = None;
    }

    pub fn status(&self) -> Option<NodeStatus> {
        self.status
    }

    pub fn is_ready(&self) -> bool {
        self.status.is_some_and(|status| status.ready)
    }

    pub fn can_start(&self, template: &PodTemplate) -> bool {
        !self.is_down() && (template.host_network || self.network() == Network::Up)
    }

    /// Works out the node's status anew.
    ///
    /// `ready_agent` is the CNI workload that has a ready pod here. `has_unseen_cni` says that the cluster
    /// came with a CNI that is not simulated, and so is taken to work. Once an agent has served the node,
    /// that agent is the CNI, and there is no other to fall back on.
    pub fn refresh(
        &mut self,
        ready_agent: Option<usize>,
        workload_exists: impl Fn(usize) -> bool,
        has_unseen_cni: bool,
    ) -> NodeStatus {
        let last_agent = self.cni_workload.filter(|index| workload_exists(*index));
        self.cni_workload = ready_agent.or(last_agent);
        self.had_agent |= ready_agent.is_some();
        let network = if self.is_down() {
            self.network()
        } else if ready_agent.is_some() {
            Network::Up
        } else if self.cni_workload.is_some() {
            Network::AgentDown
        } else if has_unseen_cni && !self.had_agent {
            Network::Up
        } else if self.network() == Network::Absent {
            Network::Absent
        } else {
            Network::Down
        };
        let ready = !self.is_down() && matches!(network, Network::Up | Network::AgentDown);
        *self.status.insert(NodeStatus { network, ready })
    }

    fn network(&self) -> Network {
        self.status.map_or(Network::Absent, |status| status.network)
    }
}
