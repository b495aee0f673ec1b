//! `show`: sveltosctl's tables, from the same objects that sveltosctl reads.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::items;
use fleet_twin_model::wording::{columns, printable_block};
use serde_json::Value;

use super::{SettledFleet, path, text};

/// The tables of `sveltosctl show`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Table {
    Addons,
    Usage,
    DryRun { raw_diff: bool },
    Resources,
    AdminRbac,
}

/// Limits the rows of a table.
#[derive(Debug, Default)]
pub struct Filter {
    /// The cluster's namespace.
    pub namespace: Option<String>,
    /// The cluster's name, with or without its namespace.
    pub cluster: Option<String>,
    /// The profile's name, with or without its kind.
    pub profile: Option<String>,
    /// The namespace of a tenant's ServiceAccount.
    pub account_namespace: Option<String>,
    /// The name of a tenant's ServiceAccount.
    pub account_name: Option<String>,
}

type Rows = Vec<Vec<String>>;

/// Identifies a row of the add-ons table. Rows are sorted by these fields, in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct AddonKey {
    cluster: String,
    kind: String,
    namespace: String,
    name: String,
    deployment_type: &'static str,
}

struct Addon {
    version: String,
    last_applied: String,
    profiles: Vec<String>,
}

impl Filter {
    pub(super) fn has_admin(&self, admin: &str) -> bool {
        let (namespace, name) = admin.split_once('/').unwrap_or(("default", admin));
        self.account_namespace
            .as_ref()
            .is_none_or(|wanted| wanted == namespace)
            && self
                .account_name
                .as_ref()
                .is_none_or(|wanted| wanted == name)
    }

    pub(super) fn has_cluster(&self, cluster: &str) -> bool {
        let (namespace, name) = cluster.split_once('/').unwrap_or_default();
        self.namespace
            .as_ref()
            .is_none_or(|wanted| wanted == namespace)
            && self
                .cluster
                .as_ref()
                .is_none_or(|wanted| wanted == name || wanted == cluster)
    }

    fn has_profile(&self, profile: &str) -> bool {
        self.profile.as_ref().is_none_or(|wanted| {
            wanted == profile
                || profile
                    .split_once('/')
                    .is_some_and(|(_, name)| name == wanted)
        })
    }
}

impl SettledFleet {
    /// Returns one of sveltosctl's tables, and a caveat if it may be incomplete.
    pub fn show(
        &self,
        table: Table,
        filter: &Filter,
    ) -> Result<(String, Option<Diagnostic>), Diagnostic> {
        if filter.namespace.is_none()
            && let Some(name) = &filter.cluster
        {
            // A cluster that does not exist is an error, and not an empty table.
            self.cluster(name)?;
        }
        let missing_profile = self.unmatched_profile(filter);
        let (header, mut rows) = match table {
            Table::Addons => (
                "CLUSTER,RESOURCE TYPE,NAMESPACE,NAME,VERSION,TIME,DEPLOYMENT TYPE,PROFILES",
                self.addons(filter),
            ),
            Table::Usage => (
                "RESOURCE KIND,RESOURCE NAMESPACE,RESOURCE NAME,CLUSTERS",
                self.usage(filter),
            ),
            Table::DryRun { raw_diff } => (
                "CLUSTER,RESOURCE TYPE,NAMESPACE,NAME,ACTION,MESSAGE,PROFILE",
                self.dry_run(filter, raw_diff),
            ),
            Table::Resources => ("CLUSTER,GVK,NAMESPACE,NAME,MESSAGE", self.resources(filter)),
            Table::AdminRbac => (
                "CLUSTER,ADMIN,NAMESPACE,API GROUPS,RESOURCES,RESOURCE NAMES,VERBS",
                self.admin_rbac(filter),
            ),
        };
        rows.sort_by(|a, b| natord::compare(&a[0], &b[0]));
        if table == (Table::DryRun { raw_diff: true }) {
            return Ok((raw_diffs(&rows), missing_profile));
        }
        rows.insert(0, header.split(',').map(String::from).collect());
        let caveat = match &self.fleet.automation.unknown_health {
            Some(unknown) if table == Table::Resources => {
                Some(Diagnostic::new(format!("unknown: {}", unknown.cause)).help(&*unknown.help))
            }
            _ => missing_profile,
        };
        Ok((columns("", &rows), caveat))
    }

