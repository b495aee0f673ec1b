//! EKS clusters and Rafay blueprints.

use rstest::rstest;
use serde_json::{Value, json};

use crate::growth::work_of;
use crate::program::{Folder, Output, Played};

const CHARTS: &str = "charts: [{name: web, workloads: [{kind: Deployment}]}]\n";

fn cluster(name: &str, spec: &str) -> String {
    format!(
        "---\nkind: Cluster\nmetadata: {{name: {name}, project: team}}\nspec: {{type: eks, {spec}}}\n"
    )
}

fn addon(name: &str, version: &str, artifact: &str) -> String {
    format!(
        "---\napiVersion: infra.k8smgmt.io/v3\nkind: Addon\nmetadata: {{name: {name}, project: team}}\n\
         spec: {{version: {version}, namespace: apps, artifact: {artifact}}}\n"
    )
}

fn web(version: &str, more: &str) -> String {
    addon(
        "web",
        version,
        &format!("{{type: Helm, artifact: {{chartName: web, chartVersion: 1.0.0, {more}}}}}"),
    )
}

fn blueprint(version: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: infra.k8smgmt.io/v3\nkind: Blueprint\nmetadata: {{name: base, project: team}}\n\
         spec: {{version: {version}, {spec}}}\n"
    )
}

fn on_base() -> String {
    cluster("shop", "blueprint: base, blueprintversion: v1")
}

const WITH_WEB: &str = "customAddons: [{name: web, version: v1}]";
const TO_V2: &str =
    "- patch: {kind: Cluster, name: shop, merge: {spec: {blueprintversion: v2}}}\n- settle\n";

fn folder(documents: &[String], steps: &str, files: &[(&str, &str)]) -> Folder {
    let scenario = format!("{CHARTS}manifests: [rafay]\nsteps:\n- settle\n{steps}");
    Folder::with(
        &[
            &[
                ("s.yaml", &*scenario),
                ("rafay/all.yaml", &documents.concat()),
            ],
            files,
        ]
        .concat(),
    )
}

fn run(documents: &[String], steps: &str) -> Output {
    folder(documents, steps, &[]).run(&["run", "s.yaml"])
}

fn helm_actions(played: &Played) -> Vec<&str> {
    played
        .events("helm")
        .map(|event| event["action"].as_str().unwrap())
        .collect()
}

#[rstest]
fn the_eks_scenarios_hold_on_other_seeds_and_on_old_sveltos(#[values("2", "3")] seed: &str) {
    let listed = Folder::with(&[]).run(&["list"]).exits(0).stdout;
    let names: Vec<_> = listed
        .lines()
        .filter_map(|line| line.split(' ').next())
        .filter(|name| name.starts_with("eks-"))
        .collect();
    assert_eq!(names.len(), 8);
    Folder::with(&[])
        .run(&[&["run", "--seed", seed, "--sveltos", "1.9"], &names[..]].concat())
        .exits(0);
}

#[test]
fn adopting_a_cni_neither_installs_it_again_nor_restarts_a_pod() {
    let played = Folder::with(&[]).play("eks-adopt-cni", &[]);
    let step = |index: u64| {
        played
            .trace
            .iter()
            .position(|event| event["type"] == "step" && event["index"] == index)
            .unwrap()
    };
    let adoption = &played.trace[step(1)..step(5)];
    assert!(adoption.iter().any(|event| event["type"] == "summary"));
    assert!(
        adoption
            .iter()
            .all(|event| event["type"] != "helm" && event["type"] != "pod")
    );
}

#[test]
fn the_aws_cni_goes_only_when_the_new_one_is_ready_on_every_node() {
    let played = Folder::with(&[]).play("eks-cilium-day-2", &[]);
    let before = played
        .trace
        .iter()
        .take_while(|event| event["type"] != "object" || event["name"] != "aws-node");
    let ready = before.filter(|event| {
        event["type"] == "pod" && event["workload"] == "cilium" && event["ready"] == true
    });
    assert_eq!(ready.count(), 3);
}

#[test]
fn a_provider_is_installed_although_the_blueprint_is_not_in_the_scenario() {
    let config = "---\napiVersion: rafay.io/v1alpha5\nkind: ClusterConfig\nmetadata: {name: shop, version: '1.19'}\n\
                  nodeGroups: [{name: a, desiredCapacity: 2, minSize: 2, maxSize: 2}]\n";
    let spec = "blueprint: other, blueprintversion: v1, clusterConfig: null, cniprovider: Calico-v3.19.1, proxyconfig: {}";
    let checks = "- expect:\n  - pods: {workload: calico-node, ready: 2}\n  - pods: {workload: aws-node, ready: 0}\n  \
                  - summary: {profile: team/other.v1.refused, status: Failed, message: there is no blueprint other v1}";
    run(&[cluster("shop", spec), config.into()], checks).exits(0);
}

