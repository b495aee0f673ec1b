//! Native functions: how they are entered, their arguments and their results.

use fleet_twin_go::number;
use mlua::{Function, IntoLuaMulti, MultiValue, Table, Value};

use super::native_error::{NativeError, NativeResult};
use super::session::NativeCalls;
use super::value::{Text, as_number, coerce_to_text, number_text, type_name};
use super::vm::Vm;
use crate::Error;

const CALL_STEPS: usize = 40;
const ARGUMENT_STEPS: usize = 10;
/// Native calls nest on the stack of the thread.
const MAX_NATIVE_DEPTH: usize = 40;
/// The largest number of arguments or results at once. gopher-lua's whole stack has 5120 slots.
const MAX_VALUES: usize = 2000;

pub(super) type CallResult = NativeResult<MultiValue>;
pub(super) type NativeFn = fn(&Call) -> CallResult;

/// A call of a native function. Arguments are numbered from 1.
pub(super) struct Call<'a> {
    pub vm: Vm<'a>,
    pub name: &'a str,
    pub args: MultiValue,
}

impl Vm<'_> {
    /// Makes a Lua function that runs `body` under the budgets. Error messages call it `name`.
    pub fn function(
        self,
        name: impl AsRef<str> + 'static,
        body: impl Fn(&Call) -> CallResult + 'static,
    ) -> NativeResult<Function> {
        let session = self.session.clone();
        let function = move |lua: &_, args| {
            let vm = Vm {
                lua,
                session: &session,
            };
            vm.enter(name.as_ref(), args, &body)
        };
        Ok(self.lua.create_function(function)?)
    }

    /// Runs `body` under the budgets.
    pub fn enter(
        self,
        name: &str,
        args: MultiValue,
        body: &dyn Fn(&Call) -> CallResult,
    ) -> mlua::Result<MultiValue> {
        let outer = self.session.native_calls.get();
        let inner = NativeCalls {
            depth: outer.depth + 1,
            arguments: outer.arguments + args.len(),
        };
        self.session.native_calls.set(inner);
        let result = match self.admit_call(inner, args.len()) {
            Ok(()) => body(&Call {
                vm: self,
                name,
                args,
            }),
            Err(error) => Err(error.into()),
        };
        self.session.native_calls.set(outer);
        let values = result.map_err(|error| self.raise(error))?;
        self.spend(ARGUMENT_STEPS * values.len())
            .map_err(|error| self.raise(error.into()))?;
        Ok(values)
    }

    /// Charges for a new native call. `calls` includes that call.
    fn admit_call(self, calls: NativeCalls, argument_count: usize) -> Result<(), Error> {
        self.session.check_fatal_error()?;
        self.spend(CALL_STEPS + ARGUMENT_STEPS * argument_count)?;
        check_count(calls.arguments / 2)?;
        if calls.depth > MAX_NATIVE_DEPTH {
            return Err(Error::limit(format!(
                "library calls are nested more than {MAX_NATIVE_DEPTH} deep"
            )));
        }
        Ok(())
    }
}

pub(super) fn check_count(values: usize) -> Result<(), Error> {
    if values > MAX_VALUES {
        return Err(Error::limit(format!(
            "more than {MAX_VALUES} arguments or results at once"
        )));
    }
    Ok(())
}

impl Call<'_> {
    pub fn get(&self, position: usize) -> &Value {
        self.args.get(position - 1).unwrap_or(&Value::Nil)
    }

    pub fn bad_argument(&self, position: usize, expected: &str) -> NativeError {
        let name = self.name;
        let got = type_name(self.get(position));
        NativeError::script(format!(
            "bad argument #{position} to {name} ({expected} expected, got {got})"
        ))
    }

    /// Returns an argument that may be nil but not absent.
    pub fn any(&self, position: usize) -> NativeResult<&Value> {
        self.args
            .get(position - 1)
            .ok_or_else(|| self.bad_argument(position, "value"))
    }

    /// Returns a string without charging for its length, for a caller that does not read it all.
    pub fn uncharged_text(&self, position: usize) -> NativeResult<Text> {
        coerce_to_text(self.get(position)).ok_or_else(|| self.bad_argument(position, "string"))
    }

    /// Returns a string, and charges for each of its bytes.
    pub fn text(&self, position: usize) -> NativeResult<Text> {
        let text = self.uncharged_text(position)?;
        self.vm.spend(text.len())?;
        Ok(text)
    }

    /// Returns a string for a function that works on characters.
    pub fn utf8(&self, position: usize) -> NativeResult<String> {
        String::from_utf8(self.text(position)?.to_vec()).map_err(|_| {
            NativeError::unsupported(format!("`{}` on text that is not UTF-8", self.name))
        })
    }

    /// Returns a number with its fraction cut off. Unlike C Lua, this refuses a numeric string.
    pub fn integer(&self, position: usize) -> NativeResult<i64> {
        let number =
            as_number(self.get(position)).ok_or_else(|| self.bad_argument(position, "number"))?;
        // Go leaves this conversion to the processor when the number does not fit.
        let fitting = number::exact_integer(number.trunc())
            .filter(|integer| integer.unsigned_abs() < 1 << 62);
        fitting.ok_or_else(|| {
            NativeError::unsupported(format!("{} as an integer", number_text(number)))
        })
    }

    pub fn integer_or(&self, position: usize, default: i64) -> NativeResult<i64> {
        if self.get(position).is_nil() {
            Ok(default)
        } else {
            self.integer(position)
        }
    }

    /// Returns a number, or the value of a string that reads as one.
    pub fn number(&self, position: usize) -> NativeResult<f64> {
        let number = match self.get(position) {
            Value::String(_) => self.utf8(position)?.trim().parse().ok(),
            other => as_number(other),
        };
        number.ok_or_else(|| self.bad_argument(position, "number"))
    }

    pub fn table(&self, position: usize) -> NativeResult<&Table> {
        self.get(position)
            .as_table()
            .ok_or_else(|| self.bad_argument(position, "table"))
    }

    pub fn callback(&self, position: usize) -> NativeResult<&Function> {
        self.get(position)
            .as_function()
            .ok_or_else(|| self.bad_argument(position, "function"))
    }

    /// Calls back into the script, for one result.
    pub fn invoke(&self, function: &Function, args: impl IntoLuaMulti) -> NativeResult<Value> {
        self.vm.spend(2 * CALL_STEPS)?;
        super::stdlib::protected::invoke(self.vm, function, args)
    }

    /// Converts `values` to the results of this call.
    pub fn return_values(&self, values: impl IntoLuaMulti) -> CallResult {
        Ok(values.into_lua_multi(self.vm.lua)?)
    }

    pub fn return_string(&self, bytes: impl AsRef<[u8]>) -> CallResult {
        self.return_values(self.vm.string(bytes)?)
    }

    /// Returns the `nil, message` with which Sveltos's modules report bad input.
    pub fn return_failure(&self, message: impl AsRef<[u8]>) -> CallResult {
        self.return_values((Value::Nil, self.vm.string(message)?))
    }
}
