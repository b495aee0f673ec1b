//! With an export, a plan starts from what the export shows.

use rstest::rstest;

use super::*;
use crate::fixtures::prod;

/// The export of a fleet that has settled on `manifests`, with `edit` applied to each of its objects.
fn edited_export(manifests: &str, edit: impl Fn(&mut Value)) -> String {
    let mut export: Value = serde_json::from_str(&export_after(&[manifests])).unwrap();
    for object in export["items"].as_array_mut().unwrap() {
        edit(object);
    }
    export.to_string()
}

fn is_summary_on(object: &Value, cluster: &str) -> bool {
    object["kind"] == "ClusterSummary" && object["spec"]["clusterName"] == cluster
}

fn fail(summary: &mut Value) {
    let feature = &mut summary["status"]["featureSummaries"][0];
    feature["status"] = "Failed".into();
    feature["failureMessage"] = "no matches for kind Scrape".into();
}

fn monitoring(level: &str) -> String {
    prod("monitoring", &refers_to("a")) + &settings_config_map("a", level)
}

fn failing_on_edge_2() -> String {
    edited_export(&monitoring("info"), |object| {
        if is_summary_on(object, "edge-2") {
            fail(object);
        }
    })
}

#[test]
fn get_shows_a_failure_that_the_simulation_would_not_have() {
    let folder = Folder::with(&[("fleet.json", &failing_on_edge_2())]);
    let table = folder
        .run(&["get", "clustersummaries", "-f", "fleet.json"])
        .stdout;
    let row = |cluster| table.lines().find(|line| line.contains(cluster)).unwrap();
    assert!(
        row("edge-1").contains("Provisioned") && row("edge-2").contains("Failed"),
        "{table}"
    );
}

#[rstest]
#[case::a_new_dependent(monitoring("info") + &prod("web", &format!("dependsOn: [monitoring]\n{}", web("1.0.0", ""))), 1)]
#[case::an_edit_that_may_cure_it(monitoring("debug"), 3)]
#[case::an_edit_beside_it(monitoring("info") + &prod_web("1.0.0"), 0)]
#[case::no_edit(monitoring("info"), 0)]
fn an_exported_failure_counts_where_the_change_meets_it(#[case] new: String, #[case] status: i32) {
    let plan = plan_on(&failing_on_edge_2(), &monitoring("info"), &new, JSON)
        .exits(status)
        .json();
    let list = if status == 1 { "stalls" } else { "unknown" };
    assert_eq!(
        plan[list][0]["clusters"],
        if status == 0 {
            Value::Null
        } else {
            json!(["default/edge-2"])
        }
    );
}

#[test]
fn a_stalled_rollout_is_not_taken_to_have_finished() {
    let limited = |version| prod("web", &format!("maxUpdate: 1\n{}", web(version, "")));
    let export = edited_export(&limited("1.0.0"), |object| {
        if object["kind"] == "ClusterProfile" {
            object["spec"]["helmCharts"][0]["chartVersion"] = "2.0.0".into();
        } else if is_summary_on(object, "edge-1") {
            object["spec"]["clusterProfileSpec"]["helmCharts"][0]["chartVersion"] = "2.0.0".into();
            fail(object);
        }
    });
    assert_eq!(
        changes(&plan_on(&export, &limited("2.0.0"), &limited("1.0.0"), JSON).exits(3)),
        ["upgrade web on edge-1"]
    );
}

#[rstest]
#[case::the_profile_is_edited(prod_web("2.0.0"), 1)]
#[case::another_is_added(prod_web("1.0.0") + &prod("p", ""), 1)]
#[case::nothing_is_applied(prod_web("1.0.0"), 0)]
fn a_chart_that_was_added_by_hand_is_uninstalled(#[case] new: String, #[case] status: i32) {
    let hotfix = web("1.0.0", "")
        .replace("helmCharts:", "")
        .replace("releaseName: web", "releaseName: hotfix");
    let export = export_after(&[&prod("web", &(web("1.0.0", "") + &hotfix))]);
    let output = plan_on(&export, &prod_web("1.0.0"), &new, JSON).exits(status);
    assert_eq!(
        changes(&output).contains(&"uninstall hotfix on edge-1 edge-2".into()),
        status == 1
    );
}

#[rstest]
#[case::values_from("valuesFrom: [{kind: Secret, name: values}]", "")]
#[case::a_template(
    r#"values: 'a: {{ (getResource "s").data.v }}'"#,
    "\ntemplateResourceRefs: [{identifier: s, resource: {apiVersion: v1, kind: Secret, name: values}}]"
)]
fn an_uninstall_is_named_though_the_values_are_masked(#[case] entry: &str, #[case] spec: &str) {
    let profile = prod("web", &(web("1.0.0", entry) + spec));
    let secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: values}\n\
                  type: addons.projectsveltos.io/cluster-profile\nstringData: {v: 'a: hunter2'}\n";
    let export = export_after(&[&(profile.clone() + secret)]);
    assert_eq!(
        changes(&plan_on(&export, &profile, "", JSON).exits(1)),
        ["uninstall web on edge-1 edge-2"]
    );
}
