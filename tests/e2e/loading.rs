//! Manifests as users really keep them.

use rstest::rstest;

use crate::fixtures::{FLEET, profile, web};
use crate::program::{Folder, Output};

const CLUSTER: &str = "---\napiVersion: lib.projectsveltos.io/v1beta1\nkind: SveltosCluster\nmetadata: {name: edge, labels: {env: prod}}\n";

fn fleet() -> String {
    profile("web", "env: prod", &web("1.0.0", "")) + CLUSTER
}

fn releases(folder: &Folder, path: &str) -> Output {
    folder.run(&["get", "releases", "-f", path])
}

fn as_json_list(text: &str) -> String {
    let documents = text
        .split("---\n")
        .skip(1)
        .map(|document| serde_yaml::from_str::<serde_json::Value>(document).unwrap());
    format!(
        "{:#}",
        serde_json::json!({"apiVersion": "v1", "kind": "List", "items": documents.collect::<Vec<_>>()})
    )
}

#[rstest]
#[case::crlf(|text: &str| text.replace('\n', "\r\n"))]
#[case::byte_order_mark(|text: &str| format!("\u{feff}{text}"))]
#[case::empty_documents(|text: &str| format!("---\n# nothing\n{}---\n\n", text.replace("---\n", "---\n---\n")))]
#[case::trailing_spaces(|text: &str| text.replace('\n', "  \n"))]
#[case::no_last_newline(|text: &str| text.trim_end().to_owned())]
fn files_load_alike_however_they_were_saved(#[case] save: fn(&str) -> String) {
    let scenario = format!(
        "---\n{FLEET}manifests: [m.yaml]\nsteps:\n- settle\n- expect:\n  - pods: {{ready: 2}}\n"
    );
    let clean = Folder::with(&[("s.yaml", &scenario), ("m.yaml", &fleet())]);
    let saved = Folder::with(&[("s.yaml", &save(&scenario)), ("m.yaml", &save(&fleet()))]);
    let clean = clean.run(&["run", "s.yaml"]).exits(0);
    let saved = saved.run(&["run", "s.yaml"]).exits(0);
    assert_eq!((saved.stdout, saved.stderr), (clean.stdout, clean.stderr));
}

#[test]
fn a_json_list_and_standard_input_load_like_a_yaml_file() {
    let folder = Folder::with(&[("m.yaml", &fleet()), ("m.json", &as_json_list(&fleet()))]);
    let expected = releases(&folder, "m.yaml").exits(0).stdout;
    assert!(
        expected
            .contains("default/edge  apps       web   1         deployed  demo/web  1.0.0    web"),
        "{expected}"
    );
    assert_eq!(releases(&folder, "m.json").stdout, expected);
    assert_eq!(
        folder
            .pipe(&fleet(), &["get", "releases", "-f", "-"])
            .stdout,
        expected
    );
}

#[test]
fn unrelated_files_never_stop_a_load() {
    let folder = Folder::with(&[
        ("repo/fleet/web.yml", &fleet()),
        ("repo/README.md", "# kind: ClusterProfile"),
        ("repo/package.json", "[1, 2"),
        ("repo/values.yaml", "replicas: 2"),
        (
            "repo/job.yaml",
            "{apiVersion: batch/v1, kind: Job, metadata: {generateName: x-}}",
        ),
        ("repo/chart/Chart.yaml", "name: chart"),
        (
            "repo/chart/templates/a.yaml",
            "{{- if .Values.a }}\napiVersion: v1",
        ),
        (
            "repo/.github/workflows/ci.yaml",
            "on: [push\nconfig.projectsveltos.io/v1beta1",
        ),
    ]);
    let output = releases(&folder, "repo").exits(0);
    assert_eq!(
        (output.stdout.lines().count(), output.stderr.as_str()),
        (2, "")
    );
}

#[test]
fn a_broken_file_of_sveltos_objects_stops_the_load() {
    let folder = Folder::with(&[
        ("repo/a.yaml", &fleet()),
        ("repo/b.yaml", &profile("b", "env: prod", "dependsOn: [a")),
    ]);
    assert!(
        releases(&folder, "repo")
            .exits(2)
            .stderr
            .starts_with("error: repo/b.yaml:7: invalid YAML")
    );
}

#[test]
fn a_repository_that_only_flux_leads_through_gets_a_warning() {
    let flux =
        "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a}}";
    let stderr = releases(&Folder::with(&[("m.yaml", flux)]), ".")
        .exits(0)
        .stderr;
    assert!(
        stderr.contains("m.yaml:1: there is no profile, and Flux Kustomizations are not followed"),
        "{stderr}"
    );
}

#[rstest]
fn a_namespace_that_cannot_exist_is_refused(
    #[values(" default ", "default.", "Default")] namespace: &str,
) {
    let manifest = format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a, namespace: '{namespace}'}}}}"
    );
    let stderr = releases(&Folder::with(&[("m.yaml", &manifest)]), "m.yaml")
        .exits(2)
        .stderr;
    assert!(
        stderr.contains("metadata.namespace: must be a lowercase RFC 1123 label"),
        "{stderr}"
    );
}

