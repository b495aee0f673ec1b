//! ClusterPromotions.

use rstest::rstest;
use serde_json::json;

use crate::fixtures::{FLEET, fleet_of, holding, sveltos_cluster, web};
use crate::growth::work_of;
use crate::program::{Folder, Output, run_text};

/// A ClusterPromotion that goes from edge-1, which `FIRST` labels, to the other clusters.
fn promotion(profile: &str, trigger: &str, more: &str) -> String {
    format!(
        "---\napiVersion: config.projectsveltos.io/v1beta1\nkind: ClusterPromotion\nmetadata: {{name: web}}\nspec:\n  \
         profileSpec:\n    {}\n  stages:\n  - {{name: canary, clusterSelector: {{matchLabels: {{track: new}}}}, trigger: {trigger}}}\n  \
         - {{name: rest, clusterSelector: {{matchLabels: {{track: old}}}}}}\n{more}\n",
        profile.replace('\n', "\n    ")
    )
}

const FIRST: &str = "- label: {clusters: edge-1, set: {track: new}}\n";
const HELD: &str = "- expect: [release: {clusters: edge-2, name: apps/web, absent: true}]\n";
const PROMOTED: &str = "- expect: [release: {name: apps/web}]\n";

fn scenario(steps: &str) -> String {
    format!("{FLEET}manifests: [profiles.yaml]\nsteps:\n{FIRST}{steps}")
}

fn run(manifests: &str, steps: &str) -> Output {
    run_text(&scenario(steps), manifests, &[])
}

#[rstest]
#[case("null", "5s", "1m")]
#[case("{auto: {delay: 2h}}", "2h", "2m")]
#[case(
    "{auto: {promotionWindow: {from: '0 9 * * *', to: '0 17 * * *'}}}",
    "8h59m",
    "2m"
)]
#[case(
    "{auto: {delay: 18h, promotionWindow: {from: '0 9 * * *', to: '0 17 * * *'}}}",
    "32h59m",
    "2m"
)]
#[case(
    "{auto: {delay: 10h, promotionWindow: {from: '0 9 * * *', to: '0 17 * * *'}}}",
    "10h",
    "2m"
)]
#[case("{manual: {approved: true, delay: 1h}}", "1h", "2m")]
fn the_next_stage_waits_for_the_delay_and_the_window(
    #[case] trigger: &str,
    #[case] held: &str,
    #[case] then: &str,
) {
    let output = run(
        &promotion(&web("1.0.0", ""), trigger, ""),
        &format!("- wait: {held}\n{HELD}- wait: {then}\n{PROMOTED}"),
    );
    assert!(output.exits(0).stdout.contains("Sveltos Enterprise"));
}

#[test]
fn a_stage_that_fails_holds_the_next_back() {
    run(
        &promotion(&web("9.0.0", ""), "null", ""),
        &format!("- settle: {{stuck: [web-canary]}}\n- wait: 72h\n{HELD}"),
    )
    .exits(0);
}

#[test]
fn a_stage_whose_profile_is_refused_leaves_the_fleet_blocked() {
    let manifest = promotion(&web("1.0.0", ""), "null", "").replace("rest", "Rest");
    let report = run(&manifest, "- settle: {stuck: [ClusterPromotion web]}")
        .exits(0)
        .stdout;
    assert!(
        report.contains("- ClusterPromotion web: ") && report.contains("RFC 1123"),
        "{report}"
    );
}

#[test]
fn a_paused_cluster_holds_a_new_version_back() {
    let steps = format!(
        "- settle\n- patch: {{kind: SveltosCluster, name: edge-1, merge: {{spec: {{paused: true}}}}}}\n- apply: {}\n- settle\n\
         - expect: [release: {{name: apps/web, version: 1.0.0}}]\n\
         - patch: {{kind: SveltosCluster, name: edge-1, merge: {{spec: {{paused: false}}}}}}\n- restart\n- settle\n\
         - expect: [release: {{name: apps/web, version: 2.0.0}}]",
        json!({"manifest": promotion(&web("2.0.0", ""), "null", "")})
    );
    run(&promotion(&web("1.0.0", ""), "null", ""), &steps).exits(0);
}

#[rstest]
#[case("", "1.0.0")]
#[case("automaticReset: false", "2.0.0")]
fn an_approval_is_used_up_unless_it_is_to_stay(#[case] reset: &str, #[case] version: &str) {
    let chart: serde_json::Value = serde_yaml::from_str(&web("2.0.0", "")).unwrap();
    let steps = format!(
        "- settle\n{PROMOTED}- patch: {{kind: ClusterPromotion, name: web, merge: {{spec: {{profileSpec: {chart}}}}}}}\n- settle\n\
         - expect: [release: {{clusters: edge-2, name: apps/web, version: {version}}}]"
    );
    let output = run(
        &promotion(
            &web("1.0.0", ""),
            &format!("{{manual: {{approved: true, {reset}}}}}"),
            "",
        ),
        &steps,
    )
    .exits(0);
    assert_eq!(
        output.stdout.contains("stage canary waits for approval"),
        reset.is_empty()
    );
}

