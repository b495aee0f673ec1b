//! Watching one invariant through a run: when it starts, which clusters it covers, and its verdict.

use std::collections::{BTreeMap, BTreeSet};

use fixedbitset::FixedBitSet;
use fleet_twin_input::scenario::{Check, Clusters, Invariant, Keyed, Scenario};
use fleet_twin_model::event::{Change, ClusterId, Event, Unknown};
use fleet_twin_model::{Diagnostic, Time};
use fleet_twin_yaml::Origin;

use super::evidence::Evidence;
use super::limits::{self, Tally};
use super::{Finding, Outcome, coverage, names, unseen};
use crate::view::Fleet;

pub(super) struct Watch<'a> {
    scenario: &'a Scenario,
    spec: &'a Keyed<Invariant>,
    origin: Origin,
    active: bool,
    /// A cluster that was ever selected stays so: a label swap must not take it out of sight.
    members: FixedBitSet,
    /// Whether one of them has had what the invariant is about.
    saw_subject: bool,
    tally: Tally,
    findings: BTreeMap<ClusterId, Finding>,
    first_violation: Option<(Time, Vec<Event>)>,
}

impl<'a> Watch<'a> {
    pub fn new(scenario: &'a Scenario, index: usize) -> Self {
        let spec = &scenario.invariants[index];
        let origin = scenario.origin.key("invariants").index(index);
        let (members, tally, findings) = Default::default();
        Self {
            scenario,
            spec,
            origin,
            active: false,
            members,
            saw_subject: false,
            tally,
            findings,
            first_violation: None,
        }
    }

