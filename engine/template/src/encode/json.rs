//! JSON as Go's `encoding/json` writes it.

use fleet_twin_go::json::{Html, escape};
use fleet_twin_go::number;

use crate::error::{Failure, Result};
use crate::go::{layout, time};
use crate::limits::Budget;
use crate::print::format::append;
use crate::value::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Compact,
    Pretty,
    /// Compact output that does not escape `<`, `>` and `&`.
    Raw,
}

/// A value as a JSON encoder sees it.
pub(super) enum JsonNode<'a> {
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    Array(&'a [Value<'a>]),
    Object(Vec<(&'a str, Value<'a>)>),
}

impl<'a> JsonNode<'a> {
    pub fn from_value(value: Value<'a>, budget: &Budget, depth: usize) -> Result<Self> {
        budget.visit(depth)?;
        budget.charge(value.bytes().map_or(0, <[u8]>::len))?;
        Ok(match value {
            Value::Absent | Value::Null => Self::Null,
            _ if value.is_any_nil() => Self::Null,
            Value::Bool(value) => Self::Bool(value),
            Value::Int(value, _) => Self::Number(value.to_string()),
            Value::Float(value) if value.is_finite() => Self::Number(number::format_json(value)),
            Value::Float(_) => return Err(Failure::exec("json: unsupported value")),
            Value::Str(_) | Value::Binary(_) => Self::Text(value.text()?.to_owned()),
            Value::Time(time) => Self::Text(layout::format(time::RFC3339, time)?),
            Value::Version(version) => Self::Text(version.to_string()),
            Value::List(list) => Self::Array(list.items()),
            Value::Map(map) => Self::Object(map.entries()),
            Value::Root(root) => Self::Object(root.fields.clone()),
        })
    }
}

pub(crate) fn write(value: Value<'_>, style: Style, budget: &Budget) -> Result<String> {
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
    fn value(&mut self, value: Value<'_>, depth: usize) -> Result<()> {
        match JsonNode::from_value(value, self.budget, depth)? {
            JsonNode::Null => append(&mut self.out, "null"),
            JsonNode::Bool(value) => append(&mut self.out, &value.to_string()),
            JsonNode::Number(text) => append(&mut self.out, &text),
            JsonNode::Text(text) => self.string(&text),
            JsonNode::Array(items) => self.array(items, depth),
            JsonNode::Object(entries) => self.object(&entries, depth),
        }
    }

    fn array(&mut self, items: &[Value<'_>], depth: usize) -> Result<()> {
        self.out.push('[');
        for (index, &item) in items.iter().enumerate() {
            self.start_entry(index, depth + 1);
            self.value(item, depth + 1)?;
        }
        if !items.is_empty() {
            self.new_line(depth);
        }
        append(&mut self.out, "]")
    }

    fn object(&mut self, entries: &[(&str, Value<'_>)], depth: usize) -> Result<()> {
        self.out.push('{');
        for (index, &(key, item)) in entries.iter().enumerate() {
            self.start_entry(index, depth + 1);
            self.string(key)?;
            self.out.push(':');
            if self.style == Style::Pretty {
                self.out.push(' ');
            }
            self.value(item, depth + 1)?;
        }
        if !entries.is_empty() {
            self.new_line(depth);
        }
        append(&mut self.out, "}")
    }

    fn start_entry(&mut self, index: usize, depth: usize) {
        if index > 0 {
            self.out.push(',');
        }
        self.new_line(depth);
    }

    fn new_line(&mut self, depth: usize) {
        if self.style == Style::Pretty {
            self.out.extend(["\n", &"  ".repeat(depth)]);
        }
    }

    fn string(&mut self, text: &str) -> Result<()> {
        let quoted = serde_json::to_string(text).expect("a string can be written as JSON");
        let html = if self.style == Style::Raw {
            Html::Kept
        } else {
            Html::Escaped
        };
        append(&mut self.out, &escape(quoted, html))
    }
}
