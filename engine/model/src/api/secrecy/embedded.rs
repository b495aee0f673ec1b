//! Secrets that are written out as manifests inside a ConfigMap, for a profile to deploy.

use serde_json::Value;

use super::MASK;

/// Masks the data of each Secret in a text of manifests. The result is `None` if there is nothing to mask.
pub(crate) fn mask_embedded_secrets(text: &str) -> Option<String> {
    if !text.contains("Secret") {
        return None;
    }
    let mut masked = String::new();
    let mut document = String::new();
    for line in text.split_inclusive('\n') {
        if line.starts_with("---") {
            masked += &mask_document(std::mem::take(&mut document));
            masked += line;
        } else {
            document += line;
        }
    }
    masked += &mask_document(document);
    (masked != text).then_some(masked)
}

fn mask_document(text: String) -> String {
    match fleet_twin_yaml::parse(&text) {
        Ok(mut object) if object.is_object() => {
            if mask_object(&mut object) {
                fleet_twin_yaml::write(&object)
            } else {
                text
            }
        }
        // A template is no YAML until it is rendered, so its data cannot be told from the rest.
        _ if declares_a_secret(&text) => format!("{MASK}\n"),
        _ => text,
    }
}

fn declares_a_secret(text: &str) -> bool {
    let words: Vec<&str> = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    words.windows(2).any(|pair| pair == ["kind", "Secret"])
        && words
            .iter()
            .any(|word| matches!(*word, "data" | "stringData"))
}

/// Returns whether the object, or an item of the List, had anything to mask.
fn mask_object(object: &mut Value) -> bool {
    let mut has_masked = false;
    if let Some(Value::Array(items)) = object.get_mut("items") {
        for item in items {
            has_masked |= mask_object(item);
        }
    }
    if object["kind"] != "Secret" {
        return has_masked;
    }
    for field in ["data", "stringData"] {
        if let Some(data) = object.get_mut(field).filter(|data| !data.is_null()) {
            mask_data(data);
            has_masked = true;
        }
    }
    has_masked
}

/// Masks each value of a Secret's `data` or `stringData`, or the whole field if it is not a mapping.
pub(crate) fn mask_data(data: &mut Value) {
    match data {
        Value::Object(entries) => {
            for value in entries.values_mut() {
                *value = MASK.into();
            }
        }
        other => *other = MASK.into(),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::block("kind: Secret\nstringData:\n  a: |\n    hunter2\n")]
    #[case::crlf("kind: Secret\r\ndata:\r\n  a: hunter2\r\n")]
    #[case::json(r#"{"kind": "Secret", "data": {"a": "hunter2"}}"#)]
    #[case::list("{kind: List, items: [{kind: Secret, data: {a: hunter2}}]}")]
    #[case::template("{{ if .a }}\nkind: Secret\ndata:\n  a: hunter2\n{{ end }}\n")]
    fn only_the_secret_is_masked(#[case] secret: &str) {
        let public = "kind: Pod # Secret\n---\n";
        let masked = mask_embedded_secrets(&format!("{public}{secret}")).unwrap();
        assert!(
            masked.starts_with(public) && masked.contains(MASK) && !masked.contains("hunter2"),
            "{masked}"
        );
    }

    #[test]
    fn a_reference_to_a_secret_stays() {
        assert_eq!(
            mask_embedded_secrets("kind: Gateway\nspec: {refs: [{kind: Secret, name: data}]}"),
            None
        );
    }
}
