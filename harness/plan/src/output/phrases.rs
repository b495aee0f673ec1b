//! The words that the text and the Markdown of a plan share. None is escaped yet.

use fleet_twin_model::wording::{count, shell_word, some_of};
use fleet_twin_model::{Name, SveltosVersion};
use fleet_twin_timeline::judge::Verdict;

use crate::Plan;
use crate::findings::{Target, Verb};
use crate::objects::is_cluster;
use crate::output::report::{Cause, Change, Handover, Race, Variant};
use crate::read::edit::How;
use crate::simulate::order::Order;

/// How many causes of one change are named.
const MAX_CAUSES: usize = 3;
/// How many removals a suggested `--allow` names.
const MAX_NAMED: usize = 5;

/// The first `most` items, and the words for the rest.
pub(crate) fn first<T>(items: &[T], most: usize) -> (&[T], Option<String>) {
    let shown = &items[..items.len().min(most)];
    (
        shown,
        (shown.len() < items.len()).then(|| format!("... and {} more", items.len() - shown.len())),
    )
}

/// The plan in one sentence, led by the worst in it.
pub(crate) fn summary(plan: &Plan) -> String {
    let doubt = plan
        .unknown
        .iter()
        .find(|unknown| unknown.withholds_verdict);
    let more = |all: usize, noun| {
        if all > 1 {
            format!(", with {}", count(all - 1, noun))
        } else {
            String::new()
        }
    };
    let mut parts = Vec::new();
    if let Some(worst) = plan.changes.first() {
        let name = if let Target::Release(release) = &worst.target {
            release.name().into()
        } else {
            worst.target.to_string()
        };
        let (verb, place) = (verb(worst), place(worst));
        let back = if worst.destructive && worst.transient {
            " for a time"
        } else {
            ""
        };
        parts.push(format!(
            "{verb} {name}{back}{place}{}",
            more(plan.changes.len(), "more change")
        ));
    } else if let Some(handover) = plan.handovers.first() {
        parts.push(handover_line(handover) + &more(plan.handovers.len(), "more handover"));
    }
    if let Some(stall) = plan.stalls.first() {
        let on = if stall.clusters.is_empty() {
            String::new()
        } else {
            format!(" on {}", reach(&stall.clusters, stall.race.as_ref()))
        };
        parts.push(format!(
            "{} {}{on}",
            stall.profile,
            if stall.new { "stalls" } else { "stays stalled" }
        ));
    }
    parts.extend(doubt.map(|_| {
        if parts.is_empty() {
            "what this change does is not known"
        } else {
            "not all is known"
        }
        .into()
    }));
    if parts.is_empty() {
        let idle = match plan.without_effect.len() {
            0 => String::new(),
            many => format!(", despite {}", count(many, "edit")),
        };
        return format!(
            "no changes on {}{idle}",
            count(plan.cluster_count, "cluster")
        );
    }
    let is_held = plan.stalls.iter().any(|stall| stall.clusters.is_empty());
    parts.extend((plan.unchanged_count > 0).then(|| {
        format!(
            "{} {}",
            plan.unchanged_count,
            if is_held { "not reached" } else { "unchanged" }
        )
    }));
    let causes = plan
        .changes
        .first()
        .map(|it| &it.causes)
        .or(plan.stalls.first().map(|it| &it.causes));
    parts.extend(
        causes
            .and_then(|causes| causes.first())
            .map(|cause| format!("caused by {}", position(cause))),
    );
    parts.join("; ")
}

pub(crate) fn verb(change: &Change) -> String {
    let word = if change.action == Verb::Rollback {
        "roll back"
    } else {
        change.action.word()
    };
    match (change.ok, &change.race) {
        (false, _) => format!("fails to {word}"),
        (true, Some(race)) if race.is_partial => format!("may {word}"),
        (true, _) if change.action == Verb::Rollback => "rolls back".into(),
        (true, _) => format!("{word}s"),
    }
}

fn is_deregistration(change: &Change) -> bool {
    matches!(&change.target, Target::Object(key) if is_cluster(key) && change.profiles.is_empty())
}

/// ` on 12 clusters`; nothing for a cluster's own deletion.
pub(crate) fn place(change: &Change) -> String {
    if is_deregistration(change) {
        String::new()
    } else {
        format!(" on {}", reach(&change.clusters, change.race.as_ref()))
    }
}

/// `12 clusters`, or `2 to 3 of 12 clusters` if the seed decides which.
pub(crate) fn reach(clusters: &[Name], race: Option<&Race>) -> String {
    let all = count(clusters.len(), "cluster");
    match (clusters, race.and_then(|race| race.clusters_per_seed)) {
        ([only], _) if *only == "management" => "the management cluster".into(),
        (_, Some((fewest, most))) if most < clusters.len() && fewest == most => {
            format!("{most} of {all}")
        }
        (_, Some((fewest, most))) if most < clusters.len() => {
            format!("{fewest} to {most} of {all}")
        }
        (_, Some((fewest, _))) if fewest < clusters.len() => format!("up to {all}"),
        _ => all,
    }
}

