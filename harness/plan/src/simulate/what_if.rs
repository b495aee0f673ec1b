//! The change played again under another assumption about what the input does not say. A removal or a stall
//! that only this shows is no fact of the plan, but withholds its verdict.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::keys::{PAUSED, PROFILE_PAUSED};
use fleet_twin_model::api::{Manifest, ObjectKey, Profile};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::wording::some_of;
use fleet_twin_model::{Diagnostic, Name, made_up};
use fleet_twin_timeline::view::Fleet;
use serde_json::json;

use crate::findings::{Clusters, UnknownImpact};
use crate::objects::{is_cluster, is_for_sveltos, is_set};
use crate::read::state_diff::{Inputs, States};
use crate::simulate::results::Tally;
use crate::simulate::seeds::ALL_CONDITIONS;
use crate::simulate::trial::Trial;
use crate::{Policy, Proposal};

const MAX_SEEDS: u32 = 24;
const FLEET_HELP: &str = "pass your fleet with --fleet, even if it is among the manifests";

/// For each profile, what it removes and where.
type Removals = BTreeMap<Name, (Vec<String>, Clusters)>;
/// Unknowns, each with the real clusters that it is about, if any.
type Doubts = Vec<(Unknown, Clusters)>;

impl Trial<'_> {
    pub fn unmatched(&self) -> Vec<Arc<Manifest>> {
        if self.proposal.knows_fleet {
            return Vec::new();
        }
        let is_unmatched = |fleet: &Fleet, name: &Name, profile: &Profile| {
            !fleet.managed().any(|it| {
                it.summary(name).is_some()
                    || profile.choice.matches_path(&it.handle.name, &it.labels)
            })
        };
        let mut unmatched = BTreeSet::new();
        for (name, profile) in &self.old.profiles {
            unmatched.extend(is_unmatched(&self.old.fleet, name, profile).then_some(name));
        }
        for (name, profile) in &self.new.profiles {
            unmatched.extend(is_unmatched(&self.new.fleet, name, profile).then_some(name));
        }
        let is_touched = |name: &&Name| {
            let [old, new] = [self.old, self.new]
                .map(|moment| Some(moment.fleet.stored_profile(name)?.manifest.digest()));
            self.causes.reach(name) || old != new
        };
        if !unmatched.iter().any(is_touched) {
            return Vec::new();
        }
        unmatched
            .into_iter()
            .flat_map(|name| [self.old, self.new].map(|moment| moment.fleet.stored_profile(name)))
            .flatten()
            .map(|object| object.manifest.clone())
            .collect()
    }
}

impl Proposal {
    pub(crate) fn add_what_ifs(
        &self,
        tally: &mut Tally,
        policy: &Policy,
    ) -> Result<(), Diagnostic> {
        let doubts = [
            self.with_more_clusters(tally, policy)?,
            self.with_other_labels(tally, policy)?,
            self.with_files_elsewhere(tally, policy)?,
            self.once_awake(tally, policy)?,
            self.without_dry_run(tally, policy)?,
        ];
        for (unknown, clusters) in doubts.into_iter().flatten() {
            tally
                .remarks
                .unknowns
                .insert((unknown, UnknownImpact::Verdict), clusters);
        }
        Ok(())
    }

    /// Plays this variant of the change whose trials gave `plan`.
    fn replay(&self, plan: &Tally) -> Result<Tally, Diagnostic> {
        let mut variant = self.clone();
        variant.spare_bystanders();
        variant.tally(
            plan.on_whole_fleet
                .clamp(plan.trials().min(ALL_CONDITIONS), MAX_SEEDS),
        )
    }

    /// Whatever would keep this variant from passing, as unknowns of `kind` that begin with `premise`.
    fn suppose(
        &self,
        premise: &str,
        kind: UnknownKind,
        help: &str,
        plan: &Tally,
        policy: &Policy,
    ) -> Result<Doubts, Diagnostic> {
        let supposed = self.replay(plan)?;
        let real = |clusters: &Clusters| {
            clusters
                .intersection(&plan.remarks.clusters)
                .cloned()
                .collect()
        };
        let mut doubts = Doubts::new();
        for (profile, (targets, clusters)) in further_removals(&supposed, plan, policy) {
            let cause = format!("{premise}: {profile} removes {}", some_of(&targets));
            doubts.push((Unknown::new(kind, cause, help), real(&clusters)));
        }
        for (stall, seen) in &supposed.stalls {
            let cause = format!(
                "{premise}: {} stalls: {}",
                stall.profile,
                stall.reason.trim_end()
            );
            doubts.push((Unknown::new(kind, cause, help), real(&seen.what.clusters)));
        }
        for ((unknown, bearing), clusters) in &supposed.remarks.unknowns {
            if *bearing == UnknownImpact::Verdict {
                let cause = format!("{premise}: {}", unknown.cause);
                doubts.push((
                    Unknown::new(unknown.kind, cause, unknown.help.clone()),
                    real(clusters),
                ));
            }
        }
        Ok(doubts)
    }

