//! The ClusterSummary table: a row for each feature of each summary.

use std::time::{Duration, Instant};

use fleet_twin_explain::{Health, Scene, Subject};
use fleet_twin_model::Time;
use fleet_twin_model::api::Feature;
use fleet_twin_model::event::ClusterId;
use fleet_twin_timeline::feed::Position;
use fleet_twin_timeline::stage::Stage;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Span;

use super::rows::{self, Column, Entry, Order, Row, TransitionPart};
use crate::cursor::{Cursor, Move};
use crate::filter::Filter;
use crate::player::Player;
use crate::theme::{self, ACCENT, FAINT, PLAIN, STRONG, span};

/// While the clock runs, the rows are rebuilt only after this many times as long as the last build took.
const REBUILD_BACKOFF: u32 = 20;

#[derive(Default)]
pub(crate) struct Summaries {
    pub filter: Filter,
    pub order: Order,
    rows: Vec<Row>,
    cursor: Cursor,
    last_build: Option<LastBuild>,
}

/// The inputs from which the rows were last built, when that was, and how long it took.
struct LastBuild {
    filter: Filter,
    order: Order,
    changed: Position,
    at: Instant,
    took: Duration,
}

impl Summaries {
    pub(super) fn refresh(&mut self, scene: &Scene, clusters: &[ClusterId], is_moving: bool) {
        let same_query = self.last_build.as_ref().filter(|last_build| {
            last_build.filter == self.filter && last_build.order == self.order
        });
        let mut followed = None;
        if let Some(last_build) = same_query {
            let is_recent =
                is_moving && last_build.at.elapsed() < last_build.took * REBUILD_BACKOFF;
            if last_build.changed == scene.summaries_changed || is_recent {
                return;
            }
            // A selection at the top stays there. Any other follows its row.
            if self.cursor.index > 0 {
                followed = self.rows.get(self.cursor.index).cloned();
            }
        }
        let at = Instant::now();
        self.rows = rows::build(scene, clusters, &self.filter, self.order);
        self.cursor.index = followed.map_or(0, |old| {
            let is_same = |row: &Row| {
                row.cluster == old.cluster
                    && row.profile == old.profile
                    && row.feature == old.feature
            };
            let nearest = self.cursor.index.min(self.rows.len().saturating_sub(1));
            self.rows.iter().position(is_same).unwrap_or(nearest)
        });
        self.last_build = Some(LastBuild {
            filter: self.filter.clone(),
            order: self.order,
            changed: scene.summaries_changed,
            at,
            took: at.elapsed(),
        });
    }

    pub(super) fn move_selection(&mut self, to: Move) {
        self.cursor.move_selection(to, self.rows.len());
    }

    pub(super) fn selection(&self) -> Option<(ClusterId, Subject)> {
        self.rows
            .get(self.cursor.index)
            .map(|row| (row.cluster, Subject::Summary(row.profile.clone())))
    }

    pub(super) fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, player: &Player<'_>) {
        let scene = player.scene();
        let total = self.rows.len();
        let position = span(
            format!(" {}/{total} ", total.min(self.cursor.index + 1)),
            PLAIN,
        );
        let panel = theme::panel(format!("ClusterSummaries [{total}]{}", self.filter))
            .title_bottom(position.into_right_aligned_line());
        let inner = theme::draw_panel(frame, area, panel);
        let [table, detail] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(2)]).areas(inner);
        let window = self
            .cursor
            .window(self.rows.len(), table.height.saturating_sub(1));
        let header = Column::ALL.map(|column| heading(column, self.order));
        let rows = self.rows[window.clone()].iter().map(|row| {
            entry(scene, row).map_or_else(Vec::new, |entry| {
                cells(scene, entry, row.transition_part, player.clock)
            })
        });
        let lines = theme::columns(
            [header.into()].into_iter().chain(rows).collect(),
            table.width,
        );
        let selected = self
            .rows
            .get(self.cursor.index)
            .and_then(|row| entry(scene, row));
        // The first line holds the headings.
        let selected_line = selected
            .is_some()
            .then(|| self.cursor.index - window.start + 1);
        theme::draw_lines(frame, table, lines, selected_line);
        let text = match selected {
            Some(entry) => message(scene, entry),
            None if self.filter.is_empty() => "No summary yet.",
            None => "No summary matches.",
        };
        if !text.is_empty() {
            theme::draw_lines(
                frame,
                detail,
                theme::wrapped(span("› ", FAINT), text, PLAIN, detail.width),
                None,
            );
        }
    }
}

/// A column's heading, with an arrow if the table is sorted by it.
fn heading(column: Column, order: Order) -> Span<'static> {
    // The cells of the first column begin with the bracket of a transition.
    let indent = if column == Column::Profile { "  " } else { "" };
    let name = format!("{indent}{column:?}").to_uppercase();
    if column != order.column {
        return span(name, STRONG);
    }
    let arrow = if order.is_reversed { "↓" } else { "↑" };
    span(name + arrow, ACCENT)
}

fn entry<'a>(scene: &'a Scene, row: &'a Row) -> Option<Entry<'a>> {
    let cluster = scene.fleet.cluster(row.cluster)?;
    Some(Entry {
        cluster,
        profile: &row.profile,
        summary: cluster.summary(&row.profile),
        feature: row.feature,
    })
}

fn is_held(scene: &Scene, entry: Entry<'_>) -> bool {
    match entry.summary {
        Some(summary) => entry.stage() == Stage::Done && scene.is_held(entry.cluster, summary),
        None => scene.progress(entry.profile).held > 0,
    }
}

fn message<'a>(scene: &Scene, entry: Entry<'a>) -> &'a str {
    match entry.message() {
        "" if is_held(scene, entry) => "waits for a maxUpdate slot",
        "" if entry.summary.is_some_and(|summary| summary.is_deleting) => "marked for deletion",
        message => message,
    }
}

/// A cell for each [`Column`]. A version in brackets is one that the profile asks for and does not manage.
pub(super) fn cells(
    scene: &Scene,
    entry: Entry<'_>,
    transition_part: TransitionPart,
    clock: Time,
) -> Vec<Span<'static>> {
    let (glyph, _, style) = if is_held(scene, entry) {
        theme::health(Health::Held)
    } else {
        theme::stage(entry.stage())
    };
    let bracket = match transition_part {
        TransitionPart::None => "  ",
        TransitionPart::Opens => "┌ ",
        TransitionPart::Continues => "│ ",
        TransitionPart::Closes => "└▸",
    };
    let may_have_charts = entry.feature.is_none_or(|feature| feature == Feature::Helm);
    let wanted = if may_have_charts {
        scene.wanted_versions(entry.profile)
    } else {
        Vec::new()
    };
    let version = match entry.versions().collect::<Vec<_>>().join(",") {
        managed if !managed.is_empty() => span(managed, PLAIN),
        _ if wanted.is_empty() => span("-", FAINT),
        _ => span(format!("({})", wanted.join(",")), FAINT),
    };
    let age = entry
        .summary
        .map(|summary| theme::age(clock - scene.stage_since(entry.cluster, summary)));
    vec![
        span(
            format!("{bracket}{}", entry.profile),
            if transition_part == TransitionPart::None {
                PLAIN
            } else {
                STRONG
            },
        ),
        span(entry.cluster.short_name(), PLAIN),
        span(entry.feature_name(), PLAIN),
        span(format!("{glyph} {}", entry.status()), style),
        version,
        span(age.as_deref().unwrap_or("-"), PLAIN),
        span(
            message(scene, entry),
            if entry.stage() == Stage::Failed {
                style
            } else {
                FAINT
            },
        ),
    ]
}
