//! The connection to a management cluster with a real Sveltos, and to the scenario's clusters, during a run.
//!
//! Clusters that are not the scenario's never reach the timeline, so no step and no check can select them.

mod canary;
mod observer;
mod own_writes;
mod preflight;
mod secrets;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;

use fleet_twin_model::api::Manifest;
use fleet_twin_model::event::{Change, ClusterId, ClusterRef, Event};
use fleet_twin_model::{Diagnostic, Duration, Name, Time};
use fleet_twin_run::RunError;
use fleet_twin_run::live::{Footprint, LiveFleet, Write};
use serde_json::Value;

use self::observer::{Observer, is_sveltos_object};
use self::preflight::ManagedCluster;
use self::secrets::SecretTracker;
use super::mirror::Mirror;
use super::summary::cluster_of;
use super::{ManagementCluster, cluster_failure, is_cluster};
use crate::cluster::{Bindings, Cluster, Error, Presence, confirm, metadata, object_path};
use crate::interrupt;
use crate::watch_cache::{Unwatchable, WatchEvent, run_watch};

/// How long to wait for a watch before giving the run its turn.
const MAX_WAIT: std::time::Duration = std::time::Duration::from_millis(20);

pub struct FleetConnection {
    management: ManagementCluster,
    footprint: Arc<Footprint>,
    /// How long a cluster, or Sveltos, may show no sign of life.
    patience: Duration,
    /// The scenario's clusters, by `namespace/name`.
    managed: BTreeMap<Name, ManagedCluster>,
    /// The scenario's clusters that it has not registered yet, each with the management cluster's events about it.
    unregistered: BTreeMap<Name, Vec<WatchEvent>>,
    /// The management cluster and each registered cluster have an observer.
    observers: BTreeMap<ClusterId, Observer>,
    mirror: Mirror,
    secrets: SecretTracker,
    canary_name: String,
    inbox: Receiver<(ClusterId, WatchEvent)>,
    outbox: Sender<(ClusterId, WatchEvent)>,
    /// Since when the run has been waiting for the watches. Its patience counts from then.
    waiting_since: Time,
    /// The events that the run has yet to take.
    events: Vec<Event>,
}

impl FleetConnection {
    /// Checks that the scenario can run and harms nothing else, shows what it touches, and asks unless `yes`.
    pub fn prepare(
        mut management: ManagementCluster,
        footprint: Arc<Footprint>,
        bindings: &Bindings,
        patience: Duration,
        yes: bool,
    ) -> Result<Self, RunError> {
        interrupt::check().map_err(RunError::Cluster)?;
        let secrets = SecretTracker::new(&footprint);
        let checked = preflight::check(&management, &footprint, bindings, secrets.hidden())?;
        confirm(&checked.preview, yes).map_err(RunError::Input)?;
        interrupt::listen();

        management.began = Instant::now();
        let (outbox, inbox) = mpsc::channel();
        let names = checked.clusters.keys().cloned();
        let mut connection = Self {
            unregistered: names.map(|name| (name, Vec::new())).collect(),
            managed: checked.clusters,
            management,
            footprint,
            patience,
            observers: BTreeMap::new(),
            mirror: Mirror::default(),
            secrets,
            canary_name: format!("fleet-twin-canary-{}", std::process::id()),
            inbox,
            outbox,
            waiting_since: Time::ZERO,
            events: Vec::new(),
        };
        let cluster = connection.management.cluster.clone();
        connection
            .start_observer(ClusterRef::management(), cluster)
            .map_err(|error| connection.management.failure(&error))?;
        connection
            .finish_first_lists(ClusterId::MANAGEMENT)
            .map_err(RunError::Cluster)?;
        Ok(connection)
    }

    fn start_observer(&mut self, handle: ClusterRef, cluster: Cluster) -> Result<(), Error> {
        let served = self.management.runtime.block_on(cluster.kinds())?;
        let id = handle.id;
        let observer = Observer::new(handle, cluster, self.footprint.clone(), served);
        self.observers.insert(id, observer);
        self.spawn_new_watches();
        Ok(())
    }

    /// Waits until the timeline has what was in a cluster before the run.
    fn finish_first_lists(&mut self, id: ClusterId) -> Result<(), Diagnostic> {
        self.waiting_since = self.now();
        while !self.is_current() {
            self.receive()?;
        }
        self.observer(id).cache.begin_run();
        Ok(())
    }

    fn spawn_new_watches(&mut self) {
        for (&id, observer) in &mut self.observers {
            for topic in observer.cache.take_new_watches() {
                let outbox = self.outbox.clone();
                // Nobody listens once the run has ended.
                let deliver = move |event| drop(outbox.send((id, event)));
                let watch = run_watch(observer.cluster.clone(), topic, Unwatchable::Skip, deliver);
                self.management.runtime.spawn(watch);
            }
        }
    }

