//! A chart generated from a model. Its pods run BusyBox, and start, turn ready and roll as the model says.

use std::path::{Path, PathBuf};

use fleet_twin_charts::RenderedModel;
use fleet_twin_model::api::{Manifest, items};
use fleet_twin_model::job::JobError;
use fleet_twin_model::workload::{READY_AFTER, is_cni};
use fleet_twin_model::{Duration, semver};
use fleet_twin_programs::json_as_yaml;
use serde_json::{Value, json};

use super::errors::{unknown, unwritable};
use crate::cluster::metadata;
use crate::helm_records::{Record, STAND_IN_MARK};

const KEEPER_SUFFIX: &str = "-fleet-twin-keeper";
const IDLE_SCRIPT: &str = "trap 'exit 0' TERM; sleep 2147483647 & wait";
const CNI_SCRIPT: &str = include_str!("cni.sh");

/// The cluster and the Helm operation that a stand-in is made for.
pub(super) struct Environment<'a> {
    pub image: &'a str,
    pub nodes: &'a [Value],
    pub runs_hooks: bool,
}

/// Whether this is the DaemonSet that removes a stand-in CNI's configuration. It is no part of the model.
pub(super) fn is_keeper(name: &str) -> bool {
    name.ends_with(KEEPER_SUFFIX)
}

/// Fails unless every revision of the release is a stand-in.
pub(super) fn check_replaceable(history: &[Record]) -> Result<(), JobError> {
    let Some(real) = history.iter().rfind(|record| !record.is_stand_in()) else {
        return Ok(());
    };
    let cause = format!(
        "release {} is of the real chart {} {}, which a stand-in never replaces",
        real.release, real.chart, real.version
    );
    Err(unknown(
        cause,
        "leave out --stand-in, or use a cluster without that release",
    ))
}

/// Writes the chart below `folder`, and returns its path.
pub(super) fn write(
    model: &RenderedModel,
    environment: &Environment<'_>,
    folder: &Path,
) -> Result<PathBuf, JobError> {
    if semver::Version::parse(&model.version).is_none() {
        let cause = format!(
            "the version that `{}` of chart {} resolves to is not known",
            model.version, model.name
        );
        return Err(unknown(cause, "list the chart's `versions` under `charts`"));
    }
    let chart_yaml = json!({
        "apiVersion": "v2",
        "name": model.name,
        "version": model.version,
        "annotations": {STAND_IN_MARK: "true"},
    });
    let objects: String = objects(model, environment)
        .iter()
        .map(|object| format!("---\n{}\n", json_as_yaml(object)))
        .collect();
    // The objects are included as a file, so that the user's labels cannot be taken for template actions.
    let template = r#"{{ .Files.Get "objects" }}"#.to_owned();
    let chart = folder.join("chart");
    std::fs::create_dir_all(chart.join("templates")).map_err(unwritable)?;
    for (name, text) in [
        ("Chart.yaml", json_as_yaml(&chart_yaml)),
        ("objects", objects),
        ("templates/objects.yaml", template),
    ] {
        std::fs::write(chart.join(name), text).map_err(unwritable)?;
    }
    Ok(chart)
}

fn objects(model: &RenderedModel, environment: &Environment<'_>) -> Vec<Value> {
    let mut objects: Vec<Value> = model
        .workloads
        .iter()
        .map(|workload| with_runnable_containers(workload, model, environment))
        .collect();
    objects.extend(
        model
            .workloads
            .iter()
            .filter(|workload| is_cni(workload))
            .map(|agent| keeper(agent, environment)),
    );
    if model.fails_to_apply {
        objects.push(invalid_object(model, environment));
    }
    objects
}

/// A ConfigMap with a key that an API server refuses. As a hook, it fails the revision before any pod has changed.
fn invalid_object(model: &RenderedModel, environment: &Environment<'_>) -> Value {
    let key = format!("version {} of the chart fails to apply", model.version);
    let mut object = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "fails-to-apply"},
        "data": {key: ""},
    });
    if environment.runs_hooks {
        object["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-install,pre-upgrade"});
    }
    object
}

