//! Go's format strings. A mistake in one is not an error: it prints a marker such as `%!d(MISSING)`.

use fleet_twin_go::format::Spec;

use super::format::{self, append};
use crate::error::Result;
use crate::value::Value;
use crate::value::heap::Heap;

/// Go refuses larger widths and precisions.
const MAX_WIDTH: usize = 1_000_000;

pub(crate) fn printf<'a>(template: &str, args: &[Value<'a>], heap: &Heap<'a>) -> Result<String> {
    let mut printer = Printer {
        rest: template,
        args,
        next: 0,
        indexed: false,
        bad_index: false,
        out: String::new(),
    };
    while let Some((text, rest)) = printer.rest.split_once('%') {
        append(&mut printer.out, text)?;
        printer.rest = rest;
        heap.budget.charge(16)?;
        printer.directive(heap)?;
    }
    let Printer {
        rest,
        next,
        indexed,
        mut out,
        ..
    } = printer;
    append(&mut out, rest)?;
    if !indexed && next < args.len() {
        for (index, &extra) in args[next..].iter().enumerate() {
            out += if index == 0 { "%!(EXTRA " } else { ", " };
            if !extra.is_nil() {
                out.extend([extra.type_name(), "="]);
            }
            format::write(&mut out, extra, Spec::plain(), heap, 0)?;
        }
        out.push(')');
    }
    Ok(out)
}

struct Printer<'p, 'a> {
    rest: &'p str,
    args: &'p [Value<'a>],
    next: usize,
    /// Whether some directive chose its argument by index, in which case unused ones are not
    /// reported.
    indexed: bool,
    bad_index: bool,
    out: String,
}

impl<'a> Printer<'_, 'a> {
    fn directive(&mut self, heap: &Heap<'a>) -> Result<()> {
        self.bad_index = false;
        let mut spec = self.spec();
        let mut rest = self.rest.chars();
        let Some(verb) = rest.next() else {
            return append(&mut self.out, "%!(NOVERB)");
        };
        self.rest = rest.as_str();
        spec.verb = verb;
        match self.args.get(self.next) {
            _ if verb == '%' => append(&mut self.out, "%"),
            _ if self.bad_index => append(&mut self.out, &format!("%!{verb}(BADINDEX)")),
            None => append(&mut self.out, &format!("%!{verb}(MISSING)")),
            Some(&value) => {
                self.next += 1;
                match verb {
                    'T' => append(&mut self.out, &format::type_name(value, spec)),
                    _ => format::write(&mut self.out, value, spec, heap, 0),
                }
            }
        }
    }

    /// Reads the flags, width and precision of a directive. An `[n]` may come before each number
    /// and before the verb.
    fn spec(&mut self) -> Spec {
        let flags_end = self.rest.find(|c| !"-+ 0#".contains(c));
        let (flags, rest) = self.rest.split_at(flags_end.unwrap_or(self.rest.len()));
        self.rest = rest;
        let mut spec = Spec::with_flags(flags);
        let mut after_index = self.index();
        if self.eat('*') {
            match self.star_argument() {
                Some(width) => {
                    spec.width = width.unsigned_abs() as usize;
                    spec.left |= width < 0;
                }
                None => self.out += "%!(BADWIDTH)",
            }
            after_index = false;
        } else if let Some(width) = self.digits() {
            spec.width = width;
            self.bad_index |= after_index;
        }
        if self.rest.len() > 1 && self.eat('.') {
            self.bad_index |= after_index;
            after_index = self.index();
            if self.eat('*') {
                spec.precision = self
                    .star_argument()
                    .and_then(|precision| usize::try_from(precision).ok());
                if spec.precision.is_none() {
                    self.out += "%!(BADPREC)";
                }
                after_index = false;
            } else {
                spec.precision = self.digits().or(Some(0));
            }
        }
        if !after_index {
            self.index();
        }
        spec
    }

    fn eat(&mut self, c: char) -> bool {
        let Some(rest) = self.rest.strip_prefix(c) else {
            return false;
        };
        self.rest = rest;
        true
    }

    /// Reads a width or precision. A number that is far too long swallows the rest of the format.
    fn digits(&mut self) -> Option<usize> {
        let (digits, rest) = self
            .rest
            .split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        let number = digits
            .parse()
            .ok()
            .filter(|number| number / 10 <= MAX_WIDTH);
        self.rest = if number.is_none() && !digits.is_empty() {
            ""
        } else {
            rest
        };
        number
    }

    /// Takes the next argument as the width or precision that a `*` stands for.
    fn star_argument(&mut self) -> Option<i64> {
        let value = *self.args.get(self.next)?;
        self.next += 1;
        match value {
            Value::Int(number, _) if number.unsigned_abs() <= MAX_WIDTH as u64 => Some(number),
            _ => None,
        }
    }

    /// Reads `[n]`, and says whether there was one.
    fn index(&mut self) -> bool {
        if !self.eat('[') {
            return false;
        }
        self.indexed = true;
        let number = self.index_number();
        match number.filter(|number| (1..=self.args.len()).contains(number)) {
            Some(number) => self.next = number - 1,
            None => self.bad_index = true,
        }
        number.is_some()
    }

    /// Reads what follows a `[` through its `]`, and returns it if it is a number.
    fn index_number(&mut self) -> Option<usize> {
        if self.rest.len() < 2 {
            return None;
        }
        let close = self.rest.bytes().take(64).position(|byte| byte == b']')?;
        let inside = &self.rest[..close];
        self.rest = &self.rest[close + 1..];
        if inside.starts_with('+') {
            return None;
        }
        inside.parse().ok()
    }
}
