//! Checks that an update leaves alone the fields that cannot change.

use fleet_twin_model::api::Manifest;

use super::fields::{Defect, InvalidField, field, invalid};

fn immutable_fields(kind: &str) -> &'static [&'static str] {
    match kind {
        "Deployment" | "DaemonSet" => &["spec.selector"],
        "StatefulSet" => &[
            "spec.selector",
            "spec.serviceName",
            "spec.volumeClaimTemplates",
        ],
        "Job" => &["spec.template"],
        "RoleBinding" | "ClusterRoleBinding" => &["roleRef"],
        "StorageClass" => &["provisioner", "parameters", "reclaimPolicy"],
        "PersistentVolumeClaim" => &["spec.storageClassName", "spec.accessModes"],
        _ => &[],
    }
}

pub(super) fn check_built_in(old: &Manifest, new: &Manifest) -> Result<(), InvalidField> {
    check_unchanged(old, new, immutable_fields(&new.key().kind))?;
    if old.body()["immutable"] == true {
        check_unchanged(old, new, &["data", "immutable"])?;
    }
    Ok(())
}

/// Of the validation rules in CRDs, only that of an EventTrigger is known.
pub(super) fn check_custom(old: &Manifest, new: &Manifest) -> Result<(), InvalidField> {
    let is_one_for_event = |trigger: &Manifest| trigger.body()["spec"]["oneForEvent"] == true;
    if new.key().kind == "EventTrigger" && is_one_for_event(old) != is_one_for_event(new) {
        return invalid(Defect::Other, "spec.oneForEvent: Value is immutable");
    }
    Ok(())
}

fn check_unchanged(old: &Manifest, new: &Manifest, paths: &[&str]) -> Result<(), InvalidField> {
    for path in paths {
        if field(old, path) != field(new, path) {
            return invalid(Defect::Other, format!("{path}: field is immutable"));
        }
    }
    Ok(())
}
