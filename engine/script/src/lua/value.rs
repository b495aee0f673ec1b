//! A script's values under gopher-lua's coercions.

use std::ops::Deref;

use fleet_twin_go::number;
use mlua::{BorrowedBytes, Value};

/// The bytes of a string, or of a number written out.
pub(super) enum Text {
    Shared(BorrowedBytes),
    Written(String),
}

impl Deref for Text {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Shared(bytes) => bytes,
            Self::Written(text) => text.as_bytes(),
        }
    }
}

pub(super) fn as_number(value: &Value) -> Option<f64> {
    match value {
        Value::Integer(integer) => Some(*integer as f64),
        Value::Number(number) => Some(*number),
        _ => None,
    }
}

/// A number as gopher-lua's `tostring` gives it.
pub(super) fn number_text(float: f64) -> String {
    number::exact_integer(float).map_or_else(
        || number::format_general(float, None),
        |integer| integer.to_string(),
    )
}

pub(super) fn coerce_to_text(value: &Value) -> Option<Text> {
    match value {
        Value::String(string) => Some(Text::Shared(string.as_bytes())),
        _ => as_number(value).map(|number| Text::Written(number_text(number))),
    }
}

pub(super) fn truthy(value: &Value) -> bool {
    !matches!(value, Value::Nil | Value::Boolean(false))
}

pub(super) fn type_name(value: &Value) -> &'static str {
    if value.is_integer() {
        "number"
    } else {
        value.type_name()
    }
}
