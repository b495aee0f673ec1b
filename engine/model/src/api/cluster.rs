//! Managed clusters as the management cluster lists them, and sets of them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reference::ObjectRef;
use super::{
    Labels, Manifest, ObjectKey, Selector, SveltosClusterOptions, items, kinds, parse_at,
    without_empty,
};
use crate::{Diagnostic, DiagnosticKind, Name};

/// The maximum number of nodes in one cluster, as in Kubernetes.
pub const MAX_NODES: u16 = 5000;

/// How a cluster is registered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClusterType {
    /// A Cluster API Cluster.
    Capi,
    /// A SveltosCluster.
    Sveltos,
}

impl ClusterType {
    /// The objects that a Cluster API Cluster refers to. Each pair is the name under which a template sees the
    /// object, and the field of the Cluster's spec that refers to it.
    pub const CAPI_OBJECTS: [(&str, &str); 2] = [
        ("InfrastructureProvider", "infrastructureRef"),
        ("KubeadmControlPlane", "controlPlaneRef"),
    ];

    /// The type of the cluster that `key` names, if it names one.
    pub fn of(key: &ObjectKey) -> Option<Self> {
        match (&*key.group, &*key.kind) {
            (kinds::LIB_GROUP, "SveltosCluster") => Some(Self::Sveltos),
            (kinds::CAPI_GROUP, "Cluster") => Some(Self::Capi),
            _ => None,
        }
    }

    /// The key of the object that registers a cluster of this type.
    pub fn key(self, namespace: &str, name: &str) -> ObjectKey {
        match self {
            Self::Capi => ObjectKey::new(kinds::CAPI_GROUP, "Cluster", namespace, name),
            Self::Sveltos => ObjectKey::new(kinds::LIB_GROUP, "SveltosCluster", namespace, name),
        }
    }

    /// The word for this type in the names that Sveltos generates.
    pub fn infix(self) -> &'static str {
        match self {
            Self::Capi => "capi",
            Self::Sveltos => "sveltos",
        }
    }
}

/// A SveltosCluster or a Cluster API Cluster.
#[derive(Debug)]
pub struct Cluster {
    pub manifest: Arc<Manifest>,
    pub labels: Arc<Labels>,
    pub ready: bool,
    pub paused: bool,
    pub connected: bool,
    pub pull_mode: bool,
    pub probing: Option<Arc<SveltosClusterOptions>>,
}

impl Cluster {
    pub fn parse(
        manifest: &Arc<Manifest>,
        cluster_type: ClusterType,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let body = manifest.body();
        let status = &body["status"];
        let probing = match cluster_type {
            ClusterType::Sveltos => SveltosClusterOptions::parse(manifest, warnings)?,
            ClusterType::Capi => None,
        };
        // A cluster in Git has no status. It counts as ready, unless it has readiness checks to decide that.
        let has_readiness_checks = probing
            .as_ref()
            .is_some_and(|probing| !probing.readiness.is_empty());
        let has_status = status.as_object().is_some_and(|fields| !fields.is_empty());
        let ready = (!has_readiness_checks && !has_status) || status_is_ready(status, cluster_type);
        Ok(Self {
            manifest: manifest.clone(),
            labels: Arc::new(metadata_map(manifest, "labels")?),
            ready,
            paused: body["spec"]["paused"] == true,
            connected: status["connectionStatus"] != "Down",
            pull_mode: body["spec"]["pullMode"] == true,
            probing,
        })
    }
}

fn status_is_ready(status: &Value, cluster_type: ClusterType) -> bool {
    match cluster_type {
        ClusterType::Sveltos => status["ready"] == true,
        ClusterType::Capi => {
            status["controlPlaneReady"] == true
                || status["initialization"]["controlPlaneInitialized"] == true
                || items(&status["conditions"]).any(|condition| {
                    condition["type"] == "ControlPlaneInitialized" && condition["status"] == "True"
                })
        }
    }
}

/// The labels or the annotations of an object.
pub(super) fn metadata_map(manifest: &Manifest, field: &str) -> Result<Labels, Diagnostic> {
    let value = &manifest.body()["metadata"][field];
    let origin = manifest.origin().key("metadata").key(field);
    parse_at(
        value,
        &origin,
        &format!("metadata.{field}"),
        &mut Vec::new(),
    )
}

