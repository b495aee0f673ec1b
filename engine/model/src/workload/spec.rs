//! The parts of a workload's manifest that decide how its pods come and go.

use std::sync::Arc;

use serde_json::Value;

use crate::api::{Manifest, items, kinds};
use crate::pod::{WorkloadName, WorkloadTarget};
use crate::{Digest, Duration};

/// An annotation on a pod template: how long its pods take from running to ready, or `never`.
pub const READY_AFTER: &str = "fleet-twin.io/ready-after";
/// Where a CNI's agent writes the node's network configuration.
pub const CNI_CONFIG: &str = "/etc/cni/net.d";
/// Plugins that write there too, but only add to another CNI.
const CHAINED_PLUGINS: &[&str] = &[
    "multus",
    "istio",
    "linkerd",
    "whereabouts",
    "kuma",
    "consul",
];
const MAX_INITIAL_DELAY_SECONDS: u64 = 86_400;
const DEFAULT_GRACE_PERIOD_SECONDS: u64 = 30;

#[derive(Debug)]
pub struct WorkloadSpec {
    pub name: Arc<WorkloadName>,
    pub name_digest: u32,
    pub controller: Controller,
    pub template: Arc<PodTemplate>,
    /// Whether the workload is the DaemonSet of a CNI's agent.
    pub is_cni: bool,
}

/// Which controller runs the pods, and by which strategy.
#[derive(Debug, Clone, Copy)]
pub enum Controller {
    Deployment {
        replicas: u32,
        strategy: UpdateStrategy,
    },
    DaemonSet {
        runs_on_linux: bool,
        strategy: UpdateStrategy,
    },
    StatefulSet {
        replicas: u32,
        /// Whether `podManagementPolicy` is `OrderedReady`.
        ordered: bool,
        partition: u32,
        strategy: UpdateStrategy,
    },
}

#[derive(Debug, Clone, Copy)]
pub enum UpdateStrategy {
    Rolling {
        max_unavailable: IntOrPercent,
        max_surge: IntOrPercent,
    },
    Recreate,
    OnDelete,
}

/// A number of pods, or a percentage of the desired pods.
#[derive(Debug, Clone, Copy)]
pub enum IntOrPercent {
    Int(u32),
    Percent(u32),
}

#[derive(Debug)]
pub struct PodTemplate {
    /// A hash of the template, like a ReplicaSet's `pod-template-hash`.
    pub revision: u32,
    pub init_containers: u8,
    pub host_network: bool,
    /// Whether a host port or an anti-affinity keeps two of the pods from sharing a node.
    pub one_per_host: bool,
    pub grace_period: Duration,
    pub readiness: Readiness,
}

/// When a running pod turns ready.
#[derive(Debug, Clone, Copy)]
pub enum Readiness {
    /// After the usual time, and no sooner than the readiness probe's initial delay.
    Probed {
        initial_delay: Duration,
    },
    After(Duration),
    Never,
}

impl WorkloadSpec {
    /// Returns `None` if the object is not a workload.
    pub fn of(manifest: &Manifest) -> Option<&Arc<Self>> {
        let key = manifest.key();
        if !kinds::is_workload(&key.kind) || key.group != "apps" {
            return None;
        }
        Some(manifest.reading(|manifest| Arc::new(Self::read(manifest))))
    }

    fn read(manifest: &Manifest) -> Self {
        let key = manifest.key();
        let spec = &manifest.body()["spec"];
        let template = PodTemplate::read(&spec["template"]);
        let is_cni = key.kind == "DaemonSet"
            && template.host_network
            && items(&spec["template"]["spec"]["volumes"]).any(is_cni_config_volume)
            && !CHAINED_PLUGINS
                .iter()
                .any(|plugin| key.name.contains(plugin));
        let name = WorkloadName {
            namespace: key.namespace.clone(),
            workload: key.name.clone(),
            kind: key.kind.clone(),
        };
        Self {
            name_digest: Digest::of(&name).0 as u32,
            name: Arc::new(name),
            controller: Controller::read(&key.kind, spec),
            template: Arc::new(template),
            is_cni,
        }
    }

    /// How many pods the workload wants in a cluster of so many nodes.
    pub fn desired_pods(&self, nodes: usize) -> u32 {
        match self.controller {
            Controller::Deployment { replicas, .. } | Controller::StatefulSet { replicas, .. } => {
                replicas
            }
            Controller::DaemonSet { runs_on_linux, .. } if runs_on_linux => nodes as u32,
            Controller::DaemonSet { .. } => 0,
        }
    }

    pub fn target(&self, nodes: usize) -> WorkloadTarget {
        WorkloadTarget {
            pods: self.desired_pods(nodes),
            revision: self.template.revision,
        }
    }
}

