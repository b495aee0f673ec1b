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

/// The use of a path, which decides where a negative index points.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    /// `-1` is the last item.
    Access,
    /// `-1` is after the last item.
    Insert,
}

/// Whether Sveltos finds something at `path` for a `remove` to take. A negative index never exists.
pub fn exists(object: &Value, path: &str) -> bool {
    let mut segments = path.split('/').filter(|segment| !segment.is_empty());
    let found = segments.try_fold(object, |value, segment| match value {
        Value::Array(items) => items.get(segment.parse::<usize>().ok()?),
        _ => value.get(unescape(segment)),
    });
    found.is_some()
}

/// Returns the strict pointer for the place that kustomize takes `path` to mean.
///
/// Whatever comes before the first slash is ignored. The place may be a key that is absent, but its
/// parent exists and its index is in range.
pub fn resolve(object: &Value, path: &str, intent: Intent) -> Option<PointerBuf> {
    let mut segments = path.split_once('/')?.1.split('/').peekable();
    let mut pointer = PointerBuf::new();
    let mut parent = Some(object);
    while let Some(segment) = segments.next() {
        parent = match parent? {
            Value::Object(fields) => {
                let key = unescape(segment);
                pointer.push_back(key.as_str());
                fields.get(&key)
            }
            Value::Array(items) => {
                let inserts = intent == Intent::Insert && segments.peek().is_none();
                let segment = if inserts && segment == "-" {
                    "-1"
                } else {
                    segment
                };
                let index = parse_index(segment, items.len() + usize::from(inserts))?;
                pointer.push_back(index);
                items.get(index)
            }
            _ => return None,
        };
    }
    Some(pointer)
}

/// Reads a list index, which counts from the end if it is negative.
fn parse_index(segment: &str, length: usize) -> Option<usize> {
    let signed: isize = segment.parse().ok()?;
    let index = usize::try_from(signed)
        .ok()
        .or_else(|| length.checked_add_signed(signed))?;
    (index < length).then_some(index)
}

fn unescape(segment: &str) -> String {
    segment.replace("~1", "/").replace("~0", "~")
}
