//! Detects exports that were cut off. Most are still valid YAML, and would pass for a smaller fleet.

use fleet_twin_model::Diagnostic;
use fleet_twin_yaml::{Document, Source};
use serde_json::Value;

use super::concerns_sveltos;

const HELP: &str = "export it again";

/// The fields that a cluster's object loses if the file ends inside it.
const CLUSTER_FIELDS: [&str; 5] = [
    "metadata.namespace",
    "metadata.labels",
    "spec",
    "status",
    "status.ready",
];

pub(super) fn check(source: &Source, documents: &[Document]) -> Result<(), Diagnostic> {
    let text = source.text();
    let Some(last) = documents.last() else {
        return Ok(());
    };
    if !concerns_sveltos(text) {
        return Ok(());
    }
    let mut is_closed = text.ends_with(['\n', '}']);
    let objects: Vec<&Value> = match last.value["items"].as_array() {
        Some(items) if last.value["apiVersion"].is_string() => {
            check_list(last)?;
            is_closed = is_closed || text.rfind("kind: List") > text.find("items:");
            items.iter().collect()
        }
        _ => documents.iter().map(|document| &document.value).collect(),
    };
    if is_closed {
        return Ok(());
    }
    let Some(sign) = sign_of_truncation(&objects) else {
        return Ok(());
    };
    let cause = format!("the file may be cut off: it ends within a line, and {sign}");
    let problem = Diagnostic {
        line: Some(text.lines().count() as u32),
        ..Diagnostic::in_file(source.name(), cause)
    };
    Err(problem.help(format!(
        "{HELP}; if it is complete, end it with a line break"
    )))
}

/// kubectl writes a List's `kind` after its items, so a list without one has lost its end.
fn check_list(
    Document {
        value: list,
        origin,
    }: &Document,
) -> Result<(), Diagnostic> {
    let has_list_kind = list["kind"]
        .as_str()
        .is_some_and(|kind| kind.ends_with("List"));
    if !has_list_kind && list["metadata"]["name"].is_null() {
        let cause = "this list has no `kind: List`, so the export is cut off";
        return Err(Diagnostic::at(origin, cause).help(HELP));
    }
    let continue_token = list["metadata"]["continue"].as_str().unwrap_or_default();
    if !continue_token.is_empty() {
        let problem = Diagnostic::at(origin, "this is only the first page of a list");
        return Err(problem.help("export all of it, as kubectl does"));
    }
    Ok(())
}

/// Describes how the last object looks incomplete, if it does.
fn sign_of_truncation(objects: &[&Value]) -> Option<String> {
    let (last, others) = objects.split_last()?;
    if last.is_string() && !others.is_empty() {
        return Some("its last object has only begun".into());
    }
    let field = missing_cluster_field(last, others)?;
    Some(format!("only its last cluster has no {field}"))
}

/// A field that `last` lacks and every other cluster of its kind has, if there are at least two others.
fn missing_cluster_field(last: &Value, others: &[&Value]) -> Option<&'static str> {
    let is_cluster = matches!(last["kind"].as_str(), Some("SveltosCluster" | "Cluster"));
    let peers: Vec<_> = others
        .iter()
        .filter(|other| other["kind"] == last["kind"])
        .collect();
    if !is_cluster || peers.len() < 2 {
        return None;
    }
    CLUSTER_FIELDS
        .into_iter()
        .find(|field| !has_field(last, field) && peers.iter().all(|peer| has_field(peer, field)))
}

fn has_field(object: &Value, path: &str) -> bool {
    let value = path.split('.').fold(object, |value, key| &value[key]);
    !value.is_null()
}
