//! The entries of `policyRefs` and `kustomizationRefs`, and the objects that come out of them.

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
use super::renderer::{Renderer, Text};
use super::resources::{decode, reference_digest};
use super::text_secrecy::TextSecrecy;
use crate::failure::Failure;

const LUA: &str = "projectsveltos.io/lua";
const ARCHIVE: &str = "kustomize.tar.gz";

/// One entry, resolved for a cluster.
pub(crate) struct Content {
    /// What its objects are stamped with as their source.
    pub reference: ObjectKey,
    pub location: Location,
    /// What the feature's hash covers of it.
    pub(super) hash: Digest,
    treatment: Treatment,
    /// Whether a Secret holds the files.
    secret: bool,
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

enum Treatment {
    Plain,
    Template,
    Lua,
    /// Templated with these values, if there are any, and then moved to the namespace.
    Kustomize {
        values: Vec<(Name, Value)>,
        /// The same values with other Secret data; none if no Secret has a part in them.
        decoys: Option<Vec<(Name, Value)>>,
        namespace: Name,
    },
}

impl Renderer<'_> {
    /// None for an optional reference to something that is not there.
    pub(super) fn content(
        &mut self,
        feature: Feature,
        entry: &ContentRef,
        origin: &Origin,
    ) -> Result<Option<Content>, Failure> {
        let (namespace, name) = self
            .render_reference(&entry.namespace, &entry.name, origin)
            .map_err(for_good)?;
        let path: Name = self
            .expand_field(&entry.path, || origin.key("path"))
            .map_err(for_good)?
            .as_str()
            .into();
        let (reference, object, source) = match (entry.kind, &entry.remote_url) {
            (Some(kind @ (RefKind::ConfigMap | RefKind::Secret)), _) => {
                let key = kind.key(&namespace, &name);
                let Some(object) = self.data_object(&key)? else {
                    return if entry.optional {
                        Ok(None)
                    } else {
                        Err(Failure::absent_data(&key))
                    };
                };
                (key, Some(object), None)
            }
            (Some(kind), _) => {
                let key = kind.key(&namespace, &name);
                (
                    key.clone(),
                    self.find(key.clone()).map(|found| found.manifest.clone()),
                    Some(SourceRef::Flux(key)),
                )
            }
            (None, url) => {
                let url = url
                    .as_ref()
                    .map(|remote| remote.url.clone())
                    .unwrap_or_default();
                let url = self.render_name(&url, || origin.key("remoteURL").key("url"))?;
                (
                    ObjectKey {
                        name: url.clone(),
                        ..ObjectKey::first_of("URL")
                    },
                    None,
                    Some(SourceRef::Url(url)),
                )
            }
        };
        let annotated = |name| {
            object
                .as_ref()
                .is_some_and(|object| object.annotation(name).is_some())
        };
        let treatment = match feature {
            Feature::Kustomize => self.kustomize_treatment(entry, origin)?,
            _ if annotated(TEMPLATE)
                || entry
                    .remote_url
                    .as_ref()
                    .is_some_and(|remote| remote.template) =>
            {
                Treatment::Template
            }
            _ if annotated(LUA) => Treatment::Lua,
            _ => Treatment::Plain,
        };
        let values = if let Treatment::Kustomize { values, .. } = &treatment {
            &values[..]
        } else {
            &[]
        };
        let hash = Digest::of(&(object.as_deref().map(reference_digest), values));
        let location = match (feature, source, object) {
            (Feature::Kustomize, source, object) => {
                Location::Build(self.build(entry, origin, path, source, object)?)
            }
            (_, Some(source), object) => {
                let ignore = object
                    .as_ref()
                    .and_then(|object| object.body()["spec"]["ignore"].as_str());
                Location::Source(SourceRequest {
                    source,
                    path,
                    ignore: ignore.unwrap_or_default().into(),
                })
            }
            (_, None, object) => Location::Data(object.expect("a ConfigMap or Secret was found")),
        };
        Ok(Some(Content {
            secret: reference.is_secret(),
            reference,
            location,
            hash,
            treatment,
        }))
    }

