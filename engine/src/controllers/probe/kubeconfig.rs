//! The kubeconfig by which Sveltos reaches a cluster.
//!
//! Inputs seldom hold it, so it is taken to work. It stops working only when the run takes away a Secret or a key
//! that was there, or lets a token expire that the run has issued. Every call to the cluster then fails.
//!
//! Mirrors libsveltos's `lib/clusterproxy/clusterproxy.go`.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::api::{ClusterType, Manifest, ObjectKey, Resource};
use fleet_twin_model::event::{Change, ClusterId, FaultKind, Unknown, UnknownKind};
use fleet_twin_model::job::JobError;
use fleet_twin_model::{Digest, Name, Time, World};
use serde_json::Value;

use crate::addon::AddonRequest;
use crate::controllers::{Controllers, State};
use crate::runtime::Runtime;

/// What follows a cluster's name in the name of its Secret, unless it names one.
const SUFFIXES: [(ClusterType, &str); 2] = [
    (ClusterType::Sveltos, "-sveltos-kubeconfig"),
    (ClusterType::Capi, "-kubeconfig"),
];

#[derive(Default)]
pub(super) struct Kubeconfigs {
    /// Only those that the run has seen or renewed.
    known: BTreeMap<ClusterId, Kubeconfig>,
    /// The clusters that have named each Secret.
    named: BTreeMap<ObjectKey, BTreeSet<ClusterId>>,
    /// Whether any Secret has had a default name.
    has_default_names: bool,
}

#[derive(Default)]
struct Kubeconfig {
    was_stored: bool,
    token: Option<Token>,
    /// Why it does not work.
    defect: Option<Name>,
}

/// A token that a renewal has issued. It is in use for as long as the cluster points at the same content.
struct Token {
    place: Place,
    expires: Time,
}

/// Where a cluster's kubeconfig is.
#[derive(PartialEq, Eq)]
pub(super) struct Place {
    pub secret: ObjectKey,
    /// Empty for any.
    key: Name,
    /// None if it is not there.
    content: Option<Digest>,
}

