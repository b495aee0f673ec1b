//! Each node's pod network, judged by the CNI's agent on it and by the probe. The worse of the two counts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fleet_twin_model::event::{Change, Unknown, UnknownKind, UnknownScope};
use fleet_twin_model::pod::{Network, PodChange, WorkloadName};
use fleet_twin_model::workload::is_cni;
use fleet_twin_model::{Cni, Name};

use super::ClusterObserver;
use crate::backend::probe;

pub(super) struct Node {
    ready: bool,
    /// The network as judged by the CNI's agent alone.
    network: Network,
    network_changed_at: Option<Instant>,
    /// The CNI workload whose agent was last ready here.
    last_agent: Option<Arc<WorkloadName>>,
    /// The network as the timeline has it.
    shown: Option<Network>,
}

/// The results of the probe's client pod.
#[derive(Default)]
pub(in crate::backend) struct Probe {
    pub is_requested: bool,
    /// Whether the pods of earlier runs are gone, so that the client pod is this run's.
    pub is_armed: bool,
    /// What keeps the probe's pods from being created.
    pub obstacle: Option<String>,
    first_success: Option<Instant>,
    /// While the client fails: its node, and when that began.
    failing: Option<(Name, Instant)>,
    /// The total of the failures that have ended.
    past_downtime: Duration,
}

impl Probe {
    fn is_succeeding(&self) -> bool {
        self.first_success.is_some() && self.failing.is_none()
    }

    fn fails_on(&self, node: &Name) -> bool {
        self.failing
            .as_ref()
            .is_some_and(|(failing, _)| failing == node)
    }

    fn downtime(&self) -> Duration {
        match &self.failing {
            Some((_, since)) => self.past_downtime + since.elapsed(),
            None => self.past_downtime,
        }
    }
}

impl ClusterObserver {
    pub(super) fn on_node(&mut self, name: &Name, ready: bool) {
        let node = self.nodes.entry(name.clone()).or_insert(Node {
            ready,
            network: Network::Absent,
            network_changed_at: None,
            last_agent: None,
            shown: None,
        });
        node.ready = ready;
        let name = name.clone();
        self.emit(Change::Node { name, ready });
        self.renew_patience();
        self.update_networks();
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn ready_node_count(&self) -> usize {
        self.nodes.values().filter(|node| node.ready).count()
    }

    pub(super) fn on_probe_pod(&mut self, pod: &PodChange) {
        let probe = &mut self.probe;
        if !probe.is_armed || pod.of.workload != probe::CLIENT {
            return;
        }
        if pod.ready {
            probe.first_success.get_or_insert_with(Instant::now);
            probe.past_downtime = probe.downtime();
            probe.failing = None;
        } else if probe.is_succeeding() {
            probe.failing = pod.node.clone().map(|node| (node, Instant::now()));
        }
        self.update_networks();
    }

    /// Judges every node's network anew, and emits what has changed.
    pub(super) fn update_networks(&mut self) {
        if !self.cache.has_run_begun() {
            return;
        }
        let mut ready_agents = self.ready_cni_agents();
        let mut changes = Vec::new();
        for (name, node) in &mut self.nodes {
            let ready_agent = ready_agents.remove(name);
            let last_agent_exists = node
                .last_agent
                .as_ref()
                .and_then(|agent| self.workloads.get(agent))
                .is_some_and(|workload| workload.target.is_some());
            // The only sign of a CNI that the cluster came with is that the node is Ready.
            let has_bundled_cni =
                node.last_agent.is_none() && self.scope.topology.cni == Cni::Default && node.ready;
            let network = if ready_agent.is_some() || has_bundled_cni {
                Network::Up
            } else if last_agent_exists {
                Network::AgentDown
            } else if node.network == Network::Absent {
                Network::Absent
            } else {
                Network::Down
            };
            if ready_agent.is_some() {
                node.last_agent = ready_agent;
            }
            if network != node.network {
                node.network = network;
                node.network_changed_at = Some(Instant::now());
            }
            let state = if self.probe.fails_on(name) {
                Network::Down
            } else {
                network
            };
            if node.shown != Some(state) {
                node.shown = Some(state);
                let node = name.clone();
                changes.push(Change::Network { node, state });
            }
        }
        for change in changes {
            self.emit(change);
        }
    }

    /// For each node on which a CNI's agent is ready, the first such workload.
    fn ready_cni_agents(&self) -> BTreeMap<Name, Arc<WorkloadName>> {
        let mut agents = BTreeMap::new();
        for (name, workload) in &self.workloads {
            let object = self.workload_object(name);
            if workload.target.is_none() || !object.is_some_and(|object| is_cni(&object.manifest)) {
                continue;
            }
            for pod in workload.pods.values() {
                if pod.ready
                    && let Some(node) = &pod.node
                {
                    agents.entry(node.clone()).or_insert_with(|| name.clone());
                }
            }
        }
        agents
    }

    /// When each network changed that its kubelet or the probe has yet to notice, which takes them some seconds.
    pub(super) fn unfinished_networks(&self) -> impl Iterator<Item = Instant> {
        let awaits_probe = self.probe.is_requested && !self.probe.is_succeeding();
        self.nodes
            .values()
            .filter(move |node| match node.network {
                Network::Up => !node.ready || awaits_probe,
                Network::Down => node.ready,
                Network::Absent | Network::AgentDown => false,
            })
            .filter_map(|node| node.network_changed_at)
    }

    pub(super) fn report_probe(&mut self) {
        if let Some(first_success) = self.probe.first_success {
            let text = format!(
                "the probe failed for {} of {}",
                whole_seconds(self.probe.downtime()),
                whole_seconds(first_success.elapsed())
            );
            return self.emit(Change::Note { text: text.into() });
        }
        let mut nodes = self.nodes.values();
        let had_network = nodes.len() == 0 || nodes.any(|node| node.network != Network::Absent);
        if !self.probe.is_requested || !had_network {
            return;
        }
        let mut cause = "the probe's client never reached its server".to_owned();
        if let Some(obstacle) = &self.probe.obstacle {
            cause += &format!(" ({obstacle})");
        }
        self.emit(Change::Unknown {
            scope: UnknownScope::Cluster,
            unknown: Unknown::new(
                UnknownKind::ClusterState,
                cause,
                "check that the nodes can run --pod-image",
            ),
        });
    }
}

fn whole_seconds(duration: Duration) -> fleet_twin_model::Duration {
    fleet_twin_model::Duration::seconds(duration.as_secs_f64().round() as u64)
}
