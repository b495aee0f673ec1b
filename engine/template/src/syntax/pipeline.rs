//! Parses the inside of an action: variables, commands and their operands.

use super::lexer::{Kind, Token};
use super::parser::Parser;
use super::{Binding, Command, Control, Literal, Operand, Pipeline, Term, literal};
use crate::error::{Failure, Result};
use crate::functions;

const KEYWORDS: [&str; 10] = [
    "block", "break", "continue", "define", "else", "end", "if", "range", "template", "with",
];

/// The construct that a pipeline is part of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Clause {
    Action,
    Control(Control),
    Template,
    Block,
    Group,
}

impl Clause {
    /// Returns the name that Go's messages use for the clause.
    pub fn name(self) -> &'static str {
        match self {
            Self::Action => "command",
            Self::Control(control) => control.keyword(),
            Self::Template => "template clause",
            Self::Block => "block clause",
            Self::Group => "parenthesized pipeline",
        }
    }
}

impl<'t> Parser<'t> {
    /// Reads a pipeline and the token that closes it.
    pub(super) fn pipeline(&mut self, clause: Clause) -> Result<Pipeline> {
        let context = clause.name();
        let end = if clause == Clause::Group {
            Kind::RightParen
        } else {
            Kind::Close
        };
        let offset = self.lookahead.offset;
        let mut pipeline = Pipeline {
            offset,
            variables: Vec::new(),
            binding: Binding::Declare,
            commands: Vec::new(),
        };
        let mut first = self.variables(&mut pipeline, clause)?;
        while first.is_some() || self.lookahead.kind != end {
            match self.lookahead.kind {
                Kind::Close if first.is_none() => {
                    return Err(Failure::parse(offset, "unclosed left paren"));
                }
                Kind::RightParen if first.is_none() => {
                    return Err(Failure::parse(
                        self.lookahead.offset,
                        "unexpected right paren",
                    ));
                }
                _ => {}
            }
            let command = self.command(first.take(), context)?;
            let head = &command.head;
            if !pipeline.commands.is_empty()
                && head.fields.is_empty()
                && matches!(head.term, Term::Dot | Term::Literal(_))
            {
                let stage = pipeline.commands.len() + 1;
                return Err(Failure::parse(
                    head.offset,
                    format!("non executable command in pipeline stage {stage}"),
                ));
            }
            pipeline.commands.push(command);
        }
        if pipeline.commands.is_empty() {
            return Err(Failure::parse(
                offset,
                format!("missing value for {context}"),
            ));
        }
        pipeline.commands.shrink_to_fit();
        self.advance()?;
        Ok(pipeline)
    }

    /// Reads `$a :=`, `$a =` or `$a, $b :=`. Returns a variable that turned out to be an operand.
    fn variables(&mut self, pipeline: &mut Pipeline, clause: Clause) -> Result<Option<Token<'t>>> {
        while self.lookahead.kind == Kind::Variable {
            let variable = self.advance()?;
            if !matches!(
                self.lookahead.kind,
                Kind::Declare | Kind::Assign | Kind::Comma
            ) {
                return Ok(Some(variable));
            }
            self.scope
                .declare(variable.text)
                .map_err(|failure| failure.at(variable.offset))?;
            pipeline.variables.push(variable.text.to_owned());
            let operator = self.advance()?;
            if operator.kind != Kind::Comma {
                pipeline.binding = if operator.kind == Kind::Assign {
                    Binding::Assign
                } else {
                    Binding::Declare
                };
                break;
            }
            if clause != Clause::Control(Control::Range) || pipeline.variables.len() > 1 {
                return Err(Failure::parse(
                    operator.offset,
                    format!("too many declarations in {}", clause.name()),
                ));
            }
            if self.lookahead.kind != Kind::Variable {
                return Err(Failure::parse(
                    operator.offset,
                    "range can only initialize variables",
                ));
            }
        }
        Ok(None)
    }

    fn command(&mut self, first: Option<Token<'t>>, context: &str) -> Result<Command> {
        let first = first.map_or_else(|| self.operand_start(context), Ok)?;
        let mut command = Command {
            head: self.operand(first)?,
            arguments: Vec::new(),
        };
        loop {
            match self.lookahead.kind {
                Kind::Close | Kind::RightParen => return Ok(command),
                Kind::Pipe => {
                    self.advance()?;
                    return Ok(command);
                }
                _ if !self.lookahead.after_space => return Err(self.unexpected("operand")),
                _ => {
                    let token = self.operand_start("operand")?;
                    command.arguments.push(self.operand(token)?);
                }
            }
        }
    }

    fn operand_start(&mut self, context: &str) -> Result<Token<'t>> {
        use Kind::*;
        match self.lookahead.kind {
            Word if !KEYWORDS.contains(&self.lookahead.text) => self.advance(),
            Dot | Field | Variable | Number | Quoted | Character | LeftParen => self.advance(),
            _ => Err(self.unexpected(context)),
        }
    }

    fn operand(&mut self, token: Token<'t>) -> Result<Operand> {
        let term = match token.kind {
            Kind::LeftParen => {
                let group = self.nested(|parser| parser.pipeline(Clause::Group))?;
                Term::Group(Box::new(group))
            }
            _ => self
                .term(token)
                .map_err(|message| Failure::parse(token.offset, message))?,
        };
        let mut fields = Vec::new();
        if token.kind == Kind::Field {
            fields.push(token.text[1..].to_owned());
        }
        while self.lookahead.kind == Kind::Field && !self.lookahead.after_space {
            if token.kind == Kind::Dot || matches!(term, Term::Literal(_)) {
                return Err(Failure::parse(
                    token.offset,
                    format!("unexpected . after term {:?}", token.text),
                ));
            }
            fields.push(self.advance()?.text[1..].to_owned());
        }
        Ok(Operand {
            offset: token.offset,
            term,
            fields,
        })
    }

    fn term(&self, Token { kind, text, .. }: Token<'t>) -> Result<Term, String> {
        let literal = match (kind, text) {
            (Kind::Dot | Kind::Field, _) => return Ok(Term::Dot),
            (Kind::Variable, _) if self.scope.has(text) => {
                return Ok(Term::Variable(text.to_owned()));
            }
            (Kind::Variable, _) => return Err(format!("undefined variable {text:?}")),
            (Kind::Number, _) => {
                literal::number(text).ok_or_else(|| format!("illegal number syntax: {text:?}"))?
            }
            (Kind::Character, _) => literal::character(text)
                .ok_or_else(|| format!("malformed character constant: {text}"))?,
            (Kind::Quoted, _) => String::from_utf8(literal::string(text).ok_or("invalid syntax")?)
                .map_or_else(|error| Literal::Binary(error.into_bytes()), Literal::Str),
            (_, "nil") => Literal::Nil,
            (_, "true" | "false") => Literal::Bool(text == "true"),
            _ => {
                let found = functions::find(text, self.functions);
                let (name, function) =
                    found.ok_or_else(|| format!("function {text:?} not defined"))?;
                return Ok(Term::Function(name, function));
            }
        };
        Ok(Term::Literal(literal))
    }
}
