//! Shows how the content of a release or an object changes, as the lines of a unified diff. Secret data is
//! masked.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{Hidden, MASK, Manifest};
use serde_json::{Map, Value};
use similar::TextDiff;

use crate::findings::Content;

const CONTEXT_LINES: usize = 2;

pub(crate) fn between(from: Option<&Content>, to: &Content) -> String {
    match (from, to) {
        (Some(Content::Object(old)), Content::Object(new)) => object_diff(Some(old), new),
        (_, Content::Object(new)) => object_diff(None, new),
        (Some(Content::Release(old, old_objects)), Content::Release(new, new_objects)) => {
            let values = yaml_diff(
                Some(old.values.masked_beside(&new.values)),
                new.values.masked_beside(&old.values),
            );
            let mut diff = or_secret_notice(values, old.values.digest() != new.values.digest());
            if !old_objects.is_empty() && !new_objects.is_empty() {
                diff += &chart_objects_diff(old_objects, new_objects);
            }
            diff
        }
        (_, Content::Release(new, _)) => yaml_diff(None, new.values.masked()),
    }
}

fn object_diff(old: Option<&Manifest>, new: &Manifest) -> String {
    // Text that is secret in one version is masked in both.
    let hidden = old
        .map_or_else(Hidden::default, |old| old.hidden().clone())
        .union(new.hidden());
    let masked = |object: &Manifest| {
        let mut body = object.masked();
        hidden.mask(&mut body);
        body
    };
    let mut new_body = masked(new);
    if new.key().is_secret()
        && let Some(old_data) = old.and_then(|old| old.body()["data"].as_object())
    {
        // The diff names the keys of a Secret that change, unless they came from Secret data themselves.
        for (key, old_value) in old_data {
            let is_changed = new.body()["data"]
                .get(key)
                .is_some_and(|new_value| new_value != old_value);
            if is_changed && new_body["data"].get(key).is_some() {
                new_body["data"][key] = format!("{MASK}, changed").into();
            }
        }
    }
    let differs = old.is_some_and(|old| old.digest() != new.digest());
    or_secret_notice(yaml_diff(old.map(masked), new_body), differs)
}

/// Lists the objects that a real chart drops, then those that it adds, and then the diffs of the rest.
fn chart_objects_diff(old_objects: &[Arc<Manifest>], new_objects: &[Arc<Manifest>]) -> String {
    let old_by_key: BTreeMap<_, _> = old_objects
        .iter()
        .map(|object| (object.key(), object))
        .collect();
    let new_keys: BTreeSet<_> = new_objects.iter().map(|object| object.key()).collect();
    let mut diff = String::new();
    for key in old_by_key.keys().filter(|key| !new_keys.contains(*key)) {
        diff += &format!("-# the chart no longer has {key}\n");
    }
    for key in new_keys.iter().filter(|key| !old_by_key.contains_key(*key)) {
        diff += &format!("+# the chart adds {key}\n");
    }
    for new in new_objects {
        if let Some(old) = old_by_key.get(new.key())
            && old.digest() != new.digest()
        {
            diff += &format!("# {}\n{}", new.key(), object_diff(Some(old), new));
        }
    }
    diff
}

/// Replaces an empty diff of contents that do differ, since masking has then hidden the difference.
fn or_secret_notice(diff: String, differs: bool) -> String {
    if diff.is_empty() && differs {
        "# only Secret data differs\n".into()
    } else {
        diff
    }
}

fn yaml_diff(old: Option<Value>, new: Value) -> String {
    let to_yaml = |value: Value| {
        if value.as_object().is_some_and(Map::is_empty) {
            String::new()
        } else {
            fleet_twin_yaml::write(&value)
        }
    };
    let old = old.map(to_yaml).unwrap_or_default();
    let new = to_yaml(new);
    let diff = TextDiff::from_lines(&old, &new);
    let mut hunks = Vec::new();
    for operations in diff.grouped_ops(CONTEXT_LINES) {
        let mut hunk = String::new();
        for change in operations
            .iter()
            .flat_map(|operation| diff.iter_changes(operation))
        {
            hunk += &format!(
                "{}{}\n",
                change.tag(),
                change.value().trim_end_matches('\n')
            );
        }
        hunks.push(hunk);
    }
    hunks.join("...\n")
}
