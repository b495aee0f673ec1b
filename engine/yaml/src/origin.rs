//! Where a value came from. An origin is a path into a source; its line is worked out on demand.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::outline::{Outline, outline};

/// A text that values are read from: a file, or a string inside another source.
pub struct Source {
    place: Place,
    text: Box<str>,
    outline: OnceLock<Vec<Outline>>,
}

#[derive(Clone)]
enum Place {
    File(Box<str>),
    Inside(Origin),
}

impl Source {
    /// The text of a file, under the name that messages use for it.
    pub fn file(name: &str, text: &str) -> Arc<Self> {
        Self::new(Place::File(name.into()), text)
    }

    /// The text of the string at `origin`, such as a manifest inside a ConfigMap.
    pub fn inside(origin: Origin, text: &str) -> Arc<Self> {
        Self::new(Place::Inside(origin), text)
    }

    /// What a template or script made of `source`. Its lines are taken for those of the original.
    pub fn derived(source: &Self, text: &str) -> Arc<Self> {
        Self::new(source.place.clone(), text)
    }

    fn new(place: Place, text: &str) -> Arc<Self> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        Arc::new(Self {
            place,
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
        match &self.place {
            Place::File(name) => name,
            Place::Inside(origin) => origin.file(),
        }
    }

    /// The file's line for a line of this text.
    pub fn line_in_file(&self, line: u32) -> u32 {
        match &self.place {
            Place::File(_) => line,
            Place::Inside(origin) => origin.line_of_text(line),
        }
    }
}

/// A key that a mapping has twice. The lines are the file's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RepeatedKey {
    /// The key itself.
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
    /// A merge patch, and what it is laid over.
    Over(Origin, Origin),
    /// A mapping, one of its keys, and where that entry stands instead.
    With(Origin, Box<str>, Origin),
}

impl Origin {
    /// The document of `source` that holds `line`, or the first when none starts by then.
    pub fn document(source: &Arc<Source>, line: u32) -> Self {
        Self(Arc::new(Step::Document {
            source: source.clone(),
            line,
        }))
    }

    /// The origin of values that the twin made up, shown under `name`.
    pub fn generated(name: &str) -> Self {
        Self::document(&Source::file(name, ""), 1)
    }

    /// The origin of `base` after the merge patch that stands here: the patch, for what it spells out.
    pub fn over(&self, base: &Self) -> Self {
        if Arc::ptr_eq(&self.0, &base.0) {
            self.clone()
        } else {
            Self(Arc::new(Step::Over(self.clone(), base.clone())))
        }
    }

    /// This mapping, with its entry `key` taken from another place.
    pub fn with(&self, key: &str, entry: Self) -> Self {
        Self(Arc::new(Step::With(self.clone(), key.into(), entry)))
    }

    /// The entry `key` of this mapping.
    pub fn key(&self, key: &str) -> Self {
        Self(Arc::new(match &*self.0 {
            Step::With(_, taken, entry) if **taken == *key => return entry.clone(),
            Step::With(mapping, ..) => return mapping.key(key),
            Step::Over(patch, base) => Step::Over(patch.key(key), base.key(key)),
            _ => Step::Key(self.clone(), key.into()),
        }))
    }

    /// The item `index` of this list.
    pub fn index(&self, index: usize) -> Self {
        Self(Arc::new(Step::Index(self.decisive().clone(), index)))
    }

    /// The file's name.
    pub fn file(&self) -> &str {
        self.root().0.name()
    }

    /// The line of the value or, when the file does not spell it out, of the nearest value around it.
    pub fn line(&self) -> u32 {
        let (source, start) = self.root();
        source.line_in_file(self.find().map_or(start, |(found, _)| found.line))
    }

    /// Whether the file spells this value out.
    pub fn is_written(&self) -> bool {
        self.find().is_some_and(|(_, exact)| exact)
    }

    /// The whole text of the file.
    pub fn file_text(&self) -> &str {
        let source = self.root().0;
        match &source.place {
            Place::File(_) => &source.text,
            Place::Inside(origin) => origin.file_text(),
        }
    }

    /// The keys that are repeated anywhere within the value.
    pub fn repeated_keys(&self) -> Vec<RepeatedKey> {
        let (source, mut repeated) = (self.root().0, Vec::new());
        if let Some((outline, true)) = self.find() {
            outline.repeats(&mut |key, earlier, line| {
                let [earlier, line] = [earlier, line].map(|line| source.line_in_file(line));
                repeated.push(RepeatedKey {
                    key: key.into(),
                    earlier,
                    line,
                });
            });
        }
        repeated
    }

    /// The file's line for line `line` of the string at this origin.
    pub fn line_of_text(&self, line: u32) -> u32 {
        match self.find() {
            Some((
                Outline {
                    block_line: Some(first),
                    ..
                },
                true,
            )) => self
                .root()
                .0
                .line_in_file(first.saturating_add(line.saturating_sub(1))),
            _ => self.line(),
        }
    }

    /// Of a patch and its base, the one that this value comes from.
    fn decisive(&self) -> &Self {
        match &*self.0 {
            Step::Over(patch, _) if patch.is_written() => patch,
            Step::Over(_, base) => base.decisive(),
            _ => self,
        }
    }

    fn root(&self) -> (&Source, u32) {
        match &*self.0 {
            Step::Over(..) => self.decisive().root(),
            Step::Document { source, line } => (source, *line),
            Step::Key(parent, _) | Step::Index(parent, _) | Step::With(parent, ..) => parent.root(),
        }
    }

    /// The deepest outline on this path, and whether that is the path's end.
    fn find(&self) -> Option<(&Outline, bool)> {
        let (parent, exact) = match &*self.0 {
            Step::Over(..) => return self.decisive().find(),
            Step::With(mapping, ..) => return mapping.find(),
            Step::Document { source, line } => {
                let documents = source.outline.get_or_init(|| outline(&source.text));
                let started = documents.partition_point(|document| document.line <= *line);
                return Some((documents.get(started.saturating_sub(1))?, true));
            }
            Step::Key(parent, _) | Step::Index(parent, _) => parent.find()?,
        };
        let child = match &*self.0 {
            Step::Key(_, key) if exact => parent.key(key),
            Step::Index(_, index) if exact => parent.index(*index),
            _ => None,
        };
        Some(child.map_or((parent, false), |child| (child, true)))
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
            [spec.key("text"), spec.key("list").index(1)].map(|it| it.to_string()),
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
            .map(|it| it.line()),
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
