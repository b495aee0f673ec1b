//! Health checks that gate nothing.

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{Declared, Feature, items, kinds};
use fleet_twin_script::{Cel, ErrorKind};
use fleet_twin_yaml::Origin;
use serde_json::Value;

use crate::Rule;
use crate::findings::Findings;

pub(super) fn check(profile: &Declared, findings: &mut Findings) {
    for list in ["validateHealths", "preDeployChecks", "preDeleteChecks"] {
        for (index, check) in items(profile.field(list)).enumerate() {
            let (origin, name) = (
                profile.at(list).index(index),
                check["name"].as_str().unwrap_or_default(),
            );
            // A teardown goes through all three features, used or not.
            if list != "preDeleteChecks" && !runs(profile, check) {
                let used: Vec<String> = Feature::ALL
                    .iter()
                    .filter(|it| profile.uses(**it))
                    .map(Feature::to_string)
                    .collect();
                let cause = format!(
                    "check '{name}' never runs: the profile deploys nothing of its featureID"
                );
                let problem = Diagnostic::at(&origin.key("featureID"), cause)
                    .help("remove it, or add the content");
                let feature = check["featureID"].as_str().unwrap_or_default();
                findings.add(
                    Rule::UnusedCheck,
                    problem.suggest(feature, used.iter().map(String::as_str)),
                );
            }
            unknown_kind(check, name, &origin)
                .into_iter()
                .for_each(|it| findings.add(Rule::UnknownCheckKind, it));
            for (index, rule) in items(&check["evaluateCEL"]).enumerate() {
                let error =
                    Cel::compile(rule["rule"].as_str().unwrap_or_default(), &["resource"]).err();
                if let Some(error) = error.filter(|error| error.kind == ErrorKind::Script) {
                    let cause = format!(
                        "a CEL rule of check '{name}' is always false: {}",
                        error.message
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
    }
    if items(profile.field("postDeleteChecks")).next().is_some() {
        let cause =
            "Sveltos never runs postDeleteChecks; it runs preDeleteChecks again in their place";
        findings.add(
            Rule::UnusedCheck,
            Diagnostic::at(&profile.at("postDeleteChecks"), cause).help("do not rely on them"),
        );
    }
}

/// Whether the check belongs to a feature that the profile uses.
pub(super) fn runs(profile: &Declared, check: &Value) -> bool {
    Feature::ALL
        .iter()
        .any(|feature| profile.uses(*feature) && check["featureID"] == feature.to_string())
}

fn unknown_kind(check: &Value, name: &str, origin: &Origin) -> Option<Diagnostic> {
    let [group, kind] = ["group", "kind"].map(|field| check[field].as_str().unwrap_or_default());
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
