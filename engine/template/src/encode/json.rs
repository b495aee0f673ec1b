//! JSON as Go's `encoding/json` writes it.

use fleet_twin_go::json::{Html, escape};
use fleet_twin_go::number;

use crate::error::{Fault, Outcome};
use crate::go::{layout, time};
use crate::limits::Budget;
use crate::print::format::append;
use crate::value::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Compact,
    Pretty,
    /// Compact, without escaping `<`, `>` and `&`.
    Raw,
}

/// A value as a JSON encoder sees it.
pub(super) enum Shape<'a> {
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    Array(&'a [Value<'a>]),
    Object(Vec<(&'a str, Value<'a>)>),
}

impl<'a> Shape<'a> {
    pub fn of(value: Value<'a>, budget: &Budget, depth: usize) -> Outcome<Self> {
        budget.visit(depth)?;
        budget.charge(value.bytes().map_or(0, <[u8]>::len))?;
        Ok(match value {
            Value::Absent | Value::Null => Self::Null,
            _ if value.is_any_nil() => Self::Null,
            Value::Bool(value) => Self::Bool(value),
            Value::Int(value, _) => Self::Number(value.to_string()),
            Value::Float(value) if value.is_finite() => Self::Number(number::json(value)),
            Value::Float(_) => return Err(Fault::exec("json: unsupported value")),
            Value::Str(_) | Value::Binary(_) => Self::Text(value.text()?.to_owned()),
            Value::Time(moment) => Self::Text(layout::format(time::RFC3339, moment)?),
            Value::Version(version) => Self::Text(version.to_string()),
            Value::List(list) => Self::Array(list.items()),
            Value::Map(map) => Self::Object(map.entries()),
            Value::Root(root) => Self::Object(root.fields.clone()),
        })
    }
}

pub(crate) fn write(value: Value<'_>, style: Style, budget: &Budget) -> Outcome<String> {
    let mut writer = Writer {
        out: String::new(),
        style,
        budget,
    };
    writer.value(value, 0)?;
    Ok(writer.out)
}

struct Writer<'b> {
    out: String,
    style: Style,
    budget: &'b Budget,
}

impl Writer<'_> {
    fn value(&mut self, value: Value<'_>, depth: usize) -> Outcome<()> {
        let (brackets, entries): (_, Vec<_>) = match Shape::of(value, self.budget, depth)? {
            Shape::Null => return append(&mut self.out, "null"),
            Shape::Bool(value) => return append(&mut self.out, &value.to_string()),
            Shape::Number(text) => return append(&mut self.out, &text),
            Shape::Text(text) => return self.string(&text),
            Shape::Array(items) => (["[", "]"], items.iter().map(|&item| (None, item)).collect()),
            Shape::Object(entries) => (
                ["{", "}"],
                entries.into_iter().map(|(k, v)| (Some(k), v)).collect(),
            ),
        };
        self.out += brackets[0];
        for (index, &(key, item)) in entries.iter().enumerate() {
            self.out += if index > 0 { "," } else { "" };
            self.new_line(depth + 1);
            if let Some(key) = key {
                self.string(key)?;
                self.out += if self.style == Style::Pretty {
                    ": "
                } else {
                    ":"
                };
            }
            self.value(item, depth + 1)?;
        }
        if !entries.is_empty() {
            self.new_line(depth);
        }
        append(&mut self.out, brackets[1])
    }

    fn new_line(&mut self, depth: usize) {
        if self.style == Style::Pretty {
            self.out.extend(["\n", &"  ".repeat(depth)]);
        }
    }

    fn string(&mut self, text: &str) -> Outcome<()> {
        let quoted = serde_json::to_string(text).expect("a string can be written as JSON");
        let html = if self.style == Style::Raw {
            Html::Kept
        } else {
            Html::Escaped
        };
        append(&mut self.out, &escape(quoted, html))
    }
}
