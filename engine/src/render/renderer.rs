//! What templates and scripts see of one cluster, and running them.

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::api::{ClusterType, Hidden, LiveObject, Manifest, ObjectKey, PublicWords};
use fleet_twin_model::event::{ClusterId, StallKind, Unknown, UnknownKind};
use fleet_twin_model::job::SourceText;
use fleet_twin_model::status_message::StatusMessage;
use fleet_twin_model::{Digest, Name, Purpose, Time, World};
use fleet_twin_template::{Context, ErrorKind, Functions, Template};
use fleet_twin_yaml::{Origin, Source};
use serde_json::Value;

use super::resources::Resources;
use super::text_secrecy::TextSecrecy;
use super::{RenderCache, partial_cluster};
use crate::failure::Failure;
use crate::management::InformerCache;
use crate::runtime::Runtime;
use crate::scripts::{script_failure, with_host};

/// The field under which a template finds the `templateResourceRefs`.
const RESOURCES: &str = "MgmtResources";

pub(crate) struct Renderer<'a> {
    pub(super) cache: &'a InformerCache,
    pub(super) renders: &'a mut RenderCache,
    world: World,
    pub(super) cluster: &'a ObjectKey,
    cluster_object: &'a Value,
    /// Whether the real cluster may have a status and other fields that the input lacks.
    lacks_runtime_fields: bool,
    now: Time,
    seed: u64,
    pub(super) resources: Arc<Resources>,
    /// What a Secret put into the spec, when something generated or deployed the profile.
    pub(super) spec_hidden: Hidden,
    /// The stored objects that were looked for.
    pub(super) reads: BTreeSet<ObjectKey>,
    /// Whether anything depended on more of the cluster than its namespace.
    pub(super) per_cluster: bool,
    /// Whether anything depended on the time or on randomness.
    pub(super) volatile: bool,
    /// How the template that failed last did.
    pub(super) template_error: Option<ErrorKind>,
}

/// Text after templating.
#[derive(Clone)]
pub(super) struct Text {
    pub text: SourceText,
    pub secrecy: TextSecrecy,
}

impl Text {
    /// Its documents, or its syntax error. Text past a limit of the twin is unknown, as Sveltos may read it.
    pub fn yaml(
        &self,
    ) -> Result<Result<Vec<fleet_twin_yaml::Document>, fleet_twin_yaml::Error>, Failure> {
        match fleet_twin_yaml::read(&self.text.source) {
            Err(error) if error.is_limit() => {
                let cause = format!("{}: {}", self.position(error.line), error.cause);
                Err(Failure::unknown(
                    UnknownKind::Limit,
                    cause,
                    "split the content, or simplify it",
                ))
            }
            read => Ok(read),
        }
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&(self.text.digest, &self.secrecy))
    }

    pub fn as_str(&self) -> &str {
        self.text.source.text()
    }

    /// The position of one of its lines, as `file:line`.
    pub fn position(&self, line: u32) -> String {
        format!(
            "{}:{}",
            self.text.source.name(),
            self.text.source.line_in_file(line)
        )
    }

    fn derived(&self, output: &str, secrecy: TextSecrecy) -> Self {
        let source = Source::derived(&self.text.source, output);
        Self {
            text: SourceText {
                source,
                digest: Digest::of(output),
            },
            secrecy,
        }
    }

    /// The secrecy of what this template or script makes. `run` runs a text of this kind on a decoy of the data.
    fn secrecy_of_output(
        &self,
        reads_secret: bool,
        run: impl FnOnce(&str) -> Option<String>,
    ) -> TextSecrecy {
        let template = match &self.secrecy {
            TextSecrecy::Secret => return TextSecrecy::Secret,
            TextSecrecy::Public if !reads_secret => return TextSecrecy::Public,
            TextSecrecy::Public => self.as_str().into(),
            TextSecrecy::Mixed { template, .. } => template.clone(),
        };
        let decoy = self
            .secrecy
            .decoy_of(self.as_str())
            .and_then(|decoy| run(&decoy));
        TextSecrecy::Mixed {
            template,
            decoy: decoy.map(Name::from),
        }
    }
}

