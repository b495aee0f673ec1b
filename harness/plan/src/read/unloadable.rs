//! Files that hold Sveltos objects in a form that cannot be loaded: a template, a chart's values, a script.

use std::path::Path;

use fleet_twin_model::api::{Manifest, items, kinds};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::references::Reference;

use super::file_tree::display_path;

/// Prose may quote manifests, and nothing applies it.
const DOCUMENT_EXTENSIONS: [&str; 9] = [
    "md", "markdown", "mdx", "rst", "adoc", "txt", "html", "svg", "log",
];
const TEMPLATE_EXTENSIONS: [&str; 11] = [
    "j2",
    "jinja",
    "jinja2",
    "tpl",
    "tmpl",
    "gotmpl",
    "template",
    "jsonnet",
    "libsonnet",
    "cue",
    "tftpl",
];

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|actual| {
        extensions
            .iter()
            .any(|extension| actual.eq_ignore_ascii_case(extension))
    })
}

pub(crate) fn is_document(path: &Path) -> bool {
    has_extension(path, &DOCUMENT_EXTENSIONS)
}

/// Whether the file has the extension of a template language.
pub(crate) fn is_template(path: &Path) -> bool {
    has_extension(path, &TEMPLATE_EXTENSIONS)
}

/// Whether the text is a scenario, whose manifests are only simulated. CI pipelines have `steps`
/// too, but none with these names.
pub(crate) fn is_scenario(text: &str) -> bool {
    const SCENARIO_STEPS: [&str; 3] = ["settle", "expect", "eventually"];
    let Ok(value) = fleet_twin_yaml::parse(text) else {
        return false;
    };
    let mut steps = items(&value["steps"]);
    steps.any(|step| {
        SCENARIO_STEPS
            .iter()
            .any(|name| step == name || step.get(name).is_some())
    })
}

/// Splits the text into words, leaving out comment lines. In YAML, JSON or any other notation, a
/// profile then has the word `kind` followed by `ClusterProfile`.
fn words(text: &str) -> Vec<&str> {
    let lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    let words =
        lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"-./".contains(c)));
    words.filter(|word| !word.is_empty()).collect()
}

fn has_kind(words: &[&str], kind: &str) -> bool {
    words.windows(2).any(|pair| pair == ["kind", kind])
}

/// Whether the text is what follows the group in an `apiVersion`, such as `/v1beta1`. A policy that
/// only names a kind continues with `/Kind`.
fn is_version(text: &str) -> bool {
    text.strip_prefix("/v")
        .is_some_and(|version| !version.contains('/'))
}

/// Whether the text spells out an object of Sveltos, or a cluster.
pub(crate) fn holds_sveltos_objects(text: &str) -> bool {
    let words = words(text);
    let has_api = |group: &str| {
        words
            .iter()
            .any(|word| word.strip_prefix(group).is_some_and(is_version))
    };
    has_api(kinds::CONFIG_GROUP)
        || has_api(kinds::LIB_GROUP)
        || (has_api(kinds::CAPI_GROUP) && has_kind(&words, "Cluster"))
}

/// Whether the text may define an object that a profile refers to.
pub(crate) fn may_define(text: &str, references: &[Reference]) -> bool {
    let words = words(text);
    references.iter().any(|reference| {
        let generator = match &*reference.kind {
            "ConfigMap" => Some("configMapGenerator"),
            "Secret" => Some("secretGenerator"),
            _ => None,
        };
        let is_named = words
            .windows(2)
            .any(|pair| pair[0] == "name" && reference.may_have_name(pair[1]));
        is_named
            && (has_kind(&words, &reference.kind)
                || generator.is_some_and(|generator| words.contains(&generator)))
    })
}

/// Whether an object of some other controller has Sveltos objects inside it, as a HelmRelease's values may.
pub(crate) fn embeds_sveltos_objects(object: &Manifest) -> bool {
    if object.key().kind == "CustomResourceDefinition"
        || object.key().group.ends_with(kinds::CAPI_GROUP)
    {
        return false;
    }
    let fields = object.body().as_object().into_iter().flatten();
    let mut content =
        fields.filter(|(name, _)| !matches!(name.as_str(), "apiVersion" | "metadata" | "status"));
    content.any(|(_, value)| {
        holds_sveltos_objects(&fleet_twin_yaml::write(value).replace("\\n", "\n"))
    })
}

/// The unknown for a changed file that holds Sveltos objects in such a form.
pub(crate) fn unknown(path: &Path) -> Unknown {
    let cause = format!(
        "{} changes, and holds objects for Sveltos in a form that cannot be evaluated",
        display_path(path)
    );
    Unknown::new(
        UnknownKind::FileNotRead,
        cause,
        "plan the manifests that it is turned into, for both states",
    )
}
