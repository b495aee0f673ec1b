//! An object's identity and metadata, as kustomize reads them.

use std::borrow::Cow;
use std::fmt;

use serde_json::{Map, Value};

use crate::Error;
use crate::schema::Kind;

/// The namespace that kustomize matches against for a built-in kind that has none.
const CLUSTER_SCOPE: &str = "_non_namespaceable_";

/// Two objects with equal identities are the same object.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub api_version: String,
    pub kind: String,
    /// The namespace is never empty: an omitted one counts as `default`.
    pub namespace: String,
    pub name: String,
}

impl Identity {
    pub fn of(object: &Value) -> Self {
        let api_version = text(&object["apiVersion"]);
        let kind = text(&object["kind"]);
        let namespace = match text(&object["metadata"]["namespace"]) {
            _ if Kind::find(api_version, kind).is_some_and(|kind| kind.cluster_scoped) => {
                CLUSTER_SCOPE
            }
            "" => "default",
            namespace => namespace,
        };
        Self {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
            namespace: namespace.to_owned(),
            name: text(&object["metadata"]["name"]).to_owned(),
        }
    }

    /// Refuses an identity that kustomize cannot load.
    pub fn validated(self) -> Result<Self, Error> {
        match (self.kind.as_str(), self.name.as_str()) {
            ("", _) => Err(Error::new("kind is missing")),
            (_, "") => Err(Error::new("metadata.name is missing")),
            _ => Ok(self),
        }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            CLUSTER_SCOPE => write!(out, "{} {}", self.kind, self.name),
            namespace => write!(out, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

/// Returns the string that `value` holds, or an empty one for any other type.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns a scalar as YAML spells it, or an empty string for a list or map.
pub fn scalar_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Array(_) | Value::Object(_) => "".into(),
        scalar => scalar.to_string().into(),
    }
}

pub fn metadata_mut(object: &mut Value) -> Option<&mut Map<String, Value>> {
    object.get_mut("metadata")?.as_object_mut()
}

/// Turns every entry of `metadata.<field>` into a string, and drops the field if it has no entries.
pub fn stringify(object: &mut Value, field: &str) {
    let Some(metadata) = metadata_mut(object) else {
        return;
    };
    match metadata.get_mut(field) {
        Some(Value::Object(entries)) if !entries.is_empty() => {
            for value in entries.values_mut().filter(|value| !value.is_string()) {
                *value = scalar_text(value).into();
            }
        }
        _ => {
            metadata.remove(field);
        }
    }
}

/// Whether kustomize leaves the object out of its output.
pub fn is_local_config(object: &Value) -> bool {
    let annotation = object["metadata"]["annotations"].get("config.kubernetes.io/local-config");
    annotation.is_some_and(|annotation| scalar_text(annotation) != "false")
}
