//! Events, classifiers, health checks and reloaders: what a scenario's own checks cannot show.

use fleet_twin_engine::Counters;
use fleet_twin_harness::{Overrides, Run, Scenario, Verdict};
use rstest::rstest;
use serde_json::{Value, json};

use crate::program::{FLEET, Folder, Output, Played, profile, web};

const POLICIES: &str = include_str!("../../scenarios/manifests/service-policies.yaml");
const SERVICES: &str = include_str!("../../scenarios/manifests/services.yaml");
const CLASSIFIERS: &str = include_str!("../../scenarios/manifests/classifiers.yaml");
const DATABASE: &str = include_str!("../../scenarios/manifests/database.yaml");
const HEALTH: &str = include_str!("../../scenarios/manifests/health.yaml");
const RELOADER: &str = include_str!("../../scenarios/manifests/reloader.yaml");

const CRASH: &str = "- settle\n- fault: {kind: podsCrash, namespace: apps}\n- settle";

const EDGE: &str = "---\n{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, \
                    metadata: {name: edge, labels: {env: prod}}, status: {ready: true, version: v1.33.1}}\n";

fn object(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: lib.projectsveltos.io/v1beta1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {spec}\n"
    )
}

/// A ConfigMap of the management cluster that holds `content`, and that triggers render.
fn content(name: &str, content: &str) -> String {
    let metadata = json!({"name": name, "annotations": {"projectsveltos.io/instantiate": "ok"}});
    format!(
        "---\n{}\n",
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"content": content}})
    )
}

/// A step that applies `manifest` inside clusters.
fn inside(clusters: &str, manifest: &str) -> String {
    format!("- apply: {{clusters: {clusters}, manifest: {}}}\n", json!(manifest))
}

fn folder(manifests: &str, steps: &str) -> Folder {
    Folder::with(&[
        ("s.yaml", &format!("{FLEET}manifests: [m.yaml]\nsteps:\n{steps}")),
        ("m.yaml", manifests),
    ])
}

fn play(manifests: &str, steps: &str) -> Played {
    folder(manifests, steps).play("s.yaml", &[])
}

fn stored<'a>(played: &'a Played, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    played.state["management"].as_array().unwrap().iter().filter(move |object| object["kind"] == kind)
}

fn times(played: &Played, kind: &str, wanted: impl Fn(&Value) -> bool) -> Vec<f64> {
    played.events(kind).filter(|event| wanted(event)).map(|event| event["t"].as_f64().unwrap()).collect()
}

#[track_caller]
fn says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "`{part}` is not in:\n{text}"));
}

mod events {
    use super::*;

    #[test]
    fn a_generated_profile_has_labels_and_a_reference_to_its_cluster_but_no_owner() {
        let played = play(POLICIES, &(inside("edge-1", SERVICES) + "- settle"));
        let of_shop = |object: &&Value| {
            object["metadata"]["labels"]["eventtrigger.lib.projectsveltos.io/resourcename"] == "shop"
        };
        let (profile, copy) = (
            stored(&played, "ClusterProfile").find(of_shop).unwrap(),
            stored(&played, "ConfigMap").find(of_shop).unwrap(),
        );
        assert!(
            regex::Regex::new("^sveltos-[0-9a-z]{20}$")
                .unwrap()
                .is_match(profile["metadata"]["name"].as_str().unwrap())
        );
        assert_eq!(profile["metadata"]["ownerReferences"], Value::Null);
        assert_eq!(
            profile["metadata"]["labels"]["eventtrigger.lib.projectsveltos.io/clustertype"],
            "Sveltos"
        );
        assert_eq!(profile["spec"]["clusterRefs"][0]["name"], "edge-1");
        assert_eq!(profile["spec"]["policyRefs"][0]["name"], copy["metadata"]["name"]);
        assert_eq!(copy["metadata"]["namespace"], "projectsveltos");
        assert_eq!(
            (stored(&played, "ClusterProfile").count(), stored(&played, "EventReport").count()),
            (2, 3)
        );
        let status = &stored(&played, "EventTrigger").next().unwrap()["status"];
        assert_eq!(
            (status["matchingClusters"].as_array().unwrap().len(), &status["clusterInfo"][0]["status"]),
            (3, &json!("Provisioned"))
        );
    }

