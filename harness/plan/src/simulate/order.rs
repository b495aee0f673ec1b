//! The orders in which deployment tools apply the edits of one change.
//!
//! Sveltos reacts to each write as it comes, so it may act on a half-applied change.

use fleet_twin_model::api::{Profile, text};
use fleet_twin_model::{Digest, DrawPurpose, Duration, Seed};
use serde::Serialize;

use crate::objects::is_cluster;
use crate::read::edit::Edit;

/// The time between two batches of edits. It is what Argo CD waits between sync waves.
pub(crate) const PAUSE: Duration = Duration::seconds(2);

const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";

/// How the edits of a trial are applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Order {
    /// All edits at once: referenced content, profiles, clusters, and then deletions.
    Together,
    /// The deletions, a pause, and then the rest, as Argo CD does.
    PruneFirst,
    /// In any order, with a pause somewhere in between, as when files are applied one by one.
    Shuffled,
}

/// When the user's deployment tool deletes the objects that the manifests no longer hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Pruning {
    /// The tool may delete at any time, so every order is played.
    #[default]
    AnyTime,
    /// The tool deletes only after it has applied everything else.
    Last,
}

impl Order {
    /// Any three seeds in a row cover all the orders.
    pub fn of(seed: Seed) -> Self {
        match seed.0 % 3 {
            1 => Self::Together,
            2 => Self::PruneFirst,
            _ => Self::Shuffled,
        }
    }
}

/// Splits the edits into those to apply at once, and those to apply after the [`PAUSE`].
pub(crate) fn batches(mut edits: Vec<&Edit>, seed: Seed, pruning: Pruning) -> [Vec<&Edit>; 2] {
    let draw = |edit: &Edit| seed.draw(DrawPurpose::KeyOrder, Digest::of(&edit.key), 0);
    let is_pruned_last = |edit: &Edit| {
        edit.is_deletion() && (pruning == Pruning::Last || has_prune_last_annotation(edit))
    };
    edits.sort_by_cached_key(|edit| {
        let rank = apply_rank(edit);
        (
            edit.is_deletion(),
            sync_wave(edit),
            if edit.is_deletion() { -rank } else { rank },
            draw(edit),
        )
    });
    match Order::of(seed) {
        Order::Together => [edits, Vec::new()],
        Order::PruneFirst => {
            let (pruned, rest): (Vec<_>, Vec<_>) = edits
                .into_iter()
                .partition(|edit| edit.is_deletion() && !is_pruned_last(edit));
            if pruned.is_empty() {
                [rest, Vec::new()]
            } else {
                [pruned, rest]
            }
        }
        Order::Shuffled if edits.len() < 2 => [edits, Vec::new()],
        Order::Shuffled => {
            edits.sort_by_cached_key(|edit| (is_pruned_last(edit), sync_wave(edit), draw(edit)));
            let cut =
                seed.draw(DrawPurpose::EditOrder, Digest::default(), 0) % (edits.len() as u64 - 1);
            let later = edits.split_off(1 + cut as usize);
            [edits, later]
        }
    }
}

/// Referenced content is applied before profiles, and profiles before clusters. Deletions go the
/// other way round.
fn apply_rank(edit: &Edit) -> i8 {
    if is_cluster(&edit.key) {
        2
    } else if Profile::is_profile(&edit.key) {
        1
    } else {
        0
    }
}

fn has_prune_last_annotation(edit: &Edit) -> bool {
    let options = edit
        .old
        .as_ref()
        .and_then(|old| old.annotation(SYNC_OPTIONS))
        .unwrap_or_default();
    options
        .split(',')
        .any(|option| option.trim() == "PruneLast=true")
}

/// Argo CD applies lower waves first.
fn sync_wave(edit: &Edit) -> i64 {
    let Some(new) = &edit.new else { return 0 };
    text(&new.body()["metadata"]["annotations"][SYNC_WAVE])
        .parse()
        .unwrap_or_default()
}
