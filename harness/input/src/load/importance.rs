//! How much a document or a text matters to a load, which decides what becomes of it if it is broken.

use fleet_twin_model::api::{items, kinds};
use serde_json::Value;

use super::{Destination, Reach};

/// Kinds that Sveltos writes, and that say nothing which the summaries do not.
const DERIVED: &[&str] = &["ClusterConfiguration", "ClusterReport", "ResourceSummary"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Importance {
    /// It is not loaded at all.
    Irrelevant,
    /// If it is broken, it is left out in silence.
    Incidental,
    /// If it is broken, it is left out with a warning.
    Named,
    /// The same, unless a profile refers to it.
    Referable,
    /// If it is broken, the load fails.
    Essential,
}

impl Importance {
    pub fn of(document: &Value, reach: Reach, destination: Destination) -> Self {
        let [api_version, kind] =
            ["apiVersion", "kind"].map(|field| document[field].as_str().unwrap_or_default());
        if concerns_sveltos(api_version) || matches!(kind, "ClusterProfile" | "SveltosCluster") {
            return if DERIVED.contains(&kind) {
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
        match (reach, matches!(kind, "ConfigMap" | "Secret")) {
            (Reach::Named, false) if destination == Destination::Management => Self::Named,
            (Reach::Named, _) => Self::Essential,
            (Reach::Found, true) if is_object || document["metadata"].is_object() => {
                Self::Referable
            }
            (Reach::Found, _) if is_object => Self::Incidental,
            (Reach::Found, _) => Self::Irrelevant,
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
