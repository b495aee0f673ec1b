//! The failures that a scenario expects.
//!
//! A check expects a failure if it held while the failure was there, and could not have held without it. The
//! expectation lasts as long as that failure does.

use std::collections::BTreeSet;

use fleet_twin_input::scenario::{Check, PodsCheck, ReleaseCheck, SummaryCheck};
use fleet_twin_model::api::{Feature, is_same_version};
use fleet_twin_model::event::{Change, ClusterId, Event, FeatureStatus, ReleaseStatus};
use fleet_twin_model::workload::is_selected;
use fleet_twin_model::{Name, semver};

use super::checks::names_release;
use super::failures::{self, Cause, Failure, Failures, Subject};
use crate::view::{ClusterView, Fleet};

#[derive(Clone, Default)]
pub(super) struct ExpectedFailures(BTreeSet<Failure>);

impl ExpectedFailures {
    pub fn contains(&self, failure: &Failure) -> bool {
        self.0.contains(failure)
    }

    pub fn add(&mut self, failure: Failure) {
        self.0.insert(failure);
    }

    /// Adds the workloads that are stuck before the first step and belong to no profile, as a real cluster may have.
    pub fn add_inherited(&mut self, fleet: &Fleet) {
        for failure in failures::find(fleet).into_keys() {
            if matches!(failure.subject, Subject::Workload { profile: None, .. }) {
                self.add(failure);
            }
        }
    }

    /// Adds those of the present `failures` that a check expects, which holds on `clusters`.
    pub fn add_check(
        &mut self,
        check: &Check,
        clusters: &BTreeSet<ClusterId>,
        failures: &Failures,
        fleet: &Fleet,
    ) {
        for failure in failures.keys() {
            let is_expected = match &failure.subject {
                Subject::Rollout { profile } => clusters
                    .iter()
                    .any(|id| expects_held_back(check, profile, &fleet[*id], fleet)),
                Subject::Object { name, .. } if clusters.contains(&ClusterId::MANAGEMENT) => {
                    reads_status_of(check, name)
                }
                subject => {
                    clusters.contains(&failure.cluster)
                        && expects(check, subject, &fleet[failure.cluster], fleet)
                }
            };
            if !is_expected {
                continue;
            }
            self.add(failure.clone());
            // Helm records a failed revision a moment before the summary shows the failure.
            if let Check::Release(ReleaseCheck {
                status: Some(ReleaseStatus::Failed),
                ..
            }) = check
                && let Subject::Summary {
                    profile,
                    feature,
                    cause: Cause::Unfinished,
                } = failure.subject.clone()
            {
                let subject = Subject::Summary {
                    profile,
                    feature,
                    cause: Cause::Failed,
                };
                self.add(Failure {
                    cluster: failure.cluster,
                    subject,
                });
            }
        }
    }

    /// Forgets the failures that have ended, and those of a summary or a workload that is given a new spec.
    pub fn observe(&mut self, event: &Event, fleet: &Fleet) {
        if self.0.is_empty() {
            return;
        }
        match (&event.change, &event.cluster) {
            (Change::Settled { .. }, _) => {
                let present = failures::find(fleet);
                self.0.retain(|failure| present.contains_key(failure));
            }
            (
                Change::Spec { profile, .. } | Change::SummaryCreated { profile, .. },
                Some(cluster),
            ) => {
                self.forget(cluster.id, |subject| subject.profile() == Some(profile));
            }
            (Change::Workload { name, .. }, Some(cluster)) => {
                self.forget(
                    cluster.id,
                    |subject| matches!(subject, Subject::Workload { name: stuck, .. } if stuck == name),
                );
            }
            _ => {}
        }
    }

    fn forget(&mut self, cluster: ClusterId, is_over: impl Fn(&Subject) -> bool) {
        // Failures are ordered by cluster, and within one cluster the network is last.
        let up_to_cluster = self.0.range(
            ..=Failure {
                cluster,
                subject: Subject::Network,
            },
        );
        let here = up_to_cluster
            .rev()
            .take_while(|failure| failure.cluster == cluster);
        let over: Vec<Failure> = here
            .filter(|failure| is_over(&failure.subject))
            .cloned()
            .collect();
        for failure in over {
            self.0.remove(&failure);
        }
    }
}

