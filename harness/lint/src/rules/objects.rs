//! Rules for an object by itself. The loader has found most of these problems already.

use fleet_twin_input::load::why_left_out;
use fleet_twin_model::api::{ClusterType, Profile, is_summary};
use fleet_twin_model::{Diagnostic, DiagnosticKind};
use fleet_twin_yaml::{Origin, RepeatedKey};

use crate::findings::Findings;
use crate::generated::is_outline;
use crate::{Repository, Rule};

/// The longest name that an API server stores.
pub(crate) const MAX_OBJECT_NAME_LENGTH: usize = 253;
/// The names of a profile and of a cluster become label values of their summary.
const MAX_LABEL_LENGTH: usize = 63;

/// The rule for a warning of the loader, or `None` for a warning about something that was not read.
fn rule_for(warning: &Diagnostic) -> Option<Rule> {
    match warning.kind {
        _ if why_left_out(warning).is_some() => None,
        DiagnosticKind::UnknownField => Some(Rule::UnknownField),
        DiagnosticKind::QuotedMaxUpdate => Some(Rule::MaxUpdateQuoted),
        DiagnosticKind::Duplicate => Some(Rule::DuplicateObject),
        DiagnosticKind::OtherVersion => Some(Rule::OutdatedApi),
        DiagnosticKind::UnknownKind | DiagnosticKind::RequiredField => Some(Rule::InvalidObject),
        DiagnosticKind::UnusableCni => Some(Rule::InvalidContent),
        DiagnosticKind::KustomizeBuildFailed
        | DiagnosticKind::FluxNotFollowed
        | DiagnosticKind::Other => None,
    }
}

pub(super) fn check(repository: &Repository<'_>, findings: &mut Findings) {
    for (rule, problem) in &repository.input.errors {
        findings.add(*rule, problem.clone());
    }
    for warning in &repository.input.warnings {
        match rule_for(warning) {
            Some(rule) => findings.add(rule, warning.clone()),
            None => findings.add_unknown(warning.clone()),
        }
    }
    for (key, object) in repository
        .objects
        .iter()
        .filter(|(key, _)| !is_summary(key))
    {
        let name_becomes_label = Profile::is_profile(key) || ClusterType::of(key).is_some();
        if name_becomes_label && key.name.len() > MAX_LABEL_LENGTH && !is_outline(object) {
            let kind = &key.kind;
            let length = key.name.len();
            let cause = format!(
                "this {kind}'s name has {length} characters, so Sveltos cannot create its ClusterSummaries"
            );
            let problem = Diagnostic::at(&object.origin().key("metadata").key("name"), cause);
            findings.add(
                Rule::NameTooLong,
                problem.help(format!("use at most {MAX_LABEL_LENGTH}, as in a label")),
            );
        }
        if name_becomes_label
            || key.group.ends_with("projectsveltos.io")
            || key.kind == "ConfigMap"
            || key.is_secret()
        {
            for problem in repeated_keys(object.origin(), false) {
                findings.add(Rule::DuplicateKey, problem);
            }
        }
    }
}

/// Reports the keys that are repeated within a value. The keys of a secret value are not quoted.
pub(super) fn repeated_keys(origin: &Origin, is_secret: bool) -> impl Iterator<Item = Diagnostic> {
    let describe = move |RepeatedKey { key, earlier, line }| {
        let key = if is_secret {
            "a key".into()
        } else {
            format!("`{key}`")
        };
        let cause = format!(
            "{key} is repeated, so its entry on line {earlier} is lost with all that is under it"
        );
        let problem = Diagnostic {
            line: Some(line),
            ..Diagnostic::in_file(origin.file(), cause)
        };
        problem.help("merge the two entries")
    };
    origin.repeated_keys().into_iter().map(describe)
}
