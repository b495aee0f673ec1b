//! The wording of single findings, which text and Markdown share. It is not yet escaped for either.

use fleet_twin_model::wording::{count, some_of};
use fleet_twin_model::{Name, SveltosVersion};

use super::report::{Cause, Change, Handover, Race, Variant};
use crate::Plan;
use crate::findings::{Action, Target};
use crate::objects::is_cluster;
use crate::read::edit::ChangeType;
use crate::simulate::order::Order;

/// How many causes of one change are named.
const MAX_CAUSES: usize = 3;

/// The first `limit` items and, if there are more, words such as `... and 2 more`.
pub(crate) fn truncate<T>(items: &[T], limit: usize) -> (&[T], Option<String>) {
    if items.len() <= limit {
        return (items, None);
    }
    (
        &items[..limit],
        Some(format!("... and {} more", items.len() - limit)),
    )
}

/// The action as a verb, such as `uninstalls`, `may uninstall` or `fails to upgrade`.
pub(crate) fn verb(change: &Change) -> String {
    let is_rollback = change.action == Action::Rollback;
    let infinitive = if is_rollback {
        "roll back"
    } else {
        change.action.as_str()
    };
    if !change.ok {
        format!("fails to {infinitive}")
    } else if change.race.as_ref().is_some_and(|race| race.is_partial) {
        format!("may {infinitive}")
    } else if is_rollback {
        "rolls back".into()
    } else {
        format!("{infinitive}s")
    }
}

/// Whether the change deletes the object that registers a cluster with Sveltos.
fn is_deregistration(change: &Change) -> bool {
    matches!(&change.target, Target::Object(key) if is_cluster(key) && change.profiles.is_empty())
}

/// Words such as ` on 12 clusters`. The deletion of a cluster needs none.
pub(crate) fn on_clusters(change: &Change) -> String {
    if is_deregistration(change) {
        String::new()
    } else {
        format!(
            " on {}",
            cluster_count(&change.clusters, change.race.as_ref())
        )
    }
}

/// Words such as `12 clusters`, or `2 to 3 of 12 clusters` if the seed decides which.
pub(crate) fn cluster_count(clusters: &[Name], race: Option<&Race>) -> String {
    if matches!(clusters, [only] if *only == "management") {
        return "the management cluster".into();
    }
    let all = count(clusters.len(), "cluster");
    match race.and_then(|race| race.clusters_per_seed) {
        Some((fewest, most)) if most < clusters.len() && fewest == most => {
            format!("{most} of {all}")
        }
        Some((fewest, most)) if most < clusters.len() => format!("{fewest} to {most} of {all}"),
        Some((fewest, _)) if fewest < clusters.len() => format!("up to {all}"),
        Some(_) | None => all,
    }
}

/// The target, with its chart versions if they are the same on all clusters.
pub(crate) fn target_with_versions(change: &Change) -> String {
    let mut versions: Vec<String> = change.variants.iter().map(chart_versions).collect();
    versions.dedup();
    match &versions[..] {
        [same] if !same.is_empty() => format!("{} {same}", change.target),
        _ => change.target.to_string(),
    }
}

fn chart_versions(variant: &Variant) -> String {
    match (&variant.from, &variant.to) {
        (Some(from), Some(to)) if from != to => format!("{from} -> {to}"),
        (Some(version), _) | (_, Some(version)) => version.to_string(),
        (None, None) => String::new(),
    }
}

/// A line such as `on a, b, c: 1.0.0 -> 2.0.0`, for a change that has several variants.
pub(crate) fn variant_title(variant: &Variant) -> String {
    let mut details = Vec::new();
    let versions = chart_versions(variant);
    if !versions.is_empty() {
        details.push(versions);
    }
    if variant.transient {
        details.push("undone later".into());
    }
    let clusters = some_of(&variant.clusters);
    if details.is_empty() {
        format!("on {clusters}")
    } else {
        format!("on {clusters}: {}", details.join(", "))
    }
}

/// Whether the diffs of a change say more than that all of an object is new.
pub(crate) fn has_useful_diff(change: &Change, plan: &Plan) -> bool {
    let is_recreated = || {
        plan.changes
            .iter()
            .any(|other| other.destructive && other.target == change.target)
    };
    change.action != Action::Create || is_recreated()
}