    /// An empty table for a misspelt profile would read as "nothing is deployed", or "nothing would change".
    fn unmatched_profile(&self, filter: &Filter) -> Option<Diagnostic> {
        let given = filter.profile.as_ref()?;
        let profiles = || {
            self.of_kind("ClusterProfile")
                .chain(self.of_kind("Profile"))
        };
        let is_there = profiles().any(|profile| {
            filter.has_profile(&format!(
                "{}/{}",
                text(&profile["kind"]),
                text(&profile["metadata"]["name"])
            ))
        });
        let names = profiles().filter_map(|profile| profile["metadata"]["name"].as_str());
        (!is_there)
            .then(|| Diagnostic::new(format!("there is no profile {given}")).suggest(given, names))
    }

    fn addons(&self, filter: &Filter) -> Rows {
        let mut rows: BTreeMap<AddonKey, Addon> = BTreeMap::new();
        for configuration in self.of_kind("ClusterConfiguration") {
            let cluster = labelled_cluster(configuration);
            let status = &configuration["status"];
            let owners = items(&status["clusterProfileResources"]).map(|entry| {
                (
                    format!("ClusterProfile/{}", text(&entry["clusterProfileName"])),
                    entry,
                )
            });
            let owners = owners.chain(
                items(&status["profileResources"])
                    .map(|entry| (format!("Profile/{}", text(&entry["profileName"])), entry)),
            );
            for (profile, entry) in owners
                .filter(|(profile, _)| filter.has_cluster(&cluster) && filter.has_profile(profile))
            {
                let listed = |field| {
                    items(&entry["Features"]).flat_map(move |feature| items(&feature[field]))
                };
                let charts = listed("charts").map(|chart| {
                    (
                        chart,
                        "helm chart".to_owned(),
                        &chart["releaseName"],
                        text(&chart["chartVersion"]),
                    )
                });
                let objects = listed("resources").map(|object| {
                    (
                        object,
                        resource_type(object),
                        &object["name"],
                        "N/A".to_owned(),
                    )
                });
                for (item, kind, name, version) in charts.chain(objects) {
                    let deployment_type = if item["deploymentType"] == "Local" {
                        "Management cluster"
                    } else {
                        "Managed cluster"
                    };
                    let key = AddonKey {
                        cluster: cluster.clone(),
                        kind,
                        namespace: text(&item["namespace"]),
                        name: text(name),
                        deployment_type,
                    };
                    let addon = rows.entry(key).or_insert(Addon {
                        version,
                        last_applied: text(&item["lastAppliedTime"]),
                        profiles: Vec::new(),
                    });
                    addon.profiles.push(profile.clone());
                }
            }
        }
        let row = |(key, addon): (AddonKey, Addon)| {
            vec![
                key.cluster,
                key.kind,
                key.namespace,
                key.name,
                addon.version,
                addon.last_applied,
                key.deployment_type.to_owned(),
                addon.profiles.join(";"),
            ]
        };
        rows.into_iter().map(row).collect()
    }

