//! What profiles deploy to the management cluster, where it can steer the fleet in its turn.

use std::sync::Arc;

use fleet_twin_model::api::{ClusterType, ContentRef, DeploymentType, Feature, ObjectKey, RefKind};
use fleet_twin_model::event::{Change, ClusterId, Unknown, UnknownKind, UnknownScope};
use fleet_twin_model::job::{JobResult, Operation};
use fleet_twin_model::{Name, World};

use super::feedback::Link;
use crate::state::{State, SummaryId};

impl State {
    /// Runs an operation of a pass on Local objects. A change to one that steers the fleet is a link.
    pub fn run_locally_for(&mut self, writer: SummaryId, operation: Operation) -> JobResult {
        let key = match &operation {
            Operation::Apply(request) => Some(request.manifest.key()),
            Operation::Delete(key) => Some(key),
            _ => None,
        };
        let steers = |key: &&Arc<ObjectKey>| {
            key.group.ends_with("projectsveltos.io")
                || ClusterType::of(key).is_some()
                || self.controllers.classifiers.management.reads(key)
        };
        let Some(key) = key.filter(steers).cloned() else {
            return self.run_locally(operation);
        };
        let content = |state: &Self| {
            state
                .store
                .get(&key)
                .filter(|it| it.deleted.is_none())
                .map(|it| it.object.manifest.digest())
        };
        let (before, result) = (content(self), self.run_locally(operation));
        if content(self) != before {
            let link = Link::Local(self.describe_write(writer, &key, content(self).is_some()));
            self.add_link(self.summaries[writer].cluster, link);
        }
        result
    }

    /// A source that is deployed locally and is not known may hold profiles for any cluster.
    pub(super) fn doubt_local_content(
        &mut self,
        cluster: ClusterId,
        (profile, feature): (&Name, Option<Feature>),
        unknown: &Unknown,
    ) {
        let is_local_source = |entry: &ContentRef| {
            entry.deployment_type == DeploymentType::Local
                && entry.kind.is_none_or(|kind| RefKind::FLUX.contains(&kind))
        };
        let mut specs = self.clusters[cluster]
            .summaries
            .iter()
            .map(|id| &self.summaries[*id].spec);
        let has_one =
            specs
                .find(|spec| spec.key.path() == **profile)
                .is_some_and(|it| match feature {
                    Some(Feature::Resources) => it.spec.policy_refs.iter().any(is_local_source),
                    Some(Feature::Kustomize) => {
                        it.spec.kustomization_refs.iter().any(is_local_source)
                    }
                    Some(Feature::Helm) | None => false,
                });
        if has_one && self.settings.world == World::Closed {
            let cause = format!(
                "profile {profile} may deploy other profiles, and {}",
                unknown.cause
            );
            let unknown = Unknown::new(UnknownKind::ClusterState, cause, unknown.help.clone());
            self.emit_for_fleet(Change::Unknown {
                scope: UnknownScope::Fleet,
                unknown,
            });
        }
    }
}
