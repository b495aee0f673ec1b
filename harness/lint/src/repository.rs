//! The profiles and the clusters of an input: who reaches whom, and with what.
//!
//! A Git folder seldom holds clusters. A profile that reaches none gets a *stand-in*: a cluster with
//! the fewest labels that it matches, so that its content can be rendered and its rivals found.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;

use fleet_twin_charts::{Catalog, Renders};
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
    /// In the order of the input.
    pub profiles: Vec<LintedProfile>,
    pub clusters: Vec<Cluster>,
    /// The labels that Classifiers put on clusters.
    pub classified: BTreeSet<Name>,
    indexes: BTreeMap<ObjectKey, usize>,
}

/// A profile, with what it gives the clusters that it reaches.
pub(super) struct LintedProfile {
    profile: Profile,
    /// What it gives each cluster that it reaches, by the cluster's index.
    pub reach: BTreeMap<usize, Arc<Rendering>>,
    /// The clusters by which it is judged: those of the input, or else its own stand-in.
    judged: Vec<usize>,
}

pub(super) struct Cluster {
    pub manifest: Arc<Manifest>,
    pub labels: Labels,
    pub is_real: bool,
    /// The indexes of the profiles that reach it, prerequisites included.
    pub profiles: BTreeSet<usize>,
}

impl Deref for LintedProfile {
    type Target = Profile;

    fn deref(&self) -> &Profile {
        &self.profile
    }
}

impl LintedProfile {
    /// Its distinct renderings, each with the indexes of the clusters that get it.
    pub fn renderings(&self) -> impl Iterator<Item = (&Rendering, &[usize])> {
        let runs = self
            .judged
            .chunk_by(|a, b| Arc::ptr_eq(&self.reach[a], &self.reach[b]));
        runs.map(|clusters| (&*self.reach[&clusters[0]], clusters))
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
            .filter_map(|it| Profile::of(it, input.scenario.settings.version));
        let profiles: Vec<LintedProfile> = parsed
            .map(|profile| LintedProfile {
                profile,
                reach: BTreeMap::new(),
                judged: Vec::new(),
            })
            .collect();
        let labels = manifests
            .iter()
            .flat_map(|it| items(&it.body()["spec"]["classifierLabels"]));
        let mut repository = Self {
            input,
            classified: labels
                .filter_map(|label| label["key"].as_str())
                .map(Name::from)
                .collect(),
            objects: manifests
                .iter()
                .map(|it| (it.key().clone(), it.clone()))
                .collect(),
            indexes: profiles
                .iter()
                .enumerate()
                .map(|(index, it)| (ObjectKey::clone(&it.key), index))
                .collect(),
            profiles,
            clusters: Vec::new(),
        };
        let clusters = repository
            .objects
            .values()
            .filter(|it| ClusterType::of(it.key()).is_some());
        for manifest in clusters.cloned().collect::<Vec<_>>() {
            repository.add_cluster(manifest, None);
        }
        for index in 0..repository.profiles.len() {
            if repository.profiles[index].judged.is_empty() {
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
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(start));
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
        let chooses = |index: &usize| {
            self.profiles[*index]
                .choice
                .matches(manifest.key(), &labels)
        };
        // The stand-in of a profile that chooses nothing says nothing of whom that profile meets.
        let is_telling = stands_in_for.as_ref().is_none_or(chooses);
        let choosing = (0..self.profiles.len()).filter(|index| is_telling && chooses(index));
        let profiles = self.with_prerequisites(choosing.chain(stands_in_for));
        for index in profiles
            .iter()
            .filter(|index| stands_in_for.is_none_or(|own| own == **index))
        {
            self.profiles[*index].judged.push(self.clusters.len());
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
        let catalog = Catalog::new(&scenario.chart_inputs(), &Renders::default());
        // Sources are the same for every cluster, so any one will do to read them.
        let (mut sim, any) = (
            Sim::new(scenario.settings.seed, scenario.timings, catalog),
            ClusterRef {
                id: ClusterId(1),
                name: STAND_IN.into(),
            },
        );
        sim.provision(Time::ZERO, &any, ClusterTopology::default());
        for (index, profile) in self.profiles.iter_mut().enumerate() {
            let reached = self
                .clusters
                .iter()
                .enumerate()
                .filter(|(_, it)| it.profiles.contains(&index));
            let (indexes, clusters): (Vec<usize>, Vec<&Manifest>) = reached
                .map(|(index, cluster)| (index, &*cluster.manifest))
                .unzip();
            let mut fetch = |operation| sim.preload(Time::ZERO, any.id, operation);
            profile.reach = indexes
                .into_iter()
                .zip(preview.render(profile, &clusters, &mut fetch))
                .collect();
        }
    }
}
