//! The functions and operators of CEL's standard environment, and the types that they accept.

use ::cel::common::ast::operators as op;

use super::types::Type::{
    self, Bool, Bytes, Double, Duration, Dyn, Int, List, Map, Metatype, String, Timestamp, Uint,
};

/// The way a call is written: `f(x)` or `x.f()`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CallStyle {
    Global,
    Member,
}

/// Returns the type of a call's result, or `None` if no overload fits. A member's receiver is the
/// first argument.
pub(super) fn result_type(name: &str, style: CallStyle, args: &[Type]) -> Option<Type> {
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
        .chain(generic_result_type(name, style, args));
    results.reduce(|left, right| if left == right { left } else { Dyn })
}

/// Returns the result type under the overloads that accept any item type.
fn generic_result_type(name: &str, style: CallStyle, args: &[Type]) -> Option<Type> {
    match (name, args) {
        ("size", [List(_) | Map(..)]) => Some(Int),
        _ if style == CallStyle::Member => None,
        (op::EQUALS | op::NOT_EQUALS, [left, right]) => left.unify(right).map(|_| Bool),
        (op::CONDITIONAL, [condition, left, right]) => {
            condition.unify(&Bool).and(left.unify(right))
        }
        (op::ADD, [left @ List(_), right]) | (op::ADD, [right, left @ List(_)]) => {
            left.unify(if right.is_dynamic() { left } else { right })
        }
        (op::IN, [item, List(member) | Map(member, _)]) => item.unify(member).map(|_| Bool),
        (op::IN, [_, container]) if container.is_dynamic() => Some(Bool),
        (op::INDEX, [List(item), index]) => index.unify(&Int).map(|_| (**item).clone()),
        (op::INDEX, [Map(key, value), index]) => index.unify(key).map(|_| (**value).clone()),
        (op::INDEX, [container, _]) if container.is_dynamic() => Some(Dyn),
        ("dyn", [_]) => Some(Dyn),
        ("type", [_]) => Some(Metatype),
        _ => None,
    }
}

type Overload = (Vec<Type>, Type);

fn overloads(name: &str, style: CallStyle) -> Vec<Overload> {
    // These take two operands of one type and return that type.
    let binary = |types: &[Type]| {
        types
            .iter()
            .map(|operand| (vec![operand.clone(); 2], operand.clone()))
            .collect::<Vec<_>>()
    };
    let unary = |types: &[Type], to: Type| {
        types
            .iter()
            .map(|operand| (vec![operand.clone()], to.clone()))
            .collect()
    };
    let timestamp_getter = || vec![(vec![Timestamp], Int), (vec![Timestamp, String], Int)];
    let shift_timestamp = (vec![Timestamp, Duration], Timestamp);
    match (name, style) {
        ("size", _) => unary(&[String, Bytes], Int),
        ("matches", _) | ("contains" | "startsWith" | "endsWith", CallStyle::Member) => {
            vec![(vec![String, String], Bool)]
        }
        (
            "getFullYear" | "getMonth" | "getDayOfYear" | "getDayOfMonth" | "getDate"
            | "getDayOfWeek",
            CallStyle::Member,
        ) => timestamp_getter(),
        ("getHours" | "getMinutes" | "getSeconds" | "getMilliseconds", CallStyle::Member) => {
            [timestamp_getter(), unary(&[Duration], Int)].concat()
        }
        (_, CallStyle::Member) => Vec::new(),
        (op::LOGICAL_AND | op::LOGICAL_OR, _) => binary(&[Bool]),
        (op::LOGICAL_NOT | op::NOT_STRICTLY_FALSE, _) => unary(&[Bool], Bool),
        (op::NEGATE, _) => vec![(vec![Int], Int), (vec![Double], Double)],
        (op::ADD, _) => {
            let times = vec![shift_timestamp, (vec![Duration, Timestamp], Timestamp)];
            [binary(&[Int, Uint, Double, String, Bytes, Duration]), times].concat()
        }
        (op::SUBSTRACT, _) => [
            binary(&[Int, Uint, Double, Duration]),
            vec![shift_timestamp, (vec![Timestamp, Timestamp], Duration)],
        ]
        .concat(),
        (op::MULTIPLY | op::DIVIDE, _) => binary(&[Int, Uint, Double]),
        (op::MODULO, _) => binary(&[Int, Uint]),
        (op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS, _) => {
            let ordered = binary(&[Bool, Int, Uint, Double, String, Bytes, Timestamp, Duration]);
            ordered
                .into_iter()
                .map(|(parameters, _)| (parameters, Bool))
                .collect()
        }
        ("bool", _) => unary(&[Bool, String], Bool),
        ("bytes", _) => unary(&[Bytes, String], Bytes),
        ("double", _) => unary(&[Double, Int, Uint, String], Double),
        ("duration", _) => unary(&[Duration, String], Duration),
        ("int", _) => unary(&[Int, Uint, Double, String, Timestamp, Duration], Int),
        ("string", _) => unary(
            &[String, Bool, Int, Uint, Double, Bytes, Timestamp, Duration],
            String,
        ),
        ("timestamp", _) => unary(&[Timestamp, String, Int], Timestamp),
        ("uint", _) => unary(&[Uint, Int, Double, String], Uint),
        _ => Vec::new(),
    }
}
