//! Exports that end too soon. Most are still valid YAML, and would pass for a smaller fleet.

use fleet_twin_model::Diagnostic;
use fleet_twin_yaml::{Document, Source};
use serde_json::Value;

use super::concerns_sveltos;

const HELP: &str = "export it again";

/// kubectl writes a List's `kind` after its items.
pub(super) fn check(source: &Source, documents: &[Document]) -> Result<(), Diagnostic> {
    let Some(Document {
        value: last,
        origin,
    }) = documents.last().filter(|_| concerns_sveltos(source.text()))
    else {
        return Ok(());
    };
    let is_list = last["apiVersion"].is_string() && last["items"].is_array();
    let says_so = last["kind"]
        .as_str()
        .is_some_and(|kind| kind.ends_with("List"));
    if is_list && !says_so && last["metadata"]["name"].is_null() {
        return Err(Diagnostic::at(
            origin,
            "this list has no `kind: List`, so the export is cut off",
        )
        .help(HELP));
    }
    if is_list
        && last["metadata"]["continue"]
            .as_str()
            .is_some_and(|token| !token.is_empty())
    {
        return Err(
            Diagnostic::at(origin, "this is only the first page of a list")
                .help("export all of it, as kubectl does"),
        );
    }
    let objects: Vec<&Value> = match last["items"].as_array().filter(|_| is_list) {
        Some(items) => items.iter().collect(),
        None => documents.iter().map(|document| &document.value).collect(),
    };
    let ends_with_the_list =
        source.text().rfind("kind: List") > source.text().find("items:") && is_list;
    let is_closed = source.text().ends_with(['\n', '}']) || ends_with_the_list;
    let what = match objects.split_last().filter(|_| !is_closed) {
        Some((Value::String(_), [_, ..])) => Some("its last object has only begun".into()),
        Some((last, others)) => {
            lacking(last, others).map(|field| format!("only its last cluster has no {field}"))
        }
        None => None,
    };
    what.map_or(Ok(()), |what| {
        let problem = Diagnostic::in_file(
            source.name(),
            format!("the file may be cut off: it ends within a line, and {what}"),
        );
        let problem = Diagnostic {
            line: Some(source.text().lines().count() as u32),
            ..problem
        };
        Err(problem.help(format!(
            "{HELP}; if it is complete, end it with a line break"
        )))
    })
}

/// A field that every other cluster has, if there are at least two others.
fn lacking(last: &Value, others: &[&Value]) -> Option<&'static str> {
    let peers: Vec<_> = others
        .iter()
        .filter(|other| other["kind"] == last["kind"])
        .collect();
    let is_cluster = matches!(last["kind"].as_str(), Some("SveltosCluster" | "Cluster"));
    let has = |object: &Value, field: &str| {
        !field
            .split('.')
            .fold(object, |part, key| &part[key])
            .is_null()
    };
    let fields = [
        "metadata.namespace",
        "metadata.labels",
        "spec",
        "status",
        "status.ready",
    ]
    .into_iter();
    fields
        .filter(|_| is_cluster && peers.len() > 1)
        .find(|field| !has(last, field) && peers.iter().all(|peer| has(peer, field)))
}
