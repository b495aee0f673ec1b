//! Label selectors, from kubectl's string form or from `matchLabels` and `matchExpressions`.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::Deserialize;

const NAME: &str = "[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const DNS_LABEL: &str = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?";
const MAX_PREFIX_BYTES: usize = 253;

static KEY: LazyLock<Regex> = LazyLock::new(|| whole(&format!(r"(?:{DNS_LABEL}(?:\.{DNS_LABEL})*/)?{NAME}")));
static VALUE: LazyLock<Regex> = LazyLock::new(|| whole(&format!("(?:{NAME})?")));
static COMPARISON: LazyLock<Regex> = LazyLock::new(|| whole(r"([^\s=!<>]+)\s*(==|!=|=|<|>)\s*(.*)"));
static SET: LazyLock<Regex> = LazyLock::new(|| whole(r"(\S+)\s+(in|notin)\s*\(([^()]*)\)"));

fn whole(pattern: &str) -> Regex {
    Regex::new(&format!("^(?s:{pattern})$")).expect("the selector grammar is a valid expression")
}

/// Requirements that must all hold. With none, everything matches.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "Structured")]
pub struct Selector(Vec<Requirement>);

/// A selector that Kubernetes would refuse.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("`{0}` is not one of `key`, `!key`, `key=value`, `key!=value`, `key in (..)`, `key notin (..)`")]
    Syntax(String),
    #[error("`{0}` is not a valid label key")]
    Key(String),
    #[error("`{0}` is not a valid label value")]
    Value(String),
    #[error("`{0}` is compared with something other than a whole number")]
    Number(String),
    #[error("`{0}`: In and NotIn need values; Exists and DoesNotExist take none")]
    Operands(String),
}

#[derive(Debug, Clone, PartialEq)]
struct Requirement {
    key: String,
    test: Test,
}

#[derive(Debug, Clone, PartialEq)]
enum Test {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    DoesNotExist,
    Above(i64),
    Below(i64),
}

impl Selector {
    /// Whether the labels that `label` looks up meet every requirement.
    pub fn matches<S: AsRef<str>>(&self, label: impl Fn(&str) -> Option<S>) -> bool {
        self.0.iter().all(|Requirement { key, test }| test.passes(label(key).as_ref().map(S::as_ref)))
    }
}

