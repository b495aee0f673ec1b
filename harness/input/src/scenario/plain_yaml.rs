//! Reads a scenario as plain YAML without losing how its numbers are spelled.
//!
//! In a scenario `1.10` is text, and a YAML value would write it back as `1.1`. A second reading,
//! guided by the first, turns such numbers into strings.

use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_yaml::Value;

/// The first document of `text` that is not empty.
pub(super) fn read(text: &str) -> Result<Value, serde_yaml::Error> {
    let documents = || serde_yaml::Deserializer::from_str(text);
    for (first, second) in documents().zip(documents()) {
        let mut value = Value::deserialize(first)?;
        if !value.is_null() {
            KeepSpelling(&mut value).deserialize(second)?;
            return Ok(value);
        }
    }
    Ok(Value::Null)
}

struct KeepSpelling<'a>(&'a mut Value);

impl<'de> DeserializeSeed<'de> for KeepSpelling<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.0 {
            Value::Mapping(_) => deserializer.deserialize_map(self),
            Value::Sequence(_) => deserializer.deserialize_seq(self),
            Value::Number(number) if number.is_f64() => {
                let written = String::deserialize(deserializer)?;
                if written != number.to_string() {
                    *self.0 = written.into();
                }
                Ok(())
            }
            _ => IgnoredAny::deserialize(deserializer).map(drop),
        }
    }
}

impl<'de> Visitor<'de> for KeepSpelling<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("what the first reading found")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        for item in self.0.as_sequence_mut().into_iter().flatten() {
            items.next_element_seed(KeepSpelling(item))?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        for (_, value) in self.0.as_mapping_mut().into_iter().flatten() {
            entries.next_entry_seed(PhantomData::<IgnoredAny>, KeepSpelling(value))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_version_keeps_its_zero_and_other_numbers_stay_numbers() {
        let value = super::read("a: [1.10, 1.5, 3, {b: 2.0}, no]").unwrap();
        assert_eq!(
            serde_json::to_string(&value).unwrap(),
            r#"{"a":["1.10",1.5,3,{"b":2.0},"no"]}"#
        );
    }
}
