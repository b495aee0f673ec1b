//! A client pod that calls a server pod every second, from another node if there is one.
//!
//! The call is the client's readiness check, so the watch of pods tells when it begins and ceases to fail.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::site::Site;
use super::{stand_in, stored};
use crate::cluster::{ApplyOptions, Error, Kind};

pub(super) const NAMESPACE: &str = "fleet-twin-probe";
pub(super) const CLIENT: &str = "client";
const SERVER: &str = "server";
const PAUSE: Duration = Duration::from_millis(500);

impl Site {
    /// Goes on until both pods exist, which on a cluster without a CNI is long after the run has begun.
    pub async fn start_probe(self: Arc<Self>) {
        while let Err(error) = self.create_probe().await {
            self.seen(|seen| seen.probe.obstacle = Some(error.to_string()));
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn create_probe(&self) -> Result<(), Error> {
        let (pods, image) = (Kind::built_in("v1", "Pod"), &self.shared.options.pod_image);
        for name in [CLIENT, SERVER] {
            self.cluster.delete(&pods, NAMESPACE, name).await?;
            self.until_gone(&pods, &stored::key_in(&pods, NAMESPACE, name))
                .await?;
        }
        let server = stand_in::container(
            SERVER,
            image,
            "echo ok >/www/index.html && exec httpd -f -p 8080 -h /www",
        );
        self.cluster
            .apply(&pod(SERVER, server), ApplyOptions::default())
            .await?;
        self.seen(|seen| seen.probe.obstacle = Some("the server has no address".into()));
        let address = loop {
            tokio::time::sleep(PAUSE).await;
            let server = self
                .cluster
                .get(&pods, NAMESPACE, SERVER)
                .await?
                .unwrap_or_default();
            if let Some(address) = server["status"]["podIP"]
                .as_str()
                .and_then(|text| text.parse().ok())
            {
                break std::net::SocketAddr::new(address, 8080);
            }
        };
        // Not every BusyBox has `wget -T`. The shell stays, to reap what `timeout` leaves behind.
        let mut client = stand_in::container(CLIENT, image, "sleep 2147483647 & wait");
        let call = json!({"command": ["timeout", "1", "wget", "-q", "-O", "/dev/null", format!("http://{address}/")]});
        client["readinessProbe"] =
            json!({"exec": call, "periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": 1});
        self.seen(|seen| (seen.probe.is_armed, seen.probe.obstacle) = (true, None));
        self.cluster
            .apply(&pod(CLIENT, client), ApplyOptions::default())
            .await
            .map(drop)
    }

    pub async fn remove_probe(&self) -> Result<(), Error> {
        self.cluster
            .delete(&Kind::built_in("v1", "Namespace"), "", NAMESPACE)
            .await
            .map(drop)
    }
}

fn pod(name: &str, mut container: Value) -> Value {
    let labels = json!({"app.kubernetes.io/name": NAMESPACE});
    let apart =
        json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": labels}});
    container["volumeMounts"] = json!([{"name": "www", "mountPath": "/www"}]);
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": NAMESPACE, "labels": labels},
        "spec": {
            "containers": [container],
            "volumes": [{"name": "www", "emptyDir": {}}],
            "automountServiceAccountToken": false,
            "terminationGracePeriodSeconds": 0,
            "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}]}},
            // It stays on a node that loses its network, but is not put on one.
            "tolerations": [
                {"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"},
                {"effect": "NoExecute", "operator": "Exists"},
            ],
        },
    })
}
