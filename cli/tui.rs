//! `fleet-twin run --tui` and `fleet-twin replay`.

use std::path::Path;

use fleet_twin_model::Diagnostic;
use fleet_twin_run::Run;
use fleet_twin_timeline::feed::TraceFile;
use fleet_twin_timeline::judge::Verdict;
use fleet_twin_tui::Options;
use fleet_twin_tui::playback::Session;

use crate::library::open_trace;

/// Fails, before any file is touched, if these scenarios cannot be watched.
pub fn check(scenarios: usize) -> Result<(), Diagnostic> {
    if scenarios > 1 {
        return Err(
            Diagnostic::new("--tui is for one scenario").help("run the scenarios one at a time")
        );
    }
    fleet_twin_tui::require_terminal()
}

/// Shows the run until the user quits, which may be before its end.
pub fn watch(run: &mut Run<'_>, paused: bool) -> Result<(), Diagnostic> {
    let options = Options {
        paused,
        ..options()
    };
    fleet_twin_tui::watch(&mut Session::new(run), options)
}

pub fn replay(path: &Path, paused: bool) -> Result<Verdict, Diagnostic> {
    let (name, file) = open_trace(path)?;
    let mut trace = TraceFile::open(&name, file)?;
    let options = Options {
        paused,
        ..options()
    };
    fleet_twin_tui::watch(&mut trace, options)?;
    Ok(Verdict::Passed)
}

/// The default options: the clock runs, and the screen has colour unless `NO_COLOR` is set.
pub fn options() -> Options {
    Options {
        paused: false,
        monochrome: std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()),
    }
}
