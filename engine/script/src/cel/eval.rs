//! The walk over a checked rule.
//!
//! `&&`, `||` and the macros absorb errors as CEL defines, but only errors that Sveltos has too.

use std::rc::Rc;

use ::cel::common::ast::{
    CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, MapExpr, SelectExpr,
    operators as op,
};
use ::cel::{IdedExpr, Value as Scalar};
use serde_json::Value as Json;

use super::pattern::Pattern;
use super::types::TYPE_NAMES;
use super::value::{Value, no_overload};
use super::{Cel, scalar};
use crate::budget::Budget;
use crate::{Error, ErrorKind};

const NODE_STEPS: usize = 12;

type Evaluated<'a> = Result<Value<'a>, Error>;

struct Evaluator<'a> {
    rule: &'a Cel,
    budget: Budget,
    /// The innermost binding is last. A macro's accumulator can hold an error that a later item absorbs.
    scope: Vec<(&'a str, Evaluated<'a>)>,
}

pub(super) fn evaluate<'a>(rule: &'a Cel, variables: &[(&'a str, &'a Json)]) -> Evaluated<'a> {
    let budget = Budget::new();
    let scope = variables
        .iter()
        .map(|(name, json)| (*name, Value::of(json, &budget)))
        .collect();
    Evaluator {
        rule,
        budget,
        scope,
    }
    .value(&rule.expression)
}