#[test]
fn an_add_on_of_another_name_adopts_the_release_of_the_provider() {
    let cilium = addon(
        "network",
        "v1",
        "{type: Helm, artifact: {chartName: cilium, chartVersion: 1.19.7}}",
    )
    .replace(
        "project: team}",
        "project: team, labels: {rafay.type: cni, rafay.cni.name: cilium}}",
    );
    let documents = [
        cluster(
            "shop",
            "blueprint: base, blueprintversion: v1, cniprovider: Cilium-1.19.6",
        ),
        cilium,
        blueprint("v1", "base: {name: minimal}"),
        blueprint("v2", "customAddons: [{name: network, version: v1}]"),
    ];
    let steps =
        format!("{TO_V2}- expect: [release: {{name: kube-system/cilium, version: 1.19.7}}]");
    let played = folder(&documents, &steps, &[]).play("s.yaml", &[]);
    assert_eq!(
        (played.output.status, helm_actions(&played)),
        (0, vec!["install", "upgrade"])
    );
}

#[test]
fn values_files_are_merged_and_are_no_templates() {
    let paths = "valuesPaths: [{name: 'file://a.yaml'}, {name: 'file://more/b.yaml'}]";
    let files = [
        (
            "rafay/a.yaml",
            "\u{feff}alert: {text: '{{ .Labels }}', level: 1}\r\n",
        ),
        ("rafay/more/b.yaml", "alert: {level: 2}"),
    ];
    let played = folder(
        &[on_base(), web("v1", paths), blueprint("v1", WITH_WEB)],
        "",
        &files,
    )
    .play("s.yaml", &[]);
    assert_eq!(
        played.state["clusters"][0]["releases"][0]["values"],
        json!({"alert": {"text": "{{ .Labels }}", "level": 2}})
    );
}

#[test]
fn a_yaml_add_on_is_placed_pruned_and_keeps_its_secrets() {
    let objects = |version: &str| {
        addon(
            "setup",
            version,
            &format!("{{type: Yaml, artifact: {{paths: [{{name: 'file://../{version}.yaml'}}]}}}}"),
        )
    };
    let listing = |version: &str| {
        blueprint(
            version,
            &format!("customAddons: [{{name: setup, version: {version}}}]"),
        )
    };
    let config =
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {text: '{{ x }}'}\n";
    let first = format!(
        "{config}---\napiVersion: v1\nkind: Secret\nmetadata: {{name: login}}\nstringData: {{key: hunter2}}\n"
    );
    let steps = format!(
        "- expect: [object: {{kind: Secret, namespace: apps, name: login}}]\n{TO_V2}- expect:\n  \
         - object: {{kind: Secret, name: login, absent: true}}\n  \
         - object: {{kind: ConfigMap, namespace: apps, name: settings, match: {{data: {{text: '{{{{ x }}}}'}}}}}}"
    );
    let documents = [
        on_base(),
        objects("v1"),
        objects("v2"),
        listing("v1"),
        listing("v2"),
    ];
    let folder = folder(
        &documents,
        &steps,
        &[("v1.yaml", &first), ("v2.yaml", config)],
    );
    let played = folder.play("s.yaml", &[]);
    assert!(
        played
            .events("object")
            .all(|event| event["name"] != "settings" || event["action"] == "create")
    );
    let everything = [
        played.output.exits(0).stdout,
        folder.read("trace.jsonl"),
        folder.read("state.json"),
    ]
    .concat();
    assert!(!everything.contains("hunter2") && !everything.contains("aHVudGVyMg"));
}

#[test]
fn the_older_spelling_of_versions_loads() {
    let documents = "kind: Blueprint\nmetadata: {name: base, project: team}\n---\n\
        kind: AddonVersion\nmetadata: {name: v1, project: team}\nspec:\n  addon: web\n  namespace: apps\n  \
        template: {type: Helm3, repository_ref: demo, repo_artifact_meta: {helm: {chartName: web, tag: 2.0.0}}}\n---\n\
        kind: BlueprintVersion\nmetadata: {name: v1, project: team}\n\
        spec: {blueprint: base, baseSystemBlueprint: default, addons: [{name: web, version: v1}]}\n";
    run(
        &[documents.into(), on_base()],
        "- expect: [release: {name: apps/web, version: 2.0.0, owner: team/web}]",
    )
    .exits(0);
}

