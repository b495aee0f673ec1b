//! Whole-run throughput: how much a run of a generated fleet does, and how fast.

use std::fmt;
use std::time::Instant;

use fleet_twin_input::bench_workloads::Workload;
use fleet_twin_input::scenario::{Overrides, Scenario};
use fleet_twin_model::wording::{columns, count};
use fleet_twin_model::{Diagnostic, Duration, Time};
use fleet_twin_run::Run;
use fleet_twin_timeline::judge::Verdict;
use serde::Serialize;

/// The most ClusterSummaries that a measured fleet may have. Each takes a few kilobytes.
const MAX_SUMMARIES: u64 = 2_000_000;

/// The work that one run did, and the time that it took.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Measurement {
    workload: Workload,
    clusters: u32,
    profiles: usize,
    /// The wall-clock time from the scenario's text to its report.
    pub seconds: f64,
    /// The virtual time at the end of the run.
    modelled_seconds: Time,
    summaries: Throughput,
    reconciles: Throughput,
    jobs: Throughput,
    events: Throughput,
    /// The peak memory of the whole process, if the system reports it.
    pub peak_memory_bytes: Option<u64>,
    /// Whether the fleet ended as it should.
    pub verdict: Verdict,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
struct Throughput {
    total: u64,
    per_second: u64,
}

/// The way to dispose of a run after it has been measured.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cleanup {
    /// Free its memory, so that the next run can use it.
    Free,
    /// Leave its memory to the end of the process, which is quicker.
    Leak,
}

/// Plays the workload once.
pub fn measure(
    workload: Workload,
    clusters: u32,
    profiles: u16,
    cleanup: Cleanup,
) -> Result<Measurement, Diagnostic> {
    let summaries = u64::from(clusters) * u64::from(profiles);
    if summaries > MAX_SUMMARIES {
        let cause = format!("{summaries} ClusterSummaries is over the limit of {MAX_SUMMARIES}");
        return Err(Diagnostic::new(cause).help("ask for fewer clusters or profiles"));
    }
    let text = workload.scenario(clusters, profiles).to_string();
    let started = Instant::now();
    let scenario = Scenario::from_text(&text, &Overrides::default())
        .map_err(|problem| Diagnostic::new(problem.cause).help("ask for a smaller fleet"))?;
    let mut run = Run::new(&scenario);
    run.play();
    let verdict = run.report().verdict();
    let seconds = started.elapsed().as_secs_f64();
    let rate = |total: u64| Throughput {
        total,
        per_second: (total as f64 / seconds) as u64,
    };
    let counters = run.counters();
    let measurement = Measurement {
        workload,
        clusters,
        profiles: run.timeline.fleet.profiles.len(),
        seconds,
        modelled_seconds: run.now(),
        summaries: rate(run.timeline.fleet.summaries_created),
        reconciles: rate(counters.reconciles),
        jobs: rate(counters.jobs),
        events: rate(run.timeline.fleet.events),
        peak_memory_bytes: None,
        verdict,
    };
    if cleanup == Cleanup::Leak {
        std::mem::forget(run);
    }
    Ok(measurement)
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clusters = count(self.clusters as usize, "cluster");
        let profiles = count(self.profiles, "profile");
        writeln!(f, "{}: {clusters}, {profiles}", self.workload)?;
        let counts = [
            ("summaries", self.summaries),
            ("reconciles", self.reconciles),
            ("jobs", self.jobs),
            ("events", self.events),
        ];
        let modelled = Duration::seconds(self.modelled_seconds.as_millis() / 1000);
        let mut rows = vec![
            vec!["time".into(), format!("{:.3} s", self.seconds)],
            vec!["modelled time".into(), modelled.to_string()],
        ];
        if let Some(bytes) = self.peak_memory_bytes {
            rows.push(vec![
                "peak memory".into(),
                format!("{} MB", bytes / 1_000_000),
            ]);
        }
        for (name, Throughput { total, per_second }) in counts {
            rows.push(vec![
                name.into(),
                total.to_string(),
                format!("{per_second} a second"),
            ]);
        }
        f.write_str(&columns("  ", &rows))
    }
}
