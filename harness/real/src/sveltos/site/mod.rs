//! A management cluster with a real Sveltos, and the scenario's clusters, during a run.
//!
//! Clusters that are not the scenario's never reach the timeline, so no step and no check can select them.

mod objects;
mod observer;
mod prepare;
mod secrecy;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};

use fleet_twin_model::api::Manifest;
use fleet_twin_model::event::{Change, ClusterId, Event};
use fleet_twin_model::{Diagnostic, Duration, Name, Time};
use fleet_twin_run::observed::{Needs, Setback, Site, Write};
use serde_json::Value;

use self::observer::{Message, Observer, Topic};
use self::prepare::Member;
use self::secrecy::Secrecy;
use super::management::Mirror;
use super::summary::cluster_of;
use super::{Management, failure, is_cluster, path, text};
use crate::cluster::{Error, Kind, Observed, Presence, WatchUpdate, metadata};
use crate::interrupt;

/// How long to wait for news before giving the run its turn.
const MOMENT: std::time::Duration = std::time::Duration::from_millis(20);

/// The [`Site`] of real clusters.
pub struct RealSite {
    management: Management,
    needs: Arc<Needs>,
    /// How long a cluster, or Sveltos, may show no sign of life.
    patience: Duration,
    /// The scenario's clusters that it has not registered yet, with the sightings that wait for that.
    unregistered: BTreeMap<Name, Vec<(Kind, Arc<Value>, Presence)>>,
    members: BTreeMap<Name, Member>,
    observers: BTreeMap<ClusterId, Observer>,
    mirror: Mirror,
    secrecy: Secrecy,
    /// The name of the profile that tests whether Sveltos is at work.
    canary: String,
    inbox: Receiver<Message>,
    outbox: Sender<Message>,
    /// When the watches were last up to date.
    current_at: Time,
    events: Vec<Event>,
}

impl Site for RealSite {
    fn now(&self) -> Time {
        self.management.now()
    }

    fn take_events(&mut self, events: &mut Vec<Event>) -> Result<(), Diagnostic> {
        self.listen()?;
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
    ) -> Result<(), Setback> {
        interrupt::check().map_err(Setback::Cluster)?;
        self.current_at = self.now();
        match write {
            Write::Apply if cluster == ClusterId::MANAGEMENT && is_cluster(object.body()) => {
                self.register(object)
            }
            _ => self.send(cluster, object, write),
        }
    }

    fn check_controller(&mut self) -> Result<(), Diagnostic> {
        self.fly_canary()
    }
}

impl RealSite {
    /// Folds whatever has come, after waiting a moment for it.
    fn listen(&mut self) -> Result<(), Diagnostic> {
        interrupt::check()?;
        let first = self.inbox.recv_timeout(MOMENT).ok();
        let messages: Vec<Message> = first.into_iter().chain(self.inbox.try_iter()).collect();
        messages
            .into_iter()
            .try_for_each(|message| self.take(message))?;
        match self
            .observers
            .values()
            .find(|observer| !observer.is_current())
        {
            None => self.current_at = self.now(),
            Some(observer) => match &observer.trouble {
                Some(error) if error.code() == Some(403) => {
                    return Err(failure(&observer.handle.name, error));
                }
                _ if self.now() - self.current_at < self.patience => {}
                trouble => {
                    let timed_out = Error::TimedOut(std::time::Duration::from_millis(
                        self.patience.as_millis(),
                    ));
                    return Err(failure(
                        &observer.handle.name,
                        trouble.as_ref().unwrap_or(&timed_out),
                    ));
                }
            },
        }
        Ok(())
    }

    fn catch_up(&mut self) -> Result<(), Diagnostic> {
        self.current_at = self.now();
        while !self.is_current() {
            self.listen()?;
        }
        Ok(())
    }

    fn take(&mut self, message: Message) -> Result<(), Diagnostic> {
        let (id, topic, trouble) = match message {
            Message::Objects(id, kind, WatchUpdate::Seen(object)) => {
                return self.see(id, kind, object, Presence::There);
            }
            Message::Objects(id, kind, WatchUpdate::Gone(object)) => {
                return self.see(id, kind, object, Presence::Gone);
            }
            Message::Objects(id, kind, WatchUpdate::Current) => (id, Topic::Objects(kind), None),
            Message::Objects(id, kind, WatchUpdate::Interrupted(error)) => {
                (id, Topic::Objects(kind), Some(error))
            }
            Message::Workloads(id, Observed::Current) => (id, Topic::Workloads, None),
            Message::Workloads(id, Observed::Interrupted(error)) => {
                (id, Topic::Workloads, Some(error))
            }
            Message::Workloads(id, Observed::Change(change)) => {
                self.tell(id, vec![change]);
                return Ok(());
            }
        };
        self.observer(id).track(topic, trouble);
        Ok(())
    }

    fn see(
        &mut self,
        id: ClusterId,
        kind: Kind,
        object: Arc<Value>,
        presence: Presence,
    ) -> Result<(), Diagnostic> {
        let is_sveltos = id == ClusterId::MANAGEMENT
            && (is_cluster(&object) || kind.group().ends_with("projectsveltos.io"));
        let about = if is_cluster(&object) {
            Some(path(&object).into())
        } else {
            cluster_of(&object)
        }
        .filter(|_| is_sveltos);
        if let Some(withheld) = about
            .as_ref()
            .and_then(|cluster| self.unregistered.get_mut(cluster))
        {
            withheld.push((kind, object, presence));
            return Ok(());
        }
        if about
            .as_ref()
            .is_some_and(|cluster| !self.members.contains_key(cluster))
            || metadata(&object, "name") == self.canary
        {
            return Ok(());
        }
        if id == ClusterId::MANAGEMENT {
            self.secrecy.see(&object);
        }
        let hidden = self.secrecy.hidden.clone();
        let changes = self
            .observer(id)
            .fold(kind, &object, presence, is_sveltos, &hidden);
        self.tell(id, changes.map_err(Diagnostic::new)?);
        if is_sveltos {
            self.mirror.fold(&object, presence);
            let now = self.now();
            self.events.extend(self.mirror.events(now).map(|mut event| {
                if let Change::Summary { message: words, .. }
                | Change::Waiting { reason: words, .. } = &mut event.change
                {
                    *words = hidden.mask_text(words).into();
                }
                event
            }));
        }
        if let Some(cluster) = about.filter(|_| text(&object["kind"]) == "ClusterSummary") {
            [self.mirror.handle(&cluster).id, id]
                .into_iter()
                .for_each(|id| self.observer(id).learn(&object));
        }
        Ok(())
    }

    fn tell(&mut self, id: ClusterId, changes: Vec<Change>) {
        let (t, cluster) = (self.now(), self.observer(id).handle.clone());
        self.events.extend(changes.into_iter().map(|change| Event {
            t,
            cluster: Some(cluster.clone()),
            change,
        }));
    }

    fn observer(&mut self, id: ClusterId) -> &mut Observer {
        self.observers
            .get_mut(&id)
            .expect("a cluster is observed before anything is told of it")
    }
}
