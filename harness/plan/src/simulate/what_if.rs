//! Plays the change again under other assumptions about what the input leaves open.
//!
//! A removal or a stall that only such a variant shows may never happen. So the plan does not list it as
//! a change or a stall, but as an unknown that withholds the verdict.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::keys::{PAUSED, PROFILE_PAUSED};
use fleet_twin_model::api::{Manifest, ObjectKey, Profile};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::wording::some_of;
use fleet_twin_model::{Diagnostic, Name, made_up};
use serde_json::json;

use super::results::TrialResults;
use super::seeds::SEEDS_FOR_ALL_SETUPS;
use crate::findings::{Clusters, UnknownImpact};
use crate::objects::{is_cluster, is_for_sveltos, is_set};
use crate::read::changed_files::KustomizeOrigins;
use crate::read::state_diff::{StateDiff, StateObjects};
use crate::{Policy, Proposal};

const MAX_SEEDS_PER_VARIANT: u32 = 24;

/// Unknowns, each with the real clusters that it is about, if any.
type Unknowns = Vec<(Unknown, Clusters)>;

/// How to report the findings of a variant.
struct Assumption<'a> {
    /// The words with which the cause of each unknown begins.
    premise: &'a str,
    kind: UnknownKind,
    help: &'a str,
}

/// The releases and objects that one profile removes, and the clusters where it does.
#[derive(Default)]
struct Removals {
    targets: Vec<String>,
    clusters: Clusters,
}

/// A change whose own trials have passed.
struct WhatIf<'a> {
    proposal: &'a Proposal,
    /// The results of those trials.
    baseline: &'a TrialResults,
    policy: &'a Policy,
}

impl Proposal {
    pub(crate) fn add_what_if_unknowns(
        &self,
        results: &mut TrialResults,
        policy: &Policy,
    ) -> Result<(), Diagnostic> {
        let what_if = WhatIf {
            proposal: self,
            baseline: results,
            policy,
        };
        let unknowns = [
            what_if.with_clusters_for_unmatched_profiles()?,
            what_if.with_more_made_up_clusters()?,
            what_if.with_outside_files()?,
            what_if.without_pauses()?,
            what_if.without_dry_run()?,
        ];
        for (unknown, clusters) in unknowns.into_iter().flatten() {
            let key = (unknown, UnknownImpact::BlocksVerdict);
            results.observations.unknowns.insert(key, clusters);
        }
        Ok(())
    }

    fn has_object(&self, key: &ObjectKey) -> bool {
        self.objects().any(|object| **object.key() == *key)
    }

    fn with_clusters(&self, clusters: Vec<Arc<Manifest>>) -> Self {
        let mut larger = self.clone();
        larger.scenario.manifests.extend(clusters);
        larger
    }

    /// Replaces every version of every object.
    fn replace_objects(
        &mut self,
        replacement: impl Fn(&Arc<Manifest>) -> Result<Arc<Manifest>, Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let generated = self.scenario.fleet.iter_mut().map(|(cluster, _)| cluster);
        let edited = self
            .edits
            .iter_mut()
            .flat_map(|edit| edit.old.iter_mut().chain(&mut edit.new));
        for object in generated.chain(&mut self.scenario.manifests).chain(edited) {
            *object = replacement(object)?;
        }
        Ok(())
    }
}

