//! Where the states and the clusters come from: folders, Git, exports and selectors.

use rstest::rstest;
use serde_json::json;

use super::*;

const EXPORT: &str = include_str!("../../../scenarios/manifests/export.yaml");

#[test]
fn moving_and_reordering_files_changes_nothing() {
    let other = profile("p", "env: dev", &refers_to("a")) + &settings_config_map("a", "info");
    let old = prod_web("1.0.0") + &other;
    let crlf = format!("\u{feff}{}", other.replace('\n', "\r\n"));
    let folder = Folder::with(&[
        ("old/p.yaml", &old),
        ("new/a/b.yml", &crlf),
        ("new/z.yaml", &prod_web("1.0.0")),
    ]);
    let plan = plan_in(&folder, JSON).exits(0).json();
    assert_eq!(
        (&plan["summary"], &plan["withoutEffect"]),
        (&json!("no changes on 2 clusters"), &json!([]))
    );
}

#[test]
fn an_edit_with_no_effect_is_named() {
    let plan = plan(
        &prod_web("1.0.0"),
        &(prod_web("1.0.0") + &profile("typo", "env: prd", &web("2.0.0", ""))),
    )
    .exits(0)
    .json();
    assert_eq!(plan["summary"], "no changes on 3 clusters, despite 1 edit");
    assert_eq!(
        plan["withoutEffect"],
        json!(["new/p.yaml:11: ClusterProfile typo is added; it matches no ready cluster"])
    );
}

#[test]
fn without_clusters_one_is_made_up_for_each_selector() {
    let old = prod_web("1.0.0") + &profile("p", "env: prod", "");
    let new = profile("web", "env: prod, tier: gold", &web("1.0.0", ""));
    let output = plan_in(
        &Folder::with(&[("old/p.yaml", &old), ("new/p.yaml", &new)]),
        &[],
    )
    .exits(1);
    insta::assert_snapshot!(output.stdout);
}

#[rstest]
#[case("env in (a,b)", "env in (a)", "uninstall web on env-b")]
#[case("env=a", "env=a,!old", "uninstall web on env-a-old-other")]
#[case("env", "env,env!=b", "uninstall web on env-b")]
#[case("env notin (a)", "env notin (a,b)", "uninstall web on env-b")]
fn a_narrowed_selector_gets_a_cluster_that_it_loses(
    #[case] old: &str,
    #[case] new: &str,
    #[case] change: &str,
) {
    let side = |selector| {
        prod_web("1.0.0").replace("{matchLabels: {env: prod}}", &format!("'{selector}'"))
    };
    let folder = Folder::with(&[("old/p.yaml", &side(old)), ("new/p.yaml", &side(new))]);
    assert_eq!(changes(&plan_in(&folder, JSON).exits(1)), [change]);
}

#[rstest]
#[case::empty(String::new())]
#[case::no_items("apiVersion: v1\nitems: []\nkind: List\n".into())]
#[case::no_cluster(settings_config_map("a", "info"))]
#[case::an_error_message("error: You must be logged in to the server\n".into())]
#[case::without_its_kind(format!("apiVersion: v1\nitems:\n- {}", clusters(&["env: dev"])[4..].replace('\n', "\n  ")))]
#[case::one_page(json!({"apiVersion": "v1", "kind": "List", "metadata": {"continue": "x"}, "items": [
    {"apiVersion": "lib.projectsveltos.io/v1beta1", "kind": "SveltosCluster", "metadata": {"name": "a"}}]}).to_string())]
#[case::within_json("{\"apiVersion\": \"v1\", \"items\": [{\"kind\": \"SveltosCl".into())]
#[case::within_a_name(fleet()[..fleet().rfind("-3").unwrap()].into())]
#[case::within_a_key(fleet() + "---\napiVer")]
fn an_empty_or_cut_off_export_is_an_error(
    #[case] export: String,
    #[values("fleet.yaml", "fleet/all.yaml")] file: &str,
) {
    let folder = Folder::with(&[
        (file, &export),
        ("old.yaml", &prod_web("1.0.0")),
        ("new.yaml", &prod_web("2.0.0")),
    ]);
    let named = file.split('/').next().unwrap();
    let output = folder
        .run(&[
            "plan", "--before", "old.yaml", "--after", "new.yaml", "--fleet", named,
        ])
        .exits(2);
    assert!(
        output.stdout.is_empty() && output.stderr.contains(named),
        "{}",
        output.stderr
    );
}

