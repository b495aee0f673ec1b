//! Label selectors in kubectl's string form.

use std::str::FromStr;
use std::sync::LazyLock;

use regex_lite::Regex;

const NAME: &str = "[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const DNS_LABEL: &str = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?";
const MAX_PREFIX_BYTES: usize = 253;

static KEY: LazyLock<Regex> =
    LazyLock::new(|| anchored(&format!(r"(?:{DNS_LABEL}(?:\.{DNS_LABEL})*/)?{NAME}")));
static VALUE: LazyLock<Regex> = LazyLock::new(|| anchored(&format!("(?:{NAME})?")));
static COMPARISON: LazyLock<Regex> =
    LazyLock::new(|| anchored(r"([^\s=!<>]+)\s*(==|!=|=|<|>)\s*(.*)"));
static SET: LazyLock<Regex> = LazyLock::new(|| anchored(r"(\S+)\s+(in|notin)\s*\(([^()]*)\)"));

fn anchored(pattern: &str) -> Regex {
    Regex::new(&format!("^(?s:{pattern})$")).expect("the selector grammar is a valid expression")
}

/// Requirements that must all hold. With none, everything matches.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Selector(Vec<Requirement>);

/// A requirement that Kubernetes would refuse.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SelectorError {
    #[error(
        "`{0}` is not one of `key`, `!key`, `key=value`, `key!=value`, `key in (..)`, `key notin (..)`"
    )]
    Syntax(String),
    #[error("`{0}` is not a valid label key")]
    Key(String),
    #[error("`{0}` is not a valid label value")]
    Value(String),
    #[error("`{0}` is compared with something other than a whole number")]
    Number(String),
}

/// One term of a selector, such as `zone in (a,b)`.
#[derive(Debug, Clone, PartialEq)]
pub struct Requirement {
    /// The key of the label.
    pub key: String,
    /// The condition on that label.
    pub test: Test,
}

/// The operator and values of a [`Requirement`]. `=` is `In` with one value, and `!=` is `NotIn`.
#[derive(Debug, Clone, PartialEq)]
pub enum Test {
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
        self.0
            .iter()
            .all(|Requirement { key, test }| test.passes(label(key).as_ref().map(S::as_ref)))
    }
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        Requirement::terms(text)
            .map(str::parse)
            .collect::<Result<_, _>>()
            .map(Self)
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

    fn parse(key: &str, operator: &str, operand: &str) -> Result<Self, SelectorError> {
        let value = |text: &str| {
            if !VALUE.is_match(text) {
                return Err(SelectorError::Value(text.to_owned()));
            }
            Ok(text.to_owned())
        };
        let list = || {
            operand
                .split(',')
                .map(str::trim)
                .map(value)
                .collect::<Result<_, _>>()
        };
        let bound = || {
            let bound = value(operand).ok().and_then(|number| number.parse().ok());
            bound.ok_or_else(|| SelectorError::Number(key.to_owned()))
        };
        Ok(match operator {
            "in" => Self::In(list()?),
            "notin" => Self::NotIn(list()?),
            "!=" => Self::NotIn(vec![value(operand)?]),
            ">" => Self::Above(bound()?),
            "<" => Self::Below(bound()?),
            _ => Self::In(vec![value(operand)?]),
        })
    }
}

impl Requirement {
    /// Splits a selector such as `env=prod,zone in (a,b)` into the text of each requirement.
    pub fn terms(selector: &str) -> impl Iterator<Item = &str> {
        let mut in_set = false;
        let terms = selector.split(move |character| {
            in_set = character == '(' || (in_set && character != ')');
            character == ',' && !in_set
        });
        // Splitting a blank selector gives one blank term, which is no requirement.
        let blank_terms = usize::from(selector.trim().is_empty());
        terms.skip(blank_terms).map(str::trim)
    }
}

impl FromStr for Requirement {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        let parts = SET
            .captures(text)
            .or_else(|| COMPARISON.captures(text))
            .map(|parts| parts.extract().1);
        let (key, test) = match (parts, text.strip_prefix('!')) {
            (Some([key, operator, operand]), _) => (key, Test::parse(key, operator, operand)),
            (None, Some(key)) => (key.trim_start(), Ok(Test::DoesNotExist)),
            (None, None) => (text, Ok(Test::Exists)),
        };
        if key.is_empty() || key.contains(char::is_whitespace) {
            return Err(SelectorError::Syntax(text.to_owned()));
        }
        let prefix_length = key.find('/').unwrap_or(0);
        if !KEY.is_match(key) || prefix_length > MAX_PREFIX_BYTES {
            return Err(SelectorError::Key(key.to_owned()));
        }
        Ok(Self {
            key: key.to_owned(),
            test: test?,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rstest::rstest;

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
    #[case("a=b,", SelectorError::Syntax("".into()))]
    #[case("a in (b", SelectorError::Syntax("a in (b".into()))]
    #[case("!a=b", SelectorError::Key("a=b".into()))]
    #[case("X.io/a", SelectorError::Key("X.io/a".into()))]
    #[case("a=b c", SelectorError::Value("b c".into()))]
    #[case("a>b", SelectorError::Number("a".into()))]
    fn bad_strings_are_explained(#[case] text: &str, #[case] expected: SelectorError) {
        assert_eq!(text.parse::<Selector>(), Err(expected));
    }
}
