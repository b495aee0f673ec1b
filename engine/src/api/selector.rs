//! Label selectors, as structures and as kubectl's strings.

use std::fmt;
use std::str::FromStr;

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
            && self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(holds)
    }

    fn add(&mut self, term: &str) -> Option<()> {
        let word = |text: &str| {
            let text = text.trim();
            text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c)).then(|| Name::from(text))
        };
        let (key, operator, values) =
            if let Some((head, list)) = term.strip_suffix(')').and_then(|t| t.split_once('(')) {
                let (key, operator) = head.trim().rsplit_once(char::is_whitespace)?;
                let operator =
                    [("in", Operator::In), ("notin", Operator::NotIn)].iter().find(|o| o.0 == operator)?.1;
                (key, operator, list.split(',').map(word).collect::<Option<_>>()?)
            } else if let Some((key, value)) = term.split_once("!=") {
                (key, Operator::NotIn, vec![word(value)?])
            } else if let Some((key, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
                (key, Operator::In, vec![word(value)?])
            } else if let Some(key) = term.strip_prefix('!') {
                (key, Operator::DoesNotExist, Vec::new())
            } else {
                (term, Operator::Exists, Vec::new())
            };
        let key = word(key).filter(|key| !key.is_empty())?;
        match (operator, &values[..]) {
            (Operator::In, [value]) if !self.match_labels.contains_key(&key) => {
                self.match_labels.insert(key, value.clone());
            }
            _ => self.match_expressions.push(Expression { key, operator, values }),
        }
        Some(())
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut selector = Self::default();
        let mut in_list = false;
        let terms = text.split(|c| {
            in_list = (in_list || c == '(') && c != ')';
            c == ',' && !in_list
        });
        for term in terms.map(str::trim).filter(|_| !text.trim().is_empty()) {
            selector.add(term).ok_or_else(|| {
                format!("`{term}` is not a label requirement; write it like env=prod or zone in (a,b)")
            })?;
        }
        Ok(selector)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equal = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let other =
            self.match_expressions.iter().map(|Expression { key, operator, values }| match operator {
                Operator::In => format!("{key} in ({})", values.join(",")),
                Operator::NotIn => format!("{key} notin ({})", values.join(",")),
                Operator::Exists => key.to_string(),
                Operator::DoesNotExist => format!("!{key}"),
            });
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
    fn malformed_strings_are_refused(
        #[values("env: prod", "=a", "a in b", "a near (b)", "a=b,", "a in (b")] text: &str,
    ) {
        assert!(text.parse::<Selector>().is_err());
    }
}
