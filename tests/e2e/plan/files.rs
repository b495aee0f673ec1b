//! Every changed file is evaluated, has nothing to do with the fleet, or withholds the verdict.

use rstest::rstest;

use super::*;
use crate::fixtures::prod;

fn indented(text: &str, spaces: usize) -> String {
    text.trim_start_matches("---\n")
        .replace('\n', &format!("\n{}", " ".repeat(spaces)))
}

fn in_values(profile: &str) -> String {
    format!("extraObjects:\n- {}", indented(profile, 2))
}

fn in_a_helm_release(profile: &str) -> String {
    let head = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: all}";
    format!(
        "{head}\nspec:\n  values:\n    {}",
        indented(&in_values(profile), 4)
    )
}

#[rstest]
#[case::a_template("web.yaml.j2", str::to_owned, 3)]
#[case::chart_values("values.yaml", in_values, 3)]
#[case::a_helm_release("release.yaml", in_a_helm_release, 3)]
#[case::a_script("apply.sh", str::to_owned, 3)]
#[case::a_document("README.md", str::to_owned, 0)]
fn a_profile_that_cannot_be_evaluated_withholds_the_verdict_when_it_changes(
    #[case] name: &str,
    #[case] form: fn(&str) -> String,
    #[case] status: i32,
) {
    let folder = Folder::with(&[
        ("old/p.yaml", &prod("p", "")),
        ("new/p.yaml", &prod("p", "")),
    ]);
    folder.write(&format!("old/{name}"), form(&prod_web("1.0.0")));
    folder.write(&format!("new/{name}"), form(&prod_web("1.0.0")));
    plan_in(&folder, JSON).exits(0);
    folder.write(
        &format!("new/{name}"),
        form(&prod_web("1.0.0").replace("prod", "dev")),
    );
    let output = plan_in(&folder, JSON).exits(status);
    assert_eq!(
        kinds(&output, "unknown"),
        if status == 3 {
            vec!["file-not-read"]
        } else {
            vec![]
        }
    );
}

#[test]
fn the_values_of_a_template_count_as_the_template() {
    let profile = prod("p", "");
    let template = prod_web("{{ version }}");
    let folder = Folder::with(&[
        ("old/vars.yaml", "version: 1"),
        ("new/vars.yaml", "version: 2"),
    ]);
    for side in ["old", "new"] {
        folder.write(&format!("{side}/p.yaml"), &profile);
        folder.write(&format!("{side}/web.yaml.j2"), &template);
    }
    assert_unknown(
        plan_in(&folder, JSON),
        "new/vars.yaml changes, and may feed the template",
    );
}

#[rstest]
#[case::in_the_selector(fleet(), profile("web", "env: '${ENV}'", ""), String::new(), 3)]
#[case::in_a_label(clusters(&["env: '${ENV}'"]), prod("web", ""), String::new(), 3)]
#[case::in_a_label_that_is_not_asked_for(clusters(&["zone: '${ZONE}'"]), prod("web", ""), String::new(), 0)]
#[case::in_a_profile_that_stays(fleet(), profile("web", "env: '${ENV}'", ""), profile("web", "env: '${ENV}'", "") + &prod("p", ""), 0)]
fn a_variable_that_decides_where_the_change_goes_is_an_unknown(
    #[case] fleet: String,
    #[case] old: String,
    #[case] new: String,
    #[case] status: i32,
) {
    let output = plan_on(&fleet, &old, &new, JSON).exits(status);
    assert_eq!(
        kinds(&output, "unknown"),
        if status == 3 {
            vec!["placeholder"]
        } else {
            vec![]
        }
    );
}

#[rstest]
#[case::clusters(clusters(&["env: prod"]))]
#[case::a_scenario("fleet: [{name: edge, count: 1, labels: {env: prod}}]\nsteps: [settle]".into())]
#[case::an_export(export_after(&[&prod_web("1.0.0")]))]
#[ignore = "needs git"]
fn a_changed_fleet_file_is_part_of_the_change(
    #[case] fleet: String,
    #[values("p", ".")] after: &str,
) {
    let folder = repository(&[("p/web.yaml", &prod_web("1.0.0")), ("fleet.yaml", &fleet)]);
    let relabelled = match serde_json::from_str::<Value>(&fleet) {
        Ok(mut export) => {
            let mut objects = export["items"].as_array_mut().unwrap().iter_mut();
            objects
                .find(|object| object["kind"] == "SveltosCluster")
                .unwrap()["metadata"]["labels"]["env"] = "dev".into();
            export.to_string()
        }
        Err(_) => fleet.replace("env: prod", "env: dev"),
    };
    folder.write("fleet.yaml", relabelled);
    let output = since_main(&folder, &["--after", after, "--fleet", "fleet.yaml"]).exits(1);
    assert_eq!(changes(&output), ["uninstall web on edge-1"]);
}

