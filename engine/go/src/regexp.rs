//! Go's regular expressions, rewritten for the `regex` crate.
//!
//! The two differ in small ways: Go's `\d`, `\s`, `\w` and `\b` are ASCII, a stray `{` is a literal,
//! classes do not nest, and some of Rust's flags and escapes are errors.

use regex_syntax::ast::{self, ErrorKind};
use regex_syntax::hir::{Hir, HirKind};

/// The largest [`Translation::size`], and the longest pattern.
pub const MAX_SIZE: usize = 10_000;
const MAX_REPEAT: u32 = 1000;
/// The size that is charged for a non-ASCII class when case is ignored, because compiling it visits
/// every character in it.
const FOLDED_CLASS_SIZE: usize = 2000;
/// The Unicode properties that both Go and Rust know, besides the general categories.
const SHARED_PROPERTIES: &str = "Any Arabic Armenian Bengali Common Cyrillic Devanagari Georgian Greek Han Hangul Hebrew Hiragana Katakana Latin Tamil Thai";

/// A pattern in the syntax of the `regex` crate.
#[derive(Debug)]
pub struct Translation {
    /// The text to compile.
    pub source: String,
    /// The pattern's size with repetitions written out, which bounds the cost of compiling and
    /// matching.
    pub size: usize,
    /// Whether one search can read arbitrarily far past the match that it reports.
    pub unbounded: bool,
}

/// The reason why a pattern has no translation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Error {
    /// Go refuses the pattern too.
    Invalid,
    /// Go may accept the pattern.
    Unsupported,
    /// The pattern is larger than [`MAX_SIZE`].
    TooLarge,
}

/// Translates `pattern` into one that matches the same text in the `regex` crate as it does in Go.
pub fn translate(pattern: &str) -> Result<Translation, Error> {
    check_size(pattern.len())?;
    let Rewriter {
        out: source,
        ignores_case,
        non_ascii_classes,
        is_unsupported,
        ..
    } = rewrite(pattern).ok_or(Error::Invalid)?;
    let folding_size = if ignores_case {
        non_ascii_classes * FOLDED_CLASS_SIZE
    } else {
        0
    };
    check_size(folding_size)?;
    if is_unsupported {
        return Err(Error::Unsupported);
    }
    let tree = regex_syntax::ParserBuilder::new()
        .nest_limit(50)
        .build()
        .parse(&source)
        .map_err(classify_error)?;
    let size = expanded_size(&tree).saturating_add(folding_size);
    check_size(size)?;
    if max_repeats(&tree) > MAX_REPEAT {
        return Err(Error::Invalid);
    }
    Ok(Translation {
        source,
        size,
        unbounded: tree.properties().maximum_len().is_none(),
    })
}

fn check_size(size: usize) -> Result<(), Error> {
    if size > MAX_SIZE {
        return Err(Error::TooLarge);
    }
    Ok(())
}

/// Says in a few words what is wrong with an invalid pattern, without quoting it.
pub fn describe_syntax_error(pattern: &str) -> String {
    let error = ast::parse::Parser::new().parse(pattern).err();
    error.map_or_else(
        || "invalid syntax".to_owned(),
        |error| error.kind().to_string(),
    )
}

/// Only mistakes that Go also refuses make a pattern invalid.
fn classify_error(error: regex_syntax::Error) -> Error {
    use ErrorKind::*;
    match error {
        regex_syntax::Error::Parse(error) => match error.kind() {
            ClassRangeInvalid
            | GroupUnclosed
            | GroupUnopened
            | RepetitionCountInvalid
            | UnsupportedLookAround
            | EscapeHexInvalidDigit
            | EscapeUnexpectedEof => Error::Invalid,
            // Go lets a repetition follow a group of flags.
            RepetitionMissing if !error.pattern()[..error.span().start.offset].ends_with(')') => {
                Error::Invalid
            }
            _ => Error::Unsupported,
        },
        _ => Error::Unsupported,
    }
}

fn expanded_size(tree: &Hir) -> usize {
    let inside = tree
        .kind()
        .subs()
        .iter()
        .map(expanded_size)
        .fold(1, usize::saturating_add);
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(regex_syntax::hir::Class::Unicode(class)) => 1 + class.ranges().len() / 4,
        HirKind::Repetition(repeat) => {
            inside.saturating_mul(repeat.max.unwrap_or(repeat.min).max(1) as usize)
        }
        _ => inside,
    }
}

/// Returns the largest number of copies of any part that nested repetition counts ask for.
fn max_repeats(tree: &Hir) -> u32 {
    let inside = tree
        .kind()
        .subs()
        .iter()
        .map(max_repeats)
        .max()
        .unwrap_or(1);
    match tree.kind() {
        HirKind::Repetition(repeat) => {
            inside.saturating_mul(repeat.max.unwrap_or(repeat.min).max(1))
        }
        _ => inside,
    }
}

