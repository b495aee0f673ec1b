//! Surprises that the change brings in, although it removes nothing and completes.

use std::collections::BTreeSet;

use fleet_twin_model::wording::{count, some_of};

use crate::Proposal;
use crate::findings::{Clusters, Findings, Warning, WarningKind};
use crate::simulate::trial::Trial;

/// The fields of a chart's entry that Sveltos does not compare with the installed release.
const CHART_IDENTITY: [&str; 2] = [".chartName", ".repositoryURL"];

impl Trial<'_> {
    /// `maxUpdate` rations only edits of the profile itself.
    pub fn add_bypassed_limits(&self, findings: &mut Findings) {
        for (name, peak) in self.peak_updating {
            let matching = self
                .new
                .fleet
                .managed()
                .filter(|cluster| cluster.summary(name).is_some())
                .count();
            let Some(slots) = self
                .new
                .fleet
                .profile(name)
                .and_then(|profile| profile.spec.slots(matching))
            else {
                continue;
            };
            let mut changed = Clusters::new();
            for (id, record) in self.records {
                if record
                    .acts
                    .values()
                    .any(|act| act.profile.as_ref() == Some(name))
                {
                    changed.insert(self.new.fleet[*id].handle.name.clone());
                }
            }
            if *peak <= slots || changed.len() <= slots {
                continue;
            }
            let read = self
                .causes
                .read_by(name)
                .iter()
                .map(|edit| self.proposal.edits[*edit].key.to_string());
            let read: Vec<String> = read.collect();
            let edited = if !read.is_empty() {
                some_of(&read)
            } else if changed
                .iter()
                .filter(|cluster| self.causes.edits_cluster(cluster))
                .count()
                > slots
            {
                "the clusters".to_owned()
            } else {
                continue;
            };
            let message = format!(
                "the edit of {edited} bypasses the maxUpdate of {name}, and reaches more than {} at once",
                count(slots, "cluster")
            );
            let warning = Warning {
                kind: WarningKind::MaxUpdateBypassed,
                message,
            };
            findings
                .remarks
                .warnings
                .entry(warning)
                .or_default()
                .extend(changed);
        }
    }
}

impl Proposal {
    /// For the edits, of those that are not `effective`, that point a release at another chart.
    pub(crate) fn charts_not_upgraded(&self, effective: &BTreeSet<usize>) -> Vec<Warning> {
        let mut warnings = Vec::new();
        for (position, edit) in self.edits.iter().enumerate() {
            let renames = |path: &str| CHART_IDENTITY.iter().any(|field| path.ends_with(field));
            let Some(field) = edit
                .fields
                .iter()
                .find(|field| renames(&field.path) && !field.is_drift)
            else {
                continue;
            };
            if !effective.contains(&position) {
                let (file, line) = field.place();
                let message = format!(
                    "{file}:{line} names another chart, which Sveltos takes only at the next change of version, values or patches"
                );
                warnings.push(Warning {
                    kind: WarningKind::ChartNotUpgraded,
                    message,
                });
            }
        }
        warnings
    }
}
