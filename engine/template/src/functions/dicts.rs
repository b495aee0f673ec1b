//! Sprig's map functions. `set`, `unset` and the merges change their first argument.

use std::collections::BTreeSet;

use super::Param::{Any, Map as Dict, Str};
use super::call::as_map;
use super::{Call, Function, fixed, variadic};
use crate::error::{Failure, Result};
use crate::value::heap::Heap;
use crate::value::{ListType, Map, MapType, Value};

pub(super) const TABLE: &[Function] = &[
    variadic(&["dict"], &[], Any, dict),
    fixed(&["get"], &[Dict, Str], |call| {
        Ok(call.map(0)?.get(call.text(1)?).unwrap_or(Value::Str("")))
    }),
    fixed(&["hasKey"], &[Dict, Str], |call| {
        Ok(Value::Bool(call.map(0)?.get(call.text(1)?).is_some()))
    }),
    fixed(&["set"], &[Dict, Str, Any], |call| {
        call.map(0)?.set(call.text(1)?, call.args[2])?;
        Ok(call.args[0])
    }),
    fixed(&["unset"], &[Dict, Str], |call| {
        call.map(0)?.remove(call.text(1)?);
        Ok(call.args[0])
    }),
    variadic(&["pluck"], &[Str], Dict, |call| {
        let key = call.text(0)?;
        call.heap.list(
            ListType::Any,
            maps(&call.args[1..]).filter_map(|map| map.get(key)),
        )
    }),
    variadic(&["keys"], &[], Dict, |call| {
        unordered_list(
            call,
            ListType::Strings,
            maps(call.args)
                .flat_map(Map::entries)
                .map(|(key, _)| Value::Str(key)),
        )
    }),
    fixed(&["values"], &[Dict], |call| {
        unordered_list(
            call,
            ListType::Any,
            call.map(0)?.entries().into_iter().map(|(_, value)| value),
        )
    }),
    variadic(&["pick"], &[Dict], Str, |call| filter_keys(call, true)),
    variadic(&["omit"], &[Dict], Str, |call| filter_keys(call, false)),
    variadic(&["dig"], &[], Any, dig),
    variadic(&["merge", "mustMerge"], &[Dict], Dict, |call| {
        merge_all(call, Winner::Destination)
    }),
    variadic(
        &["mergeOverwrite", "mustMergeOverwrite"],
        &[Dict],
        Dict,
        |call| merge_all(call, Winner::Source),
    ),
    fixed(&["deepCopy", "mustDeepCopy"], &[Any], |call| {
        match call.args[0] {
            Value::Null => Err(Failure::exec(
                "reflect: call of reflect.Value.Type on zero Value",
            )),
            Value::Root(_) => Err(Failure::unsupported("copying the root")),
            value => deep_copy(value, call.heap, &|_| Ok(()), 0),
        }
    }),
];

fn maps<'a>(values: &[Value<'a>]) -> impl Iterator<Item = &'a Map<'a>> {
    values.iter().filter_map(|&value| as_map(value).ok())
}

/// Makes a list whose order Go leaves to chance.
fn unordered_list<'a>(
    call: &Call<'a, '_>,
    go_type: ListType,
    items: impl Iterator<Item = Value<'a>>,
) -> Result<Value<'a>> {
    let list = call
        .heap
        .shared_list(go_type, Some(call.heap.items(items)?));
    list.has_random_order.set(true);
    Ok(Value::List(list))
}

fn dict<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let map = call.heap.map(MapType::Any, [])?;
    for pair in call.args.chunks(2) {
        let key = call.stringify(pair[0])?.text()?;
        let value = pair.get(1).copied().unwrap_or(Value::Str(""));
        map.set(key, value)?;
    }
    Ok(Value::Map(map))
}

fn filter_keys<'a>(call: &Call<'a, '_>, keep_named: bool) -> Result<Value<'a>> {
    let named = call.args[1..]
        .iter()
        .map(|key| key.text())
        .collect::<Result<BTreeSet<_>>>()?;
    let entries = call
        .map(0)?
        .entries()
        .into_iter()
        .filter(|(key, _)| named.contains(key) == keep_named);
    call.heap.map(MapType::Any, entries).map(Value::Map)
}

fn dig<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let Some((keys @ [_, ..], [default, start])) = call.args.split_last_chunk() else {
        return Err(Failure::exec("dig needs at least three arguments"));
    };
    let keys: Vec<_> = keys.iter().map(|key| key.text()).collect::<Result<_>>()?;
    let mut found = *start;
    for key in keys {
        let Some(next) = as_map(found)?.get(key) else {
            return Ok(*default);
        };
        found = next;
    }
    Ok(found)
}

/// The map whose value is kept when both have a key.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Winner {
    /// The destination wins unless its value is empty, which includes `false` and `0`.
    Destination,
    Source,
}

fn merge_all<'a>(call: &Call<'a, '_>, winner: Winner) -> Result<Value<'a>> {
    let mut destination = call.map(0)?;
    for source in maps(&call.args[1..]) {
        if destination.is_nil() && !source.is_nil() {
            destination = call.heap.map(MapType::Any, [])?;
        }
        merge(call.heap, destination, source, winner, 0)?;
    }
    Ok(Value::Map(destination))
}

/// Maps that only the source has are shared with it, not copied.
fn merge<'a>(
    heap: &Heap<'a>,
    destination: &Map<'a>,
    source: &Map<'a>,
    winner: Winner,
    depth: usize,
) -> Result<()> {
    for (key, new) in source.entries() {
        heap.budget.visit(depth)?;
        let old = destination.get(key).unwrap_or(Value::Null);
        if let (Value::Map(old), Value::Map(new)) = (old, new)
            && !old.is_nil()
        {
            if (old.go_type, new.go_type) != (MapType::Any, MapType::Any) {
                return Err(Failure::unsupported(
                    "merging the result of split, or MgmtResources",
                ));
            }
            if !std::ptr::eq(old, new) {
                merge(heap, old, new, winner, depth + 1)?;
            }
            if old.len() > 0 {
                continue;
            }
        }
        if winner == Winner::Source || !old.is_true() && !new.is_nil() {
            destination.set(key, new)?;
        }
    }
    Ok(())
}

/// Copies `value` and everything in it. `check` sees every value that is copied, and may refuse it.
pub(super) fn deep_copy<'a>(
    value: Value<'a>,
    heap: &'a Heap<'a>,
    check: &dyn Fn(Value<'a>) -> Result<()>,
    depth: usize,
) -> Result<Value<'a>> {
    heap.budget.visit(depth)?;
    check(value)?;
    let copy = |inner| deep_copy(inner, heap, check, depth + 1);
    match value {
        Value::List(list) if !list.is_nil() => {
            let items = list.items().iter().map(|&item| copy(item));
            heap.list(list.go_type, items.collect::<Result<Vec<_>>>()?)
        }
        Value::Map(map) if !map.is_nil() => {
            let entries = map
                .entries()
                .into_iter()
                .map(|(key, inner)| Ok((key, copy(inner)?)));
            heap.map(map.go_type, entries.collect::<Result<Vec<_>>>()?)
                .map(Value::Map)
        }
        _ => Ok(value),
    }
}
