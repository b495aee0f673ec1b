//! Go's slices.

use std::cell::Cell;

use super::Value;
use crate::value::heap::Heap;

/// The type of a list's items.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ListType {
    Any,
    Strings,
    Ints,
    Lists,
    Maps,
}

impl ListType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Any => "[]interface {}",
            Self::Strings => "[]string",
            Self::Ints => "[]int",
            Self::Lists => "[][]interface {}",
            Self::Maps => "[]map[string]interface {}",
        }
    }
}

pub(crate) struct List<'a> {
    pub go_type: ListType,
    /// Whether Go gives these items in a random order, as it does the keys of a map.
    pub has_random_order: Cell<bool>,
    heap: &'a Heap<'a>,
    items: Cell<Option<&'a [Value<'a>]>>,
}

impl<'a> List<'a> {
    pub fn new(heap: &'a Heap<'a>, go_type: ListType, items: Option<&'a [Value<'a>]>) -> Self {
        Self {
            go_type,
            has_random_order: Cell::new(false),
            heap,
            items: Cell::new(items),
        }
    }

    pub fn is_nil(&self) -> bool {
        self.items.get().is_none()
    }

    pub fn len(&self) -> usize {
        self.items_in_any_order().len()
    }

    /// Returns the items for a use that depends on their order, which makes the render volatile if
    /// that order is random.
    pub fn items(&self) -> &'a [Value<'a>] {
        if self.has_random_order.get() && self.len() > 1 {
            self.heap.volatile.set(true);
        }
        self.items_in_any_order()
    }

    pub fn items_in_any_order(&self) -> &'a [Value<'a>] {
        self.items.get().unwrap_or_default()
    }

    /// Puts the items in a definite order, for everyone who holds the list.
    pub fn reorder(&self, items: &'a [Value<'a>]) {
        self.items.set(self.items.get().and(Some(items)));
        self.has_random_order.set(false);
    }
}
