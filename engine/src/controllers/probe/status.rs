//! A SveltosCluster's status: what a probe writes there, and the times that it holds.

use fleet_twin_model::Time;
use fleet_twin_model::api::{Cluster, Resource};
use fleet_twin_model::event::ClusterId;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::controllers::State;

const DEFAULT_THRESHOLD: u64 = 3;

impl State<'_> {
    /// Returns whether the liveness checks have yet to run.
    pub(super) fn record_success(&mut self, id: ClusterId, cluster: &Cluster) -> bool {
        let key = cluster.manifest.key();
        let status = json!({"ready": true, "connectionStatus": "Healthy", "connectionFailures": 0, "failureMessage": null});
        self.write_status(id, status);
        self.set_stall(id, key, None);
        if !cluster.connected || !cluster.ready {
            self.runtime.record_action(
                id,
                key,
                if cluster.ready {
                    "is Healthy again"
                } else {
                    "is ready"
                },
            );
        }
        !cluster.ready
    }

    /// Returns whether the threshold has yet to be reached.
    pub(super) fn record_failure(
        &mut self,
        id: ClusterId,
        cluster: &Cluster,
        message: &str,
    ) -> bool {
        let (key, body) = (cluster.manifest.key(), cluster.manifest.body());
        let threshold = body["spec"]["consecutiveFailureThreshold"]
            .as_u64()
            .unwrap_or(DEFAULT_THRESHOLD);
        let before = body["status"]["connectionFailures"].as_u64().unwrap_or(0);
        let failures = before.saturating_add(1).min(threshold.max(1)).max(before);
        let mut status = json!({"connectionFailures": failures, "failureMessage": message});
        if failures >= threshold {
            status["connectionStatus"] = "Down".into();
            self.set_failure(
                id,
                key,
                Some(format!("connectionStatus is Down: {message}").into()),
            );
            if cluster.connected {
                self.runtime.record_action(id, key, "is Down");
            }
        }
        self.write_status(id, status);
        failures < threshold
    }

    /// Merges into the status. A cluster without one counts as ready, which must outlast getting one.
    pub(super) fn write_status(&mut self, cluster: ClusterId, status: Value) {
        let key = self.runtime.clusters[cluster].key.clone();
        let Some(Resource::Cluster(stored)) =
            self.management.get(&key).map(|stored| &stored.resource)
        else {
            return;
        };
        let ready = json!({"status": {"ready": stored.ready}});
        self.management.edit(self.runtime, &key, |object| {
            json_patch::merge(object, &ready);
            json_patch::merge(&mut object["status"], &status);
        });
    }

    /// In seconds since 1970. A run's clock starts on a fixed day, so a time that is yet to come counts as that start.
    pub(super) fn stored_time(&self, cluster: &Cluster, pointer: &str) -> Option<i64> {
        let time = cluster
            .manifest
            .body()
            .pointer(pointer)?
            .as_str()?
            .parse::<Timestamp>()
            .ok()?
            .as_second();
        Some(if time > self.runtime.now().unix_seconds() {
            Time::ZERO.unix_seconds()
        } else {
            time
        })
    }

    /// In seconds since 1970.
    pub(super) fn creation_time(&self, cluster: &Cluster) -> i64 {
        let created = self
            .management
            .get(cluster.manifest.key())
            .map_or(self.runtime.now(), |stored| stored.created);
        self.stored_time(cluster, "/metadata/creationTimestamp")
            .unwrap_or(created.unix_seconds())
    }
}
