//! `get`: objects of one kind, in kubectl's columns.

use fleet_twin_model::api::{Labels, Selector, items, kinds};
use fleet_twin_model::wording::{columns, printable_block};
use fleet_twin_model::{Diagnostic, Duration};
use fleet_twin_timeline::view::ClusterView;
use serde_json::{Value, json};

use super::{SettledFleet, resolve_kind, text};

/// Which objects to list.
#[derive(Debug, Default)]
pub struct Query {
    pub kind: String,
    pub name: Option<String>,
    pub namespace: Option<String>,
    /// The managed cluster to look in.
    pub cluster: Option<String>,
    pub selector: Option<Selector>,
}

/// The output format of `get`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    Table,
    Json,
    Yaml,
}

impl SettledFleet {
    /// Lists objects. Releases, pods, nodes and workloads come from every managed cluster unless one is named.
    pub fn get(&self, query: &Query, listing: Listing) -> Result<String, Diagnostic> {
        let managed_kinds = self
            .fleet
            .managed()
            .flat_map(|cluster| cluster.objects.keys())
            .map(|key| &*key.kind);
        let kind = resolve_kind(
            &query.kind,
            self.management
                .iter()
                .filter_map(|object| object["kind"].as_str())
                .chain(managed_kinds),
        )?;
        let is_managed = matches!(
            &*kind,
            "Release" | "Pod" | "Node" | "ResourceSummary" | "Reloader"
        ) || kinds::is_workload(&kind);
        let mut found: Vec<(&str, Value)> = match &query.cluster {
            Some(name) => self.objects_in(self.cluster(name)?, &kind).collect(),
            None if is_managed => self
                .fleet
                .managed()
                .flat_map(|cluster| self.objects_in(cluster, &kind))
                .collect(),
            None => self
                .of_kind(&kind)
                .map(|object| ("", object.clone()))
                .collect(),
        };
        found.retain(|(_, object)| is_wanted(object, query));
        if found.is_empty()
            && let Some(name) = &query.name
        {
            return Err(Diagnostic::new(format!("there is no {kind} {name}"))
                .help(format!("`get {}` lists them", query.kind)));
        }
        let sort_key = |(cluster, object): &(&str, Value)| {
            format!("{cluster} {}", super::path(&object["metadata"]))
        };
        let mut keyed: Vec<(String, (&str, Value))> = found
            .into_iter()
            .map(|entry| (sort_key(&entry), entry))
            .collect();
        keyed.sort_by(|a, b| natord::compare(&a.0, &b.0));
        let found: Vec<(&str, Value)> = keyed.into_iter().map(|(_, entry)| entry).collect();
        let document = || match &found[..] {
            [(_, only)] if query.name.is_some() => only.clone(),
            _ => {
                json!({"apiVersion": "v1", "kind": "List", "items": found.iter().map(|(_, object)| object).collect::<Vec<_>>()})
            }
        };
        Ok(match listing {
            Listing::Json => format!("{:#}\n", document()),
            Listing::Yaml => printable_block(&fleet_twin_yaml::write(&document())),
            Listing::Table => self.table(&kind, &found),
        })
    }

