//! The ConfigMaps and Secrets that a trigger refers to, and the rendered copies of them.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::Name;
use fleet_twin_model::api::keys::{INSTANTIATE, SECRET_TYPE};
use fleet_twin_model::api::{Generator, Hidden, Labels, Manifest, ObjectKey};
use fleet_twin_yaml::Origin;
use serde_json::{Map, Value, json};

use super::Instance;
use crate::controllers::trigger::labels::label;
use crate::failure::Failure;

/// The namespace of the rendered copies.
const NAMESPACE: &str = "projectsveltos";

/// How to treat a reference to a ConfigMap or Secret that does not exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IfMissing {
    Fail,
    Omit,
    Keep,
}

impl Instance<'_> {
    /// Renders a reference, and points it at a rendered copy if the object asks for that.
    pub(super) fn resolve(
        &mut self,
        entry: &mut Value,
        origin: &Origin,
        if_missing: IfMissing,
    ) -> Result<(), Failure> {
        self.render_fields(entry, &["namespace", "name"], origin)?;
        let text = |field: &str| entry[field].as_str().unwrap_or_default();
        if !matches!(text("kind"), "ConfigMap" | "Secret") {
            return Ok(());
        }
        let key = self.key_of(text("kind"), text("namespace"), text("name"));
        let target = match self.content(&key, if_missing)? {
            Some(original) if original.annotation(INSTANTIATE).is_some() => {
                self.render_copy(&original, self.event.labels.clone(), None)?
            }
            None if if_missing == IfMissing::Omit => {
                *entry = Value::Null;
                return Ok(());
            }
            _ => key,
        };
        json_patch::merge(
            entry,
            &json!({"namespace": target.namespace, "name": target.name}),
        );
        Ok(())
    }

    /// Sveltos fails on a missing source even if the generator says `optional`.
    pub(super) fn run_generator(
        &mut self,
        kind: &str,
        generator: &Generator,
        origin: &Origin,
    ) -> Result<(), Failure> {
        let namespace = self.render(&generator.namespace, origin.key("namespace"))?;
        let name = self.render(&generator.name, origin.key("name"))?;
        let prefix = if generator.optional {
            "Sveltos ignores `optional` on a generator: "
        } else {
            ""
        };
        let key = self.key_of(kind, &namespace, &name);
        let Some(original) = self
            .content(&key, IfMissing::Fail)
            .map_err(|failure| failure.prefixed(prefix))?
        else {
            return Ok(());
        };
        let name = self.render(&generator.name_format, origin.key("nameFormat"))?;
        let mut labels = self.event.labels.clone();
        labels
            .retain(|name, _| ![label("resourcename"), label("resourcenamespace")].contains(name));
        labels.insert(label("fromgenerator"), "ok".into());
        self.render_copy(&original, labels, Some(name.into()))
            .map(drop)
    }

    fn key_of(&self, kind: &str, namespace: &str, name: &str) -> ObjectKey {
        let namespace = match namespace {
            "" => &*self.renderer.cluster_key().namespace,
            namespace => namespace,
        };
        ObjectKey::new("", kind, namespace, name)
    }

    /// A ConfigMap or Secret: one that a generator has just made, or a stored one.
    fn content(
        &mut self,
        key: &ObjectKey,
        if_missing: IfMissing,
    ) -> Result<Option<Arc<Manifest>>, Failure> {
        if let Some(copy) = self.copies.iter().find(|copy| **copy.key() == *key) {
            return Ok(Some(copy.clone()));
        }
        match self.renderer.data_object(key)? {
            None if if_missing == IfMissing::Fail => Err(Failure::retriable(format!(
                "referenced {key} does not exist"
            ))),
            found => Ok(found),
        }
    }

    /// Renders the data of `original` into a new object, and returns the key of that.
    fn render_copy(
        &mut self,
        original: &Manifest,
        mut labels: Labels,
        name: Option<Name>,
    ) -> Result<ObjectKey, Failure> {
        let from = original.key();
        labels.extend([
            (label("refnamespace"), from.namespace.clone()),
            (label("refname"), from.name.clone()),
        ]);
        let mut data = Map::new();
        let mut hidden = Hidden::default();
        let keys = original.body()["data"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys);
        for (key, template) in keys.zip(self.renderer.data(original)?.iter()) {
            let is_secret = from.is_secret()
                || !original.hidden().is_empty()
                || self.may_expose_secrets(template.source.text());
            let text = self.execute(template.clone(), is_secret)?;
            if is_secret && !from.is_secret() {
                hidden = hidden.union(&Hidden::scalars(&text.as_str().into(), ""));
            }
            let stored = if from.is_secret() {
                BASE64_STANDARD.encode(text)
            } else {
                text
            };
            data.insert(key.clone(), stored.into());
        }
        let name = name.unwrap_or_else(|| self.name_for(&from.kind, &labels));
        let mut body = json!({"apiVersion": "v1", "kind": from.kind, "data": data});
        let annotations = &original.body()["metadata"]["annotations"];
        let metadata = json!({
            "name": name,
            "namespace": NAMESPACE,
            "labels": labels,
            "annotations": annotations,
        });
        json_patch::merge(
            &mut body,
            &json!({"metadata": metadata, "type": from.is_secret().then_some(SECRET_TYPE)}),
        );
        let copy =
            Manifest::new(body, original.origin().clone(), hidden).map_err(Failure::retriable)?;
        self.copies.push(copy.clone());
        Ok(ObjectKey::clone(copy.key()))
    }
}
