//! `why`: the chain ends at the root cause, with its kind, file and line.

use rstest::rstest;
use serde_json::{Value, json};

use crate::fixtures::{FLEET, prod, profile, web};
use crate::program::{Folder, Output};

const EDGE: &str = "\
apiVersion: lib.projectsveltos.io/v1beta1
kind: SveltosCluster
metadata: {name: edge, labels: {env: prod, track: old}}
";
const PAUSED: &str = "annotations: {profile.projectsveltos.io/paused: 'true'}";

/// Formats each root cause as `kind file:line`.
fn roots(answer: &Value) -> String {
    let roots = answer["causes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|cause| cause["root"] == true);
    let words = roots
        .map(|root| format!("{} {}:{}", root["kind"], root["file"], root["line"]).replace('"', ""));
    words.collect::<Vec<_>>().join(", ")
}

fn ask(fleet: &str, profiles: &str, more: &[&str]) -> Output {
    let folder = Folder::with(&[("c.yaml", fleet), ("p.yaml", profiles)]);
    folder.run(
        &[
            &[
                "why", "edge", "-f", "c.yaml", "-f", "p.yaml", "--format", "json",
            ],
            more,
        ]
        .concat(),
    )
}

/// Three clusters, whose successor profile fails on the first that it reaches.
fn stalled() -> Folder {
    let scenario = format!(
        "{FLEET}manifests: [profiles.yaml]\nsteps: [settle, label: {{set: {{track: new}}}}, settle]"
    );
    let profiles = profile("web-1", "track: old", &web("1.0.0", ""))
        + &profile(
            "web-2",
            "track: new",
            &format!(
                "transitionFrom: [web-1]\nmaxUpdate: 1\n{}",
                web("9.0.0", "")
            ),
        )
        + &profile("gpu", "env: prod, gpu: a100", "");
    Folder::with(&[("s.yaml", &scenario), ("profiles.yaml", &profiles)])
}

/// Finds a cluster of [`stalled`] that `maxUpdate` holds back.
fn waiting_cluster(folder: &Folder) -> &'static str {
    let waits = |name: &&str| {
        folder
            .run(&["why", name, "s.yaml"])
            .stdout
            .contains("maxUpdate holds back")
    };
    ["edge-1", "edge-2"].into_iter().find(waits).unwrap()
}

#[rstest]
#[case::a_missing_prerequisite(prod("a", "dependsOn: [b]") + &prod("b", "dependsOn: [c]"), "dependency p.yaml:14")]
#[case::a_cycle([("a", "b"), ("b", "a")].map(|(name, other)| prod(name, &format!("dependsOn: [{other}]\n{}", web("1.0.0", "")))).concat(), "cycle p.yaml:7")]
#[case::one_root_for_two_dependents(prod("a", "dependsOn: [c]") + &prod("b", "dependsOn: [c]") + &prod("c", "dependsOn: [d]"), "dependency p.yaml:21")]
#[case::a_prerequisite_in_dry_run(prod("a", "dependsOn: [b]") + &prod("b", &format!("syncMode: DryRun\n{}", web("1.0.0", ""))), "dependency p.yaml:14")]
#[case::a_lower_tier(prod("a", &web("1.0.0", "")) + &prod("b", &format!("tier: 5\n{}", web("2.0.0", ""))), "conflict p.yaml:18")]
#[case::a_paused_profile(prod(&format!("a, {PAUSED}"), ""), "pause p.yaml:4")]
#[case::a_template_behind_a_dependency(prod("b", &web("1.0.0", "values: '{{ .Cluster.metadata.labels.zone }}'")) + &prod("a", "dependsOn: [b]"), "template p.yaml:9")]
#[case::a_check(prod("a", &format!("validateHealths: [{{name: up, featureID: Helm, version: v1, kind: Namespace, labelFilters: [{{key: a, operation: Equal, value: b}}]}}]\n{}", web("1.0.0", ""))), "check p.yaml:7")]
#[case::a_long_name(prod(&"a".repeat(64), ""), "deployment p.yaml:4")]
fn the_chain_ends_at_the_line_of_the_root_cause(#[case] profiles: String, #[case] expected: &str) {
    let answer = ask(EDGE, &profiles, &[]).exits(0).json();
    assert_eq!(
        (roots(&answer), &answer["state"]),
        (expected.into(), &json!("blocked")),
        "{answer:#}"
    );
}

#[test]
fn a_paused_cluster_is_the_root() {
    let answer = ask(
        &format!("{EDGE}spec: {{paused: true}}"),
        &prod("a", &web("1.0.0", "")),
        &[],
    )
    .exits(0)
    .json();
    assert_eq!(roots(&answer), "pause c.yaml:4");
}

