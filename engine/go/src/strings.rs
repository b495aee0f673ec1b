//! Go's `strings`.

use crate::unicode::to_title;

/// `SplitN`: into at most `most` pieces, or all when it is negative. An empty separator splits into characters.
pub fn split<'a>(
    text: &'a str,
    separator: &'a str,
    most: i64,
) -> Box<dyn Iterator<Item = &'a str> + 'a> {
    let most = usize::try_from(most).unwrap_or(usize::MAX);
    if !separator.is_empty() {
        return Box::new(text.splitn(most, separator));
    }
    Box::new(
        text.char_indices()
            .take(most)
            .enumerate()
            .map(move |(index, (at, c))| {
                if index + 1 == most {
                    &text[at..]
                } else {
                    &text[at..at + c.len_utf8()]
                }
            }),
    )
}

/// `Title`: the first character of each word is in title case.
pub fn title(text: &str) -> String {
    let ends_word =
        |c: char| c.is_whitespace() || c.is_ascii() && c != '_' && !c.is_ascii_alphanumeric();
    let pairs = " ".chars().chain(text.chars()).zip(text.chars());
    pairs
        .map(|(before, c)| if ends_word(before) { to_title(c) } else { c })
        .collect()
}
