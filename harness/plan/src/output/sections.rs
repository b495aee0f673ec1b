//! The sections of a plan that follow its changes, as lists that both text and Markdown lay out.

use fleet_twin_model::wording::{count, label_list, some_of};
use fleet_twin_model::{Duration, Name};

use super::phrases::{self, cluster_count};
use super::report::{Group, MadeUpCluster, Stall, Warning};
use crate::Plan;
use crate::findings::PodCounts;

pub(crate) struct Section {
    pub heading: &'static str,
    pub entries: Vec<Entry>,
    /// Whether Markdown folds the section away, since a reviewer can do without it.
    pub is_folded: bool,
}

impl Section {
    fn open(heading: &'static str, entries: impl IntoIterator<Item = Entry>) -> Self {
        Self {
            heading,
            entries: entries.into_iter().collect(),
            is_folded: false,
        }
    }

    fn folded(heading: &'static str, entries: impl IntoIterator<Item = Entry>) -> Self {
        Self {
            is_folded: true,
            ..Self::open(heading, entries)
        }
    }
}

/// A statement, and the lines that go below it.
pub(crate) struct Entry {
    pub statement: String,
    pub details: Vec<String>,
}

impl Entry {
    fn plain(statement: impl Into<String>) -> Self {
        Self {
            statement: statement.into(),
            details: Vec::new(),
        }
    }
}

/// The sections that are not empty, in the order in which text prints them.
pub(crate) fn sections(plan: &Plan) -> Vec<Section> {
    let handovers = plan.handovers.iter().map(phrases::handover);
    let mut sections = vec![
        Section::open(
            "Stalls",
            plan.stalls.iter().map(|stall| stall_entry(stall, plan)),
        ),
        Section::open("Unknown", unknown_entries(plan, true)),
        Section::open("Warnings", plan.warnings.iter().map(warning_entry)),
        Section::open("Ownership", handovers.map(Entry::plain)),
        Section::open("On the way", rollout_entries(plan)),
        Section::folded("Clusters with the same changes", group_entries(plan)),
        Section::folded(
            "Unknown, with no bearing on the verdict",
            unknown_entries(plan, false),
        ),
        Section::folded(
            "Edits that change no add-on",
            plan.without_effect.iter().map(Entry::plain),
        ),
        Section::folded("Notes", plan.notes.iter().map(Entry::plain)),
        Section::folded(
            "Made-up clusters",
            plan.made_up_clusters.iter().map(made_up_entry),
        ),
    ];
    sections.retain(|section| !section.entries.is_empty());
    sections
}

fn stall_entry(stall: &Stall, plan: &Plan) -> Entry {
    let on = match &stall.clusters[..] {
        [] => String::new(),
        clusters => format!(
            " on {} ({})",
            cluster_count(clusters, stall.race.as_ref()),
            some_of(clusters)
        ),
    };
    let since = if stall.new {
        ""
    } else {
        ", as before the change"
    };
    let mut details = match &stall.race {
        Some(race) => phrases::race_details(race, plan),
        None => Vec::new(),
    };
    details.extend(phrases::caused_by(&stall.causes));
    Entry {
        statement: format!("{}{on}{since}: {}", stall.profile, stall.reason),
        details,
    }
}

fn unknown_entries(plan: &Plan, withholds_verdict: bool) -> impl Iterator<Item = Entry> {
    plan.unknown
        .iter()
        .filter(move |unknown| unknown.withholds_verdict == withholds_verdict)
        .map(|unknown| Entry {
            statement: unknown.cause.to_string(),
            details: vec![clusters_line(&unknown.clusters), unknown.help.to_string()],
        })
}

fn warning_entry(warning: &Warning) -> Entry {
    let mut entry = Entry::plain(&warning.message);
    if !warning.clusters.is_empty() {
        entry.details.push(clusters_line(&warning.clusters));
    }
    entry
}

fn clusters_line(clusters: &[Name]) -> String {
    format!(
        "on {} ({})",
        count(clusters.len(), "cluster"),
        some_of(clusters)
    )
}

/// A single group would only repeat the list of changes, so it is left out.
fn group_entries(plan: &Plan) -> Vec<Entry> {
    if plan.groups.len() <= 1 {
        return Vec::new();
    }
    plan.groups
        .iter()
        .map(|group| group_entry(group, plan))
        .collect()
}

fn group_entry(group: &Group, plan: &Plan) -> Entry {
    let changes: Vec<String> = group
        .changes
        .iter()
        .map(|index| &plan.changes[*index])
        .map(|change| format!("{} {}", change.action.as_str(), change.target))
        .collect();
    Entry::plain(format!(
        "{} ({}): {}",
        cluster_count(&group.clusters, None),
        some_of(&group.clusters),
        some_of(&changes)
    ))
}

fn made_up_entry(cluster: &MadeUpCluster) -> Entry {
    let labels = if cluster.labels.is_empty() {
        "no labels".into()
    } else {
        label_list(&cluster.labels)
    };
    Entry::plain(format!("{}: {labels}", cluster.name))
}

/// The disruption during the rollout, and its duration.
fn rollout_entries(plan: &Plan) -> Vec<Entry> {
    if plan.changes.is_empty() {
        return Vec::new();
    }
    let caveat = if plan.has_unknown_pods {
        ", not counting unknown pods"
    } else {
        ""
    };
    let downtime = &plan.downtime;
    let shortest = plan.duration.shortest.to_string();
    let longest = plan.duration.longest.to_string();
    let duration = if shortest == longest {
        longest
    } else {
        format!("{shortest} to {longest}")
    };

    let mut entries = vec![pods_entry(plan, caveat)];
    entries.extend(outage_entry(
        "CNI agent down",
        downtime.agent,
        downtime.nodes_without_agent,
    ));
    entries.extend(outage_entry(
        "pod network down",
        downtime.network,
        downtime.nodes_without_network,
    ));
    entries.push(Entry::plain(format!(
        "peak clusters degraded: {}{caveat}",
        plan.peak_degraded
    )));
    entries.push(Entry::plain(format!("modelled duration: {duration}")));
    entries
}

fn pods_entry(plan: &Plan, caveat: &str) -> Entry {
    let mut total = PodCounts::default();
    let mut details = Vec::new();
    for workload in &plan.pods {
        total.restarted += workload.pods.restarted;
        total.removed += workload.pods.removed;
        total.added += workload.pods.added;
        details.push(format!(
            "{} {}/{}: {} on {}",
            workload.kind,
            workload.namespace,
            workload.workload,
            pod_counts(workload.pods),
            count(workload.pods.cluster_count, "cluster")
        ));
    }
    let counts = if !plan.pods.is_empty() {
        pod_counts(total) + caveat
    } else if plan.has_unknown_pods {
        "not known".into()
    } else {
        "none restarted".into()
    };
    Entry {
        statement: format!("pods: {counts}"),
        details,
    }
}

fn pod_counts(pods: PodCounts) -> String {
    let counts = [
        (pods.restarted, "restarted"),
        (pods.removed, "removed"),
        (pods.added, "added"),
    ];
    let parts: Vec<String> = counts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, word)| format!("{number} {word}"))
        .collect();
    parts.join(", ")
}

fn outage_entry(what: &str, longest: Duration, nodes_down_for_good: usize) -> Option<Entry> {
    if nodes_down_for_good > 0 {
        let nodes = count(nodes_down_for_good, "node");
        Some(Entry::plain(format!("{what}: for good, on {nodes}")))
    } else if longest > Duration::ZERO {
        Some(Entry::plain(format!("{what}: up to {longest} per node")))
    } else {
        None
    }
}
