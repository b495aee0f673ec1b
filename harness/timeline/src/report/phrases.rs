//! The wording that all report formats share. Each format does its own escaping.

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::Feature;
use fleet_twin_model::event::{Change, FeatureStatus, SettleOutcome};
use fleet_twin_model::pod::Network;
use fleet_twin_model::wording::{count, cycle, first_of, label_list, notification, some_of};

use super::{CheckReport, Outage, Report, StepReport};
use crate::judge::Verdict;
use crate::run_summary::{HelmOperation, Topic};

const BLOCKED: &str = "blocked:";

/// The limit on lines of one kind in a human-readable report.
const MAX_LINES: usize = 20;

pub(super) fn problem(problem: &Diagnostic) -> String {
    problem
        .help
        .as_ref()
        .map_or_else(|| problem.to_string(), |help| format!("{problem}; {help}"))
}

pub fn topic(topic: &Topic) -> String {
    match topic {
        Topic::Helm(HelmOperation {
            release,
            action,
            version,
            ok,
        }) => {
            format!(
                "helm {action} {release} {version}{}",
                if *ok { "" } else { " fails" }
            )
        }
        Topic::Object(action, key) => format!("{action} {key}"),
        Topic::Status(profile, feature, state, message) => {
            status(profile, *feature, *state, message)
        }
        Topic::Waiting(profile, reason) => format!("{profile} waits: {reason}"),
        Topic::Gone(profile) => format!("{profile}: summary deleted"),
        Topic::Network(state) => network(*state).into(),
        Topic::NodeNotReady => "a node turns NotReady".into(),
        Topic::PodsCrash(name) => format!(
            "pods of {}/{} in CrashLoopBackOff",
            name.namespace, name.workload
        ),
        Topic::Generated(trigger, action, key) => format!("EventTrigger {trigger} {action}s {key}"),
        Topic::Controller(by, action) => format!("{by} {action}"),
        Topic::Stalled(by, reason) => format!("{by} is stuck: {reason}"),
        Topic::Notification(sent) => notification(sent),
    }
}

fn status(profile: &str, feature: Feature, status: FeatureStatus, message: &str) -> String {
    format!(
        "{profile}: {feature} {status}{}{}",
        if message.is_empty() { "" } else { ": " },
        message.trim_end()
    )
}

fn network(state: Network) -> &'static str {
    match state {
        Network::Absent => "no pod network yet",
        Network::Up => "CNI agent up",
        Network::AgentDown => "CNI agent down",
        Network::Down => "pod network down: the CNI is gone",
    }
}

/// Describes an event. Returns `None` for kinds of event that reports do not show.
pub fn event(change: &Change) -> Option<String> {
    Some(match change {
        Change::Helm {
            release,
            action,
            version,
            ok,
        } => topic(&Topic::Helm(HelmOperation {
            release: release.clone(),
            action: *action,
            version: version.clone(),
            ok: *ok,
        })),
        Change::Object { action, key } => topic(&Topic::Object(*action, key.clone())),
        Change::Summary {
            profile,
            feature,
            status: state,
            message,
            ..
        } => status(profile, *feature, *state, message),
        Change::Waiting {
            profile, reason, ..
        } => topic(&Topic::Waiting(profile.clone(), reason.clone())),
        Change::SummaryDeleted { profile } => topic(&Topic::Gone(profile.clone())),
        Change::SummaryCreated { profile, .. } => format!("{profile}: summary created"),
        Change::Spec { profile, .. } => format!("{profile}: summary gets a new spec"),
        Change::SummaryDeleting { profile } => format!("{profile}: summary marked for deletion"),
        Change::Cluster {
            labels,
            ready,
            paused,
        } => {
            format!(
                "labels {}{}{}",
                label_list(labels),
                if *ready { "" } else { ", not ready" },
                if *paused { ", paused" } else { "" }
            )
        }
        Change::ClusterDeleted => "cluster deleted".into(),
        Change::Resource { key, object, .. } => {
            format!(
                "{key} {} by hand",
                if object.is_some() {
                    "edited"
                } else {
                    "deleted"
                }
            )
        }
        Change::Pod(pod) => format!(
            "pod {}/{} {}{}",
            pod.of.namespace,
            pod.name,
            pod.status,
            if pod.ready { ", ready" } else { "" }
        ),
        Change::Node { name, ready } => {
            format!("{name} {}", if *ready { "Ready" } else { "NotReady" })
        }
        Change::Network { node, state } => format!("{node}: {}", network(*state)),
        Change::Fault { kind, active } => {
            format!(
                "fault {kind} {}",
                if *active { "injected" } else { "healed" }
            )
        }
        Change::Generated {
            trigger,
            action,
            key,
        } => topic(&Topic::Generated(trigger.clone(), *action, (**key).clone())),
        Change::Controller { by, action } => topic(&Topic::Controller(by.clone(), action.clone())),
        Change::Stalled { by, reason, .. } if reason.is_empty() => {
            format!("{by} is stuck no longer")
        }
        Change::Stalled { by, reason, .. } => topic(&Topic::Stalled(by.clone(), reason.clone())),
        Change::Notification(sent) => notification(sent),
        Change::Cycle { links } => format!("a cycle: {}", cycle(links)),
        Change::Unknown { unknown, .. } => format!("unknown: {}", unknown.cause),
        _ => return None,
    })
}

