//! Parses the block structure: text, actions, `if`, `with`, `range` and named templates.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::lexer::{Kind, Lexer, Token};
use super::pipeline::Clause;
use super::{Arm, Control, Node, NodeKind, Program, literal};
use crate::Functions;
use crate::error::{Fault, Outcome};
use crate::limits::Limit;

pub(crate) fn parse(text: &str, functions: Functions) -> Outcome<Program> {
    Limit::TemplateBytes.check(text.len())?;
    let mut lexer = Lexer::new(text);
    let mut parser = Parser {
        ahead: lexer.next()?,
        lexer,
        functions,
        scope: Scope::default(),
        depth: 0,
        definitions: BTreeMap::new(),
    };
    match parser.nodes()? {
        (main, Stop::Eof, _) => Ok(Program {
            main,
            definitions: parser.definitions,
        }),
        (_, Stop::End, offset) => Err(Fault::parse(offset, "unexpected {{end}}")),
        (_, Stop::Else, offset) => Err(Fault::parse(offset, "unexpected {{else}}")),
    }
}

pub(super) struct Parser<'t> {
    lexer: Lexer<'t>,
    pub ahead: Token<'t>,
    pub functions: Functions,
    pub scope: Scope<'t>,
    depth: usize,
    definitions: BTreeMap<Vec<u8>, Vec<Node>>,
}

/// What the body of one template can refer to.
#[derive(Default)]
pub(super) struct Scope<'t> {
    /// The same names as `visible`, oldest first.
    declared: Vec<&'t str>,
    visible: BTreeSet<&'t str>,
    open_ranges: usize,
}

impl<'t> Scope<'t> {
    pub fn declare(&mut self, name: &'t str) -> Outcome<()> {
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

/// What ended a run of nodes. After `Else`, the rest of that action is still to be read.
enum Stop {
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
    pub fn advance(&mut self) -> Outcome<Token<'t>> {
        Ok(mem::replace(&mut self.ahead, self.lexer.next()?))
    }

    pub fn unexpected(&self, context: &str) -> Fault {
        let Token { text, offset, .. } = self.ahead;
        let shown: String = text.chars().take(10).collect();
        Fault::parse(offset, format!("unexpected {shown:?} in {context}"))
    }

    fn close(&mut self, context: &str) -> Outcome<()> {
        if self.ahead.kind != Kind::Close {
            return Err(self.unexpected(context));
        }
        self.advance().map(drop)
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.depth += 1;
        Limit::Nesting
            .check(self.depth)
            .map_err(|fault| fault.at(self.ahead.offset))?;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn nodes(&mut self) -> Outcome<(Vec<Node>, Stop, usize)> {
        let mut nodes = Vec::new();
        loop {
            let Token {
                kind, text, offset, ..
            } = self.advance()?;
            let kind = match (kind, self.ahead.text) {
                (Kind::End, _) => return Ok((nodes, Stop::Eof, offset)),
                (Kind::Text, _) if text.is_empty() => continue,
                (Kind::Text, _) => NodeKind::Text(text.to_owned()),
                (_, "end") => {
                    self.advance()?;
                    self.close("end")?;
                    return Ok((nodes, Stop::End, offset));
                }
                (_, "else") => return self.advance().map(|_| (nodes, Stop::Else, offset)),
                (_, "define") if self.depth == 0 => {
                    self.define(offset)?;
                    continue;
                }
                _ => self.action(offset)?,
            };
            nodes.push(Node { offset, kind });
        }
    }

    fn action(&mut self, offset: usize) -> Outcome<NodeKind> {
        match self.ahead.text {
            "if" => self.control(Control::If, offset),
            "with" => self.control(Control::With, offset),
            "range" => self.control(Control::Range, offset),
            "break" => self.jump(NodeKind::Break),
            "continue" => self.jump(NodeKind::Continue),
            "template" => self.template(),
            "block" => self.block(offset),
            _ => self.pipeline(Clause::Action).map(NodeKind::Action),
        }
    }

    fn jump(&mut self, node: NodeKind) -> Outcome<NodeKind> {
        let keyword = self.advance()?;
        let context = format!("{{{{{}}}}}", keyword.text);
        self.close(&context)?;
        if self.scope.open_ranges == 0 {
            return Err(Fault::parse(
                keyword.offset,
                format!("{context} outside {{{{range}}}}"),
            ));
        }
        Ok(node)
    }

    fn control(&mut self, control: Control, offset: usize) -> Outcome<NodeKind> {
        let outer_variables = self.scope.declared.len();
        let ranges = usize::from(control == Control::Range);
        let mut arms = Vec::new();
        let otherwise = loop {
            self.advance()?;
            let pipeline = self.pipeline(Clause::Control(control))?;
            self.scope.open_ranges += ranges;
            let (body, stop, _) = self.nested(Self::nodes)?;
            self.scope.open_ranges -= ranges;
            arms.push(Arm { pipeline, body });
            match stop {
                Stop::Eof => return Err(Fault::parse(offset, "unexpected EOF")),
                Stop::End => break Vec::new(),
                Stop::Else if control != Control::Range && self.ahead.text == control.keyword() => {
                }
                Stop::Else => {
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
            _ => NodeKind::Choice {
                control,
                arms,
                otherwise,
            },
        })
    }

    fn until_end(&mut self, opened: usize) -> Outcome<Vec<Node>> {
        match self.nested(Self::nodes)? {
            (nodes, Stop::End, _) => Ok(nodes),
            (_, Stop::Else, offset) => Err(Fault::parse(offset, "expected end; found {{else}}")),
            (_, Stop::Eof, _) => Err(Fault::parse(opened, "unexpected EOF")),
        }
    }

    /// Reads a keyword and the template name after it.
    fn name(&mut self, context: &str) -> Outcome<Vec<u8>> {
        self.advance()?;
        if self.ahead.kind != Kind::Quoted {
            return Err(self.unexpected(context));
        }
        let token = self.advance()?;
        literal::string(token.text).ok_or_else(|| Fault::parse(token.offset, "invalid syntax"))
    }

    fn template(&mut self) -> Outcome<NodeKind> {
        let name = self.name(Clause::Template.name())?;
        let argument = match self.ahead.kind {
            Kind::Close => self.advance().map(|_| None)?,
            _ => Some(self.pipeline(Clause::Template)?),
        };
        Ok(NodeKind::Template { name, argument })
    }

    fn block(&mut self, offset: usize) -> Outcome<NodeKind> {
        let name = self.name(Clause::Block.name())?;
        let argument = Some(self.pipeline(Clause::Block)?);
        self.definition(name.clone(), offset)?;
        Ok(NodeKind::Template { name, argument })
    }

    fn define(&mut self, offset: usize) -> Outcome<()> {
        let name = self.name("define clause")?;
        self.close("define clause")?;
        self.definition(name, offset)
    }

    /// Reads a named template's body. A blank body gives way to another of the same name.
    fn definition(&mut self, name: Vec<u8>, offset: usize) -> Outcome<()> {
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
            return Err(Fault::parse(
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
