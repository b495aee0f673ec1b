//! The scenarios that are built into the program, and finding a scenario or a trace that an argument names.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_files::{Disk, Embedded, Files};
use fleet_twin_input::scenario::{Overrides, Scenario, find_scenarios};
use fleet_twin_model::Diagnostic;
use include_dir::{Dir, include_dir};

static SCENARIOS: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

pub fn built_in_files() -> Arc<dyn Files> {
    Arc::new(Embedded::new(&SCENARIOS))
}

/// The name and the path of each built-in scenario.
pub fn built_in() -> impl Iterator<Item = (&'static str, &'static Path)> {
    SCENARIOS
        .files()
        .filter_map(|file| Some((file.path().to_str()?.strip_suffix(".yaml")?, file.path())))
}

pub fn is_built_in(argument: &Path) -> bool {
    built_in().any(|(name, _)| argument == name)
}

/// The scenario files that an argument stands for. A path wins over a built-in name.
pub fn resolve(argument: &Path) -> Result<(Arc<dyn Files>, Vec<PathBuf>), Diagnostic> {
    let is_name =
        argument.extension().is_none() && argument.components().count() == 1 && argument != "-";
    let on_disk = argument.exists().then(|| find_scenarios(&Disk, argument));
    match (on_disk, built_in().find(|(name, _)| argument == *name)) {
        (Some(Ok(paths)), _) => Ok((Arc::new(Disk), paths)),
        (_, Some((_, path))) => Ok((built_in_files(), vec![path.into()])),
        (Some(Err(problem)), None) => Err(problem),
        (None, None) if is_name => {
            let name = argument.to_string_lossy();
            let problem = Diagnostic::new(format!(
                "there is no file, folder or built-in scenario called {name}"
            ));
            let names = built_in().map(|(name, _)| name);
            Err(problem.suggest_or(&name, names, "`fleet-twin list` names the built-in ones"))
        }
        (None, None) => Ok((Arc::new(Disk), vec![argument.into()])),
    }
}

/// Loads the scenario that an argument names, and fails if it names several.
pub fn load_one(argument: &Path, overrides: &Overrides) -> Result<Scenario, Diagnostic> {
    match resolve(argument)? {
        (files, paths) if paths.len() == 1 => Scenario::load(files, &paths[0], overrides),
        _ => Err(Diagnostic::new("that folder holds several scenarios").help("name one of them")),
    }
}

/// Opens a trace, and returns it with the name that messages use for it.
pub fn open_trace(path: &Path) -> Result<(String, BufReader<File>), Diagnostic> {
    let name = path.to_string_lossy().into_owned();
    match File::open(path) {
        Ok(file) => Ok((name, BufReader::new(file))),
        Err(error) => Err(
            Diagnostic::in_file(&name, format!("cannot be read: {error}"))
                .help("`fleet-twin run --trace FILE` writes a trace"),
        ),
    }
}