/// Rust knows more properties than Go, and more spellings of each.
fn is_shared_property(name: &str) -> bool {
    let is_category = matches!(name.as_bytes(), [b'A'..=b'Z'] | [b'A'..=b'Z', b'a'..=b'z'])
        && regex_syntax::parse(&format!("\\p{{gc={name}}}")).is_ok();
    is_category || SHARED_PROPERTIES.split(' ').any(|shared| shared == name)
}

/// Rewrites the whole pattern, or returns `None` if Go refuses its syntax.
fn rewrite(pattern: &str) -> Option<Rewriter<'_>> {
    let mut rewriter = Rewriter {
        rest: pattern,
        out: String::new(),
        ignores_case: false,
        non_ascii_classes: 0,
        is_unsupported: false,
    };
    let mut after_repeat = false;
    while let Some(c) = rewriter.next() {
        let count = if c == '{' {
            repeat_count(rewriter.rest)
        } else {
            None
        };
        let is_repeat = "*+?".contains(c) || count.is_some();
        if is_repeat && after_repeat {
            return None;
        }
        after_repeat = is_repeat;
        match c {
            _ if is_repeat => rewriter.repeat(c, count)?,
            '\\' => rewriter.escape()?,
            '[' => rewriter.class()?,
            '(' => rewriter.group()?,
            '{' | '}' | ']' => rewriter.literal(c),
            _ => rewriter.out.push(c),
        }
    }
    Some(rewriter)
}

/// Returns the `n`, `n,` or `n,m` that follows an opening brace, if one does.
fn repeat_count(rest: &str) -> Option<&str> {
    let inside = &rest[..rest.find('}')?];
    let is_number = |n: &str| {
        !n.is_empty() && n.bytes().all(|b| b.is_ascii_digit()) && (n == "0" || !n.starts_with('0'))
    };
    let (min, max) = inside.split_once(',').unwrap_or((inside, ""));
    (is_number(min) && (max.is_empty() || is_number(max))).then_some(inside)
}

/// Reads a Go pattern from `rest` and writes its Rust equivalent to `out`. A method that returns
/// `None` has met syntax that Go refuses.
struct Rewriter<'p> {
    rest: &'p str,
    out: String,
    ignores_case: bool,
    non_ascii_classes: usize,
    /// Whether the pattern has a part that only one of Go and Rust accepts.
    is_unsupported: bool,
}

