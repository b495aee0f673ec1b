//! ReloaderReports, and the rollouts that they start.
//!
//! Mirrors healthcheck-manager's `controllers/reloaderreport_controller.go`.

use std::sync::Arc;

use fleet_twin_model::api::{ObjectKey, items, kinds};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::job::{JobError, Operation, Reply};
use fleet_twin_model::{Digest, DrawPurpose};
use serde_json::{Value, json};

use super::{ClusterReloaders, Reloaders, references};
use crate::controllers::names::{random_text, sha256_hex};
use crate::controllers::{Manager, Task};
use crate::failure::Failure;
use crate::runtime::ClusterEntry;

/// A new value of this environment variable in every container starts a rollout.
const ROLLOUT_VARIABLE: &str = "PROJECTSVELTOS";

/// A mounted object whose data has changed, and the workloads that mount it.
struct Reload {
    changed: ObjectKey,
    workloads: Vec<Arc<ObjectKey>>,
}

impl Reloaders {
    pub fn start_reload(&mut self, manager: &mut Manager<'_>, cluster: ClusterId) {
        if !manager.runtime.clusters[cluster].accepts_deployments() {
            return;
        }
        let reloaders = self.in_cluster(cluster);
        assert!(
            !reloaders.is_reloading,
            "no reload is scheduled while one runs"
        );
        reloaders.is_reloading = true;
        let reloads: Vec<_> = reloaders
            .changed
            .iter()
            .map(|key| Reload {
                changed: key.clone(),
                workloads: reloaders.workloads_mounting(key),
            })
            .collect();
        manager.spawn(async move |task: Task<Self>| {
            let mut all_succeeded = true;
            for reload in reloads {
                all_succeeded &= reload.run(&task, cluster).await;
            }
            task.with(|reloaders, manager| {
                reloaders.finish_reload(manager, cluster, all_succeeded)
            });
        });
    }

    fn finish_reload(&mut self, manager: &mut Manager<'_>, cluster: ClusterId, succeeded: bool) {
        let reloaders = self.in_cluster(cluster);
        assert!(reloaders.is_reloading, "a reload ends once");
        reloaders.is_reloading = false;
        reloaders.failures = if succeeded { 0 } else { reloaders.failures + 1 };
        reloaders.schedule(manager, cluster);
    }

    fn in_cluster(&mut self, cluster: ClusterId) -> &mut ClusterReloaders {
        self.by_cluster
            .get_mut(&cluster)
            .expect("a cluster that has had a Reloader stays listed")
    }
}

impl Reload {
    /// Returns whether every workload was rolled. Until then the ReloaderReport stays.
    async fn run(&self, task: &Task<Reloaders>, cluster: ClusterId) -> bool {
        let report = task.with(|_, manager| {
            let report = self.report(&manager.runtime.clusters[cluster]);
            manager
                .runtime
                .emit_derived_object(ClusterId::MANAGEMENT, report.clone(), true);
            report
        });
        let outcome = self.roll_workloads(task, cluster).await;
        let succeeded = outcome.is_ok();
        task.with(|reloaders, manager| {
            if succeeded {
                reloaders.in_cluster(cluster).changed.remove(&self.changed);
                manager
                    .runtime
                    .emit_derived_object(ClusterId::MANAGEMENT, report, false);
            }
            let failure = outcome
                .err()
                .map(|error| Failure::from(error).message().into());
            manager.set_failure(cluster, &self.timeline_key(), failure);
        });
        succeeded
    }

    /// A workload that is gone counts as done.
    async fn roll_workloads(
        &self,
        task: &Task<Reloaders>,
        cluster: ClusterId,
    ) -> Result<(), JobError> {
        for key in &self.workloads {
            let Reply::Objects(found) = task.call(cluster, Operation::Get(key.clone())).await?
            else {
                continue;
            };
            let Some(workload) = found.first() else {
                continue;
            };
            let draw = task.with(|_, manager| {
                manager
                    .runtime
                    .draw_now(DrawPurpose::Script, Digest::of(key))
            });
            let value = random_text(Digest(draw), 10);
            let edited = workload
                .manifest
                .edited(|body| set_rollout_variable(body, &value));
            let operation = Operation::Replace(edited.map_err(JobError::failed)?);
            task.call(cluster, operation).await?;
            task.with(|_, manager| {
                manager
                    .runtime
                    .record_action(cluster, &self.timeline_key(), format!("rolls {key}"))
            });
        }
        Ok(())
    }

    /// The name by which the timeline shows this reload.
    fn timeline_key(&self) -> ObjectKey {
        ObjectKey {
            name: format!("of {}", self.changed).into(),
            ..ObjectKey::first_of("Reloader")
        }
    }

    fn report(&self, cluster: &ClusterEntry) -> Value {
        const PREFIX: &str = "reloaderreport.projectsveltos.io";
        let ObjectKey {
            kind,
            namespace,
            name,
            ..
        } = &self.changed;
        let identity = format!(
            "{kind}--{namespace}--{name}--{}--{:?}",
            cluster.key.name,
            cluster.cluster_type()
        );
        json!({
            "apiVersion": format!("{}/v1beta1", kinds::LIB_GROUP),
            "kind": "ReloaderReport",
            "metadata": {
                "name": sha256_hex(&identity),
                "namespace": cluster.key.namespace,
                "labels": {
                    format!("{PREFIX}/cluster-name"): cluster.key.name,
                    format!("{PREFIX}/cluster-type"): cluster.cluster_type().infix(),
                },
                "annotations": {
                    format!("{PREFIX}/resource-kind"): kind.to_lowercase(),
                    format!("{PREFIX}/resource-namespace"): namespace,
                    format!("{PREFIX}/resource-name"): name,
                },
            },
            "spec": {
                "clusterNamespace": cluster.key.namespace,
                "clusterName": cluster.key.name,
                "clusterType": cluster.cluster_type(),
                "resourcesToReload": references(&self.workloads),
            },
        })
    }
}

fn set_rollout_variable(workload: &mut Value, value: &str) {
    let Some(Value::Array(containers)) = workload.pointer_mut("/spec/template/spec/containers")
    else {
        return;
    };
    let variable = json!({"name": ROLLOUT_VARIABLE, "value": value});
    for container in containers {
        if container.is_object() {
            let others = items(&container["env"]).filter(|other| other["name"] != ROLLOUT_VARIABLE);
            container["env"] = others.chain([&variable]).cloned().collect();
        }
    }
}
