//! Gathers a profile's patches for one cluster.

use std::sync::Arc;

use fleet_twin_model::Digest;
use fleet_twin_model::api::{Hidden, PatchEntry, Profile, items};
use fleet_twin_model::job::{Patches, SourceText};
use fleet_twin_model::status_message::StatusMessage;
use fleet_twin_patch::{Patch, Target};
use serde_json::json;

use super::Renderer;
use super::text::Text;
use crate::failure::Failure;

impl Renderer<'_> {
    /// The inline patches come first, then those of templated `patchesFrom`, then those of plain ones.
    pub(super) fn patches(&mut self, profile: &Profile) -> Result<Arc<Patches>, Failure> {
        let mut entries: Vec<(Text, Option<Target>)> = Vec::new();
        for (index, entry) in profile.spec.patches.iter().enumerate() {
            let text = self.render_field(&entry.patch, || {
                profile.origin.key("patches").index(index).key("patch")
            })?;
            entries.push((text, entry.target.clone()));
        }
        let referenced = self.texts_from(
            &profile.spec.patches_from,
            &profile.origin.key("patchesFrom"),
        )?;
        for (_, text) in referenced.templated.into_iter().chain(referenced.plain) {
            entries.push(read_entry(&text)?);
        }
        let digests = entries
            .iter()
            .map(|(text, target)| (text.digest(), json!(target)))
            .collect::<Vec<_>>();
        let hash = if digests.is_empty() {
            Digest::default()
        } else {
            Digest::of(&digests)
        };
        let labels = &profile.spec.extra_labels;
        let annotations = &profile.spec.extra_annotations;
        let digest = Digest::of(&(&digests, labels, annotations));
        self.render_cache.patches.get_or_compute(digest, || {
            let mut patches = Patches {
                hash,
                digest,
                labels: labels.clone(),
                annotations: annotations.clone(),
                ..Patches::default()
            };
            for (text, target) in &entries {
                add_patch(&mut patches, text, target.as_ref())?;
            }
            Ok(Arc::new(patches))
        })
    }
}

/// A patch that does not parse fails only when it is applied, so its error is kept for then.
fn add_patch(patches: &mut Patches, text: &Text, target: Option<&Target>) -> Result<(), Failure> {
    patches.hidden = patches.hidden.union(&hidden_in_patch(text)?);
    patches.positions.push(text.position(1));
    match Patch::parse(text.as_str(), target) {
        Ok(patch) => patches.list.push(patch),
        Err(error) => {
            let at = &text.position(error.line.unwrap_or(1));
            let cause = if text.secrecy.is_public() {
                &error.message
            } else {
                Patches::WITHHELD
            };
            patches
                .broken
                .get_or_insert(StatusMessage::PatchFails { at, cause }.to_string());
        }
    }
    Ok(())
}

/// The Secret data to hide in the objects that a patch is applied to.
fn hidden_in_patch(text: &Text) -> Result<Hidden, Failure> {
    let documents = text.yaml()?.unwrap_or_default();
    let mut all = Hidden::default();
    for (document, hidden) in documents.iter().zip(text.secrecy.hidden_in(&documents)) {
        all = all.union(&hidden.in_every_field());
        // The steps of a secret JSON pointer become keys of the object.
        for pointer in items(&document.value).filter_map(|operation| operation["path"].as_str()) {
            if hidden.mask_text(pointer) != pointer {
                for step in pointer.split('/').skip(1) {
                    let key = step.replace("~1", "/").replace("~0", "~");
                    all = all.union(&Hidden::scalars(&json!({key: null}), ""));
                }
            }
        }
    }
    Ok(all)
}

/// Reads a value of a `patchesFrom` object: one document with `patch` and `target`.
fn read_entry(text: &Text) -> Result<(Text, Option<Target>), Failure> {
    let malformed = |line| {
        let patch = StatusMessage::PatchFails {
            at: &text.position(line),
            cause: "it needs `patch` and `target`",
        };
        Failure::Retriable(patch.into()).prefixed("failed to unmarshal ")
    };
    let document = text
        .yaml()?
        .map_err(|error| malformed(error.line))?
        .into_iter()
        .next();
    let document = document.ok_or_else(|| malformed(1))?;
    let entry: PatchEntry = serde_json::from_value(document.value).map_err(|_| malformed(1))?;
    let patch = Text {
        text: SourceText::inside(document.origin.key("patch"), &entry.patch),
        secrecy: text.secrecy.of_field("patch"),
    };
    Ok((patch, entry.target))
}
