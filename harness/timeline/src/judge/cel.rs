//! The `cel` check: a rule over a cluster's objects of one kind.

use fleet_twin_input::scenario::CelCheck;
use fleet_twin_model::api::{MASK, SecretVisibility};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_script::ErrorKind;
use serde_json::Value;

use super::{Finding, partial};
use crate::view::ClusterView;

/// The result of the rule for one object.
enum RuleResult {
    True,
    False(String),
    Error(String),
    Unknown(Unknown),
}

/// The check holds if there is an object, and the rule is true for every object.
pub(super) fn holds_for_all(check: &CelCheck, cluster: &ClusterView) -> Finding {
    let mut finding = no_such_object();
    for result in results(check, cluster) {
        match result {
            RuleResult::True => finding = Finding::Holds,
            RuleResult::False(found) | RuleResult::Error(found) => return Finding::Fails(found),
            RuleResult::Unknown(unknown) => return Finding::Unknown(unknown),
        }
    }
    finding
}

/// The check holds if the rule is true for any object. An error does not count as false, or a misspelt field would
/// pass.
pub(super) fn holds_for_any(check: &CelCheck, cluster: &ClusterView) -> Finding {
    let mut finding = no_such_object();
    for result in results(check, cluster) {
        match result {
            RuleResult::True => return Finding::Holds,
            RuleResult::False(_) => {}
            RuleResult::Error(cause) => {
                let help = "correct the rule, or guard a field that may be absent with has()";
                finding = Finding::Unknown(Unknown::new(UnknownKind::ClusterState, cause, help));
            }
            RuleResult::Unknown(unknown) => finding = Finding::Unknown(unknown),
        }
    }
    finding
}

fn no_such_object() -> Finding {
    Finding::Fails("there is no such object".into())
}

fn results(check: &CelCheck, cluster: &ClusterView) -> impl Iterator<Item = RuleResult> {
    let is_named = |json: &Value| {
        check
            .name
            .as_ref()
            .is_none_or(|name| json["metadata"]["name"] == **name)
    };
    let objects =
        cluster.objects_with_status(&check.kind, &check.namespace, SecretVisibility::Shown);
    objects
        .into_iter()
        .filter(is_named)
        .map(|json| evaluate_rule(check, &json))
}

fn evaluate_rule(check: &CelCheck, json: &Value) -> RuleResult {
    let rule = check
        .compiled
        .as_ref()
        .expect("rules are compiled when the scenario is read");
    let name = json["metadata"]["name"].as_str().unwrap_or_default();
    match rule.holds(&[("resource", json)]) {
        Ok(true) => RuleResult::True,
        _ if json.to_string().contains(MASK) => RuleResult::Unknown(partial::masked()),
        Ok(false) => RuleResult::False(format!("it is false for {name}")),
        Err(error) if error.kind != ErrorKind::Script => RuleResult::Unknown(Unknown::new(
            UnknownKind::Limit,
            error.message,
            "simplify the rule",
        )),
        Err(_) if check.kind == "Secret" => {
            RuleResult::Error(format!("it cannot be evaluated for {name}"))
        }
        Err(error) => RuleResult::Error(format!(
            "it cannot be evaluated for {name}: {}",
            error.message
        )),
    }
}
