//! The entries of `policyRefs` and `kustomizationRefs`, and the objects that come out of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::api::keys::TEMPLATE;
use fleet_twin_model::api::{
    ContentRef, Feature, Hidden, Manifest, ObjectKey, RefKind, SourceRef, scramble,
};
use fleet_twin_model::event::StallKind;
use fleet_twin_model::job::{
    KustomizeInput, KustomizeRequest, Operation, Reply, SourceRequest, SourceText,
};
use fleet_twin_model::status_message::StatusMessage;
use fleet_twin_model::{Digest, Name};
use fleet_twin_patch::Mode;
use fleet_twin_template::Functions;
use fleet_twin_yaml::{Document, Origin};
use serde_json::Value;

use super::Patches;
use super::Renderer;
use super::references::{decode, reference_digest};
use super::templates::TemplateCall;
use super::text::Text;
use super::text_secrecy::TextSecrecy;
use crate::failure::Failure;

const LUA: &str = "projectsveltos.io/lua";
const ARCHIVE: &str = "kustomize.tar.gz";

/// An entry of `policyRefs` or `kustomizationRefs`, resolved for a cluster.
pub(crate) struct Content {
    /// The object that the owner metadata of the entry's objects names as their source.
    pub reference: ObjectKey,
    pub location: Location,
    /// The entry's part of its feature's hash.
    pub(super) hash: Digest,
    processing: Processing,
}

/// Where an entry's text is.
pub(crate) enum Location {
    /// In the data of a ConfigMap or Secret.
    Data(Arc<Manifest>),
    /// In files under a path of a source.
    Source(SourceRequest),
    /// In Kustomize's output.
    Build(KustomizeRequest),
}

impl Location {
    /// The operation by which a backend reads the text, unless it is at hand.
    pub fn read_operation(&self) -> Option<Operation> {
        match self {
            Self::Data(_) => None,
            Self::Source(request) => Some(Operation::ReadSource(Box::new(request.clone()))),
            Self::Build(request) => Some(Operation::Kustomize(Box::new(request.clone()))),
        }
    }
}

