//! The parser's events, as every pass over a text sees them.

use serde_saphyr::granit_parser::{self, Event, Parser, ScanError, Span};

/// Returns the events of `text`. Comments are left out, because the parser can buffer only so many
/// of them.
pub(crate) fn events(text: &str) -> impl Iterator<Item = Result<(Event<'_>, Span), ScanError>> {
    Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false })
}

/// Narrows a line number from the parser. No text within the limits has more lines than a `u32`
/// counts.
pub(crate) fn line_number(line: impl TryInto<u32>) -> u32 {
    line.try_into().unwrap_or(u32::MAX).max(1)
}
