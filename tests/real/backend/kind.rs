//! What is asked of the `kind` program. A script plays its part; `scripts/kind-transition.sh` runs the real one.

use nix::sys::signal::Signal;

use crate::control_plane::{ControlPlanes, eventually};
use crate::program::Folder;

const SCENARIO: &str =
    "fleet: [{name: edge, nodes: 2, cni: none}]\nsteps: [{expect: [{nodes: {ready: true}}]}]";

/// `creation` is how `kind create cluster --name $4 --config $6 --kubeconfig $8` goes on.
fn with_kind(creation: &str) -> Folder {
    let base =
        "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nnetworking: {podSubnet: 10.9.0.0/16}\n";
    let folder = Folder::with(&[
        ("s.yaml", SCENARIO),
        ("base.yaml", base),
        ("pods.tar", ""),
        ("kind.log", ""),
    ]);
    let script = format!(
        "echo \"$*\" >>kind.log\ncase $1 in\nget) echo theirs;;\ncreate) cp \"$6\" given.yaml; {creation};;\nesac"
    );
    folder.program("kind", &script);
    folder
}

/// The names of the clusters that kind was asked to `create` or `delete`.
fn clusters_given_to(folder: &Folder, verb: &str) -> Vec<String> {
    let prefix = format!("{verb} cluster --name ");
    let log = folder.read("kind.log");
    log.lines()
        .filter_map(|call| Some(call.strip_prefix(&prefix)?.split(' ').next()?.to_owned()))
        .collect()
}

pub fn the_fleet_is_created_as_described_and_then_deleted() {
    let planes = ControlPlanes::start(&[2]);
    let folder = with_kind(&format!("cp '{}' \"$8\"", planes[0].target()));
    let options = [
        "--backend=kind",
        "--node-image=node:1",
        "--kind-config=base.yaml",
        "--load-image=pods.tar",
    ];
    folder.start("s.yaml", &options).exits(0);
    assert_eq!(
        (
            clusters_given_to(&folder, "create").len(),
            clusters_given_to(&folder, "create")
        ),
        (1, clusters_given_to(&folder, "delete"))
    );
    let log = folder.read("kind.log");
    assert!(
        log.contains(" --image node:1\nload image-archive --name fleet-twin-")
            && folder.has_no_temporary_files(),
        "{log}"
    );
    let given: serde_json::Value = serde_yaml::from_str(&folder.read("given.yaml")).unwrap();
    assert_eq!(
        given["nodes"],
        serde_json::json!([{"role": "control-plane"}, {"role": "worker"}])
    );
    assert_eq!(
        given["networking"],
        serde_json::json!({"podSubnet": "10.9.0.0/16", "disableDefaultCNI": true})
    );

    let kept = folder
        .start("s.yaml", &["--backend=kind", "--keep"])
        .exits(0);
    assert_eq!(clusters_given_to(&folder, "delete").len(), 1);
    assert!(kept.output.stderr.contains(&format!(
        "kind delete cluster --name {}",
        clusters_given_to(&folder, "create")[1]
    )));
}

pub fn a_cluster_that_fails_to_come_up_is_deleted() {
    let folder = with_kind("echo 'ERROR: no room' >&2; exit 1");
    let output = folder.start("s.yaml", &["--backend=kind"]).end().exits(3);
    assert!(
        output.stderr.contains("kind failed: no room"),
        "{}",
        output.stderr
    );
    assert_eq!(
        (
            clusters_given_to(&folder, "create").len(),
            clusters_given_to(&folder, "create")
        ),
        (1, clusters_given_to(&folder, "delete"))
    );
}

pub const SIGNALS: [(&str, Signal); 3] = [
    ("sigint", Signal::SIGINT),
    ("sigterm", Signal::SIGTERM),
    ("sigkill", Signal::SIGKILL),
];

pub fn a_run_that_is_stopped_deletes_its_cluster(signal: Signal) {
    let folder = with_kind("exec sleep 600");
    let mut run = folder.start("s.yaml", &["--backend=kind"]);
    run.until("the creation", || folder.path("given.yaml").exists());
    run.signal(signal);
    if signal == Signal::SIGKILL {
        eventually("the clean-up", || {
            folder.has_no_temporary_files().then_some(())
        });
    } else {
        assert!(
            run.end()
                .exits(3)
                .stderr
                .contains("the run was interrupted")
                && folder.has_no_temporary_files()
        );
    }
    assert_eq!(
        clusters_given_to(&folder, "delete"),
        clusters_given_to(&folder, "create")
    );
}
