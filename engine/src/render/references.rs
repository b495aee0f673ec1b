//! The ConfigMaps and Secrets that a profile refers to, and the texts in them.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::api::keys::{SECRET_TYPE, TEMPLATE};
use fleet_twin_model::api::{MASK, Manifest, ObjectKey, RefKind, ValueFrom};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::job::SourceText;
use fleet_twin_model::{Digest, Name};
use fleet_twin_yaml::Origin;
use serde_json::Value;

use super::Renderer;
use super::text::Text;
use super::text_secrecy::TextSecrecy;
use crate::failure::Failure;

/// The texts of a `valuesFrom` or `patchesFrom` list, each with its key in the object's data.
#[derive(Default)]
pub(super) struct ReferencedTexts {
    pub plain: Vec<(Name, Text)>,
    /// The texts of objects that are annotated as templates, rendered.
    pub templated: Vec<(Name, Text)>,
}

impl Renderer<'_> {
    /// Renders a reference's namespace and name. An empty namespace means the cluster's.
    pub fn render_reference(
        &mut self,
        namespace: &Name,
        name: &Name,
        origin: &Origin,
    ) -> Result<(Name, Name), Failure> {
        let mut namespace = self.render_name(namespace, || origin.key("namespace"))?;
        if namespace.is_empty() {
            namespace = self.cluster.namespace.clone();
        }
        let name = self.render_name(name, || origin.key("name"))?;
        Ok((namespace, name))
    }

    /// A referenced ConfigMap or Secret. Sveltos finds none if it is a Secret of another type than its own.
    pub fn data_object(&mut self, key: &ObjectKey) -> Result<Option<Arc<Manifest>>, Failure> {
        match self.find(key.clone()).map(|object| &object.manifest) {
            Some(found) if !key.is_secret() || found.body()["type"] == SECRET_TYPE => {
                Ok(Some(found.clone()))
            }
            None if self.may_exist_elsewhere(key) => Err(Failure::Unknown(Unknown::absent(key))),
            _ => Ok(None),
        }
    }

    pub(super) fn texts_from(
        &mut self,
        sources: &[ValueFrom],
        origin: &Origin,
    ) -> Result<ReferencedTexts, Failure> {
        let mut texts = ReferencedTexts::default();
        for (index, source) in sources.iter().enumerate() {
            if RefKind::FLUX.contains(&source.kind) {
                continue;
            }
            let (namespace, name) =
                self.render_reference(&source.namespace, &source.name, &origin.index(index))?;
            let key = source.kind.key(&namespace, &name);
            let object = match self.data_object(&key)? {
                Some(object) => object,
                None if source.optional => continue,
                None => return Err(Failure::absent_data(&key)),
            };
            let keys = data_entries(&object).map(|(key, _)| Name::from(key.as_str()));
            for (key, text) in keys.zip(self.texts(&object)?) {
                match object.annotation(TEMPLATE) {
                    Some(_) => texts.templated.push((key, self.render_text(&text)?)),
                    None => texts.plain.push((key, text)),
                }
            }
        }
        Ok(texts)
    }

    /// The values of an object's `data` with their secrecy, in the order of their keys.
    pub(super) fn texts(&mut self, object: &Manifest) -> Result<Vec<Text>, Failure> {
        let is_secret = object.key().is_secret() || !object.hidden().is_empty();
        let with_secrecy = |text: &SourceText| Text {
            text: text.clone(),
            secrecy: TextSecrecy::secret_if(is_secret),
        };
        Ok(self.data(object)?.iter().map(with_secrecy).collect())
    }

    /// The values of an object's `data`, decoded, in the order of their keys.
    pub fn data(&mut self, object: &Manifest) -> Result<Arc<[SourceText]>, Failure> {
        self.render_cache.data.get_or_compute(object.digest(), || {
            data_entries(object)
                .map(|(key, value)| data_text(object, key, value))
                .collect()
        })
    }
}

pub(super) fn data_entries(object: &Manifest) -> impl Iterator<Item = (&String, &Value)> {
    object.body()["data"].as_object().into_iter().flatten()
}

fn data_text(object: &Manifest, key: &str, value: &Value) -> Result<SourceText, Failure> {
    let value = value.as_str().unwrap_or_default();
    let mut origin = object.origin().key("data").key(key);
    if !object.key().is_secret() {
        if value.contains(MASK) {
            return Err(redacted(object));
        }
        return Ok(SourceText::inside(origin, value));
    }
    if !origin.is_written() {
        origin = object.origin().key("stringData").key(key);
    }
    let bytes = decode(object, value)?;
    Ok(SourceText::inside(origin, &String::from_utf8_lossy(&bytes)))
}

/// Decodes base64 data. A text that is no base64, or says "redacted", was put there in place of the data.
pub(super) fn decode(object: &Manifest, encoded: &str) -> Result<Vec<u8>, Failure> {
    let is_placeholder = |text: &str| {
        text.trim_matches(['<', '>', '[', ']'])
            .eq_ignore_ascii_case("redacted")
    };
    match BASE64_STANDARD.decode(encoded.replace(['\n', '\r'], "")) {
        Ok(bytes)
            if !is_placeholder(encoded) && !str::from_utf8(&bytes).is_ok_and(is_placeholder) =>
        {
            Ok(bytes)
        }
        _ => Err(redacted(object)),
    }
}

fn redacted(object: &Manifest) -> Failure {
    let cause = format!(
        "the data of {} ({}) is redacted or encrypted",
        object.key(),
        object.origin()
    );
    Failure::unknown(
        UnknownKind::SecretMasked,
        cause,
        "supply a copy with its data, or with stand-in data of the same shape",
    )
}

/// The digest of all that a feature's hash covers of a referenced object: its data and annotations, unrendered.
pub(super) fn reference_digest(object: &Manifest) -> Digest {
    let body = object.body();
    Digest::of(&(
        &body["data"],
        &body["binaryData"],
        &body["metadata"]["annotations"],
        &body["status"]["artifact"],
    ))
}
