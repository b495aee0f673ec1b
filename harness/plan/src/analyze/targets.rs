//! Looks a release or an object up on a cluster.

use fleet_twin_model::Name;
use fleet_twin_model::api::LiveObject;
use fleet_twin_model::workload;
use fleet_twin_timeline::view::ClusterView;

use crate::findings::{Content, Target};

/// The target's content, if it is installed or exists on the cluster.
pub(crate) fn content_of(cluster: &ClusterView, target: &Target) -> Option<Content> {
    match target {
        Target::Object(key) => Some(Content::Object(cluster.objects.get(key)?.manifest.clone())),
        Target::Release(key) => {
            let release = cluster
                .releases
                .get(key)
                .filter(|release| release.installed().is_some())?;
            let revision = release.newest.clone()?;
            // Only a real chart has default values. The objects of a model are not worth showing.
            let objects = if revision.defaults.is_some() {
                cluster
                    .objects
                    .values()
                    .filter(|object| object.release.as_ref() == Some(key))
                    .map(|object| object.manifest.clone())
                    .collect()
            } else {
                Vec::new()
            };
            Some(Content::Release(revision, objects))
        }
    }
}

/// The profile that manages the target on the cluster.
pub(crate) fn owner_of(cluster: &ClusterView, target: &Target) -> Option<Name> {
    let release = match target {
        Target::Release(release) => release,
        Target::Object(key) => {
            let object = cluster.objects.get(key)?;
            if let Some(owner) = &object.owner {
                return owner.profile(&cluster.handle.name);
            }
            object.release.as_ref()?
        }
    };
    cluster.releases.get(release)?.owner.clone()
}

/// Whether the target is, or holds, the DaemonSet that gives the nodes their pod network.
pub(crate) fn is_cni(cluster: &ClusterView, target: &Target) -> bool {
    let belongs_to_target = |object: &&LiveObject| match target {
        Target::Release(release) => object.release.as_ref() == Some(release),
        Target::Object(key) => object.manifest.key() == key,
    };
    cluster
        .objects_of("DaemonSet")
        .filter(belongs_to_target)
        .any(is_cni_agent)
}

pub(crate) fn has_cni(cluster: &ClusterView) -> bool {
    cluster.objects_of("DaemonSet").any(is_cni_agent)
}

fn is_cni_agent(object: &LiveObject) -> bool {
    workload::is_cni(&object.manifest)
}
