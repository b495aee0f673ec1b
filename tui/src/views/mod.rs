//! The views, which of them is shown, and what is selected. Each draws only what is visible.

mod cluster;
mod fleet;
mod heat_map;
mod log;
mod page;
mod rollouts;
mod rows;
mod sections;
mod summaries;

use fleet_twin_explain::{Scene, Subject};
use fleet_twin_model::Time;
use fleet_twin_model::event::ClusterId;
use ratatui::Frame;
use ratatui::layout::Rect;

use self::cluster::ClusterScreen;
use self::heat_map::HeatMap;
use self::log::{Log, Scope};
pub(crate) use self::page::DetailKind;
use self::page::{Content, Page};
use self::summaries::Summaries;
use crate::cursor::Move;
use crate::filter::Filter;
use crate::keys::{Action, View};
use crate::player::Player;

#[derive(Default)]
pub(crate) struct Views {
    pub shown: View,
    /// The view that `esc` returns to.
    previous: View,
    /// The page of text that covers the view, if one is open.
    page: Option<Page>,
    /// Every managed cluster, in natural order.
    clusters: Vec<ClusterId>,
    /// The heat map also holds the selected cluster, for all views.
    heat_map: HeatMap,
    pub summaries: Summaries,
    cluster: ClusterScreen,
    events: Log,
    /// The log in the fleet view.
    headlines: Log,
    checks: Page,
    /// Whether a log on the screen is still reading older events.
    is_searching: bool,
}

impl Views {
    /// Brings the lists up to date with the scene and the filters.
    pub fn refresh(&mut self, player: &mut Player<'_>) {
        let scene = player.scene();
        let fleet = &player.scene().fleet;
        if self.clusters.len() != fleet.managed().count() {
            self.clusters = fleet.managed().map(|cluster| cluster.handle.id).collect();
            self.clusters
                .sort_by(|a, b| natord::compare(&fleet[*a].handle.name, &fleet[*b].handle.name));
        }
        self.heat_map.refresh(
            scene,
            &self.clusters,
            self.shown == View::Fleet && self.page.is_none(),
        );
        match self.shown {
            View::Summaries => {
                let is_moving = player.is_playing || player.request.is_some();
                self.summaries.refresh(scene, &self.clusters, is_moving);
            }
            View::Cluster => self
                .cluster
                .refresh(scene, self.heat_map.selected, player.clock),
            View::Events => self.events.refresh(player, Scope::Everything),
            View::Fleet | View::Checks => {}
        }
    }

    pub fn has_work(&self) -> bool {
        self.is_searching
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, player: &mut Player<'_>) {
        self.is_searching = false;
        match (&mut self.page, self.shown) {
            (Some(page), _) => page.draw(frame, area, player),
            (None, View::Checks) => self.checks.draw(frame, area, player),
            (None, View::Summaries) => self.summaries.draw(frame, area, player),
            (None, View::Fleet) => {
                self.is_searching =
                    fleet::draw(frame, area, player, &mut self.heat_map, &mut self.headlines)
            }
            (None, View::Cluster) => self.is_searching = self.cluster.draw(frame, area, player),
            (None, View::Events) => self.is_searching = self.events.draw(frame, area, "Events"),
        }
    }

