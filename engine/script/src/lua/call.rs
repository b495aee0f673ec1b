//! Native functions: how they are entered, their arguments and their results.

use fleet_twin_go::number;
use mlua::{Function, IntoLuaMulti, MultiValue, Table, Value};

use super::fault::{Fault, Outcome};
use super::value::{Text, as_number, coerce, number_text, type_name};
use super::vm::Vm;
use crate::Error;

const CALL_STEPS: usize = 40;
const ARGUMENT_STEPS: usize = 10;
/// Native calls nest on the machine's own stack.
const MAX_NATIVE_DEPTH: usize = 40;
/// Arguments or results at once. gopher-lua's whole stack has 5120 slots.
const MAX_VALUES: usize = 2000;

pub(super) type Reply = Outcome<MultiValue>;
pub(super) type Native = fn(&Call) -> Reply;

/// A call of a native function. Arguments are numbered from 1.
pub(super) struct Call<'a> {
    pub vm: Vm<'a>,
    pub name: &'a str,
    pub args: MultiValue,
}

impl Vm<'_> {
    pub fn function(
        self,
        name: &'static str,
        body: impl Fn(&Call) -> Reply + 'static,
    ) -> Outcome<Function> {
        let session = self.session.clone();
        let function = move |lua: &_, args| {
            Vm {
                lua,
                session: &session,
            }
            .enter(name, args, &body)
        };
        Ok(self.lua.create_function(function)?)
    }

    /// Runs `body` under the budgets.
    pub fn enter(
        self,
        name: &str,
        args: MultiValue,
        body: &dyn Fn(&Call) -> Reply,
    ) -> mlua::Result<MultiValue> {
        let (depth, held) = self.session.natives.get();
        self.session.natives.set((depth + 1, held + args.len()));
        let admitted = || {
            self.session.verdict()?;
            self.spend(CALL_STEPS + ARGUMENT_STEPS * args.len())?;
            check_count((held + args.len()) / 2)?;
            if depth >= MAX_NATIVE_DEPTH {
                return Err(Error::limit(format!(
                    "library calls are nested more than {MAX_NATIVE_DEPTH} deep"
                )));
            }
            Ok(())
        };
        let reply = admitted().map_err(Fault::from).and_then(|()| {
            body(&Call {
                vm: self,
                name,
                args,
            })
        });
        self.session.natives.set((depth, held));
        let paid = reply
            .and_then(|values| Ok(self.spend(ARGUMENT_STEPS * values.len()).map(|()| values)?));
        paid.map_err(|fault| self.raise(fault))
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

    pub fn bad(&self, position: usize, expected: &str) -> Fault {
        let (name, got) = (self.name, type_name(self.get(position)));
        Fault::script(format!(
            "bad argument #{position} to {name} ({expected} expected, got {got})"
        ))
    }

    /// An argument that may be nil but not absent.
    pub fn any(&self, position: usize) -> Outcome<&Value> {
        self.args
            .get(position - 1)
            .ok_or_else(|| self.bad(position, "value"))
    }

    /// A string that the caller does not read through.
    pub fn unread_text(&self, position: usize) -> Outcome<Text> {
        coerce(self.get(position)).ok_or_else(|| self.bad(position, "string"))
    }

    /// A string, paid for by the byte.
    pub fn text(&self, position: usize) -> Outcome<Text> {
        let text = self.unread_text(position)?;
        self.vm.spend(text.len())?;
        Ok(text)
    }

    /// A string for a function that works on characters.
    pub fn utf8(&self, position: usize) -> Outcome<String> {
        String::from_utf8(self.text(position)?.to_vec())
            .map_err(|_| Fault::unsupported(format!("`{}` on text that is not UTF-8", self.name)))
    }

    /// A number with its fraction cut off. Unlike C Lua, a numeric string is refused.
    pub fn integer(&self, position: usize) -> Outcome<i64> {
        let number = as_number(self.get(position)).ok_or_else(|| self.bad(position, "number"))?;
        // Go leaves this conversion to the processor when the number does not fit.
        let fitting =
            number::whole(number.trunc()).filter(|integer| integer.unsigned_abs() < 1 << 62);
        fitting.ok_or_else(|| Fault::unsupported(format!("{} as an integer", number_text(number))))
    }

    pub fn integer_or(&self, position: usize, default: i64) -> Outcome<i64> {
        if self.get(position).is_nil() {
            Ok(default)
        } else {
            self.integer(position)
        }
    }

    /// A number, or a string that reads as one.
    pub fn number(&self, position: usize) -> Outcome<f64> {
        let number = match self.get(position) {
            Value::String(_) => self.utf8(position)?.trim().parse().ok(),
            other => as_number(other),
        };
        number.ok_or_else(|| self.bad(position, "number"))
    }

    pub fn table(&self, position: usize) -> Outcome<&Table> {
        self.get(position)
            .as_table()
            .ok_or_else(|| self.bad(position, "table"))
    }

    pub fn callback(&self, position: usize) -> Outcome<&Function> {
        self.get(position)
            .as_function()
            .ok_or_else(|| self.bad(position, "function"))
    }

    /// Calls back into the script, for one result.
    pub fn invoke(&self, function: &Function, args: impl IntoLuaMulti) -> Outcome<Value> {
        self.vm.spend(2 * CALL_STEPS)?;
        super::stdlib::protected::invoke(self.vm, function, args)
    }

    pub fn give(&self, values: impl IntoLuaMulti) -> Reply {
        Ok(values.into_lua_multi(self.vm.lua)?)
    }

    pub fn give_string(&self, bytes: impl AsRef<[u8]>) -> Reply {
        self.give(self.vm.string(bytes)?)
    }

    /// The `nil, message` with which Sveltos's modules report bad input.
    pub fn give_failure(&self, message: impl AsRef<[u8]>) -> Reply {
        self.give((Value::Nil, self.vm.string(message)?))
    }
}
