//! `render`, `get`, `show` and `tree`.

use rstest::rstest;

use crate::fixtures::{profile, web};
use crate::program::Folder;

const OBJECTS: &str = r#"---
{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: east, labels: {env: prod, zone: east}}}
---
{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: west, labels: {env: prod, zone: west}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, annotations: {projectsveltos.io/template: ok}}
data:
  settings.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: apps}
    data:
      zone: {{ .Cluster.metadata.labels.zone }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: roles}
data:
  role.yaml: '{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader, namespace: apps}, rules: [{apiGroups: [apps], resources: [deployments], verbs: [get, list]}]}'
---
apiVersion: lib.projectsveltos.io/v1beta1
kind: RoleRequest
metadata: {name: team}
spec: {clusterSelector: {matchLabels: {zone: west}}, serviceAccountNamespace: team, serviceAccountName: admin, roleRefs: [{kind: ConfigMap, name: roles}]}
---
apiVersion: lib.projectsveltos.io/v1beta1
kind: HealthCheckReport
metadata: {name: report}
spec:
  clusterNamespace: default
  clusterName: east
  resourceStatuses: [{objectRef: {apiVersion: apps/v1, kind: Deployment, namespace: apps, name: web}, message: all replicas are ready}]
"#;

fn repository(more: &str) -> Folder {
    let patch = "patches: [{target: {kind: ConfigMap}, patch: '- {op: add, path: /data/patched, value: ok}'}]";
    let base = format!(
        "policyRefs: [{{kind: ConfigMap, name: settings}}]\n{patch}\n{}",
        web("1.0.0", "values: 'cluster: {{ .Cluster.metadata.name }}'")
    );
    let profiles = profile("base", "env: prod", &base)
        + &profile(
            "next",
            "zone: east",
            &format!("syncMode: DryRun\ntier: 50\n{}", web("2.0.0", "")),
        );
    Folder::with(&[
        ("repo/objects.yaml", OBJECTS),
        ("repo/profiles.yaml", &(profiles + more)),
    ])
}

#[rstest]
#[case("render --cluster west")]
#[case("render --cluster new --labels env=prod,zone=north")]
#[case("get clustersummaries")]
#[case("get sveltosclusters -l zone=east")]
#[case("get configmap settings --cluster east -o yaml")]
#[case("show addons")]
#[case("show usage")]
#[case("show dryrun")]
#[case("show resources")]
#[case("show admin-rbac")]
#[case("tree clusterprofile/base")]
#[case("tree ConfigMap/default/settings")]
#[case("tree SveltosCluster/west")]
fn a_folder_of_manifests_answers(#[case] question: &str) {
    let arguments: Vec<&str> = question.split(' ').chain(["-f", "repo"]).collect();
    let name = question.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    insta::assert_snapshot!(name, repository("").run(&arguments).exits(0).stdout);
}

#[rstest]
fn a_scenario_answers_too(#[values("pods", "deployments", "daemonsets", "nodes")] kind: &str) {
    insta::assert_snapshot!(
        kind,
        Folder::with(&[])
            .run(&["get", kind, "cilium-transition"])
            .exits(0)
            .stdout
    );
}

#[test]
fn an_absent_reference_is_unknown_and_not_broken() {
    let folder = repository(&profile(
        "elsewhere",
        "zone: west",
        "policyRefs: [{kind: ConfigMap, name: absent}]",
    ));
    let output = folder
        .run(&["render", "--cluster", "west", "-f", "repo"])
        .exits(3);
    assert!(
        output
            .stderr
            .contains("unknown on default/west: ConfigMap default/absent is not in the input"),
        "{}",
        output.stderr
    );
    assert!(output.stdout.contains("zone: west"));
}

#[test]
fn a_template_error_names_its_line_in_the_users_file() {
    let output = repository("")
        .run(&[
            "render",
            "--cluster",
            "bare",
            "--labels",
            "env=prod",
            "-f",
            "repo",
        ])
        .exits(1);
    assert!(
        output.stderr.contains("template at repo/objects.yaml:15:")
            && output.stderr.contains("zone"),
        "{}",
        output.stderr
    );
}

#[test]
fn deleting_an_override_is_told_as_the_handover_that_it_is() {
    let folder = repository(&profile(
        "canary",
        "zone: west",
        &format!("tier: 10\n{}", web("3.0.0", "")),
    ));
    let tree = folder
        .run(&["tree", "ClusterProfile/canary", "-f", "repo"])
        .exits(0)
        .stdout;
    assert!(
        tree.contains("helm upgrade apps/web 1.0.0") && !tree.contains("uninstall"),
        "{tree}"
    );
}

#[test]
fn a_source_can_be_mapped_on_the_command_line() {
    let folder = repository(&profile(
        "git",
        "zone: west",
        "policyRefs: [{kind: GitRepository, namespace: flux, name: apps, path: ./prod}]",
    ));
    std::fs::create_dir_all(folder.path("git/prod")).unwrap();
    folder.write(
        "git/prod/a.yaml",
        "{apiVersion: v1, kind: Namespace, metadata: {name: from-git}}",
    );
    let output = folder
        .run(&[
            "render",
            "--cluster",
            "west",
            "-f",
            "repo",
            "--source",
            "GitRepository/flux/apps=git",
        ])
        .exits(0);
    assert!(
        output.stdout.contains("# From git/prod/a.yaml:1, by git"),
        "{}",
        output.stdout
    );
}

#[rstest]
#[case("next", "")]
#[case("ClusterProfile/next", "")]
#[case(
    "nex",
    "warning: there is no profile nex\n  help: did you mean `next`?\n"
)]
fn a_table_that_is_empty_for_a_misspelt_profile_says_so(
    #[case] name: &str,
    #[case] warning: &str,
    #[values(&[][..], &["--raw-diff"][..])] flags: &[&str],
) {
    let output = repository("")
        .run(&[&["show", "dryrun", "-f", "repo", "--profile", name], flags].concat())
        .exits(0);
    assert_eq!(output.stderr, warning);
}
