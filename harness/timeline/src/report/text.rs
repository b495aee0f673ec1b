//! Reports for a terminal.

use fleet_twin_model::wording::{columns, lines};

use super::{Report, phrases};
use crate::judge::Verdict;

pub(super) fn render(reports: &[Report], verbose: bool) -> String {
    if let [only] = reports {
        return if only.has_begun() {
            full_report(only)
        } else {
            String::new()
        };
    }
    let detailed = reports
        .iter()
        .filter(|report| report.has_begun() && (verbose || report.verdict != Verdict::Passed));
    let rows: Vec<Vec<String>> = reports
        .iter()
        .map(|report| vec![report.name.to_string(), report.conclusion()])
        .collect();
    detailed
        .map(|report| full_report(report) + "\n")
        .collect::<String>()
        + &columns("", &rows)
        + &phrases::totals(reports)
        + "\n"
}

fn full_report(report: &Report) -> String {
    let title = if report.description.is_empty() {
        report.name.to_string()
    } else {
        format!("{}: {}", report.name, report.description)
    };
    let mut out = lines("", [title].into_iter().chain(report.setting()));
    let sections = [
        ("Timeline", timeline(report)),
        ("Helm operations", columns("  ", &report.helm_rows())),
        ("Pod churn", columns("  ", &report.churn_rows())),
        ("Downtime", columns("  ", &report.downtime_rows())),
        ("Unknown", lines("  ", report.unknown_lines())),
        (
            "Notes",
            lines("  ", report.notes.iter().map(ToString::to_string)),
        ),
        ("Checks", checks(report)),
    ];
    for (heading, body) in sections.into_iter().filter(|(_, body)| !body.is_empty()) {
        out += &format!("\n{heading}\n{body}");
    }
    out + "\n" + &lines("", [report.conclusion()])
}

pub(super) fn timeline(report: &Report) -> String {
    let mut rows = Vec::new();
    for step in &report.steps {
        rows.push(format!("{:>8}  {}", step.t, step.step));
        for (time, text) in step.lines(report) {
            rows.push(format!("{time:>8}    {text}"));
        }
    }
    lines("", rows)
}

fn checks(report: &Report) -> String {
    let width = report
        .checks
        .iter()
        .map(|check| check.verdict.word().len())
        .max()
        .unwrap_or(0);
    let check_lines = |check: &super::CheckReport| {
        let details = if check.passed {
            Vec::new()
        } else {
            check.details()
        };
        lines(
            "  ",
            [format!("{:width$}  {}", check.verdict.word(), check.name)],
        ) + &lines(&" ".repeat(width + 6), details)
    };
    report.checks.iter().map(check_lines).collect()
}
