//! What the pod model needs to know of a Deployment, DaemonSet or StatefulSet.

use std::sync::Arc;

use serde_json::Value;

use crate::api::{Manifest, items, kinds};
use crate::pod::WorkloadName;
use crate::{Digest, Duration};

/// On a pod template: how long its pods take from running to ready, or `never`.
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

#[derive(Debug)]
pub struct WorkloadSpec {
    pub name: Arc<WorkloadName>,
    /// Of the name.
    pub digest: u32,
    pub controller: Controller,
    pub template: Arc<PodTemplate>,
    pub is_cni: bool,
}

/// Which controller runs the pods, and by which strategy.
#[derive(Debug, Clone, Copy)]
pub enum Controller {
    Deployment {
        replicas: u32,
        update: Update,
    },
    DaemonSet {
        runs_on_linux: bool,
        update: Update,
    },
    StatefulSet {
        replicas: u32,
        ordered: bool,
        partition: u32,
        update: Update,
    },
}

#[derive(Debug, Clone, Copy)]
pub enum Update {
    Rolling {
        max_unavailable: Amount,
        max_surge: Amount,
    },
    Recreate,
    OnDelete,
}

#[derive(Debug, Clone, Copy)]
pub enum Amount {
    Pods(u32),
    Percent(u32),
}

#[derive(Debug)]
pub struct PodTemplate {
    pub revision: u32,
    pub init_containers: u8,
    pub host_network: bool,
    pub one_per_host: bool,
    pub grace: Duration,
    pub readiness: Readiness,
}

#[derive(Debug, Clone, Copy)]
pub enum Readiness {
    /// After the usual time, and no sooner than the probe's initial delay.
    Usual {
        at_least: Duration,
    },
    After(Duration),
    Never,
}

impl Amount {
    fn read(value: &Value, default: Self) -> Self {
        let percent = value
            .as_str()
            .and_then(|text| text.strip_suffix('%')?.parse().ok())
            .map(Self::Percent);
        percent.or(number(value).map(Self::Pods)).unwrap_or(default)
    }

    pub fn rounded_up(self, of: u32) -> u32 {
        match self {
            Self::Pods(pods) => pods,
            Self::Percent(percent) => percent.saturating_mul(of).div_ceil(100),
        }
    }

    pub fn rounded_down(self, of: u32) -> u32 {
        match self {
            Self::Pods(pods) => pods,
            Self::Percent(percent) => percent.saturating_mul(of) / 100,
        }
    }
}

impl WorkloadSpec {
    /// None if the object is not a workload.
    pub fn of(manifest: &Manifest) -> Option<&Arc<Self>> {
        let key = manifest.key();
        (kinds::is_workload(&key.kind) && key.group == "apps")
            .then(|| manifest.reading(|manifest| Arc::new(Self::read(manifest))))
    }

    fn read(manifest: &Manifest) -> Self {
        let (key, spec) = (manifest.key(), &manifest.body()["spec"]);
        let (pod, replicas) = (
            &spec["template"]["spec"],
            number(&spec["replicas"]).unwrap_or(1),
        );
        let controller = match &*key.kind {
            "Deployment" => Controller::Deployment {
                replicas,
                update: update(&spec["strategy"], Amount::Percent(25), Amount::Percent(25)),
            },
            "DaemonSet" => Controller::DaemonSet {
                runs_on_linux: pod["nodeSelector"]["kubernetes.io/os"] != "windows",
                update: update(&spec["updateStrategy"], Amount::Pods(1), Amount::Pods(0)),
            },
            _ => Controller::StatefulSet {
                replicas,
                ordered: spec["podManagementPolicy"] != "Parallel",
                partition: number(&spec["updateStrategy"]["rollingUpdate"]["partition"])
                    .unwrap_or(0),
                update: update(&spec["updateStrategy"], Amount::Pods(1), Amount::Pods(0)),
            },
        };
        let template = PodTemplate::read(&spec["template"]);
        let writes_cni_config = |volume: &Value| {
            volume["hostPath"]["path"]
                .as_str()
                .is_some_and(|path| path.contains("cni/net.d"))
        };
        let is_cni = key.kind == "DaemonSet"
            && template.host_network
            && items(&pod["volumes"]).any(writes_cni_config)
            && !CHAINED_PLUGINS
                .iter()
                .any(|plugin| key.name.contains(plugin));
        let name = WorkloadName {
            namespace: key.namespace.clone(),
            workload: key.name.clone(),
            kind: key.kind.clone(),
        };
        Self {
            digest: Digest::of(&name).0 as u32,
            name: Arc::new(name),
            controller,
            template: Arc::new(template),
            is_cni,
        }
    }

    /// How many pods it wants in a cluster of so many nodes.
    pub fn wanted(&self, nodes: usize) -> u32 {
        match self.controller {
            Controller::Deployment { replicas, .. } | Controller::StatefulSet { replicas, .. } => {
                replicas
            }
            Controller::DaemonSet { runs_on_linux, .. } => nodes as u32 * u32::from(runs_on_linux),
        }
    }
}

impl PodTemplate {
    fn read(template: &Value) -> Self {
        let pod = &template["spec"];
        let containers = || items(&pod["containers"]);
        let delay = containers()
            .filter_map(|container| container["readinessProbe"]["initialDelaySeconds"].as_u64())
            .max();
        let readiness = match template["metadata"]["annotations"][READY_AFTER].as_str() {
            Some("never") => Readiness::Never,
            given => match given.and_then(|text| text.parse().ok()) {
                Some(span) => Readiness::After(span),
                None => Readiness::Usual {
                    at_least: Duration::seconds(delay.unwrap_or(0).min(86_400)),
                },
            },
        };
        let mut repelled = items(
            &pod["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"],
        );
        let holds_host_port = containers()
            .flat_map(|c| items(&c["ports"]))
            .any(|port| port["hostPort"].is_u64() || pod["hostNetwork"] == true);
        Self {
            revision: Digest::of(template).0 as u32,
            init_containers: items(&pod["initContainers"]).count().min(u8::MAX.into()) as u8,
            host_network: pod["hostNetwork"] == true,
            one_per_host: holds_host_port
                || repelled.any(|term| term["topologyKey"] == "kubernetes.io/hostname"),
            grace: Duration::seconds(pod["terminationGracePeriodSeconds"].as_u64().unwrap_or(30)),
            readiness,
        }
    }
}

fn update(strategy: &Value, max_unavailable: Amount, max_surge: Amount) -> Update {
    let rolling = &strategy["rollingUpdate"];
    match strategy["type"].as_str() {
        Some("Recreate") => Update::Recreate,
        Some("OnDelete") => Update::OnDelete,
        _ => Update::Rolling {
            max_unavailable: Amount::read(&rolling["maxUnavailable"], max_unavailable),
            max_surge: Amount::read(&rolling["maxSurge"], max_surge),
        },
    }
}

fn number(value: &Value) -> Option<u32> {
    value
        .as_u64()
        .map(|number| number.try_into().unwrap_or(u32::MAX))
}

/// Whether the object is the DaemonSet of a CNI's agent.
pub fn is_cni(manifest: &Manifest) -> bool {
    WorkloadSpec::of(manifest).is_some_and(|spec| spec.is_cni)
}