/// The target, with its versions if they are the same on all clusters.
pub(crate) fn subject(change: &Change) -> String {
    let all: Vec<String> = change.variants.iter().map(versions).collect();
    match all
        .first()
        .filter(|first| !first.is_empty() && all.iter().all(|other| other == *first))
    {
        Some(versions) => format!("{} {versions}", change.target),
        None => change.target.to_string(),
    }
}

fn versions(variant: &Variant) -> String {
    match (&variant.from, &variant.to) {
        (Some(from), Some(to)) if from != to => format!("{from} -> {to}"),
        (Some(version), _) | (_, Some(version)) => version.to_string(),
        (None, None) => String::new(),
    }
}

/// `on 3 clusters (a, b, c): 1.0.0 -> 2.0.0`, for a change that has several variants.
pub(crate) fn variant_line(variant: &Variant) -> String {
    let details = [
        versions(variant),
        if variant.transient {
            "undone later".into()
        } else {
            String::new()
        },
    ];
    let details: Vec<String> = details
        .into_iter()
        .filter(|detail| !detail.is_empty())
        .collect();
    format!(
        "on {}{}{}",
        some_of(&variant.clusters),
        if details.is_empty() { "" } else { ": " },
        details.join(", ")
    )
}

/// Whether the diffs of a change say more than that all of an object is new.
pub(crate) fn has_telling_diff(change: &Change, plan: &Plan) -> bool {
    let is_recreated = || {
        plan.changes
            .iter()
            .any(|other| other.destructive && other.target == change.target)
    };
    change.action != Verb::Create || is_recreated()
}

/// What a reviewer should know about a change, its causes aside.
pub(crate) fn remarks(change: &Change, plan: &Plan) -> Vec<String> {
    let some = if change.transient {
        ""
    } else {
        " on some clusters"
    };
    let undone = change
        .variants
        .iter()
        .any(|variant| variant.transient)
        .then(|| match change.action {
            Verb::Uninstall => format!(
                "only on the way{some}: installed again after up to {}",
                change.gone_for
            ),
            Verb::Delete => format!(
                "only on the way{some}: recreated after up to {}",
                change.gone_for
            ),
            Verb::Install | Verb::Create => {
                format!("only on the way{some}: removed again by the end")
            }
            _ => format!("only on the way{some}: undone by the end"),
        });
    let fate = is_deregistration(change).then(|| match change.target.kind() {
        "Cluster" => "Cluster API destroys the cluster".to_owned(),
        _ => "Sveltos stops managing the cluster, and leaves its add-ons in place".to_owned(),
    });
    let is_same = |variant: &Variant| variant.from == variant.to && variant.diff.is_empty();
    let remarks = [
        change.removes_cni.then(|| "this is a CNI: without it, nodes lose their pod network".to_owned()),
        (change.action == Verb::Uninstall && change.variants.iter().all(|variant| variant.from.is_none()))
            .then(|| "wherever it is installed, which the input does not show".to_owned()),
        undone,
        fate,
        (change.action == Verb::Upgrade && change.variants.iter().all(is_same))
            .then(|| "with the same version and values: for new patches, for a retry, or because Helm keeps the old values when it is given none".to_owned()),
        change.allowed.then(|| "accepted by --allow".to_owned()),
    ];
    let races = change.race.iter().flat_map(|it| race(it, plan));
    remarks.into_iter().flatten().chain(races).collect()
}

/// How often something happens, and what it takes.
pub(crate) fn race(race: &Race, plan: &Plan) -> Vec<String> {
    if !race.is_partial {
        return vec![
            "depends on a race: which clusters it happens on differs from seed to seed".into(),
        ];
    }
    let replay = race
        .seed
        .map(|seed| format!(", such as {}", seed.0))
        .unwrap_or_default();
    let mut lines = vec![format!(
        "depends on a race: it happens on {} of {} seeds{replay}",
        race.seeds, plan.seeds.tried
    )];
    if !race.only_orders.is_empty() && !race.only_orders.contains(&Order::Together) {
        lines.push(if race.only_orders.contains(&Order::PruneFirst) {
            "only if deletions are applied first, as Argo CD does; if your tool deletes last, pass --prune-last".into()
        } else {
            "only if one edit is applied before another; merge the one that is needed first by itself".into()
        });
    }
    if !race.only_sveltos.is_empty() {
        lines.push(format!(
            "only on Sveltos {}; name yours with --sveltos",
            versions_in_words(&race.only_sveltos)
        ));
    }
    lines
}

