//! Pages of text: the checks, the help, an object's YAML, and why it is as it is. They follow the clock.

use fleet_twin_explain::{Scene, Subject};
use fleet_twin_model::event::ClusterId;
use fleet_twin_timeline::judge::Verdict;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::cursor::Move;
use crate::look::{self, ACCENT, BAD, FAINT, PLAIN, STRONG, span};
use crate::player::Player;
use crate::{command, keys};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Topic {
    Yaml,
    Why,
}

#[derive(Default)]
pub(super) enum Content {
    #[default]
    Checks,
    Help,
    About(Topic, ClusterId, Subject),
}

#[derive(Default)]
pub(super) struct Page {
    pub content: Content,
    top: usize,
    /// As last drawn.
    height: usize,
}

impl Page {
    pub fn new(content: Content) -> Self {
        Self {
            content,
            ..Self::default()
        }
    }

    pub fn go(&mut self, to: Move) {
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
        let (scene, width) = (player.scene(), area.width - 4);
        let (title, mut lines) = match &self.content {
            Content::Checks => ("Invariants and checks".into(), checks(player, width)),
            Content::Help => ("Help".into(), help(width)),
            Content::About(Topic::Yaml, id, subject) => (
                format!("YAML: {}", name(scene, *id, subject)),
                yaml(scene, *id, subject, width),
            ),
            Content::About(Topic::Why, id, subject) => (
                format!("Why: {}", name(scene, *id, subject)),
                why(scene, *id, subject, width),
            ),
        };
        if lines.is_empty() {
            lines.push(
                span(
                    format!("There is nothing to show at {}.", player.clock),
                    FAINT,
                )
                .into(),
            );
        }
        self.height = usize::from(area.height - 2);
        self.top = self.top.min(lines.len().saturating_sub(self.height));
        let (mut panel, end) = (look::panel(title), lines.len().min(self.top + self.height));
        if lines.len() > self.height {
            let place = format!(" lines {}-{end} of {} ", self.top + 1, lines.len());
            panel = panel.title_bottom(span(place, PLAIN).into_right_aligned_line());
        }
        let inner = look::open(frame, area, panel);
        look::list(frame, inner, lines.drain(self.top..end).collect(), None);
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
        let (lead, value) =
            line.split_at(line.len().min(indent + key.map_or(0, |key| key.len() + 1)));
        look::wrapped(span(lead, ACCENT.not_bold()), value, PLAIN, width)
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
        lines.extend(look::wrapped(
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
    let (standings, mut lines) = (player.standings(), Vec::new());
    for (heading, invariant) in [("INVARIANTS", true), ("CHECKS SO FAR", false)] {
        let mut group = standings
            .iter()
            .filter(|standing| standing.invariant == invariant)
            .peekable();
        lines.extend(group.peek().map(|_| Line::from(span(heading, STRONG))));
        for standing in group {
            let (glyph, word, style) = look::verdict(standing.verdict);
            let has_time = !invariant || standing.verdict == Verdict::Failed;
            let time = if has_time {
                standing.at.to_string()
            } else {
                String::new()
            };
            let lead = span(format!("{glyph} {word:7} {time:>7}  "), style);
            let indent = Span::raw(" ".repeat(lead.width()));
            lines.extend(look::wrapped(lead, &standing.name, PLAIN, width));
            lines.extend(
                standing
                    .found
                    .iter()
                    .flat_map(|found| look::wrapped(indent.clone(), found, style, width)),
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
        lines.extend(look::wrapped(
            span(format!("{mark} "), style),
            title,
            style,
            width,
        ));
    }
    lines
}

fn help(width: u16) -> Vec<Line<'static>> {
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
    keys.extend([Line::default(), span("COMMANDS", STRONG).into()]);
    keys.extend(
        command::USAGE
            .iter()
            .map(|(usage, help)| span(format!(":{usage:40}"), ACCENT) + span(help, PLAIN)),
    );
    let notes = [
        ("CLUSTERS ", "names, `all`, -l SELECTOR or --first N. By default, the selected cluster; for apply, the management cluster.".to_owned()),
        ("KIND     ", command::FAULTS.join(", ")),
    ];
    keys.extend(
        notes
            .iter()
            .flat_map(|(word, text)| look::wrapped(span(word, ACCENT), text, PLAIN, width)),
    );
    keys
}
