//! Regular expressions for `matches`, which are charged to the budget by their compiled size.

use fleet_twin_go::regexp;
use regex::{Regex, RegexBuilder};

use crate::Error;
use crate::budget::Budget;

/// The compiled sizes to try, smallest first. The first one that suffices sets the cost of a match.
const SIZES_BYTES: [usize; 3] = [8 << 10, 64 << 10, 1 << 20];

#[derive(Debug, Clone)]
pub(super) struct Pattern {
    regex: Regex,
    steps_per_byte: usize,
}

impl Pattern {
    pub fn compile(source: &str, budget: &Budget) -> Result<Self, Error> {
        budget.spend(200 * source.len())?;
        let translation = regexp::translate(source).map_err(|error| match error {
            regexp::Error::Invalid => Error::script(format!(
                "error parsing regexp: {}",
                regexp::describe_syntax_error(source)
            )),
            regexp::Error::Unsupported => unsupported_syntax(),
            regexp::Error::TooLarge => too_large(),
        })?;
        for size in SIZES_BYTES {
            budget.spend(3 * size)?;
            match RegexBuilder::new(&translation.source)
                .size_limit(size)
                .dfa_size_limit(size)
                .build()
            {
                Ok(regex) => {
                    return Ok(Self {
                        regex,
                        steps_per_byte: size / 1024,
                    });
                }
                Err(regex::Error::CompiledTooBig(_)) => {}
                Err(_) => return Err(unsupported_syntax()),
            }
        }
        Err(too_large())
    }

    pub fn is_match(&self, text: &str, budget: &Budget) -> Result<bool, Error> {
        budget.spend(100 + self.steps_per_byte * text.len())?;
        Ok(self.regex.is_match(text))
    }
}

fn unsupported_syntax() -> Error {
    Error::unsupported("the syntax of this regular expression")
}

fn too_large() -> Error {
    Error::limit("a regular expression is too large")
}
