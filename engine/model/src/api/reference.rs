//! The ways in which a profile points at content: references, patches and drift exclusions.

use std::fmt;

use fleet_twin_patch::Target;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Labels, Manifest, ObjectKey, kinds};
use crate::Name;

/// An entry of `policyRefs` or `kustomizationRefs`.
#[derive(Debug, Clone, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ContentRef {
    pub kind: Option<RefKind>,
    pub namespace: Name,
    pub name: Name,
    pub path: Name,
    pub deployment_type: DeploymentType,
    pub tier: i32,
    pub optional: bool,
    pub skip_namespace_creation: bool,
    pub force: bool,
    #[serde(rename = "remoteURL")]
    pub remote_url: Option<RemoteUrl>,
    pub components: Vec<Name>,
    pub target_namespace: Name,
    pub values: Labels,
    pub values_from: Vec<ValueFrom>,
}

impl Default for ContentRef {
    fn default() -> Self {
        Self {
            kind: None,
            namespace: Name::default(),
            name: Name::default(),
            path: Name::default(),
            deployment_type: DeploymentType::Remote,
            tier: 100,
            optional: false,
            skip_namespace_creation: false,
            force: false,
            remote_url: None,
            components: Vec::new(),
            target_namespace: Name::default(),
            values: Labels::new(),
            values_from: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RemoteUrl {
    pub url: Name,
    #[serde(default)]
    pub template: bool,
    interval: Option<Value>,
    secret_ref: Option<Value>,
    #[serde(rename = "insecureSkipTLSVerify")]
    insecure_skip_tls_verify: Option<bool>,
    #[serde(rename = "plainHTTP")]
    plain_http: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RefKind {
    ConfigMap,
    Secret,
    GitRepository,
    #[serde(rename = "OCIRepository")]
    OciRepository,
    Bucket,
}

impl RefKind {
    pub const FLUX: [Self; 3] = [Self::GitRepository, Self::OciRepository, Self::Bucket];

    pub fn name(self) -> &'static str {
        match self {
            Self::ConfigMap => "ConfigMap",
            Self::Secret => "Secret",
            Self::GitRepository => "GitRepository",
            Self::OciRepository => "OCIRepository",
            Self::Bucket => "Bucket",
        }
    }

    pub fn key(self, namespace: &str, name: &str) -> ObjectKey {
        let group = if Self::FLUX.contains(&self) {
            kinds::FLUX_GROUP
        } else {
            ""
        };
        ObjectKey::new(group, self.name(), namespace, name)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum DeploymentType {
    Local,
    Remote,
}

/// An entry of `valuesFrom` or `patchesFrom`.
#[derive(Debug, Clone, Hash, Serialize, Deserialize)]
pub struct ValueFrom {
    pub kind: RefKind,
    #[serde(default)]
    pub namespace: Name,
    pub name: Name,
    #[serde(default)]
    pub optional: bool,
}

/// A Kubernetes object reference, as in `clusterRefs`.
#[derive(Debug, Clone, Default, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ObjectRef {
    pub api_version: Name,
    pub kind: Name,
    pub namespace: Name,
    pub name: Name,
    uid: Name,
    resource_version: Name,
    field_path: Name,
}

impl ObjectRef {
    pub fn group(&self) -> &str {
        self.api_version
            .split_once('/')
            .map_or("", |(group, _)| group)
    }
}

#[derive(Debug, Clone, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TemplateResourceRef {
    pub resource: ObjectRef,
    pub identifier: Name,
    #[serde(default)]
    pub optional: bool,
    #[serde(default)]
    pub ignore_status_changes: bool,
    #[serde(default)]
    pub watch_fields: Vec<Name>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PatchEntry {
    pub patch: Name,
    pub target: Option<Target>,
}

/// Fields that Sveltos sets once and then leaves to others.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DriftExclusion {
    pub paths: Vec<String>,
    pub target: Option<Target>,
}

impl DriftExclusion {
    /// The JSON pointers that `exclusions` list for `object`.
    pub fn paths_for(exclusions: &[Self], object: &Manifest) -> Vec<String> {
        let selects = |target: &Target| target.selects(object.body()).unwrap_or(false);
        let applying = exclusions
            .iter()
            .filter(|exclusion| exclusion.target.as_ref().is_none_or(selects));
        applying
            .flat_map(|exclusion| exclusion.paths.iter().cloned())
            .collect()
    }
}

/// Content that lives outside the management cluster.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SourceRef {
    /// A Flux GitRepository, OCIRepository or Bucket.
    Flux(ObjectKey),
    /// A `remoteURL`.
    Url(Name),
}

impl SourceRef {
    /// The Flux source of this kind, in any spelling of the kind's name.
    pub fn flux(kind: &str, namespace: &str, name: &str) -> Option<Self> {
        let kind = RefKind::FLUX
            .into_iter()
            .find(|flux| flux.name().eq_ignore_ascii_case(kind))?;
        Some(Self::Flux(kind.key(namespace, name)))
    }

    /// The source and the path within it of a URL such as `gitrepository://namespace/name/path`.
    pub fn from_chart_url(url: &str) -> Option<(Self, &str)> {
        let (kind, rest) = url.split_once("://")?;
        let mut parts = rest.splitn(3, '/');
        Some((
            Self::flux(kind, parts.next()?, parts.next()?)?,
            parts.next().unwrap_or_default(),
        ))
    }
}

impl fmt::Display for SourceRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flux(key) => key.fmt(f),
            Self::Url(url) => url.fmt(f),
        }
    }
}
