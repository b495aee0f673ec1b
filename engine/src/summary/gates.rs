//! What a summary waits for before it deploys or tears down: pauses, prerequisites, dependents and
//! successors. Each gate is asked again on every poll.

use fleet_twin_model::api::{Feature, ObjectKey};
use fleet_twin_model::event::FeatureStatus;
use fleet_twin_model::status_message::StatusMessage;

use super::Dependencies;
use crate::state::{State, SummaryId};

impl State {
    /// Records whether the summary is suspended, and returns it.
    pub(super) fn is_suspended(&mut self, id: SummaryId) -> bool {
        let summary = &self.summaries[id];
        let paused = self.clusters[summary.cluster].is_paused() || summary.spec.pauses_summaries();
        if paused != summary.status.progress.suspended {
            self.update_status(id, |status| status.suspended = paused);
        }
        paused
    }

    /// Records the gate's verdict, and returns whether the summary may go on.
    pub(super) fn passes(&mut self, id: SummaryId, verdict: Dependencies) -> bool {
        let summary = &self.summaries[id];
        let open = !matches!(verdict, Dependencies::Unmet(_));
        if open && summary.status.progress.dependencies == verdict {
            return true;
        }
        let status_of =
            |feature: &Feature| summary.status.feature(*feature).map(|state| state.status);
        let (features, next): (Vec<Feature>, _) = if open {
            let blocked = Feature::ALL
                .into_iter()
                .filter(|feature| status_of(feature) == Some(FeatureStatus::Blocked));
            (
                blocked.collect(),
                if summary.deleted.is_some() {
                    FeatureStatus::Removing
                } else {
                    FeatureStatus::Provisioning
                },
            )
        } else {
            let blocks = |feature: &Feature| {
                self.behaviours.blocked_status && status_of(feature) != Some(FeatureStatus::Removed)
            };
            (
                summary.spec.spec.features().filter(blocks).collect(),
                FeatureStatus::Blocked,
            )
        };
        self.update_status(id, |status| {
            status.dependencies = verdict;
            for feature in features {
                status.set(feature, next, None);
            }
        });
        open
    }

    /// The summary that the profile with this key has on the same cluster as `id`.
    fn neighbour(&self, id: SummaryId, profile: &ObjectKey) -> Option<SummaryId> {
        self.profiles[self.profiles.find(profile)?]
            .summaries
            .get(&self.summaries[id].cluster)
            .copied()
    }

    pub(super) fn prerequisites_verdict(&self, id: SummaryId) -> Dependencies {
        let profile = &self.summaries[id].spec;
        let kind = &profile.key.kind;
        for name in &profile.spec.depends_on {
            let why = match self.neighbour(id, &profile.sibling(name)) {
                None => StatusMessage::AbsentPrerequisite { kind, name },
                Some(other) if !self.summaries[other].is_provisioned() => {
                    StatusMessage::PendingPrerequisite { kind, name }
                }
                Some(_) => continue,
            };
            return Dependencies::Unmet(why.into());
        }
        Dependencies::Met(if profile.spec.depends_on.is_empty() {
            "no dependencies"
        } else {
            "All dependencies deployed"
        })
    }

    pub(super) fn teardown_verdict(&self, id: SummaryId) -> Dependencies {
        let summary = &self.summaries[id];
        // Only the name is compared, so a Profile also holds up the ClusterProfile of that name.
        let depends = |other: &&SummaryId| {
            **other != id
                && self.summaries[**other]
                    .spec
                    .spec
                    .depends_on
                    .contains(&summary.spec.key.name)
        };
        match self.clusters[summary.cluster]
            .summaries
            .iter()
            .find(depends)
        {
            Some(other) => Dependencies::Unmet(
                StatusMessage::Dependent {
                    summary: &self.summary_name(*other),
                }
                .into(),
            ),
            None if self.behaviours.transition_from => self.successors_verdict(id),
            None => Dependencies::Unset,
        }
    }

    /// Successors are found by their selector and the cluster's labels, so they need no summary yet.
    fn successors_verdict(&self, id: SummaryId) -> Dependencies {
        let (own, slot) = (
            &self.summaries[id].spec.key,
            &self.clusters[self.summaries[id].cluster],
        );
        let Some(cluster) = slot.cached.as_ref().filter(|_| !slot.deleting) else {
            return Dependencies::Met("cluster not found");
        };
        let near = self.profiles_near(self.summaries[id].cluster).into_iter();
        let successors = near
            .filter_map(|other| self.profiles[other].cached.as_ref())
            .filter(|profile| {
                profile.succeeds(own)
                    && (profile.choice.selector.matches(&cluster.labels)
                        || profile.choice.names(&slot.key))
            });
        let mut verdict = Dependencies::Met("no transitions pending");
        for successor in successors {
            let why = match self.neighbour(id, &successor.key) {
                None => StatusMessage::AbsentSuccessor(&successor.key),
                Some(other) if !self.summaries[other].is_provisioned() => {
                    StatusMessage::PendingSuccessor(&successor.key)
                }
                Some(_) => {
                    verdict = Dependencies::Met("all transitioning successors are provisioned");
                    continue;
                }
            };
            return Dependencies::Unmet(why.into());
        }
        verdict
    }
}
