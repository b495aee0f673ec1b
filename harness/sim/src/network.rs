//! Nodes, and the pod network that a CNI gives each of them.

use fleet_twin_model::event::Change;
use fleet_twin_model::pod::Network;
use fleet_twin_model::workload::PodTemplate;
use fleet_twin_model::{Cni, Distro, Name, Time};

use super::World;
use super::cluster::Cluster;

pub(super) struct Node {
    pub name: Name,
    pub down_since: Option<Time>,
    /// As last reported; none before the first report.
    reported: Option<(Network, bool)>,
    /// The CNI workload whose agent was last ready here.
    agent: Option<usize>,
    /// Whether the agent of a CNI has ever been ready here.
    had_agent: bool,
}

impl Node {
    /// Clusters share the names of their nodes.
    pub fn new(index: u16, world: &mut World) -> Self {
        if world.node_names.len() == usize::from(index) {
            world.node_names.push(format!("node-{}", index + 1).into());
        }
        Self {
            name: world.node_names[usize::from(index)].clone(),
            down_since: None,
            reported: None,
            agent: None,
            had_agent: false,
        }
    }

    fn network(&self) -> Network {
        self.reported
            .map_or(Network::Absent, |(network, _)| network)
    }

    pub fn is_ready(&self) -> bool {
        self.reported.is_some_and(|(_, ready)| ready)
    }

    pub fn can_start(&self, template: &PodTemplate) -> bool {
        self.down_since.is_none() && (template.host_network || self.network() == Network::Up)
    }
}

impl Cluster {
    /// Works out a node's network and readiness anew, and starts the pods that waited for them.
    pub fn refresh_node(&mut self, world: &mut World, index: u16) {
        let serves = |workload: &super::pods::Workload| {
            workload.spec.is_cni
                && workload
                    .pods
                    .iter()
                    .any(|pod| pod.ready && pod.node == Some(index))
        };
        let ready_agent = self.workloads.iter().position(serves);
        let node = &mut self.nodes[usize::from(index)];
        node.agent = ready_agent.or(node.agent.filter(|agent| self.workloads[*agent].exists));
        node.had_agent |= ready_agent.is_some();
        // The CNI of a generic cluster is not known, so it is taken to work. Once an agent has served the node,
        // that agent is the CNI, and there is no other to fall back on.
        let has_unseen_cni = self.shape.distro == Distro::Generic
            && self.shape.cni == Cni::Default
            && !node.had_agent;
        let network = match (ready_agent, node.agent, node.network()) {
            (_, _, before) if node.down_since.is_some() => before,
            (Some(_), ..) => Network::Up,
            (None, Some(_), _) => Network::AgentDown,
            (None, None, _) if has_unseen_cni => Network::Up,
            (None, None, Network::Absent) => Network::Absent,
            (None, None, _) => Network::Down,
        };
        let ready =
            node.down_since.is_none() && matches!(network, Network::Up | Network::AgentDown);
        let (before, name) = (node.reported.replace((network, ready)), node.name.clone());
        if before.is_none_or(|(_, was_ready)| was_ready != ready) {
            self.emit(
                world,
                Change::Node {
                    name: name.clone(),
                    ready,
                },
            );
        }
        if before.is_none_or(|(was, _)| was != network) {
            self.emit(
                world,
                Change::Network {
                    node: name,
                    state: network,
                },
            );
            for workload in (0..self.workloads.len()).filter(|_| network == Network::Up) {
                self.start_pending(world, workload);
            }
        }
    }
}
