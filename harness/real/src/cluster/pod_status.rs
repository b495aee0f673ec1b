//! The STATUS column of `kubectl get pods`, after `printPod` in Kubernetes 1.34's
//! `pkg/printers/internalversion/printers.go`.

use fleet_twin_model::api::items;
use fleet_twin_model::pod::PodStatus;
use serde_json::Value;

/// What kubectl prints for a pod.
pub fn pod_status(pod: &Value) -> PodStatus {
    let status = &pod["status"];
    let phase = text(&status["phase"]).unwrap_or("Pending");
    let mut reason = text(&status["reason"]).unwrap_or(phase).to_owned();
    if items(&status["conditions"])
        .any(|c| c["type"] == "PodScheduled" && c["reason"] == "SchedulingGated")
    {
        reason = "SchedulingGated".into();
    }
    let initializing = init_reason(pod);
    let looks_at_containers = initializing.is_none() || holds(pod, "Initialized");
    reason = initializing.unwrap_or(reason);
    if looks_at_containers {
        reason = containers_reason(pod, reason);
    }
    if !pod["metadata"]["deletionTimestamp"].is_null() {
        if status["reason"] == "NodeLost" {
            reason = "Unknown".into();
        } else if !has_ended(pod) {
            reason = "Terminating".into();
        }
    }
    reason
        .parse()
        .or_else(|_| "Unknown".parse())
        .expect("`Unknown` is a status")
}

/// Whether a pod's or a node's condition is true.
pub(super) fn holds(object: &Value, condition: &str) -> bool {
    items(&object["status"]["conditions"]).any(|c| c["type"] == condition && c["status"] == "True")
}

/// Whether all of a pod's containers have stopped for good.
pub(super) fn has_ended(pod: &Value) -> bool {
    matches!(
        pod["status"]["phase"].as_str(),
        Some("Succeeded" | "Failed")
    )
}

/// None once every init container has succeeded or, if it is a sidecar, started.
fn init_reason(pod: &Value) -> Option<String> {
    let specs = &pod["spec"]["initContainers"];
    items(&pod["status"]["initContainerStatuses"])
        .enumerate()
        .find_map(|(index, container)| {
            let (ended, waiting) = (
                &container["state"]["terminated"],
                &container["state"]["waiting"],
            );
            let is_sidecar = items(specs)
                .any(|spec| spec["name"] == container["name"] && spec["restartPolicy"] == "Always");
            if ended["exitCode"] == 0 || (is_sidecar && container["started"] == true) {
                return None;
            }
            Some(match text(&waiting["reason"]) {
                _ if ended.is_object() => format!("Init:{}", end_reason(ended)),
                Some(reason) if reason != "PodInitializing" => format!("Init:{reason}"),
                _ => format!("Init:{index}/{}", items(specs).count()),
            })
        })
}

fn containers_reason(pod: &Value, otherwise: String) -> String {
    let containers = || items(&pod["status"]["containerStatuses"]);
    let reason = containers().find_map(|container| {
        let (ended, waiting) = (
            &container["state"]["terminated"],
            &container["state"]["waiting"],
        );
        text(&waiting["reason"])
            .map(str::to_owned)
            .or_else(|| ended.is_object().then(|| end_reason(ended)))
    });
    let reason = reason.unwrap_or(otherwise);
    if reason != "Completed" {
        return reason;
    }
    let runs = containers().any(|c| c["ready"] == true && c["state"]["running"].is_object());
    match (runs, holds(pod, "Ready")) {
        (true, true) => "Running".into(),
        (true, false) => "NotReady".into(),
        (false, _) => reason,
    }
}

fn end_reason(ended: &Value) -> String {
    match (
        text(&ended["reason"]),
        ended["signal"].as_i64().unwrap_or(0),
    ) {
        (Some(reason), _) => reason.to_owned(),
        (None, 0) => format!("ExitCode:{}", ended["exitCode"].as_i64().unwrap_or(0)),
        (None, signal) => format!("Signal:{signal}"),
    }
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
