//! Regular expressions for `matches`, paid for by their compiled size.

use fleet_twin_go::regexp;
use regex::{Regex, RegexBuilder};

use crate::Error;
use crate::budget::Budget;

/// Compiled sizes to try, smallest first. The one that suffices sets the price.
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
            regexp::Error::Invalid => {
                Error::script(format!("error parsing regexp: {}", regexp::flaw(source)))
            }
            regexp::Error::Unsupported => foreign(),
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
                Err(_) => return Err(foreign()),
            }
        }
        Err(too_large())
    }

    pub fn is_match(&self, text: &str, budget: &Budget) -> Result<bool, Error> {
        budget.spend(100 + self.steps_per_byte * text.len())?;
        Ok(self.regex.is_match(text))
    }
}

fn foreign() -> Error {
    Error::unsupported("the syntax of this regular expression")
}

fn too_large() -> Error {
    Error::limit("a regular expression is too large")
}
