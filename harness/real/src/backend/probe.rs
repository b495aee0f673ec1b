//! A client pod that calls a server pod every second, from another node if there is one.
//!
//! The call is the client's readiness check, so the watch of pods tells when it begins and ceases to fail.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::connection::ClusterConnection;
use super::stand_in;
use crate::cluster::{ApplyOptions, Error, Kind};

pub(super) const NAMESPACE: &str = "fleet-twin-probe";
pub(super) const CLIENT: &str = "client";
const SERVER: &str = "server";
const PORT: u16 = 8080;
const RETRY_INTERVAL: Duration = Duration::from_millis(500);

impl ClusterConnection {
    /// Tries until both pods exist, which on a cluster without a CNI is long after the run has begun.
    pub async fn start_probe(self: Arc<Self>) {
        while let Err(error) = self.create_probe().await {
            self.with_observer(|observer| observer.probe.obstacle = Some(error.to_string()));
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    async fn create_probe(&self) -> Result<(), Error> {
        let image = &self.shared.options.pod_image;
        let pods = Kind::built_in("v1", "Pod");
        for name in [CLIENT, SERVER] {
            self.cluster.delete(&pods, NAMESPACE, name).await?;
            self.wait_until_deleted(&pods, &pods.key(NAMESPACE, name))
                .await?;
        }
        let script = format!("echo ok >/www/index.html && exec httpd -f -p {PORT} -h /www");
        let server = stand_in::container(SERVER, image, &script);
        self.cluster
            .apply(&pod(SERVER, server), ApplyOptions::default())
            .await?;
        self.with_observer(|observer| {
            observer.probe.obstacle = Some("the server has no address".into());
        });
        let address = self.wait_for_server_address(&pods).await?;
        self.with_observer(|observer| {
            observer.probe.is_armed = true;
            observer.probe.obstacle = None;
        });
        let client = pod(CLIENT, client_container(image, address));
        self.cluster.apply(&client, ApplyOptions::default()).await?;
        Ok(())
    }

    async fn wait_for_server_address(&self, pods: &Kind) -> Result<SocketAddr, Error> {
        loop {
            tokio::time::sleep(RETRY_INTERVAL).await;
            if let Some(server) = self.cluster.get(pods, NAMESPACE, SERVER).await?
                && let Some(ip) = server["status"]["podIP"].as_str()
                && let Ok(ip) = ip.parse()
            {
                return Ok(SocketAddr::new(ip, PORT));
            }
        }
    }

    pub async fn remove_probe(&self) -> Result<(), Error> {
        self.cluster
            .delete(&Kind::namespace(), "", NAMESPACE)
            .await?;
        Ok(())
    }
}

fn client_container(image: &str, server: SocketAddr) -> Value {
    // Not every BusyBox has `wget -T`. The shell stays, to reap what `timeout` leaves behind.
    let mut client = stand_in::container(CLIENT, image, "sleep 2147483647 & wait");
    let url = format!("http://{server}/");
    client["readinessProbe"] = json!({
        "exec": {"command": ["timeout", "1", "wget", "-q", "-O", "/dev/null", url]},
        "periodSeconds": 1,
        "timeoutSeconds": 10,
        "failureThreshold": 1,
    });
    client
}

fn pod(name: &str, mut container: Value) -> Value {
    let labels = json!({"app.kubernetes.io/name": NAMESPACE});
    let on_another_node =
        json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": labels}});
    container["volumeMounts"] = json!([{"name": "www", "mountPath": "/www"}]);
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": NAMESPACE, "labels": labels},
        "spec": {
            "containers": [container],
            "volumes": [{"name": "www", "emptyDir": {}}],
            "automountServiceAccountToken": false,
            "terminationGracePeriodSeconds": 0,
            "affinity": {"podAntiAffinity": {
                "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": on_another_node}],
            }},
            // The pod stays on a node that loses its network, but is not put on one.
            "tolerations": [
                {"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"},
                {"effect": "NoExecute", "operator": "Exists"},
            ],
        },
    })
}
