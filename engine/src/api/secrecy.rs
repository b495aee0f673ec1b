//! Which parts of a value came from a Secret, so that no output shows them.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
pub use fleet_twin_yaml::MASK;
use serde_json::Value;

/// Secret text shorter than this is hidden where it is a whole value, but not inside other text.
const SHORTEST_INSIDE_TEXT: usize = 4;

/// Whether a value is given with its Secret data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Secrets {
    /// Each piece is replaced by [`MASK`].
    Masked,
    /// In the clear.
    Shown,
}

/// From `--show-secrets`.
impl From<bool> for Secrets {
    fn from(are_shown: bool) -> Self {
        if are_shown { Self::Shown } else { Self::Masked }
    }
}

/// The texts to hide in a value. Going by text rather than by path survives merges and patches.
#[derive(Debug, Clone, Default)]
pub struct Hidden(Option<Arc<BTreeSet<String>>>);

impl Hidden {
    /// Every scalar of `value` that `public`, the template which made it, does not spell out.
    pub fn scalars(value: &Value, public: &str) -> Self {
        let mut texts = BTreeSet::new();
        visit_scalars(value, &mut |scalar| {
            let text = scalar_text(scalar);
            if !public.contains(&text) {
                texts.insert(text);
            }
        });
        Self((!texts.is_empty()).then(|| Arc::new(texts)))
    }

    /// Whether there is nothing to hide.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// What either hides.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        match (&self.0, &other.0) {
            (Some(ours), Some(theirs)) => Self(Some(Arc::new(ours.union(theirs).cloned().collect()))),
            (ours, theirs) => Self(ours.as_ref().or(theirs.as_ref()).cloned()),
        }
    }

    /// Replaces each scalar that is, or holds, hidden text.
    pub fn mask(&self, value: &mut Value) {
        let Some(texts) = &self.0 else { return };
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask(item)),
            Value::Object(entries) => entries.values_mut().for_each(|entry| self.mask(entry)),
            Value::Null => {}
            scalar => {
                let text = scalar_text(scalar);
                if texts.contains(&text) || self.mask_text(&text) != text {
                    *scalar = MASK.into();
                }
            }
        }
    }

    /// Replaces hidden text, plain or in base64, inside a message.
    pub fn mask_text(&self, message: &str) -> String {
        let texts = self.0.iter().flat_map(|texts| texts.iter().rev());
        texts.filter(|text| text.len() >= SHORTEST_INSIDE_TEXT).fold(message.to_owned(), |message, text| {
            message.replace(text, MASK).replace(&BASE64_STANDARD.encode(text), MASK)
        })
    }
}

fn scalar_text(scalar: &Value) -> String {
    scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned)
}

fn visit_scalars(value: &Value, visit: &mut impl FnMut(&Value)) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| visit_scalars(item, visit)),
        Value::Object(entries) => entries.values().for_each(|entry| visit_scalars(entry, visit)),
        Value::Null => {}
        scalar => visit(scalar),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_template_does_not_spell_out_is_masked() {
        let hidden =
            Hidden::scalars(&json!({"zone": "east", "token": "hunter2"}), "zone: east\ntoken: {{ x }}");
        let mut derived = json!({"zone": "east", "url": "https://u:hunter2@h", "b64": "aHVudGVyMg=="});
        hidden.mask(&mut derived);
        assert_eq!(derived, json!({"zone": "east", "url": MASK, "b64": MASK}));
    }
}
