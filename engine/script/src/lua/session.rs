//! The state of one evaluation that a script cannot reach: budgets, time, randomness and the verdict.
//!
//! Invariant: the first `Unsupported` or `Limit` error is final. It is kept here and raised again at
//! every hook and native call, so catching it gains a script nothing.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use bstr::ByteSlice;
use mlua::{Lua, Value};

use super::Host;
use crate::budget::{Budget, check_length};
use crate::{Error, ErrorKind};

/// The script's name in error messages, as in gopher-lua.
pub(super) const CHUNK: &str = "<string>";
/// Instructions between two checks of the budgets.
pub(super) const HOOK_INSTRUCTIONS: u32 = 100;
const MAX_MEMORY_BYTES: usize = 64 << 20;
/// gopher-lua overflows at 256 calls. The margin covers the calls made between two checks.
const MAX_CALL_DEPTH: usize = 200;
const STRING_STEPS: usize = 15;
const ERROR_STEPS: usize = 500;

/// A failure inside native code.
pub(super) enum Fault {
    /// Found by the native code itself.
    Own(Error),
    /// Passing through from the interpreter.
    Lua(mlua::Error),
}

pub(super) type Outcome<T> = Result<T, Fault>;

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Own(error)
    }
}

impl From<mlua::Error> for Fault {
    fn from(error: mlua::Error) -> Self {
        Self::Lua(error)
    }
}

impl Fault {
    pub fn script(message: impl Into<String>) -> Self {
        Error::script(message).into()
    }

    pub fn unsupported(feature: impl std::fmt::Display) -> Self {
        Error::unsupported(feature).into()
    }

    pub fn into_error(self) -> Error {
        match self {
            Self::Own(error) => error,
            Self::Lua(mlua::Error::CallbackError { cause, .. }) => Self::Lua((*cause).clone()).into_error(),
            Self::Lua(mlua::Error::RuntimeError(text)) => {
                locate(text.split("\nstack traceback:").next().unwrap_or_default())
            }
            Self::Lua(other) => Error::limit(format!("the interpreter gave up: {other}")),
        }
    }
}

/// Reads the text of a Lua error, which may start with a position.
pub(super) fn locate(text: &str) -> Error {
    let position = text.strip_prefix(CHUNK).and_then(|rest| rest.strip_prefix(':')?.split_once(": "));
    let (line, message) = position.map_or((None, text), |(line, message)| (line.parse().ok(), message));
    let error = if message.ends_with("stack overflow") || message == "not enough memory" {
        Error::limit(message)
    } else if message.starts_with("attempt to yield across") {
        Error::unsupported("yielding across pcall or a library function")
    } else {
        Error::script(message)
    };
    error.at(line)
}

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
        let slow = if slow == 4096 || bytes.find_byte(0).is_some() { bytes.len() } else { slow };
        let steps = 1 + bytes.len() / 4096 + slow / 128;
        let before = self.instruction_steps.get();
        self.instruction_steps.set(before.max(steps));
        self.budget.spend(steps.saturating_sub(before) * HOOK_INSTRUCTIONS as usize)?;

        // Lua hashes only a sample of a long string, and compares it with all others of that sample.
        let sample =
            bytes.iter().rev().step_by(bytes.len() / 32 + 1).take(bytes.len() / (bytes.len() / 32 + 1));
        let mut lookalikes = self.lookalikes.borrow_mut();
        let count = lookalikes.entry((bytes.len(), sample.copied().collect())).or_default();
        *count += 1;
        self.budget.spend(60 + *count * (1 + bytes.len() / 1024))
    }
}

/// An interpreter with its session.
#[derive(Clone, Copy)]
pub(super) struct Vm<'a> {
    pub lua: &'a Lua,
    pub session: &'a Rc<Session>,
}

impl Vm<'_> {
    pub fn spend(self, steps: usize) -> Result<(), Error> {
        self.session.budget.spend(steps)
    }

    /// Checks every budget, after a run of instructions.
    pub fn tick(self) -> Result<(), Error> {
        self.session.verdict()?;
        self.spend(HOOK_INSTRUCTIONS as usize * self.session.instruction_steps.get())?;
        if self.lua.inspect_stack(MAX_CALL_DEPTH, |_| ()).is_some() {
            return Err(Error::limit(format!("calls are nested more than {MAX_CALL_DEPTH} deep")));
        }
        self.check_memory()
    }

    fn check_memory(self) -> Result<(), Error> {
        if self.lua.used_memory() > MAX_MEMORY_BYTES {
            return Err(Error::limit(format!("the script holds more than {} MiB", MAX_MEMORY_BYTES >> 20)));
        }
        Ok(())
    }

    /// Makes a string. All but the script's literals come from here.
    pub fn string(self, bytes: impl AsRef<[u8]>) -> Outcome<Value> {
        let bytes = bytes.as_ref();
        check_length(bytes.len())?;
        self.spend(STRING_STEPS + bytes.len() / 128)?;
        if bytes.len() < 32 {
            return Ok(Value::String(self.lua.create_string(bytes)?));
        }
        let before = self.lua.used_memory();
        let string = self.lua.create_string(bytes)?;
        if self.lua.used_memory() != before {
            self.session.admit(bytes)?;
            self.check_memory()?;
        }
        Ok(Value::String(string))
    }

    /// Makes a list of strings.
    pub fn strings<T: AsRef<[u8]>>(self, items: impl IntoIterator<Item = T>) -> Outcome<Value> {
        self.list(items.into_iter().map(|item| self.string(item)))
    }

    /// Makes a list, leaving out nil.
    pub fn list(self, items: impl Iterator<Item = Outcome<Value>>) -> Outcome<Value> {
        let list = self.lua.create_table()?;
        for item in items {
            self.spend(20)?;
            list.raw_push(item?)?;
        }
        Ok(Value::Table(list))
    }

    /// Turns a fault into the error that unwinds the script, keeping it if it is final.
    pub fn raise(self, fault: Fault) -> mlua::Error {
        let line = (0..4).find_map(|level| self.lua.inspect_stack(level, |frame| frame.current_line())?);
        let line = line.and_then(|line| u32::try_from(line).ok());
        let error = self.spend(ERROR_STEPS).err().filter(|_| !matches!(fault, Fault::Own(_)));
        let error = error.unwrap_or_else(|| fault.into_error()).at(line);
        if error.kind != ErrorKind::Script {
            self.session.verdict.get_or_init(|| error.clone());
        }
        mlua::Error::RuntimeError(positioned(&error))
    }
}

/// The text that a script sees when it catches `error`.
pub(super) fn positioned(error: &Error) -> String {
    error.line.map_or_else(|| error.message.clone(), |line| format!("{CHUNK}:{line}: {}", error.message))
}
