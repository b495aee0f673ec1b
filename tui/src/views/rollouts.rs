//! A progress bar for each profile, and who holds its `maxUpdate` slots. Those in trouble come first.

use std::cmp::Reverse;

use fleet_twin_explain::{Progress, Scene};
use fleet_twin_model::{Name, Time};
use fleet_twin_timeline::stage::Stage;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::theme::{self, BAD, BUSY, FAINT, GOOD, HELD, PLAIN, STRONG, WAITING, span};

/// One or two lines for each profile that has clusters.
pub(super) fn lines(scene: &Scene, clock: Time, width: u16) -> Vec<Vec<Line<'static>>> {
    let profiles = scene
        .fleet
        .profiles
        .keys()
        .map(|name| (name, scene.progress(name)));
    let mut profiles: Vec<_> = profiles
        .filter(|(_, progress)| *progress != Progress::default())
        .collect();
    profiles.sort_by_key(|(_, progress)| {
        let is_under_way = progress.updating + progress.held > 0;
        Reverse((progress.failed > 0, is_under_way, progress.leaving > 0))
    });
    let bar_width = usize::from(width).saturating_sub(64).clamp(8, 50);
    let names = profiles
        .iter()
        .map(|(name, _)| vec![span(&***name, STRONG), Span::raw("")]);
    let names = theme::columns(names.collect(), (width / 4 + 9).min(99));
    let entries = profiles
        .iter()
        .zip(names)
        .map(|((name, progress), mut line)| {
            line.extend(bar(*progress, bar_width));
            line.extend(counts(*progress));
            [line]
                .into_iter()
                .chain(slots(scene, name, clock, width))
                .collect()
        });
    entries.collect()
}

/// The count, the glyph, the word and the style of each part of a progress bar.
fn parts(progress: Progress) -> [(usize, &'static str, &'static str, Style); 5] {
    [
        (progress.updated, "█", "updated", GOOD),
        (progress.failed, "✗", "failed", BAD),
        (progress.updating, "▒", "updating", BUSY),
        (progress.held, "░", "held", HELD),
        (progress.leaving, "-", "leaving", WAITING),
    ]
}

/// A part that is not empty gets a cell, however small its share.
fn bar(progress: Progress, width: usize) -> Vec<Span<'static>> {
    let parts = parts(progress);
    let total: usize = parts.iter().map(|part| part.0).sum();
    let mut cells = parts.map(|(count, ..)| (count * width / total).max(count.min(1)));
    let used: usize = cells.iter().sum();
    // The widest part takes up the error of rounding.
    if let Some(widest) = cells.iter_mut().max() {
        *widest = *widest + width - used;
    }
    parts
        .iter()
        .zip(cells)
        .map(|((_, glyph, _, style), cells)| span(glyph.repeat(cells), *style))
        .collect()
}

fn counts(progress: Progress) -> impl Iterator<Item = Span<'static>> {
    let parts = parts(progress).into_iter().filter(|(count, ..)| *count > 0);
    parts.map(|(count, _, word, style)| span(format!(" {count} {word}"), style))
}

/// The line that lists the clusters which hold the profile's `maxUpdate` slots, worst first.
fn slots(scene: &Scene, profile: &Name, clock: Time, width: u16) -> Option<Line<'static>> {
    let mut holders: Vec<_> = scene.slot_holders(profile).collect();
    if holders.is_empty() {
        return None;
    }
    holders.sort_by_cached_key(|id| {
        Reverse(
            scene.fleet[*id]
                .summary(profile)
                .map(|summary| summary.stage()),
        )
    });
    let slots = scene.fleet.profiles[profile].slots.max(holders.len());
    let mut line = Line::from(span(format!("  slots {}/{slots}:", holders.len()), FAINT));
    for (shown, id) in holders.iter().enumerate() {
        let cluster = &scene.fleet[*id];
        let summary = cluster.summary(profile);
        let (glyph, _, style) =
            theme::stage(summary.map_or(Stage::Blocked, |summary| summary.stage()));
        let stuck = summary.filter(|summary| summary.stage() == Stage::Failed);
        let age = stuck.map(|summary| {
            format!(
                " ({})",
                theme::age(clock - scene.stage_since(cluster, summary))
            )
        });
        let holder = span(
            format!(
                " {glyph} {}{}",
                cluster.short_name(),
                age.unwrap_or_default()
            ),
            style,
        );
        let rest = span(format!(" +{} more", holders.len() - shown), PLAIN);
        let reserved = if shown + 1 < holders.len() {
            rest.width()
        } else {
            0
        };
        if line.width() + holder.width() + reserved > width.into() {
            return Some(line + rest);
        }
        line.push_span(holder);
    }
    Some(line)
}