impl<'a> Renderer<'a> {
    /// A renderer for the templates of an object that is no profile.
    pub fn for_cluster(
        runtime: &'a Runtime,
        cache: &'a InformerCache,
        renders: &'a mut RenderCache,
        cluster: ClusterId,
    ) -> Self {
        Self::with_salt(
            runtime,
            cache,
            renders,
            cluster,
            runtime.clusters[cluster].salt,
        )
    }

    /// `salt` keys the random numbers that templates and scripts draw.
    pub fn with_salt(
        runtime: &'a Runtime,
        cache: &'a InformerCache,
        renders: &'a mut RenderCache,
        cluster: ClusterId,
        salt: Digest,
    ) -> Self {
        let entry = &runtime.clusters[cluster];
        let world = runtime.settings().world;
        Self {
            cache,
            renders,
            world,
            lacks_runtime_fields: world == World::Open,
            cluster: &entry.key,
            cluster_object: entry
                .cached
                .as_ref()
                .map_or(&Value::Null, |cluster| cluster.manifest.body()),
            now: runtime.now(),
            seed: runtime.draw_now(Purpose::Script, salt),
            resources: Arc::default(),
            spec_hidden: Hidden::default(),
            reads: BTreeSet::new(),
            per_cluster: false,
            volatile: false,
            template_error: None,
        }
    }

    /// The scope of a cluster that no controller has seen, in a management cluster that holds `cache` and more.
    pub(super) fn apart(
        cache: &'a InformerCache,
        renders: &'a mut RenderCache,
        cluster: &'a Manifest,
    ) -> Self {
        Self {
            cache,
            renders,
            world: World::Open,
            // The caller tells such failures from mistakes.
            lacks_runtime_fields: false,
            cluster: cluster.key(),
            cluster_object: cluster.body(),
            now: Time::ZERO,
            seed: 0,
            resources: Arc::default(),
            spec_hidden: Hidden::default(),
            reads: BTreeSet::new(),
            per_cluster: false,
            volatile: false,
            template_error: None,
        }
    }

