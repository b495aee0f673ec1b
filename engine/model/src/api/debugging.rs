//! DebuggingConfiguration: how much each component of Sveltos logs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Manifest, parse_at};
use crate::Diagnostic;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Component {
    AddonManager,
    Classifier,
    ClassifierAgent,
    SveltosClusterManager,
    DriftDetectionManager,
    AccessManager,
    HealthCheckManager,
    EventManager,
    ShardController,
    #[serde(rename = "UIBackend")]
    UiBackend,
    SveltosAgent,
    ConversionWebhook,
    Techsupport,
    #[serde(rename = "MCPServer")]
    McpServer,
    ClusterInventory,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum LogLevel {
    #[default]
    #[serde(rename = "LogLevelInfo", alias = "LogLevelNotSet")]
    Info,
    #[serde(rename = "LogLevelDebug")]
    Debug,
    #[serde(rename = "LogLevelVerbose")]
    Verbose,
}

/// The components that log more than they do by default.
#[derive(Debug, Clone, Default)]
pub struct LogLevels(BTreeMap<Component, LogLevel>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct DebuggingSpec {
    configuration: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    component: Component,
    #[serde(default)]
    log_level: LogLevel,
}

impl LogLevels {
    /// Reads a DebuggingConfiguration. If a component has two entries, the later one counts.
    pub fn parse(manifest: &Manifest, warnings: &mut Vec<Diagnostic>) -> Result<Self, Diagnostic> {
        let spec: DebuggingSpec = parse_at(
            &manifest.body()["spec"],
            &manifest.origin().key("spec"),
            "spec",
            warnings,
        )?;
        let mut levels: BTreeMap<_, _> = spec
            .configuration
            .iter()
            .map(|entry| (entry.component, entry.log_level))
            .collect();
        levels.retain(|_, level| *level > LogLevel::Info);
        Ok(Self(levels))
    }

    /// Whether every component logs at the default level.
    pub fn is_quiet(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of(&self, component: Component) -> LogLevel {
        self.0.get(&component).copied().unwrap_or_default()
    }
}
