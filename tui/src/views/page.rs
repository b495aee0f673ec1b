//! Pages of text: the checks, the help, an object's YAML, and why it is as it is. They follow the clock.

use fleet_twin_explain::{Scene, Subject};
use fleet_twin_model::event::ClusterId;
use fleet_twin_timeline::judge::Verdict;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::cursor::Move;
use crate::player::Player;
use crate::theme::{self, ACCENT, BAD, FAINT, PLAIN, STRONG, span};
use crate::{command, keys};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum DetailKind {
    Yaml,
    Why,
}

#[derive(Default)]
pub(super) enum Content {
    #[default]
    Checks,
    Help,
    Detail(DetailKind, ClusterId, Subject),
}

#[derive(Default)]
pub(super) struct Page {
    pub content: Content,
    top: usize,
    /// The number of rows when the page was last drawn.
    height: usize,
}

impl Page {
    pub fn new(content: Content) -> Self {
        Self {
            content,
            ..Self::default()
        }
    }

    pub fn scroll(&mut self, to: Move) {
        self.top = match to {
            Move::Up => self.top.saturating_sub(1),
            Move::Down => self.top.saturating_add(1),
            Move::PageUp => self.top.saturating_sub(self.height),
            Move::PageDown => self.top.saturating_add(self.height),
            Move::First => 0,
            Move::Last => usize::MAX,
            Move::Left | Move::Right => self.top,
        };
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, player: &Player<'_>) {
        let scene = player.scene();
        let width = area.width - 4;
        let (title, mut lines) = match &self.content {
            Content::Checks => ("Invariants and checks".into(), checks(player, width)),
            Content::Help => ("Help".into(), help(width)),
            Content::Detail(DetailKind::Yaml, id, subject) => (
                format!("YAML: {}", name(scene, *id, subject)),
                yaml(scene, *id, subject, width),
            ),
            Content::Detail(DetailKind::Why, id, subject) => (
                format!("Why: {}", name(scene, *id, subject)),
                why(scene, *id, subject, width),
            ),
        };
        if lines.is_empty() {
            let text = format!("There is nothing to show at {}.", player.clock);
            lines.push(span(text, FAINT).into());
        }
        self.height = usize::from(area.height - 2);
        self.top = self.top.min(lines.len().saturating_sub(self.height));
        let mut panel = theme::panel(title);
        let end = lines.len().min(self.top + self.height);
        if lines.len() > self.height {
            let place = format!(" lines {}-{end} of {} ", self.top + 1, lines.len());
            panel = panel.title_bottom(span(place, PLAIN).into_right_aligned_line());
        }
        let inner = theme::draw_panel(frame, area, panel);
        theme::draw_lines(frame, inner, lines.drain(self.top..end).collect(), None);
    }
}

fn name(scene: &Scene, id: ClusterId, subject: &Subject) -> String {
    let cluster = scene
        .fleet
        .cluster(id)
        .map_or("its cluster", |cluster| cluster.short_name());
    match subject {
        Subject::Cluster => format!("cluster {cluster}"),
        Subject::Summary(profile) => format!("{profile} on {cluster}"),
        Subject::Release(key) => format!("release {key} on {cluster}"),
        Subject::Node(name) => format!("node {name} of {cluster}"),
        Subject::Pod(_, name) => format!("pod {name} on {cluster}"),
        Subject::Object(key) => format!("{key} on {cluster}"),
    }
}

fn yaml(scene: &Scene, id: ClusterId, subject: &Subject, width: u16) -> Vec<Line<'static>> {
    let text = scene
        .object(id, subject)
        .and_then(|object| serde_yaml::to_string(&object).ok())
        .unwrap_or_default();
    let lines = text.lines().flat_map(|line| {
        let indent = line.len() - line.trim_start_matches([' ', '-']).len();
        let key = line[indent..]
            .split(' ')
            .next()
            .filter(|word| word.ends_with(':') && word.len() < 48);
        let (prefix, value) =
            line.split_at(line.len().min(indent + key.map_or(0, |key| key.len() + 1)));
        theme::wrapped(span(prefix, ACCENT.not_bold()), value, PLAIN, width)
    });
    lines.collect()
}

