//! The filter of a list: by words, by a label selector, and by failures.

use std::fmt;

use fleet_twin_model::api::{Labels, Selector};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Filter {
    typed: String,
    /// The words in lower case, each with whether the text must have it or must lack it.
    words: Vec<(String, bool)>,
    selector: Option<Selector>,
    pub is_failing_only: bool,
}

impl Filter {
    /// Reads `WORD !WORD -l SELECTOR`. With a broken selector, the filter stays as it was.
    pub fn set(&mut self, typed: &str) -> Result<(), String> {
        let padded = format!(" {typed} ");
        let (words, selector) = padded.split_once(" -l ").unwrap_or((typed, ""));
        self.selector = if selector.trim().is_empty() {
            None
        } else {
            Some(selector.parse()?)
        };
        let words = words
            .split_whitespace()
            .filter(|word| *word != "!")
            .map(str::to_ascii_lowercase);
        self.words = words
            .map(|word| (word.trim_start_matches('!').into(), !word.starts_with('!')))
            .collect();
        self.typed = typed.trim().into();
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn has_selector(&self) -> bool {
        self.selector.is_some()
    }

    pub fn matches_labels(&self, labels: &Labels) -> bool {
        self.selector
            .as_ref()
            .is_none_or(|selector| selector.matches(labels))
    }

    /// Whether the text that `write` puts into `buffer` matches the words. `write` is not called if there are
    /// none.
    pub fn matches_text(&self, buffer: &mut String, write: impl FnOnce(&mut String)) -> bool {
        if self.words.is_empty() {
            return true;
        }
        buffer.clear();
        write(buffer);
        buffer.make_ascii_lowercase();
        self.words
            .iter()
            .all(|(word, wanted)| buffer.contains(word.as_str()) == *wanted)
    }
}

/// Writes the filter as it is shown after a panel's title.
impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.typed.is_empty() {
            write!(f, " </{}>", self.typed)?;
        }
        if self.is_failing_only {
            f.write_str(" <failing>")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("", true)]
    #[case("HELM edge", true)]
    #[case("helm core", false)]
    #[case("!failed", false)]
    #[case("-l env=prod", true)]
    #[case("edge -l env in (dev, test)", false)]
    #[case("-l", true)]
    fn words_and_selectors_must_all_hold(#[case] typed: &str, #[case] admitted: bool) {
        let mut filter = Filter::default();
        filter.set(typed).unwrap();
        let has_words = filter.matches_text(&mut String::new(), |text| {
            text.push_str("edge-1 Helm Failed")
        });
        assert_eq!(
            has_words && filter.matches_labels(&Labels::from([("env".into(), "prod".into())])),
            admitted
        );
    }
}
