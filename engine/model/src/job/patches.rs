//! The edits that Sveltos makes to every object before it deploys it: patches, then extra labels and annotations.

use std::sync::Arc;

use fleet_twin_patch::{Mode, Patch};
use serde_json::{Value, json};

use crate::Digest;
use crate::api::{Hidden, Labels, Manifest};
use crate::status_message::StatusMessage;

/// A profile's patches, rendered for one cluster, with its extra labels and annotations.
#[derive(Debug, Default)]
pub struct Patches {
    pub list: Vec<Patch>,
    /// The error of the first patch that cannot be parsed. Sveltos reports it only when it applies the patches.
    pub broken: Option<String>,
    /// The `file:line` of each patch.
    pub positions: Vec<String>,
    pub hidden: Hidden,
    pub labels: Labels,
    pub annotations: Labels,
    /// This covers the patches alone, as Sveltos's hashes do. It is the default digest if there are none.
    pub hash: Digest,
    /// This covers the extra labels and annotations too.
    pub digest: Digest,
}

impl Patches {
    /// The cause that is given when a patch with Secret data fails.
    pub const WITHHELD: &str = "the details are withheld because the patches hold Secret data";

    /// Whether applying the patches leaves every object as it is.
    pub fn is_empty(&self) -> bool {
        self.broken.is_none()
            && self.list.is_empty()
            && self.labels.is_empty()
            && self.annotations.is_empty()
    }

    /// The parts of the patches that came from Secrets.
    pub fn hidden(&self) -> &Hidden {
        &self.hidden
    }

    /// The objects of a chart after patching, or the message of the failure.
    pub fn post_render(&self, objects: &[Arc<Manifest>]) -> Result<Vec<Arc<Manifest>>, String> {
        self.apply(objects, Mode::Helm)
    }

    pub fn apply(
        &self,
        objects: &[Arc<Manifest>],
        mode: Mode,
    ) -> Result<Vec<Arc<Manifest>>, String> {
        if let Some(broken) = &self.broken {
            return Err(broken.clone());
        }
        if self.is_empty() {
            return Ok(objects.to_vec());
        }
        let bodies = objects.iter().map(|object| object.body().clone()).collect();
        let patched = fleet_twin_patch::apply(&self.list, bodies, mode)
            .map_err(|(index, error)| self.failure_message(index, &error.message))?;
        let moves_values = self.list.iter().any(Patch::moves_values);
        let mut results = Vec::new();
        for (body, object) in patched.into_iter().zip(objects) {
            // An object that a patch has deleted has no body.
            let Some(mut body) = body else {
                continue;
            };
            self.add_extra_metadata(&mut body);
            let hidden = if moves_values {
                object.hidden().in_every_field()
            } else {
                object.hidden().clone()
            };
            let manifest = Manifest::new(body, object.origin().clone(), hidden.union(&self.hidden))
                .map_err(|problem| problem.to_string())?;
            results.push(manifest);
        }
        Ok(results)
    }

    fn add_extra_metadata(&self, body: &mut Value) {
        for (field, extra) in [("labels", &self.labels), ("annotations", &self.annotations)] {
            if !extra.is_empty() {
                json_patch::merge(body, &json!({"metadata": {field: extra}}));
            }
        }
    }

    /// The status message for a failure of the patch at `index`.
    fn failure_message(&self, index: usize, cause: &str) -> String {
        let at = &self.positions[index];
        let cause = if self.hidden.is_empty() {
            cause
        } else {
            Self::WITHHELD
        };
        StatusMessage::PatchFails { at, cause }.to_string()
    }
}
