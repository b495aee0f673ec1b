//! ManagementClusterClassifier: labels for the clusters that a script finds among the management cluster's objects.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::source::Label;
use super::{ResourceSelector, Script};
use crate::api::{Labels, Manifest, ObjectKey, parse_at};
use crate::{Diagnostic, Digest, Name};

#[derive(Debug)]
pub struct ManagementClassifier {
    pub manifest: Arc<Manifest>,
    pub selectors: Vec<ResourceSelector>,
    pub script: Script,
    /// The digest of the selectors and the script.
    pub search: Digest,
    pub labels: Labels,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    match_resources: Vec<Value>,
    classification_lua: Name,
    classifier_labels: Vec<Label>,
}

impl ManagementClassifier {
    pub fn parse(
        manifest: &Arc<Manifest>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let origin = manifest.origin().key("spec");
        let spec: Spec = parse_at(&manifest.body()["spec"], &origin, "spec", warnings)?;
        let entries = &spec.match_resources;
        let at = origin.key("matchResources");
        Ok(Self {
            manifest: manifest.clone(),
            selectors: ResourceSelector::parse_list(entries, &at, "spec.matchResources", warnings)?,
            search: Digest::of(&(entries, &spec.classification_lua)),
            script: Script {
                text: spec.classification_lua,
                origin: origin.key("classificationLua"),
            },
            labels: spec
                .classifier_labels
                .into_iter()
                .map(|label| (label.key, label.value))
                .collect(),
        })
    }

    pub fn key(&self) -> &Arc<ObjectKey> {
        self.manifest.key()
    }

    /// Whether the selectors may pick the object now, or may have picked it earlier.
    pub fn reads(&self, key: &ObjectKey) -> bool {
        self.selectors
            .iter()
            .any(|selector| selector.group == key.group && selector.may_select_stored(key, None))
    }
}
