//! A profile as its manifest declares it, for those who ask about it without running it.

use std::sync::Arc;

use fleet_twin_yaml::Origin;
use serde_json::Value;

use super::{
    Feature, HelmOptions, Labels, Manifest, ObjectKey, Profile, ReleaseKey, Selector, StopMatching,
    SyncMode, kinds,
};
use crate::{Name, SveltosVersion};

/// A ClusterProfile or a Profile.
#[derive(Debug, Clone)]
pub struct Declared {
    manifest: Arc<Manifest>,
    pub profile: Arc<Profile>,
}

impl Declared {
    /// Whether `key` names a ClusterProfile or a Profile.
    pub fn is_profile(key: &ObjectKey) -> bool {
        key.group == kinds::CONFIG_GROUP && matches!(&*key.kind, "ClusterProfile" | "Profile")
    }

    /// None for another kind of object, and for a profile that an API server would refuse.
    pub fn of(manifest: &Arc<Manifest>, version: SveltosVersion) -> Option<Self> {
        let parse = || Profile::parse(manifest, version, &mut Vec::new()).ok();
        let profile = Self::is_profile(manifest.key()).then(parse)??;
        Some(Self {
            manifest: manifest.clone(),
            profile: Arc::new(profile),
        })
    }

    /// What identifies it.
    pub fn key(&self) -> &ObjectKey {
        self.manifest.key()
    }

    /// The object that declares it.
    pub fn manifest(&self) -> &Arc<Manifest> {
        &self.manifest
    }

    /// A field of the spec, as written.
    pub fn field(&self, name: &str) -> &Value {
        &self.manifest.body()["spec"][name]
    }

    /// Where a field of the spec stands.
    pub fn at(&self, name: &str) -> Origin {
        self.profile.origin.key(name)
    }

    /// Whether the two have the same spec, however each is spelled.
    pub fn has_spec_of(&self, other: &Self) -> bool {
        self.profile.digest == other.profile.digest
    }

    /// Its `clusterSelector`.
    pub fn selector(&self) -> &Selector {
        &self.profile.choice.selector
    }

    /// The clusters of its `clusterRefs`.
    pub fn cluster_refs(&self) -> &[ObjectKey] {
        &self.profile.choice.named
    }

    /// Whether its selector looks at the cluster's namespace.
    pub fn sees(&self, cluster: &ObjectKey) -> bool {
        self.profile.choice.sees(cluster)
    }

    /// Whether its selector or its `clusterRefs` ask for the cluster, once that is ready.
    pub fn chooses(&self, cluster: &ObjectKey, labels: &Labels) -> bool {
        self.profile.choice.names(cluster)
            || (self.sees(cluster) && self.selector().matches(labels))
    }

    /// The profiles of its `dependsOn`, in order.
    pub fn prerequisites(&self) -> impl Iterator<Item = ObjectKey> {
        self.profile
            .spec
            .depends_on
            .iter()
            .map(|name| self.profile.sibling(name))
    }

    /// The profiles of its `transitionFrom`, in order.
    pub fn predecessors(&self) -> impl Iterator<Item = ObjectKey> {
        self.profile
            .spec
            .transition_from
            .iter()
            .map(|name| self.profile.sibling(name))
    }

    /// The sets of its `setRefs`, in order.
    pub fn sets(&self) -> impl Iterator<Item = ObjectKey> {
        let namespace = &self.key().namespace;
        let kind = if namespace.is_empty() {
            "ClusterSet"
        } else {
            "Set"
        };
        self.profile
            .spec
            .set_refs
            .iter()
            .map(move |name| ObjectKey::new(kinds::LIB_GROUP, kind, namespace, name))
    }

    /// Whether it lists `other` in `transitionFrom`.
    pub fn succeeds(&self, other: &Self) -> bool {
        self.profile.succeeds(other.key())
    }

    /// Lower wins.
    pub fn tier(&self) -> i32 {
        self.profile.spec.tier()
    }

    /// How many of `matching` clusters `maxUpdate` lets update at once; none if it sets no limit.
    pub fn slots(&self, matching: usize) -> Option<usize> {
        self.profile.spec.slots(matching)
    }

    /// Whether it has content of this kind.
    pub fn uses(&self, feature: Feature) -> bool {
        self.profile.spec.uses(feature)
    }

    /// Whether a deployment or a teardown can fail because pods are not ready.
    pub fn waits_for_pods(&self) -> bool {
        let spec = &self.profile.spec;
        let checks = [
            &spec.validate_healths,
            &spec.pre_deploy_checks,
            &spec.pre_delete_checks,
            &spec.post_delete_checks,
        ];
        let mut options = spec
            .helm_charts
            .iter()
            .filter_map(|chart| chart.options.as_ref());
        checks.iter().any(|checks| !checks.is_empty())
            || options.any(|options| options.wait || options.atomic || options.run_tests)
    }

    /// Whether a chart has a Helm timeout other than the default.
    pub fn sets_helm_timeout(&self) -> bool {
        let mut options = self
            .profile
            .spec
            .helm_charts
            .iter()
            .filter_map(|chart| chart.options.as_ref());
        options.any(|options| options.timeout() != HelmOptions::default().timeout())
    }

    /// The `chartVersion` that it gives a release, as written.
    pub fn chart_version(&self, release: &ReleaseKey) -> Option<&Name> {
        let chart = self.profile.spec.helm_charts.iter().find(|chart| {
            chart.release_name == release.name() && chart.release_namespace == release.namespace()
        });
        chart.map(|chart| &chart.chart_version)
    }

    /// Whether it only reports what it would do.
    pub fn is_dry_run(&self) -> bool {
        self.profile.spec.is_dry_run()
    }

    /// Whether edits never reach a cluster that it has provisioned.
    pub fn is_one_time(&self) -> bool {
        self.profile.spec.sync_mode == SyncMode::OneTime
    }

    /// Whether its content is removed from a cluster that stops matching.
    pub fn withdraws(&self) -> bool {
        self.profile.spec.stop_matching_behavior == StopMatching::WithdrawPolicies
    }

    /// Whether an annotation freezes the profile itself.
    pub fn is_paused(&self) -> bool {
        self.profile.is_paused()
    }

    /// Whether an annotation suspends its summaries.
    pub fn pauses_summaries(&self) -> bool {
        self.profile.pauses_summaries()
    }
}
