//! Tracks the Secret data in the objects that sources look at, because a listing does not mark it.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::api::{
    Hidden, LiveObject, ObjectKey, Reference, ReportContent, ReportedObject, Source, kinds,
};
use fleet_twin_model::event::ClusterId;
use serde_json::Value;

use crate::controllers::listing::Listings;

fn is_workload_or_pod(kind: &str) -> bool {
    kind == "Pod" || kinds::is_workload(kind)
}

/// For each cluster, the Secret data in each object that has ever held some.
#[derive(Default)]
pub(super) struct SecretData(BTreeMap<ClusterId, BTreeMap<Arc<ObjectKey>, Hidden>>);

impl SecretData {
    pub fn observe(&mut self, cluster: ClusterId, object: &LiveObject) {
        if !object.manifest.hidden().is_empty() {
            self.0.entry(cluster).or_default().insert(
                object.manifest.key().clone(),
                object.manifest.hidden().in_every_field(),
            );
        }
    }

    /// The data to hide in the findings of a source or, if it has failed, in its error.
    pub fn in_result(
        &self,
        cluster: ClusterId,
        source: &Source,
        listings: &Listings,
        findings: Option<&ReportContent>,
    ) -> Hidden {
        let hidden = self.in_inputs(cluster, source, listings, findings);
        // A script can encode or split the data that it puts into a message, and then no search would find it.
        let reads_data = source
            .selectors
            .iter()
            .any(|selector| !is_workload_or_pod(&selector.kind));
        match findings {
            Some(ReportContent::Health(entries)) if reads_data && !hidden.is_empty() => {
                let messages: Value = entries.iter().map(|entry| &*entry.message).collect();
                hidden.union(&Hidden::scalars(&messages, ""))
            }
            _ => hidden,
        }
    }

    fn in_inputs(
        &self,
        cluster: ClusterId,
        source: &Source,
        listings: &Listings,
        findings: Option<&ReportContent>,
    ) -> Hidden {
        match findings {
            Some(ReportContent::Match(_)) => Hidden::default(),
            Some(ReportContent::Events(_)) if !source.collects => Hidden::default(),
            Some(found) if source.aggregate.text.is_empty() => self.in_objects(
                cluster,
                found.objects().filter_map(|object| object.content.as_ref()),
            ),
            // A script can carry anything that it sees into its result.
            _ => {
                let seen = source
                    .selectors
                    .iter()
                    .flat_map(|selector| listings.of(selector).admitted(selector));
                self.in_objects(cluster, seen)
            }
        }
    }

    pub fn in_objects<'a>(
        &self,
        cluster: ClusterId,
        objects: impl Iterator<Item = &'a Value>,
    ) -> Hidden {
        let mut hidden = Hidden::default();
        let mut secret_values = Vec::new();
        for object in objects {
            let reference = ReportedObject::reference_to(object);
            for (key, data) in self.0.get(&cluster).into_iter().flatten() {
                if is_or_owns(key, &reference) {
                    hidden = hidden.union(data);
                }
            }
            if reference.kind == "Secret"
                && let Some(data) = object["data"].as_object()
            {
                for encoded in data.values() {
                    let decoded = BASE64_STANDARD
                        .decode(encoded.as_str().unwrap_or_default())
                        .unwrap_or_default();
                    secret_values.push(encoded.clone());
                    secret_values.push(String::from_utf8_lossy(&decoded).into());
                }
            }
        }
        hidden.union(&Hidden::scalars(&secret_values.into(), ""))
    }
}

/// Whether `key` names the listed object itself or, for a pod, a workload that may have made it.
fn is_or_owns(key: &ObjectKey, listed: &Reference) -> bool {
    let is_same = key.kind == listed.kind && key.name == listed.name;
    let owns_pod = listed.kind == "Pod"
        && kinds::is_workload(&key.kind)
        && listed.name.starts_with(&*key.name);
    key.namespace == listed.namespace && (is_same || owns_pod)
}
