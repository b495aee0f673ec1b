//! What kustomize knows about built-in kinds: which lists merge, by which keys, and which kinds have
//! no namespace.
//!
//! `schema.json` is extracted from the Kubernetes 1.21.2 OpenAPI document that kustomize embeds. It
//! keeps only fields that lead to a merged list, and types that are then alike share one shape.
//! Later API versions, such as `autoscaling/v2`, are custom resources to kustomize and so to us.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    serde_json::from_str(include_str!("schema.json")).expect("the embedded schema is well formed")
});

#[derive(Deserialize)]
struct Schema {
    kinds: BTreeMap<String, Kind>,
    shapes: BTreeMap<String, Shape>,
}

/// The fields of one type that lead to a merged list.
pub type Shape = BTreeMap<String, Field>;

/// A built-in kind.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    shape: String,
    #[serde(default)]
    pub cluster_scoped: bool,
}

/// A field that is a merged list, or has one below it.
#[derive(Deserialize)]
pub struct Field {
    shape: Option<String>,
    /// The merge keys, when this is a merged list: none for a set of scalars, and never more than two.
    pub keys: Option<Vec<String>>,
}

impl Kind {
    pub fn find(api_version: &str, kind: &str) -> Option<&'static Kind> {
        SCHEMA.kinds.get(&format!("{api_version} {kind}"))
    }

    pub fn shape(&self) -> Option<&'static Shape> {
        SCHEMA.shapes.get(&self.shape)
    }
}

impl Field {
    /// The shape of the field's value, or of each item if it is a list.
    pub fn shape(&self) -> Option<&'static Shape> {
        SCHEMA.shapes.get(self.shape.as_ref()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_named_shape_exists_and_no_list_has_three_keys() {
        assert!(SCHEMA.kinds.values().all(|kind| kind.shape().is_some()));
        for field in SCHEMA.shapes.values().flat_map(Shape::values) {
            assert_eq!(field.shape.is_some(), field.shape().is_some());
            assert!(field.keys.as_ref().is_none_or(|keys| keys.len() <= 2));
        }
    }
}
