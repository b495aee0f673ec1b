//! Runs one child within a time limit and an output limit. The child is always reaped.

use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use wait_timeout::ChildExt;

use crate::Error;

const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: usize = fleet_twin_yaml::MAX_BYTES;

#[derive(Debug, PartialEq)]
pub(crate) enum Outcome {
    /// Holds the standard output.
    Succeeded(String),
    /// The program reported an error; holds the standard error.
    Refused(String),
    /// No such program is on `PATH`.
    Missing,
}

pub(crate) fn run(command: &mut Command, input: &[u8]) -> Result<Outcome, Error> {
    run_within(command, input, TIMEOUT)
}

fn run_within(command: &mut Command, input: &[u8], timeout: Duration) -> Result<Outcome, Error> {
    let program = command.get_program().to_string_lossy().into_owned();
    let stopped = |cause: String| {
        Error::unavailable(
            format!("{program} {cause}"),
            format!("run {program} on this input to see why"),
        )
    };
    let mut child = match command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
    {
        Ok(child) => Reaped(child),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Outcome::Missing),
        Err(error) => return Err(stopped(format!("could not start: {error}"))),
    };
    let started = Instant::now();
    let remaining = || timeout.saturating_sub(started.elapsed());
    let late = || stopped(format!("did not finish within {} s", timeout.as_secs()));
    let lost = |error: io::Error| stopped(format!("could not be followed: {error}"));

    let (mut stdin, input) = (
        child.0.stdin.take().expect("stdin is piped"),
        input.to_vec(),
    );
    // A child that exits without reading explains itself through its status.
    thread::spawn(move || stdin.write_all(&input));
    let stdout = drain(child.0.stdout.take().expect("stdout is piped"));
    let stderr = drain(child.0.stderr.take().expect("stderr is piped"));
    let collect = |pipe: Receiver<io::Result<Vec<u8>>>| {
        let bytes = pipe
            .recv_timeout(remaining())
            .map_err(|_| late())?
            .map_err(lost)?;
        if bytes.len() > MAX_OUTPUT_BYTES {
            return Err(stopped(format!(
                "printed more than the limit of {} MiB",
                MAX_OUTPUT_BYTES >> 20
            )));
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    let (stdout, stderr) = (collect(stdout)?, collect(stderr)?);
    let status = child
        .0
        .wait_timeout(remaining())
        .map_err(lost)?
        .ok_or_else(late)?;
    match status.code() {
        Some(0) => Ok(Outcome::Succeeded(stdout)),
        Some(1) => Ok(Outcome::Refused(stderr)),
        _ => Err(stopped(format!("ended abnormally ({status})"))),
    }
}

/// Reads up to one byte past the limit, then closes the pipe.
fn drain(pipe: impl Read + Send + 'static) -> Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let read = pipe
            .take(MAX_OUTPUT_BYTES as u64 + 1)
            .read_to_end(&mut bytes);
        sender.send(read.map(|_| bytes))
    });
    receiver
}

struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        // Both calls do nothing to a child that was already waited for.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[cfg(all(test, unix))]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("exec sleep 600", Duration::ZERO, "did not finish")]
    #[case("exec cat /dev/zero", TIMEOUT, "limit of 64 MiB")]
    #[case("exit 2", TIMEOUT, "ended abnormally")]
    fn a_child_that_misbehaves_gives_no_verdict(
        #[case] script: &str,
        #[case] timeout: Duration,
        #[case] expected: &str,
    ) {
        let error = run_within(Command::new("sh").args(["-c", script]), b"", timeout).unwrap_err();
        assert!(
            matches!(&error, Error::Unavailable { cause, .. } if cause.contains(expected)),
            "{error}"
        );
    }

    #[test]
    fn input_larger_than_a_pipe_passes_through() {
        let text = "x".repeat(1 << 20);
        assert_eq!(
            run(&mut Command::new("cat"), text.as_bytes()),
            Ok(Outcome::Succeeded(text))
        );
    }

    #[test]
    fn an_absent_program_is_missing() {
        assert_eq!(
            run(&mut Command::new("fleet-twin-absent"), b""),
            Ok(Outcome::Missing)
        );
    }
}
