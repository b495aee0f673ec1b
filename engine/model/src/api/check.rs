//! An entry of `validateHealths` or of the pre- and post- check lists.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Feature;
use crate::Name;

#[derive(Debug, Clone, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub name: Name,
    #[serde(rename = "featureID")]
    pub feature: Feature,
    #[serde(default)]
    pub group: Name,
    #[serde(default)]
    pub version: Name,
    #[serde(default)]
    pub kind: Name,
    #[serde(default)]
    pub namespace: Name,
    #[serde(default)]
    label_filters: Vec<LabelFilter>,
    #[serde(default)]
    pub script: Name,
    #[serde(default, rename = "evaluateCEL")]
    pub evaluate_cel: Vec<CelRule>,
    pub metric_source: Option<Value>,
    metric_queries: Option<Value>,
    pub job_check: Option<Value>,
}

/// A list of checks in a profile's spec.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CheckList {
    ValidateHealths,
    PreDeploy,
    PreDelete,
}

impl CheckList {
    /// The name of the list in the spec.
    pub fn field(self) -> &'static str {
        match self {
            Self::ValidateHealths => "validateHealths",
            Self::PreDeploy => "preDeployChecks",
            Self::PreDelete => "preDeleteChecks",
        }
    }
}

#[derive(Debug, Clone, Hash, Serialize, Deserialize)]
pub struct CelRule {
    pub name: Name,
    pub rule: Name,
}

#[derive(Debug, Clone, Hash, Serialize, Deserialize)]
pub(super) struct LabelFilter {
    key: Name,
    operation: Operation,
    #[serde(default)]
    value: Name,
}

#[derive(Debug, Clone, Copy, Hash, Serialize, Deserialize)]
enum Operation {
    Equal,
    Different,
    Has,
    DoesNotHave,
}

impl Check {
    /// Whether the object passes the check's `labelFilters`.
    pub fn selects(&self, object: &Value) -> bool {
        self.label_filters
            .iter()
            .all(|filter| filter.matches(object))
    }
}

impl LabelFilter {
    pub fn matches(&self, object: &Value) -> bool {
        let value = object["metadata"]["labels"][&*self.key].as_str();
        match self.operation {
            Operation::Equal => value == Some(&self.value),
            Operation::Different => value != Some(&self.value),
            Operation::Has => value.is_some(),
            Operation::DoesNotHave => value.is_none(),
        }
    }
}
