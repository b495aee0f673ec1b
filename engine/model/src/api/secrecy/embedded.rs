//! Secrets that are written out as manifests inside a ConfigMap, for a profile to deploy.

use serde_json::Value;

use super::MASK;

/// Masks the data of each Secret in a text of manifests. None if it holds no Secret.
pub fn mask_embedded_secrets(text: &str) -> Option<String> {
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
        .filter(|it| !it.is_empty())
        .collect();
    words.windows(2).any(|pair| pair == ["kind", "Secret"])
        && words
            .iter()
            .any(|word| matches!(*word, "data" | "stringData"))
}

/// Returns whether the object, or an item of the List, had anything to mask.
fn mask_object(object: &mut Value) -> bool {
    let mut has_masked = false;
    for item in object
        .get_mut("items")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        has_masked |= mask_object(item);
    }
    if object["kind"] != "Secret" {
        return has_masked;
    }
    for field in ["data", "stringData"] {
        match object.get_mut(field) {
            None | Some(Value::Null) => continue,
            Some(Value::Object(entries)) => {
                entries.values_mut().for_each(|value| *value = MASK.into())
            }
            Some(other) => *other = MASK.into(),
        }
        has_masked = true;
    }
    has_masked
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
