//! A watch that survives disconnects, and reports when it is behind and when it has caught up.
//!
//! kube's own watcher resumes silently, so its reader cannot tell a quiet cluster from a lost one.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::api::{WatchEvent, WatchParams};
use serde_json::Value;

use super::client::{non_empty, with_timeout};
use super::{Cluster, Error, Kind, Scope, metadata};

/// The server ends each watch after this long. One that outlasts it by much has lost its connection.
const WATCH_SECONDS: u32 = 60;
const MAX_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
const MIN_BACKOFF: Duration = Duration::from_millis(200);
const MAX_BACKOFF: Duration = Duration::from_secs(5);

/// An update from a watch. Objects are whole, but for their managedFields.
#[derive(Debug, Clone)]
pub enum WatchUpdate {
    /// An object is new, or has changed.
    Applied(Arc<Value>),
    /// An object is gone. This is its last known state.
    Deleted(Arc<Value>),
    /// The updates so far are up to date. This comes after the first list, and after each interruption.
    Current,
    /// The watch failed, and will be tried again. This comes for each attempt.
    Interrupted(Error),
}

/// Whether an object that a watch reports is still there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    Present,
    Deleted,
}

impl Presence {
    pub fn exists(self) -> bool {
        self == Self::Present
    }
}

struct Watcher {
    cluster: Cluster,
    kind: Kind,
    scope: Scope,
    /// The objects that have been reported, by namespace and name.
    known: BTreeMap<(String, String), Arc<Value>>,
    /// Where the watch resumes. Without it, a list must come first.
    resource_version: Option<String>,
    events: Option<BoxStream<'static, kube::Result<WatchEvent<Value>>>>,
    pending: VecDeque<WatchUpdate>,
    is_current: bool,
    backoff: Duration,
}

impl Cluster {
    /// Every object in scope, and then every change, for ever. Dropping the stream ends the watch.
    ///
    /// After a disconnect the missed changes follow in order. If the server has forgotten them, their sum does:
    /// an object that was replaced meanwhile is `Deleted`, then `Applied`.
    pub fn watch(&self, kind: Kind, scope: Scope) -> BoxStream<'static, WatchUpdate> {
        let watcher = Watcher {
            cluster: self.clone(),
            kind,
            scope,
            known: BTreeMap::new(),
            resource_version: None,
            events: None,
            pending: VecDeque::new(),
            is_current: false,
            backoff: Duration::ZERO,
        };
        futures::stream::unfold(watcher, |mut watcher| async {
            Some((watcher.next().await, watcher))
        })
        .boxed()
    }
}

impl Watcher {
    async fn next(&mut self) -> WatchUpdate {
        loop {
            if let Some(update) = self.pending.pop_front() {
                return update;
            }
            let Err(error) = self.read_next_event().await else {
                continue;
            };
            self.events = None;
            self.backoff = (self.backoff * 2).clamp(MIN_BACKOFF, MAX_BACKOFF);
            // 410: the version is too old. 504: it is too new, as after a restore of the server's storage.
            if matches!(error.code(), Some(410 | 504)) && self.resource_version.take().is_some() {
                continue;
            }
            self.is_current = false;
            return WatchUpdate::Interrupted(error);
        }
    }

    async fn read_next_event(&mut self) -> Result<(), Error> {
        let Some(events) = &mut self.events else {
            return self.connect().await;
        };
        let event = tokio::time::timeout(MAX_SILENCE, events.next())
            .await
            .map_err(|_| Error::TimedOut(MAX_SILENCE))?;
        match event.transpose()? {
            None => {
                self.events = None;
                self.backoff = MIN_BACKOFF;
            }
            Some(WatchEvent::Error(status)) => return Err(kube::Error::Api(status).into()),
            Some(WatchEvent::Bookmark(bookmark)) => {
                self.resource_version = Some(bookmark.metadata.resource_version)
            }
            Some(WatchEvent::Added(object) | WatchEvent::Modified(object)) => {
                self.resource_version = non_empty(metadata(&object, "resourceVersion"));
                self.on_applied(self.kind.complete_item(object));
            }
            Some(WatchEvent::Deleted(object)) => {
                self.resource_version = non_empty(metadata(&object, "resourceVersion"));
                self.known.remove(&namespace_and_name(&object));
                self.pending.push_back(WatchUpdate::Deleted(Arc::new(
                    self.kind.complete_item(object),
                )));
            }
        }
        Ok(())
    }

    async fn connect(&mut self) -> Result<(), Error> {
        tokio::time::sleep(self.backoff).await;
        let resource_version = match self.resource_version.clone() {
            Some(resource_version) => resource_version,
            None => self.relist().await?,
        };
        let parameters = WatchParams {
            label_selector: non_empty(&self.scope.labels),
            field_selector: non_empty(&self.scope.fields),
            ..WatchParams::default().timeout(WATCH_SECONDS)
        };
        let request = self
            .kind
            .request(&self.scope.namespace)?
            .watch(&parameters, &resource_version)?;
        self.events = Some(
            with_timeout(self.cluster.client().request_events(request))
                .await?
                .boxed(),
        );
        if !self.is_current {
            self.is_current = true;
            self.pending.push_back(WatchUpdate::Current);
        }
        Ok(())
    }

    async fn relist(&mut self) -> Result<String, Error> {
        let (objects, resource_version) = self
            .cluster
            .list_with_version(&self.kind, &self.scope)
            .await?;
        let listed: BTreeMap<_, _> = objects
            .into_iter()
            .map(|object| (namespace_and_name(&object), object))
            .collect();
        let gone = self
            .known
            .extract_if(.., |key, _| !listed.contains_key(key));
        self.pending
            .extend(gone.map(|(_, object)| WatchUpdate::Deleted(object)));
        for object in listed.into_values() {
            self.on_applied(object);
        }
        Ok(self.resource_version.insert(resource_version).clone())
    }

    fn on_applied(&mut self, object: Value) {
        let object = Arc::new(object);
        match self
            .known
            .insert(namespace_and_name(&object), object.clone())
        {
            Some(old) if metadata(&old, "uid") != metadata(&object, "uid") => {
                self.pending.push_back(WatchUpdate::Deleted(old))
            }
            Some(old)
                if metadata(&old, "resourceVersion") == metadata(&object, "resourceVersion") =>
            {
                return;
            }
            _ => {}
        }
        self.pending.push_back(WatchUpdate::Applied(object));
    }
}

fn namespace_and_name(object: &Value) -> (String, String) {
    (
        metadata(object, "namespace").to_owned(),
        metadata(object, "name").to_owned(),
    )
}
