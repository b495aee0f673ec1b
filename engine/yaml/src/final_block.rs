//! Corrects a `|` or `>` block that ends a text within a line. Our parser gives such a block a
//! final line break, and go-yaml does not.
//!
//! The text is read again with a mark at its end, which shows the value that the block became.

use serde_json::Value;

/// A private-use character.
const MARK: char = '\u{e000}';

/// Returns the text with the mark at its end, if the text may end in such a block.
pub(crate) fn append_mark(text: &str) -> Option<String> {
    let ends_within_a_line = !text.trim_end_matches(' ').ends_with(['\n', '\r']);
    (ends_within_a_line && text.contains(['|', '>'])).then(|| format!("{text}{MARK}"))
}

/// Cuts the marked block off at its mark. Returns whether `value` holds such a block.
pub(crate) fn truncate_at_mark(value: &mut Value) -> bool {
    match value {
        Value::Array(items) => items.iter_mut().any(truncate_at_mark),
        Value::Object(entries) => entries.values_mut().any(truncate_at_mark),
        Value::String(text) => {
            let Some(block) = text
                .strip_suffix('\n')
                .and_then(|line| line.strip_suffix(MARK))
            else {
                return false;
            };
            text.truncate(block.len());
            true
        }
        _ => false,
    }
}
