//! Two seeds have the same outcome if their verdicts, their operations and their final states are the same. The
//! time, the order and the cluster of each operation are left out.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{ObjectKey, ReleaseKey};
use fleet_twin_model::event::ObjectAction;
use fleet_twin_run::Run;
use fleet_twin_timeline::judge::{END, Outcome, SETTLE, STEP, Verdict};
use fleet_twin_timeline::report::phrases;
use fleet_twin_timeline::run_summary::{HelmOperation, Topic};

/// Identifies a check across scenarios that differ only by their faults and their clusters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CheckId {
    /// A check that the scenario states, by its position. The invariants come first, then the checks of the
    /// steps.
    Written(usize),
    /// Any `settle`.
    Settling,
    /// Any step that names something which is not there.
    Step,
    /// The check of how the fleet ends.
    End,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RunFact {
    Helm(HelmOperation),
    Object(ObjectAction, Arc<ObjectKey>),
    /// At the end some cluster has the release, at this version and with this owner.
    FinalRelease(ReleaseKey, Name, Option<Name>),
    /// The last `settle` found the profile blocked.
    BlockedProfile(Name),
}

/// Runs with equal signatures are reported as one outcome.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Signature {
    /// The checks that did not pass.
    pub unmet: BTreeSet<(CheckId, Verdict)>,
    /// Whether an error stopped the run.
    is_stopped: bool,
    pub facts: BTreeSet<RunFact>,
}

impl Signature {
    /// The signature for a run with injected faults, in which failed Helm operations are to be expected.
    pub fn ignoring_failed_helm(run: &Run<'_>) -> Self {
        let mut signature = Self::of(run);
        signature
            .facts
            .retain(|fact| !matches!(fact, RunFact::Helm(operation) if !operation.ok));
        signature
    }

    pub fn of(run: &Run<'_>) -> Self {
        let account = &run.timeline.summary;
        let fleet = &run.timeline.fleet;
        let helm = account.helm.keys().cloned().map(RunFact::Helm);
        let objects = account
            .steps
            .iter()
            .flat_map(|step| step.topics.keys())
            .filter_map(|topic| match topic {
                Topic::Object(action, key) => Some(RunFact::Object(*action, key.clone())),
                _ => None,
            });
        let releases = fleet
            .managed()
            .flat_map(|cluster| &cluster.releases)
            .filter_map(|(key, release)| {
                Some(RunFact::FinalRelease(
                    key.clone(),
                    release.installed()?.version.clone(),
                    release.owner.clone(),
                ))
            });
        let settled = account
            .steps
            .iter()
            .rev()
            .find_map(|step| step.settled.as_ref());
        let blocked = settled
            .iter()
            .flat_map(|(.., blockers)| blockers)
            .map(|blocker| RunFact::BlockedProfile(blocker.profile.clone()));
        let facts = helm.chain(objects).chain(releases).chain(blocked).collect();
        let unmet = unmet_checks(run)
            .into_iter()
            .map(|(id, outcome)| (id, outcome.verdict))
            .collect();
        Self {
            unmet,
            is_stopped: run.error().is_some(),
            facts,
        }
    }

    pub fn verdict(&self) -> Verdict {
        let mut verdict = if self.is_stopped {
            Verdict::Error
        } else {
            Verdict::Passed
        };
        for (_, of_check) in &self.unmet {
            verdict = verdict.max(*of_check);
        }
        verdict
    }

    pub fn has_verdicts_of(&self, other: &Self) -> bool {
        self.unmet == other.unmet && self.is_stopped == other.is_stopped
    }
}

/// The checks that did not pass.
pub(super) fn unmet_checks(run: &Run<'_>) -> Vec<(CheckId, Outcome)> {
    let mut unmet = Vec::new();
    let mut written_checks = 0;
    for outcome in run.timeline.judge.outcomes(&run.timeline.fleet) {
        let id = match outcome.kind {
            SETTLE => CheckId::Settling,
            STEP => CheckId::Step,
            END => CheckId::End,
            _ => CheckId::Written(written_checks),
        };
        if matches!(id, CheckId::Written(_)) {
            written_checks += 1;
        }
        if outcome.verdict != Verdict::Passed {
            unmet.push((id, outcome));
        }
    }
    unmet
}

impl fmt::Display for RunFact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Helm(operation) => f.write_str(&phrases::topic(&Topic::Helm(operation.clone()))),
            Self::Object(action, key) => write!(f, "{action} {key}"),
            Self::FinalRelease(release, version, Some(owner)) => {
                write!(f, "ends with {release} {version}, owned by {owner}")
            }
            Self::FinalRelease(release, version, None) => {
                write!(f, "ends with {release} {version}, owned by no profile")
            }
            Self::BlockedProfile(profile) => write!(f, "ends with {profile} blocked"),
        }
    }
}
