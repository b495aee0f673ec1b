//! What the tests give the program: a fleet, manifests, and the repository's own scenarios.

use std::path::{Path, PathBuf};

use serde_json::json;

/// The start of a scenario, with three clusters and one modelled chart.
pub const FLEET: &str = "\
fleet:
  - {name: edge, count: 3, labels: {env: prod, track: old}}
charts:
  - {name: demo/web, workloads: [{kind: Deployment, replicas: 2}], failsToApply: [9.0.0], neverReady: [8.0.0]}
";

/// Returns [`FLEET`] with the given number of clusters.
pub fn fleet_of(clusters: usize) -> String {
    FLEET.replace("count: 3", &format!("count: {clusters}"))
}

/// A SveltosCluster, in two lines.
pub fn sveltos_cluster(name: &str, labels: &str) -> String {
    format!(
        "---\n{{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, \
         metadata: {{name: {name}, labels: {{{labels}}}}}}}\n"
    )
}

/// A ConfigMap that holds `content`, in two lines.
pub fn holding(name: &str, content: &str) -> String {
    let holder = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": content}});
    format!("---\n{holder}\n")
}

/// A ClusterProfile for the clusters with `selector`, with `spec` as further lines of its spec.
pub fn profile(name: &str, selector: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: config.projectsveltos.io/v1beta1\nkind: ClusterProfile\nmetadata: {{name: {name}}}\nspec:\n  \
         clusterSelector: {{matchLabels: {{{selector}}}}}\n  {}\n",
        spec.replace('\n', "\n  ")
    )
}

/// A ClusterProfile for the clusters with `env: prod`. The first line of `spec` is line 7.
pub fn prod(name: &str, spec: &str) -> String {
    profile(name, "env: prod", spec)
}

/// A `helmCharts` list of release apps/web, with `more` as further fields of its entry.
pub fn web(version: &str, more: &str) -> String {
    format!(
        "helmCharts:\n- {{repositoryURL: 'https://charts.example.test', repositoryName: demo, chartName: demo/web,\n   \
         chartVersion: '{version}', releaseName: web, releaseNamespace: apps, {more}}}"
    )
}

/// Lists the YAML files in a folder of the repository, sorted by name.
pub fn files_in(folder: &str) -> Vec<PathBuf> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(folder)
        .read_dir()
        .unwrap();
    let mut files: Vec<_> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "yaml"))
        .collect();
    files.sort();
    assert!(!files.is_empty());
    files
}
