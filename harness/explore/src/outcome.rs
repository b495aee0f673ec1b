//! What makes the runs of two seeds the same outcome: their verdicts, what was done, and how they ended.
//! When it happened, in which order and on which clusters is left out.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{ObjectKey, ReleaseKey};
use fleet_twin_model::event::ObjectAction;
use fleet_twin_run::Run;
use fleet_twin_timeline::account::{HelmOperation, Topic};
use fleet_twin_timeline::judge::{END, Outcome, SETTLE, STEP, Verdict};
use fleet_twin_timeline::report::phrases;

/// Identifies a check across scenarios that differ only by their faults and their clusters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CheckId {
    /// By its position among the invariants and then the checks of the steps.
    Written(usize),
    /// Any `settle`.
    Settling,
    /// Any step that names something which is not there.
    Step,
    /// The check of how the fleet ends.
    End,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Happening {
    Helm(HelmOperation),
    Object(ObjectAction, Arc<ObjectKey>),
    /// At the end some cluster has the release, at this version and with this owner.
    Holds(ReleaseKey, Name, Option<Name>),
    /// The last `settle` found the profile blocked.
    Blocked(Name),
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Signature {
    pub unmet: BTreeSet<(CheckId, Verdict)>,
    is_stopped: bool,
    pub happenings: BTreeSet<Happening>,
}

impl Signature {
    /// With injected faults, the Helm operations that fail say nothing new.
    pub fn despite_faults(run: &Run<'_>) -> Self {
        let mut signature = Self::of(run);
        signature
            .happenings
            .retain(|it| !matches!(it, Happening::Helm(operation) if !operation.ok));
        signature
    }

    pub fn of(run: &Run<'_>) -> Self {
        let (account, fleet) = (&run.timeline.account, &run.timeline.fleet);
        let helm = account.helm.keys().cloned().map(Happening::Helm);
        let objects = account
            .steps
            .iter()
            .flat_map(|step| step.topics.keys())
            .filter_map(|topic| match topic {
                Topic::Object(action, key) => Some(Happening::Object(*action, key.clone())),
                _ => None,
            });
        let releases = fleet
            .managed()
            .flat_map(|cluster| &cluster.releases)
            .filter_map(|(key, release)| {
                Some(Happening::Holds(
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
            .map(|it| Happening::Blocked(it.profile.clone()));
        let mut happenings = BTreeSet::new();
        happenings.extend(helm.chain(objects).chain(releases).chain(blocked));
        let unmet = unmet(run)
            .map(|(id, outcome)| (id, outcome.verdict))
            .collect();
        Self {
            unmet,
            is_stopped: run.problem().is_some(),
            happenings,
        }
    }

    pub fn verdict(&self) -> Verdict {
        let verdicts = self
            .unmet
            .iter()
            .map(|(_, verdict)| *verdict)
            .chain(self.is_stopped.then_some(Verdict::Error));
        verdicts.max().unwrap_or(Verdict::Passed)
    }

    pub fn has_verdicts_of(&self, other: &Self) -> bool {
        (&self.unmet, self.is_stopped) == (&other.unmet, other.is_stopped)
    }
}

/// The checks that did not pass.
pub(super) fn unmet(run: &Run<'_>) -> impl Iterator<Item = (CheckId, Outcome)> + use<> {
    let outcomes = run.timeline.judge.outcomes(&run.timeline.fleet).into_iter();
    let identified = outcomes.scan(0, |written, outcome| {
        let id = match outcome.kind {
            SETTLE => CheckId::Settling,
            STEP => CheckId::Step,
            END => CheckId::End,
            _ => CheckId::Written(*written),
        };
        *written += usize::from(matches!(id, CheckId::Written(_)));
        Some((id, outcome))
    });
    identified.filter(|(_, outcome)| outcome.verdict != Verdict::Passed)
}

impl fmt::Display for Happening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Helm(operation) => f.write_str(&phrases::topic(&Topic::Helm(operation.clone()))),
            Self::Object(action, key) => write!(f, "{action} {key}"),
            Self::Holds(release, version, Some(owner)) => {
                write!(f, "ends with {release} {version}, owned by {owner}")
            }
            Self::Holds(release, version, None) => {
                write!(f, "ends with {release} {version}, owned by no profile")
            }
            Self::Blocked(profile) => write!(f, "ends with {profile} blocked"),
        }
    }
}
