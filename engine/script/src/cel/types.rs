//! The types that the checker reasons about.

use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Type {
    /// The type is known only when the rule runs.
    Dyn,
    /// The item type of an empty literal, which becomes whatever type it meets.
    Unbound,
    Null,
    Bool,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    Timestamp,
    Duration,
    /// The type of `int`, `string` and the other names of types.
    Metatype,
    List(Box<Type>),
    Map(Box<Type>, Box<Type>),
}

/// The names that stand for types in a rule.
pub(super) const TYPE_NAMES: [&str; 10] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "type",
    "uint",
];

impl Type {
    pub fn is_dynamic(&self) -> bool {
        matches!(self, Self::Dyn | Self::Unbound)
    }

    /// Returns the type that covers both, if cel-go lets one stand for the other.
    pub fn unify(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            (Self::Unbound, known) | (known, Self::Unbound) => known.clone(),
            (Self::Dyn, _) | (_, Self::Dyn) => Self::Dyn,
            (Self::Null, time @ (Self::Timestamp | Self::Duration))
            | (time @ (Self::Timestamp | Self::Duration), Self::Null) => time.clone(),
            (Self::List(left), Self::List(right)) => Self::List(left.unify(right)?.into()),
            (Self::Map(key, value), Self::Map(other_key, other_value)) => Self::Map(
                key.unify(other_key)?.into(),
                value.unify(other_value)?.into(),
            ),
            _ if self == other => self.clone(),
            _ => return None,
        })
    }

    /// Returns the item type of a literal once an item of type `other` is added to it.
    pub fn widen(&self, other: &Self) -> Self {
        self.unify(other).unwrap_or(Self::Dyn)
    }

    /// Counts the types that this one is made of.
    pub fn size(&self) -> usize {
        match self {
            Self::List(item) => 1 + item.size(),
            Self::Map(key, value) => 1 + key.size() + value.size(),
            _ => 1,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::List(item) => write!(out, "list({item})"),
            Self::Map(key, value) => write!(out, "map({key}, {value})"),
            Self::Unbound => out.write_str("dyn"),
            Self::Metatype => out.write_str("type"),
            plain => out.write_str(&format!("{plain:?}").to_lowercase()),
        }
    }
}
