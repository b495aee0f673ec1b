//! The other summaries that a summary waits for: prerequisites before it deploys, and dependents and
//! successors before it tears down. Every poll looks at them again.

use fleet_twin_model::api::ObjectKey;
use fleet_twin_model::status_message::StatusMessage;

use super::SummaryReconciler;
use crate::addon::summary::{Dependencies, Summary};

impl SummaryReconciler<'_> {
    pub(super) fn deploy_dependencies(&self) -> Dependencies {
        let profile = &self.summary().spec;
        if profile.spec.depends_on.is_empty() {
            return Dependencies::Met("no dependencies");
        }
        let kind = &profile.key.kind;
        for name in &profile.spec.depends_on {
            let reason = match self.summary_on_same_cluster(&profile.sibling(name)) {
                Some(prerequisite) if prerequisite.is_provisioned() => continue,
                Some(_) => StatusMessage::PendingPrerequisite { kind, name },
                None => StatusMessage::AbsentPrerequisite { kind, name },
            };
            return Dependencies::Unmet(reason.into());
        }
        Dependencies::Met("All dependencies deployed")
    }

    pub(super) fn teardown_dependencies(&self) -> Dependencies {
        if let Some(dependent) = self.first_dependent() {
            let summary = &dependent.name(self.cluster());
            return Dependencies::Unmet(StatusMessage::Dependent { summary }.into());
        }
        if self.runtime.behaviours().transition_from {
            self.successor_dependencies()
        } else {
            Dependencies::Unset
        }
    }

    /// Only the name is compared, so a Profile also holds up the ClusterProfile of that name.
    fn first_dependent(&self) -> Option<&Summary> {
        let summary = self.summary();
        let on_cluster = self.summaries.on_cluster(summary.cluster).iter();
        on_cluster
            .filter(|other| **other != self.id)
            .map(|other| &self.summaries[*other])
            .find(|other| other.spec.spec.depends_on.contains(&summary.spec.key.name))
    }

    /// Successors are found by their selector and the cluster's labels, so they need no summary yet.
    fn successor_dependencies(&self) -> Dependencies {
        let entry = self.cluster();
        let cluster = match &entry.cached {
            Some(cluster) if !entry.deleting => cluster,
            _ => return Dependencies::Met("cluster not found"),
        };
        let candidates = self.profiles.candidates_for(entry.id()).into_iter();
        let successors = candidates
            .filter_map(|other| self.profiles[other].cached.as_ref())
            .filter(|profile| profile.transitions_from(&self.summary().spec.key))
            .filter(|profile| {
                profile.choice.selector.matches(&cluster.labels) || profile.choice.names(&entry.key)
            });
        let mut message = "no transitions pending";
        for successor in successors {
            let reason = match self.summary_on_same_cluster(&successor.key) {
                Some(summary) if summary.is_provisioned() => {
                    message = "all transitioning successors are provisioned";
                    continue;
                }
                Some(_) => StatusMessage::PendingSuccessor(&successor.key),
                None => StatusMessage::AbsentSuccessor(&successor.key),
            };
            return Dependencies::Unmet(reason.into());
        }
        Dependencies::Met(message)
    }

    fn summary_on_same_cluster(&self, profile: &ObjectKey) -> Option<&Summary> {
        let profile = self.profiles.find(profile)?;
        let id = self.summaries.find(profile, self.summary().cluster)?;
        Some(&self.summaries[id])
    }
}
