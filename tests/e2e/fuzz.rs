//! Valid input, mutated: it may be refused, but with a place and never with a panic.
//!
//! `PROPTEST_CASES` asks for a longer search, with a new seed unless `PROPTEST_RNG_SEED` gives one.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_files::Files;
use fleet_twin_input::scenario::{Overrides, Scenario};
use fleet_twin_lint::{Format, Input, Lint};
use fleet_twin_model::api::SecretVisibility;
use fleet_twin_run::Run;
use fleet_twin_template::{Context, Functions, Template};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::fixtures::files_in;

#[rustfmt::skip]
const VALUES: &[&str] = &[
    "", "null", "0", "-1", "1.5", "1e999", ".nan", "4294967296", "99999999999999999999", "true", "''", "é\u{202e}😀",
    "[]", "{}", "[[]]", "[null]", "{a: 1}", "/", "a/b/c", "0s", "9999999999h", "0%", "*a", "&a [*a]", "!!binary x",
    "'{{ .Cluster }}'", "'{{'", "|", "Secret", "Profile", "Local", "DryRun", "\"\\0\"",
];
#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "{{", "}}", "{{-", "-}}", "(", ")", "|", "$", "$x := ", ".", "\"", "`", "'", "\\", "/*", "*/", " -1 ", " 0 ", " nil ",
    " 9223372036854775807 ", " -9223372036854775808 ", " 1e308 ", " \"\" ", " \"é😀\" ", "{{end}}", "{{else}}",
    "{{range .}}", "%", "é", "\u{feff}", "\r\n", "\t", "\n---\n", "- ", ": ", "#", "[", "{", "<<: ",
];
const SCENARIO: &str = "\
fleet: [{name: edge, count: 2, nodes: 1, labels: {env: prod, track: stable, cni: old, provisioner: capi}}]
manifests: [mutant.yaml]
steps: [{settle: {within: 5m}}, {label: {remove: [env]}}, {settle: {within: 5m}}]";

/// Files in memory, so that a mutated path reaches nothing else.
#[derive(Clone)]
struct MemoryFiles(BTreeMap<PathBuf, String>);

impl Files for MemoryFiles {
    fn bytes(&self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(self
            .0
            .get(path)
            .ok_or(io::ErrorKind::NotFound)?
            .clone()
            .into())
    }

    fn list(&self, _: &Path) -> Option<io::Result<Vec<PathBuf>>> {
        None
    }

    fn on_disk(&self, _: &Path) -> io::Result<PathBuf> {
        Err(io::ErrorKind::NotFound.into())
    }
}

fn texts(folder: &str) -> impl Iterator<Item = (PathBuf, String)> {
    files_in(folder).into_iter().map(|path| {
        (
            path.file_name().unwrap().into(),
            std::fs::read_to_string(path).unwrap(),
        )
    })
}

/// Makes one edit to `text`, at or between two positions. `donor` is another valid text.
fn mutate(text: &mut String, (kind, here, there): (u8, Index, Index), donor: &str) {
    let place = |index: Index, text: &str| text.floor_char_boundary(index.index(text.len() + 1));
    let start = place(here, text);
    let span = start..text.floor_char_boundary(start + there.index(24));
    let line = text[..start].rfind('\n').map_or(0, |at| at + 1)
        ..text[start..].find('\n').map_or(text.len(), |at| start + at);
    let value = text[start..]
        .find(": ")
        .map(|at| start + at + 2)
        .map(|from| {
            from..text[from..]
                .find(['\n', ',', '}'])
                .map_or(text.len(), |at| from + at)
        });
    let word = text[..start].rfind(' ').map_or(0, |at| at + 1)
        ..text[start..].find(' ').map_or(text.len(), |at| start + at);
    let words: Vec<&str> = donor.split([' ', '\n']).collect();
    match (kind, value) {
        (0, _) => text.replace_range(span, ""),
        (1, _) => text.insert_str(start, TOKENS[there.index(TOKENS.len())]),
        (2, _) => text.replace_range(line, ""),
        (3, _) => text.replace_range(
            line,
            donor[place(there, donor)..].lines().nth(1).unwrap_or(donor),
        ),
        (4, _) => text.replace_range(word, there.get(TOKENS).trim()),
        (6.., Some(value)) => text.replace_range(value, VALUES[there.index(VALUES.len())]),
        _ => text.replace_range(word, words[there.index(words.len())]),
    }
}

