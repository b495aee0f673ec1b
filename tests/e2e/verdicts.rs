//! A run passes only if its checks judged something, its steps did something, and the fleet ends as expected.

use rstest::rstest;

use crate::fixtures::{FLEET, holding, prod, sveltos_cluster, web};
use crate::program::{Folder, Output};

const SETTINGS: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}}";

/// A fleet that runs apps/web 1.0.0 and has a ConfigMap shop/settings. Version 8.0.0 of the chart never turns
/// ready, and 9.0.0 fails to apply.
fn folder(invariants: &str, steps: &str) -> Folder {
    let scenario = format!(
        "{FLEET}manifests: [1.yaml, raw.yaml]\ninvariants: [{invariants}]\nsteps: [settle, {steps}]"
    );
    let folder = Folder::with(&[("s.yaml", &scenario)]);
    for major in [1, 2, 8, 9] {
        folder.write(
            &format!("{major}.yaml"),
            prod("web", &web(&format!("{major}.0.0"), "")),
        );
    }
    folder.write(
        "values.yaml",
        prod("web", &web("1.0.0", "values: 'color: blue'")),
    );
    folder.write(
        "waits.yaml",
        prod("web", &web("2.0.0", "options: {wait: true}")),
    );
    folder.write(
        "hangs.yaml",
        prod("web", &web("8.0.0", "options: {wait: true}")),
    );
    folder.write(
        "atomic.yaml",
        prod("web", &web("9.0.0", "options: {atomic: true}")),
    );
    folder.write(
        "canary.yaml",
        prod("web", &format!("maxUpdate: 1\n{}", web("9.0.0", ""))),
    );
    folder.write(
        "template.yaml",
        prod(
            "web",
            &web("1.0.0", "values: '{{ fail \"this is paused\" }}'"),
        ),
    );
    folder.write(
        "rival.yaml",
        prod("rival", &format!("tier: 50\n{}", web("1.0.0", ""))),
    );
    let content = "policyRefs: [{kind: ConfigMap, name: none, optional: true}]";
    let waits_for = |name, other| prod(name, &format!("dependsOn: [{other}]\n{content}"));
    folder.write("cycle.yaml", waits_for("a", "b") + &waits_for("b", "a"));
    folder.write(
        "idle.yaml",
        prod("idle", &web("1.0.0", "")).replace("env: prod", "env: production"),
    );
    let raw = prod(
        "raw",
        "policyRefs: [{kind: ConfigMap, namespace: default, name: raw}]",
    );
    folder.write("raw.yaml", raw + &holding("raw", SETTINGS));
    folder
}

fn run(invariants: &str, steps: &str) -> Output {
    folder(invariants, steps).run(&["run", "s.yaml"])
}

#[rstest]
#[case::a_failed_upgrade("apply: 9.yaml, settle", "web: Helm Failed")]
#[case::a_template_error(
    "apply: template.yaml, settle, expect: [release: {name: web, version: 1.0.0}]",
    "this is paused"
)]
#[case::old_pods_are_ready(
    "apply: 8.yaml, settle, expect: [pods: {workload: web, ready: 2}]",
    "Deployment apps/web cannot finish"
)]
#[case::a_conflict("apply: rival.yaml, settle", "cannot manage chart")]
#[case::a_deadlock("apply: cycle.yaml, settle", "is a dependency")]
#[case::expected_on_one_cluster(
    "apply: 9.yaml, settle, expect: [summary: {clusters: edge-1, profile: web, status: Failed}]",
    "2 clusters: default/edge-2"
)]
#[case::expected_of_an_earlier_failure(
    "apply: 9.yaml, settle: {stuck: [web]}, apply: 2.yaml, settle, apply: 9.yaml, settle",
    "web: Helm Failed"
)]
#[case::checked_before_the_edit(
    "expect: [release: {name: web, version: 1.0.0}], apply: 9.yaml, settle",
    "Helm Failed"
)]
#[case::a_fault_elsewhere(
    "fault: {clusters: edge-1, kind: helmFails}, apply: 9.yaml, settle",
    "default/edge-2"
)]
#[case::a_healed_fault(
    "fault: {kind: helmFails}, heal: {}, apply: 9.yaml, settle",
    "Helm Failed"
)]
#[case::a_fault_of_another_kind("fault: {kind: slow}, apply: 9.yaml, settle", "Helm Failed")]
#[case::a_fault_that_explains_no_template(
    "fault: {kind: unreachable}, apply: template.yaml, settle",
    "this is paused"
)]
#[case::a_fault_that_came_later(
    "apply: 9.yaml, settle, fault: {kind: unreachable}, settle",
    "Helm Failed"
)]
#[case::pods_fail_on_the_other_nodes(
    "fault: {kind: nodeDown}, apply: 8.yaml, settle",
    "Deployment apps/web"
)]
#[case::slow_pods_would_be_ready(
    "fault: {kind: slow}, apply: hangs.yaml, settle",
    "Deployment apps/web"
)]
#[case::after_the_last_step("apply: 9.yaml, wait: 1s", "Helm Failed")]
fn an_unexpected_failure_at_the_end_fails_the_run(#[case] steps: &str, #[case] found: &str) {
    let text = run("noUninstall: {}", steps).exits(1).stdout;
    let (_, details) = text
        .split_once("FAIL  the fleet ends with nothing failed or stuck")
        .expect(&text);
    assert!(details.contains(found), "{text}");
}

