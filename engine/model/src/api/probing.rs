//! The parts of a SveltosCluster's spec that its controller acts on: active window, token renewal and checks.

use std::sync::Arc;

use fleet_twin_yaml::Origin;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Labels, Manifest, ResourceSelector, Script, Window, parse_at};
use crate::{Diagnostic, DiagnosticKind, Digest, Duration, Name};

/// An API server issues no token with a shorter lifetime.
const MIN_TOKEN_LIFETIME: Duration = Duration::seconds(600);

#[derive(Debug)]
pub struct SveltosClusterOptions {
    pub window: Option<Window>,
    pub renewal: Option<Renewal>,
    pub readiness: Vec<ClusterCheck>,
    pub liveness: Vec<ClusterCheck>,
    /// The digest of the readiness and liveness checks.
    pub digest: Digest,
}

/// An entry of `readinessChecks` or `livenessChecks`.
#[derive(Debug)]
pub struct ClusterCheck {
    pub name: Name,
    pub selectors: Vec<ResourceSelector>,
    pub condition: Script,
}

/// A `tokenRequestRenewalOption`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Renewal {
    #[serde(rename = "renewTokenRequestInterval")]
    interval: Duration,
    #[serde(default)]
    token_duration: Duration,
    #[serde(default)]
    kubeconfig_key_name: Name,
    #[serde(default)]
    sa_namespace: Name,
    #[serde(default)]
    sa_name: Name,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ClusterSpec {
    active_window: Option<Window>,
    readiness_checks: Vec<CheckSpec>,
    liveness_checks: Vec<CheckSpec>,
    consecutive_failure_threshold: i64,
    paused: bool,
    pull_mode: bool,
    data: Labels,
    kubeconfig_name: Name,
    kubeconfig_key_name: Name,
    kubeconfig_secret_ref: Value,
    token_request_renewal_option: Option<Renewal>,
    workload_identity: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct CheckSpec {
    name: Name,
    resource_selectors: Vec<Value>,
    condition: Name,
}

impl SveltosClusterOptions {
    /// Reads a SveltosCluster's spec. The result is `None` if it has no window, no checks and no token to renew.
    pub fn parse(
        manifest: &Manifest,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Option<Arc<Self>>, Diagnostic> {
        if manifest.body()["spec"].is_null() {
            return Ok(None);
        }
        let origin = manifest.origin().key("spec");
        let spec: ClusterSpec = parse_at(&manifest.body()["spec"], &origin, "spec", warnings)?;
        warnings.extend(spec.warnings(&origin));
        let probing = Self {
            renewal: spec
                .token_request_renewal_option
                .filter(|renewal| !renewal.is_refused()),
            readiness: parse_checks(&spec.readiness_checks, &origin, "readinessChecks", warnings)?,
            liveness: parse_checks(&spec.liveness_checks, &origin, "livenessChecks", warnings)?,
            digest: Digest::of(&json!([spec.readiness_checks, spec.liveness_checks])),
            window: spec.active_window,
        };
        let is_needed =
            probing.window.is_some() || probing.renewal.is_some() || probing.has_checks();
        Ok(is_needed.then(|| Arc::new(probing)))
    }

    pub fn has_checks(&self) -> bool {
        !self.readiness.is_empty() || !self.liveness.is_empty()
    }
}

impl ClusterSpec {
    /// Warns of the fields that have no effect as they are written.
    fn warnings(&self, origin: &Origin) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        if !self.kubeconfig_secret_ref.is_null() {
            let name = self.kubeconfig_secret_ref["name"]
                .as_str()
                .unwrap_or("NAME");
            let cause = "today's Sveltos ignores kubeconfigSecretRef";
            let help = format!(
                "write `kubeconfigName: {name}`; the Secret must be in the cluster's namespace"
            );
            warnings.push(
                Diagnostic::at(&origin.key("kubeconfigSecretRef"), cause)
                    .about(DiagnosticKind::OtherVersion)
                    .help(help),
            );
        }
        if let Some(window) = &self.active_window {
            warnings.extend(window.warning(&origin.key("activeWindow")));
        }
        if let Some(renewal) = &self.token_request_renewal_option
            && renewal.is_refused()
        {
            let at = origin.key("tokenRequestRenewalOption").key("tokenDuration");
            let cause = "an API server issues no token for less than 10 minutes, so Sveltos never renews this one";
            let help = "make it longer than renewTokenRequestInterval, or leave it out";
            warnings.push(Diagnostic::at(&at, cause).help(help));
        }
        warnings
    }
}

impl Renewal {
    /// The time between two renewals. Sveltos renews ten minutes early if the interval is long enough.
    pub fn period(&self) -> Duration {
        const EARLY: Duration = Duration::seconds(600);
        if self.interval > EARLY {
            Duration::millis(self.interval.as_millis() - EARLY.as_millis())
        } else {
            self.interval
        }
    }

    /// The time for which a new token is valid.
    pub fn lifetime(&self) -> Duration {
        if self.token_duration == Duration::ZERO {
            self.interval + Duration::seconds(1800)
        } else {
            self.token_duration
        }
    }

    /// Whether a token would expire before its interval is over.
    pub fn expires_before_renewal(&self) -> bool {
        self.lifetime() < self.interval
    }

    /// The key of the Secret that gets the new kubeconfig.
    pub fn key(&self) -> &str {
        if self.kubeconfig_key_name.is_empty() {
            "re-kubeconfig"
        } else {
            &self.kubeconfig_key_name
        }
    }

    fn is_refused(&self) -> bool {
        self.lifetime() < MIN_TOKEN_LIFETIME
    }
}

fn parse_checks(
    entries: &[CheckSpec],
    spec: &Origin,
    list: &str,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<ClusterCheck>, Diagnostic> {
    let mut checks = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let origin = spec.key(list).index(index);
        let selectors = ResourceSelector::parse_list(
            &entry.resource_selectors,
            &origin.key("resourceSelectors"),
            &format!("spec.{list}[{index}].resourceSelectors"),
            warnings,
        )?;
        checks.push(ClusterCheck {
            name: entry.name.clone(),
            selectors,
            condition: Script {
                text: entry.condition.clone(),
                origin: origin.key("condition"),
            },
        });
    }
    Ok(checks)
}
