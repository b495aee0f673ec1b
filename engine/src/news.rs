//! Telling a retry that may now succeed from one that cannot, so that a blocked fleet falls quiet.
//!
//! A cluster's *news* counts the changes that could make a failing job end otherwise. A job that
//! failed twice alike, with no news since its second attempt began, is parked until there is some.
//! What a retry itself does over and over (upgrade, time out, roll back) is news only the first time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use fleet_twin_model::api::Feature;
use fleet_twin_model::event::{Change, ClusterId};
use fleet_twin_model::{Digest, Duration, Time};

use crate::state::{State, SummaryId};

/// A cluster is flapping once each of its summaries could have run this many fruitful jobs.
const JOBS_PER_SUMMARY: usize = 40;
/// So many repeats of a failure, each with news, count as one fruitful job.
pub(crate) const REPEATS_PER_JOB: usize = 20;

/// How long a check that reads the clock is retried before the fleet counts as blocked on it.
const PATIENCE: Duration = Duration::seconds(3600);

#[derive(Default)]
pub(crate) struct ClusterNews {
    pub count: u64,
    pub workload_writes: u64,
    /// Whether any job has failed here. Until one has, observations do not matter.
    pub has_failures: bool,
    /// Parked summaries whose polls read other summaries or the news.
    pub listeners: Vec<SummaryId>,
    seen: BTreeSet<Digest>,
    /// The budget period, and what has been spent in it.
    spent: (u64, usize),
}

#[derive(Default)]
pub(crate) struct FleetNews {
    /// Clusters with a failing job that also works on the management cluster.
    pub local_retries: BTreeSet<ClusterId>,
    /// Idle retries that replace pods on every attempt. Parking them for good would hide that churn,
    /// so they go on whenever time passes for another reason.
    pub background: BinaryHeap<Reverse<(Time, SummaryId, Feature)>>,
    /// Up to when time passes anyway.
    pub horizon: Time,
    pub flapping: Option<ClusterId>,
    /// Whether a job has failed on any cluster.
    pub has_failures: bool,
    budget_period: u64,
    waiting_for_time: BTreeMap<(SummaryId, Feature), Time>,
}

impl State {
    /// Records a change that no retry makes by itself.
    pub fn news(&mut self, cluster: ClusterId) {
        self.clusters[cluster].memory.news.seen.clear();
        self.count_news(cluster);
    }

    /// Records a change that a retry may make again and again.
    pub fn news_once(&mut self, cluster: ClusterId, fingerprint: impl FnOnce(&Self) -> Digest) {
        let fingerprint = self.clusters[cluster]
            .memory
            .news
            .has_failures
            .then(|| fingerprint(self));
        if fingerprint.is_none_or(|it| self.clusters[cluster].memory.news.seen.insert(it)) {
            self.count_news(cluster);
        }
    }

    fn count_news(&mut self, cluster: ClusterId) {
        self.clusters[cluster].memory.news.count += 1;
        self.memory.news.horizon = self.memory.news.horizon.max(self.now);
        self.wake_listeners(cluster);
    }

    pub fn wake_listeners(&mut self, cluster: ClusterId) {
        for summary in std::mem::take(&mut self.clusters[cluster].memory.news.listeners) {
            self.wake_summary(summary);
        }
    }

    pub fn management_changed(&mut self) {
        for cluster in std::mem::take(&mut self.memory.news.local_retries) {
            self.news(cluster);
        }
    }

    /// Takes note of something that a backend saw in a cluster.
    pub fn observe(&mut self, cluster: ClusterId, change: &Change) {
        self.controllers_observe(cluster, change);
        if let Change::Resource {
            key,
            object,
            by_hand,
        } = change
        {
            self.detect_drift(cluster, key, object.as_ref(), *by_hand);
        }
        if self.clusters[cluster].memory.news.has_failures {
            self.look_for_news(cluster, change);
        }
    }

    #[inline(never)]
    fn look_for_news(&mut self, cluster: ClusterId, change: &Change) {
        let news = &mut self.clusters[cluster].memory.news;
        let fingerprint = match change {
            Change::Fault { .. } | Change::Node { .. } | Change::Resource { by_hand: true, .. } => {
                return self.news(cluster);
            }
            Change::Resource { key, object, .. } => Digest::of(&(
                key,
                object
                    .as_ref()
                    .map(|object| (object.manifest.digest(), &object.stamp)),
            )),
            Change::Release { release, newest } => Digest::of(&(
                release,
                newest
                    .as_ref()
                    .map(|new| (&new.version, new.status, new.values.digest())),
            )),
            Change::Pod(pod) => Digest::of(&(&pod.of, pod.status, pod.census)),
            Change::Workload { .. } => return news.workload_writes += 1,
            _ => return,
        };
        self.news_once(cluster, |_| fingerprint);
    }

    /// A job of this feature failed in a way that the mere passing of time may cure. For an hour from
    /// the first such failure its retries are not parked; after that they run in the background.
    pub fn time_may_be_news(&mut self, id: SummaryId, feature: Feature) {
        let cluster = self.summaries[id].cluster;
        let since = *self
            .memory
            .news
            .waiting_for_time
            .entry((id, feature))
            .or_insert(self.now);
        if self.now - since < PATIENCE {
            self.clusters[cluster].memory.news.count += 1;
            self.wake_listeners(cluster);
        } else {
            self.memory
                .news
                .background
                .push(Reverse((self.now + PATIENCE, id, feature)));
        }
    }

    /// Counts a job against the cluster's budget, as so many repeats.
    pub fn spend_budget(&mut self, cluster: ClusterId, repeats: usize) {
        let slot = &mut self.clusters[cluster];
        let (period, count) = &mut slot.memory.news.spent;
        *count = if *period == self.memory.news.budget_period {
            *count + repeats
        } else {
            repeats
        };
        *period = self.memory.news.budget_period;
        if *count > REPEATS_PER_JOB * JOBS_PER_SUMMARY * (slot.summaries.len() + 1) {
            self.declare_flapping(cluster);
        }
    }

    pub fn renew_budget(&mut self) {
        self.memory.news.budget_period += 1;
        self.memory.news.flapping = None;
        self.forget_trails();
    }

    #[inline]
    pub fn has_background_retries(&self) -> bool {
        !self.memory.news.background.is_empty() || self.next_recurring_probe(Time::NEVER).is_some()
    }

    /// When the next background retry or recurring probe runs, if time gets that far.
    pub fn next_background_retry(&self) -> Option<Time> {
        let next_timer = self.timers.peek().map_or(self.now, |(at, _)| at);
        let probe = self.next_recurring_probe(self.memory.news.horizon.max(next_timer));
        Time::earlier(self.next_idle_retry(), probe)
    }

    fn next_idle_retry(&self) -> Option<Time> {
        let Reverse((due, ..)) = self.memory.news.background.peek()?;
        (*due <= self.memory.news.horizon).then_some(*due)
    }

    pub fn resume_background_retries(&mut self) {
        self.resume_recurring_probes();
        while self.next_idle_retry().is_some_and(|due| due <= self.now) {
            let Some(Reverse((_, id, feature))) = self.memory.news.background.pop() else {
                break;
            };
            if let Some(summary) = self.summaries.get_mut(id) {
                summary.work_mut(feature).expire_parking();
                self.wake_summary(id);
            }
        }
    }
}
