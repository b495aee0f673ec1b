//! ReloaderReports, and the rollouts that they start.
//!
//! Mirrors healthcheck-manager's `controllers/reloaderreport_controller.go`.

use std::sync::Arc;

use fleet_twin_model::api::{ObjectKey, items, kinds};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::job::{JobError, Operation, Reply};
use fleet_twin_model::{Digest, Purpose};
use serde_json::{Value, json};

use super::references;
use crate::controllers::names::{hashed, random_text};
use crate::controllers::{State, Task};
use crate::failure::Failure;

const VARIABLE: &str = "PROJECTSVELTOS";

impl State<'_> {
    pub(in crate::controllers) fn start_reload(&mut self, cluster: ClusterId) {
        let is_open = self.runtime.clusters[cluster].is_ready()
            && !self.runtime.clusters[cluster].is_paused();
        let Some(watched) = self
            .controllers
            .reloaders
            .0
            .get_mut(&cluster)
            .filter(|_| is_open)
        else {
            return;
        };
        watched.reloading = true;
        let reports: Vec<_> = watched
            .changed
            .iter()
            .map(|key| (key.clone(), watched.mounting(key)))
            .collect();
        self.spawn(async move |task| {
            let mut failed = false;
            for (changed, workloads) in reports {
                let report =
                    task.with(|state| state.reloader_report(cluster, &changed, &workloads));
                task.with(|state| {
                    state
                        .runtime
                        .emit_derived_object(ClusterId::MANAGEMENT, report.clone(), true)
                });
                let outcome = roll(&task, cluster, &changed, &workloads).await;
                failed |= outcome.is_err();
                task.with(|state| state.end_reload(cluster, &changed, report, outcome));
            }
            task.with(|state| {
                let watched = state.controllers.reloaders.0.entry(cluster).or_default();
                (watched.reloading, watched.failures) =
                    (false, if failed { watched.failures + 1 } else { 0 });
                state.schedule_reload(cluster);
            });
        });
    }

    fn end_reload(
        &mut self,
        cluster: ClusterId,
        changed: &ObjectKey,
        report: Value,
        outcome: Result<(), JobError>,
    ) {
        let failure = outcome
            .err()
            .map(|error| Failure::from(error).message().into());
        if failure.is_none() {
            self.controllers
                .reloaders
                .0
                .entry(cluster)
                .or_default()
                .changed
                .remove(changed);
            self.runtime
                .emit_derived_object(ClusterId::MANAGEMENT, report, false);
        }
        self.set_failure(cluster, &reloader_of(changed), failure);
    }

    fn reloader_report(
        &self,
        cluster: ClusterId,
        changed: &ObjectKey,
        workloads: &[Arc<ObjectKey>],
    ) -> Value {
        const PREFIX: &str = "reloaderreport.projectsveltos.io";
        let (
            slot,
            ObjectKey {
                kind,
                namespace,
                name,
                ..
            },
        ) = (&self.runtime.clusters[cluster], changed);
        let identity = format!(
            "{kind}--{namespace}--{name}--{}--{:?}",
            slot.key.name,
            slot.cluster_type()
        );
        json!({
            "apiVersion": format!("{}/v1beta1", kinds::LIB_GROUP),
            "kind": "ReloaderReport",
            "metadata": {
                "name": hashed(&identity),
                "namespace": slot.key.namespace,
                "labels": {
                    format!("{PREFIX}/cluster-name"): slot.key.name,
                    format!("{PREFIX}/cluster-type"): slot.cluster_type().infix(),
                },
                "annotations": {
                    format!("{PREFIX}/resource-kind"): kind.to_lowercase(),
                    format!("{PREFIX}/resource-namespace"): namespace,
                    format!("{PREFIX}/resource-name"): name,
                },
            },
            "spec": {
                "clusterNamespace": slot.key.namespace,
                "clusterName": slot.key.name,
                "clusterType": slot.cluster_type(),
                "resourcesToReload": references(workloads),
            },
        })
    }
}

/// How the timeline names the work that a changed object causes.
fn reloader_of(changed: &ObjectKey) -> ObjectKey {
    ObjectKey {
        name: format!("of {changed}").into(),
        ..ObjectKey::first_of("Reloader")
    }
}

/// A new value of one variable in every container starts the rollout. A workload that is gone counts as done.
async fn roll(
    task: &Task,
    cluster: ClusterId,
    changed: &ObjectKey,
    workloads: &[Arc<ObjectKey>],
) -> Result<(), JobError> {
    for key in workloads {
        let Reply::Objects(found) = task.call(cluster, Operation::Get(key.clone())).await? else {
            continue;
        };
        let Some(workload) = found.first() else {
            continue;
        };
        let draw = task.with(|state| {
            state.runtime.settings().seed.draw(
                Purpose::Script,
                Digest::of(key),
                state.runtime.now().as_millis(),
            )
        });
        let variable = json!({"name": VARIABLE, "value": random_text(Digest(draw), 10)});
        let edited = workload.manifest.edited(|body| {
            let containers = body
                .pointer_mut("/spec/template/spec/containers")
                .and_then(Value::as_array_mut);
            for container in containers
                .into_iter()
                .flatten()
                .filter(|container| container.is_object())
            {
                let others = items(&container["env"]).filter(|other| other["name"] != VARIABLE);
                container["env"] = others.chain([&variable]).cloned().collect();
            }
        });
        task.call(
            cluster,
            Operation::Replace(edited.map_err(JobError::failed)?),
        )
        .await?;
        task.with(|state| {
            state
                .runtime
                .record_action(cluster, &reloader_of(changed), format!("rolls {key}"))
        });
    }
    Ok(())
}
