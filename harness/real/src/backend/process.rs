//! Runs a program that cannot outlive its caller.
//!
//! The program runs under a shell, in a process group of its own. The shell holds the read end of a pipe, and kills
//! the group when the other end closes: when the call is dropped or times out, and also when this process is killed.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

/// The pipe's first line is the program's input. `printf` is built in, so the input is in nobody's arguments.
const SUPERVISOR: &str = r#"
IFS= read -r input || exit
exec 3<&0
{ read -r _ <&3; kill -s KILL 0; } >/dev/null 2>&1 &
printf '%s\n' "$input" 2>/dev/null | "$@" 3<&-
status=$?
kill $!
wait
exit $status"#;
const NOT_FOUND: i32 = 127;
const MAX_OUTPUT_BYTES: u64 = fleet_twin_yaml::MAX_BYTES as u64;
const MAX_MESSAGE_CHARS: usize = 2000;

/// Why a program gave no output.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Error {
    /// It reported an error, which is given as one paragraph.
    #[error("{0}")]
    Refused(String),
    #[error("it is not on PATH")]
    Missing,
    #[error("it did not finish within {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("{0}")]
    Broken(String),
}

/// Arguments and environment are added to this as to any command.
pub(super) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", SUPERVISOR, "fleet-twin"])
        .arg(program)
        .process_group(0);
    command
}

/// Gives a [`command`] one line of input, and returns what it prints.
pub(super) async fn run(command: Command, input: &str, timeout: Duration) -> Result<String, Error> {
    let (stdout, refusal) = attempt(command, input, timeout).await?;
    refusal.map_or(Ok(stdout), |cause| Err(Error::Refused(cause)))
}

/// As [`run`], for a program whose output explains its error. The error, if it reports one, comes second.
pub(super) async fn attempt(
    mut command: Command,
    input: &str,
    timeout: Duration,
) -> Result<(String, Option<String>), Error> {
    let piped = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = Reaped(piped.spawn().map_err(broken)?);
    let (stdout, stderr) = tokio::time::timeout(timeout, converse(&mut child.0, input))
        .await
        .map_err(|_| Error::TimedOut(timeout))?
        .map_err(broken)?;
    let status = child.0.wait().map_err(broken)?;
    match status.code() {
        Some(0) => Ok((stdout, None)),
        Some(1) => Ok((stdout, Some(paragraph(&stderr)))),
        Some(NOT_FOUND) => Err(Error::Missing),
        _ => Err(Error::Broken(format!("it ended abnormally ({status})"))),
    }
}

/// Ends with the shell, which holds its output open to the last.
async fn converse(child: &mut Child, input: &str) -> io::Result<(String, String)> {
    let mut lifeline = ChildStdin::from_std(child.stdin.take().expect("stdin is piped"))?;
    let stdout = ChildStdout::from_std(child.stdout.take().expect("stdout is piped"))?;
    let stderr = ChildStderr::from_std(child.stderr.take().expect("stderr is piped"))?;
    lifeline.write_all(format!("{input}\n").as_bytes()).await?;
    tokio::try_join!(drain(stdout), drain(stderr))
}

async fn drain(pipe: impl AsyncRead + Unpin) -> io::Result<String> {
    let mut bytes = Vec::new();
    if pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).await? as u64 == MAX_OUTPUT_BYTES {
        return Err(io::Error::other(format!(
            "it printed more than {} MiB",
            MAX_OUTPUT_BYTES >> 20
        )));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn broken(error: io::Error) -> Error {
    Error::Broken(error.to_string())
}

/// The error that helm or kind printed, without the warnings before it.
pub(super) fn paragraph(stderr: &str) -> String {
    let marked = ["Error: ", "ERROR: "].iter().filter_map(|mark| {
        let at = if stderr.starts_with(mark) {
            0
        } else {
            stderr.find(&format!("\n{mark}"))? + 1
        };
        Some(&stderr[at + mark.len()..])
    });
    let words: Vec<&str> = marked
        .max_by_key(|rest| rest.len())
        .unwrap_or(stderr)
        .split_whitespace()
        .collect();
    words.join(" ").chars().take(MAX_MESSAGE_CHARS).collect()
}

/// By the time this is dropped the pipe is closed, so the wait is short.
struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        self.0.wait().ok();
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const AMPLE: Duration = Duration::from_secs(120);

    fn script(text: &str) -> Command {
        let mut command = command("sh");
        command.args(["-c", text]);
        command
    }

    #[rstest]
    #[case("cat", Ok(" a \\n $b\n".into()))]
    #[case("echo 'warning' >&2; echo 'Error: no\n  good' >&2; exit 1", Err(Error::Refused("no good".into())))]
    #[case("fleet-twin-absent", Err(Error::Missing))]
    #[tokio::test]
    async fn the_outcome_is_the_programs(
        #[case] text: &str,
        #[case] expected: Result<String, Error>,
    ) {
        assert_eq!(run(script(text), " a \\n $b", AMPLE).await, expected);
    }

    #[tokio::test]
    async fn a_program_that_is_late_is_ended() {
        let timeout = Duration::from_millis(50);
        assert_eq!(
            run(script("sleep 600 & wait"), "", timeout).await,
            Err(Error::TimedOut(timeout))
        );
    }
}
