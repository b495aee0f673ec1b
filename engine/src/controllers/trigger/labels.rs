//! The labels by which a generated object names its trigger, its cluster and its event.

use fleet_twin_model::Name;
use fleet_twin_model::api::keys::{TENANT_NAME, TENANT_NAMESPACE};
use fleet_twin_model::api::{EventTrigger, Labels, ObjectKey};

use crate::runtime::ClusterEntry;

/// The labels that tell apart the objects of one trigger and cluster.
const IDENTITY_LABELS: [&str; 7] = [
    "resourcenamespace",
    "resourcename",
    "cesource",
    "cesubject",
    "refnamespace",
    "refname",
    "fromgenerator",
];
/// So many of the identity labels, from the first, name the event.
const EVENT_LABEL_COUNT: usize = 4;

/// The values of an object's identity labels.
pub(super) type Identity = [Option<Name>; IDENTITY_LABELS.len()];

pub(super) fn label(name: &str) -> Name {
    format!("eventtrigger.lib.projectsveltos.io/{name}").into()
}

pub(super) fn identity(labels: &Labels) -> Identity {
    IDENTITY_LABELS.map(|name| labels.get(&label(name)).cloned())
}

/// An object that a CloudEvent has made stays until another one says to delete it.
pub(super) fn is_from_cloud_event(labels: &Labels) -> bool {
    labels.contains_key(&label("cesource"))
}

/// Whether an object with the labels `own` was made for the event that `other` was, or for every event.
pub(super) fn is_for_same_event(own: &Labels, other: &Labels) -> bool {
    identity(own)
        .iter()
        .zip(identity(other))
        .take(EVENT_LABEL_COUNT)
        .all(|(own, other)| own.is_none() || *own == other)
}

/// The labels of every object that the trigger generates for the cluster.
pub(super) fn common_labels(
    cluster: &ClusterEntry,
    trigger: &EventTrigger,
    source: &ObjectKey,
) -> Labels {
    let own = [
        ("eventtriggername", trigger.key().name.clone()),
        ("clusterNamespace", cluster.key.namespace.clone()),
        ("clustername", cluster.key.name.clone()),
        (
            "clustertype",
            format!("{:?}", cluster.cluster_type()).into(),
        ),
        ("eventreportname", source.name.clone()),
        ("eventsourcename", source.name.clone()),
    ];
    let mut labels: Labels = own
        .into_iter()
        .map(|(name, value)| (label(name), value))
        .collect();
    for name in [TENANT_NAME, TENANT_NAMESPACE] {
        if let Some(value) = trigger.manifest.body()["metadata"]["labels"][name].as_str() {
            labels.insert(name.into(), value.into());
        }
    }
    labels
}
