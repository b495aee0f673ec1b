//! YAML as sigs.k8s.io/yaml 1.6 writes it: the value goes through JSON, and keys are in natural order.

use fleet_twin_go::number;
use fleet_twin_go::unicode::is_letter;

use super::json::JsonNode;
use super::yaml_scalar::{Emitter, ScalarContext};
use crate::error::{Failure, Result, Swallow};
use crate::limits::{Budget, Limit};
use crate::value::Value;

/// A longer key is written after `? `.
const MAX_SIMPLE_KEY_BYTES: usize = 128;

/// Writes `value` as Sveltos's `toYaml` does: without a final newline, and as an empty string when
/// Go's encoder fails.
pub(crate) fn write(value: Value<'_>, budget: &Budget) -> Result<String> {
    let mut writer = Writer {
        out: Emitter::default(),
        budget,
    };
    match writer.value(value, Position::Root, 0) {
        Ok(()) => Ok(writer.out.finish()),
        Err(failure) => Err(failure).or_swallow(|_| String::new()),
    }
}

/// The syntax that precedes a value, with its indent.
#[derive(Clone, Copy)]
enum Position {
    Root,
    AfterKey(usize),
    /// The value follows `-` or the `:` of a long key, where a collection starts on the same line.
    AfterIndicator(usize),
}

struct Writer<'b> {
    out: Emitter,
    budget: &'b Budget,
}

impl Writer<'_> {
    fn value(&mut self, value: Value<'_>, position: Position, depth: usize) -> Result<()> {
        Limit::TextBytes.check(self.out.len())?;
        let indent = match position {
            Position::Root => 0,
            Position::AfterKey(indent) | Position::AfterIndicator(indent) => indent + 2,
        };
        match JsonNode::from_value(value, self.budget, depth)? {
            JsonNode::Array(items) if !items.is_empty() => {
                let indent = if let Position::AfterKey(key_indent) = position {
                    key_indent
                } else {
                    indent
                };
                for (index, &item) in items.iter().enumerate() {
                    self.start_entry(position, index, indent);
                    self.out.word("-");
                    self.value(item, Position::AfterIndicator(indent), depth + 1)?;
                }
            }
            JsonNode::Object(entries) if !entries.is_empty() => {
                for (index, (key, item)) in self.sorted(entries)?.into_iter().enumerate() {
                    self.start_entry(position, index, indent);
                    let position = self.key(key, indent)?;
                    self.value(item, position, depth + 1)?;
                }
            }
            JsonNode::Array(_) => self.out.word("[]"),
            JsonNode::Object(_) => self.out.word("{}"),
            JsonNode::Null => self.out.word("null"),
            JsonNode::Bool(value) => self.out.word(&value.to_string()),
            JsonNode::Number(text) => self.out.word(&round_trip_number(text)),
            JsonNode::Text(text) => self.out.string(
                &text,
                ScalarContext::Value {
                    indent: indent.max(2),
                },
            )?,
        }
        Ok(())
    }

    fn start_entry(&mut self, position: Position, index: usize, indent: usize) {
        if index > 0 || matches!(position, Position::AfterKey(_)) {
            self.out.start_line(indent);
        }
    }

    fn key(&mut self, key: &str, indent: usize) -> Result<Position> {
        if key.len() <= MAX_SIMPLE_KEY_BYTES && !key.contains(['\n', '\r']) {
            self.out.string(key, ScalarContext::SimpleKey)?;
            self.out.push(':');
            return Ok(Position::AfterKey(indent));
        }
        // Go reads its own JSON back as YAML, where a key may take only so many characters.
        if key.len() > 1000 {
            return Err(Failure::unsupported("YAML keys of more than 1000 bytes"));
        }
        self.out.word("?");
        self.out
            .string(key, ScalarContext::Value { indent: indent + 2 })?;
        self.out.start_line(indent);
        self.out.word(":");
        Ok(Position::AfterIndicator(indent))
    }

    /// Sorts by insertion, because Go's order is not a total one and the standard sort would panic.
    fn sorted<'a>(&self, entries: Vec<(&'a str, Value<'a>)>) -> Result<Vec<(&'a str, Value<'a>)>> {
        let mut sorted: Vec<(&str, _)> = Vec::with_capacity(entries.len());
        for entry in entries {
            let index = sorted.partition_point(|(key, _)| precedes(key, entry.0));
            self.budget
                .charge(entry.0.len() * 4 + sorted.len() - index)?;
            sorted.insert(index, entry);
        }
        Ok(sorted)
    }
}

/// Rewrites a JSON number as Go's trip through YAML does. Integers that fit 64 bits stay integers.
fn round_trip_number(text: String) -> String {
    match text.parse::<i128>() {
        Ok(integer) if (i128::from(i64::MIN)..=i128::from(u64::MAX)).contains(&integer) => {
            integer.to_string()
        }
        _ => text
            .parse()
            .map_or(text, |float| number::format_general(float, None)),
    }
}

/// Compares keys as go-yaml does. At the first difference, runs of digits compare as numbers, and
/// letters come after everything else.
fn precedes(left: &str, right: &str) -> bool {
    let mut pairs = left.char_indices().zip(right.chars());
    let Some(((offset, a), b)) = pairs.find(|((_, a), b)| a != b) else {
        return left.len() < right.len();
    };
    if is_letter(a) || is_letter(b) {
        return (is_letter(a), a) < (is_letter(b), b);
    }
    let is_within_number = left[..offset]
        .bytes()
        .rev()
        .take_while(u8::is_ascii_digit)
        .any(|digit| digit != b'0');
    let start = i64::from(is_within_number && (a == '0' || b == '0'));
    (leading_number(&left[offset..], start), a) < (leading_number(&right[offset..], start), b)
}

/// Appends the leading digits of `text` to `start`. Returns the number and the count of digits.
fn leading_number(text: &str, start: i64) -> (i64, usize) {
    let mut number = start;
    let mut count = 0;
    for digit in text.bytes().take_while(u8::is_ascii_digit) {
        number = number.wrapping_mul(10).wrapping_add((digit - b'0').into());
        count += 1;
    }
    (number, count)
}
