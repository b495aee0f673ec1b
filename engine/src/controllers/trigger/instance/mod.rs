//! A trigger rendered for one occasion: its generators' copies, the copies of its content, and the profile.

mod content;

use std::collections::BTreeSet;
use std::sync::Arc;

use fleet_twin_model::api::{
    EventTrigger, Hidden, Labels, Manifest, ObjectKey, PublicWords, entries, kinds, without_empty,
};
use fleet_twin_model::job::SourceText;
use fleet_twin_model::{Digest, Name};
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use self::content::Missing;
use super::generate::Names;
use super::generated::identity;
use crate::controllers::names::random_text;
use crate::failure::Failure;
use crate::render::Renderer;

const CHART_FIELDS: [&str; 7] = [
    "repositoryURL",
    "repositoryName",
    "chartName",
    "chartVersion",
    "releaseName",
    "releaseNamespace",
    "values",
];

/// One event, or all those of a report.
pub(super) struct TriggerEvent {
    pub labels: Labels,
    /// What templates see beside `.Cluster`.
    pub data: [(&'static str, Value); 3],
    pub is_cloud_event: bool,
}

pub(super) struct Instance<'a> {
    scope: Renderer<'a>,
    trigger: &'a EventTrigger,
    occasion: &'a TriggerEvent,
    names: &'a Names,
    /// What Secrets may have put into the collected resources.
    of_resources: &'a Hidden,
    /// What the trigger's templates have made of that data.
    rendered_secrets: Hidden,
    copies: Vec<Arc<Manifest>>,
}

impl<'a> Instance<'a> {
    pub fn new(
        scope: Renderer<'a>,
        trigger: &'a EventTrigger,
        occasion: &'a TriggerEvent,
        names: &'a Names,
        of_resources: &'a Hidden,
    ) -> Self {
        Self {
            scope,
            trigger,
            occasion,
            names,
            of_resources,
            rendered_secrets: Hidden::default(),
            copies: Vec::new(),
        }
    }

    /// The stored objects that were looked for.
    pub fn into_reads(self) -> BTreeSet<ObjectKey> {
        self.scope.into_reads()
    }

    /// In the order in which they are written. None for a CloudEvent that says to delete them.
    pub fn objects(
        &mut self,
        source_cluster: Value,
    ) -> Result<Option<Vec<Arc<Manifest>>>, Failure> {
        let (spec, origin) = (
            &self.trigger.spec,
            self.trigger.manifest.origin().key("spec"),
        );
        if self.occasion.is_cloud_event {
            match self
                .render(&spec.cloud_event_action, origin.key("cloudEventAction"))?
                .as_str()
            {
                "Delete" => return Ok(None),
                "" | "Create" => {}
                _ => {
                    return Err(Failure::retriable(
                        "cloudEventAction must render as Create or Delete",
                    ));
                }
            }
        }
        let generators = [
            ("Secret", "secretGenerator", &spec.secret_generator),
            (
                "ConfigMap",
                "configMapGenerator",
                &spec.config_map_generator,
            ),
        ];
        for (kind, field, list) in generators {
            for (index, generator) in list.iter().enumerate() {
                self.run_generator(kind, generator, &origin.key(field).index(index))?;
            }
        }
        let name = match &*spec.profile_name_format {
            "" => self.name_for("ClusterProfile", &self.occasion.labels),
            format => self.render(format, origin.key("profileNameFormat"))?.into(),
        };
        let mut profile = self.profile_spec(&origin)?;
        json_patch::merge(&mut profile, &self.destination(source_cluster, &origin)?);
        let hidden = self
            .rendered_secrets
            .union(self.of_resources)
            .union(self.trigger.manifest.hidden());
        let body = json!({
            "apiVersion": format!("{}/v1beta1", kinds::CONFIG_GROUP),
            "kind": "ClusterProfile",
            "metadata": {"name": name, "labels": self.occasion.labels},
            "spec": profile,
        });
        let profile = Manifest::new(body, self.trigger.manifest.origin().clone(), hidden)
            .map_err(Failure::retriable)?;
        Ok(Some(
            std::mem::take(&mut self.copies)
                .into_iter()
                .chain([profile])
                .collect(),
        ))
    }

    fn destination(&mut self, source_cluster: Value, origin: &Origin) -> Result<Value, Failure> {
        let spec = &self.trigger.spec;
        if !spec.destination_cluster_selector.is_empty() {
            return Ok(
                json!({"clusterSelector": without_empty(json!(spec.destination_cluster_selector))}),
            );
        }
        let Some(reference) = &spec.destination_cluster else {
            return Ok(json!({"clusterRefs": source_cluster}));
        };
        let mut reference = without_empty(json!(reference));
        self.render_fields(
            &mut reference,
            &["apiVersion", "kind", "namespace", "name"],
            &origin.key("destinationCluster"),
        )?;
        Ok(json!({"clusterRefs": [reference]}))
    }

