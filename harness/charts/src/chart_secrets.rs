//! Finds what a chart has made of Secret data, by rendering it again with other values.

use fleet_twin_model::api::{Hidden, PublicWords, Values};
use fleet_twin_programs::{Chart, Helm, Release, Rendered};
use serde_json::Value;

/// Returns what to hide in each of the chart's CRDs, and then in each of its other objects.
///
/// A chart may refuse scrambled values, as a schema with an `enum` does. It is then rendered without the secret
/// values. If it refuses that too, only the words of the chart and of the public values stay readable.
pub(crate) fn hidden_in(
    rendered: &Rendered,
    helm: &Helm,
    chart: Chart<'_>,
    release: &Release<'_>,
    values: &Values,
) -> Vec<Hidden> {
    let objects = all_objects(rendered);
    if !release.values_hold_secrets {
        return vec![Hidden::default(); objects.len()];
    }
    let chart_text = helm.text(chart).unwrap_or_default();
    let public_words = PublicWords::of(&format!(
        "{chart_text} {} {} {}",
        release.name,
        release.namespace,
        values.masked()
    ));
    let render = |values: Value| {
        let release = Release {
            values: &values,
            ..*release
        };
        helm.render(chart, &release).ok()
    };
    let decoy_render =
        render(values.decoy(&public_words)).or_else(|| render(values.without_secrets()));
    let decoys = decoy_render.as_ref().map(all_objects).unwrap_or_default();

    let mut hidden = Vec::new();
    for index in 0..objects.len() {
        let differences = Hidden::of_document(&objects, index, &decoys, &public_words);
        if decoy_render.is_some() {
            hidden.push(differences);
        } else {
            hidden.push(differences.union(values.hidden()));
        }
    }
    hidden
}

fn all_objects(rendered: &Rendered) -> Vec<&Value> {
    rendered
        .definitions
        .iter()
        .chain(&rendered.objects)
        .collect()
}
