//! `run --backend sveltos` and `compare`, with a controller that follows a script and runs real helm.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fleet_twin_model::api::kinds::{CONFIG_GROUP, LIB_GROUP};
use fleet_twin_real::cluster::{Scope, metadata};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{charts, cluster, managing, profile, put, summary};
use crate::control_plane::{ControlPlane, block_on, eventually, succeed};
use crate::program::Folder;
use crate::terminal::Terminal;

const PASSWORD: &str = "correct-horse";

fn spec() -> Value {
    let mut spec = json!({"clusterSelector": {"matchLabels": {"env": "test"}}, "helmCharts": charts("web", "1.0.0")});
    spec["helmCharts"][0]["valuesFrom"] =
        json!([{"kind": "Secret", "namespace": "default", "name": "web"}]);
    spec["policyRefs"] = json!([{"kind": "ConfigMap", "namespace": "default", "name": "policy"}]);
    spec
}

fn settings() -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", "namespace": "apps"}, "data": {"a": "1"}})
}

fn scenario() -> Folder {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "web"}, "type": "addons.projectsveltos.io/cluster-profile", "stringData": {"values": format!("password: {PASSWORD}")}});
    let policy = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "policy"}, "data": {"a.yaml": settings().to_string()}});
    let scenario = "\
fleet: [{name: edge, labels: {env: test}}]
charts: [{name: demo/web, workloads: [{kind: Deployment, replicas: 2}]}]
manifests: [web.yaml]
invariants: [{noUninstall: {release: apps/web}}]
steps:
- eventually: {within: 3m, checks: [{summary: {profile: web, status: Provisioned}}, {pods: {workload: web, ready: 2}}]}
- settle
- patch: {clusters: edge, kind: ConfigMap, namespace: apps, name: settings, merge: {data: {a: '2'}}}
- expect:
  - object: {kind: ConfigMap, namespace: apps, name: settings, match: {data: {a: '2'}}}
  - release: {name: apps/web, version: 1.0.0, owner: web}
- label: {set: {env: none}}
- eventually: {within: 3m, checks: [{summary: {profile: web, absent: true}}, {pods: {workload: web, ready: 0}}]}
- settle
";
    Folder::with(&[
        ("s.yaml", scenario),
        (
            "web.yaml",
            &format!("{}\n---\n{secret}\n---\n{policy}", profile("web", &spec())),
        ),
    ])
}

fn arguments(planes: &[ControlPlane], more: &str) -> String {
    format!(
        "run s.yaml --backend sveltos --management {} --cluster edge={} {more}",
        planes[0].target(),
        planes[1].target()
    )
}

pub fn nothing_is_written_without_consent_or_a_controller(planes: &[ControlPlane]) {
    let folder = scenario();
    let run = |more: &str| {
        folder.run(
            &arguments(planes, more)
                .split_whitespace()
                .collect::<Vec<_>>(),
        )
    };
    let unasked = run("").exits(2).stderr;
    assert!(
        unasked.contains("creates ClusterProfile web") && unasked.contains("pass --yes"),
        "{unasked}"
    );
    assert!(
        run("--yes --patience 3s")
            .exits(3)
            .stderr
            .contains("no Sveltos has reconciled")
    );
    put(&planes[0], &cluster("shop", &json!({"env": "test"})));
    assert!(
        run("--yes")
            .exits(2)
            .stderr
            .contains("may act on SveltosCluster default/shop")
    );
    put(&planes[0], &cluster("shop", &json!({"env": "prod"})));
    put(&planes[0], &profile("web", &json!({})));
    assert!(
        run("--yes")
            .exits(2)
            .stderr
            .contains("ClusterProfile web that fleet-twin did not create")
    );
    planes[0].kubectl(&["delete", "clusterprofile", "web"]);
    let left = planes[0].kubectl(&[
        "get",
        "clusterprofiles,sveltosclusters,secrets",
        "-o",
        "name",
    ]);
    assert_eq!(left, "sveltoscluster.lib.projectsveltos.io/shop\n");
}

pub fn a_signal_ends_the_run_in_good_order(planes: &[ControlPlane]) {
    let scenario = "fleet: [{name: edge}]\nsteps: [{label: {set: {step: one}}}, {wait: 1h}, {label: {set: {step: two}}}]";
    let folder = Folder::with(&[("s.yaml", scenario)]);
    let management = &planes[0];
    let arguments = arguments(planes, "--yes --patience 1h");
    let stop = |signal, what: &str, has_come: &dyn Fn() -> bool| {
        let mut run = folder.start(
            "s.yaml",
            &arguments.split_whitespace().skip(2).collect::<Vec<_>>(),
        );
        run.until(what, has_come);
        run.signal(signal);
        let played = run.exits(3);
        assert!(
            played.output.stderr.contains("the run was interrupted"),
            "{}",
            played.output.stderr
        );
        played.events("step").count()
    };
    let profiles = || management.kubectl(&["get", "clusterprofiles", "-o=name"]);
    assert_eq!(
        stop(Signal::SIGINT, "the canary", &|| profiles()
            .contains("canary")),
        0
    );
    assert_eq!(profiles(), "");
    let label = || {
        management.kubectl(&[
            "get",
            "sveltosclusters",
            "-o=jsonpath={.items[*].metadata.labels.step}",
        ])
    };
    assert!(
        with_canaries(management, || stop(
            Signal::SIGTERM,
            "the label",
            &|| label() == "one"
        )) <= 1
    );
    assert_eq!(label(), "one");
    management.kubectl(&["delete", "sveltoscluster/edge"]);
}

