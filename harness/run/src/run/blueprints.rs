//! Carrying out what Rafay's controller decides, between the instants of a run.

use std::sync::Arc;

use fleet_twin_frontends::rafay::{Cluster, Coverage, Situation};
use fleet_twin_input::scenario::label_patch;
use fleet_twin_model::api::{ClusterType, Hidden, Manifest, kinds};
use fleet_twin_model::backend::Edit;
use fleet_twin_model::event::{Change, ClusterId, ObjectAction, UnknownScope};
use fleet_twin_model::{ClusterTopology, Diagnostic, Distro, Name, World};
use fleet_twin_timeline::view::ClusterView;
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use super::Run;

impl Run<'_> {
    #[inline]
    pub(super) fn sync_blueprints(&mut self) -> Result<(), Diagnostic> {
        if self.blueprints.has_started && !self.blueprints.has_work() {
            Ok(())
        } else {
            self.sync_all()
        }
    }

    fn sync_all(&mut self) -> Result<(), Diagnostic> {
        while self.blueprints.has_work() {
            for (key, manifest) in self.blueprints.read_inbox()? {
                match manifest {
                    Some(manifest) => self.rafay_cluster_written(&manifest)?,
                    None => {
                        self.blueprints.forget(&key);
                        self.engine.delete(&Arc::new(
                            ClusterType::Sveltos.key(&key.namespace, &key.name),
                        ));
                    }
                }
            }
            while let Some((name, origin)) = self.blueprints.next_due() {
                self.sync_cluster(&name, &origin)?;
            }
            self.exchange();
        }
        self.blueprints.has_started = true;
        Ok(())
    }

    /// Creates the cluster, unless the fleet has one of that name already.
    fn rafay_cluster_written(&mut self, manifest: &Manifest) -> Result<(), Diagnostic> {
        let origin = manifest.origin();
        let (name, spec) = (
            Name::from(manifest.key().path()),
            Cluster::read(manifest.body(), origin)?,
        );
        let existing = self
            .timeline
            .fleet
            .named(&name, origin)
            .ok()
            .filter(|id| self.engine.cluster(*id).is_some());
        let old = self.blueprints.spec(&name);
        let patch = label_patch(old.iter().flat_map(|old| old.labels.keys()), &spec.labels);
        if old.is_some_and(|old| old.provider != spec.provider) {
            let text = format!(
                "cniprovider counts only when a cluster is created, so {name} keeps its CNI"
            );
            self.emit(None, Change::Note { text: text.into() });
        }
        match existing {
            Some(id) => self.patch_cluster(id, &patch)?,
            None => self.create_cluster(manifest, &spec)?,
        }
        // A partial input describes a fleet that is there already.
        let is_new = existing.is_none()
            && (self.blueprints.has_started || self.scenario.settings.world == World::Closed);
        self.blueprints
            .admit(manifest, spec, self.now, is_new.then_some(self.now));
        Ok(())
    }

    fn create_cluster(&mut self, manifest: &Manifest, spec: &Cluster) -> Result<(), Diagnostic> {
        let groups = self.blueprints.groups(manifest.key(), spec);
        let distro = if spec.is_eks {
            Distro::Eks
        } else {
            Distro::Generic
        };
        let shape = ClusterTopology {
            distro,
            nodes: groups.nodes.unwrap_or(ClusterTopology::default().nodes),
            ..ClusterTopology::default()
        };
        let key = manifest.key();
        let body = json!({
            "apiVersion": format!("{}/v1beta1", kinds::LIB_GROUP),
            "kind": "SveltosCluster",
            "metadata": {"name": key.name, "namespace": key.namespace, "labels": spec.labels},
            "status": {"ready": true, "version": groups.kubernetes.as_deref().unwrap_or(distro.kubernetes_version())},
        });
        self.register(&[(
            Manifest::new(body, manifest.origin().clone(), Hidden::default())?,
            shape,
        )])
    }

    fn sync_cluster(&mut self, name: &Name, origin: &Origin) -> Result<(), Diagnostic> {
        let view = &self.timeline.fleet[self.timeline.fleet.named(name, origin)?];
        let situation = Situation {
            short_name: view.short_name(),
            daemon_sets: daemon_sets(view),
            world: self.scenario.settings.world,
            is_real: self.is_real(),
        };
        let outcome = self.blueprints.sync(name, &situation)?;
        let doomed = outcome
            .doomed_daemon_set()
            .and_then(|(namespace, name)| view.find_object("DaemonSet", Some(namespace), name));
        let (doomed, cluster) = (
            doomed.map(|object| object.manifest.key().clone()),
            view.handle.clone(),
        );
        outcome
            .objects
            .iter()
            .try_for_each(|object| self.engine.apply(object))?;
        if !outcome.metadata.is_null() {
            self.patch_cluster(cluster.id, &json!({"metadata": outcome.metadata}))?;
        }
        if let Some(unknown) = outcome.unknown {
            self.emit(
                None,
                Change::Unknown {
                    scope: UnknownScope::Fleet,
                    unknown,
                },
            );
        }
        if let Some(key) = doomed {
            self.emit(
                Some(cluster.clone()),
                Change::Object {
                    action: ObjectAction::Delete,
                    key: key.clone(),
                },
            );
            self.edit(cluster.id, Edit::Delete(&key), origin)?;
        }
        Ok(())
    }

    fn patch_cluster(&mut self, cluster: ClusterId, patch: &Value) -> Result<(), Diagnostic> {
        let Some(object) = self.engine.cluster(cluster) else {
            return Ok(());
        };
        self.engine
            .replace(object.merge_patched(patch, object.origin())?)
    }
}

fn daemon_sets(cluster: &ClusterView) -> Vec<Coverage<'_>> {
    let all = cluster
        .workloads
        .iter()
        .filter(|(name, _)| name.kind == "DaemonSet");
    all.filter_map(|(name, workload)| {
        Some(Coverage {
            name,
            wanted: workload.target?.pods as usize,
            ready: workload.ready_pods(),
        })
    })
    .collect()
}
