//! The check that every run gets: the fleet must not end in a failure that no check expects and no fault explains.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::Name;
use fleet_twin_model::event::{ClusterId, Unknown, UnknownKind};
use fleet_twin_model::pod::Network;

use super::expected::ExpectedFailures;
use super::failures::{Cause, Failure, Failures, Subject, is_connection};
use super::faults::ActiveFaults;
use super::unknowns::linked_profiles;
use super::{Group, Outcome, Verdict};
use crate::view::Fleet;

/// The `kind` of this check in reports.
pub const END: &str = "end";

/// A fleet that has settled for the last time.
pub(super) struct EndState<'a> {
    pub fleet: &'a Fleet,
    pub failures: &'a Failures,
    pub expected: &'a ExpectedFailures,
    pub faults: &'a ActiveFaults,
}

impl EndState<'_> {
    /// Judges the end state. `is_only_check` says that the scenario has no check of its own, so that a pass would rest
    /// on this one alone.
    pub fn judge(&self, scenario: &Scenario, is_only_check: bool) -> Outcome {
        let expected = "the fleet ends with nothing failed or stuck".to_owned();
        let origin = scenario
            .steps
            .last()
            .map_or(&scenario.origin, |step| &step.origin);
        let outcome = Outcome::passed(END, expected, origin.clone(), self.fleet.now);
        let accepted = self.accepted();
        let mut failed: BTreeMap<String, Vec<Name>> = BTreeMap::new();
        let mut first_unknown = None;
        let mut names = BTreeSet::new();
        for (failure, description) in self.failures {
            if accepted.contains(failure) || is_suspended(failure) {
                continue;
            }
            if let Some(unknown) = failure.blocking_unknown(self.fleet) {
                // Work that the twin cannot evaluate stays unfinished. That alone is no sign of a failure.
                if !matches!(
                    failure.subject.cause(),
                    Some(Cause::Unfinished | Cause::Waiting)
                ) {
                    first_unknown.get_or_insert(unknown);
                }
                continue;
            }
            let clusters = failed.entry(description.clone()).or_default();
            if failure.cluster != ClusterId::MANAGEMENT {
                clusters.push(self.fleet[failure.cluster].handle.name.clone());
            }
            names.insert(failure.name(self.fleet).to_string());
        }
        if !failed.is_empty() {
            let names = Vec::from_iter(names).join(", ");
            let help = format!(
                "if that is intended, check for it, or end with `settle: {{stuck: [{names}]}}`"
            );
            let actual = failed.into_iter().map(|(found, mut clusters)| {
                clusters.sort_by(|a, b| natord::compare(a, b));
                Group { found, clusters }
            });
            return Outcome {
                verdict: Verdict::Failed,
                actual: actual.collect(),
                help: Some(help),
                ..outcome
            };
        }
        if is_only_check {
            first_unknown = first_unknown.or_else(|| self.any_unknown());
        }
        match first_unknown {
            Some(unknown) => outcome.without_verdict(unknown),
            None if is_only_check && self.fleet.summaries_created == 0 => {
                outcome.without_verdict(&Unknown::new(
                    UnknownKind::InputMissing,
                    "the scenario has no check, and no profile matched a cluster",
                    "add a check, or correct the selectors",
                ))
            }
            None => outcome,
        }
    }

    /// The failures that are expected or explained, and those that follow from them.
    fn accepted(&self) -> BTreeSet<&Failure> {
        let is_accepted = |failure: &&Failure| {
            self.expected.contains(failure) || self.faults.explain(failure, self.fleet)
        };
        let mut accepted: BTreeSet<&Failure> = self.failures.keys().filter(is_accepted).collect();
        let all: Vec<&Failure> = self.failures.keys().collect();
        for in_one_cluster in all.chunk_by(|a, b| a.cluster == b.cluster) {
            self.accept_consequences(in_one_cluster, &mut accepted);
        }
        // A rollout that stops on one cluster holds up the other clusters, and the profiles tied to it there.
        let stopped: BTreeSet<&Name> = accepted
            .iter()
            .filter_map(|failure| failure.subject.profile())
            .collect();
        let held_up: BTreeSet<&Name> = stopped
            .into_iter()
            .flat_map(|name| linked_profiles(self.fleet, name))
            .collect();
        for failure in all {
            if let Subject::Rollout { profile }
            | Subject::Summary {
                profile,
                cause: Cause::Waiting,
                ..
            } = &failure.subject
                && held_up.contains(profile)
            {
                accepted.insert(failure);
            }
        }
        accepted
    }

    /// Accepts those `failures` of one cluster that follow from an accepted or suspended one.
    fn accept_consequences<'f>(
        &self,
        failures: &[&'f Failure],
        accepted: &mut BTreeSet<&'f Failure>,
    ) {
        let is_cause = |failure: &&Failure| accepted.contains(failure) || is_suspended(failure);
        let mut causes: Vec<&Failure> = failures.iter().copied().filter(is_cause).collect();
        while let Some(cause) = causes.pop() {
            for failure in failures {
                if !accepted.contains(failure) && self.follows_from(failure, cause) {
                    accepted.insert(failure);
                    causes.push(failure);
                }
            }
        }
    }

    /// Whether `failure` is a consequence of `cause`. Both are in the same cluster.
    fn follows_from(&self, failure: &Failure, cause: &Failure) -> bool {
        use Cause::{Failed, Waiting};
        let cluster = &self.fleet[failure.cluster];
        match (&failure.subject, &cause.subject) {
            (Subject::Workload { .. }, Subject::Network) => true,
            (Subject::Workload { .. }, Subject::Workload { .. }) => {
                cluster.nodes.iter().any(|node| node.network != Network::Up)
            }
            // A fault that explains a summary's failure says nothing about its pods, but a check that expects it does.
            (
                Subject::Workload { profile: owner, .. },
                Subject::Summary {
                    profile,
                    cause: Failed,
                    ..
                },
            ) => owner.as_ref() == Some(profile) && self.expected.contains(cause),
            // A lost connection is the likely reason for the summary's failure.
            (Subject::Object { name, .. }, Subject::Summary { cause: Failed, .. }) => {
                is_connection(name)
            }
            (
                Subject::Summary {
                    profile,
                    cause: Failed,
                    ..
                },
                Subject::Workload { .. },
            ) => self
                .fleet
                .profile(profile)
                .is_some_and(|profile| profile.spec.waits_for_pods()),
            (
                Subject::Summary {
                    profile,
                    cause: Waiting,
                    ..
                },
                Subject::Summary { profile: other, .. },
            ) => {
                // A teardown waits for every other profile on the cluster to claim its charts.
                let is_leaving = cluster
                    .summary(profile)
                    .is_some_and(|summary| summary.is_deleting);
                is_leaving || linked_profiles(self.fleet, other).contains(&profile)
            }
            _ => false,
        }
    }

    fn any_unknown(&self) -> Option<&Unknown> {
        let in_clusters = self
            .fleet
            .managed()
            .find_map(|cluster| cluster.unknowns.first());
        self.fleet
            .unknown
            .as_ref()
            .or(in_clusters.map(|(_, unknown)| unknown))
    }
}

fn is_suspended(failure: &Failure) -> bool {
    failure.subject.cause() == Some(Cause::Suspended)
}
