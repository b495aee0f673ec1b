//! The watches of one cluster. Releases, workloads and pods are always watched; other kinds once they matter.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{items, kinds};
use futures::StreamExt;
use serde_json::Value;

use super::lock;
use super::seen::Watch;
use super::site::{POLL, Site};
use crate::cluster::{Error, Kind, Observed, Scope, WatchUpdate};
use crate::records::Record;

const ALWAYS: [(&str, &str); 5] = [
    ("v1", "Namespace"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "StatefulSet"),
];
const HELM_RECORD: &str = "helm.sh/release.v1";

pub(super) fn records(namespace: &str, labels: String) -> (Kind, Scope) {
    let fields = format!("type={HELM_RECORD}");
    (
        Kind::built_in("v1", "Secret"),
        Scope {
            namespace: namespace.into(),
            labels,
            fields,
        },
    )
}

impl Site {
    /// Each first list needs the one before: a release says what is secret in its objects, and those whose pods
    /// the timeline gets.
    pub async fn start_watching(self: &Arc<Self>) -> Result<(), Error> {
        self.seen(|seen| seen.begin(&Watch::Releases));
        tokio::spawn(self.clone().watch_releases());
        self.until_current(&Watch::Releases).await?;
        let always = ALWAYS.map(|(api_version, kind)| Kind::built_in(api_version, kind));
        let served = self
            .built_in_kinds(&self.seen(|seen| seen.wanted_kinds()))
            .await?;
        always
            .iter()
            .chain(&served)
            .for_each(|kind| _ = self.watch(kind));
        let begun: Vec<Watch> = lock(&self.watched).keys().cloned().collect();
        for watch in &begun {
            self.until_current(watch).await?;
        }
        self.seen(|seen| seen.begin(&Watch::Pods));
        tokio::spawn(self.clone().watch_pods());
        self.until_current(&Watch::Pods).await
    }

    /// Those of these kinds that Kubernetes itself defines. The others are found through their CRDs.
    async fn built_in_kinds(&self, wanted: &BTreeSet<Name>) -> Result<Vec<Kind>, Error> {
        let groups = self
            .cluster
            .call(self.cluster.client().list_api_groups())
            .await?
            .groups;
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

    async fn until_current(&self, watch: &Watch) -> Result<(), Error> {
        loop {
            match self.seen(|seen| (seen.is_current(watch), seen.outage())) {
                (true, _) => return Ok(()),
                (_, Some((error, lasted)))
                    if !error.is_passing() || lasted > self.shared.options.patience =>
                {
                    return Err(error);
                }
                _ => tokio::time::sleep(POLL).await,
            }
        }
    }

    /// Watches the objects of a kind, if that is not done yet, and waits for their first list.
    pub async fn watching(self: &Arc<Self>, kind: &Kind) -> Result<(), Error> {
        self.until_current(&self.watch(kind)).await
    }

    fn watch(self: &Arc<Self>, kind: &Kind) -> Watch {
        let watch = Watch::Objects(kind.kind.clone(), kind.group().into());
        if let std::collections::btree_map::Entry::Vacant(slot) =
            lock(&self.watched).entry(watch.clone())
        {
            slot.insert(kind.clone());
            self.seen(|seen| seen.begin(&watch));
            tokio::spawn(self.clone().watch_objects(watch.clone(), kind.clone()));
        }
        watch
    }

    async fn watch_objects(self: Arc<Self>, watch: Watch, kind: Kind) {
        let is_secret = kind == Kind::built_in("v1", "Secret");
        let fields = if is_secret {
            format!("type!={HELM_RECORD}")
        } else {
            String::new()
        };
        let (mut sightings, mut is_news) = (
            self.cluster.follow(
                kind.clone(),
                Scope {
                    fields,
                    ..Scope::default()
                },
            ),
            false,
        );
        while let Some(sighting) = sightings.next().await {
            match sighting {
                WatchUpdate::Seen(object) => {
                    if kind.kind == "CustomResourceDefinition" {
                        self.watch_if_wanted(&object);
                    }
                    self.seen(|seen| seen.saw_object(&kind, object, is_news));
                }
                WatchUpdate::Gone(object) => self.seen(|seen| seen.lost_object(&kind, &object)),
                WatchUpdate::Current => {
                    is_news = true;
                    self.seen(|seen| seen.caught_up(&watch));
                }
                WatchUpdate::Interrupted(error)
                    if error.code() == Some(404) && self.is_undefined(&kind).await =>
                {
                    break;
                }
                WatchUpdate::Interrupted(error) if error.code() == Some(404) && !is_news => {}
                WatchUpdate::Interrupted(error) => {
                    self.seen(|seen| seen.interrupted(&watch, error))
                }
            }
        }
        let mut watched = lock(&self.watched);
        watched.remove(&watch);
        self.seen(|seen| {
            seen.lost_kind(&kind);
            seen.caught_up(&watch);
        });
    }

    /// An API server that is starting does not know its CRDs yet, so "not found" alone proves nothing.
    async fn is_undefined(&self, kind: &Kind) -> bool {
        let definitions = Kind::built_in("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        self.cluster
            .get(
                &definitions,
                "",
                &format!("{}.{}", kind.plural, kind.group()),
            )
            .await
            == Ok(None)
    }

    fn watch_if_wanted(self: &Arc<Self>, definition: &Value) {
        let (spec, text) = (&definition["spec"], |value: &Value| {
            value.as_str().unwrap_or_default().to_owned()
        });
        let kind = text(&spec["names"]["kind"]);
        let mut conditions = items(&definition["status"]["conditions"]);
        let is_served = conditions
            .any(|condition| condition["type"] == "Established" && condition["status"] == "True");
        let served = items(&spec["versions"]).filter(|version| version["served"] == true);
        if let Some(version) = served.max_by_key(|version| version["storage"] == true)
            && is_served
            && self.seen(|seen| seen.wanted_kinds().iter().any(|wanted| **wanted == *kind))
        {
            let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
            let (plural, namespaced) = (
                text(&spec["names"]["plural"]),
                spec["scope"] == "Namespaced",
            );
            self.watch(&Kind {
                api_version,
                kind,
                plural,
                namespaced,
            });
        }
    }

    async fn watch_releases(self: Arc<Self>) {
        let (kind, scope) = records("", "owner=helm".into());
        let mut sightings = self.cluster.follow(kind, scope);
        while let Some(sighting) = sightings.next().await {
            match sighting {
                WatchUpdate::Seen(secret) => {
                    _ = Record::decode(&secret)
                        .map(|record| self.seen(|seen| seen.saw_record(&record)))
                }
                WatchUpdate::Gone(secret) => {
                    _ = Record::decode(&secret)
                        .map(|record| self.seen(|seen| seen.lost_record(&record)))
                }
                WatchUpdate::Current => self.seen(|seen| seen.caught_up(&Watch::Releases)),
                WatchUpdate::Interrupted(error) => {
                    self.seen(|seen| seen.interrupted(&Watch::Releases, error))
                }
            }
        }
    }

    async fn watch_pods(self: Arc<Self>) {
        let mut observations = self.cluster.watch_workloads();
        while let Some(observed) = observations.next().await {
            self.seen(|seen| match observed {
                Observed::Change(change) => seen.saw(change),
                Observed::Current => seen.caught_up(&Watch::Pods),
                Observed::Interrupted(error) => seen.interrupted(&Watch::Pods, error),
            });
        }
    }
}
