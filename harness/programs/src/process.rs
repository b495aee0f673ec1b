//! Runs a child process within a time limit and an output limit. The child is always reaped.
//!
//! [`Program::run`] blocks. An async caller uses [`Program::start`], reads the output on a blocking thread, and
//! cancels the program by dropping its [`Process`].

use std::io::{self, Read, Write};
use std::ops::{Deref, DerefMut};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use wait_timeout::ChildExt;

pub const MAX_OUTPUT_BYTES: usize = fleet_twin_yaml::MAX_BYTES;

/// Runs its arguments, and kills its process group when its standard input closes. The first line of that input is
/// the program's. `printf` is built into the shell, so the input shows in no process's arguments.
#[cfg(unix)]
const SUPERVISOR: &str = r#"
IFS= read -r input || exit
exec 3<&0
{ read -r _ <&3; kill -s KILL 0; } >/dev/null 2>&1 &
printf '%s\n' "$input" 2>/dev/null | "$@" 3<&-
status=$?
kill $!
wait
exit $status"#;
/// The exit status of a shell that does not find a program.
const COMMAND_NOT_FOUND: i32 = 127;

/// A program to run. Arguments and environment are added to it as to any [`Command`].
pub struct Program {
    name: &'static str,
    command: Command,
    is_supervised: bool,
}

/// A program that has been started. Dropping this ends the program, and waits for that.
pub struct Process {
    child: Child,
    /// Holds the supervisor's standard input open. A program without a supervisor has none.
    lifeline: Option<Arc<ChildStdin>>,
    time_limit: TimeLimit,
}

/// The standard output and error of a [`Process`], which threads are reading.
pub struct OutputReader {
    stdout: Receiver<io::Result<Vec<u8>>>,
    stderr: Receiver<io::Result<Vec<u8>>>,
    time_limit: TimeLimit,
}

/// Everything that a program has printed.
#[derive(Debug, PartialEq, Eq)]
pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

/// How a program has ended, if it has done so in good order.
#[derive(Debug, PartialEq, Eq)]
pub enum Exit {
    Succeeded(Output),
    /// The exit status is 1, by which helm, kustomize and kind report an error.
    Refused(Output),
}

/// Why a program gave no result. The text lacks its subject, which is the program.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("is not on PATH")]
    Missing,
    #[error("could not start: {0}")]
    Spawn(io::Error),
    #[error("could not be followed: {0}")]
    Io(io::Error),
    #[error("did not finish within {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("printed more than the limit of {} MiB", MAX_OUTPUT_BYTES >> 20)]
    TooMuchOutput,
    #[error("ended abnormally ({0})")]
    Crashed(ExitStatus),
}

#[derive(Clone, Copy)]
struct TimeLimit {
    started: Instant,
    timeout: Duration,
}

impl Program {
    /// A direct child, which a Ctrl-C at the terminal reaches too.
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            command: Command::new(name),
            is_supervised: false,
        }
    }

    /// A program that cannot outlive this process, even after a `kill -9`, and nor can its own children.
    ///
    /// It runs under a shell, in a process group of its own. Its input must be one line.
    #[cfg(unix)]
    pub fn supervised(name: &'static str) -> Self {
        use std::os::unix::process::CommandExt;

        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", SUPERVISOR, "fleet-twin", name])
            .process_group(0);
        Self {
            name,
            command,
            is_supervised: true,
        }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Removes every inherited environment variable whose name starts with one of `prefixes`.
    pub fn clear_env_prefixes(&mut self, prefixes: &[&str]) {
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if prefixes.iter().any(|prefix| text.starts_with(prefix)) {
                self.command.env_remove(&name);
            }
        }
    }

    /// Runs the program to its end, with `input` on its standard input.
    pub fn run(self, input: &str, timeout: Duration) -> Result<Exit, Error> {
        let (process, reader) = self.start(input, timeout)?;
        process.finish(reader.read_to_end()?)
    }

    /// Starts the program without blocking.
    pub fn start(
        mut self,
        input: &str,
        timeout: Duration,
    ) -> Result<(Process, OutputReader), Error> {
        let spawned = self
            .command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = spawned.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Error::Missing,
            _ => Error::Spawn(error),
        })?;
        let time_limit = TimeLimit {
            started: Instant::now(),
            timeout,
        };
        let stdin = Arc::new(child.stdin.take().expect("stdin is piped"));
        let reader = OutputReader {
            stdout: read_in_background(child.stdout.take().expect("stdout is piped")),
            stderr: read_in_background(child.stderr.take().expect("stderr is piped")),
            time_limit,
        };
        let mut input = input.to_owned();
        let mut lifeline = None;
        if self.is_supervised {
            input.push('\n');
            lifeline = Some(stdin.clone());
        }
        // A child that exits without reading its input explains itself through its status.
        thread::spawn(move || stdin.as_ref().write_all(input.as_bytes()));
        let process = Process {
            child,
            lifeline,
            time_limit,
        };
        Ok((process, reader))
    }
}

