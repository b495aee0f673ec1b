//! A plan for a pull-request comment: the verdict and the removals first, and the diffs folded away.

use fleet_twin_model::wording::{printable, printable_block, some_of};
use fleet_twin_timeline::report::markdown::{escape, fenced};

use crate::Plan;
use crate::output::phrases::{self, first};
use crate::output::report::Change;
use crate::output::sections::{Entry, sections};

/// GitHub refuses a comment of more than 65,536 characters. The rest is room for a workflow's own words.
const MAX_BYTES: usize = 60_000;
const MAX_ROWS: usize = 40;
const MAX_ENTRIES: usize = 15;
const MAX_VARIANTS: usize = 3;
const MAX_DIFF_LINES: usize = 60;
/// Of one line, such as an error message or a value.
const MAX_CHARACTERS: usize = 500;
/// The sections that a reviewer should not have to open.
const OPEN: [&str; 5] = ["Stalls", "Unknown", "Warnings", "Ownership", "On the way"];
const CUT_SHORT: &str = "\nSome details do not fit in a comment. `--format json` has them all.\n";

pub(crate) fn render(plan: &Plan) -> String {
    let (conclusion, flag) = phrases::conclusion(plan);
    let mut out = format!(
        "## fleet-twin plan\n\n**{}**\n\n{}.\n",
        cell(&conclusion),
        cell(&format!("Plan: {}", plan.summary))
    );
    out.extend(
        phrases::setting(plan)
            .iter()
            .map(|line| format!("\n<sub>{}</sub>\n", cell(line))),
    );
    let (destructive, others) = plan
        .changes
        .split_at(plan.changes.partition_point(|it| it.destructive));
    let accept = flag.map(|flag| {
        format!(
            "\nIf that is intended, accept it with:\n\n{}",
            fenced("text", &(printable(&flag) + "\n"))
        )
    });
    let (open, folded): (Vec<_>, Vec<_>) = sections(plan)
        .into_iter()
        .partition(|it| OPEN.contains(&it.0));
    let parts = [
        table("Destructive", destructive, plan),
        accept.unwrap_or_default(),
        table("Changes", others, plan),
    ]
    .into_iter()
    .chain(
        open.iter()
            .map(|(heading, entries)| format!("\n### {heading}\n\n{}", list(entries))),
    )
    .chain(
        plan.changes
            .iter()
            .take(2 * MAX_ROWS)
            .map(|change| diffs(change, plan)),
    )
    .chain(folded.iter().map(|(heading, entries)| {
        details(&format!("{heading} ({})", entries.len()), &list(entries))
    }));
    let mut is_cut = false;
    for part in parts {
        let fits = out.len() + part.len() + CUT_SHORT.len() <= MAX_BYTES;
        out += if fits { &part } else { "" };
        is_cut |= !fits;
    }
    out + if is_cut { CUT_SHORT } else { "" }
}

fn table(heading: &str, changes: &[Change], plan: &Plan) -> String {
    if changes.is_empty() {
        return String::new();
    }
    let stacked = |lines: Vec<String>| {
        lines
            .iter()
            .map(|line| cell(line))
            .collect::<Vec<_>>()
            .join("<br>")
    };
    let mut rows = format!(
        "\n### {heading}\n\n| Action | What | Where | Caused by |\n| --- | --- | --- | --- |\n"
    );
    let mut shown = 0;
    while let Some(change) = changes
        .get(shown)
        .filter(|_| shown < MAX_ROWS && rows.len() < MAX_BYTES / 3)
    {
        let verb = phrases::verb(change);
        let action = if change.destructive {
            format!("**{verb}**")
        } else {
            verb
        };
        let what = stacked(
            [
                vec![phrases::subject(change)],
                phrases::remarks(change, plan),
            ]
            .concat(),
        );
        let place = stacked(vec![
            phrases::reach(&change.clusters, change.race.as_ref()),
            some_of(&change.clusters),
        ]);
        rows += &format!(
            "| {action} | {what} | {place} | {} |\n",
            stacked(phrases::causes(&change.causes, phrases::cause))
        );
        shown += 1;
    }
    rows + &first(changes, shown)
        .1
        .map(|more| format!("| | {more} | | |\n"))
        .unwrap_or_default()
}

fn list(entries: &[Entry]) -> String {
    let (shown, more) = first(entries, MAX_ENTRIES);
    let items = shown.iter().map(|Entry(statement, details)| {
        let (details, more) = first(details, MAX_ENTRIES);
        let below: String = details
            .iter()
            .chain(&more)
            .map(|line| format!("  - {}\n", cell(line)))
            .collect();
        format!("- {}\n{below}", cell(statement))
    });
    items
        .chain(more.map(|more| format!("- {more}\n")))
        .collect()
}

fn diffs(change: &Change, plan: &Plan) -> String {
    let says_nothing = matches!(&change.variants[..], [only] if only.diff.is_empty());
    if says_nothing || !phrases::has_telling_diff(change, plan) {
        return String::new();
    }
    let (variants, more) = first(&change.variants, MAX_VARIANTS);
    let blocks = variants.iter().map(|variant| {
        let diff: Vec<String> = printable_block(&variant.diff)
            .lines()
            .map(|line| shortened(line) + "\n")
            .collect();
        let (shown, more) = first(&diff, MAX_DIFF_LINES);
        let lines = shown.concat()
            + &more
                .map(|more| format!("{more} lines\n"))
                .unwrap_or_default();
        let title =
            (change.variants.len() > 1).then(|| cell(&phrases::variant_line(variant)) + "\n\n");
        title.unwrap_or_default()
            + &if lines.is_empty() {
                lines
            } else {
                fenced("diff", &lines)
            }
    });
    let body: Vec<String> = blocks
        .chain(more.map(|more| format!("{more} variants\n")))
        .collect();
    // Escapes do not work inside <summary>, so only the characters of ordinary names go there.
    let safe = |c: char| {
        if c.is_ascii_alphanumeric() || " ./:-".contains(c) {
            c
        } else {
            '?'
        }
    };
    details(
        &format!(
            "Diff of {}",
            shortened(&change.target.to_string())
                .chars()
                .map(safe)
                .collect::<String>()
        ),
        &body.join("\n"),
    )
}

fn details(summary: &str, body: &str) -> String {
    format!("\n<details><summary>{summary}</summary>\n\n{body}\n</details>\n")
}

fn shortened(line: &str) -> String {
    match line.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.into(),
    }
}

fn cell(text: &str) -> String {
    escape(&shortened(&printable(text)))
}