pub fn the_trace_equals_the_simulations(planes: &[ControlPlane]) {
    let folder = scenario();
    let arguments = arguments(
        planes,
        "--quiet-period 2s --tui --trace real.jsonl --state real.json",
    );
    with_canaries(&planes[0], || {
        std::thread::scope(|threads| {
            let mut terminal = Terminal::start(
                &folder.path(""),
                &arguments.split_whitespace().collect::<Vec<_>>(),
                "",
            );
            terminal.press("", "Type yes");
            terminal.press("yes\r", "● live");
            // The terminal is read meanwhile, or the program would wait for it.
            threads.spawn(|| play_controller(planes, &folder));
            terminal.press("", "The run has ended");
            terminal.press("q", "FAILED: 1 of 7 checks did not hold");
            assert_eq!(terminal.finish().exit_code(), 1);
        })
    });
    folder
        .run(&["run", "s.yaml", "--trace", "sim.jsonl"])
        .exits(1);
    assert_eq!(
        folder
            .run(&["compare", "sim.jsonl", "real.jsonl"])
            .exits(0)
            .stdout,
        "The runs do not differ.\n"
    );
    folder.write(
        "web.yaml",
        folder.read("web.yaml").replace("1.0.0", "1.1.0"),
    );
    folder
        .run(&["run", "s.yaml", "--trace", "other.jsonl"])
        .exits(1);
    assert!(
        folder
            .run(&["compare", "other.jsonl", "real.jsonl"])
            .exits(1)
            .stdout
            .contains("real.jsonl:   install 1.0.0")
    );
    let trace = folder.read("real.jsonl");
    let state = folder.read("real.json");
    assert!(trace.contains(r#""password":"<masked>""#) && state.contains(r#""name":"edge""#));
    for hidden in [PASSWORD, "shop", "certificate-authority"] {
        assert!(
            !trace.contains(hidden) && !state.contains(hidden),
            "{hidden}"
        );
    }
    let bystander = planes[0]
        .get(
            &format!("{LIB_GROUP}/v1beta1"),
            "SveltosCluster",
            "default",
            "shop",
        )
        .unwrap();
    assert_eq!(bystander["metadata"]["labels"], json!({"env": "prod"}));
    planes[0].kubectl(&["delete", "clusterprofile/web", "sveltoscluster/shop"]);
}

/// While `work` runs, a controller seems to be alive.
pub fn with_canaries<T>(management: &ControlPlane, work: impl FnOnce() -> T) -> T {
    let has_ended = AtomicBool::new(false);
    std::thread::scope(|threads| {
        let _guard = SetOnDrop(&has_ended);
        threads.spawn(|| finalize_canaries(management, &has_ended));
        work()
    })
}

/// Sets the flag also when the test fails.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn finalize_canaries(management: &ControlPlane, has_ended: &AtomicBool) {
    let cluster = &management.cluster;
    let kind = block_on(cluster.kind_in_group(CONFIG_GROUP, "ClusterProfile")).unwrap();
    while !has_ended.load(Ordering::Relaxed) {
        for canary in block_on(cluster.list(&kind, &Scope::default()))
            .unwrap()
            .iter()
            .filter(|object| object["spec"] == json!({}))
        {
            let finalizers = metadata(canary, "deletionTimestamp")
                .is_empty()
                .then_some(["example.test/finalizer"]);
            _ = block_on(cluster.merge(
                &kind,
                "",
                metadata(canary, "name"),
                &json!({"metadata": {"finalizers": finalizers}}),
            ));
        }
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// Does what Sveltos would. It reaches the managed cluster with the kubeconfig that the run has registered.
fn play_controller(planes: &[ControlPlane], folder: &Folder) {
    let management = &planes[0];
    let edge = &planes[1];
    eventually("the profile", || {
        management.get(
            &format!("{CONFIG_GROUP}/v1beta1"),
            "ClusterProfile",
            "",
            "web",
        )
    });
    let stored = management.kubectl(&[
        "get",
        "secret/edge-sveltos-kubeconfig",
        "-o=go-template={{.data.kubeconfig|base64decode}}",
    ]);
    folder.write("stored.yaml", stored);
    let helm = |arguments: &[&str]| {
        succeed(
            Command::new("helm")
                .args(arguments)
                .arg("-n=apps")
                .env("KUBECONFIG", folder.path("stored.yaml")),
            "",
        )
    };
    put(
        management,
        &summary(
            "web",
            "edge",
            &spec(),
            &managing("web", "1.0.0", "Provisioning"),
        ),
    );
    let chart = crate::charts::write(&folder.path("charts"), "web", "1.0.0");
    helm(&[
        "install",
        "web",
        chart.to_str().unwrap(),
        "--create-namespace",
        "--set",
        &format!("password={PASSWORD}"),
    ]);
    let mut owned = settings();
    owned["metadata"]["labels"] = json!({"projectsveltos.io/reason": "Resources"});
    owned["metadata"]["annotations"] = json!({"projectsveltos.io/owner-kind": "ClusterProfile", "projectsveltos.io/owner-name": "web"});
    put(edge, &owned);
    let features =
        ["Helm", "Resources"].map(|feature| json!({"featureID": feature, "status": "Provisioned"}));
    put(
        management,
        &summary(
            "web",
            "edge",
            &spec(),
            &json!({"featureSummaries": features}),
        ),
    );
    eventually("the label", || {
        management
            .get(
                &format!("{LIB_GROUP}/v1beta1"),
                "SveltosCluster",
                "default",
                "edge",
            )
            .filter(|object| object["metadata"]["labels"]["env"] == "none")
    });
    helm(&["uninstall", "web"]);
    edge.kubectl(&["delete", "configmap/settings", "-n=apps"]);
    management.kubectl(&["delete", "clustersummary/web-sveltos-edge"]);
}
