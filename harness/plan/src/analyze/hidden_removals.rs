//! Finds the removals that a stall or a pause may hide from the simulation.
//!
//! A profile that never deploys in the simulated old state may have done so on the real fleet. A profile
//! that is stalled in the new state has yet to remove what it no longer wants. Both withhold the verdict.

use std::collections::BTreeMap;

use fleet_twin_model::Name;
use fleet_twin_model::api::{Feature, Profile};
use fleet_twin_model::event::{FeatureStatus, StallKind, Unknown, UnknownKind};
use fleet_twin_model::pattern::glob_matches;
use fleet_twin_model::wording::some_of;
use fleet_twin_timeline::view::{Blocker, ClusterView};

use super::stalls::StallClass;
use super::{Analysis, selects};

/// A ClusterSummary of the old state that is stalled before the change, after it, or both.
struct StalledSummary<'a> {
    profile: &'a Name,
    old_cluster: &'a ClusterView,
    new_cluster: &'a ClusterView,
    stall_before: Option<&'a Blocker>,
    stall_after: Option<&'a Blocker>,
    dropped: Dropped,
}

/// What the change takes from a profile on one cluster.
struct Dropped {
    /// The releases, as patterns.
    releases: Vec<String>,
    /// Whether the profile loses an entry that deploys objects.
    objects: bool,
}

impl Dropped {
    fn between(old: &Profile, new: Option<&Profile>, stops_matching: bool) -> Self {
        let latest = new.unwrap_or(old);
        let removes_all = stops_matching && !latest.spec.leaves_policies();
        let mut releases = old.spec.releases_to_install();
        if !removes_all {
            let kept = latest.spec.releases_to_install();
            releases.retain(|release| !kept.contains(release));
        }
        let objects = if stops_matching {
            removes_all && old.loses_content(None)
        } else {
            old.loses_content(new)
        };
        Self {
            releases: releases.into_iter().collect(),
            objects,
        }
    }
}

