//! A trigger rendered for one occasion: its generators' copies, the copies of its content, and the profile.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_yaml::Origin;
use serde_json::{Map, Value, json};

use super::generate::Names;
use super::generated::{identity, label};
use crate::api::{EventTrigger, Generator, Hidden, Labels, Manifest, ObjectKey, kinds, without_empty};
use crate::failure::Failure;
use crate::job::SourceText;
use crate::render::{SECRET_TYPE, Scope};
use crate::{Digest, Name};

const NAMESPACE: &str = "projectsveltos";
const INSTANTIATE: &str = "projectsveltos.io/instantiate";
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
pub(super) struct Occasion {
    pub labels: Labels,
    /// What templates see beside `.Cluster`.
    pub data: [(&'static str, Value); 3],
    pub is_cloud_event: bool,
}

pub(super) struct Instance<'a> {
    scope: Scope<'a>,
    trigger: &'a EventTrigger,
    occasion: &'a Occasion,
    names: &'a Names,
    /// What Secrets may have put into the collected resources.
    of_resources: &'a Hidden,
    copies: Vec<Arc<Manifest>>,
}

/// What becomes of a reference to a ConfigMap or Secret that is not there.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Missing {
    Fails,
    IsLeftOut,
    IsPassedOn,
}

impl<'a> Instance<'a> {
    pub fn new(
        scope: Scope<'a>,
        trigger: &'a EventTrigger,
        occasion: &'a Occasion,
        names: &'a Names,
        of_resources: &'a Hidden,
    ) -> Self {
        Self { scope, trigger, occasion, names, of_resources, copies: Vec::new() }
    }

    /// The stored objects that were looked for.
    pub fn into_reads(self) -> BTreeSet<ObjectKey> {
        self.scope.into_reads()
    }

