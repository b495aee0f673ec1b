//! Reading and writing Kubernetes YAML: `0644` is 420, `yes` is true, the last duplicate key wins.

use std::sync::Arc;

use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, Options, Spanned, UserMessageFormatter};

use crate::{Origin, Source};

/// The largest text that is read.
pub const MAX_BYTES: usize = 64 << 20;
const MAX_DEPTH: usize = 64;
const MAX_SEPARATORS: usize = 5_000_000;
/// Without aliases, no separator brings more values than this.
const NODES_PER_SEPARATOR: usize = 3;
const MAX_ALIASED_NODES: usize = 100_000;

/// One non-empty document of a stream.
#[derive(Debug, Clone)]
pub struct Document {
    /// Its content.
    pub value: Value,
    /// Where it starts.
    pub origin: Origin,
}

/// Text that is not YAML, or is past a limit.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Error {
    /// The line within the text that was read, from 1.
    pub line: u32,
    /// What is wrong. It never quotes the text, which may hold secrets.
    pub cause: String,
}

impl Error {
    /// Whether the text may well be YAML, but is past a limit.
    pub fn is_limit(&self) -> bool {
        self.cause.contains("limit")
    }
}

/// Reads every non-empty document of `source`.
pub fn read(source: &Arc<Source>) -> Result<Vec<Document>, Error> {
    let documents = documents(source.text())?.into_iter().map(|document| Document {
        origin: Origin::document(source, line_number(document.referenced.line())),
        value: document.value,
    });
    Ok(documents.collect())
}

/// Reads the first non-empty document of `text`; null when there is none.
pub fn parse(text: &str) -> Result<Value, Error> {
    Ok(documents(text)?.into_iter().next().map_or(Value::Null, |document| document.value))
}

/// Writes `value` so that kubectl reads the same value back.
pub fn write(value: &Value) -> String {
    serde_saphyr::to_string(value).expect("every JSON value can be written as YAML")
}

fn documents(text: &str) -> Result<Vec<Spanned<Value>>, Error> {
    if text.len() > MAX_BYTES {
        return Err(Error { line: 1, cause: format!("larger than the limit of {} MiB", MAX_BYTES >> 20) });
    }
    let separators = count_separators(text.as_bytes());
    if separators > MAX_SEPARATORS {
        let cause = format!("more lines, keys and items than the limit of {MAX_SEPARATORS}");
        return Err(Error { line: 1, cause });
    }
    let mut documents: Vec<Spanned<Value>> =
        serde_saphyr::from_multiple_with_options(text, options(separators))
            .map_err(|error| explain(&error))?;
    documents.retain(|document| !document.value.is_null());
    Ok(documents)
}

/// Values are bounded by counting these, which is quick, rather than by parsing up to the limit.
fn count_separators(text: &[u8]) -> usize {
    let marks = text.iter().filter(|byte| matches!(byte, b'\n' | b',' | b':' | b'[' | b'{'));
    marks.count() + text.array_windows().filter(|pair| matches!(pair, [b'-' | b'?', b' '])).count()
}

fn options(separators: usize) -> Options {
    // The parser's own limit on aliases starts afresh in each document.
    let nodes = NODES_PER_SEPARATOR * separators + MAX_ALIASED_NODES;
    serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        with_snippet: false,
        emit_comments: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_NODES },
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: nodes,
            max_events: 2 * nodes,
            max_documents: nodes,
            max_recorded_anchor_events: 2 * MAX_ALIASED_NODES,
            max_merge_keys: MAX_ALIASED_NODES,
            enforce_alias_anchor_ratio: false,
        },
    }
}

fn explain(error: &serde_saphyr::Error) -> Error {
    use serde_saphyr::Error as Raw;
    let cause = match error {
        Raw::AliasError { error, .. } => explain(error).cause,
        Raw::Budget { breach: BudgetBreach::Depth { .. }, .. } => {
            format!("nested deeper than the limit of {MAX_DEPTH} levels")
        }
        Raw::Budget {
            breach: BudgetBreach::ScalarBytes { .. } | BudgetBreach::RecordedAnchorBytes { .. },
            ..
        } => {
            format!("aliases expand to more than the limit of {} MiB", MAX_BYTES >> 20)
        }
        Raw::Budget { breach: BudgetBreach::Aliases { .. } | BudgetBreach::Anchors { .. }, .. } => {
            "more anchors or aliases than the limit of 50000".to_owned()
        }
        Raw::Budget { .. } | Raw::AliasReplayLimitExceeded { .. } => {
            format!("aliases expand to more than the limit of {MAX_ALIASED_NODES} values")
        }
        other => serde_saphyr::MessageFormatter::format_message(&UserMessageFormatter, other).into_owned(),
    };
    Error { line: error.location().map_or(1, |location| line_number(location.line())), cause }
}

fn line_number(line: u64) -> u32 {
    u32::try_from(line).unwrap_or(u32::MAX).max(1)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("a: yes", json!({"a": true}))]
    #[case("a: Off", json!({"a": false}))]
    #[case("a: 'on'", json!({"a": "on"}))]
    #[case("a: 0644", json!({"a": 420}))]
    #[case("a: 1_000", json!({"a": 1000}))]
    #[case("a: 1.10", json!({"a": 1.1}))]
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

    #[test]
    fn written_text_reads_back_as_the_same_value() {
        let value = json!({"a": ["yes", "on", "1_000", "0644", "1.10", "x\ny\n", null, 3]});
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
    #[case::items(format!("[{}]", "1,".repeat(MAX_SEPARATORS)), "more lines, keys and items")]
    fn text_past_a_limit_is_refused(#[case] text: String, #[case] cause: &str) {
        let error = parse(&text).unwrap_err();
        assert!(error.is_limit() && error.cause.starts_with(cause), "{error}");
    }
}
