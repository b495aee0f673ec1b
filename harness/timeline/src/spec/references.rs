//! The objects that a profile's spec refers to, as it writes them.

use fleet_twin_model::api::keys::TEMPLATE;
use fleet_twin_model::api::{Declared, Manifest, ObjectKey, items};
use fleet_twin_model::status_message::Mention;
use fleet_twin_yaml::Origin;
use serde_json::Value;

/// An entry that names an object of the management cluster, or a URL.
pub struct Reference<'a> {
    profile: &'a Declared,
    /// The field of the spec that it is in.
    pub list: &'static str,
    pub origin: Origin,
    entry: &'a Value,
}

pub fn references(profile: &Declared) -> Vec<Reference<'_>> {
    let mut found = Vec::new();
    for list in [
        "helmCharts",
        "policyRefs",
        "kustomizationRefs",
        "patchesFrom",
        "templateResourceRefs",
    ] {
        for (index, entry) in items(profile.field(list)).enumerate() {
            let origin = profile.at(list).index(index);
            let own = match list {
                "helmCharts" => None,
                "templateResourceRefs" => Some((&entry["resource"], origin.key("resource"))),
                _ => Some((entry, origin.clone())),
            };
            let values = items(&entry["valuesFrom"]).enumerate();
            let values =
                values.map(|(index, entry)| (entry, origin.key("valuesFrom").index(index)));
            let entries = own.into_iter().chain(values);
            found.extend(entries.map(|(entry, origin)| Reference {
                profile,
                list,
                origin,
                entry,
            }));
        }
    }
    found
}

impl Reference<'_> {
    fn text(&self, field: &str) -> &str {
        self.entry[field].as_str().unwrap_or_default()
    }

    /// `ConfigMap settings`, or the URL.
    pub fn title(&self) -> String {
        let url = self.entry["remoteURL"]["url"].as_str();
        url.map_or_else(
            || format!("{} {}", self.text("kind"), self.text("name")),
            str::to_owned,
        )
    }

    /// Whether a message of Sveltos's says that its object does not exist.
    pub fn is_missed_in(&self, message: &str) -> bool {
        Mention::AbsentKind(self.text("kind")).is_in(message)
            && (self.is_templated() || Mention::AbsentName(self.text("name")).is_in(message))
    }

    /// Whether a template picks the object.
    pub fn is_templated(&self) -> bool {
        self.text("name").contains("{{") || self.text("namespace").contains("{{")
    }

    /// Whether it is looked up in the namespace of each cluster.
    pub fn follows_the_cluster(&self) -> bool {
        self.text("namespace").is_empty()
    }

    /// Whether it names this object, for a cluster in the right namespace.
    pub fn may_name(&self, key: &ObjectKey) -> bool {
        let own = &self.profile.key().namespace;
        let is_confined =
            !own.is_empty() && matches!(self.list, "policyRefs" | "kustomizationRefs");
        let namespace = if is_confined {
            own
        } else {
            self.text("namespace")
        };
        key.name == self.text("name")
            && key.kind == self.text("kind")
            && (namespace.is_empty() || key.namespace == namespace)
    }
}

/// The texts of a ConfigMap's data, by key.
pub fn data(manifest: &Manifest) -> impl Iterator<Item = (&String, &str)> {
    let entries = manifest.body()["data"].as_object().into_iter().flatten();
    entries.filter_map(|(key, value)| Some((key, value.as_str()?)))
}

/// Whether Sveltos renders the object's data as templates.
pub fn is_template(manifest: &Manifest) -> bool {
    manifest.annotation(TEMPLATE).is_some()
}

/// Whether a template reads its cluster's labels.
pub fn reads_labels(template: &str) -> bool {
    template.contains(".Cluster.metadata.labels")
}
