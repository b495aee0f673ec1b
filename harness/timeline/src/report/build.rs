//! Builds a report from the summary, the view and the verdicts of a run.

use fleet_twin_input::scenario::{Scenario, Step};
use fleet_twin_model::event::Event;
use fleet_twin_model::{Diagnostic, Duration, Name, Time};

use super::{
    CheckReport, ChurnRow, DowntimeReport, EventLine, HelmRow, Outage, Report, Settled, StepLine,
    StepReport, UnknownRow, phrases,
};
use crate::judge::{Judge, Outcome, Verdict};
use crate::run_summary::{RunSummary, StepSummary, Tally, Topic};
use crate::view::{Downtime, Fleet};

/// The title of the `settle` that a run adds after a last step which leaves the fleet changing.
const CLOSING_SETTLE: &str = "settle, after the last step";

impl Report {
    /// The report of a scenario that could not be read.
    pub fn unreadable(name: &str, problem: Diagnostic) -> Self {
        Self {
            error: Some(problem),
            ..Self::empty(name.into(), Verdict::Error)
        }
    }

    fn empty(name: Name, verdict: Verdict) -> Self {
        Self {
            name,
            passed: verdict == Verdict::Passed,
            verdict,
            description: String::new(),
            sveltos: None,
            seed: None,
            seeds: 1,
            clusters: 0,
            measured: false,
            ended: Time::ZERO,
            checks: Vec::new(),
            steps: Vec::new(),
            helm: Vec::new(),
            pod_churn: Vec::new(),
            downtime: DowntimeReport::default(),
            unknown: Vec::new(),
            notes: Vec::new(),
            error: None,
        }
    }

    pub fn new(
        scenario: &Scenario,
        fleet: &Fleet,
        summary: &RunSummary,
        judge: &Judge<'_>,
        error: Option<Diagnostic>,
    ) -> Self {
        let outcomes = judge.outcomes(fleet);
        let verdicts = outcomes
            .iter()
            .map(|outcome| outcome.verdict)
            .chain(error.as_ref().map(|_| Verdict::Error));
        let verdict = verdicts.max().unwrap_or(Verdict::Passed);
        let churn = summary.churn.iter().map(|(name, churn)| ChurnRow {
            namespace: name.namespace.clone(),
            workload: name.workload.clone(),
            kind: name.kind.clone(),
            started: churn.started,
            stopped: churn.stopped,
            cluster_count: churn.tally.clusters().count(),
        });
        let unknown = summary.unknowns.iter().map(|(unknown, tally)| UnknownRow {
            cause: unknown.cause.clone(),
            help: unknown.help.clone(),
            clusters: cluster_names(tally, fleet).collect(),
        });
        let titles = scenario
            .steps
            .iter()
            .map(Step::title)
            .chain([CLOSING_SETTLE.into()]);
        Self {
            description: scenario.description().into(),
            sveltos: Some(scenario.settings.version),
            seed: Some(scenario.settings.seed),
            clusters: fleet.managed().count(),
            ended: fleet.now,
            checks: outcomes.into_iter().map(check_report).collect(),
            steps: titles
                .zip(&summary.steps)
                .map(|(title, summary)| step_report(title, summary, fleet))
                .collect(),
            helm: helm_rows(summary),
            pod_churn: churn.collect(),
            downtime: DowntimeReport {
                agent: outage(fleet, |down| down.agent),
                network: outage(fleet, |down| down.network),
                unmeasured: false,
            },
            unknown: unknown.collect(),
            notes: summary.notes.clone(),
            error,
            ..Self::empty(scenario.name.clone(), verdict)
        }
    }
}

fn helm_rows(summary: &RunSummary) -> Vec<HelmRow> {
    let mut operations: Vec<_> = summary.helm.iter().collect();
    operations.sort_by_key(|(operation, tally)| (&operation.release, tally.first));
    operations
        .into_iter()
        .map(|(operation, tally)| HelmRow {
            action: operation.action,
            release: operation.release.to_string(),
            version: operation.version.clone(),
            ok: operation.ok,
            times: tally.times,
            cluster_count: tally.clusters().count(),
        })
        .collect()
}

fn cluster_names(tally: &Tally, fleet: &Fleet) -> impl Iterator<Item = Name> {
    tally.clusters().map(|id| fleet[id].handle.name.clone())
}

fn check_report(outcome: Outcome) -> CheckReport {
    let events = if outcome.verdict == Verdict::Failed {
        outcome.events.iter().filter_map(event_line).collect()
    } else {
        Vec::new()
    };
    CheckReport {
        name: outcome.expected,
        kind: outcome.kind,
        passed: outcome.verdict == Verdict::Passed,
        verdict: outcome.verdict,
        file: outcome.origin.file().into(),
        line: outcome.origin.line(),
        t: outcome.at,
        actual: outcome.actual,
        events,
        help: outcome.help,
        error: outcome.problem,
    }
}

fn event_line(event: &Event) -> Option<EventLine> {
    Some(EventLine {
        t: event.t,
        cluster: event.cluster.as_ref()?.name.clone(),
        text: phrases::event(&event.change)?,
    })
}

fn step_report(title: String, summary: &StepSummary, fleet: &Fleet) -> StepReport {
    // A Blocked status already gives the reason for waiting.
    let is_redundant = |topic: &Topic| {
        let Topic::Waiting(profile, reason) = topic else {
            return false;
        };
        summary.topics.keys().any(|other| match other {
            Topic::Status(other_profile, _, _, message) => {
                other_profile == profile && message == reason
            }
            _ => false,
        })
    };
    let mut topics: Vec<_> = summary
        .topics
        .iter()
        .filter(|(topic, _)| !is_redundant(topic))
        .collect();
    topics.sort_by_key(|(_, tally)| tally.order);
    let line = |(topic, tally): (&Topic, &Tally)| StepLine {
        t: tally.first,
        until: tally.last,
        text: phrases::topic(topic),
        some_clusters: cluster_names(tally, fleet).take(3).collect(),
        clusters: tally.clusters().count(),
    };
    let settled = summary
        .settled
        .clone()
        .map(|(t, outcome, blockers)| Settled {
            t,
            outcome,
            blockers,
        });
    StepReport {
        step: title,
        t: summary.began,
        events: topics.into_iter().map(line).collect(),
        omitted_events: summary.omitted_events,
        settled,
    }
}

/// Adds up one kind of downtime over all managed nodes.
fn outage(fleet: &Fleet, duration_of: fn(Downtime) -> Duration) -> Outage {
    let mut outage = Outage::default();
    for cluster in fleet.managed() {
        let nodes_before = outage.node_count;
        for node in &cluster.nodes {
            let duration = duration_of(node.downtime(fleet.now));
            if duration > Duration::ZERO {
                outage.worst = outage.worst.max(duration);
                outage.total += duration;
                outage.node_count += 1;
            }
        }
        if outage.node_count > nodes_before {
            outage.cluster_count += 1;
        }
    }
    outage
}
