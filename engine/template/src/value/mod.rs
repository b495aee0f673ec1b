//! Go's values, with as much of their types as a template can observe.

pub(crate) mod heap;
mod list;
mod map;

pub(crate) use list::{List, ListType};
pub(crate) use map::{Map, MapType};

use fleet_twin_go::semver::Version;

use crate::error::{Failure, Result};
use crate::go::time::Time;
use crate::limits::Budget;

#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    /// No value at all, which is what a pipeline makes of null. It passes as a nil map, and null
    /// does not.
    Absent,
    /// A nil interface held by a map or list.
    Null,
    Bool(bool),
    Int(i64, IntType),
    Float(f64),
    Str(&'a str),
    /// A string that is not UTF-8.
    Binary(&'a [u8]),
    List(&'a List<'a>),
    Map(&'a Map<'a>),
    Root(&'a Root<'a>),
    Time(Time),
    Version(&'a Version),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum IntType {
    Int,
    Int64,
    Uint8,
    Uint64,
}

/// The struct that Sveltos passes to a template.
pub(crate) struct Root<'a> {
    pub type_name: &'static str,
    pub fields: Vec<(&'a str, Value<'a>)>,
}

impl<'a> Value<'a> {
    pub fn int(value: i64) -> Self {
        Self::Int(value, IntType::Int)
    }

    pub fn int64(value: i64) -> Self {
        Self::Int(value, IntType::Int64)
    }

    pub fn from_bytes(bytes: &'a [u8]) -> Self {
        str::from_utf8(bytes).map_or(Self::Binary(bytes), Self::Str)
    }

    pub fn bytes(self) -> Option<&'a [u8]> {
        match self {
            Self::Str(text) => Some(text.as_bytes()),
            Self::Binary(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub fn text(self) -> Result<&'a str> {
        match self {
            Self::Str(text) => Ok(text),
            Self::Binary(_) => Err(not_utf8()),
            other => Err(other.type_assertion_error("string")),
        }
    }

    /// Returns the error of a failed type assertion.
    pub fn type_assertion_error(self, expected: &str) -> Failure {
        Failure::exec(format!(
            "interface conversion: interface {{}} is {}, not {expected}",
            self.type_name()
        ))
    }

    pub fn is_nil(self) -> bool {
        matches!(self, Self::Absent | Self::Null)
    }

    /// Whether the value is nil itself, or a nil map or list.
    pub fn is_any_nil(self) -> bool {
        match self {
            Self::Map(map) => map.is_nil(),
            Self::List(list) => list.is_nil(),
            other => other.is_nil(),
        }
    }

    /// Whether `if` takes the value as true. This is the opposite of Sprig's `empty`.
    pub fn is_true(self) -> bool {
        match self {
            Self::Absent | Self::Null => false,
            Self::Bool(value) => value,
            Self::Int(value, _) => value != 0,
            Self::Float(value) => value != 0.0,
            Self::Str(text) => !text.is_empty(),
            Self::List(list) => list.len() > 0,
            Self::Map(map) => map.len() > 0,
            Self::Binary(_) | Self::Root(_) | Self::Time(_) | Self::Version(_) => true,
        }
    }

    pub fn type_name(self) -> &'static str {
        match self {
            Self::Absent | Self::Null => "<nil>",
            Self::List(list) => list.go_type.name(),
            Self::Map(map) => map.go_type.name(),
            Self::Root(root) => root.type_name,
            Self::Time(_) => "time.Time",
            Self::Version(_) => "*semver.Version",
            scalar => scalar.kind_name(),
        }
    }

    pub fn kind_name(self) -> &'static str {
        match self {
            Self::Absent | Self::Null => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_, IntType::Int) => "int",
            Self::Int(_, IntType::Int64) => "int64",
            Self::Int(_, IntType::Uint8) => "uint8",
            Self::Int(_, IntType::Uint64) => "uint64",
            Self::Float(_) => "float64",
            Self::Str(_) | Self::Binary(_) => "string",
            Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Root(root) if root.type_name.starts_with('*') => "ptr",
            Self::Root(_) | Self::Time(_) => "struct",
            Self::Version(_) => "ptr",
        }
    }

    /// Go's `reflect.DeepEqual`: an `int` never equals an `int64`.
    pub fn deep_equal(self, other: Self, budget: &Budget, depth: usize) -> Result<bool> {
        if let (Some(left), Some(right)) = (self.bytes(), other.bytes()) {
            budget.charge(16 + left.len().min(right.len()))?;
            return Ok(left == right);
        }
        budget.charge(16)?;
        let all_equal = |pairs: &mut dyn Iterator<Item = (Self, Self)>| {
            budget.visit(depth)?;
            for (left, right) in pairs {
                if !left.deep_equal(right, budget, depth + 1)? {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        Ok(match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a, a_type), Self::Int(b, b_type)) => (a, a_type) == (b, b_type),
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::Time(a), Self::Time(b)) => a == b,
            (Self::Version(a), Self::Version(b)) => {
                budget.charge(a.original.len())?;
                a.original == b.original
            }
            (Self::Root(_), Self::Root(_)) => true,
            (Self::List(a), Self::List(b)) => {
                (a.go_type, a.is_nil(), a.len()) == (b.go_type, b.is_nil(), b.len())
                    && all_equal(&mut a.items().iter().copied().zip(b.items().iter().copied()))?
            }
            (Self::Map(a), Self::Map(b)) => {
                let keys_and_values = |map: &Map<'a>| {
                    map.entries()
                        .into_iter()
                        .flat_map(|(key, value)| [Self::Str(key), value])
                };
                std::ptr::eq(a, b)
                    || (a.go_type, a.is_nil(), a.len()) == (b.go_type, b.is_nil(), b.len())
                        && all_equal(&mut keys_and_values(a).zip(keys_and_values(b)))?
            }
            _ => self.is_nil() && other.is_nil(),
        })
    }
}

pub(crate) fn not_utf8() -> Failure {
    Failure::unsupported("text that is not UTF-8 here")
}
