//! Rules for content that cannot be rendered. They tell an error in a template from a cluster that is only partly
//! known.

use fleet_twin_engine::preview::{Flaw, FlawKind};
use fleet_twin_model::Diagnostic;
use fleet_twin_model::event::StallKind;
use fleet_twin_model::made_up::STAND_IN;
use fleet_twin_model::status_message::{diagnostic_in, missing_key_in};

use crate::findings::Findings;
use crate::generated::PLACEHOLDER_PREFIX;
use crate::repository::{Cluster, LintedProfile};
use crate::{Repository, Rule};

/// Fields that controllers fill in, and that a cluster's manifest in Git therefore lacks.
const CONTROLLER_FIELDS: [&str; 6] = [
    "status",
    "uid",
    "creationTimestamp",
    "controlPlaneEndpoint",
    "kubeconfigName",
    "kubeconfigKeyName",
];
const OBJECT_FIELDS: &str = "apiVersion kind metadata spec status";
const METADATA_FIELDS: &str = "annotations creationTimestamp deletionTimestamp finalizers generateName generation \
                               labels managedFields name namespace ownerReferences resourceVersion uid";

pub(super) fn check(repository: &Repository<'_>, profile: &LintedProfile, findings: &mut Findings) {
    for (rendering, clusters) in profile.renderings() {
        let cluster = &repository.clusters[clusters[0]];
        for flaw in &rendering.flaws {
            let problem = diagnostic_for(flaw);
            match &flaw.kind {
                // The rule for Secrets reports this, whether the reference is optional or not.
                FlawKind::Unseen => {}
                // The trigger's own unknown reports this.
                FlawKind::Unknown(_) if flaw.stall.message.contains(PLACEHOLDER_PREFIX) => {}
                FlawKind::Unknown(_) if flaw.stall.message.contains(STAND_IN) => {
                    findings.add_unknown(needs_real_cluster(profile))
                }
                FlawKind::Unknown(help) => findings.add_unknown(problem.help(&**help)),
                FlawKind::Syntax => {
                    let problem = Diagnostic {
                        cause: format!("the template does not parse: {}", problem.cause),
                        ..problem
                    };
                    findings.add_for(
                        profile,
                        Vec::new(),
                        Rule::TemplateError,
                        problem.help(help_for(profile, flaw)),
                    );
                }
                FlawKind::Evaluation if !is_certain(repository, cluster, &problem) => {
                    findings.add_unknown(needs_real_cluster(profile))
                }
                FlawKind::Evaluation => {
                    let problem = Diagnostic {
                        cause: format!("the template fails: {}", problem.cause),
                        ..problem
                    };
                    let problem = problem.help(help_for(profile, flaw));
                    findings.add_for(
                        profile,
                        repository.names(clusters),
                        Rule::TemplateError,
                        problem,
                    );
                }
                // A template may have produced the bad content from a field that the stand-in lacks.
                FlawKind::Content
                    if !cluster.is_real
                        && rendering.is_templated
                        && line_of(repository, &problem).contains("{{") =>
                {
                    findings.add_unknown(needs_real_cluster(profile));
                }
                FlawKind::Content => {
                    let problem = problem.help(format!(
                        "correct it; {} cannot deploy until then",
                        profile.key.path()
                    ));
                    findings.add_for(
                        profile,
                        repository.names(clusters),
                        Rule::InvalidContent,
                        problem,
                    );
                }
            }
        }
    }
}

fn diagnostic_for(flaw: &Flaw) -> Diagnostic {
    let mut problem = diagnostic_in(&flaw.stall.message)
        .unwrap_or_else(|| Diagnostic::at(&flaw.entry, &*flaw.stall.message));
    if flaw.stall.kind == StallKind::InvalidValues {
        problem.cause = format!("the Helm values cannot be read: {}", problem.cause);
    }
    problem
}

fn needs_real_cluster(profile: &LintedProfile) -> Diagnostic {
    let cause = format!(
        "the templates of {} need more of a cluster than the input has",
        profile.key.path()
    );
    Diagnostic::at(&profile.at("clusterSelector"), cause)
        .help("lint them with the clusters, as `fleet-twin snapshot` exports them")
}

fn help_for(profile: &LintedProfile, flaw: &Flaw) -> String {
    let advice = if missing_key_in(&flaw.stall.message).is_some() {
        "correct the key; `index MAP \"key\"` reads one that may be absent"
    } else {
        "correct the template"
    };
    let name = profile.key.path();
    if flaw.is_silent {
        format!("{advice}. Sveltos stops all of {name} here, and no status says so")
    } else {
        advice.into()
    }
}

/// Whether the failure is the template's, rather than that of a cluster which is only partly known.
fn is_certain(repository: &Repository<'_>, cluster: &Cluster, problem: &Diagnostic) -> bool {
    let key = missing_key_in(&problem.cause);
    if cluster.is_real {
        let is_live = !cluster.manifest.body()["metadata"]["uid"].is_null();
        return is_live
            || !key.is_some_and(|key| {
                CONTROLLER_FIELDS.contains(&key) || repository.classifier_labels.contains(key)
            });
    }
    // The fields of a template's root are the same for every cluster.
    let Some(key) = key else {
        return problem.cause.starts_with("can't evaluate field");
    };
    let line = line_of(repository, problem);
    let is_outside = |parent: &str, fields: &str| {
        line.contains(&format!("{parent}.{key}"))
            && !fields.split_whitespace().any(|field| field == key)
    };
    is_outside(".Cluster", OBJECT_FIELDS)
        || is_outside(".Cluster.metadata", METADATA_FIELDS)
        || is_outside(".MgmtResources", "")
}

/// The text of the line that a problem is on.
fn line_of<'a>(repository: &'a Repository<'_>, problem: &Diagnostic) -> &'a str {
    let mut origins = repository.objects.values().map(|object| object.origin());
    let origin = origins.find(|origin| Some(origin.file()) == problem.file.as_deref());
    let line = origin
        .zip(problem.line)
        .and_then(|(origin, line)| origin.file_text().lines().nth(line as usize - 1));
    line.unwrap_or_default()
}
