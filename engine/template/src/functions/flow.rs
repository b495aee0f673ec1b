//! Defaults, conditions, failure, types and versions.

use fleet_twin_go::semver::{Constraint, Version};

use super::Param::{Any, Bool, Str};
use super::{Call, Function, fixed, variadic};
use crate::error::{Fault, Outcome};
use crate::limits::NODE_BYTES;
use crate::value::Value;

pub(super) const TABLE: &[Function] = &[
    variadic(&["default"], &[Any], Any, |c| {
        Ok(*c
            .args
            .get(1)
            .filter(|given| given.is_true())
            .unwrap_or(&c.args[0]))
    }),
    fixed(&["empty"], &[Any], |c| {
        Ok(Value::Bool(!c.args[0].is_true()))
    }),
    variadic(&["coalesce"], &[], Any, |c| {
        Ok(*c
            .args
            .iter()
            .find(|value| value.is_true())
            .unwrap_or(&Value::Null))
    }),
    variadic(&["all"], &[], Any, |c| {
        Ok(Value::Bool(c.args.iter().all(|value| value.is_true())))
    }),
    variadic(&["any"], &[], Any, |c| {
        Ok(Value::Bool(c.args.iter().any(|value| value.is_true())))
    }),
    fixed(&["ternary"], &[Any, Any, Bool], |c| {
        Ok(c.args[usize::from(!c.args[2].is_true())])
    }),
    fixed(&["fail"], &[Str], |c| {
        Err(Fault::exec(String::from_utf8_lossy(c.bytes(0))))
    }),
    fixed(&["typeOf"], &[Any], |c| {
        Ok(Value::Str(c.args[0].type_name()))
    }),
    fixed(&["kindOf"], &[Any], |c| {
        Ok(Value::Str(c.args[0].kind_name()))
    }),
    fixed(&["typeIs"], &[Str, Any], |c| {
        Ok(Value::Bool(c.text(0)? == c.args[1].type_name()))
    }),
    fixed(&["kindIs"], &[Str, Any], |c| {
        Ok(Value::Bool(c.text(0)? == c.args[1].kind_name()))
    }),
    fixed(&["typeIsLike"], &[Str, Any], |c| {
        let name = c.args[1].type_name();
        Ok(Value::Bool(
            [name, name.trim_start_matches('*')].contains(&c.text(0)?),
        ))
    }),
    fixed(&["deepEqual"], &[Any, Any], |c| {
        c.args[0]
            .deep_equal(c.args[1], &c.heap.budget, 0)
            .map(Value::Bool)
    }),
    fixed(&["semver"], &[Str], |c| Ok(c.heap.version(version(c, 0)?))),
    fixed(&["semverCompare"], &[Str, Str], |c| {
        c.heap.budget.charge(c.bytes(0).len() * NODE_BYTES)?;
        let constraint =
            Constraint::parse(c.text(0)?).ok_or_else(|| Fault::exec("improper constraint"))?;
        Ok(Value::Bool(constraint.allows(&version(c, 1)?)))
    }),
];

fn version(c: &Call<'_, '_>, position: usize) -> Outcome<Version> {
    c.heap.budget.charge(NODE_BYTES + c.bytes(position).len())?;
    Version::parse(c.text(position)?).ok_or_else(|| Fault::exec("invalid semantic version"))
}