impl Deref for Program {
    type Target = Command;

    fn deref(&self) -> &Command {
        &self.command
    }
}

impl DerefMut for Program {
    fn deref_mut(&mut self) -> &mut Command {
        &mut self.command
    }
}

impl Process {
    /// Waits for the exit status of a program that has closed its output.
    pub fn finish(mut self, output: Output) -> Result<Exit, Error> {
        let status = self
            .child
            .wait_timeout(self.time_limit.remaining())
            .map_err(Error::Io)?
            .ok_or(Error::TimedOut(self.time_limit.timeout))?;
        match status.code() {
            Some(0) => Ok(Exit::Succeeded(output)),
            Some(1) => Ok(Exit::Refused(output)),
            Some(COMMAND_NOT_FOUND) if self.lifeline.is_some() => Err(Error::Missing),
            _ => Err(Error::Crashed(status)),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Neither `kill` nor `wait` does anything to a child that was already waited for.
        match self.lifeline.take() {
            Some(lifeline) => drop(lifeline),
            None => drop(self.child.kill()),
        }
        self.child.wait().ok();
    }
}

impl OutputReader {
    /// Blocks until the program has closed its output, or has passed a limit.
    pub fn read_to_end(self) -> Result<Output, Error> {
        Ok(Output {
            stdout: self.receive(&self.stdout)?,
            stderr: self.receive(&self.stderr)?,
        })
    }

    fn receive(&self, pipe: &Receiver<io::Result<Vec<u8>>>) -> Result<String, Error> {
        let bytes = pipe
            .recv_timeout(self.time_limit.remaining())
            .map_err(|_| Error::TimedOut(self.time_limit.timeout))?
            .map_err(Error::Io)?;
        if bytes.len() > MAX_OUTPUT_BYTES {
            return Err(Error::TooMuchOutput);
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

impl TimeLimit {
    fn remaining(self) -> Duration {
        self.timeout.saturating_sub(self.started.elapsed())
    }
}

/// Reads up to one byte past the limit, and then closes the pipe.
fn read_in_background(pipe: impl Read + Send + 'static) -> Receiver<io::Result<Vec<u8>>> {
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

#[cfg(all(test, unix))]
mod tests {
    use rstest::rstest;

    use super::*;

    const AMPLE: Duration = Duration::from_secs(120);

    type Constructor = fn(&'static str) -> Program;

    fn script(new: Constructor, text: &str) -> Program {
        let mut program = new("sh");
        program.args(["-c", text]);
        program
    }

    fn output(stdout: &str, stderr: &str) -> Output {
        Output {
            stdout: stdout.into(),
            stderr: stderr.into(),
        }
    }

    #[rstest]
    #[case("exec sleep 600", Duration::ZERO, "did not finish")]
    #[case("exec cat /dev/zero", AMPLE, "limit of 64 MiB")]
    #[case("exit 2", AMPLE, "ended abnormally")]
    fn a_child_that_misbehaves_gives_no_result(
        #[case] text: &str,
        #[case] timeout: Duration,
        #[case] expected: &str,
        #[values(Program::new, Program::supervised)] new: Constructor,
    ) {
        let error = script(new, text).run("", timeout).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }

    #[rstest]
    fn status_1_is_a_refusal(#[values(Program::new, Program::supervised)] new: Constructor) {
        let exit = script(new, "echo a; echo b >&2; exit 1").run("", AMPLE);
        assert_eq!(exit.unwrap(), Exit::Refused(output("a\n", "b\n")));
    }

    #[rstest]
    fn an_absent_program_is_missing(#[values(Program::new, Program::supervised)] new: Constructor) {
        let result = new("fleet-twin-absent").run("", AMPLE);
        assert!(matches!(result, Err(Error::Missing)), "{result:?}");
    }

    #[test]
    fn input_larger_than_a_pipe_passes_through() {
        let text = "x".repeat(1 << 20);
        let exit = Program::new("cat").run(&text, AMPLE);
        assert_eq!(exit.unwrap(), Exit::Succeeded(output(&text, "")));
    }

    #[test]
    fn a_supervised_program_gets_its_line_unchanged() {
        let exit = Program::supervised("cat").run(" a \\n $b", AMPLE);
        assert_eq!(exit.unwrap(), Exit::Succeeded(output(" a \\n $b\n", "")));
    }

    #[test]
    fn dropping_a_supervised_program_ends_its_children_too() {
        let program = script(Program::supervised, "sleep 600 & wait");
        let (process, reader) = program.start("", AMPLE).unwrap();
        drop(process);
        // The pipes close only when `sleep` has ended.
        assert!(reader.read_to_end().is_ok());
    }
}
