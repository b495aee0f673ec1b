//! What a run writes.

use std::sync::Arc;
use std::time::Duration;

use fleet_twin_model::api::{Hidden, Manifest, items, kinds};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_run::observed::{Setback, Site, Write};
use serde_json::{Value, json};

use super::RealSite;
use super::observer::Observer;
use crate::cluster::{ApplyOptions, Error};
use crate::interrupt;
use crate::sveltos::access::kubeconfig_secret;
use crate::sveltos::{failure, tidy};

impl RealSite {
    pub(super) fn send(
        &mut self,
        id: ClusterId,
        object: &Manifest,
        write: Write<'_>,
    ) -> Result<(), Setback> {
        let (observer, key) = (
            self.observers
                .get_mut(&id)
                .expect("steps select observed clusters"),
            object.key(),
        );
        let (cluster, place) = (observer.cluster.clone(), observer.handle.name.clone());
        let sent = self.management.runtime.block_on(async {
            if matches!(write, Write::Apply) {
                return cluster
                    .apply(&applicable(object), ApplyOptions::default())
                    .await
                    .map(Some);
            }
            let kind = cluster.kind_in_group(&key.group, &key.kind).await?;
            if let Write::Merge(patch) = write {
                return cluster
                    .merge(&kind, &key.namespace, &key.name, patch)
                    .await
                    .map(Some);
            }
            let stored = cluster.get(&kind, &key.namespace, &key.name).await?;
            cluster
                .delete(&kind, &key.namespace, &key.name)
                .await
                .map(|_| stored)
        });
        match sent.map_err(|error| setback(&place, object, &error, &self.secrecy.hidden))? {
            Some(stored) if matches!(write, Write::Delete) => observer.objects.expect_gone(&stored),
            Some(stored) if observer.follows(&stored) => observer.objects.expect(&stored),
            _ => {}
        }
        Ok(())
    }

    /// The cluster is observed from before Sveltos can know of it.
    pub(super) fn register(&mut self, object: &Arc<Manifest>) -> Result<(), Setback> {
        let (key, name) = (object.key(), Name::from(object.key().path()));
        let member = self.members[&name].clone();
        if self.unregistered.contains_key(&name) {
            let (handle, runtime) = (
                self.mirror.handle(&name),
                self.management.runtime.handle().clone(),
            );
            let observer = Observer::start(
                handle,
                member.cluster,
                self.needs.clone(),
                runtime,
                self.outbox.clone(),
            );
            let observer = observer.map_err(|error| Setback::Cluster(failure(&name, &error)))?;
            self.observers.insert(observer.handle.id, observer);
            for (kind, seen, presence) in self.unregistered.remove(&name).unwrap_or_default() {
                self.see(ClusterId::MANAGEMENT, kind, seen, presence)
                    .map_err(Setback::Cluster)?;
            }
            self.catch_up().map_err(Setback::Cluster)?;
        }
        let Some(kubeconfig) = member.kubeconfig else {
            let labels = object.body()["metadata"]["labels"]
                .as_object()
                .cloned()
                .unwrap_or_default();
            return self.send(
                ClusterId::MANAGEMENT,
                object,
                Write::Merge(&json!({"metadata": {"labels": labels}})),
            );
        };
        let (secret, entry) = kubeconfig_secret(object.body());
        let (metadata, entry) = (
            json!({"name": secret, "namespace": key.namespace}),
            if entry.is_empty() {
                "kubeconfig"
            } else {
                entry
            },
        );
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {entry: kubeconfig}});
        // Sveltos's cluster manager would say the same in a while, but it need not be installed.
        let ready = object.body()["status"]["ready"] != false;
        let status = json!({"ready": ready, "version": member.version});
        let management = &self.management.cluster;
        let stored = self.management.runtime.block_on(async {
            management.apply(&secret, ApplyOptions::default()).await?;
            management
                .apply(&applicable(object), ApplyOptions::default())
                .await?;
            let kind = management.kind_in_group(&key.group, &key.kind).await?;
            management
                .merge_status(&kind, &key.namespace, &key.name, &status)
                .await
        });
        let stored =
            stored.map_err(|error| setback("management", object, &error, &self.secrecy.hidden))?;
        self.observer(ClusterId::MANAGEMENT).objects.expect(&stored);
        Ok(())
    }

    /// Sveltos puts its finalizer on every profile, also on one that selects no cluster.
    pub(super) fn fly_canary(&self) -> Result<(), Diagnostic> {
        let (cluster, patience) = (
            &self.management.cluster,
            Duration::from_millis(self.patience.as_millis()),
        );
        let answered = self.management.runtime.block_on(async {
            let kind = cluster.kind_in_group(kinds::CONFIG_GROUP, "ClusterProfile").await?;
            let canary = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": self.canary}, "spec": {}});
            let look = async |is_so: fn(Option<Value>) -> bool| {
                while !is_so(cluster.get(&kind, "", &self.canary).await?) {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                Ok::<bool, Error>(true)
            };
            let until = async |is_so| {
                let looked = tokio::time::timeout(patience, interrupt::unless_interrupted(look(is_so))).await;
                looked.ok().and_then(Result::ok).unwrap_or(Ok(false))
            };
            cluster.apply(&canary, ApplyOptions::default()).await?;
            let taken = until(|canary| canary.is_some_and(|it| items(&it["metadata"]["finalizers"]).count() > 0)).await;
            cluster.delete(&kind, "", &self.canary).await?;
            Ok(taken? && until(|canary| canary.is_none()).await?)
        });
        interrupt::check()?;
        if answered.map_err(|error| failure("management", &error))? {
            return Ok(());
        }
        let cause = format!(
            "at {}, no Sveltos has reconciled a new profile within {}",
            self.now(),
            self.patience
        );
        Err(Diagnostic::new(cause)
            .help("check that the addon-controller runs, or raise --patience"))
    }
}

/// An object as it can be applied, even if it was exported from another cluster.
pub(super) fn applicable(object: &Manifest) -> Value {
    let mut body = object.body().clone();
    tidy(&mut body);
    body.as_object_mut().map(|fields| fields.remove("status"));
    if let Some(fields) = body["metadata"].as_object_mut() {
        fields.retain(|field, _| {
            !["uid", "creationTimestamp", "generation"].contains(&field.as_str())
        });
    }
    body
}

/// An object that is refused is the scenario's fault. Anything else is the cluster's.
pub(super) fn setback(place: &str, object: &Manifest, error: &Error, hidden: &Hidden) -> Setback {
    // A field that the schema lacks is reported as an internal error.
    let is_invalid = error
        .to_string()
        .contains("failed to create typed patch object");
    if !is_invalid && (error.is_passing() || matches!(error.code(), Some(401 | 403))) {
        return Setback::Cluster(failure(place, error));
    }
    let cause = format!(
        "{place} refuses {}: {}",
        object.key(),
        hidden.mask_text(&error.to_string())
    );
    Setback::Input(
        Diagnostic::at(object.origin(), cause)
            .help("correct it, or check that the installed version has this field"),
    )
}
