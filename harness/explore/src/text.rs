//! An exploration for a terminal. Of each outcome it tells what sets that apart from the others.

use fleet_twin_model::wording::{count, lines, shell_word, some_of};
use fleet_twin_timeline::judge::Verdict;
use fleet_twin_timeline::report::phrases::capped;

use super::report::{Check, Exploration, Outcome, Smallest};

pub(super) fn render(found: &Exploration) -> String {
    let shard = if found.shard.of > 1 {
        format!(" of shard {}/{}", found.shard.index, found.shard.of)
    } else {
        String::new()
    };
    let clusters = found
        .outcomes
        .first()
        .map_or(0, |outcome| outcome.cluster_count);
    let mut out = lines(
        "",
        [
            format!(
                "{}: {}{shard}, {}",
                found.name,
                seeds(found.seeds),
                count(found.outcomes.len(), "outcome")
            ),
            format!(
                "Sveltos {}, {}, {}.",
                found.sveltos,
                count(clusters, "cluster"),
                if found.faults {
                    "with faults"
                } else {
                    "no faults"
                }
            ),
        ],
    );
    let everywhere = |event: &&String| {
        found
            .outcomes
            .iter()
            .all(|outcome| outcome.events.contains(event))
    };
    let common: Vec<&String> = found
        .outcomes
        .iter()
        .take(1)
        .flat_map(|it| &it.events)
        .filter(everywhere)
        .collect();
    let outcomes = found.outcomes.iter().map(|it| outcome(it, found, &common));
    out.extend(capped(outcomes, |more| {
        format!("\n{more} outcomes; --format json has them all\n")
    }));
    let sections = [
        (
            "On every seed",
            capped(common.iter().map(ToString::to_string), |more| more),
        ),
        (
            "Smallest failure",
            found.smallest.iter().flat_map(smallest).collect(),
        ),
        (
            "Notes",
            found.notes.iter().map(ToString::to_string).collect(),
        ),
    ];
    for (heading, body) in sections.into_iter().filter(|(_, body)| !body.is_empty()) {
        out += &format!("\n{heading}\n{}", lines("  ", body));
    }
    let worst = found
        .outcomes
        .iter()
        .filter(|it| it.verdict == found.verdict)
        .map(|it| it.seeds)
        .sum::<u64>();
    let (some, all) = (
        format!("{worst} of {}", seeds(found.seeds)),
        seeds(found.seeds),
    );
    out + "\n"
        + &match found.verdict {
            Verdict::Passed => format!("PASSED: {all}, and none failed\n"),
            Verdict::Unknown if worst == 0 => "NO VERDICT: no fault was injected\n".into(),
            Verdict::Unknown => format!("NO VERDICT: {some} cannot be judged\n"),
            Verdict::Failed => format!("FAILED: {some} failed\n"),
            Verdict::Error => format!("ERROR: {some} cannot be run\n"),
        }
}

fn seeds(many: u64) -> String {
    count(many as usize, "seed")
}

fn outcome(outcome: &Outcome, found: &Exploration, common: &[&String]) -> String {
    let share = 100.0 * outcome.seeds as f64 / found.seeds as f64;
    let share = if share < 0.05 {
        "under 0.1".into()
    } else {
        format!("{share:.1}")
    };
    let title = format!(
        "{}  {} ({share}%), such as seed {}",
        outcome.verdict.word(),
        seeds(outcome.seeds),
        outcome.seed.0
    );
    let own = outcome
        .events
        .iter()
        .filter(|event| !common.contains(event))
        .cloned();
    let faults = outcome
        .faults
        .iter()
        .filter(|_| !outcome.passed)
        .map(|fault| format!("fault: {fault}"));
    let checks = capped(outcome.checks.iter().flat_map(check), |more| more);
    format!(
        "\n{title}\n{}",
        lines(
            "  ",
            checks
                .into_iter()
                .chain(capped(own, |more| more))
                .chain(faults)
        )
    )
}

fn check(check: &Check) -> Vec<String> {
    let how = if check.verdict == Verdict::Failed {
        "did not hold"
    } else {
        "cannot be judged"
    };
    let actual = check
        .actual
        .iter()
        .take(3)
        .map(|group| match &group.clusters[..] {
            [] => format!("  {}", group.found),
            clusters => format!("  {}  [{}]", group.found, some_of(clusters)),
        });
    [format!(
        "{how}: {} ({}:{})",
        check.name, check.file, check.line
    )]
    .into_iter()
    .chain(actual)
    .collect()
}

fn smallest(smallest: &Smallest) -> Vec<String> {
    let faults = if smallest.faults.is_empty() {
        "no fault".into()
    } else {
        count(smallest.faults.len(), "fault")
    };
    let limit = if smallest.minimal {
        ""
    } else {
        "; there may be a smaller one"
    };
    let size = format!(
        "{} and {faults}, on seed {}{limit}",
        count(smallest.cluster_count, "cluster"),
        smallest.seed.0
    );

    let replay = smallest
        .file
        .iter()
        .map(|file| format!("replay it with: fleet-twin run {}", shell_word(file)));
    let faults = smallest
        .faults
        .iter()
        .map(|fault| format!("fault: {fault}"));
    [size, format!("did not hold: {}", smallest.check)]
        .into_iter()
        .chain(faults)
        .chain(replay)
        .collect()
}
