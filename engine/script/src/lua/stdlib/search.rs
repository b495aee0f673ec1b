//! `string.find`, `match`, `gmatch` and `gsub`, on the budgeted matcher.

use bstr::ByteSlice;
use mlua::{MultiValue, Table, Value};

use super::base::shared;
use super::string::start_offset;
use crate::budget::check_length;
use crate::lua::call::{Call, Reply};
use crate::lua::fault::{Fault, Outcome};
use crate::lua::pattern::{Capture, Match, Pattern};
use crate::lua::value::{coerce, truthy};
use crate::lua::vm::Vm;

fn compile(call: &Call) -> Outcome<Pattern> {
    let source = call.unread_text(2)?;
    call.vm.spend(40 + 15 * source.len())?;
    Ok(Pattern::parse(&source)?)
}

fn capture_value(vm: Vm, text: &[u8], capture: &Capture) -> Outcome<Value> {
    match capture {
        Capture::Text(range) => vm.string(&text[range.clone()]),
        Capture::Position(offset) => Ok(Value::Integer(*offset as i64 + 1)),
    }
}

/// The captures of a match, or the whole match when the pattern has none.
fn results(vm: Vm, text: &[u8], found: &Match) -> Reply {
    let whole = [Capture::Text(found.range.clone())];
    let captures = if found.captures.is_empty() {
        &whole[..]
    } else {
        &found.captures
    };
    captures
        .iter()
        .map(|capture| capture_value(vm, text, capture))
        .collect()
}

pub(super) fn find(call: &Call) -> Reply {
    let (text, needle) = (call.unread_text(1)?, call.text(2)?);
    if needle.is_empty() {
        return call.give((1, 0));
    }
    let start = start_offset(call.integer_or(3, 1)?, text.len());
    if call.args.len() == 4 && truthy(call.get(4)) {
        let rest = text
            .get(start..)
            .ok_or_else(|| Fault::script("slice bounds out of range"))?;
        let offset = rest.find(&*needle);
        call.vm.spend(offset.unwrap_or(rest.len()))?;
        return match offset {
            Some(offset) => call.give((start + offset + 1, start + offset + needle.len())),
            None => call.give(Value::Nil),
        };
    }
    let Some(found) = compile(call)?.find(&text, start, &call.vm.session.budget)? else {
        return call.give(Value::Nil);
    };
    let captures = found
        .captures
        .iter()
        .map(|capture| capture_value(call.vm, &text, capture));
    call.give((
        found.range.start + 1,
        found.range.end,
        captures.collect::<Outcome<MultiValue>>()?,
    ))
}

/// Without a match, gopher-lua returns no value at all, not even nil.
pub(super) fn first_match(call: &Call) -> Reply {
    let text = call.unread_text(1)?;
    let start = start_offset(call.integer_or(3, 1)?, text.len());
    match compile(call)?.find(&text, start, &call.vm.session.budget)? {
        Some(found) => results(call.vm, &text, &found),
        None => call.give(()),
    }
}

/// As in gopher-lua, the iterator needs the second result as its argument.
pub(super) fn gmatch(call: &Call) -> Reply {
    let (vm, text, pattern) = (call.vm, call.unread_text(1)?, compile(call)?);
    let matches = pattern.find_all(&text, &vm.session.budget);
    let pending =
        vm.list(matches.map(|found| vm.list(results(vm, &text, &found?)?.into_iter().map(Ok))))?;
    let step = shared(vm, "gmatch", |call| {
        let pending = call.table(1)?;
        let position = pending
            .raw_get::<Option<u32>>(0)?
            .unwrap_or(0)
            .saturating_add(1);
        pending.raw_set(0, position)?;
        match pending.raw_get::<Option<Table>>(position)? {
            Some(values) => Ok(values
                .sequence_values::<Value>()
                .take(100)
                .collect::<mlua::Result<_>>()?),
            None => call.give(()),
        }
    })?;
    call.give((step, pending))
}

pub(super) fn gsub(call: &Call) -> Reply {
    let (text, pattern) = (call.unread_text(1)?, compile(call)?);
    if !matches!(
        call.get(3),
        Value::String(_) | Value::Table(_) | Value::Function(_)
    ) {
        return Err(call.bad(3, "string or table or function"));
    }
    let limit = match call.integer_or(4, -1)? {
        0 => return Err(Fault::unsupported("`gsub` with a limit of 0")),
        limit => usize::try_from(limit).unwrap_or(usize::MAX),
    };
    let (mut output, mut copied, mut count) = (Vec::new(), 0, 0);
    for found in pattern.find_all(&text, &call.vm.session.budget).take(limit) {
        let found = found?;
        count += 1;
        if let Some(replacement) = replacement(call, &text, &found)? {
            call.vm.spend(20 + replacement.len() / 128)?;
            output.extend_from_slice(&text[copied..found.range.start]);
            output.extend_from_slice(&replacement);
            copied = found.range.end;
            check_length(output.len())?;
        }
    }
    if count == 0 {
        return call.give((call.get(1), 0));
    }
    output.extend_from_slice(&text[copied..]);
    call.give((call.vm.string(output)?, count))
}

/// What takes the place of one match; `None` keeps it.
fn replacement(call: &Call, text: &[u8], found: &Match) -> Outcome<Option<Vec<u8>>> {
    let value = match call.get(3) {
        Value::Table(table) => {
            call.vm.spend(60)?;
            table.get(results(call.vm, text, found)?.pop_front())?
        }
        Value::Function(function) => call.invoke(function, results(call.vm, text, found)?)?,
        _ => return expand(&call.text(3)?, text, found).map(Some),
    };
    Ok(truthy(&value).then(|| coerce(&value).map(|text| text.to_vec()).unwrap_or_default()))
}

/// Fills in `%0` to `%9`. Unlike C Lua, gopher-lua keeps a `%` before any other character.
fn expand(template: &[u8], text: &[u8], found: &Match) -> Outcome<Vec<u8>> {
    let whole = Capture::Text(found.range.clone());
    let mut output = Vec::new();
    let mut bytes = template.iter().copied();
    while let Some(byte) = bytes.next() {
        let capture = match (byte == b'%').then(|| bytes.next()).flatten() {
            Some(b'0') => &whole,
            Some(b'1') if found.captures.is_empty() => &whole,
            Some(digit @ b'1'..=b'9') => found
                .captures
                .get(usize::from(digit - b'1'))
                .ok_or_else(|| Fault::script("invalid capture index"))?,
            other => {
                output.push(byte);
                output.extend(other.filter(|other| *other != b'%'));
                continue;
            }
        };
        match capture {
            Capture::Text(range) => output.extend_from_slice(&text[range.clone()]),
            Capture::Position(offset) => output.extend((offset + 1).to_string().bytes()),
        }
        check_length(output.len())?;
    }
    Ok(output)
}
