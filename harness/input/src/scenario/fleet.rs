//! From a `fleet` entry to SveltosCluster objects.

use std::sync::Arc;

use fleet_twin_model::api::keys::VERSION_LABEL;
use fleet_twin_model::api::{Hidden, MAX_NODES, Manifest, kinds};
use fleet_twin_model::{ClusterTopology, Diagnostic, Distro};
use fleet_twin_yaml::Origin;
use serde_json::json;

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
        let shape = ClusterTopology {
            distro: self.distro,
            cni: self.cni,
            nodes: self
                .nodes
                .map_or(ClusterTopology::default().nodes, |n| n.get()),
            reported_version: None,
        };
        let limits = [
            (
                "count",
                u64::from(count),
                u64::from(MAX_CLUSTERS),
                "clusters",
            ),
            (
                "nodes",
                u64::from(shape.nodes),
                u64::from(MAX_NODES),
                "nodes in a cluster",
            ),
            (
                "nodes",
                u64::from(shape.nodes) * u64::from(count),
                MAX_NODES_IN_ALL,
                "nodes in all",
            ),
        ];
        if let Some((key, asked, limit, what)) = limits
            .into_iter()
            .find(|(_, asked, limit, _)| asked > limit)
        {
            let problem = Diagnostic::at(
                &origin.key(key),
                format!("{asked} {what} is over the limit of {limit}"),
            );
            return Err(problem.help("use a smaller fleet"));
        }
        let mut labels = json!(self.labels);
        if self.distro == Distro::Rke2 {
            let added = [
                (VERSION_LABEL, Distro::Generic.kubernetes_version()),
                ("sveltos-agent", "present"),
            ];
            for (key, value) in added
                .into_iter()
                .filter(|(key, _)| !self.labels.contains_key(*key))
            {
                labels[key] = value.into();
            }
        }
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
                shape,
            ))
        };
        (1..=count).map(cluster).collect()
    }
}
