//! Runs helm and kind from async code. They are supervised, so they end with the call and with this process.

use std::time::Duration;

use fleet_twin_programs::process::{self, Exit, Program};

const MAX_MESSAGE_CHARS: usize = 2000;

/// Why a program gave no output. The text follows the program's name and a colon.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Error {
    /// The program reported an error, which is given as one paragraph.
    #[error("{0}")]
    Refused(String),
    /// The program is missing, crashed, or passed a limit.
    #[error("it {0}")]
    NoResult(String),
}

impl From<process::Error> for Error {
    fn from(error: process::Error) -> Self {
        Self::NoResult(error.to_string())
    }
}

/// Gives a supervised program one line of input, and returns what it prints.
pub(super) async fn run(program: Program, input: &str, timeout: Duration) -> Result<String, Error> {
    match run_to_exit(program, input, timeout).await? {
        Exit::Succeeded(output) => Ok(output.stdout),
        Exit::Refused(output) => Err(Error::Refused(error_message(&output.stderr))),
    }
}

/// As [`run`], for a program whose standard output explains its error. Dropping the future ends the program.
pub(super) async fn run_to_exit(
    program: Program,
    input: &str,
    timeout: Duration,
) -> Result<Exit, Error> {
    let (process, reader) = program.start(input, timeout)?;
    let output = tokio::task::spawn_blocking(|| reader.read_to_end())
        .await
        .map_err(|error| process::Error::Io(error.into()))??;
    Ok(process.finish(output)?)
}

/// The error that helm or kind printed, as one paragraph and without the warnings before it.
pub(super) fn error_message(stderr: &str) -> String {
    let mut rest = stderr;
    let message = loop {
        if let Some(message) = rest
            .strip_prefix("Error: ")
            .or(rest.strip_prefix("ERROR: "))
        {
            break message;
        }
        match rest.split_once('\n') {
            Some((_, later_lines)) => rest = later_lines,
            None => break stderr,
        }
    };
    let words: Vec<&str> = message.split_whitespace().collect();
    words.join(" ").chars().take(MAX_MESSAGE_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const AMPLE: Duration = Duration::from_secs(120);

    fn script(text: &str) -> Program {
        let mut shell = Program::supervised("sh");
        shell.args(["-c", text]);
        shell
    }

    #[rstest]
    #[case("cat", Ok(" a \\n $b\n".into()))]
    #[case("echo 'warning' >&2; echo 'Error: no\n  good' >&2; exit 1", Err(Error::Refused("no good".into())))]
    #[case("fleet-twin-absent", Err(process::Error::Missing.into()))]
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
            Err(process::Error::TimedOut(timeout).into())
        );
    }
}
