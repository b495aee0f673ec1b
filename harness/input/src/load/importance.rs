//! Decides how much a document matters to a load, and so what happens to it if it is broken.

use fleet_twin_model::api::{items, kinds};
use serde_json::Value;

use super::{Destination, Discovery};

/// Kinds that Sveltos writes, and that say nothing which the summaries do not.
const DERIVED_KINDS: &[&str] = &["ClusterConfiguration", "ClusterReport", "ResourceSummary"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Importance {
    /// The document is not loaded at all.
    Irrelevant,
    /// A broken document is left out silently.
    Incidental,
    /// The user named the file. A broken document is left out with a warning.
    Named,
    /// A broken ConfigMap or Secret is left out with a warning, unless a profile refers to it.
    Referable,
    /// A broken document fails the load.
    Essential,
}

impl Importance {
    pub fn of(document: &Value, discovery: Discovery, destination: Destination) -> Self {
        let [api_version, kind] =
            ["apiVersion", "kind"].map(|field| document[field].as_str().unwrap_or_default());
        if concerns_sveltos(api_version) || matches!(kind, "ClusterProfile" | "SveltosCluster") {
            return if DERIVED_KINDS.contains(&kind) {
                Self::Irrelevant
            } else {
                Self::Essential
            };
        }
        // A bare list, as `jq .items` prints it, is no manifest, and must not vanish in silence.
        if items(document).any(|item| item["apiVersion"].as_str().is_some_and(concerns_sveltos)) {
            return Self::Essential;
        }
        let is_object = !api_version.is_empty()
            && !kind.is_empty()
            && !api_version.starts_with("kustomize.config.k8s.io");
        match (discovery, matches!(kind, "ConfigMap" | "Secret")) {
            (Discovery::Named, false) if destination == Destination::Management => Self::Named,
            (Discovery::Named, _) => Self::Essential,
            (Discovery::Found, true) if is_object || document["metadata"].is_object() => {
                Self::Referable
            }
            (Discovery::Found, _) if is_object => Self::Incidental,
            (Discovery::Found, _) => Self::Irrelevant,
        }
    }
}

/// Whether the text names an API of Sveltos, or that of the clusters it manages.
pub(super) fn concerns_sveltos(text: &str) -> bool {
    let mentions = |api: &str| {
        text.match_indices(api)
            .any(|(at, _)| !text[..at].ends_with('.'))
    };
    [kinds::CONFIG_GROUP, kinds::LIB_GROUP, kinds::CAPI_GROUP]
        .iter()
        .any(|group| mentions(&format!("{group}/v")))
        || text.starts_with("projectsveltos.io/v")
}
