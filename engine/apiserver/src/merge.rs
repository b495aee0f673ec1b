//! The three-way merge of an apply. The desired fields win, a field that was applied last time and is
//! no longer desired goes, and the fields that others have set stay.

use std::sync::Arc;

use fleet_twin_model::api::{LiveObject, Manifest, items};
use serde_json::{Map, Value};

/// The content after applying `desired` over `current`. The live values at the JSON pointers in `keep` stay.
pub(crate) fn merged_content(
    current: &LiveObject,
    desired: &Arc<Manifest>,
    keep: &[String],
) -> Arc<Manifest> {
    let live = &current.manifest;
    let is_as_applied = live.digest() == current.last_applied.digest();
    if is_as_applied && keep.is_empty() {
        return desired.clone();
    }
    let mut body = three_way(current.last_applied.body(), desired.body(), live.body());
    current.copy_values_into(&mut body, keep);
    let hidden = desired.hidden().union(live.hidden());
    Manifest::new(body, desired.origin().clone(), hidden).unwrap_or_else(|_| desired.clone())
}

fn three_way(applied: &Value, desired: &Value, live: &Value) -> Value {
    match (desired, live) {
        (Value::Object(desired), Value::Object(live)) => merge_maps(applied, desired, live).into(),
        (Value::Array(desired), Value::Array(live_items))
            if desired.iter().chain(live_items).all(has_name) =>
        {
            merge_named_lists(applied, desired, live).into()
        }
        _ => desired.clone(),
    }
}

fn merge_maps(
    applied: &Value,
    desired: &Map<String, Value>,
    live: &Map<String, Value>,
) -> Map<String, Value> {
    let mut merged = Map::new();
    for (key, value) in desired {
        let live_value = live.get(key).unwrap_or(&Value::Null);
        merged.insert(key.clone(), three_way(&applied[key], value, live_value));
    }
    for (key, value) in live {
        if desired.contains_key(key) {
            continue;
        }
        match (applied.get(key), value) {
            (None, _) => {
                merged.insert(key.clone(), value.clone());
            }
            // A mapping that is no longer applied keeps the entries that others added.
            (Some(applied), Value::Object(entries)) => {
                let added = merge_maps(applied, &Map::new(), entries);
                if !added.is_empty() {
                    merged.insert(key.clone(), added.into());
                }
            }
            (Some(_), _) => {}
        }
    }
    merged
}

/// Merges lists such as `containers` or `env`, whose items are told apart by their names.
fn merge_named_lists(applied: &Value, desired: &[Value], live: &Value) -> Vec<Value> {
    let mut merged: Vec<Value> = desired
        .iter()
        .map(|item| three_way(namesake(applied, item), item, namesake(live, item)))
        .collect();
    for item in items(live) {
        let is_desired = desired.iter().any(|other| other["name"] == item["name"]);
        if !is_desired && namesake(applied, item).is_null() {
            merged.push(item.clone());
        }
    }
    merged
}

fn has_name(item: &Value) -> bool {
    item["name"].is_string()
}

/// The item of `list` that has the same name as `item`, or else null.
fn namesake<'a>(list: &'a Value, item: &Value) -> &'a Value {
    items(list)
        .find(|other| other["name"] == item["name"])
        .unwrap_or(&Value::Null)
}
