//! Rafay's documents (clusters, add-ons, blueprints and repositories), and the controller that acts on them.
//!
//! `rctl` reads more than Kubernetes objects: a document may lack `apiVersion`, name files beside it, and
//! share its name with its other versions. Each is turned into an object that the management cluster can
//! store: its project is its namespace, and a version is named `NAME.VERSION`. Clusters keep their spec
//! as written, so that steps can patch it.

mod addon;
mod artifact;
mod blueprint;
mod cluster;
mod controller;
mod field;

use std::sync::Arc;

use fleet_twin_files::Files;
use fleet_twin_model::api::{Hidden, Manifest, ObjectKey, items, text};
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_yaml::Origin;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::addon::{Addon, Chart, Cni, Content};
use self::blueprint::{Blueprint, Member};
use self::cluster::{Cluster, NodeGroups};
use self::controller::RafayController;
use self::field::Field;
use crate::controller::Controller;
use crate::{FrontEnd, Lookup};

pub(super) const GROUP: &str = "infra.k8smgmt.io";
const CLUSTER_CONFIG_GROUP: &str = "rafay.io";
const DEFAULT_PROJECT: &str = "defaultproject";

/// The kinds under which Rafay's documents are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Addon,
    Blueprint,
    Cluster,
    ClusterConfig,
    Repository,
}

/// One version of an add-on or a blueprint.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Version {
    pub name: Name,
    pub version: Name,
}

/// The `versionState` of an add-on or a blueprint.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum VersionState {
    /// The version can still be edited.
    Draft,
    Active,
    /// No further cluster can take the version.
    Disabled,
}

impl Kind {
    fn named(kind: &str) -> Option<Self> {
        Some(match kind {
            "Addon" | "AddonVersion" => Self::Addon,
            "Blueprint" | "BlueprintVersion" => Self::Blueprint,
            "Cluster" => Self::Cluster,
            "ClusterConfig" => Self::ClusterConfig,
            "Repository" => Self::Repository,
            _ => return None,
        })
    }

    /// The kind of a stored object, if it is one of Rafay's.
    pub fn of(key: &ObjectKey) -> Option<Self> {
        match &*key.group {
            GROUP | CLUSTER_CONFIG_GROUP => Self::named(&key.kind),
            _ => None,
        }
    }

    /// The kind of a document in a file, if it is one of Rafay's.
    pub fn of_document(document: &Value) -> Option<Self> {
        let is_rafay = match document["apiVersion"]
            .as_str()
            .and_then(|api| api.split('/').next())
        {
            Some(group) => {
                matches!(
                    group,
                    GROUP | CLUSTER_CONFIG_GROUP | "config.rafay.dev" | "integrations.k8smgmt.io"
                )
            }
            None => {
                document["metadata"]["project"].is_string() || document["spec"]["type"] == "eks"
            }
        };
        if !is_rafay {
            return None;
        }
        Self::named(document["kind"].as_str()?)
    }
}

impl Version {
    /// The version that a reference without one means.
    pub const LATEST: &str = "latest";

    /// The name of its stored object.
    pub fn object_name(&self) -> String {
        format!("{}.{}", slug(&self.name), slug(&self.version))
    }

    fn referred_to(name: &Field<'_>, version: &Field<'_>) -> Result<Option<Self>, Diagnostic> {
        let version = version.text()?.unwrap_or_else(|| Self::LATEST.into());
        Ok(name.text()?.map(|name| Self { name, version }))
    }

