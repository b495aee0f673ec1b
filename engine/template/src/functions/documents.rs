//! To and from JSON, YAML and TOML. Sveltos's forms swallow errors; Sprig's `must` forms do not.

use fleet_twin_go::json::{Error as JsonError, parse as parse_json};
use fleet_twin_yaml::Dialect;
use serde_json::Value as Json;

use super::Param::{Any, Str};
use super::{Call, Function, fixed};
use crate::encode::json::{self, Style};
use crate::encode::{toml as toml_writer, yaml};
use crate::error::{Fault, Outcome, Swallow};
use crate::limits::{Budget, Limit, NODE_BYTES};
use crate::value::{ListType, MapType, Value};

/// Decoding costs about this much more than copying the same text.
const DECODE_WORK_PER_BYTE: usize = 32;

pub(super) const TABLE: &[Function] = &[
    fixed(&["toJson"], &[Any], |c| {
        c.heap
            .string(to_json(c, Style::Compact).or_swallow(|_| String::new())?)
    }),
    fixed(&["toPrettyJson"], &[Any], |c| {
        c.heap
            .string(to_json(c, Style::Pretty).or_swallow(|_| String::new())?)
    }),
    fixed(&["mustToJson"], &[Any], |c| {
        c.heap.string(to_json(c, Style::Compact)?)
    }),
    fixed(&["mustToPrettyJson"], &[Any], |c| {
        c.heap.string(to_json(c, Style::Pretty)?)
    }),
    fixed(&["toRawJson", "mustToRawJson"], &[Any], |c| {
        c.heap.string(to_json(c, Style::Raw)?)
    }),
    fixed(&["toYaml"], &[Any], |c| {
        c.heap.string(yaml::write(c.args[0], &c.heap.budget)?)
    }),
    fixed(&["toToml"], &[Any], |c| {
        c.heap
            .string(toml_writer::write(c.args[0], &c.heap.budget).or_swallow(|why| why)?)
    }),
    fixed(&["mustFromJson"], &[Str], from_json),
    fixed(&["fromJson"], &[Str], |c| map_or_error(c, from_json(c), "")),
    fixed(&["fromJsonArray"], &[Str], |c| {
        list_or_error(c, from_json(c), "")
    }),
    fixed(&["fromYaml"], &[Str], |c| {
        map_or_error(c, from_yaml(c, Json::Object(Default::default())), VIA_YAML)
    }),
    fixed(&["fromYamlArray"], &[Str], |c| {
        list_or_error(c, from_yaml(c, Json::Array(Vec::new())), VIA_YAML)
    }),
    fixed(&["fromToml"], &[Str], |c| map_or_error(c, from_toml(c), "")),
];

const VIA_YAML: &str = "error unmarshaling JSON: while decoding JSON: ";

fn to_json(c: &Call<'_, '_>, style: Style) -> Outcome<String> {
    json::write(c.args[0], style, &c.heap.budget)
}

fn source<'a>(c: &Call<'a, '_>) -> Outcome<&'a str> {
    let text = c.text(0)?;
    Limit::DocumentBytes.check(text.len())?;
    c.heap
        .budget
        .charge((text.len() + NODE_BYTES) * DECODE_WORK_PER_BYTE)?;
    Ok(text)
}

fn adopt<'a>(c: &Call<'a, '_>, document: Json) -> Outcome<Value<'a>> {
    charge_for(&document, &c.heap.budget, 0)?;
    Ok(c.heap.adopt(document))
}

fn charge_for(json: &Json, budget: &Budget, depth: usize) -> Outcome<()> {
    budget.visit(depth)?;
    match json {
        Json::String(text) => budget.charge(text.len()),
        Json::Array(items) => items
            .iter()
            .try_for_each(|item| charge_for(item, budget, depth + 1)),
        Json::Object(entries) => {
            budget.charge(4 * NODE_BYTES + entries.keys().map(String::len).sum::<usize>())?;
            entries
                .values()
                .try_for_each(|item| charge_for(item, budget, depth + 1))
        }
        _ => Ok(()),
    }
}

fn from_json<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    let document = parse_json(source(c)?).map_err(|error| match error {
        JsonError::Invalid(cause) if cause.is_eof() => Fault::exec("unexpected end of JSON input"),
        JsonError::Invalid(cause) => Fault::exec(format!(
            "invalid character in JSON at line {} column {}",
            cause.line(),
            cause.column()
        )),
        JsonError::TooDeep => Limit::ValueDepth.exceeded(),
        JsonError::HalfSurrogate => Fault::unsupported("half a surrogate pair in JSON"),
    })?;
    adopt(c, document)
}

