//! A management cluster as one file, which the other commands load. Only lists are read.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;

use fleet_twin_input::load::SNAPSHOT_VERSION;
use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::keys::TEMPLATE;
use fleet_twin_model::api::{ClusterType, MASK, kinds};
use fleet_twin_run::observed::Setback;
use fleet_twin_yaml::Source;
use serde_json::{Map, Value, json};

use super::references::References;
use super::summary::profile_of;
use super::{Management, is_cluster, path, text, tidy};
use crate::cluster::{Kind, Scope, metadata};

/// What users write, beside clusters and profiles. Sveltos's reports and bundles are left out: they can hold
/// copies of Secrets.
const DECLARED: [(&str, &str); 10] = [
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
/// They bound what the add-on controller may read and write.
const ROLES: [&str; 2] = ["addon-controller-role", "addon-controller-role-extra"];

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
    /// By kind, namespace and name.
    objects: BTreeMap<(Kind, String), Value>,
    shows_secrets: bool,
    warnings: Vec<Diagnostic>,
}

impl Snapshot {
    /// Reads the cluster.
    pub fn take(management: &Management, options: &SnapshotOptions) -> Result<Self, Setback> {
        let mut snapshot = Self {
            objects: BTreeMap::new(),
            shows_secrets: options.show_secrets,
            warnings: Vec::new(),
        };
        // Summaries come first, so that the profile of a new one is not missed.
        let mut whole: Vec<Kind> = management.kinds.iter().rev().cloned().collect();
        for (group, kind) in DECLARED {
            whole.extend(management.kind(group, kind)?);
        }
        for given in &options.whole_kinds {
            let (kind, group) = given.split_once('.').unwrap_or((given, ""));
            let place = if group.is_empty() {
                "the core API group"
            } else {
                group
            };
            let unserved = Diagnostic::new(format!("the cluster has no kind {kind} in {place}"))
                .help("give the kind with its group, as in Deployment.apps or ClassifierReport.lib.projectsveltos.io");
            whole.push(
                management
                    .kind(group, kind)?
                    .ok_or(Setback::Input(unserved))?,
            );
        }
        whole
            .iter()
            .try_for_each(|kind| snapshot.add(management, kind, "", |_| true))?;
        snapshot.drop_orphans();
        let mut references = References::default();
        let of_sveltos = snapshot
            .objects
            .iter()
            .filter(|((kind, _), _)| kind.group().ends_with("projectsveltos.io"));
        of_sveltos.for_each(|(_, object)| references.add(&object["spec"]));
        snapshot.add_named(management, &references, &whole)?;
        snapshot.add_named(management, &snapshot.provider_objects(), &whole)?;
        let roles = Kind::built_in("rbac.authorization.k8s.io/v1", "ClusterRole");
        for name in ROLES {
            snapshot.add(management, &roles, &format!("metadata.name={name}"), |_| {
                true
            })?;
        }
        Ok(snapshot)
    }

    /// A `List` in JSON, an object a line. Unlike a stream of documents, it cannot be cut short unnoticed.
    pub fn text(&self) -> String {
        let about = json!({"version": SNAPSHOT_VERSION, "secretData": self.shows_secrets});
        let items: Vec<String> = self
            .objects
            .values()
            .map(|object| format!("\n{}", as_yaml_too(object)))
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
        file.persist(path)
            .map(drop)
            .map_err(|refusal| refusal.error)
    }

    /// A warning, if `text` is more than one file may hold.
    pub fn too_large(text: &str) -> Option<Diagnostic> {
        let refusal = fleet_twin_yaml::read(&Source::file("the snapshot", text)).err()?;
        let problem = Diagnostic::new(format!(
            "the snapshot will not load: it is {}",
            refusal.cause
        ));
        Some(problem.help("split its items among several files in one folder"))
    }

    /// How many objects of each kind it holds.
    pub fn census(&self) -> String {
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

    /// What was left out, or will not load.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    fn add(
        &mut self,
        management: &Management,
        kind: &Kind,
        fields: &str,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> Result<(), Setback> {
        let scope = Scope {
            fields: fields.into(),
            ..Scope::default()
        };
        let listed = management
            .runtime
            .block_on(management.cluster.list(kind, &scope));
        for mut object in listed
            .map_err(|error| management.failure(&error))?
            .into_iter()
            .filter(is_wanted)
        {
            tidy(&mut object);
            // Without a status it would load as a cluster from Git does: as one that works.
            if is_cluster(&object) && object["status"].as_object().is_none_or(Map::is_empty) {
                object["status"] = json!({"ready": false});
            }
            if is_secret(kind) && !self.shows_secrets {
                mask(&mut object);
            }
            self.objects.insert((kind.clone(), path(&object)), object);
        }
        Ok(())
    }

    fn add_named(
        &mut self,
        management: &Management,
        references: &References,
        whole: &[Kind],
    ) -> Result<(), Setback> {
        for (group, kind) in references.kinds() {
            let Some(kind) = management
                .kind(group, kind)?
                .filter(|kind| !whole.contains(kind))
            else {
                continue;
            };
            // Helm's records are large, and nothing refers to them.
            let fields = if is_secret(&kind) {
                "type!=helm.sh/release.v1"
            } else {
                ""
            };
            self.add(management, &kind, fields, |object| {
                references.include(object)
            })?;
        }
        Ok(())
    }

    /// What Cluster API's clusters refer to, as far as a template may read it.
    fn provider_objects(&self) -> References {
        let (clusters, others): (Vec<_>, Vec<_>) =
            self.objects.values().partition(|object| is_cluster(object));
        let mut references = References::default();
        for (word, field) in ClusterType::CAPI_OBJECTS {
            if others.iter().any(|object| mentions(object, word)) {
                clusters
                    .iter()
                    .for_each(|cluster| references.add(&cluster["spec"][field]));
            }
        }
        references
    }

    /// The lists are not read in one instant, so a profile can go between them.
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

fn is_secret(kind: &Kind) -> bool {
    kind.kind == "Secret" && kind.group().is_empty()
}

/// Whether a text in the object may be a template that uses `word`. That of a Secret or a source cannot be read here.
fn mentions(object: &Value, word: &str) -> bool {
    let is_template = !object["metadata"]["annotations"][TEMPLATE].is_null();
    let is_opaque =
        object["kind"] == "Secret" || text(&object["apiVersion"]).starts_with(kinds::FLUX_GROUP);
    (is_template && is_opaque)
        || ["spec", "data"]
            .iter()
            .any(|part| object[part].to_string().contains(word))
}

/// The keys stay, so that what reads the Secret is unknown rather than empty. Of the annotations only Sveltos's
/// own switches do: other tools keep copies of the data there.
fn mask(secret: &mut Value) {
    if let Some(Value::Object(data)) = secret.get_mut("data") {
        data.values_mut().for_each(|value| *value = MASK.into());
    }
    if let Some(Value::Object(annotations)) = secret["metadata"].get_mut("annotations") {
        annotations.retain(|name, value| {
            name.starts_with("projectsveltos.io/") && !text(value).starts_with("sha256:")
        });
    }
}

/// JSON that a YAML reader takes alike: some characters that JSON leaves bare are breaks there, or forbidden.
fn as_yaml_too(object: &Value) -> String {
    let mut line = String::new();
    for character in object.to_string().chars() {
        match character {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                line += &format!("\\u{:04x}", u32::from(character));
            }
            other => line.push(other),
        }
    }
    line
}
