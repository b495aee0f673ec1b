//! When a real fleet counts as settled: nothing new has happened for a while, and no first attempt is under way.
//!
//! Failing work is retried for ever, so what has already happened in this step is not new.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::api::ReleaseKey;
use fleet_twin_model::event::{Change, ClusterId, ClusterRef, Event, HelmAction};
use fleet_twin_model::{Digest, Duration, Name, Time};

/// The same write, succeeding this often in one step, is being undone by something.
const FLAPS: u32 = 10;

pub(super) struct Quiet {
    period: Duration,
    since: Time,
    seen: BTreeMap<Digest, u32>,
    /// The version that Helm is at work on, for each release.
    pending: BTreeMap<(ClusterId, ReleaseKey), Name>,
    failed: BTreeSet<((ClusterId, ReleaseKey), Name)>,
    flapping: Option<ClusterRef>,
}

impl Quiet {
    pub fn new(period: Duration) -> Self {
        let (since, seen, pending, failed, flapping) = Default::default();
        Self {
            period,
            since,
            seen,
            pending,
            failed,
            flapping,
        }
    }

    /// A step begins.
    pub fn restart(&mut self, now: Time) {
        *self = Self {
            since: now,
            pending: std::mem::take(&mut self.pending),
            ..Self::new(self.period)
        };
    }

    /// Something may have been missed.
    pub fn disturb(&mut self, now: Time) {
        self.since = now;
    }

    pub fn record(&mut self, event: &Event) {
        let id = event
            .cluster
            .as_ref()
            .map_or(ClusterId::MANAGEMENT, |cluster| cluster.id);
        match &event.change {
            Change::Release { release, newest } => {
                match newest.as_ref().filter(|new| new.status.is_pending()) {
                    Some(newest) => {
                        _ = self
                            .pending
                            .insert((id, release.clone()), newest.version.clone())
                    }
                    None => _ = self.pending.remove(&(id, release.clone())),
                }
            }
            Change::Helm {
                release,
                version,
                ok: false,
                ..
            } => _ = self.failed.insert(((id, release.clone()), version.clone())),
            _ => {}
        }
        let Some(fingerprint) = fingerprint(&event.change) else {
            return;
        };
        let times = *self
            .seen
            .entry(Digest::of(&(id, fingerprint)))
            .and_modify(|times| *times += 1)
            .or_insert(1);
        let is_fruitful = matches!(
            event.change,
            Change::Object { .. }
                | Change::Helm {
                    action: HelmAction::Install | HelmAction::Upgrade,
                    ok: true,
                    ..
                }
        );
        if times == 1 || is_fruitful {
            self.since = event.t;
        }
        if is_fruitful && times >= FLAPS {
            self.flapping.clone_from(&event.cluster);
        }
    }

    /// When the fleet was last seen at new work.
    pub fn last_busy(&self, now: Time) -> Time {
        let is_retry = |(release, version): (&(ClusterId, ReleaseKey), &Name)| {
            self.failed.contains(&(release.clone(), version.clone()))
        };
        if self.pending.iter().all(is_retry) {
            self.since
        } else {
            now
        }
    }

    pub fn is_settled(&self, now: Time) -> bool {
        now >= self.last_busy(now) + self.period
    }

    pub fn flapping(&self) -> Option<&ClusterRef> {
        self.flapping.as_ref()
    }
}

/// Equal for a change and its repeat by a retry. None for a change that says nothing of Sveltos's work.
fn fingerprint(change: &Change) -> Option<Digest> {
    let what = match change {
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
        | Change::Leaving { profile }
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
            newest.as_ref().map(|new| (&new.version, new.status)),
        )),
        Change::Object { action, key } => Digest::of(&(action, key)),
        // A CronJob makes pods for ever.
        Change::Pod(pod) if pod.of.kind != "Job" => Digest::of(&(&pod.of, pod.status, pod.census)),
        Change::Node { name, ready } => Digest::of(&(name, ready)),
        _ => return None,
    };
    Some(Digest::of(&(std::mem::discriminant(change), what)))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use fleet_twin_model::event::{ReleaseStatus, Revision};

    use super::*;

    fn at(seconds: u64) -> Time {
        Time::ZERO + Duration::seconds(seconds)
    }

    fn see(quiet: &mut Quiet, seconds: u64, change: Change) {
        quiet.record(&Event {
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
        let (status, values) = (ReleaseStatus::PendingUpgrade, Arc::default());
        let newest = Revision {
            chart: "b".into(),
            version: "2".into(),
            revision: 2,
            status,
            values,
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
        let mut quiet = Quiet::new(Duration::seconds(45));
        see(&mut quiet, 1, pending());
        assert!(!quiet.is_settled(at(299)));
        see(&mut quiet, 300, upgrade(false));
        see(&mut quiet, 310, pending());
        see(&mut quiet, 320, upgrade(false));
        assert_eq!(
            [344, 345].map(|seconds| quiet.is_settled(at(seconds))),
            [false, true]
        );
    }

    #[test]
    fn an_upgrade_that_keeps_succeeding_flaps_and_never_settles() {
        let mut quiet = Quiet::new(Duration::seconds(45));
        for round in 1..=u64::from(FLAPS) {
            assert!(!quiet.is_settled(at(round * 30)) && quiet.flapping().is_none());
            see(&mut quiet, round * 30, upgrade(true));
        }
        assert!(quiet.flapping().is_some());
    }
}
