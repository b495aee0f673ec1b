//! Rafay's controller, as far as add-ons go. It turns the stored clusters and blueprints into
//! SveltosClusters and Profiles, and leaves the deploying to Sveltos.

mod blueprint_sync;
mod catalog;
mod profiles;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{ClusterType, Hidden, Manifest, ObjectKey, kinds, label_patch};
use fleet_twin_model::event::{Change, ClusterId, Event, FeatureStatus, Unknown, UnknownKind};
use fleet_twin_model::{ClusterTopology, Diagnostic, Distro, InputCompleteness, Name};
use serde_json::json;

use self::blueprint_sync::{AWS_CNI, BlueprintSync, SyncContext};
use self::catalog::Catalog;
use self::profiles::Profiles;
use super::{Cluster, Kind, NodeGroups};
use crate::controller::{Context, Controller, Write};

/// The new content of each Cluster that was written, or none for one that was deleted.
type ClusterEdits = BTreeMap<Arc<ObjectKey>, Option<Arc<Manifest>>>;

/// The controller works in rounds. A round reads the inbox, creates or updates each Cluster that was written,
/// and then syncs each cluster that is dirty.
#[derive(Default)]
pub(super) struct RafayController {
    /// Rafay's objects that were written or deleted since the last round began.
    inbox: Vec<(Kind, Arc<ObjectKey>, Option<Arc<Manifest>>)>,
    /// The Clusters that the current round has yet to handle. It is none between rounds.
    round: Option<ClusterEdits>,
    catalog: Catalog,
    profiles: Profiles,
    /// The ClusterConfigs, by the name of their cluster.
    configs: BTreeMap<Name, NodeGroups>,
    /// The sync of each cluster, by `project/name`.
    clusters: BTreeMap<Name, BlueprintSync>,
    /// The clusters that need a sync.
    dirty: BTreeSet<Name>,
    reported_unknowns: BTreeSet<Unknown>,
}

impl Controller for RafayController {
    fn observe(&mut self, event: &Event) {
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
        let Some(blueprint_sync) = self.clusters.get_mut(&cluster.name) else {
            return;
        };
        let (profile, provisioned) = match &event.change {
            Change::Summary {
                profile, status, ..
            } => (profile, *status == FeatureStatus::Provisioned),
            Change::SummaryDeleting { profile } => (profile, false),
            Change::Pod(_) | Change::Workload { .. } if blueprint_sync.awaits_pods => {
                self.dirty.insert(cluster.name.clone());
                return;
            }
            _ => return,
        };
        if let Some((_, profile)) = profile.split_once('/') {
            blueprint_sync.report(profile, provisioned);
            self.dirty.insert(cluster.name.clone());
        }
    }

    fn has_work(&self) -> bool {
        !self.inbox.is_empty() || !self.dirty.is_empty()
    }

    fn reconcile_next(&mut self, context: &Context<'_>) -> Result<Option<Vec<Write>>, Diagnostic> {
        if self.round.is_none() {
            self.round = Some(self.read_inbox()?);
        }
        if let Some((key, manifest)) = self.round.as_mut().and_then(BTreeMap::pop_first) {
            let writes = match manifest {
                Some(manifest) => self.cluster_written(&manifest, context)?,
                None => self.cluster_deleted(&key),
            };
            return Ok(Some(writes));
        }
        if let Some(name) = self.dirty.pop_first() {
            return self.sync_cluster(&name, context).map(Some);
        }
        self.round = None;
        Ok(None)
    }
}

impl RafayController {
    /// Updates the catalog from the inbox, and returns the Clusters that were written or deleted.
    fn read_inbox(&mut self) -> Result<ClusterEdits, Diagnostic> {
        let mut clusters = BTreeMap::new();
        let mut concerns_all = false;
        for (kind, key, manifest) in std::mem::take(&mut self.inbox) {
            concerns_all |= kind != Kind::Cluster;
            match (kind, manifest) {
                (Kind::Cluster, manifest) => {
                    clusters.insert(key, manifest);
                }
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
                (Kind::Repository, None) => {
                    self.catalog.repositories.remove(&key.name);
                }
                (Kind::ClusterConfig, Some(manifest)) => {
                    self.configs.insert(
                        key.name.clone(),
                        NodeGroups::read(manifest.body(), manifest.origin())?,
                    );
                }
                (Kind::ClusterConfig, None) => {
                    self.configs.remove(&key.name);
                }
            }
        }
        if concerns_all {
            self.dirty.extend(self.clusters.keys().cloned());
        }
        Ok(clusters)
    }

