//! Sprig's regular expression functions.

use std::sync::Arc;

use regex::{Captures, Match};

use super::Param::{Int, Str};
use super::{Call, Function, fixed};
use crate::error::{Result, Swallow};
use crate::go::regexp::{MAX_CACHED, Pattern};
use crate::limits::{Limit, NODE_BYTES};
use crate::print::format::append;
use crate::value::{ListType, Value};

/// The work charged for each part of a pattern, the first time that a render uses it.
const COMPILE_WORK_PER_PART: usize = 2048;

pub(super) const TABLE: &[Function] = &[
    fixed(&["regexMatch"], &[Str, Str], |call| {
        is_match(call).or_swallow(|_| Value::Bool(false))
    }),
    fixed(&["mustRegexMatch"], &[Str, Str], is_match),
    fixed(&["regexFind", "mustRegexFind"], &[Str, Str], find),
    fixed(
        &["regexFindAll", "mustRegexFindAll"],
        &[Str, Str, Int],
        find_all,
    ),
    fixed(
        &["regexReplaceAll", "mustRegexReplaceAll"],
        &[Str, Str, Str],
        |call| replace(call, call.text(2)?.contains('$')),
    ),
    fixed(
        &["regexReplaceAllLiteral", "mustRegexReplaceAllLiteral"],
        &[Str, Str, Str],
        |call| replace(call, false),
    ),
    fixed(&["regexSplit", "mustRegexSplit"], &[Str, Str, Int], split),
    fixed(&["regexQuoteMeta"], &[Str], quote_meta),
];

fn find<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let found = pattern(call)?.regex.find(call.text(1)?);
    Ok(Value::Str(found.map_or("", |found| found.as_str())))
}

/// Without a match, the result is Go's nil slice.
fn find_all<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let found = matches(call, result_limit(call))?;
    let items = call
        .heap
        .items(found.iter().map(|found| Value::Str(found.as_str())))?;
    let items = (!items.is_empty()).then_some(items);
    Ok(Value::List(call.heap.shared_list(ListType::Strings, items)))
}

fn quote_meta<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let escaped = call.text(0)?.chars().flat_map(|character| {
        let backslash = r"\.+*?()|[]{}^$".contains(character).then_some('\\');
        backslash.into_iter().chain([character])
    });
    call.heap.string(escaped.collect::<String>())
}

/// Compiles the first argument, and charges for one search of the second.
fn pattern(call: &Call<'_, '_>) -> Result<Arc<Pattern>> {
    let text = call.text(0)?;
    let budget = &call.heap.budget;
    let pattern = call
        .heap
        .patterns
        .get(text)
        .inspect_err(|_| budget.record((text.len() + 32) * NODE_BYTES))?;
    let mut charged_patterns = call.heap.charged_patterns.borrow_mut();
    // Past the size of the cache, any use may compile again.
    if charged_patterns.insert(text) || charged_patterns.len() > MAX_CACHED {
        budget.charge((pattern.translation.size + 32) * COMPILE_WORK_PER_PART)?;
    }
    budget.charge(call.bytes(1).len().saturating_mul(pattern.translation.size) / 2)?;
    Ok(pattern)
}

fn is_match<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    Ok(Value::Bool(pattern(call)?.regex.is_match(call.text(1)?)))
}

/// Returns the largest number of results that the caller wants. A negative number means all.
fn result_limit(call: &Call<'_, '_>) -> usize {
    usize::try_from(call.int(2)).unwrap_or(usize::MAX)
}

fn matches<'a>(call: &Call<'a, '_>, limit: usize) -> Result<Vec<Match<'a>>> {
    let pattern = pattern(call)?;
    let text = call.text(1)?;
    let charged = pattern.regex.find_iter(text).take(limit).map(|found| {
        let read_ahead = if pattern.translation.unbounded {
            text.len() - found.end()
        } else {
            0
        };
        call.heap.budget.charge(2 * NODE_BYTES + read_ahead / 2)?;
        Ok(found)
    });
    charged.collect()
}

fn replace<'a>(call: &Call<'a, '_>, expands: bool) -> Result<Value<'a>> {
    let pattern = pattern(call)?;
    let text = call.text(1)?;
    let replacement = call.text(2)?;
    let references = replacement.matches('$').count();
    let mut out = String::new();
    let mut copied = 0;
    for found in matches(call, usize::MAX)? {
        out += &text[copied..found.start()];
        copied = found.end();
        call.heap.budget.charge(replacement.len())?;
        if expands && let Some(groups) = pattern.regex.captures_at(text, found.start()) {
            Limit::WorkBytes.check(references.saturating_mul(found.len()))?;
            expand(&groups, replacement, &mut out)?;
        } else {
            append(&mut out, replacement)?;
        }
    }
    call.heap.string(out + &text[copied..])
}

fn expand(groups: &Captures<'_>, replacement: &str, out: &mut String) -> Result<()> {
    groups.expand(replacement, out);
    Limit::TextBytes.check(out.len())
}

/// Unlike Rust's, Go's split gives no empty piece for an empty match at either end.
fn split<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let text = call.text(1)?;
    let limit = result_limit(call);
    let separators = matches(call, limit)?;
    if limit == 0 || text.is_empty() && call.text(0)?.is_empty() {
        return Ok(Value::List(
            call.heap
                .shared_list(ListType::Strings, (limit > 0).then_some(&[])),
        ));
    }
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut has_last_piece = true;
    for separator in separators
        .iter()
        .filter(|separator| separator.end() > 0)
        .take(limit - 1)
    {
        pieces.push(&text[start..separator.start()]);
        start = separator.end();
        has_last_piece = separator.start() < text.len();
    }
    if has_last_piece {
        pieces.push(&text[start..]);
    }
    call.heap
        .list(ListType::Strings, pieces.into_iter().map(Value::Str))
}
