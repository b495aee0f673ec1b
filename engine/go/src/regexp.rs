//! Go's regular expressions, rewritten for the `regex` crate.
//!
//! The two differ in small ways: Go's `\d`, `\s`, `\w` and `\b` are ASCII, a stray `{` is a literal,
//! classes do not nest, and some of Rust's flags and escapes are errors.

use regex_syntax::ast::{self, ErrorKind};
use regex_syntax::hir::{Hir, HirKind};

/// The largest [`Translation::size`], and the longest pattern.
pub const MAX_SIZE: usize = 10_000;
const MAX_REPEAT: u32 = 1000;
/// The size of a class beyond ASCII when case is ignored: compiling it visits every character in it.
const FOLDED_CLASS_SIZE: usize = 2000;
/// Beside the general categories.
const SHARED_PROPERTIES: &str = "Any Arabic Armenian Bengali Common Cyrillic Devanagari Georgian Greek Han Hangul Hebrew Hiragana Katakana Latin Tamil Thai";

/// A pattern in the syntax of the `regex` crate.
#[derive(Debug)]
pub struct Translation {
    /// The text to compile.
    pub source: String,
    /// Its size with repetitions written out, which bounds the cost of compiling and matching.
    pub size: usize,
    /// Whether one search can read arbitrarily far past the match that it reports.
    pub unbounded: bool,
}

/// Why a pattern has no translation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Error {
    /// Go refuses it too.
    Invalid,
    /// Go may accept it.
    Unsupported,
    /// It is past [`MAX_SIZE`].
    TooLarge,
}

/// The pattern that matches what `pattern` matches in Go.
pub fn translate(pattern: &str) -> Result<Translation, Error> {
    let bounded = |size: usize| {
        if size > MAX_SIZE {
            Err(Error::TooLarge)
        } else {
            Ok(size)
        }
    };
    bounded(pattern.len())?;
    let Scan {
        out: source,
        ignores_case,
        wide_classes,
        foreign,
        ..
    } = rewrite(pattern).ok_or(Error::Invalid)?;
    let folding = bounded(if ignores_case {
        wide_classes * FOLDED_CLASS_SIZE
    } else {
        0
    })?;
    if foreign {
        return Err(Error::Unsupported);
    }
    let tree = regex_syntax::ParserBuilder::new()
        .nest_limit(50)
        .build()
        .parse(&source)
        .map_err(explain)?;
    let size = bounded(size(&tree).saturating_add(folding))?;
    if repeats(&tree) > MAX_REPEAT {
        return Err(Error::Invalid);
    }
    Ok(Translation {
        source,
        size,
        unbounded: tree.properties().maximum_len().is_none(),
    })
}

/// A few words on what is wrong with an invalid pattern. They do not quote it.
pub fn flaw(pattern: &str) -> String {
    let error = ast::parse::Parser::new().parse(pattern).err();
    error.map_or_else(
        || "invalid syntax".to_owned(),
        |error| error.kind().to_string(),
    )
}

