//! A function's view of its arguments.

use std::borrow::Cow;

use fleet_twin_go::semver::Version;

use crate::error::{Fault, Outcome};
use crate::go::time::Time;
use crate::print::format::{self, append};
use crate::value::heap::Heap;
use crate::value::{List, Map, MapType, Value};

pub(crate) struct Call<'a, 'c> {
    pub heap: &'a Heap<'a>,
    pub args: &'c [Value<'a>],
}

impl<'a> Call<'a, '_> {
    pub fn text(&self, position: usize) -> Outcome<&'a str> {
        self.args[position].text()
    }

    /// A parameter that the signature declares as a string.
    pub fn bytes(&self, position: usize) -> &'a [u8] {
        self.args[position]
            .bytes()
            .expect("the signature declares a string")
    }

    /// A parameter that the signature declares as an int.
    pub fn int(&self, position: usize) -> i64 {
        match self.args[position] {
            Value::Int(value, _) => value,
            _ => unreachable!("the signature declares an int"),
        }
    }

    pub fn count(&self, position: usize) -> Outcome<usize> {
        usize::try_from(self.int(position)).map_err(|_| Fault::exec("negative count"))
    }

    pub fn map(&self, position: usize) -> Outcome<&'a Map<'a>> {
        as_map(self.args[position])
    }

    /// Any kind of list; `action` completes Sprig's message, as in "Cannot find first on type".
    pub fn list(&self, position: usize, action: &str) -> Outcome<&'a List<'a>> {
        match self.args[position] {
            Value::List(list) => Ok(list),
            other => Err(Fault::exec(format!(
                "Cannot {action} on type {}",
                other.kind_name()
            ))),
        }
    }

    pub fn time(&self, position: usize) -> Outcome<Time> {
        match self.args[position] {
            Value::Time(time) => Ok(time),
            other => Err(other.is_not("time.Time")),
        }
    }

    pub fn version(&self, position: usize) -> Outcome<&'a Version> {
        match self.args[position] {
            Value::Version(version) => self
                .heap
                .budget
                .charge(version.original.len())
                .map(|()| version),
            other => Err(other.is_not("*semver.Version")),
        }
    }

    /// Sprig's `toString`.
    pub fn stringify(&self, value: Value<'a>) -> Outcome<Value<'a>> {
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
        pieces: impl Iterator<Item = Outcome<Cow<'a, str>>>,
    ) -> Outcome<Value<'a>> {
        let mut out = String::new();
        for (index, piece) in pieces.enumerate() {
            self.heap.budget.charge(16)?;
            append(&mut out, if index > 0 { separator } else { "" })?;
            append(&mut out, &piece?)?;
        }
        self.heap.string(out)
    }
}

pub(super) fn as_map(value: Value<'_>) -> Outcome<&Map<'_>> {
    match value {
        Value::Map(map) if map.of == MapType::Any => Ok(map),
        other => Err(other.is_not(MapType::Any.name())),
    }
}
