//! Helpers for `#[serde(deserialize_with)]`.

use serde::{Deserialize, Deserializer};

/// Reads a key that has no value as if it were left out.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