    #[test]
    fn a_copy_is_deleted_only_once_its_profile_is_gone() {
        let played = play(
            POLICIES,
            &(inside("edge-1", SERVICES)
                + "- settle\n- delete: {clusters: edge-1, kind: Service, name: shop}\n- settle"),
        );
        let copies =
            times(&played, "generated", |event| event["action"] == "delete" && event["kind"] == "ConfigMap");
        let profiles = times(&played, "profileDeleted", |_| true);
        assert!(
            copies.len() == 1 && profiles.len() == 1 && profiles[0] < copies[0],
            "{profiles:?} {copies:?}"
        );
    }

    #[test]
    fn the_objects_in_an_export_are_adopted() {
        let first = play(POLICIES, &(inside("edge-1", SERVICES) + "- settle"));
        let kinds = ["ClusterProfile", "ConfigMap", "EventReport", "EventSource", "EventTrigger"];
        let export: String = kinds
            .iter()
            .flat_map(|kind| stored(&first, kind))
            .map(|object| format!("---\n{object}\n"))
            .collect();
        let renamed = regex::Regex::new("sveltos-([0-9a-z]{20})").unwrap().replace_all(&export, "earlier-$1");
        let second = play(
            &renamed,
            "- settle\n- expect: [object: {clusters: edge-1, kind: NetworkPolicy, name: open-shop}]",
        );
        assert!(second.events("generated").all(|event| event["action"] == "update"));
        assert_eq!(stored(&second, "ClusterProfile").count(), 2);
        second.output.exits(0);
    }

    #[test]
    fn a_template_error_blocks_the_fleet_and_names_its_line() {
        let played = play(
            &POLICIES.replace(".Resource.spec.ports", ".Resource.spec.prots"),
            &(inside("edge-1", SERVICES) + "- settle"),
        );
        says(&played.output.stdout, &["blocked:", "EventTrigger open-ports: template at m.yaml:43", "prots"]);
        assert!(stored(&played, "EventReport").any(|report| report["status"]["failureMessage"].is_string()));
    }

    #[test]
    fn why_names_a_trigger_that_is_stuck() {
        let manifests =
            POLICIES.replace(".spec.ports", ".spec.prots") + &profile("web", "env: prod", &web("1.0.0", ""));
        let folder = folder(&manifests, &(inside("[edge-1, edge-2]", SERVICES) + "- settle"));
        says(
            &folder.run(&["why", "edge-1", "s.yaml"]).stdout,
            &["EventTrigger open-ports is stuck: template at m.yaml:43"],
        );
        says(&folder.run(&["why", "edge-1", "s.yaml", "--release", "apps/web"]).stdout, &["apps/web"]);
    }

    #[test]
    fn a_cloud_event_that_nobody_asks_for_is_pointed_out() {
        let output =
            play(POLICIES, "- settle\n- cloudEvent: {source: auth, type: login}\n- settle").output.exits(0);
        says(&output.stdout, &["is lost: no EventSource"]);
    }

    #[test]
    fn one_for_event_cannot_be_edited() {
        let edit = "- patch: {kind: EventTrigger, name: open-ports, merge: {spec: {oneForEvent: false}}}";
        says(&play(POLICIES, edit).output.exits(2).stderr, &["spec.oneForEvent: Value is immutable"]);
    }

