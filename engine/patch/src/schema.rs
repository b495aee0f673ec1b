//! Kustomize's knowledge of built-in kinds: which lists merge, by which keys, and which kinds have
//! no namespace.
//!
//! `schema.json` is extracted from the Kubernetes 1.21.2 OpenAPI document that kustomize embeds. It
//! keeps only fields that lead to a merged list, and types that are then alike share one
//! definition. Later API versions, such as `autoscaling/v2`, are custom resources to kustomize and
//! so to us.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    serde_json::from_str(include_str!("schema.json")).expect("the embedded schema is well formed")
});

#[derive(Deserialize)]
struct Schema {
    kinds: BTreeMap<String, Kind>,
    definitions: BTreeMap<String, Definition>,
}

/// The fields of one type that lead to a merged list.
pub type Definition = BTreeMap<String, Field>;

/// A built-in kind.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    definition: String,
    #[serde(default)]
    pub cluster_scoped: bool,
}

/// A field that is a merged list, or has one below it.
#[derive(Deserialize)]
pub struct Field {
    definition: Option<String>,
    /// The merge keys, when this is a merged list: none for a set of scalars, and never more than two.
    pub keys: Option<Vec<String>>,
}

impl Kind {
    pub fn find(api_version: &str, kind: &str) -> Option<&'static Kind> {
        SCHEMA.kinds.get(&format!("{api_version} {kind}"))
    }

    pub fn definition(&self) -> Option<&'static Definition> {
        SCHEMA.definitions.get(&self.definition)
    }
}

impl Field {
    /// Returns the definition of the field's value, or of each item if it is a list.
    pub fn definition(&self) -> Option<&'static Definition> {
        SCHEMA.definitions.get(self.definition.as_ref()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_named_definition_exists_and_no_list_has_three_keys() {
        assert!(
            SCHEMA
                .kinds
                .values()
                .all(|kind| kind.definition().is_some())
        );
        for field in SCHEMA.definitions.values().flat_map(Definition::values) {
            assert_eq!(field.definition.is_some(), field.definition().is_some());
            assert!(field.keys.as_ref().is_none_or(|keys| keys.len() <= 2));
        }
    }
}
