//! All that a summary's features are made from, and their hashes.
//!
//! The hashes cover what Sveltos's do and no more: a cluster's labels, for one, reach a hash only
//! through rendered Helm values, Kustomize values and patches.

use std::sync::Arc;

use fleet_twin_model::Digest;
use fleet_twin_model::api::{Feature, ObjectKey, Profile};
use fleet_twin_model::event::Stall;
use serde_json::json;

use super::resources::Resources;
use super::{Chart, Content, Patches, Renderer};
use crate::failure::Failure;

pub(crate) struct Inputs {
    resources: Arc<Resources>,
    /// Whether every required `templateResourceRefs` entry was there.
    fetched: Result<(), Failure>,
    charts: Result<Vec<Chart>, Failure>,
    patches: Result<Arc<Patches>, Failure>,
    /// For each feature, one for each of its references.
    contents: [Vec<Result<Option<Content>, Failure>>; 3],
    hashes: [Digest; 3],
    reads: Vec<ObjectKey>,
    depends_on_cluster: bool,
    is_volatile: bool,
}

impl Inputs {
    /// An error here stops all three features.
    pub fn charts(&self) -> Result<&[Chart], Failure> {
        self.fetched.clone()?;
        self.charts.as_deref().map_err(Clone::clone)
    }

    /// A teardown does without the template resources that are missing, unless a template needs them.
    pub fn charts_for_teardown(&self) -> Result<&[Chart], Failure> {
        match (&self.charts, &self.fetched) {
            (Ok(charts), _) => Ok(charts),
            (_, Err(unknown @ Failure::Unknown(_))) | (Err(unknown @ Failure::Unknown(_)), _) => {
                Err(unknown.clone())
            }
            (Err(failure), _) => Err(Failure::NonRetriable(failure.stall())),
        }
    }

    pub fn patches(&self) -> Result<&Arc<Patches>, Failure> {
        self.patches.as_ref().map_err(Clone::clone)
    }

    /// The objects of the management cluster that were looked for, whether or not they were there.
    pub fn objects_read(&self) -> &[ObjectKey] {
        &self.reads
    }

    /// Whether anything depends on more of the cluster than its namespace.
    pub fn depends_on_cluster(&self) -> bool {
        self.depends_on_cluster
    }

    /// Whether anything depends on the time or on randomness.
    pub fn is_volatile(&self) -> bool {
        self.is_volatile
    }

    pub fn contents(&self, feature: Feature) -> &[Result<Option<Content>, Failure>] {
        &self.contents[feature as usize]
    }

    /// The feature's hash, or why Sveltos cannot compute one and so starts no job.
    pub fn hash(&self, feature: Feature) -> Result<Digest, Stall> {
        let charts = self
            .charts
            .iter()
            .flatten()
            .filter(|_| feature == Feature::Helm);
        let mut errors = self
            .patches
            .as_ref()
            .err()
            .into_iter()
            .chain(charts.filter_map(|c| c.request.as_ref().err()));
        match errors.find(|failure| !matches!(failure, Failure::Unknown(_))) {
            // While `valuesFrom` or `patchesFrom` lacks an object there is no hash, so no other edit shows in it.
            Some(Failure::NonRetriable(_)) => Ok(Digest::default()),
            Some(failure) => Err(failure.stall()),
            None => Ok(self.hashes[feature as usize]),
        }
    }
}

impl Renderer<'_> {
    /// Lets templates see the `templateResourceRefs` that were fetched for `inputs`.
    pub fn with_resources_of(mut self, inputs: &Inputs) -> Self {
        self.resources = inputs.resources.clone();
        self
    }

    pub fn into_inputs(mut self, profile: &Profile) -> Inputs {
        self.spec_hidden = profile.hidden.clone();
        let fetched = self
            .fetch_resources(profile)
            .map(|resources| self.resources = Arc::new(resources));
        let patches = self.patches(profile);
        let charts = self.charts(profile, &patches);
        let contents = Feature::ALL.map(|feature| {
            let list = profile.origin.key(if feature == Feature::Kustomize {
                "kustomizationRefs"
            } else {
                "policyRefs"
            });
            let entries = profile.spec.refs(feature).iter().enumerate();
            entries
                .map(|(index, entry)| self.content(feature, entry, &list.index(index)))
                .collect::<Vec<_>>()
        });
        let spec = &profile.spec;
        let common = Digest::of(&(
            (
                spec.sync_mode,
                spec.reloader,
                spec.tier(),
                spec.continue_on_conflict,
            ),
            (
                &self.resources.json,
                patches.as_ref().ok().map(|patches| patches.hash),
                json!(spec.drift_exclusions),
            ),
        ));
        let hashes = Feature::ALL.map(|feature| {
            let checks: Vec<_> = spec
                .validate_healths
                .iter()
                .filter(|check| check.feature == feature)
                .collect();
            let charts = charts
                .iter()
                .flatten()
                .filter(|_| feature == Feature::Helm)
                .map(|chart| chart.hash);
            let references = spec
                .refs(feature)
                .iter()
                .zip(&contents[feature as usize])
                .map(|(entry, content)| {
                    Digest::of(&(
                        entry,
                        content
                            .as_ref()
                            .map(|found| found.as_ref().map(|found| found.hash))
                            .map_err(Failure::message),
                    ))
                });
            Digest::of(&(common, checks, Digest::of_set(charts.chain(references))))
        });
        let reads = std::mem::take(&mut self.reads).into_iter().collect();
        Inputs {
            resources: self.resources.clone(),
            fetched,
            charts,
            patches,
            contents,
            hashes,
            reads,
            depends_on_cluster: self.per_cluster,
            is_volatile: self.volatile,
        }
    }
}
