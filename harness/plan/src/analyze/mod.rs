//! The third stage: turns a trial that has been played into findings.
//!
//! The change *touches* a profile on a cluster if it edits the profile or something that the profile
//! reads, or if the profile's ClusterSummary there is created, updated or deleted.

pub(crate) mod cause;
mod changes;
mod charts;
mod dry_run;
mod hidden_removals;
mod observations;
mod simulation_limits;
mod stalls;
pub(crate) mod targets;
mod tiers;
mod unknowns;
mod warnings;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::Profile;
use fleet_twin_model::event::ClusterId;
use fleet_twin_timeline::view::ClusterView;

use crate::findings::{Findings, PlannedChange};
use crate::objects::is_for_sveltos;
use crate::simulate::recorder::{ChangeRecord, SummaryTransition};
use crate::simulate::trial::Trial;

impl Trial<'_> {
    pub fn analyze(&self) -> Findings {
        let mut findings = Findings::default();
        self.add_changes(&mut findings);
        self.add_fleet_observations(&mut findings);
        Analysis::new(self, &mut findings).add_unknowns_and_stalls();
        self.add_simulation_limits(&mut findings);
        self.add_declared_uninstalls(&mut findings);
        self.add_chart_unknowns(&mut findings);
        self.add_max_update_warnings(&mut findings);
        findings
    }

    /// The profiles of the old state, and then those of the new.
    fn all_profiles(&self) -> impl Iterator<Item = (&Name, &Arc<Profile>)> {
        self.old.profiles.iter().chain(&self.new.profiles)
    }

    /// The profile as the new state has it, or as the old state had it if it is gone.
    fn latest_profile(&self, name: &Name) -> Option<&Profile> {
        let profile = self.new.profiles.get(name).or(self.old.profiles.get(name));
        profile.map(Arc::as_ref)
    }

    /// The Helm operations and object writes on the cluster.
    fn changes_on(
        &self,
        cluster: ClusterId,
    ) -> impl Iterator<Item = (&PlannedChange, &ChangeRecord)> {
        self.records
            .get(&cluster)
            .into_iter()
            .flat_map(|record| &record.changes)
    }

    fn transition(&self, profile: &Name, cluster: ClusterId) -> Option<SummaryTransition> {
        self.records
            .get(&cluster)?
            .transitions
            .get(profile)
            .copied()
    }

    /// Whether the input has the profile's ClusterSummary for the cluster.
    fn is_exported(&self, profile: &Name, cluster: ClusterId) -> bool {
        let exported = self.exported.cluster(cluster);
        exported.is_some_and(|exported| exported.summary(profile).is_some())
    }

    /// How many clusters have a ClusterSummary of the profile after the change.
    fn matching_clusters(&self, profile: &Name) -> usize {
        let clusters = self.new.fleet.managed();
        clusters
            .filter(|cluster| cluster.summary(profile).is_some())
            .count()
    }

    /// How many clusters the profile's `maxUpdate` lets update at once, if it has one.
    fn max_update_slots(&self, profile: &Name) -> Option<usize> {
        let spec = &self.new.fleet.profile(profile)?.spec;
        spec.slots(self.matching_clusters(profile))
    }

    /// Whether the profile selected the cluster before the change, and no longer does.
    fn stops_matching(&self, name: &Name, old_cluster: &ClusterView) -> bool {
        let id = old_cluster.handle.id;
        if self.transition(name, id) == Some(SummaryTransition::Deleted) {
            return true;
        }
        let Some(old) = self.old.profiles.get(name) else {
            return false;
        };
        let new = self.new.profiles.get(name);
        let still_selects = new.is_some_and(|new| selects(new, &self.new.fleet[id]));
        selects(old, old_cluster) && (!still_selects || self.proposal.deletes(&old.key))
    }
}

fn selects(profile: &Profile, cluster: &ClusterView) -> bool {
    profile
        .choice
        .matches_path(&cluster.handle.name, &cluster.labels)
}

/// The search for unknowns and stalls. They are found together, since a stall that rests on an unknown
/// is not reported.
struct Analysis<'a> {
    trial: &'a Trial<'a>,
    /// The changed files that no profile refers to, which may be the content of an unmapped source.
    unreferenced_files: Vec<String>,
    /// The profiles that the change touches on all their clusters.
    edited_profiles: BTreeSet<&'a Name>,
    /// A cache of the profiles on whose work each profile's own depends.
    dependencies: BTreeMap<&'a Name, BTreeSet<&'a Name>>,
    /// The pairs of a profile and a cluster for which the outcome is not known.
    unknown_summaries: BTreeSet<(Name, Name)>,
    findings: &'a mut Findings,
}

impl<'a> Analysis<'a> {
    fn new(trial: &'a Trial<'a>, findings: &'a mut Findings) -> Self {
        let proposal = trial.proposal;
        let is_referenced = |key| {
            is_for_sveltos(key)
                || trial
                    .all_profiles()
                    .any(|(_, profile)| profile.may_read(key))
        };
        let unreferenced_files: BTreeSet<&str> = proposal
            .edits
            .iter()
            .filter(|edit| !is_referenced(&edit.key))
            .map(|edit| edit.file())
            .chain(proposal.unread_files.keys().map(String::as_str))
            .collect();
        let may_read_those_files = |profile: &Profile| {
            !unreferenced_files.is_empty()
                && profile
                    .inputs()
                    .any(|reference| proposal.is_unmapped(&reference))
        };
        let edited_profiles = trial
            .all_profiles()
            .filter(|(name, profile)| {
                trial.causes.edits_reach(name) || may_read_those_files(profile)
            })
            .map(|(name, _)| name)
            .collect();
        Self {
            trial,
            unreferenced_files: unreferenced_files.into_iter().map(String::from).collect(),
            edited_profiles,
            dependencies: BTreeMap::new(),
            unknown_summaries: BTreeSet::new(),
            findings,
        }
    }

    /// The order matters. `add_cluster_unknowns` and `add_stuck_workloads` fill `unknown_summaries`,
    /// which the steps after them read.
    fn add_unknowns_and_stalls(mut self) {
        let trial = self.trial;
        let before = trial.old.fleet.blockers();
        let after = trial.new.fleet.blockers();
        for cluster in trial.new.fleet.managed() {
            self.add_cluster_unknowns(cluster);
        }
        self.add_fleet_unknowns();
        self.check_undeployed_profiles(&before);
        self.check_dry_run_changes();
        self.add_stuck_workloads();
        self.check_hidden_removals(&before, &after);
        self.add_stalled_profiles(&before, &after);
        self.add_refused_edits();
        self.add_flapping();
        self.add_unreachable_clusters();
    }

    fn touches(&self, profile: &Name, cluster: ClusterId) -> bool {
        self.edited_profiles.contains(profile) || self.trial.transition(profile, cluster).is_some()
    }

    fn is_unknown(&self, profile: &Name, cluster: &ClusterView) -> bool {
        self.unknown_summaries
            .contains(&(profile.clone(), cluster.handle.name.clone()))
    }

    fn mark_unknown(&mut self, profile: &Name, cluster: &ClusterView) {
        self.unknown_summaries
            .insert((profile.clone(), cluster.handle.name.clone()));
    }
}
