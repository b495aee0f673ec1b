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
use fleet_twin_model::{Digest, InputCompleteness, Name, Time};
use serde_json::Value;

use crate::management::ManagementCluster;
use crate::runtime::{ClusterEntry, Clusters, Runtime};

/// Invariant: only a kubeconfig that the run has seen or renewed is tracked, and only such a one can fail.
#[derive(Default)]
pub(super) struct Kubeconfigs {
    tracked: BTreeMap<ClusterId, Kubeconfig>,
    /// The clusters that have named each Secret in their spec.
    named_by: BTreeMap<ObjectKey, BTreeSet<ClusterId>>,
    /// Whether any Secret has had a default name.
    has_default_names: bool,
}

#[derive(Default)]
struct Kubeconfig {
    was_stored: bool,
    token: Option<Token>,
    /// Why the kubeconfig does not work.
    error: Option<Name>,
}

/// A token that a renewal has issued. It is in use for as long as the cluster points at the same content.
struct Token {
    location: Location,
    expires: Time,
}

/// Where a cluster's kubeconfig is.
#[derive(PartialEq, Eq)]
pub(super) struct Location {
    pub secret: ObjectKey,
    /// The key in the Secret's data. If it is empty, the first key is used.
    key: Name,
    /// The digest of the kubeconfig, if it is there.
    content: Option<Digest>,
}

impl Kubeconfigs {
    pub fn error(&self, runtime: &Runtime, cluster: ClusterId) -> Option<JobError> {
        let error = self.tracked.get(&cluster)?.error.clone()?;
        Some(match runtime.settings().completeness {
            InputCompleteness::Complete => JobError::Failed(error),
            InputCompleteness::Partial => JobError::Unknown(Unknown::new(
                UnknownKind::InputMissing,
                format!("a cluster's kubeconfig leaves the input: {error}"),
                "keep its Secret in the input, or leave it out before the change too",
            )),
        })
    }

    /// Returns the clusters whose kubeconfig the Secret may hold.
    pub fn on_secret_event(
        &mut self,
        clusters: &Clusters,
        secret: &ObjectKey,
    ) -> BTreeSet<ClusterId> {
        let mut readers = self.named_by.get(secret).cloned().unwrap_or_default();
        for cluster_type in [ClusterType::Sveltos, ClusterType::Capi] {
            if let Some(name) = secret.name.strip_suffix(default_suffix(cluster_type)) {
                self.has_default_names = true;
                readers.extend(clusters.find(&cluster_type.key(&secret.namespace, name)));
            }
        }
        readers
    }

    /// Finds out whether the kubeconfig works. If that has changed, returns the start or the end of an outage.
    pub fn check(
        &mut self,
        runtime: &mut Runtime,
        management: &ManagementCluster,
        cluster: ClusterId,
    ) -> Option<Change> {
        let entry = &runtime.clusters[cluster];
        let names_secret = entry
            .cached
            .as_ref()
            .is_some_and(|object| named_secret(&object.manifest).is_some());
        if !(names_secret || self.has_default_names || self.tracked.contains_key(&cluster)) {
            return None;
        }
        let Some(location) = Location::of(management, entry) else {
            self.tracked.remove(&cluster);
            return None;
        };
        if names_secret {
            self.named_by
                .entry(location.secret.clone())
                .or_default()
                .insert(cluster);
        }
        if location.content.is_some() {
            self.tracked.entry(cluster).or_default().was_stored = true;
        }
        let kubeconfig = self.tracked.get_mut(&cluster)?;
        if let Some(token) = &kubeconfig.token
            && token.location.key != location.key
        {
            runtime.note(
                "kubeconfigKeyName no longer names the renewed token, and the older one is taken not to have expired".into(),
            );
        }
        let error = kubeconfig.find_error(management, &location, runtime.now());
        if kubeconfig.error == error {
            return None;
        }
        let action = match &error {
            Some(error) => format!("has no working kubeconfig: {error}"),
            None => "has a working kubeconfig again".into(),
        };
        let key = runtime.clusters[cluster].key.clone();
        runtime.record_action(cluster, &key, action);
        kubeconfig.error = error;
        Some(Change::Fault {
            kind: FaultKind::Unreachable,
            active: kubeconfig.error.is_some(),
        })
    }

    /// Says that the kubeconfig which the cluster now points at holds a token that is good until `expires`.
    pub fn record_token(
        &mut self,
        management: &ManagementCluster,
        cluster: &ClusterEntry,
        expires: Time,
    ) {
        let token = Location::of(management, cluster).map(|location| Token { location, expires });
        self.tracked.entry(cluster.id()).or_default().token = token;
    }
}

impl Kubeconfig {
    fn find_error(
        &self,
        management: &ManagementCluster,
        location: &Location,
        now: Time,
    ) -> Option<Name> {
        if self.was_stored && location.content.is_none() {
            let error = if !management.contains(&location.secret) {
                format!("Failed to get secret {}: not found", location.secret.path())
            } else if location.key.is_empty() {
                "data section is empty".into()
            } else {
                format!("data section does not contain key: {}", location.key)
            };
            return Some(error.into());
        }
        let token = self.token.as_ref()?;
        let has_expired = token.location == *location && token.expires <= now;
        has_expired.then(|| "Unauthorized".into())
    }
}

impl Location {
    /// A cluster that Sveltos does not call has no location: one that is being deleted, or is in pull mode.
    pub fn of(management: &ManagementCluster, cluster: &ClusterEntry) -> Option<Self> {
        let stored = management.get(&cluster.key)?;
        let Resource::Cluster(object) = &stored.resource else {
            return None;
        };
        if stored.deleted.is_some() || object.pull_mode {
            return None;
        }
        let secret = named_secret(&object.manifest).unwrap_or_else(|| {
            let suffix = default_suffix(cluster.cluster_type());
            let name = format!("{}{suffix}", cluster.key.name);
            ObjectKey::new("", "Secret", &cluster.key.namespace, &name)
        });
        let key = non_empty(&object.manifest.body()["spec"]["kubeconfigKeyName"]);
        let data = management
            .get(&secret)
            .and_then(|stored| stored.object.manifest.body()["data"].as_object());
        let content = data.and_then(|data| match key {
            Some(key) => data.get(key),
            None => data.values().next(),
        });
        Some(Self {
            secret,
            key: key.unwrap_or_default().into(),
            content: content.map(Digest::of),
        })
    }
}

/// The text after a cluster's name in the name of its Secret, unless the cluster names one.
fn default_suffix(cluster_type: ClusterType) -> &'static str {
    match cluster_type {
        ClusterType::Sveltos => "-sveltos-kubeconfig",
        ClusterType::Capi => "-kubeconfig",
    }
}

fn non_empty(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The Secret in `kubeconfigName`, or in the older `kubeconfigSecretRef`.
fn named_secret(cluster: &Manifest) -> Option<ObjectKey> {
    let spec = &cluster.body()["spec"];
    let own_namespace = &*cluster.key().namespace;
    if let Some(name) = non_empty(&spec["kubeconfigName"]) {
        return Some(ObjectKey::new("", "Secret", own_namespace, name));
    }
    let reference = &spec["kubeconfigSecretRef"];
    let namespace = non_empty(&reference["namespace"]).unwrap_or(own_namespace);
    let name = non_empty(&reference["name"])?;
    Some(ObjectKey::new("", "Secret", namespace, name))
}
