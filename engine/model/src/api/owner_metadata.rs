//! The labels and annotations by which Sveltos marks the raw objects it deploys.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{DeploymentType, Feature, ObjectKey};
use crate::{Digest, Name};

/// The tier of an object that an older Sveltos deployed without a tier annotation.
const DEFAULT_TIER: i32 = 100;

/// Records which profile deployed an object, from which reference, and for which cluster.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OwnerMetadata {
    pub feature: Feature,
    pub deployment_type: DeploymentType,
    /// The value is `<capi|sveltos>-<namespace>-<cluster>`. It tells apart the Local objects of different clusters.
    pub summary: Name,
    /// Sveltos removes the claim when the owner leaves the cluster under LeavePolicies.
    pub claim: Option<Claim>,
}

/// The annotations that decide conflicts: the owning profile and the reference, each with its tier.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    pub owner_kind: Name,
    pub owner_name: Name,
    pub owner_tier: i32,
    pub reference_kind: Name,
    pub reference_namespace: Name,
    pub reference_name: Name,
    pub reference_tier: i32,
}

impl Claim {
    pub fn same_owner(&self, other: &Self) -> bool {
        self.owner_kind == other.owner_kind && self.owner_name == other.owner_name
    }

    pub fn same_reference(&self, other: &Self) -> bool {
        self.reference_kind == other.reference_kind
            && self.reference_namespace == other.reference_namespace
            && self.reference_name == other.reference_name
    }
}

impl OwnerMetadata {
    /// The name of the owning profile, without a namespace.
    pub fn owner(&self) -> Option<&Name> {
        self.claim.as_ref().map(|claim| &claim.owner_name)
    }

    /// The owning profile as the timeline names it, for an object deployed for `cluster` (`namespace/name`).
    pub fn profile(&self, cluster: &str) -> Option<Name> {
        let claim = self.claim.as_ref()?;
        match cluster.split_once('/') {
            Some((namespace, _)) if claim.owner_kind == "Profile" => {
                Some(format!("{namespace}/{}", claim.owner_name).into())
            }
            _ => Some(claim.owner_name.clone()),
        }
    }

    /// Whether the object was deployed for `cluster` (`namespace/name`).
    pub fn is_for(&self, cluster: &str) -> bool {
        self.summary
            .split_once('-')
            .is_some_and(|(_, rest)| rest == cluster.replace('/', "-"))
    }

    /// Whether the object's content came from this ConfigMap, Secret or source.
    pub fn is_from(&self, reference: &ObjectKey) -> bool {
        self.claim.as_ref().is_some_and(|claim| {
            claim.reference_kind == reference.kind
                && claim.reference_namespace == reference.namespace
                && claim.reference_name == reference.name
        })
    }

    /// The feature that deployed the object.
    pub fn feature(&self) -> Feature {
        self.feature
    }

    /// Reads Sveltos's labels and annotations from a real object's `metadata`, and removes them from it.
    pub fn take_from(metadata: &mut Value) -> Option<Self> {
        let feature = Feature::deserialize(&metadata["labels"]["projectsveltos.io/reason"]).ok()?;
        let text =
            |name: &str| metadata["annotations"][format!("projectsveltos.io/{name}")].as_str();
        let name = |name: &str| text(name).map(Name::from);
        let tier = |name: &str| {
            text(name)
                .and_then(|tier| tier.parse().ok())
                .unwrap_or(DEFAULT_TIER)
        };
        let claim = name("owner-kind")
            .zip(name("owner-name"))
            .map(|(owner_kind, owner_name)| Claim {
                owner_kind,
                owner_name,
                owner_tier: tier("owner-tier"),
                reference_kind: name("reference-kind").unwrap_or_default(),
                reference_namespace: name("reference-namespace").unwrap_or_default(),
                reference_name: name("reference-name").unwrap_or_default(),
                reference_tier: tier("reference-tier"),
            });
        let is_local = text("deploymenttype") == Some("Local");
        let deployment_type = if is_local {
            DeploymentType::Local
        } else {
            DeploymentType::Remote
        };
        // A Service hands its labels, but not its annotations, on to its endpoints.
        let summary = name("clustersummary").or_else(|| claim.as_ref().map(|_| Name::default()))?;
        let owner = Self {
            feature,
            deployment_type,
            summary,
            claim,
        };
        for (field, written) in owner.metadata(Digest::default()).as_object()? {
            metadata[field]
                .as_object_mut()?
                .retain(|key, _| written[key].is_null());
        }
        Some(owner)
    }

    /// The labels and annotations that Sveltos writes on an object whose content has this digest.
    pub(super) fn metadata(&self, content: Digest) -> Value {
        let hash: String = content
            .sha256()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        let mut annotations = vec![
            ("hash", format!("sha256:{hash}")),
            ("deploymenttype", format!("{:?}", self.deployment_type)),
            ("clustersummary", self.summary.to_string()),
        ];
        if let Some(claim) = &self.claim {
            annotations.extend([
                ("owner-kind", claim.owner_kind.to_string()),
                ("owner-name", claim.owner_name.to_string()),
                ("owner-tier", claim.owner_tier.to_string()),
                ("reference-kind", claim.reference_kind.to_string()),
                ("reference-name", claim.reference_name.to_string()),
                ("reference-namespace", claim.reference_namespace.to_string()),
                ("reference-tier", claim.reference_tier.to_string()),
            ]);
        }
        let annotations: Value = annotations
            .into_iter()
            .map(|(name, value)| (format!("projectsveltos.io/{name}"), value))
            .collect();
        json!({"labels": {"projectsveltos.io/reason": self.feature}, "annotations": annotations})
    }
}