fn fuzz(seeds: Vec<String>, cases: u32, test: impl Fn(&str)) {
    let edits = prop::collection::vec((0..9u8, any::<Index>(), any::<Index>()), 1..4);
    let mutants =
        (select(seeds.clone()), select(seeds), edits).prop_map(|(mut text, donor, edits)| {
            for edit in edits {
                mutate(&mut text, edit, &donor);
            }
            text
        });
    let mut config = ProptestConfig {
        failure_persistence: None,
        max_shrink_iters: 50,
        ..ProptestConfig::default()
    };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        (config.cases, config.rng_seed) = (cases, RngSeed::Fixed(1));
    }
    let outcome = TestRunner::new(config).run(&mutants, |text| {
        test(&text);
        Ok(())
    });
    outcome.unwrap();
}

fn load(files: &MemoryFiles, path: &str, text: &str) -> Option<Scenario> {
    let mut files = files.clone();
    files.0.insert(path.into(), text.into());
    let loaded = Scenario::load(Arc::new(files), Path::new("s.yaml"), &Overrides::default());
    loaded
        .inspect_err(|problem| {
            assert!(
                problem.file.is_some() && problem.line.is_some(),
                "{problem:?}"
            )
        })
        .ok()
}

#[test]
fn templates() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/templates.json");
    let recorded: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    let seeds = recorded["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| case["template"].as_str().unwrap());
    // Each template action is also a seed on its own, since a template stops at its first failure.
    let actions = seeds
        .clone()
        .flat_map(|text| text.split_inclusive("}}"))
        .filter(|action| action.contains("{{"));
    let data = [
        ("Cluster", &recorded["data"]["Cluster"]),
        ("MgmtResources", &recorded["data"]["MgmtResources"]),
    ];
    fuzz(
        seeds.chain(actions).map(Into::into).collect(),
        2000,
        |text| {
            let context = Context {
                data: &data,
                now_unix_seconds: 0,
                seed: 0,
            };
            if let Err(error) = Template::parse(text, Functions::Content)
                .and_then(|template| template.render(&context))
            {
                assert!(
                    (1..=text.split('\n').count()).contains(&(error.line as usize)),
                    "{error}"
                );
            }
        },
    );
}

#[test]
fn scenarios() {
    let files = MemoryFiles(
        texts("scenarios/manifests")
            .map(|(name, text)| (Path::new("manifests").join(name), text))
            .collect(),
    );
    let seeds = texts("scenarios")
        .chain(texts("tests/rules"))
        .map(|(_, text)| text)
        .collect();
    fuzz(seeds, 300, |text| _ = load(&files, "s.yaml", text));
}

#[test]
fn manifests() {
    let files = MemoryFiles([("s.yaml".into(), SCENARIO.into())].into());
    fuzz(
        texts("scenarios/manifests").map(|(_, text)| text).collect(),
        300,
        |text| {
            let Some(scenario) = load(&files, "mutant.yaml", text) else {
                return;
            };
            let mut run = Run::new(&scenario);
            run.play();
            run.write_state(io::sink(), SecretVisibility::Masked)
                .unwrap();
            drop(run);
            let report = Lint::new(&[Input::scenario(scenario)], &[]).render(Format::Sarif);
            assert_eq!(
                serde_json::from_str::<Value>(&report).unwrap()["version"],
                json!("2.1.0")
            );
        },
    );
}
