//! RoleRequests, and profiles that deploy with a tenant's rights.

use rstest::rstest;
use serde_json::json;

use crate::fixtures::{FLEET, fleet_of, holding, profile, sveltos_cluster, web};
use crate::growth::work_of;
use crate::program::{Folder, Output, run_text};

const ALL: &str = "{apiGroups: ['*'], resources: ['*'], verbs: ['*']}";
const RAW: &str = "policyRefs: [{kind: ConfigMap, namespace: default, name: content}]";

fn role(kind: &str, rules: &str) -> String {
    format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: {kind}, metadata: {{name: own, namespace: apps}}, rules: [{rules}]}}"
    )
}

fn request(name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: lib.projectsveltos.io/v1beta1\nkind: RoleRequest\nmetadata: {{name: {name}}}\n\
         spec: {{clusterSelector: {{matchLabels: {{env: prod}}}}, {spec}}}\n"
    )
}

fn granted(name: &str, source: &str) -> String {
    request(
        name,
        &format!(
            "serviceAccountNamespace: team, serviceAccountName: admin, roleRefs: [{{kind: ConfigMap, name: {source}}}]"
        ),
    )
}

fn tenant(spec: &str) -> String {
    let labels = "projectsveltos.io/serviceaccount-namespace: team, projectsveltos.io/serviceaccount-name: admin";
    profile("web", "env: prod", spec).replace(
        "name: web}\nspec",
        &format!("name: web, labels: {{{labels}}}}}\nspec"),
    ) + &holding(
        "content",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: apps}}",
    )
}

fn run(manifests: &str, steps: &str) -> Output {
    run_text(
        &format!("{FLEET}manifests: [profiles.yaml]\nsteps:\n- settle\n{steps}"),
        manifests,
        &[],
    )
}

fn has_role(clusters: &str, present: bool) -> String {
    format!(
        "- expect: [object: {{clusters: {clusters}, kind: Role, namespace: apps, name: own, absent: {}}}]\n",
        !present
    )
}

fn with_all_rights() -> String {
    granted("team", "roles") + &holding("roles", &role("Role", ALL))
}

#[rstest]
#[case("Role", ALL, RAW, "")]
#[case("ClusterRole", ALL, RAW, "")]
#[case(
    "Role",
    "{apiGroups: [''], resources: [configmaps, namespaces], verbs: [get, create, patch]}",
    RAW,
    ""
)]
#[case(
    "Role",
    "{apiGroups: [''], resources: [configmaps, namespaces], verbs: [get, patch]}",
    RAW,
    "cannot create resource \"configmaps\""
)]
#[case(
    "Role",
    "{apiGroups: [''], resources: [configmaps], verbs: ['*']}",
    RAW,
    "cannot get resource \"namespaces\""
)]
#[case("Role", "{apiGroups: [''], resources: [configmaps], verbs: ['*']}", &RAW.replace("}]", ", skipNamespaceCreation: true}]"), "")]
#[case("Role", "{apiGroups: [apps], resources: ['*'], verbs: ['*']}", &web("1.0.0", ""), "cannot list resource \"secrets\"")]
#[case("Role", ALL, &web("1.0.0", "").replace("Namespace: apps", "Namespace: other"), "in the namespace \"other\"")]
#[case("Role", ALL, &format!("{RAW}\nvalidateHealths: [{{name: nodes, featureID: Resources, kind: Node}}]"), "cannot list resource \"nodes\"")]
fn a_tenant_deploys_as_far_as_its_roles_go(
    #[case] kind: &str,
    #[case] rules: &str,
    #[case] spec: &str,
    #[case] refusal: &str,
) {
    let manifests =
        granted("team", "roles") + &holding("roles", &role(kind, rules)) + &tenant(spec);
    let status = if refusal.is_empty() {
        "Provisioned"
    } else {
        "Failed"
    };
    run(
        &manifests,
        &format!(
            "- expect: [summary: {}]",
            json!({"profile": "web", "status": status, "message": refusal})
        ),
    )
    .exits(0);
}

