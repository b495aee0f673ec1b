//! Recognizes the loaded objects that have a special meaning for a fleet.

use fleet_twin_model::api::{ClusterType, ObjectKey};

/// Whether the object stands for a cluster, as such or as a front end's document.
pub fn makes_cluster(key: &ObjectKey) -> bool {
    ClusterType::of(key).is_some()
        || fleet_twin_frontends::for_object(key)
            .is_some_and(|front_end| front_end.makes_cluster(key))
}

/// Whether the object tells Flux to apply a folder. A load does not follow such objects.
pub fn is_flux_kustomization(key: &ObjectKey) -> bool {
    key.group == "kustomize.toolkit.fluxcd.io"
}
