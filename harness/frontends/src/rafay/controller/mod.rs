//! Rafay's controller, as far as add-ons go: it turns the stored clusters and blueprints into
//! SveltosClusters and Profiles, and leaves the deploying to the engine.
//!
//! It reads the timeline, and acts between the instants of a run. A fleet without Rafay's documents pays one
//! comparison for each event.

mod catalog;
mod profiles;
mod sync;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{Manifest, ObjectKey};
use fleet_twin_model::event::{Change, ClusterId, Event, FeatureStatus, Unknown, UnknownKind};
use fleet_twin_model::pod::WorkloadName;
use fleet_twin_model::{Diagnostic, Name, Time, World};
use fleet_twin_yaml::Origin;

use self::catalog::Catalog;
use self::profiles::Profiles;
use self::sync::{Context, Outcome, Sync};
use super::{Cluster, Kind, NodeGroups};

/// How a cluster stands when it is synced.
pub struct Situation<'a> {
    /// Its name without the project.
    pub short_name: &'a str,
    pub daemon_sets: Vec<Coverage<'a>>,
    pub world: World,
    /// Whether the cluster is real, so that none of its DaemonSets is missing here.
    pub is_real: bool,
}

/// How many pods a DaemonSet wants, and how many are ready.
pub struct Coverage<'a> {
    pub name: &'a WorkloadName,
    pub wanted: usize,
    pub ready: usize,
}

/// While it [has work](Self::has_work), [`read_inbox`](Self::read_inbox), hand it the clusters that come
/// out, and [`sync`](Self::sync) each that is [due](Self::next_due). The caller does all the writing.
#[derive(Default)]
pub struct Blueprints {
    /// Rafay's objects that were written or deleted since the last sync.
    inbox: Vec<(Kind, Arc<ObjectKey>, Option<Arc<Manifest>>)>,
    catalog: Catalog,
    profiles: Profiles,
    /// The ClusterConfigs, by the name of their cluster.
    configs: BTreeMap<Name, NodeGroups>,
    /// By `project/name`.
    clusters: BTreeMap<Name, Sync>,
    dirty: BTreeSet<Name>,
    told: BTreeSet<Unknown>,
    /// Whether the clusters of the input have had their first sync.
    pub has_started: bool,
}

impl Blueprints {
    #[inline]
    pub fn observe(&mut self, event: &Event) {
        if self.has_clusters() || matches!(event.change, Change::Resource { .. }) {
            self.follow(event);
        }
    }

    #[inline]
    pub fn has_clusters(&self) -> bool {
        !self.clusters.is_empty()
    }

    fn follow(&mut self, event: &Event) {
        let Some(cluster) = &event.cluster else {
            return;
        };
        if cluster.id == ClusterId::MANAGEMENT {
            if let Change::Resource { key, object, .. } = &event.change
                && let Some(kind) = Kind::of(key)
            {
                self.inbox.push((
                    kind,
                    key.clone(),
                    object.as_ref().map(|object| object.manifest.clone()),
                ));
            }
            return;
        }
        let Some(sync) = self.clusters.get_mut(&cluster.name) else {
            return;
        };
        let (profile, provisioned) = match &event.change {
            Change::Summary {
                profile, status, ..
            } => (profile, *status == FeatureStatus::Provisioned),
            Change::Leaving { profile } => (profile, false),
            Change::Pod(_) | Change::Workload { .. } if sync.awaits_pods => {
                self.dirty.insert(cluster.name.clone());
                return;
            }
            _ => return,
        };
        if let Some((_, profile)) = profile.split_once('/') {
            sync.report(profile, provisioned);
            self.dirty.insert(cluster.name.clone());
        }
    }

    #[inline]
    pub fn has_work(&self) -> bool {
        !self.inbox.is_empty() || !self.dirty.is_empty()
    }

