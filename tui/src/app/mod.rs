//! The interface as a state machine: keys and time go in, and frames come out.

mod actions;

use std::time::Duration;

use crossterm::event::KeyEvent;
use fleet_twin_model::Diagnostic;
use fleet_twin_timeline::feed::Feed;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Color, Style};
use ratatui::widgets::{Paragraph, Wrap};

use crate::look::{self, BAD, PLAIN};
use crate::player::{Player, Stop};
use crate::prompt::{Prompt, Purpose, Typing};
use crate::views::Views;
use crate::{chrome, keys};

/// Between frames while the clock runs.
const FRAME_PERIOD: Duration = Duration::from_millis(50);
/// How long a notice hides the hints while the clock runs.
const NOTICE_PERIOD: Duration = Duration::from_secs(4);
/// In columns and rows.
const SMALLEST: (u16, u16) = (40, 12);

/// How the interface starts.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// With the clock stopped at time 0.
    pub paused: bool,
    /// Without any colour.
    pub monochrome: bool,
}

/// The whole interface, apart from the terminal.
pub struct App<'f> {
    player: Player<'f>,
    views: Views,
    prompt: Option<Prompt>,
    history: Vec<String>,
    /// What the bottom line says until the next key, and for how long it has.
    notice: Option<(String, Style, Duration)>,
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

    /// How long to wait for a key before the next [`tick`](Self::tick). None when nothing happens without one.
    pub fn patience(&self) -> Option<Duration> {
        let is_running = self.player.is_live() || (self.player.is_playing && !self.is_commanding());
        if self.player.errand.is_some()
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
        let elapsed = if self.is_commanding() {
            Duration::ZERO
        } else {
            elapsed
        };
        self.notice.take_if(|(_, style, shown)| {
            *shown += elapsed;
            *shown > NOTICE_PERIOD && *style != BAD
        });
        self.player
            .select(self.views.selection().map(|(cluster, _)| cluster));
        match self.player.tick(elapsed) {
            Some(Stop::End) if self.player.info.is_recorded => {
                self.tell("The trace ends here. < rewinds, q quits.")
            }
            Some(Stop::End) if self.player.steering().is_err() => {
                self.tell("The run has ended. < rewinds, q quits with the report.")
            }
            Some(Stop::End) => {
                self.tell("The run has ended. < rewinds, : carries on, q quits with the report.")
            }
            Some(Stop::NoFailure) => self.tell("There is no further failure."),
            Some(Stop::Failure(failure)) => self.point_at(failure),
            Some(Stop::Broken(problem)) => self.refuse(&problem),
            None => {}
        }
    }

    /// Takes a key.
    pub fn press(&mut self, key: KeyEvent) {
        self.notice = None;
        self.views.refresh(&mut self.player);
        match (self.prompt.take(), keys::action(key)) {
            (Some(prompt), _) => self.type_into(prompt, key),
            (None, Some(action)) => self.act(action),
            (None, None) => {}
        }
        // A key that follows at once must find the clock where this one has sent it.
        if self.player.errand.is_some() {
            self.tick(Duration::ZERO);
        }
    }

    /// Draws the screen.
    pub fn draw(&mut self, frame: &mut Frame<'_>) {
        let area = frame.area();
        if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
            let text = format!(
                "The terminal is too small: {}x{} is the least.",
                SMALLEST.0, SMALLEST.1
            );
            return frame.render_widget(Paragraph::new(text).wrap(Wrap { trim: true }), area);
        }
        self.views.refresh(&mut self.player);
        let foot = match &self.notice {
            Some((text, style, _)) if self.prompt.is_none() => {
                chrome::notice(text, *style, area.width)
            }
            _ => match self.player.trouble().filter(|_| self.prompt.is_none()) {
                Some(trouble) => chrome::notice(trouble, BAD, area.width),
                None => vec![chrome::hints(self.views.hints(), area.width)],
            },
        };
        let heights = [
            Constraint::Length(1),
            Constraint::Length(1),
            Constraint::Fill(1),
            Constraint::Length(foot.len() as u16),
        ];
        let [tabs, clock, body, bottom] = Layout::vertical(heights).areas(area);
        chrome::tabs(frame, tabs, self.views.shown, &self.player);
        chrome::clock(frame, clock, &self.player);
        self.views.draw(frame, body, &mut self.player);
        match &self.prompt {
            Some(prompt) => chrome::prompt(frame, bottom, prompt),
            None => look::list(frame, bottom, foot, None),
        }
        if self.monochrome {
            frame
                .buffer_mut()
                .set_style(area, PLAIN.fg(Color::Reset).bg(Color::Reset));
        }
    }

    pub(crate) fn has_quit(&self) -> bool {
        self.has_quit
    }

    /// Fails if a trace was broken. What stopped a run is in its report.
    pub(crate) fn finish(self) -> Result<(), Diagnostic> {
        self.player
            .problem
            .filter(|_| self.player.info.is_recorded)
            .map_or(Ok(()), Err)
    }

    /// The clock waits while a command is typed.
    fn is_commanding(&self) -> bool {
        self.prompt
            .as_ref()
            .is_some_and(|prompt| prompt.purpose == Purpose::Command)
    }

    fn type_into(&mut self, mut prompt: Prompt, key: KeyEvent) {
        let typing = prompt.press(key, &self.history, &self.player.scene().fleet);
        let line = if matches!(typing, Typing::Cancelled) {
            ""
        } else {
            prompt.input.value().trim()
        };
        let outcome = match (prompt.purpose, &typing) {
            (Purpose::Filter, _) => self
                .views
                .filter()
                .map_or(Ok(()), |filter| filter.set(line))
                .map_err(Diagnostic::new),
            (Purpose::Command, Typing::Entered) if !line.is_empty() => {
                self.history.retain(|earlier| earlier != line);
                self.history.push(line.into());
                self.obey(line)
            }
            (Purpose::Command, _) => Ok(()),
        };
        match (typing, outcome) {
            (Typing::GoesOn, _) => self.prompt = Some(prompt),
            (_, Err(problem)) => self.refuse(&problem),
            (_, Ok(())) => {}
        }
    }

    fn tell(&mut self, text: impl Into<String>) {
        self.notice = Some((text.into(), look::STRONG, Duration::ZERO));
    }

    fn refuse(&mut self, problem: &Diagnostic) {
        let help = problem
            .help
            .as_ref()
            .map(|help| format!("; {help}"))
            .unwrap_or_default();
        self.notice = Some((format!("{problem}{help}"), BAD, Duration::ZERO));
    }
}
