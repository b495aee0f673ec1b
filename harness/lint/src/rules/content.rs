//! Rules for the ConfigMaps and Secrets that a profile refers to, and for the objects that come out of them.

use std::collections::BTreeSet;

use fleet_twin_apiserver::validate;
use fleet_twin_engine::preview::{PreviewObject, Rendering};
use fleet_twin_model::api::keys::{INSTANTIATE, SECRET_TYPE};
use fleet_twin_model::api::{Feature, Manifest, kinds, short_chart_name};
use fleet_twin_model::{Diagnostic, DiagnosticKind};

use super::objects::repeated_keys;
use crate::findings::Findings;
use crate::repository::LintedProfile;
use crate::{Repository, Rule};

/// Text that only a template for Sveltos holds. The templates of other tools are deployed unrendered on purpose.
const SVELTOS_VARIABLES: [&str; 4] = [
    " .Cluster.",
    "{{.Cluster.",
    ".MgmtResources",
    "getResource \"",
];

pub(super) fn check(repository: &Repository<'_>, profile: &LintedProfile, findings: &mut Findings) {
    let mut seen_references = BTreeSet::new();
    let mut seen_objects = BTreeSet::new();
    for (rendering, _) in profile.renderings() {
        let mut add = |rule, problem| findings.add_for(profile, Vec::new(), rule, problem);
        for (key, entry) in &rendering.references {
            if !seen_references.insert(key) {
                continue;
            }
            let Some(object) = repository.objects.get(key) else {
                continue;
            };
            if key.is_secret() && object.body()["type"] != SECRET_TYPE {
                let cause = format!(
                    "{key} has the wrong type, so Sveltos says that it does not exist; {entry} refers to it"
                );
                let problem = Diagnostic::at(&object.origin().key("type"), cause);
                add(
                    Rule::SecretType,
                    problem.help(format!("give it `type: {SECRET_TYPE}`")),
                );
            }
            if let Some(problem) = missing_template_annotation(object) {
                add(Rule::MissingTemplateAnnotation, problem);
            }
        }
        for object in &rendering.objects {
            let manifest = &object.manifest;
            if !seen_objects.insert(manifest.digest()) {
                continue;
            }
            let is_secret = !manifest.hidden().is_empty();
            for problem in repeated_keys(manifest.origin(), is_secret) {
                add(Rule::DuplicateKey, problem);
            }
            if let Some(problem) = invalid_object(repository, object) {
                add(Rule::InvalidContent, problem);
            }
        }
        if let Some(problem) = races_its_crd(rendering) {
            add(Rule::UnorderedFeatures, problem);
        }
    }
}

fn missing_template_annotation(object: &Manifest) -> Option<Diagnostic> {
    let is_action = |line: &str| {
        line.contains("{{")
            && SVELTOS_VARIABLES
                .iter()
                .any(|variable| line.contains(variable))
    };
    let (key, line) = object.text_data().find_map(|(key, text)| {
        // The templates of a profile that is itself deployed are for that profile to render.
        if text.contains("projectsveltos.io/") {
            return None;
        }
        let line = text.lines().position(is_action)?;
        Some((key, line as u32 + 1))
    })?;
    let is_plain = !object.is_template() && object.annotation(INSTANTIATE).is_none();
    is_plain.then(|| {
        let origin = object.origin().key("data").key(key);
        let cause = format!(
            "{} holds a template, which Sveltos uses unrendered",
            object.key()
        );
        Diagnostic {
            line: Some(origin.line_of_text(line)),
            ..Diagnostic::at(&origin, cause)
        }
        .help("annotate it with `projectsveltos.io/template: \"true\"`")
    })
}

fn invalid_object(repository: &Repository<'_>, object: &PreviewObject) -> Option<Diagnostic> {
    let problem = validate(&object.manifest, repository.input.scenario.settings.version).err()?;
    // A partial object is a patch for one that is there already.
    if problem.kind == DiagnosticKind::RequiredField {
        return None;
    }
    if object.manifest.hidden().is_empty() {
        return Some(problem);
    }
    Some(Diagnostic {
        cause: "an object is invalid; the details are withheld because it holds Secret data".into(),
        ..problem
    })
}

/// Finds a custom resource that deploys at the same time as the chart that defines it. A chart is assumed to define the
/// API groups that are named after it.
fn races_its_crd(rendering: &Rendering) -> Option<Diagnostic> {
    let mut custom = rendering.objects.iter().filter(|object| {
        let key = object.manifest.key();
        !object.is_local && kinds::is_built_in(&key.group, &key.kind).is_none()
    });
    let (object, chart) = custom.find_map(|object| {
        let group = &object.manifest.key().group;
        let mut charts = rendering.releases.iter().filter(|release| release.installs);
        let chart = charts.find(|release| {
            group
                .split('.')
                .any(|part| part == short_chart_name(&release.chart))
        })?;
        Some((object, chart))
    })?;
    let list = if object.feature == Feature::Kustomize {
        "kustomizationRefs"
    } else {
        "policyRefs"
    };
    let cause = format!(
        "{list} and helmCharts deploy at the same time, so a {} fails until a chart, such as {}, has defined the kind",
        object.manifest.key().kind,
        chart.chart
    );
    Some(Diagnostic::at(&object.entry, cause).help("move it to a profile that dependsOn this one"))
}
