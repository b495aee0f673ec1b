//! Profiles that enter or leave DryRun. It puts their removals off until it ends, and by then the old
//! manifests no longer show what is to go.

use std::collections::BTreeSet;

use fleet_twin_model::Name;
use fleet_twin_model::api::{ExportedSummary, Profile};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::pattern::fits;
use fleet_twin_model::wording::some_of;

use crate::Proposal;
use crate::analyze::unknowns::UnknownAnalysis;
use crate::findings::UnknownImpact;

impl Proposal {
    /// Whether an export shows that the profile has never deployed anything.
    pub(crate) fn was_never_live(&self, profile: &str) -> bool {
        let mut summaries = self.summaries_of(profile).peekable();
        summaries.peek().is_some()
            && summaries.all(|it| releases(it).is_empty() && !may_have_objects(it))
    }

    fn summaries_of(&self, profile: &str) -> impl Iterator<Item = ExportedSummary<'_>> {
        let summaries = self
            .scenario
            .manifests
            .iter()
            .filter_map(|object| ExportedSummary::of(object));
        summaries.filter(move |summary| summary.is_of(profile))
    }
}

impl UnknownAnalysis<'_> {
    pub fn weigh_dry_runs(&mut self) {
        let trial = self.trial;
        for (name, old) in &trial.old.profiles {
            match trial.new.profiles.get(name) {
                Some(new) if new.spec.is_dry_run() && !old.spec.is_dry_run() => {
                    self.weigh_entry(name, old, new)
                }
                Some(new) if old.spec.is_dry_run() && !new.spec.is_dry_run() => {
                    self.weigh_exit(name, new)
                }
                _ => {}
            }
        }
    }

    fn weigh_entry(&mut self, name: &Name, old: &Profile, new: &Profile) {
        let trial = self.trial;
        let drops = !old
            .spec
            .wanted_releases()
            .is_subset(&new.spec.wanted_releases())
            || old.changes_content_entry(new);
        for cluster in trial
            .old
            .fleet
            .managed()
            .filter(|cluster| cluster.summary(name).is_some())
        {
            if drops || trial.lets_go(name, cluster) {
                let cause = format!("{name} may remove what it has deployed once it leaves DryRun");
                self.doubt(
                    Unknown::new(
                        UnknownKind::DryRun,
                        cause,
                        "plan the same edit without DryRun",
                    ),
                    UnknownImpact::Verdict,
                    Some(&cluster.handle.name),
                );
            }
        }
    }

    /// Only an export tells what the profile deployed before DryRun.
    fn weigh_exit(&mut self, name: &Name, new: &Profile) {
        let trial = self.trial;
        let mut summaries = trial.proposal.summaries_of(name).peekable();
        if summaries.peek().is_none() && !trial.proposal.is_export {
            let cause = format!(
                "{name} leaves DryRun: if it was ever live, it now removes what it has dropped since"
            );
            let help = "pass an export with its ClusterSummaries as --fleet";
            self.doubt(
                Unknown::new(UnknownKind::DryRun, cause, help),
                UnknownImpact::Verdict,
                None,
            );
        }
        let staying = trial
            .new
            .fleet
            .managed()
            .filter(|it| it.summary(name).is_some_and(|it| !it.leaving));
        let (staying, wanted): (BTreeSet<&str>, _) = (
            staying.map(|it| &*it.handle.name).collect(),
            new.spec.wanted_releases(),
        );
        for summary in summaries {
            let (cluster, mut going) = (summary.cluster(), releases(summary));
            if staying.contains(&*cluster) {
                going.retain(|release| !wanted.iter().any(|pattern| fits(pattern, release)));
            } else if new.spec.leaves_policies() {
                going.clear();
            } else if may_have_objects(summary) {
                going.push("its objects".into());
            }
            if !going.is_empty() {
                let cause = format!(
                    "{name} leaves DryRun, and may remove {}, which it dropped meanwhile",
                    some_of(&going)
                );
                let help = "see what goes with `sveltosctl show dryrun`";
                self.doubt(
                    Unknown::new(UnknownKind::DryRun, cause, help),
                    UnknownImpact::Verdict,
                    Some(&cluster.into()),
                );
            }
        }
    }
}

fn releases(summary: ExportedSummary<'_>) -> Vec<String> {
    summary
        .releases()
        .filter(|it| it.conflict.is_none())
        .map(|it| it.key.to_string())
        .collect()
}

/// DryRun adds to these kinds too, so they prove nothing.
fn may_have_objects(summary: ExportedSummary<'_>) -> bool {
    summary.deployed_kinds().next().is_some()
}
