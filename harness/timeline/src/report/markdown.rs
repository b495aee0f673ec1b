//! Reports for a pull-request comment. The worst scenarios come first, and the whole fits in one comment.

use std::cmp::Reverse;

use fleet_twin_model::wording::{self, printable};

use super::{CheckReport, Report, phrases, text};
use crate::judge::Verdict;

/// GitHub refuses a comment of more than 65,536 characters. The rest is room for a workflow's own words.
const MAX_BYTES: usize = 60_000;
/// Room for the closing note of a report that does not fit.
const NOTE_BYTES: usize = 200;

/// How much of each line, and of each table or block, is kept.
#[derive(Clone, Copy)]
struct Limits {
    characters: usize,
    lines: usize,
}

const UNLIMITED: Limits = Limits {
    characters: usize::MAX,
    lines: usize::MAX,
};
const SHORT: Limits = Limits {
    characters: 400,
    lines: 40,
};

/// The order in which parts get their room in a comment. A number is a position within the scenario, so every
/// scenario shows its first failure before any shows its second.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    FailedScenario,
    FailedCheck(usize),
    Unknown(usize),
    FailureDetails(usize),
    PassedScenario,
    Note(usize),
    ContextOfFailed,
    ContextOfPassed,
}

/// A piece of a scenario's section, which is shown whole or not at all.
struct Part {
    priority: Priority,
    text: String,
}

pub(super) fn render(reports: &[Report]) -> String {
    let mut out = if reports.len() > 1 {
        format!("**{}**\n\n", phrases::totals(reports))
    } else {
        String::new()
    };
    let mut worst_first: Vec<&Report> = reports.iter().collect();
    worst_first.sort_by_key(|report| Reverse(report.verdict));
    let sections = |limits| {
        worst_first
            .iter()
            .map(|report| section(report, limits))
            .collect::<Vec<_>>()
    };

    let whole = join(&sections(UNLIMITED));
    if out.len() + whole.len() <= MAX_BYTES {
        return out + &whole;
    }
    let kept = fit(sections(SHORT), MAX_BYTES - NOTE_BYTES - out.len());
    out += &join(&kept);
    let left_out = match reports.len() - kept.len() {
        0 => "Some details".to_owned(),
        scenarios => format!(
            "Some details and {}",
            wording::count(scenarios, "more scenario")
        ),
    };
    out + &format!("\n{left_out} do not fit in a comment. `--format json` has them all.\n")
}

fn join(sections: &[Vec<Part>]) -> String {
    let texts: Vec<String> = sections
        .iter()
        .map(|parts| parts.iter().map(|part| part.text.as_str()).collect())
        .collect();
    texts.join("\n")
}

/// Keeps the most important parts that fit in `room` bytes. No part is kept without its section's heading.
fn fit(sections: Vec<Vec<Part>>, mut room: usize) -> Vec<Vec<Part>> {
    let mut kept: Vec<Vec<(usize, Part)>> = sections.iter().map(|_| Vec::new()).collect();
    let mut candidates = Vec::new();
    for (section, parts) in sections.into_iter().enumerate() {
        candidates.extend(
            parts
                .into_iter()
                .enumerate()
                .map(|(position, part)| (section, position, part)),
        );
    }
    candidates.sort_by_key(|(_, _, part)| part.priority);
    for (section, position, part) in candidates {
        // The extra byte is for the line break between sections.
        let size = part.text.len() + 1;
        let is_heading = position == 0;
        if size <= room && (is_heading || !kept[section].is_empty()) {
            room -= size;
            kept[section].push((position, part));
        }
    }
    let mut sections = Vec::new();
    for mut parts in kept.into_iter().filter(|parts| !parts.is_empty()) {
        parts.sort_by_key(|(position, _)| *position);
        sections.push(parts.into_iter().map(|(_, part)| part).collect());
    }
    sections
}

