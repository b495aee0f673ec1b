//! A window on the events up to the playhead. It reads back through the spool a slice at a time.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use fleet_twin_explain::Scene;
use fleet_twin_model::event::{Change, ClusterId, Event};
use fleet_twin_model::{Name, Time};
use fleet_twin_timeline::feed::Position;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;

use crate::cursor::{Cursor, Move};
use crate::filter::Filter;
use crate::playback::{describe_event, is_failure};
use crate::player::{Player, spool_error};
use crate::theme::{self, ACCENT, BAD, BUSY, FAINT, GOOD, PLAIN, STRONG, span};

/// How many events one frame reads back. Those of other clusters are skipped unread, which is faster.
const EVENTS_PER_FRAME: usize = 1024;
const EVENTS_PER_FRAME_FOR_ONE_CLUSTER: usize = 32 * EVENTS_PER_FRAME;
/// How many entries are kept above the selection, ready to be scrolled to.
const READ_AHEAD: usize = 200;
const MAX_ENTRIES: usize = 20_000;
/// How many characters one key scrolls sideways.
const SCROLL_COLUMNS: usize = 20;

/// The events that a log shows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Scope {
    #[default]
    Everything,
    /// All events but the routine changes of pods and of the network.
    Headlines,
    /// The pods of one cluster, as `kubectl get pods -w` prints them.
    Pods(ClusterId),
}

pub(super) struct Entry {
    position: Position,
    pub t: Time,
    pub cluster: Option<ClusterId>,
    /// The cluster's name, or the pod's.
    subject: Name,
    text: String,
    style: Style,
}

#[derive(Default)]
pub(super) struct Log {
    pub filter: Filter,
    /// The filter and the scope with which the entries were read.
    read_filter: Filter,
    scope: Scope,
    entries: VecDeque<Entry>,
    /// The events that have been looked at.
    covered: Range<Position>,
    /// The position of the selected entry, or `None` while the log follows the newest one.
    selected: Option<Position>,
    cursor: Cursor,
    /// How many characters of each text are scrolled out to the left.
    scrolled_columns: usize,
    error: Option<String>,
}

impl Log {
    pub fn refresh(&mut self, player: &mut Player<'_>, scope: Scope) {
        self.error = self
            .catch_up(player, scope)
            .err()
            .map(|error| spool_error(error).cause);
    }

    pub fn move_selection(&mut self, to: Move) {
        let longest = self
            .entries
            .iter()
            .map(|entry| entry.text.len())
            .max()
            .unwrap_or(0);
        self.scrolled_columns = match to {
            Move::Left => self.scrolled_columns.saturating_sub(SCROLL_COLUMNS),
            Move::Right if self.scrolled_columns + SCROLL_COLUMNS < longest => {
                self.scrolled_columns + SCROLL_COLUMNS
            }
            _ => self.scrolled_columns,
        };
        self.cursor.index = self.index();
        self.cursor.move_selection(to, self.entries.len());
        let is_last = self.cursor.index + 1 >= self.entries.len();
        self.selected = if is_last {
            None
        } else {
            Some(self.entries[self.cursor.index].position)
        };
    }

    pub fn selection(&self) -> Option<&Entry> {
        self.entries.get(self.index())
    }

