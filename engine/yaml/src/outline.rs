//! The line of every key and list item in a text. Built only when a message needs a position.

use std::collections::BTreeMap;

use serde_saphyr::granit_parser::{Event, ScalarStyle};

use crate::events::{events, line_number};

/// A value's position, and those of its parts.
#[derive(Debug, Default)]
pub(crate) struct Outline {
    /// The line of the value's key, or of the value itself in a list.
    pub line: u32,
    /// The line on which the text starts, if the value is a `|` block and so keeps its line breaks.
    pub block_line: Option<u32>,
    key: Option<Box<str>>,
    children: Vec<Outline>,
}

impl Outline {
    /// Returns the last entry with this key, since the last duplicate wins.
    pub fn key(&self, key: &str) -> Option<&Self> {
        self.children
            .iter()
            .rev()
            .find(|child| child.key.as_deref() == Some(key))
    }

    pub fn index(&self, index: usize) -> Option<&Self> {
        self.children.get(index)
    }

    /// Calls `visit` with each key that a mapping repeats, its earlier line and its later one.
    pub fn visit_repeated_keys(&self, visit: &mut impl FnMut(&str, u32, u32)) {
        let mut lines = BTreeMap::new();
        for child in &self.children {
            if let Some(key) = child.key.as_deref().filter(|key| *key != "<<")
                && let Some(earlier) = lines.insert(key, child.line)
            {
                visit(key, earlier, child.line);
            }
            child.visit_repeated_keys(visit);
        }
    }
}

/// A collection whose end has not been reached.
struct OpenCollection {
    outline: Outline,
    is_mapping: bool,
    /// The key whose value comes next.
    pending_key: Option<Outline>,
}

impl OpenCollection {
    fn expects_key(&self) -> bool {
        self.is_mapping && self.pending_key.is_none()
    }

    /// Adds the next node, which in a mapping is a key and a value by turns.
    fn push(&mut self, node: Outline) {
        if self.expects_key() {
            self.pending_key = Some(node);
        } else if let Some(key) = self.pending_key.take() {
            self.outline.children.push(Outline {
                line: key.line,
                key: key.key,
                ..node
            });
        } else {
            self.outline.children.push(node);
        }
    }
}

/// Builds the outline of each document, up to the first syntax error.
pub(crate) fn outline(text: &str) -> Vec<Outline> {
    let mut documents = Vec::new();
    let mut open: Vec<OpenCollection> = Vec::new();
    for (event, span) in events(text).map_while(Result::ok) {
        let line = line_number(span.start.line());
        let mut node = Outline {
            line,
            ..Outline::default()
        };
        match event {
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                open.push(OpenCollection {
                    outline: node,
                    is_mapping: matches!(event, Event::MappingStart(..)),
                    pending_key: None,
                });
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => {
                node = open.pop().map_or(node, |ended| ended.outline)
            }
            Event::Scalar(text, style, ..) => {
                if open.last().is_some_and(OpenCollection::expects_key) {
                    node.key = Some(text.into());
                } else if style == ScalarStyle::Literal {
                    let blank_lines = text.bytes().take_while(|byte| *byte == b'\n').count();
                    node.block_line =
                        Some(line.saturating_sub(u32::try_from(blank_lines).unwrap_or(0)));
                }
            }
            Event::Alias(_) => {}
            _ => continue,
        }
        match open.last_mut() {
            None => documents.push(node),
            Some(parent) => parent.push(node),
        }
    }
    documents
}