#[test]
fn what_is_deployed_for_the_checks_goes_once_they_pass() {
    let trigger = "{auto: {preHealthCheckDeployment: [{kind: ConfigMap, name: probe}], postDelayHealthChecks: [\
                   {name: done, featureID: Resources, kind: ConfigMap, namespace: apps, evaluateCEL: [{name: a, rule: has(resource.data.ok)}]}]}}";
    let holder = holding(
        "probe",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: result, namespace: apps}}",
    );
    let steps = format!(
        "- settle\n{HELD}- patch: {{clusters: edge-1, kind: ConfigMap, name: result, merge: {{data: {{ok: 'yes'}}}}}}\n- settle\n\
         {PROMOTED}- expect: [object: {{kind: ConfigMap, name: result, absent: true}}]"
    );
    run(&promotion(&web("1.0.0", ""), trigger, &holder), &steps).exits(0);
}

#[rstest]
fn deleting_a_promotion_takes_its_profiles_unless_they_are_preserved(
    #[values(false, true)] preserve: bool,
) {
    let manifests = promotion(
        &web("1.0.0", ""),
        "null",
        &format!("  preserveClusterProfilesOnDelete: {preserve}"),
    );
    let steps = format!(
        "- settle\n- delete: {{kind: ClusterPromotion, name: web}}\n- settle\n- expect: [release: {{name: apps/web, absent: {}}}]",
        !preserve
    );
    run(&manifests, &steps).exits(0);
}

#[test]
fn an_exported_promotion_goes_on_where_it_was() {
    run(
        &promotion(
            &web("1.0.0", ""),
            "{manual: {}}",
            "status: {currentStageName: rest}",
        ),
        &format!("- settle\n{PROMOTED}"),
    )
    .exits(0);
}

#[test]
fn a_stage_that_is_unknown_leaves_the_later_ones_unknown() {
    let profile = format!(
        "policyRefs: [{{kind: GitRepository, name: apps}}]\n{}",
        web("1.0.0", "")
    );
    run(
        &promotion(&profile, "null", ""),
        &format!("- settle\n{HELD}"),
    )
    .exits(3);
}

#[rstest]
#[case(
    promotion("{}", "{auto: {}, manual: {}}", ""),
    "needs exactly one of auto and manual"
)]
#[case(promotion("{}", "{auto: {delay: soon}}", ""), "is not a duration")]
#[case(promotion("tier: 0", "null", ""), "tier is below 1")]
#[case(promotion("[]", "null", ""), "spec.profileSpec: a list is given")]
#[case(promotion("{}", "null", "").replace("rest", "canary"), "two stages are called canary")]
fn a_wrong_promotion_stops_the_load(#[case] manifest: String, #[case] message: &str) {
    assert!(run(&manifest, "- settle").exits(2).stderr.contains(message));
}

#[test]
fn the_questions_know_a_promotion() {
    let folder = Folder::with(&[
        ("s.yaml", &scenario("")),
        ("profiles.yaml", &promotion(&web("1.0.0", ""), "null", "")),
    ]);
    let ask = |question: &[&str]| {
        folder
            .run(&[question, &["-f", "s.yaml"]].concat())
            .exits(0)
            .stdout
    };
    insta::assert_snapshot!(
        [
            ask(&["get", "clusterpromotions"]),
            ask(&["tree", "ClusterPromotion/web"])
        ]
        .join("\n")
    );
}

#[test]
fn a_stage_of_one_cluster_at_a_time_is_linear_in_the_fleet() {
    let work = |clusters: usize| {
        let manifest = json!({"manifest": promotion(&format!("maxUpdate: 1\n{}", web("1.0.0", "")), "null", "")});
        let fleet = fleet_of(clusters);
        work_of(&format!(
            "{fleet}steps:\n{FIRST}- apply: {manifest}\n- settle\n{PROMOTED}"
        ))
    };
    let small = work(50);
    let large = work(500);
    assert!(
        large <= small * 11,
        "{small} operations for 50 clusters, {large} for 500"
    );
}

#[rstest]
#[case::a_new_version_stops_at_the_gate("2.0.0", "false", r#"upgrade ["default/canary"]"#, 0)]
#[case::a_removal_reaches_every_stage(
    "",
    "false",
    r#"uninstall ["default/canary","default/rest"]"#,
    0
)]
#[case::an_approval_alone_is_unknown("1.0.0", "true", "", 1)]
fn a_plan_takes_a_promotion_as_complete(
    #[case] version: &str,
    #[case] approved: &str,
    #[case] changes: &str,
    #[case] unknowns: usize,
) {
    let side = |version: &str, approved: &str| {
        let promotion = promotion(
            &web(version, ""),
            &format!("{{manual: {{approved: {approved}}}}}"),
            "",
        );
        sveltos_cluster("canary", "track: new")
            + &sveltos_cluster("rest", "track: old")
            + if version.is_empty() { "" } else { &promotion }
    };
    let folder = Folder::with(&[
        ("a.yaml", &side("1.0.0", "false")),
        ("b.yaml", &side(version, approved)),
    ]);
    let plan = folder
        .run(&[
            "plan", "--before", "a.yaml", "--after", "b.yaml", "--format", "json",
        ])
        .json();
    let list = |key: &str| plan[key].as_array().unwrap().iter();
    let found: String = list("changes")
        .map(|change| {
            format!(
                "{} {}",
                change["action"].as_str().unwrap(),
                change["clusters"]
            )
        })
        .collect();
    let about_it = list("unknown").filter(|unknown| {
        unknown["cause"]
            .as_str()
            .unwrap()
            .contains("ClusterPromotion")
    });
    assert_eq!((&*found, about_it.count()), (changes, unknowns), "{plan:#}");
}
