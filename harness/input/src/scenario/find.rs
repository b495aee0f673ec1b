//! Tells scenario files from the other files of a folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fleet_twin_files::{Files, is_manifest_file};
use fleet_twin_model::Diagnostic;

/// The scenario files that `path` stands for: itself, or those in the folder and below it.
pub fn find_scenarios(files: &dyn Files, path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let Some(entries) = files.entries(path) else {
        return Ok(vec![path.to_owned()]);
    };
    let mut found = Vec::new();
    let mut visited = BTreeSet::from([files.identity(path)]);
    collect_scenarios(files, entries?, &mut visited, &mut found)?;
    if found.is_empty() {
        let problem = Diagnostic::in_file(&path.to_string_lossy(), "this folder holds no scenario");
        return Err(problem.help("a scenario has `steps`; `fleet-twin init` writes one"));
    }
    Ok(found)
}

fn collect_scenarios(
    files: &dyn Files,
    entries: Vec<PathBuf>,
    visited: &mut BTreeSet<PathBuf>,
    found: &mut Vec<PathBuf>,
) -> Result<(), Diagnostic> {
    for entry in entries {
        // The hidden files of CI systems have `steps` too.
        let name = entry.file_name().unwrap_or_default();
        if name.as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if let Some(inner) = files.entries(&entry) {
            if visited.insert(files.identity(&entry)) {
                collect_scenarios(files, inner?, visited, found)?;
            }
        } else if is_manifest_file(&entry) && is_scenario(files.source(&entry)?.text()) {
            found.push(entry);
        }
    }
    Ok(())
}

/// Whether the text has the top-level keys of a scenario. Text that is not valid YAML is judged by its lines, so
/// that a typo cannot hide a scenario.
pub fn is_scenario(text: &str) -> bool {
    const KEYS: [&str; 3] = ["steps", "fleet", "invariants"];
    // Search the text first, because parsing an export here would double the time that it takes to load.
    let ends_a_key = |rest: &str| {
        rest.trim_start_matches(['"', '\''])
            .trim_start()
            .starts_with(':')
    };
    let has_key = |key: &&str| text.split(key).skip(1).any(ends_a_key);
    if !KEYS.iter().any(has_key) {
        return false;
    }
    match fleet_twin_yaml::parse(text) {
        Ok(value) => value["apiVersion"].is_null() && KEYS.iter().any(|key| value[key].is_array()),
        Err(_) => text.lines().any(|line| {
            line.split_once(':')
                .is_some_and(|(key, _)| KEYS.contains(&key))
        }),
    }
}
