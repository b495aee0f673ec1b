//! A prerequisite follows its dependents onto their clusters, whatever its own selector says.
//!
//! Mirrors addon-controller v1.14, `controllers/dependencymanager`.

use std::collections::BTreeSet;

use fleet_twin_model::Duration;
use fleet_twin_model::api::Profile;
use fleet_twin_model::event::ClusterId;

use super::{ProfileController, ProfileId};
use crate::runtime::{Runtime, Timer};

/// How often prerequisites are told of changes.
const NOTIFY_INTERVAL: Duration = Duration::seconds(30);

/// What a dependent has asked of its prerequisites. Each of them counts it once for each of `clusters`.
#[derive(Default)]
pub(super) struct Requirements {
    prerequisites: BTreeSet<ProfileId>,
    clusters: BTreeSet<ClusterId>,
    /// The clusters that have begun or ceased to match since.
    changed: BTreeSet<ClusterId>,
}

impl Requirements {
    pub fn on_matching_changed(&mut self, cluster: ClusterId) {
        if !self.prerequisites.is_empty() {
            self.changed.insert(cluster);
        }
    }
}

impl ProfileController {
    /// Makes the profile's prerequisites count it on exactly the clusters that it matches.
    pub(super) fn update_prerequisites(
        &mut self,
        runtime: &mut Runtime,
        id: ProfileId,
        profile: &Profile,
    ) {
        let names = profile.spec.depends_on.iter();
        let prerequisites: BTreeSet<_> = names
            .map(|name| self.intern(&profile.sibling(name)))
            .collect();
        let mut asked = std::mem::take(&mut self.profiles[id].memory.requirements);
        if asked.prerequisites != prerequisites {
            for cluster in std::mem::take(&mut asked.clusters) {
                self.release(runtime, &asked.prerequisites, cluster);
            }
            asked.changed = if prerequisites.is_empty() {
                BTreeSet::new()
            } else {
                self.profiles[id].status.matching.clone()
            };
            asked.prerequisites = prerequisites;
        }
        for cluster in std::mem::take(&mut asked.changed) {
            if self.profiles[id].status.matching.contains(&cluster) {
                if asked.clusters.insert(cluster) {
                    self.require(runtime, &asked.prerequisites, cluster);
                }
            } else if asked.clusters.remove(&cluster) {
                self.release(runtime, &asked.prerequisites, cluster);
            }
        }
        self.profiles[id].memory.requirements = asked;
    }

    /// Reads what is needed where from the profile's status, as after a restart or an import.
    pub(super) fn rebuild_prerequisites(&mut self, runtime: &mut Runtime, id: ProfileId) {
        if let Some(profile) = self.profiles[id].cached.clone() {
            self.update_prerequisites(runtime, id, &profile);
        }
    }

    fn require(
        &mut self,
        runtime: &mut Runtime,
        prerequisites: &BTreeSet<ProfileId>,
        cluster: ClusterId,
    ) {
        for &id in prerequisites {
            *self.profiles[id]
                .memory
                .required_by
                .entry(cluster)
                .or_default() += 1;
            self.on_requirement_changed(runtime, id, cluster);
        }
    }

    fn release(
        &mut self,
        runtime: &mut Runtime,
        prerequisites: &BTreeSet<ProfileId>,
        cluster: ClusterId,
    ) {
        for &id in prerequisites {
            let required_by = &mut self.profiles[id].memory.required_by;
            let count = required_by.get_mut(&cluster);
            let count = count.expect("a dependent releases only what it has required");
            *count -= 1;
            if *count == 0 {
                required_by.remove(&cluster);
            }
            self.on_requirement_changed(runtime, id, cluster);
        }
    }

    fn on_requirement_changed(
        &mut self,
        runtime: &mut Runtime,
        prerequisite: ProfileId,
        cluster: ClusterId,
    ) {
        runtime.timers.record_write();
        self.candidates.add(prerequisite, cluster);
        self.profiles[prerequisite].mark_changed(runtime, cluster);
        if self.unnotified_prerequisites.is_empty() {
            let tick = runtime.timers.next_tick(NOTIFY_INTERVAL);
            runtime
                .timers
                .push_unkeyed(tick, Timer::NotifyPrerequisites);
        }
        self.unnotified_prerequisites.insert(prerequisite);
    }

    pub(in crate::addon) fn notify_prerequisites(&mut self, runtime: &mut Runtime) {
        for id in std::mem::take(&mut self.unnotified_prerequisites) {
            self.profiles[id].trigger(runtime);
        }
    }
}
