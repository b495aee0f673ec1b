//! Runs templates, and Lua scripts that return manifests.

use std::sync::Arc;

use fleet_twin_model::api::{ClusterType, Manifest, ObjectKey, PublicWords};
use fleet_twin_model::event::{StallKind, UnknownKind};
use fleet_twin_model::job::SourceText;
use fleet_twin_model::status_message::StatusMessage;
use fleet_twin_model::{Digest, Name};
use fleet_twin_template::{Context, Error, ErrorKind, Functions, Rendered, Template};
use fleet_twin_yaml::Origin;
use serde_json::Value;

use super::text::Text;
use super::text_secrecy::TextSecrecy;
use super::{Renderer, partial_cluster};
use crate::failure::Failure;
use crate::scripts::{script_failure, with_host};

/// The field under which a template finds the `templateResourceRefs`.
const RESOURCES_FIELD: &str = "MgmtResources";

/// The fields of a template's root object.
type Data<'d> = [(&'d str, &'d Value)];

/// One run of a template.
#[derive(Clone, Copy)]
pub(super) struct TemplateCall<'d> {
    pub template: &'d Text,
    pub functions: Functions,
    pub data: &'d Data<'d>,
    /// A decoy of `data`, if that holds Secret data other than the template resources.
    pub decoy_data: Option<&'d Data<'d>>,
}

impl<'d> TemplateCall<'d> {
    fn new(template: &'d Text, functions: Functions, data: &'d Data<'d>) -> Self {
        Self {
            template,
            functions,
            data,
            decoy_data: None,
        }
    }
}

impl<'a> Renderer<'a> {
    /// Renders a string of the profile's spec.
    pub(super) fn render_field(
        &mut self,
        text: &Name,
        origin: impl FnOnce() -> Origin,
    ) -> Result<Text, Failure> {
        self.render_text(&Text {
            text: SourceText::inside(origin(), text),
            secrecy: self.secrecy_of_field(text),
        })
    }

    fn secrecy_of_field(&self, text: &str) -> TextSecrecy {
        if self.spec_hidden.is_empty() {
            return TextSecrecy::Public;
        }
        let decoy = self
            .spec_hidden
            .decoy(&Value::from(text), &PublicWords::default());
        if decoy == text {
            return TextSecrecy::Public;
        }
        TextSecrecy::Mixed {
            template: Name::default(),
            decoy: decoy.as_str().map(Name::from),
        }
    }

    /// Renders the name or the namespace of a reference, which sees only the cluster.
    pub fn render_name(
        &mut self,
        text: &Name,
        origin: impl FnOnce() -> Origin,
    ) -> Result<Name, Failure> {
        if !text.contains("{{") {
            return Ok(text.clone());
        }
        let name = Value::from(&*self.cluster.name);
        let namespace = Value::from(&*self.cluster.namespace);
        let data = [
            ("Cluster", self.cluster_object),
            ("ClusterName", &name),
            ("ClusterNamespace", &namespace),
        ];
        let template = Text {
            text: SourceText::inside(origin(), text),
            secrecy: TextSecrecy::Public,
        };
        let rendered = self.run_template(TemplateCall::new(
            &template,
            Functions::ReferenceName,
            &data,
        ))?;
        Ok(rendered.as_str().into())
    }

    /// Renders content or values, which see the cluster, its Cluster API objects and the template resources.
    pub(super) fn render_text(&mut self, template: &Text) -> Result<Text, Failure> {
        if !template.as_str().contains("{{") {
            return Ok(template.clone());
        }
        let resources = self.resources.clone();
        let mut data = vec![
            ("Cluster", self.cluster_object),
            (RESOURCES_FIELD, &resources.json),
        ];
        for (field, reference_field) in ClusterType::CAPI_OBJECTS {
            let object = if template.as_str().contains(field) {
                self.capi_object(reference_field)?
            } else {
                None
            };
            data.push((field, object.map_or(&Value::Null, |object| object.body())));
        }
        self.run_template(TemplateCall::new(template, Functions::Content, &data))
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
        let rendered = self.run_template(TemplateCall::new(&template, Functions::Event, &data))?;
        Ok(rendered.as_str().into())
    }

    pub(super) fn run_template(&mut self, call: TemplateCall<'_>) -> Result<Text, Failure> {
        self.depends_on_cluster = true;
        let template = call.template;
        let code = Digest::of(&(template.text.digest, call.functions as u8));
        self.render_cache.runaways.check(code)?;
        let parse = || Arc::new(Template::parse(template.as_str(), call.functions));
        let outcome = match &*self.render_cache.templates.get_or_compute(code, parse) {
            Ok(parsed) => self.execute(parsed, call)?,
            Err(error) => Err(error.clone()),
        };
        match outcome {
            Ok(rendered) => {
                self.is_volatile |= rendered.volatile;
                self.resources.require_known(&rendered.resources_read)?;
                let reads_secret = self.reads_secret(call, &rendered.resources_read);
                let secrecy = template.secrecy_of_output(reads_secret, |decoy| {
                    Some(self.render_on_decoy(decoy, call).ok()?.text)
                });
                Ok(template.derived(&rendered.text, secrecy))
            }
            Err(error) => {
                self.template_error = Some(error.kind);
                self.resources.require_known(&error.resources_read)?;
                let failure = self.template_failure(call, &error);
                if error.kind == ErrorKind::Limit {
                    self.render_cache.runaways.record_limit_hit(code, &failure);
                }
                Err(failure)
            }
        }
    }

