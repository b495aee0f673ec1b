//! Label selectors, as structures and as kubectl's strings.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use fleet_twin_patch::{Requirement, Test};
use serde::{Deserialize, Serialize};

use super::Labels;
use crate::Name;

/// Requirements on labels, all of which must hold.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Selector {
    match_labels: Labels,
    match_expressions: Vec<Expression>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Expression {
    key: Name,
    operator: Operator,
    #[serde(default)]
    values: Vec<Name>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// Whether `labels` meet every requirement. An empty selector matches nothing, as in Sveltos.
    pub fn matches(&self, labels: &Labels) -> bool {
        let holds = |expression: &Expression| {
            let value = labels.get(&expression.key);
            let listed = value.is_some_and(|value| expression.values.contains(value));
            match expression.operator {
                Operator::In => listed,
                Operator::NotIn => !listed,
                Operator::Exists => value.is_some(),
                Operator::DoesNotExist => value.is_none(),
            }
        };
        !self.is_empty()
            && self
                .match_labels
                .iter()
                .all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(holds)
    }

    /// Each requirement as a selector of its own, with the label that it is about.
    pub fn requirements(&self) -> impl Iterator<Item = (&Name, Self)> {
        let equalities = self.match_labels.iter().map(|(key, value)| {
            let requirement = Self {
                match_labels: [(key.clone(), value.clone())].into(),
                ..Self::default()
            };
            (key, requirement)
        });
        let expressions = self.match_expressions.iter().map(|expression| {
            let requirement = Self {
                match_expressions: vec![expression.clone()],
                ..Self::default()
            };
            (&expression.key, requirement)
        });
        equalities.chain(expressions)
    }

    /// The values that the requirements list, for each label that they are about.
    pub(crate) fn listed_values(&self) -> BTreeMap<&Name, Vec<&str>> {
        let mut listed: BTreeMap<&Name, Vec<&str>> = BTreeMap::new();
        for (key, value) in &self.match_labels {
            listed.entry(key).or_default().push(value);
        }
        for expression in &self.match_expressions {
            let values = expression.values.iter().map(|value| &**value);
            listed.entry(&expression.key).or_default().extend(values);
        }
        listed
    }

    /// A selector with the requirements of both.
    #[must_use]
    pub fn and(&self, other: &Self) -> Self {
        let mut both = self.clone();
        for (key, value) in &other.match_labels {
            let values = vec![value.clone()];
            both.match_expressions.push(Expression {
                key: key.clone(),
                operator: Operator::In,
                values,
            });
        }
        both.match_expressions
            .extend(other.match_expressions.iter().cloned());
        both
    }

    /// A smallest set of labels that the selector matches, or `None` if it can match nothing.
    pub fn minimal_labels(&self) -> Option<Labels> {
        let mut labels = self.match_labels.clone();
        for Expression { key, .. } in &self.match_expressions {
            if labels.contains_key(key) || self.allows(key, None) {
                continue;
            }
            labels.insert(key.clone(), self.allowed_value(key)?);
        }
        self.matches(&labels).then_some(labels)
    }

    /// A value that meets every requirement on `key`: the first listed one that does, or else an unlisted one.
    fn allowed_value(&self, key: &Name) -> Option<Name> {
        let listed = self
            .match_expressions
            .iter()
            .filter(|expression| expression.key == *key)
            .flat_map(|expression| &expression.values);
        let unlisted = (0..)
            .map(|length| Name::from(format!("other{}", "x".repeat(length))))
            .filter(|candidate| listed.clone().all(|value| value != candidate))
            .take(1);
        listed
            .clone()
            .cloned()
            .chain(unlisted)
            .find(|value| self.allows(key, Some(value)))
    }

    /// Whether every requirement on `key` holds when the label has this value, or is absent.
    fn allows(&self, key: &Name, value: Option<&Name>) -> bool {
        let labels = Labels::from_iter(value.map(|value| (key.clone(), value.clone())));
        self.requirements()
            .all(|(label, requirement)| label != key || requirement.matches(&labels))
    }

    /// The selector in a field of a spec, in either of its forms. A malformed one matches nothing.
    pub fn written(field: &serde_json::Value) -> Self {
        match field.as_str() {
            Some(text) => text.parse().unwrap_or_default(),
            None => Self::deserialize(field).unwrap_or_default(),
        }
    }

    /// Adds a requirement, and returns whether a structured selector can express it.
    fn try_add(&mut self, Requirement { key, test }: Requirement) -> bool {
        let (operator, values) = match test {
            Test::In(values) => (Operator::In, values),
            Test::NotIn(values) => (Operator::NotIn, values),
            Test::Exists => (Operator::Exists, Vec::new()),
            Test::DoesNotExist => (Operator::DoesNotExist, Vec::new()),
            // The structured form, which a profile's selector becomes, cannot compare numbers.
            Test::Above(_) | Test::Below(_) => return false,
        };
        let key = Name::from(key);
        let values: Vec<Name> = values.into_iter().map(Name::from).collect();
        match (operator, &values[..]) {
            (Operator::In, [value]) if !self.match_labels.contains_key(&key) => {
                self.match_labels.insert(key, value.clone());
            }
            _ => self.match_expressions.push(Expression {
                key,
                operator,
                values,
            }),
        }
        true
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut selector = Self::default();
        for term in Requirement::terms(text) {
            let is_added = match term.parse() {
                Ok(requirement) => selector.try_add(requirement),
                Err(_) => false,
            };
            if !is_added {
                return Err(format!(
                    "`{term}` is not a label requirement; write it like env=prod or zone in (a,b)"
                ));
            }
        }
        Ok(selector)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equalities = self
            .match_labels
            .iter()
            .map(|(key, value)| format!("{key}={value}"));
        let expressions = self.match_expressions.iter().map(Expression::to_string);
        f.write_str(&equalities.chain(expressions).collect::<Vec<_>>().join(","))
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        match self.operator {
            Operator::In => write!(f, "{key} in ({})", self.values.join(",")),
            Operator::NotIn => write!(f, "{key} notin ({})", self.values.join(",")),
            Operator::Exists => write!(f, "{key}"),
            Operator::DoesNotExist => write!(f, "!{key}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("env=prod", true)]
    #[case(" env == prod , zone in (a, b)", true)]
    #[case("env=prod,env=dev", false)]
    #[case("env!=prod", false)]
    #[case("tier!=gold,zone notin (c)", true)]
    #[case("zone,!tier", true)]
    #[case("", false)]
    fn strings_select_as_in_kubectl(#[case] text: &str, #[case] matches: bool) {
        let labels = Labels::from([("env".into(), "prod".into()), ("zone".into(), "b".into())]);
        assert_eq!(text.parse::<Selector>().unwrap().matches(&labels), matches);
    }

    #[rstest]
    #[case("env=prod,!old,zone!=a", Some("env=prod"))]
    #[case("zone in (a,b),zone notin (a),gpu", Some("gpu=other,zone=b"))]
    #[case("env=prod,env=dev", None)]
    #[case("a,!a", None)]
    #[case("", None)]
    fn a_witness_has_the_fewest_labels_that_match(
        #[case] text: &str,
        #[case] labels: Option<&str>,
    ) {
        let expected = labels.map(|labels| labels.parse::<Selector>().unwrap().match_labels);
        assert_eq!(text.parse::<Selector>().unwrap().minimal_labels(), expected);
    }

    #[rstest]
    fn malformed_strings_are_refused(
        #[values(
            "env: prod",
            "=a",
            "a in b",
            "a near (b)",
            "a=b,",
            "a in (b",
            "a>1",
            "!a=b",
            "a=b/c"
        )]
        text: &str,
    ) {
        assert!(text.parse::<Selector>().is_err());
    }
}
