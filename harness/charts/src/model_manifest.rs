//! Turns a workload's model into the manifest that a chart would render for it.

use std::sync::Arc;

use fleet_twin_model::Digest;
use fleet_twin_model::api::{Manifest, ReleaseKey, Values};
use fleet_twin_model::workload::{CNI_CONFIG, READY_AFTER};
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use crate::{WorkloadKind, WorkloadModel};

/// The release that a model is rendered for.
pub(crate) struct ModelRelease<'a> {
    pub key: &'a ReleaseKey,
    /// The chart's name without its repository.
    pub chart: &'a str,
    pub version: &'a str,
    pub values: &'a Values,
    pub nodes: u16,
}

pub(crate) fn render(model: &WorkloadModel, release: &ModelRelease<'_>) -> Arc<Manifest> {
    let name_pattern = model.name.as_deref().unwrap_or("{release}");
    let name = name_pattern.replace("{release}", release.key.name());
    let namespace = model.namespace.as_deref();
    let namespace = namespace.unwrap_or(release.key.namespace());
    let mut labels = json!({
        "app.kubernetes.io/name": name,
        "app.kubernetes.io/instance": release.key.name(),
    });
    json_patch::merge(&mut labels, &json!(model.labels));

    let mut spec = json!({
        "selector": {"matchLabels": labels},
        "template": pod_template(model, release, &labels),
    });
    let fields_of_kind = match model.kind {
        WorkloadKind::Deployment => {
            json!({"replicas": replicas(model, release), "strategy": strategy(model)})
        }
        WorkloadKind::DaemonSet => json!({"updateStrategy": strategy(model)}),
        WorkloadKind::StatefulSet => {
            json!({"replicas": replicas(model, release), "serviceName": name})
        }
    };
    json_patch::merge(&mut spec, &fields_of_kind);

    let body = json!({
        "apiVersion": "apps/v1",
        "kind": format!("{:?}", model.kind),
        "metadata": {"name": name, "namespace": namespace, "labels": labels},
        "spec": spec,
    });
    let origin = Origin::generated(&format!("the model of chart {}", release.chart));
    Manifest::generated(body, origin)
}

fn strategy(model: &WorkloadModel) -> Value {
    if model.recreate {
        return json!({"type": "Recreate"});
    }
    let int_or_string = |text: &str| match text.parse::<u32>() {
        Ok(number) => Value::from(number),
        Err(_) => Value::from(text),
    };
    json!({
        "type": "RollingUpdate",
        "rollingUpdate": {
            "maxUnavailable": model.max_unavailable.as_deref().map(int_or_string),
            "maxSurge": model.max_surge.as_deref().map(int_or_string),
        },
    })
}

fn replicas(model: &WorkloadModel, release: &ModelRelease<'_>) -> u64 {
    if let Some(path) = &model.replicas_value
        && let Some(replicas) = value_at(release.values.json(), path).as_u64()
    {
        return replicas;
    }
    let by_nodes = model
        .replicas_by_nodes
        .iter()
        .filter(|(min_nodes, _)| *min_nodes <= release.nodes)
        .max()
        .map(|(_, replicas)| *replicas);
    by_nodes.or(model.replicas).unwrap_or(1).into()
}

fn pod_template(model: &WorkloadModel, release: &ModelRelease<'_>, labels: &Value) -> Value {
    let image = format!("{}:{}", release.chart, release.version);
    let container = |name: &str| json!({"name": name, "image": image});
    let init_containers: Vec<Value> = (1..=model.init_containers)
        .map(|number| container(&format!("init-{number}")))
        .collect();
    let anti_affinity = json!({
        "podAntiAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": [{
                "topologyKey": "kubernetes.io/hostname",
                "labelSelector": {"matchLabels": labels},
            }],
        },
    });
    let cni_volumes = json!([{"name": "cni-config", "hostPath": {"path": CNI_CONFIG}}]);
    let checksum = format!("{:016x}", restart_digest(model, release.values).0);
    let grace_seconds = model.grace_period.map(|grace| grace.as_millis() / 1000);

    let mut template = json!({
        "metadata": {"labels": labels},
        "spec": {"containers": [container("main")]},
    });
    // The merge drops the fields that are null.
    let optional_fields = json!({
        "metadata": {"annotations": {"checksum/values": checksum, READY_AFTER: model.ready_after}},
        "spec": {
            "initContainers": (!init_containers.is_empty()).then_some(init_containers),
            "hostNetwork": (model.host_network || model.cni).then_some(true),
            "terminationGracePeriodSeconds": grace_seconds,
            "affinity": model.one_per_host.then_some(anti_affinity),
            "volumes": model.cni.then_some(cni_volumes),
        },
    });
    json_patch::merge(&mut template, &optional_fields);
    template
}

/// A digest of the values that restart the pods. The number of replicas is not among them.
fn restart_digest(model: &WorkloadModel, values: &Values) -> Digest {
    let mut values = values.json().clone();
    if let Some(path) = &model.replicas_value {
        remove_at(&mut values, path);
    }
    let restarts_on_all = model
        .restart_on_all_values_if
        .as_ref()
        .is_some_and(|switch| *value_at(&values, switch) == true);
    match &model.restart_on_values {
        Some(paths) if !restarts_on_all => {
            let watched: Vec<&Value> = paths.iter().map(|path| value_at(&values, path)).collect();
            Digest::of(&watched)
        }
        _ => Digest::of(&values),
    }
}

fn value_at<'a>(values: &'a Value, dotted_path: &str) -> &'a Value {
    let keys = dotted_path.split('.');
    keys.fold(values, |value, key| &value[key])
}

/// Removes a value, and the mappings that this leaves empty.
fn remove_at(values: &mut Value, dotted_path: &str) {
    let Some(entries) = values.as_object_mut() else {
        return;
    };
    let Some((key, rest)) = dotted_path.split_once('.') else {
        entries.remove(dotted_path);
        return;
    };
    if let Some(inner) = entries.get_mut(key) {
        remove_at(inner, rest);
        if *inner == json!({}) {
            entries.remove(key);
        }
    }
}
