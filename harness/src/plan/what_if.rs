//! The change played again under another assumption about what the input does not say. A removal that
//! only this shows is no fact of the plan, but withholds its verdict.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_engine::api::{Manifest, ObjectKey};
use fleet_twin_engine::event::{Unknown, UnknownKind};
use fleet_twin_engine::{Name, Problem};

use super::facts::{Profile, is_cluster, is_profile, is_set};
use super::findings::{Bearing, Clusters};
use super::tally::Tally;
use super::trial::Trial;
use super::{Policy, Proposal, made_up};
use crate::words::some_of;

const MOST_SEEDS: u32 = 20;

/// For each profile, what it removes and where.
type Removals = BTreeMap<Name, (Vec<String>, Clusters)>;

impl Trial<'_> {
    pub fn unmatched(&self) -> Vec<Arc<Manifest>> {
        if self.proposal.knows_fleet {
            return Vec::new();
        }
        let is_unmatched = |(name, profile): &(&Name, &Profile)| {
            let mut clusters = self.old.fleet.managed();
            !clusters.any(|it| it.summary(name).is_some() || profile.selects(&it.handle.name, &it.labels))
        };
        let is_touched = |(name, old): (&Name, &Profile)| {
            self.causes.reach(name)
                || self
                    .new
                    .profiles
                    .get(name)
                    .is_none_or(|new| new.manifest.digest() != old.manifest.digest())
        };
        let unmatched: Vec<_> = self.old.profiles.iter().filter(is_unmatched).collect();
        let matters = unmatched.iter().copied().any(is_touched);
        let versions = unmatched.iter().filter(|_| matters).flat_map(|(name, _)| self.versions(name));
        versions.map(|profile| profile.manifest.clone()).collect()
    }
}

impl Proposal {
    pub(super) fn add_what_ifs(&self, tally: &mut Tally, policy: &Policy) -> Result<(), Problem> {
        if self.gaps.is_empty()
            && tally.remarks.unknowns.keys().all(|(_, bearing)| *bearing != Bearing::Verdict)
        {
            let doubts =
                [self.with_more_clusters(tally, policy)?, self.without_dry_run(tally, policy)?].concat();
            tally
                .remarks
                .unknowns
                .extend(doubts.into_iter().map(|(unknown, on)| ((unknown, Bearing::Verdict), on)));
        }
        Ok(())
    }

    /// A repository often holds only the management cluster, and the profiles for all the others.
    fn with_more_clusters(
        &self,
        tally: &Tally,
        policy: &Policy,
    ) -> Result<Vec<(Unknown, Clusters)>, Problem> {
        const HELP: &str = "pass your fleet with --fleet, even if it is among the manifests";
        let unmatched: Vec<Profile> = tally.remarks.unmatched.iter().map(Profile::new).collect();
        let sets =
            self.objects().filter(|it| is_set(it.key()) && unmatched.iter().any(|by| by.refers_to(it.key())));
        let taken: BTreeSet<&ObjectKey> = self.objects().map(|object| &**object.key()).collect();
        let clusters =
            made_up::clusters(tally.remarks.unmatched.iter().chain(sets), |key| taken.contains(key));
        if clusters.is_empty() {
            return Ok(Vec::new());
        }
        let mut larger = self.clone();
        larger.scenario.manifests.extend(clusters);
        let supposed = larger.tally(tally.on_whole_fleet.min(MOST_SEEDS))?;
        let removals = further_removals(&supposed, tally, policy).into_iter().map(|(profile, (targets, _))| {
            let targets = some_of(&targets);
            format!("{profile} may be on clusters that the manifests lack, and the change removes {targets} there")
        });
        let unknowns = supposed.remarks.unknowns.keys().filter(|(_, bearing)| *bearing == Bearing::Verdict);
        let unknowns =
            unknowns.map(|(it, _)| format!("on clusters that the manifests may lack: {}", it.cause));
        Ok(removals
            .chain(unknowns)
            .map(|cause| (Unknown::new(UnknownKind::MadeUpCluster, cause, HELP), Clusters::new()))
            .collect())
    }

    /// A profile in DryRun may have been live before, and then removes what it loses once it is live again.
    fn without_dry_run(&self, tally: &Tally, policy: &Policy) -> Result<Vec<(Unknown, Clusters)>, Problem> {
        const HELP: &str = "if it was never live, or the removal is intended, accept it with --allow";
        let is_touched = |profile: &Profile| {
            let key = profile.manifest.key();
            !self.edits.iter().any(|edit| edit.key == *key && edit.is_deletion())
                && self
                    .edits
                    .iter()
                    .any(|it| it.key == *key || is_cluster(&it.key) || profile.refers_to(&it.key))
        };
        let profiles = self.objects().filter(|object| is_profile(object.key())).map(Profile::new);
        let touched = profiles.filter(|profile| profile.is_dry_run() && is_touched(profile));
        let mut names: BTreeSet<String> = touched.map(|profile| profile.manifest.key().path()).collect();
        names.retain(|name| tally.remarks.in_use.contains(&**name) && !self.was_never_live(name));
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let mut live = self.clone();
        let versions = live.edits.iter_mut().flat_map(|edit| edit.old.iter_mut().chain(&mut edit.new));
        for object in live.scenario.manifests.iter_mut().chain(versions) {
            if is_profile(object.key())
                && names.contains(&object.key().path())
                && Profile::new(object).is_dry_run()
            {
                *object = object.edited(|body| body["spec"]["syncMode"] = "Continuous".into())?;
            }
        }
        let mut removals =
            further_removals(&live.tally(tally.on_whole_fleet.min(MOST_SEEDS))?, tally, policy);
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

    /// Those of the old state, and the new version of each that is edited.
    fn objects(&self) -> impl Iterator<Item = &Arc<Manifest>> {
        self.scenario.manifests.iter().chain(self.edits.iter().filter_map(|edit| edit.new.as_ref()))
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
            let profile = occurrence.profile.clone().unwrap_or_else(|| "a profile".into());
            let (targets, clusters) = removals.entry(profile).or_default();
            targets.push(deed.target.to_string());
            targets.dedup();
            clusters.insert(cluster.clone());
        }
    }
    removals
}
