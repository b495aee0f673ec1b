//! A live management cluster as a feed, with the pods of the clusters that are updating and of the selected one.
//! Nothing is written.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use fleet_twin_model::api::{Hidden, LiveObject, Manifest, ObjectKey};
use fleet_twin_model::event::{
    Change, ClusterId, ClusterRef, Event, Unknown, UnknownKind, UnknownScope,
};
use fleet_twin_model::{Diagnostic, Digest, Duration, Name, Time};
use fleet_twin_run::RunError;
use fleet_twin_timeline::feed::{Feed, FeedInfo};
use fleet_twin_timeline::judge::CheckResult;
use fleet_twin_yaml::Origin;
use futures::StreamExt;
use serde_json::Value;
use tokio::task::JoinHandle;

use super::access::connect_to_managed;
use super::mirror::Mirror;
use super::{ManagementCluster, cluster_failure, is_cluster, without_status};
use crate::cluster::{Bindings, Cluster, Presence, WatchUpdate, WorkloadUpdate, object_path};

/// Pods roll on after Sveltos is done, so they are watched until they have been still for this long.
const POD_QUIET_PERIOD: Duration = Duration::seconds(60);
/// On a busy cluster, pods are watched no longer than this after Sveltos is done.
const MAX_TIME_AFTER_UPDATE: Duration = Duration::seconds(15 * 60);
/// How long a cluster must stay selected before its pods are watched, so that a cursor can pass over it.
const SELECTION_DELAY: Duration = Duration::millis(300);
const RETRY_INTERVAL: std::time::Duration = std::time::Duration::from_secs(10);
/// One pull takes at most this many updates from each watch, so that the screen stays responsive.
const MAX_UPDATES_PER_PULL: usize = 1024;

/// A read-only watch of a management cluster.
pub struct Watch {
    management: ManagementCluster,
    bindings: Bindings,
    max_clusters: usize,
    mirror: Mirror,
    inbox: Receiver<WatchUpdate>,
    /// Each registered cluster, with the object that registers it.
    clusters: BTreeMap<ClusterId, (ClusterRef, Arc<Value>)>,
    /// The digest of each profile and cluster object, as the timeline has it.
    shown: BTreeMap<Arc<ObjectKey>, Digest>,
    pod_watches: BTreeMap<ClusterId, PodWatch>,
    /// The updating clusters of which the timeline knows that they are over the limit.
    over_limit: BTreeSet<ClusterId>,
    /// The selected cluster, and since when it has been.
    selected: Option<(ClusterId, Time)>,
    /// Why the management cluster cannot be watched at present.
    outage: Option<String>,
    events: Vec<Event>,
}

struct PodWatch {
    cluster: ClusterRef,
    task: JoinHandle<()>,
    inbox: Receiver<Change>,
    /// When Sveltos was last updating the cluster, if it has been.
    last_updating: Option<Time>,
    last_change: Time,
}

impl PodWatch {
    fn may_still_roll(&self, now: Time) -> bool {
        self.last_updating.is_some_and(|last_updating| {
            now - last_updating < MAX_TIME_AFTER_UPDATE
                && now - last_updating.max(self.last_change) < POD_QUIET_PERIOD
        })
    }
}

impl Watch {
    /// Reads the first lists. The pods of at most `max_clusters` clusters are watched at once.
    pub fn begin(
        management: ManagementCluster,
        bindings: Bindings,
        max_clusters: usize,
    ) -> Result<Self, RunError> {
        let (outbox, inbox) = mpsc::channel();
        let mut updates = management.cluster.watch_kinds(management.kinds.clone());
        management.runtime.spawn(async move {
            while let Some(update) = updates.next().await {
                if outbox.send(update).is_err() {
                    break;
                }
            }
        });
        let mut watch = Self {
            management,
            bindings,
            max_clusters,
            mirror: Mirror::with_releases(),
            inbox,
            clusters: BTreeMap::new(),
            shown: BTreeMap::new(),
            pod_watches: BTreeMap::new(),
            over_limit: BTreeSet::new(),
            selected: None,
            outage: None,
            events: Vec::new(),
        };
        loop {
            match watch.inbox.recv().expect("a watch goes on for ever") {
                WatchUpdate::Current => break,
                WatchUpdate::Interrupted(error) => return Err(watch.management.failure(&error)),
                update => watch.on_update(update, Time::ZERO),
            }
        }
        watch.mirror.replay_rollouts();
        watch.events.extend(watch.mirror.take_events(Time::ZERO));
        let clusters = watch.clusters.values();
        let names: Vec<&str> = clusters.map(|(cluster, _)| &*cluster.name).collect();
        watch.bindings.check(&names).map_err(RunError::Input)?;
        Ok(watch)
    }