#[rstest]
#[case::no_failure("apply: 2.yaml, settle")]
#[case::a_failure_that_was_fixed("apply: 9.yaml, settle, apply: 2.yaml, settle")]
#[case::a_failed_summary(
    "apply: 9.yaml, settle, expect: [summary: {profile: web, status: Failed}]"
)]
#[case::a_failed_release("apply: 9.yaml, settle, expect: [release: {name: web, status: failed}]")]
#[case::as_soon_as_it_fails(
    "apply: 9.yaml, eventually: {within: 1m, checks: [release: {name: web, status: failed}]}"
)]
#[case::then_another_edit("apply: 9.yaml, settle: {stuck: [web]}, label: {set: {zone: a}}, settle")]
#[case::the_old_version(
    "apply: atomic.yaml, settle, expect: [release: {name: web, version: 1.0.0}]"
)]
#[case::another_owner("apply: rival.yaml, settle, expect: [release: {name: web, owner: rival}]")]
#[case::on_a_random_cluster("apply: canary.yaml, settle: {stuck: [web]}")]
#[case::a_stuck_workload("apply: 8.yaml, settle: {stuck: [Deployment apps/web]}")]
#[case::helm_fails("fault: {kind: helmFails}, apply: 2.yaml, settle")]
#[case::a_fault_after_the_mend(
    "apply: 9.yaml, settle, fault: {kind: helmFails}, apply: 2.yaml, settle"
)]
#[case::a_node_is_down("fault: {kind: nodeDown}, apply: 2.yaml, settle")]
#[case::unreachable("fault: {clusters: edge-1, kind: unreachable}, apply: 2.yaml, settle")]
#[case::pods_crash("fault: {kind: podsCrash, workload: web}, apply: waits.yaml, settle")]
#[case::a_paused_cluster(
    "patch: {kind: SveltosCluster, name: edge-1, merge: {spec: {paused: true}}}, apply: 2.yaml, settle"
)]
#[case::a_dry_run(
    "apply: 2.yaml, patch: {kind: ClusterProfile, name: web, merge: {spec: {syncMode: DryRun}}}, settle"
)]
fn a_failure_that_is_expected_or_explained_passes(#[case] steps: &str) {
    run("noUninstall: {}", steps).exits(0);
}

#[test]
fn what_a_settle_lists_as_stuck_must_be() {
    let text = run("", "apply: 9.yaml, settle: {stuck: [raw]}")
        .exits(1)
        .stdout;
    assert!(
        text.contains("FAIL  raw is stuck") && text.contains("what is stuck is web"),
        "{text}"
    );
}

#[test]
fn the_report_says_how_to_expect_a_failure() {
    insta::assert_snapshot!(
        run("", "apply: canary.yaml, settle")
            .exits(1)
            .stdout
            .split_once("Checks")
            .unwrap()
            .1
    );
}

