//! The `json` module. Bad input gives `nil, message` and raises nothing.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::io;

use fleet_twin_go::json::{self, Html};
use fleet_twin_go::number;
use fleet_twin_yaml::Dialect;
use mlua::Value;
use serde::Serialize;
use serde_json::Value as Json;

use crate::budget::child_depth;
use crate::lua::call::{Call, CallResult, NativeFn};
use crate::lua::convert::{self, ArrayItems};
use crate::lua::key_order::{self, Key};
use crate::lua::native_error::{NativeError, NativeResult};
use crate::lua::vm::Vm;
use crate::{Error, ErrorKind};

pub(in crate::lua) fn library(name: &str) -> Option<NativeFn> {
    Some(match name {
        "decode" => decode,
        "encode" => |call| encode(call, 2, json_text),
        "fromYAML" => from_yaml,
        "toYAML" => |call| encode(call, 15, fleet_twin_yaml::write),
        _ => return None,
    })
}

fn decode(call: &Call) -> CallResult {
    let text = call.utf8(1)?;
    call.vm.spend(4 * text.len())?;
    match json::parse(&text) {
        Ok(json) => call.return_values(convert::to_lua(call.vm, &json, ArrayItems::All, 0)?),
        Err(json::Error::Invalid(cause)) => call.return_failure(cause.to_string()),
        Err(json::Error::TooDeep) => Err(Error::limit("JSON is nested too deeply").into()),
        Err(json::Error::HalfSurrogate) => {
            Err(NativeError::unsupported("JSON with half a surrogate pair"))
        }
    }
}

fn from_yaml(call: &Call) -> CallResult {
    let text = call.utf8(1)?;
    call.vm.spend(2000 + 40 * text.len())?;
    match Dialect::Go.parse(&text) {
        Ok(json) => call.return_values(convert::to_lua(call.vm, &json, ArrayItems::All, 0)?),
        Err(error) if error.is_limit() => Err(Error::limit(format!("YAML: {error}")).into()),
        Err(error) => {
            // Aliases may have expanded far before the syntax error was met.
            if text.contains('*') {
                call.vm.spend(3_000_000)?;
            }
            call.return_failure(format!("yaml: {error}"))
        }
    }
}

fn encode(call: &Call, steps_per_byte: usize, write: fn(&Json) -> String) -> CallResult {
    let value = call.any(1)?;
    let mut encoder = Encoder {
        vm: call.vm,
        steps_per_byte,
        seen: BTreeSet::new(),
    };
    match encoder.convert(value, 0) {
        Ok(json) => call.return_string(write(&json)),
        Err(NativeError::Native(error)) if error.kind == ErrorKind::Script => {
            call.return_failure(error.message)
        }
        Err(native_error) => Err(native_error),
    }
}

struct Encoder<'a> {
    vm: Vm<'a>,
    steps_per_byte: usize,
    /// Sveltos refuses any table that it meets twice, even outside a cycle.
    seen: BTreeSet<*const c_void>,
}

impl Encoder<'_> {
    fn convert(&mut self, value: &Value, depth: usize) -> NativeResult<Json> {
        let bytes = value.as_string().map_or(0, |text| text.as_bytes().len());
        self.vm.spend(self.steps_per_byte * (20 + bytes))?;
        let Value::Table(table) = value else {
            return convert::scalar(self.vm, value);
        };
        if !self.seen.insert(table.to_pointer()) {
            return Err(NativeError::script(
                "cannot encode recursively nested tables to JSON",
            ));
        }
        let depth = child_depth(depth)?;
        let mut items = Vec::new();
        let mut fields = serde_json::Map::new();
        for key in key_order::keys(self.vm, table)? {
            let item = self.convert(&table.raw_get(key.value(self.vm)?)?, depth)?;
            match key {
                Key::Position(position) if position as usize == items.len() + 1 => items.push(item),
                Key::Position(_) | Key::Number(_) => {
                    return Err(NativeError::script("cannot encode sparse array"));
                }
                Key::Text(name) if items.is_empty() => {
                    self.vm.spend(self.steps_per_byte * name.len())?;
                    fields.insert(String::from_utf8_lossy(&name).into_owned(), item);
                }
                _ => {
                    return Err(NativeError::script(
                        "cannot encode mixed or invalid key types",
                    ));
                }
            }
        }
        // An empty table is a list.
        Ok(if fields.is_empty() {
            Json::Array(items)
        } else {
            Json::Object(fields)
        })
    }
}

fn json_text(json: &Json) -> String {
    let mut text = Vec::new();
    json.serialize(&mut serde_json::Serializer::with_formatter(
        &mut text, GoFloats,
    ))
    .expect("a JSON value can be written to memory");
    json::escape(String::from_utf8_lossy(&text).into_owned(), Html::Escaped)
}

struct GoFloats;

impl serde_json::ser::Formatter for GoFloats {
    fn write_f64<W: ?Sized + io::Write>(&mut self, writer: &mut W, value: f64) -> io::Result<()> {
        writer.write_all(number::format_json(value).as_bytes())
    }
}
