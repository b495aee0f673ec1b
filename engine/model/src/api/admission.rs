//! What an API server refuses: the mistakes that manifests commonly hold, not the whole schema.

use fleet_twin_yaml::Origin;
use serde_json::Value;

use super::{Manifest, kinds};
use crate::{Diagnostic, DiagnosticKind, Name};

/// Why a write was refused, in the API server's words.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct AdmissionError {
    message: String,
    /// Whether deleting the object and creating it again might get past the refusal.
    pub recreatable: bool,
    defect: Defect,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Defect {
    /// A label, an annotation or an entry of data is no string.
    Unquoted,
    Absent,
    Other,
}

impl AdmissionError {
    /// As a problem with the object at `origin`.
    pub(super) fn at(self, origin: &Origin) -> Diagnostic {
        let problem = Diagnostic::at(origin, self.message)
            .help("an API server refuses this object; correct it");
        match self.defect {
            Defect::Unquoted => problem.help("put the value in quotes"),
            Defect::Absent => problem.about(DiagnosticKind::RequiredField),
            Defect::Other => problem,
        }
    }
}

/// Fields that cannot change once an object of the kind exists.
const IMMUTABLE: &[(&str, &[&str])] = &[
    ("Deployment", &["/spec/selector"]),
    ("DaemonSet", &["/spec/selector"]),
    (
        "StatefulSet",
        &[
            "/spec/selector",
            "/spec/serviceName",
            "/spec/volumeClaimTemplates",
        ],
    ),
    ("Job", &["/spec/template"]),
    ("RoleBinding", &["/roleRef"]),
    ("ClusterRoleBinding", &["/roleRef"]),
    (
        "StorageClass",
        &["/provisioner", "/parameters", "/reclaimPolicy"],
    ),
    (
        "PersistentVolumeClaim",
        &["/spec/storageClassName", "/spec/accessModes"],
    ),
];

/// What can be told of an object whatever it replaces.
pub(super) struct Validation {
    /// Whether its API group serves its kind; none unless the group is Kubernetes's own.
    served: Option<bool>,
    invalid_field: Option<(Defect, Name)>,
}

impl Validation {
    pub fn of(manifest: &Manifest) -> Self {
        let served = kinds::is_built_in(&manifest.key().group, &manifest.key().kind);
        Self {
            served,
            invalid_field: invalid_field(manifest),
        }
    }
}

pub(super) fn admit(new: &Manifest, old: Option<&Manifest>) -> Result<(), AdmissionError> {
    let (
        key,
        Validation {
            served,
            invalid_field,
        },
    ) = (new.key(), new.validation());
    if *served == Some(false) {
        let message = format!(
            "no matches for kind \"{}\" in version \"{}\"",
            key.kind,
            new.api_version()
        );
        return Err(AdmissionError {
            message,
            recreatable: false,
            defect: Defect::Other,
        });
    }
    let changed = old
        .filter(|_| served.is_some())
        .and_then(|old| changed_immutable_field(old, new));
    let changed = changed.or_else(|| changed_trigger_mode(old?, new));
    match invalid_field
        .clone()
        .or(changed.map(|field| (Defect::Other, field.into())))
    {
        Some((defect, field)) => Err(AdmissionError {
            message: format!("{} \"{}\" is invalid: {field}", key.kind, key.name),
            recreatable: old.is_some(),
            defect,
        }),
        None => Ok(()),
    }
}

fn invalid_field(manifest: &Manifest) -> Option<(Defect, Name)> {
    let (key, body) = (manifest.key(), manifest.body());
    let mut text_maps = vec!["/metadata/labels", "/metadata/annotations"];
    if key.group.is_empty() && (key.kind == "ConfigMap" || key.kind == "Secret") {
        text_maps.push("/data");
    }
    for pointer in text_maps {
        let field = || dotted(pointer);
        match at(body, pointer) {
            None | Some(Value::Null) => {}
            Some(Value::Object(entries)) => {
                if let Some((name, _)) = entries
                    .iter()
                    .find(|(_, value)| !value.is_string() && !value.is_null())
                {
                    let name = manifest.hidden().shown_key(name);
                    return Some((
                        Defect::Unquoted,
                        format!("{}.{name}: expected a string", field()).into(),
                    ));
                }
            }
            Some(_) => {
                return Some((
                    Defect::Other,
                    format!("{}: expected a mapping", field()).into(),
                ));
            }
        }
    }
    let is_label_byte = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    let is_dns_name = key
        .name
        .bytes()
        .all(|byte| is_label_byte(byte) || byte == b'.');
    if key.name.len() > 253 || (!is_dns_name && key.group != kinds::RBAC_GROUP) {
        return Some((
            Defect::Other,
            "metadata.name: must be a lowercase RFC 1123 subdomain of at most 253 characters"
                .into(),
        ));
    }
    if key.namespace.len() > 63 || !key.namespace.bytes().all(is_label_byte) {
        return Some((
            Defect::Other,
            "metadata.namespace: must be a lowercase RFC 1123 label of at most 63 characters"
                .into(),
        ));
    }
    (key.group == "apps" && kinds::is_workload(&key.kind))
        .then(|| invalid_workload(&body["spec"]))
        .flatten()
}

fn invalid_workload(spec: &Value) -> Option<(Defect, Name)> {
    let labels = &spec["template"]["metadata"]["labels"];
    let mut selected = spec["selector"]["matchLabels"]
        .as_object()
        .into_iter()
        .flatten();
    let (defect, problem) = if !spec["replicas"].is_null() && spec["replicas"].as_u64().is_none() {
        (
            Defect::Other,
            "spec.replicas: must be a number greater than or equal to 0",
        )
    } else if spec["selector"].is_null() {
        (Defect::Absent, "spec.selector: Required value")
    } else if selected.any(|(key, value)| labels[key] != *value) {
        (
            Defect::Other,
            "spec.template.metadata.labels: `selector` does not match template `labels`",
        )
    } else if spec["template"]["spec"]["containers"]
        .as_array()
        .is_none_or(Vec::is_empty)
    {
        (
            Defect::Absent,
            "spec.template.spec.containers: Required value",
        )
    } else {
        return None;
    };
    Some((defect, problem.into()))
}

fn changed_immutable_field(old: &Manifest, new: &Manifest) -> Option<String> {
    let frozen: &[&str] = if old.body()["immutable"] == true {
        &["/data", "/immutable"]
    } else {
        &[]
    };
    let fixed = IMMUTABLE
        .iter()
        .filter(|(kind, _)| new.key().kind == *kind)
        .flat_map(|(_, fields)| *fields);
    let changed = fixed
        .chain(frozen)
        .find(|field| at(old.body(), field) != at(new.body(), field))?;
    Some(format!("{}: field is immutable", dotted(changed)))
}

/// As `Value::pointer`, which allocates for escapes that these pointers do not have.
fn at<'a>(body: &'a Value, pointer: &str) -> Option<&'a Value> {
    pointer[1..]
        .split('/')
        .try_fold(body, |value, key| value.get(key))
}

fn changed_trigger_mode(old: &Manifest, new: &Manifest) -> Option<String> {
    let is_set = |trigger: &Manifest| trigger.body()["spec"]["oneForEvent"] == true;
    (new.key().kind == "EventTrigger" && is_set(old) != is_set(new))
        .then(|| "spec.oneForEvent: Value is immutable".into())
}

fn dotted(pointer: &str) -> String {
    pointer[1..].replace('/', ".")
}
