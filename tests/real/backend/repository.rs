//! Without `--stand-in`, a cluster gets the chart that the profile names.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use super::{CHART, Helm};
use crate::control_plane::{ControlPlanes, free_port, succeed};
use crate::program::{Folder, profile, web};

/// Serves the files of a folder on loopback, and returns its URL.
fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<String> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let body = std::fs::read(folder.join(&head[0].split(' ').nth(1).unwrap()[1..])).unwrap();
            write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())
                .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    url
}

#[test]
#[ignore = "needs a control plane and helm"]
fn the_real_chart_is_pulled_before_anything_changes() {
    let scenario = "
fleet: [{name: edge, labels: {env: prod}}]
manifests: [profiles.yaml]
steps:
  - eventually:
      within: 3m
      checks: [{release: {name: web, version: 1.0.0, status: deployed}}, {object: {kind: ConfigMap, name: web}}]
";
    let (planes, folder) = (ControlPlanes::start(&[0]), Folder::with(&[("s.yaml", scenario)]));
    folder.use_helm(Helm::Four);
    for arguments in [&["package", CHART, "--destination=charts"][..], &["repo", "index", "charts"]] {
        succeed(Command::new("helm").args(arguments).current_dir(folder.path("")), "");
    }
    let run = |url: &str| {
        let entry =
            web("1.x", "").replace("https://charts.example.test", url).replace("demo/web", "demo/app");
        std::fs::write(folder.path("profiles.yaml"), profile("web", "env: prod", &entry)).unwrap();
        folder.start(
            "s.yaml",
            &["--backend=kubeconfig", "--yes", &format!("--cluster=edge={}", planes[0].target())],
        )
    };

    let unreachable = run(&format!("http://127.0.0.1:{}", free_port())).end().exits(3);
    assert!(unreachable.stderr.contains("cannot pull chart demo/app"), "{}", unreachable.stderr);
    assert!(planes[0].get("v1", "Namespace", "", "apps").is_none());
    let with_password = run(&format!("http://me:hunter2@127.0.0.1:{}", free_port())).end().exits(3);
    assert!(!(with_password.stderr + &folder.read("helm.log")).contains("hunter2"));

    let played = run(&serve(folder.path("charts"))).exits(0);
    assert_eq!(played.operations()["default/edge"], ["install apps/web 1.0.0 true"]);
}
