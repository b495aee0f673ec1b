//! CEL as Sveltos runs it: cel-go 0.31's plain environment, checked before it is evaluated.
//!
//! The `cel` crate parses rules and computes on scalars. It has no checker, no cost limit and no fixed
//! order for maps, so checking and the walk over a rule are done here.

mod check;
mod eval;
mod pattern;
mod scalar;
mod signatures;
mod types;
mod value;

use ::cel::IdedExpr;
use ::cel::parser::{ParseErrors, Parser};
use check::Constants;
use serde_json::Value as Json;

use crate::{Error, ErrorKind};

const MAX_RULE_BYTES: usize = 16 << 10;
/// The deepest expression. Checking and evaluation recurse this far.
const MAX_DEPTH: u16 = 64;
/// The parser takes far more stack for each level than a caller can be asked to have.
const PARSER_STACK_BYTES: usize = 128 << 20;

/// A rule that cel-go would accept, ready to be evaluated any number of times.
#[derive(Debug, Clone)]
pub struct Cel {
    expression: IdedExpr,
    constants: Constants,
}

impl Cel {
    /// Parses and checks `rule`, in which each of `variables` may have any type.
    ///
    /// Mirrors libsveltos's `lib/cel/evaluator.go`, which declares only `resource`.
    pub fn compile(rule: &str, variables: &[&str]) -> Result<Self, Error> {
        if rule.len() > MAX_RULE_BYTES {
            return Err(Error::limit(format!(
                "the rule is longer than {} KiB",
                MAX_RULE_BYTES >> 10
            )));
        }
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new()
                .stack_size(PARSER_STACK_BYTES)
                .spawn_scoped(scope, || Self::parse_and_check(rule, variables));
            let thread = thread
                .map_err(|cause| Error::limit(format!("the parser cannot start: {cause}")))?;
            thread
                .join()
                .unwrap_or_else(|_| Err(Error::unsupported("the syntax of this rule")))
        })
    }

    fn parse_and_check(rule: &str, variables: &[&str]) -> Result<Self, Error> {
        let expression = parse(rule)?;
        // The parser expands a macro that cel-go lacks. Under another name, it stays a call.
        if rule.contains("existsOne") {
            check::check(&parse(&rule.replace("existsOne", "exists_One"))?, variables)?;
        }
        let constants = check::check(&expression, variables)?;
        Ok(Self {
            expression,
            constants,
        })
    }

    /// Whether the rule spells out `field`, after a dot or as a string, and so may read a field of that name.
    pub fn may_read(&self, field: &str) -> bool {
        self.constants.keys.contains(field)
    }

    /// Evaluates the rule. A result that is not a boolean is an error.
    pub fn holds(&self, variables: &[(&str, &Json)]) -> Result<bool, Error> {
        let result = eval::evaluate(self, variables)?;
        result.as_bool().ok_or_else(|| {
            Error::script(format!(
                "expected boolean result, got: {}",
                result.type_name()
            ))
        })
    }
}

fn parse(rule: &str) -> Result<IdedExpr, Error> {
    let parser = Parser::new()
        .max_recursion_depth(MAX_DEPTH)
        .enable_ident_escape_syntax(true);
    parser.parse(rule).map_err(parse_error)
}

fn parse_error(errors: ParseErrors) -> Error {
    let too_deep = errors.errors.iter().any(|error| {
        let cause = error
            .source
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default();
        [&error.msg, &cause]
            .iter()
            .any(|text| text.to_lowercase().contains("recursion limit"))
    });
    let first = errors.errors.first();
    Error {
        kind: if too_deep {
            ErrorKind::Limit
        } else {
            ErrorKind::Script
        },
        line: first
            .and_then(|error| u32::try_from(error.pos.0).ok())
            .filter(|line| *line > 0),
        message: match first {
            Some(error) if !too_deep => error.msg.clone(),
            _ => too_deep_message(),
        },
    }
}

fn too_deep_message() -> String {
    format!("the rule is nested more than {MAX_DEPTH} levels deep")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::Cel;

    #[rstest]
    #[case("resource.status.ready", true)]
    #[case("has(resource.status)", true)]
    #[case("resource['status'].ready", true)]
    #[case("'status' in resource", true)]
    #[case("[resource].all(it, it.status.ready)", true)]
    #[case("resource.metadata.name == 'status-page'", false)]
    #[case("resource.spec.statusCode == 200", false)]
    fn a_field_is_read_only_under_its_whole_name(#[case] rule: &str, #[case] reads: bool) {
        assert_eq!(
            Cel::compile(rule, &["resource"])
                .unwrap()
                .may_read("status"),
            reads
        );
    }
}
