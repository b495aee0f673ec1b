//! The parts of a value that came from a Secret, and masking them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Map, Value};

use super::public_words::is_field_name;
use super::{MASK, mask_url_passwords};

/// Secret text shorter than this is hidden where it is a whole value or line, but not inside other text.
const SHORTEST_INSIDE_TEXT: usize = 4;
/// Secret text of this length is unlikely to stand elsewhere by chance, so it is hidden in every field.
const SHORTEST_UNIQUE_TEXT: usize = 10;

/// The parts of a value to mask in output. It holds texts as well as paths, so it survives merges and patches.
#[derive(Debug, Clone, Default)]
pub struct Hidden(Option<Arc<Parts>>);

/// A text of several lines is kept as its trimmed lines, so that indenting it does not reveal it.
#[derive(Debug, Clone, Default)]
pub(super) struct Parts {
    /// Texts that are hidden in every field.
    texts: BTreeSet<String>,
    /// Short texts, such as `true` or `admin`, that are hidden only in the field with this path.
    texts_by_path: BTreeMap<String, BTreeSet<String>>,
    /// Keys that are hidden in every mapping.
    keys: BTreeSet<String>,
}

impl Parts {
    fn add_text(&mut self, text: &str) {
        for line in lines(text) {
            self.texts.insert(line.to_owned());
        }
        if text.len() >= SHORTEST_INSIDE_TEXT {
            self.texts.insert(BASE64_STANDARD.encode(text));
        }
    }

    pub fn add_text_at(&mut self, path: &str, text: &str) {
        for line in lines(text) {
            if line.len() >= SHORTEST_UNIQUE_TEXT {
                self.texts.insert(line.to_owned());
            } else {
                self.texts_by_path
                    .entry(path.to_owned())
                    .or_default()
                    .insert(line.to_owned());
            }
        }
    }

    /// Hides a key, unless it is a usual field name such as `password`, which reveals nothing.
    pub fn add_key(&mut self, key: &str) {
        if !is_field_name(key) {
            self.keys.insert(key.to_owned());
        }
    }

    fn add_all(&mut self, value: &Value, public: &str) {
        match value {
            Value::Null => {}
            Value::Array(items) => {
                for item in items {
                    self.add_all(item, public);
                }
            }
            Value::Object(entries) => {
                for (key, entry) in entries {
                    if !public.contains(key) {
                        self.add_key(key);
                    }
                    self.add_all(entry, public);
                }
            }
            scalar => {
                let text = scalar_text(scalar);
                if !public.contains(&text) {
                    self.add_text(&text);
                }
            }
        }
    }
}

impl From<Parts> for Hidden {
    fn from(parts: Parts) -> Self {
        let is_empty =
            parts.texts.is_empty() && parts.texts_by_path.is_empty() && parts.keys.is_empty();
        Self((!is_empty).then(|| Arc::new(parts)))
    }
}

impl Hidden {
    /// Hides, in every field, each scalar and key of `value` that the text `public` does not spell out.
    pub fn scalars(value: &Value, public: &str) -> Self {
        let mut parts = Parts::default();
        parts.add_all(value, public);
        parts.into()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Hides everything that `self` or `other` hides.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        let (Some(ours), Some(theirs)) = (&self.0, &other.0) else {
            return Self(self.0.clone().or_else(|| other.0.clone()));
        };
        let mut parts = Parts::clone(ours);
        parts.texts.extend(theirs.texts.iter().cloned());
        parts.keys.extend(theirs.keys.iter().cloned());
        for (path, texts) in &theirs.texts_by_path {
            parts
                .texts_by_path
                .entry(path.clone())
                .or_default()
                .extend(texts.iter().cloned());
        }
        parts.into()
    }

    /// Hides the same texts in every field, for data that may move to another path or into another object.
    #[must_use]
    pub fn in_every_field(&self) -> Self {
        let Some(ours) = &self.0 else {
            return Self::default();
        };
        let mut parts = Parts {
            keys: ours.keys.clone(),
            ..Parts::default()
        };
        for text in ours
            .texts
            .iter()
            .chain(ours.texts_by_path.values().flatten())
        {
            parts.add_text(text);
        }
        parts.into()
    }

    /// Stops hiding the keys for which `is_public` holds.
    #[must_use]
    pub(crate) fn without_keys(&self, is_public: impl Fn(&str) -> bool) -> Self {
        let Some(ours) = &self.0 else {
            return Self::default();
        };
        let mut parts = Parts::clone(ours);
        parts.keys.retain(|key| !is_public(key));
        parts.into()
    }

    /// Whether this key of a mapping is hidden.
    pub fn hides_key(&self, key: &str) -> bool {
        self.0
            .as_ref()
            .is_some_and(|parts| parts.keys.contains(key))
    }

