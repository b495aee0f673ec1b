//! Objects of the management cluster that a profile reads: `templateResourceRefs`, ConfigMaps and Secrets.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::api::keys::{LAST_APPLIED, SECRET_TYPE, TEMPLATE};
use fleet_twin_model::api::{
    LiveObject, MASK, Manifest, ObjectKey, Profile, PublicWords, RefKind, Secrets,
    TemplateResourceRef, ValueFrom, kinds, scramble, scramble_data,
};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::job::SourceText;
use fleet_twin_model::status_message::StatusMessage;
use fleet_twin_model::{Digest, Name};
use fleet_twin_yaml::Origin;
use serde_json::{Map, Value, json};

use super::renderer::{Renderer, Text};
use super::text_secrecy::TextSecrecy;
use crate::failure::Failure;
use crate::rbac;

/// A profile's `templateResourceRefs`, fetched.
#[derive(Debug)]
pub(crate) struct Resources {
    /// By identifier.
    pub(super) json: Value,
    /// The same objects, with other data in place of what is secret.
    pub(super) decoy: Value,
    secret: Vec<Name>,
    unknown: Vec<(Name, Unknown)>,
}

impl Default for Resources {
    fn default() -> Self {
        Self {
            json: json!({}),
            decoy: json!({}),
            secret: Vec::new(),
            unknown: Vec::new(),
        }
    }
}

impl Resources {
    pub(super) fn any_secret(&self, read: &[String]) -> bool {
        read.iter()
            .any(|identifier| self.secret.iter().any(|secret| *secret == **identifier))
    }

    pub(super) fn require_known(&self, read: &[String]) -> Result<(), Failure> {
        let unknown = self
            .unknown
            .iter()
            .find(|(identifier, _)| read.iter().any(|read| *identifier == **read));
        unknown.map_or(Ok(()), |(_, unknown)| {
            Err(Failure::Unknown(unknown.clone()))
        })
    }
}

