//! A trigger rendered for one event: its generators' copies, the copies of its content, and the profile.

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

use self::content::IfMissing;
use super::events::TriggerEvent;
use super::generate::ExistingNames;
use super::labels::identity;
use crate::controllers::names::random_text;
use crate::failure::Failure;
use crate::render::Renderer;

/// The fields of a `kustomizationRefs` entry that are templates.
const KUSTOMIZATION_FIELDS: [&str; 6] = [
    "namespace",
    "name",
    "path",
    "targetNamespace",
    "components",
    "values",
];

/// The fields of a `helmCharts` entry that are templates.
const CHART_FIELDS: [&str; 7] = [
    "repositoryURL",
    "repositoryName",
    "chartName",
    "chartVersion",
    "releaseName",
    "releaseNamespace",
    "values",
];

pub(super) struct Instance<'a> {
    renderer: Renderer<'a>,
    trigger: &'a EventTrigger,
    event: &'a TriggerEvent,
    names: &'a ExistingNames,
    /// The Secret data that the collected resources may hold.
    resource_secrets: &'a Hidden,
    /// The text that the trigger's templates have made of that data.
    rendered_secrets: Hidden,
    copies: Vec<Arc<Manifest>>,
}

impl<'a> Instance<'a> {
    pub fn new(
        renderer: Renderer<'a>,
        trigger: &'a EventTrigger,
        event: &'a TriggerEvent,
        names: &'a ExistingNames,
        resource_secrets: &'a Hidden,
    ) -> Self {
        Self {
            renderer,
            trigger,
            event,
            names,
            resource_secrets,
            rendered_secrets: Hidden::default(),
            copies: Vec::new(),
        }
    }

    /// The stored objects that were looked for.
    pub fn into_reads(self) -> BTreeSet<ObjectKey> {
        self.renderer.into_reads()
    }

    /// The objects in the order in which they are written, or none if a CloudEvent says to delete them.
    pub fn objects(
        &mut self,
        source_cluster: Value,
    ) -> Result<Option<Vec<Arc<Manifest>>>, Failure> {
        let spec = &self.trigger.spec;
        let origin = self.trigger.manifest.origin().key("spec");
        if self.event.is_cloud_event {
            let action = self.render(&spec.cloud_event_action, origin.key("cloudEventAction"))?;
            match action.as_str() {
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
            "" => self.name_for("ClusterProfile", &self.event.labels),
            format => self.render(format, origin.key("profileNameFormat"))?.into(),
        };
        let mut profile = self.profile_spec(&origin)?;
        json_patch::merge(&mut profile, &self.destination(source_cluster, &origin)?);
        let hidden = self
            .rendered_secrets
            .union(self.resource_secrets)
            .union(self.trigger.manifest.hidden());
        let body = json!({
            "apiVersion": format!("{}/v1beta1", kinds::CONFIG_GROUP),
            "kind": "ClusterProfile",
            "metadata": {"name": name, "labels": self.event.labels},
            "spec": profile,
        });
        let profile = Manifest::new(body, self.trigger.manifest.origin().clone(), hidden)
            .map_err(Failure::retriable)?;
        let mut objects = std::mem::take(&mut self.copies);
        objects.push(profile);
        Ok(Some(objects))
    }

    /// The fields of the profile's spec that say which clusters it deploys to.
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
            self.render_fields(entry, &KUSTOMIZATION_FIELDS, &origin)?;
            self.resolve_values_from(entry, &origin)?;
        }
        for (entry, origin) in entries(&mut spec, "policyRefs", origin) {
            self.render_fields(entry, &["path"], &origin)?;
            let if_missing = if entry["optional"] == true {
                IfMissing::Omit
            } else {
                IfMissing::Fail
            };
            self.resolve(entry, &origin, if_missing)?;
        }
        if let Some(references) = spec.get_mut("policyRefs").and_then(Value::as_array_mut) {
            references.retain(|entry| !entry.is_null());
        }
        Ok(spec)
    }

    fn resolve_values_from(&mut self, parent: &mut Value, origin: &Origin) -> Result<(), Failure> {
        for (entry, origin) in entries(parent, "valuesFrom", origin) {
            self.resolve(entry, &origin, IfMissing::Keep)?;
        }
        Ok(())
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
        for field in fields {
            if let Some(value) = parent.get_mut(field) {
                self.render_strings(value, origin.key(field))?;
            }
        }
        Ok(())
    }

    fn render_strings(&mut self, value: &mut Value, origin: Origin) -> Result<(), Failure> {
        match value {
            Value::String(text) => *text = self.render(text, origin)?,
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.render_strings(item, origin.index(index))?;
                }
            }
            Value::Object(entries) => {
                for (key, entry) in entries {
                    self.render_strings(entry, origin.key(key))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn render(&mut self, template: &str, origin: Origin) -> Result<String, Failure> {
        if !template.contains("{{") {
            return Ok(template.into());
        }
        let is_secret = self.may_expose_secrets(template);
        let template = SourceText::inside(origin, template);
        let text = self.execute(template.clone(), is_secret)?;
        if is_secret {
            // The parts of the text that differ when the Secret data is swapped for a decoy came from it.
            let no_words = PublicWords::default();
            let data = self
                .event
                .data
                .each_ref()
                .map(|(field, value)| (*field, self.resource_secrets.decoy(value, &no_words)));
            let decoy = self
                .renderer
                .render_event_template(template, &data, is_secret)
                .map_or(Value::Null, Value::from);
            let hidden = Hidden::differences(&text.as_str().into(), &decoy, &no_words);
            self.rendered_secrets = self.rendered_secrets.union(&hidden.in_every_field());
        }
        Ok(text)
    }

    /// Whether the template may put Secret data from the collected resources into its output.
    fn may_expose_secrets(&self, template: &str) -> bool {
        !self.resource_secrets.is_empty()
            && template.contains("{{")
            && template
                .replace("MatchingResource", "")
                .contains("Resource")
    }

    fn execute(&mut self, template: SourceText, is_secret: bool) -> Result<String, Failure> {
        self.renderer
            .render_event_template(template, &self.event.data, is_secret)
    }
}
