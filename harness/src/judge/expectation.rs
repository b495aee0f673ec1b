//! One check of an `expect` or `eventually` step, kept up to date event by event.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_engine::event::{ClusterId, Event};
use fleet_twin_engine::{Problem, Span, Time};
use fleet_twin_yaml::Origin;

use super::evidence::Evidence;
use super::{Finding, Outcome, checks};
use crate::scenario::{Check, Clusters, Keyed};
use crate::view::Fleet;

pub(super) struct Expectation<'a> {
    check: &'a Keyed<Check>,
    origin: Origin,
    within: Option<Span>,
    /// As selected when the step began.
    clusters: Result<BTreeSet<ClusterId>, Problem>,
    /// The clusters on which it does not hold.
    findings: BTreeMap<ClusterId, Finding>,
}

impl<'a> Expectation<'a> {
    pub fn new(check: &'a Keyed<Check>, origin: Origin, within: Option<Span>, fleet: &Fleet) -> Self {
        let clusters = fleet.select(
            check.selection().unwrap_or(&Clusters::All),
            &origin.key(check.item.key()).key("clusters"),
        );
        let found =
            clusters.iter().flatten().map(|id| (*id, checks::evaluate(&check.item, fleet, &fleet[*id])));
        let findings = found.filter(|(_, finding)| *finding != Finding::Holds).collect();
        Self { check, origin, within, clusters: clusters.map(BTreeSet::from_iter), findings }
    }

    pub fn observe(&mut self, event: &Event, fleet: &Fleet) {
        let Some(id) = event.cluster.as_ref().map(|cluster| cluster.id) else { return };
        if checks::may_change(&self.check.item, &event.change)
            && self.clusters.as_ref().is_ok_and(|clusters| clusters.contains(&id))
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

    pub fn is_broken(&self) -> bool {
        self.clusters.is_err()
    }

    /// `met` is when all the step's checks held together, if they did.
    pub fn conclude(mut self, met: Option<Time>, fleet: &Fleet, evidence: &Evidence) -> (Outcome, &'a Check) {
        let check = &self.check.item;
        let within = self.within.map(|within| format!("within {within}: ")).unwrap_or_default();
        let on = self.check.selection().map(|clusters| format!(" on {clusters}")).unwrap_or_default();
        let outcome = Outcome::passed(
            check.key(),
            format!("{within}{check}{on}"),
            self.origin,
            met.unwrap_or(fleet.now),
        );
        if let Err(problem) = self.clusters {
            return (outcome.with_problem(problem), check);
        }
        // Another cluster's unknown may have put these in doubt since they were last looked at.
        for (id, finding) in self.findings.iter_mut().filter(|_| met.is_none()) {
            *finding = checks::evaluate(check, fleet, &fleet[*id]);
        }
        let mut outcome = outcome.with_findings(&self.findings, fleet);
        if let Some((first, _)) =
            self.findings.iter().find(|(_, finding)| matches!(finding, Finding::Fails(_)))
        {
            outcome.events = evidence.about(&fleet[*first].handle, checks::shows(check));
        }
        (outcome, check)
    }
}
