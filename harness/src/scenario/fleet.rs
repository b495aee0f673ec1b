//! From a `fleet` entry to SveltosCluster objects.

use std::sync::Arc;

use arrayvec::ArrayString;
use fleet_twin_engine::api::keys::VERSION_LABEL;
use fleet_twin_engine::api::{Hidden, MOST_NODES, Manifest, kinds};
use fleet_twin_engine::{ASSUMED_VERSION, Problem};
use fleet_twin_yaml::Origin;
use serde_json::json;

use super::{Cni, Distro, FleetEntry};

/// The most clusters of one entry.
const MOST_CLUSTERS: u32 = 200_000;
/// The most nodes of one entry.
const MOST_NODES_IN_ALL: u64 = 2_000_000;

/// What a cluster is made of.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Shape {
    pub distro: Distro,
    pub cni: Cni,
    pub nodes: u16,
    /// The Kubernetes version that its object reports, if any.
    pub reported_version: Option<ArrayString<40>>,
}

/// That of a cluster that comes from manifests.
impl Default for Shape {
    fn default() -> Self {
        Self {
            distro: Distro::Generic,
            cni: Cni::Default,
            nodes: 3,
            reported_version: None,
        }
    }
}

impl Shape {
    /// The same, at the version in the `status` of the cluster's object.
    pub(crate) fn as_reported_by(self, cluster: &Manifest) -> Self {
        let version = cluster.body()["status"]["version"]
            .as_str()
            .filter(|text| !text.is_empty());
        Self {
            reported_version: version.and_then(|text| ArrayString::from(text).ok()),
            ..self
        }
    }

    /// The version for which its charts are rendered.
    pub(crate) fn kubernetes_version(&self) -> &str {
        self.reported_version
            .as_deref()
            .unwrap_or(self.distro.kubernetes_version())
    }
}

impl Distro {
    /// The version that the API server reports.
    pub(crate) fn kubernetes_version(self) -> &'static str {
        match self {
            Self::Generic | Self::Kind => ASSUMED_VERSION,
            Self::Rke2 => "v1.36.5+rke2r1",
            Self::Eks => "v1.36.5-eks-1",
        }
    }
}

impl FleetEntry {
    pub(super) fn clusters(&self, origin: &Origin) -> Result<Vec<(Arc<Manifest>, Shape)>, Problem> {
        let count = self.count.map_or(1, |count| count.get());
        let shape = Shape {
            distro: self.distro,
            cni: self.cni,
            nodes: self.nodes.map_or(Shape::default().nodes, |n| n.get()),
            reported_version: None,
        };
        let limits = [
            (
                "count",
                u64::from(count),
                u64::from(MOST_CLUSTERS),
                "clusters",
            ),
            (
                "nodes",
                u64::from(shape.nodes),
                u64::from(MOST_NODES),
                "nodes in a cluster",
            ),
            (
                "nodes",
                u64::from(shape.nodes) * u64::from(count),
                MOST_NODES_IN_ALL,
                "nodes in all",
            ),
        ];
        if let Some((key, asked, limit, what)) = limits
            .into_iter()
            .find(|(_, asked, limit, _)| asked > limit)
        {
            let problem = Problem::at(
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
