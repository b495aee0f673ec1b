//! Which objects a patch is for.
//!
//! There are two tests. Kustomize's matches whole fields and takes an omitted namespace for
//! `default`. Sveltos's own, which screens resources before kustomize sees them, matches any part of
//! a field as it is written.

use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;
use crate::object::{Identity, spelling, text};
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
        Ok(matcher.admits(object) && matcher.selects(object, &Identity::of(object)))
    }
}

/// A target, compiled.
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

    /// Sveltos's test.
    pub fn admits(&self, object: &Value) -> bool {
        self.namespace
            .occurs_in(text(&object["metadata"]["namespace"]))
            && self.name.occurs_in(text(&object["metadata"]["name"]))
            && self.matches_type_and_selectors(object, Pattern::occurs_in)
    }

    /// Kustomize's test, in which a renamed object also answers to its `original` identity.
    pub fn selects(&self, object: &Value, original: &Identity) -> bool {
        self.matches_type_and_selectors(object, Pattern::spans) && {
            let identities = [&Identity::of(object), original];
            identities
                .iter()
                .any(|identity| self.namespace.spans(&identity.namespace))
                && identities
                    .iter()
                    .any(|identity| self.name.spans(&identity.name))
        }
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
                .matches(|key| metadata["labels"].get(key).map(spelling))
            && self
                .annotations
                .matches(|key| metadata["annotations"].get(key).map(spelling))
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

    fn occurs_in(&self, field: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Literal(word) => field.contains(word),
            Self::Expression { part, .. } => part.is_match(field),
        }
    }

    fn spans(&self, field: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Literal(word) => field == word,
            Self::Expression { whole, .. } => whole.is_match(field),
        }
    }
}
