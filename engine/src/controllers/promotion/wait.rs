//! Waiting for a stage's profile. The wait is parked, and woken by what the summaries put on the timeline.

use std::sync::Arc;

use fleet_twin_model::api::{ObjectKey, SyncMode};
use fleet_twin_model::event::{Change, ClusterId, UnknownScope};
use fleet_twin_model::{Duration, Name, Time};

use super::PromotionId;
use crate::controllers::Wake;
use crate::state::State;
use crate::timers::POLL;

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

impl State {
    /// Wakes the promotions that wait for `profile`, or for any profile.
    pub(in crate::controllers) fn wake_promotions(
        &mut self,
        profile: Option<&Name>,
        change: Option<&Change>,
    ) {
        for index in 0..self.controllers.promotions.0.len() {
            let (now, wait) = (self.now, self.controllers.promotions.0[index].wait());
            let Some(wait) =
                wait.filter(|wait| profile.is_none_or(|name| *name == wait.profile.name))
            else {
                continue;
            };
            let tick = wait.since.next_tick(POLL, now + Duration::millis(1));
            match change {
                Some(Change::Spec { .. }) => wait.last_spec = now,
                // Whether the later stages are ever reached is then unknown too.
                Some(Change::Unknown { unknown, .. }) => {
                    self.emit_for_fleet(Change::Unknown {
                        scope: UnknownScope::Fleet,
                        unknown: unknown.clone(),
                    });
                }
                _ => {}
            }
            self.wake_at(Wake::Promotion(PromotionId(index)), tick);
        }
    }

    pub(in crate::controllers) fn follow_for_promotions(&mut self, change: &Change) {
        if let Change::Summary { profile, .. }
        | Change::Spec { profile, .. }
        | Change::Waiting { profile, .. }
        | Change::Leaving { profile }
        | Change::SummaryCreated { profile, .. }
        | Change::Unknown {
            scope: UnknownScope::Profile { profile, .. },
            ..
        } = change
        {
            self.wake_promotions(Some(profile), Some(change));
        }
    }

    pub(super) fn wait_is_over(&mut self, id: PromotionId) -> bool {
        let Some(wait) = self.pipeline(id).wait().cloned() else {
            return true;
        };
        if self.now < wait.since + POLL || self.now < wait.last_spec + STALE_STATUS {
            self.wake_at(
                Wake::Promotion(id),
                wait.since.next_tick(POLL, self.now + Duration::millis(1)),
            );
            return false;
        }
        let slot = self
            .profiles
            .find(&wait.profile)
            .map(|profile| &self.profiles[profile]);
        let Some((slot, profile)) = slot
            .filter(|slot| !slot.deleting)
            .and_then(|slot| Some((slot, slot.cached.as_ref()?)))
        else {
            return false;
        };
        let mut visited = 0;
        let mut is_behind = |cluster: &&ClusterId| {
            visited += 1;
            !slot
                .summaries
                .get(cluster)
                .map(|summary| &self.summaries[*summary])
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
            self.note(format!(
                "{} matches no cluster, so its stage counts as deployed",
                wait.profile
            ));
        }
        self.counters.clusters_visited += visited;
        if let Some((wait, behind)) = self.pipeline(id).wait().zip(behind) {
            wait.cursor = behind;
        }
        behind.is_none()
    }
}
