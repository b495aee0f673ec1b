//! The state of one evaluation that a script cannot reach: budgets, time, randomness and the fatal
//! error.
//!
//! Invariant: the first `Unsupported` or `Limit` error is final. It is kept here and raised again at
//! every hook and native call, so catching it gains a script nothing.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use bstr::ByteSlice;

use super::Host;
use crate::Error;
use crate::budget::Budget;

/// Instructions between two checks of the budgets.
pub(super) const HOOK_INSTRUCTIONS: u32 = 100;

/// The native calls that are under way.
#[derive(Clone, Copy, Default)]
pub(super) struct NativeCalls {
    pub depth: usize,
    /// The number of arguments that they hold together.
    pub arguments: usize,
}

pub(super) struct Session {
    pub budget: Budget,
    pub volatile: Cell<bool>,
    pub native_calls: Cell<NativeCalls>,
    now_unix_seconds: i64,
    random: RefCell<fastrand::Rng>,
    fatal_error: OnceCell<Error>,
    /// The steps that one instruction can be worth, given the strings that exist.
    instruction_steps: Cell<usize>,
    /// The number of long strings that share each slot of the interpreter's string table.
    hash_collisions: RefCell<BTreeMap<(usize, Vec<u8>), usize>>,
}

impl Session {
    pub fn new(host: &Host) -> Rc<Self> {
        Rc::new(Self {
            budget: Budget::new(),
            volatile: Cell::new(false),
            native_calls: Cell::default(),
            now_unix_seconds: host.now_unix_seconds,
            random: RefCell::new(fastrand::Rng::with_seed(host.seed)),
            fatal_error: OnceCell::new(),
            instruction_steps: Cell::new(1),
            hash_collisions: RefCell::default(),
        })
    }

    /// Returns the error that ended the evaluation, if one did, whatever the script did about it.
    pub fn check_fatal_error(&self) -> Result<(), Error> {
        self.fatal_error.get().cloned().map_or(Ok(()), Err)
    }

    /// Ends the evaluation with `error`, unless an earlier error has ended it.
    pub fn set_fatal_error(&self, error: &Error) {
        self.fatal_error.get_or_init(|| error.clone());
    }

    pub fn instruction_steps(&self) -> usize {
        self.instruction_steps.get()
    }

    pub fn now(&self) -> i64 {
        self.volatile.set(true);
        self.now_unix_seconds
    }

    pub fn with_rng<T>(&self, draw: impl FnOnce(&mut fastrand::Rng) -> T) -> T {
        self.volatile.set(true);
        draw(&mut self.random.borrow_mut())
    }

    /// Accounts for the work that a new long string causes inside the interpreter, where no hook runs.
    pub fn charge_long_string(&self, bytes: &[u8]) -> Result<(), Error> {
        self.raise_instruction_cost(bytes)?;
        self.charge_hash_collisions(bytes)
    }

    /// One instruction can compare the string, which is slow at zero bytes, or read it as a number.
    fn raise_instruction_cost(&self, bytes: &[u8]) -> Result<(), Error> {
        let numeric_prefix = bytes
            .iter()
            .take_while(|byte| byte.is_ascii_hexdigit() || b" \t\n\r\x0b\x0c+-.xX".contains(byte))
            .take(4096)
            .count();
        let slow_bytes = if numeric_prefix == 4096 || bytes.find_byte(0).is_some() {
            bytes.len()
        } else {
            numeric_prefix
        };
        let steps = 1 + bytes.len() / 4096 + slow_bytes / 128;
        let before = self.instruction_steps.get();
        self.instruction_steps.set(before.max(steps));
        self.budget
            .spend(steps.saturating_sub(before) * HOOK_INSTRUCTIONS as usize)
    }

    /// Lua hashes only a sample of a long string, and compares it with all others of that sample.
    fn charge_hash_collisions(&self, bytes: &[u8]) -> Result<(), Error> {
        let step = bytes.len() / 32 + 1;
        let sample = bytes.iter().rev().step_by(step).take(bytes.len() / step);
        let mut hash_collisions = self.hash_collisions.borrow_mut();
        let count = hash_collisions
            .entry((bytes.len(), sample.copied().collect()))
            .or_default();
        *count += 1;
        self.budget.spend(60 + *count * (1 + bytes.len() / 1024))
    }
}
