//! One cluster: its nodes, releases, pods, summaries and objects, beside a watch on its pods.

use fleet_twin_explain::{Scene, Subject};
use fleet_twin_model::event::{ClusterId, ReleaseStatus};
use fleet_twin_model::pod::Network;
use fleet_twin_model::wording::label_list;
use fleet_twin_model::{Duration, Time};
use fleet_twin_timeline::stage::Stage;
use fleet_twin_timeline::view::ClusterView;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};

use super::log::{Log, Scope};
use super::{rows, summaries};
use crate::cursor::{Cursor, Move};
use crate::filter::Filter;
use crate::look::{self, BAD, BUSY, FAINT, GOOD, PLAIN, STRONG, span};
use crate::player::Player;

/// From this width on, the watch stands beside the lists instead of under them.
const SIDE_BY_SIDE: u16 = 160;

#[derive(Default)]
pub(super) struct ClusterScreen {
    pub filter: Filter,
    id: Option<ClusterId>,
    sections: Vec<Section>,
    /// Over the items of all the sections.
    cursor: Cursor,
    /// Over the lines, headings included.
    scroll: Cursor,
    watch: Log,
}

struct Section {
    headings: &'static [&'static str],
    items: Vec<Item>,
}

struct Item {
    subject: Subject,
    cells: Vec<Span<'static>>,
    is_failing: bool,
}

impl ClusterScreen {
    pub fn refresh(&mut self, scene: &Scene, id: Option<ClusterId>, clock: Time) {
        let followed = self
            .items()
            .nth(self.cursor.index)
            .map(|item| (item.subject.clone(), item.cells.get(1).cloned()));
        (self.id, self.sections) = (id, Vec::new());
        let Some(cluster) = id.and_then(|id| scene.fleet.cluster(id)) else {
            return;
        };
        let mut buffer = String::new();
        self.sections = vec![
            nodes(cluster, clock),
            releases(cluster),
            pods(scene, cluster, clock),
            summaries(scene, cluster, clock),
            objects(cluster),
        ];
        for section in &mut self.sections {
            section.items.retain(|item| {
                let write = |text: &mut String| {
                    item.cells
                        .iter()
                        .for_each(|cell| text.extend([&cell.content, " "]))
                };
                (item.is_failing || !self.filter.is_failing_only)
                    && self.filter.admits_text(&mut buffer, write)
            });
        }
        self.sections.retain(|section| !section.items.is_empty());
        // The rows of one summary differ in their second cell, the feature.
        let is_it = |item: &Item| {
            followed.as_ref().is_some_and(|(subject, second)| {
                item.subject == *subject
                    && (!matches!(subject, Subject::Summary(_))
                        || item.cells.get(1) == second.as_ref())
            })
        };
        let last = self.items().count().saturating_sub(1);
        let found = self
            .items()
            .position(is_it)
            .filter(|_| self.cursor.index > 0);
        self.cursor.index = found.unwrap_or(self.cursor.index.min(last));
    }

    pub fn go(&mut self, to: Move) {
        self.cursor.go(to, self.items().count());
    }

    pub fn selection(&self) -> Subject {
        self.items()
            .nth(self.cursor.index)
            .map_or(Subject::Cluster, |item| item.subject.clone())
    }

    /// True while the watch is still reading back.
    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, player: &mut Player<'_>) -> bool {
        let scene = player.scene();
        let Some(cluster) = self.id.and_then(|id| scene.fleet.cluster(id)) else {
            let inner = look::open(frame, area, look::panel("Cluster"));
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
        let panel = look::panel(format!("Cluster {}{}", cluster.handle.name, self.filter));
        let inner = look::open(
            frame,
            main,
            panel.title_bottom(downtime(cluster, player.clock)),
        );
        let [head, body] = Layout::vertical([Length(1), Fill(1)]).areas(inner);
        let (glyph, word, style) = look::health(scene.health(cluster.handle.id));
        let states: Vec<String> = [format!("{glyph} {word}")]
            .into_iter()
            .chain(scene.conditions(cluster))
            .collect();
        frame.render_widget(
            span(states.join(", ") + "  ", style) + span(label_list(&cluster.labels), FAINT),
            head,
        );
        self.draw_sections(frame, body, gap);
        let id = cluster.handle.id;
        self.watch.refresh(player, Scope::Pods(id));
        self.watch.draw(frame, watch, "get pods -w")
    }

    fn items(&self) -> impl Iterator<Item = &Item> {
        self.sections.iter().flat_map(|section| &section.items)
    }

