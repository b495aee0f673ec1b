//! Sprig's list functions.

use super::Param::{Any, Int, Str};
use super::math::to_int;
use super::{Call, Function, fixed, variadic};
use crate::error::{Fault, Outcome};
use crate::value::{List, ListType, Value};

pub(super) const TABLE: &[Function] = &[
    variadic(&["list", "tuple"], &[], Any, |c| {
        c.heap.list(ListType::Any, c.args.iter().copied())
    }),
    fixed(
        &["append", "push", "mustAppend", "mustPush"],
        &[Any, Any],
        |c| {
            c.heap.list(
                ListType::Any,
                [c.list(0, "push")?.items(), &c.args[1..]].concat(),
            )
        },
    ),
    fixed(&["prepend", "mustPrepend"], &[Any, Any], |c| {
        c.heap.list(
            ListType::Any,
            [&c.args[1..], c.list(0, "prepend")?.items()].concat(),
        )
    }),
    fixed(&["first", "mustFirst"], &[Any], |c| {
        Ok(*c
            .list(0, "find first")?
            .items()
            .first()
            .unwrap_or(&Value::Null))
    }),
    fixed(&["last", "mustLast"], &[Any], |c| {
        Ok(*c
            .list(0, "find last")?
            .items()
            .last()
            .unwrap_or(&Value::Null))
    }),
    fixed(&["rest", "mustRest"], &[Any], |c| {
        over(c, ListType::Any, c.list(0, "find rest")?.items().get(1..))
    }),
    fixed(&["initial", "mustInitial"], &[Any], |c| {
        over(
            c,
            ListType::Any,
            c.list(0, "find initial")?
                .items()
                .split_last()
                .map(|(_, initial)| initial),
        )
    }),
    fixed(&["reverse", "mustReverse"], &[Any], |c| {
        c.heap.list(
            ListType::Any,
            c.list(0, "find reverse")?.items().iter().rev().copied(),
        )
    }),
    fixed(&["compact", "mustCompact"], &[Any], |c| {
        filter(c, "compact", |item, _| Ok(item.is_true()))
    }),
    fixed(&["uniq", "mustUniq"], &[Any], |c| {
        filter(c, "find uniq", |item, kept| Ok(!holds(c, kept, item)?))
    }),
    variadic(&["without", "mustWithout"], &[Any], Any, |c| {
        filter(c, "find without", |item, _| {
            Ok(!holds(c, &c.args[1..], item)?)
        })
    }),
    fixed(&["has", "mustHas"], &[Any, Any], |c| {
        Ok(Value::Bool(
            !c.args[1].is_nil()
                && holds(c, c.list(1, "find has")?.items_in_any_order(), c.args[0])?,
        ))
    }),
    variadic(&["slice", "mustSlice"], &[Any], Any, slice),
    variadic(&["concat"], &[], Any, concat),
    fixed(&["chunk", "mustChunk"], &[Int, Any], chunk),
    fixed(&["toStrings"], &[Any], |c| match c.args[0] {
        Value::List(list) if list.of == ListType::Strings => Ok(c.args[0]),
        other => c
            .heap
            .list(ListType::Strings, strings(c, other, List::items)?),
    }),
    fixed(&["join"], &[Str, Any], |c| {
        c.join(
            c.text(0)?,
            strings(c, c.args[1], List::items)?
                .into_iter()
                .map(|piece| Ok(piece.text()?.into())),
        )
    }),
    fixed(&["sortAlpha"], &[Any], sort),
];

fn over<'a>(c: &Call<'a, '_>, of: ListType, items: Option<&'a [Value<'a>]>) -> Outcome<Value<'a>> {
    c.heap.budget.charge(size_of::<List<'_>>())?;
    Ok(Value::List(c.heap.list_over(of, items)))
}

fn holds<'a>(c: &Call<'a, '_>, items: &[Value<'a>], wanted: Value<'a>) -> Outcome<bool> {
    let mut answers = items
        .iter()
        .map(|item| item.deep_equal(wanted, &c.heap.budget, 0));
    answers
        .find(|answer| !matches!(answer, Ok(false)))
        .unwrap_or(Ok(false))
}