    #[test]
    fn a_secret_elsewhere_in_the_cluster_masks_nothing_that_is_generated() {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "addons.projectsveltos.io/cluster-profile",
            "metadata": {"name": "s"},
            "stringData": {"content": "{apiVersion: v1, kind: Service, metadata: {name: vault, namespace: apps}}"},
        });
        let manifests = format!(
            "{POLICIES}---\n{secret}\n{}",
            profile("vault", "env: prod", "policyRefs: [{kind: Secret, name: s}]")
        );
        let played = play(&manifests, &("- settle\n".to_owned() + &inside("edge-1", SERVICES) + "- settle"));
        let objects = played.state["clusters"][0]["objects"].as_array().unwrap();
        let policy = objects.iter().find(|object| object["metadata"]["name"] == "open-shop").unwrap();
        assert_eq!(policy["spec"]["podSelector"]["matchLabels"], json!({"app": "shop"}));
    }

    #[test]
    fn collected_secrets_reach_the_cluster_and_no_output() {
        let source = "{collectResources: true, resourceSelectors: [{group: '', version: v1, kind: Secret, namespace: vault}]}";
        let trigger = format!(
            "\n  sourceClusterSelector: {{matchLabels: {{env: prod}}}}\n  eventSourceName: s\n  oneForEvent: true\n  policyRefs: [{{kind: ConfigMap, name: c}}]\n  {}",
            web("1.0.0", "values: 'token: {{ .Resource.data.k | b64dec | upper }}'").replace('\n', "\n  ")
        );
        let copy = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {k: '{{ .Resource.data.k | b64dec | upper }}'}}";
        let manifests =
            object("EventSource", "s", source) + &object("EventTrigger", "t", &trigger) + &content("c", copy);
        let secret =
            "{apiVersion: v1, kind: Secret, metadata: {name: k, namespace: vault}, stringData: {k: hunter2}}";
        let folder = folder(
            &manifests,
            &(inside("edge-1", secret)
                + "- settle\n- expect:\n  - release: {clusters: edge-1, name: web, values: {token: HUNTER2}}\n  - object: {clusters: edge-1, kind: ConfigMap, name: c, match: {data: {k: HUNTER2}}}"),
        );
        let played = folder.play("s.yaml", &[]);
        let report =
            stored(&played, "EventReport").find(|report| report["spec"]["clusterName"] == "edge-1").unwrap();
        assert_eq!(report["spec"]["resources"], "<masked>");
        for text in [folder.read("trace.jsonl"), folder.read("state.json"), played.output.exits(0).stdout] {
            assert!(
                ["hunter2", "HUNTER2", "aHVudGVyMg"].iter().all(|secret| !text.contains(secret)),
                "{text}"
            );
        }
    }
}

mod notifications {
    use super::*;

    #[test]
    fn the_text_is_that_of_sveltos() {
        let played = play(&(profile("web", "env: prod", &web("1.0.0", "")) + "---\n" + HEALTH), CRASH);
        let last = played
            .events("notification")
            .filter(|event| event["cluster"] == "default/edge-2")
            .last()
            .unwrap();
        let pattern = "^Cluster Sveltos:default/edge-2  \nLiveness check \"HealthCheck:pods\" failing  \n\
                       (Pod: apps/web-\\S+ status is Degraded  \nMessage: main crashes  \n){2}  \n$";
        assert!(regex::Regex::new(pattern).unwrap().is_match(last["message"].as_str().unwrap()), "{last}");
        assert_eq!((&last["channel"], &last["clusterHealthCheck"]), (&json!("Slack"), &json!("production")));
        let status = &stored(&played, "ClusterHealthCheck").next().unwrap()["status"]["clusterCondition"][0];
        assert_eq!(
            (&status["conditions"][0]["status"], &status["notificationSummaries"][0]["status"]),
            (&json!("False"), &json!("Delivered"))
        );
    }

    #[rstest]
    #[case("passing: false", 1, "the newest is: ClusterHealthCheck production notifies on-call (Slack)")]
    #[case("count: 3", 1, "2 such notifications")]
    #[case("type: Teams", 1, "there has been no notification")]
    #[case("name: oncall, absent: true", 2, "did you mean `on-call`?")]
    #[case("clusterHealthCheck: prod, absent: true", 2, "never saw a ClusterHealthCheck prod")]
    #[case("count: 1, absent: true", 2, "`absent` means a count of 0")]
    fn a_check_that_does_not_hold_says_why(#[case] fields: &str, #[case] status: i32, #[case] why: &str) {
        let steps = format!("- settle\n- expect: [notification: {{{fields}}}]");
        let output = folder(HEALTH, &steps).run(&["run", "s.yaml"]).exits(status);
        says(&(output.stdout + &output.stderr), &[why]);
    }
}

mod loops {
    use super::*;

    fn flaps(manifests: &str, steps: &str, links: &[&str]) {
        let played = play(manifests, steps);
        assert_eq!(played.events("settled").last().unwrap()["outcome"], "flapping");
        let cycle = played.events("cycle").next().unwrap()["links"].to_string();
        says(&cycle, links);
        says(&played.output.exits(1).stdout, &[&["it flaps in a cycle: "], links].concat());
    }

