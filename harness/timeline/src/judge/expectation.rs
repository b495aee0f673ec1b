//! One check of an `expect` or `eventually` step, kept up to date event by event.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_input::scenario::{Check, Clusters, Keyed, Scenario};
use fleet_twin_model::event::{ClusterId, Event, Unknown, UnknownKind};
use fleet_twin_model::{Diagnostic, Duration, Time};
use fleet_twin_yaml::Origin;

use super::evidence::Evidence;
use super::{Finding, Outcome, Verdict, checks, names, unseen};
use crate::view::Fleet;

pub(super) struct Expectation<'a> {
    check: &'a Keyed<Check>,
    origin: Origin,
    within: Option<Duration>,
    /// The clusters that were selected when the step began.
    clusters: Result<BTreeSet<ClusterId>, Diagnostic>,
    /// The findings on the clusters where the check does not hold.
    findings: BTreeMap<ClusterId, Finding>,
}

impl<'a> Expectation<'a> {
    pub fn new(
        check: &'a Keyed<Check>,
        origin: Origin,
        within: Option<Duration>,
        fleet: &Fleet,
    ) -> Self {
        let clusters = fleet.select(
            check.selection().unwrap_or(&Clusters::All),
            &origin.key(check.item.key()).key("clusters"),
        );
        let found = clusters
            .iter()
            .flatten()
            .map(|id| (*id, checks::evaluate(&check.item, fleet, &fleet[*id])));
        let findings = found
            .filter(|(_, finding)| *finding != Finding::Holds)
            .collect();
        Self {
            check,
            origin,
            within,
            clusters: clusters.map(BTreeSet::from_iter),
            findings,
        }
    }

    pub fn observe(&mut self, event: &Event, fleet: &Fleet) {
        let Some(id) = event.cluster.as_ref().map(|cluster| cluster.id) else {
            return;
        };
        if checks::may_change(&self.check.item, &event.change)
            && self
                .clusters
                .as_ref()
                .is_ok_and(|clusters| clusters.contains(&id))
        {
            match checks::evaluate(&self.check.item, fleet, &fleet[id]) {
                Finding::Holds => self.findings.remove(&id),
                other => self.findings.insert(id, other),
            };
        }
    }

    pub fn holds(&self) -> bool {
        self.clusters.is_ok() && self.findings.is_empty()
    }

    /// Whether the check's cluster selection is invalid.
    pub fn is_broken(&self) -> bool {
        self.clusters.is_err()
    }

    /// Ends the check with its step. `met_at` is the time at which all the step's checks held together, if they did.
    pub fn conclude(
        mut self,
        met_at: Option<Time>,
        fleet: &Fleet,
        evidence: &Evidence,
    ) -> StepResult<'a> {
        let check = &self.check.item;
        let within = self
            .within
            .map(|within| format!("within {within}: "))
            .unwrap_or_default();
        let on = self
            .check
            .selection()
            .map(|clusters| format!(" on {clusters}"))
            .unwrap_or_default();
        let outcome = Outcome::passed(
            check.key(),
            format!("{within}{check}{on}"),
            self.origin,
            met_at.unwrap_or(fleet.now),
        );
        let clusters = match self.clusters {
            Ok(clusters) => clusters,
            Err(problem) => return StepResult::of_step(outcome.with_problem(problem)),
        };
        // An unknown on another cluster may have affected these findings since they were last evaluated.
        if met_at.is_none() {
            for (id, finding) in &mut self.findings {
                *finding = checks::evaluate(check, fleet, &fleet[*id]);
            }
        }
        let mut outcome = outcome.with_findings(&self.findings, fleet);
        if let Some((first, _)) = self
            .findings
            .iter()
            .find(|(_, finding)| matches!(finding, Finding::Fails(_)))
        {
            outcome.events =
                evidence.recent_events(&fleet[*first].handle, checks::evidence_class(check));
        }
        StepResult {
            outcome,
            check: Some((check, clusters)),
        }
    }
}

/// The result of a step's check, or of a `settle`.
pub(super) struct StepResult<'a> {
    pub outcome: Outcome,
    /// The check, and the clusters on which it was judged.
    check: Option<(&'a Check, BTreeSet<ClusterId>)>,
}

impl<'a> StepResult<'a> {
    pub fn of_step(outcome: Outcome) -> Self {
        Self {
            outcome,
            check: None,
        }
    }

    /// The check and its clusters, if it held.
    pub fn held(&self) -> Option<(&'a Check, &BTreeSet<ClusterId>)> {
        match &self.check {
            Some((check, clusters)) if self.outcome.verdict == Verdict::Passed => {
                Some((check, clusters))
            }
            _ => None,
        }
    }

    /// Withdraws the pass of a check that was judged too early to see the last edit, and no longer holds.
    pub fn confirm(&mut self, fleet: &Fleet) {
        let Some((check, clusters)) = self.held() else {
            return;
        };
        let mut findings = clusters
            .iter()
            .map(|id| checks::evaluate(check, fleet, &fleet[*id]));
        let unknown = match findings.find(|finding| *finding != Finding::Holds) {
            None | Some(Finding::Holds) => return,
            Some(Finding::Unknown(unknown)) => unknown,
            Some(Finding::Fails(found)) => Unknown::new(
                UnknownKind::ClusterState,
                format!(
                    "it held before the last edit had its effect, but not once the fleet settled ({found})"
                ),
                "put `settle` before the check, or after it if it is about a passing state",
            ),
        };
        self.outcome = self.outcome.clone().without_verdict(&unknown);
    }

    /// The outcome, given all that the run has seen. Some names can be validated only once the run `has_ended`.
    pub fn final_outcome(&self, has_ended: bool, scenario: &Scenario, fleet: &Fleet) -> Outcome {
        let outcome = self.outcome.clone();
        let Some((check, clusters)) = &self.check else {
            return outcome;
        };
        if let Err(problem) = names::validate(check, &outcome.origin, fleet) {
            return outcome.with_problem(problem);
        }
        if has_ended
            && outcome.verdict == Verdict::Passed
            && let Some(unknown) =
                unseen::unseen_target(check, clusters.iter().copied(), scenario, fleet)
        {
            return outcome.without_verdict(&unknown);
        }
        outcome
    }
}
