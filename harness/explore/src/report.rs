//! What an exploration found. Its JSON form is a released format.

use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::{Diagnostic, Name, Seed, SveltosVersion};
use fleet_twin_run::Run;
use fleet_twin_timeline::judge::{Group, Verdict};
use serde::Serialize;

use super::faults::Fault;
use super::openings::Openings;
use super::outcome::{Signature, unmet};
use super::shrink::Lead;
use super::{Search, Shard, text};

/// The ways to print an exploration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// For a terminal.
    Text,
    /// For programs.
    Json,
}

/// The seeds of one scenario, grouped by outcome.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Exploration {
    pub(super) name: Name,
    pub(super) passed: bool,
    pub(super) verdict: Verdict,
    pub(super) sveltos: SveltosVersion,
    /// How many this shard played.
    pub(super) seeds: u64,
    pub(super) shard: Shard,
    pub(super) faults: bool,
    /// By verdict, then by how many checks did not pass, then by how many seeds.
    pub(super) outcomes: Vec<Outcome>,
    pub(super) smallest: Option<Smallest>,
    pub(super) notes: Vec<&'static str>,
}

/// Seeds whose runs are alike. The details are those of `seed`, the first of them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Outcome {
    pub seeds: u64,
    pub seed: Seed,
    pub passed: bool,
    pub verdict: Verdict,
    pub cluster_count: usize,
    /// Those that did not pass.
    pub checks: Vec<Check>,
    pub events: Vec<String>,
    pub faults: Vec<String>,
    #[serde(skip)]
    pub problems: Vec<Diagnostic>,
    #[serde(skip)]
    pub lead: Option<Lead>,
}

#[derive(Serialize)]
pub(super) struct Check {
    pub name: String,
    pub verdict: Verdict,
    pub file: String,
    pub line: u32,
    pub actual: Vec<Group>,
}

/// A failure, shrunk.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Smallest {
    /// The scenario that replays it; none if that could not be written.
    pub file: Option<String>,
    pub seed: Seed,
    pub check: String,
    pub cluster_count: usize,
    pub faults: Vec<String>,
    /// False if the search gave up before it had tried to do without each cluster and fault.
    pub minimal: bool,
}

impl Outcome {
    pub fn new(
        signature: &Signature,
        seeds: u64,
        seed: Seed,
        run: &Run<'_>,
        faults: Vec<Fault>,
    ) -> Self {
        let (verdict, unmet) = (signature.verdict(), unmet(run).collect::<Vec<_>>());
        let checks = unmet.iter().map(|(_, outcome)| Check {
            name: outcome.expected.clone(),
            verdict: outcome.verdict,
            file: outcome.origin.file().into(),
            line: outcome.origin.line(),
            actual: outcome.actual.clone(),
        });
        let failed = unmet
            .iter()
            .find(|(_, outcome)| outcome.verdict == Verdict::Failed && verdict == Verdict::Failed);
        Self {
            passed: verdict == Verdict::Passed,
            cluster_count: run.timeline.fleet.managed().count(),
            checks: checks.collect(),
            events: signature
                .happenings
                .iter()
                .map(ToString::to_string)
                .collect(),
            faults: faults.iter().map(ToString::to_string).collect(),
            problems: run
                .problem()
                .into_iter()
                .chain(unmet.iter().filter_map(|(_, it)| it.problem.as_ref()))
                .cloned()
                .collect(),
            lead: failed.map(|(check, outcome)| Lead {
                seed,
                faults,
                check: *check,
                outcome: outcome.clone(),
            }),
            seeds,
            seed,
            verdict,
        }
    }
}

impl Exploration {
    pub(super) fn new(
        scenario: &Scenario,
        search: Search,
        mut verdict: Verdict,
        outcomes: Vec<Outcome>,
        openings: Option<&Openings>,
    ) -> Self {
        let mut notes = Vec::new();
        if openings.is_some_and(Openings::is_empty) {
            notes.push("no step can take a fault; end the scenario with `settle`");
            verdict = verdict.max(Verdict::Unknown);
        }
        Self {
            name: scenario.name.clone(),
            passed: verdict == Verdict::Passed,
            sveltos: scenario.settings.version,
            seeds: search.count(),
            shard: search.shard,
            faults: search.faults,
            smallest: None,
            notes,
            verdict,
            outcomes,
        }
    }

    /// The worst of its seeds' verdicts.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// What is wrong with the scenario on some seeds, as opposed to the fleet.
    pub fn problems(&self) -> std::collections::BTreeSet<&Diagnostic> {
        self.outcomes
            .iter()
            .flat_map(|outcome| &outcome.problems)
            .collect()
    }

    /// The findings as one document.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => text::render(self),
            Format::Json => {
                serde_json::to_string_pretty(self).expect("findings have only text for keys") + "\n"
            }
        }
    }
}
