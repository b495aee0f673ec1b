//! One document of a strategic merge patch. It never changes the identity of the object that it is
//! applied to.

use serde_json::{Map, Value};

use crate::Error;
use crate::merge::{Directive, FieldPath, merge};
use crate::object::{self, Identity};

#[derive(Debug, Clone)]
pub struct StrategicMerge {
    /// The object that the document names, which matters only when there is no target.
    pub identity: Identity,
    pub line: u32,
    body: Value,
}

impl StrategicMerge {
    pub fn parse(mut body: Value, line: u32) -> Result<Self, Error> {
        let identity = Identity::of(&body).validated();
        let identity = identity.map_err(|error| error.about("strategic merge patch").at(line))?;
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|key, _| key != "apiVersion" && key != "kind");
        }
        if let Some(metadata) = object::metadata_mut(&mut body) {
            metadata.retain(|key, _| key != "name" && key != "namespace");
        }
        Ok(Self {
            identity,
            line,
            body,
        })
    }

    /// With a target, kustomize reads labels and annotations as text: null sets one to `"null"`.
    pub fn for_target(mut self) -> Self {
        object::stringify(&mut self.body, "labels");
        object::stringify(&mut self.body, "annotations");
        self
    }

    /// Returns the patched object, or `None` if the patch deletes it.
    pub fn apply(&self, object: Value) -> Result<Option<Value>, Error> {
        // Kustomize ignores `$patch: replace` on a whole object, and the rest of that patch with it.
        if Directive::of(Some(&self.body)) == Ok(Directive::Replace) {
            return Ok(Some(object));
        }
        let names = ["name", "namespace"]
            .into_iter()
            .map(|key| (key.to_owned(), object["metadata"][key].clone()));
        let names: Map<_, _> = names
            .filter(|(_, value)| !object::text(value).is_empty())
            .collect();
        let merged = merge(Some(object), Some(&self.body), FieldPath::default());
        let Some(Value::Object(mut fields)) = merged.map_err(|error| error.at(self.line))? else {
            return Ok(None);
        };
        if let Value::Object(metadata) = fields
            .entry("metadata")
            .or_insert_with(|| Map::new().into())
        {
            metadata.remove("namespace");
            metadata.extend(names);
        }
        Ok(Some(Value::Object(fields)))
    }
}
