//! `resourceSelectors`: which objects of a managed cluster a controller looks at.

use fleet_twin_yaml::Origin;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::check::{CelRule, LabelFilter};
use crate::api::{Labels, ObjectKey, Selector, kinds, parse_at};
use crate::{Diagnostic, Name};

/// A Lua script and its position. The text is empty if the spec has no script.
#[derive(Debug, Clone)]
pub struct Script {
    pub text: Name,
    pub origin: Origin,
}

#[derive(Debug)]
pub struct ResourceSelector {
    pub group: Name,
    pub version: Name,
    pub kind: Name,
    pub namespace: Name,
    pub name: Name,
    label_filters: Vec<LabelFilter>,
    selector: Selector,
    pub script: Script,
    pub rules: Vec<CelRule>,
    pub origin: Origin,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    #[serde(default)]
    group: Name,
    #[serde(default)]
    version: Name,
    kind: Name,
    #[serde(default)]
    namespace: Name,
    #[serde(default)]
    name: Name,
    #[serde(default)]
    label_filters: Vec<LabelFilter>,
    #[serde(default)]
    selector: Selector,
    #[serde(default)]
    evaluate: Name,
    #[serde(default, rename = "evaluateCEL")]
    evaluate_cel: Vec<CelRule>,
}

impl ResourceSelector {
    /// Reads the entries of the list `field`, which stands at `origin`.
    pub(crate) fn parse_list(
        entries: &[Value],
        origin: &Origin,
        field: &str,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Vec<Self>, Diagnostic> {
        let parse = |(index, entry)| {
            Self::parse(
                entry,
                origin.index(index),
                &format!("{field}[{index}]"),
                warnings,
            )
        };
        entries.iter().enumerate().map(parse).collect()
    }

    pub fn parse(
        entry: &Value,
        origin: Origin,
        field: &str,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let Spec {
            group,
            version,
            kind,
            namespace,
            name,
            label_filters,
            selector,
            evaluate,
            evaluate_cel,
        } = parse_at(entry, &origin, field, warnings)?;
        let script = Script {
            text: evaluate,
            origin: origin.key("evaluate"),
        };
        Ok(Self {
            group,
            version,
            kind,
            namespace,
            name,
            label_filters,
            selector,
            script,
            rules: evaluate_cel,
            origin,
        })
    }

    pub fn request(&self) -> ListRequest {
        ListRequest {
            group: self.group.clone(),
            kind: self.kind.clone(),
            namespace: self.namespace.clone(),
        }
    }

    /// Whether a listed object passes the filters on name and labels. Scripts and CEL rules are not run here.
    pub fn admits(&self, object: &Value) -> bool {
        let metadata = &object["metadata"];
        let labels = || Labels::deserialize(&metadata["labels"]).unwrap_or_default();
        (self.name.is_empty() || metadata["name"] == *self.name)
            && metadata["deletionTimestamp"].is_null()
            && self
                .label_filters
                .iter()
                .all(|filter| filter.matches(object))
            && (self.selector.is_empty() || self.selector.matches(&labels()))
    }

    /// Whether the selector may pick this stored object or, if it is a workload, its pods.
    /// A deleted object has no `content`.
    pub fn may_select_stored(&self, key: &ObjectKey, content: Option<&Value>) -> bool {
        if !self.namespace.is_empty() && self.namespace != key.namespace {
            return false;
        }
        if self.kind == "Pod" && kinds::is_workload(&key.kind) {
            return !self.name.is_empty()
                || content.is_none_or(|workload| self.admits(&workload["spec"]["template"]));
        }
        if key.kind != self.kind {
            return false;
        }
        match content {
            Some(object) => self.admits(object),
            None => self.name.is_empty() || self.name == key.name,
        }
    }

    /// The source text of the CEL rules and of the Lua script.
    pub fn code(&self) -> impl Iterator<Item = &Name> {
        self.rules
            .iter()
            .map(|rule| &rule.rule)
            .chain([&self.script.text])
    }
}

/// A request to list the objects of one kind. An empty namespace means all namespaces.
#[derive(Debug)]
pub struct ListRequest {
    pub group: Name,
    pub kind: Name,
    pub namespace: Name,
}
