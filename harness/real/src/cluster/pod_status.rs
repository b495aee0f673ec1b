//! The STATUS column of `kubectl get pods`, after `printPod` in Kubernetes 1.34's
//! `pkg/printers/internalversion/printers.go`.

use fleet_twin_model::api::items;
use fleet_twin_model::pod::PodStatus;
use serde_json::Value;

use super::has_condition;

/// What kubectl prints for a pod.
pub fn pod_status(pod: &Value) -> PodStatus {
    let status = &pod["status"];
    let phase = non_empty_text(&status["phase"]).unwrap_or("Pending");
    let mut reason = non_empty_text(&status["reason"])
        .unwrap_or(phase)
        .to_owned();
    if items(&status["conditions"]).any(|condition| {
        condition["type"] == "PodScheduled" && condition["reason"] == "SchedulingGated"
    }) {
        reason = "SchedulingGated".into();
    }
    let initializing = init_reason(pod);
    let looks_at_containers = initializing.is_none() || has_condition(pod, "Initialized");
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

/// Whether all of a pod's containers have stopped for good.
pub(super) fn has_ended(pod: &Value) -> bool {
    matches!(
        pod["status"]["phase"].as_str(),
        Some("Succeeded" | "Failed")
    )
}

/// The status while the pod initializes. There is none once every init container has succeeded or, if it is a
/// sidecar, started.
fn init_reason(pod: &Value) -> Option<String> {
    let specs = &pod["spec"]["initContainers"];
    for (index, container) in items(&pod["status"]["initContainerStatuses"]).enumerate() {
        let terminated = &container["state"]["terminated"];
        let is_sidecar = items(specs)
            .any(|spec| spec["name"] == container["name"] && spec["restartPolicy"] == "Always");
        if terminated["exitCode"] == 0 || (is_sidecar && container["started"] == true) {
            continue;
        }
        if terminated.is_object() {
            return Some(format!("Init:{}", termination_reason(terminated)));
        }
        return Some(
            match non_empty_text(&container["state"]["waiting"]["reason"]) {
                Some(reason) if reason != "PodInitializing" => format!("Init:{reason}"),
                _ => format!("Init:{index}/{}", items(specs).count()),
            },
        );
    }
    None
}

fn containers_reason(pod: &Value, otherwise: String) -> String {
    let containers = || items(&pod["status"]["containerStatuses"]);
    let reason = containers().find_map(|container| {
        let terminated = &container["state"]["terminated"];
        let waiting = &container["state"]["waiting"];
        non_empty_text(&waiting["reason"])
            .map(str::to_owned)
            .or_else(|| {
                terminated
                    .is_object()
                    .then(|| termination_reason(terminated))
            })
    });
    let reason = reason.unwrap_or(otherwise);
    if reason != "Completed" {
        return reason;
    }
    let has_ready_container = containers()
        .any(|container| container["ready"] == true && container["state"]["running"].is_object());
    match (has_ready_container, has_condition(pod, "Ready")) {
        (true, true) => "Running".into(),
        (true, false) => "NotReady".into(),
        (false, _) => reason,
    }
}

fn termination_reason(terminated: &Value) -> String {
    if let Some(reason) = non_empty_text(&terminated["reason"]) {
        return reason.to_owned();
    }
    match terminated["signal"].as_i64().unwrap_or(0) {
        0 => format!("ExitCode:{}", terminated["exitCode"].as_i64().unwrap_or(0)),
        signal => format!("Signal:{signal}"),
    }
}

fn non_empty_text(value: &Value) -> Option<&str> {
    value
        .as_str()
        .filter(|non_empty_text| !non_empty_text.is_empty())
}