    /// The key as a message may name it.
    pub fn shown_key<'a>(&self, key: &'a str) -> &'a str {
        if self.hides_key(key) { MASK } else { key }
    }

    /// Whether a line of the scalar at `path` is, or holds, hidden text.
    pub(super) fn hides_line(&self, path: &str, line: &str) -> bool {
        let Some(parts) = &self.0 else { return false };
        let trimmed = line.trim();
        parts.texts.contains(trimmed)
            || parts
                .texts_by_path
                .get(path)
                .is_some_and(|texts| texts.contains(trimmed))
            || parts
                .texts
                .iter()
                .any(|text| text.len() >= SHORTEST_INSIDE_TEXT && line.contains(text))
    }

    /// Replaces each hidden key, scalar and line of a longer text, and the password of any URL.
    pub fn mask(&self, value: &mut Value) {
        self.mask_at(&mut String::new(), value);
    }

    fn mask_at(&self, path: &mut String, value: &mut Value) {
        match value {
            Value::Null => {}
            Value::Array(items) => {
                for item in items {
                    self.mask_at(path, item);
                }
            }
            Value::Object(entries) => {
                for (key, entry) in entries.iter_mut() {
                    with_path(path, key, |path| self.mask_at(path, entry));
                }
                self.mask_keys(entries);
            }
            Value::String(text) => {
                if !self.is_empty() {
                    *text = self.mask_lines(path, text);
                }
                if let std::borrow::Cow::Owned(masked) = mask_url_passwords(text) {
                    *text = masked;
                }
            }
            scalar => {
                if !self.is_empty() && self.hides_line(path, &scalar.to_string()) {
                    *scalar = MASK.into();
                }
            }
        }
    }

    fn mask_lines(&self, path: &str, text: &str) -> String {
        let mut masked = String::new();
        let mut shows_a_line = false;
        let mut hides_a_line = false;
        for line in text.split_inclusive('\n') {
            if self.hides_line(path, line) {
                hides_a_line = true;
                let indentation = &line[..line.len() - line.trim_start().len()];
                masked += &format!("{indentation}{MASK}{}", &line[line.trim_end().len()..]);
            } else {
                shows_a_line |= !line.trim().is_empty();
                masked += line;
            }
        }
        if hides_a_line && !shows_a_line {
            MASK.to_owned()
        } else {
            masked
        }
    }

    /// Hidden keys become `<masked>`, `<masked> 2` and so on.
    fn mask_keys(&self, entries: &mut Map<String, Value>) {
        let hidden: Vec<String> = entries
            .keys()
            .filter(|key| self.hides_key(key))
            .cloned()
            .collect();
        let values: Vec<Value> = hidden
            .iter()
            .filter_map(|key| entries.remove(key))
            .collect();
        for value in values {
            // The mapping may have been masked before, on the other side of a diff.
            let number = entries.keys().filter(|key| key.starts_with(MASK)).count() + 1;
            let key = if number == 1 {
                MASK.to_owned()
            } else {
                format!("{MASK} {number}")
            };
            entries.insert(key, value);
        }
    }

    /// Replaces hidden text and the password of any URL inside a message. It cannot find text that was transformed,
    /// so a message that a template or a script has made of Secret data is withheld instead.
    pub fn mask_text(&self, message: &str) -> String {
        let mut message = mask_url_passwords(message).into_owned();
        let Some(parts) = &self.0 else { return message };
        let mut texts: Vec<&String> = parts
            .texts
            .iter()
            .chain(parts.texts_by_path.values().flatten())
            .chain(&parts.keys)
            .collect();
        texts.retain(|text| text.len() >= SHORTEST_INSIDE_TEXT);
        // The longest go first, or a short text would break up a longer one that holds it.
        texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
        for text in texts {
            message = message.replace(text, MASK);
        }
        message
    }
}

/// Calls `visit` with the path of the entry `key`. The items of a list share the list's path.
pub(super) fn with_path<T>(
    path: &mut String,
    key: &str,
    visit: impl FnOnce(&mut String) -> T,
) -> T {
    let length = path.len();
    path.push('/');
    path.push_str(key);
    let result = visit(path);
    path.truncate(length);
    result
}

pub(super) fn scalar_text(scalar: &Value) -> String {
    scalar
        .as_str()
        .map_or_else(|| scalar.to_string(), str::to_owned)
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn hidden_text_is_masked_inside_other_text_in_base64_and_when_indented() {
        let secret = json!({"zone": "east", "token": "hunter2", "pem": "line one\nline two"});
        let hidden = Hidden::scalars(&secret, "zone: east");
        let mut derived = json!({
            "zone": "east",
            "url": "h/hunter2",
            "b64": "aHVudGVyMg==",
            "file": "level: info\nkey: |\n  line one\n  line two\n",
        });
        hidden.mask(&mut derived);
        let file = "level: info\nkey: |\n  <masked>\n  <masked>\n";
        assert_eq!(
            derived,
            json!({"zone": "east", "url": MASK, "b64": MASK, "file": file})
        );
    }

    #[test]
    fn keys_are_masked_unless_they_are_usual_field_names() {
        let mut secret = json!({"adminPassword": "a", "tokens": {"t0k3n": "b", "other-one": "c"}});
        Hidden::scalars(&secret, "").mask(&mut secret);
        assert_eq!(
            secret,
            json!({"adminPassword": MASK, "tokens": {MASK: MASK, "<masked> 2": MASK}})
        );
    }
}
