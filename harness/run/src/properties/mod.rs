//! Properties that hold for any fleet, profiles and edits, whether results come promptly or late and out of order.

mod delayed_backend;
mod generate;

use std::collections::BTreeMap;

use fleet_twin_input::scenario::{Overrides, Scenario};
use fleet_twin_model::Strategy as EngineStrategy;
use fleet_twin_model::api::{SecretVisibility, items};
use fleet_twin_timeline::report::{Format, Report, render_reports};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use self::delayed_backend::DelayedBackend;
use self::generate::{Case, MAX_UPDATE, case};
use crate::Run;

struct Played {
    trace: String,
    state: Value,
    report: String,
}

impl Played {
    fn events(&self) -> impl Iterator<Item = Value> {
        self.trace
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
    }

    fn settled(&self) -> Value {
        self.events()
            .find(|event| event["type"] == "settled")
            .unwrap()["outcome"]
            .take()
    }
}

fn scenario(case: &Case, last: &[Value]) -> Scenario {
    Scenario::from_text(&case.text(last), &Overrides::default()).unwrap()
}

fn settling(case: &Case) -> Scenario {
    let checks = json!([
        {"summary": {"profile": "p0", "status": "Provisioned"}},
        {"object": {"kind": "Deployment", "namespace": "apps", "name": "web", "match": {"status": {"readyReplicas": 2}}}},
    ]);
    scenario(
        case,
        &[
            json!({"eventually": {"within": "30s", "checks": checks}}),
            json!("settle"),
            json!({"expect": checks}),
        ],
    )
}

fn play(scenario: &Scenario, delays_results: bool, traced: bool) -> Played {
    let mut trace = Vec::new();
    let mut state = Vec::new();
    let mut run = if delays_results {
        Run::with_backend(
            scenario,
            Box::new(DelayedBackend::new(crate::twin::simulation(scenario))),
        )
    } else {
        Run::new(scenario)
    };
    if traced {
        run.trace_to(&mut trace);
    }
    // A literal poller is never at rest, so a closing `settle` would not end.
    let is_literal = scenario.settings.strategy == EngineStrategy::Literal;
    let mut moves = 0;
    while run.step() && (!is_literal || run.has_steps_left()) {
        moves += 1;
        assert!(moves < 1_000_000, "the run does not end");
    }
    run.close_trace().unwrap();
    run.write_state(&mut state, SecretVisibility::Masked)
        .unwrap();
    let report = run.report();
    assert_eq!(report.problems().next(), None);
    drop(run);
    Played {
        trace: String::from_utf8(trace).unwrap(),
        state: serde_json::from_slice(&state).unwrap(),
        report: json_of(report),
    }
}

/// The lines of the trace before the step with this index begins, without the verdicts.
fn events_before_step(played: &Played, index: usize) -> String {
    let index = format!("\"index\":{index}}}");
    let lines: Vec<&str> = played
        .trace
        .lines()
        .take_while(|line| !(line.contains("\"stepStarted\"") && line.contains(&index)))
        .filter(|line| !line.contains("\"type\":\"check\""))
        .collect();
    lines.join("\n")
}

fn json_of(report: Report) -> String {
    render_reports(&[report], Format::Json)
}

/// The first line in which two texts differ, which reads better than both texts whole.
fn difference<'a>(a: &'a str, b: &'a str) -> Option<(&'a str, &'a str)> {
    a.lines()
        .chain(["the end"])
        .zip(b.lines().chain(["the end"]))
        .find(|(a, b)| a != b)
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for a longer search.
fn config() -> ProptestConfig {
    let asked = ProptestConfig {
        failure_persistence: None,
        max_shrink_iters: 300,
        ..ProptestConfig::default()
    };
    if std::env::var_os("PROPTEST_CASES").is_some() {
        asked
    } else {
        ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            ..asked
        }
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_release_has_one_owner(case in case(), delays_results: bool) {
        let played = play(&settling(&case), delays_results, true);
        let mut managers: BTreeMap<(String, String), Vec<&Value>> = BTreeMap::new();
        let live = |object: &&Value| {
            object["kind"] == "ClusterSummary" && object["metadata"]["deletionTimestamp"].is_null()
        };
        for summary in items(&played.state["management"]).filter(live) {
            let entries = items(&summary["status"]["helmReleaseSummaries"]);
            for entry in entries.filter(|entry| entry["status"] == "Managing") {
                let key = (summary["spec"]["clusterName"].to_string(), entry["releaseName"].to_string());
                managers.entry(key).or_default().push(&summary["metadata"]["name"]);
            }
        }
        prop_assert!(managers.values().all(|names| names.len() == 1), "{managers:?}");
    }

    #[test]
    fn no_more_slots_are_taken_than_max_update_allows(
        case in case().prop_map(Case::always_writable),
        delays_results: bool,
    ) {
        let mut taken = [0_usize; MAX_UPDATE.len()];
        for event in play(&settling(&case), delays_results, true).events().filter(|event| event["type"] == "slot") {
            let profile: usize = event["profile"].as_str().unwrap()[1..].parse().unwrap();
            taken[profile] = if event["taken"] == true { taken[profile] + 1 } else { taken[profile] - 1 };
            prop_assert!(Some(taken[profile]) <= MAX_UPDATE[profile], "{event}");
        }
    }

    #[test]
    fn the_same_seed_gives_the_same_trace(case in case(), delays_results: bool) {
        let first = play(&settling(&case), delays_results, true);
        let second = play(&settling(&case), delays_results, true);
        prop_assert_eq!(difference(&first.trace, &second.trace), None);
    }

    #[test]
    fn a_converged_fleet_stays_put(case in case(), delays_results: bool) {
        let steps = [json!("settle"), json!({"wait": "1h"}), json!("restart"), json!({"wait": "1h"})];
        let played = play(&scenario(&case, &steps), delays_results, true);
        let after = played.events().skip_while(|event| event["type"] != "settled");
        let writes = ["helm", "object", "pod", "summary", "summaryDeleted"];
        let mut changes = after.filter(|event| writes.iter().any(|kind| event["type"] == *kind));
        if played.settled() == "converged" {
            prop_assert_eq!(changes.next(), None);
        }
    }

    #[test]
    fn computed_polls_and_indexes_agree_with_literal_polls_and_scans(case in case(), delays_results: bool) {
        let indexed = scenario(&case, &[json!({"wait": "6m"})]);
        let steps = indexed.steps.len();
        let mut literal = indexed.clone();
        literal.settings.strategy = EngineStrategy::Literal;
        let indexed = events_before_step(&play(&indexed, delays_results, true), steps);
        let literal = events_before_step(&play(&literal, delays_results, true), steps);
        prop_assert_eq!(difference(&indexed, &literal), None);
    }

    #[test]
    fn tracing_changes_no_outcome(case in case(), delays_results: bool) {
        let traced = play(&settling(&case), delays_results, true);
        let untraced = play(&settling(&case), delays_results, false);
        prop_assert_eq!(difference(&traced.report, &untraced.report), None);
        prop_assert_eq!(traced.state, untraced.state);
    }

    #[test]
    fn the_trace_alone_gives_the_same_report(case in case(), delays_results: bool) {
        let scenario = settling(&case);
        let played = play(&scenario, delays_results, true);
        let replayed = json_of(Report::from_trace(&scenario, "trace", played.trace.as_bytes()).unwrap());
        prop_assert_eq!(difference(&played.report, &replayed), None);
    }
}
