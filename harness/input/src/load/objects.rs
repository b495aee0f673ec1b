//! What loaded objects are to a fleet.

use fleet_twin_frontends::rafay;
use fleet_twin_model::api::{ClusterType, ObjectKey};

/// Whether the object stands for a cluster, as such or as one of Rafay's.
pub fn makes_cluster(key: &ObjectKey) -> bool {
    ClusterType::of(key).is_some() || rafay::Kind::of(key) == Some(rafay::Kind::Cluster)
}

/// Whether it tells Flux to apply a folder, which a load does not follow.
pub fn is_flux_kustomization(key: &ObjectKey) -> bool {
    key.group == "kustomize.toolkit.fluxcd.io"
}
