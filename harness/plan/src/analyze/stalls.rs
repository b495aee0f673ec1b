//! Finds what keeps the change from completing.
//!
//! A fault that was there before counts only if the change meets it.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::Name;
use fleet_twin_model::api::Feature;
use fleet_twin_model::event::{FeatureStatus, StallKind, Unknown, UnknownKind};
use fleet_twin_model::pod::WorkloadName;
use fleet_twin_timeline::view::{Blocker, ClusterView};

use super::Analysis;
use super::cause::Cause;
use crate::findings::{Stall, Warning, WarningKind};
use crate::objects::is_for_sveltos;
use crate::simulate::recorder::SummaryTransition;

/// How a plan treats a kind of stall.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum StallClass {
    /// Somebody has paused the work, or the cluster is not ready. The work goes on when that ends.
    Suspended,
    /// Another profile owns a release or an object. A new conflict is a fault, unless it is a harmless
    /// override by tier.
    Conflict,
    /// Something is broken.
    Fault,
    /// The checks for DryRun and for unknowns cover the stall.
    ReportedElsewhere,
}

impl StallClass {
    pub fn of(kind: StallKind) -> Self {
        match kind {
            StallKind::Paused | StallKind::ClusterNotReady => Self::Suspended,
            StallKind::ReleaseConflict | StallKind::ObjectConflict => Self::Conflict,
            StallKind::DryRun | StallKind::Unknown => Self::ReportedElsewhere,
            StallKind::PrerequisiteMissing
            | StallKind::PrerequisitePending
            | StallKind::DependentRemains
            | StallKind::SuccessorPending
            | StallKind::AwaitingClaims
            | StallKind::ReferenceMissing
            | StallKind::TemplateError
            | StallKind::ScriptError
            | StallKind::InvalidValues
            | StallKind::InvalidPatch
            | StallKind::InvalidContent
            | StallKind::PreDeployCheckFailed
            | StallKind::CheckFailed
            | StallKind::HelmFailed
            | StallKind::InexactVersion
            | StallKind::WriteRefused
            | StallKind::TooManyFailures
            | StallKind::Failed
            | StallKind::Unfinished
            | StallKind::RolloutHeld
            | StallKind::PodsNotReady
            | StallKind::PodsUnschedulable
            | StallKind::Flapping
            | StallKind::Unrecognized => Self::Fault,
        }
    }
}