    fn draw_sections(&mut self, frame: &mut Frame<'_>, area: Rect, gap: usize) {
        let (mut lines, mut places) = (Vec::new(), Vec::new());
        for section in &self.sections {
            let headings = section
                .headings
                .iter()
                .map(|heading| span(heading, STRONG))
                .collect();
            let rows = [headings]
                .into_iter()
                .chain(section.items.iter().map(|item| item.cells.clone()));
            places.extend((lines.len() + 1..).take(section.items.len()));
            lines.extend(look::columns(rows.collect(), area.width));
            lines.resize(lines.len() + gap, Line::default());
        }
        self.cursor.window(places.len(), area.height);
        let selected = places.get(self.cursor.index).copied();
        // The line above comes into view first, since it may be a heading.
        for index in [selected.unwrap_or(1) - 1, selected.unwrap_or(0)] {
            self.scroll.index = index;
            self.scroll.window(lines.len(), area.height);
        }
        let window = self.scroll.window(lines.len(), area.height);
        if let below @ 1.. = places.iter().filter(|place| **place >= window.end).count() {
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
        look::list(frame, area, lines.drain(window).collect(), selected);
    }
}

/// That of the node that has been out for longest.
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

fn nodes(cluster: &ClusterView, clock: Time) -> Section {
    let items = cluster.nodes.iter().map(|node| {
        let (down, is_lost) = (node.downtime(clock), node.was_ready && !node.ready);
        let outage = |down: Duration| {
            if node.is_network_known() {
                span(down.to_string(), PLAIN)
            } else {
                span("-", FAINT)
            }
        };
        let cells = vec![
            span(&*node.name, PLAIN),
            if node.ready {
                span("Ready", GOOD)
            } else {
                span("NotReady", if is_lost { BAD } else { BUSY })
            },
            match node.network {
                Network::Up => span("up", GOOD),
                Network::Absent if !node.is_network_known() => span("-", FAINT),
                Network::Absent => span("none yet", BUSY),
                Network::AgentDown => span("agent down", BUSY),
                Network::Down => span("DOWN", BAD),
            },
            outage(down.network),
            outage(down.agent),
        ];
        Item {
            subject: Subject::Node(node.name.clone()),
            cells,
            is_failing: is_lost || node.network == Network::Down,
        }
    });
    Section {
        headings: &[
            "NODE",
            "STATUS  ",
            "NETWORK   ",
            "NETWORK-DOWN",
            "AGENT-DOWN",
        ],
        items: items.collect(),
    }
}

fn releases(cluster: &ClusterView) -> Section {
    let present = cluster
        .releases
        .iter()
        .filter(|(_, release)| release.newest.is_some() || release.owner.is_some());
    let items = present.map(|(key, release)| {
        let newest = release.newest.as_deref();
        let status = newest.map(|newest| newest.status);
        let revision = newest
            .map(|newest| newest.revision)
            .filter(|revision| *revision > 0);
        let cells = vec![
            span(key.as_str(), PLAIN),
            span(newest.map_or("-", |newest| &newest.version), PLAIN),
            span(
                revision.map_or("-".into(), |revision| revision.to_string()),
                PLAIN,
            ),
            match status {
                Some(ReleaseStatus::Deployed) => span("deployed", GOOD),
                Some(ReleaseStatus::Failed) => span("failed", BAD),
                other => span(
                    other.map_or("not installed".into(), |status| status.to_string()),
                    BUSY,
                ),
            },
            span(release.owner.as_deref().unwrap_or("-"), PLAIN),
        ];
        Item {
            subject: Subject::Release(key.clone()),
            cells,
            is_failing: status == Some(ReleaseStatus::Failed),
        }
    });
    Section {
        headings: &["RELEASE", "VERSION", "REV", "STATUS", "OWNER"],
        items: items.collect(),
    }
}

fn pods(scene: &Scene, cluster: &ClusterView, clock: Time) -> Section {
    let pods = cluster
        .workloads
        .iter()
        .flat_map(|(of, workload)| workload.pods.iter().map(move |pod| (of, pod)));
    let items = pods.map(|(of, pod)| {
        let (created, restarts) = scene.pod_life(cluster, &of.namespace, &pod.name);
        let is_failing = pod.status.is_failing();
        let style = match (is_failing, pod.ready) {
            (true, _) => BAD,
            (_, true) => GOOD,
            _ => BUSY,
        };
        let cells = vec![
            span(format!("{}/{}", of.namespace, pod.name), PLAIN),
            span(if pod.ready { "1/1" } else { "0/1" }, style),
            span(format!("{:11}", pod.status), style),
            span(restarts.to_string(), PLAIN),
            span(look::age(clock - created), PLAIN),
            span(pod.node.as_deref().unwrap_or("<none>"), FAINT),
        ];
        Item {
            subject: Subject::Pod(of.clone(), pod.name.clone()),
            cells,
            is_failing,
        }
    });
    Section {
        headings: &["POD", "READY", "STATUS", "RESTARTS", "AGE", "NODE"],
        items: items.collect(),
    }
}

fn summaries(scene: &Scene, cluster: &ClusterView, clock: Time) -> Section {
    let mut items = Vec::new();
    rows::groups(scene, cluster, |group| {
        items.extend(group.iter().enumerate().map(|(index, entry)| {
            let mut cells = summaries::cells(scene, *entry, rows::link(index, group.len()), clock);
            cells.remove(rows::Column::Cluster as usize);
            Item {
                subject: Subject::Summary(entry.profile.clone()),
                cells,
                is_failing: entry.stage() == Stage::Failed,
            }
        }));
    });
    Section {
        headings: &["SUMMARY", "FEATURE", "STATUS", "VERSION", "AGE", "MESSAGE"],
        items,
    }
}

fn objects(cluster: &ClusterView) -> Section {
    let items = cluster.objects.iter().map(|(key, object)| {
        let release = object
            .release
            .as_ref()
            .map_or("-", |release| release.as_str());
        let cells = vec![
            span(key.path(), PLAIN),
            span(&*key.kind, PLAIN),
            span(release, FAINT),
        ];
        Item {
            subject: Subject::Object(key.clone()),
            cells,
            is_failing: false,
        }
    });
    Section {
        headings: &["OBJECT", "KIND", "RELEASE"],
        items: items.collect(),
    }
}
