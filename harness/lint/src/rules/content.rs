//! The ConfigMaps and Secrets that a profile refers to, and the objects that come out of them.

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

/// What only a template for Sveltos holds. Other tools' templates are deployed as they are, on purpose.
const SVELTOS_VARIABLES: [&str; 4] = [
    " .Cluster.",
    "{{.Cluster.",
    ".MgmtResources",
    "getResource \"",
];

pub(super) fn check(repository: &Repository<'_>, profile: &LintedProfile, findings: &mut Findings) {
    let (mut references, mut objects) = (BTreeSet::new(), BTreeSet::new());
    for (rendering, _) in profile.renderings() {
        let mut add = |rule, problem| findings.add_for(profile, Vec::new(), rule, problem);
        for (key, entry) in rendering
            .references
            .iter()
            .filter(|(key, _)| references.insert(key))
        {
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
            unrendered(object)
                .into_iter()
                .for_each(|problem| add(Rule::MissingTemplateAnnotation, problem));
        }
        for object in rendering
            .objects
            .iter()
            .filter(|object| objects.insert(object.manifest.digest()))
        {
            let (manifest, is_secret) = (&object.manifest, !object.manifest.hidden().is_empty());
            repeated_keys(manifest.origin(), is_secret)
                .for_each(|problem| add(Rule::DuplicateKey, problem));
            refusal(repository, object)
                .into_iter()
                .for_each(|problem| add(Rule::InvalidContent, problem));
        }
        unordered(rendering)
            .into_iter()
            .for_each(|problem| add(Rule::UnorderedFeatures, problem));
    }
}

fn unrendered(object: &Manifest) -> Option<Diagnostic> {
    let is_action =
        |line: &str| line.contains("{{") && SVELTOS_VARIABLES.iter().any(|it| line.contains(it));
    let (key, line) = object.text_data().find_map(|(key, text)| {
        // The templates of a profile that is itself deployed are for that profile to render.
        let line = text
            .lines()
            .position(is_action)
            .filter(|_| !text.contains("projectsveltos.io/"))?;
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

fn refusal(repository: &Repository<'_>, object: &PreviewObject) -> Option<Diagnostic> {
    let problem = validate(&object.manifest, repository.input.scenario.settings.version).err()?;
    // A partial object is a patch for one that is there already.
    if problem.concern == DiagnosticKind::RequiredField {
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

/// A chart is taken to define the API groups that are named after it.
fn unordered(rendering: &Rendering) -> Option<Diagnostic> {
    let mut custom = rendering.objects.iter().filter(|object| {
        let key = object.manifest.key();
        !object.is_local && kinds::is_built_in(&key.group, &key.kind).is_none()
    });
    custom.find_map(|object| {
        let key = object.manifest.key();
        let mut charts = rendering.releases.iter().filter(|release| release.installs);
        let chart = charts.find(|release| key.group.split('.').any(|part| part == short_chart_name(&release.chart)))?;
        let list = if object.feature == Feature::Kustomize { "kustomizationRefs" } else { "policyRefs" };
        let cause = format!(
            "{list} and helmCharts deploy at the same time, so a {} fails until a chart, such as {}, has defined the kind",
            key.kind, chart.chart
        );
        Some(Diagnostic::at(&object.entry, cause).help("move it to a profile that dependsOn this one"))
    })
}
