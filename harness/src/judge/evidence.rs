//! The last few events of each cluster, kept to show what led to a failure.

use std::collections::VecDeque;

use fleet_twin_engine::event::{Change, ClusterId, Event};
use fleet_twin_engine::pod::{PodChange, PodStatus};

use super::{checks, limits};
use crate::scenario::Scenario;

/// Of each sort, so that a burst of pod events cannot push out the decision that caused it.
const KEPT: usize = 8;

pub(super) struct Evidence {
    /// How many of the two sorts any check could show.
    sorts: usize,
    /// By cluster: what Sveltos and users did, and what pods and nodes did. Each has its place in the timeline.
    recent: Vec<[VecDeque<(u64, Event)>; 2]>,
    recorded: u64,
}

impl Evidence {
    pub fn new(scenario: &Scenario) -> Self {
        let checks = || scenario.steps.iter().flat_map(|step| step.action.checks());
        let about_pods = checks().any(|check| checks::is_about_pods(&check.item))
            || scenario.invariants.iter().any(|invariant| limits::is_about_pods(&invariant.item));
        Self { sorts: if about_pods { 2 } else { 1 }, recent: Vec::new(), recorded: 0 }
    }

    #[inline]
    pub fn record(&mut self, event: &Event) {
        let is_managed = || event.cluster.as_ref().is_some_and(|it| it.id != ClusterId::MANAGEMENT);
        match &event.change {
            Change::Pod(pod) => self.record_pod(event, pod),
            Change::Node { .. } | Change::Network { .. } => self.keep(1, event),
            Change::Resource { by_hand: true, .. } if is_managed() => self.keep(0, event),
            Change::Resource { .. }
            | Change::Release { .. }
            | Change::Workload { .. }
            | Change::Slot { .. } => {}
            Change::Owner { .. } | Change::Settled { .. } | Change::Note { .. } => {}
            Change::Waiting { reason, .. } if reason.is_empty() => {}
            _ => self.keep(0, event),
        }
    }

    #[inline]
    pub fn record_pod(&mut self, event: &Event, pod: &PodChange) {
        use PodStatus::{CrashLoopBackOff, Pending, Terminating};
        if self.sorts > 1 && (pod.ready || matches!(pod.status, Pending | Terminating | CrashLoopBackOff)) {
            self.keep(1, event);
        }
    }

    fn keep(&mut self, sort: usize, event: &Event) {
        let Some(cluster) = event.cluster.as_ref().filter(|_| sort < self.sorts) else { return };
        if self.recent.len() <= cluster.id.index() {
            self.recent.resize_with(cluster.id.index() + 1, Default::default);
        }
        let recent = &mut self.recent[cluster.id.index()][sort];
        if recent.len() == KEPT {
            recent.pop_front();
        }
        self.recorded += 1;
        recent.push_back((self.recorded, event.clone()));
    }

    /// Oldest first.
    pub fn about(&self, cluster: ClusterId, with_pods: bool) -> Vec<Event> {
        let sorts =
            self.recent.get(cluster.index()).into_iter().flatten().take(if with_pods { 2 } else { 1 });
        let mut events: Vec<_> = sorts.flatten().collect();
        events.sort_by_key(|(place, _)| *place);
        events.into_iter().map(|(_, event)| event.clone()).collect()
    }
}
