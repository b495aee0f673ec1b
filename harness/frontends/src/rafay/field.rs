//! One field of a document, read with errors that name it and its line.
//!
//! Rafay's documents have hundreds of fields that do not matter here, so they are picked from, not parsed whole.

use fleet_twin_model::api::Labels;
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_yaml::Origin;
use serde_json::Value;

pub(super) struct Field<'a> {
    pub value: &'a Value,
    pub origin: Origin,
    path: String,
    /// The error of an enclosing field that is not the mapping that it should be.
    parent_error: Option<Diagnostic>,
}

impl<'a> Field<'a> {
    pub fn root(value: &'a Value, origin: &Origin) -> Self {
        Self {
            value,
            origin: origin.clone(),
            path: String::new(),
            parent_error: None,
        }
    }

    pub fn key(&self, key: &str) -> Self {
        let path = if self.path.is_empty() {
            key.to_owned()
        } else {
            format!("{}.{key}", self.path)
        };
        Self {
            value: &self.value[key],
            origin: self.origin.key(key),
            path,
            parent_error: self.entries().err(),
        }
    }

    /// This field, or `other` if this one is not set.
    pub fn or(self, other: Self) -> Self {
        let is_unset = |field: &Self| field.value.is_null() && field.parent_error.is_none();
        if is_unset(&self) && !is_unset(&other) {
            other
        } else {
            self
        }
    }

    pub fn problem(&self, what: &str) -> Diagnostic {
        Diagnostic::at(&self.origin, format!("{} {what}", self.path))
    }

    fn expecting(&self, what: &str) -> Diagnostic {
        self.problem(&format!("is not {what}"))
            .help(format!("write it as {what}"))
    }

    fn checked(&self) -> Result<&'a Value, Diagnostic> {
        self.parent_error.clone().map_or(Ok(self.value), Err)
    }

    fn entries(&self) -> Result<Option<&'a serde_json::Map<String, Value>>, Diagnostic> {
        match self.checked()? {
            Value::Null => Ok(None),
            Value::Object(entries) => Ok(Some(entries)),
            _ => Err(self.expecting("a mapping")),
        }
    }

    /// Any scalar as text, or `None` if the field is not set or is empty.
    pub fn text(&self) -> Result<Option<Name>, Diagnostic> {
        match self.checked()? {
            Value::Null => Ok(None),
            Value::String(text) => Ok((!text.is_empty()).then(|| text.as_str().into())),
            Value::Array(_) | Value::Object(_) => Err(self.expecting("text")),
            scalar => Ok(Some(scalar.to_string().into())),
        }
    }

    pub fn required(&self) -> Result<Name, Diagnostic> {
        self.text()?
            .ok_or_else(|| self.problem("is missing").help("add it"))
    }

    pub fn count(&self) -> Result<Option<u64>, Diagnostic> {
        self.text()?
            .map(|text| text.parse().map_err(|_| self.expecting("a whole number")))
            .transpose()
    }

    pub fn list(&self) -> Result<Vec<Self>, Diagnostic> {
        let item = |(index, value)| Self {
            value,
            origin: self.origin.index(index),
            path: format!("{}[{index}]", self.path),
            parent_error: None,
        };
        match self.checked()? {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => Ok(items.iter().enumerate().map(item).collect()),
            _ => Err(self.expecting("a list")),
        }
    }

    pub fn labels(&self) -> Result<Labels, Diagnostic> {
        let keys = self
            .entries()?
            .into_iter()
            .flat_map(|entries| entries.keys());
        let mut labels = Labels::new();
        for key in keys {
            let value = self.key(key).text()?.unwrap_or_default();
            labels.insert(key.as_str().into(), value);
        }
        Ok(labels)
    }
}
