//! The views, which of them is shown, and what is selected. Each draws only what is visible.

mod cluster;
mod fleet;
mod heat_map;
mod log;
mod page;
mod rollouts;
mod rows;
mod summaries;

use fleet_twin_explain::{Scene, Subject};
use fleet_twin_model::Time;
use fleet_twin_model::event::ClusterId;
use ratatui::Frame;
use ratatui::layout::Rect;

use self::cluster::ClusterScreen;
use self::heat_map::HeatMap;
use self::log::{Log, Scope};
pub(crate) use self::page::Topic;
use self::page::{Content, Page};
use self::summaries::Summaries;
use crate::cursor::Move;
use crate::filter::Filter;
use crate::keys::{Action, View};
use crate::player::Player;

#[derive(Default)]
pub(crate) struct Views {
    pub shown: View,
    /// Where `esc` leads.
    came_from: View,
    /// Text that covers the view.
    page: Option<Page>,
    /// Every managed cluster, in natural order.
    clusters: Vec<ClusterId>,
    /// It also holds the selected cluster.
    heat_map: HeatMap,
    pub summaries: Summaries,
    cluster: ClusterScreen,
    events: Log,
    /// The log in the fleet view.
    headlines: Log,
    checks: Page,
    /// Whether a log on the screen is still reading back.
    is_searching: bool,
}

impl Views {
    /// Brings the lists up to date with the scene and the filters.
    pub fn refresh(&mut self, player: &mut Player<'_>) {
        let (scene, fleet) = (player.scene(), &player.scene().fleet);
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
                let is_moving = player.is_playing || player.errand.is_some();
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
        match (&self.page, self.shown) {
            (
                Some(Page {
                    content: Content::About(Topic::Why, ..),
                    ..
                }),
                _,
            ) => &[Back, Open, Yaml, Pause],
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

    pub fn show(&mut self, view: View) {
        if let Some((id, _)) = self.selection().filter(|_| view == View::Cluster) {
            self.select(id);
        }
        (self.shown, self.came_from, self.page) = (view, View::Fleet, None);
    }

    pub fn select(&mut self, id: ClusterId) {
        self.heat_map.selected = Some(id);
    }

    /// Shows one cluster.
    pub fn enter(&mut self, id: ClusterId) {
        if self.shown != View::Cluster {
            self.came_from = self.shown;
        }
        (self.shown, self.page) = (View::Cluster, None);
        self.select(id);
    }

    pub fn selection(&self) -> Option<(ClusterId, Subject)> {
        match (&self.page, self.shown) {
            (
                Some(Page {
                    content: Content::About(_, id, subject),
                    ..
                }),
                _,
            ) => Some((*id, subject.clone())),
            (_, View::Summaries) => self.summaries.selection(),
            (_, View::Cluster) => Some((self.heat_map.selected?, self.cluster.selection())),
            (_, View::Events) => Some((self.events.selection()?.cluster?, Subject::Cluster)),
            (_, View::Fleet | View::Checks) => Some((self.heat_map.selected?, Subject::Cluster)),
        }
    }

    /// Goes into the selection. For an event, the result is the time to go to.
    pub fn open(&mut self, scene: &Scene) -> Option<Time> {
        let event = self
            .events
            .selection()
            .filter(|_| self.shown == View::Events && self.page.is_none());
        let time = event.map(|event| event.t);
        match (
            self.page.as_ref().map(|page| &page.content),
            self.selection(),
        ) {
            (Some(Content::About(Topic::Why, ..)), Some((id, subject))) => {
                let root = scene
                    .why(id, &subject)
                    .into_iter()
                    .find(|cause| cause.is_root);
                self.enter(root.map_or(id, |root| root.cluster));
            }
            (None, Some(_)) if self.shown == View::Cluster => self.inspect(Topic::Why),
            (None, Some((id, _))) if self.shown != View::Checks => self.enter(id),
            _ => {}
        }
        time
    }

    pub fn inspect(&mut self, topic: Topic) {
        if let Some((id, subject)) = self.selection() {
            self.page = Some(Page::new(Content::About(topic, id, subject)));
        }
    }

    pub fn toggle_help(&mut self) {
        let is_open = matches!(
            self.page,
            Some(Page {
                content: Content::Help,
                ..
            })
        );
        self.page = (!is_open).then(|| Page::new(Content::Help));
    }

    pub fn back(&mut self) {
        if self.page.take().is_some() {
            return;
        }
        match self.filter().filter(|filter| !filter.is_empty()) {
            Some(filter) => *filter = Filter::default(),
            None => self.shown = std::mem::take(&mut self.came_from),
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

    pub fn go(&mut self, to: Move) {
        match (&mut self.page, self.shown) {
            (Some(page), _) => page.go(to),
            (None, View::Fleet) => self.heat_map.go(to),
            (None, View::Cluster) if matches!(to, Move::Left | Move::Right) => self.heat_map.go(to),
            (None, View::Cluster) => self.cluster.go(to),
            (None, View::Summaries) => self.summaries.go(to),
            (None, View::Events) => self.events.go(to),
            (None, View::Checks) => self.checks.go(to),
        }
    }
}
