//! Charts that behave as the scenarios model them.

use std::path::{Path, PathBuf};

/// 8.0.0 never turns ready, and an API server refuses 9.0.0.
const DEPLOYMENT: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: "{{ .Release.Name }}"}
spec:
  replicas: {{ eq .Chart.Version "9.0.0" | ternary -1 2 }}
  selector: {matchLabels: {app: "{{ .Release.Name }}"}}
  template:
    metadata: {labels: {app: "{{ .Release.Name }}"}}
    spec:
      containers:
      - {name: main, image: "{{ eq .Chart.Version "8.0.0" | ternary "unready" "app" }}:{{ .Chart.Version }}"}
"#;

/// Writes one version of a chart under `folder`.
pub fn write(folder: &Path, name: &str, version: &str) -> PathBuf {
    let chart = folder.join(version).join(name);
    std::fs::create_dir_all(chart.join("templates")).unwrap();
    std::fs::write(
        chart.join("Chart.yaml"),
        format!("apiVersion: v2\nname: {name}\nversion: {version}\n"),
    )
    .unwrap();
    std::fs::write(chart.join("templates/deployment.yaml"), DEPLOYMENT).unwrap();
    chart
}
