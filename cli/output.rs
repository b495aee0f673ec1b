//! Results go to standard output, and diagnostics to standard error.

use std::io::{ErrorKind, Write, stderr, stdout};
use std::path::Path;

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{SecretVisibility, mask_url_passwords};
use fleet_twin_model::wording::printable;
use tracing_subscriber::prelude::*;

/// The most warnings that are shown for one input.
const MAX_WARNINGS: usize = 50;

/// Prints a result, with the password of any URL in it masked.
pub fn print(text: &str) -> Result<(), Diagnostic> {
    print_with(text, SecretVisibility::Masked)
}

/// Prints a result of a command that has `--show-secrets`. A reader that has gone away, as `head` does, is no error.
pub fn print_with(text: &str, secrets: SecretVisibility) -> Result<(), Diagnostic> {
    let text = if secrets == SecretVisibility::Masked {
        mask_url_passwords(text)
    } else {
        text.into()
    };
    match stdout()
        .write_all(text.as_bytes())
        .and_then(|()| stdout().flush())
    {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Diagnostic::new(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn diagnose(severity: &str, problem: &Diagnostic) {
    let help = problem
        .help
        .as_ref()
        .map(|help| format!("  help: {}\n", printable(help)))
        .unwrap_or_default();
    // If standard error cannot be written, there is nowhere left to report that.
    write!(
        stderr(),
        "{severity}: {}\n{help}",
        printable(&problem.to_string())
    )
    .ok();
}

pub fn warn(warnings: &[Diagnostic]) {
    for warning in warnings.iter().take(MAX_WARNINGS) {
        diagnose("warning", warning);
    }
    if warnings.len() > MAX_WARNINGS {
        diagnose(
            "warning",
            &Diagnostic::new(format!("and {} more", warnings.len() - MAX_WARNINGS)),
        );
    }
}

/// Sends the controllers' log to standard error. They write none unless a DebuggingConfiguration asks.
pub fn start_log() {
    let engine_only = tracing_subscriber::filter::Targets::new()
        .with_target("fleet_twin_engine", tracing::Level::TRACE);
    let lines = tracing_subscriber::fmt::layer()
        .without_time()
        .with_target(false)
        .with_writer(std::io::stderr);
    tracing_subscriber::registry()
        .with(engine_only)
        .with(lines)
        .init();
}

/// Returns a function that turns an error in writing `path` into a diagnostic.
pub fn unwritable(path: &Path) -> impl Fn(std::io::Error) -> Diagnostic {
    move |error| {
        Diagnostic::in_file(
            &path.to_string_lossy(),
            format!("cannot be written: {error}"),
        )
        .help("check that its folder exists")
    }
}
