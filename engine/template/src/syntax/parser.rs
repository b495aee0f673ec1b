//! Parses the block structure: text, actions, `if`, `with`, `range` and named templates.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::lexer::{Kind, Lexer, Token};
use super::pipeline::Clause;
use super::{Arm, Control, Node, NodeKind, Program, literal};
use crate::Functions;
use crate::error::{Failure, Result};
use crate::limits::Limit;

pub(crate) fn parse(text: &str, functions: Functions) -> Result<Program> {
    Limit::TemplateBytes.check(text.len())?;
    let mut lexer = Lexer::new(text);
    let mut parser = Parser {
        lookahead: lexer.next()?,
        lexer,
        functions,
        scope: Scope::default(),
        depth: 0,
        definitions: BTreeMap::new(),
    };
    match parser.nodes()? {
        (main, Terminator::Eof, _) => Ok(Program {
            main,
            definitions: parser.definitions,
        }),
        (_, Terminator::End, offset) => Err(Failure::parse(offset, "unexpected {{end}}")),
        (_, Terminator::Else, offset) => Err(Failure::parse(offset, "unexpected {{else}}")),
    }
}

pub(super) struct Parser<'t> {
    lexer: Lexer<'t>,
    pub lookahead: Token<'t>,
    pub functions: Functions,
    pub scope: Scope<'t>,
    depth: usize,
    definitions: BTreeMap<Vec<u8>, Vec<Node>>,
}

/// The variables and loops that the body of one template can refer to.
#[derive(Default)]
pub(super) struct Scope<'t> {
    /// The same names as `visible`, oldest first.
    declared: Vec<&'t str>,
    visible: BTreeSet<&'t str>,
    open_ranges: usize,
}

impl<'t> Scope<'t> {
    pub fn declare(&mut self, name: &'t str) -> Result<()> {
        if self.visible.insert(name) {
            self.declared.push(name);
        }
        Limit::Variables.check(self.declared.len())
    }

    pub fn has(&self, name: &str) -> bool {
        name == "$" || self.visible.contains(name)
    }

    fn truncate(&mut self, count: usize) {
        for name in self.declared.drain(count..) {
            self.visible.remove(name);
        }
    }
}

/// The token that ended a run of nodes. After `Else`, the rest of that action is still to be read.
enum Terminator {
    End,
    Else,
    Eof,
}

impl Control {
    pub(super) fn keyword(self) -> &'static str {
        match self {
            Self::If => "if",
            Self::With => "with",
            Self::Range => "range",
        }
    }
}

