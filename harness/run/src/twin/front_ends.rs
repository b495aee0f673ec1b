//! Makes the writes that the controllers of front ends ask for, between the instants of a run.

use std::sync::Arc;

use fleet_twin_engine::Engine;
use fleet_twin_frontends::{Context, DaemonSet, FleetReader, Write};
use fleet_twin_model::api::ObjectKey;
use fleet_twin_model::backend::Edit;
use fleet_twin_model::event::{Change, ClusterId, ObjectAction, UnknownScope};
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_timeline::Timeline;
use fleet_twin_timeline::view::Fleet;
use fleet_twin_yaml::Origin;

use super::Twin;

impl Twin {
    /// Reconciles until no front end has work left.
    #[inline]
    pub(super) fn reconcile_front_ends(
        &mut self,
        is_initial_state: bool,
        timeline: &mut Timeline<'_>,
    ) -> Result<(), Diagnostic> {
        while self.front_ends.has_work() {
            while let Some(writes) =
                self.next_front_end_writes(is_initial_state, &timeline.fleet)?
            {
                for write in writes {
                    self.write_for_front_end(write, timeline)?;
                }
            }
            self.exchange(timeline);
        }
        Ok(())
    }

    fn next_front_end_writes(
        &mut self,
        is_initial_state: bool,
        view: &Fleet,
    ) -> Result<Option<Vec<Write>>, Diagnostic> {
        let context = Context {
            now: self.now,
            completeness: self.completeness,
            is_initial_state,
            is_real: self.backend.wall_clock().is_some(),
            fleet: &RunFleet {
                engine: &self.engine,
                view,
            },
        };
        self.front_ends.reconcile_next(&context)
    }

    fn write_for_front_end(
        &mut self,
        write: Write,
        timeline: &mut Timeline<'_>,
    ) -> Result<(), Diagnostic> {
        match write {
            Write::Apply(object) => self.engine.apply(&object)?,
            Write::Delete(key) => {
                self.engine.delete(&key);
            }
            Write::CreateCluster(object, topology) => {
                self.register_clusters(&[(object, topology)], timeline)?;
            }
            Write::PatchCluster(cluster, patch) => {
                if let Some(object) = self.engine.cluster(cluster) {
                    self.patch_object(ClusterId::MANAGEMENT, &object, &patch, object.origin())?;
                }
            }
            Write::DeleteInCluster {
                cluster,
                key,
                origin,
            } => {
                let handle = timeline.fleet[cluster].handle.clone();
                let deletion = Change::Object {
                    action: ObjectAction::Delete,
                    key: key.clone(),
                };
                self.emit(Some(handle), deletion, timeline);
                self.edit_managed(cluster, Edit::Delete(&key), &origin)?;
            }
            Write::Note(text) => self.emit(None, Change::Note { text: text.into() }, timeline),
            Write::Unknown(unknown) => {
                let scope = UnknownScope::Fleet;
                self.emit(None, Change::Unknown { scope, unknown }, timeline);
            }
        }
        Ok(())
    }
}

/// The fleet of a run, as a front end may read it.
struct RunFleet<'a> {
    engine: &'a Engine,
    view: &'a Fleet,
}

impl FleetReader for RunFleet<'_> {
    fn find_cluster(&self, name: &Name, origin: &Origin) -> Result<ClusterId, Diagnostic> {
        self.view.named(name, origin)
    }

    fn is_registered(&self, cluster: ClusterId) -> bool {
        self.engine.cluster(cluster).is_some()
    }

    fn daemon_sets(&self, cluster: ClusterId) -> Vec<DaemonSet<'_>> {
        let mut daemon_sets = Vec::new();
        for (name, workload) in self.view[cluster].workloads.iter() {
            if name.kind == "DaemonSet"
                && let Some(target) = workload.target
            {
                daemon_sets.push(DaemonSet {
                    name,
                    desired_pods: target.pods as usize,
                    ready_pods: workload.ready_pods(),
                });
            }
        }
        daemon_sets
    }

    fn find_object(
        &self,
        cluster: ClusterId,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Option<Arc<ObjectKey>> {
        let object = self.view[cluster].find_object(kind, Some(namespace), name)?;
        Some(object.manifest.key().clone())
    }
}
