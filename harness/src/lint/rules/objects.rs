//! What is wrong with an object by itself. The loader has seen most of it already.

use fleet_twin_engine::api::{ClusterType, Declared, is_summary};
use fleet_twin_engine::{Concern, Problem};
use fleet_twin_yaml::{Origin, RepeatedKey};

use crate::lint::findings::Findings;
use crate::lint::generated::is_outline;
use crate::lint::{Repository, Rule};
use crate::load::why_left_out;

/// The longest name that an API server stores.
pub(in crate::lint) const LONGEST_OBJECT_NAME: usize = 253;
/// The names of a profile and of a cluster become label values of their summary.
const LONGEST_LABEL: usize = 63;

/// The rule for a warning of the loader; none for one that tells of something unread.
fn rule_for(warning: &Problem) -> Option<Rule> {
    match warning.concern {
        _ if why_left_out(warning).is_some() => None,
        Concern::UnknownField => Some(Rule::UnknownField),
        Concern::QuotedMaxUpdate => Some(Rule::MaxUpdateQuoted),
        Concern::Duplicate => Some(Rule::DuplicateObject),
        Concern::OtherVersion => Some(Rule::OutdatedApi),
        Concern::UnknownKind | Concern::RequiredField => Some(Rule::InvalidObject),
        Concern::UnfitCni => Some(Rule::InvalidContent),
        Concern::Unbuildable | Concern::FluxNotFollowed | Concern::Other => None,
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
        let is_labelled = Declared::is_profile(key) || ClusterType::of(key).is_some();
        if is_labelled && key.name.len() > LONGEST_LABEL && !is_outline(object) {
            let (kind, length) = (&key.kind, key.name.len());
            let cause = format!(
                "this {kind}'s name has {length} characters, so Sveltos cannot create its ClusterSummaries"
            );
            let problem = Problem::at(&object.origin().key("metadata").key("name"), cause);
            findings.add(
                Rule::NameTooLong,
                problem.help(format!("use at most {LONGEST_LABEL}, as in a label")),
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
pub(super) fn repeated_keys(origin: &Origin, is_secret: bool) -> impl Iterator<Item = Problem> {
    origin.repeated_keys().into_iter().map(move |RepeatedKey { key, earlier, line }| {
        let key = if is_secret { "a key".into() } else { format!("`{key}`") };
        let cause =
            format!("{key} is repeated, so its entry on line {earlier} is lost with all that is under it");
        Problem { line: Some(line), ..Problem::in_file(origin.file(), cause) }.help("merge the two entries")
    })
}
