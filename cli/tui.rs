//! `fleet-twin run --tui` and `fleet-twin replay`.

use std::path::Path;

use fleet_twin_engine::Problem;
use fleet_twin_harness::playback::{Session, TraceFile};
use fleet_twin_harness::{Run, Verdict};
use fleet_twin_tui::Options;

/// Fails, before any file is touched, if these scenarios cannot be watched.
pub fn check(scenarios: usize) -> Result<(), Problem> {
    if scenarios > 1 {
        return Err(Problem::new("--tui is for one scenario").help("run the scenarios one at a time"));
    }
    fleet_twin_tui::require_terminal()
}

/// Shows the run until the user quits, which may be before its end.
pub fn watch(run: &mut Run<'_>, paused: bool) -> Result<(), Problem> {
    fleet_twin_tui::watch(&mut Session::new(run), options(paused))
}

pub fn replay(path: &Path, paused: bool) -> Result<Verdict, Problem> {
    let (name, file) = crate::live::open_trace(path)?;
    let mut trace = TraceFile::open(&name, file)?;
    fleet_twin_tui::watch(&mut trace, options(paused)).map(|()| Verdict::Passed)
}

pub fn options(paused: bool) -> Options {
    Options { paused, monochrome: std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) }
}
