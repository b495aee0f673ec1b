//! Version constraints as Masterminds/semver 3.4 checks them. npm's and Cargo's rules differ from these.

use std::sync::LazyLock;

use regex::Regex;

use super::Version;

const VERSION: &str = r"v?[0-9xX*]+(?:\.[0-9xX*]+){0,2}(?:-[0-9A-Za-z.-]+)?(?:\+[0-9A-Za-z.-]+)?";

static HYPHEN_RANGE: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!(r"\s*({VERSION})\s+-\s+({VERSION})\s*")));
static BOUND: LazyLock<Regex> = LazyLock::new(|| {
    compile(&format!(
        r"^\s*(!=|>=|=>|<=|=<|~>|[=<>~^]|)\s*({VERSION})(\s*,\s*|\s+|$)"
    ))
});

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns in this file are valid")
}

/// A version range. It is a list of alternatives, each a set of bounds that must all hold.
pub struct Constraint(Vec<Vec<Bound>>);

struct Bound {
    operator: Operator,
    version: Version,
    /// The count of version numbers that come before any wildcard, from 0 to 3.
    given_numbers: usize,
}

#[derive(Clone, Copy)]
enum Operator {
    Equal,
    NotEqual,
    Greater,
    Less,
    GreaterOrEqual,
    LessOrEqual,
    Tilde,
    Caret,
}

impl Constraint {
    pub fn parse(text: &str) -> Option<Self> {
        HYPHEN_RANGE
            .replace_all(text, ">= $1, <= $2 ")
            .split("||")
            .map(parse_bounds)
            .collect::<Option<_>>()
            .map(Self)
    }

    /// A prerelease passes only an alternative that itself names a prerelease.
    pub fn allows(&self, version: &Version) -> bool {
        self.0.iter().any(|bounds| {
            let is_prerelease = |version: &Version| !version.prerelease.is_empty();
            if is_prerelease(version) && !bounds.iter().any(|bound| is_prerelease(&bound.version)) {
                return false;
            }
            bounds.iter().all(|bound| bound.allows(version))
        })
    }
}

fn parse_bounds(mut rest: &str) -> Option<Vec<Bound>> {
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
            ">" => Operator::Greater,
            "<" => Operator::Less,
            ">=" | "=>" => Operator::GreaterOrEqual,
            "<=" | "=<" => Operator::LessOrEqual,
            "~" | "~>" => Operator::Tilde,
            "^" => Operator::Caret,
            _ => Operator::Equal,
        };
        let (core, suffixes) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
        let numbers: Vec<_> = core
            .trim_start_matches('v')
            .split('.')
            .take_while(|number| !["x", "X", "*"].contains(number))
            .collect();
        let core = if numbers.is_empty() {
            "0".to_owned()
        } else {
            numbers.join(".")
        };
        Some(Self {
            operator,
            version: Version::parse(&(core + suffixes))?,
            given_numbers: numbers.len(),
        })
    }

    fn allows(&self, version: &Version) -> bool {
        let order = version.cmp(&self.version);
        let compare_first =
            |count: usize| version.numbers[..count].cmp(&self.version.numbers[..count]);
        let [major, minor, _] = self.version.numbers;
        match (self.operator, self.given_numbers) {
            (Operator::Less, _) => order.is_lt(),
            (Operator::GreaterOrEqual, _) => order.is_ge(),
            (Operator::Equal, 3) => order.is_eq(),
            (Operator::NotEqual, 0 | 3) => order.is_ne(),
            (Operator::NotEqual, 1) => compare_first(1).is_ne(),
            (Operator::NotEqual, _) => {
                compare_first(2).is_ne() || version.prerelease != self.version.prerelease
            }
            (Operator::Greater, 0 | 3) => order.is_gt(),
            (Operator::Greater, given_numbers) => compare_first(given_numbers).is_gt(),
            (Operator::LessOrEqual, 3) => order.is_le(),
            (Operator::LessOrEqual, given_numbers) => {
                compare_first(if given_numbers == 1 { 1 } else { 2 }).is_le()
            }
            (Operator::Equal | Operator::Tilde, 0 | 3) if self.version.numbers == [0; 3] => {
                order.is_ge()
            }
            (Operator::Equal | Operator::Tilde, given_numbers) => {
                order.is_ge() && compare_first(given_numbers.min(2)).is_eq()
            }
            (Operator::Caret, given_numbers) => {
                let fixed = if major > 0 || given_numbers == 1 {
                    1
                } else if minor > 0 || given_numbers == 2 {
                    2
                } else {
                    3
                };
                order.is_ge() && compare_first(fixed).is_eq()
            }
        }
    }
}
