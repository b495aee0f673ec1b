//! The kinds that react to what runs in managed clusters: events, classifiers and health checks.

mod health;
mod management;
mod report;
mod selection;
mod source;
mod trigger;

use std::sync::Arc;

pub use health::Channel;
pub use health::{ClusterHealthCheck, Liveness, LivenessKind, Recipient};
pub use management::ManagementClassifier;
pub use report::{Findings, HealthStatus, Matched, Reference, Report, ResourceHealth};
pub use selection::ListRequest;
pub use selection::{ResourceSelector, Script};
pub use source::{Criterion, Rule, Source, SourceKind, VersionConstraint};
pub use trigger::TRIGGER_PROFILE_FIELDS;
pub use trigger::{EventTrigger, Generator};

use super::Manifest;
use crate::{Diagnostic, SveltosVersion};

#[derive(Debug, Clone)]
pub enum Automation {
    /// What the agent evaluates.
    Source(Arc<Source>),
    /// What an agent reported before the run.
    Report(Arc<Report>),
    Trigger(Arc<EventTrigger>),
    Health(Arc<ClusterHealthCheck>),
}

impl Automation {
    /// None for another kind of Sveltos's `lib` group.
    pub fn parse(
        manifest: &Arc<Manifest>,
        version: SveltosVersion,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Option<Self>, Diagnostic> {
        let kind = &*manifest.key().kind;
        Ok(Some(
            match (kind, SourceKind::named(kind), SourceKind::reported_by(kind)) {
                ("EventTrigger", ..) => {
                    Self::Trigger(Arc::new(EventTrigger::parse(manifest, version, warnings)?))
                }
                ("ClusterHealthCheck", ..) => {
                    Self::Health(Arc::new(ClusterHealthCheck::parse(manifest, warnings)?))
                }
                (_, Some(kind), _) => {
                    Self::Source(Arc::new(Source::parse(kind, manifest, warnings)?))
                }
                (_, _, Some(kind)) => Self::Report(Arc::new(Report::parse(kind, manifest)?)),
                _ => return Ok(None),
            },
        ))
    }
}
