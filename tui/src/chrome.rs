//! What surrounds every view: the tabs, the clock with its scrub bar, and the bottom line.

use fleet_twin_model::Time;
use fleet_twin_model::event::Settlement;
use fleet_twin_timeline::judge::Verdict;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::keys::{self, Action, View};
use crate::look::{self, ACCENT, BAD, BUSY, FAINT, GOOD, PLAIN, SELECTED, STRONG, span};
use crate::player::Player;
use crate::prompt::{Prompt, Purpose};

pub(crate) fn tabs(frame: &mut Frame<'_>, area: Rect, shown: View, player: &Player<'_>) {
    let worst = player
        .standings()
        .iter()
        .map(|standing| standing.verdict)
        .max();
    let tabs = View::ALL.into_iter().zip(1..).map(|(view, number)| {
        let alarm = worst
            .filter(|worst| view == View::Checks && *worst != Verdict::Passed)
            .map(look::verdict);
        let (glyph, _, style) = alarm.unwrap_or(("", "", PLAIN));
        let style = if view == shown {
            ACCENT.patch(SELECTED)
        } else {
            style
        };
        span(format!(" {number} {view:?}{glyph} "), style)
    });
    let (tabs, name) = (
        Line::from_iter(tabs),
        span(format!("{} ", player.info.name), STRONG),
    );
    let gap = usize::from(area.width)
        .saturating_sub(tabs.width() + name.width())
        .max(1);
    frame.render_widget(tabs + Span::raw(" ".repeat(gap)) + name, area);
}

pub(crate) fn clock(frame: &mut Frame<'_>, area: Rect, player: &Player<'_>) {
    let (state, style) = match player {
        Player {
            errand: Some(_), ..
        } => ("» seeking", BUSY),
        _ if player.trouble().is_some() => ("✗ stale  ", BAD),
        Player {
            is_playing: true, ..
        } if player.is_live() && !player.is_in_the_past() => ("● live   ", GOOD),
        Player {
            is_playing: true, ..
        } => ("▶ playing", GOOD),
        _ if player.is_loading() => ("» loading", BUSY),
        _ if player.is_at_the_end() => ("■ ended  ", STRONG),
        _ => ("‖ paused ", BUSY),
    };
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
    let whole = player.newest().as_millis().max(1) as f64;
    let column =
        |time: Time| ((time.as_millis() as f64 / whole * width as f64) as usize).min(width - 1);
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
    for failure in player
        .recording
        .failures()
        .iter()
        .copied()
        .chain(player.failed_checks())
    {
        bar[column(failure.at)] = Span::styled("✗", BAD);
    }
    bar[playhead] = span("●", STRONG);
    bar
}

fn step(player: &Player<'_>) -> Vec<Span<'static>> {
    let (scene, steps) = (player.scene(), &player.info.steps);
    let Some(index) = scene.step else {
        return Vec::new();
    };
    let title = match steps.get(index) {
        Some(title) => format!("  step {}/{} {title}", index + 1, steps.len()),
        None => "  settle".into(),
    };
    let last = scene
        .settled
        .filter(|(at, _)| player.is_at_the_end() && *at == player.clock);
    let outcome = last.map(|(_, outcome)| match outcome {
        Settlement::Converged => span("  converged", GOOD),
        Settlement::Blocked => span("  blocked", BAD),
        Settlement::Flapping => span("  flapping", BAD),
        Settlement::TimedOut => span("  timed out", BAD),
    });
    let restarts =
        (scene.restarts > 0).then(|| span(format!("  restarts: {}", scene.restarts), FAINT));
    outcome
        .into_iter()
        .chain([span(title, PLAIN)])
        .chain(restarts)
        .collect()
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
    let (mut line, help) = (
        Line::default(),
        Line::from_iter(hint(&Action::Help).into_iter().flatten()),
    );
    for spans in actions.iter().filter_map(hint) {
        if line.width() + spans.iter().map(Span::width).sum::<usize>() + help.width()
            <= usize::from(width)
        {
            line.extend(spans);
        }
    }
    line.extend(help);
    line
}

pub(crate) fn notice(text: &str, style: Style, width: u16) -> Vec<Line<'static>> {
    const MAX_LINES: usize = 3;
    let mut lines = look::wrapped(
        span(if style == BAD { " ✗ " } else { " " }, style),
        text,
        style,
        width,
    );
    lines.truncate(MAX_LINES);
    lines
}

pub(crate) fn prompt(frame: &mut Frame<'_>, area: Rect, prompt: &Prompt) {
    let sign = span(
        if prompt.purpose == Purpose::Command {
            ":"
        } else {
            "/"
        },
        ACCENT,
    );
    let before: String = prompt
        .input
        .value()
        .chars()
        .take(prompt.input.cursor())
        .collect();
    let cursor = u16::try_from(1 + span(before, PLAIN).width()).unwrap_or(u16::MAX);
    let scroll = cursor.saturating_sub(area.width - 1);
    let mut line = Line::from(vec![sign, span(prompt.input.value(), PLAIN)]);
    let advice = span(prompt.advice(), FAINT);
    if let Some(gap @ 2..) = usize::from(area.width).checked_sub(line.width() + advice.width() + 1)
    {
        line.extend([Span::raw(" ".repeat(gap)), advice]);
    }
    frame.render_widget(
        ratatui::widgets::Paragraph::new(line).scroll((0, scroll)),
        area,
    );
    frame.set_cursor_position((area.x + cursor - scroll, area.y));
}
