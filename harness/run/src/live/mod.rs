//! A real Sveltos as the Sveltos of a run.
//!
//! The engine has no part in such a run. Steps are written to a [`LiveFleet`], and what its watches see becomes the
//! timeline, which is judged like any other.

mod activity;
mod footprint;

use std::sync::Arc;

use fleet_twin_input::scenario::Step;
use fleet_twin_model::api::{ClusterType, Manifest, SecretVisibility, kinds};
use fleet_twin_model::event::{Change, ClusterId, ClusterRef, Event};
use fleet_twin_model::{ClusterTopology, Diagnostic, Duration, Time};
use fleet_twin_timeline::Timeline;
use fleet_twin_timeline::feed::{Feed, FeedInfo};
use fleet_twin_timeline::judge::{CheckResult, Group, Outcome, Verdict};
use fleet_twin_timeline::report::Report;
use fleet_twin_timeline::view::Fleet;
use fleet_twin_yaml::Origin;
use serde_json::Value;

use self::activity::Activity;
pub use self::footprint::Footprint;
use crate::interpreter::Phase;
use crate::sveltos::{ObjectName, SettleEnd, Wait};
use crate::{Run, RunError, Sveltos};

/// How long a `settle` without `within` may take.
const MAX_SETTLE_TIME: Duration = Duration::seconds(30 * 60);
/// The invariant that cannot be judged here, because nothing measures downtime.
const UNMEASURED_INVARIANT: &str = "maxDowntime";

/// The connection to a management cluster with a real Sveltos, and to the scenario's managed clusters.
pub trait LiveFleet {
    /// The time on the wall.
    fn now(&self) -> Time;

    /// Moves what the watches have seen to the end of `events`, waiting a moment if there is nothing yet.
    /// Fails when the run cannot go on.
    fn take_events(&mut self, events: &mut Vec<Event>) -> Result<(), Diagnostic>;

    /// Whether the events taken so far are up to date, and include every write.
    fn is_current(&self) -> bool;

    /// Writes an object. Applying a SveltosCluster or a Cluster API Cluster registers that cluster.
    fn write(
        &mut self,
        cluster: ClusterId,
        object: &Arc<Manifest>,
        write: Write<'_>,
    ) -> Result<(), RunError>;

    /// Fails unless the add-on controller reconciles. With a dead one, a fleet would seem to settle unharmed.
    fn check_controller(&mut self) -> Result<(), Diagnostic>;
}

#[derive(Clone, Copy)]
pub enum Write<'a> {
    /// A server-side apply.
    Apply,
    /// A JSON merge patch.
    Merge(&'a Value),
    Delete,
}

pub struct LiveSveltos {
    fleet: Box<dyn LiveFleet>,
    footprint: Arc<Footprint>,
    activity: Activity,
    /// What Sveltos did about the initial manifests. It is recorded in the first step, from which invariants hold.
    first_reactions: Vec<Event>,
    step_index: usize,
    step_began: Time,
}

impl LiveSveltos {
    /// The fleet counts as settled once nothing new has happened for `quiet_period`.
    pub fn new(
        fleet: Box<dyn LiveFleet>,
        footprint: Arc<Footprint>,
        quiet_period: Duration,
    ) -> Self {
        Self {
            fleet,
            footprint,
            activity: Activity::new(quiet_period),
            first_reactions: Vec::new(),
            step_index: 0,
            step_began: Time::ZERO,
        }
    }

