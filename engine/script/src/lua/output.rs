//! A script's result, read as Sveltos reads it.

use serde_json::Value as Json;

use crate::Error;

/// The field under which a result that is a list is kept.
pub(super) const ITEMS: &str = "items";

/// The table that `evaluate` returned.
pub struct Output {
    pub(super) fields: serde_json::Map<String, Json>,
    /// Whether the script read the time or randomness.
    pub volatile: bool,
}

impl Output {
    /// Reads a field as Go's JSON decoder does: in any letter case, and zero when absent.
    pub fn field<T: Default>(
        &self,
        name: &str,
        kind: &str,
        read: fn(&Json) -> Option<T>,
    ) -> Result<T, Error> {
        let mut field = T::default();
        for (key, value) in &self.fields {
            if key.eq_ignore_ascii_case(name) {
                field = read(value).ok_or_else(|| {
                    Error::script(format!("`{key}` in the script's result must be a {kind}"))
                })?;
            }
        }
        Ok(field)
    }

    /// Reads a boolean field.
    pub fn flag(&self, name: &str) -> Result<bool, Error> {
        self.field(name, "boolean", Json::as_bool)
    }

    /// Reads a list. An empty table is no list to Sveltos.
    pub fn list(&self, name: &str) -> Result<Vec<Json>, Error> {
        self.field(name, "list; leave it out when it would be empty", |value| {
            value.as_array().cloned()
        })
    }

    /// Reads a list of tables.
    pub fn tables(&self, name: &str) -> Result<Vec<Self>, Error> {
        let table = |item| match item {
            Json::Object(fields) => Ok(Self {
                fields,
                volatile: self.volatile,
            }),
            _ => Err(Error::script(format!(
                "`{name}` in the script's result must hold tables"
            ))),
        };
        self.list(name)?.into_iter().map(table).collect()
    }

    /// Reads the tables of a result that is a list, and leaves out its other items.
    pub fn items(&self) -> Vec<Self> {
        let items = self
            .fields
            .get(ITEMS)
            .and_then(Json::as_array)
            .into_iter()
            .flatten();
        items
            .filter_map(Json::as_object)
            .map(|fields| Self {
                fields: fields.clone(),
                volatile: self.volatile,
            })
            .collect()
    }

    /// Reads a string field.
    pub fn text(&self, name: &str) -> Result<String, Error> {
        self.field(name, "string", |value| value.as_str().map(String::from))
    }
}