    /// Takes in everything but clusters, which are returned.
    pub fn read_inbox(
        &mut self,
    ) -> Result<BTreeMap<Arc<ObjectKey>, Option<Arc<Manifest>>>, Diagnostic> {
        let mut clusters = BTreeMap::new();
        let mut concerns_all = false;
        for (kind, key, manifest) in std::mem::take(&mut self.inbox) {
            concerns_all |= kind != Kind::Cluster;
            match (kind, manifest) {
                (Kind::Cluster, manifest) => _ = clusters.insert(key, manifest),
                (Kind::Addon, Some(manifest)) => self.catalog.addons.publish(&manifest)?,
                (Kind::Addon, None) => self.catalog.addons.withdraw(&key),
                (Kind::Blueprint, Some(manifest)) => self.catalog.blueprints.publish(&manifest)?,
                (Kind::Blueprint, None) => self.catalog.blueprints.withdraw(&key),
                (Kind::Repository, Some(manifest)) => {
                    let endpoint = manifest.body()["spec"]["endpoint"]
                        .as_str()
                        .unwrap_or_default();
                    self.catalog
                        .repositories
                        .insert(key.name.clone(), endpoint.into());
                }
                (Kind::Repository, None) => _ = self.catalog.repositories.remove(&key.name),
                (Kind::ClusterConfig, Some(manifest)) => {
                    self.configs.insert(
                        key.name.clone(),
                        NodeGroups::read(manifest.body(), manifest.origin())?,
                    );
                }
                (Kind::ClusterConfig, None) => _ = self.configs.remove(&key.name),
            }
        }
        self.dirty
            .extend(self.clusters.keys().take_while(|_| concerns_all).cloned());
        Ok(clusters)
    }

    /// What was last written of the cluster.
    pub fn spec(&self, name: &Name) -> Option<&Cluster> {
        self.clusters.get(name).map(|sync| &sync.spec)
    }

    /// The node groups of a cluster: its own, or those of its ClusterConfig.
    pub fn groups(&self, key: &ObjectKey, spec: &Cluster) -> NodeGroups {
        spec.groups
            .as_ref()
            .or(self.configs.get(&key.name))
            .cloned()
            .unwrap_or_default()
    }

    /// Takes a cluster's new spec. `created` is none for a cluster that was there before.
    pub fn admit(&mut self, manifest: &Manifest, spec: Cluster, now: Time, created: Option<Time>) {
        let (key, origin) = (manifest.key(), manifest.origin().clone());
        let name = Name::from(key.path());
        self.dirty.insert(name.clone());
        match self.clusters.get_mut(&name) {
            Some(sync) => sync.edit(spec, origin, now),
            None => {
                let groups = self.groups(key, &spec);
                self.clusters.insert(
                    name,
                    Sync::new(key.namespace.clone(), (spec, origin), groups, created),
                );
            }
        }
    }

    pub fn forget(&mut self, key: &ObjectKey) {
        self.clusters.remove(&*key.path());
    }

    /// A cluster that needs a sync, and where it is written.
    pub fn next_due(&mut self) -> Option<(Name, Origin)> {
        std::iter::from_fn(|| self.dirty.pop_first()).find_map(|name| {
            self.clusters
                .get(&name)
                .map(|sync| (name, sync.origin.clone()))
        })
    }

    /// Moves the cluster on toward its blueprint. Each unknown is given only once.
    pub fn sync(&mut self, name: &Name, situation: &Situation<'_>) -> Result<Outcome, Diagnostic> {
        let Self {
            clusters,
            catalog,
            profiles,
            configs,
            told,
            ..
        } = self;
        let Some(sync) = clusters.get_mut(name) else {
            return Ok(Outcome::default());
        };
        let mut outcome = sync.advance(&mut Context {
            catalog,
            profiles,
            situation,
        })?;
        let groups = sync
            .spec
            .groups
            .as_ref()
            .or(configs.get(situation.short_name));
        if groups.is_some_and(|now| *now != sync.groups) {
            let cause = format!(
                "the node count or the Kubernetes version of {name} changes, which is not modelled"
            );
            outcome.unknown = Some(Unknown::new(
                UnknownKind::Unsupported,
                cause,
                "rehearse the cluster as it is before, or as it is after",
            ));
        }
        outcome.unknown = outcome
            .unknown
            .filter(|unknown| told.insert(unknown.clone()));
        outcome.objects = std::mem::take(&mut profiles.unapplied);
        Ok(outcome)
    }
}
