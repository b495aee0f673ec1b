//! All that a summary's features are made from, and their hashes.
//!
//! The hashes cover what Sveltos's do and no more: a cluster's labels, for one, reach a hash only
//! through rendered Helm values, Kustomize values and patches.

use std::sync::Arc;

use serde_json::json;

use super::resources::Resources;
use super::{Chart, Content, Patches, Scope};
use crate::Digest;
use crate::api::{Feature, ObjectKey, Profile};
use crate::failure::Failure;
use crate::state::{State, SummaryId};

pub(crate) struct Inputs {
    pub resources: Arc<Resources>,
    /// An error here stops all three features.
    pub charts: Result<Vec<Chart>, Failure>,
    pub patches: Result<Arc<Patches>, Failure>,
    /// For each feature, one for each of its references.
    contents: [Vec<Result<Option<Content>, Failure>>; 3],
    hashes: [Digest; 3],
    reads: Vec<ObjectKey>,
}

impl Inputs {
    pub fn contents(&self, feature: Feature) -> &[Result<Option<Content>, Failure>] {
        &self.contents[feature as usize]
    }

    /// The feature's hash, or why Sveltos cannot compute one and so starts no job.
    pub fn hash(&self, feature: Feature) -> Result<Digest, &str> {
        let charts = self.charts.iter().flatten().filter(|_| feature == Feature::Helm);
        let mut errors =
            self.patches.as_ref().err().into_iter().chain(charts.filter_map(|c| c.request.as_ref().err()));
        match errors.find(|failure| matches!(failure, Failure::Retriable(_))) {
            Some(failure) => Err(failure.message()),
            None => Ok(self.hashes[feature as usize]),
        }
    }
}

impl State {
    pub fn inputs(&mut self, id: SummaryId) -> Arc<Inputs> {
        let summary = &self.summaries[id];
        if let Some(inputs) = &summary.memory.inputs {
            return inputs.clone();
        }
        let profile = summary.spec.clone();
        let key = (
            self.profiles[summary.profile].alarm.salt,
            profile.digest,
            self.clusters[summary.cluster].key.namespace.clone(),
        );
        let (inputs, volatile) = match self.renders.inputs.get(&key) {
            Some(shared) => (shared.clone(), false),
            None => {
                let mut scope = self.scope(id, Arc::default());
                let inputs = Arc::new(scope.inputs(&profile));
                let (per_cluster, volatile) = (scope.per_cluster, scope.volatile);
                if !per_cluster {
                    self.renders.inputs.insert(key, inputs.clone());
                }
                (inputs, volatile)
            }
        };
        for read in &inputs.reads {
            self.memory.watchers.entry(read.clone()).or_default().insert(id);
        }
        // Sveltos renders anew on every poll, so values that use the time or randomness never settle.
        self.summaries[id].memory.inputs = (!volatile).then(|| inputs.clone());
        inputs
    }
}

impl Scope<'_> {
    fn inputs(&mut self, profile: &Profile) -> Inputs {
        let fetched = self.fetch_resources(profile).map(|resources| self.resources = Arc::new(resources));
        let patches = self.patches(profile);
        let charts = fetched.and_then(|()| self.charts(profile, &patches));
        let contents = Feature::ALL.map(|feature| {
            let list = profile.origin.key(if feature == Feature::Kustomize {
                "kustomizationRefs"
            } else {
                "policyRefs"
            });
            let entries = profile.spec.refs(feature).iter().enumerate();
            entries.map(|(index, entry)| self.content(feature, entry, &list.index(index))).collect::<Vec<_>>()
        });
        let spec = &profile.spec;
        let common = Digest::of(&(
            (spec.sync_mode, spec.reloader, spec.tier(), spec.continue_on_conflict),
            (
                &self.resources.json,
                patches.as_ref().ok().map(|patches| patches.hash),
                json!(spec.drift_exclusions),
            ),
        ));
        let hashes = Feature::ALL.map(|feature| {
            let checks =
                spec.validate_healths.iter().filter(|check| check.feature == feature).map(Digest::of);
            let charts = charts.iter().flatten().filter(|_| feature == Feature::Helm).map(|chart| chart.hash);
            let references =
                spec.refs(feature).iter().zip(&contents[feature as usize]).map(|(entry, content)| {
                    Digest::of(&(
                        entry,
                        content
                            .as_ref()
                            .map(|found| found.as_ref().map(|found| found.hash))
                            .map_err(Failure::message),
                    ))
                });
            Digest::of(&(common, Digest::of_set(checks.chain(charts).chain(references))))
        });
        let reads = std::mem::take(&mut self.reads).into_iter().collect();
        Inputs { resources: self.resources.clone(), charts, patches, contents, hashes, reads }
    }
}
