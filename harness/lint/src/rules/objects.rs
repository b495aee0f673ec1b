//! What is wrong with an object by itself. The loader has seen most of it already.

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

/// The rule for a warning of the loader; none for one that tells of something unread.
fn rule_for(warning: &Diagnostic) -> Option<Rule> {
    match warning.concern {
        _ if why_left_out(warning).is_some() => None,
        DiagnosticKind::UnknownField => Some(Rule::UnknownField),
        DiagnosticKind::QuotedMaxUpdate => Some(Rule::MaxUpdateQuoted),
        DiagnosticKind::Duplicate => Some(Rule::DuplicateObject),
        DiagnosticKind::OtherVersion => Some(Rule::OutdatedApi),
        DiagnosticKind::UnknownKind | DiagnosticKind::RequiredField => Some(Rule::InvalidObject),
        DiagnosticKind::UnfitCni => Some(Rule::InvalidContent),
        DiagnosticKind::Unbuildable | DiagnosticKind::FluxNotFollowed | DiagnosticKind::Other => {
            None
        }
    }
}

pub(super) fn check(repository: &Repository<'_>, findings: &mut Findings) {
    for (rule, problem) in &repository.input.errors {
        findings.add(*rule, problem.clone());
    }
    for warning in &repository.input.warnings {
        match rule_for(warning) {
            Some(rule) => findings.add(rule, warning.clone()),
            None => findings.doubt(warning.clone()),
        }
    }
    for (key, object) in repository
        .objects
        .iter()
        .filter(|(key, _)| !is_summary(key))
    {
        let is_labelled = Profile::is_profile(key) || ClusterType::of(key).is_some();
        if is_labelled && key.name.len() > MAX_LABEL_LENGTH && !is_outline(object) {
            let (kind, length) = (&key.kind, key.name.len());
            let cause = format!(
                "this {kind}'s name has {length} characters, so Sveltos cannot create its ClusterSummaries"
            );
            let problem = Diagnostic::at(&object.origin().key("metadata").key("name"), cause);
            findings.add(
                Rule::NameTooLong,
                problem.help(format!("use at most {MAX_LABEL_LENGTH}, as in a label")),
            );
        }
        if is_labelled
            || key.group.ends_with("projectsveltos.io")
            || key.kind == "ConfigMap"
            || key.is_secret()
        {
            repeated_keys(object.origin(), false)
                .for_each(|problem| findings.add(Rule::DuplicateKey, problem));
        }
    }
}

/// The keys that are repeated within a value. Those of a secret one are not quoted.
pub(super) fn repeated_keys(origin: &Origin, is_secret: bool) -> impl Iterator<Item = Diagnostic> {
    origin.repeated_keys().into_iter().map(move |RepeatedKey { key, earlier, line }| {
        let key = if is_secret { "a key".into() } else { format!("`{key}`") };
        let cause =
            format!("{key} is repeated, so its entry on line {earlier} is lost with all that is under it");
        Diagnostic { line: Some(line), ..Diagnostic::in_file(origin.file(), cause) }.help("merge the two entries")
    })
}