#[test]
fn a_tenant_fails_until_it_has_a_request_and_follows_an_edit_of_its_roles() {
    let steps = format!(
        "- expect: [summary: {{profile: web, status: Failed, message: no RoleRequest}}]\n- apply: {}\n- settle\n\
         - expect: [summary: {{profile: web, status: Failed, message: forbidden}}]\n- apply: {}\n- settle\n\
         - expect: [summary: {{profile: web, status: Provisioned}}]",
        json!({"manifest": granted("team", "roles")}),
        json!({"manifest": holding("roles", &role("Role", ALL))}),
    );
    run(&tenant(RAW), &steps).exits(0);
}

#[test]
fn a_chart_that_outruns_the_rights_gives_no_verdict() {
    let rules = "{apiGroups: [''], resources: [secrets], verbs: ['*']}";
    let manifests = granted("team", "roles")
        + &holding("roles", &role("Role", rules))
        + &tenant(&web("1.0.0", ""));
    assert!(
        run(&manifests, "- expect: [release: {name: apps/web}]")
            .exits(3)
            .stdout
            .contains("cannot get resource \"deployments\"")
    );
}

#[test]
fn a_question_without_the_request_does_not_know_the_rights() {
    let cluster = sveltos_cluster("a", "env: prod");
    let output = Folder::with(&[("m.yaml", &(tenant(RAW) + &cluster))]).run(&[
        "get",
        "clustersummaries",
        "-f",
        "m.yaml",
    ]);
    assert!(
        output.stderr.contains("the rights of tenant team/admin"),
        "{}",
        output.stderr
    );
}

#[test]
fn what_two_requests_share_goes_with_the_last() {
    let delete = |name: &str| format!("- delete: {{kind: RoleRequest, name: {name}}}\n- settle\n");
    let steps = [
        delete("team"),
        has_role("edge-1", true),
        delete("again"),
        has_role("edge-1", false),
    ];
    run(
        &(with_all_rights() + &granted("again", "roles")),
        &steps.concat(),
    )
    .exits(0);
}

#[test]
fn one_role_from_two_sources_is_a_conflict() {
    let manifests =
        with_all_rights() + &granted("other", "more") + &holding("more", &role("Role", ""));
    assert!(
        run(&manifests, "")
            .exits(1)
            .stdout
            .contains("conflict: Role apps/own is deployed because of ConfigMap default/more")
    );
}

#[test]
fn a_paused_cluster_gets_nothing_and_loses_nothing() {
    let pause = |cluster: &str, paused: bool| {
        format!(
            "- patch: {{kind: SveltosCluster, name: {cluster}, merge: {{spec: {{paused: {paused}}}}}}}\n- settle\n"
        )
    };
    let steps = [
        pause("edge-1", true),
        format!(
            "- apply: {}\n- settle\n",
            json!({"manifest": with_all_rights()})
        ),
        has_role("edge-1", false),
        pause("edge-1", false),
        has_role("edge-1", true),
        pause("edge-2", true),
        "- delete: {kind: RoleRequest, name: team}\n- settle\n".into(),
        pause("edge-2", false),
        has_role("edge-1", false),
        has_role("edge-2", true),
    ];
    run(&holding("unrelated", ""), &steps.concat()).exits(0);
}

#[rstest]
#[case("- fault: {kind: unreachable}\n", "- wait: 1h\n- heal: {}\n")]
#[case("", "- wait: 30ms\n- restart\n")]
fn the_roles_arrive_after_an_outage_or_a_restart(#[case] before: &str, #[case] after: &str) {
    let steps = format!(
        "{before}- apply: {}\n{after}- settle\n{}",
        json!({"manifest": with_all_rights()}),
        has_role("[edge-1, edge-3]", true)
    );
    run(&holding("unrelated", ""), &steps).exits(0);
}

#[test]
fn a_reference_may_be_a_template_over_the_cluster() {
    let manifests = granted("team", "'roles-{{ .Cluster.metadata.name }}'")
        + &holding("roles-edge-2", &role("Role", ALL));
    run(
        &manifests,
        &(has_role("edge-1", false) + &has_role("edge-2", true)),
    )
    .exits(0);
}

