//! Profile fields as they are written, for objects that [`Profile`] cannot stand for:
//! profiles that do not parse, and the other Sveltos kinds that have or embed such fields.
//! Nothing here fails. A field that is absent or malformed is empty.

use std::collections::BTreeSet;

use serde_json::Value;

use super::cluster::cluster_key;
use super::{Manifest, ObjectKey, Profile, Selector, items, text};

/// The names in `dependsOn`, in the spec or in a ClusterPromotion's `profileSpec`.
pub fn prerequisites(object: &Manifest) -> impl Iterator<Item = &str> {
    list_items(object, "dependsOn").filter_map(Value::as_str)
}

/// Whether `transitionFrom` has an entry, in the spec or in a ClusterPromotion's `profileSpec`.
pub fn has_predecessors(object: &Manifest) -> bool {
    list_items(object, "transitionFrom").next().is_some()
}

fn list_items<'a>(object: &'a Manifest, list: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    let spec = &object.body()["spec"];
    [&spec[list], &spec["profileSpec"][list]]
        .into_iter()
        .flat_map(items)
}

/// Whether `syncMode` is DryRun.
pub fn is_dry_run(object: &Manifest) -> bool {
    object.body()["spec"]["syncMode"] == "DryRun"
}

/// The indexes of a profile's `helmCharts` whose `chartVersion` is a number because it lacks quotes.
pub fn numeric_chart_versions(object: &Manifest) -> Vec<usize> {
    if !Profile::is_profile(object.key()) {
        return Vec::new();
    }
    items(&object.body()["spec"]["helmCharts"])
        .enumerate()
        .filter(|(_, chart)| chart["chartVersion"].is_number())
        .map(|(index, _)| index)
        .collect()
}

/// The `clusterSelector` of a profile or a set.
pub(crate) fn cluster_selector(object: &Manifest) -> Selector {
    Selector::written(&object.body()["spec"]["clusterSelector"])
}

/// Every cluster selector that an object may have, each with the name of its field or of its stage.
pub fn selectors(object: &Manifest) -> impl Iterator<Item = (&str, Selector)> {
    let spec = &object.body()["spec"];
    let fields = [
        "clusterSelector",
        "sourceClusterSelector",
        "destinationClusterSelector",
    ]
    .map(|field| (field, &spec[field]));
    let stages =
        items(&spec["stages"]).map(|stage| (text(&stage["name"]), &stage["clusterSelector"]));
    fields
        .into_iter()
        .chain(stages)
        .map(|(place, selector)| (place, Selector::written(selector)))
}

/// The clusters of `clusterRefs`.
pub(crate) fn cluster_refs(object: &Manifest) -> impl Iterator<Item = ObjectKey> {
    items(&object.body()["spec"]["clusterRefs"]).map(|entry| {
        let [kind, namespace, name] =
            ["kind", "namespace", "name"].map(|field| text(&entry[field]));
        cluster_key(kind, namespace, name, &object.key().namespace)
    })
}

/// The label keys, label values and names by which an object chooses its clusters.
pub struct SelectionTerms<'a> {
    /// The label keys in the object's structured selectors.
    pub labels: BTreeSet<&'a str>,
    /// The names of its sets, the label values of those selectors, and the names and namespaces in `clusterRefs`.
    pub values: Vec<&'a str>,
}

impl<'a> SelectionTerms<'a> {
    pub fn of(object: &'a Manifest) -> Self {
        let spec = &object.body()["spec"];
        let stages = items(&spec["stages"]).map(|stage| &stage["clusterSelector"]);
        let mut labels = BTreeSet::new();
        let mut values: Vec<&str> = items(&spec["setRefs"]).map(text).collect();
        for selector in stages.chain([&spec["clusterSelector"]]) {
            for (label, value) in selector["matchLabels"].as_object().into_iter().flatten() {
                labels.insert(label.as_str());
                values.push(text(value));
            }
            for expression in items(&selector["matchExpressions"]) {
                labels.insert(text(&expression["key"]));
                values.extend(items(&expression["values"]).map(text));
            }
        }
        for cluster in items(&spec["clusterRefs"]) {
            values.extend([text(&cluster["name"]), text(&cluster["namespace"])]);
        }
        Self { labels, values }
    }
}
