//! A function's view of its arguments.

use std::borrow::Cow;

use fleet_twin_go::semver::Version;

use crate::error::{Failure, Result};
use crate::go::time::Time;
use crate::print::format::{self, append};
use crate::value::heap::Heap;
use crate::value::{List, Map, MapType, Value};

pub(crate) struct Call<'a, 'call> {
    pub heap: &'a Heap<'a>,
    pub args: &'call [Value<'a>],
}

impl<'a> Call<'a, '_> {
    pub fn text(&self, position: usize) -> Result<&'a str> {
        self.args[position].text()
    }

    /// Returns an argument that the signature declares as a string.
    pub fn bytes(&self, position: usize) -> &'a [u8] {
        self.args[position]
            .bytes()
            .expect("the signature declares a string")
    }

    /// Returns an argument that the signature declares as an int.
    pub fn int(&self, position: usize) -> i64 {
        match self.args[position] {
            Value::Int(value, _) => value,
            _ => unreachable!("the signature declares an int"),
        }
    }

    pub fn count(&self, position: usize) -> Result<usize> {
        usize::try_from(self.int(position)).map_err(|_| Failure::exec("negative count"))
    }

    pub fn map(&self, position: usize) -> Result<&'a Map<'a>> {
        as_map(self.args[position])
    }

    /// Returns an argument that is any kind of list. `action` completes Sprig's message, as in
    /// "Cannot find first on type".
    pub fn list(&self, position: usize, action: &str) -> Result<&'a List<'a>> {
        match self.args[position] {
            Value::List(list) => Ok(list),
            other => Err(Failure::exec(format!(
                "Cannot {action} on type {}",
                other.kind_name()
            ))),
        }
    }

    pub fn time(&self, position: usize) -> Result<Time> {
        match self.args[position] {
            Value::Time(time) => Ok(time),
            other => Err(other.type_assertion_error("time.Time")),
        }
    }

    pub fn version(&self, position: usize) -> Result<&'a Version> {
        match self.args[position] {
            Value::Version(version) => {
                self.heap.budget.charge(version.original.len())?;
                Ok(version)
            }
            other => Err(other.type_assertion_error("*semver.Version")),
        }
    }

    /// Converts `value` to a string as Sprig's `toString` does.
    pub fn stringify(&self, value: Value<'a>) -> Result<Value<'a>> {
        match value {
            Value::Str(_) | Value::Binary(_) => Ok(value),
            _ => self
                .heap
                .string(format::plain(value, self.heap)?.into_owned()),
        }
    }

    /// Joins pieces, stopping as soon as the result is too long.
    pub fn join(
        &self,
        separator: &str,
        pieces: impl Iterator<Item = Result<Cow<'a, str>>>,
    ) -> Result<Value<'a>> {
        let mut out = String::new();
        for (index, piece) in pieces.enumerate() {
            self.heap.budget.charge(16)?;
            if index > 0 {
                append(&mut out, separator)?;
            }
            append(&mut out, &piece?)?;
        }
        self.heap.string(out)
    }
}

pub(super) fn as_map(value: Value<'_>) -> Result<&Map<'_>> {
    match value {
        Value::Map(map) if map.go_type == MapType::Any => Ok(map),
        other => Err(other.type_assertion_error(MapType::Any.name())),
    }
}
