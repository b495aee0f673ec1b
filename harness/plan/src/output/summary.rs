//! The sentences that sum a plan up: its headline, what was played, and the conclusion. They are not yet
//! escaped for any format.

use fleet_twin_model::wording::{count, shell_word};
use fleet_twin_timeline::judge::Verdict;

use super::phrases;
use super::report::{Change, Stall};
use crate::Plan;
use crate::findings::Target;

/// How many removals a suggested `--allow` names. Beyond that it says `all`.
const MAX_SUGGESTED_TARGETS: usize = 5;

/// The plan in one sentence, led by its worst finding.
pub(crate) fn headline(plan: &Plan) -> String {
    let mut parts = Vec::new();
    if let Some(worst) = plan.changes.first() {
        parts.push(change_clause(worst) + &with_others(plan.changes.len(), "more change"));
    } else if let Some(handover) = plan.handovers.first() {
        parts.push(
            phrases::handover(handover) + &with_others(plan.handovers.len(), "more handover"),
        );
    }
    if let Some(stall) = plan.stalls.first() {
        parts.push(stall_clause(stall));
    }
    if plan.unknown.iter().any(|unknown| unknown.withholds_verdict) {
        let clause = if parts.is_empty() {
            "what this change does is not known"
        } else {
            "not all is known"
        };
        parts.push(clause.into());
    }
    if parts.is_empty() {
        let despite = match plan.without_effect.len() {
            0 => String::new(),
            edits => format!(", despite {}", count(edits, "edit")),
        };
        return format!(
            "no changes on {}{despite}",
            count(plan.cluster_count, "cluster")
        );
    }
    if plan.unchanged_count > 0 {
        let has_fleet_wide_stall = plan.stalls.iter().any(|stall| stall.clusters.is_empty());
        let state = if has_fleet_wide_stall {
            "not reached"
        } else {
            "unchanged"
        };
        parts.push(format!("{} {state}", plan.unchanged_count));
    }
    let first_cause = match plan.changes.first() {
        Some(change) => change.causes.first(),
        None => plan.stalls.first().and_then(|stall| stall.causes.first()),
    };
    if let Some(cause) = first_cause {
        parts.push(format!("caused by {}", phrases::location(cause)));
    }
    parts.join("; ")
}

fn change_clause(change: &Change) -> String {
    let verb = phrases::verb(change);
    let name = match &change.target {
        Target::Release(release) => release.name().to_owned(),
        Target::Object(key) => key.to_string(),
    };
    let duration = if change.destructive && change.transient {
        " for a time"
    } else {
        ""
    };
    format!("{verb} {name}{duration}{}", phrases::on_clusters(change))
}

fn stall_clause(stall: &Stall) -> String {
    let verb = if stall.new { "stalls" } else { "stays stalled" };
    if stall.clusters.is_empty() {
        return format!("{} {verb}", stall.profile);
    }
    let clusters = phrases::cluster_count(&stall.clusters, stall.race.as_ref());
    format!("{} {verb} on {clusters}", stall.profile)
}

/// Counts the items after the first, as in `, with 3 more changes`.
fn with_others(total: usize, noun: &str) -> String {
    if total > 1 {
        format!(", with {}", count(total - 1, noun))
    } else {
        String::new()
    }
}

/// The lines that say which versions, clusters and seeds were played.
pub(crate) fn setup_lines(plan: &Plan) -> Vec<String> {
    let seeds = &plan.seeds;
    let versions = phrases::sveltos_versions(&plan.sveltos_versions);
    let clusters = count(plan.cluster_count, "cluster");
    let tried = count(seeds.tried as usize, "seed");
    let sample = match seeds.tried - seeds.on_whole_fleet {
        0 => String::new(),
        rest => format!(
            " ({rest} of them on a sample of {})",
            count(seeds.sample_size, "cluster")
        ),
    };
    let race = if plan.race {
        " The result depends on a race."
    } else if seeds.tried == 1 || plan.verdict == Verdict::Unknown {
        ""
    } else {
        " All seeds agree."
    };
    let mut lines = vec![format!(
        "Sveltos {versions}, {clusters}, {tried}{sample}.{race} Times are modelled."
    )];
    if !plan.made_up_clusters.is_empty() {
        let made_up = "The input has no cluster, so they are made up from the selectors. Pass yours with --fleet.";
        lines.push(made_up.into());
    }
    lines
}

/// The verdict, with its reason.
pub(crate) fn conclusion(plan: &Plan) -> String {
    match plan.verdict {
        Verdict::Passed => passed(plan),
        Verdict::Unknown => "NO VERDICT: the change reaches something that is not known".into(),
        Verdict::Failed | Verdict::Error => failed(plan),
    }
}

fn passed(plan: &Plan) -> String {
    let removals = if plan.changes.iter().any(|change| change.allowed) {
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
        "PASSED{warnings}: {removals} and nothing stalls. Whether images exist and applications work is not checked."
    )
}

fn failed(plan: &Plan) -> String {
    let stalls = plan.stalls.iter().any(|stall| stall.fails_plan);
    match unaccepted_removals(plan).count() {
        0 if stalls => "FAILED: the change stalls".into(),
        0 => format!(
            "FAILED: --strict does not pass a change with {}",
            count(plan.warnings.len(), "warning")
        ),
        removals => {
            let stall_clause = if stalls {
                "the change stalls, and "
            } else {
                ""
            };
            let actions = count(removals, "destructive action");
            let verb = if removals == 1 { "is" } else { "are" };
            format!("FAILED: {stall_clause}{actions} {verb} not accepted")
        }
    }
}

/// The `--allow` option that would accept the remaining removals, if there are any.
pub(crate) fn suggested_allow(plan: &Plan) -> Option<String> {
    let targets: Vec<String> = unaccepted_removals(plan)
        .map(|change| shell_word(&change.target.to_string().replacen(' ', "/", 1)))
        .collect();
    match targets.len() {
        0 => None,
        1..=MAX_SUGGESTED_TARGETS => Some(format!("--allow {}", targets.join(","))),
        _ => Some("--allow all".into()),
    }
}

fn unaccepted_removals(plan: &Plan) -> impl Iterator<Item = &Change> {
    plan.changes
        .iter()
        .filter(|change| change.destructive && !change.allowed)
}
