//! Replaces what differs between two renders of the same inputs by text that does not.
//!
//! In a pod template or a name, a real upgrade would change such text too and replace pods, so it becomes a
//! digest of the inputs. The exception is the checksum of a Secret that `lookup` keeps, which follows only
//! what that Secret is made from.

use fleet_twin_yaml::MASK;
use serde_json::{Value, json};

use super::package::Package;
use super::{objects, source_scan};
use crate::Error;
use crate::digest::Digest;

/// The fields under which workloads and operators' resources describe pods.
const POD_FIELDS: [&str; 5] = [
    "template",
    "jobTemplate",
    "podTemplate",
    "podMetadata",
    "podAnnotations",
];

#[derive(Clone, Copy, PartialEq)]
enum Context {
    Pod,
    Elsewhere,
}

pub(super) fn stabilize(
    mut objects: Vec<Value>,
    second_render: &[Value],
    package: &Package,
    values: &Value,
    inputs: Digest,
) -> Result<Vec<Value>, Error> {
    let first_kinds = objects.iter().map(|object| &object["kind"]);
    let second_kinds = second_render.iter().map(|object| &object["kind"]);
    if !first_kinds.eq(second_kinds) {
        return Err(Error::unavailable(
            "the chart renders different objects each time",
            "set the values that the chart would otherwise choose at random",
        ));
    }
    let mut secrets = Vec::new();
    for (secret, other) in objects
        .iter()
        .zip(second_render)
        .filter(|(object, _)| objects::is_secret(object))
    {
        let mut secret = secret.clone();
        replace_differences(&mut secret, other, "", Context::Elsewhere, &|_| MASK.into());
        secrets.push(secret);
    }
    let pod_replacement = |key: &str| match source_scan::kept_secret(package, key) {
        Some(template) => {
            let all = values.as_object().into_iter().flatten();
            let used: Vec<_> = all
                .filter(|(key, _)| template.contains(key.as_str()))
                .collect();
            Digest::of_json(json!([template, secrets, used])).to_string()
        }
        None => inputs.to_string(),
    };
    for (index, (object, other)) in objects.iter_mut().zip(second_render).enumerate() {
        let has_random_name = object["metadata"]["name"] != other["metadata"]["name"];
        let context = if object["kind"] == "Pod" {
            Context::Pod
        } else {
            Context::Elsewhere
        };
        replace_differences(object, other, "", context, &pod_replacement);
        if has_random_name && let Some(name) = object.pointer_mut("/metadata/name") {
            *name = format!("generated-{index}-{}", &inputs.to_string()[..12]).into();
        }
    }
    Ok(objects)
}

fn replace_differences(
    value: &mut Value,
    other: &Value,
    key: &str,
    context: Context,
    pod_replacement: &dyn Fn(&str) -> String,
) {
    let context = if POD_FIELDS.contains(&key) {
        Context::Pod
    } else {
        context
    };
    let replacement = || {
        Value::from(if context == Context::Pod {
            pod_replacement(key)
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
                replace_differences(field, &others[key], key, context, pod_replacement);
            }
            if !same_keys {
                fields.insert(MASK.into(), replacement());
            }
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            for (item, other) in items.iter_mut().zip(others) {
                replace_differences(item, other, key, context, pod_replacement);
            }
        }
        (value, other) if value != other => *value = replacement(),
        _ => {}
    }
}
