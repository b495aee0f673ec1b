//! One evaluation of a ManagementClusterClassifier: the stored objects that it selects, and its script over them.
//!
//! Mirrors classifier's `controllers/mgmtcluster_classifier_utils.go`.

use std::collections::BTreeSet;

use fleet_twin_model::Name;
use fleet_twin_model::api::{
    ClusterType, MASK, ManagementClassifier, ObjectKey, Resource, ResourceSelector, Secrets, kinds,
};
use fleet_twin_model::event::UnknownKind;
use fleet_twin_script::{Input, Output};

use crate::controllers::State;
use crate::controllers::listing::Listing;
use crate::failure::Failure;
use crate::rbac::{allows, forbidden};

/// The role through which administrators widen the controller's rights.
const EXTRA_ROLE: &str = "classifier-controller-role-extra";
/// The kinds that its own role lets it list, as far as they are stored here.
const OWN_KINDS: [&str; 8] = [
    "Classifier",
    "Cluster",
    "ConfigMap",
    "CustomResourceDefinition",
    "DebuggingConfiguration",
    "Deployment",
    "Secret",
    "SveltosCluster",
];

pub(super) struct Found {
    pub clusters: BTreeSet<ObjectKey>,
    /// What is wrong with some entry of the script's result.
    pub complaint: Option<Name>,
    /// Whether no object that the input might lack could be selected.
    pub is_complete: bool,
}

impl State<'_> {
    pub(super) fn search(&mut self, classifier: &ManagementClassifier) -> Result<Found, Failure> {
        let (mut selected, mut is_complete) = (Vec::new(), true);
        for selector in &classifier.selectors {
            let listing = self.list_stored(classifier, selector)?;
            let is_one = !selector.name.is_empty() && listing.admitted(selector).next().is_some();
            is_complete &= is_one || ClusterType::of(&first_of(selector)).is_some();
            for object in listing.objects {
                match self
                    .scripts
                    .selects(self.runtime, selector, &object, Input::Argument)
                {
                    Ok(is_selected) => selected.extend(is_selected.then_some(object)),
                    Err(Failure::Unknown(unknown)) => return Err(Failure::Unknown(unknown)),
                    Err(failure) => self.runtime.note(format!(
                        "{} leaves out the objects on which its `evaluate` fails: {}",
                        classifier.key(),
                        failure.message()
                    )),
                }
            }
        }
        let has_secret = selected.iter().any(|object| object["kind"] == "Secret");
        let read = |output: Output| Ok((output.items(), output.volatile));
        let (entries, volatile) = self.scripts.run(
            self.runtime,
            &classifier.script,
            Input::ObjectsToList(&selected.into()),
            read,
        )?;
        if volatile {
            let cause = format!(
                "{} reads the clock or draws a random number",
                classifier.key()
            );
            return Err(Failure::unknown(
                UnknownKind::Unsupported,
                cause,
                "have it decide by the objects alone",
            ));
        }
        let mut found = Found {
            clusters: BTreeSet::new(),
            complaint: None,
            is_complete,
        };
        entries
            .iter()
            .for_each(|entry| found.add(entry, has_secret));
        Ok(found)
    }

    fn list_stored(
        &self,
        classifier: &ManagementClassifier,
        selector: &ResourceSelector,
    ) -> Result<Listing, Failure> {
        let (first, reader) = (first_of(selector), classifier.key().to_string());
        let extra = self.management.get(&ObjectKey::new(
            kinds::RBAC_GROUP,
            "ClusterRole",
            "",
            EXTRA_ROLE,
        ));
        if !OWN_KINDS.contains(&&*first.kind)
            && extra.is_some_and(|role| !allows(role.object.manifest.body(), "list", &first))
        {
            return Err(Failure::retriable(forbidden(
                ("projectsveltos", "classifier-manager"),
                "list",
                &first,
            )));
        }
        if is_written_by_controllers(selector, &classifier.script.text) {
            let cause = format!(
                "{reader} reads what controllers write of {} objects, which it cannot here",
                first.kind
            );
            return Err(Failure::unknown(
                UnknownKind::Unsupported,
                cause,
                "leave it out, and write what it does as steps",
            ));
        }
        let of_kind = self.management.list(&selector.kind, &selector.namespace);
        let of_kind = of_kind.map(|stored| (stored.object.manifest.key(), stored));
        let in_reach = of_kind.filter(|(key, it)| {
            key.group == selector.group && selector.may_admit(key, None) && it.deleted.is_none()
        });
        let objects = in_reach.map(|(key, stored)| {
            let mut object = stored.object.to_json(Secrets::Shown);
            if let (Resource::Cluster(cluster), Some(ClusterType::Sveltos)) =
                (&stored.resource, ClusterType::of(key))
            {
                self.controllers
                    .export_probe(self.runtime, cluster, &mut object);
            }
            object
        });
        let listing = Listing {
            objects: objects.collect(),
            gaps: Vec::new(),
        };
        listing
            .blind_spot(&reader, selector, &classifier.script)
            .map_or(Ok(listing), |it| Err(Failure::Unknown(it)))
    }
}

impl Found {
    /// An entry with a field that is no text is skipped.
    fn add(&mut self, entry: &Output, is_secret: bool) {
        let [Ok(kind), Ok(namespace), Ok(name)] =
            ["kind", "namespace", "name"].map(|field| entry.text(field))
        else {
            return;
        };
        let cluster_type = match &*kind.to_lowercase() {
            "cluster" => ClusterType::Capi,
            "sveltoscluster" => ClusterType::Sveltos,
            _ => {
                let cluster = if is_secret {
                    MASK.into()
                } else {
                    format!("{namespace}/{name}")
                };
                let complaint = format!(
                    "classificationLua returned invalid kind for cluster {cluster}: must be Cluster or SveltosCluster"
                );
                self.complaint.get_or_insert(complaint.into());
                return;
            }
        };
        self.clusters
            .extend((!namespace.is_empty()).then(|| cluster_type.key(&namespace, &name)));
    }
}

/// The least key that the selector can admit.
fn first_of(selector: &ResourceSelector) -> ObjectKey {
    ObjectKey {
        group: selector.group.clone(),
        namespace: selector.namespace.clone(),
        ..ObjectKey::first_of(&selector.kind)
    }
}

/// The store has neither the objects that Sveltos's controllers derive, nor the status that they keep for the others.
fn is_written_by_controllers(selector: &ResourceSelector, script: &Name) -> bool {
    let is_derived = ["Report", "Summary", "ClusterConfiguration"]
        .iter()
        .any(|end| selector.kind.ends_with(end));
    let reads_status = selector
        .code()
        .chain([script])
        .any(|code| code.contains("status"));
    selector.group.ends_with("projectsveltos.io")
        && (is_derived || (reads_status && selector.kind != "SveltosCluster"))
}