fn expects(check: &Check, subject: &Subject, cluster: &ClusterView, fleet: &Fleet) -> bool {
    match (check, subject) {
        (
            Check::Summary(check),
            Subject::Summary {
                profile, feature, ..
            },
        ) if check.profile == *profile => {
            let is_same_feature =
                check.feature.is_none() || feature.is_none() || check.feature == *feature;
            is_same_feature && says_not_provisioned(check)
        }
        (Check::Summary(check), Subject::Summary { profile, .. }) => {
            says_not_provisioned(check) && waits_for(&check.profile, profile, cluster, fleet)
        }
        (
            Check::Release(check),
            Subject::Summary {
                profile,
                feature: None | Some(Feature::Helm),
                cause,
            },
        ) => {
            let names_other_owner = check.owner.as_ref().is_some_and(|owner| owner != profile);
            (*cause == Cause::Conflict && names_other_owner && lists_release(profile, check, fleet))
                || says_not_deployed(check, profile, cluster, fleet)
        }
        (Check::Pods(check), Subject::Workload { name, .. }) => {
            is_selected(name, &check.namespace, &check.workload)
                && check.ready < wanted_pods(check, cluster)
        }
        (Check::Nodes(check), Subject::Workload { .. } | Subject::Network) => !check.ready,
        (Check::Notification(check), Subject::Object { name, .. }) => {
            let sender = name.strip_prefix("ClusterHealthCheck ");
            check.delivered == Some(false)
                && sender.is_some_and(|sender| {
                    check
                        .cluster_health_check
                        .as_deref()
                        .is_none_or(|wanted| wanted == sender)
                })
        }
        _ => false,
    }
}

/// Whether the check says that the profile's rollout has not reached the cluster.
fn expects_held_back(check: &Check, profile: &Name, cluster: &ClusterView, fleet: &Fleet) -> bool {
    let is_selected = || {
        let profile = fleet.profile(profile).zip(fleet.registration(cluster));
        profile
            .is_some_and(|(profile, object)| profile.choice.matches(object.key(), &cluster.labels))
    };
    match check {
        Check::Summary(check) => check.profile == *profile && check.absent && is_selected(),
        Check::Release(check) => says_not_deployed(check, profile, cluster, fleet) && is_selected(),
        _ => false,
    }
}

/// Whether the check reads the status of the `stalled` object, which is given as `Kind name` or `Kind namespace/name`.
fn reads_status_of(check: &Check, stalled: &str) -> bool {
    let Check::Object(check) = check else {
        return false;
    };
    let (kind, path) = stalled.split_once(' ').unwrap_or_default();
    let reads_status = check
        .fields
        .as_ref()
        .is_some_and(|fields| fields.contains_key("status"));
    reads_status && check.kind == kind && path.rsplit('/').next() == Some(&check.name)
}

fn says_not_provisioned(check: &SummaryCheck) -> bool {
    use FeatureStatus::{Provisioned, Removed};
    check.message.is_some()
        || check
            .status
            .is_some_and(|status| !matches!(status, Provisioned | Removed))
}

/// Whether the summary of `waiting` waits for that of `other`, by `dependsOn` or `transitionFrom`.
fn waits_for(waiting: &Name, other: &Name, cluster: &ClusterView, fleet: &Fleet) -> bool {
    let depends = fleet
        .profiles
        .get(waiting)
        .is_some_and(|view| view.outline.depends_on.contains(other));
    let is_replaced = fleet
        .profiles
        .get(other)
        .is_some_and(|view| view.outline.transition_from.contains(waiting));
    (depends || is_replaced)
        && cluster
            .summary(waiting)
            .is_some_and(|summary| summary.waiting.is_some())
}

fn lists_release(profile: &Name, check: &ReleaseCheck, fleet: &Fleet) -> bool {
    let mut listed = fleet
        .profiles
        .get(profile)
        .into_iter()
        .flat_map(|view| &view.outline.releases);
    listed.any(|release| names_release(&check.name, release))
}

/// Whether the check says that a release is not as the profile asks for it.
fn says_not_deployed(
    check: &ReleaseCheck,
    profile: &Name,
    cluster: &ClusterView,
    fleet: &Fleet,
) -> bool {
    if !lists_release(profile, check, fleet)
        || cluster
            .summary(profile)
            .is_some_and(|summary| summary.is_deleting)
    {
        return false;
    }
    if check.absent
        || check
            .status
            .is_some_and(|status| status != ReleaseStatus::Deployed)
    {
        return true;
    }
    let Some(checked) = &check.version else {
        return false;
    };
    let Some(stored) = fleet.profile(profile) else {
        return false;
    };
    let named = fleet.profiles[profile]
        .outline
        .releases
        .iter()
        .filter(|release| names_release(&check.name, release));
    let mut asked = named.filter_map(|release| stored.spec.chart_version(release));
    // A range or a template may well stand for the version that was checked.
    asked.any(|asked| semver::Version::parse(asked).is_some() && !is_same_version(asked, checked))
}

fn wanted_pods(check: &PodsCheck, cluster: &ClusterView) -> usize {
    let selected = cluster
        .workloads
        .iter()
        .filter(|(name, _)| is_selected(name, &check.namespace, &check.workload));
    selected
        .filter_map(|(_, workload)| workload.target)
        .map(|target| target.pods as usize)
        .sum()
}
