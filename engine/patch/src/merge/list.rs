//! Strategic merge of a list whose items are matched up, in kustomize's order.
//!
//! The patch's items come first, then the object's others. Ports have a second key, the protocol.
//! Once any item states a second key, only new items come first, and an item that omits it never
//! merges with one that states it.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::Error;
use crate::merge::{self, DIRECTIVE_KEY, Directive, FieldPath};
use crate::object::scalar_text;

/// The values of an item's merge keys.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct ItemKey {
    first: String,
    second: Option<String>,
}

/// Returns the list that results from patching `current`, or `None` if the patch deletes it.
pub fn merge(
    current: Option<Vec<Value>>,
    patch: Option<&Value>,
    path: FieldPath,
) -> Result<Option<Value>, Error> {
    let keys = path
        .field
        .and_then(|field| field.keys.as_deref())
        .unwrap_or_default();
    let mut changes: Vec<&Value> = patch
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .collect();
    let directive = if current.is_some() {
        take_directive(&mut changes)
    } else {
        None
    };
    let items = match Directive::of(directive).map_err(|error| path.annotate(error))? {
        Directive::Delete => return Ok(None),
        Directive::Replace => None,
        Directive::Merge => current,
    };
    let merged = match items {
        // Charts often render a lone blank item. With no neighbours to lose, kustomize accepts it.
        Some(items)
            if changes.is_empty() && items.len() == 1 && key_of(&items[0], keys).is_err() =>
        {
            items.into_iter().filter(has_content).collect()
        }
        items if keys.is_empty() => {
            let all = changes
                .into_iter()
                .cloned()
                .chain(items.into_iter().flatten());
            let distinct: IndexSet<_> = all.filter(|item| !item.is_null()).collect();
            distinct.into_iter().collect()
        }
        items => merge_by_key(items, &changes, keys, path)?,
    };
    Ok(Some(Value::Array(merged)))
}

fn has_content(item: &Value) -> bool {
    item.as_object()
        .is_some_and(|fields| fields.values().any(|value| !value.is_null()))
}

/// Takes out the `$patch` directive for the whole list. That is the first directive in the list, if
/// it is an item of its own.
fn take_directive<'a>(changes: &mut Vec<&'a Value>) -> Option<&'a Value> {
    let index = changes
        .iter()
        .position(|item| item.get(DIRECTIVE_KEY).is_some())?;
    if changes[index].as_object()?.len() != 1 {
        return None;
    }
    Some(changes.remove(index))
}

fn key_of(item: &Value, keys: &[String]) -> Result<ItemKey, Error> {
    let part = |index: usize| {
        let value = item
            .get(keys.get(index)?)
            .filter(|value| !value.is_null())?;
        Some(scalar_text(value).into_owned()).filter(|part| !part.is_empty())
    };
    let first = part(0).ok_or_else(|| {
        let key = keys.first().map_or("", String::as_str);
        Error::new(format!(
            "an item has no `{key}` to merge by, which makes kustomize lose other items"
        ))
    })?;
    Ok(ItemKey {
        first,
        second: part(1),
    })
}

/// The object's item and the patch's item that have the same key.
#[derive(Default)]
struct Pair<'a> {
    item: Option<&'a Value>,
    change: Option<&'a Value>,
}

fn merge_by_key(
    current: Option<Vec<Value>>,
    changes: &[&Value],
    keys: &[String],
    path: FieldPath,
) -> Result<Vec<Value>, Error> {
    let key_of = |item: &Value| key_of(item, keys).map_err(|error| path.annotate(error));
    let is_new = current.is_none();
    let items = current.unwrap_or_else(|| changes.iter().copied().cloned().collect());
    let items: Vec<_> = items
        .into_iter()
        .map(|item| Ok((key_of(&item)?, item)))
        .collect::<Result<_, _>>()?;

    // When several items have the same key, only the first takes part in the merge.
    let mut pairs = IndexMap::<ItemKey, Pair>::new();
    for change in changes {
        let pair = pairs.entry(key_of(change)?).or_default();
        pair.change.get_or_insert(change);
    }
    if !is_new {
        for (key, item) in &items {
            let pair = pairs.entry(key.clone()).or_default();
            pair.item.get_or_insert(item);
        }
    }
    // These are the first keys that some item pairs with a second key.
    let qualified: BTreeSet<_> = pairs
        .keys()
        .filter(|key| key.second.is_some())
        .map(|key| key.first.clone())
        .collect();

    let mut merged = IndexMap::new();
    let mut outcomes = BTreeMap::new();
    for (key, Pair { item, change }) in pairs {
        if key.second.is_none() && qualified.contains(&key.first) {
            continue;
        }
        // Kustomize moves an item marked `$patch: replace`, but does not change it.
        let is_unchanged = item.is_some() && Directive::of(change) == Ok(Directive::Replace);
        let result = if is_unchanged {
            item.cloned()
        } else {
            merge::merge(item.cloned(), change, path)?
        };
        let outcome = match result {
            Some(result) => {
                merged.insert(key.clone(), result);
                Outcome::Merged
            }
            None if key.second.is_none() && !qualified.is_empty() => Outcome::Kept,
            None => Outcome::Deleted,
        };
        outcomes.insert(key, outcome);
    }
    Ok(arrange(merged, items, outcomes, !qualified.is_empty()))
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Merged,
    Deleted,
    /// The item is marked for deletion, but stays because it lacks the second key that other items
    /// have.
    Kept,
}

/// Lays the object's `items` over the `merged` ones. A repeated item overwrites its namesake, along
/// with whatever was merged into that.
fn arrange(
    merged: IndexMap<ItemKey, Value>,
    items: Vec<(ItemKey, Value)>,
    mut outcomes: BTreeMap<ItemKey, Outcome>,
    has_second_keys: bool,
) -> Vec<Value> {
    let mut list = merged.clone();
    for (key, mut item) in items {
        match (outcomes.get(&key), &mut item) {
            (Some(Outcome::Deleted), _) => continue,
            (Some(Outcome::Kept), Value::Object(fields)) => {
                fields.remove(DIRECTIVE_KEY);
            }
            _ => {}
        }
        // Only the first item with a key took part in the merge.
        if outcomes.remove(&key).is_some()
            && let Some(result) = merged.get(&key)
        {
            item = result.clone();
        }
        if has_second_keys {
            list.retain(|other, _| {
                other.first != key.first || (key.second.is_some() && *other != key)
            });
        }
        list.insert(key, item);
    }
    list.into_values().collect()
}