    fn build(
        &mut self,
        entry: &ContentRef,
        origin: &Origin,
        path: Name,
        source: Option<SourceRef>,
        object: Option<Arc<Manifest>>,
    ) -> Result<KustomizeRequest, Failure> {
        let input = match (source, object) {
            (Some(source), _) => KustomizeInput::Source(source),
            (None, object) => {
                let object = object.expect("a ConfigMap or Secret was found");
                let field = if object.key().is_secret() {
                    "data"
                } else {
                    "binaryData"
                };
                let missing = || {
                    Failure::retriable(format!("{} has no {ARCHIVE} in its {field}", object.key()))
                };
                let bytes = decode(
                    &object,
                    object.body()[field][ARCHIVE].as_str().ok_or_else(missing)?,
                )?;
                KustomizeInput::Archive {
                    bytes: bytes.into(),
                    is_secret: object.key().is_secret(),
                }
            }
        };
        let expand = |component| {
            Ok(self
                .expand_field(component, || origin.key("components"))?
                .as_str()
                .into())
        };
        Ok(KustomizeRequest {
            input,
            path,
            components: entry
                .components
                .iter()
                .map(expand)
                .collect::<Result<_, Failure>>()?,
        })
    }

    fn kustomize_treatment(
        &mut self,
        entry: &ContentRef,
        origin: &Origin,
    ) -> Result<Treatment, Failure> {
        let mut texts = Vec::new();
        for (key, value) in &entry.values {
            texts.push((
                key.clone(),
                self.expand_field(value, || origin.key("values").key(key))?,
            ));
        }
        let [plain, templated] = self.texts_from(&entry.values_from, &origin.key("valuesFrom"))?;
        let texts: std::collections::BTreeMap<_, _> =
            texts.into_iter().chain(templated).chain(plain).collect();
        let values: Vec<(Name, Value)> = texts
            .iter()
            .map(|(key, text)| (key.clone(), text.as_str().into()))
            .collect();
        let decoy = |(key, text): (&Name, &Text)| {
            let decoy = text
                .secrecy
                .decoy_of(text.as_str())
                .unwrap_or_else(|| scramble(text.as_str()).into());
            (key.clone(), Value::from(&*decoy))
        };
        let holds_secrets = texts.values().any(|text| !text.secrecy.is_public());
        let decoys = holds_secrets.then(|| texts.iter().map(decoy).collect());
        Ok(Treatment::Kustomize {
            values,
            decoys,
            namespace: entry.target_namespace.clone(),
        })
    }

    /// The objects in the data of a ConfigMap or Secret, as they are written.
    pub fn plain_objects(&mut self, holder: &Manifest) -> Result<Vec<Arc<Manifest>>, Failure> {
        let mut objects = Vec::new();
        for text in self.texts(holder)? {
            let key = Digest::of(&("plain", text.digest(), holder.key()));
            let read = || read_objects(&text, "").map(Arc::from);
            objects.extend_from_slice(&self.renders.objects.get_or_compute(key, read)?);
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
                    secrecy: TextSecrecy::secret_if(content.secret),
                })
                .collect(),
        };
        let objects_of = |text: Text| {
            let (text, namespace) = match &content.treatment {
                Treatment::Plain => (text, ""),
                Treatment::Template => (self.expand(&text)?, ""),
                Treatment::Lua => (self.run_lua(&text)?, ""),
                Treatment::Kustomize {
                    values, namespace, ..
                } if values.is_empty() => (text, &**namespace),
                Treatment::Kustomize {
                    values,
                    decoys,
                    namespace,
                } => {
                    let decoys = decoys.as_deref().map(template_data);
                    (
                        self.run(
                            &text,
                            Functions::Content,
                            &template_data(values),
                            decoys.as_deref(),
                        )?,
                        &**namespace,
                    )
                }
            };
            let key = Digest::of(&(text.digest(), &content.reference, patches.digest, namespace));
            self.renders.objects.get_or_compute(key, || {
                let objects = read_objects(&text, namespace)?;
                patches
                    .apply(&objects, Mode::Resources)
                    .map(Arc::from)
                    .map_err(|message| Failure::of_kind(StallKind::InvalidPatch, message))
            })
        };
        texts.into_iter().map(objects_of).collect()
    }
}

fn template_data(values: &[(Name, Value)]) -> Vec<(&str, &Value)> {
    values.iter().map(|(key, value)| (&**key, value)).collect()
}

/// An error in a reference's own fields is not retried.
fn for_good(failure: Failure) -> Failure {
    match failure {
        Failure::Retriable(stall) => {
            Failure::NonRetriable(stall.prefixed("failed to instantiate a reference: "))
        }
        other => other,
    }
}

fn read_objects(text: &Text, namespace: &str) -> Result<Vec<Arc<Manifest>>, Failure> {
    let refuse = |cause: String| {
        Failure::Retriable(StatusMessage::UnreadableContent { cause: &cause }.into())
    };
    let documents = text
        .yaml()?
        .map_err(|error| refuse(format!("{}: {}", text.position(error.line), error.cause)))?;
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
            .map_err(|problem| refuse(problem.to_string()))
    };
    documents.into_iter().zip(hidden).map(read).collect()
}
