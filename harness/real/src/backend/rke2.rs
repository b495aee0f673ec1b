//! What sets RKE2 apart: its version strings, its kubeconfig, and the charts that it installs by itself.

use std::collections::BTreeSet;

use fleet_twin_model::api::ReleaseKey;

use crate::cluster::{Cluster, Error, Scope, metadata};

/// Whether a server's version is one of RKE2, such as `v1.36.5+rke2r1`.
pub(super) fn is_version(version: &str) -> bool {
    version
        .split_once('+')
        .is_some_and(|(_, build)| build.starts_with("rke2"))
}

/// RKE2 writes its kubeconfig for use on the server itself, with everything in it named `default`.
pub(super) fn kubeconfig_hint(cluster: &Cluster) -> Option<&'static str> {
    let is_unedited =
        cluster.server() == "https://127.0.0.1:6443" && cluster.context() == "default";
    is_unedited
        .then_some("in a copy of RKE2's rke2.yaml, replace 127.0.0.1 with the server's address")
}

/// The releases that RKE2's Helm controller installs, and installs again when its chart or its values change.
pub(super) async fn bundled_releases(cluster: &Cluster) -> Result<BTreeSet<ReleaseKey>, Error> {
    let Some(kind) = cluster.find_kind("helm.cattle.io", "HelmChart").await? else {
        return Ok(BTreeSet::new());
    };
    let charts = cluster.list(&kind, &Scope::default()).await?;
    let release = |chart: &serde_json::Value| {
        let namespace = chart["spec"]["targetNamespace"]
            .as_str()
            .filter(|namespace| !namespace.is_empty());
        ReleaseKey::new(
            namespace.unwrap_or(metadata(chart, "namespace")),
            metadata(chart, "name"),
        )
    };
    Ok(charts.iter().map(release).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_build_tells_rke2_from_others() {
        let versions = [
            "v1.36.5+rke2r1",
            "v1.37.0-rc1+rke2r12",
            "v1.36.5+k3s1",
            "v1.36.5-eks-1",
        ];
        assert_eq!(versions.map(super::is_version), [true, true, false, false]);
    }
}
