//! The line of every key and list item in a text. Built only when a message needs a position.

use std::collections::BTreeMap;

use serde_saphyr::granit_parser::{Event, ScalarStyle};

use crate::events::{events, line_number};

/// A value's position, and those of its parts.
#[derive(Debug, Default)]
pub(crate) struct Outline {
    /// The line of the value's key, or of the value itself in a list.
    pub line: u32,
    /// Where the text starts, when the value is a `|` block and so keeps its line breaks.
    pub block_line: Option<u32>,
    key: Option<Box<str>>,
    children: Vec<Outline>,
}

impl Outline {
    /// The last entry with this key, since the last duplicate wins.
    pub fn key(&self, key: &str) -> Option<&Self> {
        self.children
            .iter()
            .rev()
            .find(|child| child.key.as_deref() == Some(key))
    }

    pub fn index(&self, index: usize) -> Option<&Self> {
        self.children.get(index)
    }

    /// Calls `found` with each key that a mapping repeats, its earlier line and its later one.
    pub fn repeats(&self, found: &mut impl FnMut(&str, u32, u32)) {
        let mut lines = BTreeMap::new();
        for child in &self.children {
            if let Some(key) = child.key.as_deref().filter(|key| *key != "<<")
                && let Some(earlier) = lines.insert(key, child.line)
            {
                found(key, earlier, child.line);
            }
            child.repeats(found);
        }
    }
}

/// A collection whose end has not been reached.
struct Open {
    outline: Outline,
    is_mapping: bool,
    key: Option<Outline>,
}

/// The outline of each document, up to the first syntax error.
pub(crate) fn outline(text: &str) -> Vec<Outline> {
    let mut documents = Vec::new();
    let mut open: Vec<Open> = Vec::new();
    for (event, span) in events(text).map_while(Result::ok) {
        let line = line_number(span.start.line());
        let mut node = Outline {
            line,
            ..Outline::default()
        };
        match event {
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                open.push(Open {
                    outline: node,
                    is_mapping: matches!(event, Event::MappingStart(..)),
                    key: None,
                });
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => {
                node = open.pop().map_or(node, |ended| ended.outline)
            }
            Event::Scalar(text, style, ..) => {
                if open
                    .last()
                    .is_some_and(|parent| parent.is_mapping && parent.key.is_none())
                {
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
            Some(parent) if !parent.is_mapping => parent.outline.children.push(node),
            Some(parent) => match parent.key.take() {
                None => parent.key = Some(node),
                Some(key) => parent.outline.children.push(Outline {
                    line: key.line,
                    key: key.key,
                    ..node
                }),
            },
        }
    }
    documents
}
