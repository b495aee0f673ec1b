//! What holds for any fleet, profiles and edits, whether results come promptly or late and out of order.

mod generate;
mod laggard;

use std::collections::BTreeMap;

use fleet_twin_input::scenario::{Overrides, Scenario};
use fleet_twin_model::Strategy as EngineStrategy;
use fleet_twin_model::api::{Secrets, items};
use fleet_twin_sim::Sim;
use fleet_twin_timeline::report::{Format, Report, render_reports};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use self::generate::{Case, SLOTS, case};
use self::laggard::Laggard;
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

fn play(scenario: &Scenario, lags: bool, traced: bool) -> Played {
    let (mut trace, mut state) = (Vec::new(), Vec::new());
    let mut run = if lags {
        Run::on(scenario, Box::new(Laggard::new(Sim::new(scenario))))
    } else {
        Run::new(scenario)
    };
    if traced {
        run.trace_to(&mut trace);
    }
    // A literal poller is never at rest, so a closing `settle` would not end.
    let is_literal = scenario.settings.strategy == EngineStrategy::Literal;
    let mut has_ended = || !run.step() || (is_literal && !run.has_steps_left());
    assert!((0..1_000_000).any(|_| has_ended()), "the run does not end");
    run.close_trace().unwrap();
    run.write_state(&mut state, Secrets::Masked).unwrap();
    let report = run.report();
    assert_eq!(report.problems().next(), None);
    drop(run);
    Played {
        trace: String::from_utf8(trace).unwrap(),
        state: serde_json::from_slice(&state).unwrap(),
        report: json_of(report),
    }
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
    fn a_release_has_one_owner(case in case(), lags: bool) {
        let played = play(&settling(&case), lags, true);
        let mut managers: BTreeMap<(String, String), Vec<&Value>> = BTreeMap::new();
        let live = |object: &&Value| object["kind"] == "ClusterSummary" && object["metadata"]["deletionTimestamp"].is_null();
        for summary in items(&played.state["management"]).filter(live) {
            for entry in items(&summary["status"]["helmReleaseSummaries"]).filter(|entry| entry["status"] == "Managing") {
                let key = (summary["spec"]["clusterName"].to_string(), entry["releaseName"].to_string());
                managers.entry(key).or_default().push(&summary["metadata"]["name"]);
            }
        }
        prop_assert!(managers.values().all(|names| names.len() == 1), "{managers:?}");
    }

    #[test]
    fn no_more_slots_are_taken_than_max_update_allows(case in case().prop_map(Case::always_writable), lags: bool) {
        let mut taken = [0_usize; SLOTS.len()];
        for event in play(&settling(&case), lags, true).events().filter(|event| event["type"] == "slot") {
            let profile: usize = event["profile"].as_str().unwrap()[1..].parse().unwrap();
            taken[profile] = if event["taken"] == true { taken[profile] + 1 } else { taken[profile] - 1 };
            prop_assert!(Some(taken[profile]) <= SLOTS[profile], "{event}");
        }
    }

    #[test]
    fn the_same_seed_gives_the_same_trace(case in case(), lags: bool) {
        let (first, second) = (play(&settling(&case), lags, true), play(&settling(&case), lags, true));
        prop_assert_eq!(difference(&first.trace, &second.trace), None);
    }

    #[test]
    fn a_converged_fleet_stays_put(case in case(), lags: bool) {
        let played = play(&scenario(&case, &[json!("settle"), json!({"wait": "1h"}), json!("restart"), json!({"wait": "1h"})]), lags, true);
        let after = played.events().skip_while(|event| event["type"] != "settled");
        let mut changes = after.filter(|event| ["helm", "object", "pod", "summary", "summaryDeleted"].iter().any(|kind| event["type"] == *kind));
        prop_assert_eq!(changes.next().filter(|_| played.settled() == "converged"), None);
    }

    #[test]
    fn computed_polls_and_indexes_agree_with_literal_polls_and_scans(case in case(), lags: bool) {
        let indexed = scenario(&case, &[json!({"wait": "6m"})]);
        let steps = indexed.steps.len();
        let mut literal = indexed.clone();
        literal.settings.strategy = EngineStrategy::Literal;
        let (indexed, literal) = (play(&indexed, lags, true), play(&literal, lags, true));
        let is_of_a_step = |line: &&str| !line.contains("\"stepStarted\"") || !line.contains(&format!("\"index\":{steps}}}"));
        let timeline = |played: &Played| played.trace.lines().take_while(is_of_a_step).filter(|line| !line.contains("\"type\":\"check\"")).collect::<Vec<_>>().join("\n");
        let (indexed, literal) = (timeline(&indexed), timeline(&literal));
        prop_assert_eq!(difference(&indexed, &literal), None);
    }

    #[test]
    fn passing_over_instants_of_mere_churn_changes_nothing(case in case()) {
        let (scenario, mut trace) = (settling(&case), Vec::new());
        let mut run = Run::new(&scenario);
        run.trace_to(&mut trace);
        run.play();
        run.close_trace().unwrap();
        drop(run);
        let (stepped, trace) = (play(&scenario, false, true), String::from_utf8(trace).unwrap());
        prop_assert_eq!(difference(&stepped.trace, &trace), None);
    }

    #[test]
    fn tracing_changes_no_outcome(case in case(), lags: bool) {
        let (traced, untraced) = (play(&settling(&case), lags, true), play(&settling(&case), lags, false));
        prop_assert_eq!(difference(&traced.report, &untraced.report), None);
        prop_assert_eq!(traced.state, untraced.state);
    }

    #[test]
    fn the_trace_alone_gives_the_same_report(case in case(), lags: bool) {
        let scenario = settling(&case);
        let played = play(&scenario, lags, true);
        let replayed = json_of(Report::from_trace(&scenario, "trace", played.trace.as_bytes()).unwrap());
        prop_assert_eq!(difference(&played.report, &replayed), None);
    }
}