#[rstest]
#[case("empty.yaml", "web.yaml", "holds no Kubernetes object")]
#[case("web.yaml", "empty.yaml", "holds no Kubernetes object")]
#[case("web.yaml", "absent", "cannot be read")]
#[case("other", "other", "neither state holds a ClusterProfile")]
#[case("-", "-", "standard input")]
fn a_state_that_is_not_there_is_an_error(
    #[case] before: &str,
    #[case] after: &str,
    #[case] words: &str,
) {
    let folder = Folder::with(&[
        ("empty.yaml", ""),
        ("web.yaml", &prod_web("1.0.0")),
        ("other/a.yaml", &settings_config_map("a", "x")),
    ]);
    let output = folder
        .run(&["plan", "--before", before, "--after", after])
        .exits(2);
    assert!(output.stderr.contains(words), "{}", output.stderr);
}

#[test]
fn an_export_decides_who_owns_what_and_its_own_profiles_stay() {
    let owner = profile("web-b", "env: prod", &web("1.0.0", ""));
    let loser = profile("web-a", "env: prod", &web("2.0.0", ""));
    let output = plan_on(EXPORT, &owner, "", JSON).exits(0);
    assert_eq!(
        (changes(&output), &output.json()["race"]),
        (vec!["upgrade web on edge".into()], &json!(false))
    );
    assert_eq!(
        changes(&plan_on(EXPORT, &loser, "", JSON).exits(0)),
        [""; 0]
    );
    assert_eq!(
        changes(&plan_on(EXPORT, &(owner + &loser), "", JSON).exits(1)),
        ["uninstall web on edge"]
    );
}

#[test]
fn an_export_that_lags_behind_the_old_state_is_the_starting_point() {
    let owner = |version| profile("web-b", "env: prod", &web(version, ""));
    let live = web("1.0.0", "").replace("\n- ", " [") + "]";
    let spec = format!(
        "clusterType: Sveltos, clusterProfileSpec: {{{}}}}}\n    status:\n      featureSummaries: [{{featureID: Helm, status: P",
        live.replace('\n', "")
    );
    let export = EXPORT.replace(
        "clusterType: Sveltos}\n    status:\n      featureSummaries: [{featureID: Helm, status: P",
        &spec,
    );
    let plan = plan_on(&export, &owner("1.5.0"), &owner("1.6.0"), JSON)
        .exits(0)
        .json();
    assert_eq!(plan["changes"][0]["variants"][0]["from"], "1.0.0");
}

#[test]
fn an_export_as_the_old_state_keeps_its_clusters() {
    let output = plan_in(
        &Folder::with(&[
            ("old/p.yaml", EXPORT),
            ("new/p.yaml", &profile("p", "a: b", "")),
        ]),
        JSON,
    )
    .exits(1);
    assert_eq!(changes(&output), ["uninstall web on edge"]);
}

#[test]
fn a_cluster_in_git_keeps_the_labels_that_only_the_fleet_knows() {
    let web = profile("web", "env: prod, live: x", &web("1.0.0", ""));
    let old = clusters(&["env: prod", "env: prod"]) + &web;
    let new = clusters(&["env: prod, more: x", ""]) + &web;
    let output = plan_on(&clusters(&["env: prod, live: x"; 2]), &old, &new, JSON).exits(1);
    assert_eq!(changes(&output), ["uninstall web on edge-2"]);
}

#[test]
fn a_mapped_source_has_an_old_and_a_new_content() {
    let profile = profile(
        "p",
        "env: dev",
        "policyRefs: [{kind: GitRepository, namespace: flux, name: repo, path: apps}]",
    );
    let service = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\n";
    let old = ("old/sveltos/p.yaml", &*profile);
    let new = ("new/sveltos/p.yaml", &*profile);
    let folder = Folder::with(&[
        old,
        new,
        ("old/apps/web.yaml", service),
        ("new/apps/db.yaml", &service.replace("web", "db")),
    ]);
    for (before, after) in [("old", "new"), ("old/sveltos", "new/sveltos")] {
        let flags = [
            "plan",
            "--before",
            before,
            "--after",
            after,
            "--source",
            "GitRepository/flux/repo=new",
            "--seeds",
            "1",
        ];
        assert_eq!(
            changes(&folder.run(&[&flags, JSON].concat()).exits(1)),
            ["delete web on env-dev", "create db on env-dev"]
        );
    }
}

