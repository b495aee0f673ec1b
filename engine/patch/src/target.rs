//! The selection of the objects that a patch applies to.
//!
//! There are two tests. Kustomize's matches whole fields and takes an omitted namespace for
//! `default`. Sveltos's own, which screens resources before kustomize sees them, matches any part of
//! a field as it is written.

use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;
use crate::object::{Identity, scalar_text, text};
use crate::selector::Selector;

/// The `target` of a patch or drift exclusion. An empty field matches everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Target {
    /// A regular expression for the whole API group.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group: String,
    /// A regular expression for the whole API version, without the group.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// A regular expression for the whole kind.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// A regular expression for the whole namespace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// A regular expression for the whole name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// A kubectl-style selector over labels.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub label_selector: String,
    /// A kubectl-style selector over annotations.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub annotation_selector: String,
}

impl Target {
    /// Whether a patch with this target reaches `object` under [`Mode::Resources`](crate::Mode).
    pub fn selects(&self, object: &Value) -> Result<bool, Error> {
        let matcher = Matcher::new(self)?;
        Ok(matcher.matches_in_sveltos(object)
            && matcher.matches_in_kustomize(object, &Identity::of(object)))
    }
}

/// A [`Target`] with its patterns and selectors compiled.
#[derive(Debug, Clone)]
pub struct Matcher {
    group: Pattern,
    version: Pattern,
    kind: Pattern,
    namespace: Pattern,
    name: Pattern,
    labels: Selector,
    annotations: Selector,
}

impl Matcher {
    pub fn new(target: &Target) -> Result<Self, Error> {
        let selector = |field, text: &str| {
            text.parse::<Selector>()
                .map_err(|cause| Error::new(format!("target.{field}: {cause}")))
        };
        Ok(Self {
            group: Pattern::new("group", &target.group)?,
            version: Pattern::new("version", &target.version)?,
            kind: Pattern::new("kind", &target.kind)?,
            namespace: Pattern::new("namespace", &target.namespace)?,
            name: Pattern::new("name", &target.name)?,
            labels: selector("labelSelector", &target.label_selector)?,
            annotations: selector("annotationSelector", &target.annotation_selector)?,
        })
    }

    /// Whether Sveltos passes `object` on to kustomize.
    pub fn matches_in_sveltos(&self, object: &Value) -> bool {
        self.namespace
            .matches_part(text(&object["metadata"]["namespace"]))
            && self.name.matches_part(text(&object["metadata"]["name"]))
            && self.matches_type_and_selectors(object, Pattern::matches_part)
    }

    /// Whether kustomize patches `object`. A renamed object also matches by its `original`
    /// identity.
    pub fn matches_in_kustomize(&self, object: &Value, original: &Identity) -> bool {
        if !self.matches_type_and_selectors(object, Pattern::matches_whole) {
            return false;
        }
        let current = Identity::of(object);
        let namespace_matches = self.namespace.matches_whole(&current.namespace)
            || self.namespace.matches_whole(&original.namespace);
        namespace_matches
            && (self.name.matches_whole(&current.name) || self.name.matches_whole(&original.name))
    }

    fn matches_type_and_selectors(&self, object: &Value, test: fn(&Pattern, &str) -> bool) -> bool {
        let api_version = text(&object["apiVersion"]);
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let metadata = &object["metadata"];
        test(&self.kind, text(&object["kind"]))
            && test(&self.group, group)
            && test(&self.version, version)
            && self
                .labels
                .matches(|key| metadata["labels"].get(key).map(scalar_text))
            && self
                .annotations
                .matches(|key| metadata["annotations"].get(key).map(scalar_text))
    }
}

#[derive(Debug, Clone)]
enum Pattern {
    Any,
    /// Nearly every target is plain words, which need no compiling.
    Literal(String),
    Expression {
        part: Regex,
        whole: Regex,
    },
}

impl Pattern {
    fn new(field: &str, source: &str) -> Result<Self, Error> {
        if source.is_empty() {
            return Ok(Self::Any);
        }
        if source
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        {
            return Ok(Self::Literal(source.to_owned()));
        }
        let compile = |source: &str| {
            Regex::new(source).map_err(|cause| {
                Error::new(format!(
                    "target.{field} is not a regular expression: {cause}"
                ))
            })
        };
        Ok(Self::Expression {
            part: compile(source)?,
            whole: compile(&format!("^(?:{source})$"))?,
        })
    }

    fn matches_part(&self, field: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Literal(word) => field.contains(word),
            Self::Expression { part, .. } => part.is_match(field),
        }
    }

    fn matches_whole(&self, field: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Literal(word) => field == word,
            Self::Expression { whole, .. } => whole.is_match(field),
        }
    }
}
