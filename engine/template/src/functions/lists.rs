//! Sprig's list functions.

use super::Param::{Any, Int, Str};
use super::math::to_int;
use super::{Call, Function, fixed, variadic};
use crate::error::{Failure, Result};
use crate::value::{List, ListType, Value};

pub(super) const TABLE: &[Function] = &[
    variadic(&["list", "tuple"], &[], Any, |call| {
        call.heap.list(ListType::Any, call.args.iter().copied())
    }),
    fixed(
        &["append", "push", "mustAppend", "mustPush"],
        &[Any, Any],
        |call| {
            let items = call.list(0, "push")?.items();
            call.heap
                .list(ListType::Any, [items, &call.args[1..]].concat())
        },
    ),
    fixed(&["prepend", "mustPrepend"], &[Any, Any], |call| {
        let items = call.list(0, "prepend")?.items();
        call.heap
            .list(ListType::Any, [&call.args[1..], items].concat())
    }),
    fixed(&["first", "mustFirst"], &[Any], |call| {
        let items = call.list(0, "find first")?.items();
        Ok(items.first().copied().unwrap_or(Value::Null))
    }),
    fixed(&["last", "mustLast"], &[Any], |call| {
        let items = call.list(0, "find last")?.items();
        Ok(items.last().copied().unwrap_or(Value::Null))
    }),
    fixed(&["rest", "mustRest"], &[Any], |call| {
        let items = call.list(0, "find rest")?.items();
        shared_list(call, ListType::Any, items.get(1..))
    }),
    fixed(&["initial", "mustInitial"], &[Any], |call| {
        let items = call.list(0, "find initial")?.items();
        let initial = items.split_last().map(|(_, initial)| initial);
        shared_list(call, ListType::Any, initial)
    }),
    fixed(&["reverse", "mustReverse"], &[Any], |call| {
        let items = call.list(0, "find reverse")?.items();
        call.heap.list(ListType::Any, items.iter().rev().copied())
    }),
    fixed(&["compact", "mustCompact"], &[Any], |call| {
        filter(call, "compact", |item, _| Ok(item.is_true()))
    }),
    fixed(&["uniq", "mustUniq"], &[Any], |call| {
        filter(call, "find uniq", |item, kept| {
            Ok(!contains(call, kept, item)?)
        })
    }),
    variadic(&["without", "mustWithout"], &[Any], Any, |call| {
        filter(call, "find without", |item, _| {
            Ok(!contains(call, &call.args[1..], item)?)
        })
    }),
    fixed(&["has", "mustHas"], &[Any, Any], |call| {
        if call.args[1].is_nil() {
            return Ok(Value::Bool(false));
        }
        let items = call.list(1, "find has")?.items_in_any_order();
        contains(call, items, call.args[0]).map(Value::Bool)
    }),
    variadic(&["slice", "mustSlice"], &[Any], Any, slice),
    variadic(&["concat"], &[], Any, concat),
    fixed(&["chunk", "mustChunk"], &[Int, Any], chunk),
    fixed(&["toStrings"], &[Any], |call| match call.args[0] {
        Value::List(list) if list.go_type == ListType::Strings => Ok(call.args[0]),
        other => call
            .heap
            .list(ListType::Strings, to_strings(call, other, List::items)?),
    }),
    fixed(&["join"], &[Str, Any], |call| {
        let separator = call.text(0)?;
        let pieces = to_strings(call, call.args[1], List::items)?.into_iter();
        call.join(separator, pieces.map(|piece| Ok(piece.text()?.into())))
    }),
    fixed(&["sortAlpha"], &[Any], sort),
];

/// Makes a list that shares `items`, or Go's nil slice if there are none.
fn shared_list<'a>(
    call: &Call<'a, '_>,
    go_type: ListType,
    items: Option<&'a [Value<'a>]>,
) -> Result<Value<'a>> {
    call.heap.budget.charge(size_of::<List<'_>>())?;
    Ok(Value::List(call.heap.shared_list(go_type, items)))
}

