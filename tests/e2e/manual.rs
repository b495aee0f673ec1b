//! The commands in the README and the manual work, and print what the pages show.
//!
//! Each page is followed from the top, in an empty folder:
//!
//! - A block whose first line is `# NAME.yaml` is saved under that name.
//! - Every `fleet-twin` command of an `sh` block must parse. It is also run, unless it needs a terminal, a real
//!   cluster, the network or minutes. It may fail for want of a file that the page only imagines.
//! - A `text` block straight after an `sh` block is the output of that block's last command, in which a line
//!   `...` stands for any lines. If the page only imagines the files, it must be a snapshot of these tests.

use std::path::Path;

use fleet_twin_harness::playback::TraceFile;
use fleet_twin_tui::{App, Options};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::KeyCode;
use regex::Regex;

use crate::program::Folder;

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e");
const NEVER_RUN: [&str; 8] =
    ["--tui", "--backend", "--pull-charts", "--base", "replay", "watch", "snapshot", "bench"];
/// Run only where the page shows its output.
const SLOW: &str = "explore";
const NO_SUCH_FILE: [&str; 4] = ["cannot be read", "there is no file", "there is nothing at", "No such file"];

/// The arguments of each `fleet-twin` in shell text, up to a pipe, a redirection or a comment.
pub fn invocations(script: &str) -> Vec<Vec<String>> {
    let script = script.replace("\\\n", " ").replace("cargo run --release --", "fleet-twin");
    // A synopsis has brackets.
    let lines = script.lines().filter(|line| !line.contains(" [-")).filter_map(shlex::split);
    let ends = |word: &String| {
        ["|", "&&", "||", ";"].contains(&word.as_str())
            || word.starts_with(['>', '<'])
            || word.starts_with("2>")
    };
    let of_line = |words: Vec<String>| -> Vec<Vec<String>> {
        let commands = words.split(ends).filter_map(<[_]>::split_first);
        commands
            .filter(|(name, rest)| *name == "fleet-twin" && !rest.is_empty())
            .map(|(_, rest)| rest.to_vec())
            .collect()
    };
    lines.flat_map(of_line).collect()
}

/// Options are read in order, so a last `--help` answers only if those before it are known.
pub fn assert_parses(folder: &Folder, arguments: &[String]) {
    let output = folder.run(&arguments.iter().map(String::as_str).chain(["--help"]).collect::<Vec<_>>());
    let lacks_a_file = NO_SUCH_FILE.iter().any(|words| output.stderr.contains(words));
    assert!(output.status == 0 || lacks_a_file, "fleet-twin {}\n{}", arguments.join(" "), output.stderr);
}

struct Block<'a> {
    language: &'a str,
    text: &'a str,
    /// Whether there is no prose between it and the block before.
    follows: bool,
}

fn blocks(page: &str) -> Vec<Block<'_>> {
    let parts: Vec<&str> = page.split("\n```").collect();
    let block = |pair: &[_; 2]| -> Block<'_> {
        let [before, fenced]: [&str; 2] = *pair;
        let (language, text) = fenced.split_once('\n').unwrap_or((fenced, ""));
        Block { language, text, follows: before.trim().is_empty() }
    };
    parts.as_chunks().0.iter().map(block).collect()
}

fn shows(sample: &str, output: &str) -> bool {
    let line =
        |line: &str| if line.trim() == "..." { "(?:.*\n)*".into() } else { regex::escape(line) + "\n" };
    Regex::new(&format!("^{}$", sample.lines().map(line).collect::<String>())).unwrap().is_match(output)
}

fn is_a_snapshot(sample: &str, path: &Path) -> bool {
    if path.is_dir() {
        return path.read_dir().unwrap().any(|entry| is_a_snapshot(sample, &entry.unwrap().path()));
    }
    let text =
        path.extension().is_some_and(|end| end == "snap").then(|| std::fs::read_to_string(path).unwrap());
    text.is_some_and(|text| text.split_once("\n---\n").is_some_and(|(_, output)| shows(sample, output)))
}