fn why(scene: &Scene, id: ClusterId, subject: &Subject, width: u16) -> Vec<Line<'static>> {
    let causes = scene.why(id, subject);
    let mut lines = Vec::new();
    for cause in &causes {
        let branch = cause
            .depth
            .checked_sub(1)
            .map(|depth| "  ".repeat(depth) + "└ ")
            .unwrap_or_default();
        let (mark, style) = if cause.is_root {
            ("ROOT ", BAD)
        } else {
            ("", PLAIN)
        };
        let text = if cause.is_root { STRONG } else { PLAIN };
        lines.extend(theme::wrapped(
            span(branch + mark, style),
            &cause.text,
            text,
            width,
        ));
    }
    if !causes.is_empty() && !causes.iter().any(|cause| cause.is_root) {
        lines.extend([
            Line::default(),
            span("Nothing stands in its way.", FAINT).into(),
        ]);
    }
    lines
}

fn checks(player: &Player<'_>, width: u16) -> Vec<Line<'static>> {
    let check_results = player.check_results();
    let mut lines = Vec::new();
    for (heading, invariant) in [("INVARIANTS", true), ("CHECKS SO FAR", false)] {
        let mut group = check_results
            .iter()
            .filter(|check_result| check_result.invariant == invariant)
            .peekable();
        if group.peek().is_some() {
            lines.push(span(heading, STRONG).into());
        }
        for check_result in group {
            let (glyph, word, style) = theme::verdict(check_result.verdict);
            let has_time = !invariant || check_result.verdict == Verdict::Failed;
            let time = if has_time {
                check_result.at.to_string()
            } else {
                String::new()
            };
            let prefix = span(format!("{glyph} {word:7} {time:>7}  "), style);
            let indent = Span::raw(" ".repeat(prefix.width()));
            lines.extend(theme::wrapped(prefix, &check_result.name, PLAIN, width));
            lines.extend(
                check_result
                    .found
                    .iter()
                    .flat_map(|found| theme::wrapped(indent.clone(), found, style, width)),
            );
        }
    }
    lines.push(span("STEPS", STRONG).into());
    for (index, title) in player.info.steps.iter().enumerate() {
        let (mark, style) = if player.scene().step == Some(index) {
            ("›", ACCENT)
        } else {
            (" ", PLAIN)
        };
        lines.extend(theme::wrapped(
            span(format!("{mark} "), style),
            title,
            style,
            width,
        ));
    }
    lines
}

/// The keys of the help page, in two columns if there is room.
fn key_help(width: u16) -> Vec<Line<'static>> {
    const COLUMN: usize = 38;
    let mut keys = Vec::new();
    for (heading, bindings) in keys::TABLE {
        keys.push(Line::from(span(heading.to_uppercase(), STRONG)));
        keys.extend(
            bindings
                .iter()
                .map(|key| span(format!("{:9}", key.names()), ACCENT) + span(key.help, PLAIN)),
        );
    }
    let split = keys::TABLE[..2]
        .iter()
        .map(|(_, bindings)| bindings.len() + 1)
        .sum();
    let right = if usize::from(width) >= 2 * COLUMN {
        keys.split_off(split)
    } else {
        Vec::new()
    };
    keys.resize(keys.len().max(right.len()), Line::default());
    for (left, right) in keys.iter_mut().zip(right) {
        left.push_span(" ".repeat(COLUMN.saturating_sub(left.width())));
        left.extend(right);
    }
    keys
}

fn help(width: u16) -> Vec<Line<'static>> {
    let mut lines = key_help(width);
    lines.extend([Line::default(), span("COMMANDS", STRONG).into()]);
    for (usage, help) in command::USAGE {
        lines.push(span(format!(":{usage:40}"), ACCENT) + span(help, PLAIN));
    }
    let clusters = "names, `all`, -l SELECTOR or --first N. By default, the selected cluster; \
                    for apply, the management cluster.";
    let kinds = command::FAULTS.join(", ");
    for (placeholder, text) in [("CLUSTERS ", clusters), ("KIND     ", &kinds)] {
        lines.extend(theme::wrapped(
            span(placeholder, ACCENT),
            text,
            PLAIN,
            width,
        ));
    }
    lines
}
