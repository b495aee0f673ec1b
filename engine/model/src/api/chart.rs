//! An entry of a profile's `helmCharts`.

use std::fmt;
use std::sync::Arc;

use fleet_twin_go::semver;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Labels, ValueFrom, Values};
use crate::{Duration, Name};

/// The identity of a Helm release in a cluster: `namespace/name`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ReleaseKey(Name);

impl ReleaseKey {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self(format!("{namespace}/{name}").into())
    }

    pub fn namespace(&self) -> &str {
        self.slash().map_or("", |slash| &self.0[..slash])
    }

    pub fn name(&self) -> &str {
        self.slash().map_or(&self.0, |slash| &self.0[slash + 1..])
    }

    fn slash(&self) -> Option<usize> {
        self.0.bytes().position(|byte| byte == b'/')
    }

    /// The key as `namespace/name`.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ReleaseKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The last part of a chart's name or address.
pub fn short_chart_name(chart: &str) -> &str {
    chart
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or(chart)
}

/// Whether two texts are equal, or spell one exact version.
pub fn is_same_version(a: &str, b: &str) -> bool {
    a == b || semver::Version::parse(a).is_some_and(|a| Some(a) == semver::Version::parse(b))
}

#[derive(Debug, Clone, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HelmChart {
    #[serde(rename = "repositoryURL")]
    pub repository_url: Name,
    #[serde(default)]
    pub repository_name: Name,
    #[serde(default)]
    pub chart_name: Name,
    #[serde(default)]
    pub chart_version: Name,
    pub release_name: Name,
    pub release_namespace: Name,
    #[serde(default)]
    pub values: Name,
    #[serde(default)]
    pub values_from: Vec<ValueFrom>,
    #[serde(default)]
    pub helm_chart_action: ChartAction,
    pub options: Option<HelmOptions>,
    pub registry_credentials_config: Option<Value>,
    pub signature_verification: Option<Value>,
    pub provenance_verification: Option<Value>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ChartAction {
    #[default]
    Install,
    Uninstall,
}

/// A chart's `options`. The fields are Sveltos's.
#[derive(Debug, Clone, Default, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HelmOptions {
    pub wait: bool,
    pub atomic: bool,
    pub run_tests: bool,
    #[serde(rename = "skipCRDs")]
    pub skip_crds: bool,
    pub install_options: InstallOptions,
    pub upgrade_options: UpgradeOptions,
    pub uninstall_options: UninstallOptions,
    pub skip_schema_validation: bool,
    timeout: Option<Duration>,
    pub wait_for_jobs: bool,
    pub disable_hooks: bool,
    #[serde(rename = "disableOpenAPIValidation")]
    pub disable_open_api_validation: bool,
    pub dependency_update: bool,
    pub labels: Labels,
    pub(crate) enable_client_cache: bool,
    pub description: Name,
    pub pass_credentials_all: bool,
    pub post_render_strategy: Name,
}

/// A chart's `options.installOptions`.
#[derive(Debug, Clone, Default, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct InstallOptions {
    pub create_namespace: Option<bool>,
    pub replace: Option<bool>,
    pub take_ownership: bool,
    pub recover_after_consecutive_failures: Option<u32>,
    pub disable_hooks: bool,
}

/// A chart's `options.upgradeOptions`.
#[derive(Debug, Clone, Default, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct UpgradeOptions {
    pub reset_values: bool,
    pub reuse_values: bool,
    pub reset_then_reuse_values: bool,
    pub take_ownership: bool,
    #[serde(rename = "upgradeCRDs")]
    pub upgrade_crds: bool,
    max_history: Option<i32>,
    pub force: bool,
    pub recreate: bool,
    pub cleanup_on_fail: bool,
    pub sub_notes: bool,
    pub disable_hooks: bool,
}

/// A chart's `options.uninstallOptions`.
#[derive(Debug, Clone, Default, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct UninstallOptions {
    pub keep_history: bool,
    pub deletion_propagation: Name,
    pub disable_hooks: bool,
}

impl HelmOptions {
    /// How long one operation may take.
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::seconds(300))
    }

    /// The values of a release that had `old` and is upgraded with `new`. An upgrade that supplies no values at
    /// all keeps the old ones, unless it resets them.
    pub fn upgraded_values(&self, old: Option<&Arc<Values>>, new: &Arc<Values>) -> Arc<Values> {
        let options = &self.upgrade_options;
        if options.reset_values {
            return new.clone();
        }
        match old {
            Some(old) if options.reuse_values || options.reset_then_reuse_values => {
                Arc::new(old.overlaid(new))
            }
            Some(old) if new.is_empty() => old.clone(),
            _ => new.clone(),
        }
    }

    /// How many revisions Helm keeps.
    pub fn max_history(&self) -> usize {
        self.upgrade_options
            .max_history
            .map_or(2, |count| count.max(1).unsigned_abs() as usize)
    }
}
