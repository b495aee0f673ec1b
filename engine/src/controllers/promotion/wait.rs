//! Waits for a stage's profile. The wait is parked, and woken by the events of the profile's summaries.

use std::sync::Arc;

use fleet_twin_model::api::{ObjectKey, SyncMode};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::{Duration, Time};

use super::PromotionId;
use crate::addon::AddonView;
use crate::controllers::{ControllerTimer, Manager};
use crate::runtime::POLL_INTERVAL;

/// For how long after a new spec a summary's status may still be about the old one.
const STALE_STATUS: Duration = Duration::seconds(1);

/// A wait for a profile to be deployed on all its clusters.
pub(super) struct ProfileWait {
    promotion: PromotionId,
    profile: Arc<ObjectKey>,
    since: Time,
    /// When one of the profile's summaries last got a new spec.
    spec_changed_at: Time,
    /// The cluster that was last found behind. Those before it are looked at again only at the end.
    cursor: ClusterId,
}

impl ProfileWait {
    pub fn new(promotion: PromotionId, profile: Arc<ObjectKey>, now: Time) -> Self {
        Self {
            promotion,
            profile,
            since: now,
            spec_changed_at: now,
            cursor: ClusterId::MANAGEMENT,
        }
    }

    pub fn profile(&self) -> &Arc<ObjectKey> {
        &self.profile
    }

    pub fn on_spec_changed(&mut self, now: Time) {
        self.spec_changed_at = now;
    }

    pub fn schedule_poll(&self, manager: &mut Manager<'_>) {
        let tick = self
            .since
            .next_tick(POLL_INTERVAL, manager.now() + Duration::millis(1));
        manager.schedule(ControllerTimer::ReconcilePromotion(self.promotion), tick);
    }

    /// Returns whether the wait is over.
    pub fn poll(&mut self, manager: &mut Manager<'_>, addon: AddonView<'_>) -> bool {
        let now = manager.now();
        if now < self.since + POLL_INTERVAL || now < self.spec_changed_at + STALE_STATUS {
            self.schedule_poll(manager);
            return false;
        }
        let Some(profile_id) = addon.profiles.find(&self.profile) else {
            return false;
        };
        let entry = &addon.profiles[profile_id];
        let profile = match &entry.cached {
            Some(profile) if !entry.deleting => profile,
            _ => return false,
        };
        let is_deployed = |cluster| {
            let Some(id) = addon.summaries.find(profile_id, cluster) else {
                return false;
            };
            let summary = &addon.summaries[id];
            let is_current = summary.spec.digest == profile.digest
                || profile.spec.sync_mode == SyncMode::OneTime;
            is_current
                && summary.is_provisioned()
                && !summary.is_deleting()
                && !summary.status.progress.suspended
        };
        let matching = &entry.status.matching;
        if matching.is_empty() {
            manager.runtime.note(format!(
                "{} matches no cluster, so its stage counts as deployed",
                self.profile
            ));
        }
        for &cluster in matching
            .range(self.cursor..)
            .chain(matching.range(..self.cursor))
        {
            manager.runtime.counters.clusters_visited += 1;
            if !is_deployed(cluster) {
                self.cursor = cluster;
                return false;
            }
        }
        true
    }
}
