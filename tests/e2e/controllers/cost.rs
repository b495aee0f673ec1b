//! How the work of the agent and its controllers grows.

use super::*;
use crate::growth::work_of;

pub fn work(clusters: usize, manifests: &str, steps: &str) -> u64 {
    let fleet = fleet_of(clusters);
    work_of(&format!(
        "{fleet}  - {{name: demo/backup, workloads: [{{kind: Deployment}}]}}\n\
         steps:\n- apply: {}\n{steps}\n- expect: [nodes: {{ready: true}}]",
        json!({"manifest": manifests})
    ))
}

fn everywhere(manifest: &str) -> String {
    apply_in_clusters("{selector: env=prod}", manifest) + "- settle\n"
}

#[test]
fn objects_in_clusters_cost_nothing_without_a_source() {
    let manifests = profile("web", "env: prod", &web("1.0.0", ""));
    let changes =
        "- settle\n".to_owned() + &everywhere(SERVICES) + &everywhere(DATABASE) + "- wait: 72h";
    assert_eq!(
        work(20, &manifests, &changes),
        work(20, &manifests, "- settle")
    );
}

#[rstest]
#[case::events(POLICIES, everywhere(SERVICES) + "- expect: [object: {kind: NetworkPolicy, name: open-shop}]\n- delete: {kind: EventTrigger, name: open-ports}\n- settle")]
#[case::classifiers(CLASSIFIERS, everywhere(DATABASE) + "- expect: [release: {name: backup}]")]
#[case::health(HEALTH, "- settle\n- expect: [notification: {passing: true}]".into())]
#[case::reloaders(RELOADER, "- settle\n".to_owned() + &everywhere("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: apps}, data: {level: x}}"))]
fn work_is_linear_in_the_fleet(#[case] manifests: &str, #[case] steps: String) {
    let small = work(40, manifests, &steps);
    let large = work(400, manifests, &steps);
    assert!(
        large <= small * 12,
        "{small} operations for 40 clusters, {large} for 400"
    );
}

#[test]
fn a_change_in_one_cluster_costs_the_same_in_any_fleet() {
    let manifests = [POLICIES, HEALTH].join("---\n");
    let change = "- settle\n".to_owned() + &apply_in_clusters("edge-1", SERVICES) + "- settle";
    let extra =
        |clusters| work(clusters, &manifests, &change) - work(clusters, &manifests, "- settle");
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
        work(
            5,
            &manifests,
            &format!("- fault: {{clusters: edge-1, kind: unreachable}}\n- wait: {time}"),
        )
    };
    assert_eq!(idle_for("72h"), idle_for("10m"));
}
