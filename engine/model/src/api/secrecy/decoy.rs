//! Decoys: other data in place of a Secret's, for the second rendering. A decoy is as secret as its original.

use fleet_twin_yaml::Source;
use serde_json::{Map, Value};

use super::hidden::with_path;
use super::urls::replace_url_passwords;
use super::{Hidden, PublicWords};

/// Replaces every letter and digit with another. Length, lines and punctuation stay, so that a template which
/// checks or parses the text most likely still works.
pub fn scramble(text: &str) -> String {
    let is_only_punctuation = !text.chars().any(char::is_alphanumeric);
    let replace = |c: char| match c {
        // Hexadecimal digits stay hexadecimal, and no number comes to begin with 0.
        '9' => '1',
        'f' => 'a',
        'F' => 'A',
        'z' => 'g',
        'Z' => 'G',
        _ if c.is_ascii_alphanumeric() => char::from(c as u8 + 1),
        _ if c.is_whitespace() => c,
        _ if is_only_punctuation || !c.is_ascii() => 'x',
        _ => c,
    };
    text.chars().map(replace).collect()
}

/// The decoy for one entry of a Secret's data. A YAML or JSON mapping keeps its usual field names, since a template
/// may parse it and look them up.
pub fn scramble_data(text: &str) -> String {
    let documents = fleet_twin_yaml::read(&Source::file("a Secret", text)).unwrap_or_default();
    match &documents[..] {
        [only] if only.value.is_object() => {
            let decoy =
                Hidden::scalars(&only.value, "").decoy(&only.value, &PublicWords::default());
            if text.starts_with('{') {
                decoy.to_string()
            } else {
                fleet_twin_yaml::write(&decoy)
            }
        }
        _ => scramble(text),
    }
}

impl Hidden {
    /// A copy of `value` in which everything hidden is scrambled, and so are the passwords of URLs.
    ///
    /// Booleans stay, and so do the keys among the `public` words: a template must take the same branches.
    pub fn decoy(&self, value: &Value, public: &PublicWords) -> Value {
        self.decoy_at(&mut String::new(), value, public)
    }

    fn decoy_at(&self, path: &mut String, value: &Value, public: &PublicWords) -> Value {
        match value {
            Value::Array(items) => items
                .iter()
                .map(|item| self.decoy_at(path, item, public))
                .collect(),
            Value::Object(entries) => {
                let mut decoy = Map::new();
                for (key, entry) in entries {
                    let entry = with_path(path, key, |path| self.decoy_at(path, entry, public));
                    let is_secret = self.hides_key(key) && !public.has_key(key);
                    let key = if is_secret {
                        scramble(key)
                    } else {
                        key.clone()
                    };
                    decoy.insert(key, entry);
                }
                decoy.into()
            }
            Value::String(text) => {
                let mut decoy = String::new();
                for line in text.split_inclusive('\n') {
                    if self.hides_line(path, line) {
                        decoy += &scramble(line);
                    } else {
                        decoy += &replace_url_passwords(line, scramble);
                    }
                }
                decoy.into()
            }
            Value::Number(number) if self.hides_line(path, &number.to_string()) => {
                scramble(&number.to_string())
                    .parse()
                    .map_or(Value::from(1), Value::Number)
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => value.clone(),
        }
    }

    /// A copy of `value` without anything hidden, for a template that refuses scrambled data.
    pub(crate) fn removed_from(&self, value: &Value) -> Value {
        self.removed_at(&mut String::new(), value)
            .unwrap_or_default()
    }

    fn removed_at(&self, path: &mut String, value: &Value) -> Option<Value> {
        match value {
            Value::Array(items) => Some(
                items
                    .iter()
                    .filter_map(|item| self.removed_at(path, item))
                    .collect(),
            ),
            Value::Object(entries) => {
                let mut kept = Map::new();
                for (key, entry) in entries.iter().filter(|(key, _)| !self.hides_key(key)) {
                    if let Some(entry) = with_path(path, key, |path| self.removed_at(path, entry)) {
                        kept.insert(key.clone(), entry);
                    }
                }
                Some(kept.into())
            }
            Value::String(text) if text.lines().any(|line| self.hides_line(path, line)) => None,
            Value::String(text) => Some(replace_url_passwords(text, scramble).into()),
            Value::Number(number) if self.hides_line(path, &number.to_string()) => None,
            Value::Null | Value::Bool(_) | Value::Number(_) => Some(value.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("az:F9\n é", "bg:A1\n x")]
    #[case("!$ %", "xx x")]
    fn scrambled_text_keeps_only_its_shape(#[case] text: &str, #[case] expected: &str) {
        assert_eq!(scramble(text), expected);
    }

    #[test]
    fn a_decoy_differs_only_in_what_is_hidden() {
        let hidden = Hidden::scalars(&json!({"vault": {"k1": 90}, "tls": true}), "");
        let values = json!({"vault": {"k1": 90}, "tls": true, "db": "pg://app:abc@db"});
        assert_eq!(
            hidden.decoy(&values, &PublicWords::of(".Values.vault")),
            json!({"vault": {"l2": 11}, "tls": true, "db": "pg://app:bcd@db"})
        );
        assert_eq!(
            hidden.removed_from(&values),
            json!({"tls": true, "db": "pg://app:bcd@db"})
        );
    }
}
