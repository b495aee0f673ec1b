//! Works out which texts came from a Secret. A real Sveltos does not say, so every text of a Secret that a profile
//! refers to is hidden, unless the scenario also spells it out in the open.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::api::{Hidden, text};
use fleet_twin_run::live::Footprint;
use fleet_twin_yaml::Source;
use serde_json::Value;

use crate::cluster::object_path;
use crate::sveltos::references::References;

/// A text that is once hidden stays so.
pub(super) struct SecretTracker {
    hidden: Hidden,
    /// The text of the scenario's objects other than Secrets.
    public: String,
    references: References,
    /// The Secrets that nothing refers to yet, by `namespace/name`.
    unreferenced: BTreeMap<String, Arc<Value>>,
}

impl SecretTracker {
    pub fn new(footprint: &Footprint) -> Self {
        let objects = footprint.objects.iter().chain(footprint.clusters.values());
        let public = objects
            .filter(|object| !object.key().is_secret())
            .map(|object| object.body().to_string())
            .collect();
        let mut tracker = Self {
            hidden: Hidden::default(),
            public,
            references: References::default(),
            unreferenced: BTreeMap::new(),
        };
        for object in &footprint.objects {
            tracker.observe(&Arc::new(object.body().clone()));
        }
        tracker
    }

    pub fn hidden(&self) -> &Hidden {
        &self.hidden
    }

    /// Takes an object of the management cluster.
    pub fn observe(&mut self, object: &Arc<Value>) {
        match text(&object["kind"]) {
            "Secret" => {
                self.unreferenced
                    .insert(object_path(object), object.clone());
            }
            "ClusterProfile" | "Profile" | "EventTrigger" => self.references.add(&object["spec"]),
            _ => return,
        }
        let referenced = self
            .unreferenced
            .extract_if(.., |_, secret| self.references.may_refer_to(secret));
        for (_, secret) in referenced {
            for (_, entry) in secret["data"].as_object().into_iter().flatten() {
                let secret_texts = Hidden::scalars(&texts_of(entry), &self.public);
                self.hidden = self.hidden.union(&secret_texts);
            }
        }
    }
}

/// An entry of a Secret's `data` as the documents that it holds, if it is YAML, and as one text.
fn texts_of(entry: &Value) -> Value {
    let bytes = BASE64_STANDARD.decode(text(entry)).unwrap_or_default();
    let plain = String::from_utf8_lossy(&bytes).into_owned();
    let documents = fleet_twin_yaml::read(&Source::file("", &plain)).unwrap_or_default();
    documents
        .into_iter()
        .map(|document| document.value)
        .chain([plain.into()])
        .collect()
}
