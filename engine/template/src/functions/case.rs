//! Sprig's changes of case.

use fleet_twin_go::strings::title;
use fleet_twin_go::unicode::{is_letter, is_punctuation, to_lower, to_upper};

use super::Param::Str;
use super::{Call, Function, fixed};
use crate::error::Outcome;
use crate::value::Value;

pub(super) const TABLE: &[Function] = &[
    fixed(&["upper"], &[Str], |c| {
        each(c, |_, letter| to_upper(letter))
    }),
    fixed(&["lower"], &[Str], |c| {
        each(c, |_, letter| to_lower(letter))
    }),
    fixed(&["title"], &[Str], |c| c.heap.string(title(c.text(0)?))),
    fixed(&["untitle"], &[Str], |c| {
        each(c, |before, letter| {
            if before.is_whitespace() {
                to_lower(letter)
            } else {
                letter
            }
        })
    }),
    fixed(&["swapcase"], &[Str], |c| {
        each(c, |_, letter| {
            if letter.is_lowercase() {
                to_upper(letter)
            } else {
                to_lower(letter)
            }
        })
    }),
    fixed(&["initials"], &[Str], |c| {
        let bytes: String = c.bytes(0).iter().copied().map(char::from).collect();
        c.heap.string(
            bytes
                .split_whitespace()
                .filter_map(|word| word.chars().next())
                .collect::<String>(),
        )
    }),
    fixed(&["camelcase"], &[Str], |c| {
        c.heap.string(pascal(c.text(0)?))
    }),
    fixed(&["snakecase"], &[Str], |c| lowered(c, '_')),
    fixed(&["kebabcase"], &[Str], |c| lowered(c, '-')),
];

/// Maps each character, given the one before it; a space comes before the first.
fn each<'a>(c: &Call<'a, '_>, change: impl Fn(char, char) -> char) -> Outcome<Value<'a>> {
    let text = c.text(0)?;
    let pairs = " ".chars().chain(text.chars()).zip(text.chars());
    c.heap.string(
        pairs
            .map(|(before, letter)| change(before, letter))
            .collect::<String>(),
    )
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// The last connector between two words is dropped. A word's opening run of capitals keeps only its first.
fn pascal(text: &str) -> String {
    let body = text.trim_start_matches(is_connector);
    let mut out = text[..text.len() - body.len()].to_owned();
    if body.is_empty() {
        // Sprig repeats the last character of a text that is all connectors.
        out.extend(text.chars().last());
    }
    let (mut starts_word, mut in_capitals) = (true, false);
    for (at, c) in body.char_indices() {
        if is_connector(c) {
            starts_word = true;
            out.extend(
                body[at..]
                    .chars()
                    .nth(1)
                    .is_none_or(is_connector)
                    .then_some(c),
            );
            continue;
        }
        in_capitals = (starts_word || in_capitals) && c.is_uppercase();
        out.push(if starts_word {
            to_upper(c)
        } else if in_capitals {
            to_lower(c)
        } else {
            c
        });
        starts_word = false;
    }
    out
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Run {
    Connector,
    Punctuation,
    Upper,
    Lower,
    Number,
    Other,
}

fn class(c: char) -> Run {
    match c {
        _ if is_connector(c) => Run::Connector,
        _ if c.is_uppercase() => Run::Upper,
        '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}' => Run::Other,
        _ if is_letter(c) => Run::Lower,
        _ if c.is_numeric() => Run::Number,
        _ if is_punctuation(c) => Run::Punctuation,
        _ => Run::Other,
    }
}

/// The first word of a text that is not empty. `HTTPServer` starts with `HTTP`.
fn first_word(text: &str) -> (Run, &str) {
    let kind = text.chars().next().map_or(Run::Other, class);
    let after = text
        .trim_start_matches(|c| class(c) == kind || kind == Run::Punctuation && is_punctuation(c));
    let mut end = text.len() - after.len();
    if kind == Run::Upper && after.starts_with(|c| class(c) == Run::Lower) {
        end = match text.floor_char_boundary(end - 1) {
            0 => text.len() - after.trim_start_matches(|c| class(c) == Run::Lower).len(),
            last_capital => last_capital,
        };
    }
    (kind, &text[..end])
}

/// A number joins the small letters after it, or else the word before it: `http2xx` and `Bld4Floor`
/// give `http_2xx` and `bld4_floor`.
fn lowered<'a>(c: &Call<'a, '_>, connector: char) -> Outcome<Value<'a>> {
    let mut rest = c.text(0)?;
    c.heap.budget.charge(rest.len() * 8)?;
    let mut out = String::new();
    let mut before = [Run::Connector; 2];
    while !rest.is_empty() {
        let (kind, word) = first_word(rest);
        rest = &rest[word.len()..];
        let is_new_word = match (before, kind) {
            ([_, Run::Connector | Run::Punctuation], _)
            | (_, Run::Connector | Run::Punctuation) => false,
            ([Run::Number, Run::Lower], Run::Number) | ([_, Run::Number], Run::Lower) => false,
            (_, Run::Number) => rest.starts_with(|c| class(c) == Run::Lower),
            _ => true,
        };
        out.extend(is_new_word.then_some(connector));
        out.extend(word.chars().map(|c| {
            if kind == Run::Connector {
                connector
            } else {
                to_lower(c)
            }
        }));
        before = [before[1], kind];
    }
    c.heap.string(out)
}
