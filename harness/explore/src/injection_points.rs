//! Finds the points in a scenario at which a fault can matter, and draws each seed's faults from them.
//!
//! Most of a run is waiting for the next poll. So faults are aimed at the moments and the clusters at which
//! a run without faults does something.

use std::collections::BTreeSet;

use fleet_twin_charts::RenderCache;
use fleet_twin_input::scenario::{Action, Scenario};
use fleet_twin_model::event::{Change, ClusterId, Event, FaultKind};
use fleet_twin_model::{Digest, DrawPurpose, Duration, Name, Seed, Time};
use fleet_twin_run::Run;
use serde_json::json;

use super::faults::{Disruption, Fault, PlannedStep, set_steps};
use super::outcome::Signature;

const MAX_FAULTS: u64 = 3;
/// How long before the moment that it is aimed at a fault may begin.
const LEAD_TIME: (Duration, Duration) = (Duration::ZERO, Duration::seconds(3));
/// A fault lasts from less than one polling interval to several.
const DURATION: (Duration, Duration) = (Duration::seconds(1), Duration::seconds(40));

pub(super) struct InjectionPoints {
    /// Each step that can take faults, with the offset and the cluster of everything that happens in it.
    moments: Vec<(usize, Vec<(Duration, Name)>)>,
    /// The steps that follow a write, each with the kind of object that was written.
    writes: Vec<(usize, Name)>,
    /// The kinds of fault that the scenario does not inject itself. Healing an injected fault would also end
    /// the scenario's own fault of that kind.
    fault_kinds: Vec<FaultKind>,
}

/// The changes on managed clusters and the user's writes during one step.
#[derive(Default)]
struct Activity {
    moments: Vec<(Duration, Name)>,
    written_kinds: BTreeSet<Name>,
}

impl InjectionPoints {
    /// Finds the points from a run on the default seed, so that they are the same for every shard.
    pub fn of(scenario: &Scenario) -> Self {
        let mut scenario = scenario.clone();
        scenario.settings.seed = Seed::default();
        let renders = RenderCache::default();
        let (activities, reference) = observe_activity(&scenario, &renders);

        let mut fault_kinds = vec![FaultKind::Unreachable, FaultKind::HelmFails];
        let mut moments = Vec::new();
        let mut writes = Vec::new();
        let mut written_kinds = BTreeSet::new();
        for step in &scenario.steps {
            if let Action::Fault(fault) = &step.action {
                fault_kinds.retain(|kind| *kind != fault.kind);
            }
        }
        for (index, (step, activity)) in scenario.steps.iter().zip(activities).enumerate() {
            written_kinds.extend(activity.written_kinds);
            if step.action.is_edit() || matches!(step.action, Action::Expect(_)) {
                continue;
            }
            let takes_faults = matches!(step.action, Action::Settle(_))
                || can_settle_before(&scenario, index, &reference, &renders);
            if takes_faults || matches!(step.action, Action::Eventually(_)) {
                writes.extend(written_kinds.iter().map(|kind| (index, kind.clone())));
            }
            written_kinds.clear();
            if takes_faults && !activity.moments.is_empty() {
                moments.push((index, activity.moments));
            }
        }
        Self {
            moments,
            writes,
            fault_kinds,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.moments.is_empty() && self.writes.is_empty()
    }

    /// Draws the faults of a seed. Some seeds get none, so that the scenario's time limits are judged too.
    pub fn draw(&self, seed: Seed) -> Vec<Fault> {
        let count = seed.draw(DrawPurpose::Fault, Digest::default(), 0) % (MAX_FAULTS + 1);
        let mut faults: Vec<Fault> = (1..=count)
            .filter_map(|number| self.draw_one(seed, Digest(number)))
            .collect();
        faults.sort_by_key(|fault| (fault.step, fault.offset));
        faults
    }

    fn draw_one(&self, seed: Seed, fault_id: Digest) -> Option<Fault> {
        let pick = |counter, length: usize| {
            (seed.draw(DrawPurpose::Fault, fault_id, counter) % length.max(1) as u64) as usize
        };
        let duration = seed.between(DrawPurpose::Fault, fault_id, 0, DURATION);
        // The choices are each kind of fault on a cluster, then a restart, then stale reads if anything is written.
        let choice = pick(
            1,
            self.fault_kinds.len() + 1 + usize::from(!self.writes.is_empty()),
        );
        if choice > self.fault_kinds.len() || self.moments.is_empty() {
            let (step, kind) = self.writes.get(pick(2, self.writes.len()))?;
            return Some(Fault {
                step: *step,
                offset: Duration::ZERO,
                duration,
                disruption: Disruption::StaleReads(kind.clone()),
            });
        }
        let (step, moments) = &self.moments[pick(2, self.moments.len())];
        let (moment, cluster) = &moments[pick(3, moments.len())];
        let lead = seed.between(DrawPurpose::Fault, fault_id, 4, LEAD_TIME);
        // A fault that would begin before its step begins somewhere within the step instead.
        let offset =
            Duration::millis(moment.as_millis() - lead.as_millis() % (moment.as_millis() + 1));
        let disruption = self
            .fault_kinds
            .get(choice)
            .map_or(Disruption::Restart, |kind| {
                Disruption::OnCluster(*kind, cluster.clone())
            });
        Some(Fault {
            step: *step,
            offset,
            duration,
            disruption,
        })
    }
}

impl Activity {
    fn record(&mut self, event: Event, offset: Duration) {
        let managed_cluster = event
            .cluster
            .filter(|cluster| cluster.id != ClusterId::MANAGEMENT);
        match (event.change, managed_cluster) {
            (
                Change::Resource {
                    key, by_hand: true, ..
                },
                None,
            ) => {
                self.written_kinds.insert(key.kind.clone());
            }
            (
                Change::Summary { .. }
                | Change::Release { .. }
                | Change::Object { .. }
                | Change::Owner { .. },
                Some(cluster),
            ) => self.moments.push((offset, cluster.name)),
            _ => {}
        }
    }
}

/// Plays the scenario without faults, and returns the activity of each step and the run's signature.
fn observe_activity(scenario: &Scenario, renders: &RenderCache) -> (Vec<Activity>, Signature) {
    let mut run = Run::with_render_cache(scenario, renders);
    let mut activities: Vec<Activity> = Vec::new();
    let mut step_started = Time::ZERO;
    run.timeline.event_buffer = Some(Vec::new());
    while run.step() {
        for event in run
            .timeline
            .event_buffer
            .iter_mut()
            .flat_map(|events| events.drain(..))
        {
            if matches!(event.change, Change::StepStarted { .. }) {
                activities.push(Activity::default());
                step_started = event.t;
            } else if let Some(activity) = activities.last_mut() {
                let offset = event.t - step_started;
                activity.record(event, offset);
            }
        }
    }
    (activities, Signature::of(&run))
}

/// Whether the verdicts stay the same if the fleet settles before this step. If not, the scenario is about
/// some passing state, which a fault would only make it miss.
fn can_settle_before(
    scenario: &Scenario,
    index: usize,
    reference: &Signature,
    renders: &RenderCache,
) -> bool {
    let mut steps: Vec<PlannedStep> = (0..scenario.steps.len())
        .map(|index| PlannedStep::Original {
            index,
            extra_time: Duration::ZERO,
        })
        .collect();
    steps.insert(index, PlannedStep::Added(json!("settle")));
    let mut with_settle = scenario.clone();
    set_steps(&mut with_settle, scenario, &steps);
    let mut run = Run::with_render_cache(&with_settle, renders);
    run.play();
    Signature::of(&run).has_verdicts_of(reference)
}
