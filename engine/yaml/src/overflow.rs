//! Words such as the commit id `123e4567`, which look like a number too large for a float.
//!
//! go-yaml reads them as text, and so writes them without quotes. serde-saphyr refuses them.

use serde_saphyr::granit_parser::{Event, ScalarStyle};

use crate::events::events;

/// The text with quotes around each such word, up to its first mistake. Lines do not change.
pub(crate) fn quoted(text: &str) -> String {
    let (mut quoted, mut copied) = (String::new(), 0);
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
