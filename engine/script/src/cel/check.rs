//! The checking pass. Sveltos never runs a rule that cel-go's checker refuses, even where evaluation
//! would skip the faulty part.

use std::collections::{BTreeMap, BTreeSet};

use ::cel::IdedExpr;
use ::cel::common::ast::{
    CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, MapExpr, SelectExpr, operators,
};

use super::pattern::Pattern;
use super::signatures::{self, CallStyle};
use super::types::{TYPE_NAMES, Type};
use super::{MAX_DEPTH, too_deep_message};
use crate::Error;
use crate::budget::Budget;

/// Nested macros can double a type at every level.
const MAX_TYPE_SIZE: usize = 64;

/// The constants that the checker finds in a rule.
#[derive(Debug, Clone, Default)]
pub(super) struct Constants {
    /// The rule's regular expressions, compiled once.
    pub patterns: BTreeMap<String, Result<Pattern, Error>>,
    /// The fields that the rule selects and its strings, each of which may be a key.
    pub keys: BTreeSet<String>,
}

struct Checker<'a> {
    /// The innermost binding is last.
    scope: Vec<(&'a str, Type)>,
    constants: Constants,
    budget: Budget,
    depth: u16,
}

/// Checks `expression`, and gathers its constants.
pub(super) fn check(expression: &IdedExpr, variables: &[&str]) -> Result<Constants, Error> {
    let scope = variables.iter().map(|name| (*name, Type::Dyn)).collect();
    let mut checker = Checker {
        scope,
        constants: Constants::default(),
        budget: Budget::new(),
        depth: 0,
    };
    checker.infer(expression)?;
    Ok(checker.constants)
}

impl<'a> Checker<'a> {
    fn infer(&mut self, expression: &'a IdedExpr) -> Result<Type, Error> {
        if self.depth == MAX_DEPTH {
            return Err(Error::limit(too_deep_message()));
        }
        self.depth += 1;
        self.note_key(&expression.expr);
        let inferred = match &expression.expr {
            Expr::Literal(literal) => literal_type(literal),
            Expr::Ident(name) => self.name(name)?,
            Expr::Select(select) => self.select(select)?,
            Expr::List(list) => self.list(&list.elements)?,
            Expr::Map(map) => self.map(map)?,
            Expr::Call(call) => self.call(call)?,
            Expr::Comprehension(comprehension) => self.comprehension(comprehension)?,
            Expr::Struct(message) => return Err(undeclared(&message.type_name)),
            Expr::Unspecified => return Err(Error::unsupported("the syntax of this rule")),
        };
        self.depth -= 1;
        if inferred.size() > MAX_TYPE_SIZE {
            return Err(Error::limit(
                "the rule builds a value that is nested too deeply",
            ));
        }
        Ok(inferred)
    }

    fn note_key(&mut self, expr: &Expr) {
        let key = match expr {
            Expr::Select(select) => select.field.clone(),
            Expr::Literal(LiteralValue::String(text)) => text.inner().into(),
            _ => return,
        };
        self.constants.keys.insert(key);
    }

    fn select(&mut self, select: &'a SelectExpr) -> Result<Type, Error> {
        match self.infer(&select.operand)? {
            Type::Map(..) | Type::Dyn | Type::Unbound if select.test => Ok(Type::Bool),
            Type::Map(_, value) => Ok(*value),
            Type::Dyn | Type::Unbound => Ok(Type::Dyn),
            other => Err(Error::script(format!(
                "type '{other}' does not support field selection"
            ))),
        }
    }

    fn list(&mut self, elements: &'a [IdedExpr]) -> Result<Type, Error> {
        let mut item = Type::Unbound;
        for element in elements {
            item = item.widen(&self.infer(element)?);
        }
        Ok(Type::List(Box::new(item)))
    }

    fn name(&self, name: &str) -> Result<Type, Error> {
        match self.scope.iter().rfind(|(variable, _)| *variable == name) {
            Some((_, bound)) => Ok(bound.clone()),
            None if TYPE_NAMES.contains(&name) => Ok(Type::Metatype),
            None => Err(undeclared(name)),
        }
    }

