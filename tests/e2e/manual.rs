//! The README and the manual say what the program does.

mod commands;
mod links;
mod reference;
mod samples;

use std::path::{Path, PathBuf};

pub use self::commands::{assert_parses, invocations};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

struct Page {
    /// The path is relative to the repository's root.
    path: PathBuf,
    text: String,
}

struct Block<'a> {
    language: &'a str,
    text: &'a str,
    /// Whether this block follows the previous one with no prose between them.
    follows: bool,
}

fn pages() -> Vec<Page> {
    let names = Path::new(ROOT)
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    let paths = names.map(|name| Path::new("docs").join(name));
    let paths = paths.filter(|path| path.extension().is_some_and(|end| end == "md"));
    paths
        .chain(["README.md".into(), "CONTRIBUTING.md".into()])
        .map(Page::at)
        .collect()
}

impl Page {
    fn at(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self {
            text: std::fs::read_to_string(Path::new(ROOT).join(&path)).unwrap(),
            path,
        }
    }

    fn blocks(&self) -> Vec<Block<'_>> {
        let parts: Vec<&str> = self.text.split("\n```").collect();
        let block = |pair: &[_; 2]| -> Block<'_> {
            let [before, fenced]: [&str; 2] = *pair;
            let (language, text) = fenced.split_once('\n').unwrap_or((fenced, ""));
            Block {
                language,
                text,
                follows: before.trim().is_empty(),
            }
        };
        parts.as_chunks().0.iter().map(block).collect()
    }

    /// The lines outside the blocks.
    fn prose(&self) -> impl Iterator<Item = &str> {
        self.text.split("\n```").step_by(2).flat_map(str::lines)
    }

    /// The cells under this heading, in every table that has it.
    fn column(&self, heading: &str) -> Vec<&str> {
        let of_table = |table| {
            let mut rows = str::lines(table)
                .map(|row| row.split(" | ").map(|cell| cell.trim_matches(['|', ' '])));
            let position = rows.next()?.position(|cell| cell == heading)?;
            Some(rows.filter_map(move |mut row| row.nth(position)))
        };
        self.text
            .split("\n\n")
            .filter(|table| table.starts_with('|'))
            .filter_map(of_table)
            .flatten()
            .collect()
    }
}
