//! Where in a scenario a fault can matter, and drawing a seed's faults from those places.
//!
//! Most of a run is waiting for the next poll. So faults are aimed at the moments and the clusters at which
//! a run without faults does something.

use std::collections::BTreeSet;

use fleet_twin_charts::Renders;
use fleet_twin_input::scenario::{Action, Scenario};
use fleet_twin_model::event::{Change, ClusterId, FaultKind};
use fleet_twin_model::{Digest, Duration, Name, Purpose, Seed, Time};
use fleet_twin_run::Run;
use serde_json::json;

use super::faults::{Fault, Piece, Trouble, weave_into};
use super::outcome::Signature;

const MAX_FAULTS: u64 = 3;
/// How long before the moment that it is aimed at a fault may begin.
const LEAD: (Duration, Duration) = (Duration::ZERO, Duration::seconds(3));
/// From less than one poll to several.
const LASTS: (Duration, Duration) = (Duration::seconds(1), Duration::seconds(40));

pub(super) struct Openings {
    /// For each step that can take faults: when it does something, and where.
    moments: Vec<(usize, Vec<(Duration, Name)>)>,
    /// The steps that follow a write, each with the kind of object that was written.
    writes: Vec<(usize, Name)>,
    /// Those that the scenario does not inject itself, since healing one would end the other.
    kinds: Vec<FaultKind>,
}

#[derive(Default)]
struct Activity {
    moments: Vec<(Duration, Name)>,
    written: BTreeSet<Name>,
}

impl Openings {
    /// The same for every shard.
    pub fn of(scenario: &Scenario) -> Self {
        let (mut scenario, renders) = (scenario.clone(), Renders::default());
        scenario.settings.seed = Seed::default();
        let (activities, reference) = survey(&scenario, &renders);
        let injects = |kind| {
            scenario
                .steps
                .iter()
                .any(|step| matches!(&step.action, Action::Fault(own) if own.kind == kind))
        };
        let kinds = [FaultKind::Unreachable, FaultKind::HelmFails]
            .into_iter()
            .filter(|kind| !injects(*kind));
        let mut openings = Self {
            moments: Vec::new(),
            writes: Vec::new(),
            kinds: kinds.collect(),
        };
        let mut written = BTreeSet::new();
        for (index, (step, activity)) in scenario.steps.iter().zip(activities).enumerate() {
            written.extend(activity.written);
            if step.action.is_edit() || matches!(step.action, Action::Expect(_)) {
                continue;
            }
            let is_open = matches!(step.action, Action::Settle(_))
                || can_wait(&scenario, index, &reference, &renders);
            let kinds = std::mem::take(&mut written).into_iter();
            openings.writes.extend(
                kinds
                    .filter(|_| is_open || matches!(step.action, Action::Eventually(_)))
                    .map(|it| (index, it)),
            );
            openings.moments.extend(
                (is_open && !activity.moments.is_empty()).then_some((index, activity.moments)),
            );
        }
        openings
    }

    pub fn is_empty(&self) -> bool {
        self.moments.is_empty() && self.writes.is_empty()
    }

    /// Some seeds get none, and so judge the scenario's time limits too.
    pub fn draw(&self, seed: Seed) -> Vec<Fault> {
        let count = seed.draw(Purpose::Fault, Digest::default(), 0) % (MAX_FAULTS + 1);
        let mut faults: Vec<Fault> = (1..=count)
            .filter_map(|number| self.draw_one(seed, Digest(number)))
            .collect();
        faults.sort_by_key(|fault| (fault.step, fault.after));
        faults
    }

    fn draw_one(&self, seed: Seed, which: Digest) -> Option<Fault> {
        let pick = |counter, length: usize| {
            (seed.draw(Purpose::Fault, which, counter) % length.max(1) as u64) as usize
        };
        let lasts = seed.between(Purpose::Fault, which, 0, LASTS);
        let sort = pick(
            1,
            self.kinds.len() + 1 + usize::from(!self.writes.is_empty()),
        );
        if sort > self.kinds.len() || self.moments.is_empty() {
            let (step, kind) = self.writes.get(pick(2, self.writes.len()))?;
            return Some(Fault {
                step: *step,
                after: Duration::ZERO,
                lasts,
                trouble: Trouble::StaleReads(kind.clone()),
            });
        }
        let (step, moments) = &self.moments[pick(2, self.moments.len())];
        let (moment, cluster) = &moments[pick(3, moments.len())];
        let lead = seed.between(Purpose::Fault, which, 4, LEAD);
        // One that would begin before its step begins somewhere within it instead.
        let after =
            Duration::millis(moment.as_millis() - lead.as_millis() % (moment.as_millis() + 1));
        let trouble = self.kinds.get(sort).map_or(Trouble::Restart, |kind| {
            Trouble::OnCluster(*kind, cluster.clone())
        });
        Some(Fault {
            step: *step,
            after,
            lasts,
            trouble,
        })
    }
}

/// What each step does in a run without faults.
fn survey(scenario: &Scenario, renders: &Renders) -> (Vec<Activity>, Signature) {
    let mut run = Run::reusing(scenario, renders);
    let (mut activities, mut began): (Vec<Activity>, _) = (Vec::new(), Time::ZERO);
    run.timeline.tap = Some(Vec::new());
    while run.step() {
        for event in run
            .timeline
            .tap
            .iter_mut()
            .flat_map(|events| events.drain(..))
        {
            let managed = event
                .cluster
                .filter(|cluster| cluster.id != ClusterId::MANAGEMENT);
            match (event.change, activities.last_mut(), managed) {
                (Change::StepStarted { .. }, ..) => {
                    activities.push(Activity::default());
                    began = event.t;
                }
                (
                    Change::Resource {
                        key, by_hand: true, ..
                    },
                    Some(step),
                    None,
                ) => _ = step.written.insert(key.kind.clone()),
                (
                    Change::Summary { .. }
                    | Change::Release { .. }
                    | Change::Object { .. }
                    | Change::Owner { .. },
                    Some(step),
                    Some(cluster),
                ) => step.moments.push((event.t - began, cluster.name)),
                _ => {}
            }
        }
    }
    (activities, Signature::of(&run))
}

/// Whether the verdicts stay the same if the fleet settles before this step. If not, the scenario is about
/// some passing state, which a fault would only make it miss.
fn can_wait(scenario: &Scenario, index: usize, reference: &Signature, renders: &Renders) -> bool {
    let mut pieces: Vec<Piece> = (0..scenario.steps.len())
        .map(|own| Piece::Own(own, Duration::ZERO))
        .collect();
    pieces.insert(index, Piece::Added(json!("settle")));
    let mut patient = scenario.clone();
    weave_into(&mut patient, scenario, &pieces);
    let mut run = Run::reusing(&patient, renders);
    run.play();
    Signature::of(&run).has_verdicts_of(reference)
}
