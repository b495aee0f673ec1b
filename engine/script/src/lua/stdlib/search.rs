//! `string.find`, `match`, `gmatch` and `gsub`, on the budgeted matcher.

use bstr::ByteSlice;
use mlua::{MultiValue, Table, Value};

use super::base::shared_iterator;
use super::string::start_offset;
use crate::budget::check_length;
use crate::lua::call::{Call, CallResult};
use crate::lua::native_error::{NativeError, NativeResult};
use crate::lua::pattern::{Capture, Match, Pattern};
use crate::lua::value::{coerce_to_text, truthy};
use crate::lua::vm::Vm;

fn compile(call: &Call) -> NativeResult<Pattern> {
    let source = call.uncharged_text(2)?;
    call.vm.spend(40 + 15 * source.len())?;
    Ok(Pattern::parse(&source)?)
}

fn capture_value(vm: Vm, text: &[u8], capture: &Capture) -> NativeResult<Value> {
    match capture {
        Capture::Text(range) => vm.string(&text[range.clone()]),
        Capture::Position(offset) => Ok(Value::Integer(*offset as i64 + 1)),
    }
}

/// Returns the captures of a match, or the whole match when the pattern has none.
fn results(vm: Vm, text: &[u8], found: &Match) -> CallResult {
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

pub(super) fn find(call: &Call) -> CallResult {
    let text = call.uncharged_text(1)?;
    let needle = call.text(2)?;
    if needle.is_empty() {
        return call.return_values((1, 0));
    }
    let start = start_offset(call.integer_or(3, 1)?, text.len());
    if call.args.len() == 4 && truthy(call.get(4)) {
        let rest = text
            .get(start..)
            .ok_or_else(|| NativeError::script("slice bounds out of range"))?;
        let offset = rest.find(&*needle);
        call.vm.spend(offset.unwrap_or(rest.len()))?;
        return match offset {
            Some(offset) => call.return_values((start + offset + 1, start + offset + needle.len())),
            None => call.return_values(Value::Nil),
        };
    }
    let Some(found) = compile(call)?.find(&text, start, &call.vm.session.budget)? else {
        return call.return_values(Value::Nil);
    };
    let captures = found
        .captures
        .iter()
        .map(|capture| capture_value(call.vm, &text, capture));
    call.return_values((
        found.range.start + 1,
        found.range.end,
        captures.collect::<NativeResult<MultiValue>>()?,
    ))
}

/// Without a match, gopher-lua returns no value at all, not even nil.
pub(super) fn first_match(call: &Call) -> CallResult {
    let text = call.uncharged_text(1)?;
    let start = start_offset(call.integer_or(3, 1)?, text.len());
    match compile(call)?.find(&text, start, &call.vm.session.budget)? {
        Some(found) => results(call.vm, &text, &found),
        None => call.return_values(()),
    }
}

/// As in gopher-lua, the iterator needs the second result as its argument.
pub(super) fn gmatch(call: &Call) -> CallResult {
    let vm = call.vm;
    let text = call.uncharged_text(1)?;
    let pattern = compile(call)?;
    let matches = pattern.find_all(&text, &vm.session.budget);
    let pending =
        vm.list(matches.map(|found| vm.list(results(vm, &text, &found?)?.into_iter().map(Ok))))?;
    let step = shared_iterator(vm, "gmatch", next_match)?;
    call.return_values((step, pending))
}

/// The iterator of `gmatch`. Its state lists the matches, and counts those returned at index 0.
fn next_match(call: &Call) -> CallResult {
    let pending = call.table(1)?;
    let returned: Option<u32> = pending.raw_get(0)?;
    let position = returned.unwrap_or(0).saturating_add(1);
    pending.raw_set(0, position)?;
    let Some(captures) = pending.raw_get::<Option<Table>>(position)? else {
        return call.return_values(());
    };
    let values = captures.sequence_values::<Value>().take(100);
    Ok(values.collect::<mlua::Result<_>>()?)
}

pub(super) fn gsub(call: &Call) -> CallResult {
    let text = call.uncharged_text(1)?;
    let pattern = compile(call)?;
    if !matches!(
        call.get(3),
        Value::String(_) | Value::Table(_) | Value::Function(_)
    ) {
        return Err(call.bad_argument(3, "string or table or function"));
    }
    let limit = match call.integer_or(4, -1)? {
        0 => return Err(NativeError::unsupported("`gsub` with a limit of 0")),
        limit => usize::try_from(limit).unwrap_or(usize::MAX),
    };
    let mut output = Vec::new();
    let mut copied = 0;
    let mut count = 0;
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
        return call.return_values((call.get(1), 0));
    }
    output.extend_from_slice(&text[copied..]);
    call.return_values((call.vm.string(output)?, count))
}

/// Returns the replacement for one match, or `None` if the match is to stay.
fn replacement(call: &Call, text: &[u8], found: &Match) -> NativeResult<Option<Vec<u8>>> {
    let value = match call.get(3) {
        Value::Table(table) => {
            call.vm.spend(60)?;
            table.get(results(call.vm, text, found)?.pop_front())?
        }
        Value::Function(function) => call.invoke(function, results(call.vm, text, found)?)?,
        _ => return expand(&call.text(3)?, text, found).map(Some),
    };
    if !truthy(&value) {
        return Ok(None);
    }
    let text = coerce_to_text(&value).map(|text| text.to_vec());
    Ok(Some(text.unwrap_or_default()))
}

/// Fills in `%0` to `%9`. Unlike C Lua, gopher-lua keeps a `%` before any other character.
fn expand(template: &[u8], text: &[u8], found: &Match) -> NativeResult<Vec<u8>> {
    let whole = Capture::Text(found.range.clone());
    let mut output = Vec::new();
    let mut bytes = template.iter().copied();
    while let Some(byte) = bytes.next() {
        let escaped = if byte == b'%' { bytes.next() } else { None };
        let capture = match escaped {
            Some(b'0') => &whole,
            Some(b'1') if found.captures.is_empty() => &whole,
            Some(digit @ b'1'..=b'9') => found
                .captures
                .get(usize::from(digit - b'1'))
                .ok_or_else(|| NativeError::script("invalid capture index"))?,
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
