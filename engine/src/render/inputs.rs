//! All that a summary's features are made from, and their hashes.
//!
//! The hashes cover what Sveltos's do and no more: a cluster's labels, for one, reach a hash only
//! through rendered Helm values, Kustomize values and patches.

use std::sync::Arc;

use fleet_twin_model::Digest;
use fleet_twin_model::api::{Feature, ObjectKey, Profile};
use fleet_twin_model::event::Stall;
use serde_json::json;

use super::resources::TemplateResources;
use super::{Chart, Content, Patches, Renderer};
use crate::failure::Failure;

/// The content of a reference, or none if that is optional and its object is not there.
type ResolvedContent = Result<Option<Content>, Failure>;

/// A profile rendered for one cluster, as far as that needs no backend.
pub(crate) struct Inputs {
    resources: Arc<TemplateResources>,
    /// Whether every required `templateResourceRefs` entry was there.
    fetched: Result<(), Failure>,
    charts: Result<Vec<Chart>, Failure>,
    patches: Result<Arc<Patches>, Failure>,
    /// For each feature, the content of each of its references.
    contents: [Vec<ResolvedContent>; 3],
    hashes: [Digest; 3],
    reads: Vec<ObjectKey>,
    depends_on_cluster: bool,
    is_volatile: bool,
}

impl Inputs {
    /// The chart entries. An error here stops all three features.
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

    pub fn contents(&self, feature: Feature) -> &[ResolvedContent] {
        &self.contents[feature as usize]
    }

    /// The feature's hash, or why Sveltos cannot compute one and so starts no job.
    pub fn hash(&self, feature: Feature) -> Result<Digest, Stall> {
        let charts = charts_of(feature, &self.charts).iter();
        let chart_errors = charts.filter_map(|chart| chart.request.as_ref().err());
        let mut errors = self.patches.as_ref().err().into_iter().chain(chart_errors);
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
        let fetched = match self.fetch_resources(profile) {
            Ok(resources) => {
                self.resources = Arc::new(resources);
                Ok(())
            }
            Err(failure) => Err(failure),
        };
        let patches = self.patches(profile);
        let charts = self.charts(profile, &patches);
        let contents = Feature::ALL.map(|feature| self.contents(profile, feature));
        let common = common_hash(profile, &self.resources, &patches);
        let hashes = Feature::ALL.map(|feature| {
            let charts = charts_of(feature, &charts);
            feature_hash(
                profile,
                feature,
                common,
                charts,
                &contents[feature as usize],
            )
        });
        Inputs {
            resources: self.resources.clone(),
            fetched,
            charts,
            patches,
            contents,
            hashes,
            depends_on_cluster: self.depends_on_cluster,
            is_volatile: self.is_volatile,
            reads: self.into_reads().into_iter().collect(),
        }
    }

    fn contents(&mut self, profile: &Profile, feature: Feature) -> Vec<ResolvedContent> {
        let list = profile.origin.key(match feature {
            Feature::Kustomize => "kustomizationRefs",
            Feature::Resources | Feature::Helm => "policyRefs",
        });
        let entries = profile.spec.refs(feature).iter().enumerate();
        entries
            .map(|(index, entry)| self.content(feature, entry, &list.index(index)))
            .collect()
    }
}

/// The charts that belong to a feature: all for Helm if they could be rendered, and otherwise none.
fn charts_of(feature: Feature, charts: &Result<Vec<Chart>, Failure>) -> &[Chart] {
    match charts {
        Ok(charts) if feature == Feature::Helm => charts,
        _ => &[],
    }
}

/// The part of the hash that all three features share.
fn common_hash(
    profile: &Profile,
    resources: &TemplateResources,
    patches: &Result<Arc<Patches>, Failure>,
) -> Digest {
    let spec = &profile.spec;
    let options = (
        spec.sync_mode,
        spec.reloader,
        spec.tier(),
        spec.continue_on_conflict,
    );
    let patches = patches.as_ref().ok().map(|patches| patches.hash);
    Digest::of(&(
        options,
        (&resources.json, patches, json!(spec.drift_exclusions)),
    ))
}

/// The order of charts and references does not count.
fn feature_hash(
    profile: &Profile,
    feature: Feature,
    common: Digest,
    charts: &[Chart],
    contents: &[ResolvedContent],
) -> Digest {
    let checks = profile.spec.validate_healths.iter();
    let checks: Vec<_> = checks.filter(|check| check.feature == feature).collect();
    let references = profile.spec.refs(feature).iter().zip(contents);
    let references = references.map(|(entry, content)| {
        let hash = match content {
            Ok(content) => Ok(content.as_ref().map(|content| content.hash)),
            Err(failure) => Err(failure.message()),
        };
        Digest::of(&(entry, hash))
    });
    let charts = charts.iter().map(|chart| chart.hash);
    Digest::of(&(common, checks, Digest::of_set(charts.chain(references))))
}
