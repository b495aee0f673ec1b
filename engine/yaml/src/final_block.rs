//! A `|` or `>` block that ends a text within a line. The parser gives it a final line break, and go-yaml does not.
//!
//! The text is read again with a mark at its end, which shows the value that the block became.

use serde_json::Value;

/// A private-use character.
const MARK: char = '\u{e000}';

/// The text with the mark, if it may end in such a block.
pub(crate) fn marked(text: &str) -> Option<String> {
    let ends_within_a_line = !text.trim_end_matches(' ').ends_with(['\n', '\r']);
    (ends_within_a_line && text.contains(['|', '>'])).then(|| format!("{text}{MARK}"))
}

/// Ends the marked block at its mark, and says whether there was one.
pub(crate) fn end_at_mark(value: &mut Value) -> bool {
    match value {
        Value::Array(items) => items.iter_mut().any(end_at_mark),
        Value::Object(entries) => entries.values_mut().any(end_at_mark),
        Value::String(text) => {
            let kept = text
                .strip_suffix('\n')
                .and_then(|text| text.strip_suffix(MARK))
                .map(str::len);
            kept.map(|length| text.truncate(length)).is_some()
        }
        _ => false,
    }
}
