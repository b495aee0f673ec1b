//! Findings as a SARIF 2.1.0 log, which code scanning services show beside the lines.

use std::path::Path;

use fleet_twin_input::load::AS_BUILT;
use fleet_twin_model::Diagnostic;
use serde_json::{Value, json};

use super::{Lint, Rule};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub(super) fn log(lint: &Lint) -> Value {
    let rules = Rule::ALL.iter().map(|rule| {
        json!({
            "id": rule.name(),
            "shortDescription": {"text": rule.summary()},
            "help": {"text": format!("{}. See {} in fleet-twin's docs/lint.md.", rule.summary(), rule.name())},
            "defaultConfiguration": {"level": rule.level().to_string()},
        })
    });
    let results = lint.findings.iter().map(|finding| {
        json!({
            "ruleId": finding.rule.name(),
            "ruleIndex": finding.rule as usize,
            "level": finding.rule.level().to_string(),
            "message": message(&finding.message(), &finding.problem),
            "locations": locations(&finding.problem),
        })
    });
    let unknown = lint.unknown.iter().map(|problem| {
        let cause = format!("not checked: {}", problem.cause);
        json!({"level": "warning", "message": message(&cause, problem), "locations": locations(problem)})
    });
    let driver = json!({"name": "fleet-twin", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Value>()});
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": driver},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": unknown.collect::<Value>()}],
            "results": results.collect::<Value>(),
        }],
    })
}

/// Builds a SARIF message. Braces and `](` are escaped, since they would make placeholders and links.
fn message(cause: &str, problem: &Diagnostic) -> Value {
    let text = problem
        .help
        .as_ref()
        .map_or_else(|| cause.to_owned(), |help| format!("{cause}; {help}"));
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "\\](")})
}

fn locations(problem: &Diagnostic) -> Value {
    let location = problem.file.iter().map(|file| {
        // The lines of a kustomization's output are in no file.
        let (file, line) = file
            .strip_suffix(AS_BUILT)
            .map_or((&**file, problem.line), |file| (file, None));
        let region = json!({"startLine": line.unwrap_or(1)});
        json!({"physicalLocation": {"artifactLocation": {"uri": uri(file)}, "region": region}})
    });
    location.collect()
}

fn uri(file: &str) -> String {
    let path = file.replace(std::path::MAIN_SEPARATOR, "/");
    let scheme = if Path::new(file).has_root() {
        "file://"
    } else {
        ""
    };
    let escape = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    format!(
        "{scheme}{}",
        path.trim_start_matches("./")
            .bytes()
            .map(escape)
            .collect::<String>()
    )
}
