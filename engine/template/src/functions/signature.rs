//! Go's checks on a call. No value is converted: an `int64` from the data is not an `int`.

use crate::error::{Failure, Result};
use crate::value::heap::Heap;
use crate::value::{IntType, MapType, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Param {
    Any,
    /// Any value is accepted, and is read as a time if it is one.
    AnyTime,
    Bool,
    Int,
    Float,
    Str,
    Map,
    Time,
    Version,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Signature {
    pub params: &'static [Param],
    /// The type of any further arguments.
    pub rest: Option<Param>,
}

impl Signature {
    pub fn check_count(self, name: &str, count: usize) -> Result<()> {
        let want = self.params.len();
        let at_least = match self.rest {
            None if count != want => "",
            Some(_) if count < want => "at least ",
            _ => return Ok(()),
        };
        Err(Failure::exec(format!(
            "wrong number of args for {name}: want {at_least}{want} got {count}"
        )))
    }

    pub fn param(self, position: usize) -> Param {
        self.params
            .get(position)
            .copied()
            .or(self.rest)
            .unwrap_or(Param::Any)
    }
}

impl Param {
    /// Checks `value` against this parameter's type, and returns it as the function receives it.
    pub fn accept<'a>(self, value: Value<'a>, heap: &'a Heap<'a>) -> Result<Value<'a>> {
        match (self, value) {
            (Self::Any | Self::AnyTime, Value::Absent) => Ok(Value::Null),
            (Self::Map, Value::Absent) => Ok(Value::Map(heap.nil_map(MapType::Any))),
            (Self::Map, Value::Map(map)) if map.go_type == MapType::Any => Ok(value),
            (Self::Str, Value::Str(_) | Value::Binary(_)) => {
                heap.budget.charge(value.bytes().map_or(0, <[u8]>::len))?;
                Ok(value)
            }
            (Self::Any | Self::AnyTime, _)
            | (Self::Bool, Value::Bool(_))
            | (Self::Int, Value::Int(_, IntType::Int))
            | (Self::Float, Value::Float(_))
            | (Self::Time, Value::Time(_))
            | (Self::Version, Value::Version(_)) => Ok(value),
            (_, Value::Absent) => Err(Failure::exec(format!(
                "invalid value; expected {}",
                self.type_name()
            ))),
            _ => {
                let got = if value.is_nil() {
                    "interface {}"
                } else {
                    value.type_name()
                };
                Err(Failure::exec(format!(
                    "wrong type for value; expected {}; got {got}",
                    self.type_name()
                )))
            }
        }
    }

    fn type_name(self) -> &'static str {
        match self {
            Self::Any | Self::AnyTime => "interface {}",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Float => "float64",
            Self::Str => "string",
            Self::Map => MapType::Any.name(),
            Self::Time => "time.Time",
            Self::Version => "*semver.Version",
        }
    }
}
