//! What a manifest says about clusters and other objects, read without running anything.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::keys::PROFILE_PAUSED;
use fleet_twin_model::api::{
    ClusterType, Declared, Labels, Manifest, ObjectKey, ReleaseKey, Selector, SourceRef, items,
    kinds, text,
};
use fleet_twin_model::event::ClusterId;
use fleet_twin_timeline::view::Fleet;
use serde_json::Value;

use super::pattern::{fits, of_template};

/// A mention of another object. Templates in it have become patterns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Reference {
    pub kind: String,
    namespace: String,
    pub name: String,
    /// Within a source.
    pub path: String,
    pub optional: bool,
}

/// One version of a profile.
pub(super) struct Profile {
    pub manifest: Arc<Manifest>,
    pub references: Vec<Reference>,
    pub is_templated: bool,
    selector: Selector,
    named: Vec<ObjectKey>,
}

/// By the name that the timeline uses.
pub(super) type Profiles = BTreeMap<Name, Profile>;

pub(super) fn is_profile(key: &ObjectKey) -> bool {
    Declared::is_profile(key)
}

pub(super) fn is_set(key: &ObjectKey) -> bool {
    key.group == kinds::LIB_GROUP && matches!(&*key.kind, "ClusterSet" | "Set")
}

pub(super) fn is_cluster(key: &ObjectKey) -> bool {
    ClusterType::of(key).is_some()
}

/// Whether a controller acts on the object itself, whoever refers to it.
pub(super) fn is_for_sveltos(key: &ObjectKey) -> bool {
    key.group.ends_with("projectsveltos.io")
        || is_cluster(key)
        || fleet_twin_frontends::for_object(key).is_some()
}

/// The clusters of `clusterRefs`.
pub(super) fn named_clusters(manifest: &Manifest) -> impl Iterator<Item = ObjectKey> {
    items(&manifest.body()["spec"]["clusterRefs"]).map(|entry| {
        let own = &*manifest.key().namespace;
        let cluster_type = if entry["kind"] == "SveltosCluster" {
            ClusterType::Sveltos
        } else {
            ClusterType::Capi
        };
        cluster_type.key(
            if own.is_empty() {
                text(&entry["namespace"])
            } else {
                own
            },
            text(&entry["name"]),
        )
    })
}

/// Every object that a part of a spec mentions.
pub(super) fn references(part: &Value) -> Vec<Reference> {
    let reference = |kind: &str, namespace: &str, name: &str, path: &str, optional| Reference {
        kind: kind.into(),
        namespace: of_template(namespace),
        name: of_template(name),
        path: path.into(),
        optional,
    };
    let (mut pending, mut found) = (vec![(part, false)], Vec::new());
    while let Some((value, optional)) = pending.pop() {
        let optional = optional || value["optional"] == true;
        if let (Some(kind), Some(name)) = (value["kind"].as_str(), value["name"].as_str()) {
            found.push(reference(
                kind,
                text(&value["namespace"]),
                name,
                text(&value["path"]),
                optional,
            ));
        }
        if let Some((SourceRef::Flux(key), path)) =
            SourceRef::from_chart_url(text(&value["repositoryURL"]))
        {
            found.push(reference(&key.kind, &key.namespace, &key.name, path, false));
        }
        let sets = items(&value["setRefs"])
            .flat_map(|name| ["ClusterSet", "Set"].map(|kind| (kind, text(name))));
        found.extend(sets.map(|(kind, name)| reference(kind, "", name, "", false)));
        let fields = value.as_object().into_iter().flatten();
        let fields = fields.filter(|(key, _)| !matches!(key.as_str(), "clusterRefs" | "target"));
        pending.extend(
            fields
                .map(|(_, field)| field)
                .chain(items(value))
                .map(|inner| (inner, optional)),
        );
    }
    found
}

impl Reference {
    /// An object in `default` may have been written without a namespace, for a tool to fill in.
    pub fn may_mean(&self, key: &ObjectKey) -> bool {
        let anywhere = self.namespace.is_empty() || matches!(&*key.namespace, "" | "default");
        key.kind == *self.kind
            && fits(&self.name, &key.name)
            && (anywhere || fits(&self.namespace, &key.namespace))
    }

    /// The folders of its path that come before the first template.
    pub fn literal_path(&self) -> PathBuf {
        self.path
            .split('/')
            .take_while(|part| !part.contains("{{"))
            .collect()
    }

