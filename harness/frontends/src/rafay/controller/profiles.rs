//! The Sveltos objects that stand for add-ons.
//!
//! An add-on is one Profile in its project's namespace, whatever its version. A label puts a cluster under
//! the profile, and an annotation of the same key names the ConfigMap with the version to deploy. A new
//! version is therefore an upgrade in place, and going back is one too. The annotation outlasts the label,
//! because a teardown renders the profile once more.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::api::keys::TEMPLATE;
use fleet_twin_model::api::{Hidden, Manifest, ReleaseKey, kinds};
use fleet_twin_model::{Diagnostic, Name};
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use super::catalog::{Catalog, Part};
use crate::rafay::{Addon, Chart, Content, Version, mark, slug};

/// A profile, and the content that a cluster gets from it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Assignment {
    pub profile: Name,
    pub content: Name,
}

/// What a profile manages. Two add-ons with one target share a profile.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    Release(ReleaseKey),
    /// The objects of the add-on with this name.
    Objects(Name),
}

#[derive(Default)]
pub(super) struct Profiles {
    /// By project.
    names: BTreeMap<Name, BTreeMap<Target, Name>>,
    /// What was last written for each project, profile and content.
    written: BTreeMap<[Name; 3], Option<Arc<Addon>>>,
    /// Objects that the management cluster has yet to get.
    pub unapplied: Vec<Arc<Manifest>>,
}

impl Target {
    pub fn of(addon: &Addon) -> Self {
        match addon.content {
            Content::Chart(_) => Self::Release(ReleaseKey::new(&addon.namespace, &addon.id.name)),
            Content::Objects(_) | Content::Unknown(_) => Self::Objects(addon.id.name.clone()),
        }
    }
}

impl Profiles {
    /// Makes sure of the objects that deploy `part` as `target`.
    pub fn deploy(
        &mut self,
        catalog: &Catalog,
        project: &Name,
        part: &Part,
        target: &Target,
    ) -> Result<Assignment, Diagnostic> {
        let profile = self.name(project, &part.addon.id.name, target);
        let assignment = Assignment {
            profile,
            content: part.addon.id.object_name().into(),
        };
        if self.is_new(project, &assignment, Some(&part.addon)) {
            let objects = match (&part.addon.content, target) {
                (Content::Chart(chart), Target::Release(release)) => chart_objects(
                    &assignment,
                    chart,
                    catalog.endpoint(&chart.repository),
                    release,
                ),
                (Content::Objects(objects), _) => raw_objects(&assignment, objects),
                _ => Vec::new(),
            };
            self.write(project, objects, &part.origin)?;
        }
        Ok(assignment)
    }

    /// Makes sure of a profile that deploys nothing, and fails with `reason`.
    pub fn refuse(
        &mut self,
        project: &Name,
        (what, origin): (&Version, &Origin),
        reason: &str,
    ) -> Result<Assignment, Diagnostic> {
        let name = format!("{}.refused", what.object_name());
        let assignment = Assignment {
            profile: name.as_str().into(),
            content: reason.into(),
        };
        if self.is_new(project, &assignment, None) {
            let script = format!(
                "function evaluate() return {{healthy = false, message = {}}} end",
                json!(reason)
            );
            let spec = json!({
                "preDeployChecks": [{"name": "blueprint", "featureID": "Resources", "script": script}],
                "policyRefs": [{"kind": "ConfigMap", "name": name}],
            });
            self.write(
                project,
                vec![config_map(&name, json!({})), profile(&name, spec)],
                origin,
            )?;
        }
        Ok(assignment)
    }

    fn name(&mut self, project: &Name, addon: &str, target: &Target) -> Name {
        let names = self.names.entry(project.clone()).or_default();
        let own = slug(addon);
        let earlier = names
            .values()
            .filter(|name| name.split("--").next() == Some(&own))
            .count();
        let name = if earlier == 0 {
            own
        } else {
            format!("{own}--{}", earlier + 1)
        };
        names
            .entry(target.clone())
            .or_insert_with(|| name.into())
            .clone()
    }

