//! The CNI that a Kubernetes distribution comes with.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::api::{ReleaseKey, Values};
use fleet_twin_model::{ClusterTopology, Cni, Distro};

use crate::Rendering;
use crate::chart_model::built_in_workloads;
use crate::model_manifest::{self, ModelRelease};

#[derive(Clone)]
pub struct BundledCni {
    /// Set if the distribution installs the CNI with Helm.
    pub release: Option<ReleaseKey>,
    pub rendering: Arc<Rendering>,
}

/// Each distribution's CNI is rendered once, and its clusters share the objects.
#[derive(Default)]
pub(crate) struct BundledCnis(BTreeMap<&'static str, BundledCni>);

impl BundledCnis {
    pub fn get(&mut self, topology: ClusterTopology) -> Option<BundledCni> {
        let (chart, version) = match (topology.cni, topology.distro) {
            (Cni::None, _) | (_, Distro::Generic) => return None,
            (_, Distro::Rke2) => ("rke2-canal", "v3.31.0"),
            (_, Distro::Eks) => ("aws-vpc-cni", "1.22.4"),
            (_, Distro::Kind) => ("kindnet", "1.0.0"),
        };
        let entry = self.0.entry(chart);
        let cni = entry.or_insert_with(|| render(chart, version, topology));
        Some(cni.clone())
    }
}

fn render(chart: &str, version: &str, topology: ClusterTopology) -> BundledCni {
    let key = ReleaseKey::new("kube-system", chart);
    let release = ModelRelease {
        key: &key,
        chart,
        version,
        values: &Values::default(),
        nodes: topology.nodes,
    };
    let mut rendering = Rendering::new(chart.into(), version.into());
    for workload in built_in_workloads(chart).unwrap_or_default() {
        let manifest = model_manifest::render(workload, &release);
        rendering.objects.push(manifest);
    }
    BundledCni {
        release: (topology.distro == Distro::Rke2).then_some(key),
        rendering: Arc::new(rendering),
    }
}
