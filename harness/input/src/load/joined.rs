//! Files that hold several objects or exports with no `---` between them, as `jq` and `>>` leave them.
//!
//! A stream of JSON objects is read whole, as kubectl reads it. Joined YAML is refused. It is one valid mapping
//! in which the later keys win, so kubectl would drop the earlier object without a word.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::Diagnostic;
use fleet_twin_yaml::{Document, Source};
use serde::de::IgnoredAny;

/// Reads every document of a file of manifests.
pub(super) fn read(source: &Arc<Source>) -> Result<Vec<Document>, Diagnostic> {
    let yaml_error = match fleet_twin_yaml::read(source) {
        Ok(documents) => {
            refuse_joined_yaml(source)?;
            return Ok(documents);
        }
        Err(error) => error,
    };
    let Some(separated) = separate_json_stream(source)? else {
        return Err(Diagnostic::syntax(source, &yaml_error));
    };
    let separated = Source::derived(source, &separated);
    fleet_twin_yaml::read(&separated).map_err(|error| Diagnostic::syntax(&separated, &error))
}

/// Rewrites a stream of JSON objects as YAML documents. Returns `None` if the text is no such stream.
fn separate_json_stream(source: &Source) -> Result<Option<String>, Diagnostic> {
    let text = source.text();
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    if !text.trim_start().starts_with('{') || !matches!(stream.next(), Some(Ok(_))) {
        return Ok(None);
    }
    let rest = text[stream.byte_offset()..].trim_start();
    if rest.is_empty() || rest.starts_with("---") || rest.starts_with('#') {
        return Ok(None);
    }
    let mut start = stream.byte_offset();
    let mut separated = text[..start].to_owned();
    while let Some(next) = stream.next() {
        if let Err(error) = next {
            return Err(broken_stream(source, &error));
        }
        let piece = &text[start..stream.byte_offset()];
        let object = piece.trim_start();
        // The marker shares its line with the object, so that messages give the file's own line numbers.
        let line_breaks = piece[..piece.len() - object.len()].matches('\n').count();
        separated.push_str(&"\n".repeat(line_breaks.max(1)));
        separated.push_str("--- ");
        separated.push_str(object);
        start = stream.byte_offset();
    }
    separated.push('\n');
    Ok(Some(separated))
}

fn broken_stream(source: &Source, error: &serde_json::Error) -> Diagnostic {
    let problem = if error.is_eof() {
        Diagnostic::in_file(source.name(), "this stream of JSON objects is cut off")
            .help("export it again")
    } else {
        Diagnostic::in_file(
            source.name(),
            "this stream of JSON objects goes on with text that is not JSON",
        )
        .help("correct this line, or keep JSON and YAML in separate files")
    };
    let line = u32::try_from(error.line()).unwrap_or(u32::MAX);
    Diagnostic {
        line: Some(source.line_in_file(line)),
        ..problem
    }
}

/// The top-level keys of one YAML document, as far as it has been scanned.
#[derive(Default)]
struct TopLevel<'a> {
    /// The indentation of the document's first line.
    indentation: Option<usize>,
    /// The lines on which each key stands.
    lines: BTreeMap<&'a str, Vec<u32>>,
}

impl TopLevel<'_> {
    /// One key that is written twice is a slip, which `lint` reports. These repeats mean a second object.
    fn holds_two_objects(&self) -> bool {
        let count = |key| self.lines.get(key).map_or(0, Vec::len);
        count("items") > 1 || (count("kind") > 1 && (count("metadata") > 1 || count("items") > 0))
    }

    /// The first key that comes again, with its second line and its first.
    fn first_repeat(&self) -> Option<(u32, u32, &str)> {
        self.lines
            .iter()
            .filter_map(|(key, lines)| Some((*lines.get(1)?, lines[0], *key)))
            .min()
    }
}

