//! From the account, the view and the verdicts of a run to its report.

use fleet_twin_input::scenario::{Scenario, Step};
use fleet_twin_model::{Diagnostic, Duration, Name, Time};

use super::{
    CheckReport, ChurnRow, DowntimeReport, EventLine, HelmRow, Outage, Report, Settled, StepLine,
    StepReport, UnknownRow, phrases,
};
use crate::account::{RunSummary, StepAccount, Tally, Topic};
use crate::judge::{Judge, Outcome, Verdict};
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
        let (checks, steps, helm, pod_churn, downtime, unknown, notes) = Default::default();
        let (description, sveltos, seed, clusters, ended, error) = Default::default();
        let passed = verdict == Verdict::Passed;
        Self {
            name,
            passed,
            verdict,
            description,
            sveltos,
            seed,
            seeds: 1,
            clusters,
            measured: false,
            ended,
            checks,
            steps,
            helm,
            pod_churn,
            downtime,
            unknown,
            notes,
            error,
        }
    }

    pub fn new(
        scenario: &Scenario,
        fleet: &Fleet,
        account: &RunSummary,
        judge: &Judge<'_>,
        error: Option<Diagnostic>,
    ) -> Self {
        let outcomes = judge.outcomes(fleet);
        let verdicts = outcomes
            .iter()
            .map(|outcome| outcome.verdict)
            .chain(error.as_ref().map(|_| Verdict::Error));
        let verdict = verdicts.max().unwrap_or(Verdict::Passed);
        let mut helm: Vec<_> = account.helm.iter().collect();
        helm.sort_by_key(|(operation, tally)| (&operation.release, tally.first));
        let helm = helm.into_iter().map(|(operation, tally)| HelmRow {
            action: operation.action,
            release: operation.release.to_string(),
            version: operation.version.clone(),
            ok: operation.ok,
            times: tally.times,
            cluster_count: tally.clusters().count(),
        });
        let churn = account.churn.iter().map(|(name, churn)| ChurnRow {
            namespace: name.namespace.clone(),
            workload: name.workload.clone(),
            kind: name.kind.clone(),
            started: churn.started,
            stopped: churn.stopped,
            cluster_count: churn.tally.clusters().count(),
        });
        let unknown = account.unknowns.iter().map(|(unknown, tally)| UnknownRow {
            cause: unknown.cause.clone(),
            help: unknown.help.clone(),
            clusters: names(tally, fleet).collect(),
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
                .zip(&account.steps)
                .map(|(title, account)| step_report(title, account, fleet))
                .collect(),
            helm: helm.collect(),
            pod_churn: churn.collect(),
            downtime: DowntimeReport {
                agent: outage(fleet, |down| down.agent),
                network: outage(fleet, |down| down.network),
                unmeasured: false,
            },
            unknown: unknown.collect(),
            notes: account.notes.clone(),
            error,
            ..Self::empty(scenario.name.clone(), verdict)
        }
    }
}

fn names(tally: &Tally, fleet: &Fleet) -> impl Iterator<Item = Name> {
    tally.clusters().map(|id| fleet[id].handle.name.clone())
}

fn check_report(outcome: Outcome) -> CheckReport {
    let line = |event: &fleet_twin_model::event::Event| {
        Some(EventLine {
            t: event.t,
            cluster: event.cluster.as_ref()?.name.clone(),
            text: phrases::event(&event.change)?,
        })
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
        events: outcome
            .events
            .iter()
            .filter(|_| outcome.verdict == Verdict::Failed)
            .filter_map(line)
            .collect(),
        help: outcome.help,
        error: outcome.problem,
    }
}

fn step_report(title: String, account: &StepAccount, fleet: &Fleet) -> StepReport {
    // A Blocked status already gives the reason for waiting.
    let is_told = |topic: &Topic| {
        let Topic::Waiting(profile, reason) = topic else {
            return false;
        };
        account.topics.keys().any(|other| matches!(other, Topic::Status(same, _, _, message) if (same, message) == (profile, reason)))
    };
    let mut topics: Vec<_> = account
        .topics
        .iter()
        .filter(|(topic, _)| !is_told(topic))
        .collect();
    topics.sort_by_key(|(_, tally)| tally.order);
    let line = |(topic, tally): (&Topic, &Tally)| StepLine {
        t: tally.first,
        until: tally.last,
        text: phrases::topic(topic),
        some_clusters: names(tally, fleet).take(3).collect(),
        clusters: tally.clusters().count(),
    };
    let settled = account
        .settled
        .clone()
        .map(|(t, outcome, blockers): (Time, _, _)| Settled {
            t,
            outcome,
            blockers,
        });
    StepReport {
        step: title,
        t: account.began,
        events: topics.into_iter().map(line).collect(),
        untold: account.untold,
        settled,
    }
}

fn outage(fleet: &Fleet, of: fn(Downtime) -> Duration) -> Outage {
    let mut outage = Outage::default();
    for cluster in fleet.managed() {
        let before = outage.node_count;
        for span in cluster
            .nodes
            .iter()
            .map(|node| of(node.downtime(fleet.now)))
            .filter(|span| *span > Duration::ZERO)
        {
            outage = Outage {
                worst: outage.worst.max(span),
                total: outage.total + span,
                node_count: outage.node_count + 1,
                ..outage
            };
        }
        outage.cluster_count += usize::from(outage.node_count > before);
    }
    outage
}
