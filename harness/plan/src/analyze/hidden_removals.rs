//! What stalls hide. A profile that never deploys in the old state may have done so on the real fleet, and one
//! that is held up in the new state has yet to remove what it no longer wants.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::Name;
use fleet_twin_model::api::Feature;
use fleet_twin_model::event::{FeatureStatus, StallKind, Unknown, UnknownKind};
use fleet_twin_model::pattern::fits;
use fleet_twin_model::wording::some_of;
use fleet_twin_timeline::view::{Blocker, ClusterView};

use crate::analyze::stalls::Meaning;
use crate::analyze::unknowns::UnknownAnalysis;
use crate::findings::UnknownImpact;

/// The first thing that holds up each profile on each cluster.
type Holdups<'a> = BTreeMap<(&'a Name, &'a Name), &'a Blocker>;

pub(crate) fn holdups(blockers: &[Blocker]) -> Holdups<'_> {
    let pairs = blockers.iter().rev().flat_map(|it| {
        it.clusters
            .iter()
            .map(move |cluster| ((&it.profile, cluster), it))
    });
    pairs.collect()
}

impl UnknownAnalysis<'_> {
    /// A summary that was frozen removes, once it goes on, whatever its profile has dropped meanwhile. The old
    /// manifests no longer show that, and an export shows it only for Helm releases.
    pub fn check_resumed(&mut self, name: &Name, cluster: &ClusterView) {
        let trial = self.trial;
        let end = &trial.new.fleet[cluster.handle.id];
        let (Some(old), Some(new)) = (trial.old.profiles.get(name), trial.new.profiles.get(name))
        else {
            return;
        };
        let is_paused = |view: &ClusterView| {
            let waiting = view
                .summary(name)
                .and_then(|summary| summary.waiting.as_ref());
            waiting.is_some_and(|stall| stall.kind == StallKind::Paused)
        };
        let frozen_by = if is_paused(cluster) && !is_paused(end) {
            "a pause"
        } else if old.spec.is_one_time() && !new.spec.is_one_time() {
            "OneTime"
        } else {
            return;
        };
        let is_exported = trial
            .exported
            .cluster(cluster.handle.id)
            .is_some_and(|it| it.summary(name).is_some());
        let has_objects = old.loses_content(None);
        if end.summary(name).is_some()
            && (has_objects || (!is_exported && !old.spec.wanted_releases().is_empty()))
        {
            let cause = format!(
                "{name} goes on after {frozen_by}, and then removes whatever it has dropped meanwhile"
            );
            let help = "see what goes by putting the profile into DryRun first; an export shows it for Helm releases";
            self.doubt(
                Unknown::new(UnknownKind::HeldUp, cause, help),
                UnknownImpact::Verdict,
                Some(&cluster.handle.name),
            );
        }
    }

    /// For a summary of the old state, with what held it up then and what does now.
    pub fn weigh_holdups(
        &mut self,
        name: &Name,
        cluster: &ClusterView,
        then: Option<&&Blocker>,
        now: Option<&&Blocker>,
    ) {
        let (trial, end) = (self.trial, &self.trial.new.fleet[cluster.handle.id]);
        let (Some(old), new) = (trial.old.profiles.get(name), trial.new.profiles.get(name)) else {
            return;
        };
        let is_frozen = new.is_some_and(|new| new.is_paused())
            || trial
                .new
                .fleet
                .profiles
                .get(name)
                .is_some_and(|it| it.held > 0);
        let is_held = end.summary(name).is_some()
            && (now.is_some() || is_frozen)
            && !new.is_some_and(|profile| profile.spec.is_dry_run());
        if (then.is_none() && !is_held) || end.deleted || old.spec.is_dry_run() {
            return;
        }
        // An unknown of the profile already withholds the verdict, but does not name what is at stake.
        let is_doubtful = self
            .doubtful
            .contains(&(name.clone(), cluster.handle.name.clone()));
        let lets_go = trial.lets_go(name, cluster);
        let removes_all = lets_go && !new.unwrap_or(old).spec.leaves_policies();
        let kept = new
            .filter(|_| !removes_all)
            .map(|new| new.spec.wanted_releases())
            .unwrap_or_else(|| {
                if removes_all {
                    BTreeSet::new()
                } else {
                    old.spec.wanted_releases()
                }
            });
        let dropped: Vec<String> = old
            .spec
            .wanted_releases()
            .difference(&kept)
            .cloned()
            .collect();
        let loses_content = if lets_go {
            removes_all && old.loses_content(None)
        } else {
            old.loses_content(new.map(AsRef::as_ref))
        };
        let installed = |view: &'_ ClusterView, pattern: &str, by: Option<&Name>| {
            let mut releases = view
                .releases
                .iter()
                .filter(|(_, it)| by.is_none() || it.owner.as_ref() == by);
            releases
                .any(|(key, release)| fits(pattern, key.as_str()) && release.installed().is_some())
        };
        let is_exported = trial
            .exported
            .cluster(cluster.handle.id)
            .is_some_and(|it| it.summary(name).is_some());
        let hides_releases = !is_exported && dropped.iter().any(|it| !installed(cluster, it, None));
        let hides_objects = loses_content && has_undeployed_objects(cluster, name);
        // A change that only corrects one line cannot also drop something. Any larger one may.
        let is_mended =
            !now.is_some_and(|now| is_broken(now)) && trial.causes.lines_lost(name) <= 1;
        let meets_fault = !is_exported
            && !is_mended
            && then.is_some_and(|then| is_broken(then))
            && self.meets_stall(name, cluster);
        let unknown = match then {
            Some(then) if !is_doubtful && (hides_releases || hides_objects || meets_fault) => {
                Unknown::new(
                    UnknownKind::HeldUp,
                    format!(
                        "{name} is stalled in the old state, so what it has deployed and what the change does to that is not known: {}",
                        then.reason
                    ),
                    if is_exported {
                        "clear that stall first"
                    } else {
                        "clear that stall in a change of its own, or pass an export with its ClusterSummaries as --fleet"
                    },
                )
            }
            _ if is_held
                && ((loses_content && !is_doubtful)
                    || dropped.iter().any(|it| installed(end, it, Some(name)))) =>
            {
                let what = if dropped.is_empty() {
                    "objects".into()
                } else {
                    some_of(&dropped)
                };
                let cause = format!("{name} is held up, and may remove {what} once it goes on");
                Unknown::new(
                    UnknownKind::HeldUp,
                    cause,
                    "clear the stall, and plan again",
                )
            }
            _ => return,
        };
        self.findings.remarks.effective.extend(
            trial
                .causes_of(name, end, None)
                .iter()
                .map(|cause| cause.edit),
        );
        self.doubt(unknown, UnknownImpact::Verdict, Some(&cluster.handle.name));
    }
}

fn is_broken(blocker: &Blocker) -> bool {
    Meaning::of(blocker.kind) == Meaning::Fault
}

fn has_undeployed_objects(cluster: &ClusterView, profile: &Name) -> bool {
    cluster.summary(profile).is_some_and(|summary| {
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
    })
}
