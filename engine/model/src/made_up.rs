//! Clusters for an input that lacks them, made up from its selectors.
//!
//! A selector that is edited may lose clusters which its own made-up cluster does not stand for, as
//! when `env in (a,b)` loses `b`. Such an edit gets one more cluster, which only one version selects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use crate::api::keys::MADE_UP;
use crate::api::{ClusterType, Labels, Manifest, ObjectKey, Profile, Selector, kinds, written};
use crate::{Distro, Name};

/// The name of every stand-in that no `clusterRefs` entry names.
pub const STAND_IN: &str = "stand-in-cluster";

/// The value of a label that must exist, but must not have any value that a selector lists.
const UNLISTED_VALUE: &str = "other";
/// This length leaves room for a number within the 63 characters of a label.
const MAX_NAME_LENGTH: usize = 56;
/// The maximum number of clusters that are made up to fill one set.
const MAX_REPLICAS: u64 = 100;

/// The namespace and the labels of each cluster to make up.
type Wanted = BTreeSet<(Name, Labels)>;

/// Makes up one cluster with the fewest labels that the profile matches, so that its content can be rendered.
///
/// A reference without a namespace is looked up in the cluster's namespace. So the cluster is put in the namespace
/// of the first of `objects` that such a reference names.
pub fn stand_in<'a>(
    profile: &Profile,
    objects: impl Iterator<Item = &'a Arc<ObjectKey>> + Clone,
) -> Arc<Manifest> {
    let choice = &profile.choice;
    let labels = choice.selector.minimal_labels();
    let named = choice.named.iter().find(|key| !key.name.is_empty());
    let key = match (&labels, named) {
        (None, Some(named)) => named.clone(),
        _ => {
            let referenced = profile
                .content_references()
                .iter()
                .filter(|reference| reference.uses_cluster_namespace())
                .find_map(|reference| objects.clone().find(|key| reference.may_name(key)))
                .filter(|key| choice.sees(key));
            let namespace = referenced.map_or(&profile.key.namespace, |key| &key.namespace);
            ClusterType::Sveltos.key(namespace, STAND_IN)
        }
    };
    let body = cluster_body(&key, &labels.unwrap_or_default());
    Manifest::generated(body, profile.at("clusterSelector"))
}

/// One cluster for each distinct selector and each entry of `clusterRefs`. `objects` may hold an old and a
/// new version of an object. No cluster has a key that `is_taken`.
pub fn clusters<'a>(
    objects: impl Iterator<Item = &'a Arc<Manifest>>,
    is_taken: impl Fn(&ObjectKey) -> bool,
) -> Vec<Arc<Manifest>> {
    let mut versions: BTreeMap<(&ObjectKey, &str), Vec<Selector>> = BTreeMap::new();
    let mut named: BTreeMap<ObjectKey, Labels> = BTreeMap::new();
    for object in objects.filter(|object| object.key().group.ends_with("projectsveltos.io")) {
        for (place, selector) in written::selectors(object) {
            versions
                .entry((object.key(), place))
                .or_default()
                .push(selector);
        }
        for key in written::cluster_refs(object) {
            if !key.name.is_empty() && !is_taken(&key) {
                named.insert(key, Labels::new());
            }
        }
    }
    let mut wanted = Wanted::new();
    for ((key, _), selectors) in &versions {
        let namespace = namespace_or_default(&key.namespace);
        for own in selectors {
            let Some(labels) = own.minimal_labels() else {
                continue;
            };
            for other in selectors {
                if let Some(distinguishing) = distinguishing_labels(&labels, own, other) {
                    wanted.insert((namespace.clone(), distinguishing));
                }
            }
            wanted.insert((namespace.clone(), labels));
        }
    }
    manifests(named, wanted, is_taken)
}

/// Clusters that match one of the `touched` objects and one of the `others` at once, for each pair that can
/// overlap, and for each touched object one that matches as many others as it can.
pub fn overlaps(
    touched: &[&Arc<Manifest>],
    others: &[&Arc<Manifest>],
    is_taken: impl Fn(&ObjectKey) -> bool,
) -> Vec<Arc<Manifest>> {
    let choice = |object: &&Arc<Manifest>| {
        let selector = written::cluster_selector(object);
        (!selector.is_empty()).then(|| (object.key().namespace.clone(), selector))
    };
    let others: Vec<(Name, Selector)> = others.iter().filter_map(choice).collect();
    let mut wanted = Wanted::new();
    for (own_namespace, own) in touched.iter().filter_map(choice) {
        // This selector gains the requirements of every other one that it can be combined with.
        let mut narrowest = own.clone();
        for (other_namespace, other) in &others {
            let namespace = match (&*own_namespace, &**other_namespace) {
                ("", "") => "default",
                ("", namespace) | (namespace, "") => namespace,
                (ours, theirs) if ours == theirs => ours,
                _ => continue,
            };
            let Some(labels) = own.and(other).minimal_labels() else {
                continue;
            };
            let is_already_covered = namespace == "default"
                && own
                    .minimal_labels()
                    .is_some_and(|alone| other.matches(&alone));
            if !is_already_covered {
                wanted.insert((Name::from(namespace), labels));
            }
            let combined = narrowest.and(other);
            if combined.minimal_labels().is_some() {
                narrowest = combined;
            }
        }
        if let Some(labels) = narrowest.minimal_labels()
            && own.minimal_labels().as_ref() != Some(&labels)
        {
            wanted.insert((namespace_or_default(&own_namespace), labels));
        }
    }
    manifests(BTreeMap::new(), wanted, is_taken)
}

