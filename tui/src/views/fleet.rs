//! The fleet view: the heat map, the rollouts, pod churn and the invariants, and events if there is room.

use std::cmp::Reverse;

use fleet_twin_timeline::judge::Verdict;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::Sparkline;

use super::heat_map::HeatMap;
use super::log::{Log, Scope};
use super::rollouts;
use crate::look::{self, BUSY, FAINT, PLAIN, span};
use crate::player::Player;

const BORDERS: u16 = 2;
const MIN_LOG_HEIGHT: u16 = 5;

/// True while the log is still reading back.
pub(super) fn draw(
    frame: &mut Frame<'_>,
    area: Rect,
    player: &mut Player<'_>,
    map: &mut HeatMap,
    log: &mut Log,
) -> bool {
    let scene = player.scene();
    let rollouts = rollouts::lines(scene, player.clock, area.width - 4);
    let gauges = match area.height {
        ..15 => 0,
        15..30 => 5,
        _ => 7,
    };
    let wanted = rollouts
        .iter()
        .map(Vec::len)
        .sum::<usize>()
        .clamp(1, area.height.into()) as u16
        + BORDERS;
    let room = area.height - gauges;
    let map_height = map.height(
        scene,
        Rect {
            height: room - wanted.min(room / 3).max(BORDERS + 1),
            ..area
        },
    );
    let spare = (room - map_height).saturating_sub(wanted);
    let log_height = if spare >= MIN_LOG_HEIGHT { spare } else { 0 };
    let [top, middle, gauges, bottom] = Layout::vertical([
        Length(map_height),
        Fill(1),
        Length(gauges),
        Length(log_height),
    ])
    .areas(area);
    map.draw(frame, top, scene);
    draw_rollouts(frame, middle, rollouts);
    let [left, right] = Layout::horizontal([Fill(2), Fill(3)]).areas(gauges);
    draw_churn(frame, left, player);
    draw_checks(frame, right, player);
    log_height > 0 && {
        log.refresh(player, Scope::Headlines);
        log.draw(frame, bottom, "Events")
    }
}

fn draw_rollouts(frame: &mut Frame<'_>, area: Rect, rollouts: Vec<Vec<Line<'static>>>) {
    let (all, mut shown, mut lines) = (rollouts.len(), 0, Vec::new());
    for rollout in rollouts {
        shown += usize::from(lines.len() + usize::from(BORDERS) < area.height.into());
        lines.extend(rollout);
    }
    if lines.is_empty() {
        lines.push(span("No profile matches a cluster yet.", FAINT).into());
    }
    let count = if shown < all {
        format!("{shown}/{all}")
    } else {
        all.to_string()
    };
    let inner = look::open(frame, area, look::panel(format!("Rollouts [{count}]")));
    look::list(frame, inner, lines, None);
}

fn draw_churn(frame: &mut Frame<'_>, area: Rect, player: &Player<'_>) {
    let (counts, each) = player
        .recording
        .churn(player.clock, area.width.saturating_sub(4).into());
    let (total, peak) = (
        counts.iter().sum::<u64>(),
        counts.iter().max().copied().unwrap_or(0),
    );
    let scale = span(format!(" peak {peak} in {each} "), PLAIN);
    let panel = look::panel(format!("Pod churn [{total}]")).title_bottom(scale);
    // A bar too short for its own eighth of a cell would hide that anything happened.
    let least = peak.div_ceil(8 * u64::from(area.height.saturating_sub(BORDERS)).max(1));
    let bars = counts
        .into_iter()
        .map(|count| if count == 0 { 0 } else { count.max(least) });
    frame.render_widget(
        Sparkline::default()
            .block(panel)
            .data(bars)
            .bar_set(ratatui::symbols::bar::NINE_LEVELS)
            .style(BUSY),
        area,
    );
}

fn draw_checks(frame: &mut Frame<'_>, area: Rect, player: &Player<'_>) {
    let mut standings = player.standings();
    standings.sort_by_key(|standing| Reverse((standing.verdict, standing.invariant)));
    let holding = standings
        .iter()
        .filter(|standing| standing.verdict == Verdict::Passed)
        .count();
    let inner = look::open(
        frame,
        area,
        look::panel(format!(
            "Invariants and checks [{holding}/{} hold]",
            standings.len()
        )),
    );
    let lines = standings.iter().take(inner.height.into()).map(|standing| {
        let (glyph, _, style) = look::verdict(standing.verdict);
        let words = if standing.verdict == Verdict::Passed {
            PLAIN
        } else {
            style
        };
        Line::from(vec![
            span(format!("{glyph} "), style),
            span(&standing.name, words),
        ])
    });
    let none = standings
        .is_empty()
        .then(|| span("None so far.", FAINT).into());
    look::list(frame, inner, lines.chain(none).collect(), None);
}
