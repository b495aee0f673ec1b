//! Splits template text into tokens, dropping comments and trimmed space.

use fleet_twin_go::unicode::{is_digit, is_letter};

use crate::error::{Fault, Outcome};

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Text,
    Open,
    Close,
    LeftParen,
    RightParen,
    Pipe,
    Comma,
    Declare,
    Assign,
    Dot,
    Field,
    Variable,
    Word,
    Number,
    Quoted,
    Character,
    Other,
    End,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Token<'t> {
    pub kind: Kind,
    pub text: &'t str,
    pub offset: usize,
    pub after_space: bool,
}

pub(super) struct Lexer<'t> {
    text: &'t str,
    position: usize,
    /// Where the action being read was opened.
    action: Option<usize>,
}

impl<'t> Lexer<'t> {
    pub fn new(text: &'t str) -> Self {
        Self {
            text,
            position: 0,
            action: None,
        }
    }

    pub fn next(&mut self) -> Outcome<Token<'t>> {
        match self.action {
            Some(opened) => self.inside(opened),
            None => self.outside(),
        }
    }

    fn rest(&self) -> &'t str {
        &self.text[self.position..]
    }

    fn take(&mut self, kind: Kind, length: usize) -> Token<'t> {
        let token = Token {
            kind,
            text: &self.rest()[..length],
            offset: self.position,
            after_space: false,
        };
        self.position += length;
        token
    }

    fn skip_space(&mut self) {
        self.position = self.text.len() - self.rest().trim_start_matches(SPACE).len();
    }

    fn outside(&mut self) -> Outcome<Token<'t>> {
        loop {
            let rest = self.rest();
            if rest.is_empty() {
                return Ok(self.take(Kind::End, 0));
            }
            let length = rest.find("{{").unwrap_or(rest.len());
            let trims = rest[length..]
                .strip_prefix("{{-")
                .is_some_and(|after| after.starts_with(SPACE));
            if length > 0 {
                let token = self.take(Kind::Text, length);
                let text = if trims {
                    token.text.trim_end_matches(SPACE)
                } else {
                    token.text
                };
                return Ok(Token { text, ..token });
            }
            let open = self.take(Kind::Open, if trims { 4 } else { 2 });
            let Some(comment) = self.rest().strip_prefix("/*") else {
                self.action = Some(open.offset);
                return Ok(open);
            };
            self.position += 4 + comment
                .find("*/")
                .ok_or_else(|| Fault::parse(open.offset, "unclosed comment"))?;
            if self.close().is_none() {
                return Err(Fault::parse(
                    open.offset,
                    "comment ends before closing delimiter",
                ));
            }
        }
    }

    fn close(&mut self) -> Option<Token<'t>> {
        let trims = self
            .rest()
            .strip_prefix(SPACE)
            .is_some_and(|after| after.starts_with("-}}"));
        if !trims && !self.rest().starts_with("}}") {
            return None;
        }
        let token = self.take(Kind::Close, if trims { 4 } else { 2 });
        if trims {
            self.skip_space();
        }
        self.action = None;
        Some(token)
    }

    fn inside(&mut self, opened: usize) -> Outcome<Token<'t>> {
        let start = self.position;
        loop {
            if let Some(close) = self.close() {
                return Ok(close);
            }
            match self.rest().chars().next() {
                None => return Err(Fault::parse(opened, "unclosed action")),
                Some(c) if SPACE.contains(&c) => self.position += 1,
                Some(c) => {
                    let after_space = self.position > start;
                    let (kind, length) =
                        measure(c, self.rest()).map_err(|why| Fault::parse(self.position, why))?;
                    return Ok(Token {
                        after_space,
                        ..self.take(kind, length)
                    });
                }
            }
        }
    }
}

/// The kind and length of the token that `rest` starts with.
fn measure(first: char, rest: &str) -> Result<(Kind, usize), String> {
    let after = &rest[first.len_utf8()..];
    Ok(match first {
        '(' => (Kind::LeftParen, 1),
        ')' => (Kind::RightParen, 1),
        '|' => (Kind::Pipe, 1),
        ',' => (Kind::Comma, 1),
        '=' => (Kind::Assign, 1),
        ':' if after.starts_with('=') => (Kind::Declare, 2),
        ':' => return Err("expected :=".into()),
        '"' => (
            Kind::Quoted,
            quoted(rest).ok_or("unterminated quoted string")?,
        ),
        '\'' => (
            Kind::Character,
            quoted(rest).ok_or("unterminated character constant")?,
        ),
        '`' => (
            Kind::Quoted,
            after.find('`').ok_or("unterminated raw quoted string")? + 2,
        ),
        '$' => (Kind::Variable, 1 + word(after)?),
        '.' if !after.starts_with(|c: char| c.is_ascii_digit()) => match word(after)? {
            0 => (Kind::Dot, 1),
            length => (Kind::Field, 1 + length),
        },
        '.' | '+' | '-' | '0'..='9' => (Kind::Number, number(rest)?),
        c if is_word(c) => (Kind::Word, word(rest)?),
        c if c.is_ascii_graphic() => (Kind::Other, 1),
        c => return Err(format!("unrecognized character in action: {}", describe(c))),
    })
}

fn is_word(c: char) -> bool {
    c == '_' || is_letter(c) || is_digit(c)
}

fn describe(c: char) -> String {
    format!("U+{:04X} {c:?}", u32::from(c))
}

fn word(text: &str) -> Result<usize, String> {
    let after = text.trim_start_matches(is_word);
    match after.chars().next() {
        Some(c) if !SPACE.contains(&c) && !".,|:()".contains(c) && !after.starts_with("}}") => {
            Err(format!("bad character {}", describe(c)))
        }
        _ => Ok(text.len() - after.len()),
    }
}

fn quoted(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut escaped = false;
    for (index, &byte) in bytes
        .iter()
        .enumerate()
        .skip(1)
        .take_while(|&(_, &byte)| byte != b'\n')
    {
        if byte == bytes[0] && !escaped {
            return Some(index + 1);
        }
        escaped = byte == b'\\' && !escaped;
    }
    None
}

/// Takes everything that could belong to a number; reading it decides whether it is one.
fn number(text: &str) -> Result<usize, String> {
    let end = text
        .bytes()
        .skip(1)
        .take_while(|b| b.is_ascii_alphanumeric() || b"_.+-".contains(b))
        .count()
        + 1;
    match text[end..].chars().next() {
        Some(c) if is_word(c) => Err(format!(
            "bad number syntax: {:?}",
            &text[..end + c.len_utf8()]
        )),
        _ => Ok(end),
    }
}
