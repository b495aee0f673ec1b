//! The watches of one cluster during a run.
//!
//! A kind is watched if the scenario names it or Sveltos says it deploys it, from the moment that it is served.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::mpsc::Sender;

use fleet_twin_model::api::{ExportedSummary, Hidden, ReleaseKey, items, kinds};
use fleet_twin_model::event::{Change, ClusterId, ClusterRef};
use fleet_twin_run::observed::Needs;
use futures::{Stream, StreamExt};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::objects::{Objects, Telling};
use crate::cluster::{Cluster, Error, Kind, Observed, Presence, Scope, WatchUpdate, metadata};
use crate::records::{History, Record, release_of};
use crate::sveltos::{path, text};

const ALWAYS: [&str; 7] = [
    "ConfigMap",
    "CustomResourceDefinition",
    "DaemonSet",
    "Deployment",
    "Namespace",
    "Secret",
    "StatefulSet",
];
/// What Sveltos keeps in the management cluster, beside its users' objects.
const SVELTOS: [&str; 7] = [
    "Cluster",
    "ClusterConfiguration",
    "ClusterProfile",
    "ClusterReport",
    "ClusterSummary",
    "Profile",
    "SveltosCluster",
];
/// The timeline has pods and nodes in a form of their own. The rest never stand still, or can hold a Secret's data.
const NEVER: [&str; 7] = [
    "ConfigurationBundle",
    "Event",
    "EventReport",
    "HealthCheckReport",
    "Lease",
    "Node",
    "Pod",
];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    Workloads,
    Objects(Kind),
}

pub(super) enum Message {
    Workloads(ClusterId, Observed),
    Objects(ClusterId, Kind, WatchUpdate),
}

pub(super) struct Observer {
    pub handle: ClusterRef,
    pub cluster: Cluster,
    pub objects: Objects,
    /// Why a watch failed last.
    pub trouble: Option<Error>,
    needs: Arc<Needs>,
    releases: BTreeMap<ReleaseKey, History>,
    served: BTreeSet<Kind>,
    /// The kinds that summaries say are deployed.
    deployed: BTreeSet<String>,
    watches: BTreeMap<Topic, JoinHandle<()>>,
    behind: BTreeSet<Topic>,
    /// The first watches, until they have listed what was there before the run.
    unlisted: BTreeSet<Topic>,
    runtime: Handle,
    outbox: Sender<Message>,
}

impl Observer {
    pub fn start(
        handle: ClusterRef,
        cluster: Cluster,
        needs: Arc<Needs>,
        runtime: Handle,
        outbox: Sender<Message>,
    ) -> Result<Self, Error> {
        let served = runtime.block_on(cluster.kinds())?.into_iter().collect();
        let (objects, trouble, releases, deployed, watches, behind, unlisted) = Default::default();
        let mut observer = Self {
            handle,
            cluster,
            objects,
            trouble,
            needs,
            releases,
            served,
            deployed,
            watches,
            behind,
            unlisted,
            runtime,
            outbox,
        };
        let id = observer.handle.id;
        if id != ClusterId::MANAGEMENT {
            observer.spawn(
                Topic::Workloads,
                observer
                    .cluster
                    .watch_workloads()
                    .map(move |seen| Message::Workloads(id, seen)),
            );
        }
        observer.watch_what_is_wanted();
        observer.unlisted = observer.behind.clone();
        Ok(observer)
    }

    pub fn is_current(&self) -> bool {
        self.behind.is_empty() && self.objects.has_seen_all_writes()
    }

    /// Whether a write of this object will be seen.
    pub fn follows(&self, object: &Value) -> bool {
        self.wants(text(&object["kind"]))
    }

    /// Takes the kinds that a summary lists, as `Kind.version.group`.
    pub fn learn(&mut self, summary: &Value) {
        let names = ExportedSummary::new(summary).deployed_kinds();
        let before = self.deployed.len();
        self.deployed.extend(
            names
                .filter_map(|name| name.split('.').next())
                .map(str::to_owned),
        );
        if self.deployed.len() > before {
            self.watch_what_is_wanted();
        }
    }

