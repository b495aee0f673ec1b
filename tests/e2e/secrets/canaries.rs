//! Secret canaries go through many template and chart functions, and reach no output.
//!
//! Each derived value is written behind a marker that no input spells out. That finds a leak of any value, however
//! short it is and however it was encoded.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::json;

use crate::fixtures::{prod, web};
use crate::program::Folder;

const MARKER: &str = "LEAKED=";
const WRITE_MARKER: &str = r#"print "LEAK" "ED=""#;

/// Pipelines that Sveltos and Helm both have.
const FUNCTIONS: &[&str] = &[
    "toString",
    "indent 4",
    "quote",
    "urlquery",
    "html",
    "toJson",
    "toYaml | trimPrefix \"|-\\n\"",
    "b64enc",
    "b32enc",
    "printf \"user:%s\" | b64enc",
    "printf \"%x\"",
    "sha256sum",
    "sha1sum | trunc 6",
    "adler32sum",
    "upper",
    "lower",
    "trunc 2",
    "substr 1 3",
    "splitList \"\" | reverse | join \"-\"",
    "splitList \"\\n\" | last",
    "replace \"/\" \"\"",
    "nospace",
];

#[derive(Debug, Clone)]
struct Canary {
    /// A random word that is part of the value, unless the value is short, and also a key.
    word: String,
    value: String,
}

fn canary() -> impl Strategy<Value = Canary> {
    let shapes = [
        "WORD",
        "WORD/+ &<é>'\"\\:#",
        "WORD\n  second: WORD\nend WORD",
        "q7",
        "41",
    ];
    ("[A-Z][a-z0-9]{3}[G-Z]{2}[0-9]{2}", select(shapes.to_vec())).prop_map(|(word, shape)| Canary {
        value: shape.replace("WORD", &word),
        word,
    })
}

/// The YAML of a mapping with each function of `value`, and with the keys of `tokens` as keys and as values.
fn derived(value: &str, tokens: &str, level: &str) -> String {
    let mut lines = format!("  level: {level}\n");
    for (index, function) in FUNCTIONS.iter().enumerate() {
        lines += &format!("  f{index}: {{{{ {value} | {function} | {WRITE_MARKER} | toJson }}}}\n");
    }
    lines +=
        &format!("  file: |\n    public line\n{{{{ {value} | {WRITE_MARKER} | indent 4 }}}}\n");
    lines
        + &format!(
            "{{{{- range $key, $_ := {tokens} }}}}\n  {{{{ $key }}}}: {{{{ $key | lower }}}}\n{{{{- end }}}}\n"
        )
}

fn config_map(name: &str, data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n{data}")
}

fn secret(canary: &Canary) -> String {
    let values =
        json!({"password": canary.value, "tokens": {&canary.word: "admin"}, "size": "large"});
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "addons.projectsveltos.io/cluster-profile",
        "metadata": {"name": "s"},
        "stringData": {"values": serde_yaml::to_string(&values).unwrap()},
    });
    format!("---\n{secret}\n")
}

/// A profile whose policyRef and inline values are templates over the Secret.
fn sveltos_templates(canary: &Canary, level: &str) -> String {
    let read = r#"((getResource "s").data.values | b64dec | fromYaml)"#;
    let data = derived(
        &format!("{read}.password"),
        &format!("{read}.tokens"),
        level,
    );
    let holder = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "t", "annotations": {"projectsveltos.io/template": "true"}},
        "data": {"t": config_map("derived", &data)},
    });
    let values = format!(
        "valuesFrom: [{{kind: Secret, name: s}}], values: {}",
        json!(format!("derived:\n{data}"))
    );
    let spec = format!(
        "templateResourceRefs: [{{identifier: s, resource: {{kind: Secret, name: s}}}}]\n\
         policyRefs: [{{kind: ConfigMap, name: t}}]\n{}",
        web("1.0.0", &values).replace("https://", &format!("https://bot:{}@", canary.word))
    );
    format!("{}---\n{holder}\n{}", secret(canary), prod("web", &spec))
}

