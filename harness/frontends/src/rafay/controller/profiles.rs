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

use super::catalog::{Catalog, ResolvedAddon};
use crate::rafay::{Addon, Chart, Content, Version, assignment_key, slug};

/// A profile, and the content that a cluster gets from it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Assignment {
    pub profile: Name,
    pub content: Name,
}

/// The thing that a profile manages. Two add-ons with the same target share a profile.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    Release(ReleaseKey),
    /// The objects of the add-on with this name.
    Objects(Name),
}

#[derive(Default)]
pub(super) struct Profiles {
    /// The name of each target's profile, by project.
    names: BTreeMap<Name, BTreeMap<Target, Name>>,
    /// The add-on that was last written for each project, profile and content. It is `None` for a refusal.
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
    /// Writes the objects that deploy an add-on as `target`, unless they are written already.
    pub fn deploy(
        &mut self,
        catalog: &Catalog,
        project: &Name,
        resolved: &ResolvedAddon,
        target: &Target,
    ) -> Result<Assignment, Diagnostic> {
        let profile = self.profile_name(project, &resolved.addon.id.name, target);
        let assignment = Assignment {
            profile,
            content: resolved.addon.id.object_name().into(),
        };
        if self.record_if_changed(project, &assignment, Some(&resolved.addon)) {
            let objects = match (&resolved.addon.content, target) {
                (Content::Chart(chart), Target::Release(release)) => chart_objects(
                    &assignment,
                    chart,
                    catalog.endpoint(&chart.repository),
                    release,
                ),
                (Content::Objects(objects), _) => raw_objects(&assignment, objects),
                _ => Vec::new(),
            };
            self.write(project, objects, &resolved.origin)?;
        }
        Ok(assignment)
    }

    /// Writes a profile that deploys nothing and fails with `reason`, unless it is written already. `refused`
    /// is the add-on or the blueprint that it stands for.
    pub fn refuse(
        &mut self,
        project: &Name,
        refused: &Version,
        origin: &Origin,
        reason: &str,
    ) -> Result<Assignment, Diagnostic> {
        let name = format!("{}.refused", refused.object_name());
        let assignment = Assignment {
            profile: name.as_str().into(),
            content: reason.into(),
        };
        if self.record_if_changed(project, &assignment, None) {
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

    /// The name of the target's profile. It is that of the add-on, with a number if another target has it already.
    fn profile_name(&mut self, project: &Name, addon: &str, target: &Target) -> Name {
        let names = self.names.entry(project.clone()).or_default();
        let base_name = slug(addon);
        let earlier = names
            .values()
            .filter(|name| name.split("--").next() == Some(&base_name))
            .count();
        let name = if earlier == 0 {
            base_name
        } else {
            format!("{base_name}--{}", earlier + 1)
        };
        names
            .entry(target.clone())
            .or_insert_with(|| name.into())
            .clone()
    }

    /// Records what the assignment deploys, and returns whether that differs from what was last written for it.
    fn record_if_changed(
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
    spec["clusterSelector"] = json!({"matchLabels": {assignment_key(name): "true"}});
    let api_version = format!("{}/v1beta1", kinds::CONFIG_GROUP);
    json!({"apiVersion": api_version, "kind": "Profile", "metadata": {"name": name}, "spec": spec})
}

/// The entry of `templateResourceRefs` for the object that the cluster's annotation names.
fn template_resource_ref(kind: &str, profile: &str) -> Value {
    let name = format!(
        "{{{{ index .Cluster.metadata.annotations \"{}\" }}}}",
        assignment_key(profile)
    );
    json!({"identifier": kind, "resource": {"apiVersion": "v1", "kind": kind, "name": name}})
}

/// A template that reads one key of the ConfigMap which the cluster's annotation names.
fn config_map_field(key: &str) -> String {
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
        "repositoryURL": config_map_field("repository"),
        "repositoryName": assignment.profile,
        "chartName": config_map_field("chart"),
        "chartVersion": config_map_field("version"),
        "releaseName": release.name(),
        "releaseNamespace": release.namespace(),
        "values": config_map_field("values"),
        "options": options,
    });
    let spec = json!({"templateResourceRefs": [template_resource_ref("ConfigMap", &assignment.profile)], "helmCharts": [entry]});
    vec![
        config_map(&assignment.content, data),
        profile(&assignment.profile, spec),
    ]
}

/// Secrets travel in a Secret of their own, so that they are masked and the other objects are not.
fn raw_objects(assignment: &Assignment, objects: &[Value]) -> Vec<Value> {
    let mut secret_documents = String::new();
    let mut other_documents = String::new();
    for object in objects {
        let document = format!("---\n{}\n", fleet_twin_yaml::write(object));
        if object["kind"] == "Secret" {
            secret_documents += &document;
        } else {
            other_documents += &document;
        }
    }
    let name = &assignment.profile;
    let content = &assignment.content;
    let secrets = "{{ (getResource \"Secret\").data.objects | b64dec }}";
    let mut template = config_map(
        name,
        json!({"objects": config_map_field("objects"), "secrets": secrets}),
    );
    template["metadata"]["annotations"] = json!({TEMPLATE: "ok"});
    let spec = json!({
        "templateResourceRefs": [template_resource_ref("ConfigMap", name), template_resource_ref("Secret", name)],
        "policyRefs": [{"kind": "ConfigMap", "name": name}],
    });
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": content},
        "stringData": {"objects": secret_documents},
    });
    vec![
        config_map(content, json!({"objects": other_documents})),
        secret,
        template,
        profile(name, spec),
    ]
}
