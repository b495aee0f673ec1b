//! Sprig's map functions. `set`, `unset` and the merges change their first argument.

use std::collections::BTreeSet;

use super::Param::{Any, Map as Dict, Str};
use super::call::as_map;
use super::{Call, Function, fixed, variadic};
use crate::error::{Fault, Outcome};
use crate::value::heap::Heap;
use crate::value::{ListType, Map, MapType, Value};

pub(super) const TABLE: &[Function] = &[
    variadic(&["dict"], &[], Any, dict),
    fixed(&["get"], &[Dict, Str], |c| {
        Ok(c.map(0)?.get(c.text(1)?).unwrap_or(Value::Str("")))
    }),
    fixed(&["hasKey"], &[Dict, Str], |c| {
        Ok(Value::Bool(c.map(0)?.get(c.text(1)?).is_some()))
    }),
    fixed(&["set"], &[Dict, Str, Any], |c| {
        c.map(0)?.set(c.text(1)?, c.args[2]).map(|()| c.args[0])
    }),
    fixed(&["unset"], &[Dict, Str], |c| {
        c.map(0)?.remove(c.text(1)?);
        Ok(c.args[0])
    }),
    variadic(&["pluck"], &[Str], Dict, |c| {
        let key = c.text(0)?;
        c.heap.list(
            ListType::Any,
            maps(&c.args[1..]).filter_map(|map| map.get(key)),
        )
    }),
    variadic(&["keys"], &[], Dict, |c| {
        shuffled(
            c,
            ListType::Strings,
            maps(c.args)
                .flat_map(Map::entries)
                .map(|(key, _)| Value::Str(key)),
        )
    }),
    fixed(&["values"], &[Dict], |c| {
        shuffled(
            c,
            ListType::Any,
            c.map(0)?.entries().into_iter().map(|(_, value)| value),
        )
    }),
    variadic(&["pick"], &[Dict], Str, |c| select(c, true)),
    variadic(&["omit"], &[Dict], Str, |c| select(c, false)),
    variadic(&["dig"], &[], Any, dig),
    variadic(&["merge", "mustMerge"], &[Dict], Dict, |c| {
        merge_all(c, Winner::Destination)
    }),
    variadic(
        &["mergeOverwrite", "mustMergeOverwrite"],
        &[Dict],
        Dict,
        |c| merge_all(c, Winner::Source),
    ),
    fixed(&["deepCopy", "mustDeepCopy"], &[Any], |c| match c.args[0] {
        Value::Null => Err(Fault::exec(
            "reflect: call of reflect.Value.Type on zero Value",
        )),
        Value::Root(_) => Err(Fault::unsupported("copying the root")),
        value => deep_copy(value, c.heap, &|_| Ok(()), 0),
    }),
];

fn maps<'a>(values: &[Value<'a>]) -> impl Iterator<Item = &'a Map<'a>> {
    values.iter().filter_map(|&value| as_map(value).ok())
}

fn shuffled<'a>(
    c: &Call<'a, '_>,
    of: ListType,
    items: impl Iterator<Item = Value<'a>>,
) -> Outcome<Value<'a>> {
    let list = c.heap.list_over(of, Some(c.heap.items(items)?));
    list.shuffled.set(true);
    Ok(Value::List(list))
}

fn dict<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let map = c.heap.map(MapType::Any, [])?;
    for pair in c.args.chunks(2) {
        map.set(
            c.stringify(pair[0])?.text()?,
            *pair.get(1).unwrap_or(&Value::Str("")),
        )?;
    }
    Ok(Value::Map(map))
}

fn select<'a>(c: &Call<'a, '_>, keep_named: bool) -> Outcome<Value<'a>> {
    let named = c.args[1..]
        .iter()
        .map(|key| key.text())
        .collect::<Outcome<BTreeSet<_>>>()?;
    let entries = c
        .map(0)?
        .entries()
        .into_iter()
        .filter(|(key, _)| named.contains(key) == keep_named);
    c.heap.map(MapType::Any, entries).map(Value::Map)
}

fn dig<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let Some((keys @ [_, ..], [default, start])) = c.args.split_last_chunk() else {
        return Err(Fault::exec("dig needs at least three arguments"));
    };
    let mut found = *start;
    for key in keys
        .iter()
        .map(|key| key.text())
        .collect::<Outcome<Vec<_>>>()?
    {
        let Some(next) = as_map(found)?.get(key) else {
            return Ok(*default);
        };
        found = next;
    }
    Ok(found)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Winner {
    /// Unless its value is empty: `false` and `0` give way too.
    Destination,
    Source,
}

fn merge_all<'a>(c: &Call<'a, '_>, winner: Winner) -> Outcome<Value<'a>> {
    let mut destination = c.map(0)?;
    for source in maps(&c.args[1..]) {
        if destination.is_nil() && !source.is_nil() {
            destination = c.heap.map(MapType::Any, [])?;
        }
        merge(c.heap, destination, source, winner, 0)?;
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
) -> Outcome<()> {
    for (key, new) in source.entries() {
        heap.budget.visit(depth)?;
        let old = destination.get(key).unwrap_or(Value::Null);
        if let (Value::Map(old), Value::Map(new)) = (old, new)
            && !old.is_nil()
        {
            if (old.of, new.of) != (MapType::Any, MapType::Any) {
                return Err(Fault::unsupported(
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

/// `check` sees every value that is copied, and may refuse it.
pub(super) fn deep_copy<'a>(
    value: Value<'a>,
    heap: &'a Heap<'a>,
    check: &dyn Fn(Value<'a>) -> Outcome<()>,
    depth: usize,
) -> Outcome<Value<'a>> {
    heap.budget.visit(depth)?;
    check(value)?;
    let copy = |inner| deep_copy(inner, heap, check, depth + 1);
    match value {
        Value::List(list) if !list.is_nil() => heap.list(
            list.of,
            list.items()
                .iter()
                .map(|&item| copy(item))
                .collect::<Outcome<Vec<_>>>()?,
        ),
        Value::Map(map) if !map.is_nil() => {
            let entries = map
                .entries()
                .into_iter()
                .map(|(key, inner)| Ok((key, copy(inner)?)));
            heap.map(map.of, entries.collect::<Outcome<Vec<_>>>()?)
                .map(Value::Map)
        }
        _ => Ok(value),
    }
}
