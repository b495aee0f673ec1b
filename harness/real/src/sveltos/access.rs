//! Reaching a managed cluster: as the user says, or else with the kubeconfig that Sveltos uses.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::text;
use serde_json::Value;

use super::cluster_failure;
use crate::cluster::{Bindings, Cluster, Kind, metadata, object_path};

/// Where Sveltos finds a cluster's kubeconfig, in the cluster's namespace.
pub(super) struct KubeconfigSecret<'a> {
    pub name: String,
    /// Without a key, Sveltos takes the Secret's first entry.
    pub key: Option<&'a str>,
}

impl<'a> KubeconfigSecret<'a> {
    /// Follows `lib/clusterproxy/clusterproxy.go` of libsveltos 1.14.
    pub fn of(cluster: &'a Value) -> Self {
        let cluster_name = metadata(cluster, "name");
        if cluster["kind"] == "Cluster" {
            return Self {
                name: format!("{cluster_name}-kubeconfig"),
                key: Some("value"),
            };
        }
        let spec = &cluster["spec"];
        Self {
            name: match text(&spec["kubeconfigName"]) {
                "" => format!("{cluster_name}-sveltos-kubeconfig"),
                name => name.into(),
            },
            key: Some(text(&spec["kubeconfigKeyName"])).filter(|key| !key.is_empty()),
        }
    }
}

/// A client of the managed cluster that the management cluster's object `cluster` registers.
pub(super) async fn connect_to_managed(
    management: &Cluster,
    cluster: &Value,
    bindings: &Bindings,
) -> Result<Cluster, Diagnostic> {
    let name = object_path(cluster);
    if let Some(target) = bindings.target_of(&name) {
        return target.connect().await;
    }
    connect_as_sveltos(management, cluster)
        .await
        .map_err(|problem| problem.help(format!("pass --cluster {name}=KUBECONFIG")))
}

async fn connect_as_sveltos(management: &Cluster, cluster: &Value) -> Result<Cluster, Diagnostic> {
    if cluster["spec"]["pullMode"] == true {
        return Err(Diagnostic::new(
            "it is in pull mode, so the management cluster has no kubeconfig for it",
        ));
    }
    let namespace = metadata(cluster, "namespace");
    let KubeconfigSecret { name, key } = KubeconfigSecret::of(cluster);
    let source = format!("Secret {namespace}/{name}");
    let secret = management
        .get(&Kind::secret(), namespace, &name)
        .await
        .map_err(|error| cluster_failure(&source, &error))?
        .unwrap_or_default();
    let entry = secret["data"].as_object().and_then(|data| match key {
        Some(key) => data.get(key),
        None => data.values().next(),
    });
    let Some(kubeconfig) = entry.and_then(|entry| BASE64_STANDARD.decode(text(entry)).ok()) else {
        let cause = format!("there is no kubeconfig in {source}");
        return Err(Diagnostic::new(cause));
    };
    Cluster::from_stored_kubeconfig(&source, &String::from_utf8_lossy(&kubeconfig)).await
}
