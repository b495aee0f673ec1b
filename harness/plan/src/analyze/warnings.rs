//! Finds surprises in a change that neither remove nor stall anything.

use std::collections::BTreeSet;

use fleet_twin_model::Name;
use fleet_twin_model::wording::{count, some_of};

use crate::Proposal;
use crate::findings::{Clusters, Findings, Warning, WarningKind};
use crate::read::edit::FieldChange;
use crate::simulate::trial::Trial;

/// The fields of a `helmCharts` entry that Sveltos does not compare with the installed release.
const CHART_IDENTITY_FIELDS: [&str; 2] = [".chartName", ".repositoryURL"];

impl Trial<'_> {
    /// Warns if more clusters update at once than `maxUpdate` allows. Sveltos applies that limit only to
    /// edits of the profile itself.
    pub fn add_max_update_warnings(&self, findings: &mut Findings) {
        for (name, peak) in self.peak_updating {
            let Some(slots) = self.max_update_slots(name) else {
                continue;
            };
            let changed = self.clusters_changed_by(name);
            if *peak <= slots || changed.len() <= slots {
                continue;
            }
            let edited_inputs: Vec<String> = self
                .causes
                .edited_inputs(name)
                .iter()
                .map(|edit| self.proposal.edits[*edit].key.to_string())
                .collect();
            let edited_clusters = changed
                .iter()
                .filter(|cluster| self.causes.edits_cluster(cluster))
                .count();
            let edited = if !edited_inputs.is_empty() {
                some_of(&edited_inputs)
            } else if edited_clusters > slots {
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
            findings.add_warning(warning, changed);
        }
    }

    fn clusters_changed_by(&self, profile: &Name) -> Clusters {
        self.records
            .keys()
            .filter(|id| {
                self.changes_on(**id)
                    .any(|(_, record)| record.profile.as_ref() == Some(profile))
            })
            .map(|id| self.new.fleet[*id].handle.name.clone())
            .collect()
    }
}

impl Proposal {
    /// Warns of each edit that points a release at another chart, and yet has no effect.
    pub(crate) fn chart_not_upgraded_warnings(
        &self,
        effective_edits: &BTreeSet<usize>,
    ) -> Vec<Warning> {
        let names_other_chart = |field: &&FieldChange| {
            !field.is_drift
                && CHART_IDENTITY_FIELDS
                    .iter()
                    .any(|suffix| field.path.ends_with(suffix))
        };
        let mut warnings = Vec::new();
        for (index, edit) in self.edits.iter().enumerate() {
            if !effective_edits.contains(&index)
                && let Some(field) = edit.fields.iter().find(names_other_chart)
            {
                let file = field.file();
                let line = field.line();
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
