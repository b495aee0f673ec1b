//! Finding what came from a Secret, by comparing a rendering with one that was made from a decoy.

use serde_json::Value;

use super::hidden::{Parts, scalar_text, with_path};
use super::{Hidden, PublicWords};

impl Hidden {
    /// Hides whatever `value` has and `decoy` lacks. Where the decoy has nothing to compare with, only `public`
    /// words stay readable, so a null decoy stands for a second rendering that failed.
    pub fn differences(value: &Value, decoy: &Value, public: &PublicWords) -> Self {
        let mut comparison = Comparison {
            parts: Parts::default(),
            public,
        };
        comparison.compare(&mut String::new(), value, decoy);
        comparison.parts.into()
    }

    /// The [`differences`](Self::differences) of the document at `index` from its counterpart among `decoys`.
    pub fn of_document(
        documents: &[&Value],
        index: usize,
        decoys: &[&Value],
        public: &PublicWords,
    ) -> Self {
        let document = documents[index];
        let is_same_object = |other: &&&Value| {
            document["metadata"]["name"].is_string()
                && other["kind"] == document["kind"]
                && other["metadata"]["name"] == document["metadata"]["name"]
                && other["metadata"]["namespace"] == document["metadata"]["namespace"]
        };
        let in_same_place = if decoys.len() == documents.len() {
            decoys.get(index)
        } else {
            None
        };
        let decoy = in_same_place
            .filter(is_same_object)
            .or_else(|| decoys.iter().find(is_same_object))
            .or(in_same_place);
        Self::differences(document, decoy.copied().unwrap_or(&Value::Null), public)
    }
}

struct Comparison<'a> {
    parts: Parts,
    public: &'a PublicWords,
}

impl Comparison<'_> {
    fn compare(&mut self, path: &mut String, value: &Value, decoy: &Value) {
        if value == decoy {
            return;
        }
        match value {
            Value::Null => {}
            Value::Object(entries) => {
                for (key, entry) in entries {
                    if decoy.get(key).is_none() && !self.public.has_key(key) {
                        self.parts.add_key(key);
                    }
                    with_path(path, key, |path| self.compare(path, entry, &decoy[key]));
                }
            }
            Value::Array(items) => {
                let others = decoy.as_array().map_or(&[][..], Vec::as_slice);
                for (item, other) in unmatched(items, others) {
                    self.compare(path, item, other.unwrap_or(&Value::Null));
                }
            }
            scalar if decoy.is_null() => {
                let text = scalar_text(scalar);
                if !self.public.has_value(&text) {
                    self.parts.add_text_at(path, &text);
                }
            }
            scalar => {
                let text = scalar_text(scalar);
                let other = scalar_text(decoy);
                let lines: Vec<&str> = text.lines().collect();
                let other_lines: Vec<&str> = other.lines().collect();
                for (line, _) in unmatched(&lines, &other_lines) {
                    self.parts.add_text_at(path, line);
                }
            }
        }
    }
}

/// The items that differ. Lists of one length are compared by position, which gives each item a counterpart.
fn unmatched<'a, T: PartialEq>(items: &'a [T], others: &'a [T]) -> Vec<(&'a T, Option<&'a T>)> {
    if items.len() == others.len() {
        let pairs = items
            .iter()
            .zip(others)
            .filter(|(item, other)| item != other);
        return pairs.map(|(item, other)| (item, Some(other))).collect();
    }
    items
        .iter()
        .filter(|item| !others.contains(item))
        .map(|item| (item, None))
        .collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::api::MASK;

    #[rstest]
    #[case::only_the_field_that_differs(
        json!({"user": "redis", "image": "redis:7", "name": "redis"}),
        json!({"user": "sfejt", "image": "redis:7", "name": "redis"}),
        json!({"user": MASK, "image": "redis:7", "name": "redis"})
    )]
    #[case::lines(
        json!({"file": "a: 1\n  pin: 7\n"}),
        json!({"file": "a: 1\n  pin: 8\n"}),
        json!({"file": "a: 1\n  <masked>\n"})
    )]
    #[case::keys(json!({"x1": 1, "same": 2}), json!({"y2": 1, "same": 2}), json!({MASK: MASK, "same": 2}))]
    #[case::shifted_items(json!(["a", "b"]), json!(["b", "c"]), json!([MASK, MASK]))]
    #[case::more_items(json!(["--log", "--pin=7"]), json!(["--log"]), json!(["--log", MASK]))]
    #[case::no_decoy(
        json!({"shade": "green", "k7": "blue", "port": 80}),
        Value::Null,
        json!({"shade": "green", MASK: MASK, "port": MASK})
    )]
    fn what_differs_from_the_decoy_is_masked(
        #[case] mut value: Value,
        #[case] decoy: Value,
        #[case] expected: Value,
    ) {
        Hidden::differences(&value, &decoy, &PublicWords::of("shade: green, 80")).mask(&mut value);
        assert_eq!(value, expected);
    }
}
