//! The profiles and clusters of an input: which profile reaches which cluster, and what it deploys there.
//!
//! A Git folder seldom holds clusters. A profile that reaches none gets a *stand-in*: a cluster with
//! the fewest labels that it matches, so that its content can be rendered and its rivals found.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;

use fleet_twin_charts::{Catalog, RenderCache};
use fleet_twin_engine::preview::{Preview, Rendering};
use fleet_twin_model::api::{ClusterType, Labels, Manifest, ObjectKey, Profile, items};
use fleet_twin_model::backend::Backend;
use fleet_twin_model::event::{ClusterId, ClusterRef};
use fleet_twin_model::made_up::{self, STAND_IN};
use fleet_twin_model::{ClusterTopology, Name, Time};
use fleet_twin_sim::Sim;

use super::Input;

pub(super) struct Repository<'a> {
    pub input: &'a Input,
    pub objects: BTreeMap<Arc<ObjectKey>, Arc<Manifest>>,
    /// The profiles, in the order of the input.
    pub profiles: Vec<LintedProfile>,
    pub clusters: Vec<Cluster>,
    /// The labels that Classifiers put on clusters.
    pub classifier_labels: BTreeSet<Name>,
    indexes: BTreeMap<ObjectKey, usize>,
}

/// A profile, with its rendered content for each cluster that it reaches.
pub(super) struct LintedProfile {
    profile: Profile,
    /// The rendering for each cluster that the profile reaches, by the cluster's index.
    pub renderings_by_cluster: BTreeMap<usize, Arc<Rendering>>,
    /// The clusters on which the profile is checked: those of the input, or else its own stand-in.
    checked_clusters: Vec<usize>,
}

pub(super) struct Cluster {
    pub manifest: Arc<Manifest>,
    pub labels: Labels,
    pub is_real: bool,
    /// The indexes of the profiles that reach the cluster, prerequisites included.
    pub profiles: BTreeSet<usize>,
}

impl Deref for LintedProfile {
    type Target = Profile;

    fn deref(&self) -> &Profile {
        &self.profile
    }
}

impl LintedProfile {
    /// The profile's distinct renderings, each with the indexes of the clusters that get it.
    pub fn renderings(&self) -> impl Iterator<Item = (&Rendering, &[usize])> {
        let runs = self.checked_clusters.chunk_by(|a, b| {
            Arc::ptr_eq(
                &self.renderings_by_cluster[a],
                &self.renderings_by_cluster[b],
            )
        });
        runs.map(|clusters| (&*self.renderings_by_cluster[&clusters[0]], clusters))
    }
}

impl Cluster {
    pub fn key(&self) -> &ObjectKey {
        self.manifest.key()
    }
}

impl<'a> Repository<'a> {
    pub fn new(input: &'a Input, manifests: Vec<Arc<Manifest>>) -> Self {
        let parsed = manifests
            .iter()
            .filter_map(|manifest| Profile::of(manifest, input.scenario.settings.version));
        let profiles: Vec<LintedProfile> = parsed
            .map(|profile| LintedProfile {
                profile,
                renderings_by_cluster: BTreeMap::new(),
                checked_clusters: Vec::new(),
            })
            .collect();
        let labels = manifests
            .iter()
            .flat_map(|manifest| items(&manifest.body()["spec"]["classifierLabels"]));
        let mut repository = Self {
            input,
            classifier_labels: labels
                .filter_map(|label| label["key"].as_str())
                .map(Name::from)
                .collect(),
            objects: manifests
                .iter()
                .map(|manifest| (manifest.key().clone(), manifest.clone()))
                .collect(),
            indexes: profiles
                .iter()
                .enumerate()
                .map(|(index, profile)| (ObjectKey::clone(&profile.key), index))
                .collect(),
            profiles,
            clusters: Vec::new(),
        };
        let clusters = repository
            .objects
            .values()
            .filter(|manifest| ClusterType::of(manifest.key()).is_some());
        for manifest in clusters.cloned().collect::<Vec<_>>() {
            repository.add_cluster(manifest, None);
        }
        for index in 0..repository.profiles.len() {
            if repository.profiles[index].checked_clusters.is_empty() {
                let stand_in =
                    made_up::stand_in(&repository.profiles[index], repository.objects.keys());
                repository.add_cluster(stand_in, Some(index));
            }
        }
        repository.render(&Preview::new(&manifests));
        repository
    }

    /// The index of the profile with this key.
    pub fn index_of(&self, key: &ObjectKey) -> Option<usize> {
        self.indexes.get(key).copied()
    }

    /// The profiles that those of `start` depend on, however indirectly, and `start` itself.
    pub fn with_prerequisites(&self, start: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        let mut pending = Vec::from_iter(start);
        while let Some(index) = pending.pop() {
            if found.insert(index) {
                pending.extend(
                    self.profiles[index]
                        .prerequisites()
                        .filter_map(|key| self.index_of(&key)),
                );
            }
        }
        found
    }

    /// The names of those of `clusters` that are in the input.
    pub fn names(&self, clusters: &[usize]) -> Vec<Name> {
        let real = clusters
            .iter()
            .map(|index| &self.clusters[*index])
            .filter(|cluster| cluster.is_real);
        real.map(|cluster| cluster.key().path().into()).collect()
    }

    fn add_cluster(&mut self, manifest: Arc<Manifest>, stands_in_for: Option<usize>) {
        let labels = manifest.labels();
        let selects = |index: &usize| {
            self.profiles[*index]
                .choice
                .matches(manifest.key(), &labels)
        };
        // If a profile does not select its own stand-in, that stand-in says nothing about which other profiles it
        // meets.
        let is_representative = stands_in_for.as_ref().is_none_or(selects);
        let selecting =
            (0..self.profiles.len()).filter(|index| is_representative && selects(index));
        let profiles = self.with_prerequisites(selecting.chain(stands_in_for));
        for index in profiles
            .iter()
            .filter(|index| stands_in_for.is_none_or(|own| own == **index))
        {
            self.profiles[*index]
                .checked_clusters
                .push(self.clusters.len());
        }
        self.clusters.push(Cluster {
            manifest,
            labels,
            is_real: stands_in_for.is_none(),
            profiles,
        });
    }

    fn render(&mut self, preview: &Preview) {
        let scenario = &self.input.scenario;
        let catalog = Catalog::new(&scenario.chart_inputs(), &RenderCache::default());
        // Sources are the same for every cluster, so any one will do to read them.
        let mut sim = Sim::new(scenario.settings.seed, scenario.timings, catalog);
        let any_cluster = ClusterRef {
            id: ClusterId(1),
            name: STAND_IN.into(),
        };
        sim.provision(Time::ZERO, &any_cluster, ClusterTopology::default());
        for (index, profile) in self.profiles.iter_mut().enumerate() {
            let reached = self
                .clusters
                .iter()
                .enumerate()
                .filter(|(_, cluster)| cluster.profiles.contains(&index));
            let (indexes, clusters): (Vec<usize>, Vec<&Manifest>) = reached
                .map(|(index, cluster)| (index, &*cluster.manifest))
                .unzip();
            let mut fetch = |operation| sim.preload(Time::ZERO, any_cluster.id, operation);
            profile.renderings_by_cluster = indexes
                .into_iter()
                .zip(preview.render(profile, &clusters, &mut fetch))
                .collect();
        }
    }
}
