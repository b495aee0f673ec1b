//! Splits template text into tokens, dropping comments and trimmed space.

use fleet_twin_go::unicode::{is_digit, is_letter};

use crate::error::{Failure, Result};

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
    /// The offset at which the current action was opened, while the lexer is inside one.
    action_offset: Option<usize>,
}

impl<'t> Lexer<'t> {
    pub fn new(text: &'t str) -> Self {
        Self {
            text,
            position: 0,
            action_offset: None,
        }
    }

    pub fn next(&mut self) -> Result<Token<'t>> {
        match self.action_offset {
            Some(opened) => self.next_in_action(opened),
            None => self.next_in_text(),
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

    fn next_in_text(&mut self) -> Result<Token<'t>> {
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
                self.action_offset = Some(open.offset);
                return Ok(open);
            };
            let length = comment
                .find("*/")
                .ok_or_else(|| Failure::parse(open.offset, "unclosed comment"))?;
            self.position += "/*".len() + length + "*/".len();
            if self.close().is_none() {
                return Err(Failure::parse(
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
        self.action_offset = None;
        Some(token)
    }

    fn next_in_action(&mut self, opened: usize) -> Result<Token<'t>> {
        let start = self.position;
        loop {
            if let Some(close) = self.close() {
                return Ok(close);
            }
            match self.rest().chars().next() {
                None => return Err(Failure::parse(opened, "unclosed action")),
                Some(c) if SPACE.contains(&c) => self.position += 1,
                Some(c) => {
                    let after_space = self.position > start;
                    let (kind, length) = scan_token(c, self.rest())
                        .map_err(|message| Failure::parse(self.position, message))?;
                    return Ok(Token {
                        after_space,
                        ..self.take(kind, length)
                    });
                }
            }
        }
    }
}

/// Returns the kind and length of the token that `rest` starts with.
fn scan_token(first: char, rest: &str) -> Result<(Kind, usize), String> {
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
            quoted_length(rest).ok_or("unterminated quoted string")?,
        ),
        '\'' => (
            Kind::Character,
            quoted_length(rest).ok_or("unterminated character constant")?,
        ),
        '`' => (
            Kind::Quoted,
            after.find('`').ok_or("unterminated raw quoted string")? + 2,
        ),
        '$' => (Kind::Variable, 1 + word_length(after)?),
        '.' if !after.starts_with(|c: char| c.is_ascii_digit()) => match word_length(after)? {
            0 => (Kind::Dot, 1),
            length => (Kind::Field, 1 + length),
        },
        '.' | '+' | '-' | '0'..='9' => (Kind::Number, number_length(rest)?),
        c if is_word(c) => (Kind::Word, word_length(rest)?),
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

fn word_length(text: &str) -> Result<usize, String> {
    let after = text.trim_start_matches(is_word);
    match after.chars().next() {
        Some(c) if !SPACE.contains(&c) && !".,|:()".contains(c) && !after.starts_with("}}") => {
            Err(format!("bad character {}", describe(c)))
        }
        _ => Ok(text.len() - after.len()),
    }
}

fn quoted_length(text: &str) -> Option<usize> {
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

/// Measures everything that could belong to a number. The parser decides later whether it is one.
fn number_length(text: &str) -> Result<usize, String> {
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