#[test]
#[ignore = "needs kustomize"]
fn a_kustomization_is_blamed_on_the_file_that_changed() {
    let list = "resources: [web.yaml]\n";
    let old = prod_web("1.0.0");
    let new = prod_web("1.0.0").replace("env: prod", "env: none");
    let folder = Folder::with(&[
        ("old/kustomization.yaml", list),
        ("new/kustomization.yaml", list),
        ("old/web.yaml", &old),
        ("new/web.yaml", &new),
    ]);
    let plan = plan_in(&folder, JSON).exits(1).json();
    assert!(
        plan["summary"]
            .as_str()
            .unwrap()
            .ends_with("caused by new/web.yaml:6"),
        "{plan:#}"
    );
    assert_eq!(plan["withoutEffect"], json!([]));
}

#[test]
#[ignore = "needs git"]
fn the_base_is_read_from_git_and_the_repository_is_left_alone() {
    let folder = repository(&[
        ("p/web.yaml", &prod_web("1.0.0")),
        ("fleet.yaml", &fleet()),
        (".gitattributes", "p export-ignore"),
    ]);
    let index = std::fs::read(folder.path(".git/index")).unwrap();
    assert_eq!(
        since_main(&folder, &[]).exits(0).json()["summary"],
        "no changes on 3 clusters"
    );
    std::fs::remove_dir_all(folder.path("p")).unwrap();
    for flags in [&[][..], &["--after", "p", "--fleet", "fleet.yaml"]] {
        let summary = &since_main(&folder, flags).exits(1).json()["summary"];
        assert_eq!(
            summary,
            "uninstalls web on 2 clusters; 1 unchanged; caused by p/web.yaml:2 in main"
        );
    }
    assert_eq!(std::fs::read(folder.path(".git/index")).unwrap(), index);
}

#[test]
#[ignore = "needs git"]
fn a_fleet_among_the_manifests_hides_no_edit() {
    let folder = repository(&[
        ("web.yaml", &prod_web("1.0.0")),
        ("clusters.yaml", &fleet()),
    ]);
    folder.write(
        "clusters.yaml",
        clusters(&["env: prod", "env: dev", "env: dev"]),
    );
    assert_eq!(
        changes(&since_main(&folder, &["--fleet", "clusters.yaml"]).exits(1)),
        ["uninstall web on edge-2"]
    );
    let folder = repository(&[("web.yaml", &prod_web("1.0.0"))]);
    folder.write("web.yaml", "");
    folder.write("x-export.yaml", fleet() + &prod_web("1.0.0"));
    assert_eq!(
        changes(&since_main(&folder, &["--fleet", "x-export.yaml"]).exits(1)),
        ["uninstall web on edge-1 edge-2"]
    );
}

#[test]
#[ignore = "needs git"]
fn a_folder_that_moved_needs_its_old_place() {
    let folder = repository(&[("a/web.yaml", &prod_web("1.0.0"))]);
    git(&folder, "mv a b");
    folder.write("b/web.yaml", profile("p", "env: prod", ""));
    assert!(
        since_main(&folder, &["--after", "b"])
            .exits(2)
            .stderr
            .contains("which has a/web.yaml instead")
    );
    since_main(&folder, &["--after", "b", "--before", "a"]).exits(1);
    assert!(
        folder
            .run(&["plan", "--base", "absent"])
            .exits(2)
            .stderr
            .contains("has no commit absent")
    );
}

#[test]
#[ignore = "needs git"]
fn a_source_beside_the_manifests_is_not_overlooked() {
    let profile = profile(
        "p",
        "env: dev",
        "policyRefs: [{kind: GitRepository, namespace: flux, name: repo, path: ./apps}]",
    );
    let service = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\n";
    let folder = repository(&[("sveltos/p.yaml", &profile), ("apps/web.yaml", service)]);
    folder.write("apps/web.yaml", service.replace("web", "db"));
    assert_unknown(
        since_main(&folder, &["--after", "sveltos"]),
        "may include apps/web.yaml",
    );
    let mapped = since_main(
        &folder,
        &[
            "--after",
            "sveltos",
            "--source",
            "GitRepository/flux/repo=.",
        ],
    )
    .exits(1);
    assert_eq!(
        changes(&mapped),
        ["delete web on env-dev", "create db on env-dev"]
    );
}