/// The first rows, and a last one that says how many more there are.
pub fn capped<T>(rows: impl IntoIterator<Item = T>, more: impl FnOnce(String) -> T) -> Vec<T> {
    let mut rows: Vec<T> = rows.into_iter().collect();
    if rows.len() > MAX_LINES {
        let left_out = rows.split_off(MAX_LINES - 1).len();
        rows.push(more(format!("... and {left_out} more")));
    }
    rows
}

/// Puts the cluster's name back into a message that was generalized for grouping, if `clusters` names only one.
fn restore_cluster_name(text: &str, clusters: &str) -> String {
    match clusters.split_once('/') {
        Some((_, name)) if !clusters.contains(' ') => text.replace("<cluster>", name),
        _ => text.to_owned(),
    }
}

/// `text`, followed by the clusters in brackets unless the fleet has only one.
pub(super) fn with_clusters(text: &str, clusters: &str, report: &Report) -> String {
    let text = &restore_cluster_name(text, clusters);
    if clusters.is_empty() || (report.clusters == 1 && clusters != "management") {
        text.into()
    } else {
        format!("{text}  [{clusters}]")
    }
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "pass",
            Self::Unknown => "UNKNOWN",
            Self::Failed => "FAIL",
            Self::Error => "ERROR",
        }
    }
}

impl StepReport {
    /// The events of the step as pairs of a time and a text.
    pub(super) fn lines(&self, report: &Report) -> Vec<(String, String)> {
        let events = self.events.iter().map(|line| {
            let clusters = match line.clusters {
                all if all == report.clusters && all > 1 => format!("all {all}"),
                total => first_of(&line.some_clusters, total),
            };
            let until = if (line.until - line.t).as_millis() >= 5000 {
                format!(" (last at {})", line.until)
            } else {
                String::new()
            };
            (
                line.t.to_string(),
                with_clusters(&format!("{}{until}", line.text), &clusters, report),
            )
        });
        let mut lines = capped(events, |more| (String::new(), more));
        if self.omitted_events > 0 {
            let events = count(self.omitted_events, "more event");
            lines.push((String::new(), format!("... and {events} in the trace")));
        }
        if let Some(settled) = &self.settled {
            let outcome = match settled.outcome {
                SettleOutcome::Converged => "converged",
                SettleOutcome::Blocked => BLOCKED,
                SettleOutcome::Flapping => "flapping",
                SettleOutcome::TimedOut => "still changing",
            };
            lines.push((settled.t.to_string(), outcome.into()));
            lines.extend(
                report
                    .blocker_lines(settled)
                    .into_iter()
                    .map(|line| (String::new(), line)),
            );
        }
        lines
    }
}

impl CheckReport {
    pub(super) fn position(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    /// Explains, line by line, why the check did not pass.
    pub(super) fn details(&self) -> Vec<String> {
        if let Some(error) = &self.error {
            return vec![problem(error)];
        }
        let label = if self.verdict == Verdict::Unknown {
            "unknown: "
        } else {
            "actual:  "
        };
        let found = self.actual.iter().map(|group| match group.clusters.len() {
            0 => format!("{label} {}", group.found),
            1 => format!(
                "{label} {}  [{}]",
                restore_cluster_name(&group.found, &group.clusters[0]),
                group.clusters[0]
            ),
            number => format!(
                "{label} {}  [{number} clusters: {}]",
                group.found,
                some_of(&group.clusters)
            ),
        });
        let mut lines = vec![
            format!("at:       {}, judged at {}", self.position(), self.t),
            format!("expected: {}", self.name),
        ];
        lines.extend(capped(found, |more| more));
        if let Some(help) = &self.help {
            lines.push(format!("help:     {help}"));
        }
        if let Some(first) = self.events.first() {
            lines.push(format!("leading up to it, on {}:", first.cluster));
        }
        lines.extend(
            self.events
                .iter()
                .map(|event| format!("  {:>8}  {}", event.t, event.text)),
        );
        lines
    }
}

impl Outage {
    fn words(&self) -> String {
        match self.node_count {
            0 => "none".into(),
            1 => format!("{} on 1 node", self.worst),
            nodes => format!(
                "up to {} per node, on {nodes} nodes in {}",
                self.worst,
                count(self.cluster_count, "cluster")
            ),
        }
    }
}

impl Report {
    /// One line on the Sveltos version, the seed and the size of the fleet.
    pub(super) fn setting(&self) -> Option<String> {
        if self.measured && self.sveltos.is_none() && self.clusters > 0 {
            return Some(format!(
                "A real Sveltos, {}. Times are measured.",
                count(self.clusters, "cluster")
            ));
        }
        let sveltos = self.sveltos?;
        let seed = self.seed?.0;
        let times = if self.measured {
            "measured"
        } else {
            "modelled"
        };
        let seeds = match (self.seeds, self.verdict) {
            (1, _) => String::new(),
            (played, Verdict::Passed) => {
                format!(" All {played} seeds passed; --seed {seed} replays this one.")
            }
            (played, _) => format!(" {played} seeds were played; --seed {seed} replays this one."),
        };
        Some(format!(
            "Sveltos {sveltos}, seed {seed}, {}. Times are {times}.{seeds}",
            count(self.clusters, "cluster")
        ))
    }

