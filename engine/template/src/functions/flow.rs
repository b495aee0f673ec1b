//! Defaults, conditions, failure, types and versions.

use fleet_twin_go::semver::{Constraint, Version};

use super::Param::{Any, Bool, Str};
use super::{Call, Function, fixed, variadic};
use crate::error::{Failure, Result};
use crate::limits::NODE_BYTES;
use crate::value::Value;

pub(super) const TABLE: &[Function] = &[
    variadic(&["default"], &[Any], Any, |call| match call.args.get(1) {
        Some(&given) if given.is_true() => Ok(given),
        _ => Ok(call.args[0]),
    }),
    fixed(&["empty"], &[Any], |call| {
        Ok(Value::Bool(!call.args[0].is_true()))
    }),
    variadic(&["coalesce"], &[], Any, |call| {
        let first = call.args.iter().copied().find(|value| value.is_true());
        Ok(first.unwrap_or(Value::Null))
    }),
    variadic(&["all"], &[], Any, |call| {
        Ok(Value::Bool(call.args.iter().all(|value| value.is_true())))
    }),
    variadic(&["any"], &[], Any, |call| {
        Ok(Value::Bool(call.args.iter().any(|value| value.is_true())))
    }),
    fixed(&["ternary"], &[Any, Any, Bool], |call| {
        if call.args[2].is_true() {
            Ok(call.args[0])
        } else {
            Ok(call.args[1])
        }
    }),
    fixed(&["fail"], &[Str], |call| {
        Err(Failure::exec(String::from_utf8_lossy(call.bytes(0))))
    }),
    fixed(&["typeOf"], &[Any], |call| {
        Ok(Value::Str(call.args[0].type_name()))
    }),
    fixed(&["kindOf"], &[Any], |call| {
        Ok(Value::Str(call.args[0].kind_name()))
    }),
    fixed(&["typeIs"], &[Str, Any], |call| {
        Ok(Value::Bool(call.text(0)? == call.args[1].type_name()))
    }),
    fixed(&["kindIs"], &[Str, Any], |call| {
        Ok(Value::Bool(call.text(0)? == call.args[1].kind_name()))
    }),
    fixed(&["typeIsLike"], &[Str, Any], |call| {
        let name = call.args[1].type_name();
        Ok(Value::Bool(
            [name, name.trim_start_matches('*')].contains(&call.text(0)?),
        ))
    }),
    fixed(&["deepEqual"], &[Any, Any], |call| {
        call.args[0]
            .deep_equal(call.args[1], &call.heap.budget, 0)
            .map(Value::Bool)
    }),
    fixed(&["semver"], &[Str], |call| {
        Ok(call.heap.version(parse_version(call, 0)?))
    }),
    fixed(&["semverCompare"], &[Str, Str], |call| {
        call.heap.budget.charge(call.bytes(0).len() * NODE_BYTES)?;
        let constraint =
            Constraint::parse(call.text(0)?).ok_or_else(|| Failure::exec("improper constraint"))?;
        Ok(Value::Bool(constraint.allows(&parse_version(call, 1)?)))
    }),
];

fn parse_version(call: &Call<'_, '_>, position: usize) -> Result<Version> {
    call.heap
        .budget
        .charge(NODE_BYTES + call.bytes(position).len())?;
    Version::parse(call.text(position)?).ok_or_else(|| Failure::exec("invalid semantic version"))
}
