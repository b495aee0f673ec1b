//! Small pieces of wording that messages and reports share.

use std::ops::Deref;

use crate::Name;
use crate::api::{Labels, mask_url_passwords};
use crate::event::Notification;

/// A number with its noun, such as `1 cluster` or `2 clusters`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[impl Deref<Target = str>]) -> String {
    first_of(names, names.len())
}

/// As [`some_of`], when only the first few of `total` names are at hand.
pub fn first_of(names: &[impl Deref<Target = str>], total: usize) -> String {
    const SHOWN: usize = 3;
    let shown: Vec<&str> = names.iter().take(SHOWN).map(Deref::deref).collect();
    match total - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Labels in the form `env=prod,zone=east`.
pub fn label_list(labels: &Labels) -> String {
    labels
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect::<Vec<_>>()
        .join(",")
}

/// Describes a notification in one line. The message's first line, which names the cluster, is left out.
pub fn notification(sent: &Notification) -> String {
    let Notification {
        cluster_health_check,
        name,
        channel,
        ..
    } = sent;
    let lines = sent
        .message
        .lines()
        .skip(1)
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let text = if sent.passing {
        "all liveness checks pass".into()
    } else {
        lines.collect::<Vec<_>>().join("; ")
    };
    let verb = if sent.failure.is_some() {
        "fails to notify"
    } else {
        "notifies"
    };
    format!("ClusterHealthCheck {cluster_health_check} {verb} {name} ({channel}): {text}")
}

/// A feedback loop in the form `a -> b -> and again`.
pub fn cycle(links: &[Name]) -> String {
    format!("{} -> and again", links.join(" -> "))
}

/// Quotes text as one argument of a command that the user may copy.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| text.into(), String::from)
}

/// Makes one line that is safe to print on a terminal. Line breaks become spaces, other control characters
/// are escaped, and the password of a URL is masked.
pub fn printable(text: &str) -> String {
    without_controls(&mask_url_passwords(text))
}

/// Whether `c` is a bidirectional control, a line or paragraph separator, or a noncharacter that XML forbids.
fn disturbs_layout(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}')
}

fn without_controls(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.trim_end().chars() {
        match c {
            '\n' | '\t' => line.push(' '),
            c if c.is_control() || disturbs_layout(c) => line.extend(c.escape_default()),
            c => line.push(c),
        }
    }
    line
}

/// As [`printable`], but lines stay lines and keep their spaces. The caller masks the text, if it is to be masked.
pub fn printable_block(text: &str) -> String {
    let mut block = String::new();
    for line in text.lines() {
        let trailing_spaces = &line[line.trim_end_matches(' ').len()..];
        block += &without_controls(line);
        block += trailing_spaces;
        block.push('\n');
    }
    block
}

/// Formats each text as one [`printable`] line after `indent`.
pub fn lines(indent: &str, lines: impl IntoIterator<Item = String>) -> String {
    lines
        .into_iter()
        .map(|line| format!("{indent}{}\n", printable(&line)))
        .collect()
}

/// Formats rows as columns two spaces apart, each line after `indent`.
pub fn columns(indent: &str, rows: &[Vec<String>]) -> String {
    const MAX_PADDED_WIDTH: usize = 100;
    let rows: Vec<Vec<String>> = rows
        .iter()
        .map(|row| row.iter().map(|cell| printable(cell)).collect())
        .collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        widths[column] = cell
            .chars()
            .count()
            .min(MAX_PADDED_WIDTH)
            .max(widths[column]);
    }
    let line = |row: &Vec<String>| {
        let cells: Vec<String> = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell:width$}"))
            .collect();
        format!("{indent}{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// Whether `text` has `word` as a whole Kubernetes name, and not as part of a longer one.
pub fn has_word(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '.' | '_'))
        .any(|part| part == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(
            printable("a\u{1b}[2J\nb\r\u{202e}c\n"),
            "a\\u{1b}[2J b\\r\\u{202e}c"
        );
    }
}