#[rstest]
#[case(
    "customAddons: [{name: web, version: v9}]",
    "there is no add-on web v9"
)]
#[case(
    "customAddons: [{name: web, version: v1, dependsOn: [web]}]",
    "or on a cycle"
)]
#[case("base: {name: base, version: v2}", "is its own base")]
#[case("versionState: disable", "is disabled")]
fn a_blueprint_that_cannot_be_deployed_leaves_the_cluster_as_it_is(
    #[case] spec: &str,
    #[case] message: &str,
) {
    let steps = format!(
        "{TO_V2}- expect:\n  - release: {{name: apps/web}}\n  - summary: {{profile: team/base.v2.refused, message: {message}}}"
    );
    run(
        &[
            on_base(),
            web("v1", ""),
            blueprint("v1", WITH_WEB),
            blueprint("v2", spec),
        ],
        &steps,
    )
    .exits(0);
}

#[rstest]
#[case("active", 2)]
#[case("draft", 0)]
fn only_a_draft_can_be_changed(#[case] state: &str, #[case] status: i32) {
    let first = web("v1", "").replace(
        "namespace: apps",
        &format!("namespace: apps, versionState: {state}"),
    );
    let edit = json!({"manifest": first.replace("1.0.0", "1.1.0")});
    let steps = format!(
        "- apply: {edit}\n- settle\n- expect: [release: {{name: apps/web, version: 1.1.0}}]"
    );
    let output = run(&[on_base(), first, blueprint("v1", WITH_WEB)], &steps).exits(status);
    assert_eq!(
        (output.stdout + &output.stderr).contains("Rafay refuses to change it"),
        status == 2
    );
}

#[test]
fn a_cluster_document_takes_over_a_generated_cluster() {
    let scenario = format!(
        "{CHARTS}fleet: [{{name: shop, namespace: team, distro: eks, nodes: 5, labels: {{env: prod}}}}]\nmanifests: [all.yaml]\n\
         steps: [settle, expect: [release: {{name: apps/web}}, pods: {{workload: aws-node, ready: 5}}, labels: {{match: {{env: prod}}}}]]"
    );
    let documents = [on_base(), web("v1", ""), blueprint("v1", WITH_WEB)].concat();
    Folder::with(&[("s.yaml", &scenario), ("all.yaml", &documents)])
        .run(&["run", "s.yaml"])
        .exits(0);
}

#[rstest]
#[case(
    web("v1", "valuesPaths: [{name: in/git.yaml}]"),
    "",
    "its values are in a repository"
)]
#[case(
    web("v1", ""),
    "- patch: {kind: Cluster, name: shop, merge: {spec: {config: {nodeGroups: [{minSize: 9}]}}}}\n",
    "node count"
)]
fn what_is_not_modelled_gives_no_verdict(
    #[case] addon: String,
    #[case] step: &str,
    #[case] cause: &str,
) {
    let steps = format!("{step}- expect: [nodes: {{ready: true}}]");
    assert!(
        run(&[on_base(), addon, blueprint("v1", WITH_WEB)], &steps)
            .exits(3)
            .stdout
            .contains(cause)
    );
}

#[test]
fn a_question_takes_an_absent_blueprint_as_unknown_and_a_cluster_as_on_day_two() {
    let folder = Folder::with(&[(
        "cluster.yaml",
        &cluster("shop", "blueprint: cilium").replace("team", "retail"),
    )]);
    let lacking = folder.run(&["get", "releases", "-f", "cluster.yaml"]);
    assert!(
        lacking
            .stderr
            .contains("blueprint cilium latest is not in the input"),
        "{}",
        lacking.stderr
    );
    let cilium = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/scenarios/manifests/eks/cilium-v1.yaml"
    );
    assert!(
        folder
            .run(&["get", "releases", "-f", "cluster.yaml", "-f", cilium])
            .exits(0)
            .stdout
            .contains("retail/cilium")
    );
}

#[rstest]
#[case(
    cluster("shop", "cniprovider: Weave"),
    "all.yaml:4: spec.cniprovider is no CNI provider"
)]
#[case(
    cluster("shop", "config: {nodeGroups: {a: 1}}"),
    "spec.config.nodeGroups is not a list"
)]
#[case(
    cluster("shop", "config: {nodeGroups: [{desiredCapacity: -1}]}"),
    "is not a whole number"
)]
#[case(
    cluster("shop", "config: {nodeGroups: [{desiredCapacity: 3, maxSize: 2}]}"),
    "outside minSize to maxSize"
)]
#[case(
    cluster("shop", "config: {nodeGroups: [{desiredCapacity: 5001}]}"),
    "over the limit of 5000 nodes"
)]
#[case(
    cluster("shop", "blueprintConfig: base"),
    "spec.blueprintConfig is not a mapping"
)]
#[case(
    web("v1", "valuesPaths: [{name: 'file://gone.yaml'}]"),
    "all.yaml:5: rafay/gone.yaml cannot be read"
)]
#[case(
    addon("web", "v1", "{type: Helm}"),
    "spec.artifact.artifact.chartName is missing"
)]
#[case(web("''", ""), "spec.version is missing")]
#[case(
    blueprint("v1", "customAddons: [{name: a, version: 1}, {name: a, version: 2}]"),
    "lists a a second time"
)]
#[case(blueprint("v1", "customAddons: ["), "invalid YAML")]
fn a_wrong_document_stops_the_load(#[case] document: String, #[case] message: &str) {
    let output = run(&[document], "").exits(2);
    assert!(output.stderr.contains(message), "{}", output.stderr);
}

