//! The interface between the step interpreter and whatever reconciles the fleet.

use std::sync::Arc;

use fleet_twin_input::scenario::Step;
use fleet_twin_model::api::{Manifest, SecretVisibility};
use fleet_twin_model::event::{ClusterId, ClusterRef};
use fleet_twin_model::{ClusterTopology, Diagnostic, Name, Time};
use fleet_twin_timeline::Timeline;
use fleet_twin_timeline::judge::Outcome;
use fleet_twin_timeline::report::Report;
use fleet_twin_timeline::view::Fleet;
use fleet_twin_yaml::Origin;
use serde_json::Value;

use crate::RunError;

/// A Sveltos with its management cluster and its managed clusters.
///
/// It writes objects, lets time pass, and records what happens in the timeline. The interpreter decides what a step
/// means, and records the events about steps. The calling order is:
///
/// 1. [`start`](Self::start).
/// 2. For each step [`begin_step`](Self::begin_step), and then either its writes and [`end_edit`](Self::end_edit),
///    or [`pass_time`](Self::pass_time) or [`settle`](Self::settle) until the step is over.
/// 3. [`finish`](Self::finish).
pub trait Sveltos {
    /// Whether the timeline shows every write by the time that [`end_edit`](Self::end_edit) returns.
    const WRITES_ARE_INSTANT: bool;

    fn now(&self) -> Time;

    /// The time on the wall, if the clusters are real and so do not wait for the run.
    fn wall_clock(&self) -> Option<Time>;

    /// Creates the clusters and the objects that exist before the first step.
    fn start(
        &mut self,
        clusters: &[(Arc<Manifest>, ClusterTopology)],
        manifests: &[Arc<Manifest>],
        timeline: &mut Timeline<'_>,
    ) -> Result<(), RunError>;

    /// The step with this index has begun. `wait` is none for an edit or an `expect`.
    fn begin_step(&mut self, index: usize, wait: Option<Wait>, timeline: &mut Timeline<'_>);

    fn register(
        &mut self,
        clusters: &[(Arc<Manifest>, ClusterTopology)],
        timeline: &mut Timeline<'_>,
    ) -> Result<(), RunError>;

    fn apply(
        &mut self,
        cluster: ClusterId,
        manifests: &[Arc<Manifest>],
        timeline: &mut Timeline<'_>,
    ) -> Result<(), RunError>;

    /// Applies a JSON merge patch. A refusal is reported at `origin`.
    fn patch(
        &mut self,
        cluster: ClusterId,
        object: &Arc<Manifest>,
        patch: &Value,
        origin: &Origin,
    ) -> Result<(), RunError>;

    /// Applies a JSON merge patch to the SveltosCluster or Cluster API Cluster that registers `cluster`.
    fn patch_cluster(
        &mut self,
        cluster: &ClusterRef,
        patch: &Value,
        origin: &Origin,
    ) -> Result<(), RunError>;

    /// Deletes the object, unless it is gone already. A refusal is reported at `origin`.
    fn delete(
        &mut self,
        cluster: ClusterId,
        object: &Arc<Manifest>,
        origin: &Origin,
        fleet: &Fleet,
    ) -> Result<(), RunError>;

    /// The object of the management cluster that the current `patch` or `delete` step may change.
    fn management_object(
        &self,
        name: ObjectName<'_>,
        origin: &Origin,
        fleet: &Fleet,
    ) -> Result<Arc<Manifest>, Diagnostic>;

    /// Does a step that writes no object of the scenario's, such as `fault` or `restart`. Only the twin can.
    fn simulate(&mut self, step: &Step, fleet: &Fleet) -> Result<(), Diagnostic>;

    /// The step has made all its writes, or has failed halfway.
    fn end_edit(&mut self, _timeline: &mut Timeline<'_>) {}

    /// Whether the timeline is up to date. No step ends while it is not.
    fn is_current(&self) -> bool {
        true
    }

    /// Lets a little time pass, and returns whether `end` is reached and the timeline is up to date.
    fn pass_time(&mut self, end: Time, timeline: &mut Timeline<'_>) -> Result<bool, RunError>;

    /// Lets a little time pass in a `settle`, and returns how that has ended, if it has.
    fn settle(
        &mut self,
        deadline: Option<Time>,
        timeline: &mut Timeline<'_>,
    ) -> Result<Option<SettleEnd>, RunError>;

    /// The last step has ended.
    fn finish(&mut self, timeline: &mut Timeline<'_>) -> Result<(), RunError>;

    /// Does the work that is due between two moves of the interpreter.
    fn end_move(&mut self, _timeline: &mut Timeline<'_>) -> Result<(), RunError> {
        Ok(())
    }

    /// A failure of the clusters that no call has returned. It ends the run without a verdict.
    fn failure(&mut self) -> Option<Diagnostic> {
        None
    }

    /// Passes each object of the management cluster to `visit`.
    fn export(&self, fleet: &Fleet, secrets: SecretVisibility, visit: &mut dyn FnMut(Value));

    /// Marks the report with how its times and verdicts were obtained.
    fn qualify_report(&self, report: Report) -> Report;

    /// Withdraws a pass that rests on something which is not measured here.
    fn qualify_outcome(&self, _outcome: &mut Outcome) {}
}

/// What a step that takes time is waiting for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// The fleet is to come to rest, by the deadline if the step has one.
    Settle { deadline: Option<Time> },
    /// Time passes as in a `settle`, where idle retries stay parked.
    SettleFor { end: Time },
    /// Time passes, and retries go on. The checks of an `eventually` may end it sooner.
    Elapse { end: Time },
}

impl Wait {
    /// The latest time at which the step ends.
    pub fn deadline(self) -> Option<Time> {
        match self {
            Self::Settle { deadline } => deadline,
            Self::SettleFor { end } | Self::Elapse { end } => Some(end),
        }
    }
}

/// Why a `settle` has ended.
pub enum SettleEnd {
    /// Nothing is left to do but retries. The fleet is converged or blocked.
    AtRest,
    Flapping(ClusterRef),
    TimedOut,
}

/// An object as a `patch` or `delete` step names it.
#[derive(Clone, Copy)]
pub struct ObjectName<'a> {
    pub kind: &'a Name,
    pub namespace: &'a Option<Name>,
    pub name: &'a Name,
}

impl<'a> ObjectName<'a> {
    pub(crate) fn new(kind: &'a Name, namespace: &'a Option<Name>, name: &'a Name) -> Self {
        Self {
            kind,
            namespace,
            name,
        }
    }
}