    /// The version that a document defines, or `None` if the document only reserves a name. In an AddonVersion or a
    /// BlueprintVersion, the field `parent` of the spec holds the name, and `metadata.name` holds the version.
    fn defined_by(document: &Field<'_>, parent: &str) -> Result<Option<Self>, Diagnostic> {
        let own_name = document.key("metadata").key("name").required()?;
        let spec = document.key("spec");
        if let Some(name) = spec.key(parent).text()? {
            return Ok(Some(Self {
                name,
                version: own_name,
            }));
        }
        let fields = spec.value.as_object();
        if fields.is_none_or(|fields| fields.keys().all(|key| key == "sharing")) {
            return Ok(None);
        }
        Ok(Some(Self {
            name: own_name,
            version: spec.key("version").required()?,
        }))
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

impl VersionState {
    fn read(spec: &Field<'_>) -> Result<Self, Diagnostic> {
        let field = spec.key("versionState");
        match field.text()?.as_deref() {
            None | Some("active") => Ok(Self::Active),
            Some("draft") => Ok(Self::Draft),
            Some("disable" | "disabled") => Ok(Self::Disabled),
            Some(other) => Err(field
                .problem("is not a state")
                .suggest(other, ["draft", "active", "disable"])),
        }
    }
}

/// The front end for Rafay's documents.
pub(super) struct Rafay;

impl FrontEnd for Rafay {
    fn recognizes(&self, document: &Value) -> bool {
        Kind::of_document(document).is_some()
    }

    fn is_mentioned_in(&self, text: &str) -> bool {
        let signs = [
            GROUP,
            "rafay.io/v1alpha5",
            "kind: AddonVersion",
            "kind: BlueprintVersion",
            "cniprovider:",
        ];
        signs.iter().any(|sign| text.contains(sign))
    }

    fn read(
        &self,
        document: &Value,
        origin: &Origin,
        files: &dyn Files,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Option<Arc<Manifest>>, Diagnostic> {
        match Kind::of_document(document) {
            Some(kind) => read(kind, document, origin, files, warnings),
            None => Ok(None),
        }
    }

    fn owns(&self, key: &ObjectKey) -> bool {
        Kind::of(key).is_some()
    }

    fn makes_cluster(&self, key: &ObjectKey) -> bool {
        Kind::of(key) == Some(Kind::Cluster)
    }

    fn controller(&self) -> Box<dyn Controller> {
        Box::<RafayController>::default()
    }

    fn columns(&self, object: &Value) -> Option<Vec<(&'static str, String)>> {
        let spec = &object["spec"];
        let state = ("STATE", text(&spec["versionState"]).to_owned());
        match Kind::of_document(object)? {
            Kind::Addon => Some(vec![("CNI", text(&spec["cni"]).to_owned()), state]),
            Kind::Blueprint => {
                let addons: Vec<String> = items(&spec["customAddons"])
                    .map(|addon| format!("{}.{}", text(&addon["name"]), text(&addon["version"])))
                    .collect();
                Some(vec![("ADDONS", addons.join(",")), state])
            }
            Kind::Cluster | Kind::ClusterConfig | Kind::Repository => None,
        }
    }

    fn generates(&self, key: &ObjectKey, profile: &str, cluster: &str, stored: Lookup<'_>) -> bool {
        let (project, name) = cluster.split_once('/').unwrap_or_default();
        // The cluster's object names the version of the add-on that the profile deploys there.
        let assigned_addon = || {
            let (_, profile) = profile.split_once('/')?;
            let object = stored("SveltosCluster", project, name)?;
            object.annotation(&assignment_key(profile)).map(Name::from)
        };
        let blueprint = || {
            let object = stored("Cluster", project, name)?;
            Cluster::read(object.body(), object.origin())
                .ok()?
                .blueprint
        };
        match Kind::of(key) {
            Some(Kind::Cluster) => cluster == key.path(),
            Some(Kind::Addon) => assigned_addon().as_ref() == Some(&key.name),
            Some(Kind::Blueprint) => {
                assigned_addon().is_some()
                    && blueprint().is_some_and(|blueprint| blueprint.object_name() == *key.name)
            }
            Some(Kind::ClusterConfig | Kind::Repository) | None => false,
        }
    }
}

/// The object to store for a document, or `None` if the document defines nothing.
fn read(
    kind: Kind,
    value: &Value,
    origin: &Origin,
    files: &dyn Files,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Option<Arc<Manifest>>, Diagnostic> {
    let document = Field::root(value, origin);
    let metadata = document.key("metadata");
    let project = metadata
        .key("project")
        .text()?
        .unwrap_or_else(|| DEFAULT_PROJECT.into());
    let mut name = metadata.key("name").required()?.to_string();
    let mut hidden = Hidden::default();
    let spec = match kind {
        Kind::Addon => {
            let Some(addon) = Addon::read(&document, files, warnings)? else {
                return Ok(None);
            };
            name = addon.id.object_name();
            hidden = addon.hidden();
            json!(addon)
        }
        Kind::Blueprint => {
            let Some(blueprint) = Blueprint::read(&document)? else {
                return Ok(None);
            };
            name = blueprint.id.object_name();
            json!(blueprint)
        }
        // A Repository's credentials are not stored.
        Kind::Repository => {
            name = slug(&name);
            json!({"endpoint": document.key("spec").key("endpoint").text()?})
        }
        // These two are read only to check them, and are stored as they were written.
        Kind::Cluster => {
            Cluster::read(value, origin)?;
            value["spec"].clone()
        }
        Kind::ClusterConfig => {
            NodeGroups::read(value, origin)?;
            return Manifest::new(value.clone(), origin.clone(), hidden).map(Some);
        }
    };
    let metadata = json!({"name": name, "namespace": slug(&project), "labels": metadata.key("labels").labels()?});
    let body = json!({"apiVersion": format!("{GROUP}/v3"), "kind": format!("{kind:?}"), "metadata": metadata, "spec": spec});
    Manifest::new(body, origin.clone(), hidden).map(Some)
}

/// The key of the label and of the annotation by which a cluster gets an add-on's profile.
pub(super) fn assignment_key(profile: &str) -> String {
    format!("addons.fleet-twin.io/{profile}")
}

/// The text in a form that is valid in a Kubernetes name.
fn slug(text: &str) -> String {
    text.chars()
        .map(|c| {
            if c.is_ascii_alphanumeric() || c == '.' {
                c.to_ascii_lowercase()
            } else {
                '-'
            }
        })
        .collect()
}