#[rstest]
#[case("eks-cni-labels", "add-on calico v1 is not labelled as a CNI")]
#[case(
    "eks-calico-values",
    "add-on calico v1 lacks values that Calico needs on EKS"
)]
fn a_flawed_cni_add_on_gets_a_warning(#[case] scenario: &str, #[case] warning: &str) {
    assert!(
        Folder::with(&[])
            .run(&["run", scenario])
            .exits(0)
            .stderr
            .contains(warning)
    );
}

#[test]
fn blueprints_cost_the_same_for_each_cluster() {
    let work = |clusters: usize| {
        let fleet = (0..clusters).map(|number| {
            cluster(
                &format!("c{number}"),
                "blueprint: base, cniprovider: Calico",
            )
        });
        let documents: String = fleet
            .chain([web("v1", ""), blueprint("v1", WITH_WEB)])
            .collect();
        let steps: Value = json!([{"apply": {"manifest": documents}}, "settle", {"expect": [{"release": {"name": "apps/web"}}]}]);
        work_of(&format!("{CHARTS}steps: {steps}"))
    };
    let small = work(30);
    let large = work(300);
    assert!(
        large <= small * 13,
        "{small} operations for 30 clusters, {large} for 300"
    );
}

#[test]
fn lint_fails_on_a_flawed_cni_add_on() {
    let flawed = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/scenarios/manifests/eks/calico-no-values.yaml"
    );
    assert!(
        Folder::with(&[])
            .run(&["lint", flawed])
            .exits(1)
            .stdout
            .contains("invalid-content")
    );
}

#[test]
fn the_questions_know_add_ons_and_blueprints() {
    let folder = folder(
        &[on_base(), web("v1", ""), blueprint("v1", WITH_WEB)],
        "",
        &[],
    );
    let ask = |question: &[&str]| {
        folder
            .run(&[question, &["-f", "s.yaml"]].concat())
            .exits(0)
            .stdout
    };
    let trees =
        ["Addon/web.v1", "Blueprint/base.v1", "Cluster/shop"].map(|target| ask(&["tree", target]));
    insta::assert_snapshot!(
        [
            ask(&["get", "addons"]),
            ask(&["get", "blueprints"]),
            trees.join("\n")
        ]
        .join("\n")
    );
}

#[test]
fn plan_shows_what_another_blueprint_version_does() {
    let cilium = concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios/manifests/eks");
    let side = |blueprint: &str| {
        let addon = std::fs::read_to_string(format!("{cilium}/cilium-v1.yaml")).unwrap();
        addon.replace("file://cilium-v1", &format!("file://{cilium}/cilium-v1"))
            + &cluster("shop", &format!("blueprint: {blueprint}")).replace("team", "retail")
    };
    let folder = Folder::with(&[
        ("before.yaml", &side("minimal")),
        ("after.yaml", &side("cilium")),
    ]);
    let plan = folder
        .run(&[
            "plan",
            "--before",
            "before.yaml",
            "--after",
            "after.yaml",
            "--format",
            "json",
        ])
        .json();
    let mut changes: Vec<_> = plan["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| format!("{} {}", change["action"], change["name"]))
        .collect();
    changes.sort();
    assert_eq!(changes, [r#""delete" "aws-node""#, r#""install" "cilium""#]);
}

#[test]
fn the_aws_cni_outlasts_a_yaml_cni_that_never_runs_in_a_namespace_of_its_own() {
    let calico = addon(
        "calico",
        "v1",
        "{type: Yaml, artifact: {paths: [{name: 'file://../calico.yaml'}]}}",
    )
    .replace(
        "project: team",
        "project: team, labels: {rafay.type: cni, rafay.cni.name: calico}",
    );
    let agent = include_str!("../real/backend/controllers/files/aws-node.yaml")
        .replace("aws-node", "calico-node")
        .replace(
            "metadata: {labels",
            "metadata: {annotations: {fleet-twin.io/ready-after: never}, labels",
        );
    let documents = [
        on_base(),
        calico,
        blueprint("v1", "customAddons: [{name: calico, version: v1}]"),
    ];
    let steps = "- expect: [summary: {profile: team/calico, status: Provisioned}, pods: {workload: aws-node, ready: 3}, \
        pods: {workload: calico-node, ready: 0}]";
    folder(&documents, steps, &[("calico.yaml", &agent)])
        .run(&["run", "s.yaml"])
        .exits(0);
}