#[rstest]
#[case::content_that_is_edited(
    "a.yaml",
    settings_config_map("a", "info"),
    settings_config_map("a", "debug"),
    0
)]
#[case::content_that_loses_an_object(
    "a.yaml",
    settings_config_map("a", "info"),
    holding("a", ""),
    1
)]
#[case::content_as_a_template(
    "a.yaml.j2",
    settings_config_map("a", "info"),
    settings_config_map("a", "debug"),
    3
)]
#[case::content_that_nothing_reads("b.yaml", settings_config_map("b", "info"), holding("b", ""), 0)]
#[case::a_profile_that_is_deleted("web.yaml", profile("web", "env: dev", &web("1.0.0", "")), String::new(), 3)]
#[case::a_profile_for_other_clusters("web.yaml", profile("web", "env: lab", &web("1.0.0", "")), String::new(), 0)]
#[ignore = "needs git"]
fn a_changed_file_outside_the_manifests_is_not_overlooked(
    #[case] name: &str,
    #[case] old: String,
    #[case] new: String,
    #[case] status: i32,
) {
    let name = format!("elsewhere/{name}");
    let folder = repository(&[
        ("p/p.yaml", &prod("p", &refers_to("a"))),
        ("fleet.yaml", &fleet()),
        (&name, &old),
    ]);
    folder.write(&name, new);
    since_main(&folder, &["--after", "p", "--fleet", "fleet.yaml"]).exits(status);
}

fn other_object(api_version: &str, kind: &str, name: &str, spec: &Value) -> String {
    let metadata = json!({"name": name, "namespace": "flux"});
    format!(
        "---\n{}\n",
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    )
}

fn repository_at(tag: &str) -> String {
    other_object(
        "source.toolkit.fluxcd.io/v1",
        "GitRepository",
        "repo",
        &json!({"ref": {"tag": tag}}),
    )
}

fn chart_in_a_source() -> String {
    prod(
        "web",
        "helmCharts: [{repositoryURL: 'gitrepository://flux/repo/charts/web', releaseName: web, releaseNamespace: apps}]",
    )
}

#[rstest]
#[case::an_application(
    prod_web("1.0.0"),
    other_object("argoproj.io/v1alpha1", "Application", "all", &json!({"source": {"path": "."}})),
    String::new()
)]
#[case::a_source(chart_in_a_source(), repository_at("v1"), String::new())]
#[case::the_revision_of_a_source(chart_in_a_source(), repository_at("v1"), repository_at("v2"))]
#[case::an_absent_set(profile("p", "", &format!("setRefs: [all]\n{}", refers_to("a"))), settings_config_map("a", "info"), holding("a", ""))]
fn an_edit_of_what_a_profile_stands_on_has_no_verdict(
    #[case] both: String,
    #[case] old: String,
    #[case] new: String,
) {
    plan(&(both.clone() + &old), &(both + &new)).exits(3);
}

#[rstest]
#[case::an_object_that_stays_in_the_manifests(
    "example.test",
    "Backup",
    Some("Backup flux/nightly")
)]
#[case::the_summaries(
    "config.projectsveltos.io",
    "ClusterSummary",
    Some("every ClusterSummary")
)]
#[case::no_object("example.test", "Restore", None)]
fn a_crd_is_not_removed_with_objects_that_the_plan_does_not_show(
    #[case] group: &str,
    #[case] kind: &str,
    #[case] named: Option<&str>,
) {
    let crd = other_object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        &format!("things.{group}"),
        &json!({"group": group, "names": {"kind": kind}}),
    );
    let kept =
        prod_web("1.0.0") + &other_object("example.test/v1", "Backup", "nightly", &json!({}));
    let output = plan(&(kept.clone() + &crd), &kept);
    match named {
        Some(named) => {
            let stdout = output.exits(3).stdout;
            assert!(stdout.contains(&format!("{named} may go with")), "{stdout}");
        }
        None => {
            output.exits(0);
        }
    }
}

#[test]
fn removing_the_crd_of_profiles_uninstalls_what_they_deployed() {
    let crd = other_object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "clusterprofiles.config.projectsveltos.io",
        &json!({"group": "config.projectsveltos.io", "names": {"kind": "ClusterProfile"}}),
    );
    let output = plan(&(prod_web("1.0.0") + &crd), &prod_web("1.0.0")).exits(1);
    assert!(
        output.stdout.contains("uninstalls web on 2 clusters"),
        "{}",
        output.stdout
    );
}

