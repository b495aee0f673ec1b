//! The interpreter under its session's budgets. Native code makes its values and raises its errors
//! here.

use std::rc::Rc;

use mlua::{Lua, Value};

use super::native_error::{NativeError, NativeResult, format_message};
use super::session::{HOOK_INSTRUCTIONS, Session};
use crate::budget::check_length;
use crate::{Error, ErrorKind};

const MAX_MEMORY_BYTES: usize = 64 << 20;
/// gopher-lua overflows at 256 calls. The margin covers the calls made between two checks.
const MAX_CALL_DEPTH: usize = 200;
const STRING_STEPS: usize = 15;
const ERROR_STEPS: usize = 500;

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
    pub fn check_budgets(self) -> Result<(), Error> {
        self.session.check_fatal_error()?;
        self.spend(HOOK_INSTRUCTIONS as usize * self.session.instruction_steps())?;
        if self.lua.inspect_stack(MAX_CALL_DEPTH, |_| ()).is_some() {
            return Err(Error::limit(format!(
                "calls are nested more than {MAX_CALL_DEPTH} deep"
            )));
        }
        self.check_memory()
    }

    fn check_memory(self) -> Result<(), Error> {
        if self.lua.used_memory() > MAX_MEMORY_BYTES {
            return Err(Error::limit(format!(
                "the script holds more than {} MiB",
                MAX_MEMORY_BYTES >> 20
            )));
        }
        Ok(())
    }

    /// Makes a string. All but the script's literals come from here.
    pub fn string(self, bytes: impl AsRef<[u8]>) -> NativeResult<Value> {
        let bytes = bytes.as_ref();
        check_length(bytes.len())?;
        self.spend(STRING_STEPS + bytes.len() / 128)?;
        if bytes.len() < 32 {
            return Ok(Value::String(self.lua.create_string(bytes)?));
        }
        let before = self.lua.used_memory();
        let string = self.lua.create_string(bytes)?;
        if self.lua.used_memory() != before {
            self.session.charge_long_string(bytes)?;
            self.check_memory()?;
        }
        Ok(Value::String(string))
    }

    /// Makes a list of strings.
    pub fn strings<T: AsRef<[u8]>>(
        self,
        items: impl IntoIterator<Item = T>,
    ) -> NativeResult<Value> {
        self.list(items.into_iter().map(|item| self.string(item)))
    }

    /// Makes a list, leaving out nil.
    pub fn list(self, items: impl Iterator<Item = NativeResult<Value>>) -> NativeResult<Value> {
        let list = self.lua.create_table()?;
        for item in items {
            self.spend(20)?;
            list.raw_push(item?)?;
        }
        Ok(Value::Table(list))
    }

    /// Converts a native error to the one that unwinds the script. The session keeps it if it is
    /// fatal.
    pub fn raise(self, native_error: NativeError) -> mlua::Error {
        let line = (0..4).find_map(|level| {
            self.lua
                .inspect_stack(level, |frame| frame.current_line())?
        });
        let line = line.and_then(|line| u32::try_from(line).ok());
        // Running out of steps replaces an error from the interpreter, but not one from native code.
        let error = match (self.spend(ERROR_STEPS), native_error) {
            (Err(exhausted), NativeError::Lua(_)) => exhausted,
            (_, native_error) => native_error.into_error(),
        };
        let error = error.at(line);
        if error.kind != ErrorKind::Script {
            self.session.set_fatal_error(&error);
        }
        mlua::Error::RuntimeError(format_message(&error))
    }
}
