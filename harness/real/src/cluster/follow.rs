//! A watch that survives disconnects, and tells when it is behind and when it has caught up.
//!
//! kube's own watcher resumes silently, so its reader cannot tell a quiet cluster from a lost one.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::api::{WatchEvent, WatchParams};
use serde_json::Value;

use super::client::{given, within};
use super::{Cluster, Error, Kind, Scope};

/// The server ends each watch after this long. One that outlasts it by much has lost its connection.
const WATCH_SECONDS: u32 = 60;
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const MAX_BACKOFF: Duration = Duration::from_secs(5);

/// What a watch tells. Objects are whole, but for their managedFields.
#[derive(Debug, Clone)]
pub enum WatchUpdate {
    /// An object is new, or has changed.
    Seen(Arc<Value>),
    /// An object is gone; this is how it was last seen.
    Gone(Arc<Value>),
    /// What has been told is up to date: after the first list, and after each interruption.
    Current,
    /// The watch failed, and will be tried again. Told for each attempt.
    Interrupted(Error),
}

/// Whether an object that a watch tells of is still there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    There,
    Gone,
}

impl Presence {
    pub fn exists(self) -> bool {
        self == Self::There
    }
}

struct Follower {
    cluster: Cluster,
    kind: Kind,
    scope: Scope,
    /// By namespace and name.
    known: BTreeMap<(String, String), Arc<Value>>,
    /// Where to resume; none when a list must come first.
    version: Option<String>,
    events: Option<BoxStream<'static, kube::Result<WatchEvent<Value>>>>,
    untold: VecDeque<WatchUpdate>,
    is_current: bool,
    pause: Duration,
}

impl Cluster {
    /// Every object in scope, and then every change, for ever. Dropping the stream ends the watch.
    ///
    /// After a disconnect the missed changes follow in order. If the server has forgotten them, their sum does:
    /// an object that was replaced meanwhile is `Gone`, then `Seen`.
    pub fn follow(&self, kind: Kind, scope: Scope) -> BoxStream<'static, WatchUpdate> {
        let (known, version, events, untold) = Default::default();
        let (cluster, pause) = (self.clone(), Duration::ZERO);
        let follower = Follower {
            cluster,
            kind,
            scope,
            known,
            version,
            events,
            untold,
            is_current: false,
            pause,
        };
        futures::stream::unfold(follower, |mut follower| async {
            Some((follower.next().await, follower))
        })
        .boxed()
    }
}

impl Follower {
    async fn next(&mut self) -> WatchUpdate {
        loop {
            if let Some(sighting) = self.untold.pop_front() {
                return sighting;
            }
            let Err(error) = self.advance().await else {
                continue;
            };
            self.events = None;
            self.pause = (self.pause * 2).clamp(FIRST_PAUSE, MAX_BACKOFF);
            // 410: the version is too old. 504: it is too new, as after a restore of the server's storage.
            if matches!(error.code(), Some(410 | 504)) && self.version.take().is_some() {
                continue;
            }
            self.is_current = false;
            return WatchUpdate::Interrupted(error);
        }
    }

    async fn advance(&mut self) -> Result<(), Error> {
        let Some(events) = &mut self.events else {
            return self.connect().await;
        };
        let event = tokio::time::timeout(SILENCE, events.next())
            .await
            .map_err(|_| Error::TimedOut(SILENCE))?;
        match event.transpose()? {
            None => (self.events, self.pause) = (None, FIRST_PAUSE),
            Some(WatchEvent::Error(status)) => return Err(kube::Error::Api(status).into()),
            Some(WatchEvent::Bookmark(bookmark)) => {
                self.version = Some(bookmark.metadata.resource_version)
            }
            Some(WatchEvent::Added(object) | WatchEvent::Modified(object)) => {
                self.version = given(metadata(&object, "resourceVersion"));
                self.see(self.kind.complete(object));
            }
            Some(WatchEvent::Deleted(object)) => {
                self.version = given(metadata(&object, "resourceVersion"));
                self.known.remove(&key(&object));
                self.untold
                    .push_back(WatchUpdate::Gone(Arc::new(self.kind.complete(object))));
            }
        }
        Ok(())
    }

    async fn connect(&mut self) -> Result<(), Error> {
        tokio::time::sleep(self.pause).await;
        let version = match self.version.clone() {
            Some(version) => version,
            None => self.relist().await?,
        };
        let parameters = WatchParams {
            label_selector: given(&self.scope.labels),
            field_selector: given(&self.scope.fields),
            ..WatchParams::default().timeout(WATCH_SECONDS)
        };
        let request = self
            .kind
            .request(&self.scope.namespace)?
            .watch(&parameters, &version)?;
        self.events = Some(
            within(self.cluster.client().request_events(request))
                .await?
                .boxed(),
        );
        if !std::mem::replace(&mut self.is_current, true) {
            self.untold.push_back(WatchUpdate::Current);
        }
        Ok(())
    }

    async fn relist(&mut self) -> Result<String, Error> {
        let (objects, version) = self.cluster.list_at(&self.kind, &self.scope).await?;
        let listed: BTreeMap<_, _> = objects
            .into_iter()
            .map(|object| (key(&object), object))
            .collect();
        let gone = self
            .known
            .extract_if(.., |key, _| !listed.contains_key(key));
        self.untold
            .extend(gone.map(|(_, object)| WatchUpdate::Gone(object)));
        listed.into_values().for_each(|object| self.see(object));
        Ok(self.version.insert(version).clone())
    }

    fn see(&mut self, object: Value) {
        let object = Arc::new(object);
        match self.known.insert(key(&object), object.clone()) {
            Some(old) if metadata(&old, "uid") != metadata(&object, "uid") => {
                self.untold.push_back(WatchUpdate::Gone(old))
            }
            Some(old)
                if metadata(&old, "resourceVersion") == metadata(&object, "resourceVersion") =>
            {
                return;
            }
            _ => {}
        }
        self.untold.push_back(WatchUpdate::Seen(object));
    }
}

/// A text field of an object's metadata; empty when it is not there.
pub fn metadata<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

/// Whether the object's deletion has begun.
pub(crate) fn is_terminating(object: &Value) -> bool {
    !metadata(object, "deletionTimestamp").is_empty()
}

fn key(object: &Value) -> (String, String) {
    (
        metadata(object, "namespace").to_owned(),
        metadata(object, "name").to_owned(),
    )
}
