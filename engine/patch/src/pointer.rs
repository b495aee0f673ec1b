//! JSON pointers as Sveltos and kustomize read them, which is more loosely than RFC 6901.

use json_patch::jsonptr::PointerBuf;
use serde_json::Value;

/// Removes each of `json_pointers` from `object`, as a drift exclusion does.
///
/// A path that `object` lacks at the start is ignored. The rest are removed in order, so taking an
/// item out of a list shifts the indexes of later paths.
pub fn remove_paths(object: &mut Value, json_pointers: &[String]) {
    let present: Vec<_> = json_pointers
        .iter()
        .filter(|path| exists(object, path))
        .collect();
    for path in present {
        if let Some(pointer) = resolve(object, path, Intent::Access) {
            pointer.delete(object);
        }
    }
}

/// What a path is for, which decides where a negative index points.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    /// `-1` is the last item.
    Access,
    /// `-1` is after the last item.
    Insert,
}

/// Sveltos's test of whether a `remove` has anything to do. A negative index never exists.
pub fn exists(object: &Value, path: &str) -> bool {
    let mut steps = path.split('/').filter(|step| !step.is_empty());
    let found = steps.try_fold(object, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(unescape(step)),
    });
    found.is_some()
}

/// The strict pointer for the place that kustomize takes `path` to mean.
///
/// Whatever comes before the first slash is ignored. The place may be a key that is absent, but its
/// parent exists and its index is in range.
pub fn resolve(object: &Value, path: &str, intent: Intent) -> Option<PointerBuf> {
    let mut steps = path.split_once('/')?.1.split('/').peekable();
    let mut pointer = PointerBuf::new();
    let mut parent = Some(object);
    while let Some(step) = steps.next() {
        parent = match parent? {
            Value::Object(fields) => {
                let key = unescape(step);
                pointer.push_back(key.as_str());
                fields.get(&key)
            }
            Value::Array(items) => {
                let inserts = intent == Intent::Insert && steps.peek().is_none();
                let step = if inserts && step == "-" { "-1" } else { step };
                let index = index(step, items.len() + usize::from(inserts))?;
                pointer.push_back(index);
                items.get(index)
            }
            _ => return None,
        };
    }
    Some(pointer)
}

fn index(step: &str, places: usize) -> Option<usize> {
    let signed: isize = step.parse().ok()?;
    let index = usize::try_from(signed)
        .ok()
        .or_else(|| places.checked_add_signed(signed))?;
    (index < places).then_some(index)
}

fn unescape(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}
