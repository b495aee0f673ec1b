//! Functions that convert to and from JSON, YAML and TOML. Sveltos's forms swallow errors, and
//! Sprig's `must` forms do not.

use fleet_twin_go::json::{Error as JsonError, parse as parse_json};
use fleet_twin_yaml::Dialect;
use serde_json::Value as Json;

use super::Param::{Any, Str};
use super::{Call, Function, fixed};
use crate::encode::json::{self, Style};
use crate::encode::{toml as toml_writer, yaml};
use crate::error::{Failure, Result, Swallow};
use crate::limits::{Budget, Limit, NODE_BYTES};
use crate::value::{ListType, MapType, Value};

/// Decoding costs about this much more than copying the same text.
const DECODE_WORK_PER_BYTE: usize = 32;

pub(super) const TABLE: &[Function] = &[
    fixed(&["toJson"], &[Any], |call| {
        call.heap
            .string(to_json(call, Style::Compact).or_swallow(|_| String::new())?)
    }),
    fixed(&["toPrettyJson"], &[Any], |call| {
        call.heap
            .string(to_json(call, Style::Pretty).or_swallow(|_| String::new())?)
    }),
    fixed(&["mustToJson"], &[Any], |call| {
        call.heap.string(to_json(call, Style::Compact)?)
    }),
    fixed(&["mustToPrettyJson"], &[Any], |call| {
        call.heap.string(to_json(call, Style::Pretty)?)
    }),
    fixed(&["toRawJson", "mustToRawJson"], &[Any], |call| {
        call.heap.string(to_json(call, Style::Raw)?)
    }),
    fixed(&["toYaml"], &[Any], |call| {
        call.heap
            .string(yaml::write(call.args[0], &call.heap.budget)?)
    }),
    fixed(&["toToml"], &[Any], |call| {
        call.heap.string(
            toml_writer::write(call.args[0], &call.heap.budget).or_swallow(|message| message)?,
        )
    }),
    fixed(&["mustFromJson"], &[Str], from_json),
    fixed(&["fromJson"], &[Str], |call| {
        map_or_error(call, from_json(call), "")
    }),
    fixed(&["fromJsonArray"], &[Str], |call| {
        list_or_error(call, from_json(call), "")
    }),
    fixed(&["fromYaml"], &[Str], |call| {
        map_or_error(
            call,
            from_yaml(call, Json::Object(Default::default())),
            YAML_ERROR_PREFIX,
        )
    }),
    fixed(&["fromYamlArray"], &[Str], |call| {
        list_or_error(
            call,
            from_yaml(call, Json::Array(Vec::new())),
            YAML_ERROR_PREFIX,
        )
    }),
    fixed(&["fromToml"], &[Str], |call| {
        map_or_error(call, from_toml(call), "")
    }),
];

/// Go decodes YAML by way of JSON, and puts this before the message about a wrong type.
const YAML_ERROR_PREFIX: &str = "error unmarshaling JSON: while decoding JSON: ";

fn to_json(call: &Call<'_, '_>, style: Style) -> Result<String> {
    json::write(call.args[0], style, &call.heap.budget)
}

/// Returns the text to decode, after charging for decoding it.
fn encoded_text<'a>(call: &Call<'a, '_>) -> Result<&'a str> {
    let text = call.text(0)?;
    Limit::DocumentBytes.check(text.len())?;
    call.heap
        .budget
        .charge((text.len() + NODE_BYTES) * DECODE_WORK_PER_BYTE)?;
    Ok(text)
}

fn store_document<'a>(call: &Call<'a, '_>, document: Json) -> Result<Value<'a>> {
    charge_for(&document, &call.heap.budget, 0)?;
    Ok(call.heap.store_document(document))
}