fn contains<'a>(call: &Call<'a, '_>, items: &[Value<'a>], wanted: Value<'a>) -> Result<bool> {
    for item in items {
        if item.deep_equal(wanted, &call.heap.budget, 0)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Filters the first argument. `keep` sees an item and those kept so far. The result is in a random
/// order if the input was.
fn filter<'a>(
    call: &Call<'a, '_>,
    action: &str,
    keep: impl Fn(Value<'a>, &[Value<'a>]) -> Result<bool>,
) -> Result<Value<'a>> {
    let list = call.list(0, action)?;
    call.heap
        .budget
        .charge(size_of_val(list.items_in_any_order()))?;
    let mut kept = Vec::new();
    for &item in list.items_in_any_order() {
        if keep(item, &kept)? {
            kept.push(item);
        }
    }
    let result = call
        .heap
        .shared_list(ListType::Any, Some(call.heap.items(kept)?));
    result.has_random_order.set(list.has_random_order.get());
    Ok(Value::List(result))
}

fn slice<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let Value::List(list) = call.args[0] else {
        return Err(Failure::exec(format!(
            "list should be type of slice or array but {}",
            call.args[0].kind_name()
        )));
    };
    if list.len() == 0 {
        return Ok(Value::Null);
    }
    let bound = |position: usize, default: usize| {
        call.args
            .get(position)
            .map_or(Ok(default as i64), |&value| to_int(call, value))
    };
    let start = usize::try_from(bound(1, 0)?).ok();
    let end = usize::try_from(bound(2, list.len())?).ok();
    let items = start
        .zip(end)
        .and_then(|(start, end)| list.items().get(start..end))
        .ok_or_else(|| Failure::exec("reflect.Value.Slice: slice index out of bounds"))?;
    shared_list(call, list.go_type, Some(items))
}

fn concat<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let lists = (0..call.args.len())
        .map(|position| call.list(position, "concat"))
        .collect::<Result<Vec<_>>>()?;
    let items = call
        .heap
        .items(lists.iter().flat_map(|list| list.items()).copied())?;
    shared_list(call, ListType::Any, (!items.is_empty()).then_some(items))
}

fn chunk<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let items = call.list(1, "chunk")?.items();
    if call.int(0) < 1 {
        return Err(Failure::unsupported("chunks of fewer than one item"));
    }
    let chunks = items
        .chunks(call.count(0)?)
        .map(|chunk| shared_list(call, ListType::Any, Some(chunk)));
    call.heap
        .list(ListType::Lists, chunks.collect::<Result<Vec<_>>>()?)
}

/// Converts a list's items to strings and leaves out nulls. Any other value counts as a list of
/// one.
fn to_strings<'a>(
    call: &Call<'a, '_>,
    value: Value<'a>,
    items: fn(&List<'a>) -> &'a [Value<'a>],
) -> Result<Vec<Value<'a>>> {
    let items = if let Value::List(list) = value {
        items(list)
    } else {
        std::slice::from_ref(&value)
    };
    call.heap.budget.charge(size_of_val(items))?;
    items
        .iter()
        .filter(|item| !item.is_nil())
        .map(|&item| call.stringify(item))
        .collect()
}

/// Implements `sortAlpha`, which sorts a `[]string` in place.
fn sort<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let Value::List(list) = call.args[0] else {
        return call
            .heap
            .list(ListType::Strings, [call.stringify(call.args[0])?]);
    };
    let mut items = to_strings(call, call.args[0], List::items_in_any_order)?;
    let bytes: usize = items
        .iter()
        .map(|item| 8 + item.bytes().map_or(0, <[u8]>::len))
        .sum();
    call.heap
        .budget
        .charge(bytes.saturating_mul(items.len().max(2).ilog2() as usize))?;
    items.sort_by_key(|item| item.bytes());
    if list.go_type != ListType::Strings {
        return call.heap.list(ListType::Strings, items);
    }
    list.reorder(call.heap.items(items)?);
    Ok(call.args[0])
}