impl Test {
    fn passes(&self, label: Option<&str>) -> bool {
        let among = |values: &[String]| values.iter().any(|value| Some(value.as_str()) == label);
        let number = || label.and_then(|label| label.parse::<i64>().ok());
        match self {
            Self::In(values) => among(values),
            Self::NotIn(values) => !among(values),
            Self::Exists => label.is_some(),
            Self::DoesNotExist => label.is_none(),
            Self::Above(bound) => number().is_some_and(|number| number > *bound),
            Self::Below(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

impl Requirement {
    fn new(key: &str, test: Test) -> Result<Self, Error> {
        if !KEY.is_match(key) || key.find('/').is_some_and(|prefix| prefix > MAX_PREFIX_BYTES) {
            return Err(Error::Key(key.to_owned()));
        }
        if let Test::In(values) | Test::NotIn(values) = &test
            && let Some(value) = values.iter().find(|value| !VALUE.is_match(value))
        {
            return Err(Error::Value(value.clone()));
        }
        Ok(Self { key: key.to_owned(), test })
    }

    fn from_term(term: SelectorTerm<'_>) -> Result<Self, Error> {
        let SelectorTerm { text, key, operator, values } = term;
        let owned = || values.iter().map(|value| (*value).to_owned()).collect();
        let bound = || {
            let bound =
                values.first().filter(|value| VALUE.is_match(value)).and_then(|value| value.parse().ok());
            bound.ok_or_else(|| Error::Number(key.to_owned()))
        };
        let test = match operator {
            _ if key.is_empty() || key.contains(char::is_whitespace) => {
                return Err(Error::Syntax(text.to_owned()));
            }
            SelectorOperator::In => Test::In(owned()),
            SelectorOperator::NotIn => Test::NotIn(owned()),
            SelectorOperator::Exists => Test::Exists,
            SelectorOperator::DoesNotExist => Test::DoesNotExist,
            SelectorOperator::Above => Test::Above(bound()?),
            SelectorOperator::Below => Test::Below(bound()?),
        };
        Self::new(key, test)
    }
}

/// One requirement of a selector in kubectl's string form. Its key and values have yet to be checked.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct SelectorTerm<'a> {
    pub text: &'a str,
    pub key: &'a str,
    pub operator: SelectorOperator,
    pub values: Vec<&'a str>,
}

/// How a [`SelectorTerm`] tests its label. `=` is `In` with one value, and `!=` is `NotIn`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum SelectorOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Above,
    Below,
}

impl<'a> SelectorTerm<'a> {
    /// The terms of a selector such as `env=prod,zone in (a,b)`. Text that fits no form is a bare key.
    pub fn split(selector: &'a str) -> impl Iterator<Item = Self> {
        let mut in_set = false;
        let terms = selector.split(move |character| {
            in_set = character == '(' || (in_set && character != ')');
            character == ',' && !in_set
        });
        terms.filter(|_| !selector.trim().is_empty()).map(|text| Self::parse(text.trim()))
    }

    fn parse(text: &'a str) -> Self {
        use SelectorOperator::{Above, Below, DoesNotExist, Exists, In, NotIn};
        let Some(parts) = SET.captures(text).or_else(|| COMPARISON.captures(text)) else {
            let (key, operator) =
                text.strip_prefix('!').map_or((text, Exists), |key| (key.trim_start(), DoesNotExist));
            return Self { text, key, operator, values: Vec::new() };
        };
        let (_, [key, operator, operand]) = parts.extract();
        let list = || operand.split(',').map(str::trim).collect();
        let (operator, values) = match operator {
            "in" => (In, list()),
            "notin" => (NotIn, list()),
            "!=" => (NotIn, vec![operand]),
            ">" => (Above, vec![operand]),
            "<" => (Below, vec![operand]),
            _ => (In, vec![operand]),
        };
        Self { text, key, operator, values }
    }
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        SelectorTerm::split(text).map(Requirement::from_term).collect::<Result<_, _>>().map(Self)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Structured {
    match_labels: Option<BTreeMap<String, String>>,
    match_expressions: Option<Vec<Expression>>,
}

#[derive(Deserialize)]
struct Expression {
    key: String,
    operator: Operator,
    values: Option<Vec<String>>,
}

#[derive(Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl TryFrom<Structured> for Selector {
    type Error = Error;

    fn try_from(selector: Structured) -> Result<Self, Error> {
        let labels = selector.match_labels.into_iter().flatten();
        let labels = labels.map(|(key, value)| Requirement::new(&key, Test::In(vec![value])));
        let expressions = selector.match_expressions.into_iter().flatten().map(|expression| {
            let test = match (expression.operator, expression.values.filter(|values| !values.is_empty())) {
                (Operator::In, Some(values)) => Test::In(values),
                (Operator::NotIn, Some(values)) => Test::NotIn(values),
                (Operator::Exists, None) => Test::Exists,
                (Operator::DoesNotExist, None) => Test::DoesNotExist,
                _ => return Err(Error::Operands(expression.key)),
            };
            Requirement::new(&expression.key, test)
        });
        labels.chain(expressions).collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;

    fn matches(selector: &Selector) -> bool {
        let labels = BTreeMap::from([("a", "b"), ("x.io/e", "f"), ("n", "5"), ("blank", "")]);
        selector.matches(|key| labels.get(key))
    }

    #[rstest]
    #[case(" ", true)]
    #[case("a=b,c!=d,x.io/e in (f,g),h notin (i),n,!k", true)]
    #[case("  a == b ,\tx.io/e in( g , f ) , ! k ", true)]
    #[case("blank=,blank in ()", true)]
    #[case("n>4,n<6", true)]
    #[case("n>5", false)]
    #[case("a<1", false)]
    #[case("a=b,k", false)]
    #[case("a notin (b)", false)]
    #[case("k=", false)]
    fn strings_match_as_in_kubectl(#[case] text: &str, #[case] expected: bool) {
        assert_eq!(matches(&text.parse().unwrap()), expected);
    }

    #[rstest]
    #[case("a=b,", Error::Syntax("".into()))]
    #[case("a in (b", Error::Syntax("a in (b".into()))]
    #[case("!a=b", Error::Key("a=b".into()))]
    #[case("X.io/a", Error::Key("X.io/a".into()))]
    #[case("a=b c", Error::Value("b c".into()))]
    #[case("a>b", Error::Number("a".into()))]
    fn bad_strings_are_explained(#[case] text: &str, #[case] expected: Error) {
        assert_eq!(text.parse::<Selector>(), Err(expected));
    }

    #[rstest]
    #[case(json!({}), Some(true))]
    #[case(json!({"matchLabels": {"a": "c"}}), Some(false))]
    #[case(json!({"matchExpressions": [{"key": "k", "operator": "NotIn", "values": ["b"]}]}), Some(true))]
    #[case(json!({"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}), Some(false))]
    #[case(json!({"matchExpressions": [{"key": "a", "operator": "In", "values": []}]}), None)]
    #[case(json!({"matchExpressions": [{"key": "a", "operator": "Exists", "values": ["b"]}]}), None)]
    fn the_structured_form_matches_or_is_refused(#[case] selector: Value, #[case] expected: Option<bool>) {
        assert_eq!(serde_json::from_value(selector).ok().as_ref().map(matches), expected);
    }
}
