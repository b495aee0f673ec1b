//! What Sveltos does to every object before it deploys it: patches, then extra labels and annotations.

use std::sync::Arc;

use fleet_twin_patch::{Mode, Patch};
use serde_json::json;

use crate::Digest;
use crate::api::{Hidden, Labels, Manifest};
use crate::status_message::StatusMessage;

/// A profile's patches, rendered for one cluster, with its extra labels and annotations.
#[derive(Debug, Default)]
pub struct Patches {
    pub list: Vec<Patch>,
    /// Why a patch cannot be read. Sveltos finds out only when it applies it.
    pub broken: Option<String>,
    pub positions: Vec<String>,
    pub hidden: Hidden,
    pub labels: Labels,
    pub annotations: Labels,
    /// Covers the patches alone, as Sveltos's hashes do. The default when there are none.
    pub hash: Digest,
    pub digest: Digest,
}

impl Patches {
    /// The cause that is given when a patch with Secret data fails.
    pub const WITHHELD: &str = "the details are withheld because the patches hold Secret data";

    /// Whether they leave every object as it is.
    pub fn is_empty(&self) -> bool {
        self.broken.is_none()
            && self.list.is_empty()
            && self.labels.is_empty()
            && self.annotations.is_empty()
    }

    /// What Secrets put into them.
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
        let patched =
            fleet_twin_patch::apply(&self.list, bodies, mode).map_err(|(index, error)| {
                let cause = if self.hidden.is_empty() {
                    &error.message
                } else {
                    Self::WITHHELD
                };
                StatusMessage::PatchFails {
                    at: &self.positions[index],
                    cause,
                }
                .to_string()
            })?;
        let moves_values = self.list.iter().any(Patch::moves_values);
        let kept = patched
            .into_iter()
            .zip(objects)
            .filter_map(|(body, object)| Some((body?, object)));
        kept.map(|(mut body, object)| {
            for (field, extra) in [("labels", &self.labels), ("annotations", &self.annotations)] {
                if !extra.is_empty() {
                    json_patch::merge(&mut body, &json!({"metadata": {field: extra}}));
                }
            }
            let hidden = if moves_values {
                object.hidden().in_every_field()
            } else {
                object.hidden().clone()
            };
            Manifest::new(body, object.origin().clone(), hidden.union(&self.hidden))
                .map_err(|e| e.to_string())
        })
        .collect()
    }
}