    fn map(&mut self, map: &'a MapExpr) -> Result<Type, Error> {
        let mut key = Type::Unbound;
        let mut value = Type::Unbound;
        for entry in &map.entries {
            if let EntryExpr::MapEntry(entry) = &entry.expr {
                key = key.widen(&self.infer(&entry.key)?);
                value = value.widen(&self.infer(&entry.value)?);
            }
        }
        Ok(Type::Map(key.into(), value.into()))
    }

    fn call(&mut self, call: &'a CallExpr) -> Result<Type, Error> {
        let name = call.func_name.as_str();
        let operands = call.target.as_deref().into_iter().chain(&call.args);
        let args = operands
            .map(|operand| self.infer(operand))
            .collect::<Result<Vec<_>, _>>()?;
        if name == "matches"
            && let Some(last) = call.args.last()
            && let Expr::Literal(LiteralValue::String(source)) = &last.expr
        {
            let pattern = Pattern::compile(source.inner(), &self.budget);
            self.constants
                .patterns
                .insert(source.inner().into(), pattern);
        }
        if name == operators::INDEX
            && let [_, key] = call.args.as_slice()
            && is_invalid_index(&key.expr, args.last())
        {
            return Err(Error::script("invalid qualifier type"));
        }
        let style = if call.target.is_some() {
            CallStyle::Member
        } else {
            CallStyle::Global
        };
        signatures::result_type(name, style, &args).ok_or_else(|| {
            if name.starts_with('.') {
                return undeclared(name);
            }
            let args: Vec<_> = args.iter().map(Type::to_string).collect();
            Error::script(format!(
                "found no matching overload for '{name}' applied to '({})'",
                args.join(", ")
            ))
        })
    }

    fn comprehension(&mut self, comprehension: &'a ComprehensionExpr) -> Result<Type, Error> {
        let item = match self.infer(&comprehension.iter_range)? {
            Type::List(item) | Type::Map(item, _) => *item,
            Type::Dyn | Type::Unbound => Type::Dyn,
            other => {
                return Err(Error::script(format!(
                    "expression of type '{other}' cannot be range of a comprehension"
                )));
            }
        };
        let start = self.infer(&comprehension.accu_init)?;
        self.scope.extend([
            (comprehension.accu_var.as_str(), start),
            (&comprehension.iter_var, item),
        ]);
        let step = self.infer(&comprehension.loop_step)?;
        self.scope.truncate(self.scope.len() - 2);
        self.scope.push((&comprehension.accu_var, step));
        let result = self.infer(&comprehension.result);
        self.scope.pop();
        result
    }
}

/// Whether `key` is null, bytes or the name of a type, none of which cel-go takes as an index.
fn is_invalid_index(key: &Expr, key_type: Option<&Type>) -> bool {
    match key {
        Expr::Literal(LiteralValue::Null | LiteralValue::Bytes(_)) => true,
        Expr::Ident(_) => key_type == Some(&Type::Metatype),
        _ => false,
    }
}

/// cel-go also knows Protocol Buffers' own types, and names rooted with a dot.
fn undeclared(name: &str) -> Error {
    if name == "google" || name.starts_with("google.protobuf.") || name.starts_with('.') {
        return Error::unsupported(format!("the name `{name}`"));
    }
    Error::script(format!("undeclared reference to '{name}'"))
}

fn literal_type(literal: &LiteralValue) -> Type {
    match literal {
        LiteralValue::Boolean(_) => Type::Bool,
        LiteralValue::Bytes(_) => Type::Bytes,
        LiteralValue::Double(_) => Type::Double,
        LiteralValue::Int(_) => Type::Int,
        LiteralValue::Null => Type::Null,
        LiteralValue::String(_) => Type::String,
        LiteralValue::UInt(_) => Type::Uint,
    }
}