/// An entry's text: in its ConfigMap or Secret, or as a backend returned it.
pub(crate) enum Texts<'a> {
    Data(&'a Manifest),
    Files(&'a [SourceText]),
}

impl<'a> Texts<'a> {
    /// The text at `location`, given the reply to the operation that reads it, if it needs one.
    pub fn of(location: &'a Location, reply: &'a Reply) -> Self {
        match (location, reply) {
            (Location::Data(object), _) => Self::Data(object),
            (_, Reply::Files(files)) => Self::Files(files),
            (_, other) => {
                unreachable!("a backend answers this operation with files, not {other:?}")
            }
        }
    }
}

/// What is done to an entry's text before it is read as manifests.
enum Processing {
    None,
    Template,
    Lua,
    /// The text is a template for these values, if there are any. Its objects are moved to the namespace.
    Kustomize {
        values: Vec<(Name, Value)>,
        /// The same values with other Secret data, if a Secret has a part in them.
        decoys: Option<Vec<(Name, Value)>>,
        namespace: Name,
    },
}

/// What an entry refers to.
enum Referent {
    /// A ConfigMap or a Secret.
    Data(Arc<Manifest>),
    /// A Flux source, with its object if the management cluster has that.
    Flux(ObjectKey, Option<Arc<Manifest>>),
    Url(Name),
}

impl Referent {
    fn key(&self) -> ObjectKey {
        match self {
            Self::Data(object) => ObjectKey::clone(object.key()),
            Self::Flux(key, _) => key.clone(),
            Self::Url(url) => ObjectKey {
                name: url.clone(),
                ..ObjectKey::first_of("URL")
            },
        }
    }

    fn object(&self) -> Option<&Manifest> {
        match self {
            Self::Data(object) => Some(object),
            Self::Flux(_, object) => object.as_deref(),
            Self::Url(_) => None,
        }
    }

    fn into_location(self, path: Name) -> Location {
        let ignore = self
            .object()
            .and_then(|object| object.body()["spec"]["ignore"].as_str());
        let ignore = ignore.unwrap_or_default().into();
        let source = match self {
            Self::Data(object) => return Location::Data(object),
            Self::Flux(key, _) => SourceRef::Flux(key),
            Self::Url(url) => SourceRef::Url(url),
        };
        Location::Source(SourceRequest {
            source,
            path,
            ignore,
        })
    }

    fn into_kustomize_input(self) -> Result<KustomizeInput, Failure> {
        match self {
            Self::Data(object) => read_archive(&object),
            Self::Flux(key, _) => Ok(KustomizeInput::Source(SourceRef::Flux(key))),
            Self::Url(url) => Ok(KustomizeInput::Source(SourceRef::Url(url))),
        }
    }
}

impl Renderer<'_> {
    /// Returns none for an optional reference to something that is not there.
    pub(super) fn content(
        &mut self,
        feature: Feature,
        entry: &ContentRef,
        origin: &Origin,
    ) -> Result<Option<Content>, Failure> {
        let (namespace, name) = self
            .render_reference(&entry.namespace, &entry.name, origin)
            .map_err(without_retry)?;
        let path = self
            .render_field(&entry.path, || origin.key("path"))
            .map_err(without_retry)?;
        let path = Name::from(path.as_str());
        let Some(referent) = self.referent(entry, &namespace, &name, origin)? else {
            return Ok(None);
        };
        let processing = match feature {
            Feature::Kustomize => self.kustomize_processing(entry, origin)?,
            Feature::Resources | Feature::Helm => policy_processing(entry, referent.object()),
        };
        let values = match &processing {
            Processing::Kustomize { values, .. } => values.as_slice(),
            _ => &[],
        };
        let hash = Digest::of(&(referent.object().map(reference_digest), values));
        let reference = referent.key();
        let location = match feature {
            Feature::Kustomize => Location::Build(KustomizeRequest {
                input: referent.into_kustomize_input()?,
                path,
                components: self.components(entry, origin)?,
            }),
            Feature::Resources | Feature::Helm => referent.into_location(path),
        };
        Ok(Some(Content {
            reference,
            location,
            hash,
            processing,
        }))
    }

    /// Returns none for an optional ConfigMap or Secret that is not there.
    fn referent(
        &mut self,
        entry: &ContentRef,
        namespace: &Name,
        name: &Name,
        origin: &Origin,
    ) -> Result<Option<Referent>, Failure> {
        let Some(kind) = entry.kind else {
            let url = entry.remote_url.as_ref().map(|remote| remote.url.clone());
            let url = self.render_name(&url.unwrap_or_default(), || {
                origin.key("remoteURL").key("url")
            })?;
            return Ok(Some(Referent::Url(url)));
        };
        let key = kind.key(namespace, name);
        if !matches!(kind, RefKind::ConfigMap | RefKind::Secret) {
            let object = self.find(key.clone()).map(|found| found.manifest.clone());
            return Ok(Some(Referent::Flux(key, object)));
        }
        match self.data_object(&key)? {
            Some(object) => Ok(Some(Referent::Data(object))),
            None if entry.optional => Ok(None),
            None => Err(Failure::absent_data(&key)),
        }
    }

    fn components(&mut self, entry: &ContentRef, origin: &Origin) -> Result<Vec<Name>, Failure> {
        let render = |component| {
            let rendered = self.render_field(component, || origin.key("components"))?;
            Ok(rendered.as_str().into())
        };
        entry.components.iter().map(render).collect()
    }

    /// Of values with one key, a plain `valuesFrom` wins over a templated one, and that over an inline one.
    fn kustomize_processing(
        &mut self,
        entry: &ContentRef,
        origin: &Origin,
    ) -> Result<Processing, Failure> {
        let mut texts = BTreeMap::new();
        for (key, value) in &entry.values {
            let text = self.render_field(value, || origin.key("values").key(key))?;
            texts.insert(key.clone(), text);
        }
        let referenced = self.texts_from(&entry.values_from, &origin.key("valuesFrom"))?;
        texts.extend(referenced.templated);
        texts.extend(referenced.plain);
        let value = |(key, text): (&Name, &Text)| (key.clone(), Value::from(text.as_str()));
        let decoy = |(key, text): (&Name, &Text)| {
            let decoy = text.secrecy.decoy_of(text.as_str());
            let decoy = decoy.unwrap_or_else(|| scramble(text.as_str()).into());
            (key.clone(), Value::from(&*decoy))
        };
        let holds_secrets = texts.values().any(|text| !text.secrecy.is_public());
        Ok(Processing::Kustomize {
            values: texts.iter().map(value).collect(),
            decoys: holds_secrets.then(|| texts.iter().map(decoy).collect()),
            namespace: entry.target_namespace.clone(),
        })
    }

    /// The objects in the data of a ConfigMap or Secret, as they are written.
    pub fn plain_objects(&mut self, holder: &Manifest) -> Result<Vec<Arc<Manifest>>, Failure> {
        let mut objects = Vec::new();
        for text in self.texts(holder)? {
            let key = Digest::of(&("plain", text.digest(), holder.key()));
            let read = || read_objects(&text, "").map(Arc::from);
            objects.extend_from_slice(&self.render_cache.objects.get_or_compute(key, read)?);
        }
        Ok(objects)
    }

    /// The objects of each text of an entry, ready to apply.
    pub fn objects(
        &mut self,
        content: &Content,
        texts: &Texts<'_>,
        patches: &Patches,
    ) -> Result<Vec<Arc<[Arc<Manifest>]>>, Failure> {
        let texts = match texts {
            Texts::Data(object) => self.texts(object)?,
            Texts::Files(files) => files
                .iter()
                .map(|file| Text {
                    text: file.clone(),
                    secrecy: TextSecrecy::secret_if(content.reference.is_secret()),
                })
                .collect(),
        };
        let namespace = match &content.processing {
            Processing::Kustomize { namespace, .. } => &**namespace,
            _ => "",
        };
        let mut groups = Vec::with_capacity(texts.len());
        for text in texts {
            let text = self.process(text, &content.processing)?;
            let key = Digest::of(&(text.digest(), &content.reference, patches.digest, namespace));
            groups.push(self.render_cache.objects.get_or_compute(key, || {
                let objects = read_objects(&text, namespace)?;
                match patches.apply(&objects, Mode::Resources) {
                    Ok(patched) => Ok(Arc::from(patched)),
                    Err(message) => Err(Failure::of_kind(StallKind::InvalidPatch, message)),
                }
            })?);
        }
        Ok(groups)
    }

    fn process(&mut self, text: Text, processing: &Processing) -> Result<Text, Failure> {
        match processing {
            Processing::None => Ok(text),
            Processing::Template => self.render_text(&text),
            Processing::Lua => self.run_lua(&text),
            Processing::Kustomize { values, .. } if values.is_empty() => Ok(text),
            Processing::Kustomize { values, decoys, .. } => self.run_template(TemplateCall {
                template: &text,
                functions: Functions::Content,
                data: &template_data(values),
                decoy_data: decoys.as_deref().map(template_data).as_deref(),
            }),
        }
    }
}

