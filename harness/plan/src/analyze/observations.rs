//! Collects the facts about the fleet that sampling, the what-if variants and the plan's notes need.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::Manifest;
use fleet_twin_model::wording::count;
use fleet_twin_model::{Digest, Name};
use fleet_twin_timeline::view::ReleaseView;

use super::selects;
use crate::findings::Findings;
use crate::simulate::trial::{Snapshot, Trial};

impl Trial<'_> {
    pub fn add_fleet_observations(&self, findings: &mut Findings) {
        let observations = &mut findings.observations;
        for cluster in self.new.fleet.managed() {
            observations.clusters.insert(cluster.handle.name.clone());
        }
        for cluster in self.old.fleet.managed().chain(self.new.fleet.managed()) {
            if cluster.is_paused_or_unready {
                observations
                    .paused_or_unready
                    .insert(cluster.handle.name.clone());
            }
            for summary in &cluster.summaries {
                observations.profiles_in_use.insert(summary.profile.clone());
            }
        }
        observations.fingerprints = self.fingerprints();
        observations.unmatched_profiles = self.unmatched_profiles();
        observations.notes.extend(self.ongoing_rollout_notes());
    }

    /// For each cluster that the change reaches, a digest of the profiles through which it does.
    ///
    /// A profile that deploys to the management cluster may provide what others need, so it counts even
    /// if its ClusterSummary does not change.
    fn fingerprints(&self) -> BTreeMap<Name, BTreeSet<Digest>> {
        let local_profiles: Vec<&Name> = self
            .old
            .profiles
            .iter()
            .filter(|(_, profile)| profile.spec.deploys_locally())
            .map(|(name, _)| name)
            .collect();
        let mut fingerprints = BTreeMap::new();
        for cluster in self.new.fleet.managed() {
            let transitions = self
                .records
                .get(&cluster.handle.id)
                .map(|record| &record.transitions);
            let providers: Vec<_> = local_profiles
                .iter()
                .filter(|profile| cluster.summary(profile).is_some())
                .collect();
            if transitions.is_some() || !providers.is_empty() {
                let digest = Digest::of(&(transitions, providers));
                fingerprints.insert(cluster.handle.name.clone(), BTreeSet::from([digest]));
            }
        }
        fingerprints
    }

    /// Both versions of each profile that matches no cluster in one of the states. They matter only if
    /// the input may lack clusters, and the change touches one of them.
    fn unmatched_profiles(&self) -> Vec<Arc<Manifest>> {
        if self.proposal.knows_fleet {
            return Vec::new();
        }
        let mut unmatched = BTreeSet::new();
        for snapshot in [self.old, self.new] {
            for (name, profile) in &snapshot.profiles {
                let mut clusters = snapshot.fleet.managed();
                if !clusters
                    .any(|cluster| cluster.summary(name).is_some() || selects(profile, cluster))
                {
                    unmatched.insert(name);
                }
            }
        }
        let is_touched = |name: &&Name| {
            let digest_in =
                |snapshot: &Snapshot| Some(snapshot.fleet.stored_profile(name)?.manifest.digest());
            self.causes.edits_reach(name) || digest_in(self.old) != digest_in(self.new)
        };
        if !unmatched.iter().any(is_touched) {
            return Vec::new();
        }
        unmatched
            .into_iter()
            .flat_map(|name| {
                [self.old, self.new].map(|snapshot| snapshot.fleet.stored_profile(name))
            })
            .flatten()
            .map(|object| object.manifest.clone())
            .collect()
    }

    /// An export may show a rollout under way in profiles that the change does not touch. That is no part
    /// of the change, but the reader should know of it.
    fn ongoing_rollout_notes(&self) -> impl Iterator<Item = Name> {
        let version = |release: &ReleaseView| Some(release.installed()?.version.clone());
        let mut cluster_counts: BTreeMap<String, usize> = BTreeMap::new();
        for exported in self
            .exported
            .managed()
            .filter(|cluster| !cluster.summaries.is_empty())
        {
            for (release, settled) in &self.old.fleet[exported.handle.id].releases {
                let Some(from) = exported.releases.get(release).and_then(version) else {
                    continue;
                };
                let difference = match version(settled) {
                    None => format!("uninstalls {release}"),
                    Some(to) if from != to => format!("takes {release} from {from} to {to}"),
                    Some(_) => continue,
                };
                *cluster_counts.entry(difference).or_default() += 1;
            }
        }
        cluster_counts.into_iter().map(|(difference, clusters)| {
            let on = count(clusters, "cluster");
            format!(
                "with or without this change, a rollout that the export shows under way {difference} on {on}"
            )
            .into()
        })
    }
}
