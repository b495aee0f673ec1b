//! What each format says, and that users' text stays text in all of them.

use rstest::rstest;

use crate::fixtures::{FLEET, fleet_of, profile, web};
use crate::program::{Folder, run_text};

fn stalled(format: &str) -> String {
    let steps = "\
invariants:
  - maxUpdating: {profile: web, clusters: 2}
steps:
  - settle
  - expect:
      - release: {name: apps/web, version: 9.0.0, status: deployed}
";
    let scenario = format!(
        "name: stalled\n{}manifests: [profiles.yaml]\n{steps}",
        fleet_of(300)
    );
    run_text(
        &scenario,
        &profile(
            "web",
            "env: prod",
            &format!("maxUpdate: 2\n{}", web("9.0.0", "")),
        ),
        &["--format", format],
    )
    .exits(1)
    .stdout
}

#[rstest]
fn a_failure_has_its_line_its_clusters_and_its_events(
    #[values("text", "markdown", "junit")] format: &str,
) {
    insta::assert_snapshot!(format!("stalled-{format}"), stalled(format));
}

#[test]
fn the_json_report_has_every_field() {
    insta::assert_snapshot!(
        Folder::with(&[])
            .run(&["run", "cilium-transition", "--format", "json"])
            .exits(0)
            .stdout
    );
}

#[test]
fn the_state_is_shaped_as_sveltos_stores_it() {
    let played = Folder::with(&[]).play("cilium-transition", &[]);
    insta::assert_snapshot!(format!(
        "{:#}\n{:#}",
        played.state["management"], played.state["clusters"][0]["releases"]
    ));
}

#[test]
fn the_trace_has_one_shape_for_each_type_of_event() {
    let played = Folder::with(&[]).play("cilium-transition", &[]);
    let mut seen = std::collections::BTreeSet::new();
    let firsts: Vec<String> = played
        .trace
        .iter()
        .filter(|event| seen.insert(event["type"].to_string()))
        .map(ToString::to_string)
        .collect();
    insta::assert_snapshot!(firsts.join("\n"));
    assert!(played.trace[1..].is_sorted_by(|a, b| a["t"].as_f64() <= b["t"].as_f64()));
}

#[test]
fn two_processes_write_the_same_bytes() {
    let written = || {
        let folder = Folder::with(&[]);
        (
            folder
                .play("rollout-stalls", &["--seed", "7"])
                .output
                .stdout,
            folder.read("trace.jsonl"),
            folder.read("state.json"),
        )
    };
    assert_eq!(written(), written());
}

#[rstest]
#[case("text", &["\u{1b}", "\u{7}"])]
#[case("markdown", &["\u{1b}", "<script>", "[x](y)", "a|b", "@everyone"])]
#[case("junit", &["\u{1b}", "\u{7}", "<script>", "]]>"])]
fn users_text_stays_text(#[case] format: &str, #[case] forbidden: &[&str]) {
    let hostile = r#""<script>]]> a|b [x](y) @everyone \e[2J\a""#;
    let steps = format!(
        "steps: [expect: [labels: {{match: {{env: prod}}}}, summary: {{profile: web, message: {hostile}}}]]"
    );
    let scenario = format!(
        "name: {hostile}\ndescription: {hostile}\n{FLEET}manifests: [profiles.yaml]\n{steps}"
    );
    let report = run_text(
        &scenario,
        &profile("web", "env: prod", ""),
        &["--format", format],
    )
    .exits(1)
    .stdout;
    // Between Markdown's fences everything is text already.
    let outside_fences: String = report.split("```").step_by(2).collect();
    assert!(
        report.contains("script") && !forbidden.iter().any(|text| outside_fences.contains(text)),
        "{report}"
    );
}
