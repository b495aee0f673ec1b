//! The place that a value came from. An origin is a path into a source, and its line is worked out
//! on demand.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::outline::{Outline, outline};

/// A text that values are read from: a file, or a string inside another source.
pub struct Source {
    container: Container,
    text: Box<str>,
    outline: OnceLock<Vec<Outline>>,
}

#[derive(Clone)]
enum Container {
    File(Box<str>),
    Inside(Origin),
}

impl Source {
    /// Creates the source for a file, under the name that messages use for it.
    pub fn file(name: &str, text: &str) -> Arc<Self> {
        Self::new(Container::File(name.into()), text)
    }

    /// Creates the source for the string at `origin`, such as a manifest inside a ConfigMap.
    pub fn inside(origin: Origin, text: &str) -> Arc<Self> {
        Self::new(Container::Inside(origin), text)
    }

    /// Creates the source for the output of the template or script in `source`. Its lines are
    /// reported as if they were the original's.
    pub fn derived(source: &Self, text: &str) -> Arc<Self> {
        Self::new(source.container.clone(), text)
    }

    fn new(container: Container, text: &str) -> Arc<Self> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        Arc::new(Self {
            container,
            text: text.into(),
            outline: OnceLock::new(),
        })
    }

    /// The text, without a byte-order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The name of the file that holds this text.
    pub fn name(&self) -> &str {
        match &self.container {
            Container::File(name) => name,
            Container::Inside(origin) => origin.file(),
        }
    }

    /// Converts a line of this text to a line of the file.
    pub fn line_in_file(&self, line: u32) -> u32 {
        match &self.container {
            Container::File(_) => line,
            Container::Inside(origin) => origin.line_of_text(line),
        }
    }
}

/// A key that a mapping has twice. The lines are the file's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RepeatedKey {
    pub key: String,
    /// The line of the entry that is lost.
    pub earlier: u32,
    /// The line of the entry that wins.
    pub line: u32,
}

/// The place of one value in a user's file. Displays as `file:line`.
#[derive(Clone)]
pub struct Origin(Arc<Step>);

enum Step {
    Document {
        source: Arc<Source>,
        line: u32,
    },
    Key(Origin, Box<str>),
    Index(Origin, usize),
    /// The origins of a merge patch and of the base that it is applied to.
    Patched(Origin, Origin),
    /// A mapping, one of its keys, and the origin that replaces the one of that entry.
    ReplacedEntry(Origin, Box<str>, Origin),
}

impl Origin {
    /// Returns the document of `source` that holds `line`, or the first document if none starts by
    /// then.
    pub fn document(source: &Arc<Source>, line: u32) -> Self {
        Self(Arc::new(Step::Document {
            source: source.clone(),
            line,
        }))
    }

    /// Returns an origin for values that the twin generated. Messages show it as `name`.
    pub fn generated(name: &str) -> Self {
        Self::document(&Source::file(name, ""), 1)
    }

    /// Returns the origin of `base` after the merge patch at this origin is applied. Values that
    /// the patch spells out come from the patch, and the rest from `base`.
    pub fn over(&self, base: &Self) -> Self {
        if Arc::ptr_eq(&self.0, &base.0) {
            self.clone()
        } else {
            Self(Arc::new(Step::Patched(self.clone(), base.clone())))
        }
    }

    /// Returns this mapping's origin, with its entry `key` coming from `entry` instead.
    pub fn with(&self, key: &str, entry: Self) -> Self {
        Self(Arc::new(Step::ReplacedEntry(
            self.clone(),
            key.into(),
            entry,
        )))
    }

    /// Returns the origin of the entry `key` of this mapping.
    pub fn key(&self, key: &str) -> Self {
        Self(Arc::new(match &*self.0 {
            Step::ReplacedEntry(_, replaced, entry) if **replaced == *key => return entry.clone(),
            Step::ReplacedEntry(mapping, ..) => return mapping.key(key),
            Step::Patched(patch, base) => Step::Patched(patch.key(key), base.key(key)),
            _ => Step::Key(self.clone(), key.into()),
        }))
    }

    /// Returns the origin of the item `index` of this list.
    pub fn index(&self, index: usize) -> Self {
        Self(Arc::new(Step::Index(self.resolve_patches().clone(), index)))
    }

    /// The file's name.
    pub fn file(&self) -> &str {
        self.source().name()
    }

    /// The line of the value or, when the file does not spell it out, of the nearest value around it.
    pub fn line(&self) -> u32 {
        let (source, start) = self.root();
        source.line_in_file(self.find().map_or(start, |found| found.outline.line))
    }

    /// Whether the file spells this value out.
    pub fn is_written(&self) -> bool {
        self.find_exact().is_some()
    }

    /// The whole text of the file.
    pub fn file_text(&self) -> &str {
        let source = self.source();
        match &source.container {
            Container::File(_) => &source.text,
            Container::Inside(origin) => origin.file_text(),
        }
    }

    /// The keys that are repeated anywhere within the value.
    pub fn repeated_keys(&self) -> Vec<RepeatedKey> {
        let source = self.source();
        let mut repeated = Vec::new();
        if let Some(outline) = self.find_exact() {
            outline.visit_repeated_keys(&mut |key, earlier, line| {
                repeated.push(RepeatedKey {
                    key: key.into(),
                    earlier: source.line_in_file(earlier),
                    line: source.line_in_file(line),
                });
            });
        }
        repeated
    }

    /// Converts a line of the string at this origin to a line of the file.
    pub fn line_of_text(&self, line: u32) -> u32 {
        let Some(first_line) = self.find_exact().and_then(|outline| outline.block_line) else {
            return self.line();
        };
        let line_in_source = first_line.saturating_add(line.saturating_sub(1));
        self.source().line_in_file(line_in_source)
    }

