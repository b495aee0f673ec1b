//! The manual lists what the program has, and nothing else.

use std::collections::BTreeSet;

use fleet_twin_input::scenario::Scenario;
use fleet_twin_timeline::feed::TraceFile;
use fleet_twin_tui::{App, Options};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::KeyCode;
use regex::Regex;
use serde_json::Value;

use super::{Page, pages};
use crate::command_line::commands;
use crate::library::built_in_names;
use crate::program::Folder;

fn found<'a>(pattern: &str, texts: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    let pattern = Regex::new(pattern).unwrap();
    let found: BTreeSet<String> = texts
        .into_iter()
        .flat_map(|text| pattern.captures_iter(text))
        .map(|captures| captures[1].into())
        .collect();
    assert!(!found.is_empty(), "nothing is like {pattern}");
    found
}

#[track_caller]
fn assert_among(some: &BTreeSet<String>, all: &BTreeSet<String>) {
    assert_eq!(Vec::from_iter(some.difference(all)), [""; 0]);
}

#[test]
fn the_options_are_those_of_the_help() {
    let folder = Folder::with(&[]);
    let pages = pages();
    let option = r"(--[a-z][\w-]*)";
    let helps: Vec<_> = commands()
        .iter()
        .map(|name| folder.run(&[name, "-h"]).exits(0).stdout)
        .collect();
    let real = found(
        r"(?m)^ +(?:-\w, )?(--[\w-]+)",
        helps.iter().map(String::as_str),
    );
    assert_among(&real, &found(option, pages.iter().map(|page| &*page.text)));
    assert_among(
        &found(option, pages.iter().flat_map(|page| page.column("Option"))),
        &real,
    );
}

#[test]
fn the_readme_names_every_command() {
    let readme = Page::at("README.md");
    assert_among(
        &commands().into_iter().collect(),
        &found(r"`(\w+)", readme.column("Command")),
    );
}

#[test]
fn the_scenarios_that_tables_name_are_built_in() {
    let pages = pages();
    let cells = pages
        .iter()
        .flat_map(|page| [page.column("Scenario"), page.column("Built-in scenarios")]);
    assert_among(
        &found("`([^`]+)`", cells.flatten()),
        &built_in_names().into_iter().collect(),
    );
}

/// The names of the fields in a JSON Schema.
fn fields(schema: &Value) -> BTreeSet<String> {
    let own = schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys().cloned());
    let parts = schema
        .as_object()
        .into_iter()
        .flat_map(|object| object.values())
        .chain(schema.as_array().into_iter().flatten());
    own.chain(parts.flat_map(fields)).collect()
}

#[test]
fn the_page_of_scenarios_names_every_field() {
    assert_among(
        &fields(&Scenario::schema()),
        &found(r"(\w+)", [&*Page::at("docs/scenarios.md").text]),
    );
}

#[test]
fn the_page_of_the_tui_lists_every_key_of_its_help() {
    let mut trace = TraceFile::open("trace", &br#"{"type":"header","version":1}"#[..]).unwrap();
    let mut app = App::new(&mut trace, Options::default()).unwrap();
    app.press(KeyCode::Char('?').into());
    // The terminal is so narrow that the keys form one column, nine cells wide.
    let mut terminal = Terminal::new(TestBackend::new(60, 80)).unwrap();
    let screen = terminal.draw(|frame| app.draw(frame)).unwrap().buffer;
    let rows = screen.content.chunks(60).skip(3).map(|row| {
        row[2..11]
            .iter()
            .map(|cell| cell.symbol())
            .collect::<String>()
    });
    let rows: Vec<String> = rows.take_while(|row| !row.trim().is_empty()).collect();
    let is_heading =
        |word: &str| word.len() > 1 && word.bytes().all(|letter| letter.is_ascii_uppercase());
    let keys: Vec<&str> = rows
        .iter()
        .flat_map(|row| row.split_whitespace())
        .filter(|word| !is_heading(word))
        .collect();
    let missing = keys
        .iter()
        .filter(|key| !include_str!("../../../docs/tui.md").contains(&format!("`{key}`")));
    assert_eq!(
        (missing.collect::<Vec<_>>(), keys.first(), keys.last()),
        (vec![], Some(&"1"), Some(&"end"))
    );
}
