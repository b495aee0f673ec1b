//! The checking pass. Sveltos never runs a rule that cel-go's checker refuses, even where evaluation
//! would skip the faulty part.

use std::collections::{BTreeMap, BTreeSet};

use ::cel::IdedExpr;
use ::cel::common::ast::{
    CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, MapExpr, operators,
};

use super::pattern::Pattern;
use super::signatures::{self, Style};
use super::types::{TYPE_NAMES, Type};
use super::{MAX_DEPTH, too_deep_message};
use crate::Error;
use crate::budget::Budget;

/// Nested macros can double a type at every level.
const MAX_TYPE_SIZE: usize = 64;

/// What a rule spells out.
#[derive(Debug, Clone, Default)]
pub(super) struct Spelled {
    /// Its regular expressions, compiled once.
    pub patterns: BTreeMap<String, Result<Pattern, Error>>,
    /// The fields that it selects and its strings, each of which may be a key.
    pub keys: BTreeSet<String>,
}

struct Checker<'a> {
    /// The innermost binding is last.
    scope: Vec<(&'a str, Type)>,
    spelled: Spelled,
    budget: Budget,
    depth: u16,
}

/// Checks `expression`, and gathers what it spells out.
pub(super) fn check(expression: &IdedExpr, variables: &[&str]) -> Result<Spelled, Error> {
    let scope = variables.iter().map(|name| (*name, Type::Dyn)).collect();
    let mut checker = Checker {
        scope,
        spelled: Spelled::default(),
        budget: Budget::new(),
        depth: 0,
    };
    checker.infer(expression)?;
    Ok(checker.spelled)
}

impl<'a> Checker<'a> {
    fn infer(&mut self, expression: &'a IdedExpr) -> Result<Type, Error> {
        if self.depth == MAX_DEPTH {
            return Err(Error::limit(too_deep_message()));
        }
        self.depth += 1;
        self.spelled.keys.extend(match &expression.expr {
            Expr::Select(select) => Some(select.field.clone()),
            Expr::Literal(LiteralValue::String(text)) => Some(text.inner().into()),
            _ => None,
        });
        let inferred = match &expression.expr {
            Expr::Literal(literal) => literal_type(literal),
            Expr::Ident(name) => self.name(name)?,
            Expr::Select(select) => match self.infer(&select.operand)? {
                Type::Map(..) | Type::Dyn | Type::Free if select.test => Type::Bool,
                Type::Map(_, value) => *value,
                Type::Dyn | Type::Free => Type::Dyn,
                other => {
                    return Err(Error::script(format!(
                        "type '{other}' does not support field selection"
                    )));
                }
            },
            Expr::List(list) => {
                let item = list
                    .elements
                    .iter()
                    .try_fold(Type::Free, |all, item| Ok(all.widen(&self.infer(item)?)));
                Type::List(Box::new(item?))
            }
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

    fn name(&self, name: &str) -> Result<Type, Error> {
        match self.scope.iter().rfind(|(own, _)| *own == name) {
            Some((_, bound)) => Ok(bound.clone()),
            None if TYPE_NAMES.contains(&name) => Ok(Type::Meta),
            None => Err(undeclared(name)),
        }
    }

    fn map(&mut self, map: &'a MapExpr) -> Result<Type, Error> {
        let (mut key, mut value) = (Type::Free, Type::Free);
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
        if let ("matches", Some(Expr::Literal(LiteralValue::String(source)))) =
            (name, call.args.last().map(|last| &last.expr))
        {
            self.spelled.patterns.insert(
                source.inner().into(),
                Pattern::compile(source.inner(), &self.budget),
            );
        }
        if let (operators::INDEX, [_, key]) = (name, call.args.as_slice())
            && (matches!(
                key.expr,
                Expr::Literal(LiteralValue::Null | LiteralValue::Bytes(_))
            ) || matches!((&key.expr, args.last()), (Expr::Ident(_), Some(Type::Meta))))
        {
            return Err(Error::script("invalid qualifier type"));
        }
        let style = if call.target.is_some() {
            Style::Member
        } else {
            Style::Global
        };
        signatures::result(name, style, &args).ok_or_else(|| {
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
            Type::Dyn | Type::Free => Type::Dyn,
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
