//! The output of `get`, `tree` and `show` for RoleRequests.

use std::collections::BTreeMap;

use fleet_twin_model::Name;
use fleet_twin_model::api::{LiveObject, ObjectKey, items};
use fleet_twin_model::wording::{count, some_of};
use fleet_twin_timeline::view::ClusterView;
use serde_json::Value;

use super::{Filter, SettledFleet, path, text};

/// The columns of a RoleRequest, or `None` for another kind. Sveltos defines none, so these are the twin's own.
pub(super) fn cells(kind: &str, object: &Value) -> Option<Vec<(&'static str, String)>> {
    if kind != "RoleRequest" {
        return None;
    }
    let status = &object["status"];
    let matching = items(&status["matchingClusters"]);
    let provisioned =
        items(&status["clusterInfo"]).filter(|entry| entry["status"] == "Provisioned");
    Some(vec![
        ("ADMIN", admin(&object["spec"])),
        ("CLUSTERS", matching.count().to_string()),
        ("PROVISIONED", provisioned.count().to_string()),
    ])
}

/// The tenant admin that a RoleRequest's spec names.
fn admin(spec: &Value) -> String {
    match spec["admin"].as_str() {
        Some(admin) => admin.to_owned(),
        None => format!(
            "{}/{}",
            text(&spec["serviceAccountNamespace"]),
            text(&spec["serviceAccountName"])
        ),
    }
}

/// The ServiceAccount and the roles that a RoleRequest owns in a cluster.
fn granted<'a>(cluster: &'a ClusterView, request: &'a str) -> impl Iterator<Item = &'a LiveObject> {
    ["ServiceAccount", "Role", "ClusterRole"]
        .into_iter()
        .flat_map(|kind| cluster.objects_of(kind))
        .filter(move |object| {
            let mut owners = items(&object.manifest.body()["metadata"]["ownerReferences"]);
            owners.any(|owner| owner["kind"] == "RoleRequest" && owner["name"] == request)
        })
}

impl SettledFleet {
    /// A row for each rule of the roles that a RoleRequest has put in each cluster that it matches.
    pub(super) fn admin_rbac(&self, filter: &Filter) -> Vec<Vec<String>> {
        let mut rows = Vec::new();
        for request in self.of_kind("RoleRequest") {
            let name = text(&request["metadata"]["name"]);
            let admin = admin(&request["spec"]);
            if !filter.has_admin(&admin) {
                continue;
            }
            for reference in items(&request["status"]["matchingClusters"]) {
                let cluster_name = path(reference);
                if filter.has_cluster(&cluster_name)
                    && let Ok(cluster) = self.cluster(&cluster_name)
                {
                    let cluster_cell = format!("{}:{cluster_name}", text(&reference["kind"]));
                    for role in granted(cluster, &name) {
                        rows.extend(self.rule_rows(role, &cluster_cell, &admin));
                    }
                }
            }
        }
        rows
    }

    fn rule_rows(&self, role: &LiveObject, cluster: &str, admin: &str) -> Vec<Vec<String>> {
        let namespace = match &*role.manifest.key().namespace {
            "" => "*",
            namespace => namespace,
        };
        let role = role.to_json(self.secrets);
        let mut rows = Vec::new();
        for rule in items(&role["rules"]) {
            let mut row = vec![cluster.to_owned(), admin.to_owned(), namespace.to_owned()];
            for field in ["apiGroups", "resources", "resourceNames", "verbs"] {
                row.push(items(&rule[field]).map(text).collect::<Vec<_>>().join(","));
            }
            rows.push(row);
        }
        rows
    }

    /// The objects that `key` has put in the clusters, if it is a RoleRequest. Each object gets one line.
    pub(super) fn grants(&self, key: &ObjectKey) -> Vec<String> {
        if key.kind != "RoleRequest" {
            return Vec::new();
        }
        let mut groups: BTreeMap<&ObjectKey, Vec<Name>> = BTreeMap::new();
        for cluster in self.fleet.managed() {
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
}
