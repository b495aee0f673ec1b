//! Finds selectors and labels with a variable in them, such as Flux's `${ENV}`.
//!
//! Kubernetes would refuse them, so some tool fills them in on the way, and what they then match is
//! not known.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::api::written::SelectionTerms;
use fleet_twin_model::api::{Manifest, ObjectKey, text};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::references::inputs_of;

use super::edit::{Edit, all_versions};
use crate::objects::{is_cluster, is_for_sveltos};

/// How an object selects its clusters.
struct Selection<'a> {
    /// The label keys that its selectors ask about.
    labels: BTreeSet<&'a str>,
    /// The first variable in its selectors, its references to clusters or its namespace.
    variable: Option<&'a str>,
}

impl<'a> Selection<'a> {
    fn of(object: &'a Manifest) -> Self {
        let SelectionTerms { labels, values } = SelectionTerms::of(object);
        let namespace = &*object.key().namespace;
        let mut texts = values
            .into_iter()
            .chain(labels.iter().copied())
            .chain([namespace]);
        let variable = texts.find(|text| is_variable(text));
        Self { labels, variable }
    }
}

/// A label of a cluster whose value is a variable.
struct VariableLabel<'a> {
    cluster: &'a ObjectKey,
    label: &'a str,
    value: &'a str,
}

/// The unknowns for the variables that decide where the change takes effect.
pub(crate) fn unknowns(start: &[Arc<Manifest>], edits: &[Edit]) -> Vec<Unknown> {
    let variable_labels: Vec<VariableLabel<'_>> = all_versions(start, edits)
        .filter(|object| is_cluster(object.key()))
        .flat_map(|cluster| variable_labels(cluster))
        .collect();
    let (cluster_edits, other_edits): (Vec<&Edit>, Vec<&Edit>) =
        edits.iter().partition(|edit| edit.is_of_cluster());
    let mut unknowns = Vec::new();
    for object in all_versions(start, edits).filter(|object| selects_clusters(object.key())) {
        let key = object.key();
        let selection = Selection::of(object);
        if selection.variable.is_none() && variable_labels.is_empty() {
            continue;
        }
        let references = inputs_of(object);
        let is_edited = other_edits.iter().any(|edit| {
            edit.key == *key
                || references
                    .iter()
                    .any(|reference| reference.may_refer_to(&edit.key))
        });
        let is_relabelled = |label: &str| {
            cluster_edits
                .iter()
                .any(|edit| may_change_label(edit, label))
        };
        if let Some(variable) = selection.variable
            && (is_edited || selection.labels.iter().any(|label| is_relabelled(label)))
        {
            unknowns.push(unknown(format!(
                "{key} chooses its clusters by `{variable}`"
            )));
        }
        for &VariableLabel {
            cluster,
            label,
            value,
        } in &variable_labels
        {
            let changes_this_label =
                |edit: &&Edit| *edit.key == *cluster && may_change_label(edit, label);
            if selection.labels.contains(label)
                && (is_edited || cluster_edits.iter().any(changes_this_label))
            {
                unknowns.push(unknown(format!("{cluster} has the label {label}={value}")));
            }
        }
    }
    unknowns
}

fn unknown(fact: String) -> Unknown {
    let cause = format!("{fact}, which another tool fills in");
    let help = "plan the manifests with their variables filled in";
    Unknown::new(UnknownKind::Placeholder, cause, help)
}

fn selects_clusters(key: &ObjectKey) -> bool {
    is_for_sveltos(key) && !is_cluster(key) && key.kind != "ClusterSummary"
}

/// Whether the text is invalid as a name or a label, by its characters or a leading underscore.
fn is_variable(text: &str) -> bool {
    let is_plain = text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    !is_plain || text.starts_with('_')
}

fn variable_labels(cluster: &Manifest) -> impl Iterator<Item = VariableLabel<'_>> {
    let labels = cluster.body()["metadata"]["labels"]
        .as_object()
        .into_iter()
        .flatten();
    labels
        .map(|(label, value)| VariableLabel {
            cluster: cluster.key(),
            label,
            value: text(value),
        })
        .filter(|label| is_variable(label.value))
}

/// Whether the edit of a cluster changes this label. A key that is a variable may be any label.
fn may_change_label(edit: &Edit, label: &str) -> bool {
    let value_in = |cluster: &Option<Arc<Manifest>>| {
        Some(cluster.as_ref()?.body()["metadata"]["labels"][label].clone())
    };
    is_variable(label) || value_in(&edit.old) != value_in(&edit.new)
}