    #[test]
    fn a_classifier_that_undoes_itself_flaps() {
        let classifier = "\n  classifierLabels: [{key: agent, value: missing}]\n  deployedResourceConstraint:\n    \
                          resourceSelectors: [{group: '', version: v1, kind: ConfigMap, name: agent}]\n    \
                          aggregatedClassification: 'function evaluate() return {matching = #resources == 0} end'";
        let manifests = object("Classifier", "lacks-agent", classifier)
            + &content(
                "agent",
                "{apiVersion: v1, kind: ConfigMap, metadata: {name: agent, namespace: apps}}",
            )
            + &profile("agent", "agent: missing", "policyRefs: [{kind: ConfigMap, name: agent}]");
        let links = [
            "Classifier lacks-agent sets the label agent=missing",
            "ClusterProfile agent writes ConfigMap apps/agent",
            "Classifier lacks-agent removes the label agent",
            "ClusterProfile agent deletes ConfigMap apps/agent",
        ];
        flaps(&manifests, "- settle", &links);
    }

    #[test]
    fn a_trigger_that_feeds_itself_flaps() {
        let (head, _) = POLICIES.split_once("---\napiVersion: v1").unwrap();
        let another = "{apiVersion: v1, kind: Service, metadata: {name: '{{ .Resource.metadata.name }}x', namespace: apps, labels: {expose: 'true'}}}";
        let links = [
            "EventTrigger open-ports creates a ClusterProfile",
            "a profile of EventTrigger open-ports writes a Service",
        ];
        flaps(
            &(head.to_owned() + &content("open-ports", another)),
            &(inside("edge-1", SERVICES) + "- settle"),
            &links,
        );
    }

    #[test]
    fn a_trigger_that_follows_a_long_rollout_does_not_flap() {
        let source = "{resourceSelectors: [{group: '', version: v1, kind: Pod, namespace: data}]}";
        let trigger = "{sourceClusterSelector: {matchLabels: {env: prod}}, eventSourceName: s, oneForEvent: true, policyRefs: [{kind: ConfigMap, name: c}]}";
        let exporter = DATABASE.replace(
            "name: db, namespace: data",
            "name: 'of-{{ .MatchingResource.Name }}', namespace: metrics",
        );
        let manifests = object("EventSource", "s", source)
            + &object("EventTrigger", "t", trigger)
            + &content("c", &exporter);
        let steps = inside("edge-1", &DATABASE.replace("  serviceName", "  replicas: 40\n  serviceName"))
            + "- settle\n- expect: [pods: {clusters: edge-1, namespace: metrics, ready: 40}]";
        let played = play(&manifests, &steps);
        assert!(times(&played, "generated", |_| true).last().unwrap() > &100.0);
        played.output.exits(0);
    }

    #[test]
    fn a_profile_that_unmatches_itself_flaps() {
        let classifier = object("Classifier", "done", "{classifierLabels: [{key: done, value: ok}]}");
        let manifests = content("c", &classifier)
            + &object("ClusterProfile", "once", "{clusterSelector: {matchExpressions: [{key: done, operator: DoesNotExist}]}, policyRefs: [{kind: ConfigMap, name: c, deploymentType: Local}]}")
                .replace("lib.projectsveltos", "config.projectsveltos");
        flaps(
            &manifests,
            "- settle",
            &["ClusterProfile once writes Classifier done", "Classifier done sets the label done=ok"],
        );
    }
}

mod unknowns {
    use super::*;

    fn unmodelled(selector: &str) -> String {
        profile("other", selector, &web("1.0.0", "").replace("demo/web", "demo/other"))
    }

    #[rstest]
    #[case::the_cluster_with_the_chart("labels: {clusters: edge-1, match: {database: null}}", 3)]
    #[case::what_follows_from_its_labels("release: {clusters: edge-1, name: backup, absent: true}", 3)]
    #[case::another_cluster("labels: {clusters: edge-2, match: {database: null}}", 0)]
    fn a_chart_without_a_model_may_hold_what_a_classifier_looks_for(
        #[case] check: &str,
        #[case] status: i32,
    ) {
        let steps = format!("- label: {{clusters: edge-1, set: {{x: z}}}}\n- settle\n- expect: [{check}]");
        play(&(CLASSIFIERS.to_owned() + &unmodelled("x: z")), &steps).output.exits(status);
    }

