//! Secret data, and what is made of it, reaches no output unless it is asked for.

mod canaries;

use rstest::rstest;
use serde_json::json;

use crate::fixtures::{FLEET, profile, web};
use crate::program::Folder;

const SECRET: &str = "hunter2-s3cret";
const ENCODED: &str = "aHVudGVyMi1zM2NyZXQ";

fn folder() -> Folder {
    let secret = |name: &str, text: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: Secret, type: addons.projectsveltos.io/cluster-profile, metadata: {{name: {name}}}, stringData: {{k: \"{text}\"}}}}\n"
        )
    };
    let read = "(getResource \\\"s\\\").data.k";
    let template = |name: &str, body: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, annotations: {{projectsveltos.io/template: ok}}}}, data: {{k: \"{body}\"}}}}\n"
        )
    };
    let fed = "templateResourceRefs: [{identifier: s, resource: {kind: Secret, name: plain}}]";
    let values = format!(
        "valuesFrom: [{{kind: Secret, name: values}}], values: \"zone: east\\ntoken: {{{{ {read} | b64dec }}}}\""
    );
    let manifests = [
        secret("plain", SECRET),
        secret("values", &format!("password: {SECRET}")),
        secret(
            "objects",
            &format!(
                "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: inner}}, data: {{k: {SECRET}}}}}"
            ),
        ),
        secret("broken", &format!("a: [{SECRET}")),
        template(
            "copy",
            &format!(
                "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: copy}}, data: {{k: {{{{ {read} }}}} }}}}"
            ),
        ),
        template("fails", &format!("{{{{ fail ({read} | b64dec) }}}}")),
        profile(
            "web",
            "env: prod",
            &format!(
                "{fed}\npolicyRefs: [{{kind: Secret, name: objects}}, {{kind: ConfigMap, name: copy}}]\n{}",
                web("1.0.0", &values)
            ),
        ),
        profile(
            "fails",
            "env: prod",
            &format!("{fed}\npolicyRefs: [{{kind: ConfigMap, name: fails}}]"),
        ),
        profile(
            "broken",
            "env: prod",
            "policyRefs: [{kind: Secret, name: broken}]",
        ),
        profile(
            "dry",
            "env: prod",
            &format!(
                "syncMode: DryRun\ntier: 1\n{}",
                web("1.0.0", "values: 'password: other'")
            ),
        ),
    ];
    let checks = format!(
        "[release: {{name: web, values: {{password: {SECRET}}}}}, release: {{name: web, values: {{token: wrong}}}}, \
         object: {{kind: ConfigMap, name: inner, match: {{data: {{k: wrong}}}}}}]"
    );
    Folder::with(&[
        ("m.yaml", &manifests.concat()),
        (
            "s.yaml",
            &format!("{FLEET}manifests: [m.yaml]\nsteps: [settle, expect: {checks}]"),
        ),
    ])
}

fn assert_clean(text: &str) {
    assert!(
        !text.is_empty() && !text.contains(SECRET) && !text.contains(ENCODED),
        "{text}"
    );
}

#[rstest]
fn no_report_trace_or_state_holds_a_secret(
    #[values("text", "json", "junit", "markdown")] format: &str,
) {
    let folder = folder();
    let played = folder.play("s.yaml", &["--format", format]);
    assert_clean(
        &[
            played.output.stdout,
            played.output.stderr,
            folder.read("trace.jsonl"),
            folder.read("state.json"),
        ]
        .concat(),
    );
    let values = json!({"zone": "east", "token": "<masked>", "password": "<masked>"});
    assert_eq!(played.state["clusters"][0]["releases"][0]["values"], values);
}

#[rstest]
#[case(&["render", "--cluster", "edge-1"])]
#[case(&["get", "secrets", "-o", "yaml"])]
#[case(&["get", "configmaps", "--cluster", "edge-1", "-o", "json"])]
#[case(&["get", "releases", "-o", "json"])]
#[case(&["show", "dryrun", "--raw-diff"])]
fn no_answer_holds_a_secret(#[case] question: &[&str]) {
    let output = folder().run(&[question, &["s.yaml"]].concat());
    assert!(!output.stdout.is_empty(), "{}", output.stderr);
    assert_clean(&(output.stdout + &output.stderr));
}

