//! A cluster's `tokenRequestRenewalOption`: a probe that gets through replaces the token when it is due.
//!
//! No token is requested on any backend, so the new kubeconfig is a stand-in.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::api::Cluster;
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::{Duration, InputCompleteness, Time};
use serde_json::json;

use super::kubeconfig::Location;
use super::status::{creation_time, stored_time, write_status};
use super::{PROBE_INTERVAL, Probes};
use crate::management::ManagementCluster;
use crate::runtime::Runtime;

/// An API server accepts a token for this long after it has expired.
const LEEWAY: Duration = Duration::seconds(60);

/// When the cluster's token is next renewed, if it ever is.
fn next_renewal(
    runtime: &Runtime,
    management: &ManagementCluster,
    cluster: &Cluster,
) -> Option<Time> {
    // A partial input is asked what a change does, and a renewal is no part of that.
    if runtime.settings().completeness == InputCompleteness::Partial {
        return None;
    }
    let renewal = cluster.probing.as_ref()?.renewal.as_ref()?;
    let period_seconds = renewal.period().as_millis() / 1000;
    let last = stored_time(runtime, cluster, "/status/lastReconciledTokenRequestAt")
        .unwrap_or_else(|| creation_time(runtime, management, cluster));
    let due = last.saturating_add_unsigned(period_seconds) - Time::ZERO.unix_seconds();
    Some(Time::ZERO + Duration::seconds(due.max(0).unsigned_abs()))
}

pub(super) fn is_due(runtime: &Runtime, management: &ManagementCluster, cluster: &Cluster) -> bool {
    next_renewal(runtime, management, cluster).is_some_and(|due| due <= runtime.now())
}

impl Probes {
    pub(super) fn schedule_renewal(
        &mut self,
        runtime: &Runtime,
        management: &ManagementCluster,
        id: ClusterId,
        cluster: &Cluster,
    ) {
        if let Some(due) = next_renewal(runtime, management, cluster) {
            let earliest = due.max(runtime.now() + Duration::millis(1));
            let tick = self.probe_mut(id).since.next_tick(PROBE_INTERVAL, earliest);
            self.schedule_recurring(runtime, id, tick);
        }
    }

    pub(super) fn renew_token(
        &mut self,
        runtime: &mut Runtime,
        management: &mut ManagementCluster,
        id: ClusterId,
        cluster: &Cluster,
    ) {
        let options = cluster.probing.as_ref();
        let Some(renewal) = options.and_then(|options| options.renewal.as_ref()) else {
            return;
        };
        if !is_due(runtime, management, cluster) {
            return;
        }
        let Some(location) = Location::of(management, &runtime.clusters[id]) else {
            return;
        };
        let key = cluster.manifest.key();
        let now = runtime.now().timestamp();
        let kubeconfig = BASE64_STANDARD.encode(format!("simulated at {now}"));
        let patch = json!({"data": {renewal.key(): kubeconfig}});
        management.edit(runtime, &location.secret, |secret| {
            json_patch::merge(secret, &patch)
        });
        management.edit(runtime, key, |object| {
            object["spec"]["kubeconfigKeyName"] = renewal.key().into();
            if renewal.expires_before_renewal()
                && let Some(option) = object.pointer_mut("/spec/tokenRequestRenewalOption")
            {
                option["renewTokenRequestInterval"] = option["tokenDuration"].clone();
            }
        });
        let status = json!({"lastReconciledTokenRequestAt": now});
        write_status(runtime, management, cluster, status);
        if cluster.manifest.body()["spec"]["kubeconfigKeyName"] != renewal.key() {
            let action = format!(
                "renews its token, and from now on uses the key {}",
                renewal.key()
            );
            runtime.record_action(id, key, action);
        }
        if renewal.expires_before_renewal() {
            runtime.note(
                "Sveltos lowers a renewTokenRequestInterval that is longer than the tokenDuration"
                    .into(),
            );
        }
        let expires = runtime.now() + renewal.lifetime() + LEEWAY;
        self.kubeconfigs
            .record_token(management, &runtime.clusters[id], expires);
        self.schedule_recurring(runtime, id, expires);
    }
}