/// Clusters that show more of the `touched` objects than one cluster for each selector does: one for each value
/// that a selector lists, and for a set as many as it may choose.
pub fn extra_clusters(
    touched: &[&Arc<Manifest>],
    is_taken: impl Fn(&ObjectKey) -> bool,
) -> Vec<Arc<Manifest>> {
    let mut wanted = Wanted::new();
    for object in touched {
        let selector = written::cluster_selector(object);
        let Some(first) = selector.minimal_labels() else {
            continue;
        };
        let namespace = namespace_or_default(&object.key().namespace);
        for (key, listed) in selector.listed_values() {
            for labels in variations(&first, key, &listed) {
                if labels != first && selector.matches(&labels) {
                    wanted.insert((namespace.clone(), labels));
                }
            }
        }
        let replicas = object.body()["spec"]["maxReplicas"]
            .as_u64()
            .unwrap_or_default();
        for copy in 1..replicas.min(MAX_REPLICAS) {
            let mut labels = first.clone();
            labels.insert("copy".into(), copy.to_string().into());
            wanted.insert((namespace.clone(), labels));
        }
    }
    manifests(BTreeMap::new(), wanted, is_taken)
}

fn namespace_or_default(namespace: &Name) -> Name {
    if namespace.is_empty() {
        "default".into()
    } else {
        namespace.clone()
    }
}

/// The manifests of `clusters`, and of one more for each entry of `wanted`, named after its labels.
fn manifests(
    mut clusters: BTreeMap<ObjectKey, Labels>,
    wanted: Wanted,
    is_taken: impl Fn(&ObjectKey) -> bool,
) -> Vec<Arc<Manifest>> {
    for (namespace, labels) in wanted {
        let name = name_for(&labels);
        let mut key = ClusterType::Sveltos.key(&namespace, &name);
        let mut number = 1;
        while clusters.contains_key(&key) || is_taken(&key) {
            number += 1;
            key.name = format!("{name}-{number}").into();
        }
        clusters.insert(key, labels);
    }
    let manifest = |(key, labels): (ObjectKey, Labels)| {
        let mut body = cluster_body(&key, &labels);
        body["metadata"]["annotations"] = json!({MADE_UP: "true"});
        if key.group == kinds::LIB_GROUP {
            body["status"] =
                json!({"ready": true, "version": Distro::Generic.kubernetes_version()});
        }
        Manifest::generated(body, Origin::generated("a made-up cluster"))
    };
    clusters.into_iter().map(manifest).collect()
}

fn cluster_body(key: &ObjectKey, labels: &Labels) -> Value {
    json!({
        "apiVersion": format!("{}/v1beta1", key.group),
        "kind": key.kind,
        "metadata": {"name": key.name, "namespace": key.namespace, "labels": labels},
    })
}

/// The labels with `key` absent, with each `listed` value, and with one value that is not listed.
fn variations(labels: &Labels, key: &Name, listed: &[&str]) -> Vec<Labels> {
    let mut unlisted = UNLISTED_VALUE.to_owned();
    while listed.contains(&unlisted.as_str()) {
        unlisted.push('x');
    }
    let mut without = labels.clone();
    without.remove(key);
    let mut variations = vec![without];
    for value in listed.iter().copied().chain([unlisted.as_str()]) {
        let mut with = labels.clone();
        with.insert(key.clone(), value.into());
        variations.push(with);
    }
    variations
}

/// If both selectors match `labels`, finds a variation of them that only `own` matches.
fn distinguishing_labels(labels: &Labels, own: &Selector, other: &Selector) -> Option<Labels> {
    if !other.matches(labels) {
        return None;
    }
    let ours = own.listed_values();
    other.listed_values().into_iter().find_map(|(key, theirs)| {
        let mut listed = ours.get(key).cloned().unwrap_or_default();
        listed.extend(theirs);
        variations(labels, key, &listed)
            .into_iter()
            .find(|labels| own.matches(labels) && !other.matches(labels))
    })
}

fn name_for(labels: &Labels) -> String {
    let words = labels
        .iter()
        .flat_map(|(key, value)| [key.rsplit('/').next().unwrap_or_default(), value]);
    let words = words.flat_map(|word| word.split(|c: char| !c.is_ascii_alphanumeric()));
    let name = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-")
        .to_ascii_lowercase();
    match name[..name.len().min(MAX_NAME_LENGTH)].trim_end_matches('-') {
        "" => "no-labels".into(),
        name => name.into(),
    }
}