#[test]
fn an_unrelated_profile_that_holds_up_an_uninstall_is_found() {
    let scenario =
        format!("{FLEET}manifests: [p.yaml]\nsteps: [settle, label: {{remove: [track]}}]");
    let stuck = prod(
        "stuck",
        &format!(
            "dependsOn: [none]\n{}",
            web("1.0.0", "").replace("Name: web", "Name: db")
        ),
    );
    let folder = Folder::with(&[
        ("s.yaml", &scenario),
        (
            "p.yaml",
            &(stuck + &profile("old", "track: old", &web("1.0.0", ""))),
        ),
    ]);
    let answer = folder
        .run(&[
            "why",
            "edge-1",
            "s.yaml",
            "--profile",
            "old",
            "--format",
            "json",
        ])
        .exits(0)
        .json();
    assert_eq!(roots(&answer), "dependency p.yaml:7", "{answer:#}");
}

#[test]
fn each_profile_says_by_what_it_matches_or_by_what_it_does_not() {
    let named = profile(
        "named",
        "",
        "clusterRefs: [{kind: SveltosCluster, namespace: default, name: edge}]",
    );
    let elsewhere =
        prod("tenant, namespace: other", "").replace("kind: ClusterProfile", "kind: Profile");
    let profiles = prod("app", "dependsOn: [base]")
        + &profile("base", "", "")
        + &profile("next", "env: prod, track: new", "");
    let answer = ask(EDGE, &(profiles + &named + &elsewhere), &[])
        .exits(0)
        .json();
    let rows = answer["profiles"].as_array().unwrap().iter();
    let rows: Value = rows
        .map(|row| json!([row["name"], row["matches"], row["reason"]]))
        .collect();
    let expected = json!([
        ["app", true, "by env=prod"],
        ["base", true, "as a prerequisite of app"],
        ["named", true, "by clusterRefs"],
        ["next", false, "wants track=new, not track=old"],
        [
            "other/tenant",
            false,
            "it sees only the clusters of namespace other"
        ],
    ]);
    assert_eq!((rows, &answer["state"]), (expected, &json!("converged")));
}

#[rstest]
#[case::text("text")]
#[case::json("json")]
fn a_transition_leads_through_the_slot_to_another_cluster(#[case] format: &str) {
    let folder = stalled();
    insta::assert_snapshot!(
        format,
        folder
            .run(&[
                "why",
                waiting_cluster(&folder),
                "s.yaml",
                "--format",
                format
            ])
            .exits(0)
            .stdout
    );
}

#[test]
fn an_earlier_step_and_one_release_can_be_asked_about() {
    let folder = stalled();
    let at = |step| {
        folder
            .run(&[
                "why",
                "edge-1",
                "s.yaml",
                "--release",
                "web",
                "--step",
                step,
                "--format",
                "json",
            ])
            .exits(0)
            .json()
    };
    assert_eq!(
        (&at("0")["state"], &at("1")["state"]),
        (&json!("converged"), &json!("pending"))
    );
    assert_eq!(
        at("0")["releases"][0]["owner"],
        json!({"profile": "web-1", "tier": 100, "file": "profiles.yaml", "line": 8})
    );
}

#[test]
fn an_export_is_explained_by_its_own_statuses() {
    let folder = stalled();
    let export = folder.play("s.yaml", &[]).export();
    folder.write("export.yaml", serde_yaml::to_string(&export).unwrap());
    // The export does not say that 9.0.0 is broken, so the twin alone would let the rollout finish.
    let text = folder
        .run(&["why", waiting_cluster(&folder), "-f", "export.yaml"])
        .exits(0)
        .stdout;
    let lines = regex::Regex::new(r"export\.yaml:\d+").unwrap();
    insta::assert_snapshot!(lines.replace_all(&text, "export.yaml:N"));
}

#[test]
fn what_is_not_in_the_input_leaves_no_verdict() {
    let answer = ask(
        EDGE,
        &prod("a", "policyRefs: [{kind: ConfigMap, name: content}]"),
        &[],
    )
    .exits(3)
    .json();
    assert_eq!(answer["state"], "unknown");
    assert_eq!(
        answer["unknown"][0]["cause"],
        "ConfigMap default/content is not in the input"
    );
}

#[test]
fn a_cluster_can_be_made_up() {
    let answer = ask("", &prod("a", &web("1.0.0", "")), &["--labels", "env=prod"])
        .exits(0)
        .json();
    assert_eq!(answer["releases"][0]["owner"]["profile"], "a");
    assert_eq!((answer.get("file"), answer.get("line")), (None, None));
}

#[rstest]
#[case(&["why", "egde-1", "s.yaml"], "did you mean `edge-1`?")]
#[case(&["why", "edge-1", "-f", "profiles.yaml"], "make one up with --labels")]
#[case(&["why", "edge-1", "s.yaml", "--profile", "web-3"], "there is no profile web-3")]
#[case(&["why", "edge-1", "s.yaml", "--release", "apps/wb"], "did you mean `apps/web`?")]
#[case(&["why", "edge-1", "s.yaml", "--step", "3"], "there is no step 3")]
fn a_question_about_nothing_is_refused(#[case] arguments: &[&str], #[case] message: &str) {
    let output = stalled().run(arguments).exits(2);
    assert!(
        output.stderr.contains(message) && output.stdout.is_empty(),
        "{}",
        output.stderr
    );
}
