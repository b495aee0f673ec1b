//! Prints a plan for a terminal.

use fleet_twin_model::wording::{lines, printable_block, some_of};

use super::phrases::{self, truncate};
use super::report::Change;
use super::sections::{Section, sections};
use super::summary;
use crate::Plan;

/// How much of each list is shown.
#[derive(Clone, Copy)]
struct Limits {
    changes: usize,
    entries: usize,
    variants: usize,
    diff_lines: usize,
}

const DEFAULT_LIMITS: Limits = Limits {
    changes: 50,
    entries: 20,
    variants: 3,
    diff_lines: 30,
};
const NO_LIMITS: Limits = Limits {
    changes: usize::MAX,
    entries: usize::MAX,
    variants: usize::MAX,
    diff_lines: usize::MAX,
};

pub(crate) fn render(plan: &Plan, verbose: bool) -> String {
    let limits = if verbose { NO_LIMITS } else { DEFAULT_LIMITS };
    let mut out = lines("", [format!("Plan: {}", plan.summary)]);
    out += &lines("", summary::setup_lines(plan));

    let (destructive, others) = plan.split_changes();
    for (heading, changes) in [("Destructive", destructive), ("Changes", others)] {
        if changes.is_empty() {
            continue;
        }
        out += &format!("\n{heading}\n");
        let (shown, more) = truncate(changes, limits.changes);
        for change in shown {
            out += &render_change(change, plan, verbose);
            if verbose || phrases::has_useful_diff(change, plan) {
                out += &render_diffs(change, limits);
            }
        }
        out += &lines(
            "  ",
            more.map(|more| format!("{more}; --verbose lists them")),
        );
    }
    for section in sections(plan) {
        out += &render_section(&section, limits);
    }

    let mut conclusion = summary::conclusion(plan);
    if let Some(option) = summary::suggested_allow(plan) {
        conclusion += &format!("; if intended, pass {option}");
    }
    out + "\n" + &lines("", [conclusion])
}

fn render_section(section: &Section, limits: Limits) -> String {
    let mut out = format!("\n{}\n", section.heading);
    let (entries, more_entries) = truncate(&section.entries, limits.entries);
    for entry in entries {
        let (details, more_details) = truncate(&entry.details, limits.entries);
        out += &lines("  ", [entry.statement.clone()]);
        out += &lines("    ", details.iter().cloned().chain(more_details));
    }
    out + &lines("  ", more_entries)
}

fn render_change(change: &Change, plan: &Plan, verbose: bool) -> String {
    let verb = phrases::verb(change);
    let target = phrases::target_with_versions(change);
    let on_clusters = phrases::on_clusters(change);
    // The clusters are named only after a count, so not for "the management cluster".
    let names = if !on_clusters.contains(|c: char| c.is_ascii_digit()) {
        String::new()
    } else if verbose {
        format!(": {}", change.clusters.join(", "))
    } else {
        format!(": {}", some_of(&change.clusters))
    };
    let mut out = lines("  ", [format!("{verb} {target}{on_clusters}{names}")]);
    out += &lines("    ", phrases::change_details(change, plan));
    out + &lines("    ", phrases::caused_by(&change.causes))
}

fn render_diffs(change: &Change, limits: Limits) -> String {
    let mut out = String::new();
    let (variants, more_variants) = truncate(&change.variants, limits.variants);
    for variant in variants {
        if change.variants.len() > 1 {
            out += &lines("    ", [phrases::variant_title(variant)]);
        }
        let diff = printable_block(&variant.diff);
        let diff: Vec<&str> = diff.lines().collect();
        let (shown, more_lines) = truncate(&diff, limits.diff_lines);
        for line in shown {
            out += &format!("      {line}\n");
        }
        out += &lines(
            "      ",
            more_lines.map(|more| format!("{more} lines; --verbose shows them")),
        );
    }
    out + &lines(
        "    ",
        more_variants.map(|more| format!("{more} variants; --verbose shows them")),
    )
}
