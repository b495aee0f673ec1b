//! The top-level fields of a scenario file, which describe the fleet before the first step.
//!
//! Doc comments on these types are the descriptions in the JSON Schema.

use std::num::{NonZeroU16, NonZeroU32};

use fleet_twin_charts::ChartModel;
use fleet_twin_model::api::Labels;
use fleet_twin_model::backend::Timings;
use fleet_twin_model::deserialize::or_default;
use fleet_twin_model::{Cni, Distro, Name, Seed, SveltosVersion};
use schemars::JsonSchema;
use serde::Deserialize;

use super::shorthand::Keyed;
use super::{Action, Invariant};

/// A fleet-twin scenario.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Scenario")]
pub(super) struct File {
    /// The version of this format.
    #[schemars(range(min = 1, max = 1))]
    #[expect(dead_code, reason = "it is checked before the rest is read")]
    pub version: Option<u32>,
    /// By default, the file's name.
    pub name: Option<Name>,
    pub description: Option<Name>,
    /// The version of Sveltos whose behaviour to follow. By default, the newest.
    #[schemars(with = "Option<Name>")]
    pub sveltos: Option<SveltosVersion>,
    /// Decides every race. Without it, `run` plays several seeds.
    pub seed: Option<Seed>,
    /// How many jobs Sveltos runs at once. By default, 20.
    pub workers: Option<NonZeroU16>,
    /// Sveltos's limit on calls a second to the management cluster. By default, 20.
    #[serde(rename = "kubeApiQps")]
    pub kube_api_qps: Option<NonZeroU16>,
    #[serde(default, deserialize_with = "or_default")]
    pub timings: Timings,
    /// Generated clusters. Those found in manifests join them.
    #[serde(default, deserialize_with = "or_default")]
    pub fleet: Vec<FleetEntry>,
    #[serde(default, deserialize_with = "or_default")]
    pub charts: Vec<ChartModel>,
    /// Flux sources and remote URLs, as local folders.
    #[serde(default, deserialize_with = "or_default")]
    pub sources: Vec<SourceEntry>,
    /// Files or folders, relative to this file, that are applied at time 0.
    #[serde(default, deserialize_with = "or_default")]
    pub manifests: Vec<String>,
    /// Judged on every event.
    #[serde(default, deserialize_with = "or_default")]
    pub invariants: Vec<Keyed<Invariant>>,
    pub steps: Vec<Keyed<Action>>,
}

/// One generated cluster, or `count` alike.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FleetEntry {
    /// With `count`, the clusters are name-1, name-2 and so on.
    pub name: Name,
    pub count: Option<NonZeroU32>,
    /// By default, `default`.
    pub namespace: Option<Name>,
    #[serde(default, deserialize_with = "or_default")]
    pub labels: Labels,
    #[serde(default)]
    pub distro: Distro,
    #[serde(default)]
    pub cni: Cni,
    /// By default, 3.
    pub nodes: Option<NonZeroU16>,
}

/// A Flux source (`kind`, `namespace`, `name`) or a remote `url`, and the local `path` that stands for it.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceEntry {
    /// GitRepository, OCIRepository or Bucket.
    pub kind: Option<Name>,
    pub namespace: Option<Name>,
    pub name: Option<Name>,
    pub url: Option<Name>,
    /// Relative to this file.
    pub path: String,
}
