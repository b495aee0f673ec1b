//! `fleet-twin compare`.

use rstest::rstest;

use crate::fixtures::{FLEET, files_in, prod, profile, web};
use crate::program::{Folder, Output};

/// Runs a scenario on two sets of profiles, with two seeds, and compares the traces.
fn compare(steps: &str, profiles: [&str; 2], more: &[&str]) -> Output {
    let folder = Folder::with(&[(
        "s.yaml",
        &format!("{FLEET}manifests: [p.yaml]\nsteps: {steps}"),
    )]);
    for (profiles, (trace, seed)) in profiles
        .into_iter()
        .zip([("a.jsonl", "1"), ("b.jsonl", "2")])
    {
        folder.write("p.yaml", profiles);
        folder.run(&["run", "s.yaml", "--trace", trace, "--seed", seed]);
    }
    folder.run(&[&["compare", "a.jsonl", "b.jsonl"], more].concat())
}

fn config_map(value: &str) -> String {
    let content =
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c}}, data: {{a: {value}}}}}");
    prod("web", "policyRefs: [{kind: ConfigMap, name: p}]")
        + &format!(
            "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: p}}, data: {{c: '{content}'}}}}"
        )
}

/// A real Sveltos did the same on each recording in every run, so no seed may show a difference.
#[rstest]
fn timing_and_independent_order_are_no_difference(#[values("core", "content")] set: &str) {
    let folder = Folder::with(&[]);
    for path in files_in(&format!("tests/recordings/{set}")) {
        for seed in ["1", "2"] {
            let run = folder.run(&[
                "run",
                path.to_str().unwrap(),
                "--seed",
                seed,
                "--trace",
                seed,
            ]);
            // Many recordings end in a failure, and have no check that expects it.
            assert!(run.status <= 1, "{}{}", run.stdout, run.stderr);
        }
        let compared = folder.run(&["compare", "1", "2"]);
        assert_eq!(
            (compared.status, &*compared.stdout),
            (0, "The runs do not differ.\n"),
            "{path:?}"
        );
    }
}

#[test]
fn differences_are_grouped_and_a_lasting_one_is_told_once() {
    let steps = "[settle, {label: {clusters: edge-1, set: {env: none}}}, settle, {expect: [release: {clusters: edge-2, name: web, version: 1.0.0}]}]";
    let good = prod("web", &web("1.0.0", ""));
    let bad = prod("web", &web("9.0.0", ""));
    insta::assert_snapshot!(compare(steps, [&good, &bad], &[]).exits(1).stdout);
}

#[rstest]
#[case::values([prod("web", &web("1.0.0", "values: 'a: 1'")), prod("web", &web("1.0.0", "values: 'a: 2'"))], "values of apps/web", "a is 2")]
#[case::content([config_map("x"), config_map("z")], "content of ConfigMap default/c", "data.a is \"z\"")]
#[case::owner([prod("web", &web("1.0.0", "")), profile("new", "env: prod", &web("1.0.0", ""))], "release apps/web", "1.0.0 deployed, managed by new")]
#[case::nothing([prod("web", &web("1.0.0", "")), profile("web", "env: none", &web("1.0.0", ""))], "Helm operations of apps/web", "nothing")]
fn each_kind_of_difference_is_found(
    #[case] profiles: [String; 2],
    #[case] subject: &str,
    #[case] second: &str,
) {
    let json = compare(
        "[settle]",
        [&profiles[0], &profiles[1]],
        &["--format", "json"],
    )
    .exits(1)
    .json();
    let found = json["differences"]
        .as_array()
        .unwrap()
        .iter()
        .find(|difference| difference["subject"] == subject)
        .unwrap();
    assert_eq!(
        (
            found["second"].as_str(),
            found["clusters"].as_array().unwrap().len()
        ),
        (Some(second), 3)
    );
}

#[test]
fn the_order_of_one_profiles_charts_counts() {
    let first = web("1.0.0", "");
    let second = web("1.0.0", "").replace("releaseName: web", "releaseName: api");
    let both = |a: &str, b: &str| {
        prod(
            "web",
            &format!("{a}{}", b.trim_start_matches("helmCharts:")),
        )
    };
    let output = compare(
        "[settle]",
        [&both(&first, &second), &both(&second, &first)],
        &[],
    )
    .exits(1);
    assert!(
        output.stdout.contains("order of apps/api and apps/web")
            && output.stdout.ends_with("\n1 difference.\n")
    );
}

#[test]
fn a_rollout_may_pick_any_cluster_but_not_more_of_them() {
    let limited = |most: u8| prod("web", &format!("maxUpdate: {most}\n{}", web("9.0.0", "")));
    compare("[settle]", [&limited(1), &limited(1)], &[]).exits(0);
    let json = compare(
        "[settle]",
        [&limited(1), &limited(2)],
        &["--format", "json"],
    )
    .exits(1)
    .json();
    assert_eq!(
        json["differences"][0]["clusters"].as_array().unwrap().len(),
        1
    );
}

#[test]
fn a_trace_is_read_as_editors_save_it_or_refused_with_its_line() {
    let folder = Folder::with(&[("empty", "")]);
    folder
        .run(&["run", "cilium-transition", "--trace", "whole"])
        .exits(0);
    let whole = folder.read("whole");
    let lines: Vec<&str> = whole.lines().collect();
    let against = |text: String| {
        folder.write("other", text);
        folder.run(&["compare", "whole", "other"])
    };
    against(format!("\u{feff}{}\r\n\r\n", lines.join("\r\n"))).exits(0);
    assert!(
        against(lines[..20].join("\n"))
            .exits(1)
            .stdout
            .contains("stops after")
    );
    assert!(
        against(lines[..20].join("\n") + "\n{\"t\":")
            .exits(2)
            .stderr
            .contains("other:21: ")
    );
    assert!(
        folder
            .run(&["compare", "whole", "empty"])
            .exits(2)
            .stderr
            .contains("not a trace")
    );
    assert!(
        folder
            .run(&["compare", "missing", "whole"])
            .exits(2)
            .stderr
            .contains("missing: cannot be read")
    );
}
