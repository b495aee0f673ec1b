//! The TUI through a real pseudo-terminal.
#![cfg(unix)]

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use portable_pty::{Child, CommandBuilder, ExitStatus, MasterPty, PtySize, native_pty_system};
use rstest::rstest;

const BINARY: &str = env!("CARGO_BIN_EXE_fleet-twin");
const STALL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tui/tests/scenarios/stall.yaml");
/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

struct Terminal {
    master: Box<dyn MasterPty + Send>,
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    /// The terminal's modes before the program began.
    modes: String,
}

fn size(cols: u16, rows: u16) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}

fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).expect("a screen has cells")
}

impl Terminal {
    fn start(folder: &Path, arguments: &[&str], no_color: &str) -> Self {
        let pty = native_pty_system().openpty(size(80, 24)).expect("there is a pseudo-terminal");
        let modes = format!("{:?}", pty.master.get_termios());
        let mut command = CommandBuilder::new(BINARY);
        command.args(arguments);
        command.cwd(folder);
        command.env("TERM", "xterm-256color");
        command.env("NO_COLOR", no_color);
        let child = pty.slave.spawn_command(command).expect("the program starts");
        let mut reader = pty.master.try_clone_reader().expect("the terminal can be read");
        let (sender, output) = mpsc::channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut buffer)
                && sender.send(buffer[..count].to_vec()).is_ok()
            {}
        });
        let keyboard = pty.master.take_writer().expect("the terminal can be written");
        Self {
            master: pty.master,
            child,
            keyboard,
            output,
            parser: vt100::Parser::new(cells(24), cells(80), 0),
            modes,
        }
    }

    /// False once the program has closed the terminal.
    fn read(&mut self) -> bool {
        match self.output.recv_timeout(PATIENCE) {
            Err(RecvTimeoutError::Timeout) => panic!("it hangs at:\n{}", self.parser.screen().contents()),
            bytes => bytes.map(|bytes| self.parser.process(&bytes)).is_ok(),
        }
    }

    fn press(&mut self, keys: &str, until: &str) {
        self.keyboard.write_all(keys.as_bytes()).expect("the keys are sent");
        while !self.parser.screen().contents().contains(until) {
            assert!(self.read(), "it ended without `{until}`:\n{}", self.parser.screen().contents());
        }
    }

    fn has_colour(&self) -> bool {
        let mut cells =
            (0..24).flat_map(|row| (0..80).filter_map(move |column| self.parser.screen().cell(row, column)));
        cells.any(|cell| cell.fgcolor() != vt100::Color::Default)
    }

    /// Waits for the end, and checks that the terminal is as it was found.
    fn finish(&mut self) -> ExitStatus {
        while self.read() {}
        let screen = self.parser.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor());
        assert_eq!(format!("{:?}", self.master.get_termios()), self.modes);
        self.child.wait().expect("the program has ended")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.child.kill().ok();
        }
    }
}

#[test]
fn a_stall_is_found_explained_healed_saved_and_replayed() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = ["run", STALL, "--tui", "--paused", "--trace", "trace.jsonl", "--state", "state.json"];
    let mut terminal = Terminal::start(folder.path(), &arguments, "");
    terminal.press("", "Clusters [8]");
    assert!(terminal.parser.screen().alternate_screen() && terminal.has_colour());
    terminal.press("n", "does not hold");
    terminal.press("w", "ROOT the fault helmFails is injected on edge-3");
    terminal.press("1:heal\r", "heal default/edge-3");
    terminal.press(":speed 1000\r ", "The run has ended");
    terminal.parser.screen_mut().set_size(cells(40), cells(120));
    terminal.master.resize(size(120, 40)).unwrap();
    terminal.press("", "Events ─");
    terminal.press(":save session.yaml\r", "Saved.");
    terminal.press("q", "FAILED: 1 of 3 checks did not hold");
    assert_eq!(terminal.finish().exit_code(), 1);

    let mut again = Command::new(BINARY);
    let again =
        again.args(["run", "session.yaml", "--state", "again.json"]).current_dir(&folder).output().unwrap();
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
    let mut terminal =
        Terminal::start(Path::new("/"), &["run", "cilium-transition", "--tui", "--paused"], "");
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
    kill(Pid::from_raw(terminal.child.process_id().unwrap().cast_signed()), signal).unwrap();
    assert!(terminal.finish().signal().is_some());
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
