//! EventSource, Classifier and HealthCheck: the three kinds that the agent in a cluster evaluates.

use std::sync::Arc;

use fleet_twin_go::semver;
use fleet_twin_yaml::Origin;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ResourceSelector, Script};
use crate::api::{Labels, Manifest, ObjectKey, kinds, parse_at};
use crate::{Diagnostic, DiagnosticKind, Digest, Name};

/// The field of a Classifier that selects objects.
const CONSTRAINT: &str = "deployedResourceConstraint";
/// The list that older versions of Sveltos had in its place.
const OLD_CONSTRAINTS: &str = "deployedResourceConstraints";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SourceKind {
    Events,
    Classifier,
    Health,
}

impl SourceKind {
    const ALL: [Self; 3] = [Self::Events, Self::Classifier, Self::Health];

    /// Looks up the kind of a source, such as `EventSource`.
    pub fn named(kind: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|source| source.kind() == kind)
    }

    /// Looks up the kind of a report, such as `EventReport`.
    pub(crate) fn reported_by(kind: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|source| source.report_kind() == kind)
    }

    pub fn kind(self) -> &'static str {
        match self {
            Self::Events => "EventSource",
            Self::Classifier => "Classifier",
            Self::Health => "HealthCheck",
        }
    }

    pub fn report_kind(self) -> &'static str {
        match self {
            Self::Events => "EventReport",
            Self::Classifier => "ClassifierReport",
            Self::Health => "HealthCheckReport",
        }
    }

    /// The field by which a report names its source.
    pub fn name_field(self) -> &'static str {
        match self {
            Self::Events => "eventSourceName",
            Self::Classifier => "classifierName",
            Self::Health => "healthCheckName",
        }
    }

    pub fn key(self, name: &str) -> ObjectKey {
        ObjectKey::new(kinds::LIB_GROUP, self.kind(), "", name)
    }
}

/// An EventSource, a Classifier or a HealthCheck.
#[derive(Debug)]
pub struct Source {
    pub manifest: Arc<Manifest>,
    /// The digest of the spec.
    pub digest: Digest,
    pub selectors: Vec<ResourceSelector>,
    /// The script that sees all the selected objects.
    pub aggregate: Script,
    /// Whether reports hold the objects themselves.
    pub collects: bool,
    pub rule: Rule,
}

/// The part of a [`Source`] that is particular to its kind.
#[derive(Debug)]
pub enum Rule {
    Events {
        criteria: Vec<Criterion>,
    },
    Classifier {
        labels: Labels,
        versions: Vec<VersionConstraint>,
    },
    Health {
        /// Whether the script sees one object at a time, as it does in the old form of the spec.
        per_object: bool,
    },
}

/// An entry of `messagingMatchCriteria`: regular expressions, all of which a CloudEvent must match.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Criterion {
    pub subject: Name,
    pub cloud_event_source: Name,
    pub cloud_event_type: Name,
    pub cloud_event_subject: Name,
}

