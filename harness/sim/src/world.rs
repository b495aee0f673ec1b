//! What all clusters share: the clock, the queue of wakes, the reports, and the objects that they hold alike.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_apiserver::Pool;
use fleet_twin_model::api::Manifest;
use fleet_twin_model::backend::{Report, Timings};
use fleet_twin_model::event::{Change, ClusterRef, Event};
use fleet_twin_model::job::{JobId, JobResult};
use fleet_twin_model::{Name, Seed, Time};
use fleet_twin_yaml::Origin;
use serde_json::json;

use crate::queue::{Queue, Wake};

/// Invariant: a wake is scheduled for a time later than now, so that each instant ends.
pub(crate) struct World {
    now: Time,
    seed: Seed,
    timings: Timings,
    is_preloading: bool,
    queue: Queue,
    reports: Vec<Report>,
    pool: Pool,
    namespaces: BTreeMap<Name, Arc<Manifest>>,
    node_names: Vec<Name>,
}

impl World {
    pub fn new(seed: Seed, timings: Timings) -> Self {
        Self {
            now: Time::ZERO,
            seed,
            timings,
            is_preloading: false,
            queue: Queue::default(),
            reports: Vec::new(),
            pool: Pool::default(),
            namespaces: BTreeMap::new(),
            node_names: Vec::new(),
        }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn set_time(&mut self, now: Time) {
        self.now = now;
    }

    pub fn seed(&self) -> Seed {
        self.seed
    }

    pub fn timings(&self) -> &Timings {
        &self.timings
    }

    /// While a cluster is preloaded, pods are ready as soon as they are created, and operations go unreported.
    pub fn is_preloading(&self) -> bool {
        self.is_preloading
    }

    pub fn set_preloading(&mut self, is_preloading: bool) {
        self.is_preloading = is_preloading;
    }

    #[inline]
    pub fn schedule(&mut self, at: Time, wake: Wake) {
        assert!(at > self.now, "a wake is scheduled for a later time");
        self.queue.push(at, wake);
    }

    pub fn next_wake(&self) -> Option<(Time, &Wake)> {
        self.queue.peek()
    }

    pub fn discard_next_wake(&mut self) {
        self.queue.take_first();
    }

    pub fn pop_due_wake(&mut self) -> Option<(Time, Wake)> {
        self.queue.pop(self.now)
    }

    pub fn drop_queued_jobs(&mut self) {
        self.queue.drop_jobs();
    }

    #[inline]
    pub fn emit(&mut self, cluster: &ClusterRef, change: Change) {
        self.reports.push(Report::Observed(Event {
            t: self.now,
            cluster: Some(cluster.clone()),
            change,
        }));
    }

    pub fn finish_job(&mut self, job: JobId, result: JobResult) {
        self.reports.push(Report::Finished(job, result));
    }

    /// Moves the new reports to the end of `reports`.
    pub fn take_reports(&mut self, reports: &mut Vec<Report>) {
        if reports.is_empty() {
            std::mem::swap(reports, &mut self.reports);
        } else {
            reports.append(&mut self.reports);
        }
    }

    pub fn pool(&mut self) -> &mut Pool {
        &mut self.pool
    }

    /// The manifest of a Namespace that is created on demand.
    pub fn namespace_manifest(&mut self, name: &str) -> &Arc<Manifest> {
        self.namespaces.entry(name.into()).or_insert_with(|| {
            let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            Manifest::generated(body, Origin::generated("a namespace created on demand"))
        })
    }

    /// Makes sure that there are names for a cluster of `count` nodes.
    pub fn name_nodes(&mut self, count: u16) {
        for index in self.node_names.len()..usize::from(count) {
            self.node_names.push(format!("node-{}", index + 1).into());
        }
    }

    pub fn node_name(&self, node: u16) -> &Name {
        &self.node_names[usize::from(node)]
    }
}
