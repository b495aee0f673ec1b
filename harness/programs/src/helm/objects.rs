//! Turns Helm's output into objects. Secret data goes no further than this module.

use fleet_twin_yaml::Source;
use serde_json::Value;

use crate::Error;
use crate::digest::Digest;

pub(super) fn read(manifest: &str) -> Result<Vec<Value>, Error> {
    let documents =
        fleet_twin_yaml::read(&Source::file("helm template", manifest)).map_err(|error| {
            Error::unavailable(
                format!("cannot read helm's output: {error}"),
                "check it with `helm template`",
            )
        })?;
    let mut objects = Vec::new();
    for document in documents {
        expand(document.value, &mut objects)?;
    }
    objects.sort_by_key(|object| object["kind"] != "CustomResourceDefinition");
    Ok(objects)
}

pub(super) fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret"
}

/// Adds the object to `objects`, or the items of a List, with the data of each Secret replaced.
fn expand(mut object: Value, objects: &mut Vec<Value>) -> Result<(), Error> {
    let (Some(kind), Some(_)) = (object["kind"].as_str(), object["apiVersion"].as_str()) else {
        return Err(Error::Failed(
            "the chart renders a document without apiVersion or kind".into(),
        ));
    };
    if kind == "List" || (kind.ends_with("List") && object.get("items").is_some()) {
        let item_kind = kind.trim_end_matches("List").to_owned();
        let api_version = object["apiVersion"].clone();
        let items = object["items"].as_array_mut().map(std::mem::take);
        for mut item in items.unwrap_or_default() {
            // The items of a typed list may leave their type out.
            if !item_kind.is_empty()
                && let Some(fields) = item.as_object_mut()
            {
                fields.entry("kind").or_insert(item_kind.as_str().into());
                fields.entry("apiVersion").or_insert(api_version.clone());
            }
            expand(item, objects)?;
        }
        return Ok(());
    }
    if is_secret(&object) {
        for field in ["data", "stringData"] {
            match object.get_mut(field) {
                Some(Value::Object(entries)) => {
                    for entry in entries.values_mut() {
                        replace_with_digest(entry);
                    }
                }
                Some(Value::Null) | None => {}
                Some(malformed) => replace_with_digest(malformed),
            }
        }
    }
    objects.push(object);
    Ok(())
}

fn replace_with_digest(value: &mut Value) {
    *value = format!("sha256:{}", Digest::of_json(value.take())).into();
}
