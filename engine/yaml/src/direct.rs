//! Reads text as programs write it. Values are built straight from the parser's events, which is
//! half the work of going through serde.
//!
//! Invariant: this reader gives what [`crate::general`] gives, or nothing. It gives up at a syntax
//! error, a limit, an anchor, a tag, a merge key, a key that is not text, and a number in a
//! notation of YAML's own.

use serde_json::{Map, Number, Value};
use serde_saphyr::granit_parser::{Event, ScalarStyle};

use crate::events::{events, line_number};
use crate::limits::{MAX_BYTES, MAX_DEPTH, NodeLimit};

/// The id that the parser gives to a value without an anchor.
const NO_ANCHOR: usize = 0;
const NULLS: [&str; 5] = ["", "~", "null", "Null", "NULL"];
const TRUES: [&str; 4] = ["true", "yes", "y", "on"];
const FALSES: [&str; 4] = ["false", "no", "n", "off"];

/// A collection whose end has not been reached.
enum OpenCollection {
    List(Vec<Value>),
    /// A mapping, with the key whose value comes next.
    Mapping(Map<String, Value>, Option<String>),
}

/// Returns each non-empty document with its first line, or `None` if the text needs the general
/// reader.
pub(crate) fn documents(text: &str, limit: NodeLimit) -> Option<Vec<(u32, Value)>> {
    let mut documents = Vec::new();
    let mut open = Vec::new();
    let mut line = 1;
    let mut events_left = limit.nodes;
    let mut bytes_left = MAX_BYTES;
    for next in events(text) {
        let (event, span) = next.ok()?;
        events_left = events_left.checked_sub(1)?;
        if open.is_empty() {
            line = line_number(span.start.line());
        }
        let value = match event {
            Event::Scalar(text, style, NO_ANCHOR, None) => {
                bytes_left = bytes_left.checked_sub(text.len())?;
                let is_plain = style == ScalarStyle::Plain;
                if let Some(OpenCollection::Mapping(_, key @ None)) = open.last_mut() {
                    if is_plain && !is_text_key(&text) {
                        return None;
                    }
                    *key = Some(text.into_owned());
                    continue;
                }
                if is_plain {
                    plain_scalar(&text)?
                } else {
                    text.into()
                }
            }
            Event::SequenceStart(_, NO_ANCHOR, None) if open.len() < MAX_DEPTH => {
                open.push(OpenCollection::List(Vec::new()));
                continue;
            }
            Event::MappingStart(_, NO_ANCHOR, None) if open.len() < MAX_DEPTH => {
                open.push(OpenCollection::Mapping(Map::new(), None));
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => match open.pop()? {
                OpenCollection::List(items) => items.into(),
                OpenCollection::Mapping(entries, _) => entries.into(),
            },
            Event::StreamStart
            | Event::StreamEnd
            | Event::DocumentStart(..)
            | Event::DocumentEnd => continue,
            _ => return None,
        };
        match open.last_mut() {
            Some(OpenCollection::List(items)) => items.push(value),
            Some(OpenCollection::Mapping(entries, key)) => {
                entries.insert(key.take()?, value);
            }
            None if value.is_null() => {}
            None => documents.push((line, value)),
        }
    }
    Some(documents)
}

/// An unquoted key is kept as it is written, unless it merges, is null, or may be another spelling of a number.
fn is_text_key(text: &str) -> bool {
    text != "<<" && !NULLS.contains(&text) && !(starts_as_number(text) && is_integer(text))
}

/// Returns the value of an unquoted scalar, or `None` if it needs the general reader.
fn plain_scalar(text: &str) -> Option<Value> {
    let is_among = |words: [&str; 4]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    Some(match text {
        _ if starts_as_number(text) => return number_or_text(text),
        _ if NULLS.contains(&text) => Value::Null,
        _ if is_among(TRUES) => true.into(),
        _ if is_among(FALSES) => false.into(),
        _ => text.into(),
    })
}

fn starts_as_number(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9' | b'+' | b'-' | b'.', ..])
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

/// Whether the text is a whole number in some notation. It errs toward yes.
fn is_integer(text: &str) -> bool {
    let (digits, radix) = match unsigned(text).as_bytes() {
        [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
        [b'0', b'o' | b'O' | b'b' | b'B', digits @ ..] | digits => (digits, 10),
    };
    !digits.is_empty()
        && digits
            .iter()
            .all(|digit| *digit == b'_' || char::from(*digit).is_digit(radix))
}

fn number_or_text(text: &str) -> Option<Value> {
    if is_integer(text) {
        let number = text
            .parse::<Number>()
            .ok()
            .filter(|number| !number.is_f64());
        return number.map(Value::Number);
    }
    if [".inf", ".nan"]
        .iter()
        .any(|word| unsigned(text).eq_ignore_ascii_case(word))
    {
        return None;
    }
    Some(
        text.parse()
            .ok()
            .and_then(Number::from_f64)
            .map_or_else(|| text.into(), Value::Number),
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;
    use rstest::rstest;

    use super::*;
    use crate::general::{self, Booleans};

    /// Whether the text was read, after checking that the general reader reads it alike.
    fn is_read(text: &str) -> bool {
        let limit = NodeLimit::for_text(text).unwrap();
        let read = documents(text, limit);
        let Some(read) = read else {
            return false;
        };
        assert_eq!(
            Ok(read),
            general::documents(text, limit, Booleans::Yaml11),
            "{text:?}"
        );
        true
    }

    #[rstest]
    #[case::kubectl(
        "items:\n- uid: 0b1c2d3e-0000-4000-8000-000000000001\n  at: 2026-01-05T10:00:00Z\n  ip: 10.0.0.1\n  \
         \"80\": [-1, 0, 0.5, 1e+06, 100m, 1.2.3, 0bad1dea, 123e4567, --flag, null, true]\n  10-a.conf: |\n    x\n  .: {}\n"
    )]
    #[case::json("{\n\t\"a\": [1, \"\\u00e9\", null]\n}")]
    #[case::stream("# note\n---\n---\n\na: 1\na: Off\n...\n- b\n")]
    fn what_programs_write_needs_no_other_reader(#[case] text: &str) {
        assert!(is_read(text));
    }

    fn pieces(pieces: &'static str, max: usize) -> impl Strategy<Value = String> {
        let pieces: Vec<_> = pieces.split('¦').collect();
        prop::collection::vec(select(pieces), 0..max).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn scalars_are_those_of_the_general_reader(
            word in pieces("0¦0¦1¦9¦999¦9223372036854775808¦-¦+¦.¦_¦e¦x¦X¦o¦b¦f¦n¦y¦N¦inf¦NaN¦null¦tRue¦~¦<<", 5),
        ) {
            is_read(&format!("a: {word}"));
            is_read(&format!("{word}: a\n0: b\n1: c"));
        }

        #[test]
        fn structures_are_those_of_the_general_reader(
            text in pieces("a¦1¦a: ¦b: ¦- ¦? ¦: ¦\n¦\n¦\n  ¦\r\n¦[¦]¦{¦}¦, ¦''¦|¦ #¦---\n¦&x ¦*x ¦!!str ¦<<: ", 10),
        ) {
            is_read(&text);
        }
    }
}