    /// Returns the template's own outcome. It fails instead if that outcome rests on something
    /// that the real cluster has and this one lacks.
    fn execute(
        &self,
        parsed: &Template,
        call: TemplateCall<'_>,
    ) -> Result<Result<Rendered, Error>, Failure> {
        let context = self.template_context(call.data);
        let (outcome, gap) = parsed.render_partial(&context, partial_cluster::is_partial);
        if partial_cluster::is_made_up(self.cluster_object) {
            let resources_read = match &outcome {
                Ok(rendered) => &rendered.resources_read,
                Err(error) => &error.resources_read,
            };
            partial_cluster::check_made_up(
                call.template,
                gap,
                self.reads_secret(call, resources_read),
            )?;
        } else if outcome.is_err() && self.lacks_runtime_fields {
            partial_cluster::check_failure(call.template, self.cluster_object, gap.as_ref())?;
        }
        Ok(outcome)
    }

    fn template_context<'d>(&self, data: &'d Data<'d>) -> Context<'d> {
        Context {
            data,
            now_unix_seconds: self.now.unix_seconds(),
            seed: self.seed,
        }
    }

    fn reads_secret(&self, call: TemplateCall<'_>, resources_read: &[String]) -> bool {
        call.decoy_data.is_some() || self.resources.any_is_secret(resources_read)
    }

    /// Renders `template` as in `call`, but with other data in place of all that is secret.
    fn render_on_decoy(&self, template: &str, call: TemplateCall<'_>) -> Result<Rendered, Error> {
        let mut data = call.decoy_data.unwrap_or(call.data).to_vec();
        for (field, value) in &mut data {
            if *field == RESOURCES_FIELD {
                *value = &self.resources.decoy;
            }
        }
        Template::parse(template, call.functions)?.render(&self.template_context(&data))
    }

    fn template_failure(&self, call: TemplateCall<'_>, error: &Error) -> Failure {
        let cause = if self.may_quote_secret(call, error) {
            "it fails; the details are withheld because it holds Secret data"
        } else {
            &error.message
        };
        let at = &call.template.position(error.line);
        let message = StatusMessage::TemplateFails { at, cause }.to_string();
        match error.kind {
            ErrorKind::Parse | ErrorKind::Exec => {
                Failure::of_kind(StallKind::TemplateError, message)
            }
            ErrorKind::Unsupported | ErrorKind::Limit => {
                Failure::unknown(UnknownKind::Unsupported, message, "see docs/templates.md")
            }
        }
    }

    /// An error message holds no Secret data if the template fails on a decoy with the same words.
    fn may_quote_secret(&self, call: TemplateCall<'_>, error: &Error) -> bool {
        if !call.template.secrecy.is_public() {
            return error.kind != ErrorKind::Unsupported;
        }
        if !self.reads_secret(call, &error.resources_read) {
            return false;
        }
        let on_decoy = self.render_on_decoy(call.template.as_str(), call);
        !on_decoy.is_err_and(|other| other.message == error.message)
    }

    /// Runs a script that returns manifests. It counts as reading every template resource.
    pub(super) fn run_lua(&mut self, script: &Text) -> Result<Text, Failure> {
        let identifiers = self.resources.identifiers();
        self.resources.require_known(&identifiers)?;
        self.render_cache.runaways.check(script.digest())?;
        let reads_secret = self.resources.any_is_secret(&identifiers);
        let run = |code: &str, resources: &Value| {
            with_host(self.now, self.seed, |host| {
                fleet_twin_script::lua_resources(code, resources, host)
            })
        };
        match run(script.as_str(), &self.resources.json) {
            Ok(output) => {
                let run_on_decoy = |decoy: &str| run(decoy, &self.resources.decoy).ok();
                Ok(script.derived(
                    &output,
                    script.secrecy_of_output(reads_secret, run_on_decoy),
                ))
            }
            Err(error) => {
                let is_secret = reads_secret || !script.secrecy.is_public();
                let failure = script_failure(&error, |line| script.position(line), is_secret);
                if error.kind == fleet_twin_script::ErrorKind::Limit {
                    self.render_cache
                        .runaways
                        .record_limit_hit(script.digest(), &failure);
                }
                Err(failure)
            }
        }
    }

    /// The object that a field of a Cluster API cluster's spec refers to, if that field is set.
    fn capi_object(&mut self, field: &str) -> Result<Option<&'a Manifest>, Failure> {
        let reference = &self.cluster_object["spec"][field];
        let (Some(kind), Some(name)) = (reference["kind"].as_str(), reference["name"].as_str())
        else {
            return Ok(None);
        };
        let api_version = reference["apiGroup"]
            .as_str()
            .or(reference["apiVersion"].as_str())
            .unwrap_or_default();
        let namespace = reference["namespace"]
            .as_str()
            .unwrap_or(&self.cluster.namespace);
        let key = ObjectKey::new(
            api_version.split('/').next().unwrap_or_default(),
            kind,
            namespace,
            name,
        );
        match self.find(key.clone()) {
            Some(object) => Ok(Some(&object.manifest)),
            None => Err(self.failure_for_absent(
                &key,
                Failure::of_kind(StallKind::ReferenceMissing, format!("{key} not found")),
            )),
        }
    }
}