    fn profile_spec(&mut self, origin: &Origin) -> Result<Value, Failure> {
        let mut spec = self.trigger.profile.clone();
        for (entry, origin) in entries(&mut spec, "templateResourceRefs", origin) {
            self.render_fields(
                &mut entry["resource"],
                &["namespace", "name"],
                &origin.key("resource"),
            )?;
        }
        for (chart, origin) in entries(&mut spec, "helmCharts", origin) {
            self.render_fields(chart, &CHART_FIELDS, &origin)?;
            self.resolve_values_from(chart, &origin)?;
        }
        for (entry, origin) in entries(&mut spec, "kustomizationRefs", origin) {
            self.render_fields(
                entry,
                &[
                    "namespace",
                    "name",
                    "path",
                    "targetNamespace",
                    "components",
                    "values",
                ],
                &origin,
            )?;
            self.resolve_values_from(entry, &origin)?;
        }
        for (entry, origin) in entries(&mut spec, "policyRefs", origin) {
            self.render_fields(entry, &["path"], &origin)?;
            let missing = if entry["optional"] == true {
                Missing::IsLeftOut
            } else {
                Missing::Fails
            };
            self.resolve(entry, &origin, missing)?;
        }
        if let Some(references) = spec.get_mut("policyRefs").and_then(Value::as_array_mut) {
            references.retain(|entry| !entry.is_null());
        }
        Ok(spec)
    }

    fn resolve_values_from(&mut self, parent: &mut Value, origin: &Origin) -> Result<(), Failure> {
        entries(parent, "valuesFrom", origin)
            .try_for_each(|(entry, origin)| self.resolve(entry, &origin, Missing::IsPassedOn))
    }

    /// Sveltos draws the name at random. Here it follows from the labels, and so is the same on every seed.
    fn name_for(&self, kind: &str, labels: &Labels) -> Name {
        let known = self.names.get(&(kind.into(), identity(labels))).cloned();
        known.unwrap_or_else(|| {
            format!("sveltos-{}", random_text(Digest::of(&(kind, labels)), 20)).into()
        })
    }

    fn render_fields(
        &mut self,
        parent: &mut Value,
        fields: &[&str],
        origin: &Origin,
    ) -> Result<(), Failure> {
        fields.iter().try_for_each(|field| {
            parent
                .get_mut(field)
                .map_or(Ok(()), |value| self.render_texts(value, origin.key(field)))
        })
    }

    fn render_texts(&mut self, value: &mut Value, origin: Origin) -> Result<(), Failure> {
        match value {
            Value::String(text) => self.render(text, origin).map(|rendered| *text = rendered),
            Value::Array(items) => items
                .iter_mut()
                .enumerate()
                .try_for_each(|(index, item)| self.render_texts(item, origin.index(index))),
            Value::Object(entries) => entries
                .iter_mut()
                .try_for_each(|(key, entry)| self.render_texts(entry, origin.key(key))),
            _ => Ok(()),
        }
    }

    fn render(&mut self, template: &str, origin: Origin) -> Result<String, Failure> {
        if !template.contains("{{") {
            return Ok(template.into());
        }
        let is_secret = self.is_secret(template);
        let template = SourceText::inside(origin, template);
        let text = self.expand(template.clone(), is_secret)?;
        if is_secret {
            let no_words = PublicWords::default();
            let data = self
                .occasion
                .data
                .each_ref()
                .map(|(field, value)| (*field, self.of_resources.decoy(value, &no_words)));
            let decoy = self
                .scope
                .render_event_template(template, &data, is_secret)
                .map_or(Value::Null, Value::from);
            let hidden = Hidden::differences(&text.as_str().into(), &decoy, &no_words);
            self.rendered_secrets = self.rendered_secrets.union(&hidden.in_every_field());
        }
        Ok(text)
    }

    /// Whether the template may put Secret data from the collected resources into its output.
    fn is_secret(&self, template: &str) -> bool {
        !self.of_resources.is_empty()
            && template.contains("{{")
            && template
                .replace("MatchingResource", "")
                .contains("Resource")
    }

    fn expand(&mut self, template: SourceText, is_secret: bool) -> Result<String, Failure> {
        self.scope
            .render_event_template(template, &self.occasion.data, is_secret)
    }
}
