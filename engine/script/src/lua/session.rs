//! The state of one evaluation that a script cannot reach: budgets, time, randomness and the verdict.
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

pub(super) struct Session {
    pub budget: Budget,
    pub volatile: Cell<bool>,
    /// Native calls under way, and the arguments that they hold.
    pub natives: Cell<(usize, usize)>,
    now_unix_seconds: i64,
    random: RefCell<fastrand::Rng>,
    verdict: OnceCell<Error>,
    /// The steps that one instruction can be worth, given the strings that exist.
    instruction_steps: Cell<usize>,
    /// How many long strings share each slot of the interpreter's string table.
    lookalikes: RefCell<BTreeMap<(usize, Vec<u8>), usize>>,
}

impl Session {
    pub fn new(host: &Host) -> Rc<Self> {
        Rc::new(Self {
            budget: Budget::new(),
            volatile: Cell::new(false),
            natives: Cell::new((0, 0)),
            now_unix_seconds: host.now_unix_seconds,
            random: RefCell::new(fastrand::Rng::with_seed(host.seed)),
            verdict: OnceCell::new(),
            instruction_steps: Cell::new(1),
            lookalikes: RefCell::default(),
        })
    }

    /// The error that ended the evaluation, whatever the script did about it.
    pub fn verdict(&self) -> Result<(), Error> {
        self.verdict.get().cloned().map_or(Ok(()), Err)
    }

    /// Makes `error` the verdict, unless there is one.
    pub fn conclude(&self, error: &Error) {
        self.verdict.get_or_init(|| error.clone());
    }

    pub fn instruction_steps(&self) -> usize {
        self.instruction_steps.get()
    }

    pub fn now(&self) -> i64 {
        self.volatile.set(true);
        self.now_unix_seconds
    }

    pub fn draw<T>(&self, draw: impl FnOnce(&mut fastrand::Rng) -> T) -> T {
        self.volatile.set(true);
        draw(&mut self.random.borrow_mut())
    }

    /// Accounts for the work that a new long string causes inside the interpreter, where no hook runs.
    pub fn admit(&self, bytes: &[u8]) -> Result<(), Error> {
        // One instruction can compare the string, which is slow at zero bytes, or read it as a number.
        let numeric = bytes
            .iter()
            .take_while(|byte| byte.is_ascii_hexdigit() || b" \t\n\r\x0b\x0c+-.xX".contains(byte));
        let slow = numeric.take(4096).count();
        let slow = if slow == 4096 || bytes.find_byte(0).is_some() {
            bytes.len()
        } else {
            slow
        };
        let steps = 1 + bytes.len() / 4096 + slow / 128;
        let before = self.instruction_steps.get();
        self.instruction_steps.set(before.max(steps));
        self.budget
            .spend(steps.saturating_sub(before) * HOOK_INSTRUCTIONS as usize)?;

        // Lua hashes only a sample of a long string, and compares it with all others of that sample.
        let sample = bytes
            .iter()
            .rev()
            .step_by(bytes.len() / 32 + 1)
            .take(bytes.len() / (bytes.len() / 32 + 1));
        let mut lookalikes = self.lookalikes.borrow_mut();
        let count = lookalikes
            .entry((bytes.len(), sample.copied().collect()))
            .or_default();
        *count += 1;
        self.budget.spend(60 + *count * (1 + bytes.len() / 1024))
    }
}
