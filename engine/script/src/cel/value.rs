//! Values while a rule runs. Lists and maps of the input are borrowed, so a rule pays only for what it
//! reads.

use std::rc::Rc;

use ::cel::Value as Scalar;
use fleet_twin_go::number;
use serde_json::Value as Json;

use crate::Error;
use crate::budget::{Budget, child_depth};

const ITEM_STEPS: usize = 8;

#[derive(Clone)]
pub(super) enum Value<'a> {
    /// A scalar of the `cel` crate, which here is never a list or a map.
    Scalar(Scalar),
    Type(&'a str),
    List(Rc<Vec<Value<'a>>>),
    Map(Rc<Vec<(Value<'a>, Value<'a>)>>),
    /// A list of the input.
    Array(&'a [Json]),
    /// A map of the input.
    Object(&'a serde_json::Map<String, Json>),
}

impl From<bool> for Value<'_> {
    fn from(flag: bool) -> Self {
        Self::Scalar(Scalar::Bool(flag))
    }
}

pub(super) fn no_overload() -> Error {
    Error::script("no such overload")
}

impl<'a> Value<'a> {
    /// Whole numbers are `int` and the others `double`, as a Kubernetes client decodes them.
    pub fn from_json(json: &'a Json, budget: &Budget) -> Result<Self, Error> {
        budget.spend(ITEM_STEPS)?;
        Ok(Self::Scalar(match json {
            Json::Null => Scalar::Null,
            Json::Bool(flag) => Scalar::Bool(*flag),
            Json::Number(number) => number::decoded_integer(number).map_or_else(
                || Scalar::Float(number.as_f64().unwrap_or(f64::NAN)),
                Scalar::Int,
            ),
            Json::String(text) => return Self::text(text, budget),
            Json::Array(items) => return Ok(Self::Array(items)),
            Json::Object(fields) => return Ok(Self::Object(fields)),
        }))
    }

    pub fn text(text: &str, budget: &Budget) -> Result<Self, Error> {
        budget.spend(ITEM_STEPS + text.len() / 8)?;
        Ok(Self::Scalar(text.into()))
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Scalar(Scalar::Bool(flag)) = self {
            Some(*flag)
        } else {
            None
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Scalar(Scalar::String(text)) = self {
            Some(text)
        } else {
            None
        }
    }

    pub fn into_scalar(self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    pub fn is_list(&self) -> bool {
        matches!(self, Self::List(_) | Self::Array(_))
    }

    pub fn is_map(&self) -> bool {
        matches!(self, Self::Map(_) | Self::Object(_))
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::List(_) | Self::Array(_) => "list",
            Self::Map(_) | Self::Object(_) => "map",
            Self::Type(_) => "type",
            Self::Scalar(Scalar::Bool(_)) => "bool",
            Self::Scalar(Scalar::Int(_)) => "int",
            Self::Scalar(Scalar::UInt(_)) => "uint",
            Self::Scalar(Scalar::Float(_)) => "double",
            Self::Scalar(Scalar::String(_)) => "string",
            Self::Scalar(Scalar::Bytes(_)) => "bytes",
            Self::Scalar(Scalar::Timestamp(_)) => "google.protobuf.Timestamp",
            Self::Scalar(Scalar::Duration(_)) => "google.protobuf.Duration",
            Self::Scalar(_) => "null_type",
        }
    }

    /// The number of items of a list or map.
    pub fn count(&self) -> Option<usize> {
        match self {
            Self::List(items) => Some(items.len()),
            Self::Map(entries) => Some(entries.len()),
            Self::Array(items) => Some(items.len()),
            Self::Object(fields) => Some(fields.len()),
            Self::Scalar(_) | Self::Type(_) => None,
        }
    }

    /// Returns the items of a list, or the keys of a map. The keys of an input object come sorted.
    pub fn items(&self, budget: &Budget) -> Result<Vec<Self>, Error> {
        budget.spend(ITEM_STEPS * self.count().ok_or_else(no_overload)?)?;
        match self {
            Self::List(items) => Ok(items.to_vec()),
            Self::Map(entries) => Ok(entries.iter().map(|(key, _)| key.clone()).collect()),
            Self::Array(items) => items
                .iter()
                .map(|item| Self::from_json(item, budget))
                .collect(),
            Self::Object(fields) => {
                let mut keys: Vec<_> = fields.keys().collect();
                keys.sort();
                keys.into_iter()
                    .map(|key| Self::text(key, budget))
                    .collect()
            }
            Self::Scalar(_) | Self::Type(_) => Err(no_overload()),
        }
    }

    /// The entry of a map or the item of a list at `key`, if there is one.
    pub fn get(&self, key: &Self, budget: &Budget) -> Result<Option<Self>, Error> {
        budget.spend(key.as_str().map_or(0, str::len) / 8)?;
        let position = || match key {
            Self::Scalar(Scalar::Int(index)) => usize::try_from(*index).ok(),
            Self::Scalar(Scalar::UInt(index)) => usize::try_from(*index).ok(),
            Self::Scalar(Scalar::Float(index)) => {
                usize::try_from(number::exact_integer(*index)?).ok()
            }
            _ => None,
        };
        let json = match self {
            Self::Object(fields) => key.as_str().and_then(|key| fields.get(key)),
            Self::Array(items) => position().and_then(|position| items.get(position)),
            Self::List(items) => {
                return Ok(position().and_then(|position| items.get(position)).cloned());
            }
            Self::Map(entries) => {
                for (candidate, value) in entries.iter() {
                    if candidate.equals(key, budget, 0)? {
                        return Ok(Some(value.clone()));
                    }
                }
                None
            }
            Self::Scalar(_) | Self::Type(_) => return Err(no_overload()),
        };
        json.map(|json| Self::from_json(json, budget)).transpose()
    }

    /// Values of different types are unequal, except that numbers compare by value.
    pub fn equals(&self, other: &Self, budget: &Budget, depth: usize) -> Result<bool, Error> {
        budget.spend(ITEM_STEPS)?;
        match (self, other) {
            (Self::Scalar(left), Self::Scalar(right)) => {
                budget.spend(super::scalar::length(left) / 128)?;
                return Ok(left == right);
            }
            (Self::Type(left), Self::Type(right)) => return Ok(left == right),
            _ if self.type_name() != other.type_name() || self.count() != other.count() => {
                return Ok(false);
            }
            _ => {}
        }
        let depth = child_depth(depth)?;
        for (position, item) in (0..).zip(self.items(budget)?) {
            let pair = if self.is_list() {
                let index = Self::Scalar(Scalar::Int(position));
                Some(item).zip(other.get(&index, budget)?)
            } else {
                self.get(&item, budget)?.zip(other.get(&item, budget)?)
            };
            let Some((left, right)) = pair else {
                return Ok(false);
            };
            if !left.equals(&right, budget, depth)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
