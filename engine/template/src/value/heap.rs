//! The memory of one render, and the record of what it consulted.
//!
//! Values live in arenas that are freed together, so a cycle cannot leak and a deep value cannot
//! overflow the stack when dropped. The caller's JSON is borrowed, and opened one map at a time.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_go::number::decoded_integer;
use fleet_twin_go::semver::Version;
use serde_json::Value as Json;
use typed_arena::Arena;

use crate::error::Result;
use crate::go::regexp::PatternCache;
use crate::limits::{Budget, Limit, NODE_BYTES};
use crate::template::{Gap, IsPartial};
use crate::value::{List, ListType, Map, MapType, Value};

/// The Go types that JSON numbers become.
#[derive(Debug, Clone, Copy)]
pub(crate) enum NumberType {
    /// Whole numbers are `int64`, as in a Kubernetes object.
    Kubernetes,
    /// Every number is `float64`, as `encoding/json` reads it.
    Floats,
}

pub(crate) struct Heap<'a> {
    pub budget: Budget,
    pub patterns: &'a PatternCache,
    /// The regular expressions that this render has paid to compile.
    pub charged_patterns: RefCell<BTreeSet<&'a str>>,
    /// `MgmtResources`, for the functions that take an identifier.
    pub resources: Cell<Option<&'a Map<'a>>>,
    pub resources_read: RefCell<BTreeSet<&'a str>>,
    /// Tells the objects that hold only a part of what the real ones do.
    pub is_partial: IsPartial,
    /// The latest read that a partial object could not answer.
    pub gap: RefCell<Option<Gap>>,
    /// Whether the render has used the time or randomness.
    pub volatile: Cell<bool>,
    now_unix_seconds: i64,
    random: RefCell<fastrand::Rng>,
    bytes: Arena<Vec<u8>>,
    items: Arena<Vec<Value<'a>>>,
    lists: Arena<List<'a>>,
    maps: Arena<Map<'a>>,
    documents: Arena<Json>,
    versions: Arena<Version>,
}

impl<'a> Heap<'a> {
    pub fn new(patterns: &'a PatternCache, now_unix_seconds: i64, seed: u64) -> Self {
        Self {
            budget: Budget::default(),
            patterns,
            charged_patterns: RefCell::default(),
            resources: Cell::default(),
            resources_read: RefCell::default(),
            is_partial: |_| false,
            gap: RefCell::default(),
            volatile: Cell::default(),
            now_unix_seconds,
            random: RefCell::new(fastrand::Rng::with_seed(seed)),
            bytes: Arena::new(),
            items: Arena::new(),
            lists: Arena::new(),
            maps: Arena::new(),
            documents: Arena::new(),
            versions: Arena::new(),
        }
    }

    pub fn now_unix_seconds(&self) -> i64 {
        self.volatile.set(true);
        self.now_unix_seconds
    }

    pub fn random(&self) -> RefMut<'_, fastrand::Rng> {
        self.volatile.set(true);
        self.random.borrow_mut()
    }

    /// Allocates a Go string, which need not be UTF-8.
    pub fn string(&'a self, bytes: impl Into<Vec<u8>>) -> Result<Value<'a>> {
        let bytes = bytes.into();
        Limit::TextBytes.check(bytes.len())?;
        self.budget
            .charge(bytes.capacity() + size_of::<Vec<u8>>())?;
        Ok(Value::from_bytes(self.bytes.alloc(bytes)))
    }

    pub fn text(&'a self, text: String) -> Result<&'a str> {
        self.string(text)?.text()
    }

    pub fn items(&'a self, items: impl IntoIterator<Item = Value<'a>>) -> Result<&'a [Value<'a>]> {
        let mut items: Vec<_> = items.into_iter().take(Limit::Items.max() + 1).collect();
        Limit::Items.check(items.len())?;
        items.shrink_to_fit();
        self.budget
            .charge(size_of_val(items.as_slice()) + NODE_BYTES)?;
        Ok(self.items.alloc(items))
    }

    pub fn list(
        &'a self,
        go_type: ListType,
        items: impl IntoIterator<Item = Value<'a>>,
    ) -> Result<Value<'a>> {
        Ok(Value::List(
            self.shared_list(go_type, Some(self.items(items)?)),
        ))
    }

    /// Allocates a list that shares `items`, or Go's nil slice if there are none.
    pub fn shared_list(
        &'a self,
        go_type: ListType,
        items: Option<&'a [Value<'a>]>,
    ) -> &'a List<'a> {
        self.lists.alloc(List::new(self, go_type, items))
    }

    pub fn map(
        &'a self,
        go_type: MapType,
        entries: impl IntoIterator<Item = (&'a str, Value<'a>)>,
    ) -> Result<&'a Map<'a>> {
        let entries: BTreeMap<_, _> = entries.into_iter().collect();
        let key_bytes: usize = entries.keys().map(|key| key.len()).sum();
        self.budget
            .charge((entries.len() + 4) * NODE_BYTES + key_bytes)?;
        Ok(self.maps.alloc(Map::new(self, go_type, entries)))
    }

    pub fn nil_map(&'a self, go_type: MapType) -> &'a Map<'a> {
        self.maps.alloc(Map::nil(self, go_type))
    }

    pub fn borrow_map(
        &'a self,
        go_type: MapType,
        source: &'a serde_json::Map<String, Json>,
        numbers: NumberType,
    ) -> &'a Map<'a> {
        let map = self
            .maps
            .alloc(Map::borrowing(self, go_type, source, numbers));
        map.is_partial.set((self.is_partial)(source));
        map
    }

    pub fn version(&'a self, version: Version) -> Value<'a> {
        Value::Version(self.versions.alloc(version))
    }

    /// Keeps a decoded document for the rest of the render.
    pub fn store_document(&'a self, document: Json) -> Value<'a> {
        self.borrow(self.documents.alloc(document), NumberType::Floats)
    }

    pub fn borrow(&'a self, json: &'a Json, numbers: NumberType) -> Value<'a> {
        match json {
            Json::Null => Value::Null,
            Json::Bool(value) => Value::Bool(*value),
            Json::String(text) => Value::Str(text),
            Json::Number(number) => match (numbers, decoded_integer(number)) {
                (NumberType::Kubernetes, Some(integer)) => Value::int64(integer),
                _ => Value::Float(number.as_f64().unwrap_or(f64::NAN)),
            },
            Json::Array(items) => {
                let items = items
                    .iter()
                    .map(|item| self.borrow(item, numbers))
                    .collect();
                Value::List(self.shared_list(ListType::Any, Some(self.items.alloc(items))))
            }
            Json::Object(source) => Value::Map(self.borrow_map(MapType::Any, source, numbers)),
        }
    }
}
