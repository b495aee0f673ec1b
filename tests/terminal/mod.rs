//! The program in a pseudo-terminal.
#![allow(dead_code, reason = "each test program uses a part")]

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, ExitStatus, MasterPty, PtySize, native_pty_system};

pub const BINARY: &str = env!("CARGO_BIN_EXE_fleet-twin");
/// Only a hang takes this long.
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    pub child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write>,
    output: Receiver<Vec<u8>>,
    pub parser: vt100::Parser,
    /// The terminal's modes before the program began.
    modes: String,
}

fn size(cols: u16, rows: u16) -> PtySize {
    PtySize {
        rows,
        cols,
        ..PtySize::default()
    }
}

fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).expect("a screen has cells")
}

impl Terminal {
    pub fn start(folder: &Path, arguments: &[&str], no_color: &str) -> Self {
        let pty = native_pty_system()
            .openpty(size(80, 24))
            .expect("there is a pseudo-terminal");
        let modes = format!("{:?}", pty.master.get_termios());
        let mut command = CommandBuilder::new(BINARY);
        command.args(arguments);
        command.cwd(folder);
        command.env("TERM", "xterm-256color");
        command.env("NO_COLOR", no_color);
        let child = pty
            .slave
            .spawn_command(command)
            .expect("the program starts");
        let mut reader = pty
            .master
            .try_clone_reader()
            .expect("the terminal can be read");
        let (sender, output) = mpsc::channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut buffer)
                && sender.send(buffer[..count].to_vec()).is_ok()
            {}
        });
        let keyboard = pty
            .master
            .take_writer()
            .expect("the terminal can be written");
        Self {
            master: pty.master,
            child,
            keyboard,
            output,
            parser: vt100::Parser::new(cells(24), cells(80), 0),
            modes,
        }
    }

    /// Feeds the next output to the screen. Returns false once the program has closed the terminal.
    pub fn read(&mut self) -> bool {
        match self.output.recv_timeout(TIMEOUT) {
            Err(RecvTimeoutError::Timeout) => {
                panic!("it hangs at:\n{}", self.parser.screen().contents())
            }
            bytes => bytes.map(|bytes| self.parser.process(&bytes)).is_ok(),
        }
    }

    pub fn press(&mut self, keys: &str, until: &str) {
        self.keyboard
            .write_all(keys.as_bytes())
            .expect("the keys are sent");
        let began = Instant::now();
        while !self.parser.screen().contents().contains(until) {
            // A running program keeps redrawing, so the timeout in `read` alone would never fire.
            assert!(
                began.elapsed() < TIMEOUT,
                "no `{until}` on:\n{}",
                self.parser.screen().contents()
            );
            assert!(
                self.read(),
                "it ended with {:?}, without `{until}`:\n{}",
                self.child.wait(),
                self.parser.screen().contents()
            );
        }
    }

    pub fn resize(&mut self, columns: u16, rows: u16) {
        self.parser
            .screen_mut()
            .set_size(cells(rows), cells(columns));
        self.master
            .resize(size(columns, rows))
            .expect("the terminal can be resized");
    }

    pub fn has_colour(&self) -> bool {
        let mut cells = (0..24).flat_map(|row| {
            (0..80).filter_map(move |column| self.parser.screen().cell(row, column))
        });
        cells.any(|cell| cell.fgcolor() != vt100::Color::Default)
    }

    /// Waits for the program to exit, and checks that it has restored the terminal.
    pub fn finish(&mut self) -> ExitStatus {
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
