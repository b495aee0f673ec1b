//! What keeps the change from completing.
//!
//! A fault that was there before counts only if the change meets it.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::Name;
use fleet_twin_model::api::Feature;
use fleet_twin_model::event::{FeatureStatus, StallKind, Unknown, UnknownKind};
use fleet_twin_timeline::view::{Blocker, ClusterView};

use crate::analyze::cause::Cause;
use crate::analyze::unknowns::UnknownAnalysis;
use crate::findings::{Stall, UnknownImpact, Warning, WarningKind};
use crate::objects::is_for_sveltos;
use crate::simulate::recorder::SummaryTransition;

/// What a sort of stall means to a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Meaning {
    /// Somebody has stopped the work on purpose, or the cluster is away. It goes on when that ends.
    Dormant,
    /// Another profile keeps something. That is a fault when it is new, unless it is a plain override by tier.
    Overridden,
    /// Something is wrong.
    Fault,
    /// Other parts of the plan account for it.
    Accounted,
}

impl Meaning {
    pub fn of(kind: StallKind) -> Self {
        match kind {
            StallKind::Paused | StallKind::ClusterNotReady => Self::Dormant,
            StallKind::ReleaseConflict | StallKind::ObjectConflict => Self::Overridden,
            StallKind::DryRun | StallKind::Unknown => Self::Accounted,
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

impl UnknownAnalysis<'_> {
    /// Whether the change has work for the part of the summary that does not get on.
    pub fn meets_stall(&self, name: &Name, cluster: &ClusterView) -> bool {
        let trial = self.trial;
        let (Some(summary), Some(profile)) = (cluster.summary(name), trial.versions(name).last())
        else {
            return self.touches(name, cluster.handle.id);
        };
        let is_stuck = |feature: &Feature| {
            summary.waiting.is_some()
                || summary
                    .status(*feature)
                    .is_some_and(|(status, _)| status != FeatureStatus::Provisioned)
        };
        let mut stuck = Feature::ALL.into_iter().filter(is_stuck);
        trial
            .motion(name, cluster.handle.id)
            .is_some_and(|motion| motion != SummaryTransition::Stays)
            || (trial.causes.edits_cluster(&cluster.handle.name) && profile.templated)
            || stuck.any(|feature| trial.causes.reach_feature(name, profile, feature))
    }

    /// Adds the profiles and other objects that newly fail or wait, and those that keep the change from a cluster.
    pub fn list_stalls(&mut self, after: &[Blocker], before: &[Blocker]) {
        let trial = self.trial;
        let by_name: BTreeMap<&Name, &ClusterView> = trial
            .new
            .fleet
            .managed()
            .map(|it| (&it.handle.name, it))
            .collect();
        let mut earlier = BTreeSet::new();
        for blocker in before {
            earlier.extend(
                blocker
                    .clusters
                    .iter()
                    .map(|cluster| (&blocker.profile, cluster, blocker.kind)),
            );
        }
        for blocker in after {
            let name = &blocker.profile;
            if trial
                .versions(name)
                .last()
                .is_some_and(|profile| profile.spec.is_dry_run())
            {
                continue;
            }
            if blocker.clusters.is_empty() {
                self.list_fleet_wide_stall(blocker, before);
            }
            for cluster in blocker.clusters.iter().map(|cluster| by_name[cluster]) {
                let is_old = earlier.contains(&(name, &cluster.handle.name, blocker.kind));
                let is_met = self.meets_stall(name, cluster);
                let is_accepted = is_old
                    || (blocker.kind.is_conflict() && trial.is_plain_override(blocker, cluster));
                if self.rests_on_unknown(blocker, cluster) {
                    continue;
                }
                match (Meaning::of(blocker.kind), is_accepted, is_met) {
                    (Meaning::Fault | Meaning::Overridden, false, _)
                    | (Meaning::Fault, true, true) => {
                        self.add_stall(stall_of(blocker, is_old), cluster);
                    }
                    (Meaning::Dormant, _, true) | (Meaning::Overridden, true, true) => {
                        self.warn_not_reached(name, &blocker.reason, cluster)
                    }
                    (Meaning::Fault | Meaning::Overridden, true, false)
                    | (Meaning::Dormant, _, false)
                    | (Meaning::Accounted, _, _) => {}
                }
            }
        }
    }

    /// Whether the profile's own work is unknown on the cluster, or that of a profile which it may be waiting for.
    fn rests_on_unknown(&self, blocker: &Blocker, cluster: &ClusterView) -> bool {
        let is_doubtful = |profile: &Name| {
            self.doubtful
                .contains(&(profile.clone(), cluster.handle.name.clone()))
        };
        is_doubtful(&blocker.profile)
            || (blocker.kind.awaits_other()
                && cluster.summaries.iter().any(|other| {
                    is_doubtful(&other.profile) && self.waits_for(&blocker.profile, &other.profile)
                }))
    }

    fn waits_for(&self, name: &Name, other: &Name) -> bool {
        let mut pending = vec![name];
        let mut seen = BTreeSet::new();
        while let Some(next) = pending.pop() {
            if seen.insert(next)
                && let Some(profile) = self.trial.new.fleet.profiles.get(next)
            {
                pending.extend(&profile.outline.depends_on);
            }
        }
        seen.contains(other)
    }

    fn list_fleet_wide_stall(&mut self, blocker: &Blocker, before: &[Blocker]) {
        let name = &blocker.profile;
        let is_old = before
            .iter()
            .any(|it| it.profile == *name && it.kind == blocker.kind && it.clusters.is_empty());
        let is_doubtful = self.doubtful.iter().any(|(profile, _)| profile == name);
        if !is_doubtful && (!is_old || self.edited.contains(name)) {
            self.findings
                .stalls
                .entry(stall_of(blocker, is_old))
                .or_default();
        }
    }

    /// Adds the workloads whose pods the change leaves unready, whether or not Sveltos waits for them.
    pub fn list_stuck_workloads(&mut self) {
        let trial = self.trial;
        let target_of = |cluster: &ClusterView, name| {
            cluster
                .workloads
                .iter()
                .find(|(known, _)| known == name)
                .and_then(|(_, workload)| workload.target)
        };
        let earlier = trial.old.fleet.stuck_workloads();
        let earlier: BTreeMap<_, _> = earlier
            .iter()
            .map(|it| {
                (
                    (it.cluster.handle.id, it.name),
                    target_of(it.cluster, it.name),
                )
            })
            .collect();
        let stuck_workloads = trial.new.fleet.stuck_workloads();
        for stuck in &stuck_workloads {
            let cluster = stuck.cluster;
            if earlier.get(&(cluster.handle.id, stuck.name))
                == Some(&target_of(cluster, stuck.name))
            {
                continue;
            }
            let profile = stuck.profile.clone().unwrap_or_else(|| "no profile".into());
            let registration = trial.new.fleet.registration(cluster);
            let knows_nodes =
                registration.is_some_and(|object| trial.proposal.shapes.contains_key(object.key()));
            if stuck.kind == StallKind::PodsUnschedulable && !knows_nodes {
                let cause = format!(
                    "{}, and the input does not say how many a real cluster has",
                    stuck.reason
                );
                let help = "give the clusters and their `nodes` in a scenario";
                let unknown = Unknown::new(UnknownKind::ClusterState, cause, help);
                self.doubt(unknown, UnknownImpact::Verdict, Some(&cluster.handle.name));
                self.doubtful.insert((profile, cluster.handle.name.clone()));
            } else {
                let reason = stuck.reason.clone();
                self.add_stall(
                    Stall {
                        is_old: false,
                        follows: false,
                        profile,
                        kind: stuck.kind,
                        reason,
                    },
                    cluster,
                );
            }
        }
    }

    /// The simulation reaches every cluster, even one whose export says that Sveltos cannot.
    pub fn list_unreachable_clusters(&mut self) {
        let trial = self.trial;
        let mut missed: BTreeMap<&Name, Vec<&ClusterView>> = BTreeMap::new();
        for cluster in trial.exported.managed() {
            let status = trial
                .exported
                .registration(cluster)
                .map(|object| &object.body()["status"]);
            if status.is_some_and(|status| status["connectionStatus"] == "Down") {
                let acts = trial
                    .records
                    .get(&cluster.handle.id)
                    .into_iter()
                    .flat_map(|record| record.acts.values());
                for profile in acts
                    .filter_map(|act| act.profile.as_ref())
                    .collect::<BTreeSet<_>>()
                {
                    missed
                        .entry(profile)
                        .or_default()
                        .push(&trial.new.fleet[cluster.handle.id]);
                }
            }
        }
        for (name, clusters) in missed {
            let matching = trial
                .new
                .fleet
                .managed()
                .filter(|cluster| cluster.summary(name).is_some())
                .count();
            let slots = trial
                .new
                .fleet
                .profile(name)
                .and_then(|profile| profile.spec.slots(matching));
            let takes_every_slot =
                slots.is_some_and(|slots| slots <= clusters.len() && clusters.len() < matching);
            for cluster in clusters {
                if takes_every_slot && trial.motion(name, cluster.handle.id).is_some() {
                    let reason =
                        "clusters whose connectionStatus is Down can take every maxUpdate slot for good"
                            .to_owned();
                    let profile = name.clone();
                    self.add_stall(
                        Stall {
                            is_old: false,
                            follows: false,
                            profile,
                            kind: StallKind::RolloutHeld,
                            reason,
                        },
                        cluster,
                    );
                } else {
                    self.warn_not_reached(name, "the cluster's connectionStatus is Down", cluster);
                }
            }
        }
    }

    /// Adds the edits that the management cluster refuses, and a fleet that the change keeps from settling.
    pub fn list_refusals_and_flapping(&mut self) {
        let trial = self.trial;
        let stall = |profile: Name, kind, reason| Stall {
            is_old: false,
            follows: false,
            profile,
            kind,
            reason,
        };
        for (position, refusal) in &trial.refusals {
            let key = &trial.proposal.edits[*position].key;
            // Any other object may be for some other cluster, such as a Job in the folder of a source.
            if is_for_sveltos(key)
                || trial
                    .new
                    .profiles
                    .values()
                    .any(|profile| profile.may_read(key))
            {
                let refused = stall(
                    key.to_string().into(),
                    StallKind::WriteRefused,
                    refusal.cause.clone(),
                );
                self.findings
                    .stalls
                    .entry(refused)
                    .or_default()
                    .causes
                    .insert(Cause {
                        edit: *position,
                        field: 0,
                    });
                self.findings.remarks.effective.insert(*position);
            }
        }
        if trial.flaps && !trial.flapped_before {
            let reason =
                "the controllers keep undoing their work; `fleet-twin run` shows what repeats"
                    .to_owned();
            let flapping = stall("the fleet".into(), StallKind::Flapping, reason);
            self.findings
                .stalls
                .entry(flapping)
                .or_default()
                .causes
                .extend(trial.causes.any());
        }
    }

    fn add_stall(&mut self, stall: Stall, cluster: &ClusterView) {
        let own = self.trial.causes_of(&stall.profile, cluster, None);
        let causes = if own.is_empty() {
            self.trial.causes_around(cluster)
        } else {
            own
        };
        self.findings
            .remarks
            .effective
            .extend(causes.iter().map(|cause| cause.edit));
        let stalled = self.findings.stalls.entry(stall).or_default();
        stalled.clusters.insert(cluster.handle.name.clone());
        stalled.causes.extend(causes);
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
            .remarks
            .warnings
            .entry(warning)
            .or_default()
            .insert(cluster.handle.name.clone());
    }
}

fn stall_of(blocker: &Blocker, is_old: bool) -> Stall {
    Stall {
        is_old,
        follows: !blocker.is_cause,
        profile: blocker.profile.clone(),
        kind: blocker.kind,
        reason: blocker.reason.clone(),
    }
}
