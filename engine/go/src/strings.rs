//! The functions of Go's `strings` package that Rust has no match for.

use crate::unicode::to_title;

/// Go's `SplitN` splits into at most `limit` pieces, or into all of them when `limit` is negative.
/// An empty separator splits into characters.
pub fn split<'a>(
    text: &'a str,
    separator: &'a str,
    limit: i64,
) -> Box<dyn Iterator<Item = &'a str> + 'a> {
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    if !separator.is_empty() {
        return Box::new(text.splitn(limit, separator));
    }
    let characters = text.char_indices().take(limit).enumerate();
    Box::new(characters.map(move |(index, (offset, c))| {
        let is_last = index + 1 == limit;
        if is_last {
            &text[offset..]
        } else {
            &text[offset..offset + c.len_utf8()]
        }
    }))
}

/// Go's `Title` puts the first character of each word in title case.
pub fn title(text: &str) -> String {
    let ends_word =
        |c: char| c.is_whitespace() || c.is_ascii() && c != '_' && !c.is_ascii_alphanumeric();
    let pairs = " ".chars().chain(text.chars()).zip(text.chars());
    pairs
        .map(|(before, c)| if ends_word(before) { to_title(c) } else { c })
        .collect()
}
