//! Rendering, masking and caching of local charts.

use std::fs;
use std::path::Path;

use fleet_twin_programs::{Chart, Error, Helm, Release, Rendered};
use fleet_twin_yaml::MASK;
use rstest::rstest;
use serde_json::{Value, json};

use crate::files::{CHART, folder, release};

const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n";
const CHECKSUM: &str = r#"{{ include (print $.Template.BasePath "/secret.yaml") . | sha256sum }}"#;

fn render(chart: &Path, release: &Release) -> Result<Rendered, Error> {
    Helm::new(None).render(Chart::Path(chart), release)
}

fn deployment(annotation: &str) -> String {
    let head = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: d}\nspec:\n  template:\n    metadata:";
    format!("{head}\n      annotations:\n        roll: {annotation}\n")
}

#[rstest]
#[case(false, &["CustomResourceDefinition", "ConfigMap"])]
#[case(true, &["ConfigMap"])]
#[ignore = "needs helm"]
fn crds_come_first_lists_expand_and_hooks_are_left_out(
    #[case] skip_crds: bool,
    #[case] kinds: &[&str],
) {
    let chart = folder(&[
        CHART,
        ("values.yaml", "text: a"),
        (
            "crds/c.yaml",
            "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition",
        ),
        (
            "templates/l.yaml",
            "apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: ConfigMap}]",
        ),
        (
            "templates/h.yaml",
            "apiVersion: v1\nkind: Pod\nmetadata: {annotations: {helm.sh/hook: test}}",
        ),
    ]);
    let rendered = render(
        chart.path(),
        &Release {
            skip_crds,
            ..release(&Value::Null)
        },
    )
    .unwrap();
    assert_eq!(
        rendered
            .objects
            .iter()
            .map(|object| &object["kind"])
            .collect::<Vec<_>>(),
        kinds
    );
    assert_eq!(
        (rendered.version.as_str(), rendered.defaults),
        ("1.2.3", json!({"text": "a"}))
    );
}

#[rstest]
#[case::random("{{ randAlpha 16 }}", "", true)]
#[case::clock("{{ now | unixEpoch | quote }}", "", true)]
#[case::revision("{{ $.Release.Revision | quote }}", "", true)]
#[case::regenerated_secret(CHECKSUM, "", true)]
#[case::kept_secret(CHECKSUM, r#"(lookup "v1" "Secret" "apps" "s").data | default"#, false)]
#[case::constant("a", "", false)]
#[ignore = "needs helm"]
fn pods_restart_when_an_upgrade_would(
    #[case] annotation: &str,
    #[case] keep: &str,
    #[case] restarts: bool,
) {
    let secret =
        format!("{SECRET}  user: a{{{{ .Values.user }}}}\n  key: {{{{ {keep} (randAlpha 16) }}}}");
    let workload = deployment(annotation);
    let chart = folder(&[
        CHART,
        ("templates/secret.yaml", &secret),
        ("templates/d.yaml", &workload),
    ]);
    let objects = |values| render(chart.path(), &release(&values)).unwrap().objects;
    let before = objects(json!({}));
    assert_eq!(before, objects(json!({})));
    assert_eq!(before[0]["stringData"]["key"], MASK);
    assert_eq!(before[1] != objects(json!({"unrelated": 1}))[1], restarts);
    assert_eq!(
        before[1] != objects(json!({"user": "b"}))[1],
        annotation != "a"
    );
}

#[test]
#[ignore = "needs helm"]
fn the_cache_follows_content_heals_and_holds_no_secret() {
    let secret = format!("{SECRET}  key: {{{{ .Values.key }}}}");
    let chart = folder(&[
        CHART,
        ("values.yaml", "key: hunter2"),
        ("templates/s.yaml", &secret),
    ]);
    let cache = folder(&[]);
    let helm = Helm::new(Some(cache.path().into()));
    let render = |values_hold_secrets| {
        helm.render(
            Chart::Path(chart.path()),
            &Release {
                values_hold_secrets,
                ..release(&json!({}))
            },
        )
        .unwrap()
    };
    let first = render(true);
    assert_eq!(fs::read_dir(&cache).unwrap().count(), 0);
    assert_eq!(render(false), first);
    let entry = fs::read_dir(&cache)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let stored = fs::read(&entry).unwrap();
    assert!(!String::from_utf8_lossy(&stored).contains("hunter2"));
    fs::write(&entry, [&stored[..32], b"[]"].concat()).unwrap();
    assert_eq!(render(false), first);
    assert_eq!(fs::read(&entry).unwrap(), stored);
    fs::write(chart.path().join("values.yaml"), "key: hunter3").unwrap();
    assert_ne!(render(false).objects, first.objects);
}

#[test]
#[ignore = "needs helm"]
fn an_unwritable_cache_is_no_error() {
    let chart = folder(&[CHART]);
    let helm = Helm::new(Some(chart.path().join("Chart.yaml/cache")));
    assert_eq!(
        helm.render(Chart::Path(chart.path()), &release(&json!({})))
            .err(),
        None
    );
}

#[rstest]
#[case(false, "hunter2")]
#[case(true, "templates/a.yaml:1")]
#[ignore = "needs helm"]
fn a_failure_quotes_values_only_if_they_are_not_secret(
    #[case] secret: bool,
    #[case] expected: &str,
) {
    let chart = folder(&[CHART, ("templates/a.yaml", "{{ fail .Values.key }}")]);
    let values = json!({"key": "hunter2"});
    let result = render(
        chart.path(),
        &Release {
            values_hold_secrets: secret,
            ..release(&values)
        },
    );
    let Err(Error::Failed(message)) = result else {
        panic!("{result:?}")
    };
    assert!(
        message.contains(expected) && !message.contains('\n'),
        "{message}"
    );
    assert_eq!(message.contains("hunter2"), !secret);
}

#[rstest]
#[case(
    "Chart.yaml",
    "{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{name: b, version: 1.0.0}]}"
)]
#[case("templates/a.yaml", r#"{{ (lookup "v1" "Secret" "a" "b").data.key }}"#)]
#[case(
    "values.schema.json",
    r#"{"$ref": "https://example.invalid/schema.json"}"#
)]
#[ignore = "needs helm"]
fn a_chart_that_needs_more_than_its_files_is_unavailable(#[case] name: &str, #[case] text: &str) {
    let result = render(folder(&[CHART, (name, text)]).path(), &release(&json!({})));
    assert!(
        matches!(result, Err(Error::Unavailable { .. })),
        "{result:?}"
    );
}

#[test]
#[ignore = "needs helm"]
fn a_release_name_is_never_a_flag() {
    let result = render(
        folder(&[CHART]).path(),
        &Release {
            name: "--help",
            ..release(&json!({}))
        },
    );
    assert!(
        matches!(&result, Err(Error::Failed(message)) if message.contains("release name")),
        "{result:?}"
    );
}
