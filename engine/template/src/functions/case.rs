//! Sprig's changes of case.

use fleet_twin_go::strings::title;
use fleet_twin_go::unicode::{is_letter, is_punctuation, to_lower, to_upper};

use super::Param::Str;
use super::{Call, Function, fixed};
use crate::error::Result;
use crate::value::Value;

pub(super) const TABLE: &[Function] = &[
    fixed(&["upper"], &[Str], |call| {
        map_characters(call, |_, letter| to_upper(letter))
    }),
    fixed(&["lower"], &[Str], |call| {
        map_characters(call, |_, letter| to_lower(letter))
    }),
    fixed(&["title"], &[Str], |call| {
        call.heap.string(title(call.text(0)?))
    }),
    fixed(&["untitle"], &[Str], |call| {
        map_characters(call, |before, letter| {
            if before.is_whitespace() {
                to_lower(letter)
            } else {
                letter
            }
        })
    }),
    fixed(&["swapcase"], &[Str], |call| {
        map_characters(call, |_, letter| {
            if letter.is_lowercase() {
                to_upper(letter)
            } else {
                to_lower(letter)
            }
        })
    }),
    fixed(&["initials"], &[Str], |call| {
        let bytes: String = call.bytes(0).iter().copied().map(char::from).collect();
        call.heap.string(
            bytes
                .split_whitespace()
                .filter_map(|word| word.chars().next())
                .collect::<String>(),
        )
    }),
    fixed(&["camelcase"], &[Str], |call| {
        call.heap.string(pascal_case(call.text(0)?))
    }),
    fixed(&["snakecase"], &[Str], |call| lower_case_words(call, '_')),
    fixed(&["kebabcase"], &[Str], |call| lower_case_words(call, '-')),
];

/// Maps each character, given the one before it; a space comes before the first.
fn map_characters<'a>(
    call: &Call<'a, '_>,
    change: impl Fn(char, char) -> char,
) -> Result<Value<'a>> {
    let text = call.text(0)?;
    let pairs = " ".chars().chain(text.chars()).zip(text.chars());
    call.heap.string(
        pairs
            .map(|(before, letter)| change(before, letter))
            .collect::<String>(),
    )
}

fn is_connector(letter: char) -> bool {
    letter == '-' || letter == '_' || letter.is_whitespace()
}

/// Implements `camelcase`. The last connector between two words is dropped, and of the capitals
/// that open a word only the first is kept.
fn pascal_case(text: &str) -> String {
    let body = text.trim_start_matches(is_connector);
    let mut out = text[..text.len() - body.len()].to_owned();
    if body.is_empty() {
        // Sprig repeats the last character of a text that is all connectors.
        out.extend(text.chars().last());
    }
    let mut starts_word = true;
    let mut in_capitals = false;
    for (offset, letter) in body.char_indices() {
        if is_connector(letter) {
            starts_word = true;
            let next = body[offset..].chars().nth(1);
            if next.is_none_or(is_connector) {
                out.push(letter);
            }
            continue;
        }
        in_capitals = (starts_word || in_capitals) && letter.is_uppercase();
        if starts_word {
            out.push(to_upper(letter));
        } else if in_capitals {
            out.push(to_lower(letter));
        } else {
            out.push(letter);
        }
        starts_word = false;
    }
    out
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CharClass {
    Connector,
    Punctuation,
    Upper,
    Lower,
    Number,
    Other,
}

fn classify(letter: char) -> CharClass {
    match letter {
        _ if is_connector(letter) => CharClass::Connector,
        _ if letter.is_uppercase() => CharClass::Upper,
        '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}' => {
            CharClass::Other
        }
        _ if is_letter(letter) => CharClass::Lower,
        _ if letter.is_numeric() => CharClass::Number,
        _ if is_punctuation(letter) => CharClass::Punctuation,
        _ => CharClass::Other,
    }
}

/// Returns the first word of a text that is not empty, with its class. `HTTPServer` starts with
/// `HTTP`.
fn first_word(text: &str) -> (CharClass, &str) {
    let kind = text.chars().next().map_or(CharClass::Other, classify);
    let after = text.trim_start_matches(|letter| {
        classify(letter) == kind || kind == CharClass::Punctuation && is_punctuation(letter)
    });
    let mut end = text.len() - after.len();
    if kind == CharClass::Upper && after.starts_with(|letter| classify(letter) == CharClass::Lower)
    {
        end = match text.floor_char_boundary(end - 1) {
            0 => {
                text.len()
                    - after
                        .trim_start_matches(|letter| classify(letter) == CharClass::Lower)
                        .len()
            }
            last_capital => last_capital,
        };
    }
    (kind, &text[..end])
}

/// Implements `snakecase` and `kebabcase`. A number joins the small letters after it, or else the
/// word before it: `http2xx` and `Bld4Floor` give `http_2xx` and `bld4_floor`.
fn lower_case_words<'a>(call: &Call<'a, '_>, connector: char) -> Result<Value<'a>> {
    let mut rest = call.text(0)?;
    call.heap.budget.charge(rest.len() * 8)?;
    let mut out = String::new();
    // These are the classes of the two words before this one.
    let mut before = [CharClass::Connector; 2];
    while !rest.is_empty() {
        let (kind, word) = first_word(rest);
        rest = &rest[word.len()..];
        let is_new_word = match (before, kind) {
            ([_, CharClass::Connector | CharClass::Punctuation], _)
            | (_, CharClass::Connector | CharClass::Punctuation) => false,
            ([CharClass::Number, CharClass::Lower], CharClass::Number)
            | ([_, CharClass::Number], CharClass::Lower) => false,
            (_, CharClass::Number) => rest.starts_with(|next| classify(next) == CharClass::Lower),
            _ => true,
        };
        if is_new_word {
            out.push(connector);
        }
        for letter in word.chars() {
            if kind == CharClass::Connector {
                out.push(connector);
            } else {
                out.push(to_lower(letter));
            }
        }
        before = [before[1], kind];
    }
    call.heap.string(out)
}
