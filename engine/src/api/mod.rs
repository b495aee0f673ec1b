//! Kubernetes and Sveltos objects: their shapes, and what an API server does with them.

mod admission;
mod automation;
mod chart;
mod check;
mod cluster;
mod debugging;
mod declared;
pub mod kinds;
mod live;
mod object;
mod parse;
mod probing;
mod profile;
mod promotion;
mod reference;
mod resource;
mod role_request;
mod secrecy;
mod selector;
mod stamp;
mod values;
mod window;

pub use admission::Refusal;
pub use automation::TRIGGER_PROFILE_FIELDS;
pub(crate) use automation::{
    Automation, ClusterHealthCheck, Criterion, EventTrigger, Findings, Generator, HealthStatus, Liveness,
    LivenessKind, ManagementClassifier, Matched, Recipient, Reference, Report, ResourceHealth,
    ResourceSelector, Rule, Script, Source, SourceKind, VersionConstraint,
};
pub(crate) use chart::{ChartAction, HelmChart};
pub use chart::{HelmOptions, ReleaseKey, is_same_version, parse_chart_version};
pub(crate) use check::{CelRule, Check};
pub use cluster::ClusterType;
pub(crate) use cluster::{Cluster, ClusterChoice, Set};
pub(crate) use debugging::{Component, LogLevel, LogLevels};
pub use declared::Declared;
pub use live::{Applied, LiveObject};
pub use object::{Labels, Manifest, ObjectKey};
pub(crate) use probing::{ClusterCheck, Probing};
pub use profile::{Feature, TRIGGER_LABEL};
pub(crate) use profile::{Profile, StopMatching, SyncMode};
pub(crate) use promotion::{Gate, Promotion, Stage};
pub use promotion::{PROMOTION_LABEL, promoted_by};
pub(crate) use reference::{ContentRef, DeploymentType, PatchEntry, RefKind, TemplateResourceRef, ValueFrom};
pub use reference::{DriftExclusion, SourceRef};
pub(crate) use resource::Resource;
pub use resource::validate;
pub(crate) use role_request::{RoleRequest, Tenant};
pub use secrecy::{Hidden, MASK};
pub use selector::Selector;
pub(crate) use stamp::Claim;
pub use stamp::Stamp;
pub use values::Values;
pub(crate) use window::{Upcoming, Window};

pub(crate) use parse::{parse_at, without_empty};

/// The items of a JSON list; none if the value is anything else.
pub fn items(list: &serde_json::Value) -> impl Iterator<Item = &serde_json::Value> {
    list.as_array().into_iter().flatten()
}
