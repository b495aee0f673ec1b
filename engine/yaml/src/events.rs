//! The parser's events, as every pass over a text sees them.

use serde_saphyr::granit_parser::{self, Event, Parser, ScanError, Span};

/// The events of `text`, without comments: the parser can hold back only so many of those.
pub(crate) fn events(text: &str) -> impl Iterator<Item = Result<(Event<'_>, Span), ScanError>> {
    Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false })
}

/// A line as the parser counts it, narrowed. No text within the limits has more lines.
pub(crate) fn line_number(line: impl TryInto<u32>) -> u32 {
    line.try_into().unwrap_or(u32::MAX).max(1)
}
