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
use fleet_twin_run::observed::Setback;
use fleet_twin_timeline::feed::{Feed, FeedInfo};
use fleet_twin_timeline::judge::Standing;
use fleet_twin_yaml::Origin;
use futures::StreamExt;
use serde_json::Value;
use tokio::task::JoinHandle;

use super::access::{Bindings, reach};
use super::management::Mirror;
use super::{Management, failure, is_cluster, path, tidy};
use crate::cluster::{Cluster, Observed, Presence, WatchUpdate};

/// Pods roll on after Sveltos is done. They are followed until they have been still for this long,
const LINGER: Duration = Duration::seconds(60);
/// but on a busy cluster no longer than this.
const MAX_LINGER: Duration = Duration::seconds(15 * 60);
/// How long a cluster must stay selected, so that a cursor can pass over it.
const DWELL: Duration = Duration::millis(300);
const RETRY: std::time::Duration = std::time::Duration::from_secs(10);
const MESSAGES_A_PULL: usize = 1024;

/// A read-only watch of a management cluster.
pub struct Watch {
    management: Management,
    bindings: Bindings,
    most_clusters: usize,
    mirror: Mirror,
    inbox: Receiver<WatchUpdate>,
    clusters: BTreeMap<ClusterId, (ClusterRef, Arc<Value>)>,
    /// The content of each profile and cluster, as last told.
    contents: BTreeMap<Arc<ObjectKey>, Digest>,
    pods: BTreeMap<ClusterId, PodWatch>,
    /// The updating clusters that have been told to be over the limit.
    over_limit: BTreeSet<ClusterId>,
    selected: Option<(ClusterId, Time)>,
    trouble: Option<String>,
    events: Vec<Event>,
}

struct PodWatch {
    cluster: ClusterRef,
    task: JoinHandle<()>,
    inbox: Receiver<Change>,
    /// When the cluster was last updating, if it has been, and when a pod last changed.
    updated: Option<Time>,
    stirred: Time,
}

impl Watch {
    /// Reads the first lists. The pods of at most `most_clusters` clusters are followed at once.
    pub fn begin(
        management: Management,
        bindings: Bindings,
        most_clusters: usize,
    ) -> Result<Self, Setback> {
        let (outbox, inbox) = mpsc::channel();
        let mut sightings = management.cluster.follow_together(management.kinds.clone());
        management.runtime.spawn(async move {
            while sightings
                .next()
                .await
                .is_some_and(|seen| outbox.send(seen).is_ok())
            {}
        });
        let (mut mirror, clusters, contents, pods, over_limit, selected, trouble, events): (
            Mirror,
            _,
            _,
            _,
            _,
            _,
            _,
            _,
        ) = Default::default();
        mirror.tells_releases = true;
        let mut watch = Self {
            management,
            bindings,
            most_clusters,
            mirror,
            inbox,
            clusters,
            contents,
            pods,
            over_limit,
            selected,
            trouble,
            events,
        };
        loop {
            match watch.inbox.recv().expect("a watch goes on for ever") {
                WatchUpdate::Current => break,
                WatchUpdate::Interrupted(error) => return Err(watch.management.failure(&error)),
                seen => watch.take(seen, Time::ZERO),
            }
        }
        watch.mirror.join_rollouts();
        watch.events.extend(watch.mirror.events(Time::ZERO));
        watch
            .bindings
            .check(watch.clusters.values().map(|(cluster, _)| &*cluster.name))
            .map_err(Setback::Input)?;
        Ok(watch)
    }

    fn take(&mut self, sighting: WatchUpdate, t: Time) {
        let note = match &sighting {
            WatchUpdate::Seen(object) => return self.see(object, Presence::There, t),
            WatchUpdate::Gone(object) => return self.see(object, Presence::Gone, t),
            WatchUpdate::Interrupted(error) => self
                .trouble
                .insert(format!("the management cluster is lost: {error}"))
                .clone(),
            WatchUpdate::Current => {
                self.trouble = None;
                "the management cluster is back".into()
            }
        };
        self.events.push(Event {
            t,
            cluster: None,
            change: Change::Note { text: note.into() },
        });
    }

