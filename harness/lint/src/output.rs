//! Findings as text and as JSON.

use fleet_twin_model::Diagnostic;
use fleet_twin_model::wording::{columns, count, printable, some_of};
use serde_json::{Value, json};

use super::findings::Finding;
use super::{Level, Lint, Rule, sarif};

/// How to print findings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    Sarif,
}

impl Lint {
    /// The findings, by file and line.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => self.text(),
            Format::Json => format!("{:#}\n", self.json()),
            Format::Sarif => format!("{:#}\n", sarif::log(self)),
        }
    }

    fn text(&self) -> String {
        let entry = |label: &str, text: &str, problem: &Diagnostic| {
            let line = Diagnostic {
                cause: format!("{label}: {text}"),
                ..problem.clone()
            }
            .to_string();
            let help = problem
                .help
                .iter()
                .map(|help| format!("  help: {}\n", printable(help)));
            format!("{}\n{}", printable(&line), help.collect::<String>())
        };
        let findings = self.findings.iter().map(|finding| {
            let label = format!("{}[{}]", finding.rule.level(), finding.rule.name());
            entry(&label, &finding.message(), &finding.problem)
        });
        let unknown = self
            .unknown
            .iter()
            .map(|problem| entry("unknown", &problem.cause, problem));
        let entries: String = findings.chain(unknown).collect();
        format!(
            "{entries}{}{}\n",
            if entries.is_empty() { "" } else { "\n" },
            self.conclusion()
        )
    }

    fn conclusion(&self) -> String {
        let levels = [Level::Error, Level::Warning, Level::Note].into_iter();
        let counts: Vec<String> = levels
            .filter(|level| self.count(*level) > 0)
            .map(|level| count(self.count(level), &level.to_string()))
            .collect();
        let found = if counts.is_empty() {
            "No findings".into()
        } else {
            counts.join(", ")
        };
        let remarks = [
            (self.suppressed.len(), "suppressed"),
            (self.unknown.len(), "not checked"),
        ];
        let remarks = remarks
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, what)| format!("; {number} {what}"));
        let profiles = count(self.profiles.len(), "profile");
        let clusters = count(self.clusters.len(), "cluster");
        format!(
            "{found} in {profiles} and {clusters}{}",
            remarks.collect::<String>()
        )
    }

    fn json(&self) -> Value {
        let findings = self.findings.iter().map(|finding| {
            json!({
                "rule": finding.rule.name(),
                "level": finding.rule.level().to_string(),
                "message": finding.problem.cause,
                "help": finding.problem.help,
                "file": finding.problem.file,
                "line": finding.problem.line,
                "clusters": finding.clusters,
            })
        });
        let unknown = self.unknown.iter().map(|problem| {
            json!({
                "cause": problem.cause,
                "help": problem.help,
                "file": problem.file,
                "line": problem.line,
            })
        });
        json!({
            "findings": findings.collect::<Value>(),
            "unknown": unknown.collect::<Value>(),
            "suppressed": self.suppressed.len(),
            "profiles": self.profiles.len(),
            "clusters": self.clusters.len(),
        })
    }
}

impl Finding {
    /// The cause, with some of the clusters.
    pub fn message(&self) -> String {
        let cause = self.problem.cause.trim_end();
        if self.clusters.is_empty() {
            cause.into()
        } else {
            format!("{cause} (on {})", some_of(&self.clusters))
        }
    }
}

impl Rule {
    /// Every rule with its level and summary.
    pub fn table() -> String {
        let row = |rule: &Self| {
            vec![
                rule.name().into(),
                rule.level().to_string(),
                rule.summary().into(),
            ]
        };
        columns("", &Self::ALL.iter().map(row).collect::<Vec<_>>())
    }
}
