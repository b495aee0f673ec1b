//! `fleet-twin list`.

use fleet_twin_input::scenario::{Overrides, Scenario};
use fleet_twin_model::Diagnostic;
use fleet_twin_timeline::judge::Verdict;

use crate::library::{built_in, built_in_files};
use crate::output;

pub fn list() -> Result<Verdict, Diagnostic> {
    let files = built_in_files();
    let width = built_in().map(|(name, _)| name.len()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for (name, path) in built_in() {
        let scenario = Scenario::load(files.clone(), path, &Overrides::default())?;
        lines.push(format!("{name:width$}  {}\n", scenario.description()));
    }
    lines.sort();
    output::print(&lines.concat())?;
    Ok(Verdict::Passed)
}