/// Scans the lines of valid YAML, because a second parse would double the time that a large export takes to load.
fn refuse_joined_yaml(source: &Source) -> Result<(), Diagnostic> {
    let mut document = TopLevel::default();
    // In YAML, a carriage return alone ends a line too.
    let lines = source.text().lines().flat_map(|line| line.split('\r'));
    for (number, line) in (1..).zip(lines) {
        // `cat` keeps the byte-order mark of each file that it joins.
        let line = line.trim_start_matches('\u{feff}');
        if line.starts_with("---") || line.starts_with("...") {
            document = TopLevel::default();
            continue;
        }
        let content = line.trim_start_matches(' ');
        if content.is_empty() || content.starts_with('#') {
            continue;
        }
        let indentation = line.len() - content.len();
        if *document.indentation.get_or_insert(indentation) != indentation {
            continue;
        }
        let key = content
            .split(':')
            .next()
            .unwrap_or_default()
            .trim_matches(['"', '\'', ' ']);
        if !matches!(key, "apiVersion" | "kind" | "metadata" | "items") {
            continue;
        }
        document.lines.entry(key).or_default().push(number);
        if document.holds_two_objects()
            && let Some((again, first, key)) = document.first_repeat()
        {
            let cause = format!(
                "`{key}` repeats line {}, so two objects or exports are joined, and kubectl would drop the first",
                source.line_in_file(first)
            );
            let problem = Diagnostic::in_file(source.name(), cause)
                .help("put a line with `---` between them");
            return Err(Diagnostic {
                line: Some(source.line_in_file(again)),
                ..problem
            });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const OBJECT: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n";
    const LIST: &str =
        "apiVersion: v1\nitems:\n- kind: ConfigMap\n  metadata: {name: a}\nkind: List\n";

    #[rstest]
    #[case::lines("{\"a\": 1}\n{\"a\": 2}\n", &[(1, 1), (2, 2)])]
    #[case::jq("{\n  \"a\": 1\n}\n{\n  \"a\": 2\n}\n\n{\n\t\"a\": 3\n}", &[(1, 2), (2, 5), (3, 9)])]
    #[case::windows("{\"a\": 1}\r\n{\"a\": 2}\r\n", &[(1, 1), (2, 2)])]
    #[case::with_null("{\"a\": 1}\nnull\n  {\"a\": 2}\n", &[(1, 1), (2, 3)])]
    #[case::one_line("{\"a\": 1}{\"a\": 2}", &[(1, 1), (2, 2)])]
    fn a_json_stream_is_read_whole(#[case] text: &str, #[case] values_and_lines: &[(u64, u32)]) {
        let documents = read(&Source::file("f.json", text)).unwrap();
        let found: Vec<_> = documents
            .iter()
            .map(|document| {
                (
                    document.value["a"].as_u64().unwrap(),
                    document.origin.key("a").line(),
                )
            })
            .collect();
        assert_eq!(found, values_and_lines);
    }

    #[rstest]
    #[case::lists([LIST, LIST].concat(), "f:6: `apiVersion` repeats line 1")]
    #[case::objects([OBJECT, OBJECT].concat(), "f:5: `apiVersion` repeats line 1")]
    #[case::carriage_returns([LIST, LIST].concat().replace('\n', "\r"), "f:6: `apiVersion` repeats line 1")]
    #[case::list_and_object([LIST, OBJECT].concat(), "f:6: `apiVersion` repeats line 1")]
    #[case::object_and_list([OBJECT, LIST].concat(), "f:5: `apiVersion` repeats line 1")]
    #[case::later_document([LIST, "---\n", OBJECT, "\n# b\n", OBJECT].concat(), "f:13: `apiVersion` repeats line 7")]
    #[case::indented("  'kind': A\n  metadata: {}\n".repeat(2), "f:3: `kind` repeats line 1")]
    #[case::json_cut_off("{\"a\": 1}\n{\"a\": ".to_owned(), "f:2: this stream of JSON objects is cut off")]
    #[case::json_and_yaml(["{\"a\": 1}\n", OBJECT].concat(), "f:2: this stream of JSON objects goes on")]
    #[case::yaml_and_json([OBJECT, "{\"a\": 1}\n"].concat(), "f:5: invalid YAML")]
    fn joined_text_is_never_half_read(#[case] text: String, #[case] message: &str) {
        let problem = read(&Source::file("f", &text)).unwrap_err().to_string();
        assert!(problem.starts_with(message), "{problem}");
    }

    #[rstest]
    #[case::separated([LIST, "---\n", LIST].concat(), 2)]
    #[case::one_repeated_key([OBJECT, "kind: ConfigMap\n"].concat(), 1)]
    #[case::objects_inside_a_block(format!("{OBJECT}data:\n  k: |\n{}", "    kind: A\n    metadata: {}\n".repeat(2)), 1)]
    fn other_repeats_are_read(#[case] text: String, #[case] documents: usize) {
        assert_eq!(read(&Source::file("f", &text)).unwrap().len(), documents);
    }
}
