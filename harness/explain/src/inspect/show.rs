//! `show`: sveltosctl's tables, from the same objects that sveltosctl reads.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::items;
use fleet_twin_model::wording::{columns, printable_block};
use serde_json::Value;

use super::{Settled, path, text};

/// Which table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Table {
    Addons,
    Usage,
    DryRun { raw_diff: bool },
    Resources,
    AdminRbac,
}

/// Which rows.
#[derive(Debug, Default)]
pub struct Filter {
    /// Of the cluster.
    pub namespace: Option<String>,
    /// Its name, with or without the namespace.
    pub cluster: Option<String>,
    /// Its name, with or without the kind.
    pub profile: Option<String>,
    /// Of a tenant's ServiceAccount.
    pub account_namespace: Option<String>,
    /// Of a tenant's ServiceAccount.
    pub account_name: Option<String>,
}

type Rows = Vec<Vec<String>>;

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

impl Settled {
    /// One of sveltosctl's tables, and what it lacks.
    pub fn show(
        &self,
        table: Table,
        filter: &Filter,
    ) -> Result<(String, Option<Diagnostic>), Diagnostic> {
        filter
            .cluster
            .as_deref()
            .filter(|_| filter.namespace.is_none())
            .map(|name| self.cluster(name))
            .transpose()?;
        let slip = self.unmatched_profile(filter);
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
            let diffs = rows.iter().filter(|row| row[4].starts_with("Update"));
            return Ok((
                diffs
                    .map(|row| {
                        printable_block(&format!(
                            "{}: {} {}/{}\n{}\n",
                            row[0], row[1], row[2], row[3], row[5]
                        ))
                    })
                    .collect(),
                slip,
            ));
        }
        rows.insert(0, header.split(',').map(String::from).collect());
        let unknown = self
            .fleet
            .automation
            .unknown_health
            .as_ref()
            .filter(|_| table == Table::Resources);
        let caveat =
            unknown.map(|it| Diagnostic::new(format!("unknown: {}", it.cause)).help(&*it.help));
        Ok((columns("", &rows), caveat.or(slip)))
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
        let mut rows: BTreeMap<[String; 5], ([String; 2], Vec<String>)> = BTreeMap::new();
        for configuration in self.of_kind("ClusterConfiguration") {
            let (cluster, status) = (labelled_cluster(configuration), &configuration["status"]);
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
                    let place = if item["deploymentType"] == "Local" {
                        "Management cluster"
                    } else {
                        "Managed cluster"
                    };
                    let key = [
                        cluster.clone(),
                        kind,
                        text(&item["namespace"]),
                        text(name),
                        place.into(),
                    ];
                    rows.entry(key)
                        .or_insert(([version, text(&item["lastAppliedTime"])], Vec::new()))
                        .1
                        .push(profile.clone());
                }
            }
        }
        let row = |([cluster, kind, namespace, name, place], ([version, time], profiles)): (
            [String; 5],
            ([String; 2], Vec<String>),
        )| {
            vec![
                cluster,
                kind,
                namespace,
                name,
                version,
                time,
                place,
                profiles.join(";"),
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
            let (kind, metadata) = (text(&profile["kind"]), &profile["metadata"]);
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
                references
                    .chain([own.clone()])
                    .for_each(|key| _ = users.entry(key).or_default().insert(path(cluster)));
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
            let (cluster, labels, status) = (
                labelled_cluster(report),
                &report["metadata"]["labels"],
                &report["status"],
            );
            let profile = match labels.get("projectsveltos.io/profile-name") {
                Some(name) => format!("Profile/{}", text(name)),
                None => format!(
                    "ClusterProfile/{}",
                    text(&labels["projectsveltos.io/cluster-profile-name"])
                ),
            };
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
            for (entry, kind, namespace, name) in releases
                .chain(objects)
                .filter(|_| filter.has_cluster(&cluster) && filter.has_profile(&profile))
            {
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
        let of_report = |report: &'_ Value| {
            let cluster = format!(
                "{}/{}",
                text(&report["spec"]["clusterNamespace"]),
                text(&report["spec"]["clusterName"])
            );
            let rows = items(&report["spec"]["resourceStatuses"])
                .filter(|_| filter.has_cluster(&cluster))
                .map(|entry| {
                    let object = &entry["objectRef"];
                    let kind = format!(
                        "{}, Kind={}",
                        text(&object["apiVersion"]),
                        text(&object["kind"])
                    );
                    vec![
                        cluster.clone(),
                        kind,
                        text(&object["namespace"]),
                        text(&object["name"]),
                        text(&entry["message"]),
                    ]
                });
            rows.collect::<Rows>()
        };
        self.of_kind("HealthCheckReport")
            .flat_map(of_report)
            .collect()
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
