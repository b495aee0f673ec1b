//! Scans a chart's source for behaviour that an offline render does not show.

use std::path::Path;

use serde_json::Value;

use super::package::Package;

/// The template functions that give another value on each render, or the start of their names.
const GENERATING_FUNCTIONS: [&str; 7] = [
    "rand",
    "uuidv4",
    "genPrivateKey",
    "genCA",
    "genSelfSigned",
    "genSigned",
    "now ",
];

/// Whether a template action, in a file or in a value meant for `tpl`, reads the clock.
pub(super) fn reads_clock(package: &Package, values: &Value) -> bool {
    let values = values.to_string();
    let actions = package
        .texts
        .values()
        .chain([&values])
        .flat_map(|text| text.split("{{").skip(1));
    let code = actions
        .filter_map(|rest| rest.split("}}").next())
        .filter(|action| !action.contains("/*"));
    let outside_strings = code.flat_map(|action| action.split('"').step_by(2));
    outside_strings
        .flat_map(|code| code.split(|c: char| !c.is_alphanumeric()))
        .any(|word| word == "now")
}

/// Whether validating values would make Helm download a schema.
pub(super) fn has_remote_schema(package: &Package) -> bool {
    let schemas = package
        .texts
        .iter()
        .filter(|(name, _)| name.ends_with("values.schema.json"));
    schemas
        .filter_map(|(_, text)| serde_json::from_str(text).ok())
        .any(|schema: Value| {
            // A relative reference resolves against the schema's own address.
            refers_to_url(
                &schema,
                schema["$id"]
                    .as_str()
                    .is_some_and(|id| id.starts_with("http")),
            )
        })
}

fn refers_to_url(schema: &Value, remote_base: bool) -> bool {
    match schema {
        Value::Array(items) => items.iter().any(|item| refers_to_url(item, remote_base)),
        Value::Object(fields) => {
            fields
                .iter()
                .any(|(key, value)| match (key.as_str(), value.as_str()) {
                    ("$ref", Some(target)) => {
                        target.contains("://") || (remote_base && !target.starts_with('#'))
                    }
                    ("$schema", Some(target)) => !target.contains("://json-schema.org/"),
                    _ => refers_to_url(value, remote_base),
                })
        }
        _ => false,
    }
}

/// The template that the annotation `key` is a checksum of, if it holds one Secret kept by `lookup`.
///
/// Only the plain form counts: one line in the whole chart that hashes one included file, which looks up a
/// Secret and generates one value. Anything else is taken to change on upgrade.
pub(super) fn kept_secret<'a>(package: &'a Package, key: &str) -> Option<&'a str> {
    let start = format!("{key}:");
    let lines = package
        .texts
        .iter()
        .flat_map(|(name, text)| text.lines().map(move |line| (name, line)));
    let annotations: Vec<_> = lines
        .filter(|(_, line)| line.trim_start().starts_with(&start))
        .collect();
    let [(annotated_file, line)] = annotations[..] else {
        return None;
    };
    let [_, file, _] = line.split('"').collect::<Vec<_>>()[..] else {
        return None;
    };
    if !line.contains("sha256sum") || line.matches("{{").count() != 1 || line.contains(".Values") {
        return None;
    }
    let templates = annotated_file
        .ancestors()
        .find(|folder| folder.ends_with("templates"))?;
    let text = package
        .texts
        .get(&templates.join(Path::new(file.strip_prefix('/')?)))?;
    let kinds: Vec<_> = text
        .lines()
        .filter_map(|line| line.strip_prefix("kind:"))
        .map(str::trim)
        .collect();
    let generated: usize = GENERATING_FUNCTIONS
        .iter()
        .map(|function| text.matches(function).count())
        .sum();
    let kept = text.contains(r#"lookup "v1" "Secret""#) && generated == 1;
    (kept && kinds == ["Secret"]).then_some(text)
}
