//! The parts around every view: the tabs, the clock with its scrub bar, and the bottom line.

use fleet_twin_model::Time;
use fleet_twin_model::event::SettleOutcome;
use fleet_twin_timeline::judge::Verdict;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::keys::{self, Action, View};
use crate::player::Player;
use crate::prompt::{Prompt, PromptKind};
use crate::theme::{self, ACCENT, BAD, BUSY, FAINT, GOOD, PLAIN, SELECTED, STRONG, span};

pub(crate) fn tabs(frame: &mut Frame<'_>, area: Rect, shown: View, player: &Player<'_>) {
    let worst = player
        .check_results()
        .iter()
        .map(|check_result| check_result.verdict)
        .max();
    let tabs = View::ALL.into_iter().zip(1..).map(|(view, number)| {
        let (glyph, _, style) = match worst {
            Some(worst) if view == View::Checks && worst != Verdict::Passed => {
                theme::verdict(worst)
            }
            _ => ("", "", PLAIN),
        };
        let style = if view == shown {
            ACCENT.patch(SELECTED)
        } else {
            style
        };
        span(format!(" {number} {view:?}{glyph} "), style)
    });
    let tabs = Line::from_iter(tabs);
    let name = span(format!("{} ", player.info.name), STRONG);
    let gap = usize::from(area.width)
        .saturating_sub(tabs.width() + name.width())
        .max(1);
    frame.render_widget(tabs + Span::raw(" ".repeat(gap)) + name, area);
}

fn playback_state(player: &Player<'_>) -> (&'static str, Style) {
    if player.request.is_some() {
        ("» seeking", BUSY)
    } else if player.stale_reason().is_some() {
        ("✗ stale  ", BAD)
    } else if player.is_playing && player.is_live() && !player.is_in_the_past() {
        ("● live   ", GOOD)
    } else if player.is_playing {
        ("▶ playing", GOOD)
    } else if player.is_loading() {
        ("» loading", BUSY)
    } else if player.is_at_the_end() {
        ("■ ended  ", STRONG)
    } else {
        ("‖ paused ", BUSY)
    }
}

pub(crate) fn clock(frame: &mut Frame<'_>, area: Rect, player: &Player<'_>) {
    let (state, style) = playback_state(player);
    let is_wall_clock = player.is_live() && !player.is_in_the_past();
    let mut line = Line::from(vec![
        span(format!(" {state} "), style.bold()),
        span(
            format!("{}x ", if is_wall_clock { 1.0 } else { player.speed }),
            PLAIN,
        ),
        span(format!("{:>7} ", player.clock), STRONG),
    ]);
    line.extend(scrub_bar(player, usize::from(area.width) / 6));
    if player.is_in_the_past() {
        line.push_span(span(format!(" {}", player.newest()), FAINT));
    }
    line.extend(step(player));
    frame.render_widget(line, area);
}

fn scrub_bar(player: &Player<'_>, width: usize) -> Vec<Span<'static>> {
    let total_millis = player.newest().as_millis().max(1) as f64;
    let column = |time: Time| {
        ((time.as_millis() as f64 / total_millis * width as f64) as usize).min(width - 1)
    };
    let playhead = column(player.clock);
    let mut bar: Vec<Span<'_>> = (0..width)
        .map(|at| {
            if at < playhead {
                span("━", ACCENT)
            } else {
                span("─", FAINT)
            }
        })
        .collect();
    for failure in player.failures() {
        bar[column(failure.at)] = Span::styled("✗", BAD);
    }
    bar[playhead] = span("●", STRONG);
    bar
}

fn step(player: &Player<'_>) -> Vec<Span<'static>> {
    let scene = player.scene();
    let steps = &player.info.steps;
    let Some(index) = scene.step else {
        return Vec::new();
    };
    let title = match steps.get(index) {
        Some(title) => format!("  step {}/{} {title}", index + 1, steps.len()),
        None => "  settle".into(),
    };
    let mut spans = Vec::new();
    if let Some((at, outcome)) = scene.settled
        && at == player.clock
        && player.is_at_the_end()
    {
        spans.push(match outcome {
            SettleOutcome::Converged => span("  converged", GOOD),
            SettleOutcome::Blocked => span("  blocked", BAD),
            SettleOutcome::Flapping => span("  flapping", BAD),
            SettleOutcome::TimedOut => span("  timed out", BAD),
        });
    }
    spans.push(span(title, PLAIN));
    if scene.restarts > 0 {
        spans.push(span(format!("  restarts: {}", scene.restarts), FAINT));
    }
    spans
}

/// As many of the hints as fit, and always the one for help.
pub(crate) fn hints(actions: &[Action], width: u16) -> Line<'static> {
    let hint = |action: &Action| {
        keys::hint(*action).map(|(key, word)| {
            [
                span(format!(" {key} "), ACCENT),
                span(format!("{word} "), FAINT),
            ]
        })
    };
    let mut line = Line::default();
    let help = Line::from_iter(hint(&Action::Help).into_iter().flatten());
    for spans in actions.iter().filter_map(hint) {
        let needed: usize = spans.iter().map(Span::width).sum();
        if line.width() + needed + help.width() <= usize::from(width) {
            line.extend(spans);
        }
    }
    line.extend(help);
    line
}

pub(crate) fn notice(text: &str, is_error: bool, width: u16) -> Vec<Line<'static>> {
    const MAX_LINES: usize = 3;
    let prefix = if is_error {
        span(" ✗ ", BAD)
    } else {
        span(" ", STRONG)
    };
    let style = prefix.style;
    let mut lines = theme::wrapped(prefix, text, style, width);
    lines.truncate(MAX_LINES);
    lines
}

pub(crate) fn prompt(frame: &mut Frame<'_>, area: Rect, prompt: &Prompt) {
    let sign = match prompt.kind {
        PromptKind::Command => span(":", ACCENT),
        PromptKind::Filter => span("/", ACCENT),
    };
    let before_cursor: String = prompt
        .input
        .value()
        .chars()
        .take(prompt.input.cursor())
        .collect();
    let cursor = u16::try_from(1 + span(before_cursor, PLAIN).width()).unwrap_or(u16::MAX);
    let scroll = cursor.saturating_sub(area.width - 1);
    let mut line = Line::from(vec![sign, span(prompt.input.value(), PLAIN)]);
    let usage_hint = span(prompt.usage_hint(), FAINT);
    if let Some(gap @ 2..) =
        usize::from(area.width).checked_sub(line.width() + usage_hint.width() + 1)
    {
        line.extend([Span::raw(" ".repeat(gap)), usage_hint]);
    }
    frame.render_widget(
        ratatui::widgets::Paragraph::new(line).scroll((0, scroll)),
        area,
    );
    frame.set_cursor_position((area.x + cursor - scroll, area.y));
}
