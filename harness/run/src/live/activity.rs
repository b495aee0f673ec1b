//! Decides when a real fleet counts as settled: nothing new has happened for a while, and no first Helm attempt is
//! under way.
//!
//! Sveltos retries failing work for ever, so a change that has already happened in this step is not new.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::api::ReleaseKey;
use fleet_twin_model::event::{Change, ClusterId, ClusterRef, Event, HelmAction};
use fleet_twin_model::{Digest, Duration, Name, Time};

/// A write that succeeds this often in one step is being undone by something.
const FLAPPING_WRITES: u32 = 10;

type ClusterRelease = (ClusterId, ReleaseKey);

/// What has happened in a real fleet during the current step.
pub(super) struct Activity {
    quiet_period: Duration,
    last_new_change: Time,
    /// How often each change has happened, by its fingerprint.
    occurrences: BTreeMap<Digest, u32>,
    /// The chart version that Helm is working on, for each pending release.
    pending: BTreeMap<ClusterRelease, Name>,
    /// The chart versions that have failed, so that another attempt at one is a retry.
    failed: BTreeSet<(ClusterRelease, Name)>,
    flapping: Option<ClusterRef>,
}

impl Activity {
    pub fn new(quiet_period: Duration) -> Self {
        Self {
            quiet_period,
            last_new_change: Time::ZERO,
            occurrences: BTreeMap::new(),
            pending: BTreeMap::new(),
            failed: BTreeSet::new(),
            flapping: None,
        }
    }

    /// Forgets everything but the Helm operations that are still under way.
    pub fn begin_step(&mut self, now: Time) {
        self.last_new_change = now;
        self.occurrences.clear();
        self.failed.clear();
        self.flapping = None;
    }

    /// Restarts the quiet period, because a watch is behind and may have missed something.
    pub fn assume_busy(&mut self, now: Time) {
        self.last_new_change = now;
    }

    pub fn record(&mut self, event: &Event) {
        let cluster = event
            .cluster
            .as_ref()
            .map_or(ClusterId::MANAGEMENT, |cluster| cluster.id);
        self.track_helm(cluster, &event.change);
        let Some(fingerprint) = fingerprint(&event.change) else {
            return;
        };
        let occurrences = self
            .occurrences
            .entry(Digest::of(&(cluster, fingerprint)))
            .or_default();
        *occurrences += 1;
        let is_write = is_successful_write(&event.change);
        if *occurrences == 1 || is_write {
            self.last_new_change = event.t;
        }
        if is_write && *occurrences >= FLAPPING_WRITES {
            self.flapping.clone_from(&event.cluster);
        }
    }

    fn track_helm(&mut self, cluster: ClusterId, change: &Change) {
        match change {
            Change::Release {
                release,
                newest: Some(newest),
            } if newest.status.is_pending() => {
                self.pending
                    .insert((cluster, release.clone()), newest.version.clone());
            }
            Change::Release { release, .. } => {
                self.pending.remove(&(cluster, release.clone()));
            }
            Change::Helm {
                release,
                version,
                ok: false,
                ..
            } => {
                self.failed
                    .insert(((cluster, release.clone()), version.clone()));
            }
            _ => {}
        }
    }

    /// When the fleet was last seen doing new work. That is `now` while a first Helm attempt is under way.
    pub fn last_busy(&self, now: Time) -> Time {
        let only_retries = self
            .pending
            .iter()
            .all(|(release, version)| self.failed.contains(&(release.clone(), version.clone())));
        if only_retries {
            self.last_new_change
        } else {
            now
        }
    }

    pub fn is_settled(&self, now: Time) -> bool {
        now >= self.last_busy(now) + self.quiet_period
    }

    pub fn flapping(&self) -> Option<&ClusterRef> {
        self.flapping.as_ref()
    }
}

fn is_successful_write(change: &Change) -> bool {
    matches!(
        change,
        Change::Object { .. }
            | Change::Helm {
                action: HelmAction::Install | HelmAction::Upgrade,
                ok: true,
                ..
            }
    )
}

/// A digest that a change shares with its repeat by a retry. A change that says nothing of Sveltos's work has none.
fn fingerprint(change: &Change) -> Option<Digest> {
    let content = match change {
        Change::Summary {
            profile,
            feature,
            status,
            message,
            ..
        } => Digest::of(&(profile, feature, status, message.is_empty())),
        Change::Profile { profile, .. }
        | Change::ProfileDeleted { profile }
        | Change::Slot { profile, .. }
        | Change::SummaryCreated { profile, .. }
        | Change::Spec { profile, .. }
        | Change::SummaryDeleting { profile }
        | Change::SummaryDeleted { profile } => Digest::of(profile),
        Change::Waiting {
            profile, reason, ..
        } => Digest::of(&(profile, reason)),
        Change::Cluster {
            labels,
            ready,
            paused,
        } => Digest::of(&(labels, ready, paused)),
        Change::Helm {
            release,
            action,
            version,
            ok,
        } => Digest::of(&(release, action, version, ok)),
        Change::Release { release, newest } => Digest::of(&(
            release,
            newest
                .as_ref()
                .map(|revision| (&revision.version, revision.status)),
        )),
        Change::Object { action, key } => Digest::of(&(action, key)),
        // A CronJob makes pods for ever.
        Change::Pod(pod) if pod.of.kind != "Job" => {
            Digest::of(&(&pod.of, pod.status, pod.pod_counts_digest))
        }
        Change::Node { name, ready } => Digest::of(&(name, ready)),
        _ => return None,
    };
    Some(Digest::of(&(std::mem::discriminant(change), content)))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use fleet_twin_model::event::{ReleaseStatus, Revision};

    use super::*;

    fn at(seconds: u64) -> Time {
        Time::ZERO + Duration::seconds(seconds)
    }

    fn record_at(activity: &mut Activity, seconds: u64, change: Change) {
        activity.record(&Event {
            t: at(seconds),
            cluster: Some(ClusterRef::management()),
            change,
        });
    }

    fn upgrade(ok: bool) -> Change {
        Change::Helm {
            release: ReleaseKey::new("a", "b"),
            action: HelmAction::Upgrade,
            version: "2".into(),
            ok,
        }
    }

    fn pending() -> Change {
        let newest = Revision {
            chart: "b".into(),
            version: "2".into(),
            revision: 2,
            status: ReleaseStatus::PendingUpgrade,
            values: Arc::default(),
            defaults: None,
            modelled: false,
            unseen: None,
        };
        Change::Release {
            release: ReleaseKey::new("a", "b"),
            newest: Some(Arc::new(newest)),
        }
    }

    #[test]
    fn a_first_attempt_is_waited_for_and_its_retries_are_not() {
        let mut activity = Activity::new(Duration::seconds(45));
        record_at(&mut activity, 1, pending());
        assert!(!activity.is_settled(at(299)));
        record_at(&mut activity, 300, upgrade(false));
        record_at(&mut activity, 310, pending());
        record_at(&mut activity, 320, upgrade(false));
        assert_eq!(
            [344, 345].map(|seconds| activity.is_settled(at(seconds))),
            [false, true]
        );
    }

    #[test]
    fn an_upgrade_that_keeps_succeeding_flaps_and_never_settles() {
        let mut activity = Activity::new(Duration::seconds(45));
        for round in 1..=u64::from(FLAPPING_WRITES) {
            assert!(!activity.is_settled(at(round * 30)) && activity.flapping().is_none());
            record_at(&mut activity, round * 30, upgrade(true));
        }
        assert!(activity.flapping().is_some());
    }
}