    fn usage(&self, filter: &Filter) -> Rows {
        let mut users: BTreeMap<[String; 3], BTreeSet<String>> = BTreeMap::new();
        for profile in self
            .of_kind("ClusterProfile")
            .chain(self.of_kind("Profile"))
        {
            let kind = text(&profile["kind"]);
            let metadata = &profile["metadata"];
            if !filter.has_profile(&format!("{kind}/{}", text(&metadata["name"]))) {
                continue;
            }
            let own = [kind, text(&metadata["namespace"]), text(&metadata["name"])];
            users.entry(own.clone()).or_default();
            for cluster in items(&profile["status"]["matchingClusters"])
                .filter(|cluster| filter.has_cluster(&path(cluster)))
            {
                let references = items(&profile["spec"]["policyRefs"])
                    .filter(|entry| entry["name"].is_string())
                    .map(|entry| {
                        [
                            text(&entry["kind"]),
                            text(entry.get("namespace").unwrap_or(&cluster["namespace"])),
                            text(&entry["name"]),
                        ]
                    });
                for key in references.chain([own.clone()]) {
                    users.entry(key).or_default().insert(path(cluster));
                }
            }
        }
        let row = |(key, clusters): ([String; 3], BTreeSet<String>)| {
            let mut clusters = Vec::from_iter(clusters);
            clusters.sort_by(|a, b| natord::compare(a, b));
            key.into_iter().chain([clusters.join(",")]).collect()
        };
        users.into_iter().map(row).collect()
    }

    fn dry_run(&self, filter: &Filter, raw_diff: bool) -> Rows {
        let mut rows = Rows::new();
        for report in self.of_kind("ClusterReport") {
            let cluster = labelled_cluster(report);
            let labels = &report["metadata"]["labels"];
            let status = &report["status"];
            let profile = match labels.get("projectsveltos.io/profile-name") {
                Some(name) => format!("Profile/{}", text(name)),
                None => format!(
                    "ClusterProfile/{}",
                    text(&labels["projectsveltos.io/cluster-profile-name"])
                ),
            };
            if !filter.has_cluster(&cluster) || !filter.has_profile(&profile) {
                continue;
            }
            let releases = items(&status["releaseReports"]).map(|entry| {
                (
                    entry,
                    "helm release".into(),
                    &entry["releaseNamespace"],
                    &entry["chartName"],
                )
            });
            let objects =
                items(&status["resourceReports"]).chain(items(&status["kustomizeResourceReports"]));
            let objects = objects.map(|entry| {
                (
                    entry,
                    resource_type(&entry["resource"]),
                    &entry["resource"]["namespace"],
                    &entry["resource"]["name"],
                )
            });
            for (entry, kind, namespace, name) in releases.chain(objects) {
                let action = text(&entry["action"]);
                let message = if action.starts_with("Update") && !raw_diff {
                    "use --raw-diff to see full diff".into()
                } else {
                    text(&entry["message"])
                };
                rows.push(vec![
                    cluster.clone(),
                    kind,
                    text(namespace),
                    text(name),
                    action,
                    message,
                    profile.clone(),
                ]);
            }
        }
        rows
    }

    fn resources(&self, filter: &Filter) -> Rows {
        let mut rows = Rows::new();
        for report in self.of_kind("HealthCheckReport") {
            let spec = &report["spec"];
            let cluster = format!(
                "{}/{}",
                text(&spec["clusterNamespace"]),
                text(&spec["clusterName"])
            );
            if !filter.has_cluster(&cluster) {
                continue;
            }
            for entry in items(&spec["resourceStatuses"]) {
                let object = &entry["objectRef"];
                let kind = format!(
                    "{}, Kind={}",
                    text(&object["apiVersion"]),
                    text(&object["kind"])
                );
                rows.push(vec![
                    cluster.clone(),
                    kind,
                    text(&object["namespace"]),
                    text(&object["name"]),
                    text(&entry["message"]),
                ]);
            }
        }
        rows
    }
}

fn labelled_cluster(object: &Value) -> String {
    format!(
        "{}/{}",
        text(&object["metadata"]["namespace"]),
        text(&object["metadata"]["labels"]["projectsveltos.io/cluster-name"])
    )
}

fn resource_type(resource: &Value) -> String {
    format!("{}:{}", text(&resource["group"]), text(&resource["kind"]))
}

/// The full diff of each update among the rows of the dry-run table.
fn raw_diffs(rows: &Rows) -> String {
    let mut out = String::new();
    for row in rows {
        if let [cluster, kind, namespace, name, action, diff, ..] = &row[..]
            && action.starts_with("Update")
        {
            out += &printable_block(&format!("{cluster}: {kind} {namespace}/{name}\n{diff}\n"));
        }
    }
    out
}
