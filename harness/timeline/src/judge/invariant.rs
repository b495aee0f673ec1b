//! Monitors one invariant through a run: when it starts, which clusters it covers, and its verdict.

use std::collections::{BTreeMap, BTreeSet};

use fixedbitset::FixedBitSet;
use fleet_twin_input::scenario::{Check, Clusters, Invariant, Keyed, Scenario};
use fleet_twin_model::api::ObjectKey;
use fleet_twin_model::event::{Change, ClusterId, Event, Unknown};
use fleet_twin_model::{Diagnostic, Time};
use fleet_twin_yaml::Origin;

use super::evidence::Evidence;
use super::limits::{self, InvariantState};
use super::{Finding, Outcome, coverage, names, unseen};
use crate::view::Fleet;

pub(super) struct InvariantMonitor<'a> {
    scenario: &'a Scenario,
    spec: &'a Keyed<Invariant>,
    origin: Origin,
    active: bool,
    /// The clusters that the invariant covers. One that was ever selected stays a member, so that a label swap cannot
    /// hide it.
    members: FixedBitSet,
    /// Whether any member has ever had the thing that the invariant is about.
    saw_subject: bool,
    state: InvariantState,
    findings: BTreeMap<ClusterId, Finding>,
    first_violation: Option<(Time, Vec<Event>)>,
}

impl<'a> InvariantMonitor<'a> {
    pub fn new(scenario: &'a Scenario, index: usize) -> Self {
        Self {
            scenario,
            spec: &scenario.invariants[index],
            origin: scenario.origin.key("invariants").index(index),
            active: false,
            members: FixedBitSet::new(),
            saw_subject: false,
            state: InvariantState::default(),
            findings: BTreeMap::new(),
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
                self.add_member(id, fleet, evidence);
            }
        }
        if !self.active {
            return;
        }
        match (&event.cluster, &event.change) {
            (Some(cluster), change) if self.members.contains(cluster.id.index()) => {
                self.judge(cluster.id, Some(change), fleet, evidence)
            }
            (Some(cluster), Change::Cluster { .. }) if self.should_add(cluster.id, fleet) => {
                self.add_member(cluster.id, fleet, evidence)
            }
            // An outage that has not ended grows without any event.
            (None, Change::Step { .. } | Change::Settled { .. })
                if matches!(self.spec.item, Invariant::MaxDowntime(_)) =>
            {
                for id in self.state.counted.clone() {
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
        if covers_management && let Some(management) = fleet.cluster(ClusterId::MANAGEMENT) {
            members.push(management.handle.id);
        }
        members
    }

    fn should_add(&self, id: ClusterId, fleet: &Fleet) -> bool {
        let is_full = match self.clusters() {
            Clusters::Picked(picked) => picked
                .first
                .is_some_and(|first| self.members.count_ones(..) >= first.get()),
            _ => false,
        };
        !is_full && fleet[id].is_among(self.clusters())
    }

    fn add_member(&mut self, id: ClusterId, fleet: &Fleet, evidence: &Evidence) {
        self.members.grow_and_insert(id.index());
        self.state.begin(&self.spec.item, &fleet[id], fleet.now);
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
            self.state
                .judge(&self.spec.item, self.scenario, fleet, &fleet[id], change)
        {
            let fails = matches!(finding, Finding::Fails(_));
            if fails && self.first_violation.is_none() {
                self.first_violation = Some((
                    fleet.now,
                    evidence
                        .recent_events(&fleet[id].handle, limits::evidence_class(&self.spec.item)),
                ));
            }
            // A total keeps growing, so its last failure is reported. For any other invariant the first failure is.
            let is_total = matches!(
                self.spec.item,
                Invariant::MaxDowntime(_) | Invariant::MaxPodChurn(_)
            );
            let has_failed = matches!(self.findings.get(&id), Some(Finding::Fails(_)));
            if !has_failed || (fails && is_total) {
                self.findings.insert(id, finding);
            }
        }
    }

    /// The invariant's outcome, or `None` if the run stopped before the invariant began.
    pub fn outcome(&self, fleet: &Fleet) -> Option<Outcome> {
        if !self.active {
            return None;
        }
        let invariant = &self.spec.item;
        let (clusters, from) = self.spec.scope();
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
        if let Err(problem) = self.validate(fleet) {
            return Some(outcome.with_problem(problem));
        }
        let mut findings = self.findings.clone();
        findings.extend(self.state.worst_moment(invariant));
        for id in self.members() {
            let violated = matches!(findings.get(&id), Some(Finding::Fails(_)));
            if let Some(unknown) = limits::blocking_unknown(invariant, fleet, &fleet[id], violated)
            {
                findings.insert(id, Finding::Unknown(unknown.clone()));
            }
        }
        Some(outcome.with_findings(&findings, fleet))
    }

    /// Returns an unknown if the invariant judged nothing. Call this only once the run has ended.
    pub fn coverage_gap(&self, fleet: &Fleet) -> Option<Unknown> {
        let mut checks = self.spec.item.checks().into_iter();
        let unseen = checks.find_map(|check| {
            unseen::unseen_target(&check.item, self.members(), self.scenario, fleet)
        });
        unseen.or_else(|| coverage::gap(self.spec, self.saw_subject, self.scenario, fleet))
    }

    /// The check of an `always`, and its clusters.
    pub fn always_check(&self) -> Option<(&'a Check, BTreeSet<ClusterId>)> {
        match &self.spec.item {
            Invariant::Always(check) => Some((&check.item, self.members().collect())),
            _ => None,
        }
    }

    fn validate(&self, fleet: &Fleet) -> Result<(), Diagnostic> {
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
            Invariant::NoDelete(spec) => {
                let is_target = |key: &ObjectKey| {
                    names::is_target(&spec.kind, &spec.namespace, &spec.name, key)
                };
                if fleet.objects_seen.iter().any(|key| is_target(key)) || self.has_unknown(fleet) {
                    return Ok(());
                }
                let path = fleet_twin_input::scenario::path(&spec.namespace, &spec.name);
                let cause = format!("the run never saw a {} {path}", spec.kind);
                Err(Diagnostic::at(&origin, cause).help("check its kind, namespace and name"))
            }
            Invariant::Order(order) => {
                names::validate(&order.first.item, &origin.key("first"), fleet)?;
                names::validate_forbidden(&order.then.item, &origin.key("then"), fleet)
            }
            Invariant::Always(check) => names::validate(&check.item, &origin, fleet),
            Invariant::Never(check) => names::validate_forbidden(&check.item, &origin, fleet),
            Invariant::MaxDowntime(_) => Ok(()),
        }
    }

    /// Whether an unknown on any member may hide what the invariant is about.
    fn has_unknown(&self, fleet: &Fleet) -> bool {
        self.members()
            .any(|id| limits::blocking_unknown(&self.spec.item, fleet, &fleet[id], false).is_some())
    }
}