#[rstest]
#[case::an_invariant_breaks_later("noUninstall: {}", "label: {set: {env: dev}}", 1)]
#[case::a_check_came_too_early("", "label: {set: {env: dev}}, expect: [release: {name: web}]", 3)]
#[case::the_wait_was_too_short(
    "",
    "label: {set: {env: dev}}, wait: 1ms, expect: [release: {name: web}]",
    3
)]
#[case::nothing_was_awaited(
    "",
    "label: {set: {env: dev}}, eventually: {within: 1m, checks: [release: {name: web}]}",
    3
)]
#[case::only_something_else_is_checked_later(
    "",
    "label: {set: {env: dev}}, expect: [release: {name: web}], wait: 1m, expect: [nodes: {ready: true}]",
    3
)]
#[case::before_and_after(
    "",
    "label: {set: {env: dev}}, expect: [release: {name: web}], wait: 1m, expect: [release: {name: web, absent: true}]",
    0
)]
#[case::early_on_purpose(
    "",
    "label: {set: {env: dev}}, expect: [release: {name: web}], settle",
    0
)]
#[case::a_passing_state(
    "",
    "apply: 2.yaml, eventually: {within: 1m, checks: [release: {name: web, status: pending-upgrade}]}",
    0
)]
#[case::a_harmless_edit(
    "noUninstall: {}",
    "label: {set: {zone: a}}, expect: [release: {name: web}]",
    0
)]
fn a_run_plays_on_until_its_last_edit_has_had_its_effect(
    #[case] invariants: &str,
    #[case] steps: &str,
    #[case] status: i32,
) {
    run(invariants, steps).exits(status);
}

#[test]
fn the_state_is_that_after_the_last_step_and_the_trace_goes_on() {
    let played = folder("noUninstall: {}", "label: {set: {env: dev}}").play("s.yaml", &[]);
    assert_eq!(
        played.state["clusters"][0]["releases"][0]["status"],
        "deployed"
    );
    assert_eq!(played.events("helm").last().unwrap()["action"], "uninstall");
    assert_eq!(played.events("step").last().unwrap()["index"], 1);
}

#[rstest]
#[case::a_failed_revision(
    "",
    "apply: 9.yaml, settle: {stuck: [web]}, expect: [release: {name: web, version: 9.0.0}]",
    1
)]
#[case::with_its_status(
    "",
    "apply: 9.yaml, settle, expect: [release: {name: web, version: 9.0.0, status: failed}]",
    0
)]
#[case::a_pending_revision(
    "",
    "apply: 9.yaml, eventually: {within: 1m, checks: [release: {name: web, version: 9.0.0}]}, apply: 1.yaml, settle",
    1
)]
#[case::values_of_a_failed_revision(
    "",
    "fault: {kind: helmFails}, apply: values.yaml, settle, expect: [release: {name: web, values: {color: blue}}]",
    1
)]
#[case::always_through_an_upgrade(
    "{always: {release: {name: web, version: 1.0.0}}, from: 0}",
    "apply: values.yaml, settle",
    0
)]
#[case::never_counts_an_attempt(
    "never: {release: {name: web, version: 9.0.0}}",
    "apply: 9.yaml, settle: {stuck: [web]}",
    1
)]
fn a_version_means_deployed_unless_it_is_forbidden(
    #[case] invariants: &str,
    #[case] steps: &str,
    #[case] status: i32,
) {
    run(invariants, steps).exits(status);
}

#[rstest]
#[case("maxUpdating: {profile: idle, clusters: 1}")]
#[case("never: {summary: {profile: idle, status: Failed}}")]
#[case("never: {summary: {profile: web, feature: Kustomize, status: Failed}}")]
#[case("never: {cel: {kind: Deployment, namespace: shop, rule: 'true'}}")]
#[case("noUninstall: {clusters: spare}")]
#[case("noUninstall: {release: web, clusters: spare}")]
#[case("noUninstall: {from: 3}")]
#[case("noDelete: {kind: ConfigMap, name: settings, clusters: spare}")]
#[case("maxDegraded: {clusters: 0, among: spare}")]
#[case("maxPodChurn: {pods: 0, clusters: spare}")]
#[case("maxDowntime: {network: 0s, clusters: spare}")]
#[case("always: {nodes: {ready: true, clusters: spare}}")]
#[case("order: {first: {summary: {profile: raw}}, then: {release: {name: web, version: 1.0.1}}}")]
fn an_invariant_that_judged_nothing_gives_no_verdict(#[case] invariant: &str) {
    let text = run(
        invariant,
        "apply: idle.yaml, register: {name: spare}, settle",
    )
    .exits(3)
    .stdout;
    assert!(text.contains("it judged nothing"), "{text}");
}

#[test]
fn that_a_release_stays_off_some_clusters_can_be_an_invariant() {
    run(
        "never: {release: {clusters: spare, name: web, version: 1.0.0}}",
        "register: {name: spare}, settle",
    )
    .exits(0);
}

#[test]
fn that_a_profile_reaches_no_cluster_can_be_an_invariant() {
    run(
        "never: {summary: {profile: idle}}",
        "apply: idle.yaml, settle",
    )
    .exits(0);
}

