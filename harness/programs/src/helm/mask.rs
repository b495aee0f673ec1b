//! Replaces what differs between two renders of the same inputs by text that does not.
//!
//! In a pod template or a name, a real upgrade would change such text too and replace pods, so it becomes a
//! digest of the inputs. The exception is the checksum of a Secret that `lookup` keeps, which follows only
//! what that Secret is made from.

use fleet_twin_yaml::MASK;
use serde_json::{Value, json};

use super::package::Package;
use super::{objects, traits};
use crate::Error;
use crate::digest::Digest;

/// Fields under which workloads and operators' resources describe pods.
const POD_FIELDS: [&str; 5] = [
    "template",
    "jobTemplate",
    "podTemplate",
    "podMetadata",
    "podAnnotations",
];

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Pod,
    Elsewhere,
}

pub(super) fn settle(
    mut objects: Vec<Value>,
    again: &[Value],
    package: &Package,
    values: &Value,
    inputs: Digest,
) -> Result<Vec<Value>, Error> {
    if !objects
        .iter()
        .map(|object| &object["kind"])
        .eq(again.iter().map(|object| &object["kind"]))
    {
        return Err(Error::unavailable(
            "the chart renders different objects each time",
            "set the values that the chart would otherwise choose at random",
        ));
    }
    let mut secrets = Vec::new();
    for (secret, other) in objects
        .iter()
        .zip(again)
        .filter(|(object, _)| objects::is_secret(object))
    {
        let mut secret = secret.clone();
        replace(&mut secret, other, "", Place::Elsewhere, &|_| MASK.into());
        secrets.push(secret);
    }
    let in_pod = |key: &str| match traits::kept_secret(package, key) {
        Some(template) => {
            let all = values.as_object().into_iter().flatten();
            let used: Vec<_> = all
                .filter(|(key, _)| template.contains(key.as_str()))
                .collect();
            Digest::of_json(json!([template, secrets, used])).to_string()
        }
        None => inputs.to_string(),
    };
    for (index, (object, other)) in objects.iter_mut().zip(again).enumerate() {
        let renamed = object["metadata"]["name"] != other["metadata"]["name"];
        let place = if object["kind"] == "Pod" {
            Place::Pod
        } else {
            Place::Elsewhere
        };
        replace(object, other, "", place, &in_pod);
        if let Some(name) = object.pointer_mut("/metadata/name").filter(|_| renamed) {
            *name = format!("generated-{index}-{}", &inputs.to_string()[..12]).into();
        }
    }
    Ok(objects)
}

fn replace(
    value: &mut Value,
    other: &Value,
    key: &str,
    place: Place,
    in_pod: &dyn Fn(&str) -> String,
) {
    let place = if POD_FIELDS.contains(&key) {
        Place::Pod
    } else {
        place
    };
    let stand_in = || {
        Value::from(if place == Place::Pod {
            in_pod(key)
        } else {
            MASK.into()
        })
    };
    match (value, other) {
        (Value::Object(fields), Value::Object(others)) => {
            let same_keys =
                fields.len() == others.len() && fields.keys().all(|key| others.contains_key(key));
            fields.retain(|key, _| others.contains_key(key));
            for (key, field) in fields.iter_mut() {
                replace(field, &others[key], key, place, in_pod);
            }
            if !same_keys {
                fields.insert(MASK.into(), stand_in());
            }
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            for (item, other) in items.iter_mut().zip(others) {
                replace(item, other, key, place, in_pod);
            }
        }
        (value, other) if value != other => *value = stand_in(),
        _ => {}
    }
}