    /// The stored object with this key. The summary is reconciled again when it changes.
    pub(super) fn find(&mut self, key: ObjectKey) -> Option<&'a LiveObject> {
        let found = self.cache.get(&key);
        self.reads.insert(key);
        found
    }

    /// The failure for an object that is not there: Sveltos's own, unless the input is partial.
    pub(super) fn absent(&self, key: &ObjectKey, in_sveltos: Failure) -> Failure {
        if self.may_exist_elsewhere(key) {
            Failure::Unknown(Unknown::absent(key))
        } else {
            in_sveltos
        }
    }

    /// Whether an object that the cache lacks may be in the real management cluster all the same.
    pub(super) fn may_exist_elsewhere(&self, key: &ObjectKey) -> bool {
        self.world == World::Open && !self.cache.accounts_for(key)
    }

    /// Renders a string of the profile's spec.
    pub(super) fn expand_field(
        &mut self,
        text: &Name,
        origin: impl FnOnce() -> Origin,
    ) -> Result<Text, Failure> {
        let mut secrecy = TextSecrecy::Public;
        if !self.spec_hidden.is_empty() {
            let decoy = self
                .spec_hidden
                .decoy(&Value::from(&**text), &PublicWords::default());
            if decoy != **text {
                secrecy = TextSecrecy::Mixed {
                    template: Name::default(),
                    decoy: decoy.as_str().map(Name::from),
                };
            }
        }
        self.expand(&Text {
            text: SourceText::inside(origin(), text),
            secrecy,
        })
    }

    /// Renders the name or namespace of a reference, which sees only the cluster.
    pub fn render_name(
        &mut self,
        text: &Name,
        origin: impl FnOnce() -> Origin,
    ) -> Result<Name, Failure> {
        if !text.contains("{{") {
            return Ok(text.clone());
        }
        let (name, namespace) = (
            Value::from(&*self.cluster.name),
            Value::from(&*self.cluster.namespace),
        );
        let data = [
            ("Cluster", self.cluster_object),
            ("ClusterName", &name),
            ("ClusterNamespace", &namespace),
        ];
        let template = Text {
            text: SourceText::inside(origin(), text),
            secrecy: TextSecrecy::Public,
        };
        Ok(self
            .run(&template, Functions::ReferenceName, &data, None)?
            .as_str()
            .into())
    }

    pub(super) fn expand(&mut self, template: &Text) -> Result<Text, Failure> {
        if !template.as_str().contains("{{") {
            return Ok(template.clone());
        }
        let resources = self.resources.clone();
        let mut data = vec![
            ("Cluster", self.cluster_object),
            (RESOURCES, &resources.json),
        ];
        for (field, reference) in ClusterType::CAPI_OBJECTS {
            let object = if template.as_str().contains(field) {
                self.capi_object(reference)?
            } else {
                None
            };
            data.push((field, object.map_or(&Value::Null, |object| object.body())));
        }
        self.run(template, Functions::Content, &data, None)
    }

    /// Renders a template of an EventTrigger, which sees the cluster and `event`.
    pub fn render_event_template(
        &mut self,
        text: SourceText,
        event: &[(&str, Value)],
        is_secret: bool,
    ) -> Result<String, Failure> {
        let event = event.iter().map(|(field, value)| (*field, value));
        let data: Vec<_> = event.chain([("Cluster", self.cluster_object)]).collect();
        let template = Text {
            text,
            secrecy: TextSecrecy::secret_if(is_secret),
        };
        Ok(self
            .run(&template, Functions::Event, &data, None)?
            .as_str()
            .into())
    }

    pub fn cluster_key(&self) -> &'a ObjectKey {
        self.cluster
    }

    pub fn into_reads(self) -> BTreeSet<ObjectKey> {
        self.reads
    }

    /// Renders `template` with `data` as its root. `decoy_data` is given if `data` holds Secret data other than
    /// the template resources.
    pub(super) fn run(
        &mut self,
        template: &Text,
        functions: Functions,
        data: &[(&str, &Value)],
        decoy_data: Option<&[(&str, &Value)]>,
    ) -> Result<Text, Failure> {
        self.per_cluster = true;
        let key = Digest::of(&(template.text.digest, functions as u8));
        self.renders.runaways.check(key)?;
        let parsed = self.renders.templates.get_or_compute(key, || {
            Arc::new(Template::parse(template.as_str(), functions))
        });
        let context = Context {
            data,
            now_unix_seconds: self.now.unix_seconds(),
            seed: self.seed,
        };
        let resources = self.resources.clone();
        let reads_secret = |read: &[String]| decoy_data.is_some() || resources.any_secret(read);
        let outcome = match &*parsed {
            Ok(parsed) => {
                let (outcome, gap) = parsed.render_partial(&context, partial_cluster::is_partial);
                let read = outcome
                    .as_ref()
                    .map_or_else(|error| &error.resources_read, |it| &it.resources_read);
                if partial_cluster::is_made_up(self.cluster_object) {
                    partial_cluster::check_made_up(template, gap, reads_secret(read))?;
                } else if outcome.is_err() && self.lacks_runtime_fields {
                    partial_cluster::check_failure(template, self.cluster_object, gap.as_ref())?;
                }
                outcome
            }
            Err(error) => Err(error.clone()),
        };
        let render_decoy = |text: &str| {
            let mut data = decoy_data.unwrap_or(data).to_vec();
            for (_, value) in data.iter_mut().filter(|(field, _)| *field == RESOURCES) {
                *value = &resources.decoy;
            }
            Template::parse(text, functions)?.render(&Context {
                data: &data,
                ..context
            })
        };
        match outcome {
            Ok(rendered) => {
                self.volatile |= rendered.volatile;
                self.resources.require_known(&rendered.resources_read)?;
                let secrecy = template
                    .secrecy_of_output(reads_secret(&rendered.resources_read), |decoy| {
                        render_decoy(decoy).ok().map(|rendered| rendered.text)
                    });
                Ok(template.derived(&rendered.text, secrecy))
            }
            Err(error) => {
                self.template_error = Some(error.kind);
                self.resources.require_known(&error.resources_read)?;
                // A message holds no Secret data if the template fails on a decoy with the same words.
                let may_quote_secret = if !template.secrecy.is_public() {
                    error.kind != ErrorKind::Unsupported
                } else if reads_secret(&error.resources_read) {
                    !render_decoy(template.as_str())
                        .is_err_and(|other| other.message == error.message)
                } else {
                    false
                };
                let cause = if may_quote_secret {
                    "it fails; the details are withheld because it holds Secret data"
                } else {
                    &error.message
                };
                let message = StatusMessage::TemplateFails {
                    at: &template.position(error.line),
                    cause,
                }
                .to_string();
                let failure = match error.kind {
                    ErrorKind::Parse | ErrorKind::Exec => {
                        Failure::of_kind(StallKind::TemplateError, message)
                    }
                    ErrorKind::Unsupported | ErrorKind::Limit => {
                        Failure::unknown(UnknownKind::Unsupported, message, "see docs/templates.md")
                    }
                };
                if error.kind == ErrorKind::Limit {
                    self.renders.runaways.record_limit_hit(key, &failure);
                }
                Err(failure)
            }
        }
    }

    /// Runs a script that returns manifests.
    pub(super) fn run_lua(&mut self, script: &Text) -> Result<Text, Failure> {
        let all: Vec<String> = self
            .resources
            .json
            .as_object()
            .into_iter()
            .flat_map(|all| all.keys().cloned())
            .collect();
        self.resources.require_known(&all)?;
        let secret = self.resources.any_secret(&all);
        self.renders.runaways.check(script.digest())?;
        let run = |code: &str, resources: &Value| {
            with_host(self.now, self.seed, |host| {
                fleet_twin_script::lua_resources(code, resources, host)
            })
        };
        match run(script.as_str(), &self.resources.json) {
            Ok(output) => {
                let secrecy = script
                    .secrecy_of_output(secret, |decoy| run(decoy, &self.resources.decoy).ok());
                Ok(script.derived(&output, secrecy))
            }
            Err(error) => {
                let failure = script_failure(
                    &error,
                    |line| script.position(line),
                    secret || !script.secrecy.is_public(),
                );
                if error.kind == fleet_twin_script::ErrorKind::Limit {
                    self.renders
                        .runaways
                        .record_limit_hit(script.digest(), &failure);
                }
                Err(failure)
            }
        }
    }

    fn capi_object(&mut self, field: &str) -> Result<Option<&'a Manifest>, Failure> {
        let reference = &self.cluster_object["spec"][field];
        let (Some(kind), Some(name)) = (reference["kind"].as_str(), reference["name"].as_str())
        else {
            return Ok(None);
        };
        let api = reference["apiGroup"]
            .as_str()
            .or(reference["apiVersion"].as_str())
            .unwrap_or_default();
        let namespace = reference["namespace"]
            .as_str()
            .unwrap_or(&self.cluster.namespace);
        let key = ObjectKey::new(
            api.split('/').next().unwrap_or_default(),
            kind,
            namespace,
            name,
        );
        match self.find(key.clone()) {
            Some(object) => Ok(Some(&object.manifest)),
            None => Err(self.absent(
                &key,
                Failure::of_kind(StallKind::ReferenceMissing, format!("{key} not found")),
            )),
        }
    }
}
