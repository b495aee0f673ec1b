//! The twin's side of a step: writes go to the engine for the management cluster, and to the backend for the others.

use std::path::Path;
use std::sync::Arc;

use fleet_twin_input::scenario::{Action, Step};
use fleet_twin_model::api::{Manifest, ObjectKey, SourceRef, is_summary, kinds};
use fleet_twin_model::backend::Edit;
use fleet_twin_model::event::{Change, ClusterId, Unknown, UnknownKind, UnknownScope};
use fleet_twin_model::job::{JobError, Operation};
use fleet_twin_model::{ClusterTopology, Diagnostic, Digest};
use fleet_twin_timeline::Timeline;
use fleet_twin_timeline::view::Fleet;
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use super::Twin;
use crate::interpreter::edits::{find_object, select_managed};
use crate::sveltos::ObjectName;

impl Twin {
    /// Puts everything in place at time 0, before the controllers first look.
    pub(super) fn load_initial_state(
        &mut self,
        manifests: &[Arc<Manifest>],
        timeline: &mut Timeline<'_>,
    ) -> Result<(), Diagnostic> {
        let (summaries, objects): (Vec<_>, Vec<_>) = manifests
            .iter()
            .cloned()
            .partition(|object| is_summary(object.key()));
        self.apply_to_management(&objects, timeline)?;
        let already_deployed = self.engine.start(&summaries)?;
        self.exchange(timeline);
        for (cluster, operation) in already_deployed {
            self.preload(cluster, operation, timeline);
        }
        for object in &objects {
            if !object.body()["metadata"]["deletionTimestamp"].is_null() {
                self.engine.delete(object.key());
            }
        }
        self.exchange(timeline);
        self.reconcile_front_ends(true, timeline)
    }

    /// Creates what an exported ClusterSummary says is deployed. A failure makes the whole fleet unknown.
    fn preload(&mut self, cluster: ClusterId, operation: Operation, timeline: &mut Timeline<'_>) {
        let unknown = match self.backend.preload(self.now, cluster, operation) {
            Ok(_) => return,
            Err(JobError::Unknown(unknown)) => unknown,
            Err(JobError::Failed(cause)) => Unknown::new(
                UnknownKind::ExportIncomplete,
                format!("the export's state cannot be reproduced: {cause}"),
                "check the chart",
            ),
        };
        let scope = UnknownScope::Fleet;
        self.emit(None, Change::Unknown { scope, unknown }, timeline);
    }

    pub(super) fn register_clusters(
        &mut self,
        clusters: &[(Arc<Manifest>, ClusterTopology)],
        timeline: &mut Timeline<'_>,
    ) -> Result<(), Diagnostic> {
        for (object, topology) in clusters {
            self.new_cluster_topology = *topology;
            let outcome = self.apply_to_management(std::slice::from_ref(object), timeline);
            self.new_cluster_topology = ClusterTopology::default();
            outcome?;
        }
        Ok(())
    }

    /// The timeline gets the objects that were accepted, also when a later one is refused.
    pub(super) fn apply_to_management(
        &mut self,
        manifests: &[Arc<Manifest>],
        timeline: &mut Timeline<'_>,
    ) -> Result<(), Diagnostic> {
        for manifest in manifests {
            if let Err(refusal) = self.engine.apply(manifest) {
                self.exchange(timeline);
                return Err(refusal);
            }
        }
        self.exchange(timeline);
        Ok(())
    }

    /// CRDs go first, since an API server takes an object only after the CRD of its kind.
    pub(super) fn apply_to_managed(
        &mut self,
        cluster: ClusterId,
        manifests: &[Arc<Manifest>],
    ) -> Result<(), Diagnostic> {
        let mut ordered: Vec<_> = manifests.iter().collect();
        ordered.sort_by_key(|manifest| manifest.key().kind != "CustomResourceDefinition");
        for manifest in ordered {
            self.edit_managed(cluster, Edit::Apply(manifest), manifest.origin())?;
        }
        Ok(())
    }

