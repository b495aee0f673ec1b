//! From a workload's model to the object that a chart would render for it.

use std::sync::Arc;

use fleet_twin_model::Digest;
use fleet_twin_model::api::{Manifest, ReleaseKey, Values};
use fleet_twin_model::workload::{CNI_CONFIG, READY_AFTER};
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use crate::{WorkloadKind, WorkloadModel};

/// The release that a model is rendered for.
pub struct Target<'a> {
    pub release: &'a ReleaseKey,
    /// The chart's name without its repository.
    pub chart: &'a str,
    pub version: &'a str,
    pub values: &'a Values,
    pub nodes: u16,
}

pub fn render(model: &WorkloadModel, target: &Target<'_>) -> Arc<Manifest> {
    let name = model
        .name
        .as_deref()
        .unwrap_or("{release}")
        .replace("{release}", target.release.name());
    let mut labels = json!({"app.kubernetes.io/name": name, "app.kubernetes.io/instance": target.release.name()});
    json_patch::merge(&mut labels, &json!(model.labels));
    let mut spec = json!({"selector": {"matchLabels": labels}, "template": pod_template(model, target, &labels)});
    let amount = |text: &str| {
        text.parse::<u32>()
            .map_or_else(|_| Value::from(text), Value::from)
    };
    let rolling = json!({"maxUnavailable": model.max_unavailable.as_deref().map(amount), "maxSurge": model.max_surge.as_deref().map(amount)});
    let strategy = if model.recreate {
        json!({"type": "Recreate"})
    } else {
        json!({"type": "RollingUpdate", "rollingUpdate": rolling})
    };
    let rest = match model.kind {
        WorkloadKind::Deployment => {
            json!({"replicas": replicas(model, target), "strategy": strategy})
        }
        WorkloadKind::DaemonSet => json!({"updateStrategy": strategy}),
        WorkloadKind::StatefulSet => {
            json!({"replicas": replicas(model, target), "serviceName": name})
        }
    };
    json_patch::merge(&mut spec, &rest);
    let metadata = json!({"name": name, "namespace": model.namespace.as_deref().unwrap_or(target.release.namespace()), "labels": labels});
    let body = json!({"apiVersion": "apps/v1", "kind": format!("{:?}", model.kind), "metadata": metadata, "spec": spec});
    Manifest::generated(
        body,
        Origin::generated(&format!("the model of chart {}", target.chart)),
    )
}

fn replicas(model: &WorkloadModel, target: &Target<'_>) -> u64 {
    let by_value = model
        .replicas_value
        .as_ref()
        .and_then(|path| lookup(target.values.json(), path).as_u64());
    let by_nodes = model
        .replicas_by_nodes
        .iter()
        .filter(|(nodes, _)| *nodes <= target.nodes)
        .max()
        .map(|(_, replicas)| *replicas);
    by_value.unwrap_or(by_nodes.or(model.replicas).unwrap_or(1).into())
}

fn pod_template(model: &WorkloadModel, target: &Target<'_>, labels: &Value) -> Value {
    let container = |name: String| json!({"name": name, "image": format!("{}:{}", target.chart, target.version)});
    let init: Vec<Value> = (1..=model.init_containers)
        .map(|number| container(format!("init-{number}")))
        .collect();
    let repelled = json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": labels}}]);
    let mut template =
        json!({"metadata": {"labels": labels}, "spec": {"containers": [container("main".into())]}});
    let optional = json!({
        "metadata": {"annotations": {"checksum/values": format!("{:016x}", restart_digest(model, target.values).0), READY_AFTER: model.ready_after}},
        "spec": {
            "initContainers": (!init.is_empty()).then_some(init),
            "hostNetwork": (model.host_network || model.cni).then_some(true),
            "terminationGracePeriodSeconds": model.grace_period.map(|grace| grace.as_millis() / 1000),
            "affinity": model.one_per_host.then(|| json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": repelled}})),
            "volumes": model.cni.then(|| json!([{"name": "cni-config", "hostPath": {"path": CNI_CONFIG}}])),
        },
    });
    json_patch::merge(&mut template, &optional);
    template
}

/// Covers the values that restart the pods. The number of replicas is not among them.
fn restart_digest(model: &WorkloadModel, values: &Values) -> Digest {
    let mut values = values.json().clone();
    if let Some(path) = &model.replicas_value {
        remove(&mut values, path);
    }
    let on_all = model
        .restart_on_all_values_if
        .as_ref()
        .is_some_and(|switch| *lookup(&values, switch) == true);
    match model.restart_on_values.as_ref().filter(|_| !on_all) {
        Some(paths) => Digest::of(
            &paths
                .iter()
                .map(|path| lookup(&values, path))
                .collect::<Vec<_>>(),
        ),
        None => Digest::of(&values),
    }
}

fn lookup<'a>(values: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(values, |value, key| &value[key])
}

/// Removes the value at a dotted path, and the mappings that this leaves empty.
fn remove(values: &mut Value, path: &str) {
    let Some(entries) = values.as_object_mut() else {
        return;
    };
    let (key, rest) = path
        .split_once('.')
        .map_or((path, None), |(key, rest)| (key, Some(rest)));
    if let (Some(rest), Some(inner)) = (rest, entries.get_mut(key)) {
        remove(inner, rest);
    }
    if rest.is_none() || entries.get(key).is_some_and(|inner| *inner == json!({})) {
        entries.remove(key);
    }
}
