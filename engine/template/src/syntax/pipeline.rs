//! Parses what is inside an action: variables, commands and their operands.

use super::lexer::{Kind, Token};
use super::parser::Parser;
use super::{Binding, Command, Control, Literal, Operand, Pipeline, Term, literal};
use crate::error::{Fault, Outcome};
use crate::functions;

const KEYWORDS: [&str; 10] = [
    "block", "break", "continue", "define", "else", "end", "if", "range", "template", "with",
];

/// What a pipeline is part of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Clause {
    Action,
    Control(Control),
    Template,
    Block,
    Group,
}

impl Clause {
    /// What Go's messages call it.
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
    pub(super) fn pipeline(&mut self, clause: Clause) -> Outcome<Pipeline> {
        let (context, end) = (
            clause.name(),
            if clause == Clause::Group {
                Kind::RightParen
            } else {
                Kind::Close
            },
        );
        let offset = self.ahead.offset;
        let mut pipeline = Pipeline {
            offset,
            variables: Vec::new(),
            binding: Binding::Declare,
            commands: Vec::new(),
        };
        let mut first = self.variables(&mut pipeline, clause)?;
        while first.is_some() || self.ahead.kind != end {
            match self.ahead.kind {
                Kind::Close if first.is_none() => {
                    return Err(Fault::parse(offset, "unclosed left paren"));
                }
                Kind::RightParen if first.is_none() => {
                    return Err(Fault::parse(self.ahead.offset, "unexpected right paren"));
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
                return Err(Fault::parse(
                    head.offset,
                    format!("non executable command in pipeline stage {stage}"),
                ));
            }
            pipeline.commands.push(command);
        }
        if pipeline.commands.is_empty() {
            return Err(Fault::parse(offset, format!("missing value for {context}")));
        }
        pipeline.commands.shrink_to_fit();
        self.advance()?;
        Ok(pipeline)
    }

    /// Reads `$a :=`, `$a =` or `$a, $b :=`. Returns a variable that turned out to be an operand.
    fn variables(&mut self, pipeline: &mut Pipeline, clause: Clause) -> Outcome<Option<Token<'t>>> {
        while self.ahead.kind == Kind::Variable {
            let variable = self.advance()?;
            if !matches!(self.ahead.kind, Kind::Declare | Kind::Assign | Kind::Comma) {
                return Ok(Some(variable));
            }
            self.scope
                .declare(variable.text)
                .map_err(|fault| fault.at(variable.offset))?;
            pipeline.variables.push(variable.text.to_owned());
            let sign = self.advance()?;
            if sign.kind != Kind::Comma {
                pipeline.binding = if sign.kind == Kind::Assign {
                    Binding::Assign
                } else {
                    Binding::Declare
                };
                break;
            }
            if clause != Clause::Control(Control::Range) || pipeline.variables.len() > 1 {
                return Err(Fault::parse(
                    sign.offset,
                    format!("too many declarations in {}", clause.name()),
                ));
            }
            if self.ahead.kind != Kind::Variable {
                return Err(Fault::parse(
                    sign.offset,
                    "range can only initialize variables",
                ));
            }
        }
        Ok(None)
    }

    fn command(&mut self, first: Option<Token<'t>>, context: &str) -> Outcome<Command> {
        let first = first.map_or_else(|| self.operand_start(context), Ok)?;
        let mut command = Command {
            head: self.operand(first)?,
            arguments: Vec::new(),
        };
        loop {
            match self.ahead.kind {
                Kind::Close | Kind::RightParen => return Ok(command),
                Kind::Pipe => return self.advance().map(|_| command),
                _ if !self.ahead.after_space => return Err(self.unexpected("operand")),
                _ => {
                    let token = self.operand_start("operand")?;
                    command.arguments.push(self.operand(token)?);
                }
            }
        }
    }

    fn operand_start(&mut self, context: &str) -> Outcome<Token<'t>> {
        use Kind::*;
        match self.ahead.kind {
            Word if !KEYWORDS.contains(&self.ahead.text) => self.advance(),
            Dot | Field | Variable | Number | Quoted | Character | LeftParen => self.advance(),
            _ => Err(self.unexpected(context)),
        }
    }

    fn operand(&mut self, token: Token<'t>) -> Outcome<Operand> {
        let term = match token.kind {
            Kind::LeftParen => {
                let group = self.nested(|parser| parser.pipeline(Clause::Group))?;
                Term::Group(Box::new(group))
            }
            _ => self
                .term(token)
                .map_err(|why| Fault::parse(token.offset, why))?,
        };
        let mut fields =
            Vec::from_iter((token.kind == Kind::Field).then(|| token.text[1..].to_owned()));
        while self.ahead.kind == Kind::Field && !self.ahead.after_space {
            if token.kind == Kind::Dot || matches!(term, Term::Literal(_)) {
                return Err(Fault::parse(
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
