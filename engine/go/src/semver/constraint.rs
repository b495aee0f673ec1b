//! Version constraints as Masterminds/semver 3.4 checks them. npm's and Cargo's rules differ from these.

use std::sync::LazyLock;

use regex::Regex;

use super::Version;

const VERSION: &str = r"v?[0-9xX*]+(?:\.[0-9xX*]+){0,2}(?:-[0-9A-Za-z.-]+)?(?:\+[0-9A-Za-z.-]+)?";

static SPAN: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!(r"\s*({VERSION})\s+-\s+({VERSION})\s*")));
static BOUND: LazyLock<Regex> = LazyLock::new(|| {
    compile(&format!(
        r"^\s*(!=|>=|=>|<=|=<|~>|[=<>~^]|)\s*({VERSION})(\s*,\s*|\s+|$)"
    ))
});

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns in this file are valid")
}

/// Alternatives, each a set of bounds that must all hold.
pub struct Constraint(Vec<Vec<Bound>>);

struct Bound {
    operator: Operator,
    version: Version,
    /// How many of the three numbers were given, before any wildcard.
    given: usize,
}

#[derive(Clone, Copy)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    Below,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

impl Constraint {
    pub fn parse(text: &str) -> Option<Self> {
        SPAN.replace_all(text, ">= $1, <= $2 ")
            .split("||")
            .map(bounds)
            .collect::<Option<_>>()
            .map(Self)
    }

    /// A prerelease passes only an alternative that itself names a prerelease.
    pub fn allows(&self, version: &Version) -> bool {
        self.0.iter().any(|bounds| {
            (version.prerelease.is_empty()
                || bounds
                    .iter()
                    .any(|bound| !bound.version.prerelease.is_empty()))
                && bounds.iter().all(|bound| bound.allows(version))
        })
    }
}

fn bounds(mut rest: &str) -> Option<Vec<Bound>> {
    let mut bounds = Vec::new();
    loop {
        let (whole, [operator, version, separator]) = BOUND.captures(rest)?.extract();
        bounds.push(Bound::new(operator, version)?);
        rest = &rest[whole.len()..];
        if rest.is_empty() && !separator.contains(',') {
            return Some(bounds);
        }
    }
}

impl Bound {
    fn new(operator: &str, text: &str) -> Option<Self> {
        let operator = match operator {
            "!=" => Operator::NotEqual,
            ">" => Operator::Above,
            "<" => Operator::Below,
            ">=" | "=>" => Operator::AtLeast,
            "<=" | "=<" => Operator::AtMost,
            "~" | "~>" => Operator::Tilde,
            "^" => Operator::Caret,
            _ => Operator::Equal,
        };
        let (core, suffixes) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
        let numbers: Vec<_> = core
            .trim_start_matches('v')
            .split('.')
            .take_while(|n| !["x", "X", "*"].contains(n))
            .collect();
        let core = if numbers.is_empty() {
            "0".to_owned()
        } else {
            numbers.join(".")
        };
        Some(Self {
            operator,
            version: Version::parse(&(core + suffixes))?,
            given: numbers.len(),
        })
    }

    fn allows(&self, version: &Version) -> bool {
        let order = version.cmp(&self.version);
        let leading = |count: usize| version.numbers[..count].cmp(&self.version.numbers[..count]);
        let [major, minor, _] = self.version.numbers;
        match (self.operator, self.given) {
            (Operator::Below, _) => order.is_lt(),
            (Operator::AtLeast, _) => order.is_ge(),
            (Operator::Equal, 3) => order.is_eq(),
            (Operator::NotEqual, 0 | 3) => order.is_ne(),
            (Operator::NotEqual, 1) => leading(1).is_ne(),
            (Operator::NotEqual, _) => {
                leading(2).is_ne() || version.prerelease != self.version.prerelease
            }
            (Operator::Above, 0 | 3) => order.is_gt(),
            (Operator::Above, given) => leading(given).is_gt(),
            (Operator::AtMost, 3) => order.is_le(),
            (Operator::AtMost, given) => leading(if given == 1 { 1 } else { 2 }).is_le(),
            (Operator::Equal | Operator::Tilde, 0 | 3) if self.version.numbers == [0; 3] => {
                order.is_ge()
            }
            (Operator::Equal | Operator::Tilde, given) => {
                order.is_ge() && leading(given.min(2)).is_eq()
            }
            (Operator::Caret, given) => {
                let fixed = if major > 0 || given == 1 {
                    1
                } else if minor > 0 || given == 2 {
                    2
                } else {
                    3
                };
                order.is_ge() && leading(fixed).is_eq()
            }
        }
    }
}