    pub fn source(&self) -> Option<SourceRef> {
        SourceRef::flux(&self.kind, &self.namespace, &self.name)
    }
}

/// The profiles of the management cluster, those that other profiles deployed included.
pub(super) fn profiles(fleet: &Fleet) -> Profiles {
    let stored = fleet.cluster(ClusterId::MANAGEMENT).into_iter();
    let stored = stored.flat_map(|view| {
        view.objects_of("ClusterProfile")
            .chain(view.objects_of("Profile"))
    });
    let manifests = stored
        .map(|object| &object.manifest)
        .filter(|manifest| is_profile(manifest.key()));
    manifests
        .map(|manifest| (manifest.key().path().into(), Profile::new(manifest)))
        .collect()
}

impl Profile {
    pub fn new(manifest: &Arc<Manifest>) -> Self {
        let spec = &manifest.body()["spec"];
        let mut references = references(spec);
        if !manifest.key().namespace.is_empty() {
            references
                .iter_mut()
                .for_each(|reference| reference.namespace.clear());
        }
        Self {
            manifest: manifest.clone(),
            references,
            is_templated: spec.to_string().contains("{{"),
            selector: Selector::written(&spec["clusterSelector"]),
            named: named_clusters(manifest).collect(),
        }
    }

    pub fn spec(&self) -> &Value {
        &self.manifest.body()["spec"]
    }

    pub fn refers_to(&self, key: &ObjectKey) -> bool {
        self.references
            .iter()
            .any(|reference| reference.may_mean(key))
    }

    /// Whether it asks for the cluster by itself, sets and dependents aside.
    pub fn selects(&self, cluster: &str, labels: &Labels) -> bool {
        let own = &self.manifest.key().namespace;
        let sees = own.is_empty() || cluster.split('/').next() == Some(own);
        (sees && self.selector.matches(labels))
            || self.named.iter().any(|key| key.path() == cluster)
    }

    pub fn is_dry_run(&self) -> bool {
        self.spec()["syncMode"] == "DryRun"
    }

    pub fn is_one_time(&self) -> bool {
        self.spec()["syncMode"] == "OneTime"
    }

    pub fn is_paused(&self) -> bool {
        self.manifest.annotation(PROFILE_PAUSED).is_some()
    }

    pub fn leaves_policies(&self) -> bool {
        self.spec()["stopMatchingBehavior"] == "LeavePolicies"
    }

    fn content(&self) -> impl Iterator<Item = &Value> {
        items(&self.spec()["policyRefs"]).chain(items(&self.spec()["kustomizationRefs"]))
    }

    pub fn deploys_locally(&self) -> bool {
        self.content()
            .any(|entry| entry["deploymentType"] == "Local")
    }

    /// The releases that it wants installed, as patterns of `namespace/name`.
    pub fn releases(&self) -> BTreeSet<String> {
        let charts = items(&self.spec()["helmCharts"])
            .filter(|chart| chart["helmChartAction"] != "Uninstall");
        let part = |value: &Value| of_template(text(value));
        charts
            .map(|chart| {
                format!(
                    "{}/{}",
                    part(&chart["releaseNamespace"]),
                    part(&chart["releaseName"])
                )
            })
            .collect()
    }

    /// The releases whose entry has the action Uninstall. A name may be a pattern.
    pub fn unwanted_releases(&self) -> BTreeSet<ReleaseKey> {
        let charts = items(&self.spec()["helmCharts"])
            .filter(|chart| chart["helmChartAction"] == "Uninstall");
        let part = |value: &Value| of_template(text(value));
        charts
            .map(|chart| {
                ReleaseKey::new(
                    &part(&chart["releaseNamespace"]),
                    &part(&chart["releaseName"]),
                )
            })
            .collect()
    }

    /// Whether it has an entry of policyRefs or kustomizationRefs that `next` lacks.
    pub fn loses_content(&self, next: Option<&Self>) -> bool {
        let same = |a: &Value, b: &Value| {
            ["kind", "namespace", "name", "path", "remoteURL"]
                .iter()
                .all(|field| a[field] == b[field])
        };
        self.content()
            .any(|entry| !next.is_some_and(|next| next.content().any(|other| same(entry, other))))
    }
}
