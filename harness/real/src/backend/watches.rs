//! Starts a cluster's watches, and waits for them. Releases, workloads and pods are always watched; other kinds
//! once they matter.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fleet_twin_model::Name;
use fleet_twin_model::api::kinds;
use fleet_twin_model::job::JobError;

use super::connection::{ClusterConnection, POLL_INTERVAL};
use super::errors::unknown;
use super::observer::ClusterObserver;
use crate::cluster::{Error, Kind};
use crate::watch_cache::{Topic, Unwatchable, WatchEvent, run_watch};

const ALWAYS_WATCHED: [(&str, &str); 5] = [
    ("v1", "Namespace"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "StatefulSet"),
];
/// A watch gets at least this long to catch up with a read, however short `--patience` is.
const MIN_CATCH_UP_TIME: Duration = Duration::from_secs(30);
/// The object may change again meanwhile, so it is read anew after this many looks at the cache.
const POLLS_FOR_EACH_READ: usize = 8;

impl ClusterConnection {
    /// Each first list needs the one before it: a release says what is secret in its objects, and the objects say
    /// whose pods the timeline gets.
    pub async fn start_watches(self: &Arc<Self>) -> Result<(), Error> {
        self.wait_until_current(&self.watch(Topic::Releases))
            .await?;

        let wanted = self.with_observer(|observer| observer.scope.wanted_kinds());
        let built_in = self.built_in_kinds(&wanted).await?;
        for (api_version, kind) in ALWAYS_WATCHED {
            self.watch(Topic::Objects(Kind::built_in(api_version, kind)));
        }
        for kind in built_in {
            self.watch(Topic::Objects(kind));
        }
        for kind in self.watched_kinds() {
            self.wait_until_current(&Topic::Objects(kind)).await?;
        }

        self.wait_until_current(&self.watch(Topic::Workloads)).await
    }

    /// Watches the objects of a kind, if that is not done yet, and waits for their first list.
    pub async fn ensure_watched(self: &Arc<Self>, kind: &Kind) -> Result<(), Error> {
        let topic = self.watch(Topic::Objects(kind.clone()));
        self.wait_until_current(&topic).await
    }

    /// The watched kinds, ordered by name and then by group.
    pub fn watched_kinds(&self) -> Vec<Kind> {
        let mut kinds: Vec<Kind> =
            self.with_observer(|observer| observer.cache.watched_kinds().cloned().collect());
        kinds.sort_by(|a, b| (&a.kind, a.group()).cmp(&(&b.kind, b.group())));
        kinds
    }

    /// Reads something from the API server, and returns it once the watches have come as far.
    pub async fn read_when_observed<T, F: Future<Output = Result<T, Error>>>(
        &self,
        read: impl Fn() -> F,
        is_observed: impl Fn(&mut ClusterObserver, &T) -> bool,
    ) -> Result<T, JobError> {
        let began = Instant::now();
        while began.elapsed() < self.shared.options.patience.max(MIN_CATCH_UP_TIME) {
            let result = read().await?;
            for _ in 0..POLLS_FOR_EACH_READ {
                if self.with_observer(|observer| is_observed(observer, &result)) {
                    return Ok(result);
                }
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
        Err(unknown(
            "a watch of the cluster does not catch up",
            "check the load on its API server",
        ))
    }

    /// Those of the wanted kinds that Kubernetes itself defines. The others are found through their CRDs.
    async fn built_in_kinds(&self, wanted: &BTreeSet<Name>) -> Result<Vec<Kind>, Error> {
        let listing = self.cluster.client().list_api_groups();
        let groups = self.cluster.call(listing).await?.groups;
        let mut served = Vec::new();
        for group in groups.iter().map(|group| &*group.name).chain([""]) {
            if wanted
                .iter()
                .any(|kind| kinds::is_built_in(group, kind) == Some(true))
            {
                served.extend(self.cluster.kinds_of_group(group).await?);
            }
        }
        served.retain(|kind| wanted.iter().any(|name| **name == *kind.kind));
        Ok(served)
    }

    async fn wait_until_current(&self, topic: &Topic) -> Result<(), Error> {
        while !self.with_observer(|observer| observer.cache.is_topic_current(topic)) {
            if let Some((error, lasted)) = self.with_observer(|observer| observer.cache.outage())
                && (!error.is_transient() || lasted > self.shared.options.patience)
            {
                return Err(error);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    fn watch(self: &Arc<Self>, topic: Topic) -> Topic {
        let topic = self.with_observer(|observer| observer.cache.watch(topic));
        self.spawn_new_watches();
        topic
    }

    fn on_watch_event(self: &Arc<Self>, event: WatchEvent) {
        self.with_observer(|observer| observer.handle(event));
        self.spawn_new_watches();
    }

    fn spawn_new_watches(self: &Arc<Self>) {
        for topic in self.with_observer(|observer| observer.cache.take_new_watches()) {
            let connection = self.clone();
            tokio::spawn(run_watch(
                self.cluster.clone(),
                topic,
                Unwatchable::Retry,
                move |event| connection.on_watch_event(event),
            ));
        }
    }
}