impl Rewriter<'_> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn copy(&mut self, length: usize) {
        self.out += &self.rest[..length];
        self.rest = &self.rest[length..];
    }

    /// Copies `c` if it comes next.
    fn copy_if_next(&mut self, c: char) {
        if self.rest.starts_with(c) {
            self.copy(c.len_utf8());
        }
    }

    fn literal(&mut self, c: char) {
        self.out += &format!("\\x{{{:x}}}", u32::from(c));
    }

    fn repeat(&mut self, c: char, count: Option<&str>) -> Option<()> {
        self.out.push(c);
        if let Some(count) = count {
            let is_allowed =
                |bound: &str| bound.parse().is_ok_and(|bound: u32| bound <= MAX_REPEAT);
            if !count.split_terminator(',').all(is_allowed) {
                return None;
            }
            self.copy(count.len() + 1);
        }
        self.copy_if_next('?');
        Some(())
    }

    fn group(&mut self) -> Option<()> {
        self.out.push('(');
        if let Some(after) = self.rest.strip_prefix('?') {
            let flags = after
                .bytes()
                .take_while(|flag| b"imsU-".contains(flag))
                .count();
            let name = after.strip_prefix("P<").or_else(|| after.strip_prefix('<'));
            let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
            let is_named =
                name.is_some_and(|name| name.trim_start_matches(is_word).starts_with('>'));
            if !is_named && !after[flags..].starts_with([':', ')']) {
                return None;
            }
            self.is_unsupported |= after.starts_with(')');
            self.ignores_case |= after[..flags].contains('i');
            self.copy(1 + flags);
        }
        Some(())
    }

    fn escape(&mut self) -> Option<()> {
        if let Some(after) = self.rest.strip_prefix('Q') {
            let (quoted, rest) = after.split_once("\\E").unwrap_or((after, ""));
            for c in quoted.chars() {
                self.literal(c);
            }
            self.rest = rest;
            return Some(());
        }
        match self.rest.chars().next()? {
            c @ ('b' | 'B') => self.out += &format!("(?-u:\\{c})"),
            c @ ('A' | 'z') => self.out.extend(['\\', c]),
            _ => return self.shared_escape(),
        }
        self.next()?;
        Some(())
    }

    /// Rewrites an escape that means the same inside a class and outside.
    fn shared_escape(&mut self) -> Option<()> {
        match self.next()? {
            'd' => self.out += "[0-9]",
            'D' => self.out += "[^0-9]",
            'w' => self.out += "[0-9A-Za-z_]",
            'W' => self.out += "[^0-9A-Za-z_]",
            's' => self.out += r"[\t\n\f\r ]",
            'S' => self.out += r"[^\t\n\f\r ]",
            c @ ('p' | 'P' | 'x') => {
                let is_property = c != 'x';
                if is_property {
                    self.non_ascii_classes += 1;
                }
                self.out.extend(['\\', c]);
                if self.rest.starts_with('{') {
                    let end = self.rest.find('}')?;
                    self.is_unsupported |= is_property && !is_shared_property(&self.rest[1..end]);
                    self.copy(end + 1);
                }
            }
            c @ ('a' | 'f' | 'n' | 'r' | 't' | 'v') => self.out.extend(['\\', c]),
            first @ '0'..='7' => self.octal_escape(first)?,
            c if c.is_ascii() && !c.is_ascii_alphanumeric() => self.literal(c),
            _ => return None,
        }
        Some(())
    }

    fn octal_escape(&mut self, first: char) -> Option<()> {
        let is_octal = |byte: &u8| (b'0'..=b'7').contains(byte);
        let more_digits = self.rest.bytes().take(2).take_while(is_octal).count();
        // A lone digit other than 0 would be a backreference.
        if first != '0' && more_digits == 0 {
            return None;
        }
        let (digits, rest) = self.rest.split_at(more_digits);
        let code = u32::from_str_radix(&format!("{first}{digits}"), 8).ok()?;
        self.rest = rest;
        self.literal(char::from_u32(code)?);
        Some(())
    }

    fn class(&mut self) -> Option<()> {
        self.out.push('[');
        self.copy_if_next('^');
        loop {
            self.class_item()?;
            if self.rest.starts_with(']') {
                self.copy(1);
                return Some(());
            }
        }
    }

    /// Rewrites one item of a class: a named class such as `[:alpha:]`, a range or a member.
    fn class_item(&mut self) -> Option<()> {
        const NEGATED_SETS: [&str; 4] = ["\\D", "\\S", "\\W", "[:^"];
        if NEGATED_SETS.iter().any(|set| self.rest.starts_with(set)) {
            self.non_ascii_classes += 1;
        }
        if let Some(after) = self.rest.strip_prefix("[:")
            && let Some((name, _)) = after.split_once(":]")
        {
            ast::ClassAsciiKind::from_name(name.strip_prefix('^').unwrap_or(name))?;
            self.copy("[:".len() + name.len() + ":]".len());
            return Some(());
        }
        let is_set = self.is_at_set();
        self.member()?;
        let is_range = !is_set && self.rest.starts_with('-') && !self.rest.starts_with("-]");
        if !is_range {
            return Some(());
        }
        self.copy(1);
        if self.is_at_set() {
            return None;
        }
        if self.rest.starts_with(|c: char| !c.is_ascii()) || self.rest.starts_with("\\x{") {
            self.non_ascii_classes += 1;
        }
        self.member()
    }

    /// Whether an escape for several characters follows. No range can end in one.
    fn is_at_set(&self) -> bool {
        self.rest
            .strip_prefix('\\')
            .is_some_and(|after| after.starts_with(['d', 'D', 'w', 'W', 's', 'S', 'p', 'P']))
    }

    fn member(&mut self) -> Option<()> {
        match self.next()? {
            '\\' => self.shared_escape()?,
            c if c.is_ascii_punctuation() => self.literal(c),
            c => self.out.push(c),
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(r"^\Qa.\E$", "a.", Ok(true))]
    #[case(r"^[[a]]a{$", "[]a{", Ok(true))]
    #[case(r"\w|\d|\s", "é٣\u{a0}", Ok(false))]
    #[case(r"^(?P<a_1>\p{Greek})\p{Lu}$", "αB", Ok(true))]
    #[case(r"(a{50}){20}", "a", Ok(false))]
    #[case(r"(a{50}){21}", "a", Err(Error::Invalid))]
    #[case(r"(?P<a.b>x)", "x", Err(Error::Invalid))]
    #[case(r"a**", "a", Err(Error::Invalid))]
    #[case(r"\p{Alphabetic}", "a", Err(Error::Unsupported))]
    #[case(r"\p{sc=Greek}", "α", Err(Error::Unsupported))]
    #[case(r"\p{IsLatin}", "a", Err(Error::Unsupported))]
    #[case(r"\p{Latn}", "a", Err(Error::Unsupported))]
    #[case(r"[a-z.-\d]", "a", Err(Error::Invalid))]
    #[case(r"[\d-a]", "-", Ok(true))]
    #[case(r"[[:^^alpha:]]", "1", Err(Error::Invalid))]
    #[case(r"a(?)", "a", Err(Error::Unsupported))]
    #[case(r"\pL{1000}", "a", Err(Error::TooLarge))]
    fn a_pattern_means_what_it_does_in_go(
        #[case] pattern: &str,
        #[case] text: &str,
        #[case] expected: Result<bool, Error>,
    ) {
        assert_eq!(
            translate(pattern).map(|translation| regex::Regex::new(&translation.source)
                .unwrap()
                .is_match(text)),
            expected
        );
    }
}
