//! Running the program in a folder of its own.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Folder(TempDir);

pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A run with its trace and state.
pub struct Played {
    pub output: Output,
    pub trace: Vec<Value>,
    pub state: Value,
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (name, text) in files {
            folder.write(name, text);
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    /// To keep the tests quick, a simulated `run` plays one seed unless the arguments say how many.
    pub fn run(&self, arguments: &[&str]) -> Output {
        let has = |option: &str| {
            arguments
                .iter()
                .any(|argument| argument.starts_with(option))
        };
        if arguments.first() == Some(&"run")
            && !["--seeds", "--backend", "--tui"].into_iter().any(has)
        {
            return self.pipe("", &[&["run", "--seeds", "1"], &arguments[1..]].concat());
        }
        self.pipe("", arguments)
    }

    /// Runs the program with chart downloads left at their default. The input may name only repositories on loopback.
    #[allow(dead_code, reason = "only the tests that serve charts use it")]
    pub fn run_with_downloads(&self, arguments: &[&str]) -> Output {
        Self::output_of(
            self.command(arguments).env_remove("FLEET_TWIN_PULL_CHARTS"),
            "",
        )
    }

    /// Runs with exactly these arguments, and `input` on standard input.
    pub fn pipe(&self, input: &str, arguments: &[&str]) -> Output {
        Self::output_of(&mut self.command(arguments), input)
    }

    /// Builds a command that runs the program in this folder, with its own cache and no chart downloads.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fleet-twin"));
        command
            .args(arguments)
            .current_dir(&self.0)
            .env("FLEET_TWIN_CACHE", self.path(".cache"));
        command.env("FLEET_TWIN_PULL_CHARTS", "false");
        command
    }

    fn output_of(command: &mut Command, input: &str) -> Output {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output {
            status: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    pub fn play(&self, scenario: &str, more: &[&str]) -> Played {
        let output = self.run(
            &[
                &[
                    "run",
                    scenario,
                    "--trace",
                    "trace.jsonl",
                    "--state",
                    "state.json",
                ],
                more,
            ]
            .concat(),
        );
        self.played(output)
    }

    /// Reads the `trace.jsonl` and `state.json` that a run has written.
    pub fn played(&self, output: Output) -> Played {
        assert!(self.path("trace.jsonl").exists(), "{}", output.stderr);
        let trace = self
            .read("trace.jsonl")
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        Played {
            output,
            trace,
            state: serde_json::from_str(&self.read("state.json")).unwrap(),
        }
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl Played {
    pub fn events<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.trace.iter().filter(move |event| event["type"] == kind)
    }

    /// The objects of one kind that the management cluster holds in the end.
    pub fn stored<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.state["management"]
            .as_array()
            .unwrap()
            .iter()
            .filter(move |object| object["kind"] == kind)
    }

    /// Returns the management cluster's final objects as a kubectl `List`.
    pub fn export(&self) -> Value {
        json!({"apiVersion": "v1", "kind": "List", "items": self.state["management"]})
    }
}

/// Runs scenario text, with `profiles.yaml` beside it.
pub fn run_text(scenario: &str, profiles: &str, more: &[&str]) -> Output {
    Folder::with(&[("s.yaml", scenario), ("profiles.yaml", profiles)])
        .run(&[&["run", "s.yaml"], more].concat())
}
