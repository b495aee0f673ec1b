//! Templates and scripts that keep running into a limit.
//!
//! Reaching a limit is the slowest thing that code can do, and a fleet would pay for it on every
//! cluster. After a few times the code is not run again, and is unknown wherever it is used.

use std::collections::BTreeMap;

use fleet_twin_model::Digest;

use crate::failure::Failure;

const MAX_LIMIT_HITS: u8 = 5;

/// The code that has reached a limit, by its digest.
#[derive(Default)]
pub(crate) struct Runaways(BTreeMap<Digest, Runaway>);

struct Runaway {
    limit_hits: u8,
    first_failure: Failure,
}

impl Runaways {
    /// Fails as the code first did, if it has been given up on.
    pub fn check(&self, code: Digest) -> Result<(), Failure> {
        match self.0.get(&code) {
            Some(runaway) if runaway.limit_hits >= MAX_LIMIT_HITS => {
                Err(runaway.first_failure.clone())
            }
            _ => Ok(()),
        }
    }

    pub fn record_limit_hit(&mut self, code: Digest, failure: &Failure) {
        let runaway = self.0.entry(code).or_insert_with(|| Runaway {
            limit_hits: 0,
            first_failure: failure.clone(),
        });
        runaway.limit_hits += 1;
    }
}

#[cfg(test)]
mod tests {
    use fleet_twin_model::event::UnknownKind;

    use super::*;

    #[test]
    fn only_code_that_keeps_reaching_a_limit_is_given_up_on() {
        let mut runaways = Runaways::default();
        let looping = Digest::of(&1);
        let other = Digest::of(&2);
        let failure = Failure::unknown(UnknownKind::Limit, "too many steps", "simplify it");
        for _ in 0..MAX_LIMIT_HITS {
            assert!(runaways.check(looping).is_ok());
            runaways.record_limit_hit(looping, &failure);
        }
        assert_eq!(runaways.check(looping), Err(failure));
        assert!(runaways.check(other).is_ok());
    }
}
