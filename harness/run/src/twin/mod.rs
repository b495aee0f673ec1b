//! The twin as the Sveltos of a run: the loop between the engine and a backend.
//!
//! This is the hot path of the product. Nothing here allocates for an event or a job.

mod front_ends;
mod steering;
mod writes;

use std::sync::Arc;

use fleet_twin_charts::{Catalog, RenderCache};
use fleet_twin_engine::{Counters, Engine};
use fleet_twin_input::scenario::{Scenario, Step};
use fleet_twin_model::api::{Manifest, SecretVisibility};
use fleet_twin_model::backend::{Backend, Report as BackendReport};
use fleet_twin_model::event::{Change, ClusterId, ClusterRef, Event};
use fleet_twin_model::job::{Job, Reply};
use fleet_twin_model::{ClusterTopology, Diagnostic, InputCompleteness, Time};
use fleet_twin_sim::Sim;
use fleet_twin_timeline::Timeline;
use fleet_twin_timeline::report::Report;
use fleet_twin_timeline::view::Fleet;
use fleet_twin_yaml::Origin;
use serde_json::Value;

use crate::interpreter::edits::find_object;
use crate::sveltos::{ObjectName, SettleEnd, Wait};
use crate::{Run, RunError, Sveltos};

/// The engine, which holds the management cluster, with a backend for the managed clusters.
pub struct Twin {
    pub engine: Engine,
    backend: Box<dyn Backend>,
    front_ends: fleet_twin_frontends::Controllers,
    completeness: InputCompleteness,
    now: Time,
    /// The topology of the cluster that is being registered. It is the default at any other time.
    new_cluster_topology: ClusterTopology,
    buffers: Buffers,
}

/// These are empty between exchanges, and kept for their capacity.
#[derive(Default)]
struct Buffers {
    events: Vec<Event>,
    jobs: Vec<Job>,
    reports: Vec<BackendReport>,
}

/// The simulated clusters for a scenario.
pub(crate) fn simulation(scenario: &Scenario) -> Sim {
    simulation_reusing(scenario, &RenderCache::default())
}

fn simulation_reusing(scenario: &Scenario, renders: &RenderCache) -> Sim {
    let catalog = Catalog::new(&scenario.chart_inputs(), renders);
    Sim::new(scenario.settings.seed, scenario.timings, catalog)
}

impl<'a> Run<'a> {
    /// A run against simulated clusters.
    pub fn new(scenario: &'a Scenario) -> Self {
        Self::with_backend(scenario, Box::new(simulation(scenario)))
    }

    /// A simulated run that shares what charts and kustomizations render with other runs.
    pub fn with_render_cache(scenario: &'a Scenario, renders: &RenderCache) -> Self {
        Self::with_backend(scenario, Box::new(simulation_reusing(scenario, renders)))
    }

    /// A run against the clusters of `backend`.
    pub fn with_backend(scenario: &'a Scenario, backend: Box<dyn Backend>) -> Self {
        let twin = Twin {
            engine: Engine::new(scenario.settings),
            backend,
            front_ends: Default::default(),
            completeness: scenario.settings.completeness,
            now: Time::ZERO,
            new_cluster_topology: ClusterTopology::default(),
            buffers: Buffers::default(),
        };
        Self::with_sveltos(scenario, twin)
    }

    /// Registers clusters outside any step.
    pub fn register(
        &mut self,
        clusters: &[(Arc<Manifest>, ClusterTopology)],
    ) -> Result<(), Diagnostic> {
        self.sveltos.register_clusters(clusters, &mut self.timeline)
    }

    /// From now on, charts are read as the new state of a plan has them.
    pub fn begin_change(&mut self) {
        self.sveltos.backend.begin_change();
    }

    /// Lets the controllers and the clusters go on for one instant, but not past `until`.
    /// Returns false once the time is `until`.
    pub fn step_until(&mut self, until: Time) -> bool {
        let twin = &mut self.sveltos;
        twin.exchange(&mut self.timeline);
        let next = twin.next_deadline().filter(|next| *next < until);
        twin.advance(next.unwrap_or(until), &mut self.timeline);
        next.is_some()
    }

    /// How much work the engine has done.
    pub fn counters(&self) -> Counters {
        self.sveltos.engine.counters()
    }
}

impl Twin {
    /// Tells the engine whether time will pass even if the fleet settles, and restarts its count of flapping work.
    fn begin_wait(&mut self, wait: Wait) {
        let until = match wait {
            Wait::Elapse { end } => end,
            Wait::Settle { .. } | Wait::SettleFor { .. } => self.now,
        };
        self.engine.expect_time(until);
        self.engine.renew_budget();
    }

