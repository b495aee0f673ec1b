//! How the content of a release or an object changes, as the lines of a unified diff. Secret data is masked.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_model::api::{Hidden, MASK, Manifest};
use serde_json::Value;
use similar::TextDiff;

use crate::findings::Content;

const CONTEXT_LINES: usize = 2;
const ONLY_SECRET: &str = "# only Secret data differs\n";

pub(crate) fn between(from: Option<&Content>, to: &Content) -> String {
    match (from, to) {
        (Some(Content::Object(from)), Content::Object(to)) => objects(Some(from), to),
        (_, Content::Object(to)) => objects(None, to),
        (Some(Content::Release(was, had)), Content::Release(is, has)) => {
            let values = lines(
                Some(was.values.masked_beside(&is.values)),
                is.values.masked_beside(&was.values),
            );
            let values = explained(values, was.values.digest() != is.values.digest());
            if had.is_empty() || has.is_empty() {
                values
            } else {
                values + &chart_objects(had, has)
            }
        }
        (_, Content::Release(is, _)) => lines(None, is.values.masked()),
    }
}

fn objects(from: Option<&Arc<Manifest>>, to: &Manifest) -> String {
    let hidden = from
        .map_or_else(Hidden::default, |from| from.hidden().clone())
        .union(to.hidden());
    // Text that is secret on one side is so on both.
    let masked = |object: &Manifest| {
        let mut body = object.masked();
        hidden.mask(&mut body);
        body
    };
    let mut is = masked(to);
    if to.key().is_secret()
        && let Some(old_data) = from.and_then(|from| from.body()["data"].as_object())
    {
        // The diff names the keys of a Secret that change, unless they came from Secret data themselves.
        for (key, old) in old_data {
            if to.body()["data"].get(key).is_some_and(|new| new != old)
                && is["data"].get(key).is_some()
            {
                is["data"][key] = format!("{MASK}, changed").into();
            }
        }
    }
    explained(
        lines(from.map(|from| masked(from)), is),
        from.is_some_and(|from| from.digest() != to.digest()),
    )
}

/// The objects of a real chart: those that go first, then those that come, then those that change.
fn chart_objects(had: &[Arc<Manifest>], has: &[Arc<Manifest>]) -> String {
    let old: BTreeMap<_, _> = had.iter().map(|object| (object.key(), object)).collect();
    let kept: BTreeSet<_> = has.iter().map(|object| object.key()).collect();
    let removed = old
        .keys()
        .filter(|key| !kept.contains(*key))
        .map(|key| format!("-# the chart no longer has {key}\n"));
    let added = kept
        .iter()
        .filter(|key| !old.contains_key(*key))
        .map(|key| format!("+# the chart adds {key}\n"));
    let changed = has.iter().filter_map(|object| {
        let was = old
            .get(object.key())
            .filter(|was| was.digest() != object.digest())?;
        Some(format!(
            "# {}\n{}",
            object.key(),
            objects(Some(was), object)
        ))
    });
    removed.chain(added).chain(changed).collect()
}

fn explained(diff: String, differs: bool) -> String {
    if diff.is_empty() && differs {
        ONLY_SECRET.into()
    } else {
        diff
    }
}

fn lines(from: Option<Value>, to: Value) -> String {
    let written = |value: Value| {
        if value.as_object().is_some_and(|it| it.is_empty()) {
            String::new()
        } else {
            fleet_twin_yaml::write(&value)
        }
    };
    let (from, to) = (from.map(written).unwrap_or_default(), written(to));
    let diff = TextDiff::from_lines(&from, &to);
    let hunks = diff.grouped_ops(CONTEXT_LINES).into_iter().map(|hunk| {
        let changes = hunk
            .iter()
            .flat_map(|operation| diff.iter_changes(operation));
        changes
            .map(|change| {
                format!(
                    "{}{}\n",
                    change.tag(),
                    change.value().trim_end_matches('\n')
                )
            })
            .collect::<String>()
    });
    hunks.collect::<Vec<_>>().join("...\n")
}
