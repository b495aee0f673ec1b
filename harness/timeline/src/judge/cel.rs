//! The `cel` check: a rule over a cluster's objects of one kind.

use fleet_twin_input::scenario::CelCheck;
use fleet_twin_model::api::{MASK, Secrets};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_script::ErrorKind;
use serde_json::Value;

use super::{Finding, partial};
use crate::view::ClusterView;

/// What the rule says of one object.
enum Answer {
    True,
    False(String),
    Error(String),
    Unknown(Unknown),
}

/// It holds if there is an object, and the rule is true for each.
pub(super) fn for_each(check: &CelCheck, cluster: &ClusterView) -> Finding {
    let mut finding = nothing();
    for answer in answers(check, cluster) {
        match answer {
            Answer::True => finding = Finding::Holds,
            Answer::False(found) | Answer::Error(found) => return Finding::Fails(found),
            Answer::Unknown(unknown) => return Finding::Unknown(unknown),
        }
    }
    finding
}

/// It holds if the rule is true for any object. An error is not taken for false, or a misspelt field would pass.
pub(super) fn for_any(check: &CelCheck, cluster: &ClusterView) -> Finding {
    let mut finding = nothing();
    for answer in answers(check, cluster) {
        match answer {
            Answer::True => return Finding::Holds,
            Answer::False(_) => {}
            Answer::Error(cause) => {
                let help = "correct the rule, or guard a field that may be absent with has()";
                finding = Finding::Unknown(Unknown::new(UnknownKind::ClusterState, cause, help));
            }
            Answer::Unknown(unknown) => finding = Finding::Unknown(unknown),
        }
    }
    finding
}

fn nothing() -> Finding {
    Finding::Fails("there is no such object".into())
}

fn answers(check: &CelCheck, cluster: &ClusterView) -> impl Iterator<Item = Answer> {
    let is_named = |json: &Value| {
        check
            .name
            .as_ref()
            .is_none_or(|name| json["metadata"]["name"] == **name)
    };
    let objects = cluster.shaped_objects(&check.kind, &check.namespace, Secrets::Shown);
    objects
        .into_iter()
        .filter(is_named)
        .map(|json| answer(check, &json))
}

fn answer(check: &CelCheck, json: &Value) -> Answer {
    let rule = check
        .compiled
        .as_ref()
        .expect("rules are compiled when the scenario is read");
    let name = json["metadata"]["name"].as_str().unwrap_or_default();
    match rule.holds(&[("resource", json)]) {
        Ok(true) => Answer::True,
        _ if json.to_string().contains(MASK) => Answer::Unknown(partial::masked()),
        Ok(false) => Answer::False(format!("it is false for {name}")),
        Err(error) if error.kind != ErrorKind::Script => Answer::Unknown(Unknown::new(
            UnknownKind::Limit,
            error.message,
            "simplify the rule",
        )),
        Err(_) if check.kind == "Secret" => {
            Answer::Error(format!("it cannot be evaluated for {name}"))
        }
        Err(error) => Answer::Error(format!(
            "it cannot be evaluated for {name}: {}",
            error.message
        )),
    }
}
