//! Selectors and labels with a variable in them, such as Flux's `${ENV}`.
//!
//! Kubernetes would refuse them, so some tool fills them in on the way, and what they then match is not known.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::api::written::ChoiceWords;
use fleet_twin_model::api::{Manifest, text};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::references::inputs_of;

use crate::objects::{is_cluster, is_for_sveltos};
use crate::read::edit::Edit;

/// The labels that an object's selectors ask about, and the first variable in how it chooses clusters.
struct Choice<'a> {
    labels: BTreeSet<&'a str>,
    variable: Option<&'a str>,
}

/// The variables that decide where the change takes effect.
pub(crate) fn unknowns(start: &[Arc<Manifest>], edits: &[Edit]) -> Vec<Unknown> {
    let objects = || {
        start
            .iter()
            .chain(edits.iter().filter_map(|edit| edit.new.as_ref()))
    };
    let variable_labels: Vec<_> = objects()
        .filter(|it| is_cluster(it.key()))
        .flat_map(variable_labels)
        .collect();
    let cluster_edits: Vec<&Edit> = edits.iter().filter(|edit| is_cluster(&edit.key)).collect();
    let other_edits: Vec<&Edit> = edits.iter().filter(|edit| !is_cluster(&edit.key)).collect();
    let mut unknowns = Vec::new();
    for object in objects().filter(|object| chooses_clusters(object)) {
        let choice = Choice::of(object);
        if choice.variable.is_none() && variable_labels.is_empty() {
            continue;
        }
        let read = inputs_of(object);
        let is_edited = other_edits
            .iter()
            .any(|edit| edit.key == *object.key() || read.iter().any(|it| it.may_mean(&edit.key)));
        let is_relabelled = |label: &str| cluster_edits.iter().any(|edit| relabels(edit, label));
        if let Some(variable) = choice.variable
            && (is_edited || choice.labels.iter().any(|label| is_relabelled(label)))
        {
            unknowns.push(unknown(format!(
                "{} chooses its clusters by `{variable}`",
                object.key()
            )));
        }
        for (cluster, label, value) in &variable_labels {
            let is_edit_of_it = |edit: &&Edit| edit.key == *cluster.key() && relabels(edit, label);
            if choice.labels.contains(&**label)
                && (is_edited || cluster_edits.iter().any(is_edit_of_it))
            {
                unknowns.push(unknown(format!(
                    "{} has the label {label}={value}",
                    cluster.key()
                )));
            }
        }
    }
    unknowns
}

fn unknown(fact: String) -> Unknown {
    let cause = format!("{fact}, which another tool fills in");
    Unknown::new(
        UnknownKind::Placeholder,
        cause,
        "plan the manifests with their variables filled in",
    )
}

fn chooses_clusters(object: &Manifest) -> bool {
    is_for_sveltos(object.key())
        && !is_cluster(object.key())
        && object.key().kind != "ClusterSummary"
}

/// Whether the text has a character that no name and no label may have.
fn is_variable(text: &str) -> bool {
    let is_plain = text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    !is_plain || text.starts_with('_')
}

fn variable_labels(cluster: &Arc<Manifest>) -> Vec<(&Arc<Manifest>, String, String)> {
    let labels = cluster.body()["metadata"]["labels"]
        .as_object()
        .into_iter()
        .flatten();
    let variable = labels.filter(|(_, value)| is_variable(text(value)));
    variable
        .map(|(label, value)| (cluster, label.clone(), text(value).to_owned()))
        .collect()
}

fn relabels(edit: &Edit, label: &str) -> bool {
    let value_in = |cluster: &Option<Arc<Manifest>>| {
        Some(cluster.as_ref()?.body()["metadata"]["labels"][label].clone())
    };
    is_variable(label) || value_in(&edit.old) != value_in(&edit.new)
}

impl<'a> Choice<'a> {
    fn of(object: &'a Manifest) -> Self {
        let ChoiceWords { labels, values } = ChoiceWords::of(object);
        let namespace = &*object.key().namespace;
        let mut texts = values
            .into_iter()
            .chain(labels.iter().copied())
            .chain([namespace]);
        let variable = texts.find(|text| is_variable(text));
        Self { labels, variable }
    }
}
