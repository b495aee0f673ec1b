//! The syntax that an API server demands of labels, annotations and the keys of a ConfigMap or Secret.
//!
//! It follows k8s.io/apimachinery's `pkg/util/validation/validation.go`.

use fleet_twin_yaml::Origin;
use serde_json::Value;

use crate::Diagnostic;

const MAX_LABEL_LENGTH: usize = 63;
const MAX_SUBDOMAIN_LENGTH: usize = 253;
const NAME_RULE: &str =
    "at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";

/// Fails if an API server refuses a key or a label's value in `body`, which is an object of this kind or a
/// merge patch for one.
pub fn check_syntax(kind: &str, body: &Value, origin: &Origin) -> Result<(), Diagnostic> {
    check_metadata(&body["metadata"], &origin.key("metadata"))?;
    if super::kinds::is_workload(kind) {
        let origin = origin.key("spec").key("template").key("metadata");
        check_metadata(&body["spec"]["template"]["metadata"], &origin)?;
    }
    if kind == "ConfigMap" || kind == "Secret" {
        for field in ["data", "stringData", "binaryData"] {
            if entries(&body[field]).any(|(key, _)| !is_data_key(key)) {
                // The message does not quote the key, since a Secret's keys may be secret too.
                let problem =
                    Diagnostic::at(&origin.key(field), format!("a key of {field} is invalid"));
                return Err(problem
                    .help("an API server takes only letters, digits, `-`, `_` and `.` there"));
            }
        }
    }
    Ok(())
}

/// Fails if an API server refuses the label.
pub fn check_label(key: &str, value: &str, origin: &Origin) -> Result<(), Diagnostic> {
    check_key("label", key, origin)?;
    if value.is_empty() || is_name(value) {
        return Ok(());
    }
    let problem = Diagnostic::at(origin, format!("label {key} has an invalid value"));
    Err(problem.help(format!("an API server takes {NAME_RULE}")))
}

fn check_metadata(metadata: &Value, origin: &Origin) -> Result<(), Diagnostic> {
    for (key, value) in entries(&metadata["labels"]) {
        check_label(key, value, &origin.key("labels").key(key))?;
    }
    for (key, _) in entries(&metadata["annotations"]) {
        // Unlike a label's, an annotation's prefix may have capitals.
        check_key(
            "annotation",
            &key.to_lowercase(),
            &origin.key("annotations").key(key),
        )?;
    }
    Ok(())
}

fn check_key(what: &str, key: &str, origin: &Origin) -> Result<(), Diagnostic> {
    let is_valid = match key.split_once('/') {
        Some((prefix, name)) => is_subdomain(prefix) && is_name(name),
        None => is_name(key),
    };
    if is_valid {
        return Ok(());
    }
    let problem = Diagnostic::at(origin, format!("`{key}` is an invalid {what} key"));
    Err(problem.help(format!(
        "an API server takes an optional prefix like `example.com/`, and then {NAME_RULE}"
    )))
}

/// The entries of a mapping whose values are text.
fn entries(mapping: &Value) -> impl Iterator<Item = (&str, &str)> {
    let entries = mapping.as_object().into_iter().flatten();
    entries.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
}

fn is_name(text: &str) -> bool {
    text.len() <= MAX_LABEL_LENGTH
        && has_alphanumeric_ends(text)
        && text.chars().all(is_name_character)
}

fn is_subdomain(text: &str) -> bool {
    let is_part = |part: &str| {
        has_alphanumeric_ends(part)
            && part
                .chars()
                .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
    };
    text.len() <= MAX_SUBDOMAIN_LENGTH && text.split('.').all(is_part)
}

fn is_data_key(key: &str) -> bool {
    let is_path_step = key == "." || key.starts_with("..");
    (1..=MAX_SUBDOMAIN_LENGTH).contains(&key.len())
        && !is_path_step
        && key.chars().all(is_name_character)
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

fn has_alphanumeric_ends(text: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_alphanumeric) && text.ends_with(is_alphanumeric)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("env", "prod", true)]
    #[case("env", "", true)]
    #[case("topology.kubernetes.io/Zone_1", "eu-west.1_A", true)]
    #[case("env", &"a".repeat(63), true)]
    #[case("env", &"a".repeat(64), false)]
    #[case("env", "prod east", false)]
    #[case("env", "v1.36.5+rke2r1", false)]
    #[case("env", "-prod", false)]
    #[case("", "prod", false)]
    #[case("env=prod", "", false)]
    #[case("/env", "prod", false)]
    #[case("a/b/c", "prod", false)]
    #[case("Example.com/env", "prod", false)]
    #[case("example..com/env", "prod", false)]
    fn labels_are_taken_as_an_api_server_takes_them(
        #[case] key: &str,
        #[case] value: &str,
        #[case] is_valid: bool,
    ) {
        assert_eq!(
            check_label(key, value, &Origin::generated("test")).is_ok(),
            is_valid
        );
    }
}
