//! The deleted workloads that make a cluster degraded for `maxDegraded`.
//!
//! A deletion counts until the workload is back, unless a check of the scenario says that it is meant. If the
//! invariant names no workload, it also does not count while the release or profile that had the workload stays,
//! as when a new version of a chart drops one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleet_twin_input::scenario::{Check, MaxDegraded, Scenario};
use fleet_twin_model::Name;
use fleet_twin_model::api::ReleaseKey;
use fleet_twin_model::event::{Change, ClusterId};
use fleet_twin_model::pod::WorkloadName;
use fleet_twin_model::workload::is_selected;

use super::checks::names_release;
use crate::view::ClusterView;

#[derive(Default)]
pub(super) struct DeletedWorkloads {
    /// The release or profile that deployed each workload. It is recorded early, since a deletion removes the object.
    owners: BTreeMap<(ClusterId, Arc<WorkloadName>), Owner>,
    deleted: BTreeMap<ClusterId, BTreeSet<Arc<WorkloadName>>>,
}

enum Owner {
    Release(ReleaseKey),
    Profile(Name),
}

impl DeletedWorkloads {
    pub fn any_in(&self, cluster: ClusterId) -> bool {
        self.deleted
            .get(&cluster)
            .is_some_and(|names| !names.is_empty())
    }

    /// Updates the state after `change`, which is `None` on the first evaluation of the cluster.
    pub fn observe(
        &mut self,
        spec: &MaxDegraded,
        scenario: &Scenario,
        cluster: &ClusterView,
        change: Option<&Change>,
    ) {
        let id = cluster.handle.id;
        match change {
            None => {
                for (name, _) in &cluster.workloads {
                    self.record_owner(name, cluster);
                }
            }
            Some(Change::Workload {
                name,
                target: Some(_),
            }) => {
                self.record_owner(name, cluster);
                if let Some(deleted) = self.deleted.get_mut(&id) {
                    deleted.remove(name);
                }
            }
            Some(Change::Workload { name, target: None })
                if is_selected(name, &spec.namespace, &spec.workload) =>
            {
                let owner = self.owners.get(&(id, name.clone()));
                let was_ready = cluster
                    .workloads
                    .iter()
                    .any(|(known, view)| known == name && view.was_ready());
                let counts =
                    spec.workload.is_some() || owner.is_some_and(|owner| owner.has_left(cluster));
                if was_ready
                    && counts
                    && !scenario
                        .step_checks()
                        .any(|check| expects_deletion(check, name, owner))
                {
                    self.deleted.entry(id).or_default().insert(name.clone());
                }
            }
            Some(_) => {}
        }
    }

    fn record_owner(&mut self, name: &Arc<WorkloadName>, cluster: &ClusterView) {
        let Some(object) = cluster.find_object(&name.kind, Some(&name.namespace), &name.workload)
        else {
            return;
        };
        let profile = || {
            object
                .owner
                .as_ref()?
                .profile(&cluster.handle.name)
                .map(Owner::Profile)
        };
        if let Some(owner) = object.release.clone().map(Owner::Release).or_else(profile) {
            self.owners.insert((cluster.handle.id, name.clone()), owner);
        }
    }
}

impl Owner {
    fn has_left(&self, cluster: &ClusterView) -> bool {
        match self {
            Self::Release(release) => cluster
                .releases
                .get(release)
                .is_none_or(|view| view.installed().is_none()),
            Self::Profile(profile) => cluster
                .summary(profile)
                .is_none_or(|summary| summary.is_deleting),
        }
    }
}

fn expects_deletion(check: &Check, name: &WorkloadName, owner: Option<&Owner>) -> bool {
    match (check, owner) {
        (Check::Object(check), _) => {
            check.absent && check.kind == name.kind && check.name == name.workload
        }
        (Check::Pods(check), _) => {
            check.ready == 0 && is_selected(name, &check.namespace, &check.workload)
        }
        (Check::Release(check), Some(Owner::Release(release))) => {
            check.absent && names_release(&check.name, release)
        }
        _ => false,
    }
}