    fn emit(&mut self, t: Time, cluster: Option<ClusterRef>, change: Change) {
        self.events.push(Event { t, cluster, change });
    }

    fn on_update(&mut self, update: WatchUpdate, t: Time) {
        match update {
            WatchUpdate::Applied(object) => self.on_object(&object, Presence::Present, t),
            WatchUpdate::Deleted(object) => self.on_object(&object, Presence::Deleted, t),
            WatchUpdate::Interrupted(error) => {
                let text = format!("the management cluster is lost: {error}");
                self.outage = Some(text.clone());
                self.emit(t, None, Change::Note { text: text.into() });
            }
            WatchUpdate::Current => {
                self.outage = None;
                let text = "the management cluster is back".into();
                self.emit(t, None, Change::Note { text });
            }
        }
    }

    fn on_object(&mut self, object: &Arc<Value>, presence: Presence, t: Time) {
        self.mirror.observe(object, presence);
        self.events.extend(self.mirror.take_events(t));
        if is_cluster(object) {
            let cluster = self.mirror.cluster_ref(&object_path(object).into());
            if presence.exists() {
                self.clusters.insert(cluster.id, (cluster, object.clone()));
            } else {
                self.clusters.remove(&cluster.id);
            }
        }
        if object["kind"] != "ClusterSummary" {
            self.show_object(object, presence, t);
        }
    }

    /// The status is left out. It changes all the time, and a recording keeps every version in memory.
    fn show_object(&mut self, object: &Value, presence: Presence, t: Time) {
        let origin = Origin::generated(self.management.cluster.server());
        let Ok(manifest) = Manifest::new(without_status(object), origin, Hidden::default()) else {
            return;
        };
        let key = manifest.key().clone();
        let digest = manifest.digest();
        if !presence.exists() {
            self.shown.remove(&key);
        } else if self.shown.insert(key.clone(), digest) == Some(digest) {
            return;
        }
        let change = Change::Resource {
            key,
            object: presence.exists().then(|| LiveObject::existing(manifest)),
            by_hand: false,
        };
        self.emit(t, Some(ClusterRef::management()), change);
    }

    fn update_pod_watches(&mut self, now: Time) {
        let selected = match self.selected {
            Some((id, since)) if now - since >= SELECTION_DELAY => Some(id),
            _ => None,
        };
        let updating: BTreeSet<ClusterId> = self.mirror.updating_clusters().collect();
        for (id, watch) in &mut self.pod_watches {
            if updating.contains(id) {
                watch.last_updating = Some(now);
            }
        }
        self.stop_idle_pod_watches(selected, now);
        self.over_limit
            .retain(|id| updating.contains(id) && !self.pod_watches.contains_key(id));
        if self.max_clusters == 0 {
            return;
        }
        for id in selected.into_iter().chain(updating.iter().copied()) {
            if self.pod_watches.contains_key(&id) {
                continue;
            }
            let Some((cluster, object)) = self.clusters.get(&id).cloned() else {
                continue;
            };
            if self.pod_watches.len() < self.max_clusters || selected == Some(id) {
                self.start_pod_watch(cluster, object, updating.contains(&id), now);
            } else if self.over_limit.insert(id) {
                let change = pods_unwatched(
                    "too many clusters are updating",
                    "select it, or raise --max-clusters",
                );
                self.emit(now, Some(cluster), change);
            }
        }
    }

