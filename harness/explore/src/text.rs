//! Renders an exploration for a terminal. Each outcome lists only the events that set it apart from the others.

use fleet_twin_model::wording::{count, lines, shell_word, some_of};
use fleet_twin_timeline::judge::Verdict;
use fleet_twin_timeline::report::phrases::capped;

use super::report::{Exploration, Outcome, ShrunkFailure, UnmetCheck};

/// The most groups of clusters that are listed under one check.
const MAX_GROUPS: usize = 3;

pub(super) fn render(exploration: &Exploration) -> String {
    let mut text = header(exploration);
    let common = common_events(&exploration.outcomes);
    let outcomes = exploration
        .outcomes
        .iter()
        .map(|outcome| outcome_text(outcome, exploration.seeds, &common));
    text.extend(capped(outcomes, |more| {
        format!("\n{more} outcomes; --format json has them all\n")
    }));

    let on_every_seed = capped(common.iter().map(ToString::to_string), |more| more);
    text += &section("On every seed", on_every_seed);
    if let Some(smallest) = &exploration.smallest {
        text += &section("Smallest failure", shrunk_failure_lines(smallest));
    }
    let notes = exploration.notes.iter().map(ToString::to_string).collect();
    text += &section("Notes", notes);
    text + "\n" + &verdict_line(exploration)
}

fn header(exploration: &Exploration) -> String {
    let shard = if exploration.shard.of > 1 {
        format!(
            " of shard {}/{}",
            exploration.shard.index, exploration.shard.of
        )
    } else {
        String::new()
    };
    let seeds = seed_count(exploration.seeds);
    let outcomes = count(exploration.outcomes.len(), "outcome");
    let worst = exploration.outcomes.first();
    let clusters = count(worst.map_or(0, |outcome| outcome.cluster_count), "cluster");
    let faults = if exploration.faults {
        "with faults"
    } else {
        "no faults"
    };
    lines(
        "",
        [
            format!("{}: {seeds}{shard}, {outcomes}", exploration.name),
            format!("Sveltos {}, {clusters}, {faults}.", exploration.sveltos),
        ],
    )
}

/// The events that every outcome has.
fn common_events(outcomes: &[Outcome]) -> Vec<&String> {
    let Some(first) = outcomes.first() else {
        return Vec::new();
    };
    let is_common = |event: &&String| {
        outcomes
            .iter()
            .all(|outcome| outcome.events.contains(event))
    };
    first.events.iter().filter(is_common).collect()
}

/// A heading with its lines, or nothing if there are no lines.
fn section(heading: &str, body: Vec<String>) -> String {
    if body.is_empty() {
        return String::new();
    }
    format!("\n{heading}\n{}", lines("  ", body))
}

fn verdict_line(exploration: &Exploration) -> String {
    let worst: u64 = exploration
        .outcomes
        .iter()
        .filter(|outcome| outcome.verdict == exploration.verdict)
        .map(|outcome| outcome.seeds)
        .sum();
    let all = seed_count(exploration.seeds);
    match exploration.verdict {
        Verdict::Passed => format!("PASSED: {all}, and none failed\n"),
        Verdict::Unknown if worst == 0 => "NO VERDICT: no fault was injected\n".into(),
        Verdict::Unknown => format!("NO VERDICT: {worst} of {all} cannot be judged\n"),
        Verdict::Failed => format!("FAILED: {worst} of {all} failed\n"),
        Verdict::Error => format!("ERROR: {worst} of {all} cannot be run\n"),
    }
}

fn seed_count(seeds: u64) -> String {
    count(seeds as usize, "seed")
}

fn outcome_text(outcome: &Outcome, all_seeds: u64, common: &[&String]) -> String {
    let percent = 100.0 * outcome.seeds as f64 / all_seeds as f64;
    let percent = if percent < 0.05 {
        "under 0.1".into()
    } else {
        format!("{percent:.1}")
    };
    let title = format!(
        "{}  {} ({percent}%), such as seed {}",
        outcome.verdict.word(),
        seed_count(outcome.seeds),
        outcome.seed.0
    );
    let mut body = capped(outcome.checks.iter().flat_map(check_lines), |more| more);
    let own_events = outcome
        .events
        .iter()
        .filter(|event| !common.contains(event));
    body.extend(capped(own_events.cloned(), |more| more));
    if !outcome.passed {
        body.extend(outcome.faults.iter().map(|fault| format!("fault: {fault}")));
    }
    format!("\n{title}\n{}", lines("  ", body))
}

fn check_lines(check: &UnmetCheck) -> Vec<String> {
    let result = if check.verdict == Verdict::Failed {
        "did not hold"
    } else {
        "cannot be judged"
    };
    let mut lines = vec![format!(
        "{result}: {} ({}:{})",
        check.name, check.file, check.line
    )];
    for group in check.actual.iter().take(MAX_GROUPS) {
        lines.push(match &group.clusters[..] {
            [] => format!("  {}", group.found),
            clusters => format!("  {}  [{}]", group.found, some_of(clusters)),
        });
    }
    lines
}

fn shrunk_failure_lines(failure: &ShrunkFailure) -> Vec<String> {
    let clusters = count(failure.cluster_count, "cluster");
    let faults = if failure.faults.is_empty() {
        "no fault".into()
    } else {
        count(failure.faults.len(), "fault")
    };
    let caveat = if failure.minimal {
        ""
    } else {
        "; there may be a smaller one"
    };
    let mut lines = vec![
        format!(
            "{clusters} and {faults}, on seed {}{caveat}",
            failure.seed.0
        ),
        format!("did not hold: {}", failure.check),
    ];
    lines.extend(failure.faults.iter().map(|fault| format!("fault: {fault}")));
    if let Some(file) = &failure.file {
        lines.push(format!(
            "replay it with: fleet-twin run {}",
            shell_word(file)
        ));
    }
    lines
}