impl Renderer<'_> {
    pub(super) fn fetch_resources(&mut self, profile: &Profile) -> Result<Resources, Failure> {
        let mut resources = Resources::default();
        let mut decoys = Vec::new();
        for (index, entry) in profile.spec.template_resource_refs.iter().enumerate() {
            let origin = profile
                .origin
                .key("templateResourceRefs")
                .index(index)
                .key("resource");
            let (namespace, name) =
                self.render_reference(&entry.resource.namespace, &entry.resource.name, &origin)?;
            let key = ObjectKey::new(
                entry.resource.group(),
                &entry.resource.kind,
                &namespace,
                &name,
            );
            self.authorize_read(&key)?;
            let Some(object) = self.find(key.clone()) else {
                let message = StatusMessage::AbsentResource {
                    kind: &key.kind,
                    namespace: &namespace,
                    name: &name,
                };
                match self.absent(&key, Failure::NonRetriable(message.into())) {
                    Failure::Unknown(unknown) if entry.optional => {
                        // The profile may be about to create it, so it counts only if a template reads it.
                        resources.json[&*entry.identifier] = json!({});
                        resources.unknown.push((entry.identifier.clone(), unknown));
                    }
                    _ if entry.optional => {}
                    failure => return Err(failure),
                }
                continue;
            };
            if key.is_secret() || !object.manifest.hidden().is_empty() {
                resources.secret.push(entry.identifier.clone());
                decoys.push((&entry.identifier, watched_part(decoy_of(object), entry)));
                if let Err(Failure::Unknown(unknown)) = self.data(&object.manifest) {
                    resources.unknown.push((entry.identifier.clone(), unknown));
                }
            }
            resources.json[&*entry.identifier] =
                watched_part(object.to_json(Secrets::Shown), entry);
        }
        // Only a template that reads a Secret, or that holds Secret data itself, is rendered a second time.
        if !decoys.is_empty() || !profile.hidden.is_empty() {
            resources.decoy = resources.json.clone();
        }
        for (identifier, decoy) in decoys {
            resources.decoy[&**identifier] = decoy;
        }
        Ok(resources)
    }

    /// An input that defines the extra role is taken to define the controller's rights in full.
    fn authorize_read(&mut self, key: &ObjectKey) -> Result<(), Failure> {
        let roles = [rbac::EXTRA_ROLE, rbac::OWN_ROLE]
            .map(|name| self.find(ObjectKey::new(kinds::RBAC_GROUP, "ClusterRole", "", name)));
        if roles[0].is_none()
            || rbac::may_read(key, roles.iter().flatten().map(|role| role.manifest.body()))
        {
            return Ok(());
        }
        let (resource, extra, own) = (kinds::plural(&key.kind), rbac::EXTRA_ROLE, rbac::OWN_ROLE);
        Err(Failure::retriable(format!(
            "{resource} \"{}\" is forbidden: neither {extra} nor {own}, as the input defines them, may get it",
            key.name
        )))
    }

    /// A reference's namespace and name. An empty namespace means the cluster's.
    pub fn render_reference(
        &mut self,
        namespace: &Name,
        name: &Name,
        origin: &Origin,
    ) -> Result<(Name, Name), Failure> {
        let namespace = self.render_name(namespace, || origin.key("namespace"))?;
        let name = self.render_name(name, || origin.key("name"))?;
        Ok((
            if namespace.is_empty() {
                self.cluster.namespace.clone()
            } else {
                namespace
            },
            name,
        ))
    }

    /// A referenced ConfigMap or Secret; none if it is not there, or is a Secret of another type.
    pub fn data_object(&mut self, key: &ObjectKey) -> Result<Option<Arc<Manifest>>, Failure> {
        match self.find(key.clone()).map(|object| &object.manifest) {
            Some(found) if !key.is_secret() || found.body()["type"] == SECRET_TYPE => {
                Ok(Some(found.clone()))
            }
            None if self.may_exist_elsewhere(key) => Err(Failure::Unknown(Unknown::absent(key))),
            _ => Ok(None),
        }
    }

    /// The texts of `valuesFrom` or `patchesFrom`: those that are plain, and those that were templates.
    pub(super) fn texts_from(
        &mut self,
        sources: &[ValueFrom],
        origin: &Origin,
    ) -> Result<[Vec<(Name, Text)>; 2], Failure> {
        let [mut plain, mut templated] = [Vec::new(), Vec::new()];
        for (index, source) in sources
            .iter()
            .enumerate()
            .filter(|(_, source)| !RefKind::FLUX.contains(&source.kind))
        {
            let (namespace, name) =
                self.render_reference(&source.namespace, &source.name, &origin.index(index))?;
            let key = source.kind.key(&namespace, &name);
            let object = match self.data_object(&key)? {
                Some(object) => object,
                None if source.optional => continue,
                None => return Err(Failure::absent_data(&key)),
            };
            for (key, text) in data_entries(&object)
                .map(|(key, _)| key)
                .zip(self.texts(&object)?)
            {
                match object.annotation(TEMPLATE) {
                    Some(_) => templated.push((key.as_str().into(), self.expand(&text)?)),
                    None => plain.push((key.as_str().into(), text)),
                }
            }
        }
        Ok([plain, templated])
    }

    /// The values of an object's `data`, in the order of their keys.
    pub(super) fn texts(&mut self, object: &Manifest) -> Result<Vec<Text>, Failure> {
        let secrecy =
            TextSecrecy::secret_if(object.key().is_secret() || !object.hidden().is_empty());
        Ok(self
            .data(object)?
            .iter()
            .map(|text| Text {
                text: text.clone(),
                secrecy: secrecy.clone(),
            })
            .collect())
    }

    /// The same, without regard to what is secret.
    pub fn data(&mut self, object: &Manifest) -> Result<Arc<[SourceText]>, Failure> {
        self.renders.data.get_or_compute(object.digest(), || {
            let text = |(key, value): (&String, &Value)| {
                let (value, origin) = (
                    value.as_str().unwrap_or_default(),
                    object.origin().key("data").key(key),
                );
                if !object.key().is_secret() {
                    return if value.contains(MASK) {
                        Err(redacted(object))
                    } else {
                        Ok(SourceText::inside(origin, value))
                    };
                }
                let origin = if origin.is_written() {
                    origin
                } else {
                    object.origin().key("stringData").key(key)
                };
                Ok(SourceText::inside(
                    origin,
                    &String::from_utf8_lossy(&decode(object, value)?),
                ))
            };
            data_entries(object).map(text).collect()
        })
    }
}