#[test]
fn a_file_from_windows_powershell_is_read() {
    let folder = Folder::with(&[("m.yaml", &fleet())]);
    let expected = releases(&folder, ".").exits(0).stdout;
    let utf16: Vec<u8> = format!("\u{feff}{}", fleet())
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    folder.write("m.yaml", utf16);
    assert_eq!(releases(&folder, ".").exits(0).stdout, expected);
}

const BROKEN_CONFIG_MAP: &[u8] =
    b"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: edge-1-settings}\ndata: [";

/// The edit under test may be in the file, so a run without it proves nothing.
#[rstest]
#[case::latin_1("other", b"# caf\xe9\napiVersion: config.projectsveltos.io/v1beta1", 2)]
#[case::unrelated_latin_1("other", b"# caf\xe9\napiVersion: v1", 0)]
#[case::referenced("edge-1-settings", BROKEN_CONFIG_MAP, 2)]
#[case::referenced_by_template("{{ .Cluster.metadata.name }}-settings", BROKEN_CONFIG_MAP, 2)]
#[case::not_referenced("other", BROKEN_CONFIG_MAP, 0)]
#[case::refused(
    "s",
    b"{apiVersion: v1, kind: ConfigMap, metadata: {name: s}, data: {a: 1}}",
    2
)]
#[case::no_api_version("s", b"{kind: ConfigMap, metadata: {name: s}}", 2)]
fn a_broken_file_is_left_out_only_if_no_profile_needs_it(
    #[case] name: &str,
    #[case] file: &[u8],
    #[case] status: i32,
) {
    let reference = format!("policyRefs: [{{kind: ConfigMap, name: '{name}', optional: true}}]");
    let folder = Folder::with(&[
        (
            "s.yaml",
            &format!("{FLEET}manifests: [m.yaml]\nsteps: [settle, apply: new, settle]"),
        ),
        ("m.yaml", &profile("web", "env: prod", &reference)),
        (
            "new/a.yaml",
            "{apiVersion: v1, kind: Namespace, metadata: {name: a}}",
        ),
    ]);
    folder.write("new/b.yaml", file);
    let output = folder.run(&["run", "s.yaml"]).exits(status);
    assert!(
        format!("{}{}", output.stdout, output.stderr).contains("new/b.yaml"),
        "{}",
        output.stderr
    );
}

#[test]
fn an_overlay_of_sveltos_objects_that_cannot_be_built_stops_the_load() {
    let folder = Folder::with(&[
        ("base/kustomization.yaml", "resources: [m.yaml]"),
        ("base/m.yaml", &fleet()),
        (
            "overlays/prod/kustomization.yaml",
            "resources: [../../base, absent.yaml]",
        ),
    ]);
    let stderr = releases(&folder, "overlays").exits(2).stderr;
    assert!(
        stderr.starts_with("error: overlays/prod/kustomization.yaml: cannot be built"),
        "{stderr}"
    );
}

#[rstest]
#[case(
    profile("b", "a: b", "maxUpdates: 1"),
    "m.yaml:7: unknown field spec.maxUpdates, which Sveltos ignores\n  help: did you mean `maxUpdate`?"
)]
#[case(profile("b", "a: b", "") + &profile("b", "a: c", ""), "m.yaml:9: ClusterProfile b is also defined at m.yaml:2; this one is used")]
#[case("apiVersion: lib.projectsveltos.io/v1alpha1\nkind: EventBasedAddOn\nmetadata: {name: a}\n".into(), "m.yaml:2: Sveltos has retired EventBasedAddOn")]
#[case(profile("b", "a: b", "").replace("v1beta1", "v1alpha1"), "m.yaml:2: today's Sveltos does not serve config.projectsveltos.io/v1alpha1")]
#[case(
    profile("b", "a: b", "maxUpdate: '3'"),
    "m.yaml:7: Sveltos reads a quoted maxUpdate as a percentage"
)]
fn doubtful_input_gets_a_warning_with_its_line(#[case] manifest: String, #[case] warning: &str) {
    let output = releases(
        &Folder::with(&[("m.yaml", &(manifest + &fleet()))]),
        "m.yaml",
    )
    .exits(0);
    assert!(
        output.stderr.starts_with(&format!("warning: {warning}")),
        "{}",
        output.stderr
    );
}

#[test]
fn values_are_read_in_the_dialect_of_kubectl() {
    let values = r#"values: "base: &b {mode: 0644}\nmerged: {<<: *b, enabled: yes}""#;
    let folder = Folder::with(&[(
        "m.yaml",
        &(profile("web", "env: prod", &web("1.0.0", values)) + CLUSTER),
    )]);
    let release = folder
        .run(&["get", "release", "web", "-f", "m.yaml", "-o", "json"])
        .exits(0)
        .json();
    assert_eq!(
        release["spec"]["values"]["merged"],
        serde_json::json!({"mode": 420, "enabled": true})
    );
}