fn versions_in_words(versions: &[SveltosVersion]) -> String {
    versions
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(" and ")
}

pub(crate) fn position(cause: &Cause) -> String {
    let commit = cause
        .commit
        .as_ref()
        .map(|commit| format!(" in {commit}"))
        .unwrap_or_default();
    format!("{}:{}{commit}", cause.file, cause.line)
}

/// `cni.yaml:14: spec.clusterSelector of ClusterProfile cni changes`.
pub(crate) fn cause(cause: &Cause) -> String {
    let how = match cause.how {
        How::Added => "is added",
        How::Changed => "changes",
        How::Removed => "is removed",
    };
    let field = match cause.field.strip_prefix("metadata.labels.") {
        Some(label) => format!("label {label} of "),
        None if cause.field.is_empty() => String::new(),
        None => format!("{} of ", cause.field.trim_start_matches("spec.")),
    };
    format!("{}: {field}{} {how}", position(cause), cause.object)
}

/// The first few, each as `describe` words it.
pub(crate) fn causes(causes: &[Cause], describe: fn(&Cause) -> String) -> Vec<String> {
    let (shown, more) = first(causes, MAX_CAUSES);
    shown.iter().map(describe).chain(more).collect()
}

pub(crate) fn caused_by(all: &[Cause]) -> Vec<String> {
    causes(all, |it| format!("caused by {}", cause(it)))
}

pub(crate) fn handover_line(
    Handover {
        target,
        from,
        to,
        clusters,
    }: &Handover,
) -> String {
    let on = reach(clusters, None);
    match (from, to) {
        (Some(from), Some(to)) => format!("hands {target} over from {from} to {to} on {on}"),
        (None, Some(to)) => format!("lets {to} adopt {target} on {on}"),
        (_, None) => format!("leaves {target} in place, managed by no profile, on {on}"),
    }
}

/// What was played.
pub(crate) fn setting(plan: &Plan) -> Vec<String> {
    let seeds = &plan.seeds;
    let sample = match seeds.tried - seeds.on_whole_fleet {
        0 => String::new(),
        rest => format!(
            " ({rest} of them on a sample of {})",
            count(seeds.sample_size, "cluster")
        ),
    };
    let race = match (plan.race, seeds.tried) {
        (true, _) => " The result depends on a race.",
        (false, tried) if tried == 1 || plan.verdict == Verdict::Unknown => "",
        (false, _) => " All seeds agree.",
    };
    let (clusters, tried) = (
        count(plan.cluster_count, "cluster"),
        count(seeds.tried as usize, "seed"),
    );
    let made_up = "The input has no cluster, so they are made up from the selectors. Pass yours with --fleet.";
    let played = format!(
        "Sveltos {}, {clusters}, {tried}{sample}.{race} Times are modelled.",
        versions_in_words(&plan.sveltos_versions)
    );
    [played]
        .into_iter()
        .chain((!plan.made_up_clusters.is_empty()).then(|| made_up.into()))
        .collect()
}

/// The last word, and the flag that would accept the removals.
pub(crate) fn conclusion(plan: &Plan) -> (String, Option<String>) {
    let refused: Vec<&Change> = plan
        .changes
        .iter()
        .filter(|it| it.destructive && !it.allowed)
        .collect();
    let stalls = plan.stalls.iter().any(|stall| stall.fails_plan);
    let words = match plan.verdict {
        Verdict::Passed => {
            let kept = if plan.changes.iter().any(|it| it.allowed) {
                "every removal is accepted"
            } else {
                "nothing is removed"
            };
            let warnings = if plan.warnings.is_empty() {
                String::new()
            } else {
                format!(", with {}", count(plan.warnings.len(), "warning"))
            };
            format!(
                "PASSED{warnings}: {kept} and nothing stalls. Whether images exist and applications work is not checked."
            )
        }
        Verdict::Unknown => "NO VERDICT: the change reaches something that is not known".into(),
        Verdict::Failed | Verdict::Error => match (refused.len(), stalls) {
            (0, true) => "FAILED: the change stalls".into(),
            (0, false) => format!(
                "FAILED: --strict does not pass a change with {}",
                count(plan.warnings.len(), "warning")
            ),
            (many, _) => {
                let and = if stalls {
                    "the change stalls, and "
                } else {
                    ""
                };
                format!(
                    "FAILED: {and}{} {} not accepted",
                    count(many, "destructive action"),
                    if many == 1 { "is" } else { "are" }
                )
            }
        },
    };
    let names = refused
        .iter()
        .map(|change| shell_word(&change.target.to_string().replacen(' ', "/", 1)));
    let accepted = if refused.len() <= MAX_NAMED {
        names.collect::<Vec<_>>().join(",")
    } else {
        "all".into()
    };
    (
        words,
        (!refused.is_empty()).then(|| format!("--allow {accepted}")),
    )
}