    fn see(&mut self, object: &Arc<Value>, presence: Presence, t: Time) {
        self.mirror.fold(object, presence);
        self.events.extend(self.mirror.events(t));
        if is_cluster(object) {
            let cluster = self.mirror.handle(&path(object).into());
            _ = if presence.exists() {
                self.clusters.insert(cluster.id, (cluster, object.clone()))
            } else {
                self.clusters.remove(&cluster.id)
            };
        }
        if object["kind"] == "ClusterSummary" {
            return;
        }
        // Without their status, which changes all the time: a recording keeps every content in memory.
        let mut body = Value::clone(object);
        tidy(&mut body);
        body.as_object_mut().map(|fields| fields.remove("status"));
        let Ok(manifest) = Manifest::new(
            body,
            Origin::generated(self.management.cluster.server()),
            Hidden::default(),
        ) else {
            return;
        };
        let (key, digest) = (manifest.key().clone(), manifest.digest());
        let before = if presence.exists() {
            self.contents.insert(key.clone(), digest)
        } else {
            self.contents.remove(&key)
        };
        if !presence.exists() || before != Some(digest) {
            let change = Change::Resource {
                key,
                object: presence.exists().then(|| LiveObject::existing(manifest)),
                by_hand: false,
            };
            self.events.push(Event {
                t,
                cluster: Some(ClusterRef::management()),
                change,
            });
        }
    }

    /// Begins and ends the watches of pods.
    fn tend(&mut self, now: Time) {
        let selected = self
            .selected
            .filter(|(_, since)| now - *since >= DWELL)
            .map(|(id, _)| id);
        let updating: BTreeSet<ClusterId> = self.mirror.updating().collect();
        for (id, watch) in &mut self.pods {
            watch.updated = if updating.contains(id) {
                Some(now)
            } else {
                watch.updated
            };
        }
        let is_over = |id: &ClusterId, watch: &mut PodWatch| {
            let lingers = watch
                .updated
                .is_some_and(|at| now - at < MAX_LINGER && now - at.max(watch.stirred) < LINGER);
            !self.clusters.contains_key(id) || (!lingers && selected != Some(*id))
        };
        for (_, watch) in self.pods.extract_if(.., is_over) {
            watch.task.abort();
            self.events.push(Event {
                t: now,
                cluster: Some(watch.cluster),
                change: unwatched("it is not updating", "select the cluster"),
            });
        }
        self.over_limit
            .retain(|id| updating.contains(id) && !self.pods.contains_key(id));
        for id in selected
            .into_iter()
            .chain(updating)
            .filter(|_| self.most_clusters > 0)
        {
            let Some((cluster, object)) = self
                .clusters
                .get(&id)
                .filter(|_| !self.pods.contains_key(&id))
                .cloned()
            else {
                continue;
            };
            if self.pods.len() < self.most_clusters || selected == Some(id) {
                let (outbox, inbox) = mpsc::channel();
                let following = follow_pods(
                    self.management.cluster.clone(),
                    object,
                    self.bindings.clone(),
                    outbox,
                );
                let task = self.management.runtime.spawn(following);
                let updated = self
                    .mirror
                    .updating()
                    .any(|other| other == id)
                    .then_some(now);
                self.pods.insert(
                    id,
                    PodWatch {
                        cluster,
                        task,
                        inbox,
                        updated,
                        stirred: now,
                    },
                );
            } else if self.over_limit.insert(id) {
                let change = unwatched(
                    "too many clusters are updating",
                    "select it, or raise --max-clusters",
                );
                self.events.push(Event {
                    t: now,
                    cluster: Some(cluster),
                    change,
                });
            }
        }
    }
}

/// Every pod of the cluster is unknown from here on, until one is told of again.
fn unwatched(cause: impl Display, help: &str) -> Change {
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

/// After a failure it begins anew, since the cluster's credentials may have been renewed.
async fn follow_pods(
    management: Cluster,
    object: Arc<Value>,
    bindings: Bindings,
    outbox: Sender<Change>,
) {
    let mut told = None;
    loop {
        let problem = match reach(&management, &object, &bindings).await {
            Err(problem) => problem,
            Ok(cluster) => {
                let mut observations = cluster.watch_workloads();
                loop {
                    match observations.next().await.expect("a watch goes on for ever") {
                        Observed::Change(change) => _ = outbox.send(change),
                        Observed::Current => told = None,
                        Observed::Interrupted(error) => break failure(cluster.server(), &error),
                    }
                }
            }
        };
        if told.replace(problem.clone()).as_ref() != Some(&problem) {
            _ = outbox.send(unwatched(
                &problem,
                problem.help.as_deref().unwrap_or_default(),
            ));
        }
        tokio::time::sleep(RETRY).await;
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
        let sightings: Vec<WatchUpdate> = self.inbox.try_iter().take(MESSAGES_A_PULL).collect();
        for sighting in sightings {
            self.take(sighting, now);
        }
        self.tend(now);
        for watch in self.pods.values_mut() {
            for change in watch.inbox.try_iter().take(MESSAGES_A_PULL) {
                watch.stirred = now;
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

    fn standings(&self) -> Vec<Standing> {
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

    fn trouble(&self) -> Option<&str> {
        self.trouble.as_deref()
    }
}
