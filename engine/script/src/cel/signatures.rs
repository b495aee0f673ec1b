//! The functions and operators of CEL's standard environment, and the types that they accept.

use ::cel::common::ast::operators as op;

use super::types::Type::{
    self, Bool, Bytes, Double, Duration, Dyn, Int, List, Map, Meta, String, Timestamp, Uint,
};

/// How a function is written: `f(x)` or `x.f()`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Global,
    Member,
}

/// The result of a call, in which a member's receiver is the first argument. `None` when nothing fits.
pub(super) fn result(name: &str, style: Style, args: &[Type]) -> Option<Type> {
    let fits = |parameters: &[Type]| {
        parameters.len() == args.len()
            && parameters
                .iter()
                .zip(args)
                .all(|(parameter, arg)| parameter.unify(arg).is_some())
    };
    let fixed = overloads(name, style)
        .into_iter()
        .filter(|(parameters, _)| fits(parameters));
    let results = fixed
        .map(|(_, result)| result)
        .chain(generic(name, style, args));
    results.reduce(|left, right| if left == right { left } else { Dyn })
}

/// The overloads that hold for any item type.
fn generic(name: &str, style: Style, args: &[Type]) -> Option<Type> {
    match (name, args) {
        ("size", [List(_) | Map(..)]) => Some(Int),
        _ if style == Style::Member => None,
        (op::EQUALS | op::NOT_EQUALS, [left, right]) => left.unify(right).map(|_| Bool),
        (op::CONDITIONAL, [condition, left, right]) => {
            condition.unify(&Bool).and(left.unify(right))
        }
        (op::ADD, [left @ List(_), right]) | (op::ADD, [right, left @ List(_)]) => {
            left.unify(if right.is_open() { left } else { right })
        }
        (op::IN, [item, List(member) | Map(member, _)]) => item.unify(member).map(|_| Bool),
        (op::IN, [_, container]) if container.is_open() => Some(Bool),
        (op::INDEX, [List(item), index]) => index.unify(&Int).map(|_| (**item).clone()),
        (op::INDEX, [Map(key, value), index]) => index.unify(key).map(|_| (**value).clone()),
        (op::INDEX, [container, _]) if container.is_open() => Some(Dyn),
        ("dyn", [_]) => Some(Dyn),
        ("type", [_]) => Some(Meta),
        _ => None,
    }
}

type Overload = (Vec<Type>, Type);

fn overloads(name: &str, style: Style) -> Vec<Overload> {
    let closed = |types: &[Type]| {
        types
            .iter()
            .map(|own| (vec![own.clone(); 2], own.clone()))
            .collect::<Vec<_>>()
    };
    let from = |types: &[Type], to: Type| {
        types
            .iter()
            .map(|own| (vec![own.clone()], to.clone()))
            .collect()
    };
    let zoned = || vec![(vec![Timestamp], Int), (vec![Timestamp, String], Int)];
    let shifted = (vec![Timestamp, Duration], Timestamp);
    match (name, style) {
        ("size", _) => from(&[String, Bytes], Int),
        ("matches", _) | ("contains" | "startsWith" | "endsWith", Style::Member) => {
            vec![(vec![String, String], Bool)]
        }
        (
            "getFullYear" | "getMonth" | "getDayOfYear" | "getDayOfMonth" | "getDate"
            | "getDayOfWeek",
            Style::Member,
        ) => zoned(),
        ("getHours" | "getMinutes" | "getSeconds" | "getMilliseconds", Style::Member) => {
            [zoned(), from(&[Duration], Int)].concat()
        }
        (_, Style::Member) => Vec::new(),
        (op::LOGICAL_AND | op::LOGICAL_OR, _) => closed(&[Bool]),
        (op::LOGICAL_NOT | op::NOT_STRICTLY_FALSE, _) => from(&[Bool], Bool),
        (op::NEGATE, _) => vec![(vec![Int], Int), (vec![Double], Double)],
        (op::ADD, _) => {
            let times = vec![shifted, (vec![Duration, Timestamp], Timestamp)];
            [closed(&[Int, Uint, Double, String, Bytes, Duration]), times].concat()
        }
        (op::SUBSTRACT, _) => [
            closed(&[Int, Uint, Double, Duration]),
            vec![shifted, (vec![Timestamp, Timestamp], Duration)],
        ]
        .concat(),
        (op::MULTIPLY | op::DIVIDE, _) => closed(&[Int, Uint, Double]),
        (op::MODULO, _) => closed(&[Int, Uint]),
        (op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS, _) => {
            let ordered = closed(&[Bool, Int, Uint, Double, String, Bytes, Timestamp, Duration]);
            ordered
                .into_iter()
                .map(|(parameters, _)| (parameters, Bool))
                .collect()
        }
        ("bool", _) => from(&[Bool, String], Bool),
        ("bytes", _) => from(&[Bytes, String], Bytes),
        ("double", _) => from(&[Double, Int, Uint, String], Double),
        ("duration", _) => from(&[Duration, String], Duration),
        ("int", _) => from(&[Int, Uint, Double, String, Timestamp, Duration], Int),
        ("string", _) => from(
            &[String, Bool, Int, Uint, Double, Bytes, Timestamp, Duration],
            String,
        ),
        ("timestamp", _) => from(&[Timestamp, String, Int], Timestamp),
        ("uint", _) => from(&[Uint, Int, Double, String], Uint),
        _ => Vec::new(),
    }
}
