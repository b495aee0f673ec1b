//! The Helm releases of a cluster, from the records that a watch reports.

use std::collections::BTreeMap;

use fleet_twin_model::api::ReleaseKey;
use fleet_twin_model::event::{Change, Revision};

use super::Policy;
use crate::cluster::Presence;
use crate::helm_records::{History, Record};

#[derive(Default)]
pub(crate) struct Releases(BTreeMap<ReleaseKey, History>);

impl Releases {
    /// The release's newest revision, as the timeline has it.
    pub fn newest(&self, release: &ReleaseKey) -> Option<&Revision> {
        Some(self.0.get(release)?.shown()?.as_ref())
    }

    /// Whether the watch has come as far as `records`, which are the release's history, oldest first.
    pub fn has_seen(&self, release: &ReleaseKey, records: &[Record]) -> bool {
        let cached = self.0.get(release).into_iter().flat_map(History::states);
        cached.eq(records
            .iter()
            .map(|record| (record.revision, record.status)))
    }

    /// Returns the Helm operation that has ended, if the record `is_new`, and then the release's new state.
    pub(super) fn update(
        &mut self,
        record: &Record,
        presence: Presence,
        is_new: bool,
        policy: &impl Policy,
    ) -> Vec<Change> {
        let history = self.0.entry(record.release.clone()).or_default();
        let ended = match presence {
            Presence::Present => history.insert(record),
            Presence::Deleted => history.remove(record.revision),
        };
        let mut changes = Vec::new();
        if is_new {
            changes.extend(ended);
        }
        changes.extend(history.show_newest(&record.release, |record| policy.revision(record)));
        changes
    }
}