#[rstest]
#[case::something_is_deployed("1.yaml", "", 0)]
#[case::nothing_is_deployed("idle.yaml", "", 3)]
#[case::the_pods_are_unknown("1.yaml", "demo/other", 3)]
fn without_checks_a_run_must_be_seen_to_converge(
    #[case] manifest: &str,
    #[case] model: &str,
    #[case] status: i32,
) {
    let folder = folder("", "");
    let head = if model.is_empty() {
        FLEET.to_owned()
    } else {
        FLEET.replace("demo/web", model)
    };
    folder.write(
        "s.yaml",
        format!("{head}manifests: [{manifest}]\nsteps: [settle]"),
    );
    folder.run(&["run", "s.yaml"]).exits(status);
}

#[rstest]
#[case::beside_a_model("kind: Service, namespace: apps, name: web", 3)]
#[case::in_any_namespace("kind: Service, name: web", 3)]
#[case::a_model_has_all_workloads("kind: DaemonSet, namespace: apps, name: web", 0)]
#[case::where_no_model_is("kind: Service, namespace: shop, name: web", 0)]
#[case::a_misspelt_name("kind: ConfigMap, namespace: shop, name: setings", 3)]
#[case::a_misspelt_kind("kind: Configmap, namespace: shop, name: settings", 3)]
#[case::a_short_kind("kind: Config, namespace: shop, name: settings", 3)]
#[case::in_the_management_cluster("kind: ClusterProfile, name: web", 3)]
#[case::the_wrong_namespace("kind: ConfigMap, namespace: shops, name: settings", 3)]
fn an_absent_object_passes_only_if_it_could_have_been_seen(
    #[case] object: &str,
    #[case] status: i32,
) {
    run("", &format!("expect: [object: {{{object}, absent: true}}]")).exits(status);
    run(&format!("never: {{object: {{{object}}}}}"), "settle").exits(status);
}

#[rstest]
#[case::an_uninstall("", "", 1)]
#[case::of_a_named_workload(", workload: web", "", 1)]
#[case::that_a_check_expects("", ", expect: [release: {name: web, absent: true}]", 0)]
fn a_deleted_workload_is_degraded(#[case] scope: &str, #[case] checks: &str, #[case] status: i32) {
    run(
        &format!("maxDegraded: {{clusters: 0{scope}}}"),
        &format!("label: {{set: {{env: dev}}}}, settle{checks}"),
    )
    .exits(status);
}

#[rstest]
#[case("label: {remove: [trak]}", "did you mean `track`?")]
#[case("label: {set: {env: prod east}}", "label env has an invalid value")]
#[case("label: {set: {a/b/c: x}}", "invalid label key")]
#[case(
    "register: {name: new, labels: {env: -prod}}",
    "label env has an invalid value"
)]
#[case("register: {name: New}", "RFC 1123")]
#[case(
    "patch: {kind: SveltosCluster, name: edge-1, merge: {metadata: {labels: {env: a b}}}}",
    "invalid value"
)]
#[case(
    "patch: {kind: SveltosCluster, name: edge-1, merge: {metadata: {labels: {trak: null}}}}",
    "has no metadata.labels.trak"
)]
#[case(
    "patch: {kind: SveltosCluster, name: edge-1, merge: {spec: {pasued: true}}}",
    "unknown field spec.pasued"
)]
#[case(
    "patch: {kind: ClusterProfile, name: web, merge: {spec: {maxUpdates: 1}}}",
    "did you mean `maxUpdate`?"
)]
#[case(
    "patch: {kind: ConfigMap, name: raw, merge: {data: {a/b: x}}}",
    "a key of data is invalid"
)]
#[case(
    "apply: {manifest: '{apiVersion: v1, kind: Namespace, metadata: {name: a, annotations: {a b: c}}}'}",
    "annotation key"
)]
#[case(
    "patch: {kind: ClusterProfile, name: web, merge: {tier: 1}}",
    "has no field tier"
)]
#[case(
    "patch: {kind: ClusterProfile, name: web, merge: {}}",
    "changes no field"
)]
#[case(
    "patch: {clusters: edge-1, kind: ConfigMap, name: settings, merge: {dta: null}}",
    "has no dta"
)]
#[case(
    "patch: {kind: SveltosCluster, name: edge-1, merge: {metadata: {label: {a: b}}}}",
    "did you mean `labels`?"
)]
#[case(
    "patch: {kind: ConfigMap, name: raw, merge: {dta: {a: b}}}",
    "has no field dta"
)]
#[case("apply: {file: 2.yaml, clusters: edge-1}", "inside a managed cluster")]
#[case(
    "apply: {manifest: '{apiVersion: config.projectsveltos.io/v1beta1, kind: Clusterprofile, metadata: {name: a}}'}",
    "has no kind Clusterprofile"
)]
#[case(
    "apply: {manifest: '{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {name: a}, spec: {helmChart: []}}'}",
    "unknown field spec.helmChart"
)]
#[case(
    "staleReads: {kind: Deployment, for: 1m}",
    "no object of kind Deployment"
)]
#[case("fault: {kind: podsCrash, workload: wbe}", "ever had a workload wbe")]
#[case("fault: {kind: nodeDown, nodes: 4}", "has 4 nodes")]
#[case("fault: {kind: helmFails, workload: web}", "has no `workload`")]
#[case("heal: {}", "none of these clusters has a fault")]
#[case(
    "fault: {kind: slow}, heal: {kind: unreachable}",
    "has the fault unreachable"
)]
#[case(
    "fault: {clusters: edge-1, kind: slow}, heal: {clusters: edge-2}",
    "has a fault"
)]
#[case(
    "staleReads: {kind: Clusterprofile, for: 1m}",
    "did you mean `ClusterProfile`?"
)]
#[case("staleReads: {for: 0s}", "holds nothing back")]
#[case(
    "source: {kind: GitRepository, namespace: flux-system, name: platform, path: .}",
    "nothing refers to"
)]
#[case("cloudEvent: {natsSubject: a, source: b, type: c}", "kind EventSource")]
fn a_step_that_does_nothing_or_is_refused_is_an_error(#[case] step: &str, #[case] cause: &str) {
    let errors = run("noUninstall: {}", &format!("{step}, settle"))
        .exits(2)
        .stderr;
    assert!(
        errors.contains(cause) && errors.contains("s.yaml:7"),
        "{errors}"
    );
}

