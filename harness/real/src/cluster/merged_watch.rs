//! Merges the watches of several kinds into one.

use std::collections::BTreeSet;

use futures::StreamExt;
use futures::stream::{self, BoxStream};

use super::{Cluster, Kind, Scope, WatchUpdate};

/// Watches are known by the index of their kind.
struct Merger {
    /// The watches that are not up to date.
    behind: BTreeSet<usize>,
    is_interrupted: bool,
    /// The updates of each watch that wait for the first lists of the others. Once those are complete, there are none.
    held_back: Option<Vec<Vec<WatchUpdate>>>,
}

impl Cluster {
    /// As [`watch`](Self::watch), for all objects of some kinds. Their first lists come in the order of `kinds`.
    /// `Current` comes when every watch is up to date, and `Interrupted` once for each interruption.
    pub(crate) fn watch_kinds(&self, kinds: Vec<Kind>) -> BoxStream<'static, WatchUpdate> {
        let mut merger = Merger {
            behind: (0..kinds.len()).collect(),
            is_interrupted: false,
            held_back: Some(vec![Vec::new(); kinds.len()]),
        };
        let watches = kinds.into_iter().enumerate().map(|(index, kind)| {
            self.watch(kind, Scope::default())
                .map(move |update| (index, update))
        });
        stream::select_all(watches)
            .flat_map(move |(index, update)| stream::iter(merger.handle(index, update)))
            .boxed()
    }
}

impl Merger {
    /// Takes an update of one watch, and returns the updates of the merged watch that follow from it.
    fn handle(&mut self, watch: usize, update: WatchUpdate) -> Vec<WatchUpdate> {
        let mut merged = Vec::new();
        match update {
            WatchUpdate::Interrupted(_) => {
                self.behind.insert(watch);
                if !self.is_interrupted {
                    self.is_interrupted = true;
                    merged.push(update);
                }
            }
            WatchUpdate::Current => {
                let was_behind = self.behind.remove(&watch);
                if was_behind && self.behind.is_empty() {
                    self.is_interrupted = false;
                    let first_lists = self.held_back.take().unwrap_or_default();
                    merged.extend(first_lists.into_iter().flatten());
                    merged.push(update);
                }
            }
            WatchUpdate::Applied(_) | WatchUpdate::Deleted(_) => match &mut self.held_back {
                Some(held_back) => held_back[watch].push(update),
                None => merged.push(update),
            },
        }
        merged
    }
}