    /// A simulation applies a list in one instant. Here CRDs go first, and profiles after what they refer to.
    fn apply_in_order<'m>(
        &mut self,
        cluster: ClusterId,
        objects: impl IntoIterator<Item = &'m Arc<Manifest>>,
    ) -> Result<(), RunError> {
        let mut objects: Vec<_> = objects.into_iter().collect();
        objects.sort_by_key(|object| {
            let key = object.key();
            (
                key.kind != "CustomResourceDefinition",
                key.group == kinds::CONFIG_GROUP,
            )
        });
        for object in objects {
            self.fleet.write(cluster, object, Write::Apply)?;
        }
        Ok(())
    }

    /// Reports a refusal at `origin`, since it is the fault of the step and not of the object's manifest.
    fn edit(
        &mut self,
        cluster: ClusterId,
        object: &Arc<Manifest>,
        write: Write<'_>,
        origin: &Origin,
    ) -> Result<(), RunError> {
        match self.fleet.write(cluster, object, write) {
            Err(RunError::Input(refusal)) => Err(RunError::Input(Diagnostic {
                help: refusal.help,
                ..Diagnostic::at(origin, refusal.cause)
            })),
            other => other,
        }
    }

    fn check_controller(&mut self) -> Result<(), RunError> {
        self.fleet.check_controller().map_err(RunError::Cluster)
    }

    fn take_events(&mut self) -> Result<Vec<Event>, RunError> {
        let mut events = Vec::new();
        self.fleet
            .take_events(&mut events)
            .map_err(RunError::Cluster)?;
        Ok(events)
    }

    fn take_events_until_current(&mut self) -> Result<Vec<Event>, RunError> {
        let mut events = self.take_events()?;
        while !self.fleet.is_current() {
            events.extend(self.take_events()?);
        }
        Ok(events)
    }

    /// Records what the watches have seen, and returns whether they are up to date.
    fn poll(&mut self, timeline: &mut Timeline<'_>) -> Result<bool, RunError> {
        let events = self.take_events()?;
        self.record(events, timeline);
        let is_current = self.fleet.is_current();
        if !is_current {
            self.activity.assume_busy(self.now());
        }
        Ok(is_current)
    }

    fn record(&mut self, events: Vec<Event>, timeline: &mut Timeline<'_>) {
        for mut event in events {
            event.t = event.t.max(timeline.fleet.now);
            self.activity.record(&event);
            timeline.record(&event);
        }
    }
}

impl Sveltos for LiveSveltos {
    const WRITES_ARE_INSTANT: bool = false;

    fn now(&self) -> Time {
        self.fleet.now()
    }

    fn wall_clock(&self) -> Option<Time> {
        Some(self.now())
    }

    fn start(
        &mut self,
        clusters: &[(Arc<Manifest>, ClusterTopology)],
        manifests: &[Arc<Manifest>],
        timeline: &mut Timeline<'_>,
    ) -> Result<(), RunError> {
        self.check_controller()?;
        let objects = clusters.iter().map(|(object, _)| object).chain(manifests);
        let (cluster_objects, other_objects): (Vec<_>, Vec<_>) =
            objects.partition(|object| ClusterType::of(object.key()).is_some());

        self.apply_in_order(ClusterId::MANAGEMENT, cluster_objects)?;
        let events = self.take_events_until_current()?;
        self.record(events, timeline);

        self.apply_in_order(ClusterId::MANAGEMENT, other_objects)?;
        let events = self.take_events_until_current()?;
        let (initial_state, reactions) = events.into_iter().partition(is_initial_state);
        self.record(initial_state, timeline);
        self.first_reactions = reactions;
        Ok(())
    }

    fn begin_step(&mut self, index: usize, _wait: Option<Wait>, timeline: &mut Timeline<'_>) {
        self.step_index = index;
        self.step_began = self.now();
        self.activity.begin_step(self.step_began);
        let reactions = std::mem::take(&mut self.first_reactions);
        self.record(reactions, timeline);
    }

    fn register(
        &mut self,
        clusters: &[(Arc<Manifest>, ClusterTopology)],
        _timeline: &mut Timeline<'_>,
    ) -> Result<(), RunError> {
        let objects = clusters.iter().map(|(object, _)| object);
        self.apply_in_order(ClusterId::MANAGEMENT, objects)
    }

    fn apply(
        &mut self,
        cluster: ClusterId,
        manifests: &[Arc<Manifest>],
        _timeline: &mut Timeline<'_>,
    ) -> Result<(), RunError> {
        self.apply_in_order(cluster, manifests)
    }

    fn patch(
        &mut self,
        cluster: ClusterId,
        object: &Arc<Manifest>,
        patch: &Value,
        origin: &Origin,
    ) -> Result<(), RunError> {
        self.edit(cluster, object, Write::Merge(patch), origin)
    }

    fn patch_cluster(
        &mut self,
        cluster: &ClusterRef,
        patch: &Value,
        origin: &Origin,
    ) -> Result<(), RunError> {
        let Some(object) = self.footprint.clusters.get(&cluster.name).cloned() else {
            let cause = format!("{} is not one of the scenario's clusters", cluster.name);
            return Err(RunError::Input(Diagnostic::at(origin, cause)));
        };
        self.patch(ClusterId::MANAGEMENT, &object, patch, origin)
    }

