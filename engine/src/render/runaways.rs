//! Templates and scripts that keep running into a limit.
//!
//! Reaching a limit is the slowest thing that code can do, and a fleet would pay for it on every
//! cluster. After a few times the code is not run again, and is unknown wherever it is used.

use std::collections::BTreeMap;

use fleet_twin_model::Digest;

use crate::failure::Failure;

const MAX_TRIES: u8 = 5;

#[derive(Default)]
pub(crate) struct Runaways(BTreeMap<Digest, (u8, Failure)>);

impl Runaways {
    /// Fails as the code last did, if it has been given up on.
    pub fn admit(&self, code: Digest) -> Result<(), Failure> {
        match self.0.get(&code) {
            Some((tries, failure)) if *tries >= MAX_TRIES => Err(failure.clone()),
            _ => Ok(()),
        }
    }

    /// Passes `failure` on, and counts it if it was a limit.
    pub fn count(&mut self, code: Digest, is_limit: bool, failure: Failure) -> Failure {
        if is_limit {
            self.0.entry(code).or_insert_with(|| (0, failure.clone())).0 += 1;
        }
        failure
    }
}

#[cfg(test)]
mod tests {
    use fleet_twin_model::event::UnknownKind;

    use super::*;

    #[test]
    fn only_code_that_keeps_reaching_a_limit_is_given_up_on() {
        let (mut runaways, looping, failing) =
            (Runaways::default(), Digest::of(&1), Digest::of(&2));
        for _ in 0..MAX_TRIES {
            assert!(runaways.admit(looping).is_ok());
            runaways.count(
                looping,
                true,
                Failure::unknown(UnknownKind::Limit, "too many steps", "simplify it"),
            );
            runaways.count(failing, false, Failure::retriable("no such key"));
        }
        assert!(runaways.admit(looping).is_err() && runaways.admit(failing).is_ok());
    }
}