    /// Handles whatever the watches have sent, after waiting a moment for it.
    fn receive(&mut self) -> Result<(), Diagnostic> {
        interrupt::check()?;
        let first = self.inbox.recv_timeout(MAX_WAIT).ok();
        let received: Vec<_> = first.into_iter().chain(self.inbox.try_iter()).collect();
        for (id, event) in received {
            if id == ClusterId::MANAGEMENT {
                self.on_management_event(event)?;
            } else {
                self.observe(id, event)?;
            }
        }
        self.spawn_new_watches();
        self.check_patience()
    }

    /// Fails if a cluster denies a watch, or has been behind for too long.
    fn check_patience(&mut self) -> Result<(), Diagnostic> {
        let mut observers = self.observers.values();
        let Some(behind) = observers.find(|observer| !observer.is_current()) else {
            self.waiting_since = self.now();
            return Ok(());
        };
        let name = &behind.handle.name;
        for (error, _) in behind.cache.failures() {
            if error.code() == Some(403) {
                return Err(cluster_failure(name, error));
            }
        }
        if self.now() - self.waiting_since < self.patience {
            return Ok(());
        }
        let error = match behind.cache.outage() {
            Some((error, _)) => error,
            None => Error::TimedOut(std::time::Duration::from_millis(self.patience.as_millis())),
        };
        Err(cluster_failure(name, &error))
    }

    fn on_management_event(&mut self, event: WatchEvent) -> Result<(), Diagnostic> {
        let WatchEvent::Object {
            object, presence, ..
        } = &event
        else {
            return self.observe(ClusterId::MANAGEMENT, event);
        };
        let object = object.clone();
        let presence = *presence;
        let cluster = cluster_concerned(&object);
        if let Some(cluster) = &cluster {
            if let Some(waiting) = self.unregistered.get_mut(cluster) {
                waiting.push(event);
                return Ok(());
            }
            if !self.managed.contains_key(cluster) {
                return Ok(());
            }
        }
        if metadata(&object, "name") == self.canary_name {
            return Ok(());
        }
        self.secrets.observe(&object);
        self.observe(ClusterId::MANAGEMENT, event)?;
        if is_sveltos_object(&object) {
            self.update_mirror(&object, presence);
        }
        if object["kind"] == "ClusterSummary"
            && let Some(cluster) = cluster
        {
            // With `deploymentType: Local`, a summary's kinds are deployed to the management cluster.
            for id in [self.mirror.cluster_ref(&cluster).id, ClusterId::MANAGEMENT] {
                self.observer(id).watch_deployed_kinds(&object);
            }
        }
        Ok(())
    }

    fn observe(&mut self, id: ClusterId, event: WatchEvent) -> Result<(), Diagnostic> {
        let t = self.now();
        let hidden = self.secrets.hidden().clone();
        let observer = self.observer(id);
        let cluster = observer.handle.clone();
        for change in observer.handle_event(event, &hidden)? {
            let cluster = Some(cluster.clone());
            self.events.push(Event { t, cluster, change });
        }
        Ok(())
    }

    /// A status message may quote a Secret, so it is masked here.
    fn update_mirror(&mut self, object: &Value, presence: Presence) {
        self.mirror.observe(object, presence);
        let now = self.now();
        for mut event in self.mirror.take_events(now) {
            if let Change::Summary { message: text, .. } | Change::Waiting { reason: text, .. } =
                &mut event.change
            {
                *text = self.secrets.hidden().mask_text(text).into();
            }
            self.events.push(event);
        }
    }

    fn observer(&mut self, id: ClusterId) -> &mut Observer {
        self.observers
            .get_mut(&id)
            .expect("a cluster has an observer before the timeline learns of it")
    }
}

/// The `namespace/name` of the managed cluster that one of Sveltos's objects registers, or is about.
fn cluster_concerned(object: &Value) -> Option<Name> {
    if is_cluster(object) {
        Some(object_path(object).into())
    } else if is_sveltos_object(object) {
        cluster_of(object)
    } else {
        None
    }
}

impl LiveFleet for FleetConnection {
    fn now(&self) -> Time {
        self.management.now()
    }

    fn take_events(&mut self, events: &mut Vec<Event>) -> Result<(), Diagnostic> {
        self.receive()?;
        events.append(&mut self.events);
        Ok(())
    }

    fn is_current(&self) -> bool {
        self.observers.values().all(Observer::is_current)
    }

    fn write(
        &mut self,
        cluster: ClusterId,
        object: &Arc<Manifest>,
        write: Write<'_>,
    ) -> Result<(), RunError> {
        interrupt::check().map_err(RunError::Cluster)?;
        self.waiting_since = self.now();
        match write {
            Write::Apply if cluster == ClusterId::MANAGEMENT && is_cluster(object.body()) => {
                self.register(object)
            }
            _ => self.write_object(cluster, object, write),
        }
    }

    fn check_controller(&mut self) -> Result<(), Diagnostic> {
        canary::check_controller(&self.management, &self.canary_name, self.patience)
    }
}
