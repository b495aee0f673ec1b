//! YAML as sigs.k8s.io/yaml 1.6 writes it: the value goes through JSON, and keys are in natural order.

use fleet_twin_go::number;
use fleet_twin_go::unicode::is_letter;

use super::json::Shape;
use super::yaml_scalar::{Place, Scalars};
use crate::error::{Fault, Outcome, Swallow};
use crate::limits::{Budget, Limit};
use crate::value::Value;

/// A longer key is written after `? `.
const MAX_SIMPLE_KEY_BYTES: usize = 128;

/// Sveltos's `toYaml`: no final newline, and nothing at all when Go's encoder fails.
pub(crate) fn write(value: Value<'_>, budget: &Budget) -> Outcome<String> {
    let mut writer = Writer {
        out: Scalars::default(),
        budget,
    };
    let text = writer
        .value(value, Slot::Root, 0)
        .map(|()| writer.out.finish());
    text.or_swallow(|_| String::new())
}

/// What precedes a value, and at which indent.
#[derive(Clone, Copy)]
enum Slot {
    Root,
    AfterKey(usize),
    /// After `-`, or the `:` of a long key: a collection starts on the same line.
    AfterMark(usize),
}

struct Writer<'b> {
    out: Scalars,
    budget: &'b Budget,
}

impl Writer<'_> {
    fn value(&mut self, value: Value<'_>, slot: Slot, depth: usize) -> Outcome<()> {
        Limit::TextBytes.check(self.out.len())?;
        let indent = match slot {
            Slot::Root => 0,
            Slot::AfterKey(indent) | Slot::AfterMark(indent) => indent + 2,
        };
        match Shape::of(value, self.budget, depth)? {
            Shape::Array(items) if !items.is_empty() => {
                let indent = if let Slot::AfterKey(own) = slot {
                    own
                } else {
                    indent
                };
                for (index, &item) in items.iter().enumerate() {
                    self.start_entry(slot, index, indent);
                    self.out.word("-");
                    self.value(item, Slot::AfterMark(indent), depth + 1)?;
                }
            }
            Shape::Object(entries) if !entries.is_empty() => {
                for (index, (key, item)) in self.sorted(entries)?.into_iter().enumerate() {
                    self.start_entry(slot, index, indent);
                    let slot = self.key(key, indent)?;
                    self.value(item, slot, depth + 1)?;
                }
            }
            Shape::Array(_) => self.out.word("[]"),
            Shape::Object(_) => self.out.word("{}"),
            Shape::Null => self.out.word("null"),
            Shape::Bool(value) => self.out.word(&value.to_string()),
            Shape::Number(text) => self.out.word(&reread(text)),
            Shape::Text(text) => self.out.string(
                &text,
                Place::Value {
                    indent: indent.max(2),
                },
            )?,
        }
        Ok(())
    }

    fn start_entry(&mut self, slot: Slot, index: usize, indent: usize) {
        if index > 0 || matches!(slot, Slot::AfterKey(_)) {
            self.out.start_line(indent);
        }
    }

    fn key(&mut self, key: &str, indent: usize) -> Outcome<Slot> {
        if key.len() <= MAX_SIMPLE_KEY_BYTES && !key.contains(['\n', '\r']) {
            self.out.string(key, Place::SimpleKey)?;
            self.out.push(':');
            return Ok(Slot::AfterKey(indent));
        }
        // Go reads its own JSON back as YAML, where a key may take only so many characters.
        if key.len() > 1000 {
            return Err(Fault::unsupported("YAML keys of more than 1000 bytes"));
        }
        self.out.word("?");
        self.out.string(key, Place::Value { indent: indent + 2 })?;
        self.out.start_line(indent);
        self.out.word(":");
        Ok(Slot::AfterMark(indent))
    }

    /// Go's order is not a total one, which the standard sort would answer with a panic.
    fn sorted<'a>(&self, entries: Vec<(&'a str, Value<'a>)>) -> Outcome<Vec<(&'a str, Value<'a>)>> {
        let mut sorted: Vec<(&str, _)> = Vec::with_capacity(entries.len());
        for entry in entries {
            let at = sorted.partition_point(|(key, _)| precedes(key, entry.0));
            self.budget.charge(entry.0.len() * 4 + sorted.len() - at)?;
            sorted.insert(at, entry);
        }
        Ok(sorted)
    }
}

/// A JSON number after the trip through YAML: whole ones that fit 64 bits stay whole.
fn reread(text: String) -> String {
    match text.parse::<i128>() {
        Ok(whole) if (i128::from(i64::MIN)..=i128::from(u64::MAX)).contains(&whole) => {
            whole.to_string()
        }
        _ => text
            .parse()
            .map_or(text, |float| number::general(float, None)),
    }
}

/// At the first difference, runs of digits compare as numbers, and letters come after all else.
fn precedes(left: &str, right: &str) -> bool {
    let Some(((at, a), b)) = left
        .char_indices()
        .zip(right.chars())
        .find(|((_, a), b)| a != b)
    else {
        return left.len() < right.len();
    };
    if is_letter(a) || is_letter(b) {
        return (is_letter(a), a) < (is_letter(b), b);
    }
    let mid_number = left[..at]
        .bytes()
        .rev()
        .take_while(u8::is_ascii_digit)
        .any(|digit| digit != b'0');
    let start = i64::from(mid_number && (a == '0' || b == '0'));
    let run = |text: &str| {
        let digits = text[at..].bytes().take_while(u8::is_ascii_digit);
        digits.fold((start, 0), |(n, count), digit| {
            (
                n.wrapping_mul(10).wrapping_add((digit - b'0').into()),
                count + 1,
            )
        })
    };
    (run(left), a) < (run(right), b)
}