    /// When the engine or the backend next has something to do. There is no such time when the fleet is at rest.
    fn next_deadline(&mut self) -> Option<Time> {
        Time::earlier(self.engine.next_deadline(), self.backend.next_deadline())
    }

    /// Moves toward the `next` work, but not past `end`. Returns whether `end` is reached with nothing left to do
    /// by then.
    fn advance_toward(
        &mut self,
        next: Option<Time>,
        end: Option<Time>,
        timeline: &mut Timeline<'_>,
    ) -> bool {
        let due = next.filter(|next| end.is_none_or(|end| *next <= end));
        let until = due.or(end).unwrap_or(self.now);
        let reached = self.backend.wait(until);
        self.advance(reached, timeline);
        due.is_none() && reached >= until
    }

    /// Within one instant the clusters go first, and then the controllers.
    fn advance(&mut self, to: Time, timeline: &mut Timeline<'_>) {
        self.backend.advance(to);
        self.now = to;
        self.engine.set_time(to);
        self.exchange(timeline);
        self.engine.run_timers();
        if self.engine.has_output() {
            self.exchange(timeline);
        }
    }

    /// Passes on whatever the engine and the backend have for each other and for the timeline.
    fn exchange(&mut self, timeline: &mut Timeline<'_>) {
        self.drain_engine(timeline);
        let mut reports = std::mem::take(&mut self.buffers.reports);
        loop {
            let mut engine_had_output = false;
            self.backend.take_reports(&mut reports);
            for report in &mut reports {
                match report {
                    BackendReport::Observed(event) => {
                        self.engine.observe(event);
                        self.record(event, timeline);
                    }
                    BackendReport::Finished(job, result) => {
                        let result = std::mem::replace(result, Ok(Reply::Done));
                        self.engine.finish(*job, result);
                        engine_had_output |= self.drain_engine(timeline);
                    }
                }
            }
            reports.clear();
            engine_had_output |= self.drain_engine(timeline);
            // A backend has more to report only after the engine has given it something.
            if !engine_had_output {
                break;
            }
        }
        self.buffers.reports = reports;
    }

    /// Records the engine's events and starts its jobs. Returns whether it had any.
    #[inline]
    fn drain_engine(&mut self, timeline: &mut Timeline<'_>) -> bool {
        if !self.engine.has_output() {
            return false;
        }
        self.take_engine_output(timeline);
        true
    }

    #[inline(never)]
    fn take_engine_output(&mut self, timeline: &mut Timeline<'_>) {
        let mut events = std::mem::take(&mut self.buffers.events);
        self.engine.take_events(&mut events);
        for (index, event) in events.iter().enumerate() {
            timeline.fleet.prefetch_for_events(&events[index..]);
            if let Some(cluster) = &event.cluster
                && cluster.id != ClusterId::MANAGEMENT
                && timeline.fleet.cluster(cluster.id).is_none()
            {
                self.provision(cluster);
            }
            self.record(event, timeline);
        }
        events.clear();
        self.buffers.events = events;

        self.engine.take_jobs(&mut self.buffers.jobs);
        for job in self.buffers.jobs.drain(..) {
            self.backend.start(self.now, job);
        }
        if let Some(upcoming) = self.engine.take_upcoming() {
            self.backend.prefetch(upcoming);
            timeline.fleet.prefetch_for_jobs(upcoming);
        }
    }

    /// Has the backend create a cluster that the engine has just mentioned for the first time.
    fn provision(&mut self, cluster: &ClusterRef) {
        let topology = match self.engine.cluster(cluster.id) {
            Some(object) => self.new_cluster_topology.as_reported_by(&object),
            None => self.new_cluster_topology,
        };
        self.backend.provision(self.now, cluster, topology);
    }

    #[inline]
    fn record(&mut self, event: &Event, timeline: &mut Timeline<'_>) {
        self.front_ends.observe(event);
        timeline.record(event);
    }

    /// Records an event that comes from neither the engine nor the backend. Front ends do not see it.
    fn emit(&self, cluster: Option<ClusterRef>, change: Change, timeline: &mut Timeline<'_>) {
        timeline.record(&Event {
            t: self.now,
            cluster,
            change,
        });
    }
}

impl Sveltos for Twin {
    const WRITES_ARE_INSTANT: bool = true;

    #[inline]
    fn now(&self) -> Time {
        self.now
    }

    fn wall_clock(&self) -> Option<Time> {
        self.backend.wall_clock()
    }

