//! Classifies the objects of the management cluster, and lists its profiles.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{ClusterType, ObjectKey, Profile, kinds};
use fleet_twin_model::event::ClusterId;
use fleet_twin_timeline::view::Fleet;

/// Profiles by the names that the timeline uses.
pub(crate) type Profiles = BTreeMap<Name, Arc<Profile>>;

/// Whether the key names a ClusterSet or a Set.
pub(crate) fn is_set(key: &ObjectKey) -> bool {
    key.group == kinds::LIB_GROUP && matches!(&*key.kind, "ClusterSet" | "Set")
}

/// Whether the key names a SveltosCluster or a Cluster API Cluster.
pub(crate) fn is_cluster(key: &ObjectKey) -> bool {
    ClusterType::of(key).is_some()
}

/// Whether a controller acts on the object itself, even if no profile refers to it.
pub(crate) fn is_for_sveltos(key: &ObjectKey) -> bool {
    key.group.ends_with("projectsveltos.io")
        || is_cluster(key)
        || fleet_twin_frontends::for_object(key).is_some()
}

/// The profiles of the management cluster, including those that other profiles deployed.
pub(crate) fn profiles_of(fleet: &Fleet) -> Profiles {
    fleet
        .cluster(ClusterId::MANAGEMENT)
        .into_iter()
        .flat_map(|view| {
            view.objects_of("ClusterProfile")
                .chain(view.objects_of("Profile"))
        })
        .filter_map(|object| object.manifest.profile())
        .map(|profile| (profile.key.path().into(), profile.clone()))
        .collect()
}
