//! The TUI through a real pseudo-terminal.
#![cfg(unix)]

mod terminal;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use rstest::rstest;

use crate::terminal::{BINARY, Terminal};

const STALL: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/terminal/scenarios/stall.yaml"
);

#[test]
fn a_stall_is_found_explained_healed_saved_and_replayed() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = [
        "run",
        STALL,
        "--tui",
        "--paused",
        "--trace",
        "trace.jsonl",
        "--state",
        "state.json",
    ];
    let mut terminal = Terminal::start(folder.path(), &arguments, "");
    terminal.press("", "Clusters [8]");
    assert!(terminal.parser.screen().alternate_screen() && terminal.has_colour());
    terminal.press("n", "does not hold");
    terminal.press("w", "ROOT the fault helmFails is injected on edge-3");
    terminal.press("1:heal\r", "heal default/edge-3");
    terminal.press(":speed 1000\r ", "The run has ended");
    terminal.resize(120, 40);
    terminal.press("", "Events ─");
    terminal.press(":save session.yaml\r", "Saved.");
    terminal.press("q", "FAILED: 1 of 3 checks did not hold");
    assert_eq!(terminal.finish().exit_code(), 1);

    let mut again = Command::new(BINARY);
    let again = again
        .args(["run", "session.yaml", "--state", "again.json"])
        .current_dir(&folder)
        .output()
        .unwrap();
    let state = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(again.status.code(), Some(1));
    assert!(state("state.json") == state("again.json"));

    let mut replay = Terminal::start(folder.path(), &["replay", "trace.jsonl", "--paused"], "1");
    replay.press("", "‖ paused");
    replay.press(">", "■ 8 ready");
    assert!(!replay.has_colour());
    replay.press("q", "");
    assert!(replay.finish().success());
}

#[test]
fn quitting_early_plays_the_rest_and_prints_the_report() {
    let mut terminal = Terminal::start(
        Path::new("/"),
        &["run", "cilium-transition", "--tui", "--paused"],
        "",
    );
    terminal.press("", "Clusters [1]");
    terminal.press("\x03", "PASSED");
    assert!(terminal.finish().success());
}

#[rstest]
fn a_signal_gives_the_terminal_back(
    #[values(Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP)] signal: Signal,
) {
    let mut terminal = Terminal::start(Path::new("/"), &["run", STALL, "--tui"], "");
    terminal.press("", "Clusters [8]");
    kill(
        Pid::from_raw(terminal.child.process_id().unwrap().cast_signed()),
        signal,
    )
    .unwrap();
    assert!(terminal.finish().signal().is_some());
}

#[test]
fn it_ends_when_its_terminal_goes_even_without_a_signal() {
    let pty = native_pty_system().openpty(PtySize::default()).unwrap();
    let mut command = CommandBuilder::new(BINARY);
    command.args(["run", STALL, "--tui", "--paused"]);
    command.env("TERM", "xterm-256color");
    command.set_controlling_tty(false);
    let mut child = pty.slave.spawn_command(command).unwrap();
    let screen = BufReader::new(pty.master.try_clone_reader().unwrap());
    // The cursor is hidden with the first frame, and the read ends with that sequence.
    assert!(
        screen
            .split(b'l')
            .any(|part| part.unwrap().ends_with(b"[?25"))
    );
    drop(pty);
    assert_eq!(child.wait().unwrap().exit_code(), 2);
}

#[test]
fn without_a_terminal_it_says_so_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(BINARY);
    let output = command
        .args(["run", STALL, "--tui", "--trace", "trace.jsonl"])
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("needs a terminal"));
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
    assert!(!folder.path().join("trace.jsonl").exists());
}
