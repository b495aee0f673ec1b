//! One cluster: its nodes, releases, pods, summaries and objects, beside a watch on its pods.

use fleet_twin_explain::{Scene, Subject};
use fleet_twin_model::event::ClusterId;
use fleet_twin_model::wording::label_list;
use fleet_twin_model::{Duration, Time};
use fleet_twin_timeline::view::ClusterView;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;

use super::log::{Log, Scope};
use super::sections::{self, Item, Section};
use crate::cursor::{Cursor, Move};
use crate::filter::Filter;
use crate::player::Player;
use crate::theme::{self, BAD, FAINT, PLAIN, STRONG, span};

/// From this width on, the watch stands beside the lists instead of under them.
const SIDE_BY_SIDE: u16 = 160;

#[derive(Default)]
pub(super) struct ClusterScreen {
    pub filter: Filter,
    id: Option<ClusterId>,
    sections: Vec<Section>,
    /// The selection among the items of all the sections.
    cursor: Cursor,
    /// The scroll position among the lines, headings included.
    scroll: Cursor,
    watch: Log,
}

impl ClusterScreen {
    pub fn refresh(&mut self, scene: &Scene, id: Option<ClusterId>, clock: Time) {
        let followed = self
            .items()
            .nth(self.cursor.index)
            .map(|item| (item.subject.clone(), item.cells.get(1).cloned()));
        self.id = id;
        self.sections = Vec::new();
        let Some(cluster) = id.and_then(|id| scene.fleet.cluster(id)) else {
            return;
        };
        let mut buffer = String::new();
        self.sections = sections::build(scene, cluster, clock);
        for section in &mut self.sections {
            section.items.retain(|item| {
                let write = |text: &mut String| {
                    for cell in &item.cells {
                        text.extend([&cell.content, " "]);
                    }
                };
                (item.is_failing || !self.filter.is_failing_only)
                    && self.filter.matches_text(&mut buffer, write)
            });
        }
        self.sections.retain(|section| !section.items.is_empty());
        // The rows of one summary differ in their second cell, the feature.
        let is_followed = |item: &Item| {
            followed.as_ref().is_some_and(|(subject, second)| {
                item.subject == *subject
                    && (!matches!(subject, Subject::Summary(_))
                        || item.cells.get(1) == second.as_ref())
            })
        };
        let last = self.items().count().saturating_sub(1);
        // A selection at the top stays there. Any other follows its item.
        if self.cursor.index > 0 {
            let found = self.items().position(is_followed);
            self.cursor.index = found.unwrap_or(self.cursor.index.min(last));
        }
    }

    pub fn move_selection(&mut self, to: Move) {
        self.cursor.move_selection(to, self.items().count());
    }

    pub fn selection(&self) -> Subject {
        self.items()
            .nth(self.cursor.index)
            .map_or(Subject::Cluster, |item| item.subject.clone())
    }

    /// Returns true while the watch is still reading older events.
    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, player: &mut Player<'_>) -> bool {
        let scene = player.scene();
        let Some(cluster) = self.id.and_then(|id| scene.fleet.cluster(id)) else {
            let inner = theme::draw_panel(frame, area, theme::panel("Cluster"));
            frame.render_widget(
                span("No cluster is selected, or it does not exist yet.", FAINT),
                inner,
            );
            return false;
        };
        let gap = usize::from(area.height >= 30);
        let needed = self
            .sections
            .iter()
            .map(|section| section.items.len() + 1 + gap)
            .sum::<usize>()
            + 3;
        let spare = usize::from(area.height).saturating_sub(needed) as u16;
        let [main, watch] = match area.width {
            SIDE_BY_SIDE.. => Layout::horizontal([Fill(1), Length(64)]).areas(area),
            _ => Layout::vertical([Fill(1), Length(spare.max(area.height * 3 / 10))]).areas(area),
        };
        let panel = theme::panel(format!("Cluster {}{}", cluster.handle.name, self.filter));
        let inner = theme::draw_panel(
            frame,
            main,
            panel.title_bottom(downtime(cluster, player.clock)),
        );
        let [head, body] = Layout::vertical([Length(1), Fill(1)]).areas(inner);
        let (glyph, word, style) = theme::health(scene.health(cluster.handle.id));
        let mut states = vec![format!("{glyph} {word}")];
        states.extend(scene.conditions(cluster));
        let labels = span(label_list(&cluster.labels), FAINT);
        frame.render_widget(span(states.join(", ") + "  ", style) + labels, head);
        self.draw_sections(frame, body, gap);
        let id = cluster.handle.id;
        self.watch.refresh(player, Scope::Pods(id));
        self.watch.draw(frame, watch, "get pods -w")
    }

    fn items(&self) -> impl Iterator<Item = &Item> {
        self.sections.iter().flat_map(|section| &section.items)
    }

    fn draw_sections(&mut self, frame: &mut Frame<'_>, area: Rect, gap: usize) {
        let mut lines = Vec::new();
        let mut item_lines = Vec::new();
        for section in &self.sections {
            let headings = section
                .headings
                .iter()
                .map(|heading| span(heading, STRONG))
                .collect();
            let rows = [headings]
                .into_iter()
                .chain(section.items.iter().map(|item| item.cells.clone()));
            item_lines.extend((lines.len() + 1..).take(section.items.len()));
            lines.extend(theme::columns(rows.collect(), area.width));
            lines.resize(lines.len() + gap, Line::default());
        }
        self.cursor.window(item_lines.len(), area.height);
        let selected = item_lines.get(self.cursor.index).copied();
        // The line above comes into view first, since it may be a heading.
        for index in [selected.unwrap_or(1) - 1, selected.unwrap_or(0)] {
            self.scroll.index = index;
            self.scroll.window(lines.len(), area.height);
        }
        let window = self.scroll.window(lines.len(), area.height);
        let below = item_lines
            .iter()
            .filter(|line| **line >= window.end)
            .count();
        if below > 0 {
            let more = span(format!(" ↓ {below} more "), PLAIN).into_right_aligned_line();
            frame.render_widget(
                more,
                Rect {
                    y: area.bottom(),
                    height: 1,
                    ..area
                },
            );
        }
        let selected = selected.map(|line| line - window.start);
        theme::draw_lines(frame, area, lines.drain(window).collect(), selected);
    }
}

/// The downtime of the node that has been down for longest.
fn downtime(cluster: &ClusterView, clock: Time) -> Line<'static> {
    if cluster.nodes.is_empty() || !cluster.nodes.iter().all(|node| node.is_network_known()) {
        return Line::default();
    }
    let nodes = || cluster.nodes.iter().map(|node| node.downtime(clock));
    let agent = nodes().map(|down| down.agent).max().unwrap_or_default();
    let network = nodes().map(|down| down.network).max().unwrap_or_default();
    let style = if network > Duration::ZERO { BAD } else { PLAIN };
    span(
        format!(" downtime so far: network {network}, CNI agent {agent} "),
        style.not_dim(),
    )
    .into()
}
