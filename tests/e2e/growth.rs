//! How work grows, by counts of operations rather than by the clock.

use fleet_twin_engine::Counters;
use fleet_twin_input::scenario::{Overrides, Scenario};
use fleet_twin_run::Run;
use fleet_twin_timeline::judge::Verdict;
use serde_json::json;

use crate::fixtures::{fleet_of, profile, web};

fn work(clusters: usize, spec: &str, steps: &str) -> u64 {
    let manifest = json!({"manifest": profile("web", "env: prod", spec)});
    let text = format!("{}steps:\n- apply: {manifest}\n{steps}", fleet_of(clusters));
    work_of(&text)
}

/// Counts the operations that a scenario takes. The scenario must pass.
pub fn work_of(text: &str) -> u64 {
    let scenario = Scenario::from_text(text, &Overrides::default()).unwrap();
    let mut run = Run::new(&scenario);
    run.play();
    assert_eq!(run.report().verdict(), Verdict::Passed);
    let Counters {
        reconciles,
        clusters_visited,
        jobs,
    } = run.counters();
    reconciles + clusters_visited + jobs
}

const CONVERGE: &str = "- settle\n- expect: [summary: {profile: web, status: Provisioned}]\n";

#[test]
fn a_rollout_of_one_cluster_at_a_time_is_linear_in_the_fleet() {
    let spec = format!("maxUpdate: 1\n{}", web("1.0.0", ""));
    let small = work(100, &spec, CONVERGE);
    let large = work(1000, &spec, CONVERGE);
    assert!(
        large <= small * 11,
        "{small} operations for 100 clusters, {large} for 1000"
    );
}

#[test]
fn waiting_for_a_worker_costs_nothing() {
    let small = work(100, &web("1.0.0", ""), CONVERGE);
    let large = work(1000, &web("1.0.0", ""), CONVERGE);
    assert!(
        large <= small * 13,
        "{small} operations for 100 clusters, {large} for 1000"
    );
}

#[test]
fn relabelling_one_cluster_costs_the_same_in_any_fleet() {
    let relabel = format!("{CONVERGE}- label: {{clusters: edge-1, remove: [env]}}\n- settle");
    let extra = |clusters| {
        work(clusters, &web("1.0.0", ""), &relabel) - work(clusters, &web("1.0.0", ""), CONVERGE)
    };
    assert_eq!(extra(500), extra(5));
}

#[test]
fn a_blocked_fleet_costs_nothing_however_long_it_waits() {
    let spec = format!("maxUpdate: 5\n{}", web("9.0.0", ""));
    let blocked_for = |time| {
        work(
            20,
            &spec,
            &format!("- wait: {time}\n- settle: {{stuck: [web]}}"),
        )
    };
    assert_eq!(blocked_for("72h"), blocked_for("1h"));
}
