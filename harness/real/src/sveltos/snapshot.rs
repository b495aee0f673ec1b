//! A management cluster as one file, which the other commands load. Only lists are read.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;

use fleet_twin_input::load::SNAPSHOT_VERSION;
use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::keys::TEMPLATE;
use fleet_twin_model::api::{ClusterType, MASK, kinds, text};
use fleet_twin_programs::json_as_yaml;
use fleet_twin_run::RunError;
use fleet_twin_yaml::Source;
use serde_json::{Map, Value, json};

use super::references::References;
use super::summary::profile_of;
use super::{ManagementCluster, is_cluster, remove_volatile_metadata};
use crate::cluster::{Kind, Scope, metadata, object_path};
use crate::helm_records;

/// The kinds that users write, beside clusters and profiles. Sveltos's reports and bundles are left out: they can hold
/// copies of Secrets.
const OTHER_INPUT_KINDS: [(&str, &str); 10] = [
    (kinds::CONFIG_GROUP, "ClusterPromotion"),
    (kinds::LIB_GROUP, "Classifier"),
    (kinds::LIB_GROUP, "ClusterHealthCheck"),
    (kinds::LIB_GROUP, "ClusterSet"),
    (kinds::LIB_GROUP, "EventSource"),
    (kinds::LIB_GROUP, "EventTrigger"),
    (kinds::LIB_GROUP, "HealthCheck"),
    (kinds::LIB_GROUP, "ManagementClusterClassifier"),
    (kinds::LIB_GROUP, "RoleRequest"),
    (kinds::LIB_GROUP, "Set"),
];
/// These ClusterRoles bound what the add-on controller may read and write.
const CONTROLLER_ROLES: [&str; 2] = ["addon-controller-role", "addon-controller-role-extra"];

/// What to export beyond the default.
#[derive(Debug, Clone, Default)]
pub struct SnapshotOptions {
    /// Whether Secrets keep their data.
    pub show_secrets: bool,
    /// Kinds, as `Kind` or `Kind.group`, of which every object is wanted.
    pub whole_kinds: Vec<String>,
}

/// The objects of a management cluster that decide what Sveltos does.
pub struct Snapshot {
    /// The objects, by kind and `namespace/name`.
    objects: BTreeMap<(Kind, String), Value>,
    shows_secrets: bool,
    warnings: Vec<Diagnostic>,
}

impl Snapshot {
    pub fn take(
        management: &ManagementCluster,
        options: &SnapshotOptions,
    ) -> Result<Self, RunError> {
        let mut snapshot = Self {
            objects: BTreeMap::new(),
            shows_secrets: options.show_secrets,
            warnings: Vec::new(),
        };
        let whole_kinds = kinds_to_export_whole(management, options)?;
        for kind in &whole_kinds {
            snapshot.add(kind, management.list(kind, &Scope::default())?);
        }
        snapshot.drop_orphans();
        let mut references = References::default();
        for ((kind, _), object) in &snapshot.objects {
            if kind.group().ends_with("projectsveltos.io") {
                references.add(&object["spec"]);
            }
        }
        snapshot.add_referenced(management, &references, &whole_kinds)?;
        snapshot.add_referenced(management, &snapshot.provider_references(), &whole_kinds)?;
        let roles = Kind::built_in("rbac.authorization.k8s.io/v1", "ClusterRole");
        for name in CONTROLLER_ROLES {
            let scope = Scope {
                fields: format!("metadata.name={name}"),
                ..Scope::default()
            };
            snapshot.add(&roles, management.list(&roles, &scope)?);
        }
        Ok(snapshot)
    }

    /// A `List` in JSON, an object a line. Unlike a stream of documents, it cannot be cut short unnoticed.
    pub fn text(&self) -> String {
        let about = json!({"version": SNAPSHOT_VERSION, "secretData": self.shows_secrets});
        let items: Vec<String> = self
            .objects
            .values()
            .map(|object| format!("\n{}", json_as_yaml(object)))
            .collect();
        format!(
            "{{\"apiVersion\":\"v1\",\"kind\":\"List\",\"snapshot\":{about},\"items\":[{}\n]}}\n",
            items.join(",")
        )
    }

