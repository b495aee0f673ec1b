//! The report of a run, and its output formats.

mod build;
mod cut_short;
mod junit;
pub mod markdown;
pub mod phrases;
mod text;

use fleet_twin_model::event::{HelmAction, SettleOutcome};
use fleet_twin_model::{Diagnostic, Duration, Name, Seed, SveltosVersion, Time};
use serde::{Serialize, Serializer};

use crate::judge::{Group, Verdict};
use crate::view::Blocker;

/// The ways to print reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Text for a terminal. When there are several scenarios, each that passes gets one line unless `verbose` is set.
    Text {
        /// Whether to print every scenario in full.
        verbose: bool,
    },
    Json,
    /// JUnit XML for a CI server's test view.
    Junit,
    /// Markdown for a pull-request comment.
    Markdown,
}

/// The summary of one run and its verdicts. Its JSON form is a released format.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    name: Name,
    passed: bool,
    verdict: Verdict,
    description: String,
    sveltos: Option<SveltosVersion>,
    seed: Option<Seed>,
    /// How many seeds were played to find the one that is reported.
    seeds: u64,
    clusters: usize,
    /// Whether its times are those of real clusters, and not modelled.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    measured: bool,
    #[serde(rename = "seconds")]
    ended: Time,
    checks: Vec<CheckReport>,
    steps: Vec<StepReport>,
    helm: Vec<HelmRow>,
    pod_churn: Vec<ChurnRow>,
    downtime: DowntimeReport,
    unknown: Vec<UnknownRow>,
    notes: Vec<Name>,
    /// Why the run stopped early, or never began.
    #[serde(serialize_with = "problem_text")]
    error: Option<Diagnostic>,
}

#[derive(Debug, Serialize)]
struct CheckReport {
    /// The expectation, in words.
    name: String,
    kind: &'static str,
    passed: bool,
    verdict: Verdict,
    file: String,
    line: u32,
    t: Time,
    actual: Vec<Group>,
    events: Vec<EventLine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    help: Option<String>,
    #[serde(serialize_with = "problem_text")]
    error: Option<Diagnostic>,
}

#[derive(Debug, Serialize)]
struct EventLine {
    t: Time,
    cluster: Name,
    text: String,
}

#[derive(Debug, Serialize)]
struct StepReport {
    step: String,
    t: Time,
    events: Vec<StepLine>,
    /// How many events were left out because the step had too many topics.
    #[serde(rename = "untold")]
    omitted_events: usize,
    settled: Option<Settled>,
}

#[derive(Debug, Serialize)]
struct StepLine {
    t: Time,
    until: Time,
    text: String,
    /// The first few of the clusters on which this happened.
    #[serde(rename = "someClusters")]
    some_clusters: Vec<Name>,
    #[serde(rename = "clusterCount")]
    clusters: usize,
}

#[derive(Debug, Serialize)]
struct Settled {
    t: Time,
    outcome: SettleOutcome,
    blockers: Vec<Blocker>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct HelmRow {
    action: HelmAction,
    release: String,
    version: Name,
    ok: bool,
    times: u64,
    cluster_count: usize,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct ChurnRow {
    namespace: Name,
    workload: Name,
    kind: Name,
    started: u64,
    stopped: u64,
    cluster_count: usize,
}

#[derive(Debug, Default, Serialize)]
struct DowntimeReport {
    /// Downtime while the CNI's agent restarts in place.
    agent: Outage,
    /// Downtime while the CNI is uninstalled.
    network: Outage,
    /// Whether the backend does not measure downtime, in which case the figures mean nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unmeasured: bool,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Outage {
    /// The downtime of the node that was down longest.
    #[serde(rename = "worstSeconds", serialize_with = "seconds")]
    worst: Duration,
    #[serde(rename = "totalSeconds", serialize_with = "seconds")]
    total: Duration,
    node_count: usize,
    cluster_count: usize,
}

#[derive(Debug, Serialize)]
struct UnknownRow {
    cause: Name,
    help: Name,
    clusters: Vec<Name>,
}

pub fn seconds<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(duration.as_seconds())
}

fn problem_text<S: Serializer>(
    problem: &Option<Diagnostic>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    problem.as_ref().map(phrases::problem).serialize(serializer)
}

impl Report {
    /// The worst verdict among the checks.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The seed of the reported run, if it had one.
    pub fn seed(&self) -> Option<Seed> {
        self.seed
    }

    /// Records how many seeds were played to find this report.
    pub fn with_seed_count(self, seeds: u64) -> Self {
        Self { seeds, ..self }
    }

    /// The errors in the scenario itself, as opposed to failures of the fleet.
    pub fn problems(&self) -> impl Iterator<Item = &Diagnostic> {
        self.error
            .iter()
            .chain(self.checks.iter().filter_map(|check| check.error.as_ref()))
    }
}

/// Renders the reports as one document.
pub fn render_reports(reports: &[Report], format: Format) -> String {
    match format {
        Format::Text { verbose } => text::render(reports, verbose),
        Format::Markdown => markdown::render(reports),
        Format::Junit => junit::render(reports),
        Format::Json => {
            #[derive(Serialize)]
            struct Document<'a> {
                passed: bool,
                scenarios: &'a [Report],
            }
            let document = Document {
                passed: reports.iter().all(|report| report.passed),
                scenarios: reports,
            };
            serde_json::to_string_pretty(&document).expect("reports have only text for keys") + "\n"
        }
    }
}