impl Analysis<'_> {
    /// Checks the profiles that select a cluster in the old state, but get no ClusterSummary there.
    pub fn check_undeployed_profiles(&mut self, before: &[Blocker]) {
        let trial = self.trial;
        for (name, profile) in &trial.old.profiles {
            let is_stalled_fleet_wide = before
                .iter()
                .any(|blocker| blocker.profile == *name && blocker.clusters.is_empty());
            let is_exported = || {
                trial
                    .exported
                    .managed()
                    .any(|cluster| cluster.summary(name).is_some())
            };
            let why = if is_stalled_fleet_wide {
                "never reaches all its clusters"
            } else if profile.is_paused() && !is_exported() {
                "is paused"
            } else {
                continue;
            };
            for cluster in trial.old.fleet.managed() {
                let is_undeployed = cluster.summary(name).is_none() && selects(profile, cluster);
                if is_undeployed
                    && (self.edited_profiles.contains(name) || trial.stops_matching(name, cluster))
                {
                    let cause = format!(
                        "{name} {why} in the old state, so what it has deployed is not known"
                    );
                    let help = "pass an export with its ClusterSummaries as --fleet";
                    let unknown = Unknown::new(UnknownKind::HeldUp, cause, help);
                    self.findings
                        .add_blocking_unknown(unknown, &cluster.handle.name);
                }
            }
        }
    }

    /// Checks every ClusterSummary of the old state, given the stalls before and after the change.
    pub fn check_hidden_removals(&mut self, before: &[Blocker], after: &[Blocker]) {
        let before = first_stall_by_summary(before);
        let after = first_stall_by_summary(after);
        for cluster in self.trial.old.fleet.managed() {
            for summary in &cluster.summaries {
                let key = (&summary.profile, &cluster.handle.name);
                let stall_before = before.get(&key).copied();
                let stall_after = after.get(&key).copied();
                self.check_resumed_summary(&summary.profile, cluster);
                self.check_stalled_summary(&summary.profile, cluster, stall_before, stall_after);
            }
        }
    }

    /// When a pause or OneTime ends, a summary removes whatever its profile has dropped meanwhile. The old
    /// manifests no longer show that, and an export shows it only for Helm releases.
    fn check_resumed_summary(&mut self, name: &Name, old_cluster: &ClusterView) {
        let trial = self.trial;
        let new_cluster = &trial.new.fleet[old_cluster.handle.id];
        let (Some(old), Some(new)) = (trial.old.profiles.get(name), trial.new.profiles.get(name))
        else {
            return;
        };
        let is_paused = |cluster: &ClusterView| {
            let waiting = cluster
                .summary(name)
                .and_then(|summary| summary.waiting.as_ref());
            waiting.is_some_and(|stall| stall.kind == StallKind::Paused)
        };
        let frozen_by = if is_paused(old_cluster) && !is_paused(new_cluster) {
            "a pause"
        } else if old.spec.is_one_time() && !new.spec.is_one_time() {
            "OneTime"
        } else {
            return;
        };
        let has_objects = old.loses_content(None);
        let has_unexported_releases = !trial.is_exported(name, old_cluster.handle.id)
            && !old.spec.releases_to_install().is_empty();
        if new_cluster.summary(name).is_some() && (has_objects || has_unexported_releases) {
            let cause = format!(
                "{name} goes on after {frozen_by}, and then removes whatever it has dropped meanwhile"
            );
            let help = "see what goes by putting the profile into DryRun first; an export shows it for Helm releases";
            let unknown = Unknown::new(UnknownKind::HeldUp, cause, help);
            self.findings
                .add_blocking_unknown(unknown, &old_cluster.handle.name);
        }
    }

    fn check_stalled_summary(
        &mut self,
        name: &Name,
        old_cluster: &ClusterView,
        stall_before: Option<&Blocker>,
        stall_after: Option<&Blocker>,
    ) {
        let trial = self.trial;
        let new_cluster = &trial.new.fleet[old_cluster.handle.id];
        let Some(old) = trial.old.profiles.get(name) else {
            return;
        };
        let new = trial.new.profiles.get(name).map(AsRef::as_ref);
        let is_rollout_stopped = new.is_some_and(Profile::is_paused)
            || trial
                .new
                .fleet
                .profiles
                .get(name)
                .is_some_and(|view| view.held > 0);
        let is_held_after = new_cluster.summary(name).is_some()
            && (stall_after.is_some() || is_rollout_stopped)
            && !new.is_some_and(|new| new.spec.is_dry_run());
        if (stall_before.is_none() && !is_held_after)
            || new_cluster.deleted
            || old.spec.is_dry_run()
        {
            return;
        }
        let summary = StalledSummary {
            profile: name,
            old_cluster,
            new_cluster,
            stall_before,
            stall_after,
            dropped: Dropped::between(old, new, trial.stops_matching(name, old_cluster)),
        };
        let mut unknown = self.unseen_deployment_unknown(&summary);
        if unknown.is_none() && is_held_after {
            unknown = self.pending_removal_unknown(&summary);
        }
        if let Some(unknown) = unknown {
            self.findings
                .mark_effective(&trial.causes_of(name, new_cluster, None));
            self.findings
                .add_blocking_unknown(unknown, &old_cluster.handle.name);
        }
    }

    /// The unknown for a summary that is stalled in the old state, if the change may remove something
    /// that only the real cluster has.
    fn unseen_deployment_unknown(&self, summary: &StalledSummary<'_>) -> Option<Unknown> {
        let name = summary.profile;
        let cluster = summary.old_cluster;
        let stall_before = summary.stall_before?;
        // Another unknown of the profile already withholds the verdict.
        if self.is_unknown(name, cluster) {
            return None;
        }
        let is_exported = self.trial.is_exported(name, cluster.handle.id);
        let hides_releases = !is_exported
            && summary
                .dropped
                .releases
                .iter()
                .any(|release| !is_installed(cluster, release, None));
        let hides_objects = summary.dropped.objects && has_undeployed_objects(cluster, name);
        // A change that only corrects one line cannot also drop something. Any larger one may.
        let is_one_line_fix = !summary.stall_after.is_some_and(is_fault)
            && self.trial.causes.lines_removed(name) <= 1;
        let meets_fault = !is_exported
            && !is_one_line_fix
            && is_fault(stall_before)
            && self.meets_stall(name, cluster);
        if !(hides_releases || hides_objects || meets_fault) {
            return None;
        }
        let cause = format!(
            "{name} is stalled in the old state, so what it has deployed and what the change does to that is not known: {}",
            stall_before.reason
        );
        let help = if is_exported {
            "clear that stall first"
        } else {
            "clear that stall in a change of its own, or pass an export with its ClusterSummaries as --fleet"
        };
        Some(Unknown::new(UnknownKind::HeldUp, cause, help))
    }

    /// The unknown for a summary that is held up in the new state, if it still has something to remove.
    fn pending_removal_unknown(&self, summary: &StalledSummary<'_>) -> Option<Unknown> {
        let name = summary.profile;
        let dropped = &summary.dropped;
        // Another unknown of the profile withholds the verdict too, but does not name the releases at
        // stake. So it makes this one redundant only for objects.
        let may_remove_objects = dropped.objects && !self.is_unknown(name, summary.old_cluster);
        let may_remove_releases = dropped
            .releases
            .iter()
            .any(|release| is_installed(summary.new_cluster, release, Some(name)));
        if !may_remove_objects && !may_remove_releases {
            return None;
        }
        let what = if dropped.releases.is_empty() {
            "objects".into()
        } else {
            some_of(&dropped.releases)
        };
        let cause = format!("{name} is held up, and may remove {what} once it goes on");
        let help = "clear the stall, and plan again";
        Some(Unknown::new(UnknownKind::HeldUp, cause, help))
    }
}

/// The first stall of each profile on each cluster.
fn first_stall_by_summary(blockers: &[Blocker]) -> BTreeMap<(&Name, &Name), &Blocker> {
    let mut first = BTreeMap::new();
    for blocker in blockers {
        for cluster in &blocker.clusters {
            first.entry((&blocker.profile, cluster)).or_insert(blocker);
        }
    }
    first
}

fn is_fault(blocker: &Blocker) -> bool {
    StallClass::of(blocker.kind) == StallClass::Fault
}

/// Whether a release that fits the pattern is installed and, if `owner` is given, belongs to that profile.
fn is_installed(cluster: &ClusterView, pattern: &str, owner: Option<&Name>) -> bool {
    cluster.releases.iter().any(|(key, release)| {
        (owner.is_none() || release.owner.as_ref() == owner)
            && glob_matches(pattern, key.as_str())
            && release.installed().is_some()
    })
}

/// Whether a feature other than Helm is neither provisioned nor lost to another profile.
fn has_undeployed_objects(cluster: &ClusterView, profile: &Name) -> bool {
    let Some(summary) = cluster.summary(profile) else {
        return false;
    };
    let is_done = |feature| {
        summary
            .status(feature)
            .is_some_and(|(status, _)| status == FeatureStatus::Provisioned)
            || summary
                .stall_kind(feature)
                .is_some_and(StallKind::is_conflict)
    };
    summary
        .features
        .iter()
        .any(|feature| feature != Feature::Helm && !is_done(feature))
}
