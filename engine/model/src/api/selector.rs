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
    /// Whether there is no requirement.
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
        let equal = self.match_labels.iter().map(|(key, value)| {
            (
                key,
                Self {
                    match_labels: [(key.clone(), value.clone())].into(),
                    ..Self::default()
                },
            )
        });
        let other = self.match_expressions.iter().map(|expression| {
            (
                &expression.key,
                Self {
                    match_expressions: vec![expression.clone()],
                    ..Self::default()
                },
            )
        });
        equal.chain(other)
    }

    /// The values that the requirements list, for each label that they are about.
    pub fn listed_values(&self) -> BTreeMap<&Name, Vec<&str>> {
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

    /// The selector of what both match.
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

    /// The fewest labels that it matches; none if there are none that it does.
    pub fn witness(&self) -> Option<Labels> {
        let mut labels = self.match_labels.clone();
        for key in self
            .match_expressions
            .iter()
            .map(|expression| &expression.key)
        {
            let listed = self
                .match_expressions
                .iter()
                .filter(|it| it.key == *key)
                .flat_map(|it| &it.values);
            let spellings = (0..).map(|more| Name::from(format!("other{}", "x".repeat(more))));
            let unlisted = spellings
                .filter(|value| listed.clone().all(|listed| listed != value))
                .take(1);
            let mut candidates = [None]
                .into_iter()
                .chain(listed.clone().cloned().chain(unlisted).map(Some));
            let fits = |value: &Option<Name>| {
                let alone: Labels = value
                    .iter()
                    .map(|value| (key.clone(), value.clone()))
                    .collect();
                self.requirements()
                    .all(|(other, requirement)| other != key || requirement.matches(&alone))
            };
            if !labels.contains_key(key) {
                labels.extend(candidates.find(fits)?.map(|value| (key.clone(), value)));
            }
        }
        self.matches(&labels).then_some(labels)
    }

    /// The selector in a field of a spec, in either of its forms. A malformed one matches nothing.
    pub fn written(field: &serde_json::Value) -> Self {
        field
            .as_str()
            .map_or_else(|| Self::deserialize(field).ok(), |text| text.parse().ok())
            .unwrap_or_default()
    }

    fn add(&mut self, Requirement { key, test }: Requirement) -> Option<()> {
        let (operator, values) = match test {
            Test::In(values) => (Operator::In, values),
            Test::NotIn(values) => (Operator::NotIn, values),
            Test::Exists => (Operator::Exists, Vec::new()),
            Test::DoesNotExist => (Operator::DoesNotExist, Vec::new()),
            // The structured form, which a profile's selector becomes, cannot compare numbers.
            Test::Above(_) | Test::Below(_) => return None,
        };
        let (key, values): (Name, Vec<Name>) =
            (key.into(), values.into_iter().map(Name::from).collect());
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
        Some(())
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut selector = Self::default();
        for term in Requirement::terms(text) {
            term.parse().ok().and_then(|requirement| selector.add(requirement)).ok_or_else(|| {
                format!("`{term}` is not a label requirement; write it like env=prod or zone in (a,b)")
            })?;
        }
        Ok(selector)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equal = self
            .match_labels
            .iter()
            .map(|(key, value)| format!("{key}={value}"));
        let other = self.match_expressions.iter().map(
            |Expression {
                 key,
                 operator,
                 values,
             }| match operator {
                Operator::In => format!("{key} in ({})", values.join(",")),
                Operator::NotIn => format!("{key} notin ({})", values.join(",")),
                Operator::Exists => key.to_string(),
                Operator::DoesNotExist => format!("!{key}"),
            },
        );
        f.write_str(&equal.chain(other).collect::<Vec<_>>().join(","))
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
        assert_eq!(text.parse::<Selector>().unwrap().witness(), expected);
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
