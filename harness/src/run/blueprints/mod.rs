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

use fleet_twin_engine::api::{ClusterType, Hidden, Labels, Manifest, ObjectKey, kinds};
use fleet_twin_engine::event::{
    Change, ClusterId, Event, FeatureStatus, ObjectAction, Unknown, UnknownScope,
};
use fleet_twin_engine::{Name, Problem, World};
use serde_json::{Value, json};

use self::catalog::Catalog;
use self::profiles::Profiles;
use self::sync::{AWS_CNI, Context, Sync};
use super::Run;
use crate::backend::Edit;
use crate::rafay::{Cluster, Kind, NodeGroups};
use crate::scenario::{Distro, Shape};

#[derive(Default)]
pub(super) struct Blueprints {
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
    has_started: bool,
}

impl Blueprints {
    #[inline]
    pub fn observe(&mut self, event: &Event) {
        if !self.clusters.is_empty() || matches!(event.change, Change::Resource { .. }) {
            self.follow(event);
        }
    }

    fn follow(&mut self, event: &Event) {
        let Some(cluster) = &event.cluster else { return };
        if cluster.id == ClusterId::MANAGEMENT {
            if let Change::Resource { key, object, .. } = &event.change
                && let Some(kind) = Kind::of(key)
            {
                self.inbox.push((kind, key.clone(), object.as_ref().map(|object| object.manifest.clone())));
            }
            return;
        }
        let Some(sync) = self.clusters.get_mut(&cluster.name) else { return };
        let (profile, provisioned) = match &event.change {
            Change::Summary { profile, status, .. } => (profile, *status == FeatureStatus::Provisioned),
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

    /// Takes in everything but clusters, which are returned.
    fn read_inbox(&mut self) -> Result<BTreeMap<Arc<ObjectKey>, Option<Arc<Manifest>>>, Problem> {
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
                    let endpoint = manifest.body()["spec"]["endpoint"].as_str().unwrap_or_default();
                    self.catalog.repositories.insert(key.name.clone(), endpoint.into());
                }
                (Kind::Repository, None) => _ = self.catalog.repositories.remove(&key.name),
                (Kind::ClusterConfig, Some(manifest)) => {
                    self.configs
                        .insert(key.name.clone(), NodeGroups::read(manifest.body(), manifest.origin())?);
                }
                (Kind::ClusterConfig, None) => _ = self.configs.remove(&key.name),
            }
        }
        self.dirty.extend(self.clusters.keys().take_while(|_| concerns_all).cloned());
        Ok(clusters)
    }
}

