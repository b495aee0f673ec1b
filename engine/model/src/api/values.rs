//! Helm values.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::{Hidden, PublicWords};
use crate::Digest;

/// The values given to a release. They are always a mapping, and serialize with their secret parts masked.
#[derive(Debug, Clone)]
pub struct Values {
    json: Value,
    /// The parts that came from Secrets, each hidden in its own field.
    hidden_by_path: Hidden,
    /// The same texts, hidden in every field, for whatever a chart makes of the values.
    hidden: Hidden,
    digest: Digest,
}

impl Values {
    pub fn new(entries: Map<String, Value>, hidden: Hidden) -> Self {
        Self::of_mapping(Value::Object(entries), hidden)
    }

    fn of_mapping(json: Value, hidden: Hidden) -> Self {
        Self {
            digest: Digest::of(&json),
            json,
            hidden: hidden.in_every_field(),
            hidden_by_path: hidden,
        }
    }

    /// The values, secrets included.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// The values as output may show them.
    pub fn masked(&self) -> Value {
        let mut json = self.json.clone();
        self.hidden_by_path.mask(&mut json);
        json
    }

    /// The values as output may show them beside `other`: what is secret on one side of a diff is so on both.
    pub fn masked_beside(&self, other: &Self) -> Value {
        let mut json = self.json.clone();
        self.hidden_together_with(other).mask(&mut json);
        json
    }

    /// The texts that came from Secrets.
    pub fn hidden(&self) -> &Hidden {
        &self.hidden
    }

    /// Whether the values hold Secret data, or a URL with a password.
    pub fn contains_secrets(&self) -> bool {
        !self.hidden_by_path.is_empty() || self.masked() != self.json
    }

    /// The values with other data in place of all that is secret. `public` holds the keys that a chart reads.
    pub fn decoy(&self, public: &PublicWords) -> Value {
        self.hidden_by_path.decoy(&self.json, public)
    }

    /// The values that came from no Secret.
    pub fn without_secrets(&self) -> Value {
        self.hidden_by_path.removed_from(&self.json)
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn is_empty(&self) -> bool {
        self.json.as_object().is_none_or(Map::is_empty)
    }

    /// Lays `later` over these values. Mappings merge, and anything else is replaced.
    #[must_use]
    pub fn overlaid(&self, later: &Self) -> Self {
        let mut json = self.json.clone();
        overlay(&mut json, &later.json);
        Self::of_mapping(json, self.hidden_together_with(later))
    }

    /// The secret parts of both sides. A key that either side shows openly is not secret.
    fn hidden_together_with(&self, other: &Self) -> Hidden {
        let shows = |values: &Self, key: &str| {
            !values.hidden_by_path.hides_key(key) && has_key(&values.json, key)
        };
        self.hidden_by_path
            .union(&other.hidden_by_path)
            .without_keys(|key| shows(self, key) || shows(other, key))
    }

    /// Whether `other` has every one of these values.
    pub fn is_subset_of(&self, other: &Self) -> bool {
        is_subset(&self.json, &other.json)
    }
}

fn overlay(base: &mut Value, later: &Value) {
    match (base, later) {
        (Value::Object(base), Value::Object(later)) => {
            for (key, value) in later {
                overlay(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, later) => *base = later.clone(),
    }
}

fn has_key(value: &Value, key: &str) -> bool {
    match value {
        Value::Object(entries) => {
            entries.contains_key(key) || entries.values().any(|entry| has_key(entry, key))
        }
        Value::Array(items) => items.iter().any(|item| has_key(item, key)),
        _ => false,
    }
}

fn is_subset(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), Value::Object(whole)) => part
            .iter()
            .all(|(key, value)| whole.get(key).is_some_and(|other| is_subset(value, other))),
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::MASK;

    #[test]
    fn public_values_stay_readable_beside_equal_secret_ones() {
        let secret = json!({"vault": {"enabled": true, "user": "redis"}});
        let hidden = Hidden::differences(&secret, &Value::Null, &PublicWords::default());
        let public = json!({"vault": {"image": "redis"}, "metrics": {"enabled": true}});
        let merged = Values::of_mapping(public, Hidden::default())
            .overlaid(&Values::of_mapping(secret, hidden));
        assert_eq!(
            merged.masked(),
            json!({"vault": {"enabled": MASK, "user": MASK, "image": "redis"}, "metrics": {"enabled": true}})
        );
    }
}
