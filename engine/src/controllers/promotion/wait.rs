//! Waiting for a stage's profile. The wait is parked, and woken by what the summaries put on the timeline.

use std::sync::Arc;

use fleet_twin_model::api::{ObjectKey, SyncMode};
use fleet_twin_model::event::{Change, ClusterId, Unknown, UnknownScope};
use fleet_twin_model::{Duration, Name, Time};

use super::PromotionId;
use crate::controllers::{Controllers, State, Wake};
use crate::runtime::{POLL_INTERVAL, Runtime};

/// For how long after a new spec a summary's status may still be about the old one.
const STALE_STATUS: Duration = Duration::seconds(1);

/// A wait for a profile to be deployed on all its clusters.
#[derive(Clone)]
pub(super) struct Wait {
    pub profile: Arc<ObjectKey>,
    since: Time,
    last_spec: Time,
    /// The cluster that held it up last. Those before it are looked at again only at the end.
    cursor: ClusterId,
}

impl Wait {
    pub fn new(profile: Arc<ObjectKey>, now: Time) -> Self {
        Self {
            profile,
            since: now,
            last_spec: now,
            cursor: ClusterId::MANAGEMENT,
        }
    }
}

impl State<'_> {
    pub(super) fn wait_is_over(&mut self, id: PromotionId) -> bool {
        let Some(wait) = self.pipeline(id).wait().cloned() else {
            return true;
        };
        if self.runtime.now() < wait.since + POLL_INTERVAL
            || self.runtime.now() < wait.last_spec + STALE_STATUS
        {
            self.controllers.wake_at(
                self.runtime,
                Wake::Promotion(id),
                wait.since
                    .next_tick(POLL_INTERVAL, self.runtime.now() + Duration::millis(1)),
            );
            return false;
        }
        let Some(profile_id) = self.addon.profiles.find(&wait.profile) else {
            return false;
        };
        let slot = &self.addon.profiles[profile_id];
        let Some(profile) = slot.cached.as_ref().filter(|_| !slot.deleting) else {
            return false;
        };
        let mut visited = 0;
        let mut is_behind = |cluster: &&ClusterId| {
            visited += 1;
            !self
                .addon
                .summaries
                .find(profile_id, **cluster)
                .map(|summary| &self.addon.summaries[summary])
                .is_some_and(|summary| {
                    (summary.spec.digest == profile.digest
                        || profile.spec.sync_mode == SyncMode::OneTime)
                        && summary.is_provisioned()
                        && summary.deleted.is_none()
                        && !summary.status.progress.suspended
                })
        };
        let matching = &slot.status.matching;
        let behind = matching
            .range(wait.cursor..)
            .chain(matching.range(..wait.cursor))
            .find(&mut is_behind)
            .copied();
        if matching.is_empty() {
            self.runtime.note(format!(
                "{} matches no cluster, so its stage counts as deployed",
                wait.profile
            ));
        }
        self.runtime.counters.clusters_visited += visited;
        if let Some((wait, behind)) = self.pipeline(id).wait().zip(behind) {
            wait.cursor = behind;
        }
        behind.is_none()
    }
}

impl Controllers {
    /// Wakes the promotions that wait for `profile`, or for any profile.
    pub(in crate::controllers) fn wake_promotions(
        &mut self,
        runtime: &mut Runtime,
        profile: Option<&Name>,
        has_new_spec: bool,
        unknown: Option<&Unknown>,
    ) {
        for index in 0..self.promotions.0.len() {
            let (now, wait) = (runtime.now(), self.promotions.0[index].wait());
            let Some(wait) =
                wait.filter(|wait| profile.is_none_or(|name| *name == wait.profile.name))
            else {
                continue;
            };
            let tick = wait
                .since
                .next_tick(POLL_INTERVAL, now + Duration::millis(1));
            if has_new_spec {
                wait.last_spec = now;
            }
            // Whether the later stages are ever reached is then unknown too.
            if let Some(unknown) = unknown {
                runtime.emit_for_fleet(Change::Unknown {
                    scope: UnknownScope::Fleet,
                    unknown: unknown.clone(),
                });
            }
            self.wake_at(runtime, Wake::Promotion(PromotionId(index)), tick);
        }
    }
}
