//! Reading and writing Kubernetes YAML: `0644` is 420, `yes` is true, the last duplicate key wins.

use std::sync::Arc;

use serde_json::Value;

use crate::general::{self, Booleans};
use crate::limits::NodeLimit;
use crate::{Error, Origin, Source, direct, final_block};

/// One non-empty document of a stream.
#[derive(Debug, Clone)]
pub struct Document {
    pub value: Value,
    /// The place where the document starts.
    pub origin: Origin,
}

/// The program whose reading of YAML is followed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// kubectl ends a file with a line break if it has none.
    Kubectl,
    /// A Go program parses the text as it is given. A `|` block that ends the text within a line
    /// has no final line break.
    Go,
    /// Kustomize reads a strategic merge patch as `Go` does, except that `yes`, `off` and the like
    /// are strings.
    Kustomize,
}

impl Dialect {
    /// Reads every non-empty document of `source`.
    pub fn read(self, source: &Arc<Source>) -> Result<Vec<Document>, Error> {
        let documents = self.documents(source.text())?.into_iter();
        Ok(documents
            .map(|(line, value)| Document {
                value,
                origin: Origin::document(source, line),
            })
            .collect())
    }

    /// Reads the first non-empty document of `text`, or returns null if there is none.
    pub fn parse(self, text: &str) -> Result<Value, Error> {
        let first = self.documents(text)?.into_iter().next();
        Ok(first.map_or(Value::Null, |(_, value)| value))
    }

    /// Returns each non-empty document with its first line.
    fn documents(self, text: &str) -> Result<Vec<(u32, Value)>, Error> {
        let documents = self.parse_stream(text)?;
        if self != Self::Kubectl
            && let Some(marked) = final_block::append_mark(text)
            && let Ok(mut reparsed) = self.parse_stream(&marked)
            && let Some((_, last)) = reparsed.last_mut()
            && final_block::truncate_at_mark(last)
        {
            return Ok(reparsed);
        }
        Ok(documents)
    }

    fn parse_stream(self, text: &str) -> Result<Vec<(u32, Value)>, Error> {
        let limit = NodeLimit::for_text(text)?;
        match self {
            Self::Kubectl | Self::Go => direct::documents(text, limit)
                .map_or_else(|| general::documents(text, limit, Booleans::Yaml11), Ok),
            Self::Kustomize => general::documents(text, limit, Booleans::TrueAndFalse),
        }
    }
}

/// Reads every non-empty document of `source`, as kubectl does.
pub fn read(source: &Arc<Source>) -> Result<Vec<Document>, Error> {
    Dialect::Kubectl.read(source)
}

/// Reads the first non-empty document of `text` as kubectl does, or returns null if there is none.
pub fn parse(text: &str) -> Result<Value, Error> {
    Dialect::Kubectl.parse(text)
}

/// Writes `value` so that kubectl reads the same value back.
pub fn write(value: &Value) -> String {
    serde_saphyr::to_string(value).expect("every JSON value can be written as YAML")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::limits::MAX_SEPARATORS;

    #[rstest]
    #[case("a: yes", json!({"a": true}))]
    #[case("a: Off", json!({"a": false}))]
    #[case("a: 'on'", json!({"a": "on"}))]
    #[case("a: 0644", json!({"a": 420}))]
    #[case("a: 1_000", json!({"a": 1000}))]
    #[case("a: 1.10", json!({"a": 1.1}))]
    #[case("a: 123e4567", json!({"a": "123e4567"}))]
    #[case("\u{feff}é: &x -1e999\nb: [*x, .5e999]", json!({"é": "-1e999", "b": ["-1e999", ".5e999"]}))]
    #[case("a: |\n  x", json!({"a": "x\n"}))]
    #[case("80: a", json!({"80": "a"}))]
    #[case("a: 1\na: 2", json!({"a": 2}))]
    #[case("a: &x {k: 1}\nb: {<<: *x, l: 2}", json!({"a": {"k": 1}, "b": {"k": 1, "l": 2}}))]
    #[case("\u{feff}a: 1\r\nb: |\r\n  x\r\n", json!({"a": 1, "b": "x\n"}))]
    #[case("---\n# nothing\n---\na: 1", json!({"a": 1}))]
    #[case("{\n\t\"a\": [1]\n}", json!({"a": [1]}))]
    #[case("", json!(null))]
    fn reads_as_kubectl_does(#[case] text: &str, #[case] expected: Value) {
        assert_eq!(parse(text).unwrap(), expected);
    }

    #[rstest]
    #[case(Dialect::Go, "b: yes\na: |\n  x", json!({"a": "x", "b": true}))]
    #[case(Dialect::Go, "a: |\n  x\n\n  ", json!({"a": "x\n"}))]
    #[case(Dialect::Go, "a: |\n  x\nb: c", json!({"a": "x\n", "b": "c"}))]
    #[case(Dialect::Kustomize, "- yes\n- True\n- >\n  x", json!(["yes", true, "x"]))]
    fn other_programs_read_a_few_things_otherwise(
        #[case] dialect: Dialect,
        #[case] text: &str,
        #[case] expected: Value,
    ) {
        assert_eq!(dialect.parse(text).unwrap(), expected);
    }

    #[test]
    fn written_text_reads_back_as_the_same_value() {
        let value =
            json!({"a": ["yes", "on", "1_000", "0644", "1.10", "123e4567", "x\ny\n", null, 3]});
        assert_eq!(parse(&write(&value)).unwrap(), value);
    }

    #[test]
    fn a_syntax_error_names_its_line() {
        assert_eq!(parse("a: 1\nb: 2\n c: 3\n").unwrap_err().line, 3);
    }

    #[test]
    fn deep_nesting_is_refused() {
        let error = parse(&format!("{}{}", "[".repeat(100), "]".repeat(100))).unwrap_err();
        assert_eq!(error.cause, "nested deeper than the limit of 64 levels");
    }

    #[rstest]
    #[case::aliases(format!("a: &a [{}]\nb: [{}]", "1,".repeat(2000), "*a,".repeat(2000)), "aliases expand")]
    #[case::aliases_across_documents(
        format!("---\na: &a [{}]\nb: [{}]\n", "1,".repeat(200), "*a,".repeat(200)).repeat(9),
        "aliases expand"
    )]
    #[case::merges(
        (1..40).fold("k0: &a0 {a: 1}".to_owned(), |text, n| format!("{text}\nk{n}: &a{n} {{<<: [*a{0}, *a{0}]}}", n - 1)),
        "aliases expand"
    )]
    #[case::brackets("[".repeat(1000), "recursion limit")]
    #[case::items(format!("[{}]", "1,".repeat(MAX_SEPARATORS)), "more lines, keys and items")]
    fn text_past_a_limit_is_refused(#[case] text: String, #[case] cause: &str) {
        let error = parse(&text).unwrap_err();
        assert!(
            error.is_limit() && error.cause.starts_with(cause),
            "{error}"
        );
    }
}
