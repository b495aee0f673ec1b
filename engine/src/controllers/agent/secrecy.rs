//! What Secrets put into the objects that a source looks at. A listing does not say.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::api::{
    Findings, Hidden, LiveObject, Matched, ObjectKey, Reference, Source, kinds,
};
use fleet_twin_model::event::ClusterId;
use serde_json::Value;

use crate::controllers::Controllers;
use crate::controllers::listing::Listings;

fn is_workload_or_pod(kind: &str) -> bool {
    kind == "Pod" || kinds::is_workload(kind)
}

#[derive(Default)]
pub(super) struct Secrecy(BTreeMap<ClusterId, BTreeMap<Arc<ObjectKey>, Hidden>>);

impl Secrecy {
    pub fn observe(&mut self, cluster: ClusterId, object: &LiveObject) {
        if !object.manifest.hidden().is_empty() {
            self.0.entry(cluster).or_default().insert(
                object.manifest.key().clone(),
                object.manifest.hidden().in_every_field(),
            );
        }
    }

    /// What to hide in the findings of a source, or without any in its error.
    pub fn of(
        &self,
        cluster: ClusterId,
        source: &Source,
        listings: &Listings,
        findings: Option<&Findings>,
    ) -> Hidden {
        let hidden = self.of_inputs(cluster, source, listings, findings);
        // A script can encode or split the data that it puts into a message, and then no search would find it.
        let reads_data = source
            .selectors
            .iter()
            .any(|selector| !is_workload_or_pod(&selector.kind));
        match findings {
            Some(Findings::Health(entries)) if reads_data && !hidden.is_empty() => {
                let messages: Value = entries.iter().map(|entry| &*entry.message).collect();
                hidden.union(&Hidden::scalars(&messages, ""))
            }
            _ => hidden,
        }
    }

    fn of_inputs(
        &self,
        cluster: ClusterId,
        source: &Source,
        listings: &Listings,
        findings: Option<&Findings>,
    ) -> Hidden {
        match findings {
            Some(Findings::Match(_)) => Hidden::default(),
            Some(Findings::Events(_)) if !source.collects => Hidden::default(),
            Some(found) if source.aggregate.text.is_empty() => self.of_objects(
                cluster,
                found.objects().filter_map(|object| object.content.as_ref()),
            ),
            // A script can carry anything that it sees into its result.
            _ => {
                let seen = source
                    .selectors
                    .iter()
                    .flat_map(|selector| listings.of(selector).admitted(selector));
                self.of_objects(cluster, seen)
            }
        }
    }

    fn of_objects<'a>(
        &self,
        cluster: ClusterId,
        objects: impl Iterator<Item = &'a Value>,
    ) -> Hidden {
        let (mut hidden, mut data) = (Hidden::default(), Vec::new());
        for object in objects {
            let Reference {
                kind,
                namespace,
                name,
                ..
            } = Matched::reference_to(object);
            let is_behind = |key: &ObjectKey| {
                let makes_it =
                    kind == "Pod" && kinds::is_workload(&key.kind) && name.starts_with(&*key.name);
                key.namespace == namespace && (makes_it || (key.kind == kind && key.name == name))
            };
            let fed = self
                .0
                .get(&cluster)
                .into_iter()
                .flatten()
                .filter(|(key, _)| is_behind(key));
            hidden = fed.fold(hidden, |all, (_, own)| all.union(own));
            for stored in object["data"]
                .as_object()
                .filter(|_| kind == "Secret")
                .into_iter()
                .flat_map(|it| it.values())
            {
                let bytes = BASE64_STANDARD
                    .decode(stored.as_str().unwrap_or_default())
                    .unwrap_or_default();
                data.extend([stored.clone(), String::from_utf8_lossy(&bytes).into()]);
            }
        }
        hidden.union(&Hidden::scalars(&data.into(), ""))
    }
}

impl Controllers {
    /// What Secrets put into these objects, which were listed in the cluster.
    pub(crate) fn hidden_in_listed<'a>(
        &self,
        cluster: ClusterId,
        objects: impl IntoIterator<Item = &'a Value>,
    ) -> Hidden {
        self.agents.secrecy.of_objects(cluster, objects.into_iter())
    }
}
