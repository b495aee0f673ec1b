//! Lists the objects in a cluster that resource selectors may select.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use fleet_twin_model::Name;
use fleet_twin_model::api::{ObjectKey, ResourceSelector, Script, kinds};
use fleet_twin_model::event::{ClusterId, Unknown, UnknownKind};
use fleet_twin_model::job::{JobError, ListingGap, Operation, Reply};
use serde_json::Value;

use super::Task;
use crate::server_fields;

/// The objects of one kind and namespace.
#[derive(Clone)]
pub(super) struct Listing {
    pub objects: Vec<Value>,
    /// The ways in which the listing falls short of a real cluster's.
    pub gaps: Vec<(ListingGap, Unknown)>,
}

/// The listings for several selectors, by group, kind and namespace.
#[derive(Clone, Default)]
pub(super) struct Listings(BTreeMap<(Name, Name, Name), Listing>);

fn listing_key(selector: &ResourceSelector) -> (Name, Name, Name) {
    let request = selector.request();
    (request.group, request.kind, request.namespace)
}

impl Listing {
    pub fn gap(&self, wanted: ListingGap) -> Option<&Unknown> {
        self.gaps
            .iter()
            .find(|(gap, _)| *gap == wanted)
            .map(|(_, unknown)| unknown)
    }

    /// The objects whose names and labels match the selector.
    pub fn admitted<'a>(
        &'a self,
        selector: &'a ResourceSelector,
    ) -> impl Iterator<Item = &'a Value> + Clone {
        self.objects.iter().filter(|object| selector.admits(object))
    }

    /// Why `reader`, which runs `script` over what `selector` selects, might see something else under Sveltos.
    pub fn unsimulated_input(
        &self,
        reader: &str,
        selector: &ResourceSelector,
        script: &Script,
    ) -> Option<Unknown> {
        let kind = &selector.kind;
        let objects = self.admitted(selector);
        let is_built_in = kinds::is_built_in(&selector.group, kind) == Some(true);
        let mut versions = objects
            .clone()
            .filter_map(|object| object["apiVersion"].as_str()?.rsplit('/').next());
        if is_built_in
            && !selector.version.is_empty()
            && let Some(version) = versions.find(|version| *version != &*selector.version)
        {
            let cause = format!(
                "{reader} reads {kind} objects as {}, which a cluster may not serve",
                selector.version
            );
            return Some(Unknown::new(
                UnknownKind::Unsupported,
                cause,
                format!("write `version: {version}`"),
            ));
        }
        let mut code = selector
            .code()
            .chain([&script.text])
            .filter(|code| !code.is_empty());
        code.find_map(|code| {
            objects
                .clone()
                .find_map(|object| server_fields::unsimulated_input(reader, kind, code, object))
        })
    }
}

impl Listings {
    pub fn of(&self, selector: &ResourceSelector) -> &Listing {
        &self.0[&listing_key(selector)]
    }

    /// The listings as they will be once the crashing pods have restarted many times, if any pod crashes.
    pub fn after_many_restarts(&self) -> Option<Self> {
        let mut later = self.clone();
        let mut has_crashing_pod = false;
        for object in later
            .0
            .values_mut()
            .flat_map(|listing| &mut listing.objects)
        {
            has_crashing_pod |= server_fields::simulate_many_restarts(object);
        }
        has_crashing_pod.then_some(later)
    }
}

impl<C> Task<C> {
    /// Fails if the cluster does not answer.
    pub async fn ping(&self, cluster: ClusterId) -> Result<(), JobError> {
        let key = Arc::new(ObjectKey::new("", "Namespace", "", "kube-system"));
        self.call(cluster, Operation::Get(key)).await.map(drop)
    }

    pub async fn list(
        &self,
        cluster: ClusterId,
        selector: &ResourceSelector,
    ) -> Result<Listing, JobError> {
        let reply = self
            .call(cluster, Operation::List(selector.request()))
            .await?;
        let (objects, gaps) = match reply {
            Reply::Listed(objects) => (objects, Vec::new()),
            Reply::Partial(objects, gaps) => (objects, gaps),
            other => unreachable!("a backend answers this operation with a listing, not {other:?}"),
        };
        let mut objects = objects.unwrap_or_default();
        for object in &mut objects {
            server_fields::add_defaults(object);
        }
        Ok(Listing { objects, gaps })
    }

    /// Selectors of one kind and namespace share a call. With no selector, the cluster must still answer.
    pub async fn list_all(
        &self,
        cluster: ClusterId,
        selectors: impl Iterator<Item = &ResourceSelector>,
    ) -> Result<Listings, JobError> {
        let mut listings = Listings::default();
        for selector in selectors {
            if let Entry::Vacant(slot) = listings.0.entry(listing_key(selector)) {
                slot.insert(self.list(cluster, selector).await?);
            }
        }
        if listings.0.is_empty() {
            self.ping(cluster).await?;
        }
        Ok(listings)
    }
}
