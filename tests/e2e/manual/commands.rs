//! The commands of each page work, and print what the page shows.
//!
//! A page is followed from the top, in a folder with the files that it takes its reader to have:
//!
//! - A block whose first line is `# NAME.yaml` is saved under that name.
//! - Every `fleet-twin` command of an `sh` block must parse. It is also run, unless it needs a terminal, a real
//!   cluster, the network, Git or minutes.
//! - A `text` block straight after an `sh` block is the output of that block's last command, in which a line
//!   `...` stands for any lines. Output that no command here gives goes in a block with no language.

use regex::Regex;

use super::{Page, pages};
use crate::fixtures::{prod, sveltos_cluster, web};
use crate::program::Folder;

const NEVER_RUN: [&str; 8] = [
    "--tui",
    "--backend",
    "--pull-charts",
    "--base",
    "replay",
    "watch",
    "snapshot",
    "bench",
];
const NO_SUCH_FILE: [&str; 4] = [
    "cannot be read",
    "there is no file",
    "there is nothing at",
    "No such file",
];

/// The arguments of each `fleet-twin` in shell text, up to a pipe, a redirection or a comment.
pub fn invocations(script: &str) -> Vec<Vec<String>> {
    let script = script
        .replace("\\\n", " ")
        .replace("cargo run --release --", "fleet-twin");
    // A line with brackets is a synopsis, not a command to run.
    let lines = script
        .lines()
        .filter(|line| !line.contains(" [-"))
        .filter_map(shlex::split);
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
    let output = folder.run(
        &arguments
            .iter()
            .map(String::as_str)
            .chain(["--help"])
            .collect::<Vec<_>>(),
    );
    let lacks_a_file = NO_SUCH_FILE
        .iter()
        .any(|words| output.stderr.contains(words));
    assert!(
        output.status == 0 || lacks_a_file,
        "fleet-twin {}\n{}",
        arguments.join(" "),
        output.stderr
    );
}

fn matches_sample(sample: &str, output: &str) -> bool {
    let line = |line: &str| {
        if line.trim() == "..." {
            "(?:.*\n)*".into()
        } else {
            regex::escape(line) + "\n"
        }
    };
    Regex::new(&format!(
        "^{}$",
        sample.lines().map(line).collect::<String>()
    ))
    .unwrap()
    .is_match(output)
}

/// A reader's own files, under the names that the pages give them.
fn readers_folder() -> Folder {
    let folder = crate::plan::folder_with_mixed_changes();
    let profile = prod("web", &web("1.0.0", ""));
    folder.write("manifests/web.yaml", &profile);
    folder.write(
        "clusters.yaml",
        sveltos_cluster("edge-1, namespace: prod", "env: prod"),
    );
    let clusters = ["edge-1", "edge-7"].map(|name| sveltos_cluster(name, "env: prod"));
    folder.write("fleet.json", clusters.concat() + &profile);
    folder.run(&["init"]).exits(0);
    folder
        .run(&["run", "scenario.yaml", "--trace", "real.jsonl"])
        .exits(0);
    folder
}

fn check_command(folder: &Folder, arguments: &[String], sample: Option<&str>) {
    assert_parses(folder, arguments);
    let mut words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    if words.iter().any(|word| NEVER_RUN.contains(word)) {
        return assert_eq!(
            sample, None,
            "nothing compares this with the output of {words:?}"
        );
    }
    if words[0] == "explore" && sample.is_none() {
        if let Some(at) = words.iter().position(|word| *word == "--seeds") {
            words.drain(at..at + 2);
        }
        words.extend(["--seeds", "2"]);
    }
    let input = if words.contains(&"-") {
        folder.read("fleet.json")
    } else {
        String::new()
    };
    let output = folder.pipe(&input, &words);
    let is_right = match sample {
        Some(sample) => matches_sample(sample, &output.stdout),
        None => output.status == 0,
    };
    assert!(
        is_right,
        "fleet-twin {}\n{}{}",
        words.join(" "),
        output.stdout,
        output.stderr
    );
}

/// Runs the commands of a page, and returns how many outputs were compared with its samples.
fn follow(page: &Page) -> usize {
    let blocks = page.blocks();
    let named = Regex::new(r"^# ([\w-][\w/-]*\.yaml)\n").unwrap();
    let folder = readers_folder();
    let mut compared = 0;
    for (index, block) in blocks.iter().enumerate() {
        if let Some(name) = named.captures(block.text) {
            folder.write(&name[1], format!("{}\n", block.text));
        }
        let commands = if block.language == "sh" {
            invocations(block.text)
        } else {
            Vec::new()
        };
        let Some((last, earlier)) = commands.split_last() else {
            continue;
        };
        let sample = blocks
            .get(index + 1)
            .filter(|next| next.follows && next.language == "text");
        for arguments in earlier {
            check_command(&folder, arguments, None);
        }
        check_command(&folder, last, sample.map(|block| block.text));
        compared += usize::from(sample.is_some());
    }
    compared
}

#[test]
fn every_page_can_be_followed() {
    for page in pages() {
        let samples = page
            .blocks()
            .iter()
            .filter(|block| block.language == "text")
            .count();
        assert_eq!(
            follow(&page),
            samples,
            "{:?} shows output that follows no command",
            page.path
        );
    }
}

#[test]
fn a_sample_must_be_the_whole_output_but_for_its_dots() {
    assert!(matches_sample("a\n...\nd", "a\nb\nc\nd\n"));
    assert!(!matches_sample("a\nb", "a\nb\nc\n") && !matches_sample("a.", "ab\n"));
}
