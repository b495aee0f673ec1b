//! `string.format`, which in gopher-lua is Go's `Sprintf`.
//!
//! Go never fails on a verb that does not suit its argument: it prints a complaint in its place. Those
//! cases are unsupported here.

use bstr::ByteSlice;
use mlua::Value;

use super::base::describe;
use crate::budget::check_length;
use crate::lua::call::{Call, Reply, as_number, type_name};
use crate::lua::session::{Fault, Outcome};
use crate::number;

/// One `%...` of a layout.
struct Directive<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    verb: char,
}

pub(super) fn format(call: &Call) -> Reply {
    let layout = call.utf8(1)?;
    let (mut text, mut rest, mut position) = (Vec::new(), layout.as_str(), 1);
    while let Some((literal, after)) = rest.split_once('%') {
        call.vm.spend(60)?;
        text.extend(literal.as_bytes());
        let (directive, after) =
            Directive::parse(after).ok_or_else(|| Fault::unsupported("this format string"))?;
        rest = after;
        if directive.verb == '%' {
            text.push(b'%');
            continue;
        }
        position += 1;
        if position > call.args.len() {
            text.extend(format!("%!{}(MISSING)", directive.verb).as_bytes());
            continue;
        }
        call.vm.spend(directive.width + 10 * directive.precision.unwrap_or(0))?;
        text.extend(directive.render(call, position)?);
        check_length(text.len())?;
    }
    if position < call.args.len() && layout.contains("%%") {
        return Err(Fault::unsupported("`%%` in a format string with spare arguments"));
    }
    text.extend(rest.as_bytes());
    call.give_string(text)
}

impl<'a> Directive<'a> {
    fn parse(text: &'a str) -> Option<(Self, &'a str)> {
        let count = |text: &'a str| {
            let (digits, rest) = text.split_at(text.find(|next: char| !next.is_ascii_digit())?);
            let count = if digits.is_empty() { 0 } else { digits.parse().ok()? };
            (count <= 10_000).then_some((count, rest))
        };
        let (flags, rest) = text.split_at(text.find(|next| !"-+ 0".contains(next))?);
        let (width, rest) = count(rest)?;
        let (precision, rest) = match rest.strip_prefix('.') {
            Some(rest) => count(rest).map(|(precision, rest)| (Some(precision), rest))?,
            None => (None, rest),
        };
        let verb = rest.chars().next().filter(char::is_ascii)?;
        Some((Self { flags, width, precision, verb }, &rest[1..]))
    }

    fn render(&self, call: &Call, position: usize) -> Outcome<Vec<u8>> {
        let value = call.get(position);
        let printable =
            |text: &[u8]| text.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t' | b'\r'));
        let text = match (self.verb, as_number(value)) {
            ('s' | 'v', None) | ('s', _) => self.cut(describe(call.vm, value)?),
            ('q', _) if printable(&describe(call.vm, value)?) => {
                serde_json::Value::from(self.cut(describe(call.vm, value)?).to_str_lossy()).to_string().into()
            }
            ('d' | 'i', None) if matches!(value, Value::String(_)) && call.number(position).is_ok() => {
                self.cut(describe(call.vm, value)?)
            }
            ('c', Some(_)) => {
                crate::lua::modules::unicode::character(call.integer(position)?).to_string().into()
            }
            ('d' | 'i' | 'x' | 'X' | 'o' | 'b', Some(_)) => return Ok(self.integer(call.integer(position)?)),
            (_, Some(number)) => return self.float(number).ok_or_else(|| self.unsuited(value)),
            _ => return Err(self.unsuited(value)),
        };
        Ok(self.pad("", &text, true))
    }

    fn unsuited(&self, value: &Value) -> Fault {
        Fault::unsupported(format!("formatting this {} with `%{}`", type_name(value), self.verb))
    }

    fn cut(&self, mut text: Vec<u8>) -> Vec<u8> {
        if let Some((end, ..)) = self.precision.and_then(|precision| text.char_indices().nth(precision)) {
            text.truncate(end);
        }
        text
    }

    fn integer(&self, integer: i64) -> Vec<u8> {
        let (size, least) = (integer.unsigned_abs(), self.precision.unwrap_or(1));
        let digits = match self.verb {
            _ if size == 0 && least == 0 => return self.pad("", b"", false),
            'x' => format!("{size:0least$x}"),
            'X' => format!("{size:0least$X}"),
            'o' => format!("{size:0least$o}"),
            'b' => format!("{size:0least$b}"),
            _ => format!("{size:0least$}"),
        };
        self.pad(self.sign(integer < 0), digits.as_bytes(), self.precision.is_none())
    }

    fn float(&self, number: f64) -> Option<Vec<u8>> {
        let (size, places) = (number.abs(), self.precision.unwrap_or(6));
        let digits = match (self.verb, self.precision) {
            _ if !number.is_finite() => return None,
            ('f' | 'F', _) => format!("{size:.places$}"),
            ('e', _) => number::widen_exponent(&format!("{size:.places$e}")),
            ('g', None) => number::shortest(size),
            ('v', None) if !self.flags.contains('+') => number::lua_text(size),
            _ => return None,
        };
        Some(self.pad(self.sign(number.is_sign_negative()), digits.as_bytes(), true))
    }

    fn sign(&self, negative: bool) -> &'static str {
        if negative {
            "-"
        } else {
            ["+", " "].into_iter().find(|flag| self.flags.contains(flag)).unwrap_or("")
        }
    }

    fn pad(&self, sign: &str, body: &[u8], zeros_allowed: bool) -> Vec<u8> {
        let (sign, gap) =
            (sign.as_bytes(), self.width.saturating_sub(sign.len() + body.chars().take(self.width).count()));
        if self.flags.contains('-') {
            [sign, body, &b" ".repeat(gap)].concat()
        } else if self.flags.contains('0') && zeros_allowed {
            [sign, &b"0".repeat(gap), body].concat()
        } else {
            [&b" ".repeat(gap), sign, body].concat()
        }
    }
}
