//! Evaluates a checked rule.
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

type EvalResult<'a> = Result<Value<'a>, Error>;

struct Evaluator<'a> {
    rule: &'a Cel,
    budget: Budget,
    /// The innermost binding is last. A macro's accumulator can hold an error that a later item absorbs.
    scope: Vec<(&'a str, EvalResult<'a>)>,
}

pub(super) fn evaluate<'a>(rule: &'a Cel, variables: &[(&'a str, &'a Json)]) -> EvalResult<'a> {
    let budget = Budget::new();
    let scope = variables
        .iter()
        .map(|(name, json)| (*name, Value::from_json(json, &budget)))
        .collect();
    Evaluator {
        rule,
        budget,
        scope,
    }
    .value(&rule.expression)
}

impl<'a> Evaluator<'a> {
    fn value(&mut self, expression: &'a IdedExpr) -> EvalResult<'a> {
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

    /// Evaluates `expression`. The inner error is one that `&&`, `||` or a macro may yet absorb,
    /// and the outer one is final.
    fn try_value(&mut self, expression: &'a IdedExpr) -> Result<EvalResult<'a>, Error> {
        match self.value(expression) {
            Err(error) if error.kind != ErrorKind::Script => Err(error),
            Err(error) => {
                self.budget.spend(NODE_STEPS + error.message.len() / 8)?;
                Ok(Err(error))
            }
            value => Ok(value),
        }
    }

    fn literal(&self, literal: &LiteralValue) -> EvalResult<'a> {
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

    fn name(&mut self, name: &'a str) -> EvalResult<'a> {
        match self
            .scope
            .iter_mut()
            .rfind(|(variable, _)| *variable == name)
        {
            // A macro reads its growing list once a step. Handing it over lets it grow in place.
            Some((_, Ok(Value::List(items)))) if name.starts_with('@') => {
                Ok(Value::List(std::mem::take(items)))
            }
            Some((_, bound)) => bound.clone(),
            None if TYPE_NAMES.contains(&name) => Ok(Value::Type(name)),
            None => Err(Error::script(format!("no such attribute(s): {name}"))),
        }
    }

    fn select(&mut self, select: &'a SelectExpr) -> EvalResult<'a> {
        let operand = self.value(&select.operand)?;
        let no_such_key = || Error::script(format!("no such key: {}", select.field));
        let entry = if operand.is_map() {
            operand.get(&Value::text(&select.field, &self.budget)?, &self.budget)?
        } else if select.test && !operand.is_list() {
            None
        } else {
            return Err(no_such_key());
        };
        // The `has` macro becomes a selection that only tests for the field.
        if select.test {
            return Ok(entry.is_some().into());
        }
        entry.ok_or_else(no_such_key)
    }

    fn map(&mut self, map: &'a MapExpr) -> EvalResult<'a> {
        let mut entries: Vec<(Value, Value)> = Vec::new();
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else {
                continue;
            };
            let key = self.value(&entry.key)?;
            let value = self.value(&entry.value)?;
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

    fn call(&mut self, call: &'a CallExpr) -> EvalResult<'a> {
        match (call.func_name.as_str(), call.args.as_slice()) {
            (op::LOGICAL_AND, operands) => self.logical(operands, false),
            (op::LOGICAL_OR, operands) => self.logical(operands, true),
            (op::CONDITIONAL, [condition, then, otherwise]) => {
                let holds = self.value(condition)?.as_bool().ok_or_else(no_overload)?;
                self.value(if holds { then } else { otherwise })
            }
            (op::NOT_STRICTLY_FALSE, [operand]) => {
                let truth = self
                    .try_value(operand)?
                    .ok()
                    .and_then(|value| value.as_bool());
                Ok((truth != Some(false)).into())
            }
            _ => {
                let operands = call.target.as_deref().into_iter().chain(&call.args);
                let args = operands
                    .map(|operand| self.value(operand))
                    .collect::<Result<_, _>>()?;
                self.apply(call, args)
            }
        }
    }

    /// Evaluates `&&` or `||`. An operand that equals `deciding_value` settles the result, even if
    /// others fail.
    fn logical(&mut self, operands: &'a [IdedExpr], deciding_value: bool) -> EvalResult<'a> {
        let mut failure = None;
        for operand in operands {
            let value = self.try_value(operand)?;
            match value.and_then(|value| value.as_bool().ok_or_else(no_overload)) {
                Ok(flag) if flag == deciding_value => return Ok(deciding_value.into()),
                Ok(_) => {}
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        failure.map_or(Ok((!deciding_value).into()), Err)
    }

    fn apply(&self, call: &CallExpr, mut args: Vec<Value<'a>>) -> EvalResult<'a> {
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
                for item in list.items(budget)? {
                    if wanted.equals(&item, budget, 0)? {
                        return Ok(true.into());
                    }
                }
                Ok(false.into())
            }
            (op::ADD, [left, right]) if left.is_list() && right.is_list() => {
                concatenate(left, right, budget)
            }
            ("size", [container]) if container.count().is_some() => {
                let count = container.count().unwrap_or(0);
                Ok(Value::Scalar(Scalar::Int(count as i64)))
            }
            ("dyn", [value]) => Ok(value.clone()),
            ("type", [value]) => Ok(Value::Type(value.type_name())),
            ("matches", [text, source]) => self.matches(text, source).map(Value::from),
            _ => {
                let scalars: Option<_> = args.into_iter().map(Value::into_scalar).collect();
                scalar::apply(call, scalars.ok_or_else(no_overload)?, budget).map(Value::Scalar)
            }
        }
    }

    fn matches(&self, text: &Value<'a>, source: &Value<'a>) -> Result<bool, Error> {
        let text = text.as_str().ok_or_else(no_overload)?;
        let source = source.as_str().ok_or_else(no_overload)?;
        match self.rule.constants.patterns.get(source) {
            Some(Ok(pattern)) => pattern.is_match(text, &self.budget),
            Some(Err(error)) => Err(error.clone()),
            None => Pattern::compile(source, &self.budget)?.is_match(text, &self.budget),
        }
    }

    fn comprehension(&mut self, comprehension: &'a ComprehensionExpr) -> EvalResult<'a> {
        let items = self.value(&comprehension.iter_range)?.items(&self.budget)?;
        let start = self.value(&comprehension.accu_init);
        let slot = self.scope.len();
        self.scope.push((&comprehension.accu_var, start));
        for item in items {
            if self.value(&comprehension.loop_cond)?.as_bool() == Some(false) {
                break;
            }
            self.scope.push((&comprehension.iter_var, Ok(item)));
            self.scope[slot].1 = self.try_value(&comprehension.loop_step)?;
            self.scope.pop();
        }
        let result = self.value(&comprehension.result);
        self.scope.pop();
        result
    }
}

/// Joins two lists. The left one grows in place if nothing else holds it.
fn concatenate<'a>(left: &mut Value<'a>, right: &Value<'a>, budget: &Budget) -> EvalResult<'a> {
    let mut items = if let Value::List(items) = left
        && let Some(unshared) = Rc::get_mut(items)
    {
        std::mem::take(unshared)
    } else {
        left.items(budget)?
    };
    items.extend(right.items(budget)?);
    Ok(Value::List(Rc::new(items)))
}
