//! The parsed form of a template. Offsets are bytes into its text.

use std::collections::BTreeMap;

use crate::functions::Function;

#[derive(Debug)]
pub(crate) struct Program {
    pub main: Vec<Node>,
    pub definitions: BTreeMap<Vec<u8>, Vec<Node>>,
}

#[derive(Debug)]
pub(crate) struct Node {
    pub offset: usize,
    pub kind: NodeKind,
}

#[derive(Debug)]
pub(crate) enum NodeKind {
    Text(String),
    Action(Pipeline),
    /// An `if` or `with`. It has one arm of its own, and one for each `else if` or `else with`.
    Conditional {
        control: Control,
        arms: Vec<Arm>,
        otherwise: Vec<Node>,
    },
    Range {
        arm: Arm,
        otherwise: Vec<Node>,
    },
    Template {
        name: Vec<u8>,
        argument: Option<Pipeline>,
    },
    Break,
    Continue,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Control {
    If,
    With,
    Range,
}

#[derive(Debug)]
pub(crate) struct Arm {
    pub pipeline: Pipeline,
    pub body: Vec<Node>,
}

#[derive(Debug)]
pub(crate) struct Pipeline {
    pub offset: usize,
    pub variables: Vec<String>,
    pub binding: Binding,
    pub commands: Vec<Command>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binding {
    Declare,
    Assign,
}

#[derive(Debug)]
pub(crate) struct Command {
    pub head: Operand,
    pub arguments: Vec<Operand>,
}

/// A term and the fields that follow it: `.a.b` is the dot with two fields.
#[derive(Debug)]
pub(crate) struct Operand {
    pub offset: usize,
    pub term: Term,
    pub fields: Vec<String>,
}

#[derive(Debug)]
pub(crate) enum Term {
    Dot,
    Variable(String),
    Function(&'static str, &'static Function),
    Group(Box<Pipeline>),
    Literal(Literal),
}

#[derive(Debug)]
pub(crate) enum Literal {
    Nil,
    Bool(bool),
    Int(i64),
    /// A whole number that only `uint64` holds.
    Uint64,
    Float(f64),
    Complex,
    Str(String),
    Binary(Vec<u8>),
}
