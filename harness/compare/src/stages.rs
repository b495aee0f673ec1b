//! A trace, a stage at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;
use std::sync::Arc;

use fleet_twin_model::api::{Labels, kinds};
use fleet_twin_model::event::{Change, ClusterId, Event, Settlement, Unknown, UnknownScope};
use fleet_twin_model::wording::count;
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_timeline::trace::Reader;
use fleet_twin_timeline::view::{ClusterView, Fleet};
use serde_json::Value;

use super::facts::{self, Fact, Facts, Subject};
use super::operations::Operations;

/// What happened up to the end of a `settle` step, or from the last of them to the end of the run.
pub(super) struct Stage {
    /// The index of that step.
    pub settle: Option<usize>,
    /// False if the fleet flapped or ran out of time, so that its state is one moment of many.
    pub is_at_rest: bool,
    /// Whether a profile has set `maxUpdate`.
    pub is_rationed: bool,
    pub fleet: Facts,
    pub clusters: BTreeMap<Name, ClusterFacts>,
}

pub(super) struct ClusterFacts {
    pub labels: Arc<Labels>,
    pub facts: Facts,
}

/// Whether a profile's `maxUpdate` was kept.
#[derive(Default)]
struct Rollout {
    /// The most that it allowed in this stage; 0 if it held no cluster back.
    slots: usize,
    updating: BTreeSet<ClusterId>,
    /// The most clusters that updated at once in this stage.
    peak: usize,
}

pub(super) struct Stages<R> {
    name: String,
    reader: Reader<R>,
    fleet: Fleet,
    operations: BTreeMap<ClusterId, Operations>,
    dry_runs: BTreeSet<Name>,
    is_rationed: bool,
    rollouts: BTreeMap<Name, Rollout>,
    /// The step under way, and how many have ended.
    step: usize,
    ended: usize,
    /// How the last `settle` ended.
    outcome: Settlement,
    /// Whether Sveltos has done anything since then.
    has_moved: bool,
    unknown: Option<Unknown>,
}

impl<R: BufRead> Stages<R> {
    pub fn open(name: &str, trace: R) -> Result<Self, Diagnostic> {
        let reader = Reader::open(name, trace)?;
        let (fleet, operations, dry_runs, is_rationed, rollouts, step, ended, has_moved, unknown) =
            Default::default();
        let (name, outcome) = (name.to_owned(), Settlement::Converged);
        Ok(Self {
            name,
            reader,
            fleet,
            operations,
            dry_runs,
            is_rationed,
            rollouts,
            step,
            ended,
            outcome,
            has_moved,
            unknown,
        })
    }

    /// The titles of the scenario's steps.
    pub fn steps(&self) -> &[Value] {
        self.reader.header["steps"]
            .as_array()
            .map_or(&[], Vec::as_slice)
    }

    pub fn next(&mut self) -> Result<Stage, Diagnostic> {
        while let Some(event) = self.reader.next_event()? {
            self.record(&event);
            if let Change::Settled { outcome } = event.change {
                (self.outcome, self.has_moved) = (outcome, false);
                let words = match outcome {
                    Settlement::Converged | Settlement::Blocked => "the fleet comes to rest",
                    Settlement::Flapping => "the fleet flaps",
                    Settlement::TimedOut => "the time runs out",
                };
                let settling = (Subject::Settling, Fact::IfBoth(words.into()));
                let progress = (Subject::Progress, Fact::IfBoth("goes on".into()));
                return Ok(self.conclude(Some(self.step), Facts::from([settling, progress])));
            }
        }
        let mut facts = Facts::new();
        let progress = match self.steps().len() {
            all if self.ended < all => {
                format!("stops after {} of {all}", count(self.ended, "step"))
            }
            _ => "reaches its end".into(),
        };
        facts.insert(Subject::Progress, Fact::IfBoth(progress));
        let mut seen: BTreeMap<&str, usize> = BTreeMap::new();
        for standing in &self.reader.standings {
            let earlier = *seen
                .entry(&standing.name)
                .and_modify(|times| *times += 1)
                .or_default();
            let verdict = format!("{:?}", standing.verdict).to_lowercase();
            facts.insert(
                Subject::Check(standing.name.clone(), earlier),
                Fact::IfBoth(verdict),
            );
        }
        Ok(self.conclude(None, facts))
    }

