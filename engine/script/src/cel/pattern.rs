//! Regular expressions for `matches`, limited to those that Go and the `regex` crate read alike.

use regex::{Regex, RegexBuilder};
use regex_syntax::ast::{
    self, AssertionKind, Ast, ClassSetItem, ErrorKind, Flag, FlagsItemKind, RepetitionKind, RepetitionRange,
};

use crate::Error;
use crate::budget::Budget;

/// Compiled sizes to try, smallest first. The one that suffices sets the price.
const SIZES_BYTES: [usize; 3] = [8 << 10, 64 << 10, 1 << 20];

#[derive(Debug, Clone)]
pub(super) struct Pattern {
    regex: Regex,
    steps_per_byte: usize,
}

impl Pattern {
    pub fn compile(source: &str, budget: &Budget) -> Result<Self, Error> {
        budget.spend(200 * source.len())?;
        let syntax = ast::parse::ParserBuilder::new().nest_limit(30).build().parse(source).map_err(
            |error| match error.kind() {
                ErrorKind::GroupUnclosed
                | ErrorKind::GroupUnopened
                | ErrorKind::UnsupportedLookAround
                | ErrorKind::ClassRangeInvalid
                | ErrorKind::RepetitionMissing
                | ErrorKind::ClassUnclosed
                    if !source.contains(['{', '\\']) && source.matches('[').count() < 2 =>
                {
                    Error::script(format!("error parsing regexp: {}", error.kind()))
                }
                _ => foreign(),
            },
        )?;
        let source = ast::visit(&syntax, Translation { source, text: String::new(), copied: 0 })?;
        for size in SIZES_BYTES {
            budget.spend(3 * size)?;
            match RegexBuilder::new(&source).size_limit(size).dfa_size_limit(size).build() {
                Ok(regex) => return Ok(Self { regex, steps_per_byte: size / 1024 }),
                Err(regex::Error::CompiledTooBig(_)) => {}
                Err(_) => return Err(foreign()),
            }
        }
        Err(Error::limit("a regular expression is too large"))
    }

    pub fn is_match(&self, text: &str, budget: &Budget) -> Result<bool, Error> {
        budget.spend(100 + self.steps_per_byte * text.len())?;
        Ok(self.regex.is_match(text))
    }
}

fn foreign() -> Error {
    Error::unsupported("the syntax of this regular expression")
}

/// Spells out Go's ASCII meaning of `\d`, `\s`, `\w` and `\b`, and refuses what Go reads otherwise.
struct Translation<'a> {
    source: &'a str,
    text: String,
    copied: usize,
}

impl Translation<'_> {
    fn replace(&mut self, span: &ast::Span, with: &str) {
        self.text.extend([&self.source[self.copied..span.start.offset], with]);
        self.copied = span.end.offset;
    }

    fn class(&mut self, class: &ast::ClassPerl) {
        let members = match class.kind {
            ast::ClassPerlKind::Digit => "0-9",
            ast::ClassPerlKind::Space => r"\t\n\f\r ",
            ast::ClassPerlKind::Word => "0-9A-Za-z_",
        };
        self.replace(&class.span, &format!("[{}{members}]", if class.negated { "^" } else { "" }));
    }
}

fn shared_flags(flags: &ast::Flags) -> bool {
    let own =
        |kind: &_| matches!(kind, FlagsItemKind::Flag(Flag::Unicode | Flag::CRLF | Flag::IgnoreWhitespace));
    !flags.items.iter().any(|item| own(&item.kind))
}

fn shared_literal(literal: &ast::Literal) -> bool {
    use ast::LiteralKind::{HexBrace, HexFixed};
    !matches!(&literal.kind, HexFixed(kind) | HexBrace(kind) if *kind != ast::HexLiteralKind::X)
}

/// One-letter and two-letter general categories; the longer names differ.
fn shared_property(class: &ast::ClassUnicode) -> bool {
    match &class.kind {
        ast::ClassUnicodeKind::OneLetter(_) => true,
        ast::ClassUnicodeKind::Named(name) => name.len() <= 2,
        ast::ClassUnicodeKind::NamedValue { .. } => false,
    }
}

impl ast::Visitor for Translation<'_> {
    type Output = String;
    type Err = Error;

    fn finish(self) -> Result<String, Error> {
        Ok(self.text + &self.source[self.copied..])
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Error> {
        let mut shared = true;
        match node {
            Ast::ClassPerl(class) => self.class(class),
            Ast::Assertion(assertion) => match assertion.kind {
                AssertionKind::WordBoundary => self.replace(&assertion.span, r"(?-u:\b)"),
                AssertionKind::NotWordBoundary => self.replace(&assertion.span, r"(?-u:\B)"),
                AssertionKind::StartLine
                | AssertionKind::EndLine
                | AssertionKind::StartText
                | AssertionKind::EndText => {}
                _ => shared = false,
            },
            Ast::Flags(set) => shared = shared_flags(&set.flags),
            Ast::Group(group) => shared = group.flags().is_none_or(shared_flags),
            Ast::Literal(literal) => shared = shared_literal(literal),
            Ast::ClassUnicode(class) => shared = shared_property(class),
            Ast::Repetition(repetition) => {
                use RepetitionRange::{AtLeast, Bounded, Exactly};
                let operator = &self.source[repetition.op.span.start.offset..repetition.op.span.end.offset];
                shared = !matches!(*repetition.ast, Ast::Repetition(_))
                    && !operator.contains(' ')
                    && !matches!(
                        repetition.op.kind,
                        RepetitionKind::Range(Exactly(1001..) | AtLeast(1001..) | Bounded(_, 1001..))
                    );
            }
            _ => {}
        }
        if shared { Ok(()) } else { Err(foreign()) }
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Error> {
        match item {
            ClassSetItem::Perl(class) => self.class(class),
            ClassSetItem::Bracketed(_) => return Err(foreign()),
            ClassSetItem::Literal(literal) if !shared_literal(literal) => return Err(foreign()),
            ClassSetItem::Range(range) if !shared_literal(&range.start) || !shared_literal(&range.end) => {
                return Err(foreign());
            }
            ClassSetItem::Unicode(class) if !shared_property(class) => return Err(foreign()),
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_binary_op_pre(&mut self, _: &ast::ClassSetBinaryOp) -> Result<(), Error> {
        Err(foreign())
    }
}
