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
    Automation, ClusterHealthCheck, Criterion, EventTrigger, Findings, Generator, HealthStatus,
    Liveness, LivenessKind, ManagementClassifier, Matched, Recipient, Reference, Report,
    ResourceHealth, ResourceSelector, Rule, Script, Source, SourceKind, VersionConstraint,
};
pub use automation::{Channel, ListRequest, TRIGGER_PROFILE_FIELDS};
pub use chart::{ChartAction, HelmChart};
pub use chart::{HelmOptions, ReleaseKey, is_same_version, short_chart_name};
pub use check::{CelRule, Check, CheckList};
pub use cluster::{Cluster, ClusterChoice, Set};
pub use cluster::{ClusterType, MAX_NODES};
pub use debugging::{Component, LogLevel, LogLevels};
pub use exported::{ExportedFeature, ExportedRelease, ExportedSummary, FeatureStatus, is_summary};
pub use live::{ApplyRequest, LiveObject, ObjectAction};
pub use object::{Labels, Manifest, ObjectKey, label_patch};
pub use owner_metadata::{Claim, OwnerMetadata};
pub use probing::{ClusterCheck, Probing};
pub use profile::Feature;
pub use profile::{Profile, StopMatching, SyncMode};
pub use promotion::{Gate, Promotion, Stage};
pub use promotion::{PROMOTION_LABEL, promoted_by};
pub use reference::{
    ContentRef, DeploymentType, PatchEntry, RefKind, TemplateResourceRef, ValueFrom,
};
pub use reference::{DriftExclusion, SourceRef};
pub use resource::Resource;
pub use role_request::{RoleRequest, Tenant};
pub use secrecy::{Hidden, MASK, PublicWords, Secrets, mask_url_passwords};
pub use secrecy::{scramble, scramble_data};
pub use selector::Selector;
pub use syntax::{check_label, check_syntax};
pub use values::Values;
pub use window::{Upcoming, Window};

pub use parse::{parse_at, without_empty};

/// The items of a JSON list; none if the value is anything else.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The text of a JSON string; empty if the value is anything else.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The entries of a list in `parent`, each with where it stands. `origin` is that of `parent`.
pub fn entries<'v>(
    parent: &'v mut Value,
    list: &str,
    origin: &Origin,
) -> impl Iterator<Item = (&'v mut Value, Origin)> + use<'v> {
    let (entries, origin) = (
        parent.get_mut(list).and_then(Value::as_array_mut),
        origin.key(list),
    );
    entries
        .into_iter()
        .flatten()
        .enumerate()
        .map(move |(index, entry)| (entry, origin.index(index)))
}
