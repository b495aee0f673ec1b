//! Races that were seen on the real controller. Across seeds, the twin shows each outcome.

use std::collections::BTreeSet;

use fleet_twin_input::scenario::{Overrides, Scenario};
use fleet_twin_model::Seed;
use fleet_twin_run::Run;
use rstest::rstest;
use serde_json::{Value, json};

use crate::fixtures::{FLEET, holding, profile, web};

/// The events of one kind, for each of 100 seeds.
fn across_seeds(version: &str, profiles: &str, steps: &str, kind: &str) -> Vec<Vec<Value>> {
    let text = format!(
        "sveltos: {version}\n{FLEET}steps:\n- apply: {}\n- settle\n{steps}\n- settle",
        json!({"manifest": profiles})
    );
    let play = |seed| {
        let scenario = Scenario::from_text(
            &text,
            &Overrides {
                seed: Some(Seed(seed)),
                ..Overrides::default()
            },
        )
        .unwrap();
        let mut trace = Vec::new();
        let mut run = Run::new(&scenario);
        run.trace_to(&mut trace);
        run.play();
        drop(run);
        let lines = str::from_utf8(&trace)
            .unwrap()
            .lines()
            .filter(|line| line.contains(&format!("\"type\":\"{kind}\"")));
        lines
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    };
    (1..=100).map(play).collect()
}

const SWAP: &str = "- label: {clusters: edge-1, set: {track: new}}";

#[rstest]
#[case::before_the_guard("1.9", "", 3..=20)]
#[case::with_the_guard("1.14", "", 0..=0)]
#[case::with_transition_from("1.16", "transitionFrom: [old]", 0..=0)]
fn a_label_swap_uninstalls_on_some_seeds_only_before_1_10(
    #[case] version: &str,
    #[case] more: &str,
    #[case] seeds: std::ops::RangeInclusive<usize>,
) {
    let profiles = profile("old", "track: old", &web("1.0.0", ""))
        + &profile(
            "new",
            "track: new",
            &format!("{}\n{more}", web("2.0.0", "")),
        );
    let runs = across_seeds(version, &profiles, SWAP, "helm");
    let uninstalling = runs
        .iter()
        .filter(|events| events.iter().any(|event| event["action"] == "uninstall"))
        .count();
    assert!(
        seeds.contains(&uninstalling),
        "{uninstalling} of 100 seeds uninstall"
    );
    assert!(
        runs.iter()
            .all(|events| events.last().unwrap()["version"] == "2.0.0")
    );
}

#[rstest]
#[case::in_quick_succession("- label: {set: {track: new}}".into())]
#[case::half_a_minute_apart((1..=3).map(|n| format!("- label: {{clusters: edge-{n}, set: {{track: new}}}}\n- wait: 30s\n")).collect())]
fn relabelling_into_a_profile_can_exceed_its_max_update(#[case] steps: String) {
    let runs = across_seeds(
        "1.14",
        &profile(
            "new",
            "track: new",
            &format!("maxUpdate: 1\n{}", web("9.0.0", "")),
        ),
        &steps,
        "helm",
    );
    let hit = |events: &Vec<Value>| {
        events
            .iter()
            .map(|event| event["cluster"].to_string())
            .collect::<BTreeSet<_>>()
            .len()
    };
    let outcomes: BTreeSet<usize> = runs.iter().map(hit).collect();
    assert!(outcomes.is_superset(&[1, 2].into()), "{outcomes:?}");
}

#[test]
fn a_swapped_raw_object_is_gone_for_a_moment_or_for_one_poll() {
    let side = |name: &str| {
        let shared =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shared"}});
        profile(
            name,
            &format!("track: {name}"),
            &format!("policyRefs: [{{kind: ConfigMap, name: {name}}}]"),
        ) + &holding(name, &shared.to_string())
    };
    let gap = |events: &Vec<Value>| {
        let [.., deleted, created] = &events[..] else {
            panic!("{events:?}")
        };
        assert_eq!(
            (&deleted["action"], &created["action"]),
            (&json!("delete"), &json!("create"))
        );
        ((created["t"].as_f64().unwrap() - deleted["t"].as_f64().unwrap()) / 10.0).round() as u32
            * 10
    };
    let gaps: BTreeSet<u32> = across_seeds("1.14", &(side("old") + &side("new")), SWAP, "object")
        .iter()
        .map(gap)
        .collect();
    assert_eq!(gaps, [0, 10].into());
}