    #[rstest]
    #[case("notification: {passing: false, absent: true}", 3)]
    #[case("release: {name: apps/web, owner: other}", 0)]
    fn an_unknown_health_check_puts_only_health_in_doubt(#[case] check: &str, #[case] status: i32) {
        play(&(HEALTH.to_owned() + &unmodelled("env: prod")), &format!("- settle\n- expect: [{check}]"))
            .output
            .exits(status);
    }

    #[test]
    fn what_an_unknown_profile_deploys_may_be_an_event() {
        let flux =
            profile("flux", "env: prod", "policyRefs: [{kind: GitRepository, namespace: flux, name: repo}]");
        let other = profile("web", "env: prod", &web("1.0.0", ""));
        let steps = "- settle\n- expect: [release: {name: apps/web}]";
        play(&(other.clone() + &flux), steps).output.exits(0);
        play(&(POLICIES.to_owned() + &other + &flux), steps).output.exits(3);
    }

    #[rstest]
    #[case::script(
        "      kind: Service\n",
        "      kind: Service\n      evaluateCEL: [{name: old, rule: has(resource.metadata.creationTimestamp)}]\n",
        3
    )]
    #[case::template(".port }}", ".nodePort }}", 3)]
    #[case::a_default(".port }}", ".targetPort }}", 0)]
    fn fields_that_a_server_would_add_are_not_taken_for_absent(
        #[case] from: &str,
        #[case] to: &str,
        #[case] status: i32,
    ) {
        let steps = inside("edge-1", SERVICES)
            + "- settle\n- expect: [object: {clusters: edge-1, kind: NetworkPolicy, name: open-shop}]";
        play(&POLICIES.replace(from, to), &steps).output.exits(status);
    }

    #[test]
    fn a_folder_without_the_notifications_secret_still_renders() {
        let (without_secret, _) = HEALTH.split_once("---\napiVersion: v1").unwrap();
        render(&(without_secret.to_owned() + &profile("web", "env: prod", &web("1.0.0", "")))).exits(0);
    }

    #[test]
    fn a_plan_does_not_take_a_label_that_a_classifier_may_set_for_absent() {
        let (before, after) = (CLASSIFIERS.to_owned() + EDGE, CLASSIFIERS.replace("1.0.0", "2.0.0") + EDGE);
        let folder = Folder::with(&[("a/m.yaml", &before), ("b/m.yaml", &after)]);
        says(
            &folder.run(&["plan", "--before", "a", "--after", "b"]).exits(3).stdout,
            &["Classifier runs-postgresql reads objects"],
        );
    }

    fn render(manifests: &str) -> Output {
        Folder::with(&[("m.yaml", &(manifests.to_owned() + EDGE))]).run(&[
            "render",
            "-f",
            "m.yaml",
            "--cluster",
            "edge",
        ])
    }

    #[test]
    fn a_folder_does_not_say_what_runs_in_a_cluster_unless_it_has_the_report() {
        says(&render(CLASSIFIERS).exits(3).stderr, &["kubectl get classifierreports"]);
        let spec = "{classifierName: runs-postgresql, clusterNamespace: default, clusterName: edge, clusterType: Sveltos, match: true}";
        let rendered = render(&(CLASSIFIERS.to_owned() + &object("ClassifierReport", "r", spec)));
        says(&rendered.stdout, &["demo/backup"]);
    }
}

mod loading {
    use super::*;