    /// The events of the last step, without times, and without blockers that were there before it.
    pub fn last_step_lines(&self) -> Vec<String> {
        let Some((last, earlier)) = self.steps.split_last() else {
            return Vec::new();
        };
        let before = earlier.iter().rev().find_map(|step| step.settled.as_ref());
        let known = before
            .map(|settled| self.blocker_lines(settled))
            .unwrap_or_default();
        let mut lines: Vec<String> = last.lines(self).into_iter().map(|(_, text)| text).collect();
        lines.retain(|line| !known.contains(line));
        if lines.last().is_some_and(|line| line == BLOCKED) {
            lines.pop();
        }
        lines
    }

    fn blocker_lines(&self, settled: &super::Settled) -> Vec<String> {
        let blockers = settled.blockers.iter().map(|blocker| {
            with_clusters(
                &format!("- {}: {}", blocker.profile, blocker.reason),
                &some_of(&blocker.clusters),
                self,
            )
        });
        capped(blockers, |more| more)
    }

    pub(super) fn helm_rows(&self) -> Vec<Vec<String>> {
        let rows = self.helm.iter().map(|row| {
            let times = if row.times > row.cluster_count as u64 {
                format!(", {} times in all", row.times)
            } else {
                String::new()
            };
            let action = format!("{}{}", row.action, if row.ok { "" } else { " (failed)" });
            vec![
                action,
                row.release.clone(),
                row.version.to_string(),
                count(row.cluster_count, "cluster") + &times,
            ]
        });
        capped(rows, |more| vec![more])
    }

    pub(super) fn churn_rows(&self) -> Vec<Vec<String>> {
        let rows = self.pod_churn.iter().map(|row| {
            vec![
                format!("{}/{}", row.namespace, row.workload),
                row.kind.to_string(),
                format!("{} started", row.started),
                format!("{} stopped", row.stopped),
                count(row.cluster_count, "cluster"),
            ]
        });
        capped(rows, |more| vec![more])
    }

    pub(super) fn downtime_rows(&self) -> Vec<Vec<String>> {
        let words = |outage: &Outage| {
            if self.downtime.unmeasured {
                "not measured".into()
            } else {
                outage.words()
            }
        };
        vec![
            vec![
                "agent down (the datapath survives, with caveats)".into(),
                words(&self.downtime.agent),
            ],
            vec![
                "network down (the CNI is gone)".into(),
                words(&self.downtime.network),
            ],
        ]
    }

    pub(super) fn unknown_lines(&self) -> Vec<String> {
        capped(
            self.unknown.iter().map(|row| {
                with_clusters(
                    &format!("{}; {}", row.cause, row.help),
                    &some_of(&row.clusters),
                    self,
                )
            }),
            |more| more,
        )
    }

    /// The closing line, such as `PASSED: 4 checks held`.
    pub(super) fn conclusion(&self) -> String {
        let with = |verdict| {
            self.checks
                .iter()
                .filter(|check| check.verdict == verdict)
                .count()
        };
        let all = count(self.checks.len(), "check");
        match (self.verdict, &self.error) {
            (Verdict::Unknown, Some(error)) => format!("NO VERDICT: {error}"),
            (Verdict::Error, Some(error)) => format!("ERROR: {error}"),
            (Verdict::Passed, _) => format!("PASSED: {all} held"),
            (Verdict::Unknown, _) => {
                format!(
                    "NO VERDICT: {} of {all} cannot be judged",
                    with(Verdict::Unknown)
                )
            }
            (Verdict::Failed, _) => {
                format!("FAILED: {} of {all} did not hold", with(Verdict::Failed))
            }
            (Verdict::Error, _) => {
                format!("ERROR: {} of {all} cannot be run", with(Verdict::Error))
            }
        }
    }
}

/// Counts reports by verdict, as in `3 scenarios: 2 passed, 1 failed`.
pub(super) fn totals(reports: &[Report]) -> String {
    let words = [
        (Verdict::Passed, "passed"),
        (Verdict::Failed, "failed"),
        (Verdict::Unknown, "without a verdict"),
        (Verdict::Error, "in error"),
    ];
    let mut parts = Vec::new();
    for (verdict, word) in words {
        let number = reports
            .iter()
            .filter(|report| report.verdict == verdict)
            .count();
        if number > 0 {
            parts.push(format!("{number} {word}"));
        }
    }
    format!("{}: {}", count(reports.len(), "scenario"), parts.join(", "))
}
