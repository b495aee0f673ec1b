//! Prints a plan for a pull-request comment: the verdict and the removals first, and the diffs folded away.

use fleet_twin_model::wording::{printable, printable_block, some_of};
use fleet_twin_timeline::report::markdown::{escape, fenced};

use super::phrases::{self, truncate};
use super::report::{Change, Variant};
use super::sections::{Entry, sections};
use super::summary;
use crate::Plan;

/// GitHub refuses a comment of more than 65,536 characters. The rest is room for a workflow's own words.
const MAX_BYTES: usize = 60_000;
const MAX_ROWS: usize = 40;
const MAX_ENTRIES: usize = 15;
const MAX_VARIANTS: usize = 3;
const MAX_DIFF_LINES: usize = 60;
/// The longest line that is shown whole, such as an error message or a value.
const MAX_LINE_CHARACTERS: usize = 500;
const TRUNCATION_NOTICE: &str =
    "\nSome details do not fit in a comment. `--format json` has them all.\n";

pub(crate) fn render(plan: &Plan) -> String {
    let mut out = format!(
        "## fleet-twin plan\n\n**{}**\n\n{}.\n",
        inline(&summary::conclusion(plan)),
        inline(&format!("Plan: {}", plan.summary))
    );
    for line in summary::setup_lines(plan) {
        out += &format!("\n<sub>{}</sub>\n", inline(&line));
    }
    let mut is_truncated = false;
    for block in blocks(plan) {
        if out.len() + block.len() + TRUNCATION_NOTICE.len() <= MAX_BYTES {
            out += &block;
        } else {
            is_truncated = true;
        }
    }
    if is_truncated {
        out += TRUNCATION_NOTICE;
    }
    out
}

/// The body of the comment, the most important block first. Each is either printed whole or left out.
fn blocks(plan: &Plan) -> Vec<String> {
    let (destructive, others) = plan.split_changes();
    let sections = sections(plan);
    let mut blocks = vec![table("Destructive", destructive, plan)];
    if let Some(option) = summary::suggested_allow(plan) {
        let code = fenced("text", &(printable(&option) + "\n"));
        blocks.push(format!("\nIf that is intended, accept it with:\n\n{code}"));
    }
    blocks.push(table("Changes", others, plan));
    for section in sections.iter().filter(|section| !section.is_folded) {
        blocks.push(format!(
            "\n### {}\n\n{}",
            section.heading,
            list(&section.entries)
        ));
    }
    for change in plan.changes.iter().take(2 * MAX_ROWS) {
        blocks.push(diffs(change, plan));
    }
    for section in sections.iter().filter(|section| section.is_folded) {
        let title = format!("{} ({})", section.heading, section.entries.len());
        blocks.push(folded(&title, &list(&section.entries)));
    }
    blocks
}

fn table(heading: &str, changes: &[Change], plan: &Plan) -> String {
    if changes.is_empty() {
        return String::new();
    }
    let mut table = format!(
        "\n### {heading}\n\n| Action | What | Where | Caused by |\n| --- | --- | --- | --- |\n"
    );
    let mut rows = 0;
    for change in changes.iter().take(MAX_ROWS) {
        if table.len() >= MAX_BYTES / 3 {
            break;
        }
        table += &row(change, plan);
        rows += 1;
    }
    if let (_, Some(more)) = truncate(changes, rows) {
        table += &format!("| | {more} | | |\n");
    }
    table
}

fn row(change: &Change, plan: &Plan) -> String {
    let verb = phrases::verb(change);
    let action = if change.destructive {
        format!("**{verb}**")
    } else {
        verb
    };
    let mut description = vec![phrases::target_with_versions(change)];
    description.extend(phrases::change_details(change, plan));
    let what = cell(&description);
    let clusters = cell(&[
        phrases::cluster_count(&change.clusters, change.race.as_ref()),
        some_of(&change.clusters),
    ]);
    let causes = cell(&phrases::cause_lines(&change.causes, ""));
    format!("| {action} | {what} | {clusters} | {causes} |\n")
}

fn cell(lines: &[String]) -> String {
    let lines: Vec<String> = lines.iter().map(|line| inline(line)).collect();
    lines.join("<br>")
}

fn list(entries: &[Entry]) -> String {
    let mut out = String::new();
    let (entries, more_entries) = truncate(entries, MAX_ENTRIES);
    for entry in entries {
        out += &format!("- {}\n", inline(&entry.statement));
        let (details, more_details) = truncate(&entry.details, MAX_ENTRIES);
        for line in details.iter().chain(&more_details) {
            out += &format!("  - {}\n", inline(line));
        }
    }
    if let Some(more) = more_entries {
        out += &format!("- {more}\n");
    }
    out
}

fn diffs(change: &Change, plan: &Plan) -> String {
    let has_nothing_to_show = matches!(&change.variants[..], [only] if only.diff.is_empty());
    if has_nothing_to_show || !phrases::has_useful_diff(change, plan) {
        return String::new();
    }
    let mut paragraphs = Vec::new();
    let (variants, more) = truncate(&change.variants, MAX_VARIANTS);
    for variant in variants {
        let title = if change.variants.len() > 1 {
            inline(&phrases::variant_title(variant)) + "\n\n"
        } else {
            String::new()
        };
        paragraphs.push(title + &fenced_diff(variant));
    }
    if let Some(more) = more {
        paragraphs.push(format!("{more} variants\n"));
    }
    // Escapes do not work inside <summary>, so only the characters of ordinary names go there.
    let is_unsafe = |c: char| !c.is_ascii_alphanumeric() && !" ./:-".contains(c);
    let target = shortened(&change.target.to_string()).replace(is_unsafe, "?");
    folded(&format!("Diff of {target}"), &paragraphs.join("\n"))
}

fn fenced_diff(variant: &Variant) -> String {
    let lines: Vec<String> = printable_block(&variant.diff)
        .lines()
        .map(|line| shortened(line) + "\n")
        .collect();
    if lines.is_empty() {
        return String::new();
    }
    let (shown, more) = truncate(&lines, MAX_DIFF_LINES);
    let mut diff = shown.concat();
    if let Some(more) = more {
        diff += &format!("{more} lines\n");
    }
    fenced("diff", &diff)
}

fn folded(summary: &str, body: &str) -> String {
    format!("\n<details><summary>{summary}</summary>\n\n{body}\n</details>\n")
}

fn shortened(line: &str) -> String {
    match line.char_indices().nth(MAX_LINE_CHARACTERS) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.into(),
    }
}

/// The text, made safe to stand within a line of Markdown.
fn inline(text: &str) -> String {
    escape(&shortened(&printable(text)))
}