/// The lines that tell a reviewer more about a change, apart from its causes.
pub(crate) fn change_details(change: &Change, plan: &Plan) -> Vec<String> {
    let variants = &change.variants;
    let mut lines = Vec::new();
    if change.removes_cni {
        lines.push("this is a CNI: without it, nodes lose their pod network".into());
    }
    if change.action == Action::Uninstall && variants.iter().all(|variant| variant.from.is_none()) {
        lines.push("wherever it is installed, which the input does not show".into());
    }
    if variants.iter().any(|variant| variant.transient) {
        lines.push(transient_detail(change));
    }
    if is_deregistration(change) {
        let outcome = match change.target.kind() {
            "Cluster" => "Cluster API destroys the cluster",
            _ => "Sveltos stops managing the cluster, and leaves its add-ons in place",
        };
        lines.push(outcome.into());
    }
    let is_unchanged = |variant: &Variant| variant.from == variant.to && variant.diff.is_empty();
    if change.action == Action::Upgrade && variants.iter().all(is_unchanged) {
        let reasons = "with the same version and values: for new patches, for a retry, or because Helm keeps the old values when it is given none";
        lines.push(reasons.into());
    }
    if change.allowed {
        lines.push("accepted by --allow".into());
    }
    if let Some(race) = &change.race {
        lines.extend(race_details(race, plan));
    }
    lines
}

fn transient_detail(change: &Change) -> String {
    let scope = if change.transient {
        ""
    } else {
        " on some clusters"
    };
    let outcome = match change.action {
        Action::Uninstall => format!("installed again after up to {}", change.gone_for),
        Action::Delete => format!("recreated after up to {}", change.gone_for),
        Action::Install | Action::Create => "removed again by the end".into(),
        Action::Rollback | Action::Upgrade | Action::Update => "undone by the end".into(),
    };
    format!("only on the way{scope}: {outcome}")
}

/// The lines that say on how many seeds a finding occurs, and under which conditions.
pub(crate) fn race_details(race: &Race, plan: &Plan) -> Vec<String> {
    if !race.is_partial {
        return vec![
            "depends on a race: which clusters it happens on differs from seed to seed".into(),
        ];
    }
    let example = race
        .seed
        .map(|seed| format!(", such as {}", seed.0))
        .unwrap_or_default();
    let mut lines = vec![format!(
        "depends on a race: it happens on {} of {} seeds{example}",
        race.seeds, plan.seeds.tried
    )];
    if !race.only_orders.is_empty() && !race.only_orders.contains(&Order::Together) {
        let condition = if race.only_orders.contains(&Order::PruneFirst) {
            "only if deletions are applied first, as Argo CD does; if your tool deletes last, pass --prune-last"
        } else {
            "only if one edit is applied before another; merge the one that is needed first by itself"
        };
        lines.push(condition.into());
    }
    if !race.only_sveltos.is_empty() {
        lines.push(format!(
            "only on Sveltos {}; name yours with --sveltos",
            sveltos_versions(&race.only_sveltos)
        ));
    }
    lines
}

pub(crate) fn sveltos_versions(versions: &[SveltosVersion]) -> String {
    let versions: Vec<String> = versions.iter().map(ToString::to_string).collect();
    versions.join(" and ")
}

/// The file and line of a cause, such as `cni.yaml:14` or `cni.yaml:14 in origin/main`.
pub(crate) fn location(cause: &Cause) -> String {
    match &cause.commit {
        Some(commit) => format!("{}:{} in {commit}", cause.file, cause.line),
        None => format!("{}:{}", cause.file, cause.line),
    }
}

/// A line such as `cni.yaml:14: clusterSelector of ClusterProfile cni changes`.
pub(crate) fn cause(cause: &Cause) -> String {
    let verb = match cause.change_type {
        ChangeType::Added => "is added",
        ChangeType::Changed => "changes",
        ChangeType::Removed => "is removed",
    };
    let field = match cause.field.strip_prefix("metadata.labels.") {
        Some(label) => format!("label {label} of "),
        None if cause.field.is_empty() => String::new(),
        None => format!("{} of ", cause.field.trim_start_matches("spec.")),
    };
    format!("{}: {field}{} {verb}", location(cause), cause.object)
}

/// A line for each of the first few causes, starting with `prefix`.
pub(crate) fn cause_lines(causes: &[Cause], prefix: &str) -> Vec<String> {
    let (shown, more) = truncate(causes, MAX_CAUSES);
    let lines = shown
        .iter()
        .map(|shown| format!("{prefix}{}", cause(shown)));
    lines.chain(more).collect()
}

pub(crate) fn caused_by(causes: &[Cause]) -> Vec<String> {
    cause_lines(causes, "caused by ")
}

pub(crate) fn handover(handover: &Handover) -> String {
    let target = &handover.target;
    let on = cluster_count(&handover.clusters, None);
    match (&handover.from, &handover.to) {
        (Some(from), Some(to)) => format!("hands {target} over from {from} to {to} on {on}"),
        (None, Some(to)) => format!("lets {to} adopt {target} on {on}"),
        (_, None) => format!("leaves {target} in place, managed by no profile, on {on}"),
    }
}
