//! What `get` and `tree` say of triggers, classifiers, health checks and their reports.

use std::collections::BTreeMap;

use fleet_twin_model::Name;
use fleet_twin_model::api::keys::TRIGGER_LABEL;
use fleet_twin_model::api::{ObjectKey, items};
use fleet_twin_model::wording::{count, some_of};
use serde_json::Value;

use super::{Settled, text};

/// Sveltos defines no columns for these kinds, so these are the twin's own.
pub(super) fn cells(kind: &str, object: &Value) -> Vec<(&'static str, String)> {
    let (spec, status) = (&object["spec"], &object["status"]);
    let length = |list: &Value| items(list).count().to_string();
    match kind {
        "EventTrigger" => {
            vec![
                ("SOURCE", text(&spec["eventSourceName"])),
                ("CLUSTERS", length(&status["matchingClusters"])),
            ]
        }
        "EventReport" => {
            vec![
                ("MATCHING", length(&spec["matchingResources"])),
                ("FAILURE", text(&status["failureMessage"])),
            ]
        }
        "Classifier" | "ManagementClusterClassifier" => vec![("LABELS", labels_of(object))],
        "ClassifierReport" => [("MATCH", text(&spec["match"]))]
            .into_iter()
            .chain(label_cells(status))
            .collect(),
        "ManagementClusterClassifierReport" => {
            let subject = [
                ("CLASSIFIER", text(&spec["classifierName"])),
                ("CLUSTER", text(&spec["clusterName"])),
            ];
            [subject, label_cells(status)].concat()
        }
        "ClusterHealthCheck" => {
            let fails = |entry: &&Value| {
                items(&entry["conditions"]).any(|condition| condition["status"] == "False")
            };
            let failing = items(&status["clusterCondition"]).filter(fails).count();
            vec![
                ("CLUSTERS", length(&status["matchingClusters"])),
                ("FAILING", failing.to_string()),
            ]
        }
        "HealthCheckReport" => {
            vec![
                ("RESOURCES", length(&spec["resourceStatuses"])),
                ("UNHEALTHY", unhealthy(spec).to_string()),
            ]
        }
        "Reloader" => vec![("WORKLOADS", length(&spec["reloaderInfo"]))],
        _ => Vec::new(),
    }
}

fn label_cells(status: &Value) -> [(&'static str, String); 2] {
    let managed: Vec<_> = items(&status["managedLabels"]).map(text).collect();
    let unmanaged: Vec<_> = items(&status["unmanagedLabels"])
        .map(|entry| text(&entry["key"]))
        .collect();
    [
        ("MANAGED", managed.join(",")),
        ("UNMANAGED", unmanaged.join(",")),
    ]
}

fn labels_of(classifier: &Value) -> String {
    let labels = items(&classifier["spec"]["classifierLabels"]);
    labels
        .map(|label| format!("{}={}", text(&label["key"]), text(&label["value"])))
        .collect::<Vec<_>>()
        .join(",")
}

fn unhealthy(report_spec: &Value) -> usize {
    items(&report_spec["resourceStatuses"])
        .filter(|entry| entry["healthStatus"] != "Healthy")
        .count()
}

impl Settled {
    /// Whether `key`, a trigger or its source, is why there is this profile.
    pub(super) fn generates(&self, key: &ObjectKey, profile: &Name) -> bool {
        let stored = self
            .management_view()
            .and_then(|view| view.find_object("ClusterProfile", Some(""), profile));
        stored.is_some_and(|profile| is_generated_by(key, profile.manifest.body()))
    }

    /// The reports and the generated objects that there are because of `key`, like ones on one line.
    pub(super) fn offspring(&self, key: &ObjectKey) -> Vec<String> {
        let mut groups: BTreeMap<String, Vec<Name>> = BTreeMap::new();
        for (line, cluster) in self
            .management
            .iter()
            .filter_map(|object| self.describe_child(key, object))
        {
            groups.entry(line).or_default().push(cluster.into());
        }
        let line = |(line, mut clusters): (String, Vec<Name>)| {
            let objects = clusters.len();
            clusters.sort_by(|a, b| natord::compare(a, b));
            clusters.dedup();
            let times = if objects > clusters.len() {
                format!(", {objects} in all")
            } else {
                String::new()
            };
            format!(
                "{line} for {}{times}: {}",
                count(clusters.len(), "cluster"),
                some_of(&clusters)
            )
        };
        groups.into_iter().map(line).collect()
    }

    /// The words for an object that is there because of `key`, and the cluster that it is for.
    fn describe_child(&self, key: &ObjectKey, object: &Value) -> Option<(String, String)> {
        let (kind, spec) = (object["kind"].as_str()?, &object["spec"]);
        if kind != "ClusterSummary" && is_generated_by(key, object) {
            let label = |name| {
                text(
                    &object["metadata"]["labels"]
                        [format!("eventtrigger.lib.projectsveltos.io/{name}")],
                )
            };
            let cluster = format!("{}/{}", label("clusterNamespace"), label("clustername"));
            let name = self
                .cluster(&cluster)
                .ok()?
                .general_name(object["metadata"]["name"].as_str()?);
            return Some((format!("{kind} {name}"), cluster));
        }
        let line = match (&*key.kind, kind) {
            ("EventSource", "EventReport") if spec["eventSourceName"] == *key.name => {
                format!(
                    "with {}",
                    count(
                        items(&spec["matchingResources"]).count(),
                        "matching resource"
                    )
                )
            }
            ("Classifier", "ClassifierReport")
            | ("ManagementClusterClassifier", "ManagementClusterClassifierReport")
                if spec["classifierName"] == *key.name =>
            {
                let managed: Vec<_> = items(&object["status"]["managedLabels"])
                    .map(text)
                    .collect();
                match (spec["match"] != false, managed.is_empty()) {
                    (false, _) => "with no match".into(),
                    (true, true) => "with a match and no label of its own".into(),
                    (true, false) => format!("with a match that sets {}", managed.join(",")),
                }
            }
            ("HealthCheck" | "ClusterHealthCheck", "HealthCheckReport")
                if self.asks_for(key, &spec["healthCheckName"]) =>
            {
                format!(
                    "of {} with {}",
                    text(&spec["healthCheckName"]),
                    count(unhealthy(spec), "unhealthy resource")
                )
            }
            _ => return None,
        };
        Some((
            format!("{kind} {line}"),
            format!(
                "{}/{}",
                text(&spec["clusterNamespace"]),
                text(&spec["clusterName"])
            ),
        ))
    }

    /// Whether `key` is that HealthCheck, or a ClusterHealthCheck that refers to it.
    fn asks_for(&self, key: &ObjectKey, health_check: &Value) -> bool {
        if key.kind == "HealthCheck" {
            return *health_check == *key.name;
        }
        let stored = self
            .management_view()
            .and_then(|view| view.objects.get(key));
        let mut checks = stored
            .into_iter()
            .flat_map(|it| items(&it.manifest.body()["spec"]["livenessChecks"]));
        checks.any(|check| check["livenessSourceRef"]["name"] == *health_check)
    }
}

fn is_generated_by(key: &ObjectKey, object: &Value) -> bool {
    let label = match &*key.kind {
        "EventTrigger" => TRIGGER_LABEL,
        "EventSource" => "eventtrigger.lib.projectsveltos.io/eventsourcename",
        _ => return false,
    };
    object["metadata"]["labels"][label] == *key.name
}
