//! The writes of a run on a real Sveltos.

use fleet_twin_model::api::{Hidden, Manifest};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_run::RunError;
use fleet_twin_run::live::Write;
use serde_json::{Value, json};

use super::FleetConnection;
use crate::cluster::{ApplyOptions, Cluster, Error};
use crate::sveltos::access::KubeconfigSecret;
use crate::sveltos::{cluster_failure, without_status};

impl FleetConnection {
    pub(super) fn write_object(
        &mut self,
        id: ClusterId,
        object: &Manifest,
        write: Write<'_>,
    ) -> Result<(), RunError> {
        let observer = &self.observers[&id];
        let stored = self
            .management
            .runtime
            .block_on(send(&observer.cluster, object, write))
            .map_err(|error| {
                write_error(&observer.handle.name, object, &error, self.secrets.hidden())
            })?;
        match (stored, write) {
            (Some(stored), Write::Delete) => self.observer(id).expect_deletion(&stored),
            (Some(stored), Write::Apply | Write::Merge(_)) => {
                self.observer(id).expect_write(&stored)
            }
            (None, _) => {}
        }
        Ok(())
    }

    /// Registers one of the scenario's clusters, or only sets its labels if somebody else has registered it.
    pub(super) fn register(&mut self, object: &Manifest) -> Result<(), RunError> {
        let name = Name::from(object.key().path());
        let managed = self.managed[&name].clone();
        // The cluster is watched from before Sveltos can know of it.
        if self.unregistered.contains_key(&name) {
            self.begin_observing(&name, managed.cluster)
                .map_err(RunError::Cluster)?;
        }
        let Some(kubeconfig) = &managed.kubeconfig else {
            let labels = object.body()["metadata"]["labels"].as_object().cloned();
            let patch = json!({"metadata": {"labels": labels.unwrap_or_default()}});
            return self.write_object(ClusterId::MANAGEMENT, object, Write::Merge(&patch));
        };
        let management = &self.management;
        let creation = create_cluster(&management.cluster, object, kubeconfig, &managed.version);
        let stored = management
            .runtime
            .block_on(creation)
            .map_err(|error| write_error("management", object, &error, self.secrets.hidden()))?;
        self.observer(ClusterId::MANAGEMENT).expect_write(&stored);
        Ok(())
    }

    fn begin_observing(&mut self, name: &Name, cluster: Cluster) -> Result<(), Diagnostic> {
        let handle = self.mirror.cluster_ref(name);
        let id = handle.id;
        self.start_observer(handle, cluster)
            .map_err(|error| cluster_failure(name, &error))?;
        for event in self.unregistered.remove(name).unwrap_or_default() {
            self.on_management_event(event)?;
        }
        self.spawn_new_watches();
        self.finish_first_lists(id)
    }
}

/// Returns the object as it is stored, or as it was before a deletion. There is none if it was gone already.
async fn send(
    cluster: &Cluster,
    object: &Manifest,
    write: Write<'_>,
) -> Result<Option<Value>, Error> {
    let key = object.key();
    match write {
        Write::Apply => {
            let body = body_to_apply(object);
            Ok(Some(cluster.apply(&body, ApplyOptions::default()).await?))
        }
        Write::Merge(patch) => {
            let kind = cluster.kind_in_group(&key.group, &key.kind).await?;
            let stored = cluster.merge(&kind, &key.namespace, &key.name, patch);
            Ok(Some(stored.await?))
        }
        Write::Delete => {
            let kind = cluster.kind_in_group(&key.group, &key.kind).await?;
            let stored = cluster.get(&kind, &key.namespace, &key.name).await?;
            cluster.delete(&kind, &key.namespace, &key.name).await?;
            Ok(stored)
        }
    }
}

/// Writes a SveltosCluster with its kubeconfig and its status, and returns it as it is stored.
async fn create_cluster(
    management: &Cluster,
    object: &Manifest,
    kubeconfig: &str,
    version: &str,
) -> Result<Value, Error> {
    let key = object.key();
    let location = KubeconfigSecret::of(object.body());
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": location.name, "namespace": key.namespace},
        "stringData": {location.key.unwrap_or("kubeconfig"): kubeconfig},
    });
    management.apply(&secret, ApplyOptions::default()).await?;
    management
        .apply(&body_to_apply(object), ApplyOptions::default())
        .await?;
    // Sveltos's cluster manager would write this status in a while, but it need not be installed.
    let ready = object.body()["status"]["ready"] != false;
    let status = json!({"ready": ready, "version": version});
    let kind = management.kind_in_group(&key.group, &key.kind).await?;
    management
        .merge_status(&kind, &key.namespace, &key.name, &status)
        .await
}

/// The object without the fields that an API server sets, which it has if it was exported from another cluster.
pub(super) fn body_to_apply(object: &Manifest) -> Value {
    let mut body = without_status(object.body());
    if let Some(fields) = body["metadata"].as_object_mut() {
        fields.retain(|field, _| {
            !["uid", "creationTimestamp", "generation"].contains(&field.as_str())
        });
    }
    body
}

/// An object that is refused is the scenario's fault. Any other error is the cluster's.
pub(super) fn write_error(
    cluster: &str,
    object: &Manifest,
    error: &Error,
    hidden: &Hidden,
) -> RunError {
    let message = error.to_string();
    // An API server reports a field that the schema lacks as an internal error.
    let has_unknown_field = message.contains("failed to create typed patch object");
    if !has_unknown_field && (error.is_transient() || matches!(error.code(), Some(401 | 403))) {
        return RunError::Cluster(cluster_failure(cluster, error));
    }
    let message = hidden.mask_text(&message);
    let cause = format!("{cluster} refuses {}: {message}", object.key());
    RunError::Input(
        Diagnostic::at(object.origin(), cause)
            .help("correct it, or check that the installed version has this field"),
    )
}