/// The parts of one scenario in the order in which they are shown. The first is its heading.
fn section(report: &Report, limits: Limits) -> Vec<Part> {
    let (heading, context) = if report.verdict == Verdict::Passed {
        (Priority::PassedScenario, Priority::ContextOfPassed)
    } else {
        (Priority::FailedScenario, Priority::ContextOfFailed)
    };
    let mut parts = Vec::new();
    // No part of a scenario gets room before its heading does.
    let mut add = |priority: Priority, text: String| {
        parts.push(Part {
            priority: priority.max(heading),
            text,
        })
    };

    add(
        heading,
        format!(
            "## {}\n\n**{}**\n",
            limits.text(&report.name),
            limits.text(&report.conclusion())
        ),
    );
    if !report.has_begun() {
        return parts;
    }
    let mut about = vec![report.description.clone()];
    about.extend(report.setting());
    about.retain(|text| !text.is_empty());
    add(context, format!("\n{}\n", limits.text(&about.join(" "))));

    let row = |check: &CheckReport| {
        vec![
            check.verdict.word().into(),
            check.name.clone(),
            check.position(),
        ]
    };
    let checks: Vec<Vec<String>> = report.checks.iter().map(row).collect();
    add(
        context,
        limits.table(&["Verdict", "Check", "Line"], &checks),
    );
    let not_passed = report.checks.iter().filter(|check| !check.passed);
    for (index, check) in not_passed.enumerate() {
        add(
            Priority::FailedCheck(index),
            format!(
                "\n**{}** {}\n",
                check.verdict.word(),
                limits.text(&check.name)
            ),
        );
        add(
            Priority::FailureDetails(index),
            format!("\n{}", limits.block(&wording::lines("", check.details()))),
        );
    }
    let tables = [
        limits.table(
            &["Helm operation", "Release", "Version", "On"],
            &report.helm_rows(),
        ),
        limits.table(
            &["Pod churn", "Kind", "Started", "Stopped", "On"],
            &report.churn_rows(),
        ),
        limits.table(&["Downtime", "Measured"], &report.downtime_rows()),
    ];
    for table in tables {
        add(context, table);
    }
    for (index, line) in report.unknown_lines().iter().enumerate() {
        add(
            Priority::Unknown(index),
            format!("\n**Unknown:** {}\n", limits.text(line)),
        );
    }
    for (index, note) in report.notes.iter().enumerate() {
        add(
            Priority::Note(index),
            format!("\n**Note:** {}\n", limits.text(note)),
        );
    }
    let timeline = limits.block(&text::timeline(report));
    add(
        context,
        format!("\n<details><summary>Timeline</summary>\n\n{timeline}\n</details>\n"),
    );
    parts
}

impl Limits {
    fn line(self, line: &str) -> String {
        let line = printable(line);
        match line.char_indices().nth(self.characters) {
            Some((end, _)) => format!("{}...", &line[..end]),
            None => line,
        }
    }

    fn text(self, text: &str) -> String {
        escape(&self.line(text))
    }

    fn block(self, text: &str) -> String {
        let mut lines: String = text
            .lines()
            .take(self.lines)
            .map(|line| self.line(line) + "\n")
            .collect();
        let more = text.lines().count().saturating_sub(self.lines);
        if more > 0 {
            lines += &format!("and {}\n", wording::count(more, "more line"));
        }
        fenced("text", &lines)
    }

    fn table(self, header: &[&str], rows: &[Vec<String>]) -> String {
        let shorten = |row: &Vec<String>| row.iter().map(|cell| self.line(cell)).collect();
        let mut shown: Vec<Vec<String>> = rows.iter().take(self.lines).map(shorten).collect();
        if rows.len() > shown.len() {
            shown.push(vec![format!("and {} more", rows.len() - shown.len())]);
        }
        table(header, &shown)
    }
}

fn table(header: &[&str], rows: &[Vec<String>]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let body: String = rows
        .iter()
        .map(|row| line(row.iter().map(|cell| escape(cell)).collect()))
        .collect();
    let head = line(header.iter().map(|cell| (*cell).into()).collect())
        + &line(vec!["---".into(); header.len()]);
    format!("\n{head}{body}")
}

/// Wraps `lines` in a code fence that is longer than any run of backticks inside.
pub fn fenced(language: &str, lines: &str) -> String {
    let longest = lines.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{lines}{fence}\n")
}

/// Escapes text so that GitHub makes no markup, HTML, mention or link of it.
pub fn escape(text: &str) -> String {
    let text = printable(text.trim_start());
    let list_marker = text.find(|c: char| !c.is_ascii_digit());
    let escaped = text.char_indices().map(|(index, c)| match c {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        '@' => "@&#8203;".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '!' | '$' => format!("\\{c}"),
        '-' | '+' | '=' if index == 0 => format!("\\{c}"),
        '.' | ')' if Some(index) == list_marker && text[index + 1..].starts_with(' ') => {
            format!("\\{c}")
        }
        ':' if text[index..].starts_with("://") => "\\:".into(),
        other => other.to_string(),
    });
    escaped.collect()
}
