//! What `get`, `tree` and `show` say of sets, RoleRequests, promotions, log levels and the documents of front ends.

use std::collections::BTreeMap;

use fleet_twin_model::Name;
use fleet_twin_model::api::{ObjectKey, PROMOTION_LABEL, items};
use fleet_twin_model::wording::{count, some_of};
use fleet_twin_timeline::view::ClusterView;
use serde_json::Value;

use super::{Filter, Settled, path, text};

/// These kinds define no columns, so these are the twin's own. None for another kind.
pub(super) fn cells(kind: &str, object: &Value) -> Option<Vec<(&'static str, String)>> {
    let (spec, status) = (&object["spec"], &object["status"]);
    let length = |list: &Value| items(list).count().to_string();
    let joined = |list: &Value, word: fn(&Value) -> String| {
        items(list).map(word).collect::<Vec<_>>().join(",")
    };
    Some(match kind {
        "ClusterSet" | "Set" => {
            vec![
                ("MATCHING", length(&status["matchingClusterRefs"])),
                ("SELECTED", joined(&status["selectedClusterRefs"], path)),
            ]
        }
        "RoleRequest" => {
            let provisioned =
                items(&status["clusterInfo"]).filter(|entry| entry["status"] == "Provisioned");
            vec![
                ("ADMIN", admin(spec)),
                ("CLUSTERS", length(&status["matchingClusters"])),
                ("PROVISIONED", provisioned.count().to_string()),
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

fn admin(request: &Value) -> String {
    let account = || {
        format!(
            "{}/{}",
            text(&request["serviceAccountNamespace"]),
            text(&request["serviceAccountName"])
        )
    };
    request["admin"].as_str().map_or_else(account, String::from)
}

/// The account and the roles that a RoleRequest owns in a cluster.
fn granted<'a>(
    cluster: &'a ClusterView,
    request: &'a str,
) -> impl Iterator<Item = &'a fleet_twin_model::api::LiveObject> {
    ["ServiceAccount", "Role", "ClusterRole"]
        .into_iter()
        .flat_map(|kind| cluster.objects_of(kind))
        .filter(move |object| {
            let mut owners = items(&object.manifest.body()["metadata"]["ownerReferences"]);
            owners.any(|owner| owner["kind"] == "RoleRequest" && owner["name"] == request)
        })
}

impl Settled {
    /// A row for each rule of the roles that a RoleRequest has put in each cluster that it matches.
    pub(super) fn admin_rbac(&self, filter: &Filter) -> Vec<Vec<String>> {
        let mut rows = Vec::new();
        for request in self.of_kind("RoleRequest") {
            let (name, admin) = (text(&request["metadata"]["name"]), admin(&request["spec"]));
            let matching =
                items(&request["status"]["matchingClusters"]).filter(|_| filter.has_admin(&admin));
            for reference in matching.filter(|reference| filter.has_cluster(&path(reference))) {
                let place = format!("{}:{}", text(&reference["kind"]), path(reference));
                for role in self
                    .cluster(&path(reference))
                    .into_iter()
                    .flat_map(|cluster| granted(cluster, &name))
                {
                    let namespace = Some(&*role.manifest.key().namespace)
                        .filter(|it| !it.is_empty())
                        .unwrap_or("*");
                    rows.extend(items(&role.to_json(self.secrets)["rules"]).map(|rule| {
                        let lists =
                            ["apiGroups", "resources", "resourceNames", "verbs"].map(|field| {
                                items(&rule[field]).map(text).collect::<Vec<_>>().join(",")
                            });
                        [place.clone(), admin.clone(), namespace.into()]
                            .into_iter()
                            .chain(lists)
                            .collect()
                    }));
                }
            }
        }
        rows
    }

    /// What a RoleRequest has put in the clusters, like objects on one line.
    pub(super) fn grants(&self, key: &ObjectKey) -> Vec<String> {
        let mut groups: BTreeMap<&ObjectKey, Vec<Name>> = BTreeMap::new();
        for cluster in self.fleet.managed().filter(|_| key.kind == "RoleRequest") {
            for object in granted(cluster, &key.name) {
                groups
                    .entry(object.manifest.key())
                    .or_default()
                    .push(cluster.handle.name.clone());
            }
        }
        let line = |(object, clusters): (&ObjectKey, Vec<Name>)| {
            let binding = if object.kind.ends_with("Role") {
                " and its binding"
            } else {
                ""
            };
            format!(
                "{object}{binding} on {}: {}",
                count(clusters.len(), "cluster"),
                some_of(&clusters)
            )
        };
        groups.into_iter().map(line).collect()
    }

    /// Whether the profile is on the cluster because of `key`, which is a promotion or a front end's document.
    pub(super) fn brings(&self, key: &ObjectKey, profile: &Name, cluster: &ClusterView) -> bool {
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
