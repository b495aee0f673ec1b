//! Sprig's path functions. Sveltos runs on Linux, so the `os` forms are the same.

use super::Param::Str;
use super::{Function, fixed};
use crate::value::Value;

pub(super) const TABLE: &[Function] = &[
    fixed(&["base", "osBase"], &[Str], |c| {
        Ok(Value::Str(base(c.text(0)?)))
    }),
    fixed(&["dir", "osDir"], &[Str], |c| {
        c.heap
            .string(clean(c.text(0)?.trim_end_matches(|c| c != '/')))
    }),
    fixed(&["clean", "osClean"], &[Str], |c| {
        c.heap.string(clean(c.text(0)?))
    }),
    fixed(&["isAbs", "osIsAbs"], &[Str], |c| {
        Ok(Value::Bool(c.bytes(0).starts_with(b"/")))
    }),
    fixed(&["ext", "osExt"], &[Str], |c| {
        let path = c.text(0)?;
        Ok(Value::Str(
            path.rfind('.')
                .map(|dot| &path[dot..])
                .filter(|ext| !ext.contains('/'))
                .unwrap_or(""),
        ))
    }),
];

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
            ".." if names.pop_if(|last| *last != "..").is_some() || !root.is_empty() => {}
            _ => names.push(name),
        }
    }
    if root.is_empty() && names.is_empty() {
        ".".to_owned()
    } else {
        format!("{root}{}", names.join("/"))
    }
}