impl Controller {
    fn read(kind: &str, spec: &Value) -> Self {
        use IntOrPercent::{Int, Percent};

        let replicas = read_u32(&spec["replicas"]).unwrap_or(1);
        let update_strategy = &spec["updateStrategy"];
        match kind {
            "Deployment" => Self::Deployment {
                replicas,
                strategy: UpdateStrategy::read(&spec["strategy"], Percent(25), Percent(25)),
            },
            "DaemonSet" => {
                let node_selector = &spec["template"]["spec"]["nodeSelector"];
                Self::DaemonSet {
                    runs_on_linux: node_selector["kubernetes.io/os"] != "windows",
                    strategy: UpdateStrategy::read(update_strategy, Int(1), Int(0)),
                }
            }
            _ => Self::StatefulSet {
                replicas,
                ordered: spec["podManagementPolicy"] != "Parallel",
                partition: read_u32(&update_strategy["rollingUpdate"]["partition"]).unwrap_or(0),
                strategy: UpdateStrategy::read(update_strategy, Int(1), Int(0)),
            },
        }
    }
}

impl UpdateStrategy {
    fn read(
        strategy: &Value,
        default_max_unavailable: IntOrPercent,
        default_max_surge: IntOrPercent,
    ) -> Self {
        let rolling = &strategy["rollingUpdate"];
        match strategy["type"].as_str() {
            Some("Recreate") => Self::Recreate,
            Some("OnDelete") => Self::OnDelete,
            _ => Self::Rolling {
                max_unavailable: IntOrPercent::read(&rolling["maxUnavailable"])
                    .unwrap_or(default_max_unavailable),
                max_surge: IntOrPercent::read(&rolling["maxSurge"]).unwrap_or(default_max_surge),
            },
        }
    }
}

impl IntOrPercent {
    fn read(value: &Value) -> Option<Self> {
        match value.as_str() {
            Some(text) => text.strip_suffix('%')?.parse().ok().map(Self::Percent),
            None => read_u32(value).map(Self::Int),
        }
    }

    pub fn rounded_up(self, total: u32) -> u32 {
        match self {
            Self::Int(pods) => pods,
            Self::Percent(percent) => percent.saturating_mul(total).div_ceil(100),
        }
    }

    pub fn rounded_down(self, total: u32) -> u32 {
        match self {
            Self::Int(pods) => pods,
            Self::Percent(percent) => percent.saturating_mul(total) / 100,
        }
    }
}

impl PodTemplate {
    fn read(template: &Value) -> Self {
        let pod = &template["spec"];
        let host_network = pod["hostNetwork"] == true;
        let has_host_port = items(&pod["containers"])
            .flat_map(|container| items(&container["ports"]))
            .any(|port| host_network || port["hostPort"].is_u64());
        let anti_affinity = &pod["affinity"]["podAntiAffinity"];
        let has_host_anti_affinity =
            items(&anti_affinity["requiredDuringSchedulingIgnoredDuringExecution"])
                .any(|term| term["topologyKey"] == "kubernetes.io/hostname");
        let init_containers = items(&pod["initContainers"]).count();
        let grace_period = pod["terminationGracePeriodSeconds"].as_u64();
        Self {
            revision: Digest::of(template).0 as u32,
            init_containers: init_containers.try_into().unwrap_or(u8::MAX),
            host_network,
            one_per_host: has_host_port || has_host_anti_affinity,
            grace_period: Duration::seconds(grace_period.unwrap_or(DEFAULT_GRACE_PERIOD_SECONDS)),
            readiness: Readiness::read(template),
        }
    }
}

impl Readiness {
    fn read(template: &Value) -> Self {
        let annotation = template["metadata"]["annotations"][READY_AFTER].as_str();
        if annotation == Some("never") {
            return Self::Never;
        }
        if let Some(duration) = annotation.and_then(|text| text.parse().ok()) {
            return Self::After(duration);
        }
        let seconds = items(&template["spec"]["containers"])
            .filter_map(|container| container["readinessProbe"]["initialDelaySeconds"].as_u64())
            .max()
            .unwrap_or(0);
        Self::Probed {
            initial_delay: Duration::seconds(seconds.min(MAX_INITIAL_DELAY_SECONDS)),
        }
    }
}

fn is_cni_config_volume(volume: &Value) -> bool {
    let path = volume["hostPath"]["path"].as_str();
    path.is_some_and(|path| path.contains("cni/net.d"))
}

/// A larger number reads as `u32::MAX`.
fn read_u32(value: &Value) -> Option<u32> {
    let number = value.as_u64()?;
    Some(number.try_into().unwrap_or(u32::MAX))
}

/// Whether the object is the DaemonSet of a CNI's agent.
pub fn is_cni(manifest: &Manifest) -> bool {
    WorkloadSpec::of(manifest).is_some_and(|spec| spec.is_cni)
}