    pub(super) fn patch_object(
        &mut self,
        cluster: ClusterId,
        object: &Manifest,
        patch: &Value,
        origin: &Origin,
    ) -> Result<(), Diagnostic> {
        let patched = object.merge_patched(patch, origin)?;
        if cluster == ClusterId::MANAGEMENT {
            self.engine.replace(patched)
        } else {
            self.edit_managed(cluster, Edit::Replace(patched), origin)
        }
    }

    pub(super) fn delete_object(
        &mut self,
        cluster: ClusterId,
        key: &Arc<ObjectKey>,
        origin: &Origin,
        fleet: &Fleet,
    ) -> Result<(), Diagnostic> {
        if cluster == ClusterId::MANAGEMENT {
            self.engine.delete(key);
        } else if fleet[cluster].objects.get(key).is_some() {
            self.edit_managed(cluster, Edit::Delete(key), origin)?;
        }
        Ok(())
    }

    pub(super) fn edit_managed(
        &mut self,
        cluster: ClusterId,
        edit: Edit<'_>,
        origin: &Origin,
    ) -> Result<(), Diagnostic> {
        self.backend.edit(self.now, cluster, edit).map_err(|cause| {
            Diagnostic::at(origin, cause).help("an API server refuses this; correct it")
        })
    }

    pub(super) fn simulate_step(&mut self, step: &Step, fleet: &Fleet) -> Result<(), Diagnostic> {
        let origin = step.origin.key(step.action.key());
        match &step.action {
            Action::Source(_) => {
                if let Some((source, folder)) = &step.source {
                    self.push_source(source, folder, &step.origin, fleet)?;
                }
            }
            Action::CloudEvent(event) => {
                for cluster in select_managed(fleet, &event.clusters, &origin)? {
                    self.engine
                        .receive_cloud_event(cluster, &event.nats_subject, &event.to_json());
                }
            }
            Action::Fault(fault) => {
                for cluster in select_managed(fleet, &fault.clusters, &origin)? {
                    self.edit_managed(cluster, Edit::Inject(&fault.spec()), &step.origin)?;
                }
            }
            Action::Heal(heal) => {
                for cluster in select_managed(fleet, &heal.clusters, &origin)? {
                    self.edit_managed(cluster, Edit::Heal(heal.kind), &step.origin)?;
                }
            }
            Action::Restart(_) => {
                self.engine.restart();
                self.backend.abandon_jobs();
            }
            Action::StaleReads(stale) => {
                self.engine.stale_reads(stale.kind.clone(), stale.duration)
            }
            other => unreachable!("the interpreter does `{other}` itself"),
        }
        Ok(())
    }

    /// Maps the source to another folder, and gives its Flux object a new revision, which is what Sveltos watches.
    fn push_source(
        &mut self,
        source: &SourceRef,
        folder: &Path,
        origin: &Origin,
        fleet: &Fleet,
    ) -> Result<(), Diagnostic> {
        let SourceRef::Flux(key) = source else {
            let problem = Diagnostic::at(origin, "a step can change only a Flux source");
            return Err(problem.help("for a URL, point the profile at another"));
        };
        self.backend.map_source(source.clone(), folder.to_owned());
        let artifact = json!({
            "revision": folder.file_name().map(|name| name.to_string_lossy()),
            "digest": Digest::of(folder).0.to_string(),
        });
        let patch = json!({"status": {"artifact": artifact}});
        let name = ObjectName {
            kind: &key.kind,
            namespace: &Some(key.namespace.clone()),
            name: &key.name,
        };
        if let Ok(existing) = find_object(fleet, ClusterId::MANAGEMENT, name, origin) {
            return self.patch_object(ClusterId::MANAGEMENT, &existing, &patch, existing.origin());
        }
        let mut body = json!({
            "apiVersion": format!("{}/v1", kinds::FLUX_GROUP),
            "kind": key.kind,
            "metadata": {"namespace": key.namespace, "name": key.name},
        });
        json_patch::merge(&mut body, &patch);
        self.engine
            .apply(&Manifest::new(body, origin.clone(), Default::default())?)
    }
}
