//! One node as the timeline has told it.

use fleet_twin_model::pod::Network;
use fleet_twin_model::{Duration, Name, Time};

#[derive(Clone)]
pub struct NodeView {
    pub name: Name,
    pub ready: bool,
    /// Whether the node has ever been ready.
    pub was_ready: bool,
    pub network: Network,
    /// When the network entered its present state.
    network_since: Time,
    /// The downtime until `network_since`.
    past_downtime: Downtime,
}

/// For how long a node's pod network was out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Downtime {
    /// The time in which the CNI's agent was restarting.
    pub agent: Duration,
    /// The time in which the CNI was gone.
    pub network: Duration,
}

impl NodeView {
    pub(super) fn new(name: Name, now: Time) -> Self {
        Self {
            name,
            ready: false,
            was_ready: false,
            network: Network::Absent,
            network_since: now,
            past_downtime: Downtime::default(),
        }
    }

    pub(super) fn set_ready(&mut self, ready: bool) {
        self.ready = ready;
        self.was_ready |= ready;
    }

    pub(super) fn set_network(&mut self, network: Network, now: Time) {
        self.past_downtime = self.downtime(now);
        self.network = network;
        self.network_since = now;
    }

    /// The network is not known for a real node of which no more is seen than whether it is Ready.
    pub fn is_network_known(&self) -> bool {
        !(self.was_ready && self.network == Network::Absent)
    }

    /// The downtime from the start of the run until `now`.
    pub fn downtime(&self, now: Time) -> Downtime {
        let mut downtime = self.past_downtime;
        match self.network {
            Network::AgentDown => downtime.agent += now - self.network_since,
            Network::Down => downtime.network += now - self.network_since,
            Network::Absent | Network::Up => {}
        }
        downtime
    }
}
