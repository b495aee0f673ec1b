//! ClusterHealthCheck: the liveness checks to run on the selected clusters, and the notifications to send.

use std::sync::Arc;

use fleet_twin_yaml::Origin;
use serde::{Deserialize, Serialize};

use super::SourceKind;
use crate::api::cluster::structured_selector;
use crate::api::reference::ObjectRef;
use crate::api::{ClusterSelection, Manifest, ObjectKey, Selector, kinds, parse_at};
use crate::{Diagnostic, DiagnosticKind, Digest, Name};

#[derive(Debug)]
pub struct ClusterHealthCheck {
    pub manifest: Arc<Manifest>,
    /// The digest of the spec.
    pub digest: Digest,
    pub choice: ClusterSelection,
    pub liveness: Vec<Liveness>,
    pub recipients: Vec<Recipient>,
}

/// An entry of `livenessChecks`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Liveness {
    pub name: Name,
    #[serde(rename = "type")]
    pub kind: LivenessKind,
    pub liveness_source_ref: Option<ObjectRef>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum LivenessKind {
    Addons,
    HealthCheck,
}

/// An entry of `notifications`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recipient {
    pub name: Name,
    #[serde(rename = "type")]
    pub channel: Channel,
    notification_ref: Option<ObjectRef>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    #[serde(default)]
    cluster_selector: Selector,
    liveness_checks: Vec<Liveness>,
    notifications: Vec<Recipient>,
}

impl ClusterHealthCheck {
    pub fn parse(
        manifest: &Arc<Manifest>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let origin = manifest.origin().key("spec");
        let spec: Spec = parse_at(
            &structured_selector(manifest, warnings)?,
            &origin,
            "spec",
            warnings,
        )?;
        for (index, check) in spec.liveness_checks.iter().enumerate() {
            warnings.extend(check.api_version_warning(&origin, index));
        }
        Ok(Self {
            manifest: manifest.clone(),
            digest: Digest::of(&manifest.body()["spec"]),
            choice: ClusterSelection::new(&spec.cluster_selector, &[], &Name::default()),
            liveness: spec.liveness_checks,
            recipients: spec.notifications,
        })
    }

    pub fn key(&self) -> &Arc<ObjectKey> {
        self.manifest.key()
    }

    /// The HealthChecks that the liveness checks refer to.
    pub fn sources(&self) -> impl Iterator<Item = ObjectKey> {
        self.liveness.iter().filter_map(Liveness::source)
    }
}

impl Liveness {
    /// The HealthCheck that this liveness check refers to, if any.
    pub fn source(&self) -> Option<ObjectKey> {
        let reference = self.liveness_source_ref.as_ref()?;
        let is_health_check = self.kind == LivenessKind::HealthCheck
            && reference.group() == kinds::LIB_GROUP
            && reference.kind == "HealthCheck";
        is_health_check.then(|| SourceKind::Health.key(&reference.name))
    }

    /// Warns if this entry, at `index` in the spec's list, names its HealthCheck by an old `apiVersion`.
    fn api_version_warning(&self, spec: &Origin, index: usize) -> Option<Diagnostic> {
        let current = format!("{}/v1beta1", kinds::LIB_GROUP);
        let written = &self.liveness_source_ref.as_ref()?.api_version;
        if self.source().is_none() || *written == *current {
            return None;
        }
        let origin = spec
            .key("livenessChecks")
            .index(index)
            .key("livenessSourceRef")
            .key("apiVersion");
        let cause = format!("today's Sveltos fails a livenessSourceRef to {written}");
        Some(
            Diagnostic::at(&origin, cause)
                .about(DiagnosticKind::OtherVersion)
                .help(format!("use {current}")),
        )
    }
}

impl Recipient {
    /// The Secret that `notificationRef` names, if it names one.
    pub fn secret(&self) -> Option<ObjectKey> {
        let reference = self.notification_ref.as_ref()?;
        if reference.kind != "Secret" || reference.api_version != "v1" {
            return None;
        }
        Some(ObjectKey::new(
            "",
            "Secret",
            &reference.namespace,
            &reference.name,
        ))
    }
}

/// Where a notification goes.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
pub enum Channel {
    KubernetesEvent,
    Slack,
    Discord,
    Teams,
    Webex,
    Telegram,
    #[serde(rename = "SMTP")]
    Smtp,
}
