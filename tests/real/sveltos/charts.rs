//! Charts that behave as the scenarios model them, and a repository of them on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::control_plane::succeed;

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
    std::fs::write(chart.join("Chart.yaml"), format!("apiVersion: v2\nname: {name}\nversion: {version}\n"))
        .unwrap();
    std::fs::write(chart.join("templates/deployment.yaml"), DEPLOYMENT).unwrap();
    chart
}

/// Serves these names and versions until the test program ends, and gives the repository's address.
pub fn serve(folder: &Path, charts: &[(&str, &str)]) -> String {
    let sources: Vec<PathBuf> = charts.iter().map(|(name, version)| write(folder, name, version)).collect();
    if !sources.is_empty() {
        succeed(Command::new("helm").arg("package").args(sources).current_dir(folder), "");
    }
    succeed(Command::new("helm").args(["repo", "index", "."]).current_dir(folder), "");
    let (listener, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), folder.to_owned());
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<String> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let file = head.first().and_then(|line| line.split(' ').nth(1)?.rsplit('/').next());
            let (status, body) = file
                .and_then(|file| std::fs::read(folder.join(file)).ok())
                .map_or((404, Vec::new()), |body| (200, body));
            let head =
                format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    address
}
