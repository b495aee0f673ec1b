//! TOML as BurntSushi/toml 1.6 writes it: plain keys, then indented tables, without nulls.

use fleet_twin_go::number;

use crate::error::{Fault, Outcome};
use crate::limits::Budget;
use crate::print::format::append;
use crate::value::{Map, Value};

pub(crate) fn write(value: Value<'_>, budget: &Budget) -> Outcome<String> {
    let Value::Map(map) = value else {
        return Err(Fault::unsupported("TOML output of anything but a map"));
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
    fn entries<'a>(&self, map: &Map<'a>, depth: usize) -> Outcome<Vec<(&'a str, Value<'a>)>> {
        self.budget.visit(depth)?;
        let mut entries = map.entries();
        entries.retain(|&(_, value)| !value.is_any_nil());
        entries.sort_by_cached_key(|&(_, value)| is_table(value));
        Ok(entries)
    }

    fn table(&mut self, map: &Map<'_>, prefix: &str, depth: usize) -> Outcome<()> {
        let indent = "  ".repeat(depth);
        for (name, value) in self.entries(map, depth)? {
            let path = format!("{prefix}{}", key(name));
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
                    append(&mut self.out, &format!("{indent}{} = ", key(name)))?;
                    self.inline(value, depth + 1)?;
                    self.out.push('\n');
                }
            }
        }
        Ok(())
    }

    fn header(&mut self, line: &str, after_gap: bool) -> Outcome<()> {
        self.out += if after_gap && !self.out.is_empty() {
            "\n"
        } else {
            ""
        };
        append(&mut self.out, line)
    }

    fn inline(&mut self, value: Value<'_>, depth: usize) -> Outcome<()> {
        self.budget.visit(depth)?;
        let (brackets, entries): (_, Vec<_>) = match value {
            _ if value.is_any_nil() => {
                return Err(Fault::exec("toml: cannot encode array with nil element"));
            }
            Value::Map(map) if map.entries().iter().any(|&(_, item)| item.is_any_nil()) => {
                return Err(Fault::unsupported("null in an inline TOML table"));
            }
            Value::List(list) => (
                ["[", "]"],
                list.items().iter().map(|&item| (None, item)).collect(),
            ),
            Value::Map(map) => (
                ["{", "}"],
                self.entries(map, depth)?
                    .into_iter()
                    .map(|(k, v)| (Some(k), v))
                    .collect(),
            ),
            _ => return append(&mut self.out, &scalar(value)?),
        };
        self.out += brackets[0];
        for (index, (name, item)) in entries.into_iter().enumerate() {
            self.out += if index > 0 { ", " } else { "" };
            self.out
                .extend(name.map(|name| format!("{} = ", key(name))));
            self.inline(item, depth + 1)?;
        }
        append(&mut self.out, brackets[1])
    }
}

fn scalar(value: Value<'_>) -> Outcome<String> {
    Ok(match value {
        Value::Bool(value) => value.to_string(),
        Value::Int(value, _) => value.to_string(),
        Value::Float(value) if value.is_finite() => {
            let text = number::general(value, None);
            if text.contains(['.', 'e']) {
                text
            } else {
                text + ".0"
            }
        }
        Value::Str(text) => quote(text),
        other => {
            return Err(Fault::unsupported(&format!(
                "TOML output of this {}",
                other.type_name()
            )));
        }
    })
}

fn key(name: &str) -> String {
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
