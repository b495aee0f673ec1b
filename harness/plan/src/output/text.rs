//! A plan for a terminal.

use fleet_twin_model::wording::{lines, printable_block, some_of};

use crate::Plan;
use crate::output::phrases::{self, first};
use crate::output::report::Change;
use crate::output::sections::{Entry, sections};

/// How much of each list is shown.
#[derive(Clone, Copy)]
struct Limits {
    changes: usize,
    entries: usize,
    variants: usize,
    diff_lines: usize,
}

const USUAL: Limits = Limits {
    changes: 50,
    entries: 20,
    variants: 3,
    diff_lines: 30,
};
const NONE: Limits = Limits {
    changes: usize::MAX,
    entries: usize::MAX,
    variants: usize::MAX,
    diff_lines: usize::MAX,
};

pub(crate) fn render(plan: &Plan, verbose: bool) -> String {
    let limits = if verbose { NONE } else { USUAL };
    let mut out = lines(
        "",
        [format!("Plan: {}", plan.summary)]
            .into_iter()
            .chain(phrases::setting(plan)),
    );
    let (destructive, others) = plan
        .changes
        .split_at(plan.changes.partition_point(|it| it.destructive));
    for (heading, changes) in [("Destructive", destructive), ("Changes", others)]
        .iter()
        .filter(|it| !it.1.is_empty())
    {
        let (shown, more) = first(changes, limits.changes);
        out += &format!("\n{heading}\n");
        out.extend(shown.iter().map(|it| change(it, plan, verbose, limits)));
        out += &lines(
            "  ",
            more.map(|more| format!("{more}; --verbose lists them")),
        );
    }
    for (heading, entries) in sections(plan) {
        let (shown, more) = first(&entries, limits.entries);
        out += &format!("\n{heading}\n");
        for Entry(statement, details) in shown {
            let (details, more) = first(details, limits.entries);
            out += &(lines("  ", [statement.clone()])
                + &lines("    ", details.iter().cloned().chain(more)));
        }
        out += &lines("  ", more);
    }
    let (conclusion, flag) = phrases::conclusion(plan);
    out + "\n"
        + &lines(
            "",
            [conclusion
                + &flag
                    .map(|flag| format!("; if intended, pass {flag}"))
                    .unwrap_or_default()],
        )
}

fn change(change: &Change, plan: &Plan, verbose: bool, limits: Limits) -> String {
    let (verb, subject, place) = (
        phrases::verb(change),
        phrases::subject(change),
        phrases::place(change),
    );
    let clusters = match &change.clusters[..] {
        _ if !place.contains(|c: char| c.is_ascii_digit()) => String::new(),
        all if verbose => format!(": {}", all.join(", ")),
        all => format!(": {}", some_of(all)),
    };
    let mut out = lines("  ", [format!("{verb} {subject}{place}{clusters}")]);
    out += &lines(
        "    ",
        phrases::remarks(change, plan)
            .into_iter()
            .chain(phrases::caused_by(&change.causes)),
    );
    if !verbose && !phrases::has_telling_diff(change, plan) {
        return out;
    }
    let (variants, more) = first(&change.variants, limits.variants);
    for variant in variants {
        out += &lines(
            "    ",
            (change.variants.len() > 1).then(|| phrases::variant_line(variant)),
        );
        let diff = printable_block(&variant.diff);
        let diff: Vec<&str> = diff.lines().collect();
        let (shown, more) = first(&diff, limits.diff_lines);
        out.extend(shown.iter().map(|line| format!("      {line}\n")));
        out += &lines(
            "      ",
            more.map(|more| format!("{more} lines; --verbose shows them")),
        );
    }
    out + &lines(
        "    ",
        more.map(|more| format!("{more} variants; --verbose shows them")),
    )
}
