//! ClusterHealthCheck: what must hold on which clusters, and whom to tell.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::SourceKind;
use crate::api::cluster::structured_selector;
use crate::api::reference::ObjectRef;
use crate::api::{ClusterChoice, Manifest, ObjectKey, Selector, kinds, parse_at};
use crate::{Diagnostic, DiagnosticKind, Digest, Name};

#[derive(Debug)]
pub struct ClusterHealthCheck {
    pub manifest: Arc<Manifest>,
    /// Equal for equal specs.
    pub digest: Digest,
    pub choice: ClusterChoice,
    pub liveness: Vec<Liveness>,
    pub recipients: Vec<Recipient>,
}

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
        let today = format!("{}/v1beta1", kinds::LIB_GROUP);
        for (index, check) in spec.liveness_checks.iter().enumerate() {
            if check.source().is_some()
                && let Some(reference) = check
                    .liveness_source_ref
                    .as_ref()
                    .filter(|it| it.api_version != *today)
            {
                let at = origin
                    .key("livenessChecks")
                    .index(index)
                    .key("livenessSourceRef")
                    .key("apiVersion");
                let cause = format!(
                    "today's Sveltos fails a livenessSourceRef to {}",
                    reference.api_version
                );
                warnings.push(
                    Diagnostic::at(&at, cause)
                        .about(DiagnosticKind::OtherVersion)
                        .help(format!("use {today}")),
                );
            }
        }
        Ok(Self {
            manifest: manifest.clone(),
            digest: Digest::of(&manifest.body()["spec"]),
            choice: ClusterChoice::new(&spec.cluster_selector, &[], &Name::default()),
            liveness: spec.liveness_checks,
            recipients: spec.notifications,
        })
    }

    pub fn key(&self) -> &Arc<ObjectKey> {
        self.manifest.key()
    }

    /// The HealthChecks that it refers to.
    pub fn sources(&self) -> impl Iterator<Item = ObjectKey> {
        self.liveness.iter().filter_map(Liveness::source)
    }
}

impl Liveness {
    /// None unless it refers to a HealthCheck.
    pub fn source(&self) -> Option<ObjectKey> {
        let reference = self
            .liveness_source_ref
            .as_ref()
            .filter(|_| self.kind == LivenessKind::HealthCheck)?;
        ((reference.group(), &*reference.kind) == (kinds::LIB_GROUP, "HealthCheck"))
            .then(|| SourceKind::Health.key(&reference.name))
    }
}

impl Recipient {
    /// None unless it refers to a Secret.
    pub fn secret(&self) -> Option<ObjectKey> {
        let reference = self
            .notification_ref
            .as_ref()
            .filter(|it| it.kind == "Secret" && it.api_version == "v1")?;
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