    /// Resolves a patched value to the patch or to its base, whichever the value comes from.
    fn resolve_patches(&self) -> &Self {
        match &*self.0 {
            Step::Patched(patch, _) if patch.is_written() => patch,
            Step::Patched(_, base) => base.resolve_patches(),
            _ => self,
        }
    }

    /// Returns the source that this path starts in, and the line of its document.
    fn root(&self) -> (&Source, u32) {
        match &*self.0 {
            Step::Patched(..) => self.resolve_patches().root(),
            Step::Document { source, line } => (source, *line),
            Step::Key(parent, _) | Step::Index(parent, _) | Step::ReplacedEntry(parent, ..) => {
                parent.root()
            }
        }
    }

    /// Returns the source that this path starts in.
    fn source(&self) -> &Source {
        let (source, _) = self.root();
        source
    }

    /// Returns the outline of this value, if the source spells the value out.
    fn find_exact(&self) -> Option<&Outline> {
        let found = self.find()?;
        found.is_exact.then_some(found.outline)
    }

    /// Follows this path as far as the source spells it out.
    fn find(&self) -> Option<Found<'_>> {
        match &*self.0 {
            Step::Patched(..) => self.resolve_patches().find(),
            Step::ReplacedEntry(mapping, ..) => mapping.find(),
            Step::Document { source, line } => {
                let documents = source.outline.get_or_init(|| outline(&source.text));
                let started = documents.partition_point(|document| document.line <= *line);
                Some(Found {
                    outline: documents.get(started.saturating_sub(1))?,
                    is_exact: true,
                })
            }
            Step::Key(parent, key) => Some(parent.find()?.descend(|outline| outline.key(key))),
            Step::Index(parent, index) => {
                Some(parent.find()?.descend(|outline| outline.index(*index)))
            }
        }
    }
}

/// The deepest outline on a path.
struct Found<'a> {
    outline: &'a Outline,
    /// Whether the outline is that of the path's end, rather than of a value around it.
    is_exact: bool,
}

impl<'a> Found<'a> {
    /// Moves to the child that `select` picks, or stays here if the source lacks it.
    fn descend(self, select: impl FnOnce(&'a Outline) -> Option<&'a Outline>) -> Self {
        if self.is_exact
            && let Some(outline) = select(self.outline)
        {
            return Self { outline, ..self };
        }
        Self {
            is_exact: false,
            ..self
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file(), self.line())
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::read;

    const TEXT: &str = "a: 1\n---\n---\n# note\nspec:\n  list:\n  - x\n  - {y: 1}\n  text: |\n\n    b: 1\n    c: 2\n";

    #[rstest]
    fn a_path_resolves_to_its_line(#[values("\n", "\r\n")] newline: &str) {
        let documents = read(&Source::file("f.yaml", &TEXT.replace('\n', newline))).unwrap();
        let spec = documents[1].origin.key("spec");
        assert_eq!(documents[0].origin.to_string(), "f.yaml:1");
        assert_eq!(spec.key("list").index(1).key("y").line(), 8);
        assert_eq!(spec.key("list").key("absent").index(0).line(), 6);
    }

    #[test]
    fn a_patched_value_stands_in_the_patch_only_if_that_spells_it() {
        let base = read(&Source::file("f.yaml", TEXT))
            .unwrap()
            .remove(1)
            .origin;
        let patch = read(&Source::file("p.yaml", "spec:\n  text: x"))
            .unwrap()
            .remove(0)
            .origin;
        let spec = patch.over(&base).key("spec");
        assert_eq!(
            [spec.key("text"), spec.key("list").index(1)].map(|origin| origin.to_string()),
            ["p.yaml:2", "f.yaml:8"]
        );
    }

    #[test]
    fn an_entry_that_is_taken_from_elsewhere_stands_there() {
        let base = read(&Source::file("f.yaml", TEXT))
            .unwrap()
            .remove(1)
            .origin;
        let moved = base.with("items", base.key("spec").key("list"));
        assert_eq!(
            [
                moved.key("items").index(1),
                moved.key("spec").key("text"),
                moved
            ]
            .map(|origin| origin.line()),
            [8, 9, 5]
        );
    }

    #[test]
    fn a_long_comment_hides_no_position() {
        let text = format!("a:\n{}  b: 1\nc: 2\n", "# note\n".repeat(200));
        let origin = read(&Source::file("f.yaml", &text))
            .unwrap()
            .remove(0)
            .origin;
        assert_eq!(
            [origin.key("a").key("b").line(), origin.key("c").line()],
            [202, 203]
        );
    }

    #[test]
    fn a_repeated_key_is_found_at_any_depth() {
        let documents = read(&Source::file(
            "f.yaml",
            "a:\n- b: 1\n  c: 2\n  b: 3\nb: 4\n",
        ))
        .unwrap();
        assert_eq!(
            documents[0].origin.repeated_keys(),
            [RepeatedKey {
                key: "b".into(),
                earlier: 2,
                line: 4
            }]
        );
    }

    #[test]
    fn a_value_inside_a_block_resolves_to_the_outer_file() {
        let documents = read(&Source::file("f.yaml", TEXT)).unwrap();
        let text = documents[1].value["spec"]["text"].as_str().unwrap();
        let inner = read(&Source::inside(
            documents[1].origin.key("spec").key("text"),
            text,
        ))
        .unwrap();
        assert_eq!(inner[0].origin.key("c").to_string(), "f.yaml:12");
    }
}
