//! The twin against what a real Sveltos did on the same scenarios. `docs/fidelity.md` has the method.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::{Captures, Regex};
use rstest::rstest;
use serde_json::Value;

use crate::facts::facts;
use crate::fixtures::files_in;
use crate::program::Folder;

/// Returns every permutation of the numbers from 1 to `count`.
fn orders(count: usize) -> Vec<Vec<usize>> {
    (1..=count).fold(vec![Vec::new()], |shorter, next| {
        let placed = |order: &Vec<usize>, at: usize| [&order[..at], &[next], &order[at..]].concat();
        shorter
            .iter()
            .flat_map(|order| (0..next).map(move |at| placed(order, at)))
            .collect()
    })
}

/// The fewest differences under any renumbering of the clusters, since a rollout picks them at random.
fn differences(path: &Path, seed: &str) -> Vec<String> {
    let scenario: Value = serde_yaml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    let recorded: BTreeSet<String> = std::fs::read_to_string(path.with_extension("facts"))
        .unwrap()
        .lines()
        .map(String::from)
        .collect();
    let played = Folder::with(&[]).play(path.to_str().unwrap(), &["--seed", seed]);
    // Many recordings end in a failure, and have no check that expects it.
    assert!(
        played.output.status <= 1,
        "{}{}",
        played.output.stdout,
        played.output.stderr
    );
    let found = facts(&scenario, &played);
    let numbered = Regex::new(r"edge-(\d)").unwrap();
    let under = |order: Vec<usize>| {
        let rename = |number: &Captures<'_>| {
            format!("edge-{}", order[number[1].parse::<usize>().unwrap() - 1])
        };
        let found: BTreeSet<String> = found
            .iter()
            .map(|fact| numbered.replace_all(fact, rename).into_owned())
            .collect();
        let missing = recorded
            .difference(&found)
            .map(|fact| format!("Sveltos: {fact}"));
        missing
            .chain(
                found
                    .difference(&recorded)
                    .map(|fact| format!("twin: {fact}")),
            )
            .collect::<Vec<_>>()
    };
    orders(scenario["fleet"][0]["count"].as_u64().unwrap_or(0) as usize)
        .into_iter()
        .map(under)
        .min_by_key(Vec::len)
        .unwrap()
}

#[rstest]
fn the_twin_does_what_sveltos_did(
    #[values("core", "content")] set: &str,
    #[values("1", "2", "3")] seed: &str,
) {
    let compared = files_in(&format!("tests/recordings/{set}"))
        .into_iter()
        .map(|path| (differences(&path, seed), path));
    let differing: Vec<(Vec<String>, PathBuf)> = compared
        .filter(|(differences, _)| !differences.is_empty())
        .collect();
    assert!(differing.is_empty(), "{differing:#?}");
}
