//! One JSON 6902 operation, with kustomize's leniency.
//!
//! An absent key reads as null and can be replaced, and an omitted `value` is null.

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, PatchOperation, ReplaceOperation};
use serde_json::Value;

use crate::Error;
use crate::pointer::{self, Intent};

/// The most that `copy` operations may create in one call to [`apply`](crate::apply).
///
/// Each value counts as 64 bytes plus its text.
const MAX_COPIED_BYTES: usize = 16 << 20;
/// The deepest that an operation may nest a value within an object.
const MAX_DEPTH: usize = 128;
const VALUE_BYTES: usize = 64;

#[derive(Debug, Clone)]
pub struct Operation {
    action: Action,
    path: String,
    line: u32,
}

#[derive(Debug, Clone)]
enum Action {
    Add(Value),
    Remove,
    Replace(Value),
    Move { from: String },
    Copy { from: String },
    Test(Value),
}

/// The amount that `copy` operations have created so far.
#[derive(Default)]
pub struct CopyBudget {
    bytes: usize,
}

impl Operation {
    pub fn moves_value(&self) -> bool {
        matches!(self.action, Action::Move { .. } | Action::Copy { .. })
    }

    pub fn parse(entry: &Value, line: u32) -> Result<Self, Error> {
        let string = |field: &str| {
            let text = entry[field].as_str().map(str::to_owned);
            text.ok_or_else(|| {
                Error::new(format!("an operation needs `{field}`, as a string")).at(line)
            })
        };
        let value = || entry["value"].clone();
        let action = match string("op")?.as_str() {
            "add" => Action::Add(value()),
            "remove" => Action::Remove,
            "replace" => Action::Replace(value()),
            "move" => Action::Move {
                from: string("from")?,
            },
            "copy" => Action::Copy {
                from: string("from")?,
            },
            "test" => Action::Test(value()),
            _ => {
                return Err(
                    Error::new("`op` must be add, remove, replace, move, copy or test").at(line),
                );
            }
        };
        Ok(Self {
            action,
            path: string("path")?,
            line,
        })
    }

    /// Whether this is a `remove` of something that `object` lacks.
    pub fn removes_nothing(&self, object: &Value) -> bool {
        matches!(self.action, Action::Remove) && !pointer::exists(object, &self.path)
    }

    /// After an error, `object` is left part-way.
    pub fn apply(&self, object: &mut Value, copy_budget: &mut CopyBudget) -> Result<(), Error> {
        self.perform(object, copy_budget)
            .map_err(|error| error.at(self.line))
    }

    fn perform(&self, object: &mut Value, copy_budget: &mut CopyBudget) -> Result<(), Error> {
        let path = self.path.as_str();
        match &self.action {
            Action::Add(value) => add(object, path, value.clone()),
            Action::Remove => {
                take(object, path)?;
                Ok(())
            }
            Action::Replace(value) => replace(object, path, value.clone()),
            Action::Move { from } => take(object, from).and_then(|value| add(object, path, value)),
            Action::Copy { from } => {
                let value = read(object, from)?;
                copy_budget.count(value)?;
                let value = value.clone();
                add(object, path, value)
            }
            Action::Test(expected) => {
                let actual = if path.is_empty() {
                    object
                } else {
                    read(object, path)?
                };
                if actual != expected {
                    return Err(Error::new(format!("the test of `{path}` failed")));
                }
                Ok(())
            }
        }
    }
}

impl CopyBudget {
    fn count(&mut self, value: &Value) -> Result<(), Error> {
        self.bytes += size_bytes(value);
        if self.bytes > MAX_COPIED_BYTES {
            return Err(Error::new(format!(
                "copies exceed the limit of {} MiB",
                MAX_COPIED_BYTES >> 20
            )));
        }
        Ok(())
    }
}

fn locate(object: &Value, path: &str, intent: Intent) -> Result<PointerBuf, Error> {
    pointer::resolve(object, path, intent).ok_or_else(|| {
        Error::new(format!(
            "`{path}` has no parent, or an index that is out of range"
        ))
    })
}

fn read<'a>(object: &'a Value, path: &str) -> Result<&'a Value, Error> {
    Ok(locate(object, path, Intent::Access)?
        .resolve(object)
        .unwrap_or(&Value::Null))
}

fn take(object: &mut Value, path: &str) -> Result<Value, Error> {
    let taken =
        pointer::resolve(object, path, Intent::Access).and_then(|pointer| pointer.delete(object));
    taken.ok_or_else(|| Error::new(format!("there is nothing at `{path}` to remove")))
}

fn add(object: &mut Value, path: &str, value: Value) -> Result<(), Error> {
    let path = locate(object, path, Intent::Insert)?;
    check_depth(&path, &value)?;
    write(object, PatchOperation::Add(AddOperation { path, value }))
}

fn replace(object: &mut Value, path: &str, value: Value) -> Result<(), Error> {
    let pointer = if path.is_empty() {
        PointerBuf::new()
    } else {
        locate(object, path, Intent::Access)?
    };
    if pointer.resolve(object).is_err() {
        return add(object, path, value);
    }
    check_depth(&pointer, &value)?;
    write(
        object,
        PatchOperation::Replace(ReplaceOperation {
            path: pointer,
            value,
        }),
    )
}

fn write(object: &mut Value, operation: PatchOperation) -> Result<(), Error> {
    json_patch::patch(object, &[operation]).map_err(|cause| Error::new(cause.to_string()))
}

fn check_depth(pointer: &PointerBuf, value: &Value) -> Result<(), Error> {
    if pointer.count() + depth(value) > MAX_DEPTH {
        return Err(Error::new(format!(
            "the result is nested deeper than the limit of {MAX_DEPTH} levels"
        )));
    }
    Ok(())
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn size_bytes(value: &Value) -> usize {
    let content = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size_bytes).sum(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| key.len() + size_bytes(value))
            .sum(),
        _ => 0,
    };
    VALUE_BYTES + content
}