/// Plans and runs the change from `old/` to `new/`, and looks for the canaries in everything that is written.
fn assert_no_leak(folder: &Folder, chart: &str, canaries: &[Canary]) {
    let fleet = format!(
        "fleet: [{{name: edge, labels: {{env: prod}}}}]\ncharts: [{{name: demo/web, {chart}}}]\n"
    );
    folder.write("fleet.yaml", format!("{fleet}steps: [settle]"));
    folder.write(
        "s.yaml",
        fleet + "manifests: [old]\nsteps: [settle, apply: new, settle, expect: [release: {name: web}]]",
    );
    let run = |command: &str| {
        let output = folder.run(&command.split(' ').collect::<Vec<_>>()).exits(0);
        output.stdout + &output.stderr
    };
    let shown = run("render s.yaml --cluster edge --show-secrets");
    assert!(
        shown.matches(MARKER).count() > FUNCTIONS.len() && shown.contains(&canaries[1].word),
        "{shown}"
    );

    let plan = "plan --before old --after new --fleet fleet.yaml --seeds 1";
    let diff = run(&format!("{plan} --format markdown"));
    assert!(
        diff.contains("+  level: after"),
        "a public change is not readable:\n{diff}"
    );
    let rendered = run("render s.yaml --cluster edge");
    assert!(
        rendered.contains("public line"),
        "a public line is not readable:\n{rendered}"
    );
    let mut outputs = vec![
        diff,
        rendered,
        run(&format!("{plan} --format json")),
        run("run s.yaml --seed 1 --format json --trace trace.jsonl --state state.json"),
        folder.read("trace.jsonl"),
        folder.read("state.json"),
    ];
    for entry in folder.path(".cache").read_dir().into_iter().flatten() {
        outputs.push(
            String::from_utf8_lossy(&std::fs::read(entry.unwrap().path()).unwrap()).into_owned(),
        );
    }
    for output in outputs {
        assert!(!output.contains(MARKER), "{output}");
        for canary in canaries {
            assert!(
                !output.to_lowercase().contains(&canary.word.to_lowercase()),
                "{}: {output}",
                canary.word
            );
        }
    }
}

/// Runs `test` on `cases` pairs of an old and a new canary, or on as many as `PROPTEST_CASES` says.
fn for_canaries(cases: u32, test: impl Fn(&[Canary; 2])) {
    let mut config = ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = cases;
    }
    let outcome = TestRunner::new(config).run(&[canary(), canary()], |canaries| {
        test(&canaries);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn no_canary_passes_a_sveltos_template() {
    for_canaries(6, |canaries| {
        let folder = Folder::with(&[
            ("old/m.yaml", &sveltos_templates(&canaries[0], "before")),
            ("new/m.yaml", &sveltos_templates(&canaries[1], "after")),
        ]);
        assert_no_leak(&folder, "workloads: [{kind: Deployment}]", canaries);
    });
}

/// The second chart refuses scrambled values, and is rendered without the Secret's instead.
#[rstest::rstest]
#[case::any_values("")]
#[case::checked_values(r#"{{- if ne .Values.size "large" }}{{ fail "no such size" }}{{ end }}"#)]
#[ignore = "needs helm"]
fn no_canary_passes_a_chart(#[case] guard: &str) {
    for_canaries(2, |canaries| {
        let data = derived(".Values.password", ".Values.tokens", "{{ .Values.level }}");
        let side = |canary, level: &str| {
            let values =
                format!("valuesFrom: [{{kind: Secret, name: s}}], values: 'level: {level}'");
            secret(canary) + &prod("web", &web("1.0.0", &values))
        };
        let folder = Folder::with(&[
            (
                "chart/Chart.yaml",
                "{apiVersion: v2, name: web, version: 1.0.0}",
            ),
            ("chart/values.yaml", "{size: large, password: zzz}"),
            (
                "chart/templates/derived.yaml",
                &format!("{guard}\n{}", config_map("derived", &data)),
            ),
            ("old/m.yaml", &side(&canaries[0], "before")),
            ("new/m.yaml", &side(&canaries[1], "after")),
        ]);
        assert_no_leak(&folder, "path: chart", canaries);
    });
}

#[test]
#[ignore = "needs helm"]
fn a_chart_that_accepts_only_the_real_secret_shows_only_its_own_words() {
    let canary = Canary {
        word: "Kx42QZ77".into(),
        value: "Kx42QZ77".into(),
    };
    let guard = r#"{{- if ne (toString .Values.size) "large" }}{{ fail "no such size" }}{{ end }}"#;
    let data = derived(".Values.password", ".Values.tokens", "fixed");
    let profile = prod(
        "web",
        &web("1.0.0", "valuesFrom: [{kind: Secret, name: s}]"),
    );
    let folder = Folder::with(&[
        (
            "chart/Chart.yaml",
            "{apiVersion: v2, name: web, version: 1.0.0}",
        ),
        (
            "chart/templates/derived.yaml",
            &format!("{guard}\n{}", config_map("derived", &data)),
        ),
        ("m.yaml", &(secret(&canary) + &profile)),
        (
            "s.yaml",
            "fleet: [{name: edge, labels: {env: prod}}]\ncharts: [{name: demo/web, path: chart}]\n\
             manifests: [m.yaml]\nsteps: [settle]",
        ),
    ]);
    let rendered = folder
        .run(&["render", "s.yaml", "--cluster", "edge"])
        .exits(0)
        .stdout;
    assert!(
        !rendered.contains(MARKER) && !rendered.to_lowercase().contains("kx42"),
        "{rendered}"
    );
    assert!(
        rendered.contains("level: fixed") && rendered.contains("f0: <masked>"),
        "{rendered}"
    );
}
