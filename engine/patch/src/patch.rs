//! Reading the text of a patch: a list of JSON 6902 operations, or strategic merge documents.

use serde::de::IgnoredAny;
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Options, Spanned};

use crate::operation::Operation;
use crate::strategic::Strategic;
use crate::target::Matcher;
use crate::{Error, Target};

/// A private-use character that stands for the end of the text.
const END: char = '\u{e000}';

/// One entry of a profile's `patches`, ready to apply.
#[derive(Debug, Clone)]
pub struct Patch(pub(crate) Body);

#[derive(Debug, Clone)]
pub enum Body {
    /// Documents that each name their object.
    Named(Vec<Strategic>),
    Targeted(Box<Matcher>, Edit),
}

#[derive(Debug, Clone)]
pub enum Edit {
    Merge(Strategic),
    Operations {
        operations: Vec<Operation>,
        /// Sveltos knows a JSON patch by its first characters, so a leading comment hides it, and
        /// then no `remove` is discarded.
        recognized: bool,
    },
}

impl Patch {
    /// Reads `text`, which is YAML or JSON. JSON 6902 operations need a `target`.
    pub fn parse(text: &str, target: Option<&Target>) -> Result<Patch, Error> {
        let matcher = target.map(Matcher::new).transpose()?.map(Box::new);
        let trimmed = text.trim();
        if trimmed.is_empty() {
            return Err(Error::new("the patch is empty"));
        }
        // Kustomize trims the text, which unindents its first line. Blank lines keep the numbering.
        let margin = &text[..text.len() - text.trim_start().len()];
        let text = "\n".repeat(margin.matches('\n').count()) + trimmed;
        // This reading comes before any other, because it enforces the limits on size and depth.
        read(&text)?;
        let text = mark_final_block(text);
        let body = match (read(&text)?, matcher) {
            (Value::Null, _) => Body::Named(Vec::new()),
            (Value::Array(_), None) => return Err(Error::new("a JSON patch needs a target")),
            (Value::Array(entries), Some(matcher)) => Body::Targeted(matcher, operations(&text, entries)?),
            (Value::Object(_), matcher) => strategic(&text, matcher)?,
            _ => return Err(Error::new("the patch is neither a list of operations nor an object")),
        };
        Ok(Patch(body))
    }
}

fn read(text: &str) -> Result<Value, Error> {
    fleet_twin_yaml::parse(text).map_err(|error| Error::new(error.cause).at(Some(error.line)))
}

fn operations(text: &str, mut entries: Vec<Value>) -> Result<Edit, Error> {
    let bracketed = text.trim_start().starts_with('[');
    if bracketed && let Err(cause) = serde_json::from_str::<IgnoredAny>(text) {
        let error = Error::new("a patch that starts with `[` must be strict JSON");
        return Err(error.at(cause.line().try_into().ok()));
    }
    entries.iter_mut().for_each(normalize);
    let spans: Vec<Spanned<IgnoredAny>> = serde_saphyr::from_str(text).unwrap_or_default();
    let numbered = entries.iter().enumerate();
    let operations = numbered.map(|(index, entry)| Operation::parse(entry, spans.get(index).and_then(line)));
    Ok(Edit::Operations {
        operations: operations.collect::<Result<_, _>>()?,
        recognized: bracketed || text.trim_start().starts_with("- "),
    })
}

fn strategic(text: &str, matcher: Option<Box<Matcher>>) -> Result<Body, Error> {
    let documents: Vec<Spanned<Value>> = serde_saphyr::from_multiple_with_options(text, options())
        .map_err(|_| Error::new("the patch is too large or too complex to read"))?;
    let mut parsed = Vec::new();
    for mut document in documents {
        if document.value.is_null() || document.value.as_object().is_some_and(|fields| fields.is_empty()) {
            continue;
        }
        normalize(&mut document.value);
        let line = line(&document);
        parsed.push(Strategic::parse(document.value, line)?);
    }
    match (matcher, parsed.as_slice()) {
        (Some(_), [_, second, ..]) => {
            Err(Error::new("a patch with a target holds one document").at(second.line))
        }
        (Some(matcher), [only]) => Ok(Body::Targeted(matcher, Edit::Merge(only.clone().for_target()))),
        _ => Ok(Body::Named(parsed)),
    }
}

fn line<T>(spanned: &Spanned<T>) -> Option<u32> {
    spanned.referenced.line().try_into().ok()
}

/// A block scalar that ends the trimmed text has no final newline in kustomize, but our reader gives
/// it one. This marks such a scalar for [`normalize`].
fn mark_final_block(text: String) -> String {
    let marked = format!("{text}{END}");
    let documents = serde_saphyr::from_multiple_with_options::<Value>(&marked, options()).unwrap_or_default();
    let in_block = documents.last().is_some_and(|last| last.to_string().contains(&format!("{END}\\n")));
    if in_block { marked } else { text }
}

/// Unlike kubectl, kustomize reads `yes` and `on` in a strategic merge patch as strings.
fn options() -> Options {
    serde_saphyr::options! {
        strict_booleans: true,
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
    }
}

/// Ends a marked block scalar at its mark, and makes `2.0` into `2` as JSON in Go does.
fn normalize(value: &mut Value) {
    const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Array(items) => items.iter_mut().for_each(normalize),
        Value::Object(fields) => fields.values_mut().for_each(normalize),
        Value::String(text) => {
            if let Some(kept) = text.strip_suffix('\n').and_then(|text| text.strip_suffix(END)) {
                text.truncate(kept.len());
            }
        }
        _ => {
            if let Some(whole) =
                value.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < LARGEST_EXACT)
            {
                *value = (whole as i64).into();
            }
        }
    }
}
