//! Clusters for an input that lacks them: one for each distinct selector.
//!
//! A selector that is edited may lose clusters which its own made-up cluster does not stand for, as
//! when `env in (a,b)` loses `b`. Such an edit gets one more cluster, which only one version selects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::keys::MADE_UP;
use fleet_twin_model::api::{
    ClusterType, Labels, Manifest, ObjectKey, Selector, items, kinds, text,
};
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use super::facts::named_clusters;

/// The value of a label that must exist, and be none of those that selectors list.
const OTHER: &str = "other";
/// Leaves room for a number within the 63 characters of a label.
const MAX_NAME_LENGTH: usize = 56;
/// The most clusters that are made up to fill one set.
const MAX_REPLICAS: u64 = 100;
const SELECTOR_FIELDS: [&str; 3] = [
    "clusterSelector",
    "sourceClusterSelector",
    "destinationClusterSelector",
];

/// For the objects of both states. None has a key that `is_taken`.
pub(super) fn clusters<'a>(
    objects: impl Iterator<Item = &'a Arc<Manifest>>,
    is_taken: impl Fn(&ObjectKey) -> bool,
) -> Vec<Arc<Manifest>> {
    let mut versions: BTreeMap<(&ObjectKey, &str), Vec<Selector>> = BTreeMap::new();
    let mut made: BTreeMap<ObjectKey, Labels> = BTreeMap::new();
    for object in objects.filter(|object| object.key().group.ends_with("projectsveltos.io")) {
        let spec = &object.body()["spec"];
        let stages =
            items(&spec["stages"]).map(|stage| (text(&stage["name"]), &stage["clusterSelector"]));
        for (place, written) in SELECTOR_FIELDS
            .map(|field| (field, &spec[field]))
            .into_iter()
            .chain(stages)
        {
            versions
                .entry((object.key(), place))
                .or_default()
                .push(Selector::written(written));
        }
        let named = named_clusters(object).filter(|key| !key.name.is_empty() && !is_taken(key));
        made.extend(named.map(|key| (key, Labels::new())));
    }
    let mut wanted = BTreeSet::new();
    for ((key, _), selectors) in &versions {
        let namespace = if key.namespace.is_empty() {
            "default"
        } else {
            &key.namespace
        };
        for (own, labels) in selectors
            .iter()
            .filter_map(|own| Some((own, own.witness()?)))
        {
            let apart = selectors
                .iter()
                .filter_map(|other| set_apart(&labels, own, other));
            wanted.extend(
                apart
                    .chain([labels.clone()])
                    .map(|labels| (namespace.into(), labels)),
            );
        }
    }
    named_and_selected(made, wanted, is_taken)
}

/// Clusters that match one of the `touched` objects and one of the `others` at once, for each pair that can
/// overlap, and for each touched object one that matches as many others as it can.
pub(super) fn overlaps(
    touched: &[&Arc<Manifest>],
    others: &[&Arc<Manifest>],
    is_taken: impl Fn(&ObjectKey) -> bool,
) -> Vec<Arc<Manifest>> {
    let choice = |object: &&Arc<Manifest>| {
        let selector = Selector::written(&object.body()["spec"]["clusterSelector"]);
        (!selector.is_empty()).then(|| (object.key().namespace.clone(), selector))
    };
    let others: Vec<(Name, Selector)> = others.iter().filter_map(choice).collect();
    let mut wanted = BTreeSet::new();
    for (own_namespace, own) in touched.iter().filter_map(choice) {
        let mut widest = own.clone();
        for (other_namespace, other) in &others {
            let namespace = match (&*own_namespace, &**other_namespace) {
                ("", "") => "default",
                ("", namespace) | (namespace, "") => namespace,
                (ours, theirs) if ours == theirs => ours,
                _ => continue,
            };
            let Some(labels) = own.and(other).witness() else {
                continue;
            };
            if !own.witness().is_some_and(|alone| other.matches(&alone)) || namespace != "default" {
                wanted.insert((Name::from(namespace), labels));
            }
            if widest.and(other).witness().is_some() {
                widest = widest.and(other);
            }
        }
        if widest.witness() != own.witness() {
            let namespace = if own_namespace.is_empty() {
                "default".into()
            } else {
                own_namespace
            };
            wanted.extend(widest.witness().map(|labels| (namespace, labels)));
        }
    }
    named_and_selected(BTreeMap::new(), wanted, is_taken)
}

