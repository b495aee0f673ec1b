//! The real terminal: taking it over, the event loop, and giving it back on exit, panic and signals.

use std::io::{self, IsTerminal, stdout};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyEventKind};
use fleet_twin_model::Diagnostic;
use fleet_twin_timeline::feed::Feed;
use ratatui::DefaultTerminal;

use crate::app::{App, Options};

/// After a stall, such as a suspended process, the clock does not leap further than this.
const MAX_TICK: Duration = Duration::from_millis(500);

static IS_TAKEN_OVER: AtomicBool = AtomicBool::new(false);
static IS_SIGNALLED: AtomicBool = AtomicBool::new(false);

/// Fails unless standard output is a terminal that can be drawn on.
pub fn require_terminal() -> Result<(), Diagnostic> {
    let cause = if !stdout().is_terminal() {
        "the TUI needs a terminal, and standard output is not one"
    } else if std::env::var_os("TERM").is_some_and(|term| term == "dumb") {
        "the TUI needs a terminal that can move its cursor, and TERM is dumb"
    } else {
        return Ok(());
    };
    Err(Diagnostic::new(cause)
        .help("run it in a terminal; `run` without --tui, `why` and `get` answer in plain text"))
}

/// Shows `feed` until the user quits.
pub fn watch(feed: &mut dyn Feed, options: Options) -> Result<(), Diagnostic> {
    require_terminal()?;
    let is_live = feed.wall_clock().is_some();
    let mut app = App::new(feed, options)?;
    let outcome = restore_on_signals(is_live).and_then(|()| {
        IS_TAKEN_OVER.store(true, Ordering::SeqCst);
        // This also installs the panic hook that restores the terminal.
        let terminal = ratatui::try_init()?;
        // Dropping it would print to a terminal that may have gone, which aborts the process.
        event_loop(&mut ManuallyDrop::new(terminal), &mut app)
    });
    restore_terminal();
    outcome.map_err(|error| Diagnostic::new(format!("the terminal cannot be used: {error}")))?;
    app.finish()
}

fn event_loop(terminal: &mut DefaultTerminal, app: &mut App<'_>) -> io::Result<()> {
    let mut last_tick = Instant::now();
    while !app.has_quit() && !IS_SIGNALLED.load(Ordering::SeqCst) {
        terminal.draw(|frame| app.draw(frame))?;
        let mut has_input = match app.input_timeout() {
            Some(timeout) => poll(timeout)?,
            None => await_input()?,
        };
        let was_idle = app.input_timeout().is_none();
        while has_input && !app.has_quit() {
            if let Event::Key(key) = event::read()?
                && key.kind != KeyEventKind::Release
            {
                app.press(key);
            }
            has_input = poll(Duration::ZERO)?;
        }
        let elapsed = last_tick.elapsed();
        last_tick = Instant::now();
        app.tick(if was_idle {
            Duration::ZERO
        } else {
            elapsed.min(MAX_TICK)
        });
    }
    Ok(())
}

/// Whether there is input. On a terminal that has hung up crossterm's poll never returns, so it gets a thread.
fn poll(timeout: Duration) -> io::Result<bool> {
    let (sender, answer) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(event::poll(timeout)))?;
    loop {
        match answer.recv_timeout(MAX_TICK) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Timeout) if stdout().is_terminal() => {}
            Err(_) => return Err(io::Error::other("it has hung up")),
        }
    }
}

/// Waits for input, and returns false if a signal comes first.
fn await_input() -> io::Result<bool> {
    while !IS_SIGNALLED.load(Ordering::SeqCst) {
        if poll(MAX_TICK)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn restore_terminal() {
    if IS_TAKEN_OVER.swap(false, Ordering::SeqCst) {
        // A terminal that has hung up cannot be restored, nor told so.
        ratatui::try_restore()
            .and_then(|()| crossterm::execute!(stdout(), crossterm::cursor::Show))
            .ok();
    }
}

/// The thread lives as long as the process, so that these signals end it after the TUI too.
/// With real clusters the first one only closes the TUI, so that the run can clean up after itself.
#[cfg(unix)]
fn restore_on_signals(is_live: bool) -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    let wait = move || {
        for signal in &mut signals {
            if is_live && !IS_SIGNALLED.swap(true, Ordering::SeqCst) {
                continue;
            }
            // The lock keeps a frame from being drawn on the restored screen.
            let _lock = IS_TAKEN_OVER
                .load(Ordering::SeqCst)
                .then(|| stdout().lock());
            restore_terminal();
            signal_hook::low_level::emulate_default_handler(signal).ok();
        }
    };
    std::thread::Builder::new()
        .name("signals".into())
        .spawn(wait)
        .map(drop)
}

#[cfg(not(unix))]
fn restore_on_signals(_: bool) -> io::Result<()> {
    Ok(())
}
