//! What a cluster is made of: its distribution, its CNI and its nodes.

use arrayvec::ArrayString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::Manifest;

/// The Kubernetes version of a simulated cluster that is given none.
pub const ASSUMED_VERSION: &str = "v1.36.5";

/// The Kubernetes distribution, which decides the version string and the bundled CNI.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Distro {
    #[default]
    Generic,
    Kind,
    Rke2,
    Eks,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Cni {
    /// The distribution's own.
    #[default]
    Default,
    /// Nodes stay NotReady until a CNI runs on them.
    None,
}

#[derive(Debug, Clone, Copy)]
pub struct ClusterTopology {
    pub distro: Distro,
    pub cni: Cni,
    pub nodes: u16,
    /// The Kubernetes version that the cluster's object reports, if any.
    pub reported_version: Option<ArrayString<40>>,
}

/// A cluster that comes from manifests has the default topology.
impl Default for ClusterTopology {
    fn default() -> Self {
        Self {
            distro: Distro::Generic,
            cni: Cni::Default,
            nodes: 3,
            reported_version: None,
        }
    }
}

impl ClusterTopology {
    /// This topology, with the version in the `status` of the cluster's object.
    pub fn as_reported_by(self, cluster: &Manifest) -> Self {
        let version = cluster.body()["status"]["version"]
            .as_str()
            .filter(|text| !text.is_empty());
        Self {
            reported_version: version.and_then(|text| ArrayString::from(text).ok()),
            ..self
        }
    }

    /// The version for which the cluster's charts are rendered.
    pub fn kubernetes_version(&self) -> &str {
        self.reported_version
            .as_deref()
            .unwrap_or(self.distro.kubernetes_version())
    }
}

impl Distro {
    /// The version that the API server reports.
    pub fn kubernetes_version(self) -> &'static str {
        match self {
            Self::Generic | Self::Kind => ASSUMED_VERSION,
            Self::Rke2 => "v1.36.5+rke2r1",
            Self::Eks => "v1.36.5-eks-1",
        }
    }
}