impl Analysis<'_> {
    /// Whether the change has work for the stalled part of the profile's ClusterSummary.
    pub fn meets_stall(&self, name: &Name, cluster: &ClusterView) -> bool {
        let trial = self.trial;
        let id = cluster.handle.id;
        let (Some(summary), Some(profile)) = (cluster.summary(name), trial.latest_profile(name))
        else {
            return self.touches(name, id);
        };
        let is_created_or_deleted = trial
            .transition(name, id)
            .is_some_and(|transition| transition != SummaryTransition::Updated);
        let is_stuck = |feature: &Feature| {
            summary.waiting.is_some()
                || summary
                    .status(*feature)
                    .is_some_and(|(status, _)| status != FeatureStatus::Provisioned)
        };
        let mut stuck_features = Feature::ALL.into_iter().filter(is_stuck);
        is_created_or_deleted
            || (trial.causes.edits_cluster(&cluster.handle.name) && profile.templated)
            || stuck_features
                .any(|feature| trial.causes.edits_reach_feature(name, profile, feature))
    }

    /// Adds the profiles and other objects that newly fail or wait, and the older stalls that keep the
    /// change from a cluster.
    pub fn add_stalled_profiles(&mut self, before: &[Blocker], after: &[Blocker]) {
        let trial = self.trial;
        let clusters: BTreeMap<&Name, &ClusterView> = trial
            .new
            .fleet
            .managed()
            .map(|cluster| (&cluster.handle.name, cluster))
            .collect();
        let mut preexisting = BTreeSet::new();
        for blocker in before {
            for cluster in &blocker.clusters {
                preexisting.insert((&blocker.profile, cluster, blocker.kind));
            }
        }
        for blocker in after {
            let profile = trial.latest_profile(&blocker.profile);
            if profile.is_some_and(|profile| profile.spec.is_dry_run()) {
                continue;
            }
            if blocker.clusters.is_empty() {
                self.add_fleet_wide_stall(blocker, before);
            }
            for cluster in &blocker.clusters {
                let is_preexisting =
                    preexisting.contains(&(&blocker.profile, cluster, blocker.kind));
                self.add_stalled_summary(blocker, clusters[cluster], is_preexisting);
            }
        }
    }

    /// Reports the blocker on one cluster as a stall or a warning, unless it does not concern the change.
    fn add_stalled_summary(
        &mut self,
        blocker: &Blocker,
        cluster: &ClusterView,
        is_preexisting: bool,
    ) {
        if self.rests_on_unknown(blocker, cluster) {
            return;
        }
        let is_expected = is_preexisting
            || (blocker.kind.is_conflict() && self.trial.is_harmless_override(blocker, cluster));
        let is_met = self.meets_stall(&blocker.profile, cluster);
        match (StallClass::of(blocker.kind), is_expected, is_met) {
            (StallClass::Fault | StallClass::Conflict, false, _)
            | (StallClass::Fault, true, true) => {
                self.add_stall(stall_of(blocker, is_preexisting), cluster);
            }
            (StallClass::Suspended, _, true) | (StallClass::Conflict, true, true) => {
                self.warn_not_reached(&blocker.profile, &blocker.reason, cluster);
            }
            (StallClass::Fault | StallClass::Conflict, true, false)
            | (StallClass::Suspended, _, false)
            | (StallClass::ReportedElsewhere, _, _) => {}
        }
    }

    /// Whether the profile's own outcome on the cluster is unknown, or that of a profile which it may be
    /// waiting for.
    fn rests_on_unknown(&self, blocker: &Blocker, cluster: &ClusterView) -> bool {
        if self.is_unknown(&blocker.profile, cluster) {
            return true;
        }
        blocker.kind.waits_for_other_summary()
            && cluster.summaries.iter().any(|other| {
                self.is_unknown(&other.profile, cluster)
                    && self.depends_on(&blocker.profile, &other.profile)
            })
    }

    /// Whether `other` is the profile itself, or can be reached from it through `dependsOn`.
    fn depends_on(&self, profile: &Name, other: &Name) -> bool {
        let mut pending = vec![profile];
        let mut reached = BTreeSet::new();
        while let Some(next) = pending.pop() {
            if reached.insert(next)
                && let Some(view) = self.trial.new.fleet.profiles.get(next)
            {
                pending.extend(&view.outline.depends_on);
            }
        }
        reached.contains(other)
    }

    fn add_fleet_wide_stall(&mut self, blocker: &Blocker, before: &[Blocker]) {
        let name = &blocker.profile;
        let is_preexisting = before
            .iter()
            .any(|old| old.profile == *name && old.kind == blocker.kind && old.clusters.is_empty());
        let is_unknown = self
            .unknown_summaries
            .iter()
            .any(|(profile, _)| profile == name);
        if !is_unknown && (!is_preexisting || self.edited_profiles.contains(name)) {
            self.findings
                .stalls
                .entry(stall_of(blocker, is_preexisting))
                .or_default();
        }
    }

    /// Adds the workloads whose pods the change leaves unready, whether or not Sveltos waits for them.
    pub fn add_stuck_workloads(&mut self) {
        let trial = self.trial;
        let rollout_target = |cluster: &ClusterView, name: &WorkloadName| {
            let (_, workload) = cluster
                .workloads
                .iter()
                .find(|(known, _)| **known == *name)?;
            workload.target
        };
        let mut stuck_before = BTreeMap::new();
        for stuck in trial.old.fleet.stuck_workloads() {
            let target = rollout_target(stuck.cluster, stuck.name);
            stuck_before.insert((stuck.cluster.handle.id, stuck.name), target);
        }
        for stuck in trial.new.fleet.stuck_workloads() {
            let cluster = stuck.cluster;
            let target = rollout_target(cluster, stuck.name);
            if stuck_before.get(&(cluster.handle.id, stuck.name)) != Some(&target) {
                let profile = stuck.profile.unwrap_or_else(|| "no profile".into());
                self.add_stuck_workload(Stall::new(profile, stuck.kind, stuck.reason), cluster);
            }
        }
    }

    /// Pods that cannot be scheduled are only an unknown if the cluster's nodes are assumed.
    fn add_stuck_workload(&mut self, stall: Stall, cluster: &ClusterView) {
        let trial = self.trial;
        let registration = trial.new.fleet.registration(cluster);
        let knows_nodes =
            registration.is_some_and(|object| trial.proposal.topologies.contains_key(object.key()));
        if stall.kind == StallKind::PodsUnschedulable && !knows_nodes {
            let cause = format!(
                "{}, and the input does not say how many a real cluster has",
                stall.reason
            );
            let help = "give the clusters and their `nodes` in a scenario";
            let unknown = Unknown::new(UnknownKind::ClusterState, cause, help);
            self.findings
                .add_blocking_unknown(unknown, &cluster.handle.name);
            self.mark_unknown(&stall.profile, cluster);
        } else {
            self.add_stall(stall, cluster);
        }
    }

    /// The simulation reaches every cluster, even one whose export says that Sveltos cannot. Such clusters
    /// get a warning, or a stall if they can hold up the rollout to the others.
    pub fn add_unreachable_clusters(&mut self) {
        let trial = self.trial;
        let mut down_by_profile: BTreeMap<&Name, Vec<&ClusterView>> = BTreeMap::new();
        for cluster in trial.exported.managed() {
            let registration = trial.exported.registration(cluster);
            let is_down = registration
                .is_some_and(|object| object.body()["status"]["connectionStatus"] == "Down");
            if !is_down {
                continue;
            }
            let id = cluster.handle.id;
            let profiles: BTreeSet<&Name> = trial
                .changes_on(id)
                .filter_map(|(_, record)| record.profile.as_ref())
                .collect();
            for profile in profiles {
                down_by_profile
                    .entry(profile)
                    .or_default()
                    .push(&trial.new.fleet[id]);
            }
        }
        for (name, down) in down_by_profile {
            let takes_every_slot = trial
                .max_update_slots(name)
                .is_some_and(|slots| slots <= down.len());
            let holds_rollout = takes_every_slot && down.len() < trial.matching_clusters(name);
            for cluster in down {
                if holds_rollout && trial.transition(name, cluster.handle.id).is_some() {
                    let reason = "clusters whose connectionStatus is Down can take every maxUpdate slot for good";
                    self.add_stall(
                        Stall::new(name.clone(), StallKind::RolloutHeld, reason.into()),
                        cluster,
                    );
                } else {
                    self.warn_not_reached(name, "the cluster's connectionStatus is Down", cluster);
                }
            }
        }
    }

    /// Adds the edits that the management cluster refuses.
    pub fn add_refused_edits(&mut self) {
        let trial = self.trial;
        for refused in &trial.refused_edits {
            let key = &trial.proposal.edits[refused.edit].key;
            let is_read = trial
                .new
                .profiles
                .values()
                .any(|profile| profile.may_read(key));
            // Any other object may be for some other cluster, such as a Job in the folder of a source.
            if is_for_sveltos(key) || is_read {
                let reason = refused.error.cause.clone();
                let stall = Stall::new(key.to_string().into(), StallKind::WriteRefused, reason);
                let cause = Cause {
                    edit: refused.edit,
                    field: 0,
                };
                self.findings
                    .stalls
                    .entry(stall)
                    .or_default()
                    .causes
                    .insert(cause);
                self.findings.mark_effective(&[cause]);
            }
        }
    }

    /// Adds a stall if the change keeps the fleet from settling.
    pub fn add_flapping(&mut self) {
        let trial = self.trial;
        if trial.flaps_after && !trial.flaps_before {
            let reason =
                "the controllers keep undoing their work; `fleet-twin run` shows what repeats";
            let stall = Stall::new("the fleet".into(), StallKind::Flapping, reason.into());
            let extent = self.findings.stalls.entry(stall).or_default();
            extent.causes.extend(trial.causes.fallback());
        }
    }

    fn add_stall(&mut self, stall: Stall, cluster: &ClusterView) {
        let mut causes = self.trial.causes_of(&stall.profile, cluster, None);
        if causes.is_empty() {
            causes = self.trial.indirect_causes(cluster);
        }
        self.findings.mark_effective(&causes);
        let extent = self.findings.stalls.entry(stall).or_default();
        extent.clusters.insert(cluster.handle.name.clone());
        extent.causes.extend(causes);
    }

    fn warn_not_reached(&mut self, profile: &Name, reason: &str, cluster: &ClusterView) {
        let message = format!(
            "the change to {profile} is not deployed everywhere: {}",
            reason.trim_end()
        );
        let warning = Warning {
            kind: WarningKind::NotReached,
            message,
        };
        self.findings
            .add_warning(warning, [cluster.handle.name.clone()]);
    }
}

fn stall_of(blocker: &Blocker, is_preexisting: bool) -> Stall {
    Stall {
        is_preexisting,
        is_secondary: !blocker.is_cause,
        profile: blocker.profile.clone(),
        kind: blocker.kind,
        reason: blocker.reason.clone(),
    }
}
