//! The fleets that are measured, written as scenarios. Each ends with a check that its work was done.

use std::fmt;

use clap::ValueEnum;
use serde::Serialize;
use serde_json::{Value, json};

const FAILING_VERSION: &str = "9.0.0";
const HEALTH_CHECK: &str = r#"
function evaluate()
  return {healthy = obj.status.availableReplicas == obj.spec.replicas, message = "pods are not ready"}
end"#;

/// The work that a measured fleet goes through. `--help` shows the comments of the variants.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    /// Every profile reaches every cluster
    Converge,
    /// The same, and then one profile is upgraded with maxUpdate: 5%
    Upgrade,
    /// Every profile reaches every cluster with maxUpdate: 1
    OneAtATime,
    /// A label swap upgrades Cilium, with invariants on; it has its own two profiles
    Transition,
    /// Values that differ by cluster, and a Lua health check
    Templated,
    /// Charts that fail are retried for 72 hours
    Blocked,
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Workload {
    /// The scenario for this many clusters of three nodes each.
    pub fn scenario(self, clusters: u32, profiles: u16) -> Value {
        let steps = match self {
            Self::Transition => return transition(clusters),
            Self::Converge => converge(profiles, |_, _| {}),
            Self::OneAtATime => converge(profiles, |_, spec| spec["maxUpdate"] = 1.into()),
            Self::Templated => converge(profiles, add_template_and_health_check),
            Self::Blocked => blocked(profiles),
            Self::Upgrade => upgrade(profiles),
        };
        let workloads = json!([{"kind": "Deployment", "replicas": 2}, {"kind": "DaemonSet"}]);
        json!({
            "name": self.to_string(),
            "fleet": [{"name": "edge", "count": clusters, "labels": {"env": "prod"}}],
            "charts": [{"name": "demo/app", "workloads": workloads, "failsToApply": [FAILING_VERSION]}],
            "steps": steps,
        })
    }
}

/// The steps that apply the profiles. `edit` gets the index and the spec of each.
fn apply_profiles(profiles: u16, version: &str, edit: impl Fn(u16, &mut Value)) -> Vec<Value> {
    let step = |index| {
        let mut spec = app(index, version);
        edit(index, &mut spec);
        apply(&format!("app-{index}"), &spec)
    };
    (0..profiles).map(step).collect()
}

/// The step that checks that the first profile has deployed this version.
fn expect_deployed(version: &str) -> Value {
    let summary = json!({"profile": "app-0", "status": "Provisioned"});
    let release = json!({"name": "apps/app-0", "version": version});
    json!({"expect": [{"summary": summary}, {"release": release}]})
}

fn converge(profiles: u16, edit: impl Fn(u16, &mut Value)) -> Vec<Value> {
    let mut steps = apply_profiles(profiles, "1.0.0", edit);
    steps.extend([json!("settle"), expect_deployed("1.0.0")]);
    steps
}

fn upgrade(profiles: u16) -> Vec<Value> {
    let mut upgraded = app(0, "2.0.0");
    upgraded["maxUpdate"] = "5%".into();
    let mut steps = apply_profiles(profiles, "1.0.0", |_, _| {});
    steps.extend([
        json!("settle"),
        apply("app-0", &upgraded),
        json!("settle"),
        expect_deployed("2.0.0"),
    ]);
    steps
}

fn blocked(profiles: u16) -> Vec<Value> {
    let has_failed = |index| {
        let name = format!("apps/app-{index}");
        json!({"release": {"name": name, "version": FAILING_VERSION, "status": "failed"}})
    };
    let checks: Value = (0..profiles).map(has_failed).collect();
    let mut steps = apply_profiles(profiles, FAILING_VERSION, |_, _| {});
    steps.extend([json!({"wait": "72h"}), json!({"expect": checks})]);
    steps
}

/// The spec of the profile `app-<index>`, which has one chart and selects `env: prod`.
pub fn app(index: u16, version: &str) -> Value {
    let chart = chart("demo/app", version, "apps", &format!("app-{index}"));
    json!({"clusterSelector": {"matchLabels": {"env": "prod"}}, "helmCharts": [chart]})
}

fn chart(name: &str, version: &str, namespace: &str, release: &str) -> Value {
    json!({
        "repositoryURL": "https://charts.example.com",
        "repositoryName": name.split('/').next(),
        "chartName": name,
        "chartVersion": version,
        "releaseName": release,
        "releaseNamespace": namespace,
    })
}

/// The step that applies a ClusterProfile.
pub fn apply(name: &str, spec: &Value) -> Value {
    let profile = json!({
        "apiVersion": "config.projectsveltos.io/v1beta1",
        "kind": "ClusterProfile",
        "metadata": {"name": name},
        "spec": spec,
    });
    json!({"apply": {"manifest": profile.to_string()}})
}

fn add_template_and_health_check(index: u16, spec: &mut Value) {
    spec["helmCharts"][0]["values"] =
        "cluster: {{ .Cluster.metadata.name }}\nenv: {{ index .Cluster.metadata.labels \"env\" | upper }}\n"
            .into();
    spec["validateHealths"] = json!([{
        "name": format!("app-{index}-is-ready"), "featureID": "Helm", "script": HEALTH_CHECK,
        "group": "apps", "version": "v1", "kind": "Deployment", "namespace": "apps",
    }]);
}

fn transition(clusters: u32) -> Value {
    let profile = |name: &str, version: &str, replaces: &[&str]| {
        let chart = chart("cilium/cilium", version, "kube-system", "cilium");
        let selector = json!({"matchLabels": {"cni": name}});
        apply(
            name,
            &json!({"clusterSelector": selector, "helmCharts": [chart], "transitionFrom": replaces}),
        )
    };
    json!({
        "name": Workload::Transition.to_string(),
        "fleet": [{"name": "edge", "count": clusters, "labels": {"cni": "old"}, "distro": "rke2", "cni": "none"}],
        "invariants": [{"noUninstall": {"release": "kube-system/cilium"}}, {"maxDowntime": {"network": "0s"}}],
        "steps": [
            profile("old", "1.19.7", &[]),
            profile("new", "1.19.8", &["old"]),
            "settle",
            {"label": {"set": {"cni": "new"}}},
            "settle",
            {"expect": [{"release": {"name": "kube-system/cilium", "version": "1.19.8", "owner": "new"}}]},
        ],
    })
}
