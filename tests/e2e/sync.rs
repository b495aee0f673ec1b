//! The `sync` step applies manifests and prunes the earlier ones.

use rstest::rstest;

use crate::fixtures::{FLEET, holding, prod, sveltos_cluster, web};
use crate::program::Folder;

fn repository(steps: &str) -> Folder {
    let scenario = format!(
        "{FLEET}manifests: [main]\ninvariants: [noUninstall: {{}}]\nsteps: [settle, {steps}]"
    );
    Folder::with(&[
        ("s.yaml", &scenario),
        ("main/web.yaml", &prod("web", &web("1.0.0", ""))),
        ("main/notes.yaml", &holding("notes", "old")),
        ("without-notes/web.yaml", &prod("web", &web("2.0.0", ""))),
        ("without-web/notes.yaml", &holding("notes", "new")),
        ("empty/README.md", ""),
        ("one.yaml", &holding("one", "")),
        ("two.yaml", &holding("two", "")),
    ])
}

#[rstest]
#[case::apply_prunes_nothing("apply: without-web", 0)]
#[case::a_profile_is_pruned("sync: without-web", 1)]
#[case::everything_is_pruned("sync: empty", 1)]
#[case::nothing_is_missing("sync: [without-web, without-notes]", 0)]
fn a_profile_that_the_new_manifests_lack_is_deleted(#[case] step: &str, #[case] status: i32) {
    repository(&format!("{step}, settle"))
        .run(&["run", "s.yaml"])
        .exits(status);
}

#[rstest]
#[case::forgotten("sync: main", 2)]
#[case::listed("sync: [main, clusters.yaml]", 0)]
#[case::deleted_on_purpose("delete: {kind: SveltosCluster, name: spare}, sync: main", 0)]
fn the_clusters_are_not_all_pruned_by_oversight(#[case] steps: &str, #[case] status: i32) {
    let folder = repository(&format!("apply: clusters.yaml, {steps}, settle"));
    folder.write("clusters.yaml", sveltos_cluster("spare", "env: dev"));
    folder.run(&["run", "s.yaml"]).exits(status);
}

#[test]
fn what_earlier_steps_applied_is_pruned_and_generated_clusters_stay() {
    let played = repository("apply: one.yaml, sync: without-notes, settle").play("s.yaml", &[]);
    assert_eq!(played.stored("ConfigMap").count(), 0);
    assert_eq!(played.stored("SveltosCluster").count(), 3);
    assert_eq!(
        played.state["clusters"][0]["releases"][0]["version"],
        "2.0.0"
    );
}

#[test]
fn inside_a_cluster_only_what_was_applied_there_is_pruned() {
    let steps = "apply: {file: one.yaml, clusters: [edge-1, edge-2]}, sync: {file: two.yaml, clusters: edge-1}, settle, \
        expect: [object: {clusters: edge-1, kind: ConfigMap, name: one, absent: true}, \
        object: {clusters: edge-1, kind: ConfigMap, name: two}, object: {clusters: edge-2, kind: ConfigMap, name: one}, \
        object: {clusters: management, kind: ConfigMap, name: notes}]";
    repository(steps).run(&["run", "s.yaml"]).exits(0);
}

#[test]
fn a_shrunk_failure_saved_elsewhere_still_finds_the_synced_folder() {
    let folder = repository("sync: without-web, settle");
    folder.write("out/README.md", "");
    folder
        .run(&[
            "explore",
            "s.yaml",
            "--seeds",
            "2",
            "--out",
            "out/failure.yaml",
        ])
        .exits(1);
    let replayed = folder.run(&["run", "out/failure.yaml"]).exits(1).stdout;
    assert!(
        replayed.contains("sync ../without-web") && replayed.contains("was uninstalled"),
        "{replayed}"
    );
}
