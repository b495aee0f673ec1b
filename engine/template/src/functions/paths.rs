//! Sprig's path functions. Sveltos runs on Linux, so the `os` forms are the same.

use super::Param::Str;
use super::{Function, fixed};
use crate::value::Value;

pub(super) const TABLE: &[Function] = &[
    fixed(&["base", "osBase"], &[Str], |call| {
        Ok(Value::Str(base(call.text(0)?)))
    }),
    fixed(&["dir", "osDir"], &[Str], |call| {
        let directory = call.text(0)?.trim_end_matches(|last| last != '/');
        call.heap.string(clean(directory))
    }),
    fixed(&["clean", "osClean"], &[Str], |call| {
        call.heap.string(clean(call.text(0)?))
    }),
    fixed(&["isAbs", "osIsAbs"], &[Str], |call| {
        Ok(Value::Bool(call.bytes(0).starts_with(b"/")))
    }),
    fixed(&["ext", "osExt"], &[Str], |call| {
        Ok(Value::Str(extension(call.text(0)?)))
    }),
];

fn extension(path: &str) -> &str {
    match path.rfind('.') {
        Some(dot) if !path[dot..].contains('/') => &path[dot..],
        _ => "",
    }
}

fn base(path: &str) -> &str {
    path.rsplit('/')
        .find(|name| !name.is_empty())
        .unwrap_or(if path.is_empty() { "." } else { "/" })
}

fn clean(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => {
                let parent = names.pop_if(|last| *last != "..");
                if parent.is_none() && root.is_empty() {
                    names.push(name);
                }
            }
            _ => names.push(name),
        }
    }
    if root.is_empty() && names.is_empty() {
        ".".to_owned()
    } else {
        format!("{root}{}", names.join("/"))
    }
}