/// Clusters that show more of the `touched` objects than one cluster for each selector does: one for each value
/// that a selector lists, and for a set as many as it may choose.
pub(super) fn more_of_each(
    touched: &[&Arc<Manifest>],
    is_taken: impl Fn(&ObjectKey) -> bool,
) -> Vec<Arc<Manifest>> {
    let mut wanted = BTreeSet::new();
    for object in touched {
        let spec = &object.body()["spec"];
        let selector = Selector::written(&spec["clusterSelector"]);
        let Some(first) = selector.witness() else {
            continue;
        };
        let namespace: Name = if object.key().namespace.is_empty() {
            "default".into()
        } else {
            object.key().namespace.clone()
        };
        for (key, expressions) in requirements(&selector) {
            let others = variations(&first, &key, expressions.iter()).into_iter();
            let matching = others.filter(|labels| *labels != first && selector.matches(labels));
            wanted.extend(matching.map(|labels| (namespace.clone(), labels)));
        }
        for copy in 1..spec["maxReplicas"]
            .as_u64()
            .unwrap_or_default()
            .min(MAX_REPLICAS)
        {
            let mut labels = first.clone();
            labels.insert("copy".into(), copy.to_string().into());
            wanted.insert((namespace.clone(), labels));
        }
    }
    named_and_selected(BTreeMap::new(), wanted, is_taken)
}

/// The clusters of `made`, and one more for each namespace and set of labels that is `wanted`.
fn named_and_selected(
    mut made: BTreeMap<ObjectKey, Labels>,
    wanted: BTreeSet<(Name, Labels)>,
    is_taken: impl Fn(&ObjectKey) -> bool,
) -> Vec<Arc<Manifest>> {
    for (namespace, labels) in wanted {
        let name = name_for(&labels);
        let names = (1..).map(|number| {
            if number == 1 {
                name.clone()
            } else {
                format!("{name}-{number}")
            }
        });
        let free = names
            .map(|name| ClusterType::Sveltos.key(&namespace, &name))
            .find(|key| !made.contains_key(key) && !is_taken(key));
        made.extend(free.map(|key| (key, labels)));
    }
    let manifest = |(key, labels): (ObjectKey, Labels)| {
        let metadata = json!({"name": key.name, "namespace": key.namespace, "labels": labels, "annotations": {MADE_UP: "true"}});
        let mut body = json!({"apiVersion": format!("{}/v1beta1", key.group), "kind": key.kind, "metadata": metadata});
        if key.group == kinds::LIB_GROUP {
            body["status"] = json!({"ready": true, "version": fleet_twin_model::Distro::Generic.kubernetes_version()});
        }
        Manifest::generated(body, Origin::generated("a made-up cluster"))
    };
    made.into_iter().map(manifest).collect()
}

/// The requirements, by the label that they are about, each as an expression.
fn requirements(selector: &Selector) -> BTreeMap<Name, Vec<Value>> {
    let written = json!(selector);
    let equal = written["matchLabels"].as_object().into_iter().flatten();
    let equal = equal.map(|(key, value)| json!({"key": key, "operator": "In", "values": [value]}));
    let mut by_key: BTreeMap<Name, Vec<Value>> = BTreeMap::new();
    for expression in equal.chain(items(&written["matchExpressions"]).cloned()) {
        by_key
            .entry(text(&expression["key"]).into())
            .or_default()
            .push(expression);
    }
    by_key
}

/// The labels with `key` absent, with each value that the expressions list, and with one that they do not.
fn variations<'a>(
    labels: &Labels,
    key: &Name,
    expressions: impl Iterator<Item = &'a Value>,
) -> Vec<Labels> {
    let listed: Vec<&str> = expressions
        .flat_map(|expression| items(&expression["values"]))
        .map(text)
        .collect();
    let mut other = OTHER.to_owned();
    while listed.contains(&&*other) {
        other.push('x');
    }
    let with = |value: Option<&str>| {
        let mut labels = labels.clone();
        labels.remove(key);
        labels.extend(value.map(|value| (key.clone(), value.into())));
        labels
    };
    [None]
        .into_iter()
        .chain(listed.into_iter().chain([&*other]).map(Some))
        .map(with)
        .collect()
}

/// If `other` matches `labels` too: labels that only `own` matches.
fn set_apart(labels: &Labels, own: &Selector, other: &Selector) -> Option<Labels> {
    let ours = requirements(own);
    requirements(other)
        .iter()
        .filter(|_| other.matches(labels))
        .find_map(|(key, theirs)| {
            let candidates = variations(
                labels,
                key,
                ours.get(key).into_iter().flatten().chain(theirs),
            );
            candidates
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