/// The model's workload with containers that run.
fn with_runnable_containers(
    workload: &Manifest,
    model: &RenderedModel,
    environment: &Environment<'_>,
) -> Value {
    let mut body = workload.body().clone();
    let template = &mut body["spec"]["template"];
    template["metadata"]["annotations"][STAND_IN_MARK] =
        format!("{}:{}", model.name, model.version).into();
    let ready_after = template["metadata"]["annotations"][READY_AFTER]
        .as_str()
        .map(str::to_owned);
    let pod = &mut template["spec"];
    if pod["initContainers"].is_array() {
        let init_container = |init: &Value| {
            container(
                init["name"].as_str().unwrap_or_default(),
                environment.image,
                "true",
            )
        };
        pod["initContainers"] = items(&pod["initContainers"]).map(init_container).collect();
    }
    let mut main = container("main", environment.image, IDLE_SCRIPT);
    if is_cni(workload) {
        main = cni_container("agent", workload, environment);
        pod["volumes"] = cni_volumes();
    }
    match ready_after.as_deref().map(str::parse::<Duration>) {
        Some(Ok(delay)) => {
            main["startupProbe"] = exec_probe("true", delay.as_millis() / 1000);
            main["startupProbe"]["periodSeconds"] = 1.into();
        }
        Some(Err(_never)) => main["readinessProbe"] = exec_probe("false", 0),
        None => {}
    }
    pod["containers"] = json!([main]);
    // A pod that needs no pod network runs on nodes that are not Ready, and a simulated cluster has no other taint.
    pod["tolerations"] = if pod["hostNetwork"] == true {
        json!([{"operator": "Exists"}])
    } else {
        json!([{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}])
    };
    body
}

fn exec_probe(command: &str, delay_seconds: u64) -> Value {
    json!({
        "exec": {"command": [command]},
        "initialDelaySeconds": delay_seconds,
        "timeoutSeconds": 10,
    })
}

/// A container that the strictest Pod Security level admits.
pub(super) fn container(name: &str, image: &str, script: &str) -> Value {
    json!({
        "name": name,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", script],
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": 65534,
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    })
}

/// The DaemonSet that removes the CNI's configuration on an uninstall. An agent cannot tell that from an upgrade, but
/// the keeper's pods are the same in every version, so they end only with the release.
fn keeper(agent: &Manifest, environment: &Environment<'_>) -> Value {
    let name = format!("{}{KEEPER_SUFFIX}", agent.key().name);
    let labels = json!({"fleet-twin.io/keeper-of": agent.key().name});
    let pod = json!({
        "hostNetwork": true,
        "tolerations": [{"operator": "Exists"}],
        "terminationGracePeriodSeconds": 10,
        "containers": [cni_container("keeper", agent, environment)],
        "volumes": cni_volumes(),
    });
    json!({
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": agent.key().namespace},
        "spec": {
            "selector": {"matchLabels": labels},
            "updateStrategy": {"type": "OnDelete"},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    })
}

fn cni_container(role: &str, agent: &Manifest, environment: &Environment<'_>) -> Value {
    let node_line = |node: &Value| {
        let address =
            items(&node["status"]["addresses"]).find(|address| address["type"] == "InternalIP")?;
        Some(format!(
            "{} {} {}\n",
            metadata(node, "name"),
            node["spec"]["podCIDR"].as_str()?,
            address["address"].as_str()?
        ))
    };
    // Kubernetes expands `$(NAME)` and `$$` in a command, so each `$` is escaped.
    let mut container = container("main", environment.image, &CNI_SCRIPT.replace('$', "$$"));
    container["env"] = json!([
        {"name": "ROLE", "value": role},
        {"name": "NAME", "value": agent.key().name},
        {"name": "NODES", "value": environment.nodes.iter().filter_map(node_line).collect::<String>()},
        {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
    ]);
    container["volumeMounts"] = json!([
        {"name": "config", "mountPath": "/config"},
        {"name": "plugins", "mountPath": "/plugins", "readOnly": true},
    ]);
    container["securityContext"] = json!({"runAsUser": 0, "capabilities": {"add": ["NET_ADMIN"]}});
    container
}

fn cni_volumes() -> Value {
    let volume =
        |name, path| json!({"name": name, "hostPath": {"path": path, "type": "DirectoryOrCreate"}});
    json!([
        volume("config", "/etc/cni/net.d"),
        volume("plugins", "/opt/cni/bin")
    ])
}
