//! The last few events of each cluster, kept to show what led to a failure.
//!
//! Events are written all the time and seldom read. So they are appended to one shared log, which is compacted now and
//! then: a list per cluster would cost a cache miss on every event.

use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::Time;
use fleet_twin_model::event::{Change, ClusterId, ClusterRef, Event};
use fleet_twin_model::pod::{PodChange, PodStatus};

use super::{checks, limits};

/// How many events of each class are kept per cluster. Classes are counted apart, so that a burst of pod events cannot
/// push out the decision that caused it.
const KEPT_PER_CLASS: u32 = 8;
/// The spare capacity that a compaction leaves at least.
const MIN_SPARE_CAPACITY: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum EventClass {
    /// Actions of Sveltos and of users.
    Decisions,
    /// Changes of pods and nodes.
    Churn,
}

struct Entry {
    t: Time,
    cluster: ClusterId,
    class: EventClass,
    change: Change,
}

pub(super) struct Evidence {
    /// The most detailed class that any check of the scenario could show.
    wanted: EventClass,
    log: Vec<Entry>,
    /// One more than the greatest id in the log.
    clusters: usize,
}

impl Evidence {
    pub fn new(scenario: &Scenario) -> Self {
        let step_checks = scenario.steps.iter().flat_map(|step| step.action.checks());
        let invariant_classes = scenario
            .invariants
            .iter()
            .map(|invariant| limits::evidence_class(&invariant.item));
        let wanted = step_checks
            .map(|check| checks::evidence_class(&check.item))
            .chain(invariant_classes)
            .max();
        Self {
            wanted: wanted.unwrap_or(EventClass::Decisions),
            log: Vec::new(),
            clusters: 0,
        }
    }

    #[inline]
    pub fn record(&mut self, event: &Event) {
        let is_managed = || {
            event
                .cluster
                .as_ref()
                .is_some_and(|cluster| cluster.id != ClusterId::MANAGEMENT)
        };
        match &event.change {
            Change::Pod(pod) => self.record_pod(event, pod),
            Change::Node { .. } | Change::Network { .. } => self.keep(EventClass::Churn, event),
            Change::Resource { by_hand: true, .. } if is_managed() => {
                self.keep(EventClass::Decisions, event)
            }
            Change::Resource { .. }
            | Change::Release { .. }
            | Change::Workload { .. }
            | Change::Slot { .. } => {}
            Change::Owner { .. } | Change::Settled { .. } | Change::Note { .. } => {}
            Change::Waiting { reason, .. } if reason.is_empty() => {}
            _ => self.keep(EventClass::Decisions, event),
        }
    }

    #[inline]
    pub fn record_pod(&mut self, event: &Event, pod: &PodChange) {
        use PodStatus::{CrashLoopBackOff, Pending, Terminating};
        if self.wanted == EventClass::Churn
            && (pod.ready || matches!(pod.status, Pending | Terminating | CrashLoopBackOff))
        {
            self.keep(EventClass::Churn, event);
        }
    }

    fn keep(&mut self, class: EventClass, event: &Event) {
        if class > self.wanted {
            return;
        }
        let Some(cluster) = &event.cluster else {
            return;
        };
        if self.log.len() == self.log.capacity() {
            self.compact();
        }
        self.clusters = self.clusters.max(cluster.id.index() + 1);
        self.log.push(Entry {
            t: event.t,
            cluster: cluster.id,
            class,
            change: event.change.clone(),
        });
    }

    /// Drops what can no longer be shown, and leaves room for at least a third as much as stays.
    #[cold]
    fn compact(&mut self) {
        let mut counts = vec![[0; 2]; self.clusters];
        for entry in &self.log {
            counts[entry.cluster.index()][entry.class as usize] += 1;
        }
        self.log
            .retain(|entry| is_recent(&mut counts[entry.cluster.index()][entry.class as usize]));
        // Room for all that the fleet will keep, so that the log seldom moves.
        let full = self.clusters * KEPT_PER_CLASS as usize * (self.wanted as usize + 1);
        if self.log.capacity() < full + full / 3 + MIN_SPARE_CAPACITY {
            self.log
                .reserve_exact(full + full / 2 + MIN_SPARE_CAPACITY - self.log.len());
        }
    }

    /// The cluster's recent events of the classes up to and including `up_to`, oldest first.
    pub fn recent_events(&self, cluster: &ClusterRef, up_to: EventClass) -> Vec<Event> {
        let own = self
            .log
            .iter()
            .filter(|entry| entry.cluster == cluster.id && entry.class <= up_to);
        let mut counts = [0; 2];
        for entry in own.clone() {
            counts[entry.class as usize] += 1;
        }
        let recent = own.filter(|entry| is_recent(&mut counts[entry.class as usize]));
        recent
            .map(|entry| Event {
                t: entry.t,
                cluster: Some(cluster.clone()),
                change: entry.change.clone(),
            })
            .collect()
    }
}

/// Counts off one of the entries that are `left`, and says whether it is among the last.
fn is_recent(left: &mut u32) -> bool {
    *left -= 1;
    *left < KEPT_PER_CLASS
}

#[cfg(test)]
mod tests {
    use fleet_twin_model::Duration;

    use super::*;

    #[test]
    fn the_last_events_of_each_sort_outlast_any_number_of_others() {
        let mut evidence = Evidence {
            wanted: EventClass::Churn,
            log: Vec::new(),
            clusters: 0,
        };
        let cluster = |id| ClusterRef {
            id: ClusterId(id),
            name: "edge".into(),
        };
        for millis in 0..10_000 {
            let change = match millis {
                ..20 => Change::ClusterDeleted,
                _ => Change::Node {
                    name: "node-1".into(),
                    ready: true,
                },
            };
            let cluster = Some(cluster(1 + millis % 2));
            evidence.record(&Event {
                t: Time::ZERO + Duration::millis(millis.into()),
                cluster,
                change,
            });
        }
        let times = |up_to| {
            evidence
                .recent_events(&cluster(1), up_to)
                .iter()
                .map(|event| event.t.as_millis())
                .collect::<Vec<_>>()
        };
        let decisions = (4..20).step_by(2);
        let churn = (9984..10_000).step_by(2);
        assert_eq!(
            times(EventClass::Decisions),
            decisions.clone().collect::<Vec<_>>()
        );
        assert_eq!(
            times(EventClass::Churn),
            decisions.chain(churn).collect::<Vec<_>>()
        );
        assert!(evidence.log.len() < 2 * MIN_SPARE_CAPACITY);
    }
}
