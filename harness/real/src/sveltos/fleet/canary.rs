//! Tests whether the add-on controller is alive, with a ClusterProfile that selects no cluster.
//!
//! Sveltos puts its finalizer on every profile, and takes it off when the profile is deleted.

use std::time::Duration;

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{items, kinds};
use serde_json::{Value, json};

use crate::cluster::{ApplyOptions, Cluster, Error, Kind};
use crate::interrupt;
use crate::sveltos::{ManagementCluster, cluster_failure};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

struct Canary<'a> {
    cluster: &'a Cluster,
    kind: Kind,
    name: &'a str,
    patience: Duration,
}

/// Creates and deletes the profile `name`. Fails unless Sveltos reacts to each within `patience`.
pub(super) fn check_controller(
    management: &ManagementCluster,
    name: &str,
    patience: fleet_twin_model::Duration,
) -> Result<(), Diagnostic> {
    let cluster = &management.cluster;
    let is_alive = management.runtime.block_on(async {
        let canary = Canary {
            cluster,
            kind: cluster
                .kind_in_group(kinds::CONFIG_GROUP, "ClusterProfile")
                .await?,
            name,
            patience: Duration::from_millis(patience.as_millis()),
        };
        canary.is_reconciled().await
    });
    interrupt::check()?;
    if is_alive.map_err(|error| cluster_failure("management", &error))? {
        return Ok(());
    }
    let now = management.now();
    let cause = format!("at {now}, no Sveltos has reconciled a new profile within {patience}");
    Err(Diagnostic::new(cause).help("check that the addon-controller runs, or raise --patience"))
}

impl Canary<'_> {
    async fn is_reconciled(&self) -> Result<bool, Error> {
        let profile = json!({
            "apiVersion": self.kind.api_version,
            "kind": self.kind.kind,
            "metadata": {"name": self.name},
            "spec": {},
        });
        self.cluster
            .apply(&profile, ApplyOptions::default())
            .await?;
        let got_finalizer = self
            .wait_until(|profile| profile.is_some_and(has_finalizer))
            .await;
        // The profile is deleted whatever has come of the wait.
        self.cluster.delete(&self.kind, "", self.name).await?;
        Ok(got_finalizer? && self.wait_until(|profile| profile.is_none()).await?)
    }

    /// Returns false if the patience runs out, or the user interrupts.
    async fn wait_until(&self, holds: fn(Option<&Value>) -> bool) -> Result<bool, Error> {
        let polling = async {
            while !holds(self.cluster.get(&self.kind, "", self.name).await?.as_ref()) {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            Ok(true)
        };
        match tokio::time::timeout(self.patience, interrupt::unless_interrupted(polling)).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(_)) | Err(_) => Ok(false),
        }
    }
}

fn has_finalizer(object: &Value) -> bool {
    items(&object["metadata"]["finalizers"]).next().is_some()
}
