//! An object as a cluster stores it, and the request with which Sveltos applies one.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Manifest, OwnerMetadata, ReleaseKey, SecretVisibility};
use crate::Digest;

/// A stored object.
#[derive(Debug, Clone)]
pub struct LiveObject {
    /// The object's present content.
    pub manifest: Arc<Manifest>,
    /// The manifest that was applied last. A field that the next apply leaves out is removed only if it is here.
    pub last_applied: Arc<Manifest>,
    /// The owner metadata that Sveltos puts on the objects of policyRefs and kustomizationRefs.
    pub owner: Option<Arc<OwnerMetadata>>,
    /// The Helm release that the object is part of.
    pub release: Option<ReleaseKey>,
    /// Counts changes of content, from 1.
    pub generation: u32,
}

impl LiveObject {
    /// An object that is there already, whether or not an API server would take it today.
    pub fn existing(manifest: Arc<Manifest>) -> Self {
        Self {
            last_applied: manifest.clone(),
            manifest,
            owner: None,
            release: None,
            generation: 1,
        }
    }

    /// Returns `desired` with this object's values at the JSON pointers in `keep`.
    pub fn with_live_values(&self, desired: &Arc<Manifest>, keep: &[String]) -> Arc<Manifest> {
        desired
            .edited(|body| self.copy_values_into(body, keep))
            .unwrap_or_else(|_| desired.clone())
    }

    /// Gives each field of `body` that a pointer names this object's value, or removes it if there is none.
    pub fn copy_values_into(&self, body: &mut Value, pointers: &[String]) {
        for pointer in pointers {
            let Some(field) = body.pointer_mut(pointer) else {
                continue;
            };
            match self.manifest.body().pointer(pointer) {
                Some(value) => *field = value.clone(),
                None => fleet_twin_patch::remove_paths(body, std::slice::from_ref(pointer)),
            }
        }
    }

    /// The object as kubectl would print it.
    pub fn to_json(&self, secrets: SecretVisibility) -> Value {
        let mut body = if secrets == SecretVisibility::Shown {
            self.manifest.body().clone()
        } else {
            self.manifest.masked()
        };
        let mut metadata = json!({"generation": self.generation});
        if let Some(owner) = &self.owner {
            let hash = Digest::of(&self.last_applied.masked());
            json_patch::merge(&mut metadata, &owner.metadata(hash));
        }
        if let Some(release) = &self.release {
            let helm = json!({
                "labels": {"app.kubernetes.io/managed-by": "Helm"},
                "annotations": {
                    "meta.helm.sh/release-name": release.name(),
                    "meta.helm.sh/release-namespace": release.namespace(),
                },
            });
            json_patch::merge(&mut metadata, &helm);
        }
        json_patch::merge(&mut body["metadata"], &metadata);
        body
    }
}

/// What was done to an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ObjectAction {
    Create,
    Update,
    Delete,
}

/// An object to apply server-side.
#[derive(Debug)]
pub struct ApplyRequest {
    pub manifest: Arc<Manifest>,
    pub owner: Arc<OwnerMetadata>,
    pub create_namespace: bool,
    /// Delete and create the object if the update is refused.
    pub force: bool,
    /// The JSON pointers whose live values stay.
    pub keep: Vec<String>,
    /// Report the result without storing it.
    pub dry_run: bool,
}

impl ApplyRequest {
    /// An apply with the default options.
    pub fn plain(manifest: &Arc<Manifest>, owner: &Arc<OwnerMetadata>) -> Self {
        Self {
            manifest: manifest.clone(),
            owner: owner.clone(),
            create_namespace: true,
            force: false,
            keep: Vec::new(),
            dry_run: false,
        }
    }
}
