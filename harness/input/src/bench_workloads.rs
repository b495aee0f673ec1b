//! The fleets that are measured, written as scenarios. Each ends with a check that its work was done.

use std::fmt;

use clap::ValueEnum;
use serde::Serialize;
use serde_json::{Value, json};

const HEALTH_CHECK: &str = r#"
function evaluate()
  return {healthy = obj.status.availableReplicas == obj.spec.replicas, message = "pods are not ready"}
end"#;

/// What a measured fleet goes through. `--help` shows what is said of each.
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
    /// The scenario for so many clusters of three nodes.
    pub fn scenario(self, clusters: u32, profiles: u16) -> Value {
        let all = |version: &str, extra: &dyn Fn(u16, &mut Value)| -> Vec<Value> {
            let edited = |index| {
                let mut spec = app(index, version);
                extra(index, &mut spec);
                apply(&format!("app-{index}"), &spec)
            };
            (0..profiles).map(edited).collect()
        };
        let (settle, plain) = (json!("settle"), |_, _: &mut Value| {});
        let ends = |version: &str| {
            let summary = json!({"profile": "app-0", "status": "Provisioned"});
            let release = json!({"name": "apps/app-0", "version": version});
            json!({"expect": [{"summary": summary}, {"release": release}]})
        };
        let failed = |index| json!({"release": {"name": format!("apps/app-{index}"), "version": "9.0.0", "status": "failed"}});
        let all_fail = json!({"expect": (0..profiles).map(failed).collect::<Value>()});
        let converged = vec![settle.clone(), ends("1.0.0")];
        let (profiles, then) = match self {
            Self::Transition => return transition(clusters),
            Self::Converge => (all("1.0.0", &plain), converged),
            Self::OneAtATime => (
                all("1.0.0", &|_, spec| spec["maxUpdate"] = 1.into()),
                converged,
            ),
            Self::Templated => (all("1.0.0", &personalize), converged),
            Self::Blocked => (all("9.0.0", &plain), vec![json!({"wait": "72h"}), all_fail]),
            Self::Upgrade => {
                let mut next = app(0, "2.0.0");
                next["maxUpdate"] = "5%".into();
                let steps = vec![settle.clone(), apply("app-0", &next), settle, ends("2.0.0")];
                (all("1.0.0", &plain), steps)
            }
        };
        let workloads = json!([{"kind": "Deployment", "replicas": 2}, {"kind": "DaemonSet"}]);
        json!({
            "name": self.to_string(),
            "fleet": [{"name": "edge", "count": clusters, "labels": {"env": "prod"}}],
            "charts": [{"name": "demo/app", "workloads": workloads, "failsToApply": ["9.0.0"]}],
            "steps": profiles.into_iter().chain(then).collect::<Value>(),
        })
    }
}

/// The spec of the profile `app-<index>`, which has one chart and selects `env: prod`.
pub fn app(index: u16, version: &str) -> Value {
    let chart = chart("demo/app", version, ("apps", &format!("app-{index}")));
    json!({"clusterSelector": {"matchLabels": {"env": "prod"}}, "helmCharts": [chart]})
}

fn chart(name: &str, version: &str, (namespace, release): (&str, &str)) -> Value {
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

fn personalize(index: u16, spec: &mut Value) {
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
        let chart = chart("cilium/cilium", version, ("kube-system", "cilium"));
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
