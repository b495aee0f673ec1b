//! The task behind each watch.

use std::sync::Arc;

use fleet_twin_model::event::Change;
use futures::StreamExt;
use serde_json::Value;

use crate::cluster::{Cluster, Error, Kind, Presence, Scope, WatchUpdate, WorkloadUpdate};
use crate::helm_records;

/// What one watch covers.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    /// The Secrets in which Helm records its releases.
    Releases,
    /// Nodes, workloads and pods, in the timeline's own form.
    Workloads,
    /// Every object of a kind, except for Helm's records.
    Objects(Kind),
}

pub(crate) enum WatchEvent {
    Object {
        kind: Kind,
        object: Arc<Value>,
        presence: Presence,
    },
    Record {
        secret: Arc<Value>,
        presence: Presence,
    },
    /// A change of a node, a workload or a pod.
    Workload(Change),
    /// The watch is up to date: after its first list, and after each interruption.
    Current(Topic),
    /// The watch has failed, and will be tried again.
    Interrupted(Topic, Error),
    /// The kind's CRD is gone, and so are its objects. The watch has ended.
    KindDeleted(Kind),
    /// The kind cannot be watched. The watch has ended.
    KindSkipped(Kind),
}

/// What to do about a kind that the API server refuses to watch, such as one that can only be created.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unwatchable {
    /// The run needs the kind, so the refusal is an interruption.
    Retry,
    /// The kind was only a guess.
    Skip,
}

impl Topic {
    /// Whether both topics cover the same objects, if perhaps in different versions.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Objects(kind), Self::Objects(other)) => kind.is_same_kind(other),
            _ => self == other,
        }
    }
}

/// Passes each event of a watch to `deliver`, until the watch ends or the task is dropped.
pub(crate) async fn run_watch(
    cluster: Cluster,
    topic: Topic,
    unwatchable: Unwatchable,
    deliver: impl Fn(WatchEvent),
) {
    match topic {
        Topic::Releases => watch_releases(cluster, deliver).await,
        Topic::Workloads => watch_workloads(cluster, deliver).await,
        Topic::Objects(kind) => watch_objects(cluster, kind, unwatchable, deliver).await,
    }
}

async fn watch_releases(cluster: Cluster, deliver: impl Fn(WatchEvent)) {
    let mut updates = cluster.watch(Kind::secret(), helm_records::all_releases());
    let record = |secret, presence| WatchEvent::Record { secret, presence };
    while let Some(update) = updates.next().await {
        deliver(match update {
            WatchUpdate::Applied(secret) => record(secret, Presence::Present),
            WatchUpdate::Deleted(secret) => record(secret, Presence::Deleted),
            WatchUpdate::Current => WatchEvent::Current(Topic::Releases),
            WatchUpdate::Interrupted(error) => WatchEvent::Interrupted(Topic::Releases, error),
        });
    }
}

async fn watch_workloads(cluster: Cluster, deliver: impl Fn(WatchEvent)) {
    let mut updates = cluster.watch_workloads();
    while let Some(update) = updates.next().await {
        deliver(match update {
            WorkloadUpdate::Change(change) => WatchEvent::Workload(change),
            WorkloadUpdate::Current => WatchEvent::Current(Topic::Workloads),
            WorkloadUpdate::Interrupted(error) => WatchEvent::Interrupted(Topic::Workloads, error),
        });
    }
}

async fn watch_objects(
    cluster: Cluster,
    kind: Kind,
    unwatchable: Unwatchable,
    deliver: impl Fn(WatchEvent),
) {
    let scope = if kind == Kind::secret() {
        helm_records::other_secrets()
    } else {
        Scope::default()
    };
    let topic = Topic::Objects(kind.clone());
    let object_event = |object, presence| WatchEvent::Object {
        kind: kind.clone(),
        object,
        presence,
    };
    let mut updates = cluster.watch(kind.clone(), scope);
    while let Some(update) = updates.next().await {
        match update {
            WatchUpdate::Applied(object) => deliver(object_event(object, Presence::Present)),
            WatchUpdate::Deleted(object) => deliver(object_event(object, Presence::Deleted)),
            WatchUpdate::Current => deliver(WatchEvent::Current(topic.clone())),
            WatchUpdate::Interrupted(error) => {
                if error.code() == Some(404) && has_no_crd(&cluster, &kind).await {
                    return deliver(WatchEvent::KindDeleted(kind.clone()));
                }
                if matches!(error.code(), Some(404 | 405)) && unwatchable == Unwatchable::Skip {
                    return deliver(WatchEvent::KindSkipped(kind.clone()));
                }
                deliver(WatchEvent::Interrupted(topic.clone(), error));
            }
        }
    }
}

/// An API server that is starting does not serve its custom kinds yet, so a 404 from the watch alone proves nothing.
async fn has_no_crd(cluster: &Cluster, kind: &Kind) -> bool {
    let name = format!("{}.{}", kind.plural, kind.group());
    cluster.get(&Kind::crd(), "", &name).await == Ok(None)
}
