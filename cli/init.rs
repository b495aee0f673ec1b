//! `fleet-twin init`.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use fleet_twin_model::Diagnostic;
use fleet_twin_model::wording::{printable, shell_word};
use fleet_twin_timeline::judge::Verdict;

use crate::output;

const STARTER: &str = include_str!("starter.yaml");

pub fn init(path: &Path) -> Result<Verdict, Diagnostic> {
    let path = if path.is_dir() {
        path.join("scenario.yaml")
    } else {
        path.to_owned()
    };
    let name = path.to_string_lossy();
    File::create_new(&path)
        .and_then(|mut file| file.write_all(STARTER.as_bytes()))
        .map_err(|error| {
            Diagnostic::in_file(&name, format!("cannot be created: {error}"))
                .help("give the path of a new file in a folder that exists")
        })?;
    let line = format!(
        "Wrote {name}. Play it with: fleet-twin run {}",
        shell_word(&name)
    );
    output::print(&(printable(&line) + "\n"))?;
    Ok(Verdict::Passed)
}
