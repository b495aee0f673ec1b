//! The interface as a state machine: keys and time go in, and frames come out.

mod actions;

use std::time::Duration;

use crossterm::event::KeyEvent;
use fleet_twin_model::Diagnostic;
use fleet_twin_timeline::feed::Feed;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Color;
use ratatui::text::Line;
use ratatui::widgets::{Paragraph, Wrap};

use crate::player::{Player, StopReason};
use crate::prompt::{Prompt, PromptKind, PromptStatus};
use crate::theme::{self, PLAIN};
use crate::views::Views;
use crate::{chrome, keys};

/// The time between frames while the clock runs.
const FRAME_PERIOD: Duration = Duration::from_millis(50);
/// How long a notice hides the hints while the clock runs.
const NOTICE_PERIOD: Duration = Duration::from_secs(4);
const MIN_WIDTH: u16 = 40;
const MIN_HEIGHT: u16 = 12;

/// How the interface starts.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Whether to start with the clock stopped at time 0.
    pub paused: bool,
    /// Whether to draw without any colour.
    pub monochrome: bool,
}

/// A message that replaces the hints in the bottom line, at most until the next key.
struct Notice {
    text: String,
    is_error: bool,
    shown_for: Duration,
}

/// The whole interface, apart from the terminal.
pub struct App<'f> {
    player: Player<'f>,
    views: Views,
    prompt: Option<Prompt>,
    history: Vec<String>,
    notice: Option<Notice>,
    monochrome: bool,
    has_quit: bool,
}

impl<'f> App<'f> {
    /// An interface at the start of `feed`.
    pub fn new(feed: &'f mut dyn Feed, options: Options) -> Result<Self, Diagnostic> {
        Ok(Self {
            player: Player::new(feed, !options.paused)?,
            views: Views::default(),
            prompt: None,
            history: Vec::new(),
            notice: None,
            monochrome: options.monochrome,
            has_quit: false,
        })
    }

    /// How long to wait for a key before the next [`tick`](Self::tick), or `None` if nothing happens without
    /// one.
    pub fn input_timeout(&self) -> Option<Duration> {
        let is_running =
            self.player.is_live() || (self.player.is_playing && !self.is_typing_command());
        if self.player.request.is_some()
            || self.player.is_loading()
            || (is_running && self.player.is_behind)
        {
            return Some(Duration::ZERO);
        }
        if is_running {
            Some(FRAME_PERIOD)
        } else {
            self.views.has_work().then_some(Duration::ZERO)
        }
    }

    /// Lets real time pass, and does a slice of any long work.
    pub fn tick(&mut self, elapsed: Duration) {
        let elapsed = if self.is_typing_command() {
            Duration::ZERO
        } else {
            elapsed
        };
        if let Some(notice) = &mut self.notice {
            notice.shown_for += elapsed;
            if !notice.is_error && notice.shown_for > NOTICE_PERIOD {
                self.notice = None;
            }
        }
        self.player
            .select(self.views.selection().map(|(cluster, _)| cluster));
        match self.player.tick(elapsed) {
            Some(StopReason::End) if self.player.info.is_recorded => {
                self.show_notice("The trace ends here. < rewinds, q quits.")
            }
            Some(StopReason::End) if self.player.steering().is_err() => {
                self.show_notice("The run has ended. < rewinds, q quits with the report.")
            }
            Some(StopReason::End) => self.show_notice(
                "The run has ended. < rewinds, : carries on, q quits with the report.",
            ),
            Some(StopReason::NoFailure) => self.show_notice("There is no further failure."),
            Some(StopReason::Failure(failure)) => self.show_failure(failure),
            Some(StopReason::Broken(problem)) => self.show_error(&problem),
            None => {}
        }
    }

    /// Handles a key press.
    pub fn press(&mut self, key: KeyEvent) {
        self.notice = None;
        self.views.refresh(&mut self.player);
        match (self.prompt.take(), keys::action(key)) {
            (Some(prompt), _) => self.type_into(prompt, key),
            (None, Some(action)) => self.run_action(action),
            (None, None) => {}
        }
        // A key that follows at once must find the clock where this one has sent it.
        if self.player.request.is_some() {
            self.tick(Duration::ZERO);
        }
    }

