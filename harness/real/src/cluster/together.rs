//! Several watches as one.

use std::collections::BTreeSet;

use futures::StreamExt;
use futures::stream::{self, BoxStream};

use super::{Cluster, Kind, Scope, WatchUpdate};

struct Together {
    /// The watches that are not up to date.
    behind: BTreeSet<usize>,
    is_interrupted: bool,
    /// What each watch has told while others were still listing; none once all have listed.
    held: Option<Vec<Vec<WatchUpdate>>>,
}

impl Cluster {
    /// As [`follow`](Self::follow), for all objects of some kinds. Their first lists are told in the order of
    /// `kinds`. `Current` is told when every watch is, and `Interrupted` once for each interruption.
    pub(crate) fn follow_together(&self, kinds: Vec<Kind>) -> BoxStream<'static, WatchUpdate> {
        let held = Some(vec![Vec::new(); kinds.len()]);
        let mut together = Together {
            behind: (0..kinds.len()).collect(),
            is_interrupted: false,
            held,
        };
        let watches = kinds.into_iter().enumerate();
        let watches = watches.map(|(index, kind)| {
            self.follow(kind, Scope::default())
                .map(move |seen| (index, seen))
        });
        stream::select_all(watches)
            .flat_map(move |(index, seen)| stream::iter(together.take(index, seen)))
            .boxed()
    }
}

impl Together {
    fn take(&mut self, watch: usize, sighting: WatchUpdate) -> Vec<WatchUpdate> {
        match (&sighting, &mut self.held) {
            (WatchUpdate::Interrupted(_), _) => {
                self.behind.insert(watch);
                Vec::from_iter(
                    (!std::mem::replace(&mut self.is_interrupted, true)).then_some(sighting),
                )
            }
            (WatchUpdate::Current, _) if self.behind.iter().eq([&watch]) => {
                self.behind.clear();
                self.is_interrupted = false;
                self.held
                    .take()
                    .into_iter()
                    .flatten()
                    .flatten()
                    .chain([sighting])
                    .collect()
            }
            (WatchUpdate::Current, _) => {
                self.behind.remove(&watch);
                Vec::new()
            }
            (_, Some(held)) => {
                held[watch].push(sighting);
                Vec::new()
            }
            (_, None) => vec![sighting],
        }
    }
}