    /// Takes news of a watch itself. None means that it is up to date.
    pub fn track(&mut self, topic: Topic, trouble: Option<Error>) {
        match (trouble, &topic) {
            // Its CRD is gone, or it is a kind that can only be created.
            (Some(error), Topic::Objects(kind)) if matches!(error.code(), Some(404 | 405)) => {
                self.served.remove(kind);
                self.watches
                    .remove(&topic)
                    .iter()
                    .for_each(JoinHandle::abort);
            }
            (Some(error), _) => {
                self.trouble = Some(error);
                return self
                    .behind
                    .extend(self.watches.contains_key(&topic).then_some(topic));
            }
            (None, _) => {}
        }
        self.behind.remove(&topic);
        self.unlisted.remove(&topic);
    }

    /// The timeline gets Sveltos's own objects, what it deploys, and whatever a step or a check may mean.
    pub fn fold(
        &mut self,
        kind: Kind,
        object: &Value,
        presence: Presence,
        is_sveltos: bool,
        hidden: &Hidden,
    ) -> Result<Vec<Change>, String> {
        let is_managed = self.handle.id != ClusterId::MANAGEMENT;
        let is_record = kind.kind == "Secret" && object["type"] == "helm.sh/release.v1";
        if kind.kind == "CustomResourceDefinition" && presence.exists() {
            self.define(object);
        }
        let is_wanted = is_sveltos || {
            let is_named = self.needs.text.contains(metadata(object, "name"))
                || self.needs.whole_kinds.contains(&*kind.kind);
            is_named
                || (is_managed && (kinds::is_workload(&kind.kind) || release_of(object).is_some()))
        };
        let is_news = !self.unlisted.contains(&Topic::Objects(kind));
        let changes = self.objects.fold(
            object,
            &Telling {
                exists: presence.exists(),
                is_news,
                is_wanted: is_wanted && !is_record,
                hidden,
            },
        );
        if !(is_record && is_managed) {
            return Ok(changes);
        }
        let unreadable = || {
            format!(
                "{}: Helm's record {} cannot be read",
                self.handle.name,
                path(object)
            )
        };
        let record = Record::decode(object).ok_or_else(unreadable)?;
        let history = self.releases.entry(record.release.clone()).or_default();
        let ended = if presence.exists() {
            history.saw(&record)
        } else {
            history.lost(record.revision)
        };
        let newest = history.announce(&record.release, |record| record.to_revision(hidden.clone()));
        Ok(newest
            .into_iter()
            .chain(ended.filter(|_| is_news))
            .collect())
    }

    fn define(&mut self, definition: &Value) {
        let spec = &definition["spec"];
        let is_established = items(&definition["status"]["conditions"])
            .any(|it| it["type"] == "Established" && it["status"] == "True");
        let (group, kind) = (text(&spec["group"]), text(&spec["names"]["kind"]));
        let is_known = self
            .served
            .iter()
            .any(|known| (known.group(), &*known.kind) == (group, kind));
        if let Some(version) = items(&spec["versions"])
            .find(|version| version["served"] == true && is_established && !is_known)
        {
            self.served.insert(Kind {
                api_version: format!("{group}/{}", text(&version["name"])),
                kind: kind.into(),
                plural: text(&spec["names"]["plural"]).into(),
                namespaced: spec["scope"] == "Namespaced",
            });
            self.watch_what_is_wanted();
        }
    }

    fn wants(&self, kind: &str) -> bool {
        let is_own = self.handle.id == ClusterId::MANAGEMENT && SVELTOS.contains(&kind);
        !NEVER.contains(&kind)
            && (is_own
                || ALWAYS.contains(&kind)
                || self.deployed.contains(kind)
                || self.needs.text.contains(kind))
    }

    fn watch_what_is_wanted(&mut self) {
        let is_new = |kind: &&Kind| {
            self.wants(&kind.kind) && !self.watches.contains_key(&Topic::Objects((*kind).clone()))
        };
        for kind in self
            .served
            .iter()
            .filter(is_new)
            .cloned()
            .collect::<Vec<_>>()
        {
            let (id, sightings) = (
                self.handle.id,
                self.cluster.follow(kind.clone(), Scope::default()),
            );
            self.spawn(
                Topic::Objects(kind.clone()),
                sightings.map(move |seen| Message::Objects(id, kind.clone(), seen)),
            );
        }
    }

    fn spawn(
        &mut self,
        topic: Topic,
        mut messages: impl Stream<Item = Message> + Send + Unpin + 'static,
    ) {
        let outbox = self.outbox.clone();
        let task = self.runtime.spawn(async move {
            while messages
                .next()
                .await
                .is_some_and(|next| outbox.send(next).is_ok())
            {}
        });
        self.behind.insert(topic.clone());
        self.watches.insert(topic, task);
    }
}
