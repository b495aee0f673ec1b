//! Helm values.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::Hidden;
use crate::Digest;

/// The values given to a release: always a mapping. Serializes with secret parts masked.
#[derive(Debug, Clone)]
pub struct Values {
    json: Value,
    hidden: Hidden,
    digest: Digest,
}

impl Values {
    /// Values with these entries.
    pub fn new(entries: Map<String, Value>, hidden: Hidden) -> Self {
        let json = Value::Object(entries);
        Self { digest: Digest::of(&json), json, hidden }
    }

    /// The values, secrets included.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// The values as output may show them.
    pub fn masked(&self) -> Value {
        let mut json = self.json.clone();
        self.hidden.mask(&mut json);
        json
    }

    /// What Secrets put into them.
    pub fn hidden(&self) -> &Hidden {
        &self.hidden
    }

    /// Equal for equal values.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Whether no value is set.
    pub fn is_empty(&self) -> bool {
        self.json.as_object().is_none_or(Map::is_empty)
    }

    /// These values under `later`: mappings merge, and anything else is replaced.
    #[must_use]
    pub fn overlaid(&self, later: &Self) -> Self {
        let mut json = self.json.clone();
        overlay(&mut json, &later.json);
        Self { digest: Digest::of(&json), json, hidden: self.hidden.union(&later.hidden) }
    }

    /// Whether `other` has every one of these values.
    pub(crate) fn is_subset_of(&self, other: &Self) -> bool {
        is_subset(&self.json, &other.json)
    }
}

fn overlay(base: &mut Value, later: &Value) {
    match (base, later) {
        (Value::Object(base), Value::Object(later)) => {
            later.iter().for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value));
        }
        (base, later) => *base = later.clone(),
    }
}

fn is_subset(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), Value::Object(whole)) => {
            part.iter().all(|(key, value)| whole.get(key).is_some_and(|other| is_subset(value, other)))
        }
        _ => part == whole,
    }
}

impl Default for Values {
    fn default() -> Self {
        Self::new(Map::new(), Hidden::default())
    }
}

impl Serialize for Values {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.masked().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Values {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Map::deserialize(deserializer).map(|entries| Self::new(entries, Hidden::default()))
    }
}
