//! Scenarios, unchanged, do to real API servers what they do in a simulation.

use std::sync::Arc;

use fleet_twin_files::Disk;
use fleet_twin_input::scenario::{Overrides, Scenario};
use fleet_twin_model::api::SecretVisibility;
use fleet_twin_run::Run;

use super::{Helm, binding_arguments, passes_as_simulated};
use crate::control_plane::ControlPlanes;
use crate::fixtures::{profile, web};
use crate::program::Folder;

pub fn a_transition_upgrades_the_cni_in_place() {
    let planes = ControlPlanes::start(&[2]);
    let folder = Folder::with(&[]);
    folder.use_helm(Helm::Four);
    planes[0].kubectl(&[
        "--namespace=kube-system",
        "create",
        "deployment",
        "coredns",
        "--image=coredns",
    ]);
    let played = passes_as_simulated(
        &folder,
        "cilium-transition",
        &binding_arguments(&["edge-zone01"], &planes, &["--probe"]),
    );

    let stopped = played
        .events("pod")
        .filter(|pod| pod["status"] == "Terminating");
    assert_eq!(stopped.count(), 6);
    assert!(
        played
            .events("pod")
            .all(|pod| pod["workload"].as_str().unwrap().starts_with("cilium"))
    );
    assert!(
        played
            .events("network")
            .any(|network| network["state"] == "agentDown")
    );
    assert!(
        played.output.stdout.contains("the probe failed for 0s of"),
        "{}",
        played.output.stdout
    );
    let asked = "release kube-system/cilium (not there now): deploy a stand-in for cilium/cilium 1.19.7, 1.19.8";
    assert!(
        played.output.stderr.contains(asked),
        "{}",
        played.output.stderr
    );
    let cluster = played.stored("SveltosCluster").next().unwrap();
    let version = crate::control_plane::block_on(planes[0].cluster.version()).unwrap();
    assert_eq!(cluster["status"]["version"], version);
}

pub fn a_lower_tier_takes_a_release_over_and_gives_it_back() {
    let planes = ControlPlanes::start(&[1, 1]);
    let folder = Folder::with(&[]);
    folder.use_helm(Helm::Three);
    passes_as_simulated(
        &folder,
        "conflict-tiers",
        &binding_arguments(&["lab-1", "default/lab-2"], &planes, &[]),
    );
}

pub fn a_rollout_takes_one_cluster_at_a_time() {
    let scenario = "
fleet: [{name: edge, count: 3, nodes: 1, labels: {env: prod}}]
charts: [{name: demo/web, workloads: [{kind: Deployment, replicas: 2}]}]
manifests: [one.yaml]
invariants:
  - maxUpdating: {profile: web, clusters: 1, from: 0}
  - maxDegraded: {clusters: 0}
  - maxPodChurn: {pods: 2}
steps:
  - settle
  - apply: two.yaml
  - settle
  - expect: [{release: {name: web, version: 2.0.0, status: deployed}}, {pods: {workload: web, ready: 2}}]
";
    let one = profile("web", "env: prod", &web("1.0.0", ""));
    let two = profile(
        "web",
        "env: prod",
        &format!("maxUpdate: 1\n{}", web("2.0.0", "options: {wait: true}")),
    );
    let planes = ControlPlanes::start(&[1, 1, 1]);
    let folder = Folder::with(&[("s.yaml", scenario), ("one.yaml", &one), ("two.yaml", &two)]);
    folder.use_helm(Helm::Four);
    let played = passes_as_simulated(
        &folder,
        "s.yaml",
        &binding_arguments(&["edge-1", "edge-2", "edge-3"], &planes, &[]),
    );

    let upgrades = played
        .events("release")
        .filter(|event| event["newest"]["revision"] == 2);
    let statuses: Vec<_> = upgrades
        .map(|event| event["newest"]["status"].as_str().unwrap())
        .collect();
    assert_eq!(statuses, ["pending-upgrade", "deployed"].repeat(3));
}

pub fn an_rke2_version_reaches_the_cluster_object() {
    let folder = Folder::with(&[(
        "s.yaml",
        "fleet: [{name: edge, distro: rke2}]\nsteps: [settle]",
    )]);
    let mut scenario = Scenario::load(
        Arc::new(Disk),
        &folder.path("s.yaml"),
        &Overrides::default(),
    )
    .unwrap();
    fleet_twin_run::forecast::set_kubernetes_version(
        &mut scenario,
        "default/edge",
        "v1.33.4+rke2r2",
    )
    .unwrap();
    let mut run = Run::new(&scenario);
    let mut state = Vec::new();
    run.play();
    run.write_state(&mut state, SecretVisibility::Masked)
        .unwrap();
    let state = String::from_utf8(state).unwrap();
    assert!(
        state.contains(r#""version":"v1.33.4+rke2r2""#)
            && state.contains(r#"k8s-version":"v1.33.4""#),
        "{state}"
    );
}