    fn is_new(
        &mut self,
        project: &Name,
        assignment: &Assignment,
        addon: Option<&Arc<Addon>>,
    ) -> bool {
        let key = [
            project.clone(),
            assignment.profile.clone(),
            assignment.content.clone(),
        ];
        self.written
            .insert(key, addon.cloned())
            .is_none_or(|before| before.as_ref() != addon)
    }

    fn write(
        &mut self,
        project: &str,
        objects: Vec<Value>,
        origin: &Origin,
    ) -> Result<(), Diagnostic> {
        for mut object in objects {
            object["metadata"]["namespace"] = project.into();
            self.unapplied
                .push(Manifest::new(object, origin.clone(), Hidden::default())?);
        }
        Ok(())
    }
}

fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

fn profile(name: &str, mut spec: Value) -> Value {
    spec["clusterSelector"] = json!({"matchLabels": {mark(name): "true"}});
    let api_version = format!("{}/v1beta1", kinds::CONFIG_GROUP);
    json!({"apiVersion": api_version, "kind": "Profile", "metadata": {"name": name}, "spec": spec})
}

/// The entry of `templateResourceRefs` for the object that the cluster's annotation names.
fn chosen(kind: &str, profile: &str) -> Value {
    let name = format!(
        "{{{{ index .Cluster.metadata.annotations \"{}\" }}}}",
        mark(profile)
    );
    json!({"identifier": kind, "resource": {"apiVersion": "v1", "kind": kind, "name": name}})
}

/// A template for one key of the chosen ConfigMap.
fn field(key: &str) -> String {
    format!("{{{{ (getResource \"ConfigMap\").data.{key} }}}}")
}

fn chart_objects(
    assignment: &Assignment,
    chart: &Chart,
    url: &str,
    release: &ReleaseKey,
) -> Vec<Value> {
    // Sveltos renders inline values twice, and an add-on's values are no template.
    let values = fleet_twin_yaml::write(&chart.values).replace("{{", "{{ \"{{\" }}");
    let data =
        json!({"repository": url, "chart": chart.name, "version": chart.version, "values": values});
    let mut options = json!({"wait": true, "upgradeOptions": {"resetValues": true}});
    json_patch::merge(&mut options, &chart.options);
    let entry = json!({
        "repositoryURL": field("repository"),
        "repositoryName": assignment.profile,
        "chartName": field("chart"),
        "chartVersion": field("version"),
        "releaseName": release.name(),
        "releaseNamespace": release.namespace(),
        "values": field("values"),
        "options": options,
    });
    let spec = json!({"templateResourceRefs": [chosen("ConfigMap", &assignment.profile)], "helmCharts": [entry]});
    vec![
        config_map(&assignment.content, data),
        profile(&assignment.profile, spec),
    ]
}

/// Secrets travel in a Secret of their own, so that they are masked and the other objects are not.
fn raw_objects(
    Assignment {
        profile: name,
        content,
    }: &Assignment,
    objects: &[Value],
) -> Vec<Value> {
    let text = |secret: bool| {
        let wanted = objects
            .iter()
            .filter(|object| (object["kind"] == "Secret") == secret);
        wanted
            .map(|object| format!("---\n{}\n", fleet_twin_yaml::write(object)))
            .collect::<String>()
    };
    let secrets = "{{ (getResource \"Secret\").data.objects | b64dec }}";
    let mut template = config_map(
        name,
        json!({"objects": field("objects"), "secrets": secrets}),
    );
    template["metadata"]["annotations"] = json!({TEMPLATE: "ok"});
    let spec = json!({
        "templateResourceRefs": [chosen("ConfigMap", name), chosen("Secret", name)],
        "policyRefs": [{"kind": "ConfigMap", "name": name}],
    });
    vec![
        config_map(content, json!({"objects": text(false)})),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": content}, "stringData": {"objects": text(true)}}),
        template,
        profile(name, spec),
    ]
}
