//! Go's regular expressions, rewritten for the `regex` crate.
//!
//! The two differ in small ways: Go's `\d`, `\s`, `\w` and `\b` are ASCII, a stray `{` is a literal,
//! classes do not nest, and some of Rust's flags and escapes are errors.

use regex::{Regex, RegexBuilder};
use regex_syntax::ast::ErrorKind;
use regex_syntax::hir::{Hir, HirKind};

use crate::error::{Fault, Outcome};
use crate::limits::Limit;

const MAX_REPEAT: u32 = 1000;
/// The size of a class beyond ASCII when case is ignored: compiling it visits every character in it.
const FOLDED_CLASS_SIZE: usize = 2000;

#[derive(Debug)]
pub(crate) struct Pattern {
    pub regex: Regex,
    /// Its size with repetitions written out, which bounds the cost of compiling and matching.
    pub size: usize,
    /// Whether one search can read arbitrarily far past the match that it reports.
    pub unbounded: bool,
}

fn invalid() -> Fault {
    Fault::exec("error parsing regexp")
}

pub(crate) fn compile(pattern: &str) -> Outcome<Pattern> {
    Limit::PatternSize.check(pattern.len())?;
    let Scan { out: rewritten, ignores_case, wide_classes, .. } = rewrite(pattern).ok_or_else(invalid)?;
    let folding = if ignores_case { wide_classes * FOLDED_CLASS_SIZE } else { 0 };
    Limit::PatternSize.check(folding)?;
    let tree =
        regex_syntax::ParserBuilder::new().nest_limit(50).build().parse(&rewritten).map_err(explain)?;
    let size = size(&tree).saturating_add(folding);
    Limit::PatternSize.check(size)?;
    let regex = RegexBuilder::new(&rewritten)
        .dfa_size_limit(1 << 18)
        .build()
        .map_err(|_| Limit::PatternSize.exceeded())?;
    Ok(Pattern { regex, size, unbounded: tree.properties().maximum_len().is_none() })
}

/// Only mistakes that Go also refuses count as the template's fault.
fn explain(error: regex_syntax::Error) -> Fault {
    use ErrorKind::*;
    match error {
        regex_syntax::Error::Parse(error) => match error.kind() {
            ClassRangeInvalid
            | GroupUnclosed
            | GroupUnopened
            | RepetitionCountInvalid
            | UnsupportedLookAround
            | EscapeHexInvalidDigit
            | EscapeUnexpectedEof => invalid(),
            // Go lets a repetition follow a group of flags.
            RepetitionMissing if !error.pattern()[..error.span().start.offset].ends_with(')') => invalid(),
            _ => Fault::unsupported("this regular expression"),
        },
        _ => Fault::unsupported("this regular expression"),
    }
}

fn size(tree: &Hir) -> usize {
    let inside = tree.kind().subs().iter().map(size).fold(1, usize::saturating_add);
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(regex_syntax::hir::Class::Unicode(class)) => 1 + class.ranges().len() / 4,
        HirKind::Repetition(repeat) => {
            inside.saturating_mul(repeat.max.unwrap_or(repeat.min).max(1) as usize)
        }
        _ => inside,
    }
}

fn rewrite(pattern: &str) -> Option<Scan<'_>> {
    let mut scan = Scan { rest: pattern, out: String::new(), ignores_case: false, wide_classes: 0 };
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
    let is_number =
        |n: &str| !n.is_empty() && n.bytes().all(|b| b.is_ascii_digit()) && (n == "0" || !n.starts_with('0'));
    let (least, most) = inside.split_once(',').unwrap_or((inside, ""));
    (is_number(least) && (most.is_empty() || is_number(most))).then_some(inside)
}

struct Scan<'p> {
    rest: &'p str,
    out: String,
    ignores_case: bool,
    wide_classes: usize,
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
            let flags = after.bytes().take_while(|flag| b"imsU-".contains(flag)).count();
            let is_named = after.starts_with("P<") || after.starts_with('<');
            (is_named || after[flags..].starts_with([':', ')'])).then_some(())?;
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
                    self.copy(self.rest.find('}')? + 1);
                }
            }
            c @ ('a' | 'f' | 'n' | 'r' | 't' | 'v') => self.out.extend(['\\', c]),
            first @ '0'..='7' => {
                let more = self.rest.bytes().take(2).take_while(|b| (b'0'..=b'7').contains(b)).count();
                (first == '0' || more > 0).then_some(())?;
                let code = u32::from_str_radix(&format!("{first}{}", &self.rest[..more]), 8).ok()?;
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
            let is_set = self
                .rest
                .strip_prefix('\\')
                .is_some_and(|after| after.starts_with(['d', 'D', 'w', 'W', 's', 'S', 'p', 'P']));
            self.wide_classes += usize::from(
                ["\\D", "\\S", "\\W", "[:^"].iter().any(|negated| self.rest.starts_with(negated)),
            );
            match self.rest.strip_prefix("[:").and_then(|after| after.find(":]")) {
                Some(name) => {
                    regex_syntax::ast::ClassAsciiKind::from_name(
                        self.rest[2..name + 2].trim_start_matches('^'),
                    )?;
                    self.copy(name + 4);
                }
                None => {
                    self.member()?;
                    if !is_set && self.rest.starts_with('-') && !self.rest.starts_with("-]") {
                        self.copy(1);
                        self.wide_classes += usize::from(
                            self.rest.starts_with(|c: char| !c.is_ascii()) || self.rest.starts_with("\\x{"),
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

    fn member(&mut self) -> Option<()> {
        match self.next()? {
            '\\' => self.escaped_set()?,
            c if c.is_ascii_punctuation() => self.literal(c),
            c => self.out.push(c),
        }
        Some(())
    }
}