    pub fn hints(&self) -> &'static [Action] {
        use Action::*;
        match (self.page_content(), self.shown) {
            (Some(Content::Detail(DetailKind::Why, ..)), _) => &[Back, Open, Yaml, Pause],
            (Some(_), _) | (None, View::Checks) => &[Back, Pause, NextFailure, Command, Quit],
            (None, View::Fleet) => &[
                Pause,
                Open,
                Why,
                NextFailure,
                Filter,
                Command,
                Failing,
                Yaml,
                Quit,
            ],
            (None, View::Summaries) => {
                &[Open, Why, Yaml, Filter, Failing, Sort, Command, Pause, Quit]
            }
            (None, View::Cluster) => &[Back, Why, Yaml, Filter, Failing, Command, Pause, Quit],
            (None, View::Events) => &[Open, Why, Filter, Failing, Command, Pause, Quit],
        }
    }

    fn page_content(&self) -> Option<&Content> {
        self.page.as_ref().map(|page| &page.content)
    }

    pub fn show(&mut self, view: View) {
        if view == View::Cluster
            && let Some((id, _)) = self.selection()
        {
            self.select(id);
        }
        self.shown = view;
        self.previous = View::Fleet;
        self.page = None;
    }

    pub fn select(&mut self, id: ClusterId) {
        self.heat_map.selected = Some(id);
    }

    /// Shows one cluster.
    pub fn enter(&mut self, id: ClusterId) {
        if self.shown != View::Cluster {
            self.previous = self.shown;
        }
        self.shown = View::Cluster;
        self.page = None;
        self.select(id);
    }

    pub fn selection(&self) -> Option<(ClusterId, Subject)> {
        match (self.page_content(), self.shown) {
            (Some(Content::Detail(_, id, subject)), _) => Some((*id, subject.clone())),
            (_, View::Summaries) => self.summaries.selection(),
            (_, View::Cluster) => Some((self.heat_map.selected?, self.cluster.selection())),
            (_, View::Events) => Some((self.events.selection()?.cluster?, Subject::Cluster)),
            (_, View::Fleet | View::Checks) => Some((self.heat_map.selected?, Subject::Cluster)),
        }
    }

    /// Opens the selection. If that is an event, it returns the time to which the clock should go.
    pub fn open(&mut self, scene: &Scene) -> Option<Time> {
        let time = match (self.page_content(), self.shown) {
            (None, View::Events) => self.events.selection().map(|event| event.t),
            _ => None,
        };
        match (self.page_content(), self.selection()) {
            (Some(Content::Detail(DetailKind::Why, ..)), Some((id, subject))) => {
                let root = scene
                    .why(id, &subject)
                    .into_iter()
                    .find(|cause| cause.is_root);
                self.enter(root.map_or(id, |root| root.cluster));
            }
            (None, Some(_)) if self.shown == View::Cluster => self.inspect(DetailKind::Why),
            (None, Some((id, _))) if self.shown != View::Checks => self.enter(id),
            _ => {}
        }
        time
    }

    pub fn inspect(&mut self, kind: DetailKind) {
        if let Some((id, subject)) = self.selection() {
            self.page = Some(Page::new(Content::Detail(kind, id, subject)));
        }
    }

    pub fn toggle_help(&mut self) {
        self.page = match self.page_content() {
            Some(Content::Help) => None,
            _ => Some(Page::new(Content::Help)),
        };
    }

    pub fn back(&mut self) {
        if self.page.is_some() {
            self.page = None;
            return;
        }
        match self.filter().filter(|filter| !filter.is_empty()) {
            Some(filter) => *filter = Filter::default(),
            None => self.shown = std::mem::take(&mut self.previous),
        }
    }

    pub fn filter(&mut self) -> Option<&mut Filter> {
        match self.shown {
            _ if self.page.is_some() => None,
            View::Fleet => Some(&mut self.heat_map.filter),
            View::Summaries => Some(&mut self.summaries.filter),
            View::Cluster => Some(&mut self.cluster.filter),
            View::Events => Some(&mut self.events.filter),
            View::Checks => None,
        }
    }

    pub fn move_selection(&mut self, to: Move) {
        match (&mut self.page, self.shown) {
            (Some(page), _) => page.scroll(to),
            (None, View::Fleet) => self.heat_map.move_selection(to),
            (None, View::Cluster) if matches!(to, Move::Left | Move::Right) => {
                self.heat_map.move_selection(to)
            }
            (None, View::Cluster) => self.cluster.move_selection(to),
            (None, View::Summaries) => self.summaries.move_selection(to),
            (None, View::Events) => self.events.move_selection(to),
            (None, View::Checks) => self.checks.scroll(to),
        }
    }
}
