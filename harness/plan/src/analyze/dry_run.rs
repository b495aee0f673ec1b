//! Checks the profiles that enter or leave DryRun.
//!
//! DryRun postpones a profile's removals until it ends. By then the old manifests no longer show what
//! will be removed.

use std::collections::BTreeSet;

use fleet_twin_model::Name;
use fleet_twin_model::api::{ExportedSummary, Profile};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::pattern::glob_matches;
use fleet_twin_model::wording::some_of;

use super::Analysis;
use crate::Proposal;
use crate::findings::UnknownImpact;

impl Proposal {
    /// Whether an export shows that the profile has never deployed anything.
    pub(crate) fn was_never_live(&self, profile: &str) -> bool {
        let mut summaries = self.exported_summaries(profile).peekable();
        summaries.peek().is_some()
            && summaries
                .all(|summary| managed_releases(summary).is_empty() && !may_have_objects(summary))
    }
}

impl Analysis<'_> {
    pub fn check_dry_run_changes(&mut self) {
        let trial = self.trial;
        for (name, old) in &trial.old.profiles {
            let Some(new) = trial.new.profiles.get(name) else {
                continue;
            };
            match (old.spec.is_dry_run(), new.spec.is_dry_run()) {
                (false, true) => self.check_entering_dry_run(name, old, new),
                (true, false) => self.check_leaving_dry_run(name, new),
                (false, false) | (true, true) => {}
            }
        }
    }

    fn check_entering_dry_run(&mut self, name: &Name, old: &Profile, new: &Profile) {
        let trial = self.trial;
        let keeps_releases = old
            .spec
            .releases_to_install()
            .is_subset(&new.spec.releases_to_install());
        let drops_content = !keeps_releases || old.changes_content_entry(new);
        for cluster in trial.old.fleet.managed() {
            if cluster.summary(name).is_some()
                && (drops_content || trial.stops_matching(name, cluster))
            {
                let cause = format!("{name} may remove what it has deployed once it leaves DryRun");
                let help = "plan the same edit without DryRun";
                let unknown = Unknown::new(UnknownKind::DryRun, cause, help);
                self.findings
                    .add_blocking_unknown(unknown, &cluster.handle.name);
            }
        }
    }

    /// Only an export tells what the profile deployed before DryRun.
    fn check_leaving_dry_run(&mut self, name: &Name, new: &Profile) {
        let trial = self.trial;
        let mut summaries = trial.proposal.exported_summaries(name).peekable();
        if summaries.peek().is_none() && !trial.proposal.is_export {
            let cause = format!(
                "{name} leaves DryRun: if it was ever live, it now removes what it has dropped since"
            );
            let help = "pass an export with its ClusterSummaries as --fleet";
            let unknown = Unknown::new(UnknownKind::DryRun, cause, help);
            self.findings
                .add_unknown(unknown, UnknownImpact::BlocksVerdict, None);
        }
        let still_matching: BTreeSet<&str> = trial
            .new
            .fleet
            .managed()
            .filter(|cluster| {
                cluster
                    .summary(name)
                    .is_some_and(|summary| !summary.is_deleting)
            })
            .map(|cluster| &*cluster.handle.name)
            .collect();
        let wanted = new.spec.releases_to_install();
        for summary in summaries {
            let cluster = summary.cluster();
            let mut removed = managed_releases(summary);
            if still_matching.contains(&*cluster) {
                removed
                    .retain(|release| !wanted.iter().any(|pattern| glob_matches(pattern, release)));
            } else if new.spec.leaves_policies() {
                removed.clear();
            } else if may_have_objects(summary) {
                removed.push("its objects".into());
            }
            if !removed.is_empty() {
                let cause = format!(
                    "{name} leaves DryRun, and may remove {}, which it dropped meanwhile",
                    some_of(&removed)
                );
                let help = "see what goes with `sveltosctl show dryrun`";
                let unknown = Unknown::new(UnknownKind::DryRun, cause, help);
                self.findings.add_blocking_unknown(unknown, &cluster.into());
            }
        }
    }
}

/// The releases of the summary that no other profile owns.
fn managed_releases(summary: ExportedSummary<'_>) -> Vec<String> {
    summary
        .releases()
        .filter(|release| release.conflict.is_none())
        .map(|release| release.key.to_string())
        .collect()
}

/// Whether the summary lists any deployed kind. DryRun adds to that list too, so it is no proof that
/// objects exist.
fn may_have_objects(summary: ExportedSummary<'_>) -> bool {
    summary.deployed_kinds().next().is_some()
}
