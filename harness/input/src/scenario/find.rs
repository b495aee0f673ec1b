//! Telling scenario files from the other files of a folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fleet_twin_files::{Files, is_manifest_file};
use fleet_twin_model::Diagnostic;

/// The scenario files that `path` stands for: itself, or those in the folder and below it.
pub fn find_scenarios(files: &dyn Files, path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    fn walk(
        files: &dyn Files,
        entries: Vec<PathBuf>,
        seen: &mut BTreeSet<PathBuf>,
        found: &mut Vec<PathBuf>,
    ) -> Result<(), Diagnostic> {
        for entry in entries {
            // The hidden files of CI systems have `steps` too.
            if entry
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
            {
                continue;
            }
            match files.entries(&entry) {
                Some(inner) if seen.insert(files.identity(&entry)) => {
                    walk(files, inner?, seen, found)?
                }
                None if is_manifest_file(&entry) && is_scenario(files.source(&entry)?.text()) => {
                    found.push(entry)
                }
                _ => {}
            }
        }
        Ok(())
    }
    let Some(entries) = files.entries(path) else {
        return Ok(vec![path.to_owned()]);
    };
    let mut found = Vec::new();
    walk(
        files,
        entries?,
        &mut BTreeSet::from([files.identity(path)]),
        &mut found,
    )?;
    if found.is_empty() {
        let problem = Diagnostic::in_file(&path.to_string_lossy(), "this folder holds no scenario");
        return Err(problem.help("a scenario has `steps`; `fleet-twin init` writes one"));
    }
    Ok(found)
}

/// Goes by the top-level keys, and by the text when it is broken, so that no slip hides a scenario.
pub fn is_scenario(text: &str) -> bool {
    const KEYS: [&str; 3] = ["steps", "fleet", "invariants"];
    // An export is seldom parsed for this, which would double the time that it takes to load.
    let ends_a_key = |rest: &str| {
        rest.trim_start_matches(['"', '\''])
            .trim_start()
            .starts_with(':')
    };
    if !KEYS
        .iter()
        .any(|key| text.split(key).skip(1).any(ends_a_key))
    {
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