#[rstest]
#[case::nesting(format!("a: {}", "[".repeat(100_000)), "limit")]
#[case::aliases(format!("a: &a [{}]\nb: [{}]", "1,".repeat(3000), "*a,".repeat(3000)), "aliases expand to more than the limit")]
#[case::size("#".repeat(65 << 20), "larger than the limit of 64 MiB")]
fn input_past_a_limit_is_refused(#[case] text: String, #[case] cause: &str) {
    let folder = Folder::with(&[("m.yaml", &text)]);
    for output in [releases(&folder, "m.yaml"), folder.run(&["run", "m.yaml"])] {
        let stderr = output.exits(2).stderr;
        assert!(
            stderr.starts_with("error: m.yaml") && stderr.contains(cause),
            "{stderr}"
        );
    }
}

#[test]
#[ignore = "needs kustomize"]
fn a_folder_with_a_kustomization_means_what_it_builds() {
    let patch = "- {op: replace, path: /spec/helmCharts/0/chartVersion, value: 2.0.0}";
    let kustomization = format!(
        "resources: [../base]\npatches: [{{target: {{kind: ClusterProfile}}, patch: '{patch}'}}]"
    );
    let folder = Folder::with(&[
        ("base/kustomization.yaml", "resources: [m.yaml]"),
        ("base/m.yaml", &fleet()),
        ("prod/kustomization.yaml", &kustomization),
        (
            "prod/unlisted.yaml",
            &profile("b", "env: prod", "dependsOn: [a"),
        ),
    ]);
    assert!(releases(&folder, "prod").exits(0).stdout.contains("2.0.0"));
}

#[test]
fn a_state_file_is_an_export_from_which_a_run_starts_at_rest() {
    let both = fleet() + &profile("second", "env: prod", &web("2.0.0", ""));
    let folder = Folder::with(&[
        ("m.yaml", &both),
        ("first.yaml", "manifests: [m.yaml]\nsteps: [settle]"),
        ("again.yaml", "manifests: [export.json]\nsteps: [settle]"),
    ]);
    let first = folder.play("first.yaml", &[]);
    folder.write("export.json", first.export().to_string());
    let again = folder.play("again.yaml", &[]);
    assert_eq!(
        (again.events("helm").count(), again.output.stderr.as_str()),
        (0, "")
    );
    assert_eq!(again.state["clusters"], first.state["clusters"]);
}

#[rstest]
#[case("get sveltosclusters -f export.json")]
#[case("show addons -f export.json -f profiles.yaml")]
#[case("tree ClusterProfile/web -f export.json -f profiles.yaml")]
#[case("get sveltosclusters -f -")]
#[case("run s.yaml")]
#[case("explore s.yaml")]
#[case("lint export.json")]
#[case(
    "plan --before profiles.yaml --after profiles.yaml --fleet export.json --fleet cluster.yaml"
)]
fn an_empty_export_is_no_empty_fleet(
    #[case] command: &str,
    #[values("", "\u{feff}\r\n")] export: &str,
) {
    let folder = Folder::with(&[
        ("export.json", export),
        ("profiles.yaml", &profile("web", "env: prod", "")),
        ("cluster.yaml", CLUSTER),
        (
            "s.yaml",
            "manifests: [export.json, profiles.yaml]\ninvariants: [noUninstall: {}]\nsteps: [settle]",
        ),
    ]);
    let stderr = folder
        .pipe(export, &command.split(' ').collect::<Vec<_>>())
        .exits(2)
        .stderr;
    assert!(stderr.contains(":1: the file is empty"), "{stderr}");
}

#[rstest]
#[case::a_list("{apiVersion: v1, kind: List, items: []}", "m.yaml")]
#[case::an_error_message("error: You must be logged in to the server", "m.yaml")]
#[case::in_a_folder("", ".")]
fn input_with_no_object_is_an_error(#[case] text: &str, #[case] path: &str) {
    assert_eq!(
        releases(&Folder::with(&[("m.yaml", text)]), path)
            .exits(2)
            .stdout,
        ""
    );
}

#[test]
fn an_empty_file_beside_a_fleet_is_told_of() {
    let folder = Folder::with(&[("m.yaml", &fleet()), ("more.yaml", "")]);
    let stderr = folder
        .run(&["get", "releases", "-f", "m.yaml", "-f", "more.yaml"])
        .exits(0)
        .stderr;
    assert!(
        stderr.starts_with("warning: more.yaml:1: the file is empty"),
        "{stderr}"
    );
    folder
        .run(&["lint", "m.yaml", "more.yaml", "--strict"])
        .exits(3);
    assert_eq!(releases(&folder, ".").exits(0).stderr, "");
}
