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

use super::rows::{self, Column, Entry, Link, Order, Row};
use crate::cursor::{Cursor, Move};
use crate::filter::Filter;
use crate::look::{self, ACCENT, FAINT, PLAIN, STRONG, span};
use crate::player::Player;

/// While the clock runs, listing the rows anew takes at most one part in so many of the time.
const LISTING_SHARE: u32 = 20;

#[derive(Default)]
pub(crate) struct Summaries {
    pub filter: Filter,
    pub order: Order,
    rows: Vec<Row>,
    cursor: Cursor,
    listing: Option<Listing>,
}

/// What the rows were listed from, when, and at what cost.
struct Listing {
    question: (Filter, Order),
    changed: Position,
    at: Instant,
    took: Duration,
}

impl Summaries {
    pub(super) fn refresh(&mut self, scene: &Scene, clusters: &[ClusterId], is_moving: bool) {
        let question = (self.filter.clone(), self.order);
        let same = self
            .listing
            .as_ref()
            .filter(|listing| listing.question == question);
        let is_recent =
            |listing: &Listing| is_moving && listing.at.elapsed() < listing.took * LISTING_SHARE;
        if same
            .is_some_and(|listing| listing.changed == scene.summaries_changed || is_recent(listing))
        {
            return;
        }
        // A selection at the top stays there. Any other follows its row.
        let followed = self
            .rows
            .get(self.cursor.index)
            .filter(|_| self.cursor.index > 0 && same.is_some())
            .cloned();
        let at = Instant::now();
        self.rows = rows::build(scene, clusters, &self.filter, self.order);
        self.cursor.index = followed.map_or(0, |old| {
            let is_it = |row: &Row| {
                (row.cluster, &row.profile, row.feature) == (old.cluster, &old.profile, old.feature)
            };
            self.rows
                .iter()
                .position(is_it)
                .unwrap_or(self.cursor.index.min(self.rows.len().saturating_sub(1)))
        });
        self.listing = Some(Listing {
            question,
            changed: scene.summaries_changed,
            at,
            took: at.elapsed(),
        });
    }

    pub(super) fn go(&mut self, to: Move) {
        self.cursor.go(to, self.rows.len());
    }

    pub(super) fn selection(&self) -> Option<(ClusterId, Subject)> {
        self.rows
            .get(self.cursor.index)
            .map(|row| (row.cluster, Subject::Summary(row.profile.clone())))
    }

    pub(super) fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, player: &Player<'_>) {
        let scene = player.scene();
        let place = span(
            format!(
                " {}/{} ",
                self.rows.len().min(self.cursor.index + 1),
                self.rows.len()
            ),
            PLAIN,
        );
        let panel = look::panel(format!(
            "ClusterSummaries [{}]{}",
            self.rows.len(),
            self.filter
        ));
        let inner = look::open(
            frame,
            area,
            panel.title_bottom(place.into_right_aligned_line()),
        );
        let [table, detail] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(2)]).areas(inner);
        let window = self
            .cursor
            .window(self.rows.len(), table.height.saturating_sub(1));
        let header = Column::ALL.map(|column| {
            let name = format!(
                "{}{column:?}",
                if column == Column::Profile { "  " } else { "" }
            )
            .to_uppercase();
            match self.order {
                Order { column: sorted, .. } if sorted != column => span(name, STRONG),
                Order { is_reversed, .. } => {
                    span(name + if is_reversed { "↓" } else { "↑" }, ACCENT)
                }
            }
        });
        let rows = self.rows[window.clone()].iter().map(|row| {
            entry(scene, row).map_or_else(Vec::new, |entry| {
                cells(scene, entry, row.link, player.clock)
            })
        });
        let lines = look::columns(
            [header.into()].into_iter().chain(rows).collect(),
            table.width,
        );
        let selected = self
            .rows
            .get(self.cursor.index)
            .and_then(|row| entry(scene, row));
        look::list(
            frame,
            table,
            lines,
            selected.map(|_| self.cursor.index - window.start + 1),
        );
        let text = match selected {
            Some(entry) => message(scene, entry),
            None if self.filter.is_empty() => "No summary yet.",
            None => "No summary matches.",
        };
        if !text.is_empty() {
            look::list(
                frame,
                detail,
                look::wrapped(span("› ", FAINT), text, PLAIN, detail.width),
                None,
            );
        }
    }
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
        "" if entry.summary.is_some_and(|summary| summary.leaving) => "marked for deletion",
        message => message,
    }
}

/// One for each [`Column`]. A version in brackets is one that the profile asks for and does not manage.
pub(super) fn cells(
    scene: &Scene,
    entry: Entry<'_>,
    link: Link,
    clock: Time,
) -> Vec<Span<'static>> {
    let (glyph, _, style) = if is_held(scene, entry) {
        look::health(Health::Held)
    } else {
        look::stage(entry.stage())
    };
    let bracket = match link {
        Link::None => "  ",
        Link::Opens => "┌ ",
        Link::Continues => "│ ",
        Link::Closes => "└▸",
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
        .map(|summary| look::age(clock - scene.staged(entry.cluster, summary)));
    vec![
        span(
            format!("{bracket}{}", entry.profile),
            if link == Link::None { PLAIN } else { STRONG },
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
