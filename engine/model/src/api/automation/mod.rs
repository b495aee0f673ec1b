//! The kinds that react to what runs in managed clusters: events, classifiers and health checks.

mod health;
mod management;
mod report;
mod selection;
mod source;
mod trigger;

use std::sync::Arc;

pub use health::{Channel, ClusterHealthCheck, Liveness, LivenessKind, Recipient};
pub use management::ManagementClassifier;
pub use report::{HealthStatus, Reference, Report, ReportContent, ReportedObject, ResourceHealth};
pub use selection::{ListRequest, ResourceSelector, Script};
pub use source::{Criterion, Rule, Source, SourceKind, VersionConstraint};
pub use trigger::{EventTrigger, Generator, TRIGGER_PROFILE_FIELDS};

use super::Manifest;
use crate::{Diagnostic, SveltosVersion};

/// A parsed object of Sveltos's event, classifier or health check framework.
#[derive(Debug, Clone)]
pub enum Automation {
    /// An EventSource, a Classifier or a HealthCheck, which the agent evaluates.
    Source(Arc<Source>),
    /// A report that an agent wrote before the run.
    Report(Arc<Report>),
    Trigger(Arc<EventTrigger>),
    Health(Arc<ClusterHealthCheck>),
}

impl Automation {
    /// Parses an object of Sveltos's `lib` group. The result is `None` if its kind is not one of these.
    pub fn parse(
        manifest: &Arc<Manifest>,
        version: SveltosVersion,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Option<Self>, Diagnostic> {
        let kind = &*manifest.key().kind;
        let parsed = if kind == "EventTrigger" {
            Self::Trigger(Arc::new(EventTrigger::parse(manifest, version, warnings)?))
        } else if kind == "ClusterHealthCheck" {
            Self::Health(Arc::new(ClusterHealthCheck::parse(manifest, warnings)?))
        } else if let Some(source_kind) = SourceKind::named(kind) {
            Self::Source(Arc::new(Source::parse(source_kind, manifest, warnings)?))
        } else if let Some(source_kind) = SourceKind::reported_by(kind) {
            Self::Report(Arc::new(Report::parse(source_kind, manifest)?))
        } else {
            return Ok(None);
        };
        Ok(Some(parsed))
    }
}