    /// Writes `text` to a file that is its owner's alone, and that replaces an earlier one only once it is whole.
    pub fn save(text: &str, path: &Path) -> io::Result<()> {
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return std::fs::write(path, text);
        }
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(text.as_bytes())?;
        file.persist(path).map(drop).map_err(|error| error.error)
    }

    /// A warning, if `text` is more than one file may hold.
    pub fn size_warning(text: &str) -> Option<Diagnostic> {
        let error = fleet_twin_yaml::read(&Source::file("the snapshot", text)).err()?;
        let problem = Diagnostic::new(format!("the snapshot will not load: it is {}", error.cause));
        Some(problem.help("split its items among several files in one folder"))
    }

    /// How many objects of each kind it holds.
    pub fn count_by_kind(&self) -> String {
        let kinds: Vec<&str> = self
            .objects
            .keys()
            .map(|(kind, _)| kind.kind.as_str())
            .collect();
        let counts: Vec<String> = kinds
            .chunk_by(|a, b| a == b)
            .map(|run| format!("{} {}", run.len(), run[0]))
            .collect();
        if counts.is_empty() {
            "no objects".into()
        } else {
            counts.join(", ")
        }
    }

    /// The warnings about objects that were left out.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    fn add(&mut self, kind: &Kind, objects: Vec<Value>) {
        for mut object in objects {
            remove_volatile_metadata(&mut object);
            // A cluster without a status would load as one from Git does, which is as ready.
            if is_cluster(&object) && object["status"].as_object().is_none_or(Map::is_empty) {
                object["status"] = json!({"ready": false});
            }
            if is_secret(kind) && !self.shows_secrets {
                mask_secret(&mut object);
            }
            self.objects
                .insert((kind.clone(), object_path(&object)), object);
        }
    }

    /// Adds the objects that `references` name, unless their kind is among those that are exported whole.
    fn add_referenced(
        &mut self,
        management: &ManagementCluster,
        references: &References,
        whole_kinds: &[Kind],
    ) -> Result<(), RunError> {
        for (group, kind) in references.kinds() {
            let kind = match management.find_kind(group, kind)? {
                Some(kind) if !whole_kinds.contains(&kind) => kind,
                _ => continue,
            };
            // Helm's records are large, and nothing refers to them.
            let scope = if is_secret(&kind) {
                helm_records::other_secrets()
            } else {
                Scope::default()
            };
            let mut objects = management.list(&kind, &scope)?;
            objects.retain(|object| references.may_refer_to(object));
            self.add(&kind, objects);
        }
        Ok(())
    }

    /// What Cluster API's clusters refer to, as far as a template may read it.
    fn provider_references(&self) -> References {
        let (clusters, others): (Vec<_>, Vec<_>) =
            self.objects.values().partition(|object| is_cluster(object));
        let mut references = References::default();
        for (word, field) in ClusterType::CAPI_OBJECTS {
            if others
                .iter()
                .any(|object| may_use_in_template(object, word))
            {
                for cluster in &clusters {
                    references.add(&cluster["spec"][field]);
                }
            }
        }
        references
    }

    /// Drops the summaries whose profile is missing. The lists are not read in one instant, so a profile can be
    /// deleted between them.
    fn drop_orphans(&mut self) {
        let is_profile =
            |kind: &Kind| kind.group() == kinds::CONFIG_GROUP && kind.kind.ends_with("Profile");
        let profiles: BTreeSet<String> = self
            .objects
            .keys()
            .filter(|(kind, _)| is_profile(kind))
            .map(|(_, name)| name.clone())
            .collect();
        let orphans = self.objects.extract_if(.., |(kind, _), object| {
            kind.kind == "ClusterSummary"
                && !profile_of(object).is_some_and(|profile| profiles.contains(&*profile))
        });
        self.warnings.extend(orphans.map(|(_, summary)| {
            let name = metadata(&summary, "name");
            Diagnostic::new(format!(
                "ClusterSummary {name} is left out, because its profile is gone"
            ))
        }));
    }
}

fn kinds_to_export_whole(
    management: &ManagementCluster,
    options: &SnapshotOptions,
) -> Result<Vec<Kind>, RunError> {
    // Summaries come first, so that the profile of a new one is not missed.
    let mut whole_kinds: Vec<Kind> = management.kinds.iter().rev().cloned().collect();
    for (group, name) in OTHER_INPUT_KINDS {
        whole_kinds.extend(management.find_kind(group, name)?);
    }
    for given in &options.whole_kinds {
        let (name, group) = given.split_once('.').unwrap_or((given, ""));
        let Some(kind) = management.find_kind(group, name)? else {
            let group = if group.is_empty() {
                "the core API group"
            } else {
                group
            };
            let problem = Diagnostic::new(format!("the cluster has no kind {name} in {group}"));
            return Err(RunError::Input(problem.help(
                "give the kind with its group, as in Deployment.apps or ClassifierReport.lib.projectsveltos.io",
            )));
        };
        whole_kinds.push(kind);
    }
    Ok(whole_kinds)
}

fn is_secret(kind: &Kind) -> bool {
    kind.kind == "Secret" && kind.group().is_empty()
}

/// Whether a text in the object may be a template that uses `word`. A Secret's or a source's cannot be read here.
fn may_use_in_template(object: &Value, word: &str) -> bool {
    let is_template = !object["metadata"]["annotations"][TEMPLATE].is_null();
    let is_opaque =
        object["kind"] == "Secret" || text(&object["apiVersion"]).starts_with(kinds::FLUX_GROUP);
    (is_template && is_opaque)
        || ["spec", "data"]
            .iter()
            .any(|part| object[part].to_string().contains(word))
}

/// The keys stay, so that what reads the Secret is unknown rather than empty. Of the annotations only Sveltos's
/// own switches stay, since other tools keep copies of the data there.
fn mask_secret(secret: &mut Value) {
    if let Some(Value::Object(data)) = secret.get_mut("data") {
        for value in data.values_mut() {
            *value = MASK.into();
        }
    }
    if let Some(Value::Object(annotations)) = secret["metadata"].get_mut("annotations") {
        annotations.retain(|name, value| {
            name.starts_with("projectsveltos.io/") && !text(value).starts_with("sha256:")
        });
    }
}