    fn is_taken(&self, key: &ObjectKey) -> bool {
        self.objects().any(|object| **object.key() == *key)
    }

    /// A repository often holds only the management cluster, and the profiles for all the others.
    fn with_more_clusters(&self, tally: &Tally, policy: &Policy) -> Result<Doubts, Diagnostic> {
        let unmatched: Vec<_> = tally
            .remarks
            .unmatched
            .iter()
            .filter_map(|object| object.profile())
            .collect();
        let sets = self
            .objects()
            .filter(|it| is_set(it.key()) && unmatched.iter().any(|by| by.may_read(it.key())));
        let clusters = made_up::clusters(tally.remarks.unmatched.iter().chain(sets), |key| {
            self.is_taken(key)
        });
        if clusters.is_empty() {
            return Ok(Vec::new());
        }
        let mut larger = self.clone();
        larger.scenario.manifests.extend(clusters);
        larger.suppose(
            "on clusters that the manifests may lack",
            UnknownKind::MadeUpCluster,
            FLEET_HELP,
            tally,
            policy,
        )
    }

    /// Each made-up cluster matches one selector in one way. A real one may match several, or in another way.
    fn with_other_labels(&self, tally: &Tally, policy: &Policy) -> Result<Doubts, Diagnostic> {
        if self.made_up.is_empty() {
            return Ok(Vec::new());
        }
        let choosers: Vec<_> = self
            .objects()
            .filter(|it| Profile::is_profile(it.key()) || is_set(it.key()))
            .collect();
        let touched: Vec<_> = choosers
            .iter()
            .copied()
            .filter(|it| self.edits_reach(it))
            .collect();
        let mut clusters = made_up::overlaps(&touched, &choosers, |key| self.is_taken(key));
        let is_taken = |key: &ObjectKey| {
            self.is_taken(key) || clusters.iter().any(|made| **made.key() == *key)
        };
        let more = made_up::more_of_each(&touched, is_taken);
        clusters.extend(more);
        if clusters.is_empty() {
            return Ok(Vec::new());
        }
        let mut larger = self.clone();
        larger.scenario.manifests.extend(clusters);
        let premise = "on more clusters, or on one that matches several selectors";
        larger.suppose(
            premise,
            UnknownKind::MadeUpCluster,
            "pass your clusters with --fleet",
            tally,
            policy,
        )
    }

    /// The changed files outside the manifests may be applied to the same management cluster.
    fn with_files_elsewhere(&self, tally: &Tally, policy: &Policy) -> Result<Doubts, Diagnostic> {
        let [old, new] = self.elsewhere.each_ref().map(|manifests| Inputs {
            fleet: &[],
            manifests,
        });
        let more = States::new(old, new, &|_, _| None)?;
        let Some(first) = more.edits.first() else {
            return Ok(Vec::new());
        };
        let objects = || self.elsewhere.iter().flatten();
        if !objects().any(|object| is_for_sveltos(object.key())) {
            return Ok(Vec::new());
        }
        let premise = format!(
            "if {}, which is outside the manifests, is for this fleet too",
            first.fields[0].place().0
        );
        let mut wider = self.clone();
        if !self.knows_fleet {
            let is_taken = |key: &ObjectKey| {
                self.is_taken(key) || objects().any(|object| **object.key() == *key)
            };
            wider
                .scenario
                .manifests
                .extend(made_up::clusters(objects(), is_taken));
        }
        wider.scenario.manifests.extend(more.start);
        wider.edits.extend(more.edits);
        let help =
            "name it with --after too; if it is for another fleet, change it apart from this one";
        wider.suppose(&premise, UnknownKind::FileNotRead, help, tally, policy)
    }

