//! One cell for each cluster, showing the worst that is true of it. Cells are as large as there is room for.

use fleet_twin_explain::{Health, Scene};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::wording::label_list;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::cursor::{Cursor, Move};
use crate::filter::Filter;
use crate::look::{self, FAINT, PLAIN, SELECTED, STRONG, span};

/// The border, and the line about the selected cluster.
const FRAME_ROWS: u16 = 3;
const FRAME_COLUMNS: u16 = 4;
/// With more clusters than this, cells carry no names.
const MAX_NAMED: usize = 200;

#[derive(Default)]
pub(super) struct HeatMap {
    pub filter: Filter,
    pub selected: Option<ClusterId>,
    cells: Vec<ClusterId>,
    /// How many clusters there are of each [`Health`], whatever the filter.
    totals: [usize; Health::ALL.len()],
    /// Over rows of cells.
    cursor: Cursor,
    /// As last drawn.
    per_row: usize,
}

impl HeatMap {
    /// Unless `is_shown`, a selection that the filter leaves out stays.
    pub fn refresh(&mut self, scene: &Scene, clusters: &[ClusterId], is_shown: bool) {
        self.totals = Default::default();
        clusters
            .iter()
            .for_each(|id| self.totals[scene.health(*id) as usize] += 1);
        let (filter, mut buffer) = (&self.filter, String::new());
        let admits = |id: &ClusterId| {
            let health = scene.health(*id);
            (!filter.is_failing_only || health == Health::Failed)
                && (!filter.has_selector() || filter.admits_labels(&scene.fleet[*id].labels))
                && filter.admits_text(&mut buffer, |text| {
                    text.extend([&scene.fleet[*id].handle.name, " ", look::health(health).1])
                })
        };
        self.cells = clusters.iter().copied().filter(admits).collect();
        if self.selected.is_none() || (is_shown && self.index().is_none()) {
            self.selected = self.cells.first().copied();
        }
    }

    pub fn go(&mut self, to: Move) {
        let (index, per_row) = (self.index().unwrap_or(0), self.per_row.max(1));
        self.cursor.index = index / per_row;
        self.cursor.go(to, self.cells.len().div_ceil(per_row));
        let index = match to {
            Move::Left => index.saturating_sub(1),
            Move::Right => index + 1,
            Move::First => 0,
            Move::Last => self.cells.len(),
            _ => self.cursor.index * per_row + index % per_row,
        };
        self.selected = self
            .cells
            .get(index)
            .or(self.cells.last())
            .copied()
            .or(self.selected);
    }

    /// How many rows of `area` it would like.
    pub fn height(&self, scene: &Scene, area: Rect) -> u16 {
        let width = area.width.saturating_sub(FRAME_COLUMNS);
        let cell = self.cell_width(scene, width, area.height.saturating_sub(FRAME_ROWS));
        (self.rows(width, cell).max(1) + usize::from(FRAME_ROWS)).min(area.height.into()) as u16
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, scene: &Scene) {
        let all: usize = self.totals.iter().sum();
        let count = if self.filter.is_empty() {
            all.to_string()
        } else {
            format!("{}/{all}", self.cells.len())
        };
        let panel =
            look::panel(format!("Clusters [{count}]{}", self.filter)).title_bottom(self.legend());
        let inner = look::open(frame, area, panel);
        let height = inner.height.saturating_sub(1);
        let cell = self.cell_width(scene, inner.width, height);
        self.per_row = usize::from(inner.width / cell).max(1);
        self.cursor.index = self.index().unwrap_or(0) / self.per_row;
        let rows = self.rows(inner.width, cell);
        let window = self.cursor.window(rows, height);
        for (cells, y) in self
            .cells
            .chunks(self.per_row)
            .skip(window.start)
            .zip(inner.y..inner.y + height)
        {
            for (id, x) in cells.iter().zip((inner.x..).step_by(cell.into())) {
                let (glyph, _, style) = look::health(scene.health(*id));
                let style = if self.selected == Some(*id) {
                    style.patch(SELECTED)
                } else {
                    style
                };
                if cell > 2 {
                    let tile = span(format!("{glyph} {}", scene.fleet[*id].short_name()), style);
                    frame.buffer_mut().set_span(x, y, &tile, cell);
                } else {
                    frame.buffer_mut()[(x, y)]
                        .set_symbol(glyph)
                        .set_style(style);
                }
            }
        }
        if window.len() < rows {
            let place = format!(" rows {}-{} of {rows} ", window.start + 1, window.end);
            frame.render_widget(
                Line::from(span(place, PLAIN)).right_aligned(),
                Rect {
                    y: area.y,
                    height: 1,
                    ..inner
                },
            );
        }
        frame.render_widget(
            self.caption(scene),
            Rect {
                y: inner.y + height,
                height: 1,
                ..inner
            }
            .intersection(inner),
        );
    }

    fn index(&self) -> Option<usize> {
        self.cells.iter().position(|id| Some(*id) == self.selected)
    }

    fn rows(&self, width: u16, cell: u16) -> usize {
        self.cells.len().div_ceil(usize::from(width / cell).max(1))
    }

    fn cell_width(&self, scene: &Scene, width: u16, height: u16) -> u16 {
        let names = self.cells.iter().filter(|_| self.cells.len() <= MAX_NAMED);
        let longest = names
            .map(|id| scene.fleet[*id].short_name().len().min(63) as u16)
            .max();
        let mut choices = longest.map(|longest| longest + 4).into_iter().chain([2]);
        choices
            .find(|cell| *cell <= width && self.rows(width, *cell) <= height.into())
            .unwrap_or(1)
    }

    /// Worst first, so that a narrow screen cuts off the good news.
    fn legend(&self) -> Line<'static> {
        let present = Health::ALL
            .into_iter()
            .zip(self.totals)
            .rev()
            .filter(|(_, total)| *total > 0);
        let entries = present.map(|(health, total)| {
            let (glyph, word, style) = look::health(health);
            span(format!(" {glyph} {total} {word} "), style.not_dim())
        });
        entries.collect()
    }

    fn caption(&self, scene: &Scene) -> Line<'static> {
        let Some(cluster) = self.selected.and_then(|id| scene.fleet.cluster(id)) else {
            return span(
                if self.filter.is_empty() {
                    "No cluster yet."
                } else {
                    "No cluster matches."
                },
                FAINT,
            )
            .into();
        };
        let (_, word, style) = look::health(scene.health(cluster.handle.id));
        let states: Vec<String> = [word.into()]
            .into_iter()
            .chain(scene.conditions(cluster))
            .collect();
        Line::from(vec![
            span(format!("› {} ", cluster.handle.name), STRONG),
            span(format!("{}  ", states.join(", ")), style),
            span(label_list(&cluster.labels), FAINT),
        ])
    }
}
