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
use crate::player::Player;
use crate::theme::{self, BUSY, FAINT, PLAIN, span};

const BORDERS: u16 = 2;
const MIN_LOG_HEIGHT: u16 = 5;

/// Returns true while the log is still reading older events.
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
    if log_height == 0 {
        return false;
    }
    log.refresh(player, Scope::Headlines);
    log.draw(frame, bottom, "Events")
}

fn draw_rollouts(frame: &mut Frame<'_>, area: Rect, rollouts: Vec<Vec<Line<'static>>>) {
    let all = rollouts.len();
    let mut shown = 0;
    let mut lines = Vec::new();
    for rollout in rollouts {
        if lines.len() + usize::from(BORDERS) < area.height.into() {
            shown += 1;
        }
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
    let inner = theme::draw_panel(frame, area, theme::panel(format!("Rollouts [{count}]")));
    theme::draw_lines(frame, inner, lines, None);
}

fn draw_churn(frame: &mut Frame<'_>, area: Rect, player: &Player<'_>) {
    let (counts, interval) = player
        .recording
        .churn(player.clock, area.width.saturating_sub(4).into());
    let total = counts.iter().sum::<u64>();
    let peak = counts.iter().max().copied().unwrap_or(0);
    let scale = span(format!(" peak {peak} in {interval} "), PLAIN);
    let panel = theme::panel(format!("Pod churn [{total}]")).title_bottom(scale);
    // A bar too short for its own eighth of a cell would hide that anything happened.
    let min_visible = peak.div_ceil(8 * u64::from(area.height.saturating_sub(BORDERS)).max(1));
    let bars = counts.into_iter().map(|count| {
        if count == 0 {
            0
        } else {
            count.max(min_visible)
        }
    });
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
    let mut check_results = player.check_results();
    check_results
        .sort_by_key(|check_result| Reverse((check_result.verdict, check_result.invariant)));
    let holding = check_results
        .iter()
        .filter(|check_result| check_result.verdict == Verdict::Passed)
        .count();
    let inner = theme::draw_panel(
        frame,
        area,
        theme::panel(format!(
            "Invariants and checks [{holding}/{} hold]",
            check_results.len()
        )),
    );
    let lines = check_results
        .iter()
        .take(inner.height.into())
        .map(|check_result| {
            let (glyph, _, style) = theme::verdict(check_result.verdict);
            let name_style = if check_result.verdict == Verdict::Passed {
                PLAIN
            } else {
                style
            };
            Line::from(vec![
                span(format!("{glyph} "), style),
                span(&check_result.name, name_style),
            ])
        });
    let mut lines: Vec<Line<'_>> = lines.collect();
    if check_results.is_empty() {
        lines.push(span("None so far.", FAINT).into());
    }
    theme::draw_lines(frame, inner, lines, None);
}
