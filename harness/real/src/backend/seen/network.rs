//! Each node's pod network, judged by the CNI's agent on it and by the probe. The worse of the two counts.

use std::sync::Arc;
use std::time::Instant;

use fleet_twin_model::event::{Change, Unknown, UnknownKind, UnknownScope};
use fleet_twin_model::pod::{Network, PodChange, WorkloadName};
use fleet_twin_model::workload::is_cni;
use fleet_twin_model::{Cni, Duration, Name};

use super::Seen;
use crate::backend::probe;

pub(super) struct Node {
    ready: bool,
    /// As the agents have it, and since when.
    network: (Network, Option<Instant>),
    /// The CNI workload whose agent was last ready here.
    agent: Option<Arc<WorkloadName>>,
    shown: Option<Network>,
}

/// How the probe's client gets on.
#[derive(Default)]
pub(in crate::backend) struct Probe {
    /// When it was asked for.
    wanted: Option<Instant>,
    /// Whether the pods of earlier runs are gone.
    pub is_armed: bool,
    /// What keeps its pods from being created.
    pub obstacle: Option<String>,
    first_success: Option<Instant>,
    /// The client's node, and since when it fails.
    failing: Option<(Name, Instant)>,
    failed: std::time::Duration,
}

impl Probe {
    pub fn wanted() -> Self {
        Self {
            wanted: Some(Instant::now()),
            ..Self::default()
        }
    }
}

impl Seen {
    pub(super) fn saw_node(&mut self, name: &Name, ready: bool) {
        let new = || Node {
            ready,
            network: (Network::Absent, None),
            agent: None,
            shown: None,
        };
        self.nodes.entry(name.clone()).or_insert_with(new).ready = ready;
        self.tell(Change::Node {
            name: name.clone(),
            ready,
        });
        self.renew_patience();
        self.tell_networks();
    }

    /// How many nodes there are, and how many of them are Ready.
    pub fn node_counts(&self) -> (usize, usize) {
        (
            self.nodes.len(),
            self.nodes.values().filter(|node| node.ready).count(),
        )
    }

    pub(super) fn saw_probe(&mut self, pod: &PodChange) {
        let probe = &mut self.probe;
        if !probe.is_armed || pod.of.workload != probe::CLIENT {
            return;
        }
        if pod.ready {
            probe.first_success.get_or_insert_with(Instant::now);
            probe.failed += probe
                .failing
                .take()
                .map_or(std::time::Duration::ZERO, |(_, since)| since.elapsed());
        } else if probe.first_success.is_some() && probe.failing.is_none() {
            probe.failing = pod.node.clone().map(|node| (node, Instant::now()));
        }
        self.tell_networks();
    }

    pub(super) fn tell_networks(&mut self) {
        if !self.is_started {
            return;
        }
        let agents = self.workloads.iter().filter(|(name, workload)| {
            workload.target.is_some()
                && self
                    .object_of(name)
                    .is_some_and(|object| is_cni(&object.manifest))
        });
        let pods = agents
            .flat_map(|(_, workload)| workload.pods.values())
            .filter(|pod| pod.ready);
        let serving: Vec<(Option<Name>, Arc<WorkloadName>)> =
            pods.map(|pod| (pod.node.clone(), pod.of.clone())).collect();
        let mut changes = Vec::new();
        for (name, node) in &mut self.nodes {
            let ready_agent = serving
                .iter()
                .find(|(on, _)| on.as_ref() == Some(name))
                .map(|(_, agent)| agent.clone());
            let exists = |agent: &Arc<WorkloadName>| {
                self.workloads
                    .get(agent)
                    .is_some_and(|workload| workload.target.is_some())
            };
            let network = match (&ready_agent, &node.agent, node.network.0) {
                (Some(_), ..) => Network::Up,
                (None, Some(agent), _) if exists(agent) => Network::AgentDown,
                // Of a CNI that the cluster came with, only the node tells.
                (None, None, _) if self.shape.cni == Cni::Default && node.ready => Network::Up,
                (None, _, Network::Absent) => Network::Absent,
                (None, ..) => Network::Down,
            };
            node.agent = ready_agent.or(node.agent.take());
            if network != node.network.0 {
                node.network = (network, Some(Instant::now()));
            }
            let is_cut = self
                .probe
                .failing
                .as_ref()
                .is_some_and(|(on, _)| on == name);
            let state = if is_cut { Network::Down } else { network };
            if node.shown.replace(state) != Some(state) {
                changes.push(Change::Network {
                    node: name.clone(),
                    state,
                });
            }
        }
        changes.into_iter().for_each(|change| self.tell(change));
    }

    /// A kubelet takes some seconds to notice that the network has come or gone, and the probe to follow.
    pub(super) fn unfinished_networks(&self) -> impl Iterator<Item = Instant> {
        let probe = &self.probe;
        let is_passing = probe.first_success.is_some() && probe.failing.is_none();
        let awaited = self
            .nodes
            .values()
            .filter(move |node| match node.network.0 {
                Network::Up => !node.ready || (probe.wanted.is_some() && !is_passing),
                Network::Down => node.ready,
                Network::Absent | Network::AgentDown => false,
            });
        awaited.filter_map(|node| node.network.1)
    }

    pub(super) fn conclude_probe(&mut self) {
        let probe = &self.probe;
        let had_network = self.nodes.is_empty()
            || self
                .nodes
                .values()
                .any(|node| node.network.0 != Network::Absent);
        let seconds = |duration: std::time::Duration| {
            Duration::seconds(duration.as_secs_f64().round() as u64)
        };
        let change = match probe.first_success {
            Some(first) => {
                let failed = probe.failed
                    + probe
                        .failing
                        .as_ref()
                        .map_or(std::time::Duration::ZERO, |(_, since)| since.elapsed());
                Change::Note {
                    text: format!(
                        "the probe failed for {} of {}",
                        seconds(failed),
                        seconds(first.elapsed())
                    )
                    .into(),
                }
            }
            None if probe.wanted.is_some() && had_network => {
                let why = probe
                    .obstacle
                    .as_ref()
                    .map(|obstacle| format!(" ({obstacle})"))
                    .unwrap_or_default();
                let cause = format!("the probe's client never reached its server{why}");
                let unknown = Unknown::new(
                    UnknownKind::ClusterState,
                    cause,
                    "check that the nodes can run --pod-image",
                );
                Change::Unknown {
                    scope: UnknownScope::Cluster,
                    unknown,
                }
            }
            None => return,
        };
        self.tell(change);
    }
}
