//! EventTrigger: a template for the profiles that Sveltos generates from events.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::api::cluster::convert_string_selector;
use crate::api::reference::ObjectRef;
use crate::api::{ClusterSelection, Manifest, ObjectKey, Profile, Selector, parse_at};
use crate::{Diagnostic, Name, SveltosVersion};

/// The fields of an EventTrigger that reach its profiles. `patchesFrom` is not among them, in Sveltos either.
pub const TRIGGER_PROFILE_FIELDS: [&str; 19] = [
    "continueOnConflict",
    "dependsOn",
    "driftExclusions",
    "extraAnnotations",
    "extraLabels",
    "helmCharts",
    "kustomizationRefs",
    "maxUpdate",
    "patches",
    "policyRefs",
    "postDeleteChecks",
    "preDeleteChecks",
    "preDeployChecks",
    "reloader",
    "stopMatchingBehavior",
    "syncMode",
    "templateResourceRefs",
    "tier",
    "validateHealths",
];

#[derive(Debug)]
pub struct EventTrigger {
    pub manifest: Arc<Manifest>,
    pub choice: ClusterSelection,
    pub spec: Spec,
    /// The spec of the generated profiles, before templates are rendered and a destination is added.
    pub profile: Value,
    deploys_locally: bool,
}

/// The fields of an EventTrigger's spec that do not reach its profiles.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    source_cluster_selector: Selector,
    pub cluster_set_refs: Vec<Name>,
    pub event_source_name: Name,
    pub one_for_event: bool,
    pub destination_cluster_selector: Selector,
    pub destination_cluster: Option<ObjectRef>,
    pub profile_name_format: Name,
    pub config_map_generator: Vec<Generator>,
    pub secret_generator: Vec<Generator>,
    pub cloud_event_action: Name,
    patches_from: Vec<Value>,
}

/// An entry of `configMapGenerator` or `secretGenerator`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Generator {
    pub name: Name,
    pub name_format: Name,
    #[serde(default)]
    pub namespace: Name,
    #[serde(default)]
    pub optional: bool,
}

impl EventTrigger {
    pub fn parse(
        manifest: &Arc<Manifest>,
        version: SveltosVersion,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let mut raw = manifest.body()["spec"].clone();
        let origin = manifest.origin().key("spec");
        for field in ["sourceClusterSelector", "destinationClusterSelector"] {
            convert_string_selector(&mut raw, field, manifest, warnings)?;
        }
        let profile = take_profile_fields(&mut raw);
        let spec: Spec = parse_at(&raw, &origin, "spec", warnings)?;
        if spec.event_source_name.is_empty() {
            return Err(
                Diagnostic::at(&origin, "spec: missing field `eventSourceName`")
                    .reword_serde_error(),
            );
        }
        let as_profile = manifest.edited(|body| body["spec"] = profile.clone())?;
        let parsed = Profile::parse(&as_profile, version, warnings)?;
        if !spec.patches_from.is_empty() {
            let cause = "Sveltos does not pass an EventTrigger's patchesFrom on to its profiles";
            warnings.push(Diagnostic::at(&origin.key("patchesFrom"), cause).help("use `patches`"));
        }
        let choice = ClusterSelection::new(&spec.source_cluster_selector, &[], &Name::default());
        Ok(Self {
            manifest: manifest.clone(),
            choice,
            spec,
            profile,
            deploys_locally: parsed.spec.deploys_locally(),
        })
    }

    pub fn key(&self) -> &Arc<ObjectKey> {
        self.manifest.key()
    }

    /// Whether the generated profiles can change a cluster other than the one in which the event happens.
    pub fn deploys_to_other_clusters(&self) -> bool {
        !self.spec.destination_cluster_selector.is_empty()
            || self.spec.destination_cluster.is_some()
            || self.deploys_locally
    }
}

/// Moves the [`TRIGGER_PROFILE_FIELDS`] out of a trigger's spec, into a spec of their own.
fn take_profile_fields(spec: &mut Value) -> Value {
    let mut profile = Map::new();
    if let Some(fields) = spec.as_object_mut() {
        for field in TRIGGER_PROFILE_FIELDS {
            profile.extend(fields.remove_entry(field));
        }
    }
    Value::Object(profile)
}
