//! Kubernetes and Sveltos objects.

mod automation;
mod chart;
mod check;
mod cluster;
mod debugging;
mod exported;
pub mod keys;
pub mod kinds;
mod live;
mod object;
mod owner_metadata;
mod parse;
mod probing;
mod profile;
mod promotion;
mod reference;
mod resource;
mod role_request;
mod secrecy;
mod selector;
mod syntax;
mod values;
mod window;
pub mod written;

use fleet_twin_yaml::Origin;
use serde_json::Value;

pub use automation::{
    Automation, Channel, ClusterHealthCheck, Criterion, EventTrigger, Generator, HealthStatus,
    ListRequest, Liveness, LivenessKind, ManagementClassifier, Recipient, Reference, Report,
    ReportContent, ReportedObject, ResourceHealth, ResourceSelector, Rule, Script, Source,
    SourceKind, TRIGGER_PROFILE_FIELDS, VersionConstraint,
};
pub use chart::{
    ChartAction, HelmChart, HelmOptions, ReleaseKey, is_same_version, short_chart_name,
};
pub use check::{CelRule, Check, CheckList};
pub use cluster::{Cluster, ClusterSelection, ClusterType, MAX_NODES, Set};
pub use debugging::{Component, LogLevel, LogLevels};
pub use exported::{ExportedFeature, ExportedRelease, ExportedSummary, FeatureStatus, is_summary};
pub use live::{ApplyRequest, LiveObject, ObjectAction};
pub use object::{Labels, Manifest, ObjectKey, label_patch};
pub use owner_metadata::{Claim, OwnerMetadata};
pub(crate) use parse::parse_at;
pub use parse::without_empty;
pub use probing::{ClusterCheck, SveltosClusterOptions};
pub use profile::{Feature, Profile, StopMatching, SyncMode};
pub use promotion::{Gate, PROMOTION_LABEL, Promotion, Stage, promotion_objects};
pub use reference::{
    ContentRef, DeploymentType, DriftExclusion, PatchEntry, RefKind, SourceRef,
    TemplateResourceRef, ValueFrom,
};
pub use resource::Resource;
pub use role_request::{RoleRequest, Tenant};
pub use secrecy::{
    Hidden, MASK, PublicWords, SecretVisibility, mask_url_passwords, scramble, scramble_data,
};
pub use selector::Selector;
pub use syntax::{check_label, check_syntax};
pub use values::Values;
pub use window::{Window, WindowTimes};

/// The items of a JSON list. Any other value has no items.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The text of a JSON string. Any other value reads as empty.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The entries of a list in `parent`, each with its position. `origin` is the position of `parent`.
pub fn entries<'v>(
    parent: &'v mut Value,
    list: &str,
    origin: &Origin,
) -> impl Iterator<Item = (&'v mut Value, Origin)> + use<'v> {
    let entries = parent.get_mut(list).and_then(Value::as_array_mut);
    let origin = origin.key(list);
    entries
        .into_iter()
        .flatten()
        .enumerate()
        .map(move |(index, entry)| (entry, origin.index(index)))
}
