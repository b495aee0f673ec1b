//! The output of `get` and `tree` for sets, promotions, log levels and the documents of front ends.

use fleet_twin_model::Name;
use fleet_twin_model::api::{ObjectKey, PROMOTION_LABEL, items};

use fleet_twin_timeline::view::ClusterView;
use serde_json::Value;

use super::{SettledFleet, path, text};

/// The columns of these kinds, or `None` for another kind. Sveltos defines none, so these are the twin's own.
pub(super) fn cells(kind: &str, object: &Value) -> Option<Vec<(&'static str, String)>> {
    let spec = &object["spec"];
    let status = &object["status"];
    let length = |list: &Value| items(list).count().to_string();
    let joined = |list: &Value, describe: fn(&Value) -> String| {
        items(list).map(describe).collect::<Vec<_>>().join(",")
    };
    Some(match kind {
        "ClusterSet" | "Set" => {
            vec![
                ("MATCHING", length(&status["matchingClusterRefs"])),
                ("SELECTED", joined(&status["selectedClusterRefs"], path)),
            ]
        }
        "ClusterPromotion" => {
            let state = items(&status["stages"])
                .last()
                .map(|stage| text(&stage["currentStatusDescription"]));
            vec![
                ("STAGE", text(&status["currentStageName"])),
                ("STATE", state.unwrap_or_default()),
            ]
        }
        "DebuggingConfiguration" => {
            let level = |entry: &Value| {
                format!("{}={}", text(&entry["component"]), text(&entry["logLevel"]))
            };
            vec![("LEVELS", joined(&spec["configuration"], level))]
        }
        _ => return fleet_twin_frontends::for_document(object)?.columns(object),
    })
}

impl SettledFleet {
    /// Whether the profile is on the cluster because of `key`, which is a promotion or a front end's document.
    pub(super) fn promotes_or_generates(
        &self,
        key: &ObjectKey,
        profile: &Name,
        cluster: &ClusterView,
    ) -> bool {
        let stored = |kind: &str, namespace: &str, name: &str| {
            let object = self
                .management_view()?
                .find_object(kind, Some(namespace), name)?;
            Some(object.manifest.clone())
        };
        if let Some(front_end) = fleet_twin_frontends::for_object(key) {
            return front_end.generates(key, profile, &cluster.handle.name, &stored);
        }
        key.kind == "ClusterPromotion"
            && stored("ClusterProfile", "", profile).is_some_and(|profile| {
                profile.body()["metadata"]["labels"][PROMOTION_LABEL] == *key.name
            })
    }
}