    fn start(
        &mut self,
        clusters: &[(Arc<Manifest>, ClusterTopology)],
        manifests: &[Arc<Manifest>],
        timeline: &mut Timeline<'_>,
    ) -> Result<(), RunError> {
        self.register(clusters, timeline)?;
        self.load_initial_state(manifests, timeline)
            .map_err(RunError::Input)
    }

    fn begin_step(&mut self, _index: usize, wait: Option<Wait>, _timeline: &mut Timeline<'_>) {
        if let Some(wait) = wait {
            self.begin_wait(wait);
        }
    }

    fn register(
        &mut self,
        clusters: &[(Arc<Manifest>, ClusterTopology)],
        timeline: &mut Timeline<'_>,
    ) -> Result<(), RunError> {
        self.register_clusters(clusters, timeline)
            .map_err(RunError::Input)
    }

    fn apply(
        &mut self,
        cluster: ClusterId,
        manifests: &[Arc<Manifest>],
        timeline: &mut Timeline<'_>,
    ) -> Result<(), RunError> {
        let outcome = if cluster == ClusterId::MANAGEMENT {
            self.apply_to_management(manifests, timeline)
        } else {
            self.apply_to_managed(cluster, manifests)
        };
        outcome.map_err(RunError::Input)
    }

    fn patch(
        &mut self,
        cluster: ClusterId,
        object: &Arc<Manifest>,
        patch: &Value,
        origin: &Origin,
    ) -> Result<(), RunError> {
        self.patch_object(cluster, object, patch, origin)
            .map_err(RunError::Input)
    }

    fn patch_cluster(
        &mut self,
        cluster: &ClusterRef,
        patch: &Value,
        origin: &Origin,
    ) -> Result<(), RunError> {
        let Some(object) = self.engine.cluster(cluster.id) else {
            let problem = Diagnostic::at(origin, format!("cluster {} is deleted", cluster.name));
            return Err(RunError::Input(problem.help("register it again")));
        };
        self.patch(ClusterId::MANAGEMENT, &object, patch, object.origin())
    }

    fn delete(
        &mut self,
        cluster: ClusterId,
        object: &Arc<Manifest>,
        origin: &Origin,
        fleet: &Fleet,
    ) -> Result<(), RunError> {
        self.delete_object(cluster, object.key(), origin, fleet)
            .map_err(RunError::Input)
    }

    fn management_object(
        &self,
        name: ObjectName<'_>,
        origin: &Origin,
        fleet: &Fleet,
    ) -> Result<Arc<Manifest>, Diagnostic> {
        find_object(fleet, ClusterId::MANAGEMENT, name, origin)
    }

    fn simulate(&mut self, step: &Step, fleet: &Fleet) -> Result<(), Diagnostic> {
        self.simulate_step(step, fleet)
    }

    fn end_edit(&mut self, timeline: &mut Timeline<'_>) {
        self.exchange(timeline);
    }

    fn pass_time(&mut self, end: Time, timeline: &mut Timeline<'_>) -> Result<bool, RunError> {
        let next = self.next_deadline();
        Ok(self.advance_toward(next, Some(end), timeline))
    }

    #[inline]
    fn settle(
        &mut self,
        deadline: Option<Time>,
        timeline: &mut Timeline<'_>,
    ) -> Result<Option<SettleEnd>, RunError> {
        let next = self.next_deadline();
        if let Some(cluster) = self.engine.flapping() {
            return Ok(Some(SettleEnd::Flapping(cluster)));
        }
        if next.is_none() {
            return Ok(Some(SettleEnd::AtRest));
        }
        let is_overdue = self.advance_toward(next, deadline, timeline);
        Ok(is_overdue.then_some(SettleEnd::TimedOut))
    }

    fn finish(&mut self, timeline: &mut Timeline<'_>) -> Result<(), RunError> {
        self.backend.conclude();
        self.exchange(timeline);
        Ok(())
    }

    #[inline]
    fn end_move(&mut self, timeline: &mut Timeline<'_>) -> Result<(), RunError> {
        self.reconcile_front_ends(false, timeline)
            .map_err(RunError::Input)
    }

    #[inline]
    fn failure(&mut self) -> Option<Diagnostic> {
        self.backend.failure()
    }

    fn export(&self, _fleet: &Fleet, secrets: SecretVisibility, visit: &mut dyn FnMut(Value)) {
        self.engine.export(secrets, visit);
    }

    fn qualify_report(&self, report: Report) -> Report {
        if self.wall_clock().is_some() {
            report.measured()
        } else {
            report
        }
    }
}