    /// A pause, or a cluster that is not ready, only puts the change off.
    fn once_awake(&self, tally: &Tally, policy: &Policy) -> Result<Doubts, Diagnostic> {
        let is_paused = |object: &Manifest| {
            [PAUSED, PROFILE_PAUSED]
                .iter()
                .any(|it| object.annotation(it).is_some())
        };
        let edits_clusters = self.edits.iter().any(|edit| is_cluster(&edit.key));
        let has_paused_profile = self.objects().any(|it| {
            Profile::is_profile(it.key())
                && is_paused(it)
                && (edits_clusters || self.edits_reach(it))
        });
        let dormant = &tally.remarks.dormant;
        if self.edits.is_empty() || (dormant.is_empty() && !has_paused_profile) {
            return Ok(Vec::new());
        }
        let mut awake = if has_paused_profile {
            self.clone()
        } else {
            self.only_on(dormant)
        };
        awake.rewrite(|object| {
            let resumed = json!({PAUSED: null, PROFILE_PAUSED: null});
            let patch = if is_cluster(object.key()) && dormant.contains(&*object.key().path()) {
                let spec = json!({"paused": null, "activeWindow": null, "readinessChecks": null});
                json!({"spec": spec, "status": {"ready": true, "controlPlaneReady": true}})
            } else if Profile::is_profile(object.key()) && is_paused(object) {
                json!({"metadata": {"annotations": resumed}})
            } else {
                return Ok(object.clone());
            };
            object.merge_patched(&patch, object.origin())
        })?;
        let premise = "once what is paused or not ready goes on";
        awake.suppose(
            premise,
            UnknownKind::HeldUp,
            "plan the change without the pause",
            tally,
            policy,
        )
    }

    /// Whether the object is edited, or something that it refers to.
    pub(crate) fn edits_reach(&self, object: &Arc<Manifest>) -> bool {
        match object.profile() {
            Some(profile) => self.edits_reach_profile(profile),
            None => self.edits.iter().any(|edit| edit.key == *object.key()),
        }
    }

    pub(crate) fn edits_reach_profile(&self, profile: &Profile) -> bool {
        self.edits
            .iter()
            .any(|edit| edit.key == profile.key || profile.may_read(&edit.key))
    }

    /// Replaces every version of every object.
    fn rewrite(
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

    /// A profile in DryRun may have been live before, and then removes what it loses once it is live again.
    fn without_dry_run(&self, tally: &Tally, policy: &Policy) -> Result<Doubts, Diagnostic> {
        const HELP: &str =
            "if it was never live, or the removal is intended, accept it with --allow";
        let is_touched = |profile: &Profile| {
            let key = &profile.key;
            !self
                .edits
                .iter()
                .any(|edit| edit.key == *key && edit.is_deletion())
                && self
                    .edits
                    .iter()
                    .any(|it| it.key == *key || is_cluster(&it.key) || profile.may_read(&it.key))
        };
        let profiles = self.objects().filter_map(|object| object.profile());
        let touched = profiles.filter(|profile| profile.spec.is_dry_run() && is_touched(profile));
        let mut names: BTreeSet<String> = touched.map(|profile| profile.key.path()).collect();
        names.retain(|name| tally.remarks.in_use.contains(&**name) && !self.was_never_live(name));
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let mut live = self.clone();
        live.rewrite(|object| {
            if object
                .profile()
                .is_some_and(|profile| profile.spec.is_dry_run())
                && names.contains(&object.key().path())
            {
                return object.edited(|body| body["spec"]["syncMode"] = "Continuous".into());
            }
            Ok(object.clone())
        })?;
        let mut removals = further_removals(&live.replay(tally)?, tally, policy);
        removals.retain(|profile, _| names.contains(&**profile));
        let doubt = |(profile, (targets, clusters)): (Name, (Vec<String>, Clusters))| {
            let cause = format!(
                "if {profile} was live before DryRun, it removes {} when DryRun ends",
                some_of(&targets)
            );
            (Unknown::new(UnknownKind::DryRun, cause, HELP), clusters)
        };
        Ok(removals.into_iter().map(doubt).collect())
    }
}

/// Those of `supposed` that the plan neither lists nor accepts.
fn further_removals(supposed: &Tally, plan: &Tally, policy: &Policy) -> Removals {
    let mut removals = Removals::new();
    for (deed, seen) in &supposed.deeds {
        if !deed.verb.removes() || plan.deeds.contains_key(deed) || policy.accepts(deed) {
            continue;
        }
        for (cluster, occurrence) in &seen.what {
            let profile = occurrence
                .profile
                .clone()
                .unwrap_or_else(|| "a profile".into());
            let (targets, clusters) = removals.entry(profile).or_default();
            targets.push(deed.target.to_string());
            targets.dedup();
            clusters.insert(cluster.clone());
        }
    }
    removals
}