#[rstest]
#[case::a_label_of_some_clusters(
    "label: {clusters: edge-1, set: {zone: a}}, label: {remove: [zone]}"
)]
#[case::a_fault_of_some_clusters("fault: {clusters: edge-1, kind: slow}, heal: {}")]
#[case::a_workload_to_come(
    "register: {name: new, labels: {env: prod}}, fault: {clusters: new, kind: podsCrash, workload: web}"
)]
fn a_step_need_not_find_its_target_at_once_or_everywhere(#[case] steps: &str) {
    run("noUninstall: {}", &format!("{steps}, settle")).exits(0);
}

#[rstest]
#[case::uninstalled(
    "cilium/cilium",
    "maxDowntime: {network: 0s}",
    "label: {set: {env: dev}}",
    1
)]
#[case::for_good(
    "cilium/cilium",
    "maxDowntime: {network: 1h}",
    "label: {set: {env: dev}}",
    1
)]
#[case::kept(
    "cilium/cilium",
    "maxDowntime: {network: 0s}, always: {nodes: {ready: true}}",
    "label: {set: {zone: a}}",
    0
)]
#[case::without_a_model(
    "flannel/flannel",
    "maxDowntime: {network: 0s}",
    "label: {set: {env: dev}}",
    3
)]
#[case::kept_without_a_model(
    "flannel/flannel",
    "maxDowntime: {network: 0s}",
    "label: {set: {zone: a}}",
    0
)]
fn the_cni_that_a_profile_installs_is_the_only_one(
    #[case] chart: &str,
    #[case] invariants: &str,
    #[case] step: &str,
    #[case] status: i32,
) {
    let cilium = prod("cni", &web("1.19.7", "").replace("demo/web", chart));
    let scenario = format!(
        "manifests: [fleet.yaml]\ninvariants: [{invariants}]\nsteps: [settle, {step}, settle]"
    );
    let folder = Folder::with(&[
        ("s.yaml", &scenario),
        (
            "fleet.yaml",
            &(sveltos_cluster("edge", "env: prod") + &cilium),
        ),
    ]);
    folder.run(&["run", "s.yaml"]).exits(status);
}

#[test]
fn exploring_with_faults_gives_no_verdict_if_none_can_be_injected() {
    let folder = Folder::with(&[(
        "s.yaml",
        "fleet: [{name: edge}]\nsteps: [expect: [nodes: {ready: true}]]",
    )]);
    let text = folder
        .run(&["explore", "s.yaml", "--faults", "--seeds", "2"])
        .exits(3)
        .stdout;
    assert!(
        text.ends_with("NO VERDICT: no fault was injected\n"),
        "{text}"
    );
}
