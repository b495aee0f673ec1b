//! A cluster's `tokenRequestRenewalOption`: a probe that gets through replaces the token when it is due.
//!
//! No token is requested on any backend, so the new kubeconfig is a stand-in.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::api::Cluster;
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::{Duration, Time, World};
use serde_json::json;

use crate::controllers::State;

/// An API server takes a token for this long after it has expired.
const LEEWAY: Duration = Duration::seconds(60);

impl State<'_> {
    /// None if nothing is renewed. A partial input is asked what a change does, and a renewal is no part of that.
    fn renewal_due(&self, cluster: &Cluster) -> Option<Time> {
        let renewal = cluster.probing.as_ref()?.renewal.as_ref()?;
        let last = self.stored_time(cluster, "/status/lastReconciledTokenRequestAt");
        let last = last.unwrap_or_else(|| self.creation_time(cluster));
        let due = last.saturating_add_unsigned(renewal.period().as_millis() / 1000)
            - Time::ZERO.unix_seconds();
        (self.runtime.settings().world == World::Closed)
            .then(|| Time::ZERO + Duration::seconds(due.max(0).unsigned_abs()))
    }

    pub(super) fn is_renewal_due(&self, cluster: &Cluster) -> bool {
        self.renewal_due(cluster)
            .is_some_and(|due| due <= self.runtime.now())
    }

    pub(super) fn schedule_renewal(&mut self, id: ClusterId, cluster: &Cluster) {
        if let Some(due) = self.renewal_due(cluster) {
            let tick = self.probe_of(id).since.next_tick(
                super::PERIOD,
                due.max(self.runtime.now() + Duration::millis(1)),
            );
            self.controllers.probes.recurring.insert((tick, id));
        }
    }

    pub(super) fn renew_token(&mut self, id: ClusterId, cluster: &Cluster) {
        let renewal = cluster
            .probing
            .as_ref()
            .and_then(|probing| probing.renewal.as_ref());
        let Some((renewal, place)) = renewal
            .filter(|_| self.is_renewal_due(cluster))
            .zip(self.kubeconfig_place(id))
        else {
            return;
        };
        let (key, now) = (cluster.manifest.key(), self.runtime.now().timestamp());
        let data =
            json!({"data": {renewal.key(): BASE64_STANDARD.encode(format!("simulated at {now}"))}});
        self.management.edit(self.runtime, &place.secret, |secret| {
            json_patch::merge(secret, &data)
        });
        self.management.edit(self.runtime, key, |object| {
            object["spec"]["kubeconfigKeyName"] = renewal.key().into();
            if let Some(option) = object
                .pointer_mut("/spec/tokenRequestRenewalOption")
                .filter(|_| renewal.is_too_slow())
            {
                option["renewTokenRequestInterval"] = option["tokenDuration"].clone();
            }
        });
        self.write_status(id, json!({"lastReconciledTokenRequestAt": now}));
        let spec = &cluster.manifest.body()["spec"];
        if spec["kubeconfigKeyName"] != renewal.key() {
            self.runtime.record_action(
                id,
                key,
                format!(
                    "renews its token, and from now on uses the key {}",
                    renewal.key()
                ),
            );
        }
        if renewal.is_too_slow() {
            self.runtime.note(
                "Sveltos lowers a renewTokenRequestInterval that is longer than the tokenDuration"
                    .into(),
            );
        }
        let expires = self.runtime.now() + renewal.lifetime() + LEEWAY;
        self.record_token(id, expires);
        self.controllers.probes.recurring.insert((expires, id));
    }
}
