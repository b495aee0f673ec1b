//! Tables that are indexed by small ids, so that the event loop needs no lookup by name.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use fleet_twin_model::api::ObjectKey;
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::prefetch::prefetch;

/// The position of a row in a table.
pub(crate) trait Id: Copy {
    fn new(index: u32) -> Self;
    fn index(self) -> usize;
}

impl Id for ClusterId {
    fn new(index: u32) -> Self {
        Self(index)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

/// Defines an id whose number only its table can see.
macro_rules! define_id {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(u32);

        impl $crate::table::Id for $name {
            fn new(index: u32) -> Self {
                Self(index)
            }

            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

pub(crate) use define_id;

/// A row for every object that was ever stored or referred to. Rows are never removed, so ids stay valid.
pub(crate) struct Table<I, T> {
    rows: Vec<T>,
    ids: BTreeMap<ObjectKey, I>,
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            ids: BTreeMap::new(),
        }
    }
}

impl<I: Id, T> Table<I, T> {
    /// The id of `key`. If the key is new, `new_row` makes its row.
    pub fn intern(&mut self, key: &ObjectKey, new_row: impl FnOnce(I) -> T) -> I {
        if let Some(id) = self.find(key) {
            return id;
        }
        let id = I::new(self.rows.len() as u32);
        self.rows.push(new_row(id));
        self.ids.insert(key.clone(), id);
        id
    }

    pub fn find(&self, key: &ObjectKey) -> Option<I> {
        self.ids.get(key).copied()
    }

    pub fn ids(&self) -> impl Iterator<Item = I> + use<I, T> {
        (0..self.rows.len() as u32).map(I::new)
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        &self.rows[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.rows[id.index()]
    }
}

/// A component's own data about the rows of another component's [`Table`]. It grows on demand.
pub(crate) struct SideTable<I, T> {
    rows: Vec<T>,
    id: PhantomData<I>,
}

impl<I, T> Default for SideTable<I, T> {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            id: PhantomData,
        }
    }
}

impl<I: Id, T: Default> SideTable<I, T> {
    /// The row of `id`. A missing row means the same as a default one.
    pub fn get(&self, id: I) -> Option<&T> {
        self.rows.get(id.index())
    }

    pub fn entry(&mut self, id: I) -> &mut T {
        if self.rows.len() <= id.index() {
            self.grow_to(id);
        }
        &mut self.rows[id.index()]
    }

    /// Starts loading the row of `id`, and does not wait for it.
    #[inline]
    pub fn prefetch(&self, id: I) {
        if let Some(row) = self.get(id) {
            prefetch(row);
        }
    }

    #[cold]
    fn grow_to(&mut self, id: I) {
        self.rows.resize_with(id.index() + 1, T::default);
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.rows.iter_mut()
    }
}