/// The `clusterSelector` and `clusterRefs` of a profile or a set. The `matching` module tests clusters against them.
#[derive(Debug, Clone, Default)]
pub struct ClusterSelection {
    pub selector: Selector,
    /// The only namespace that the selector sees; empty for all.
    pub namespace: Name,
    /// The clusters of `clusterRefs`, sorted.
    pub named: Vec<ObjectKey>,
}

impl ClusterSelection {
    pub fn new(selector: &Selector, refs: &[ObjectRef], namespace: &Name) -> Self {
        let mut named = cluster_keys(refs, namespace);
        named.sort();
        Self {
            selector: selector.clone(),
            namespace: namespace.clone(),
            named,
        }
    }
}

fn cluster_keys(refs: &[ObjectRef], owner_namespace: &Name) -> Vec<ObjectKey> {
    refs.iter()
        .map(|entry| cluster_key(&entry.kind, &entry.namespace, &entry.name, owner_namespace))
        .collect()
}

/// The cluster that an entry of `clusterRefs` names. A namespaced owner forces its own namespace onto the entry.
pub(super) fn cluster_key(
    kind: &str,
    namespace: &str,
    name: &str,
    owner_namespace: &str,
) -> ObjectKey {
    let cluster_type = if kind == "SveltosCluster" {
        ClusterType::Sveltos
    } else {
        ClusterType::Capi
    };
    if owner_namespace.is_empty() {
        cluster_type.key(namespace, name)
    } else {
        cluster_type.key(owner_namespace, name)
    }
}

/// A ClusterSet or a Set.
#[derive(Debug)]
pub struct Set {
    pub choice: ClusterSelection,
    pub max_replicas: usize,
    /// The clusters of `clusterRefs`, in the order of the spec.
    pub refs: Vec<ObjectKey>,
    /// The clusters of `status.selectedClusterRefs`.
    pub exported: Vec<ObjectKey>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct SetSpec {
    cluster_selector: Selector,
    cluster_refs: Vec<ObjectRef>,
    max_replicas: usize,
}

impl Set {
    pub fn parse(manifest: &Manifest, warnings: &mut Vec<Diagnostic>) -> Result<Self, Diagnostic> {
        let spec = structured_selector(manifest, warnings)?;
        let spec: SetSpec = parse_at(&spec, &manifest.origin().key("spec"), "spec", warnings)?;
        let namespace = &manifest.key().namespace;
        let exported =
            Vec::deserialize(&manifest.body()["status"]["selectedClusterRefs"]).unwrap_or_default();
        Ok(Self {
            choice: ClusterSelection::new(&spec.cluster_selector, &spec.cluster_refs, namespace),
            max_replicas: spec.max_replicas,
            refs: cluster_keys(&spec.cluster_refs, namespace),
            exported: cluster_keys(&exported, namespace),
        })
    }
}

/// The object's spec, with a `clusterSelector` in the old string form turned into today's.
pub(super) fn structured_selector(
    manifest: &Manifest,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Value, Diagnostic> {
    let mut spec = manifest.body()["spec"].clone();
    convert_string_selector(&mut spec, "clusterSelector", manifest, warnings)?;
    Ok(spec)
}

/// Rewrites the selector in `field` of a spec from the old string form into today's.
pub(super) fn convert_string_selector(
    spec: &mut Value,
    field: &str,
    manifest: &Manifest,
    warnings: &mut Vec<Diagnostic>,
) -> Result<(), Diagnostic> {
    let Some(text) = spec[field].as_str() else {
        return Ok(());
    };
    let origin = manifest.origin().key("spec").key(field);
    let selector: Selector = text
        .parse()
        .map_err(|cause| Diagnostic::at(&origin, cause))?;
    let selector = json!(selector);
    if !manifest.api_version().ends_with("/v1alpha1") {
        let cause = format!("today's Sveltos refuses a {field} that is a string");
        let help = format!("write it as {}", without_empty(selector.clone()));
        warnings.push(
            Diagnostic::at(&origin, cause)
                .about(DiagnosticKind::OtherVersion)
                .help(help),
        );
    }
    spec[field] = selector;
    Ok(())
}