    fn delete(
        &mut self,
        cluster: ClusterId,
        object: &Arc<Manifest>,
        origin: &Origin,
        _fleet: &Fleet,
    ) -> Result<(), RunError> {
        self.edit(cluster, object, Write::Delete, origin)
    }

    /// The timeline also shows objects of other people, so the footprint decides.
    fn management_object(
        &self,
        name: ObjectName<'_>,
        origin: &Origin,
        _fleet: &Fleet,
    ) -> Result<Arc<Manifest>, Diagnostic> {
        let target = self.footprint.target_of_step(self.step_index);
        target.ok_or_else(|| footprint::foreign_object(name, origin))
    }

    fn simulate(&mut self, step: &Step, _fleet: &Fleet) -> Result<(), Diagnostic> {
        Err(footprint::unsupported_step(step))
    }

    fn is_current(&self) -> bool {
        self.fleet.is_current()
    }

    fn pass_time(&mut self, end: Time, timeline: &mut Timeline<'_>) -> Result<bool, RunError> {
        Ok(self.poll(timeline)? && self.now() >= end)
    }

    /// The deadline bounds the last change, and not the quiet period that follows it.
    fn settle(
        &mut self,
        deadline: Option<Time>,
        timeline: &mut Timeline<'_>,
    ) -> Result<Option<SettleEnd>, RunError> {
        if !self.poll(timeline)? {
            return Ok(None);
        }
        if let Some(cluster) = self.activity.flapping() {
            return Ok(Some(SettleEnd::Flapping(cluster.clone())));
        }
        let now = self.now();
        if self.activity.is_settled(now) {
            self.check_controller()?;
            return Ok(Some(SettleEnd::AtRest));
        }
        let deadline = deadline.unwrap_or(self.step_began + MAX_SETTLE_TIME);
        let is_overdue = self.activity.last_busy(now) > deadline;
        Ok(is_overdue.then_some(SettleEnd::TimedOut))
    }

    fn finish(&mut self, _timeline: &mut Timeline<'_>) -> Result<(), RunError> {
        self.check_controller()
    }

    fn export(&self, fleet: &Fleet, secrets: SecretVisibility, visit: &mut dyn FnMut(Value)) {
        if let Some(management) = fleet.cluster(ClusterId::MANAGEMENT) {
            for object in management.objects.values() {
                visit(object.to_json(secrets));
            }
        }
    }

    fn qualify_report(&self, report: Report) -> Report {
        report.observed(UNMEASURED_INVARIANT, &downtime_is_unmeasured())
    }

    fn qualify_outcome(&self, outcome: &mut Outcome) {
        if outcome.kind == UNMEASURED_INVARIANT && outcome.verdict == Verdict::Passed {
            outcome.verdict = Verdict::Unknown;
            outcome.actual = vec![downtime_is_unmeasured()];
        }
    }
}

/// Whether the event shows one of the initial manifests, as opposed to something that Sveltos did about them.
fn is_initial_state(event: &Event) -> bool {
    match &event.change {
        Change::Resource {
            object: Some(object),
            ..
        } => {
            let cluster = event.cluster.as_ref().map(|cluster| cluster.id);
            cluster == Some(ClusterId::MANAGEMENT) && object.owner.is_none()
        }
        Change::Profile { .. } => true,
        _ => false,
    }
}

fn downtime_is_unmeasured() -> Group {
    Group {
        found: "this backend does not measure downtime; use --backend kind with --probe".into(),
        clusters: Vec::new(),
    }
}

/// A run on a real Sveltos can be watched, but not steered.
impl Feed for Run<'_, LiveSveltos> {
    fn info(&self) -> FeedInfo {
        FeedInfo::of(self.scenario)
    }

    fn due(&mut self) -> Option<Time> {
        (self.phase != Phase::Ended).then(|| self.now())
    }

    fn pull(&mut self, events: &mut Vec<Event>) -> Result<(), Diagnostic> {
        self.timeline.event_buffer = Some(Vec::new());
        self.step();
        events.extend(self.timeline.event_buffer.take().unwrap_or_default());
        self.result()
    }

    fn check_results(&self) -> Vec<CheckResult> {
        Run::check_results(self)
    }

    fn wall_clock(&self) -> Option<Time> {
        self.sveltos.wall_clock()
    }
}
