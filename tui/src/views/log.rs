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
use crate::look::{self, ACCENT, BAD, BUSY, FAINT, GOOD, PLAIN, STRONG, span};
use crate::playback::{is_bad_news, tell};
use crate::player::{Player, spool_problem};

/// How many events one frame reads back. Those of other clusters are skipped unread, which is faster.
const SLICE: usize = 1024;
const SLICE_FOR_ONE_CLUSTER: usize = 32 * SLICE;
/// How many entries are kept above the selection, ready to be scrolled to.
const READ_AHEAD: usize = 200;
const MAX_ENTRIES: usize = 20_000;
/// How many characters one key scrolls sideways.
const SHIFT: usize = 20;

/// Which events a log is of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Scope {
    #[default]
    Everything,
    /// All but the comings and goings of pods.
    Headlines,
    /// The pods of one cluster, as `kubectl get pods -w` prints them.
    Pods(ClusterId),
}

pub(super) struct Entry {
    position: Position,
    pub t: Time,
    pub cluster: Option<ClusterId>,
    /// The cluster's name, or the pod's.
    about: Name,
    text: String,
    style: Style,
}

#[derive(Default)]
pub(super) struct Log {
    pub filter: Filter,
    /// What the entries were read for.
    question: (Filter, Scope),
    entries: VecDeque<Entry>,
    /// The events that have been looked at.
    covered: Range<Position>,
    /// None while it follows the newest entry.
    selected: Option<Position>,
    cursor: Cursor,
    /// How many characters of each text are scrolled out to the left.
    shift: usize,
    error: Option<String>,
}

impl Log {
    pub fn refresh(&mut self, player: &mut Player<'_>, scope: Scope) {
        self.error = self
            .catch_up(player, scope)
            .err()
            .map(|error| spool_problem(error).cause);
    }

    pub fn go(&mut self, to: Move) {
        let longest = self
            .entries
            .iter()
            .map(|entry| entry.text.len())
            .max()
            .unwrap_or(0);
        self.shift = match to {
            Move::Left => self.shift.saturating_sub(SHIFT),
            Move::Right if self.shift + SHIFT < longest => self.shift + SHIFT,
            _ => self.shift,
        };
        self.cursor.index = self.index();
        self.cursor.go(to, self.entries.len());
        let is_last = self.cursor.index + 1 >= self.entries.len();
        self.selected = self
            .entries
            .get(self.cursor.index)
            .filter(|_| !is_last)
            .map(|entry| entry.position);
    }

    pub fn selection(&self) -> Option<&Entry> {
        self.entries.get(self.index())
    }

    /// True while it is still reading back.
    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, title: &str) -> bool {
        let (is_searching, is_main) = (self.wants_more(), self.question.1 == Scope::Everything);
        let mut panel = look::panel(format!("{title}{}", self.filter));
        if is_main {
            let state = if self.selected.is_some() {
                " G follows "
            } else {
                " following "
            };
            panel = panel.title_bottom(span(state, PLAIN).into_right_aligned_line());
        }
        let inner = look::open(frame, area, panel);
        self.cursor.index = self.index();
        let window = self.cursor.window(self.entries.len(), inner.height);
        let rows = self.entries.range(window.clone()).map(|entry| {
            vec![
                span(format!("{:>7}", entry.t), FAINT),
                span(&*entry.about, PLAIN),
                span(
                    entry.text.chars().skip(self.shift).collect::<String>(),
                    entry.style,
                ),
            ]
        });
        let room = if matches!(self.question.1, Scope::Pods(_)) {
            inner.width.saturating_sub(16)
        } else {
            44
        };
        let mut lines = look::columns(rows.collect(), room);
        let selected = (is_main && !lines.is_empty()).then(|| self.cursor.index - window.start);
        match &self.error {
            Some(error) => lines = look::wrapped(span("✗ ", BAD), error, BAD, inner.width),
            None if lines.is_empty() => lines.push(
                span(
                    if is_searching {
                        "Searching…"
                    } else {
                        "No event."
                    },
                    FAINT,
                )
                .into(),
            ),
            None => {}
        }
        look::list(frame, inner, lines, selected);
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
        let (end, question) = (player.scene().position, (self.filter.clone(), scope));
        let slice = if matches!(scope, Scope::Pods(_)) {
            SLICE_FOR_ONE_CLUSTER
        } else {
            SLICE
        };
        let is_left_behind = end > self.covered.end + 2 * slice && self.selected.is_none();
        if question != self.question || end < self.covered.start || is_left_behind {
            (self.question, self.covered, self.selected) = (question, end..end, None);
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
            self.read(player, older)?
                .into_iter()
                .rev()
                .for_each(|entry| self.entries.push_front(entry));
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
        let (mut entries, mut buffer) = (Vec::new(), String::new());
        let ((filter, scope), steps) = (&self.question, &player.info.steps);
        let only = if let Scope::Pods(id) = scope {
            Some(*id)
        } else {
            None
        };
        if !range.is_empty() {
            player
                .recording
                .read(range, only, |position, event, scene| {
                    let entry = admits(filter, event, scene)
                        .then(|| entry(position, event, *scope, steps))
                        .flatten();
                    entries.extend(entry.filter(|entry| {
                        filter.admits_text(&mut buffer, |text| {
                            text.extend([&entry.about, " ", &*entry.text])
                        })
                    }));
                })?;
        }
        Ok(entries)
    }
}

fn admits(filter: &Filter, event: &Event, scene: &Scene) -> bool {
    let cluster = event
        .cluster
        .as_ref()
        .and_then(|cluster| scene.fleet.cluster(cluster.id));
    (!filter.is_failing_only || is_bad_news(&event.change))
        && cluster.map_or(!filter.has_selector(), |cluster| {
            filter.admits_labels(&cluster.labels)
        })
}

fn entry(position: Position, event: &Event, scope: Scope, steps: &[String]) -> Option<Entry> {
    let is_bad = is_bad_news(&event.change);
    let name = event
        .cluster
        .as_ref()
        .and_then(|cluster| cluster.name.rsplit('/').next())
        .unwrap_or("-");
    let (about, text, style) = match (scope, &event.change) {
        (Scope::Pods(_), Change::Pod(pod)) => {
            let text = format!("{}/1  {}", u8::from(pod.ready), pod.status);
            (
                pod.name.to_string().into(),
                text,
                if pod.ready { GOOD } else { BUSY },
            )
        }
        (Scope::Pods(_), _) => return None,
        (Scope::Headlines, Change::Pod(_) | Change::Network { .. }) if !is_bad => return None,
        (_, change) => {
            let style = match change {
                Change::StepStarted { .. } | Change::Settled { .. } | Change::Note { .. } => ACCENT,
                Change::Helm { .. } | Change::Object { .. } => STRONG,
                Change::Pod(_) => FAINT,
                _ => PLAIN,
            };
            (
                name.into(),
                format!("{}{}", if is_bad { "✗ " } else { "" }, tell(change, steps)?),
                style,
            )
        }
    };
    let cluster = event.cluster.as_ref().map(|cluster| cluster.id);
    Some(Entry {
        position,
        t: event.t,
        cluster,
        about,
        text,
        style: if is_bad { BAD } else { style },
    })
}