impl WhatIf<'_> {
    /// A repository often holds only the management cluster, and the profiles for all the others.
    fn with_clusters_for_unmatched_profiles(&self) -> Result<Unknowns, Diagnostic> {
        let proposal = self.proposal;
        let unmatched = &self.baseline.observations.unmatched_profiles;
        let profiles: Vec<_> = unmatched
            .iter()
            .filter_map(|object| object.profile())
            .collect();
        let sets = proposal.objects().filter(|object| {
            is_set(object.key())
                && profiles
                    .iter()
                    .any(|profile| profile.may_read(object.key()))
        });
        let clusters =
            made_up::clusters(unmatched.iter().chain(sets), |key| proposal.has_object(key));
        if clusters.is_empty() {
            return Ok(Vec::new());
        }
        let assumption = Assumption {
            premise: "on clusters that the manifests may lack",
            kind: UnknownKind::MadeUpCluster,
            help: "pass your fleet with --fleet, even if it is among the manifests",
        };
        self.unknowns_of(proposal.with_clusters(clusters), assumption)
    }

    /// Each made-up cluster matches one selector in one way. A real cluster may match several selectors,
    /// or match one in another way.
    fn with_more_made_up_clusters(&self) -> Result<Unknowns, Diagnostic> {
        let proposal = self.proposal;
        if proposal.made_up_clusters.is_empty() {
            return Ok(Vec::new());
        }
        let profiles_and_sets: Vec<_> = proposal
            .objects()
            .filter(|object| Profile::is_profile(object.key()) || is_set(object.key()))
            .collect();
        let mut touched = profiles_and_sets.clone();
        touched.retain(|object| proposal.edits_reach(object));
        let mut clusters =
            made_up::overlaps(&touched, &profiles_and_sets, |key| proposal.has_object(key));
        let is_taken = |key: &ObjectKey| {
            proposal.has_object(key) || clusters.iter().any(|cluster| **cluster.key() == *key)
        };
        let more = made_up::extra_clusters(&touched, is_taken);
        clusters.extend(more);
        if clusters.is_empty() {
            return Ok(Vec::new());
        }
        let assumption = Assumption {
            premise: "on more clusters, or on one that matches several selectors",
            kind: UnknownKind::MadeUpCluster,
            help: "pass your clusters with --fleet",
        };
        self.unknowns_of(proposal.with_clusters(clusters), assumption)
    }

    /// The changed files outside the manifests may be applied to the same management cluster.
    fn with_outside_files(&self) -> Result<Unknowns, Diagnostic> {
        let proposal = self.proposal;
        let outside = &proposal.outside_objects;
        let before = StateObjects {
            fleet: &[],
            manifests: &outside.old,
        };
        let after = StateObjects {
            fleet: &[],
            manifests: &outside.new,
        };
        let diff = StateDiff::new(before, after, &KustomizeOrigins::default())?;
        let Some(first_edit) = diff.edits.first() else {
            return Ok(Vec::new());
        };
        if !outside.all().any(|object| is_for_sveltos(object.key())) {
            return Ok(Vec::new());
        }
        let premise = format!(
            "if {}, which is outside the manifests, is for this fleet too",
            first_edit.file()
        );
        let mut variant = proposal.clone();
        if !proposal.knows_fleet {
            let is_taken = |key: &ObjectKey| {
                proposal.has_object(key) || outside.all().any(|object| **object.key() == *key)
            };
            variant
                .scenario
                .manifests
                .extend(made_up::clusters(outside.all(), is_taken));
        }
        variant.scenario.manifests.extend(diff.start);
        variant.edits.extend(diff.edits);
        let assumption = Assumption {
            premise: &premise,
            kind: UnknownKind::FileNotRead,
            help: "name it with --after too; if it is for another fleet, change it apart from this one",
        };
        self.unknowns_of(variant, assumption)
    }

    /// A pause, or a cluster that is not ready, only postpones the change.
    fn without_pauses(&self) -> Result<Unknowns, Diagnostic> {
        let proposal = self.proposal;
        let edits_any_cluster = proposal.edits_any_cluster();
        let reaches_paused_profile = proposal.objects().any(|object| {
            is_paused_profile(object) && (edits_any_cluster || proposal.edits_reach(object))
        });
        let paused_or_unready = &self.baseline.observations.paused_or_unready;
        if proposal.edits.is_empty() || (paused_or_unready.is_empty() && !reaches_paused_profile) {
            return Ok(Vec::new());
        }
        let mut variant = if reaches_paused_profile {
            proposal.clone()
        } else {
            proposal.restricted_to(paused_or_unready)
        };
        variant.replace_objects(|object| resumed(object, paused_or_unready))?;
        let assumption = Assumption {
            premise: "once what is paused or not ready goes on",
            kind: UnknownKind::HeldUp,
            help: "plan the change without the pause",
        };
        self.unknowns_of(variant, assumption)
    }

    /// A profile in DryRun may have been live before. If so, it removes what the change takes from it
    /// once it is live again.
    fn without_dry_run(&self) -> Result<Unknowns, Diagnostic> {
        let names = self.touched_dry_run_profiles();
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let mut variant = self.proposal.clone();
        variant.replace_objects(|object| {
            let is_dry_run = object
                .profile()
                .is_some_and(|profile| profile.spec.is_dry_run());
            if is_dry_run && names.contains(&object.key().path()) {
                object.edited(|body| body["spec"]["syncMode"] = "Continuous".into())
            } else {
                Ok(object.clone())
            }
        })?;
        let mut unknowns = Unknowns::new();
        for (profile, removals) in self.further_removals(&self.play(variant)?) {
            if !names.contains(&*profile) {
                continue;
            }
            let cause = format!(
                "if {profile} was live before DryRun, it removes {} when DryRun ends",
                some_of(&removals.targets)
            );
            let help = "if it was never live, or the removal is intended, accept it with --allow";
            unknowns.push((
                Unknown::new(UnknownKind::DryRun, cause, help),
                removals.clusters,
            ));
        }
        Ok(unknowns)
    }

    /// The profiles that are in DryRun in either state, that the change may reach, and that may have
    /// deployed something.
    fn touched_dry_run_profiles(&self) -> BTreeSet<String> {
        let proposal = self.proposal;
        let is_touched = |profile: &Profile| {
            !proposal.deletes(&profile.key)
                && (proposal.edits_any_cluster() || proposal.edits_reach_profile(profile))
        };
        let in_use = &self.baseline.observations.profiles_in_use;
        proposal
            .objects()
            .filter_map(|object| object.profile())
            .filter(|profile| profile.spec.is_dry_run() && is_touched(profile))
            .map(|profile| profile.key.path())
            .filter(|name| in_use.contains(name.as_str()) && !proposal.was_never_live(name))
            .collect()
    }

    fn play(&self, mut variant: Proposal) -> Result<TrialResults, Diagnostic> {
        variant.limit_chart_rendering();
        let fewest = self.baseline.trials().min(SEEDS_FOR_ALL_SETUPS);
        let seeds = self
            .baseline
            .trials_on_whole_fleet
            .clamp(fewest, MAX_SEEDS_PER_VARIANT);
        variant.play_on_whole_fleet(seeds)
    }

    /// Plays the variant, and makes an unknown of each finding that would keep it from passing.
    fn unknowns_of(
        &self,
        variant: Proposal,
        assumption: Assumption<'_>,
    ) -> Result<Unknowns, Diagnostic> {
        let Assumption {
            premise,
            kind,
            help,
        } = assumption;
        let results = self.play(variant)?;
        let only_real = |clusters: &Clusters| clusters & &self.baseline.observations.clusters;
        let mut unknowns = Unknowns::new();
        for (profile, removals) in self.further_removals(&results) {
            let cause = format!(
                "{premise}: {profile} removes {}",
                some_of(&removals.targets)
            );
            unknowns.push((
                Unknown::new(kind, cause, help),
                only_real(&removals.clusters),
            ));
        }
        for (stall, aggregate) in &results.stalls {
            let cause = format!(
                "{premise}: {} stalls: {}",
                stall.profile,
                stall.reason.trim_end()
            );
            unknowns.push((
                Unknown::new(kind, cause, help),
                only_real(&aggregate.merged.clusters),
            ));
        }
        for ((unknown, impact), clusters) in &results.observations.unknowns {
            if *impact == UnknownImpact::BlocksVerdict {
                let cause = format!("{premise}: {}", unknown.cause);
                let unknown = Unknown::new(unknown.kind, cause, unknown.help.clone());
                unknowns.push((unknown, only_real(clusters)));
            }
        }
        Ok(unknowns)
    }

    /// The removals of a variant that the plan neither lists nor accepts, by profile.
    fn further_removals(&self, variant: &TrialResults) -> BTreeMap<Name, Removals> {
        let mut by_profile: BTreeMap<Name, Removals> = BTreeMap::new();
        for (change, aggregate) in &variant.changes {
            if !change.action.is_removal()
                || self.baseline.changes.contains_key(change)
                || self.policy.accepts(change)
            {
                continue;
            }
            for (cluster, occurrence) in &aggregate.merged {
                let profile = occurrence
                    .profile
                    .clone()
                    .unwrap_or_else(|| "a profile".into());
                let removals = by_profile.entry(profile).or_default();
                removals.targets.push(change.target.to_string());
                removals.targets.dedup();
                removals.clusters.insert(cluster.clone());
            }
        }
        by_profile
    }
}

fn is_paused_profile(object: &Manifest) -> bool {
    Profile::is_profile(object.key())
        && (object.annotation(PAUSED).is_some() || object.annotation(PROFILE_PAUSED).is_some())
}

/// The object without its pause, and ready, if it is a paused profile or one of `clusters`.
fn resumed(object: &Arc<Manifest>, clusters: &Clusters) -> Result<Arc<Manifest>, Diagnostic> {
    let patch = if is_cluster(object.key()) && clusters.contains(&*object.key().path()) {
        json!({
            "spec": {"paused": null, "activeWindow": null, "readinessChecks": null},
            "status": {"ready": true, "controlPlaneReady": true},
        })
    } else if is_paused_profile(object) {
        json!({"metadata": {"annotations": {PAUSED: null, PROFILE_PAUSED: null}}})
    } else {
        return Ok(object.clone());
    };
    object.merge_patched(&patch, object.origin())
}
