//! Reads a trace one stage at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;
use std::sync::Arc;

use fleet_twin_model::api::{Labels, kinds, written};
use fleet_twin_model::event::{Change, ClusterId, Event, SettleOutcome, Unknown, UnknownScope};
use fleet_twin_model::wording::count;
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_timeline::trace::Reader;
use fleet_twin_timeline::view::Fleet;
use serde_json::Value;

use super::facts::{self, Fact, Facts, Subject};
use super::operations::Operations;

/// The part of a run up to the end of a settle step, or from the last of them to the end of the run.
pub(super) struct Stage {
    /// The index of the settle step, or `None` for the stage that ends with the run.
    pub settle_step: Option<usize>,
    /// This is false if the fleet flapped or ran out of time, so that its state is only one moment of many.
    pub is_at_rest: bool,
    /// Whether a profile has set `maxUpdate`.
    pub has_max_update: bool,
    pub fleet: Facts,
    pub clusters: BTreeMap<Name, ClusterFacts>,
}

pub(super) struct ClusterFacts {
    pub labels: Arc<Labels>,
    pub facts: Facts,
}

/// The counts that show whether a profile kept to its `maxUpdate`.
#[derive(Default)]
struct Rollout {
    /// The most clusters that `maxUpdate` allowed in this stage, or 0 if it held no cluster back.
    slots: usize,
    updating: BTreeSet<ClusterId>,
    /// The most clusters that updated at once in this stage.
    peak: usize,
}

pub(super) struct StageReader<R> {
    name: String,
    reader: Reader<R>,
    fleet: Fleet,
    operations: BTreeMap<ClusterId, Operations>,
    dry_run_profiles: BTreeSet<Name>,
    has_max_update: bool,
    rollouts: BTreeMap<Name, Rollout>,
    current_step: usize,
    ended_steps: usize,
    /// The outcome of the last settle step.
    outcome: SettleOutcome,
    /// Whether Sveltos has done anything since the last settle step.
    is_active_since_settle: bool,
    unknown: Option<Unknown>,
}

impl<R: BufRead> StageReader<R> {
    pub fn open(name: &str, trace: R) -> Result<Self, Diagnostic> {
        Ok(Self {
            name: name.to_owned(),
            reader: Reader::open(name, trace)?,
            fleet: Fleet::default(),
            operations: BTreeMap::new(),
            dry_run_profiles: BTreeSet::new(),
            has_max_update: false,
            rollouts: BTreeMap::new(),
            current_step: 0,
            ended_steps: 0,
            outcome: SettleOutcome::Converged,
            is_active_since_settle: false,
            unknown: None,
        })
    }

    /// The titles of the scenario's steps.
    pub fn steps(&self) -> &[Value] {
        self.reader.header["steps"]
            .as_array()
            .map_or(&[], Vec::as_slice)
    }

    pub fn next_stage(&mut self) -> Result<Stage, Diagnostic> {
        while let Some(event) = self.reader.next_event()? {
            self.record(&event);
            if let Change::Settled { outcome } = event.change {
                self.outcome = outcome;
                self.is_active_since_settle = false;
                let text = match outcome {
                    SettleOutcome::Converged | SettleOutcome::Blocked => "the fleet comes to rest",
                    SettleOutcome::Flapping => "the fleet flaps",
                    SettleOutcome::TimedOut => "the time runs out",
                };
                let settling = (Subject::Settling, Fact::OptionalText(text.into()));
                let progress = (Subject::Progress, Fact::OptionalText("goes on".into()));
                return Ok(
                    self.finish_stage(Some(self.current_step), Facts::from([settling, progress]))
                );
            }
        }
        let facts = self.final_facts();
        Ok(self.finish_stage(None, facts))
    }

    /// The facts about the end of the run: how far it got, and the verdict of each check.
    fn final_facts(&self) -> Facts {
        let all_steps = self.steps().len();
        let progress = if self.ended_steps < all_steps {
            format!(
                "stops after {} of {all_steps}",
                count(self.ended_steps, "step")
            )
        } else {
            "reaches its end".into()
        };
        let mut facts = Facts::from([(Subject::Progress, Fact::OptionalText(progress))]);
        let mut times_seen: BTreeMap<&str, usize> = BTreeMap::new();
        for check_result in &self.reader.check_results {
            let earlier = times_seen.entry(&check_result.name).or_default();
            let verdict = format!("{:?}", check_result.verdict).to_lowercase();
            facts.insert(
                Subject::Check(check_result.name.clone(), *earlier),
                Fact::OptionalText(verdict),
            );
            *earlier += 1;
        }
        facts
    }