/// The processing of an entry of `policyRefs`, which the annotations of its object decide.
fn policy_processing(entry: &ContentRef, object: Option<&Manifest>) -> Processing {
    let has_annotation = |name| object.is_some_and(|object| object.annotation(name).is_some());
    let is_url_template = entry
        .remote_url
        .as_ref()
        .is_some_and(|remote| remote.template);
    if has_annotation(TEMPLATE) || is_url_template {
        Processing::Template
    } else if has_annotation(LUA) {
        Processing::Lua
    } else {
        Processing::None
    }
}

/// The archive of a kustomization in a ConfigMap or a Secret.
fn read_archive(object: &Manifest) -> Result<KustomizeInput, Failure> {
    let key = object.key();
    let field = if key.is_secret() {
        "data"
    } else {
        "binaryData"
    };
    let Some(encoded) = object.body()[field][ARCHIVE].as_str() else {
        return Err(Failure::retriable(format!(
            "{key} has no {ARCHIVE} in its {field}"
        )));
    };
    Ok(KustomizeInput::Archive {
        bytes: decode(object, encoded)?.into(),
        is_secret: key.is_secret(),
    })
}

fn template_data(values: &[(Name, Value)]) -> Vec<(&str, &Value)> {
    values.iter().map(|(key, value)| (&**key, value)).collect()
}

/// An error in a reference's own fields is not retried.
fn without_retry(failure: Failure) -> Failure {
    match failure {
        Failure::Retriable(stall) => {
            Failure::NonRetriable(stall.prefixed("failed to instantiate a reference: "))
        }
        other => other,
    }
}

/// The manifests in a text. They are moved to `namespace` unless that is empty.
fn read_objects(text: &Text, namespace: &str) -> Result<Vec<Arc<Manifest>>, Failure> {
    let unreadable = |cause: String| {
        Failure::Retriable(StatusMessage::UnreadableContent { cause: &cause }.into())
    };
    let documents = text
        .yaml()?
        .map_err(|error| unreadable(format!("{}: {}", text.position(error.line), error.cause)))?;
    let documents: Vec<Document> = documents.into_iter().flat_map(Manifest::split).collect();
    let hidden = text.secrecy.hidden_in(&documents);
    let read = |(mut document, mut hidden): (Document, Hidden)| {
        if !namespace.is_empty() && document.value.is_object() {
            json_patch::merge(
                &mut document.value,
                &serde_json::json!({"metadata": {"namespace": namespace}}),
            );
        }
        // Sveltos copies the fields of its own kinds into other objects, where they have other paths.
        if document.value["apiVersion"]
            .as_str()
            .is_some_and(|api| api.contains("projectsveltos.io/"))
        {
            hidden = hidden.in_every_field();
        }
        Manifest::new(document.value, document.origin, hidden)
            .map_err(|problem| unreadable(problem.to_string()))
    };
    documents.into_iter().zip(hidden).map(read).collect()
}
