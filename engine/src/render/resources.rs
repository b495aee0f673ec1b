//! A profile's `templateResourceRefs`: objects of the management cluster that its templates read.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::Name;
use fleet_twin_model::api::keys::LAST_APPLIED;
use fleet_twin_model::api::{
    LiveObject, ObjectKey, Profile, PublicWords, SecretVisibility, TemplateResourceRef, kinds,
    scramble, scramble_data,
};
use fleet_twin_model::event::Unknown;
use fleet_twin_model::status_message::StatusMessage;
use serde_json::{Map, Value, json};

use super::Renderer;
use super::references::{data_entries, decode};
use crate::failure::Failure;
use crate::rbac::{self, EXTRA_ROLE, OWN_ROLE};

#[derive(Debug)]
pub(super) struct TemplateResources {
    /// The objects, by identifier.
    pub json: Value,
    /// The same objects, with other data in place of what is secret.
    pub decoy: Value,
    /// The identifiers of the objects that hold Secret data.
    secret: Vec<Name>,
    /// The identifiers of the objects whose content is not known, each with the reason.
    unknown: Vec<(Name, Unknown)>,
}

impl Default for TemplateResources {
    fn default() -> Self {
        Self {
            json: json!({}),
            decoy: json!({}),
            secret: Vec::new(),
            unknown: Vec::new(),
        }
    }
}

impl TemplateResources {
    pub fn identifiers(&self) -> Vec<String> {
        let objects = self.json.as_object().into_iter();
        objects.flat_map(Map::keys).cloned().collect()
    }

    pub fn any_is_secret(&self, identifiers: &[String]) -> bool {
        self.secret
            .iter()
            .any(|secret| includes(identifiers, secret))
    }

    /// Fails if the content of one of these resources is not known.
    pub fn require_known(&self, identifiers: &[String]) -> Result<(), Failure> {
        match self
            .unknown
            .iter()
            .find(|(identifier, _)| includes(identifiers, identifier))
        {
            Some((_, unknown)) => Err(Failure::Unknown(unknown.clone())),
            None => Ok(()),
        }
    }
}

fn includes(identifiers: &[String], wanted: &str) -> bool {
    identifiers.iter().any(|identifier| identifier == wanted)
}

impl Renderer<'_> {
    pub(super) fn fetch_resources(
        &mut self,
        profile: &Profile,
    ) -> Result<TemplateResources, Failure> {
        let mut resources = TemplateResources::default();
        let mut decoys = Vec::new();
        for (index, entry) in profile.spec.template_resource_refs.iter().enumerate() {
            let TemplateResourceRef {
                identifier,
                resource,
                ..
            } = entry;
            let origin = profile
                .origin
                .key("templateResourceRefs")
                .index(index)
                .key("resource");
            let (namespace, name) =
                self.render_reference(&resource.namespace, &resource.name, &origin)?;
            let key = ObjectKey::new(resource.group(), &resource.kind, &namespace, &name);
            self.authorize_read(&key)?;
            let Some(object) = self.find(key.clone()) else {
                let message = StatusMessage::AbsentResource {
                    kind: &key.kind,
                    namespace: &namespace,
                    name: &name,
                };
                let failure = self.failure_for_absent(&key, Failure::NonRetriable(message.into()));
                if !entry.optional {
                    return Err(failure);
                }
                // The profile may be about to create the object, so it counts only if a template reads it.
                if let Failure::Unknown(unknown) = failure {
                    resources.json[&**identifier] = json!({});
                    resources.unknown.push((identifier.clone(), unknown));
                }
                continue;
            };
            if key.is_secret() || !object.manifest.hidden().is_empty() {
                resources.secret.push(identifier.clone());
                decoys.push((identifier, watched_fields(decoy_of(object), entry)));
                if let Err(Failure::Unknown(unknown)) = self.data(&object.manifest) {
                    resources.unknown.push((identifier.clone(), unknown));
                }
            }
            resources.json[&**identifier] =
                watched_fields(object.to_json(SecretVisibility::Shown), entry);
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
        let mut find_role =
            |name| self.find(ObjectKey::new(kinds::RBAC_GROUP, "ClusterRole", "", name));
        let extra = find_role(EXTRA_ROLE);
        let own = find_role(OWN_ROLE);
        let roles = extra
            .into_iter()
            .chain(own)
            .map(|role| role.manifest.body());
        if extra.is_none() || rbac::may_read(key, roles) {
            return Ok(());
        }
        Err(Failure::retriable(format!(
            "{} \"{}\" is forbidden: neither {EXTRA_ROLE} nor {OWN_ROLE}, as the input defines them, may get it",
            kinds::plural(&key.kind),
            key.name
        )))
    }
}

/// The object with other data in place of what is secret. A Secret's data is still base64.
fn decoy_of(object: &LiveObject) -> Value {
    let manifest = &object.manifest;
    let mut decoy = manifest.hidden().decoy(
        &object.to_json(SecretVisibility::Shown),
        &PublicWords::default(),
    );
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

/// The fields that Sveltos watches of an object, which are also all that templates see of it.
fn watched_fields(mut object: Value, entry: &TemplateResourceRef) -> Value {
    if !entry.watch_fields.is_empty() {
        return only_fields(&object, &entry.watch_fields);
    }
    if entry.ignore_status_changes
        && let Some(fields) = object.as_object_mut()
    {
        fields.remove("status");
    }
    // The twin's generation counts every change, and not just those of the spec.
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.remove("generation");
    }
    object
}

/// The object's identity, and the fields at these dotted paths.
fn only_fields(object: &Value, paths: &[Name]) -> Value {
    let mut kept = json!({
        "apiVersion": object["apiVersion"],
        "kind": object["kind"],
        "metadata": {"name": object["metadata"]["name"], "namespace": object["metadata"]["namespace"]},
    });
    for path in paths {
        if let Some(value) = path
            .split('.')
            .try_fold(object, |value, step| value.get(step))
        {
            let nested = path.rsplit('.').fold(value.clone(), |inner, step| {
                Map::from_iter([(step.into(), inner)]).into()
            });
            json_patch::merge(&mut kept, &nested);
        }
    }
    kept
}