#[test]
fn checks_see_the_real_values_and_the_state_shows_them_on_request() {
    let played = folder().play("s.yaml", &["--show-secrets", "--format", "json"]);
    assert_eq!(
        played.output.json()["scenarios"][0]["checks"][0]["passed"],
        true
    );
    assert_eq!(
        played.state["clusters"][0]["releases"][0]["values"]["token"],
        SECRET
    );
}

/// Each profile fails, or deploys, with text that it has made of the Secret `plain` or that holds a URL's password.
fn folder_with_indirect_leaks() -> Folder {
    let read = r#"((getResource "s").data.k | b64dec | upper)"#;
    let holder = |name: &str, annotation: &str, text: String| {
        let metadata =
            json!({"name": name, "annotations": {format!("projectsveltos.io/{annotation}"): "ok"}});
        format!(
            "---\n{}\n",
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": text}})
        )
    };
    let object = |name: &str, data: &str| {
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {data} }}")
    };
    let user = |name: &str, more: &str| {
        let fed = "templateResourceRefs: [{identifier: s, resource: {kind: Secret, name: plain}}]";
        profile(
            name,
            "env: prod",
            &format!("{fed}\npolicyRefs: [{{kind: ConfigMap, name: {name}}}]\n{more}"),
        )
    };
    let check =
        "function evaluate() return {healthy = false, message = string.reverse(obj.data.k)} end";
    let check = format!(
        "validateHealths: [{{name: c, featureID: Resources, version: v1, kind: ConfigMap, namespace: default, script: '{check}',\n  \
         labelFilters: [{{key: checked, operation: Equal, value: ok}}]}}]"
    );
    let patch = format!(
        "[{{op: add, path: '/data/{{{{ {read} }}}}', value: x}}, {{op: copy, from: /data/k, path: /data/l}}]"
    );
    let lua = format!(
        "function evaluate() return {{resources = '{}'}} end",
        object(
            "lua",
            "{k: ' .. string.sub(resources.s.data.k, 1, 12) .. '}"
        )
    );
    let manifests = [
        folder().read("m.yaml"),
        holder("shouts", "template", format!("{{{{ fail {read} }}}}")),
        user("shouts", ""),
        holder(
            "invalid",
            "template",
            object("invalid", &format!("{{ {{{{ {read} }}}}: 1 }}")),
        ),
        user("invalid", ""),
        holder(
            "checked",
            "template",
            object(
                "checked, labels: {checked: ok}",
                &format!("{{k: {{{{ {read} }}}} }}"),
            ),
        ),
        user("checked", &check),
        holder(
            "patched",
            "template",
            object("patched", &format!("{{k: {{{{ {read} | trunc 7 }}}} }}")),
        ),
        user(
            "patched",
            &format!(
                "patches: [{{target: {{kind: ConfigMap}}, patch: {}}}]",
                json!(patch)
            ),
        ),
        holder("lua", "lua", lua),
        user("lua", ""),
        profile(
            "remote",
            "env: prod",
            "policyRefs: [{remoteURL: {url: 'https://bot:hunter2@files.example.test/a'}}]",
        ),
    ];
    let folder = folder();
    folder.write("m.yaml", manifests.concat());
    folder
}

#[rstest]
#[case("run s.yaml --trace /dev/stdout --state state.json")]
#[case("run s.yaml --format json")]
#[case("run s.yaml --format junit")]
#[case("run s.yaml --format markdown")]
#[case("render s.yaml --cluster edge-1")]
#[case("get clustersummaries s.yaml -o yaml")]
#[case("why edge-1 s.yaml --format json")]
#[case("lint s.yaml --format json")]
fn no_message_holds_transformed_secret_data_or_the_password_of_a_url(#[case] command: &str) {
    let folder = folder_with_indirect_leaks();
    folder.write("state.json", "");
    let output = folder.run(&command.split(' ').collect::<Vec<_>>());
    assert!(
        output.status != 2 && output.stdout.contains("masked"),
        "{}{}",
        output.stdout,
        output.stderr
    );
    let all = [output.stdout, output.stderr, folder.read("state.json")]
        .concat()
        .to_lowercase();
    for leak in ["hunter2", "2retnuh", &ENCODED[..12].to_lowercase()] {
        assert!(!all.contains(leak), "{leak}: {all}");
    }
}
