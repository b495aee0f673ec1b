//! Reports for a pull-request comment.

use super::{Report, phrases, text};
use crate::words::{self, printable};

pub(super) fn render(reports: &[Report]) -> String {
    let totals =
        if reports.len() > 1 { format!("**{}**\n\n", phrases::totals(reports)) } else { String::new() };
    totals + &reports.iter().map(section).collect::<Vec<_>>().join("\n")
}

fn section(report: &Report) -> String {
    let mut out = format!("## {}\n\n**{}**\n", escape(&report.name), escape(&report.conclusion()));
    let about: Vec<String> = [report.description.clone()]
        .into_iter()
        .chain(report.setting())
        .filter(|text| !text.is_empty())
        .collect();
    if !report.has_begun() {
        return out;
    }
    out += &format!("\n{}\n", escape(&about.join(" ")));
    let checks: Vec<Vec<String>> = report
        .checks
        .iter()
        .map(|check| vec![check.verdict.word().into(), check.name.clone(), check.position()])
        .collect();
    out += &table(&["Verdict", "Check", "Line"], &checks);
    for check in report.checks.iter().filter(|check| !check.passed) {
        out += &format!(
            "\n**{}** {}\n\n{}",
            check.verdict.word(),
            escape(&check.name),
            fenced("text", &words::lines("", check.details()))
        );
    }
    out += &table(&["Helm operation", "Release", "Version", "On"], &report.helm_rows());
    out += &table(&["Pod churn", "Kind", "Started", "Stopped", "On"], &report.churn_rows());
    out += &table(&["Downtime", "Measured"], &report.downtime_rows());
    let remarks = report
        .unknown_lines()
        .into_iter()
        .map(|line| ("Unknown", line))
        .chain(report.notes.iter().map(|note| ("Note", note.to_string())));
    out.extend(remarks.map(|(label, remark)| format!("\n**{label}:** {}\n", escape(&remark))));
    out + &format!(
        "\n<details><summary>Timeline</summary>\n\n{}\n</details>\n",
        fenced("text", &text::timeline(report))
    )
}

fn table(header: &[&str], rows: &[Vec<String>]) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let body: String = rows.iter().map(|row| line(row.iter().map(|cell| escape(cell)).collect())).collect();
    let head =
        line(header.iter().map(|cell| (*cell).into()).collect()) + &line(vec!["---".into(); header.len()]);
    if rows.is_empty() { String::new() } else { format!("\n{head}{body}") }
}

/// A fence longer than any run of backticks inside.
pub(crate) fn fenced(language: &str, lines: &str) -> String {
    let longest = lines.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{lines}{fence}\n")
}

/// Text that stays text: no markup, no HTML, and no mention or link made of it.
pub(crate) fn escape(text: &str) -> String {
    let text = printable(text.trim_start());
    let list_marker = text.find(|c: char| !c.is_ascii_digit());
    let escaped = text.char_indices().map(|(index, c)| match c {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        '@' => "@&#8203;".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '!' | '$' => format!("\\{c}"),
        '-' | '+' | '=' if index == 0 => format!("\\{c}"),
        '.' | ')' if Some(index) == list_marker && text[index + 1..].starts_with(' ') => format!("\\{c}"),
        ':' if text[index..].starts_with("://") => "\\:".into(),
        other => other.to_string(),
    });
    escaped.collect()
}
