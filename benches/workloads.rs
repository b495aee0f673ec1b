//! The fleets that the benchmarks run, as scenario text.

use fleet_twin_harness::{Overrides, Scenario};
use serde_json::{Value, json};

/// One profile of one chart: a Deployment of two replicas and a DaemonSet.
pub fn profile(index: usize, version: &str, max_update: &Value) -> Value {
    let chart = json!({
        "repositoryURL": "https://charts.example.test",
        "repositoryName": "demo",
        "chartName": "demo/app",
        "chartVersion": version,
        "releaseName": format!("app-{index}"),
        "releaseNamespace": "apps",
    });
    let profile = json!({
        "apiVersion": "config.projectsveltos.io/v1beta1",
        "kind": "ClusterProfile",
        "metadata": {"name": format!("app-{index}")},
        "spec": {"clusterSelector": {"matchLabels": {"env": "prod"}}, "maxUpdate": max_update, "helmCharts": [chart]},
    });
    json!({"apply": {"manifest": profile.to_string()}})
}

/// So many clusters of three nodes, which go through `steps`. Version 9.0.0 fails.
pub fn scenario(clusters: usize, steps: impl IntoIterator<Item = Value>) -> Scenario {
    let workloads = json!([{"kind": "Deployment", "replicas": 2}, {"kind": "DaemonSet"}]);
    let scenario = json!({
        "fleet": [{"name": "edge", "count": clusters, "labels": {"env": "prod"}}],
        "charts": [{"name": "demo/app", "workloads": workloads, "failsToApply": ["9.0.0"]}],
        "steps": steps.into_iter().collect::<Value>(),
    });
    Scenario::from_text(&scenario.to_string(), &Overrides::default()).expect("the scenario is valid")
}
