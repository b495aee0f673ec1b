//! From template text to a tree. Everything that Go refuses before it runs a template is refused here.

mod lexer;
mod literal;
mod parser;
mod pipeline;
mod tree;

pub(crate) use parser::parse;
pub(crate) use tree::*;