/// An entry of a Classifier's `kubernetesVersionConstraints`.
#[derive(Debug, Serialize, Deserialize)]
pub struct VersionConstraint {
    pub version: Name,
    comparison: Comparison,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum Comparison {
    Equal,
    NotEqual,
    GreaterThan,
    LessThan,
    GreaterThanOrEqualTo,
    LessThanOrEqualTo,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct EventSourceSpec {
    resource_selectors: Vec<Value>,
    aggregated_selection: Name,
    collect_resources: bool,
    messaging_match_criteria: Vec<Criterion>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct HealthCheckSpec {
    resource_selectors: Vec<Value>,
    evaluate_health: Name,
    collect_resources: bool,
    evaluate_independently: Option<bool>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClassifierSpec {
    classifier_labels: Vec<Label>,
    deployed_resource_constraint: Option<Constraint>,
    #[serde(default, skip_serializing)]
    deployed_resource_constraints: Vec<Value>,
    #[serde(default)]
    kubernetes_version_constraints: Vec<VersionConstraint>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Label {
    pub key: Name,
    pub value: Name,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Constraint {
    resource_selectors: Vec<Value>,
    aggregated_classification: Name,
}

impl Source {
    pub fn parse(
        kind: SourceKind,
        manifest: &Arc<Manifest>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let mut source = Self {
            manifest: manifest.clone(),
            digest: Digest::of(&manifest.body()["spec"]),
            selectors: Vec::new(),
            aggregate: Script {
                text: Name::default(),
                origin: manifest.origin().key("spec"),
            },
            collects: false,
            rule: Rule::Health { per_object: false },
        };
        match kind {
            SourceKind::Events => source.read_event_source(warnings)?,
            SourceKind::Classifier => source.read_classifier(warnings)?,
            SourceKind::Health => source.read_health_check(warnings)?,
        }
        Ok(source)
    }

    pub fn key(&self) -> &Arc<ObjectKey> {
        self.manifest.key()
    }

    pub fn kind(&self) -> SourceKind {
        match self.rule {
            Rule::Events { .. } => SourceKind::Events,
            Rule::Classifier { .. } => SourceKind::Classifier,
            Rule::Health { .. } => SourceKind::Health,
        }
    }

    /// Whether the source's result may depend on the status of the objects that `selector` picks.
    pub fn reads_status(&self, selector: &ResourceSelector) -> bool {
        selector
            .code()
            .chain([&self.aggregate.text])
            .any(|code| code.contains("status"))
    }

    fn read_event_source(&mut self, warnings: &mut Vec<Diagnostic>) -> Result<(), Diagnostic> {
        let origin = self.manifest.origin().key("spec");
        let (spec, old_script) =
            self.read_old_selector("resourceSelectors[].evaluate", warnings)?;
        if let Some(script) = old_script
            && let Some(selector) = self.selectors.first_mut()
        {
            selector.script = script;
        }
        let spec: EventSourceSpec = parse_at(&spec, &origin, "spec", warnings)?;
        self.add_selectors(&spec.resource_selectors, &origin, "spec", warnings)?;
        self.aggregate = Script {
            text: spec.aggregated_selection,
            origin: origin.key("aggregatedSelection"),
        };
        self.collects = spec.collect_resources;
        self.rule = Rule::Events {
            criteria: spec.messaging_match_criteria,
        };
        Ok(())
    }

    fn read_health_check(&mut self, warnings: &mut Vec<Diagnostic>) -> Result<(), Diagnostic> {
        let origin = self.manifest.origin().key("spec");
        let (spec, old_script) =
            self.read_old_selector("evaluateHealth, which loops over `resources`", warnings)?;
        let spec: HealthCheckSpec = parse_at(&spec, &origin, "spec", warnings)?;
        self.add_selectors(&spec.resource_selectors, &origin, "spec", warnings)?;
        self.rule = Rule::Health {
            per_object: old_script.is_some(),
        };
        self.aggregate = old_script.unwrap_or(Script {
            text: spec.evaluate_health,
            origin: origin.key("evaluateHealth"),
        });
        self.collects = spec.collect_resources;
        let missing = if self.selectors.is_empty() {
            "resourceSelectors"
        } else if self.aggregate.text.is_empty() {
            "evaluateHealth"
        } else {
            return Ok(());
        };
        Err(
            Diagnostic::at(&origin, format!("spec: missing field `{missing}`"))
                .reword_serde_error(),
        )
    }

    fn read_classifier(&mut self, warnings: &mut Vec<Diagnostic>) -> Result<(), Diagnostic> {
        let origin = self.manifest.origin().key("spec");
        let mut raw = self.manifest.body()["spec"].clone();
        // For a while the old list had the name of today's field.
        let list_field = if raw[CONSTRAINT].is_array() {
            CONSTRAINT
        } else {
            OLD_CONSTRAINTS
        };
        if let Some(list) = raw
            .as_object_mut()
            .and_then(|fields| fields.remove(list_field))
        {
            raw[OLD_CONSTRAINTS] = list;
        }
        let spec: ClassifierSpec = parse_at(&raw, &origin, "spec", warnings)?;
        let mut constraints = Vec::new();
        if let Some(constraint) = spec.deployed_resource_constraint {
            constraints.push((
                constraint,
                origin.key(CONSTRAINT),
                format!("spec.{CONSTRAINT}"),
            ));
        }
        if !spec.deployed_resource_constraints.is_empty() {
            warnings.push(constraint_list_warning(list_field, &origin));
        }
        for (index, entry) in spec.deployed_resource_constraints.iter().enumerate() {
            let at = origin.key(list_field).index(index);
            let field = format!("spec.{list_field}[{index}]");
            if entry["kind"].is_null() {
                constraints.push((parse_at(entry, &at, &field, warnings)?, at, field));
            } else {
                self.selectors
                    .push(ResourceSelector::parse(entry, at, &field, warnings)?);
            }
        }
        for (constraint, at, field) in constraints {
            self.add_selectors(&constraint.resource_selectors, &at, &field, warnings)?;
            if !constraint.aggregated_classification.is_empty() {
                let origin = at.key("aggregatedClassification");
                self.aggregate = Script {
                    text: constraint.aggregated_classification,
                    origin,
                };
            }
        }
        let labels = spec
            .classifier_labels
            .into_iter()
            .map(|label| (label.key, label.value))
            .collect();
        self.rule = Rule::Classifier {
            labels,
            versions: spec.kubernetes_version_constraints,
        };
        Ok(())
    }

    fn add_selectors(
        &mut self,
        entries: &[Value],
        parent: &Origin,
        field: &str,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let origin = parent.key("resourceSelectors");
        let field = format!("{field}.resourceSelectors");
        self.selectors.extend(ResourceSelector::parse_list(
            entries, &origin, &field, warnings,
        )?);
        Ok(())
    }

    /// Reads the old form of the spec, which was a single selector with a `script`. Returns the rest of the spec,
    /// and that script. The warning names `script_field` as the script's place today.
    fn read_old_selector(
        &mut self,
        script_field: &str,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<(Value, Option<Script>), Diagnostic> {
        let mut spec = self.manifest.body()["spec"].clone();
        let origin = self.manifest.origin().key("spec");
        let Some(fields) = spec
            .as_object_mut()
            .filter(|fields| fields.contains_key("kind"))
        else {
            return Ok((spec, None));
        };
        let cause = format!("today's Sveltos has no spec.kind in a {}", self.key().kind);
        let help = format!(
            "put group, version and kind into resourceSelectors, and script into {script_field}"
        );
        warnings.push(
            Diagnostic::at(&origin.key("kind"), cause)
                .about(DiagnosticKind::OtherVersion)
                .help(help),
        );
        let selector = ["group", "version", "kind", "namespace", "labelFilters"];
        let selector = selector
            .into_iter()
            .filter_map(|field| fields.remove_entry(field))
            .collect();
        self.selectors.push(ResourceSelector::parse(
            &Value::Object(selector),
            origin.clone(),
            "spec",
            warnings,
        )?);
        let origin = origin.key("script");
        let script = fields.remove("script").filter(|script| !script.is_null());
        let text = script
            .map(|script| parse_at(&script, &origin, "spec.script", warnings))
            .transpose()?;
        Ok((spec, text.map(|text| Script { text, origin })))
    }
}

/// Warns of a Classifier that has a list of constraints in `field`.
fn constraint_list_warning(field: &str, spec: &Origin) -> Diagnostic {
    let cause = if field == CONSTRAINT {
        format!("today's Sveltos refuses a {CONSTRAINT} that is a list")
    } else {
        format!(
            "today's Sveltos has no {OLD_CONSTRAINTS}, and without it this Classifier matches every cluster"
        )
    };
    Diagnostic::at(&spec.key(field), cause)
        .about(DiagnosticKind::OtherVersion)
        .help(format!(
            "write {CONSTRAINT}, with one list of resourceSelectors"
        ))
}

impl VersionConstraint {
    /// Whether a Kubernetes version meets the constraint, whatever suffix its distribution adds.
    /// A constraint with fewer than three numbers is a range. There is no answer if either cannot be parsed.
    pub fn admits(&self, version: &str) -> Option<bool> {
        fn without_suffix(version: &str) -> &str {
            version.trim().split(['-', '+']).next().unwrap_or_default()
        }
        let operator = match self.comparison {
            Comparison::Equal => "=",
            Comparison::NotEqual => "!=",
            Comparison::GreaterThan => ">",
            Comparison::LessThan => "<",
            Comparison::GreaterThanOrEqualTo => ">=",
            Comparison::LessThanOrEqualTo => "<=",
        };
        let constraint =
            semver::Constraint::parse(&format!("{operator}{}", without_suffix(&self.version)))?;
        Some(constraint.allows(&semver::Version::parse(without_suffix(version))?))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("1.25", Comparison::Equal, Some(true))]
    #[case("1.25.x", Comparison::NotEqual, Some(false))]
    #[case("v1.25.3", Comparison::Equal, Some(true))]
    #[case("1.25", Comparison::GreaterThan, Some(false))]
    #[case("1.25.0", Comparison::GreaterThan, Some(true))]
    #[case("1.9.0", Comparison::GreaterThanOrEqualTo, Some(true))]
    #[case("1.25", Comparison::LessThan, Some(false))]
    #[case("1.25", Comparison::LessThanOrEqualTo, Some(true))]
    #[case("new", Comparison::Equal, None)]
    fn a_partial_version_is_a_range(
        #[case] version: &str,
        #[case] comparison: Comparison,
        #[case] admitted: Option<bool>,
    ) {
        let constraint = VersionConstraint {
            version: version.into(),
            comparison,
        };
        assert_eq!(constraint.admits("v1.25.3+rke2r1"), admitted);
    }
}