    #[rstest]
    #[case("EventTrigger", "{sourceClusterSelector: {}}", "m.yaml:5: spec: missing field `eventSourceName`")]
    #[case("EventTrigger", "{eventSourceName: s, tier: high}", "m.yaml:5: spec.tier")]
    #[case(
        "EventSource",
        "{resourceSelectors: [{version: v1}]}",
        "spec.resourceSelectors[0]: missing field `kind`"
    )]
    #[case("EventSource", "[1]", "m.yaml:5: spec")]
    #[case("Classifier", "{classifierLabels: [{key: a, value: true}]}", "put the value in quotes")]
    #[case("HealthCheck", "{resourceSelectors: [{kind: Pod}]}", "missing field `evaluateHealth`")]
    #[case(
        "ClusterHealthCheck",
        "{livenessChecks: [], notifications: [{name: chat, type: Slak}]}",
        "did you mean `Slack`?"
    )]
    fn a_spec_that_an_api_server_refuses_is_bad_input(
        #[case] kind: &str,
        #[case] spec: &str,
        #[case] message: &str,
    ) {
        says(
            &folder(&object(kind, "x", spec), "- settle").run(&["run", "s.yaml"]).exits(2).stderr,
            &[message],
        );
    }

    #[test]
    fn a_summary_with_neither_a_status_nor_its_profile_is_left_out() {
        let summary = json!({
            "apiVersion": "config.projectsveltos.io/v1beta1",
            "kind": "ClusterSummary",
            "metadata": {"name": "s", "ownerReferences": [{"kind": "ClusterProfile", "name": "gone"}]},
            "spec": {"clusterNamespace": "default", "clusterName": "edge-1"},
        });
        says(
            &play(&summary.to_string(), "- settle").output.exits(0).stdout,
            &["ClusterSummary default/s is left out"],
        );
    }

    #[test]
    fn a_list_under_todays_name_of_the_constraint_is_read_as_the_older_list() {
        let spec = "{classifierLabels: [{key: db, value: ok}], deployedResourceConstraint: [{group: apps, version: v1, kind: StatefulSet}]}";
        let checks = "- expect: [labels: {clusters: edge-1, match: {db: ok}}, labels: {clusters: edge-2, match: {db: null}}]";
        let played =
            play(&object("Classifier", "c", spec), &(inside("edge-1", DATABASE) + "- settle\n" + checks));
        says(&played.output.exits(0).stderr, &["refuses a deployedResourceConstraint that is a list"]);
    }

    #[test]
    fn older_shapes_get_todays_spelling() {
        let scenario = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rules/agent-older-shapes.yaml");
        let warnings = Folder::with(&[]).run(&["run", scenario]).exits(0).stderr;
        let spellings = [
            "write deployedResourceConstraint,",
            "script into evaluateHealth",
            "livenessSourceRef to",
            "use lib.projectsveltos.io/v1beta1",
        ];
        says(&warnings, &spellings);
    }
}

#[test]
fn questions_know_the_kinds() {
    let manifests =
        [POLICIES, CLASSIFIERS, HEALTH, &profile("web", "env: prod", &web("1.0.0", ""))].join("---\n");
    let charts = FLEET.to_owned() + "  - {name: demo/backup, workloads: [{kind: Deployment}]}\n";
    let steps = inside("[edge-1, edge-2]", SERVICES) + &inside("edge-1", DATABASE) + CRASH;
    let folder = Folder::with(&[
        ("s.yaml", &format!("{charts}manifests: [m.yaml]\nsteps:\n{steps}")),
        ("m.yaml", &manifests),
    ]);
    let questions = [
        "get eventtriggers",
        "get eventreports",
        "get classifierreports",
        "get clusterhealthchecks",
        "get healthcheckreports",
        "show resources --cluster edge-1",
        "tree EventTrigger/open-ports",
        "tree Classifier/runs-postgresql",
        "tree ClusterHealthCheck/production",
    ];
    let answer = |question: &str| {
        let arguments: Vec<_> = question.split(' ').chain(["s.yaml"]).collect();
        format!("$ {question}\n{}\n", folder.run(&arguments).exits(0).stdout)
    };
    insta::assert_snapshot!(questions.map(answer).concat());
}

#[test]
#[ignore = "needs helm"]
fn a_reloader_rolls_the_workloads_of_a_chart_once_for_each_edit() {
    let (_, deployment) = RELOADER.split_once("  deployment.yaml: |\n").unwrap();
    let settings =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {level: {{ .Values.level }} } }";
    let with_level = |level| {
        profile(
            "web",
            "env: prod",
            &format!("reloader: true\n{}", web("1.0.0", &format!("values: 'level: {level}'"))),
        )
    };
    let steps = "[apply: info.yaml, settle, apply: debug.yaml, settle, expect: [object: {kind: Reloader, name: web--helm}]]";
    let scenario = format!(
        "fleet: [{{name: edge, labels: {{env: prod}}}}]\ncharts: [{{name: demo/web, path: web}}]\nsteps: {steps}"
    );
    let files = [
        ("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"),
        ("web/templates/settings.yaml", &format!("# The level of logging.\n{settings}")),
        ("web/templates/deployment.yaml", &deployment.trim_start().replace("\n    ", "\n")),
        ("info.yaml", &with_level("info")),
        ("debug.yaml", &with_level("debug")),
        ("s.yaml", &scenario),
    ];
    let played = Folder::with(&files).play("s.yaml", &[]);
    assert_eq!(times(&played, "pod", |pod| pod["status"] == "Deleted").len(), 2, "{}", played.output.stdout);
    says(
        &played.output.exits(0).stdout,
        &["Reloader of ConfigMap apps/settings rolls Deployment apps/proxy"],
    );
}

