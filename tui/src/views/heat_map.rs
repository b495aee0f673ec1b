//! The heat map has one cell for each cluster, which shows its worst state. Cells are as large as there is room
//! for.

use fleet_twin_explain::{Health, Scene};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::wording::label_list;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::cursor::{Cursor, Move};
use crate::filter::Filter;
use crate::theme::{self, FAINT, PLAIN, SELECTED, STRONG, span};

/// The rows that the border and the line about the selected cluster take.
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
    /// The selection among the rows of cells.
    cursor: Cursor,
    /// The number of cells in a row when the map was last drawn.
    per_row: usize,
}

impl HeatMap {
    /// Filters the clusters anew. While the map is not shown, a selected cluster that the filter leaves out
    /// stays selected.
    pub fn refresh(&mut self, scene: &Scene, clusters: &[ClusterId], is_shown: bool) {
        self.totals = Default::default();
        for id in clusters {
            self.totals[scene.health(*id) as usize] += 1;
        }
        let filter = &self.filter;
        let mut buffer = String::new();
        let passes_filter = |id: &ClusterId| {
            let health = scene.health(*id);
            (!filter.is_failing_only || health == Health::Failed)
                && (!filter.has_selector() || filter.matches_labels(&scene.fleet[*id].labels))
                && filter.matches_text(&mut buffer, |text| {
                    text.extend([&scene.fleet[*id].handle.name, " ", theme::health(health).1])
                })
        };
        self.cells = clusters.iter().copied().filter(passes_filter).collect();
        if self.selected.is_none() || (is_shown && self.index().is_none()) {
            self.selected = self.cells.first().copied();
        }
    }

    pub fn move_selection(&mut self, to: Move) {
        let index = self.index().unwrap_or(0);
        let per_row = self.per_row.max(1);
        self.cursor.index = index / per_row;
        self.cursor
            .move_selection(to, self.cells.len().div_ceil(per_row));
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

    /// The number of rows of `area` that the map needs.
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
            theme::panel(format!("Clusters [{count}]{}", self.filter)).title_bottom(self.legend());
        let inner = theme::draw_panel(frame, area, panel);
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
                self.draw_cell(frame, Rect::new(x, y, cell, 1), scene, *id);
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

    fn draw_cell(&self, frame: &mut Frame<'_>, cell: Rect, scene: &Scene, id: ClusterId) {
        let (glyph, _, mut style) = theme::health(scene.health(id));
        if self.selected == Some(id) {
            style = style.patch(SELECTED);
        }
        let buffer = frame.buffer_mut();
        if cell.width > 2 {
            let tile = span(format!("{glyph} {}", scene.fleet[id].short_name()), style);
            buffer.set_span(cell.x, cell.y, &tile, cell.width);
        } else {
            buffer[(cell.x, cell.y)].set_symbol(glyph).set_style(style);
        }
    }

    fn index(&self) -> Option<usize> {
        self.cells.iter().position(|id| Some(*id) == self.selected)
    }

    fn rows(&self, width: u16, cell: u16) -> usize {
        self.cells.len().div_ceil(usize::from(width / cell).max(1))
    }

    /// The widest cell with which all clusters fit: a glyph and a name, a glyph and a gap, or a glyph alone.
    fn cell_width(&self, scene: &Scene, width: u16, height: u16) -> u16 {
        let fits = |cell: u16| cell <= width && self.rows(width, cell) <= height.into();
        if self.cells.len() <= MAX_NAMED {
            let name_length = |id: &ClusterId| scene.fleet[*id].short_name().len().min(63) as u16;
            if let Some(longest) = self.cells.iter().map(name_length).max()
                && fits(longest + 4)
            {
                return longest + 4;
            }
        }
        if fits(2) { 2 } else { 1 }
    }

    /// The legend lists the worst state first, so that a narrow screen cuts off the healthy ones.
    fn legend(&self) -> Line<'static> {
        let present = Health::ALL
            .into_iter()
            .zip(self.totals)
            .rev()
            .filter(|(_, total)| *total > 0);
        let entries = present.map(|(health, total)| {
            let (glyph, word, style) = theme::health(health);
            span(format!(" {glyph} {total} {word} "), style.not_dim())
        });
        entries.collect()
    }

    fn caption(&self, scene: &Scene) -> Line<'static> {
        let Some(cluster) = self.selected.and_then(|id| scene.fleet.cluster(id)) else {
            let text = if self.filter.is_empty() {
                "No cluster yet."
            } else {
                "No cluster matches."
            };
            return span(text, FAINT).into();
        };
        let (_, word, style) = theme::health(scene.health(cluster.handle.id));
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
