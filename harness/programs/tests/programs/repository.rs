//! Pulling from a chart repository that the test serves on loopback.

use std::sync::Arc;
use std::thread;

use fleet_twin_programs::{Chart, Error, Helm};
use serde_json::json;
use tiny_http::{Response, Server};

use crate::files::{CHART, archive, folder, release};

const INDEX: &str = "apiVersion: v1
entries:
  app: [{apiVersion: v2, name: app, version: 1.2.3, urls: [app-1.2.3.tgz]}]
";

#[test]
#[ignore = "needs helm"]
fn only_an_exact_version_outlives_its_repository() {
    let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
    let url = format!("http://{}", server.server_addr());
    let serving = server.clone();
    let package = archive(folder(&[CHART]).path(), "app");
    let requests = thread::spawn(move || {
        for request in serving.incoming_requests() {
            let body = if request.url().ends_with(".tgz") {
                package.clone()
            } else {
                INDEX.into()
            };
            request.respond(Response::from_data(body)).unwrap();
        }
    });
    let cache = folder(&[]);
    let pull = |version| {
        let chart = Chart::Repository {
            url: &url,
            repository_name: "repo",
            chart: "repo/app",
            version,
            plain_http: false,
            insecure: false,
            has_login: false,
            may_download: true,
        };
        Helm::new(Some(cache.path().into()))
            .render(chart, &release(&json!({})))
            .map(|chart| chart.version)
    };
    assert_eq!(pull("1.2.3").unwrap(), "1.2.3");
    assert_eq!(pull("^1.0").unwrap(), "1.2.3");
    assert!(matches!(pull("2.0.0"), Err(Error::NotInRepository(_))));
    assert!(matches!(pull("--help"), Err(Error::NotInRepository(_))));

    server.unblock();
    requests.join().unwrap();
    let serving = server.clone();
    let requests = thread::spawn(move || {
        for request in serving.incoming_requests() {
            request.respond(Response::empty(503)).unwrap();
        }
    });
    assert_eq!(pull("1.2.3").unwrap(), "1.2.3");
    assert!(matches!(pull("^1.0"), Err(Error::Unavailable { .. })));
    server.unblock();
    requests.join().unwrap();
}