#[test]
fn a_policy_that_only_names_a_kind_of_sveltos_is_harmless() {
    let rule = json!({"rules": [{"match": {"kinds": ["config.projectsveltos.io/v1beta1/ClusterProfile"]}}]});
    plan(
        &prod_web("1.0.0"),
        &(prod_web("1.0.0") + &other_object("kyverno.io/v1", "Policy", "p", &rule)),
    )
    .exits(0);
}

#[rstest]
#[case::a_chart_in_an_unmapped_source("charts/web/templates/all.tpl", "b".to_owned(), 3)]
#[case::content_of_a_profile_outside("elsewhere/a.yaml", holding("a", ""), 3)]
#[case::an_overlay("overlay/patch.yaml", "[{op: remove, path: /spec/helmCharts}]".to_owned(), 3)]
#[case::anything_else("charts/shop/values.yaml", "a: c".to_owned(), 0)]
#[ignore = "needs git"]
fn a_file_that_reaches_the_fleet_indirectly_is_not_overlooked(
    #[case] name: &str,
    #[case] text: String,
    #[case] status: i32,
) {
    let folder = repository(&[
        ("p/web.yaml", &chart_in_a_source()),
        ("fleet.yaml", &fleet()),
        ("charts/web/templates/all.tpl", "a"),
        ("charts/shop/values.yaml", "a: b"),
        ("elsewhere/p.yaml", &prod("p", &refers_to("a"))),
        ("elsewhere/a.yaml", &settings_config_map("a", "info")),
        (
            "overlay/kustomization.yaml",
            "resources: [../p/web.yaml]\npatches: [{path: patch.yaml}]",
        ),
        ("overlay/patch.yaml", "[]"),
    ]);
    folder.write(name, text);
    since_main(&folder, &["--after", "p", "--fleet", "fleet.yaml"]).exits(status);
}

#[rstest]
#[case::a_copy_hides_no_deletion(prod_web("1.0.0"), "", 1)]
#[case::a_copy_is_no_change(prod_web("9.0.0"), "web.yaml", 0)]
#[case::what_is_only_there_is_planned(prod("new", "dependsOn: [none]"), "web.yaml", 1)]
#[ignore = "needs git"]
fn what_git_ignores_does_not_stand_in_for_a_manifest(
    #[case] ignored: String,
    #[case] kept: &str,
    #[case] status: i32,
) {
    let folder = repository(&[
        ("web.yaml", &prod_web("1.0.0")),
        ("fleet.yaml", &fleet()),
        (".gitignore", "z-backup"),
    ]);
    folder.write("z-backup/web.yaml", ignored);
    if kept.is_empty() {
        folder.write("web.yaml", "");
    }
    since_main(&folder, &["--fleet", "fleet.yaml"]).exits(status);
}

#[rstest]
#[case::a_scenario(&["--after", "p"], "settle", 0)]
#[case::among_the_manifests(&[], "settle", 0)]
#[case::a_pipeline(&["--after", "p"], "{script: deploy}", 3)]
#[ignore = "needs git"]
fn the_manifests_in_a_scenario_are_not_part_of_the_change(
    #[case] after: &[&str],
    #[case] step: &str,
    #[case] status: i32,
) {
    let steps = |version| {
        format!(
            "steps:\n- {step}\n- apply:\n    manifest: |\n      {}",
            indented(&prod_web(version), 6)
        )
    };
    let folder = repository(&[
        ("p/web.yaml", &prod_web("1.0.0")),
        ("fleet.yaml", &fleet()),
        ("s.yaml", &steps("1.0.0")),
    ]);
    folder.write("s.yaml", steps("2.0.0"));
    since_main(&folder, &[after, &["--fleet", "fleet.yaml"]].concat()).exits(status);
}

#[rstest]
#[case::a_bare_list(
    "[{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: b}}]"
)]
#[case::items_without_a_kind(
    "{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosClusterList, items: [{metadata: {name: b}}]}"
)]
fn clusters_that_cannot_be_read_do_not_vanish_from_a_folder(#[case] text: &str) {
    let folder = Folder::with(&[
        ("web.yaml", &prod_web("1.0.0")),
        (
            "fleet/a.yaml",
            &crate::fixtures::sveltos_cluster("a", "env: prod"),
        ),
        ("fleet/b.yaml", text),
    ]);
    let errors = folder
        .run(&[
            "plan", "--before", "web.yaml", "--after", "web.yaml", "--fleet", "fleet",
        ])
        .exits(2)
        .stderr;
    assert!(errors.contains("b.yaml:1"), "{errors}");
}