fn data_entries(object: &Manifest) -> impl Iterator<Item = (&String, &Value)> {
    object.body()["data"].as_object().into_iter().flatten()
}

/// The object with other data in place of what is secret. A Secret's data is still base64.
fn decoy_of(object: &LiveObject) -> Value {
    let manifest = &object.manifest;
    let mut decoy = manifest
        .hidden()
        .decoy(&object.to_json(Secrets::Shown), &PublicWords::default());
    if !manifest.key().is_secret() {
        return decoy;
    }
    let mut data = Map::new();
    for (key, encoded) in data_entries(manifest) {
        let bytes = decode(manifest, encoded.as_str().unwrap_or_default()).unwrap_or_default();
        let key = if manifest.hidden().hides_key(key) {
            scramble(key)
        } else {
            key.clone()
        };
        data.insert(
            key,
            BASE64_STANDARD
                .encode(scramble_data(&String::from_utf8_lossy(&bytes)))
                .into(),
        );
    }
    decoy["data"] = data.into();
    if let Some(copy) = manifest.annotation(LAST_APPLIED) {
        json_patch::merge(
            &mut decoy,
            &json!({"metadata": {"annotations": {LAST_APPLIED: scramble(copy)}}}),
        );
    }
    decoy
}

/// The bytes of base64 data. Text that is no base64 was put there in place of the data.
pub(super) fn decode(object: &Manifest, encoded: &str) -> Result<Vec<u8>, Failure> {
    let is_placeholder = |text: &str| {
        text.trim_matches(['<', '>', '[', ']'])
            .eq_ignore_ascii_case("redacted")
    };
    let bytes = BASE64_STANDARD
        .decode(encoded.replace(['\n', '\r'], ""))
        .ok()
        .filter(|_| !is_placeholder(encoded));
    bytes
        .filter(|bytes| !str::from_utf8(bytes).is_ok_and(is_placeholder))
        .ok_or_else(|| redacted(object))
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

/// What Sveltos watches of an object, which is also all that templates see of it.
fn watched_part(mut object: Value, entry: &TemplateResourceRef) -> Value {
    if entry.watch_fields.is_empty() {
        if let Some(fields) = object
            .as_object_mut()
            .filter(|_| entry.ignore_status_changes)
        {
            fields.remove("status");
        }
        // The twin's generation counts every change, and not just those of the spec.
        object["metadata"]
            .as_object_mut()
            .and_then(|metadata| metadata.remove("generation"));
        return object;
    }
    let metadata =
        json!({"name": object["metadata"]["name"], "namespace": object["metadata"]["namespace"]});
    let mut part =
        json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata});
    for path in &entry.watch_fields {
        if let Some(value) = path
            .split('.')
            .try_fold(&object, |value, step| value.get(step))
        {
            let nested = path.rsplit('.').fold(value.clone(), |inner, step| {
                Map::from_iter([(step.into(), inner)]).into()
            });
            json_patch::merge(&mut part, &nested);
        }
    }
    part
}

/// What a feature's hash covers of a referenced object: its data and annotations, unrendered.
pub(super) fn reference_digest(object: &Manifest) -> Digest {
    let body = object.body();
    Digest::of(&(
        &body["data"],
        &body["binaryData"],
        &body["metadata"]["annotations"],
        &body["status"]["artifact"],
    ))
}
