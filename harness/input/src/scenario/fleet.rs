//! Generates the SveltosCluster objects of a `fleet` entry.

use std::sync::Arc;

use fleet_twin_model::api::keys::VERSION_LABEL;
use fleet_twin_model::api::{Hidden, MAX_NODES, Manifest, kinds};
use fleet_twin_model::{ClusterTopology, Diagnostic, Distro};
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use super::FleetEntry;

/// The most clusters of one entry.
const MAX_CLUSTERS: u32 = 200_000;
/// The most nodes of one entry.
const MAX_NODES_IN_ALL: u64 = 2_000_000;

impl FleetEntry {
    pub(super) fn clusters(
        &self,
        origin: &Origin,
    ) -> Result<Vec<(Arc<Manifest>, ClusterTopology)>, Diagnostic> {
        let count = self.count.map_or(1, |count| count.get());
        let topology = ClusterTopology {
            distro: self.distro,
            cni: self.cni,
            nodes: self
                .nodes
                .map_or(ClusterTopology::default().nodes, |nodes| nodes.get()),
            reported_version: None,
        };
        check_size(count, topology.nodes, origin)?;
        let labels = self.cluster_labels();
        let cluster = |number: u32| {
            let name = if self.count.is_some() {
                format!("{}-{number}", self.name)
            } else {
                self.name.to_string()
            };
            let body = json!({
                "apiVersion": format!("{}/v1beta1", kinds::LIB_GROUP),
                "kind": "SveltosCluster",
                "metadata": {"name": name, "namespace": self.namespace, "labels": labels},
                "status": {"ready": true, "version": self.distro.kubernetes_version()},
            });
            Ok((
                Manifest::new(body, origin.clone(), Hidden::default())?,
                topology,
            ))
        };
        (1..=count).map(cluster).collect()
    }

    /// The entry's labels, and for RKE2 the two that its clusters get unless the entry sets them.
    fn cluster_labels(&self) -> Value {
        let mut labels = json!(self.labels);
        if self.distro == Distro::Rke2 {
            let defaults = [
                (VERSION_LABEL, Distro::Generic.kubernetes_version()),
                ("sveltos-agent", "present"),
            ];
            for (key, value) in defaults {
                if !self.labels.contains_key(key) {
                    labels[key] = value.into();
                }
            }
        }
        labels
    }
}

fn check_size(clusters: u32, nodes: u16, origin: &Origin) -> Result<(), Diagnostic> {
    let check = |key: &str, what: &str, asked: u64, limit: u64| {
        if asked <= limit {
            return Ok(());
        }
        let cause = format!("{asked} {what} is over the limit of {limit}");
        Err(Diagnostic::at(&origin.key(key), cause).help("use a smaller fleet"))
    };
    let all_nodes = u64::from(clusters) * u64::from(nodes);
    check("count", "clusters", clusters.into(), MAX_CLUSTERS.into())?;
    check(
        "nodes",
        "nodes in a cluster",
        nodes.into(),
        MAX_NODES.into(),
    )?;
    check("nodes", "nodes in all", all_nodes, MAX_NODES_IN_ALL)
}