    fn clusters(&self) -> &'a Clusters {
        self.spec.scope().0.unwrap_or(&Clusters::All)
    }

    fn members(&self) -> impl Iterator<Item = ClusterId> {
        self.members.ones().map(|index| ClusterId(index as u32))
    }

    pub fn observe(&mut self, event: &Event, fleet: &Fleet, evidence: &Evidence) {
        let starts = match (self.spec.scope().1, &event.change) {
            (None, Change::StepStarted { index: 0 }) => true,
            (Some(from), Change::Step { index }) => from == *index,
            _ => false,
        };
        if starts {
            self.active = true;
            for id in self.first_members(fleet) {
                self.enrol(id, fleet, evidence);
            }
        }
        match (&event.cluster, &event.change) {
            _ if !self.active => {}
            (Some(cluster), change) if self.members.contains(cluster.id.index()) => {
                self.judge(cluster.id, Some(change), fleet, evidence)
            }
            (Some(cluster), Change::Cluster { .. }) if self.admits(cluster.id, fleet) => {
                self.enrol(cluster.id, fleet, evidence)
            }
            // An outage that has not ended grows without any event.
            (None, Change::Step { .. } | Change::Settled { .. })
                if matches!(self.spec.item, Invariant::MaxDowntime(_)) =>
            {
                for id in self.tally.counted.clone() {
                    self.judge(id, None, fleet, evidence);
                }
            }
            _ => {}
        }
    }

    fn first_members(&self, fleet: &Fleet) -> Vec<ClusterId> {
        let mut members = match self.clusters() {
            Clusters::Named(names) => names
                .iter()
                .filter_map(|name| fleet.named(name, &self.origin).ok())
                .collect(),
            clusters => fleet.matching(clusters),
        };
        let covers_management = matches!(
            (&self.spec.item, self.clusters()),
            (Invariant::NoDelete(_), Clusters::All)
        );
        members.extend(
            fleet
                .cluster(ClusterId::MANAGEMENT)
                .filter(|_| covers_management)
                .map(|cluster| cluster.handle.id),
        );
        members
    }

    fn admits(&self, id: ClusterId, fleet: &Fleet) -> bool {
        let is_full = matches!(self.clusters(), Clusters::Picked(picked) if picked.first.is_some_and(|first| self.members.count_ones(..) >= first.get()));
        !is_full && fleet[id].is_among(self.clusters())
    }

    fn enrol(&mut self, id: ClusterId, fleet: &Fleet, evidence: &Evidence) {
        self.members.grow_and_insert(id.index());
        self.tally.begin(&self.spec.item, &fleet[id], fleet.now);
        self.judge(id, None, fleet, evidence);
    }

    fn judge(
        &mut self,
        id: ClusterId,
        change: Option<&Change>,
        fleet: &Fleet,
        evidence: &Evidence,
    ) {
        if !self.saw_subject {
            self.saw_subject = coverage::has_subject(&self.spec.item, fleet, &fleet[id], change);
        }
        if let Some(finding) =
            self.tally
                .judge(&self.spec.item, self.scenario, fleet, &fleet[id], change)
        {
            let fails = matches!(finding, Finding::Fails(_));
            if fails && self.first_violation.is_none() {
                self.first_violation = Some((
                    fleet.now,
                    evidence.about(&fleet[id].handle, limits::shows(&self.spec.item)),
                ));
            }
            // A total keeps growing, so its last value counts. Of anything else the first does.
            let is_total = matches!(
                self.spec.item,
                Invariant::MaxDowntime(_) | Invariant::MaxPodChurn(_)
            );
            match self.findings.get(&id) {
                Some(Finding::Fails(_)) if !(fails && is_total) => {}
                _ => _ = self.findings.insert(id, finding),
            }
        }
    }

    /// None if the run stopped before the invariant began.
    pub fn outcome(&self, fleet: &Fleet) -> Option<Outcome> {
        let ((clusters, from), invariant) = (self.spec.scope(), &self.spec.item);
        let on = clusters
            .map(|clusters| format!(" on {clusters}"))
            .unwrap_or_default();
        let from = from
            .map(|from| format!(", after step {from}"))
            .unwrap_or_default();
        let (at, events) = self
            .first_violation
            .clone()
            .unwrap_or((fleet.now, Vec::new()));
        let outcome = Outcome {
            events,
            ..Outcome::passed(
                invariant.key(),
                format!("{invariant}{on}{from}"),
                self.origin.clone(),
                at,
            )
        };
        if let Err(problem) = self.active.then(|| self.vet(fleet))? {
            return Some(outcome.with_problem(problem));
        }
        let mut findings = self.findings.clone();
        findings.extend(self.tally.worst_moment(invariant));
        for id in self.members() {
            let violated = matches!(findings.get(&id), Some(Finding::Fails(_)));
            if let Some(unknown) = limits::doubt(invariant, fleet, &fleet[id], violated) {
                findings.insert(id, Finding::Unknown(unknown.clone()));
            }
        }
        Some(outcome.with_findings(&findings, fleet))
    }

    /// Why it has judged nothing in a run that has ended, if so.
    pub fn gap(&self, fleet: &Fleet) -> Option<Unknown> {
        let mut checks = self.spec.item.checks().into_iter();
        let unseen = checks
            .find_map(|check| unseen::doubt(&check.item, self.members(), self.scenario, fleet));
        unseen.or_else(|| coverage::gap(self.spec, self.saw_subject, self.scenario, fleet))
    }

    /// The check of an `always`, and its clusters.
    pub fn standing_check(&self) -> Option<(&'a Check, BTreeSet<ClusterId>)> {
        match &self.spec.item {
            Invariant::Always(check) => Some((&check.item, self.members().collect())),
            _ => None,
        }
    }

    fn vet(&self, fleet: &Fleet) -> Result<(), Diagnostic> {
        let origin = self.origin.key(self.spec.item.key());
        if let Clusters::Named(_) = self.clusters() {
            fleet.select(self.clusters(), &origin.key("clusters"))?;
        }
        if self.members().all(|id| id == ClusterId::MANAGEMENT)
            && !matches!(self.clusters(), Clusters::Named(_))
        {
            return Err(fleet.selects_nothing(self.clusters(), &origin));
        }
        match &self.spec.item {
            Invariant::NoUninstall(spec) => spec.release.as_ref().map_or(Ok(()), |name| {
                names::release(name, &origin.key("release"), fleet)
            }),
            Invariant::MaxUpdating(spec) => {
                names::profile(&spec.profile, &origin.key("profile"), fleet)
            }
            Invariant::MaxDegraded(spec) => {
                names::workload(&spec.namespace, &spec.workload, &origin, fleet)
            }
            Invariant::MaxPodChurn(spec) => {
                names::workload(&spec.namespace, &spec.workload, &origin, fleet)
            }
            Invariant::NoDelete(spec)
                if !fleet
                    .objects_seen
                    .iter()
                    .any(|key| names::is_target(&spec.kind, &spec.namespace, &spec.name, key))
                    && self.members().all(|id| {
                        limits::doubt(&self.spec.item, fleet, &fleet[id], false).is_none()
                    }) =>
            {
                let path = fleet_twin_input::scenario::path(&spec.namespace, &spec.name);
                Err(
                    Diagnostic::at(&origin, format!("the run never saw a {} {path}", spec.kind))
                        .help("check its kind, namespace and name"),
                )
            }
            Invariant::Order(order) => {
                names::vet(&order.first.item, &origin.key("first"), fleet).and(
                    names::vet_forbidden(&order.then.item, &origin.key("then"), fleet),
                )
            }
            Invariant::Always(check) => names::vet(&check.item, &origin, fleet),
            Invariant::Never(check) => names::vet_forbidden(&check.item, &origin, fleet),
            Invariant::NoDelete(_) | Invariant::MaxDowntime(_) => Ok(()),
        }
    }
}