    /// Returns true while the log is still reading older events.
    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, title: &str) -> bool {
        let is_searching = self.wants_more();
        let is_main = self.scope == Scope::Everything;
        let mut panel = theme::panel(format!("{title}{}", self.filter));
        if is_main {
            let state = if self.selected.is_some() {
                " G follows "
            } else {
                " following "
            };
            panel = panel.title_bottom(span(state, PLAIN).into_right_aligned_line());
        }
        let inner = theme::draw_panel(frame, area, panel);
        self.cursor.index = self.index();
        let window = self.cursor.window(self.entries.len(), inner.height);
        let rows = self.entries.range(window.clone()).map(|entry| {
            vec![
                span(format!("{:>7}", entry.t), FAINT),
                span(&*entry.subject, PLAIN),
                span(
                    entry
                        .text
                        .chars()
                        .skip(self.scrolled_columns)
                        .collect::<String>(),
                    entry.style,
                ),
            ]
        });
        let room = if matches!(self.scope, Scope::Pods(_)) {
            inner.width.saturating_sub(16)
        } else {
            44
        };
        let mut lines = theme::columns(rows.collect(), room);
        let selected = (is_main && !lines.is_empty()).then(|| self.cursor.index - window.start);
        match &self.error {
            Some(error) => lines = theme::wrapped(span("✗ ", BAD), error, BAD, inner.width),
            None if lines.is_empty() => {
                let text = if is_searching {
                    "Searching…"
                } else {
                    "No event."
                };
                lines.push(span(text, FAINT).into());
            }
            None => {}
        }
        theme::draw_lines(frame, inner, lines, selected);
        is_searching
    }

    fn index(&self) -> usize {
        let last = self.entries.len().saturating_sub(1);
        let find = |position| {
            self.entries
                .partition_point(|entry| entry.position < position)
        };
        self.selected.map_or(last, find).min(last)
    }

    fn wants_more(&self) -> bool {
        self.covered.start > 0 && self.index() < READ_AHEAD && self.error.is_none()
    }

    fn catch_up(&mut self, player: &mut Player<'_>, scope: Scope) -> io::Result<()> {
        let end = player.scene().position;
        let slice = if matches!(scope, Scope::Pods(_)) {
            EVENTS_PER_FRAME_FOR_ONE_CLUSTER
        } else {
            EVENTS_PER_FRAME
        };
        let is_left_behind = end > self.covered.end + 2 * slice && self.selected.is_none();
        let is_new_query = self.filter != self.read_filter || scope != self.scope;
        if is_new_query || end < self.covered.start || is_left_behind {
            self.read_filter = self.filter.clone();
            self.scope = scope;
            self.covered = end..end;
            self.selected = None;
            self.entries.clear();
        }
        self.entries
            .truncate(self.entries.partition_point(|entry| entry.position < end));
        // Somebody who is reading further up keeps their place, and the newest entries wait.
        if self.selected.is_none() || self.entries.len() - self.index() < READ_AHEAD {
            let newer = self.covered.end..end.min(self.covered.end + 2 * slice);
            self.covered.end = newer.end;
            self.entries.extend(self.read(player, newer)?);
        }
        self.covered.end = self.covered.end.min(end);
        if self.wants_more() {
            let older = self.covered.start.saturating_sub(slice)..self.covered.start;
            self.covered.start = older.start;
            for entry in self.read(player, older)?.into_iter().rev() {
                self.entries.push_front(entry);
            }
        }
        self.trim();
        Ok(())
    }

    /// Drops the entries that are furthest from the selection.
    fn trim(&mut self) {
        while self.entries.len() > MAX_ENTRIES {
            if self.index() > MAX_ENTRIES / 2 {
                self.covered.start = self
                    .entries
                    .pop_front()
                    .map_or(0, |entry| entry.position + 1);
            } else {
                self.covered.end = self.entries.pop_back().map_or(0, |entry| entry.position);
            }
        }
    }

    fn read(&self, player: &mut Player<'_>, range: Range<Position>) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        if range.is_empty() {
            return Ok(entries);
        }
        let only_cluster = match self.scope {
            Scope::Pods(id) => Some(id),
            Scope::Everything | Scope::Headlines => None,
        };
        let steps = &player.info.steps;
        let mut buffer = String::new();
        let visit = |position, event: &Event, scene: &Scene| {
            if !passes_filter(&self.read_filter, event, scene) {
                return;
            }
            let Some(entry) = entry(position, event, self.scope, steps) else {
                return;
            };
            let write = |text: &mut String| text.extend([&entry.subject, " ", &*entry.text]);
            if self.read_filter.matches_text(&mut buffer, write) {
                entries.push(entry);
            }
        };
        player.recording.read(range, only_cluster, visit)?;
        Ok(entries)
    }
}

fn passes_filter(filter: &Filter, event: &Event, scene: &Scene) -> bool {
    let cluster = event
        .cluster
        .as_ref()
        .and_then(|cluster| scene.fleet.cluster(cluster.id));
    (!filter.is_failing_only || is_failure(&event.change))
        && cluster.map_or(!filter.has_selector(), |cluster| {
            filter.matches_labels(&cluster.labels)
        })
}

fn entry(position: Position, event: &Event, scope: Scope, steps: &[String]) -> Option<Entry> {
    let is_failing = is_failure(&event.change);
    let name = event
        .cluster
        .as_ref()
        .and_then(|cluster| cluster.name.rsplit('/').next())
        .unwrap_or("-");
    let (subject, text, style) = match (scope, &event.change) {
        (Scope::Pods(_), Change::Pod(pod)) => {
            let text = format!("{}/1  {}", u8::from(pod.ready), pod.status);
            (
                pod.name.to_string().into(),
                text,
                if pod.ready { GOOD } else { BUSY },
            )
        }
        (Scope::Pods(_), _) => return None,
        (Scope::Headlines, Change::Pod(_) | Change::Network { .. }) if !is_failing => return None,
        (_, change) => {
            let style = match change {
                Change::StepStarted { .. } | Change::Settled { .. } | Change::Note { .. } => ACCENT,
                Change::Helm { .. } | Change::Object { .. } => STRONG,
                Change::Pod(_) => FAINT,
                _ => PLAIN,
            };
            let marker = if is_failing { "✗ " } else { "" };
            let text = format!("{marker}{}", describe_event(change, steps)?);
            (name.into(), text, style)
        }
    };
    let cluster = event.cluster.as_ref().map(|cluster| cluster.id);
    Some(Entry {
        position,
        t: event.t,
        cluster,
        subject,
        text,
        style: if is_failing { BAD } else { style },
    })
}