    fn stop_idle_pod_watches(&mut self, selected: Option<ClusterId>, now: Time) {
        let idle = self.pod_watches.extract_if(.., |id, watch| {
            let is_wanted = selected == Some(*id) || watch.may_still_roll(now);
            !is_wanted || !self.clusters.contains_key(id)
        });
        for (_, watch) in idle {
            watch.task.abort();
            self.events.push(Event {
                t: now,
                cluster: Some(watch.cluster),
                change: pods_unwatched("it is not updating", "select the cluster"),
            });
        }
    }

    fn start_pod_watch(
        &mut self,
        cluster: ClusterRef,
        object: Arc<Value>,
        is_updating: bool,
        now: Time,
    ) {
        let (outbox, inbox) = mpsc::channel();
        let management = self.management.cluster.clone();
        let watching = watch_pods(management, object, self.bindings.clone(), outbox);
        let watch = PodWatch {
            cluster,
            task: self.management.runtime.spawn(watching),
            inbox,
            last_updating: is_updating.then_some(now),
            last_change: now,
        };
        self.pod_watches.insert(watch.cluster.id, watch);
    }
}

/// Makes every pod of the cluster unknown, until one is reported again.
fn pods_unwatched(cause: impl Display, help: &str) -> Change {
    let unknown = Unknown::new(
        UnknownKind::ClusterState,
        format!("pods are not watched: {cause}"),
        help,
    );
    Change::Unknown {
        scope: UnknownScope::Pods {
            namespace: Name::default(),
        },
        unknown,
    }
}

/// After a failure this connects anew, since the cluster's credentials may have been renewed. The task is aborted
/// when nobody listens any more.
async fn watch_pods(
    management: Cluster,
    object: Arc<Value>,
    bindings: Bindings,
    outbox: Sender<Change>,
) {
    let mut reported_problem = None;
    loop {
        let problem = match connect_to_managed(&management, &object, &bindings).await {
            Err(problem) => problem,
            Ok(cluster) => {
                let mut updates = cluster.watch_workloads();
                loop {
                    match updates.next().await.expect("a watch goes on for ever") {
                        WorkloadUpdate::Change(change) => drop(outbox.send(change)),
                        WorkloadUpdate::Current => reported_problem = None,
                        WorkloadUpdate::Interrupted(error) => {
                            break cluster_failure(cluster.server(), &error);
                        }
                    }
                }
            }
        };
        if reported_problem.as_ref() != Some(&problem) {
            let help = problem.help.as_deref().unwrap_or_default();
            outbox.send(pods_unwatched(&problem, help)).ok();
            reported_problem = Some(problem);
        }
        tokio::time::sleep(RETRY_INTERVAL).await;
    }
}

impl Feed for Watch {
    fn info(&self) -> FeedInfo {
        FeedInfo {
            name: self.management.cluster.context().into(),
            ..FeedInfo::default()
        }
    }

    fn due(&mut self) -> Option<Time> {
        Some(self.management.now())
    }

    fn pull(&mut self, events: &mut Vec<Event>) -> Result<(), Diagnostic> {
        let now = self.management.now();
        let updates: Vec<_> = self.inbox.try_iter().take(MAX_UPDATES_PER_PULL).collect();
        for update in updates {
            self.on_update(update, now);
        }
        self.update_pod_watches(now);
        for watch in self.pod_watches.values_mut() {
            for change in watch.inbox.try_iter().take(MAX_UPDATES_PER_PULL) {
                watch.last_change = now;
                self.events.push(Event {
                    t: now,
                    cluster: Some(watch.cluster.clone()),
                    change,
                });
            }
        }
        events.append(&mut self.events);
        Ok(())
    }

    fn check_results(&self) -> Vec<CheckResult> {
        Vec::new()
    }

    fn wall_clock(&self) -> Option<Time> {
        Some(self.management.now())
    }

    fn select(&mut self, cluster: Option<ClusterId>) {
        if self.selected.map(|(id, _)| id) != cluster {
            self.selected = cluster.map(|id| (id, self.management.now()));
        }
    }

    fn stale_reason(&self) -> Option<&str> {
        self.outage.as_deref()
    }
}
