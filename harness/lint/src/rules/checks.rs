//! Rules for health checks that gate nothing.

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{Check, CheckList, Profile, kinds};
use fleet_twin_script::{Cel, ErrorKind};
use fleet_twin_yaml::Origin;

use crate::Rule;
use crate::findings::Findings;

pub(super) fn check(profile: &Profile, findings: &mut Findings) {
    for (list, checks) in profile.spec.check_lists() {
        for (index, check) in checks.iter().enumerate() {
            let origin = profile.at(list.field()).index(index);
            // A teardown goes through all three features, used or not.
            if list != CheckList::PreDelete && !profile.spec.uses(check.feature) {
                findings.add(Rule::UnusedCheck, never_runs(profile, check, &origin));
            }
            if let Some(problem) = unknown_kind(check, &origin) {
                findings.add(Rule::UnknownCheckKind, problem);
            }
            check_cel_rules(check, &origin, findings);
        }
    }
    if !profile.spec.post_delete_checks.is_empty() {
        let cause =
            "Sveltos never runs postDeleteChecks; it runs preDeleteChecks again in their place";
        findings.add(
            Rule::UnusedCheck,
            Diagnostic::at(&profile.at("postDeleteChecks"), cause).help("do not rely on them"),
        );
    }
}

fn never_runs(profile: &Profile, check: &Check, origin: &Origin) -> Diagnostic {
    let used: Vec<String> = profile
        .spec
        .features()
        .map(|feature| feature.to_string())
        .collect();
    let cause = format!(
        "check '{}' never runs: the profile deploys nothing of its featureID",
        check.name
    );
    Diagnostic::at(&origin.key("featureID"), cause)
        .help("remove it, or add the content")
        .suggest(&check.feature.to_string(), used.iter().map(String::as_str))
}

fn check_cel_rules(check: &Check, origin: &Origin, findings: &mut Findings) {
    for (index, cel) in check.evaluate_cel.iter().enumerate() {
        if let Err(error) = Cel::compile(&cel.rule, &["resource"])
            && error.kind == ErrorKind::Script
        {
            let cause = format!(
                "a CEL rule of check '{}' is always false: {}",
                check.name, error.message
            );
            let problem =
                Diagnostic::at(&origin.key("evaluateCEL").index(index).key("rule"), cause);
            findings.add(
                Rule::InvalidCel,
                problem.help("correct it; the object is `resource`"),
            );
        }
    }
}

fn unknown_kind(check: &Check, origin: &Origin) -> Option<Diagnostic> {
    let name = &check.name;
    let group = &*check.group;
    let kind = &*check.kind;
    // The group of a CRD has a dot.
    if kind.is_empty() || kinds::is_built_in(group, kind).unwrap_or(group.contains('.')) {
        return None;
    }
    let cause =
        format!("check '{name}' always passes: there is no kind {kind} in the group \"{group}\"");
    let problem = Diagnostic::at(&origin.key("kind"), cause);
    Some(if kinds::known_kinds().any(|known| known == kind) {
        problem.help("correct `group`; workloads are in apps")
    } else {
        problem.suggest(kind, kinds::known_kinds())
    })
}
