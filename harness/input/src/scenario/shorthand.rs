//! The shorthand forms of scenario files. Each is deserialized by hand, because serde's untagged enums lose the
//! line of an error.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, MapDeserializer};
use serde::de::{self, DeserializeSeed, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Clusters;

/// A list item that is `name` or `name: {fields}`, with `from` and `clusters` allowed beside the name.
#[derive(Debug, Clone)]
pub struct Keyed<T> {
    pub item: T,
    pub from: Option<usize>,
    pub clusters: Option<Clusters>,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Keyed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(KeyedVisitor(PhantomData))
    }
}

struct KeyedVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for KeyedVisitor<T> {
    type Value = Keyed<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name, or a name with its fields")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Keyed<T>, E> {
        self.visit_map(MapDeserializer::new(std::iter::once((name, ()))))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Keyed<T>, A::Error> {
        let mut item = None;
        let mut from = None;
        let mut clusters = None;
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "from" => from = Some(map.next_value()?),
                "clusters" => clusters = Some(map.next_value()?),
                _ if item.is_some() => {
                    return Err(de::Error::custom(format!(
                        "`{key}` is out of place; indent it further, or start a new item with `-`"
                    )));
                }
                _ => {
                    let entry = Entry {
                        key: Some(key),
                        map: &mut map,
                    };
                    item = Some(T::deserialize(MapAccessDeserializer::new(entry))?);
                }
            }
        }
        Ok(Keyed {
            item: item.ok_or_else(|| de::Error::custom("this item is empty"))?,
            from,
            clusters,
        })
    }
}

/// One entry of a map whose key has been read already.
struct Entry<'a, A> {
    key: Option<String>,
    map: &'a mut A,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Entry<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        self.key
            .take()
            .map(|key| seed.deserialize(key.into_deserializer()))
            .transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}

impl<T: JsonSchema> JsonSchema for Keyed<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = T::json_schema(generator);
        // Checks and invariants take `from` and `clusters` beside their key. Steps do not, but two of them can be
        // written as a bare name.
        let beside = serde_json::json!({"from": generator.subschema_for::<usize>(), "clusters": generator.subschema_for::<Clusters>()});
        if let Some(serde_json::Value::Array(variants)) = schema.get_mut("oneOf") {
            let names = variants
                .iter()
                .filter_map(|variant| variant["required"][0].as_str());
            let bare: Vec<String> = names
                .filter(|name| matches!(*name, "settle" | "restart"))
                .map(String::from)
                .collect();
            if bare.is_empty() {
                for variant in variants {
                    json_patch::merge(&mut variant["properties"], &beside);
                }
            } else {
                variants.push(serde_json::json!({"enum": bare}));
            }
        }
        schema
    }
}

/// A value that is written as a mapping, or as text for short.
#[derive(Debug, Clone)]
pub enum Short<T> {
    Text(String),
    List(Vec<fleet_twin_model::Name>),
    Full(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Short<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ShortVisitor(PhantomData))
    }
}

struct ShortVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ShortVisitor<T> {
    type Value = Short<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a list or a mapping")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Short<T>, E> {
        Ok(Short::Text(text.into()))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Short<T>, E> {
        Ok(Short::Text(number.to_string()))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Short<T>, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Short::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Short<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(Short::Full)
    }
}

impl<T: JsonSchema> JsonSchema for Short<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Short{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let text = generator.subschema_for::<fleet_twin_model::Name>();
        let full = generator.subschema_for::<T>();
        json_schema!({"anyOf": [text, {"type": "array", "items": text}, full]})
    }
}