impl Run<'_> {
    #[inline]
    pub(super) fn sync_blueprints(&mut self) -> Result<(), Problem> {
        let Blueprints { inbox, dirty, has_started, .. } = &self.blueprints;
        if *has_started && inbox.is_empty() && dirty.is_empty() { Ok(()) } else { self.sync_all() }
    }

    fn sync_all(&mut self) -> Result<(), Problem> {
        while !self.blueprints.inbox.is_empty() || !self.blueprints.dirty.is_empty() {
            for (key, manifest) in self.blueprints.read_inbox()? {
                match manifest {
                    Some(manifest) => self.rafay_cluster_written(&manifest)?,
                    None => {
                        self.blueprints.clusters.remove(&*key.path());
                        self.engine.delete(&Arc::new(ClusterType::Sveltos.key(&key.namespace, &key.name)));
                    }
                }
            }
            while let Some(name) = self.blueprints.dirty.pop_first() {
                self.sync_cluster(&name)?;
            }
            self.exchange();
        }
        self.blueprints.has_started = true;
        Ok(())
    }

    /// Creates the cluster, unless the fleet has one of that name already.
    fn rafay_cluster_written(&mut self, manifest: &Manifest) -> Result<(), Problem> {
        let (key, origin) = (manifest.key(), manifest.origin());
        let (name, spec) = (Name::from(key.path()), Cluster::read(manifest.body(), origin)?);
        self.blueprints.dirty.insert(name.clone());
        let existing =
            self.timeline.fleet.named(&name, origin).ok().filter(|id| self.engine.cluster(*id).is_some());
        let no_labels = Labels::new();
        let old = self.blueprints.clusters.get(&name).map(|sync| &sync.spec);
        let dropped =
            old.map_or(&no_labels, |old| &old.labels).keys().map(|key| (key.to_string(), Value::Null));
        let labels: Value =
            dropped.chain(spec.labels.iter().map(|(key, value)| (key.to_string(), json!(value)))).collect();
        if old.is_some_and(|old| old.provider != spec.provider) {
            let text = format!("cniprovider counts only when a cluster is created, so {name} keeps its CNI");
            self.emit(None, Change::Note { text: text.into() });
        }
        let groups =
            spec.groups.as_ref().or(self.blueprints.configs.get(&key.name)).cloned().unwrap_or_default();
        match existing {
            Some(id) => self.patch_metadata(id, json!({"labels": labels}))?,
            None => self.create_cluster(manifest, &spec, &groups)?,
        }
        // A partial input describes a fleet that is there already.
        let is_new = existing.is_none()
            && (self.blueprints.has_started || self.scenario.settings.world == World::Closed);
        match self.blueprints.clusters.get_mut(&name) {
            Some(sync) => sync.edit(spec, origin.clone(), self.now),
            None => {
                let sync = Sync::new(
                    key.namespace.clone(),
                    (spec, origin.clone()),
                    groups,
                    is_new.then_some(self.now),
                );
                self.blueprints.clusters.insert(name, sync);
            }
        }
        Ok(())
    }

    fn create_cluster(
        &mut self,
        manifest: &Manifest,
        spec: &Cluster,
        groups: &NodeGroups,
    ) -> Result<(), Problem> {
        let distro = if spec.is_eks { Distro::Eks } else { Distro::Generic };
        let shape =
            Shape { distro, nodes: groups.nodes.unwrap_or(Shape::default().nodes), ..Shape::default() };
        let key = manifest.key();
        let body = json!({
            "apiVersion": format!("{}/v1beta1", kinds::LIB_GROUP),
            "kind": "SveltosCluster",
            "metadata": {"name": key.name, "namespace": key.namespace, "labels": spec.labels},
            "status": {"ready": true, "version": groups.kubernetes.as_deref().unwrap_or(distro.kubernetes_version())},
        });
        self.register(&[(Manifest::new(body, manifest.origin().clone(), Hidden::default())?, shape)])
    }

    fn sync_cluster(&mut self, name: &Name) -> Result<(), Problem> {
        let (world, is_real) = (self.scenario.settings.world, self.is_real());
        let Blueprints { clusters, catalog, profiles, configs, .. } = &mut self.blueprints;
        let Some(sync) = clusters.get_mut(name) else { return Ok(()) };
        let view = &self.timeline.fleet[self.timeline.fleet.named(name, &sync.origin)?];
        let mut outcome = sync.advance(&mut Context { catalog, profiles, view, world, is_real })?;
        if sync.spec.groups.as_ref().or(configs.get(view.short_name())).is_some_and(|now| *now != sync.groups)
        {
            let cause =
                format!("the node count or the Kubernetes version of {name} changes, which is not modelled");
            outcome.unknown =
                Some(Unknown::new(cause, "rehearse the cluster as it is before, or as it is after"));
        }
        let aws_cni =
            view.find_object("DaemonSet", Some("kube-system"), AWS_CNI).filter(|_| outcome.removes_aws_cni);
        let (aws_cni, cluster) = (aws_cni.map(|object| object.manifest.key().clone()), view.handle.clone());
        let origin = sync.origin.clone();
        std::mem::take(&mut profiles.unapplied).iter().try_for_each(|object| self.engine.apply(object))?;
        if !outcome.metadata.is_null() {
            self.patch_metadata(cluster.id, outcome.metadata)?;
        }
        if let Some(unknown) = outcome.unknown.filter(|unknown| self.blueprints.told.insert(unknown.clone()))
        {
            self.emit(None, Change::Unknown { scope: UnknownScope::Fleet, unknown });
        }
        if let Some(key) = aws_cni {
            self.emit(
                Some(cluster.clone()),
                Change::Object { action: ObjectAction::Delete, key: key.clone() },
            );
            self.edit(cluster.id, Edit::Delete(&key), &origin)?;
        }
        Ok(())
    }

    fn patch_metadata(&mut self, cluster: ClusterId, metadata: Value) -> Result<(), Problem> {
        let Some(object) = self.engine.cluster(cluster) else { return Ok(()) };
        self.engine.replace(object.merge_patched(&json!({"metadata": metadata}), object.origin())?)
    }
}