/// `keep` sees an item and those kept so far. The result is in a random order if the input was.
fn filter<'a>(
    c: &Call<'a, '_>,
    action: &str,
    keep: impl Fn(Value<'a>, &[Value<'a>]) -> Outcome<bool>,
) -> Outcome<Value<'a>> {
    let list = c.list(0, action)?;
    c.heap
        .budget
        .charge(size_of_val(list.items_in_any_order()))?;
    let mut kept = Vec::new();
    for &item in list.items_in_any_order() {
        if keep(item, &kept)? {
            kept.push(item);
        }
    }
    let result = c.heap.list_over(ListType::Any, Some(c.heap.items(kept)?));
    result.shuffled.set(list.shuffled.get());
    Ok(Value::List(result))
}

fn slice<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let Value::List(list) = c.args[0] else {
        return Err(Fault::exec(format!(
            "list should be type of slice or array but {}",
            c.args[0].kind_name()
        )));
    };
    if list.len() == 0 {
        return Ok(Value::Null);
    }
    let bound = |position: usize, default: usize| {
        c.args
            .get(position)
            .map_or(Ok(default as i64), |&at| to_int(c, at))
    };
    let range = usize::try_from(bound(1, 0)?)
        .ok()
        .zip(usize::try_from(bound(2, list.len())?).ok());
    let items = range.and_then(|(start, end)| list.items().get(start..end));
    over(
        c,
        list.of,
        Some(items.ok_or_else(|| Fault::exec("reflect.Value.Slice: slice index out of bounds"))?),
    )
}

fn concat<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let lists = (0..c.args.len())
        .map(|position| c.list(position, "concat"))
        .collect::<Outcome<Vec<_>>>()?;
    let items = c
        .heap
        .items(lists.iter().flat_map(|list| list.items()).copied())?;
    over(c, ListType::Any, (!items.is_empty()).then_some(items))
}

fn chunk<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let items = c.list(1, "chunk")?.items();
    if c.int(0) < 1 {
        return Err(Fault::unsupported("chunks of fewer than one item"));
    }
    let chunks = items
        .chunks(c.count(0)?)
        .map(|chunk| over(c, ListType::Any, Some(chunk)));
    c.heap
        .list(ListType::Lists, chunks.collect::<Outcome<Vec<_>>>()?)
}

/// A list's items as strings, without nulls. Anything else counts as a list of one.
fn strings<'a>(
    c: &Call<'a, '_>,
    value: Value<'a>,
    items: fn(&List<'a>) -> &'a [Value<'a>],
) -> Outcome<Vec<Value<'a>>> {
    let items = if let Value::List(list) = value {
        items(list)
    } else {
        std::slice::from_ref(&value)
    };
    c.heap.budget.charge(size_of_val(items))?;
    items
        .iter()
        .filter(|item| !item.is_nil())
        .map(|&item| c.stringify(item))
        .collect()
}

/// A `[]string` is sorted in place.
fn sort<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let Value::List(list) = c.args[0] else {
        return c.heap.list(ListType::Strings, [c.stringify(c.args[0])?]);
    };
    let mut items = strings(c, c.args[0], List::items_in_any_order)?;
    let bytes: usize = items
        .iter()
        .map(|item| 8 + item.bytes().map_or(0, <[u8]>::len))
        .sum();
    c.heap
        .budget
        .charge(bytes.saturating_mul(items.len().max(2).ilog2() as usize))?;
    items.sort_by_key(|item| item.bytes());
    if list.of != ListType::Strings {
        return c.heap.list(ListType::Strings, items);
    }
    list.reorder(c.heap.items(items)?);
    Ok(c.args[0])
}