    /// Draws the screen.
    pub fn draw(&mut self, frame: &mut Frame<'_>) {
        let area = frame.area();
        if area.width < MIN_WIDTH || area.height < MIN_HEIGHT {
            let text = format!("The terminal is too small: {MIN_WIDTH}x{MIN_HEIGHT} is the least.");
            return frame.render_widget(Paragraph::new(text).wrap(Wrap { trim: true }), area);
        }
        self.views.refresh(&mut self.player);
        let footer = self.footer_lines(area.width);
        let heights = [
            Constraint::Length(1),
            Constraint::Length(1),
            Constraint::Fill(1),
            Constraint::Length(footer.len() as u16),
        ];
        let [tabs, clock, body, bottom] = Layout::vertical(heights).areas(area);
        chrome::tabs(frame, tabs, self.views.shown, &self.player);
        chrome::clock(frame, clock, &self.player);
        self.views.draw(frame, body, &mut self.player);
        match &self.prompt {
            Some(prompt) => chrome::prompt(frame, bottom, prompt),
            None => theme::draw_lines(frame, bottom, footer, None),
        }
        if self.monochrome {
            frame
                .buffer_mut()
                .set_style(area, PLAIN.fg(Color::Reset).bg(Color::Reset));
        }
    }

    /// The notice, or else the feed's error, or else the hints. An open prompt is drawn in place of the hints.
    fn footer_lines(&self, width: u16) -> Vec<Line<'static>> {
        if self.prompt.is_none() {
            if let Some(notice) = &self.notice {
                return chrome::notice(&notice.text, notice.is_error, width);
            }
            if let Some(reason) = self.player.stale_reason() {
                return chrome::notice(reason, true, width);
            }
        }
        vec![chrome::hints(self.views.hints(), width)]
    }

    pub(crate) fn has_quit(&self) -> bool {
        self.has_quit
    }

    /// Fails if a replayed trace was broken. An error that stopped a run is in the run's report instead.
    pub(crate) fn finish(self) -> Result<(), Diagnostic> {
        match self.player.problem {
            Some(problem) if self.player.info.is_recorded => Err(problem),
            _ => Ok(()),
        }
    }

    /// The clock waits while a command is typed.
    fn is_typing_command(&self) -> bool {
        self.prompt
            .as_ref()
            .is_some_and(|prompt| prompt.kind == PromptKind::Command)
    }

    fn type_into(&mut self, mut prompt: Prompt, key: KeyEvent) {
        let status = prompt.press(key, &self.history, &self.player.scene().fleet);
        let line = if matches!(status, PromptStatus::Cancelled) {
            ""
        } else {
            prompt.input.value().trim()
        };
        let outcome = match (prompt.kind, &status) {
            (PromptKind::Filter, _) => self
                .views
                .filter()
                .map_or(Ok(()), |filter| filter.set(line))
                .map_err(Diagnostic::new),
            (PromptKind::Command, PromptStatus::Entered) if !line.is_empty() => {
                self.history.retain(|earlier| earlier != line);
                self.history.push(line.into());
                self.run_command(line)
            }
            (PromptKind::Command, _) => Ok(()),
        };
        match (status, outcome) {
            (PromptStatus::Editing, _) => self.prompt = Some(prompt),
            (_, Err(problem)) => self.show_error(&problem),
            (_, Ok(())) => {}
        }
    }

    fn show_notice(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice {
            text: text.into(),
            is_error: false,
            shown_for: Duration::ZERO,
        });
    }

    fn show_error(&mut self, problem: &Diagnostic) {
        let help = problem
            .help
            .as_ref()
            .map(|help| format!("; {help}"))
            .unwrap_or_default();
        self.notice = Some(Notice {
            text: format!("{problem}{help}"),
            is_error: true,
            shown_for: Duration::ZERO,
        });
    }
}