impl<'t> Parser<'t> {
    pub fn advance(&mut self) -> Result<Token<'t>> {
        Ok(mem::replace(&mut self.lookahead, self.lexer.next()?))
    }

    pub fn unexpected(&self, context: &str) -> Failure {
        let Token { text, offset, .. } = self.lookahead;
        let shown: String = text.chars().take(10).collect();
        Failure::parse(offset, format!("unexpected {shown:?} in {context}"))
    }

    fn close(&mut self, context: &str) -> Result<()> {
        if self.lookahead.kind != Kind::Close {
            return Err(self.unexpected(context));
        }
        self.advance()?;
        Ok(())
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        Limit::Nesting
            .check(self.depth)
            .map_err(|failure| failure.at(self.lookahead.offset))?;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn nodes(&mut self) -> Result<(Vec<Node>, Terminator, usize)> {
        let mut nodes = Vec::new();
        loop {
            let Token {
                kind, text, offset, ..
            } = self.advance()?;
            let kind = match (kind, self.lookahead.text) {
                (Kind::End, _) => return Ok((nodes, Terminator::Eof, offset)),
                (Kind::Text, _) if text.is_empty() => continue,
                (Kind::Text, _) => NodeKind::Text(text.to_owned()),
                (_, "end") => {
                    self.advance()?;
                    self.close("end")?;
                    return Ok((nodes, Terminator::End, offset));
                }
                (_, "else") => {
                    self.advance()?;
                    return Ok((nodes, Terminator::Else, offset));
                }
                (_, "define") if self.depth == 0 => {
                    self.define(offset)?;
                    continue;
                }
                _ => self.action(offset)?,
            };
            nodes.push(Node { offset, kind });
        }
    }

    fn action(&mut self, offset: usize) -> Result<NodeKind> {
        match self.lookahead.text {
            "if" => self.control(Control::If, offset),
            "with" => self.control(Control::With, offset),
            "range" => self.control(Control::Range, offset),
            "break" => self.break_or_continue(NodeKind::Break),
            "continue" => self.break_or_continue(NodeKind::Continue),
            "template" => self.template(),
            "block" => self.block(offset),
            _ => self.pipeline(Clause::Action).map(NodeKind::Action),
        }
    }

    fn break_or_continue(&mut self, node: NodeKind) -> Result<NodeKind> {
        let keyword = self.advance()?;
        let context = format!("{{{{{}}}}}", keyword.text);
        self.close(&context)?;
        if self.scope.open_ranges == 0 {
            return Err(Failure::parse(
                keyword.offset,
                format!("{context} outside {{{{range}}}}"),
            ));
        }
        Ok(node)
    }

    fn control(&mut self, control: Control, offset: usize) -> Result<NodeKind> {
        let outer_variables = self.scope.declared.len();
        let ranges = usize::from(control == Control::Range);
        let mut arms = Vec::new();
        let otherwise = loop {
            self.advance()?;
            let pipeline = self.pipeline(Clause::Control(control))?;
            self.scope.open_ranges += ranges;
            let (body, terminator, _) = self.nested(Self::nodes)?;
            self.scope.open_ranges -= ranges;
            arms.push(Arm { pipeline, body });
            match terminator {
                Terminator::Eof => return Err(Failure::parse(offset, "unexpected EOF")),
                Terminator::End => break Vec::new(),
                // An `else if` or `else with` adds an arm.
                Terminator::Else
                    if control != Control::Range && self.lookahead.text == control.keyword() => {}
                Terminator::Else => {
                    self.close("else")?;
                    break self.until_end(offset)?;
                }
            }
        };
        self.scope.truncate(outer_variables);
        Ok(match control {
            Control::Range => NodeKind::Range {
                arm: arms.remove(0),
                otherwise,
            },
            _ => NodeKind::Conditional {
                control,
                arms,
                otherwise,
            },
        })
    }

    fn until_end(&mut self, opened: usize) -> Result<Vec<Node>> {
        match self.nested(Self::nodes)? {
            (nodes, Terminator::End, _) => Ok(nodes),
            (_, Terminator::Else, offset) => {
                Err(Failure::parse(offset, "expected end; found {{else}}"))
            }
            (_, Terminator::Eof, _) => Err(Failure::parse(opened, "unexpected EOF")),
        }
    }

    /// Reads a keyword and the template name after it.
    fn name(&mut self, context: &str) -> Result<Vec<u8>> {
        self.advance()?;
        if self.lookahead.kind != Kind::Quoted {
            return Err(self.unexpected(context));
        }
        let token = self.advance()?;
        literal::string(token.text).ok_or_else(|| Failure::parse(token.offset, "invalid syntax"))
    }

    fn template(&mut self) -> Result<NodeKind> {
        let name = self.name(Clause::Template.name())?;
        let argument = match self.lookahead.kind {
            Kind::Close => {
                self.advance()?;
                None
            }
            _ => Some(self.pipeline(Clause::Template)?),
        };
        Ok(NodeKind::Template { name, argument })
    }

    fn block(&mut self, offset: usize) -> Result<NodeKind> {
        let name = self.name(Clause::Block.name())?;
        let argument = Some(self.pipeline(Clause::Block)?);
        self.definition(name.clone(), offset)?;
        Ok(NodeKind::Template { name, argument })
    }

    fn define(&mut self, offset: usize) -> Result<()> {
        let name = self.name("define clause")?;
        self.close("define clause")?;
        self.definition(name, offset)
    }

    /// Reads a named template's body. A blank body gives way to another of the same name.
    fn definition(&mut self, name: Vec<u8>, offset: usize) -> Result<()> {
        let outer = mem::take(&mut self.scope);
        let body = self.until_end(offset)?;
        self.scope = outer;
        if self
            .definitions
            .get(&name)
            .is_none_or(|earlier| is_blank(earlier))
        {
            self.definitions.insert(name, body);
        } else if !is_blank(&body) {
            let name = String::from_utf8_lossy(&name);
            return Err(Failure::parse(
                offset,
                format!("template: multiple definition of template {name:?}"),
            ));
        }
        Ok(())
    }
}

fn is_blank(body: &[Node]) -> bool {
    body.iter()
        .all(|node| matches!(&node.kind, NodeKind::Text(text) if text.trim_start().is_empty()))
}
