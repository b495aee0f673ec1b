//! The budgets of an evaluation. Work is counted, never timed, so a script stops at the same point
//! on every machine.

use std::cell::Cell;

use crate::Error;

/// The work of one evaluation. A step is about one Lua instruction.
const MAX_STEPS: usize = 10_000_000;
/// The longest string that a script can hold.
const MAX_STRING_BYTES: usize = 8 << 20;
/// The deepest nesting of data that is converted or compared.
const MAX_DATA_DEPTH: usize = 100;

/// The steps that one evaluation has left. Once spent, it stays spent.
pub(crate) struct Budget(Cell<usize>);

impl Budget {
    pub fn new() -> Self {
        Self(Cell::new(MAX_STEPS))
    }

    pub fn spend(&self, steps: usize) -> Result<(), Error> {
        let left = self.0.get().saturating_sub(steps);
        self.0.set(left);
        if left == 0 {
            return Err(Error::limit(format!(
                "the script takes more than {MAX_STEPS} steps"
            )));
        }
        Ok(())
    }
}

/// Refuses a string of `bytes` bytes when it is too long. Call it before allocating.
pub(crate) fn check_length(bytes: usize) -> Result<(), Error> {
    if bytes > MAX_STRING_BYTES {
        return Err(Error::limit(format!(
            "a string is longer than {} MiB",
            MAX_STRING_BYTES >> 20
        )));
    }
    Ok(())
}

/// Returns the depth of a child of data at `depth`, unless that is too deep.
pub(crate) fn child_depth(depth: usize) -> Result<usize, Error> {
    if depth >= MAX_DATA_DEPTH {
        return Err(Error::limit(format!(
            "data is nested more than {MAX_DATA_DEPTH} levels deep"
        )));
    }
    Ok(depth + 1)
}
