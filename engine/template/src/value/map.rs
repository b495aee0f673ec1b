//! Go's maps: shared by reference, and copied from the caller's JSON on first use.
//!
//! Every value leaves a map through `get` or `entries`, which is where reads of `MgmtResources` are noted,
//! and reads that a partial object cannot answer.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::Value;
use crate::error::{Failure, Result};
use crate::limits::NODE_BYTES;
use crate::template::Gap;
use crate::value::heap::{Heap, NumberType};

/// The type of a map's values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum MapType {
    Any,
    Strings,
    /// `MgmtResources` or a copy of it.
    Resources,
}

impl MapType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Any => "map[string]interface {}",
            Self::Strings => "map[string]string",
            Self::Resources => "map[string]map[string]interface {}",
        }
    }
}

type Entries<'a> = BTreeMap<&'a str, Value<'a>>;
type Source<'a> = &'a serde_json::Map<String, Json>;

pub(crate) struct Map<'a> {
    pub go_type: MapType,
    nil: bool,
    /// Whether the real object may have more keys than this map.
    pub is_partial: Cell<bool>,
    heap: &'a Heap<'a>,
    /// While this is set, `entries` is empty.
    unopened: Cell<Option<(Source<'a>, NumberType)>>,
    entries: RefCell<Entries<'a>>,
}

impl<'a> Map<'a> {
    pub fn new(heap: &'a Heap<'a>, go_type: MapType, entries: Entries<'a>) -> Self {
        Self {
            go_type,
            nil: false,
            is_partial: Cell::new(false),
            heap,
            unopened: Cell::new(None),
            entries: RefCell::new(entries),
        }
    }

    pub fn nil(heap: &'a Heap<'a>, go_type: MapType) -> Self {
        Self {
            nil: true,
            ..Self::new(heap, go_type, Entries::new())
        }
    }

    pub fn borrowing(
        heap: &'a Heap<'a>,
        go_type: MapType,
        source: Source<'a>,
        numbers: NumberType,
    ) -> Self {
        Self {
            unopened: Cell::new(Some((source, numbers))),
            ..Self::new(heap, go_type, Entries::new())
        }
    }

    /// Returns the entries, after copying them from the caller's JSON if this is the first use.
    fn open(&self) -> RefMut<'_, Entries<'a>> {
        let mut entries = self.entries.borrow_mut();
        if let Some((source, numbers)) = self.unopened.take() {
            entries.extend(
                source
                    .iter()
                    .map(|(key, json)| (key.as_str(), self.heap.borrow(json, numbers))),
            );
            if self.is_partial.get() {
                for value in entries.values() {
                    if let Value::Map(inner) = value {
                        inner.is_partial.set(true);
                    }
                }
            }
        }
        entries
    }

    fn note_read(&self, key: &'a str) {
        if self.go_type == MapType::Resources {
            self.heap.resources_read.borrow_mut().insert(key);
        }
    }

    fn note_gap(&self, gap: impl FnOnce() -> Gap) {
        if self.is_partial.get() {
            self.heap.gap.replace(Some(gap()));
        }
    }

    pub fn is_nil(&self) -> bool {
        self.nil
    }

    pub fn len(&self) -> usize {
        let len = self.open().len();
        if len == 0 {
            self.note_gap(|| Gap::AllKeys);
        }
        len
    }

    pub fn get(&self, key: &str) -> Option<Value<'a>> {
        self.heap.budget.record(key.len());
        let found = self
            .open()
            .get_key_value(key)
            .map(|(&key, &value)| (key, value));
        let Some((key, value)) = found else {
            self.note_gap(|| Gap::Key(key.to_owned()));
            return None;
        };
        self.note_read(key);
        Some(value)
    }

    /// Returns a snapshot of the entries, sorted by key.
    pub fn entries(&self) -> Vec<(&'a str, Value<'a>)> {
        let entries: Vec<_> = self
            .open()
            .iter()
            .map(|(&key, &value)| (key, value))
            .collect();
        self.heap.budget.record(size_of_val(entries.as_slice()));
        for (key, _) in &entries {
            self.note_read(key);
        }
        self.note_gap(|| Gap::AllKeys);
        entries
    }

    pub fn set(&self, key: &'a str, value: Value<'a>) -> Result<()> {
        if self.nil {
            return Err(Failure::exec("assignment to entry in nil map"));
        }
        self.open().insert(key, value);
        self.heap.budget.charge(NODE_BYTES + key.len())
    }

    pub fn remove(&self, key: &str) {
        self.open().remove(key);
    }

    /// Returns the value that `index` gives for a key that is not there.
    pub fn zero_value(&self) -> Value<'a> {
        match self.go_type {
            MapType::Any => Value::Null,
            MapType::Strings => Value::Str(""),
            MapType::Resources => Value::Map(self.heap.nil_map(MapType::Any)),
        }
    }
}