fn charge_for(json: &Json, budget: &Budget, depth: usize) -> Result<()> {
    budget.visit(depth)?;
    match json {
        Json::String(text) => budget.charge(text.len()),
        Json::Array(items) => {
            for item in items {
                charge_for(item, budget, depth + 1)?;
            }
            Ok(())
        }
        Json::Object(entries) => {
            budget.charge(4 * NODE_BYTES + entries.keys().map(String::len).sum::<usize>())?;
            for item in entries.values() {
                charge_for(item, budget, depth + 1)?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

fn from_json<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    let document = parse_json(encoded_text(call)?).map_err(|error| match error {
        JsonError::Invalid(cause) if cause.is_eof() => {
            Failure::exec("unexpected end of JSON input")
        }
        JsonError::Invalid(cause) => Failure::exec(format!(
            "invalid character in JSON at line {} column {}",
            cause.line(),
            cause.column()
        )),
        JsonError::TooDeep => Limit::ValueDepth.exceeded(),
        JsonError::HalfSurrogate => Failure::unsupported("half a surrogate pair in JSON"),
    })?;
    store_document(call, document)
}

fn from_yaml<'a>(call: &Call<'a, '_>, when_empty: Json) -> Result<Value<'a>> {
    let document = Dialect::Go.parse(encoded_text(call)?).map_err(|error| {
        if error.is_limit() {
            return Failure::limit(format!(
                "the YAML is too large or deep to read: {}",
                error.cause
            ));
        }
        Failure::exec(format!("error converting YAML to JSON: yaml: {error}"))
    })?;
    if document.is_null() {
        return store_document(call, when_empty);
    }
    store_document(call, document)
}

fn from_toml<'a>(call: &Call<'a, '_>) -> Result<Value<'a>> {
    // Each of these marks can open a table, which takes far more memory than its text.
    let possible_tables = call.text(0)?.matches(['{', '[', '.']).count();
    call.heap.budget.charge(possible_tables * 8 * NODE_BYTES)?;
    let table = encoded_text(call)?
        .parse()
        .map_err(|error: toml::de::Error| {
            if error.message().contains("recurs") {
                return Limit::ValueDepth.exceeded();
            }
            Failure::exec(format!("toml: {}", error.message()))
        })?;
    toml_value(call, toml::Value::Table(table), 0)
}

fn toml_value<'a>(call: &Call<'a, '_>, value: toml::Value, depth: usize) -> Result<Value<'a>> {
    call.heap.budget.visit(depth)?;
    match value {
        toml::Value::Boolean(flag) => Ok(Value::Bool(flag)),
        toml::Value::Integer(integer) => Ok(Value::int64(integer)),
        toml::Value::Float(float) => Ok(Value::Float(float)),
        toml::Value::String(text) => call.heap.string(text),
        toml::Value::Datetime(_) => Err(Failure::unsupported("dates in TOML")),
        toml::Value::Array(items) => {
            let go_type = if !items.is_empty() && items.iter().all(toml::Value::is_table) {
                ListType::Maps
            } else {
                ListType::Any
            };
            let items = items
                .into_iter()
                .map(|item| toml_value(call, item, depth + 1));
            call.heap.list(go_type, items.collect::<Result<Vec<_>>>()?)
        }
        toml::Value::Table(table) => {
            let entries = table
                .into_iter()
                .map(|(key, item)| Ok((call.heap.text(key)?, toml_value(call, item, depth + 1)?)));
            call.heap
                .map(MapType::Any, entries.collect::<Result<Vec<_>>>()?)
                .map(Value::Map)
        }
    }
}

fn type_mismatch(prefix: &str, found: Value<'_>, wanted: &str) -> String {
    let found = match found {
        Value::Map(_) => "object",
        Value::List(_) => "array",
        Value::Float(_) => "number",
        other => other.kind_name(),
    };
    format!("{prefix}json: cannot unmarshal {found} into Go value of type {wanted}")
}

/// Returns the decoded map. As in Sveltos, a failure becomes a map with the one key `Error`.
fn map_or_error<'a>(
    call: &Call<'a, '_>,
    decoded: Result<Value<'a>>,
    prefix: &str,
) -> Result<Value<'a>> {
    let message = match decoded.map(Ok).or_swallow(Err)? {
        Ok(map @ Value::Map(_)) => return Ok(map),
        Ok(Value::Null) => return Ok(Value::Map(call.heap.nil_map(MapType::Any))),
        Ok(other) => type_mismatch(prefix, other, MapType::Any.name()),
        Err(message) => message,
    };
    call.heap
        .map(MapType::Any, [("Error", call.heap.string(message)?)])
        .map(Value::Map)
}

/// Returns the decoded list. As in Sveltos, a failure becomes a list that holds its message.
fn list_or_error<'a>(
    call: &Call<'a, '_>,
    decoded: Result<Value<'a>>,
    prefix: &str,
) -> Result<Value<'a>> {
    let message = match decoded.map(Ok).or_swallow(Err)? {
        Ok(list @ Value::List(_)) => return Ok(list),
        Ok(Value::Null) => return Ok(Value::List(call.heap.shared_list(ListType::Any, None))),
        Ok(other) => type_mismatch(prefix, other, ListType::Any.name()),
        Err(message) => message,
    };
    call.heap.list(ListType::Any, [call.heap.string(message)?])
}
