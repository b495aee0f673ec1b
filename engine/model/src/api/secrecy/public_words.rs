//! Words that tell nothing about a Secret: those of a chart or a template, and usual field names.

use std::collections::BTreeSet;
use std::sync::LazyLock;

/// A shorter value could be a piece of a Secret that equals a public word by chance.
const SHORTEST_PUBLIC_VALUE: usize = 4;

/// The words that the names of fields in Helm values, Kubernetes and Sveltos are usually made of.
static FIELD_WORDS: LazyLock<BTreeSet<&str>> =
    LazyLock::new(|| include_str!("field_words.txt").split_whitespace().collect());

/// The words of a text that holds no Secret data.
#[derive(Debug, Default)]
pub struct PublicWords(BTreeSet<String>);

impl PublicWords {
    /// The words of `text`. A word such as `.Values.auth.user` or `apps/v1` counts both whole and in its parts.
    pub fn of(text: &str) -> Self {
        let mut words = BTreeSet::new();
        for word in text.split(|c: char| !c.is_alphanumeric() && !"-_./".contains(c)) {
            if words.insert(word) {
                words.extend(word.split(['.', '/']));
            }
        }
        Self(words.into_iter().map(str::to_owned).collect())
    }

    pub(super) fn has_key(&self, key: &str) -> bool {
        self.0.contains(key)
    }

    pub(super) fn has_value(&self, text: &str) -> bool {
        text.len() >= SHORTEST_PUBLIC_VALUE && self.0.contains(text)
    }
}

/// Whether a key is made only of usual words, as `adminPassword`, `api_key` and `TLS` are.
pub(super) fn is_field_name(key: &str) -> bool {
    let mut spaced = String::new();
    let mut follows_lowercase = false;
    for c in key.chars() {
        if c.is_ascii_uppercase() && follows_lowercase {
            spaced.push(' ');
        }
        follows_lowercase = c.is_ascii_lowercase();
        spaced.push(c.to_ascii_lowercase());
    }
    spaced.split([' ', '-', '_', '.', '/']).all(|word| {
        FIELD_WORDS.contains(word)
            || word
                .strip_suffix('s')
                .is_some_and(|singular| FIELD_WORDS.contains(singular))
    })
}