    /// Creates the cluster, or relabels it if the fleet has one of that name already.
    fn cluster_written(
        &mut self,
        manifest: &Manifest,
        context: &Context<'_>,
    ) -> Result<Vec<Write>, Diagnostic> {
        let key = manifest.key();
        let origin = manifest.origin();
        let name = Name::from(key.path());
        let spec = Cluster::read(manifest.body(), origin)?;
        let groups = spec.groups.as_ref().or(self.configs.get(&key.name));
        let groups = groups.cloned().unwrap_or_default();
        let old_spec = self
            .clusters
            .get(&name)
            .map(|blueprint_sync| &blueprint_sync.spec);

        let mut writes = Vec::new();
        if old_spec.is_some_and(|old| old.provider != spec.provider) {
            writes.push(Write::Note(format!(
                "cniprovider counts only when a cluster is created, so {name} keeps its CNI"
            )));
        }
        let found = context.fleet.find_cluster(&name, origin).ok();
        let existing = found.filter(|cluster| context.fleet.is_registered(*cluster));
        writes.push(match existing {
            Some(cluster) => {
                let old_labels = old_spec.iter().flat_map(|old| old.labels.keys());
                Write::PatchCluster(cluster, label_patch(old_labels, &spec.labels))
            }
            None => create_cluster(manifest, &spec, &groups)?,
        });

        self.dirty.insert(name.clone());
        if let Some(blueprint_sync) = self.clusters.get_mut(&name) {
            blueprint_sync.edit(spec, origin.clone(), context.now);
        } else {
            // A partial input describes a fleet that is there already.
            let was_there = existing.is_some()
                || (context.is_initial_state && context.completeness == InputCompleteness::Partial);
            let created = if was_there { None } else { Some(context.now) };
            let blueprint_sync =
                BlueprintSync::new(key.namespace.clone(), spec, origin.clone(), groups, created);
            self.clusters.insert(name, blueprint_sync);
        }
        Ok(writes)
    }

    fn cluster_deleted(&mut self, key: &ObjectKey) -> Vec<Write> {
        self.clusters.remove(&*key.path());
        let sveltos_cluster = ClusterType::Sveltos.key(&key.namespace, &key.name);
        vec![Write::Delete(Arc::new(sveltos_cluster))]
    }

    /// Moves the cluster on toward its blueprint. Each unknown is reported only once.
    fn sync_cluster(
        &mut self,
        name: &Name,
        context: &Context<'_>,
    ) -> Result<Vec<Write>, Diagnostic> {
        let Some(blueprint_sync) = self.clusters.get_mut(name) else {
            return Ok(Vec::new());
        };
        let cluster = context.fleet.find_cluster(name, &blueprint_sync.origin)?;
        let mut outcome = blueprint_sync.advance(&mut SyncContext {
            catalog: &self.catalog,
            profiles: &mut self.profiles,
            daemon_sets: context.fleet.daemon_sets(cluster),
            completeness: context.completeness,
            is_real: context.is_real,
        })?;
        let (_, short_name) = name.split_once('/').unwrap_or_default();
        let groups = blueprint_sync
            .spec
            .groups
            .as_ref()
            .or(self.configs.get(short_name));
        if groups.is_some_and(|groups| *groups != blueprint_sync.groups) {
            outcome.unknown = Some(Unknown::new(
                UnknownKind::Unsupported,
                format!(
                    "the node count or the Kubernetes version of {name} changes, which is not modelled"
                ),
                "rehearse the cluster as it is before, or as it is after",
            ));
        }

        let profiles = std::mem::take(&mut self.profiles.unapplied);
        let mut writes: Vec<Write> = profiles.into_iter().map(Write::Apply).collect();
        if !outcome.metadata.is_null() {
            writes.push(Write::PatchCluster(
                cluster,
                json!({"metadata": outcome.metadata}),
            ));
        }
        if let Some(unknown) = outcome.unknown
            && self.reported_unknowns.insert(unknown.clone())
        {
            writes.push(Write::Unknown(unknown));
        }
        if outcome.removes_aws_cni
            && let Some(key) =
                context
                    .fleet
                    .find_object(cluster, "DaemonSet", "kube-system", AWS_CNI)
        {
            let origin = blueprint_sync.origin.clone();
            writes.push(Write::DeleteInCluster {
                cluster,
                key,
                origin,
            });
        }
        Ok(writes)
    }
}

fn create_cluster(
    manifest: &Manifest,
    spec: &Cluster,
    groups: &NodeGroups,
) -> Result<Write, Diagnostic> {
    let mut topology = ClusterTopology::default();
    if spec.is_eks {
        topology.distro = Distro::Eks;
    }
    if let Some(nodes) = groups.nodes {
        topology.nodes = nodes;
    }
    let key = manifest.key();
    let version = groups
        .kubernetes
        .as_deref()
        .unwrap_or(topology.kubernetes_version());
    let body = json!({
        "apiVersion": format!("{}/v1beta1", kinds::LIB_GROUP),
        "kind": "SveltosCluster",
        "metadata": {"name": key.name, "namespace": key.namespace, "labels": spec.labels},
        "status": {"ready": true, "version": version},
    });
    let object = Manifest::new(body, manifest.origin().clone(), Hidden::default())?;
    Ok(Write::CreateCluster(object, topology))
}
