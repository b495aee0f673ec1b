//! One ClusterSummary.

use std::sync::Arc;

use fleet_twin_model::api::{DeploymentType, Feature, Labels, ObjectKey, Profile, RefKind};
use fleet_twin_model::event::{ClusterId, FeatureStatus, Unknown};
use fleet_twin_model::{Digest, DrawPurpose, Duration, Name, Seed, Time};

use super::{Status, Work};
use crate::addon::ProfileId;
use crate::render::Inputs;
use crate::runtime::{ClusterEntry, POLL_INTERVAL, Schedule};

/// [`Summaries`](super::Summaries) hands out only shared references to this.
pub(crate) struct Summary {
    pub profile: ProfileId,
    pub cluster: ClusterId,
    /// Keys the random draws about this summary.
    pub salt: Digest,
    /// The version of the profile that was last written here.
    pub spec: Arc<Profile>,
    /// The profile's labels when the summary was created.
    pub labels: Arc<Labels>,
    pub generation: u32,
    pub created: Time,
    /// The deletion timestamp.
    pub deleted: Option<Time>,
    pub status: Status,
    pub(super) memory: Memory,
}

#[derive(Default)]
pub(super) struct Memory {
    pub schedule: Schedule,
    pub inputs: Option<Arc<Inputs>>,
    pub work: [Work; 3],
    /// The unknowns that are on the timeline already. Few summaries have any, so this is no `Vec`.
    unknowns: Box<[(Option<Feature>, Unknown)]>,
}

impl Memory {
    /// Returns whether the unknown is new.
    pub fn record_unknown(&mut self, feature: Option<Feature>, unknown: &Unknown) -> bool {
        let entry = (feature, unknown.clone());
        if self.unknowns.contains(&entry) {
            return false;
        }
        self.unknowns = self.unknowns.iter().cloned().chain([entry]).collect();
        true
    }
}

impl Summary {
    pub fn is_deleting(&self) -> bool {
        self.deleted.is_some()
    }

    /// Sveltos's test for "done". It compares no hashes, so an old success passes for a new one.
    pub fn is_provisioned(&self) -> bool {
        Feature::ALL
            .into_iter()
            .all(|feature| match self.status.of(feature) {
                Some(status) => status == FeatureStatus::Provisioned,
                None => !self.spec.spec.uses(feature),
            })
    }

    /// The name of the ClusterSummary object.
    pub fn name(&self, cluster: &ClusterEntry) -> String {
        self.derived_name(cluster, "-")
    }

    /// `[p--]<profile><separator><capi|sveltos><separator><cluster>`.
    pub fn derived_name(&self, cluster: &ClusterEntry, separator: &str) -> String {
        debug_assert_eq!(cluster.id(), self.cluster, "this is the summary's cluster");
        let profile = &self.spec.key;
        let prefix = if profile.namespace.is_empty() {
            ""
        } else {
            "p--"
        };
        format!(
            "{prefix}{}{separator}{}{separator}{}",
            profile.name,
            cluster.cluster_type().infix(),
            cluster.key.name
        )
    }

    /// Describes a write of this summary, as a link of a feedback loop. A generated profile goes by
    /// its trigger, so that a loop which makes ever new profiles repeats itself.
    pub fn describe_write(&self, key: &ObjectKey, exists: bool) -> Name {
        let verb = if exists { "writes" } else { "deletes" };
        match self.spec.trigger() {
            Some(trigger) => {
                format!("a profile of EventTrigger {trigger} {verb} a {}", key.kind).into()
            }
            None => format!("{} {verb} {key}", self.spec.key).into(),
        }
    }

    pub fn schedule(&self) -> Schedule {
        self.memory.schedule
    }

    /// The rendered inputs, if they are still good.
    pub fn inputs(&self) -> Option<&Arc<Inputs>> {
        self.memory.inputs.as_ref()
    }

    pub(in crate::addon) fn work(&self, feature: Feature) -> &Work {
        &self.memory.work[feature as usize]
    }

    pub fn has_running_job(&self) -> bool {
        self.memory.work.iter().any(Work::is_running)
    }

    /// Ten seconds, times a random 2 to 6 once a feature has failed more than once.
    pub fn poll_period(&self, seed: Seed) -> Duration {
        let failures = Feature::ALL.map(|feature| self.status.consecutive_failures(feature));
        let failures = u64::from(failures.into_iter().max().unwrap_or(0));
        if failures < 2 {
            return POLL_INTERVAL;
        }
        let draw = seed.draw(DrawPurpose::Backoff, self.salt, failures);
        POLL_INTERVAL * (2 + draw % (failures.min(6) - 1))
    }

    /// Whether its polls read the cluster's other summaries or its retry generation.
    pub(super) fn waits_on_cluster(&self) -> bool {
        self.is_deleting()
            || !self.spec.spec.depends_on.is_empty()
            || self.memory.work.iter().any(Work::is_parked)
    }

    /// Whether the feature deploys a Flux source or a URL to the management cluster.
    pub(super) fn deploys_source_locally(&self, feature: Feature) -> bool {
        self.spec.spec.refs(feature).iter().any(|entry| {
            entry.deployment_type == DeploymentType::Local
                && entry.kind.is_none_or(|kind| RefKind::FLUX.contains(&kind))
        })
    }
}