#[test]
fn the_report_tells_the_chain() {
    insta::assert_snapshot!(
        Folder::with(&[]).run(&["run", "chain-classify-transition-health"]).exits(0).stdout
    );
}

#[rstest]
fn the_built_in_scenarios_hold_on_other_seeds(#[values("2", "3", "4", "5")] seed: &str) {
    let names = "event-per-resource event-other-cluster event-cloud-events classifier-labels health-notifications reloader \
                 profile-of-profiles chain-classify-transition-health";
    Folder::with(&[])
        .run(&["run", "--seed", seed].into_iter().chain(names.split(' ')).collect::<Vec<_>>())
        .exits(0);
}

mod cost {
    use super::*;

    fn work(clusters: usize, manifests: &str, steps: &str) -> u64 {
        let fleet = FLEET.replace("count: 3", &format!("count: {clusters}"));
        let text = format!(
            "{fleet}  - {{name: demo/backup, workloads: [{{kind: Deployment}}]}}\nsteps:\n- apply: {}\n{steps}",
            json!({"manifest": manifests})
        );
        let scenario = Scenario::from_text(&text, &Overrides::default()).unwrap();
        let mut run = Run::new(&scenario);
        run.play();
        assert_eq!(run.report().verdict(), Verdict::Passed);
        let Counters { reconciles, clusters_visited, jobs, .. } = run.counters();
        reconciles + clusters_visited + jobs
    }

    fn everywhere(manifest: &str) -> String {
        inside("{selector: env=prod}", manifest) + "- settle\n"
    }

    #[test]
    fn objects_in_clusters_cost_nothing_without_a_source() {
        let manifests = profile("web", "env: prod", &web("1.0.0", ""));
        let changes = "- settle\n".to_owned() + &everywhere(SERVICES) + &everywhere(DATABASE) + "- wait: 72h";
        assert_eq!(work(20, &manifests, &changes), work(20, &manifests, "- settle"));
    }

    #[rstest]
    #[case::events(POLICIES, everywhere(SERVICES) + "- expect: [object: {kind: NetworkPolicy, name: open-shop}]\n- delete: {kind: EventTrigger, name: open-ports}\n- settle")]
    #[case::classifiers(CLASSIFIERS, everywhere(DATABASE) + "- expect: [release: {name: backup}]")]
    #[case::health(HEALTH, "- settle\n- expect: [notification: {passing: true}]".into())]
    #[case::reloaders(RELOADER, "- settle\n".to_owned() + &everywhere("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: apps}, data: {level: x}}"))]
    fn work_is_linear_in_the_fleet(#[case] manifests: &str, #[case] steps: String) {
        let (small, large) = (work(40, manifests, &steps), work(400, manifests, &steps));
        assert!(large <= small * 12, "{small} operations for 40 clusters, {large} for 400");
    }

    #[test]
    fn a_change_in_one_cluster_costs_the_same_in_any_fleet() {
        let manifests = [POLICIES, HEALTH].join("---\n");
        let change = "- settle\n".to_owned() + &inside("edge-1", SERVICES) + "- settle";
        let extra = |clusters| work(clusters, &manifests, &change) - work(clusters, &manifests, "- settle");
        assert!(
            extra(200).abs_diff(extra(5)) <= 4,
            "{} operations among 5 clusters, {} among 200",
            extra(5),
            extra(200)
        );
    }

    #[test]
    fn an_agent_costs_nothing_while_nothing_changes_or_its_cluster_does_not_answer() {
        let manifests = [POLICIES, CLASSIFIERS, HEALTH].join("---\n");
        let idle_for = |time| {
            work(5, &manifests, &format!("- fault: {{clusters: edge-1, kind: unreachable}}\n- wait: {time}"))
        };
        assert_eq!(idle_for("72h"), idle_for("10m"));
    }
}
