//! TOML as BurntSushi/toml 1.6 writes it: plain keys, then indented tables, without nulls.

use fleet_twin_go::number;

use crate::error::{Failure, Result};
use crate::limits::Budget;
use crate::print::format::append;
use crate::value::{Map, Value};

pub(crate) fn write(value: Value<'_>, budget: &Budget) -> Result<String> {
    let Value::Map(map) = value else {
        return Err(Failure::unsupported("TOML output of anything but a map"));
    };
    let mut writer = Writer {
        out: String::new(),
        budget,
    };
    writer.table(map, "", 0)?;
    Ok(writer.out)
}

struct Writer<'b> {
    out: String,
    budget: &'b Budget,
}

fn is_table(value: Value<'_>) -> bool {
    match value {
        Value::Map(_) => true,
        Value::List(list) => {
            list.len() > 0
                && list
                    .items()
                    .iter()
                    .all(|item| matches!(item, Value::Map(_)))
        }
        _ => false,
    }
}

impl Writer<'_> {
    /// Returns the entries that are not nil, with plain keys before tables.
    fn entries<'a>(&self, map: &Map<'a>, depth: usize) -> Result<Vec<(&'a str, Value<'a>)>> {
        self.budget.visit(depth)?;
        let mut entries = map.entries();
        entries.retain(|&(_, value)| !value.is_any_nil());
        entries.sort_by_cached_key(|&(_, value)| is_table(value));
        Ok(entries)
    }

    fn table(&mut self, map: &Map<'_>, prefix: &str, depth: usize) -> Result<()> {
        let indent = "  ".repeat(depth);
        for (name, value) in self.entries(map, depth)? {
            let path = format!("{prefix}{}", format_key(name));
            self.budget.charge(path.len())?;
            match value {
                Value::Map(inner) => {
                    self.header(&format!("{indent}[{path}]\n"), depth == 0)?;
                    self.table(inner, &format!("{path}."), depth + 1)?;
                }
                Value::List(list) if is_table(value) => {
                    for item in list.items() {
                        let Value::Map(inner) = item else { continue };
                        self.header(&format!("{indent}[[{path}]]\n"), true)?;
                        self.table(inner, &format!("{path}."), depth + 1)?;
                    }
                }
                _ => {
                    append(&mut self.out, &format!("{indent}{} = ", format_key(name)))?;
                    self.inline(value, depth + 1)?;
                    self.out.push('\n');
                }
            }
        }
        Ok(())
    }

    fn header(&mut self, line: &str, after_blank_line: bool) -> Result<()> {
        if after_blank_line && !self.out.is_empty() {
            self.out.push('\n');
        }
        append(&mut self.out, line)
    }

    fn inline(&mut self, value: Value<'_>, depth: usize) -> Result<()> {
        self.budget.visit(depth)?;
        if value.is_any_nil() {
            return Err(Failure::exec("toml: cannot encode array with nil element"));
        }
        match value {
            Value::List(list) => self.inline_array(list.items(), depth),
            Value::Map(map) => self.inline_table(map, depth),
            _ => append(&mut self.out, &format_scalar(value)?),
        }
    }

    fn inline_array(&mut self, items: &[Value<'_>], depth: usize) -> Result<()> {
        self.out.push('[');
        for (index, &item) in items.iter().enumerate() {
            if index > 0 {
                self.out += ", ";
            }
            self.inline(item, depth + 1)?;
        }
        append(&mut self.out, "]")
    }

    fn inline_table(&mut self, map: &Map<'_>, depth: usize) -> Result<()> {
        if map.entries().iter().any(|&(_, item)| item.is_any_nil()) {
            return Err(Failure::unsupported("null in an inline TOML table"));
        }
        self.out.push('{');
        for (index, (name, item)) in self.entries(map, depth)?.into_iter().enumerate() {
            if index > 0 {
                self.out += ", ";
            }
            self.out += &format_key(name);
            self.out += " = ";
            self.inline(item, depth + 1)?;
        }
        append(&mut self.out, "}")
    }
}

fn format_scalar(value: Value<'_>) -> Result<String> {
    Ok(match value {
        Value::Bool(value) => value.to_string(),
        Value::Int(value, _) => value.to_string(),
        Value::Float(value) if value.is_finite() => {
            let text = number::format_general(value, None);
            if text.contains(['.', 'e']) {
                text
            } else {
                text + ".0"
            }
        }
        Value::Str(text) => quote(text),
        other => {
            return Err(Failure::unsupported(&format!(
                "TOML output of this {}",
                other.type_name()
            )));
        }
    })
}

fn format_key(name: &str) -> String {
    let is_bare = !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_bare {
        name.to_owned()
    } else {
        quote(name)
    }
}

fn quote(text: &str) -> String {
    serde_json::to_string(text)
        .expect("a string can be written as JSON")
        .replace('\x7f', "\\u007f")
}
