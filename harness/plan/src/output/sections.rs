//! The parts of a plan that follow its changes, as lists that both text and Markdown lay out.

use fleet_twin_model::Duration;
use fleet_twin_model::wording::{count, label_list, some_of};

use crate::Plan;
use crate::findings::Pods;
use crate::output::phrases::{caused_by, handover_line, race, reach};
use crate::output::report::{Group, Stall, Unknown, Warning};

/// A statement, and lines that go below it.
pub(crate) struct Entry(pub String, pub Vec<String>);

fn stall(stall: &Stall, plan: &Plan) -> Entry {
    let on = match &stall.clusters[..] {
        [] => String::new(),
        clusters => format!(
            " on {} ({})",
            reach(clusters, stall.race.as_ref()),
            some_of(clusters)
        ),
    };
    let since = if stall.new {
        ""
    } else {
        ", as before the change"
    };
    let details = stall
        .race
        .iter()
        .flat_map(|it| race(it, plan))
        .chain(caused_by(&stall.causes));
    Entry(
        format!("{}{on}{since}: {}", stall.profile, stall.reason),
        details.collect(),
    )
}

fn unknown(unknown: &Unknown) -> Entry {
    let on = format!(
        "on {} ({})",
        count(unknown.clusters.len(), "cluster"),
        some_of(&unknown.clusters)
    );
    Entry(
        unknown.cause.to_string(),
        vec![on, unknown.help.to_string()],
    )
}

fn warning(warning: &Warning) -> Entry {
    let on = format!(
        "on {} ({})",
        count(warning.clusters.len(), "cluster"),
        some_of(&warning.clusters)
    );
    Entry(
        warning.message.clone(),
        if warning.clusters.is_empty() {
            Vec::new()
        } else {
            vec![on]
        },
    )
}

fn outage(what: &str, longest: Duration, nodes_left_out: usize) -> Option<String> {
    if nodes_left_out > 0 {
        return Some(format!(
            "{what}: for good, on {}",
            count(nodes_left_out, "node")
        ));
    }
    (longest > Duration::ZERO).then(|| format!("{what}: up to {longest} per node"))
}

fn group(group: &Group, plan: &Plan) -> Entry {
    let deeds: Vec<String> = group
        .changes
        .iter()
        .map(|at| &plan.changes[*at])
        .map(|it| format!("{} {}", it.action.word(), it.target))
        .collect();
    Entry(
        format!(
            "{} ({}): {}",
            reach(&group.clusters, None),
            some_of(&group.clusters),
            some_of(&deeds)
        ),
        Vec::new(),
    )
}

fn pods(
    Pods {
        restarted,
        removed,
        added,
        ..
    }: Pods,
) -> String {
    let counts = [
        (restarted, "restarted"),
        (removed, "removed"),
        (added, "added"),
    ];
    counts
        .iter()
        .filter(|(many, _)| *many > 0)
        .map(|(many, word)| format!("{many} {word}"))
        .collect::<Vec<_>>()
        .join(", ")
}

fn on_the_way(plan: &Plan) -> Vec<Entry> {
    if plan.changes.is_empty() {
        return Vec::new();
    }
    let total = plan.pods.iter().fold(Pods::default(), |all, it| Pods {
        restarted: all.restarted + it.pods.restarted,
        removed: all.removed + it.pods.removed,
        added: all.added + it.pods.added,
        cluster_count: 0,
    });
    let workloads = plan.pods.iter().map(|it| {
        format!(
            "{} {}/{}: {} on {}",
            it.kind,
            it.namespace,
            it.workload,
            pods(it.pods),
            count(it.pods.cluster_count, "cluster")
        )
    });
    let known = if plan.hides_pods {
        ", not counting unknown pods"
    } else {
        ""
    };
    let (shortest, longest) = (
        plan.duration.shortest.to_string(),
        plan.duration.longest.to_string(),
    );
    let duration = if shortest == longest {
        longest
    } else {
        format!("{shortest} to {longest}")
    };
    let downtime = &plan.downtime;
    let outages = outage(
        "CNI agent down",
        downtime.agent,
        downtime.nodes_without_agent,
    )
    .into_iter()
    .chain(outage(
        "pod network down",
        downtime.network,
        downtime.nodes_without_network,
    ));
    let lines = [
        format!("peak clusters degraded: {}{known}", plan.peak_degraded),
        format!("modelled duration: {duration}"),
    ];
    let churn = match (plan.pods.is_empty(), plan.hides_pods) {
        (true, true) => "not known".into(),
        (true, false) => "none restarted".into(),
        (false, _) => pods(total) + known,
    };
    let plain = outages.chain(lines).map(|line| Entry(line, Vec::new()));
    [Entry(format!("pods: {churn}"), workloads.collect())]
        .into_iter()
        .chain(plain)
        .collect()
}

/// Everything but the changes, under its heading. Empty sections are left out.
pub(crate) fn sections(plan: &Plan) -> Vec<(&'static str, Vec<Entry>)> {
    let plain = |lines: &[String]| {
        lines
            .iter()
            .map(|line| Entry(line.clone(), Vec::new()))
            .collect()
    };
    let unknowns = |bears| {
        plan.unknown
            .iter()
            .filter(|it| it.withholds_verdict == bears)
            .map(unknown)
            .collect()
    };
    let made_up = plan.made_up_clusters.iter().map(|cluster| {
        let labels = if cluster.labels.is_empty() {
            "no labels".into()
        } else {
            label_list(&cluster.labels)
        };
        Entry(format!("{}: {labels}", cluster.name), Vec::new())
    });
    let sections: [(_, Vec<Entry>); 10] = [
        (
            "Stalls",
            plan.stalls.iter().map(|it| stall(it, plan)).collect(),
        ),
        ("Unknown", unknowns(true)),
        ("Warnings", plan.warnings.iter().map(warning).collect()),
        (
            "Ownership",
            plan.handovers
                .iter()
                .map(|it| Entry(handover_line(it), Vec::new()))
                .collect(),
        ),
        ("On the way", on_the_way(plan)),
        (
            "Clusters with the same changes",
            plan.groups
                .iter()
                .filter(|_| plan.groups.len() > 1)
                .map(|it| group(it, plan))
                .collect(),
        ),
        ("Unknown, with no bearing on the verdict", unknowns(false)),
        ("Edits that change no add-on", plain(&plan.without_effect)),
        ("Notes", plain(&plan.notes)),
        ("Made-up clusters", made_up.collect()),
    ];
    sections
        .into_iter()
        .filter(|(_, entries)| !entries.is_empty())
        .collect()
}
