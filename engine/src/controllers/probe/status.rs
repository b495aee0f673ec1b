//! Writes a probe's result to the status of a SveltosCluster, and reads the times in that object.

use fleet_twin_model::Time;
use fleet_twin_model::api::{Cluster, Resource};
use fleet_twin_model::event::ClusterId;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::controllers::Manager;
use crate::management::ManagementCluster;
use crate::runtime::Runtime;

const DEFAULT_FAILURE_THRESHOLD: u64 = 3;

/// Returns whether the liveness checks have yet to run.
pub(super) fn record_success(
    manager: &mut Manager<'_>,
    management: &mut ManagementCluster,
    id: ClusterId,
    cluster: &Cluster,
) -> bool {
    let key = cluster.manifest.key();
    let status = json!({
        "ready": true,
        "connectionStatus": "Healthy",
        "connectionFailures": 0,
        "failureMessage": null,
    });
    write_status(manager.runtime, management, cluster, status);
    manager.set_stall(id, key, None);
    if !cluster.ready {
        manager.runtime.record_action(id, key, "is ready");
    } else if !cluster.connected {
        manager.runtime.record_action(id, key, "is Healthy again");
    }
    !cluster.ready
}

/// Returns whether the failure threshold has yet to be reached.
pub(super) fn record_failure(
    manager: &mut Manager<'_>,
    management: &mut ManagementCluster,
    id: ClusterId,
    cluster: &Cluster,
    message: &str,
) -> bool {
    let key = cluster.manifest.key();
    let body = cluster.manifest.body();
    let threshold = body["spec"]["consecutiveFailureThreshold"]
        .as_u64()
        .unwrap_or(DEFAULT_FAILURE_THRESHOLD);
    let mut failures = body["status"]["connectionFailures"].as_u64().unwrap_or(0);
    if failures < threshold.max(1) {
        failures += 1;
    }
    let mut status = json!({"connectionFailures": failures, "failureMessage": message});
    if failures >= threshold {
        status["connectionStatus"] = "Down".into();
        let stall = format!("connectionStatus is Down: {message}");
        manager.set_failure(id, key, Some(stall.into()));
        if cluster.connected {
            manager.runtime.record_action(id, key, "is Down");
        }
    }
    write_status(manager.runtime, management, cluster, status);
    failures < threshold
}

/// Merges into the stored status. A cluster without one counts as ready, which must outlast getting one.
pub(super) fn write_status(
    runtime: &mut Runtime,
    management: &mut ManagementCluster,
    cluster: &Cluster,
    status: Value,
) {
    let key = cluster.manifest.key();
    let Some(Resource::Cluster(stored)) = management.get(key).map(|stored| &stored.resource) else {
        return;
    };
    let ready = json!({"status": {"ready": stored.ready}});
    management.edit(runtime, key, |object| {
        json_patch::merge(object, &ready);
        json_patch::merge(&mut object["status"], &status);
    });
}

/// The time at `pointer`, in seconds since 1970. A run's clock starts on a fixed day, so a time that is
/// yet to come counts as that start.
pub(super) fn stored_time(runtime: &Runtime, cluster: &Cluster, pointer: &str) -> Option<i64> {
    let text = cluster.manifest.body().pointer(pointer)?.as_str()?;
    let time = text.parse::<Timestamp>().ok()?.as_second();
    if time > runtime.now().unix_seconds() {
        Some(Time::ZERO.unix_seconds())
    } else {
        Some(time)
    }
}

/// When the cluster's object was created, in seconds since 1970.
pub(super) fn creation_time(
    runtime: &Runtime,
    management: &ManagementCluster,
    cluster: &Cluster,
) -> i64 {
    let stored = management.get(cluster.manifest.key());
    let created = stored.map_or(runtime.now(), |stored| stored.created);
    stored_time(runtime, cluster, "/metadata/creationTimestamp").unwrap_or(created.unix_seconds())
}