    /// The reasons why a comparison with this trace may mislead.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        if let Some(unknown) = &self.unknown {
            let cause = format!("part of the run is unknown: {}", unknown.cause);
            warnings.push(Diagnostic::in_file(&self.name, cause).help(&*unknown.help));
        }
        if self.is_active_since_settle {
            let cause = "the run ends without settling, so timing may show as a difference";
            warnings.push(
                Diagnostic::in_file(&self.name, cause).help("end the scenario with `settle`"),
            );
        }
        if !self.is_at_rest() {
            let cause =
                "the fleet does not come to rest, so its clusters are not compared from there";
            warnings.push(Diagnostic::in_file(&self.name, cause));
        }
        warnings
    }

    fn is_at_rest(&self) -> bool {
        matches!(
            self.outcome,
            SettleOutcome::Converged | SettleOutcome::Blocked
        )
    }

    fn record(&mut self, event: &Event) {
        self.fleet.fold(event);
        match &event.change {
            Change::StepStarted { index } => self.current_step = *index,
            Change::Step { .. } => self.ended_steps += 1,
            Change::Helm { .. } | Change::Object { .. } => self.is_active_since_settle = true,
            Change::Rollout { profile, slots, .. } => {
                let rollout = self.rollouts.entry(profile.clone()).or_default();
                rollout.slots = rollout.slots.max(*slots);
            }
            Change::Summary { profile, .. }
            | Change::SummaryDeleting { profile }
            | Change::SummaryDeleted { profile } => {
                self.is_active_since_settle = true;
                if let Some(cluster) = &event.cluster {
                    self.count_updating(profile, cluster.id);
                }
            }
            Change::Profile { outline, .. } => self.has_max_update |= outline.limited,
            Change::Unknown { scope, unknown } if !matches!(scope, UnknownScope::Pods { .. }) => {
                self.unknown.get_or_insert_with(|| unknown.clone());
            }
            Change::Resource {
                key,
                object: Some(object),
                ..
            } if key.group == kinds::CONFIG_GROUP && key.kind.ends_with("Profile") => {
                // A trace holds the masked body, which need not parse as a profile.
                let is_dry = written::is_dry_run(&object.manifest);
                if is_dry {
                    self.dry_run_profiles.insert(key.path().into());
                } else {
                    self.dry_run_profiles.remove(&*key.path());
                }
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
        if is_updating {
            rollout.updating.insert(id);
        } else {
            rollout.updating.remove(&id);
        }
        rollout.peak = rollout.peak.max(rollout.updating.len());
    }

    fn finish_stage(&mut self, settle_step: Option<usize>, mut fleet: Facts) -> Stage {
        for (profile, rollout) in &mut self.rollouts {
            if rollout.slots > 0 && rollout.peak > rollout.slots {
                fleet.insert(
                    Subject::MaxUpdate(profile.clone()),
                    Fact::Text("exceeded".into()),
                );
            }
            rollout.slots = self
                .fleet
                .profiles
                .get(profile)
                .map_or(0, |view| view.slots);
            rollout.peak = rollout.updating.len();
        }
        let management = ClusterFacts {
            labels: Arc::default(),
            facts: Facts::new(),
        };
        let mut clusters = BTreeMap::from([("management".into(), management)]);
        for (id, operations) in &mut self.operations {
            let cluster = &self.fleet[*id];
            let mut facts = Facts::new();
            operations.finish_stage(&self.fleet, &mut facts);
            facts::add_cluster_state(cluster, &self.dry_run_profiles, &mut facts);
            clusters.insert(
                cluster.handle.name.clone(),
                ClusterFacts {
                    labels: cluster.labels.clone(),
                    facts,
                },
            );
        }
        Stage {
            settle_step,
            is_at_rest: self.is_at_rest(),
            has_max_update: self.has_max_update,
            fleet,
            clusters,
        }
    }
}