    /// In the order in which they are written. None for a CloudEvent that says to delete them.
    pub fn objects(&mut self, source_cluster: Value) -> Result<Option<Vec<Arc<Manifest>>>, Failure> {
        let (spec, origin) = (&self.trigger.spec, self.trigger.manifest.origin().key("spec"));
        if self.occasion.is_cloud_event {
            match self.render(&spec.cloud_event_action, origin.key("cloudEventAction"))?.as_str() {
                "Delete" => return Ok(None),
                "" | "Create" => {}
                _ => return Err(Failure::retriable("cloudEventAction must render as Create or Delete")),
            }
        }
        let generators = [
            ("Secret", "secretGenerator", &spec.secret_generator),
            ("ConfigMap", "configMapGenerator", &spec.config_map_generator),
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
        let charts = crate::api::items(&profile["helmCharts"])
            .zip(crate::api::items(&self.trigger.profile["helmCharts"]));
        let fed =
            charts.filter(|(_, template)| self.is_secret(template["values"].as_str().unwrap_or_default()));
        let hidden = Hidden::scalars(&fed.map(|(chart, _)| chart["values"].clone()).collect(), "");
        let hidden = hidden.union(self.of_resources).union(self.trigger.manifest.hidden());
        let body = json!({
            "apiVersion": format!("{}/v1beta1", kinds::CONFIG_GROUP),
            "kind": "ClusterProfile",
            "metadata": {"name": name, "labels": self.occasion.labels},
            "spec": profile,
        });
        let profile = Manifest::new(body, self.trigger.manifest.origin().clone(), hidden)
            .map_err(Failure::retriable)?;
        Ok(Some(std::mem::take(&mut self.copies).into_iter().chain([profile]).collect()))
    }

    fn destination(&mut self, source_cluster: Value, origin: &Origin) -> Result<Value, Failure> {
        let spec = &self.trigger.spec;
        if !spec.destination_cluster_selector.is_empty() {
            return Ok(json!({"clusterSelector": without_empty(json!(spec.destination_cluster_selector))}));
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
            self.render_fields(&mut entry["resource"], &["namespace", "name"], &origin.key("resource"))?;
        }
        for (chart, origin) in entries(&mut spec, "helmCharts", origin) {
            self.render_fields(chart, &CHART_FIELDS, &origin)?;
            self.resolve_values_from(chart, &origin)?;
        }
        for (entry, origin) in entries(&mut spec, "kustomizationRefs", origin) {
            self.render_fields(
                entry,
                &["namespace", "name", "path", "targetNamespace", "components", "values"],
                &origin,
            )?;
            self.resolve_values_from(entry, &origin)?;
        }
        for (entry, origin) in entries(&mut spec, "policyRefs", origin) {
            self.render_fields(entry, &["path"], &origin)?;
            let missing = if entry["optional"] == true { Missing::IsLeftOut } else { Missing::Fails };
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

    /// Renders a reference, and points it at a rendered copy if the object asks for that.
    fn resolve(&mut self, entry: &mut Value, origin: &Origin, missing: Missing) -> Result<(), Failure> {
        self.render_fields(entry, &["namespace", "name"], origin)?;
        let text = |field: &str| entry[field].as_str().unwrap_or_default();
        if !matches!(text("kind"), "ConfigMap" | "Secret") {
            return Ok(());
        }
        let key = self.key_of(text("kind"), text("namespace"), text("name"));
        let target = match self.content(&key, missing == Missing::Fails)? {
            Some(original) if original.annotation(INSTANTIATE).is_some() => {
                self.copy(&original, self.occasion.labels.clone(), None)?
            }
            None if missing == Missing::IsLeftOut => {
                *entry = Value::Null;
                return Ok(());
            }
            _ => key,
        };
        json_patch::merge(entry, &json!({"namespace": target.namespace, "name": target.name}));
        Ok(())
    }

    /// Sveltos fails on a missing source even if the generator says `optional`.
    fn run_generator(&mut self, kind: &str, generator: &Generator, origin: &Origin) -> Result<(), Failure> {
        let namespace = self.render(&generator.namespace, origin.key("namespace"))?;
        let name = self.render(&generator.name, origin.key("name"))?;
        let quirk = if generator.optional { "Sveltos ignores `optional` on a generator: " } else { "" };
        let key = self.key_of(kind, &namespace, &name);
        let Some(original) = self.content(&key, true).map_err(|failure| failure.prefixed(quirk))? else {
            return Ok(());
        };
        let name = self.render(&generator.name_format, origin.key("nameFormat"))?;
        let mut labels = self.occasion.labels.clone();
        labels.retain(|name, _| ![label("resourcename"), label("resourcenamespace")].contains(name));
        labels.insert(label("fromgenerator"), "ok".into());
        self.copy(&original, labels, Some(name.into())).map(drop)
    }

    fn key_of(&self, kind: &str, namespace: &str, name: &str) -> ObjectKey {
        ObjectKey::new(
            "",
            kind,
            if namespace.is_empty() { &self.scope.cluster_key().namespace } else { namespace },
            name,
        )
    }

    /// A ConfigMap or Secret: one that a generator has just made, or a stored one.
    fn content(&mut self, key: &ObjectKey, required: bool) -> Result<Option<Arc<Manifest>>, Failure> {
        if let Some(copy) = self.copies.iter().find(|copy| **copy.key() == *key) {
            return Ok(Some(copy.clone()));
        }
        match self.scope.data_object(key.clone(), true)? {
            None if required => Err(Failure::retriable(format!("referenced {key} does not exist"))),
            found => Ok(found),
        }
    }

    fn copy(
        &mut self,
        original: &Manifest,
        mut labels: Labels,
        name: Option<Name>,
    ) -> Result<ObjectKey, Failure> {
        let from = original.key();
        labels
            .extend([(label("refnamespace"), from.namespace.clone()), (label("refname"), from.name.clone())]);
        let (mut data, mut hidden) = (Map::new(), Hidden::default());
        let keys = original.body()["data"].as_object().into_iter().flat_map(Map::keys);
        for (key, template) in keys.zip(self.scope.data(original)?.iter()) {
            let is_secret =
                from.is_secret() || !original.hidden().is_empty() || self.is_secret(template.source.text());
            let text = self.expand(template.clone(), is_secret)?;
            if is_secret && !from.is_secret() {
                hidden = hidden.union(&Hidden::scalars(&text.as_str().into(), ""));
            }
            data.insert(
                key.clone(),
                if from.is_secret() { BASE64_STANDARD.encode(text) } else { text }.into(),
            );
        }
        let name = name.unwrap_or_else(|| self.name_for(&from.kind, &labels));
        let mut body = json!({"apiVersion": "v1", "kind": from.kind, "data": data});
        let annotations = &original.body()["metadata"]["annotations"];
        let metadata =
            json!({"name": name, "namespace": NAMESPACE, "labels": labels, "annotations": annotations});
        json_patch::merge(
            &mut body,
            &json!({"metadata": metadata, "type": from.is_secret().then_some(SECRET_TYPE)}),
        );
        let copy = Manifest::new(body, original.origin().clone(), hidden).map_err(Failure::retriable)?;
        self.copies.push(copy.clone());
        Ok(ObjectKey::clone(copy.key()))
    }

    /// Sveltos draws the name at random. Here it follows from the labels, and so is the same on every seed.
    fn name_for(&self, kind: &str, labels: &Labels) -> Name {
        let known = self.names.get(&(kind.into(), identity(labels))).cloned();
        known.unwrap_or_else(|| {
            format!("sveltos-{}", crate::controllers::random_text(Digest::of(&(kind, labels)), 20)).into()
        })
    }

    fn render_fields(&mut self, parent: &mut Value, fields: &[&str], origin: &Origin) -> Result<(), Failure> {
        fields.iter().try_for_each(|field| {
            parent.get_mut(field).map_or(Ok(()), |value| self.render_texts(value, origin.key(field)))
        })
    }

    fn render_texts(&mut self, value: &mut Value, origin: Origin) -> Result<(), Failure> {
        match value {
            Value::String(text) => self.render(text, origin).map(|rendered| *text = rendered),
            Value::Array(items) => items
                .iter_mut()
                .enumerate()
                .try_for_each(|(index, item)| self.render_texts(item, origin.index(index))),
            Value::Object(entries) => {
                entries.iter_mut().try_for_each(|(key, entry)| self.render_texts(entry, origin.key(key)))
            }
            _ => Ok(()),
        }
    }

    fn render(&mut self, template: &str, origin: Origin) -> Result<String, Failure> {
        if !template.contains("{{") {
            return Ok(template.into());
        }
        self.expand(SourceText::inside(origin, template), self.is_secret(template))
    }

    /// Whether the template may put Secret data from the collected resources into its output.
    fn is_secret(&self, template: &str) -> bool {
        !self.of_resources.is_empty()
            && template.contains("{{")
            && template.replace("MatchingResource", "").contains("Resource")
    }

    fn expand(&mut self, template: SourceText, is_secret: bool) -> Result<String, Failure> {
        self.scope.expand_event(template, &self.occasion.data, is_secret)
    }
}

/// The entries of a list in `parent`, each with where it stands.
fn entries<'v>(
    parent: &'v mut Value,
    field: &str,
    origin: &Origin,
) -> impl Iterator<Item = (&'v mut Value, Origin)> + use<'v> {
    let (list, origin) = (parent.get_mut(field).and_then(Value::as_array_mut), origin.key(field));
    list.into_iter().flatten().enumerate().map(move |(index, entry)| (entry, origin.index(index)))
}
