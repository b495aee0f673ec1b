//! Reading the text of a patch: a list of JSON 6902 operations, or strategic merge documents.

use std::sync::Arc;

use fleet_twin_yaml::{Dialect, Document, Origin, Source};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::operation::Operation;
use crate::strategic::StrategicMerge;
use crate::target::Matcher;
use crate::{Error, Target};

/// One entry of a profile's `patches`, ready to apply.
#[derive(Debug, Clone)]
pub struct Patch(pub(crate) Body);

#[derive(Debug, Clone)]
pub enum Body {
    /// The patch has no target, so each of its documents names its object.
    Named(Vec<StrategicMerge>),
    Targeted(Box<Matcher>, Edit),
}

#[derive(Debug, Clone)]
pub enum Edit {
    Merge(StrategicMerge),
    Operations {
        operations: Vec<Operation>,
        /// Whether Sveltos recognizes the text as a JSON patch, which it does by the first
        /// characters. A leading comment hides the patch, and then no `remove` is discarded.
        recognized: bool,
    },
}

impl Patch {
    /// Whether the patch copies or moves a value of an object to another field.
    pub fn moves_values(&self) -> bool {
        match &self.0 {
            Body::Targeted(_, Edit::Operations { operations, .. }) => {
                operations.iter().any(Operation::moves_value)
            }
            Body::Named(_) | Body::Targeted(_, Edit::Merge(_)) => false,
        }
    }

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
        let source = Source::file("patch", &text);
        let Some(Document { value, origin }) = read(&source, Dialect::Go)?.into_iter().next()
        else {
            return Ok(Patch(Body::Named(Vec::new())));
        };
        let body = match (value, matcher) {
            (Value::Array(_), None) => return Err(Error::new("a JSON patch needs a target")),
            (Value::Array(entries), Some(matcher)) => {
                Body::Targeted(matcher, parse_operations(&text, &entries, &origin)?)
            }
            (Value::Object(_), matcher) => {
                parse_strategic_merge(read(&source, Dialect::Kustomize)?, matcher)?
            }
            _ => {
                return Err(Error::new(
                    "the patch is neither a list of operations nor an object",
                ));
            }
        };
        Ok(Patch(body))
    }
}

fn read(source: &Arc<Source>, dialect: Dialect) -> Result<Vec<Document>, Error> {
    let mut documents = dialect
        .read(source)
        .map_err(|error| Error::new(error.cause).at(error.line))?;
    for document in &mut documents {
        normalize_numbers(&mut document.value);
    }
    Ok(documents)
}

fn parse_operations(text: &str, entries: &[Value], origin: &Origin) -> Result<Edit, Error> {
    let bracketed = text.trim_start().starts_with('[');
    if bracketed && let Err(cause) = serde_json::from_str::<IgnoredAny>(text) {
        let error = Error::new("a patch that starts with `[` must be strict JSON");
        return Err(error.at(cause.line().try_into().unwrap_or(u32::MAX)));
    }
    let numbered = entries.iter().enumerate();
    let operations =
        numbered.map(|(index, entry)| Operation::parse(entry, origin.index(index).line()));
    Ok(Edit::Operations {
        operations: operations.collect::<Result<_, _>>()?,
        recognized: bracketed || text.trim_start().starts_with("- "),
    })
}

fn parse_strategic_merge(
    mut documents: Vec<Document>,
    matcher: Option<Box<Matcher>>,
) -> Result<Body, Error> {
    documents.retain(|document| {
        !document
            .value
            .as_object()
            .is_some_and(|fields| fields.is_empty())
    });
    let parsed = documents
        .into_iter()
        .map(|Document { value, origin }| StrategicMerge::parse(value, origin.line()));
    let parsed: Vec<_> = parsed.collect::<Result<_, _>>()?;
    match (matcher, parsed.as_slice()) {
        (Some(_), [_, second, ..]) => {
            Err(Error::new("a patch with a target holds one document").at(second.line))
        }
        (Some(matcher), [only]) => Ok(Body::Targeted(
            matcher,
            Edit::Merge(only.clone().for_target()),
        )),
        _ => Ok(Body::Named(parsed)),
    }
}

/// Makes `2.0` into `2` as JSON in Go does.
fn normalize_numbers(value: &mut Value) {
    const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Array(items) => {
            for item in items {
                normalize_numbers(item);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                normalize_numbers(field);
            }
        }
        _ => {
            if let Some(float) = value.as_f64()
                && float.fract() == 0.0
                && float.abs() < LARGEST_EXACT
            {
                *value = (float as i64).into();
            }
        }
    }
}