/// Only mistakes that Go also refuses make a pattern invalid.
fn explain(error: regex_syntax::Error) -> Error {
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

fn size(tree: &Hir) -> usize {
    let inside = tree
        .kind()
        .subs()
        .iter()
        .map(size)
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

/// The most copies of any part that nested counts ask for.
fn repeats(tree: &Hir) -> u32 {
    let inside = tree.kind().subs().iter().map(repeats).max().unwrap_or(1);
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

fn rewrite(pattern: &str) -> Option<Scan<'_>> {
    let mut scan = Scan {
        rest: pattern,
        out: String::new(),
        ignores_case: false,
        wide_classes: 0,
        foreign: false,
    };
    let mut after_repeat = false;
    while let Some(c) = scan.next() {
        let count = if c == '{' { count(scan.rest) } else { None };
        let is_repeat = "*+?".contains(c) || count.is_some();
        if is_repeat && after_repeat {
            return None;
        }
        after_repeat = is_repeat;
        match c {
            _ if is_repeat => scan.repeat(c, count)?,
            '\\' => scan.escape()?,
            '[' => scan.class()?,
            '(' => scan.group()?,
            '{' | '}' | ']' => scan.literal(c),
            _ => scan.out.push(c),
        }
    }
    Some(scan)
}

/// The `n`, `n,` or `n,m` after a brace, if that is what follows.
fn count(rest: &str) -> Option<&str> {
    let inside = &rest[..rest.find('}')?];
    let is_number = |n: &str| {
        !n.is_empty() && n.bytes().all(|b| b.is_ascii_digit()) && (n == "0" || !n.starts_with('0'))
    };
    let (least, most) = inside.split_once(',').unwrap_or((inside, ""));
    (is_number(least) && (most.is_empty() || is_number(most))).then_some(inside)
}

struct Scan<'p> {
    rest: &'p str,
    out: String,
    ignores_case: bool,
    wide_classes: usize,
    /// Whether it has a part that only one of Go and Rust accepts.
    foreign: bool,
}

impl Scan<'_> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn copy(&mut self, length: usize) {
        self.out += &self.rest[..length];
        self.rest = &self.rest[length..];
    }

    fn literal(&mut self, c: char) {
        self.out += &format!("\\x{{{:x}}}", u32::from(c));
    }

    fn repeat(&mut self, c: char, count: Option<&str>) -> Option<()> {
        self.out.push(c);
        if let Some(count) = count {
            count
                .split_terminator(',')
                .all(|n| n.parse().is_ok_and(|n: u32| n <= MAX_REPEAT))
                .then_some(())?;
            self.copy(count.len() + 1);
        }
        self.copy(usize::from(self.rest.starts_with('?')));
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
            (is_named || after[flags..].starts_with([':', ')'])).then_some(())?;
            self.foreign |= after.starts_with(')');
            self.ignores_case |= after[..flags].contains('i');
            self.copy(1 + flags);
        }
        Some(())
    }

    fn escape(&mut self) -> Option<()> {
        if let Some(after) = self.rest.strip_prefix('Q') {
            let (quoted, rest) = after.split_once("\\E").unwrap_or((after, ""));
            quoted.chars().for_each(|c| self.literal(c));
            self.rest = rest;
            return Some(());
        }
        match self.rest.chars().next()? {
            c @ ('b' | 'B') => self.out += &format!("(?-u:\\{c})"),
            c @ ('A' | 'z') => self.out.extend(['\\', c]),
            _ => return self.escaped_set(),
        }
        self.next().map(drop)
    }

    /// An escape that means the same inside a class and outside.
    fn escaped_set(&mut self) -> Option<()> {
        match self.next()? {
            'd' => self.out += "[0-9]",
            'D' => self.out += "[^0-9]",
            'w' => self.out += "[0-9A-Za-z_]",
            'W' => self.out += "[^0-9A-Za-z_]",
            's' => self.out += r"[\t\n\f\r ]",
            'S' => self.out += r"[^\t\n\f\r ]",
            c @ ('p' | 'P' | 'x') => {
                self.wide_classes += usize::from(c != 'x');
                self.out.extend(['\\', c]);
                if self.rest.starts_with('{') {
                    let end = self.rest.find('}')?;
                    self.foreign |= c != 'x' && !is_shared_property(&self.rest[1..end]);
                    self.copy(end + 1);
                }
            }
            c @ ('a' | 'f' | 'n' | 'r' | 't' | 'v') => self.out.extend(['\\', c]),
            first @ '0'..='7' => {
                let more = self
                    .rest
                    .bytes()
                    .take(2)
                    .take_while(|b| (b'0'..=b'7').contains(b))
                    .count();
                (first == '0' || more > 0).then_some(())?;
                let code =
                    u32::from_str_radix(&format!("{first}{}", &self.rest[..more]), 8).ok()?;
                self.rest = &self.rest[more..];
                self.literal(char::from_u32(code)?);
            }
            c if c.is_ascii() && !c.is_ascii_alphanumeric() => self.literal(c),
            _ => return None,
        }
        Some(())
    }

    fn class(&mut self) -> Option<()> {
        self.out.push('[');
        self.copy(usize::from(self.rest.starts_with('^')));
        loop {
            let is_set = self.is_at_set();
            self.wide_classes += usize::from(
                ["\\D", "\\S", "\\W", "[:^"]
                    .iter()
                    .any(|negated| self.rest.starts_with(negated)),
            );
            match self
                .rest
                .strip_prefix("[:")
                .and_then(|after| after.find(":]"))
            {
                Some(name) => {
                    let inside = &self.rest[2..name + 2];
                    ast::ClassAsciiKind::from_name(inside.strip_prefix('^').unwrap_or(inside))?;
                    self.copy(name + 4);
                }
                None => {
                    self.member()?;
                    if !is_set && self.rest.starts_with('-') && !self.rest.starts_with("-]") {
                        self.copy(1);
                        (!self.is_at_set()).then_some(())?;
                        self.wide_classes += usize::from(
                            self.rest.starts_with(|c: char| !c.is_ascii())
                                || self.rest.starts_with("\\x{"),
                        );
                        self.member()?;
                    }
                }
            }
            if self.rest.starts_with(']') {
                self.copy(1);
                return Some(());
            }
        }
    }

    /// Whether an escape for several characters follows. No range can end in one.
    fn is_at_set(&self) -> bool {
        self.rest
            .strip_prefix('\\')
            .is_some_and(|after| after.starts_with(['d', 'D', 'w', 'W', 's', 'S', 'p', 'P']))
    }

    fn member(&mut self) -> Option<()> {
        match self.next()? {
            '\\' => self.escaped_set()?,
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
            translate(pattern).map(|it| regex::Regex::new(&it.source).unwrap().is_match(text)),
            expected
        );
    }
}