impl State<'_> {
    pub(in crate::controllers) fn kubeconfig_delivered(&mut self, key: &ObjectKey) {
        if !key.is_secret() {
            return;
        }
        let kubeconfigs = &mut self.controllers.probes.kubeconfigs;
        let mut readers = kubeconfigs.named.get(key).cloned().unwrap_or_default();
        for (cluster_type, suffix) in SUFFIXES {
            if let Some(name) = key.name.strip_suffix(suffix) {
                kubeconfigs.has_default_names = true;
                readers.extend(
                    self.runtime
                        .clusters
                        .find(&cluster_type.key(&key.namespace, name)),
                );
            }
        }
        readers
            .into_iter()
            .for_each(|cluster| self.review_kubeconfig(cluster));
    }

    /// None for a cluster that Sveltos does not call: one that is going, or is in pull mode.
    pub(super) fn kubeconfig_place(&self, id: ClusterId) -> Option<Place> {
        let (cluster, cluster_type) = (
            &self.runtime.clusters[id].key,
            self.runtime.clusters[id].cluster_type(),
        );
        let stored = self
            .management
            .get(cluster)
            .filter(|stored| stored.deleted.is_none())?;
        let Resource::Cluster(object) = &stored.resource else {
            return None;
        };
        let (_, suffix) = SUFFIXES
            .into_iter()
            .find(|(own, _)| *own == cluster_type && !object.pull_mode)?;
        let default = || {
            ObjectKey::new(
                "",
                "Secret",
                &cluster.namespace,
                &format!("{}{suffix}", cluster.name),
            )
        };
        let secret = named_secret(&object.manifest).unwrap_or_else(default);
        let key = text(&object.manifest.body()["spec"]["kubeconfigKeyName"]);
        let data = self
            .management
            .get(&secret)
            .and_then(|it| it.object.manifest.body()["data"].as_object());
        let content: Option<&Value> =
            data.and_then(|data| key.map_or(data.values().next(), |key| data.get(key)));
        Some(Place {
            secret,
            key: key.unwrap_or_default().into(),
            content: content.map(Digest::of),
        })
    }

    /// Finds out whether the kubeconfig works. To the controllers a change of that is an outage, or its end.
    pub(super) fn review_kubeconfig(&mut self, cluster: ClusterId) {
        let (kubeconfigs, slot) = (
            &self.controllers.probes.kubeconfigs,
            &self.runtime.clusters[cluster],
        );
        let names_one = slot
            .cached
            .as_ref()
            .is_some_and(|it| named_secret(&it.manifest).is_some());
        if !(names_one || kubeconfigs.has_default_names || kubeconfigs.known.contains_key(&cluster))
        {
            return;
        }
        let (place, now) = (self.kubeconfig_place(cluster), self.runtime.now());
        let has_secret = place
            .as_ref()
            .is_some_and(|place| self.management.contains(&place.secret));
        let kubeconfigs = &mut self.controllers.probes.kubeconfigs;
        let Some(place) = place else {
            kubeconfigs.known.remove(&cluster);
            return;
        };
        if names_one {
            kubeconfigs
                .named
                .entry(place.secret.clone())
                .or_default()
                .insert(cluster);
        }
        if place.content.is_some() {
            kubeconfigs.known.entry(cluster).or_default().was_stored = true;
        }
        let Some(kubeconfig) = kubeconfigs.known.get_mut(&cluster) else {
            return;
        };
        let defect = kubeconfig.find_defect(&place, has_secret, now);
        let is_reverted = kubeconfig
            .token
            .as_ref()
            .is_some_and(|token| token.place.key != place.key);
        let has_changed = std::mem::replace(&mut kubeconfig.defect, defect.clone()) != defect;
        if is_reverted {
            self.runtime.note("kubeconfigKeyName no longer names the renewed token, and the older one is taken not to have expired".into());
        }
        if has_changed {
            let action = defect
                .as_ref()
                .map_or("has a working kubeconfig again".into(), |defect| {
                    format!("has no working kubeconfig: {defect}")
                });
            self.runtime.record_action(
                cluster,
                &self.runtime.clusters[cluster].key.clone(),
                action,
            );
            let outage = Change::Fault {
                kind: FaultKind::Unreachable,
                active: defect.is_some(),
            };
            self.controllers_observe(cluster, &outage);
            self.addon_requests
                .push(AddonRequest::ConnectionChanged(cluster));
        }
    }

    /// The kubeconfig that the cluster points at now holds a token that is good until `expires`.
    pub(super) fn record_token(&mut self, cluster: ClusterId, expires: Time) {
        let token = self
            .kubeconfig_place(cluster)
            .map(|place| Token { place, expires });
        self.controllers
            .probes
            .kubeconfigs
            .known
            .entry(cluster)
            .or_default()
            .token = token;
    }
}

impl Kubeconfig {
    fn find_defect(&self, place: &Place, has_secret: bool, now: Time) -> Option<Name> {
        let is_missing = self.was_stored && place.content.is_none();
        let defect = match &self.token {
            _ if is_missing && !has_secret => {
                format!("Failed to get secret {}: not found", place.secret.path())
            }
            _ if is_missing && place.key.is_empty() => "data section is empty".into(),
            _ if is_missing => format!("data section does not contain key: {}", place.key),
            Some(token) if token.place == *place && token.expires <= now => "Unauthorized".into(),
            _ => return None,
        };
        Some(defect.into())
    }
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The Secret in `kubeconfigName`, or in the older `kubeconfigSecretRef`.
fn named_secret(cluster: &Manifest) -> Option<ObjectKey> {
    let (spec, own) = (&cluster.body()["spec"], &*cluster.key().namespace);
    let older = &spec["kubeconfigSecretRef"];
    let (namespace, name) = match text(&spec["kubeconfigName"]) {
        Some(name) => (own, name),
        None => (
            text(&older["namespace"]).unwrap_or(own),
            text(&older["name"])?,
        ),
    };
    Some(ObjectKey::new("", "Secret", namespace, name))
}

impl Controllers {
    /// Why Sveltos cannot call the cluster at all.
    pub fn lockout(&self, runtime: &Runtime, cluster: ClusterId) -> Option<JobError> {
        let defect = self
            .probes
            .kubeconfigs
            .known
            .get(&cluster)?
            .defect
            .clone()?;
        Some(match runtime.settings().world {
            World::Closed => JobError::Failed(defect),
            World::Open => JobError::Unknown(Unknown::new(
                UnknownKind::InputMissing,
                format!("a cluster's kubeconfig leaves the input: {defect}"),
                "keep its Secret in the input, or leave it out before the change too",
            )),
        })
    }
}
