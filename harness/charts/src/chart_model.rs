//! What a scenario, or the built-in list, says about a chart.

use std::sync::LazyLock;

use fleet_twin_model::api::Labels;
use fleet_twin_model::deserialize::or_default;
use fleet_twin_model::{Duration, Name};
use schemars::JsonSchema;
use serde::Deserialize;

static BUILT_IN: LazyLock<Vec<ChartModel>> = LazyLock::new(|| {
    serde_yaml::from_str(include_str!("../built_in_models.yaml"))
        .expect("the built-in models are valid")
});

/// The workloads of a well-known chart, which is named without its repository.
pub(crate) fn built_in_workloads(chart: &str) -> Option<&'static [WorkloadModel]> {
    let model = BUILT_IN.iter().find(|model| model.name == *chart)?;
    model.workloads.as_deref()
}

/// A model of a chart's workloads, or the real chart.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ChartModel {
    /// As profiles spell chartName.
    pub name: Name,
    /// Left out, they are those of the built-in model of that name, or else unknown.
    pub workloads: Option<Vec<WorkloadModel>>,
    /// The real chart, rendered by helm. `{version}` stands for the chart's version.
    pub path: Option<String>,
    /// What a range such as 1.x resolves against.
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(skip_serializing)]
    pub versions: Vec<Name>,
    /// Versions whose install or upgrade fails.
    #[serde(default, deserialize_with = "or_default")]
    pub fails_to_apply: Vec<Name>,
    /// Versions whose pods never turn ready.
    #[serde(default, deserialize_with = "or_default")]
    pub never_ready: Vec<Name>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum WorkloadKind {
    Deployment,
    DaemonSet,
    StatefulSet,
}

/// One workload of a chart. Its pods restart on a new chart version, and on new values.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct WorkloadModel {
    pub kind: WorkloadKind,
    /// By default, the release's name, for which `{release}` stands.
    pub name: Option<Name>,
    /// By default, the release's namespace.
    pub namespace: Option<Name>,
    /// By default, 1.
    pub replicas: Option<u32>,
    /// The Helm value that overrides `replicas`, such as `operator.replicas`.
    pub(crate) replicas_value: Option<Name>,
    /// Pairs of [at least so many nodes, replicas], for a workload that grows with the cluster.
    #[serde(default)]
    pub(crate) replicas_by_nodes: Vec<(u16, u32)>,
    /// A number or a percentage. By default, Kubernetes's.
    pub max_unavailable: Option<Name>,
    /// A number or a percentage. By default, Kubernetes's.
    pub max_surge: Option<Name>,
    /// Stop all old pods before any new one starts.
    #[serde(default)]
    pub(crate) recreate: bool,
    /// No two of its pods share a node.
    #[serde(default)]
    pub one_per_host: bool,
    /// Its pods start without a pod network.
    #[serde(default)]
    pub host_network: bool,
    /// It is the CNI's agent: a DaemonSet on the host network that gives each node its pod network.
    #[serde(default)]
    pub cni: bool,
    #[serde(default)]
    pub init_containers: u8,
    /// From running to ready. By default, `timings.podReady`.
    pub ready_after: Option<Duration>,
    /// By default, 30s.
    pub grace_period: Option<Duration>,
    /// Of the workload and its pods.
    #[serde(default)]
    pub labels: Labels,
    /// The only values, as dotted paths, whose change restarts its pods. By default, all.
    pub(crate) restart_on_values: Option<Vec<Name>>,
    /// A Helm value that, when true, makes every change of values restart its pods after all.
    pub(crate) restart_on_all_values_if: Option<Name>,
    /// The chart's operator creates it, so it runs beside the real chart's objects too.
    #[serde(default)]
    pub by_operator: bool,
}