fn from_yaml<'a>(c: &Call<'a, '_>, when_empty: Json) -> Outcome<Value<'a>> {
    let document = Dialect::Go.parse(source(c)?).map_err(|error| {
        if error.is_limit() {
            return Fault::limit(format!(
                "the YAML is too large or deep to read: {}",
                error.cause
            ));
        }
        Fault::exec(format!("error converting YAML to JSON: yaml: {error}"))
    })?;
    adopt(
        c,
        if document.is_null() {
            when_empty
        } else {
            document
        },
    )
}

fn from_toml<'a>(c: &Call<'a, '_>) -> Outcome<Value<'a>> {
    // Each of these marks can open a table, which takes far more memory than its text.
    c.heap
        .budget
        .charge(c.text(0)?.matches(['{', '[', '.']).count() * 8 * NODE_BYTES)?;
    let table = source(c)?.parse().map_err(|error: toml::de::Error| {
        if error.message().contains("recurs") {
            return Limit::ValueDepth.exceeded();
        }
        Fault::exec(format!("toml: {}", error.message()))
    })?;
    toml_value(c, toml::Value::Table(table), 0)
}

fn toml_value<'a>(c: &Call<'a, '_>, value: toml::Value, depth: usize) -> Outcome<Value<'a>> {
    c.heap.budget.visit(depth)?;
    match value {
        toml::Value::Boolean(flag) => Ok(Value::Bool(flag)),
        toml::Value::Integer(whole) => Ok(Value::int64(whole)),
        toml::Value::Float(float) => Ok(Value::Float(float)),
        toml::Value::String(text) => c.heap.string(text),
        toml::Value::Datetime(_) => Err(Fault::unsupported("dates in TOML")),
        toml::Value::Array(items) => {
            let of = if !items.is_empty() && items.iter().all(toml::Value::is_table) {
                ListType::Maps
            } else {
                ListType::Any
            };
            c.heap.list(
                of,
                items
                    .into_iter()
                    .map(|item| toml_value(c, item, depth + 1))
                    .collect::<Outcome<Vec<_>>>()?,
            )
        }
        toml::Value::Table(table) => {
            let entries = table
                .into_iter()
                .map(|(key, item)| Ok((c.heap.text(key)?, toml_value(c, item, depth + 1)?)));
            c.heap
                .map(MapType::Any, entries.collect::<Outcome<Vec<_>>>()?)
                .map(Value::Map)
        }
    }
}

fn mismatch(prefix: &str, found: Value<'_>, wanted: &str) -> String {
    let found = match found {
        Value::Map(_) => "object",
        Value::List(_) => "array",
        Value::Float(_) => "number",
        other => other.kind_name(),
    };
    format!("{prefix}json: cannot unmarshal {found} into Go value of type {wanted}")
}

/// A failure is a map with the one key `Error`.
fn map_or_error<'a>(
    c: &Call<'a, '_>,
    decoded: Outcome<Value<'a>>,
    prefix: &str,
) -> Outcome<Value<'a>> {
    let why = match decoded.map(Ok).or_swallow(Err)? {
        Ok(map @ Value::Map(_)) => return Ok(map),
        Ok(Value::Null) => return Ok(Value::Map(c.heap.nil_map(MapType::Any))),
        Ok(other) => mismatch(prefix, other, MapType::Any.name()),
        Err(why) => why,
    };
    c.heap
        .map(MapType::Any, [("Error", c.heap.string(why)?)])
        .map(Value::Map)
}

/// A failure is a list that holds its message.
fn list_or_error<'a>(
    c: &Call<'a, '_>,
    decoded: Outcome<Value<'a>>,
    prefix: &str,
) -> Outcome<Value<'a>> {
    let why = match decoded.map(Ok).or_swallow(Err)? {
        Ok(list @ Value::List(_)) => return Ok(list),
        Ok(Value::Null) => return Ok(Value::List(c.heap.list_over(ListType::Any, None))),
        Ok(other) => mismatch(prefix, other, ListType::Any.name()),
        Err(why) => why,
    };
    c.heap.list(ListType::Any, [c.heap.string(why)?])
}
