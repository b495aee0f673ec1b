//! The result of an exploration. Its JSON form is a released format.

use std::collections::BTreeSet;

use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::{Diagnostic, Name, Seed, SveltosVersion};
use fleet_twin_run::Run;
use fleet_twin_timeline::judge::{Group, Verdict};
use serde::Serialize;

use super::faults::Fault;
use super::injection_points::InjectionPoints;
use super::outcome::{Signature, unmet_checks};
use super::shrink::FailingSeed;
use super::{Search, Shard, text};

/// The ways to print an exploration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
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
    /// The number of seeds that this shard played.
    pub(super) seeds: u64,
    pub(super) shard: Shard,
    pub(super) faults: bool,
    /// The outcomes, sorted by verdict, then by how many checks did not pass, then by how many seeds had them.
    pub(super) outcomes: Vec<Outcome>,
    pub(super) smallest: Option<ShrunkFailure>,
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
    /// The checks that did not pass.
    pub checks: Vec<UnmetCheck>,
    pub events: Vec<String>,
    pub faults: Vec<String>,
    #[serde(skip)]
    pub problems: Vec<Diagnostic>,
    #[serde(skip)]
    pub failure: Option<FailingSeed>,
}

#[derive(Serialize)]
pub(super) struct UnmetCheck {
    pub name: String,
    pub verdict: Verdict,
    pub file: String,
    pub line: u32,
    pub actual: Vec<Group>,
}

/// The smallest scenario found that still fails.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ShrunkFailure {
    /// The path of the scenario that replays the failure, or `None` if it could not be written.
    pub file: Option<String>,
    pub seed: Seed,
    pub check: String,
    pub cluster_count: usize,
    pub faults: Vec<String>,
    /// This is false if the search gave up before it had tried to do without each cluster and fault.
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
        let verdict = signature.verdict();
        let unmet = unmet_checks(run);
        let checks = unmet.iter().map(|(_, outcome)| UnmetCheck {
            name: outcome.expected.clone(),
            verdict: outcome.verdict,
            file: outcome.origin.file().into(),
            line: outcome.origin.line(),
            actual: outcome.actual.clone(),
        });
        let failed = if verdict == Verdict::Failed {
            unmet
                .iter()
                .find(|(_, outcome)| outcome.verdict == Verdict::Failed)
        } else {
            None
        };
        Self {
            passed: verdict == Verdict::Passed,
            cluster_count: run.timeline.fleet.managed().count(),
            checks: checks.collect(),
            events: signature.facts.iter().map(ToString::to_string).collect(),
            faults: faults.iter().map(ToString::to_string).collect(),
            problems: run
                .error()
                .into_iter()
                .chain(
                    unmet
                        .iter()
                        .filter_map(|(_, outcome)| outcome.problem.as_ref()),
                )
                .cloned()
                .collect(),
            failure: failed.map(|(check, outcome)| FailingSeed {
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
        injection_points: Option<&InjectionPoints>,
    ) -> Self {
        let mut notes = Vec::new();
        if injection_points.is_some_and(InjectionPoints::is_empty) {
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

    /// The errors of the scenario itself on some seeds, as opposed to failures of the fleet.
    pub fn problems(&self) -> BTreeSet<&Diagnostic> {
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
