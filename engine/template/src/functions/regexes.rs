//! Sprig's regular expression functions.

use std::sync::Arc;

use regex::{Captures, Match};

use super::Param::{Int, Str};
use super::{Call, Function, fixed};
use crate::error::{Outcome, Swallow};
use crate::go::regexp::{MAX_CACHED, Pattern};
use crate::limits::{Limit, NODE_BYTES};
use crate::print::format::append;
use crate::value::{ListType, Value};

/// The work charged for each part of a pattern, the first time that a render uses it.
const COMPILE_WORK_PER_PART: usize = 2048;

pub(super) const TABLE: &[Function] = &[
    fixed(&["regexMatch"], &[Str, Str], |c| {
        is_match(c).or_swallow(|_| Value::Bool(false))
    }),
    fixed(&["mustRegexMatch"], &[Str, Str], is_match),
    fixed(&["regexFind", "mustRegexFind"], &[Str, Str], |c| {
        Ok(Value::Str(
            pattern(c)?
                .regex
                .find(c.text(1)?)
                .map_or("", |found| found.as_str()),
        ))
    }),
    fixed(
        &["regexFindAll", "mustRegexFindAll"],
        &[Str, Str, Int],
        |c| {
            let items = c.heap.items(
                matches(c, most(c))?
                    .iter()
                    .map(|found| Value::Str(found.as_str())),
            )?;
            Ok(Value::List(c.heap.list_over(
                ListType::Strings,
                (!items.is_empty()).then_some(items),
            )))
        },
    ),
    fixed(
        &["regexReplaceAll", "mustRegexReplaceAll"],
        &[Str, Str, Str],
        |c| replace(c, c.text(2)?.contains('$')),
    ),
    fixed(
        &["regexReplaceAllLiteral", "mustRegexReplaceAllLiteral"],
        &[Str, Str, Str],
        |c| replace(c, false),
    ),
    fixed(&["regexSplit", "mustRegexSplit"], &[Str, Str, Int], split),
    fixed(&["regexQuoteMeta"], &[Str], |c| {
        let escaped = c.text(0)?.chars().flat_map(|c| {
            r"\.+*?()|[]{}^$"
                .contains(c)
                .then_some('\\')
                .into_iter()
                .chain([c])
        });
        c.heap.string(escaped.collect::<String>())
    }),
];

fn pattern(c: &Call<'_, '_>) -> Outcome<Arc<Pattern>> {
    let (text, budget) = (c.text(0)?, &c.heap.budget);
    let pattern = c
        .heap
        .patterns
        .get(text)
        .inspect_err(|_| budget.record((text.len() + 32) * NODE_BYTES))?;
    let mut paid = c.heap.patterns_paid.borrow_mut();
    // Past the size of the cache, any use may compile again.
    if paid.insert(text) || paid.len() > MAX_CACHED {
        budget.charge((pattern.translation.size + 32) * COMPILE_WORK_PER_PART)?;
    }
    budget.charge(c.bytes(1).len().saturating_mul(pattern.translation.size) / 2)?;
    Ok(pattern)
}

fn is_match<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    Ok(Value::Bool(pattern(c)?.regex.is_match(c.text(1)?)))
}

fn most(c: &Call<'_, '_>) -> usize {
    usize::try_from(c.int(2)).unwrap_or(usize::MAX)
}

fn matches<'a>(c: &Call<'a, '_>, most: usize) -> Outcome<Vec<Match<'a>>> {
    let (pattern, text) = (pattern(c)?, c.text(1)?);
    let charged = pattern.regex.find_iter(text).take(most).map(|found| {
        let read_ahead = if pattern.translation.unbounded {
            text.len() - found.end()
        } else {
            0
        };
        c.heap
            .budget
            .charge(2 * NODE_BYTES + read_ahead / 2)
            .map(|()| found)
    });
    charged.collect()
}

fn replace<'a>(c: &Call<'a, '_>, expands: bool) -> Outcome<Value<'a>> {
    let (pattern, text, replacement) = (pattern(c)?, c.text(1)?, c.text(2)?);
    let references = replacement.matches('$').count();
    let (mut out, mut copied) = (String::new(), 0);
    for found in matches(c, usize::MAX)? {
        out += &text[copied..found.start()];
        copied = found.end();
        c.heap.budget.charge(replacement.len())?;
        match expands
            .then(|| pattern.regex.captures_at(text, found.start()))
            .flatten()
        {
            Some(groups) => {
                Limit::WorkBytes.check(references.saturating_mul(found.len()))?;
                expand(&groups, replacement, &mut out)?;
            }
            None => append(&mut out, replacement)?,
        }
    }
    c.heap.string(out + &text[copied..])
}

fn expand(groups: &Captures<'_>, replacement: &str, out: &mut String) -> Outcome<()> {
    groups.expand(replacement, out);
    Limit::TextBytes.check(out.len())
}

/// Unlike Rust's, Go's split gives no empty piece for an empty match at either end.
fn split<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let (text, most) = (c.text(1)?, most(c));
    let cuts = matches(c, most)?;
    if most == 0 || text.is_empty() && c.text(0)?.is_empty() {
        return Ok(Value::List(
            c.heap
                .list_over(ListType::Strings, (most > 0).then_some(&[])),
        ));
    }
    let (mut pieces, mut start, mut open) = (Vec::new(), 0, true);
    for cut in cuts.iter().filter(|cut| cut.end() > 0).take(most - 1) {
        pieces.push(&text[start..cut.start()]);
        (start, open) = (cut.end(), cut.start() < text.len());
    }
    pieces.extend(open.then(|| &text[start..]));
    c.heap
        .list(ListType::Strings, pieces.into_iter().map(Value::Str))
}