/// How many samples the page has.
fn follow(path: &Path) -> usize {
    let (page, folder, mut samples) = (std::fs::read_to_string(path).unwrap(), Folder::with(&[]), 0);
    let (blocks, named) = (blocks(&page), Regex::new(r"^# ([\w-][\w/-]*\.yaml)\n").unwrap());
    for (index, block) in blocks.iter().enumerate() {
        if let Some(name) = named.captures(block.text) {
            std::fs::create_dir_all(folder.path(&name[1]).parent().unwrap()).unwrap();
            std::fs::write(folder.path(&name[1]), format!("{}\n", block.text)).unwrap();
        }
        let commands = if block.language == "sh" { invocations(block.text) } else { Vec::new() };
        let sample = blocks.get(index + 1).filter(|next| next.follows && next.language == "text");
        for (position, arguments) in commands.iter().enumerate() {
            assert_parses(&folder, arguments);
            let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
            let sample = sample.filter(|_| position + 1 == commands.len());
            if words.iter().any(|word| NEVER_RUN.contains(word) || *word == "-")
                || (sample.is_none() && words[0] == SLOW)
            {
                continue;
            }
            let output = folder.run(&words);
            let context = format!(
                "{}: fleet-twin {}\n{}{}",
                path.display(),
                words.join(" "),
                output.stdout,
                output.stderr
            );
            let lacks_a_file = NO_SUCH_FILE.iter().any(|words| output.stderr.contains(words));
            assert!([0, 1, 3].contains(&output.status) || lacks_a_file, "{context}");
            assert!(
                sample.is_none_or(|it| shows(it.text, &output.stdout)
                    || (lacks_a_file && is_a_snapshot(it.text, Path::new(TESTS)))),
                "other output is shown in {context}"
            );
            samples += usize::from(sample.is_some());
        }
    }
    samples
}

#[test]
fn every_page_can_be_followed() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages =
        pages.filter(|path| path.extension().is_some_and(|end| end == "md")).chain([root.join("README.md")]);
    assert!(pages.map(|page| follow(&page)).sum::<usize>() >= 3);
}

#[test]
fn a_sample_must_be_the_whole_output_but_for_its_dots() {
    assert!(shows("a\n...\nd", "a\nb\nc\nd\n"));
    assert!(!shows("a\nb", "a\nb\nc\n") && !shows("a.", "ab\n"));
}

#[test]
fn the_page_of_the_tui_lists_every_key_of_its_help() {
    let mut trace = TraceFile::open("trace", &br#"{"type":"header","version":1}"#[..]).unwrap();
    let mut app = App::new(&mut trace, Options::default()).unwrap();
    app.press(KeyCode::Char('?').into());
    // So narrow that the keys are in one column, each row's in its first nine cells.
    let mut terminal = Terminal::new(TestBackend::new(60, 80)).unwrap();
    let screen = terminal.draw(|frame| app.draw(frame)).unwrap().buffer;
    let rows = screen
        .content
        .chunks(60)
        .skip(3)
        .map(|row| row[2..11].iter().map(|it| it.symbol()).collect::<String>());
    let rows: Vec<String> = rows.take_while(|row| !row.trim().is_empty()).collect();
    let is_heading = |word: &str| word.len() > 1 && word.bytes().all(|letter| letter.is_ascii_uppercase());
    let keys: Vec<&str> =
        rows.iter().flat_map(|row| row.split_whitespace()).filter(|it| !is_heading(it)).collect();
    let missing = keys.iter().filter(|key| !include_str!("../../docs/tui.md").contains(&format!("`{key}`")));
    assert_eq!((missing.collect::<Vec<_>>(), keys.first(), keys.last()), (vec![], Some(&"1"), Some(&"end")));
}
