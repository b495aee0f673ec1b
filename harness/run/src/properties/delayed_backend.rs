//! A backend that holds each result back for a while, so that results arrive late and out of order.

use std::collections::BTreeMap;
use std::path::PathBuf;

use fleet_twin_model::api::SourceRef;
use fleet_twin_model::backend::{Backend, Edit, Report};
use fleet_twin_model::event::{ClusterId, ClusterRef};
use fleet_twin_model::job::{Job, JobResult, Operation};
use fleet_twin_model::{ClusterTopology, Digest, DrawPurpose, Duration, Seed, Time};
use fleet_twin_sim::Sim;

pub struct DelayedBackend {
    inner: Sim,
    now: Time,
    held: BTreeMap<(Time, u64), Report>,
    results: u64,
}

impl DelayedBackend {
    pub fn new(inner: Sim) -> Self {
        Self {
            inner,
            now: Time::ZERO,
            held: BTreeMap::new(),
            results: 0,
        }
    }
}

impl Backend for DelayedBackend {
    fn provision(&mut self, now: Time, cluster: &ClusterRef, shape: ClusterTopology) {
        self.inner.provision(now, cluster, shape);
    }

    fn preload(&mut self, now: Time, cluster: ClusterId, operation: Operation) -> JobResult {
        self.inner.preload(now, cluster, operation)
    }

    fn start(&mut self, now: Time, job: Job) {
        self.inner.start(now, job);
    }

    /// Results that are held back still arrive, after the engine has restarted.
    fn abandon_jobs(&mut self) {
        self.inner.abandon_jobs();
    }

    fn edit(&mut self, now: Time, cluster: ClusterId, edit: Edit<'_>) -> Result<(), String> {
        self.inner.edit(now, cluster, edit)
    }

    fn map_source(&mut self, source: SourceRef, path: PathBuf) {
        self.inner.map_source(source, path);
    }

    fn next_deadline(&mut self) -> Option<Time> {
        let first_held = self.held.keys().next().map(|(due, _)| *due);
        Time::earlier(first_held, self.inner.next_deadline())
    }

    fn advance(&mut self, now: Time) {
        self.now = now;
        self.inner.advance(now);
    }

    fn take_reports(&mut self, reports: &mut Vec<Report>) {
        self.inner.take_reports(reports);
        for result in reports.extract_if(.., |report| matches!(report, Report::Finished(..))) {
            self.results += 1;
            let delay = Seed(7).between(
                DrawPurpose::Operation,
                Digest::default(),
                self.results,
                (Duration::millis(1), Duration::seconds(6)),
            );
            self.held.insert((self.now + delay, self.results), result);
        }
        reports.extend(
            self.held
                .extract_if(..=(self.now, u64::MAX), |_, _| true)
                .map(|(_, report)| report),
        );
    }
}