    fn objects_in<'a>(
        &self,
        cluster: &'a ClusterView,
        kind: &str,
    ) -> impl Iterator<Item = (&'a str, Value)> + use<'a> {
        let objects = match kind {
            "Release" => cluster
                .releases
                .iter()
                .filter_map(|(key, release)| {
                    super::render::release_json(key, release, self.secrets)
                })
                .collect(),
            _ => cluster.objects_with_status(kind, &None, self.secrets),
        };
        objects
            .into_iter()
            .map(|object| (&*cluster.handle.name, object))
    }

    fn table(&self, kind: &str, found: &[(&str, Value)]) -> String {
        let row = |(cluster, object): &(&str, Value)| {
            let identity = [
                ("CLUSTER", (*cluster).to_owned()),
                ("NAMESPACE", text(&object["metadata"]["namespace"])),
            ];
            let identity = identity.into_iter().filter(|(_, cell)| !cell.is_empty());
            identity
                .chain([("NAME", text(&object["metadata"]["name"]))])
                .chain(self.cells(kind, object))
                .unzip::<_, _, Vec<_>, Vec<_>>()
        };
        let Some((header, _)) = found.first().map(row) else {
            return String::new();
        };
        let mut rows: Vec<Vec<String>> = vec![header.into_iter().map(String::from).collect()];
        rows.extend(found.iter().map(|entry| row(entry).1));
        columns("", &rows)
    }

    fn cells(&self, kind: &str, object: &Value) -> Vec<(&'static str, String)> {
        let spec = &object["spec"];
        let status = &object["status"];
        let number = |value: &Value| value.as_u64().unwrap_or(0).to_string();
        let feature = |id: &str| {
            items(&status["featureSummaries"])
                .find(|entry| entry["featureID"] == id)
                .map(|entry| text(&entry["status"]))
                .unwrap_or_default()
        };
        let age = ("AGE", self.age(object));
        match kind {
            "ClusterSummary" => vec![
                age,
                ("HELMCHARTS", feature("Helm")),
                ("KUSTOMIZEREFS", feature("Kustomize")),
                ("POLICYREFS", feature("Resources")),
            ],
            "SveltosCluster" => {
                vec![
                    ("READY", text(&status["ready"])),
                    ("CONNECTIONSTATUS", text(&status["connectionStatus"])),
                    ("VERSION", text(&status["version"])),
                    age,
                ]
            }
            "Release" => [
                ("REVISION", &status["revision"]),
                ("STATUS", &status["status"]),
                ("CHART", &spec["chart"]),
                ("VERSION", &spec["version"]),
                ("OWNER", &status["owner"]),
            ]
            .map(|(header, value)| (header, text(value)))
            .into(),
            "Pod" => {
                let containers = || items(&status["containerStatuses"]);
                let ready = format!(
                    "{}/{}",
                    containers()
                        .filter(|container| container["ready"] == true)
                        .count(),
                    containers().count()
                );
                vec![
                    ("READY", ready),
                    ("STATUS", text(&status["reason"])),
                    ("NODE", text(&spec["nodeName"])),
                ]
            }
            "Node" => {
                let is_ready = status["conditions"][0]["status"] == "True";
                let state = if is_ready { "Ready" } else { "NotReady" };
                vec![("STATUS", state.into())]
            }
            "Deployment" | "StatefulSet" => vec![
                (
                    "READY",
                    format!(
                        "{}/{}",
                        number(&status["readyReplicas"]),
                        number(&spec["replicas"])
                    ),
                ),
                ("UP-TO-DATE", number(&status["updatedReplicas"])),
                ("AVAILABLE", number(&status["availableReplicas"])),
            ],
            "DaemonSet" => [
                ("DESIRED", "desiredNumberScheduled"),
                ("CURRENT", "currentNumberScheduled"),
                ("READY", "numberReady"),
                ("UP-TO-DATE", "updatedNumberScheduled"),
            ]
            .map(|(header, field)| (header, number(&status[field])))
            .into(),
            "ConfigMap" | "Secret" => {
                vec![(
                    "DATA",
                    object["data"]
                        .as_object()
                        .map_or(0, |data| data.len())
                        .to_string(),
                )]
            }
            "ClusterProfile" | "Profile" => {
                vec![
                    age,
                    (
                        "CLUSTERS",
                        items(&status["matchingClusters"]).count().to_string(),
                    ),
                ]
            }
            _ => super::roles::cells(kind, object)
                .or_else(|| super::other_kinds::cells(kind, object))
                .unwrap_or_else(|| super::automation::cells(kind, object)),
        }
    }

    fn age(&self, object: &Value) -> String {
        let created = object["metadata"]["creationTimestamp"]
            .as_str()
            .and_then(|text| text.parse::<jiff::Timestamp>().ok());
        created
            .map(|created| {
                Duration::seconds(self.fleet.now.unix_seconds().abs_diff(created.as_second()))
                    .to_string()
            })
            .unwrap_or_default()
    }
}

fn is_wanted(object: &Value, query: &Query) -> bool {
    let metadata = &object["metadata"];
    let labels =
        || serde_json::from_value::<Labels>(metadata["labels"].clone()).unwrap_or_default();
    query
        .name
        .as_ref()
        .is_none_or(|name| metadata["name"] == **name)
        && query.namespace.as_ref().is_none_or(|namespace| {
            metadata["namespace"] == **namespace || metadata["namespace"].is_null()
        })
        && query
            .selector
            .as_ref()
            .is_none_or(|selector| selector.matches(&labels()))
}
