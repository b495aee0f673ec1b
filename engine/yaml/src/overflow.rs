//! Words such as the commit id `123e4567`, which look like a number too large for a float.
//!
//! go-yaml reads them as text, and so writes them without quotes. serde-saphyr refuses them.

use serde_saphyr::granit_parser::{Event, ScalarStyle};

use crate::events::events;

/// Puts quotes around each such word, up to the text's first syntax error. Line numbers do not
/// change.
pub(crate) fn quote_overflowing_numbers(text: &str) -> String {
    let mut quoted = String::new();
    let mut copied = 0;
    for (event, span) in events(text).map_while(Result::ok) {
        if let Event::Scalar(word, ScalarStyle::Plain, _, None) = event
            && overflows(&word)
            && let Some(range) = span.byte_range()
        {
            quoted.extend([&text[copied..range.start], "'", &word, "'"]);
            copied = range.end;
        }
    }
    quoted + &text[copied..]
}

fn overflows(word: &str) -> bool {
    word.ends_with(|last: char| last.is_ascii_digit()) && word.parse().is_ok_and(f64::is_infinite)
}