    /// Why a comparison with this trace may mislead.
    pub fn caveats(&self) -> Vec<Diagnostic> {
        let about = |cause: String| Diagnostic::in_file(&self.name, cause);
        let unknown = self.unknown.iter().map(|unknown| {
            about(format!("part of the run is unknown: {}", unknown.cause)).help(&*unknown.help)
        });
        let unsettled =
            about("the run ends without settling, so timing may show as a difference".into());
        let restless = about(
            "the fleet does not come to rest, so its clusters are not compared from there".into(),
        );
        unknown
            .chain(
                self.has_moved
                    .then(|| unsettled.help("end the scenario with `settle`")),
            )
            .chain((!self.is_at_rest()).then_some(restless))
            .collect()
    }

    fn is_at_rest(&self) -> bool {
        matches!(self.outcome, Settlement::Converged | Settlement::Blocked)
    }

    fn record(&mut self, event: &Event) {
        self.fleet.fold(event);
        match &event.change {
            Change::StepStarted { index } => self.step = *index,
            Change::Step { .. } => self.ended += 1,
            Change::Helm { .. } | Change::Object { .. } => self.has_moved = true,
            Change::Rollout { profile, slots, .. } => {
                let rollout = self.rollouts.entry(profile.clone()).or_default();
                rollout.slots = rollout.slots.max(*slots);
            }
            Change::Summary { profile, .. }
            | Change::Leaving { profile }
            | Change::SummaryDeleted { profile } => {
                self.has_moved = true;
                event
                    .cluster
                    .iter()
                    .for_each(|cluster| self.count_updating(profile, cluster.id));
            }
            Change::Profile { outline, .. } => self.is_rationed |= outline.limited,
            Change::Unknown { scope, unknown } if !matches!(scope, UnknownScope::Pods { .. }) => {
                self.unknown.get_or_insert_with(|| unknown.clone());
            }
            Change::Resource {
                key,
                object: Some(object),
                ..
            } if key.group == kinds::CONFIG_GROUP && key.kind.ends_with("Profile") => {
                let is_dry = object.manifest.body()["spec"]["syncMode"] == "DryRun";
                _ = if is_dry {
                    self.dry_runs.insert(key.path().into())
                } else {
                    self.dry_runs.remove(&*key.path())
                };
            }
            _ => {}
        }
        if let Some(cluster) = &event.cluster {
            self.operations
                .entry(cluster.id)
                .or_default()
                .record(&event.change);
        }
    }

    fn count_updating(&mut self, profile: &Name, id: ClusterId) {
        let rollout = self.rollouts.entry(profile.clone()).or_default();
        let is_updating = self.fleet[id]
            .summary(profile)
            .is_some_and(|summary| summary.is_updating());
        _ = if is_updating {
            rollout.updating.insert(id)
        } else {
            rollout.updating.remove(&id)
        };
        rollout.peak = rollout.peak.max(rollout.updating.len());
    }

    fn conclude(&mut self, settle: Option<usize>, mut fleet: Facts) -> Stage {
        for (profile, rollout) in &mut self.rollouts {
            if (1..rollout.peak).contains(&rollout.slots) {
                fleet.insert(
                    Subject::Slots(profile.clone()),
                    Fact::Words("exceeded".into()),
                );
            }
            rollout.slots = self
                .fleet
                .profiles
                .get(profile)
                .map_or(0, |view| view.slots);
            rollout.peak = rollout.updating.len();
        }
        let nothing = ClusterFacts {
            labels: Arc::default(),
            facts: Facts::new(),
        };
        let mut clusters = BTreeMap::from([("management".into(), nothing)]);
        for (id, operations) in &mut self.operations {
            let (cluster, mut facts): (&ClusterView, _) = (&self.fleet[*id], Facts::new());
            operations.conclude(&self.fleet, &mut facts);
            facts::state(cluster, &self.dry_runs, &mut facts);
            clusters.insert(
                cluster.handle.name.clone(),
                ClusterFacts {
                    labels: cluster.labels.clone(),
                    facts,
                },
            );
        }
        Stage {
            settle,
            is_at_rest: self.is_at_rest(),
            is_rationed: self.is_rationed,
            fleet,
            clusters,
        }
    }
}
