//! Helm's records in one cluster: each release's history of revisions.

use std::sync::Arc;

use fleet_twin_charts::Rendering;
use fleet_twin_model::api::{ReleaseKey, Values};
use fleet_twin_model::event::{ReleaseStatus, Revision};
use fleet_twin_model::prefetch::prefetch;
use litemap::LiteMap;
use smallvec::SmallVec;

/// One revision, with the objects that its chart rendered.
#[derive(Clone)]
pub(crate) struct ReleaseRecord {
    pub revision: Arc<Revision>,
    pub rendering: Arc<Rendering>,
}

impl ReleaseRecord {
    fn is_deployed(&self) -> bool {
        self.revision.status == ReleaseStatus::Deployed
    }
}

/// A release's records, oldest first.
type History = SmallVec<[ReleaseRecord; 1]>;

/// Invariants: no history is empty, its revision numbers rise, and at most one of its revisions is deployed.
#[derive(Default)]
pub(crate) struct Releases(LiteMap<ReleaseKey, History>);

impl Releases {
    pub fn newest(&self, release: &ReleaseKey) -> Option<&ReleaseRecord> {
        self.0.get(release).map(newest_in)
    }

    pub fn newest_revision(&self, release: &ReleaseKey) -> Option<&Arc<Revision>> {
        self.newest(release).map(|record| &record.revision)
    }

    pub fn last_deployed(&self, release: &ReleaseKey) -> Option<&ReleaseRecord> {
        let history = self.0.get(release)?;
        history.iter().rev().find(|record| record.is_deployed())
    }

    /// Every release, with its newest record.
    pub fn iter(&self) -> impl Iterator<Item = (&ReleaseKey, &ReleaseRecord)> {
        self.0
            .iter()
            .map(|(release, history)| (release, newest_in(history)))
    }

    /// Adds a revision and returns it. The oldest beyond `max_history` are forgotten, except the deployed one.
    pub fn push(
        &mut self,
        release: &ReleaseKey,
        status: ReleaseStatus,
        values: Arc<Values>,
        rendering: &Arc<Rendering>,
        max_history: usize,
    ) -> Arc<Revision> {
        let history = self.0.entry(release.clone()).or_default();
        let number = history.last().map_or(1, |last| last.revision.revision + 1);
        while history.len() >= max_history
            && let Some(oldest) = history.iter().position(|record| !record.is_deployed())
        {
            history.remove(oldest);
        }
        let revision = Revision {
            chart: rendering.chart.clone(),
            version: rendering.version.clone(),
            revision: number,
            status,
            values,
            defaults: rendering.defaults.clone(),
            modelled: !rendering.is_complete,
            unseen: rendering.unseen.clone(),
        };
        history.push(ReleaseRecord {
            revision: Arc::new(revision),
            rendering: rendering.clone(),
        });
        set_newest_status(history, status)
    }

    /// Sets the status of the newest revision and returns it, unless the release is gone.
    pub fn set_status(
        &mut self,
        release: &ReleaseKey,
        status: ReleaseStatus,
    ) -> Option<Arc<Revision>> {
        Some(set_newest_status(self.0.get_mut(release)?, status))
    }

    pub fn drop_newest(&mut self, release: &ReleaseKey) {
        let Some(history) = self.0.get_mut(release) else {
            return;
        };
        history.pop();
        if history.is_empty() {
            self.remove(release);
        }
    }

    pub fn remove(&mut self, release: &ReleaseKey) {
        self.0.remove(release);
    }

    pub fn prefetch(&self) {
        prefetch(self.0.as_slice());
    }
}

fn newest_in(history: &History) -> &ReleaseRecord {
    history.last().expect("a release has a revision")
}

/// Once the newest revision is deployed or uninstalled, the one that was deployed is superseded.
fn set_newest_status(history: &mut History, status: ReleaseStatus) -> Arc<Revision> {
    let (newest, older) = history.split_last_mut().expect("a release has a revision");
    Arc::make_mut(&mut newest.revision).status = status;
    if matches!(status, ReleaseStatus::Deployed | ReleaseStatus::Uninstalled) {
        for record in older.iter_mut().filter(|record| record.is_deployed()) {
            Arc::make_mut(&mut record.revision).status = ReleaseStatus::Superseded;
        }
    }
    let revision = newest.revision.clone();
    debug_assert!(
        history.is_sorted_by(|one, next| one.revision.revision < next.revision.revision),
        "revision numbers rise"
    );
    debug_assert!(
        history.iter().filter(|record| record.is_deployed()).count() <= 1,
        "at most one revision is deployed"
    );
    revision
}
