//! The last few events of each cluster, kept to show what led to a failure.
//!
//! They are written all the time and seldom read. So they go to the end of one log, which is thinned out now and
//! then: a list for each cluster would make every event wait for memory.

use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::Time;
use fleet_twin_model::event::{Change, ClusterId, ClusterRef, Event};
use fleet_twin_model::pod::{PodChange, PodStatus};

use super::{checks, limits};

/// Of each sort, so that a burst of pod events cannot push out the decision that caused it.
const KEPT: u32 = 8;
/// The least room that a thinning leaves.
const LEAST_ROOM: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sort {
    /// What Sveltos and users did.
    Decisions,
    /// What pods and nodes did.
    Churn,
}

struct Entry {
    t: Time,
    cluster: ClusterId,
    sort: Sort,
    change: Change,
}

pub(super) struct Evidence {
    /// The last sort that any check could show.
    wanted: Sort,
    log: Vec<Entry>,
    /// One more than the greatest id in the log.
    clusters: usize,
}

impl Evidence {
    pub fn new(scenario: &Scenario) -> Self {
        let of_steps = scenario.steps.iter().flat_map(|step| step.action.checks());
        let of_invariants = scenario
            .invariants
            .iter()
            .map(|invariant| limits::shows(&invariant.item));
        let wanted = of_steps
            .map(|check| checks::shows(&check.item))
            .chain(of_invariants)
            .max();
        Self {
            wanted: wanted.unwrap_or(Sort::Decisions),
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
                .is_some_and(|it| it.id != ClusterId::MANAGEMENT)
        };
        match &event.change {
            Change::Pod(pod) => self.record_pod(event, pod),
            Change::Node { .. } | Change::Network { .. } => self.keep(Sort::Churn, event),
            Change::Resource { by_hand: true, .. } if is_managed() => {
                self.keep(Sort::Decisions, event)
            }
            Change::Resource { .. }
            | Change::Release { .. }
            | Change::Workload { .. }
            | Change::Slot { .. } => {}
            Change::Owner { .. } | Change::Settled { .. } | Change::Note { .. } => {}
            Change::Waiting { reason, .. } if reason.is_empty() => {}
            _ => self.keep(Sort::Decisions, event),
        }
    }

    #[inline]
    pub fn record_pod(&mut self, event: &Event, pod: &PodChange) {
        use PodStatus::{CrashLoopBackOff, Pending, Terminating};
        if self.wanted == Sort::Churn
            && (pod.ready || matches!(pod.status, Pending | Terminating | CrashLoopBackOff))
        {
            self.keep(Sort::Churn, event);
        }
    }

    fn keep(&mut self, sort: Sort, event: &Event) {
        let Some(cluster) = event.cluster.as_ref().filter(|_| sort <= self.wanted) else {
            return;
        };
        if self.log.len() == self.log.capacity() {
            self.thin_out();
        }
        self.clusters = self.clusters.max(cluster.id.index() + 1);
        self.log.push(Entry {
            t: event.t,
            cluster: cluster.id,
            sort,
            change: event.change.clone(),
        });
    }

    /// Drops what can no longer be shown, and leaves room for at least a third as much as stays.
    #[cold]
    fn thin_out(&mut self) {
        let mut counts = vec![[0; 2]; self.clusters];
        self.log
            .iter()
            .for_each(|entry| counts[entry.cluster.index()][entry.sort as usize] += 1);
        self.log
            .retain(|entry| is_recent(&mut counts[entry.cluster.index()][entry.sort as usize]));
        // Room for all that the fleet will keep, so that the log seldom moves.
        let full = self.clusters * KEPT as usize * (self.wanted as usize + 1);
        if self.log.capacity() < full + full / 3 + LEAST_ROOM {
            self.log
                .reserve_exact(full + full / 2 + LEAST_ROOM - self.log.len());
        }
    }

    /// Those of the sorts up to `last`, oldest first.
    pub fn about(&self, cluster: &ClusterRef, last: Sort) -> Vec<Event> {
        let own = self
            .log
            .iter()
            .filter(|entry| entry.cluster == cluster.id && entry.sort <= last);
        let mut counts = [0; 2];
        own.clone()
            .for_each(|entry| counts[entry.sort as usize] += 1);
        let recent = own.filter(|entry| is_recent(&mut counts[entry.sort as usize]));
        recent
            .map(|it| Event {
                t: it.t,
                cluster: Some(cluster.clone()),
                change: it.change.clone(),
            })
            .collect()
    }
}

/// Counts off one of the entries that are `left`, and says whether it is among the last.
fn is_recent(left: &mut u32) -> bool {
    *left -= 1;
    *left < KEPT
}

#[cfg(test)]
mod tests {
    use fleet_twin_model::Duration;

    use super::*;

    #[test]
    fn the_last_events_of_each_sort_outlast_any_number_of_others() {
        let mut evidence = Evidence {
            wanted: Sort::Churn,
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
        let times = |last| {
            evidence
                .about(&cluster(1), last)
                .iter()
                .map(|it| it.t.as_millis())
                .collect::<Vec<_>>()
        };
        let (decisions, churn) = ((4..20).step_by(2), (9984..10_000).step_by(2));
        assert_eq!(
            times(Sort::Decisions),
            decisions.clone().collect::<Vec<_>>()
        );
        assert_eq!(
            times(Sort::Churn),
            decisions.chain(churn).collect::<Vec<_>>()
        );
        assert!(evidence.log.len() < 2 * LEAST_ROOM);
    }
}