impl<'a> Evaluator<'a> {
    fn value(&mut self, expression: &'a IdedExpr) -> Evaluated<'a> {
        self.budget.spend(NODE_STEPS)?;
        match &expression.expr {
            Expr::Literal(literal) => self.literal(literal),
            Expr::Ident(name) => self.name(name),
            Expr::Select(select) => self.select(select),
            Expr::List(list) => {
                let items = list.elements.iter().map(|item| self.value(item));
                Ok(Value::List(Rc::new(items.collect::<Result<_, _>>()?)))
            }
            Expr::Map(map) => self.map(map),
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(comprehension) => self.comprehension(comprehension),
            Expr::Struct(_) | Expr::Unspecified => {
                Err(Error::unsupported("the syntax of this rule"))
            }
        }
    }

    /// Evaluates to a value or to an error that may yet be absorbed. Any other error is the outer one.
    fn attempt(&mut self, expression: &'a IdedExpr) -> Result<Evaluated<'a>, Error> {
        match self.value(expression) {
            Err(error) if error.kind != ErrorKind::Script => Err(error),
            Err(error) => self
                .budget
                .spend(NODE_STEPS + error.message.len() / 8)
                .map(|()| Err(error)),
            value => Ok(value),
        }
    }

    fn literal(&self, literal: &LiteralValue) -> Evaluated<'a> {
        Ok(Value::Scalar(match literal {
            LiteralValue::Boolean(flag) => Scalar::Bool(**flag),
            LiteralValue::Bytes(bytes) => {
                self.budget.spend(bytes.len() / 8)?;
                Scalar::Bytes(bytes.to_vec().into())
            }
            LiteralValue::Double(float) => Scalar::Float(**float),
            LiteralValue::Int(integer) => Scalar::Int(**integer),
            LiteralValue::Null => Scalar::Null,
            LiteralValue::String(text) => return Value::text(text, &self.budget),
            LiteralValue::UInt(integer) => Scalar::UInt(**integer),
        }))
    }

    fn name(&mut self, name: &'a str) -> Evaluated<'a> {
        match self.scope.iter_mut().rfind(|(own, _)| *own == name) {
            // A macro reads its growing list once a step. Handing it over lets it grow in place.
            Some((_, Ok(Value::List(items)))) if name.starts_with('@') => {
                Ok(Value::List(std::mem::take(items)))
            }
            Some((_, bound)) => bound.clone(),
            None if TYPE_NAMES.contains(&name) => Ok(Value::Type(name)),
            None => Err(Error::script(format!("no such attribute(s): {name}"))),
        }
    }

    fn select(&mut self, select: &'a SelectExpr) -> Evaluated<'a> {
        let operand = self.value(&select.operand)?;
        let entry = match operand.is_map() {
            true => operand.get(&Value::text(&select.field, &self.budget)?, &self.budget)?,
            false if select.test && !operand.is_list() => None,
            false => return Err(Error::script(format!("no such key: {}", select.field))),
        };
        match entry {
            _ if select.test => Ok(entry.is_some().into()),
            Some(value) => Ok(value),
            None => Err(Error::script(format!("no such key: {}", select.field))),
        }
    }

    fn map(&mut self, map: &'a MapExpr) -> Evaluated<'a> {
        let mut entries: Vec<(Value, Value)> = Vec::new();
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else {
                continue;
            };
            let (key, value) = (self.value(&entry.key)?, self.value(&entry.value)?);
            if !["bool", "int", "uint", "string"].contains(&key.type_name()) {
                return Err(Error::unsupported(format!(
                    "a {} as a map key",
                    key.type_name()
                )));
            }
            for (earlier, _) in &entries {
                if earlier.equals(&key, &self.budget, 0)? {
                    return Err(Error::unsupported("a repeated key in a map literal"));
                }
            }
            entries.push((key, value));
        }
        Ok(Value::Map(Rc::new(entries)))
    }

    fn call(&mut self, call: &'a CallExpr) -> Evaluated<'a> {
        match (call.func_name.as_str(), call.args.as_slice()) {
            (op::LOGICAL_AND, operands) => self.logical(operands, false),
            (op::LOGICAL_OR, operands) => self.logical(operands, true),
            (op::CONDITIONAL, [condition, then, otherwise]) => {
                let holds = self.value(condition)?.as_bool().ok_or_else(no_overload)?;
                self.value(if holds { then } else { otherwise })
            }
            (op::NOT_STRICTLY_FALSE, [operand]) => Ok((self
                .attempt(operand)?
                .ok()
                .and_then(|value| value.as_bool())
                != Some(false))
            .into()),
            _ => {
                let operands = call.target.as_deref().into_iter().chain(&call.args);
                let args = operands
                    .map(|operand| self.value(operand))
                    .collect::<Result<_, _>>()?;
                self.apply(call, args)
            }
        }
    }

    /// An operand that is `decisive` settles the result, whatever the others are.
    fn logical(&mut self, operands: &'a [IdedExpr], decisive: bool) -> Evaluated<'a> {
        let mut failure = None;
        for operand in operands {
            match self
                .attempt(operand)?
                .and_then(|value| value.as_bool().ok_or_else(no_overload))
            {
                Ok(flag) if flag == decisive => return Ok(decisive.into()),
                Ok(_) => {}
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        failure.map_or(Ok((!decisive).into()), Err)
    }

    fn apply(&self, call: &CallExpr, mut args: Vec<Value<'a>>) -> Evaluated<'a> {
        let budget = &self.budget;
        match (call.func_name.as_str(), args.as_mut_slice()) {
            (op::EQUALS, [left, right]) => Ok(left.equals(right, budget, 0)?.into()),
            (op::NOT_EQUALS, [left, right]) => Ok((!left.equals(right, budget, 0)?).into()),
            (op::LOGICAL_NOT, [operand]) => {
                Ok((!operand.as_bool().ok_or_else(no_overload)?).into())
            }
            (op::INDEX, [container, key]) => container
                .get(key, budget)?
                .ok_or_else(|| Error::script("no such key")),
            (op::IN, [key, map]) if map.is_map() => Ok(map.get(key, budget)?.is_some().into()),
            (op::IN, [wanted, list]) => {
                let mut items = list.items(budget)?.into_iter();
                Ok(items
                    .try_fold(false, |found, item| {
                        Ok(found || wanted.equals(&item, budget, 0)?)
                    })?
                    .into())
            }
            (op::ADD, [left, right]) if left.is_list() && right.is_list() => {
                let unshared = if let Value::List(items) = left {
                    Rc::get_mut(items).map(std::mem::take)
                } else {
                    None
                };
                let mut items = unshared.map_or_else(|| left.items(budget), Ok)?;
                items.extend(right.items(budget)?);
                Ok(Value::List(Rc::new(items)))
            }
            ("size", [container]) if container.count().is_some() => Ok(Value::Scalar(Scalar::Int(
                container.count().unwrap_or(0) as i64,
            ))),
            ("dyn", [value]) => Ok(value.clone()),
            ("type", [value]) => Ok(Value::Type(value.type_name())),
            ("matches", [text, source]) => {
                let (text, source) = text.as_str().zip(source.as_str()).ok_or_else(no_overload)?;
                let pattern = self.rule.spelled.patterns.get(source);
                Ok(match pattern {
                    Some(pattern) => pattern
                        .as_ref()
                        .map_err(Error::clone)?
                        .is_match(text, budget)?,
                    None => Pattern::compile(source, budget)?.is_match(text, budget)?,
                }
                .into())
            }
            _ => {
                let scalars = args.into_iter().map(|arg| {
                    if let Value::Scalar(scalar) = arg {
                        Some(scalar)
                    } else {
                        None
                    }
                });
                scalar::apply(
                    call,
                    scalars.collect::<Option<_>>().ok_or_else(no_overload)?,
                    budget,
                )
                .map(Value::Scalar)
            }
        }
    }

    fn comprehension(&mut self, comprehension: &'a ComprehensionExpr) -> Evaluated<'a> {
        let items = self.value(&comprehension.iter_range)?.items(&self.budget)?;
        let start = self.value(&comprehension.accu_init);
        let slot = self.scope.len();
        self.scope.push((&comprehension.accu_var, start));
        for item in items {
            if self.value(&comprehension.loop_cond)?.as_bool() == Some(false) {
                break;
            }
            self.scope.push((&comprehension.iter_var, Ok(item)));
            self.scope[slot].1 = self.attempt(&comprehension.loop_step)?;
            self.scope.pop();
        }
        let result = self.value(&comprehension.result);
        self.scope.pop();
        result
    }
}