#[test]
fn the_old_spelling_does_what_its_page_says_with_warnings() {
    let manifests = request(
        "team",
        "admin: lead, roleRefs: [{kind: Role, namespace: apps, name: own}]",
    ) + "---\n"
        + &role("Role", ALL);
    let steps = [
        has_role("edge-1", true),
        "- label: {clusters: edge-1, remove: [env]}\n- settle\n".into(),
        has_role("edge-1", false),
    ];
    let warnings = run(&manifests, &steps.concat()).exits(0).stderr;
    assert!(
        warnings.contains("serviceAccountName: lead")
            && warnings.contains("write `kind: ConfigMap`"),
        "{warnings}"
    );
}

#[test]
fn a_request_needs_its_account() {
    assert!(
        run(&request("team", "serviceAccountName: a"), "")
            .exits(2)
            .stderr
            .contains("spec.serviceAccountNamespace is missing")
    );
}

#[test]
fn the_questions_know_a_request() {
    let scenario = format!("{FLEET}manifests: [m.yaml]\nsteps: [settle]");
    let folder = Folder::with(&[("s.yaml", &scenario), ("m.yaml", &with_all_rights())]);
    let ask = |question: &[&str]| {
        folder
            .run(&[question, &["-f", "s.yaml"]].concat())
            .exits(0)
            .stdout
    };
    let answers = [
        ask(&["get", "rolerequests"]),
        ask(&["show", "admin-rbac", "--cluster", "edge-2"]),
        ask(&["show", "admin-rbac", "--serviceAccountName", "nobody"]),
        ask(&["tree", "RoleRequest/team"]),
        ask(&["get", "secrets"]),
    ];
    insta::assert_snapshot!(answers.join("\n"));
}

#[test]
fn requests_are_linear_in_the_fleet() {
    let work = |clusters: usize| {
        let fleet = fleet_of(clusters);
        work_of(&format!(
            "{fleet}steps: [apply: {}, settle, wait: 72h, expect: [object: {{kind: Role, name: own}}]]",
            json!({"manifest": with_all_rights()})
        ))
    };
    let small = work(30);
    let large = work(300);
    assert!(
        large <= small * 11,
        "{small} operations for 30 clusters, {large} for 300"
    );
}

fn binding(kind: &str, name: &str) -> String {
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name});
    let metadata = json!({"name": "more", "namespace": "apps"});
    json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": metadata, "roleRef": role}).to_string()
}

fn reader_of(resource: &str) -> String {
    role(
        "Role",
        &format!("{{apiGroups: [''], resources: [{resource}], verbs: [get]}}"),
    )
    .replace("own", "more")
}

#[rstest]
#[case("", reader_of("namespaces"), true)]
#[case("", reader_of("namespaces, secrets"), false)]
#[case("escalate", reader_of("secrets"), true)]
#[case("", binding("Role", "own"), true)]
#[case("", binding("ClusterRole", "cluster-admin"), false)]
#[case("bind", binding("ClusterRole", "cluster-admin"), true)]
fn a_tenant_cannot_grant_what_it_lacks(
    #[case] verb: &str,
    #[case] content: String,
    #[case] is_allowed: bool,
) {
    let rules = format!(
        "{{apiGroups: [''], resources: [namespaces], verbs: [get]}}, \
         {{apiGroups: [rbac.authorization.k8s.io], resources: ['*'], verbs: [get, create, patch, {verb}]}}"
    );
    let profile = tenant(&RAW.replace("content", "grant")) + &holding("grant", &content);
    let wanted = if is_allowed {
        "status: Provisioned"
    } else {
        "status: Failed, message: not currently held"
    };
    let manifests = granted("team", "roles") + &holding("roles", &role("Role", &rules)) + &profile;
    run(
        &manifests,
        &format!("- expect: [summary: {{profile: web, {wanted}}}]"),
    )
    .exits(0);
}
