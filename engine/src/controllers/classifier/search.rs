//! One evaluation of a ManagementClusterClassifier: the stored objects that it selects, and its script over them.
//!
//! Mirrors classifier's `controllers/mgmtcluster_classifier_utils.go`.

use std::collections::BTreeSet;

use fleet_twin_model::Name;
use fleet_twin_model::api::{
    ClusterType, MASK, ManagementClassifier, ObjectKey, Resource, ResourceSelector,
    SecretVisibility, kinds,
};
use fleet_twin_model::event::UnknownKind;
use fleet_twin_script::{Input, Output};

use crate::controllers::listing::Listing;
use crate::controllers::probe::add_implied_status;
use crate::failure::Failure;
use crate::management::ManagementCluster;
use crate::rbac::{allows, forbidden};
use crate::runtime::Runtime;
use crate::scripts::ScriptRunner;

/// The role through which administrators widen the controller's rights.
const EXTRA_ROLE: &str = "classifier-controller-role-extra";
/// The kinds that the controller's own role lets it list, as far as they are stored here.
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

pub(super) struct SearchResult {
    pub clusters: BTreeSet<ObjectKey>,
    /// The message about the first invalid entry in the script's result.
    pub error: Option<Name>,
    /// Whether no object that the input might lack could be selected.
    pub is_complete: bool,
}

pub(super) fn search(
    runtime: &mut Runtime,
    management: &ManagementCluster,
    scripts: &mut ScriptRunner,
    classifier: &ManagementClassifier,
) -> Result<SearchResult, Failure> {
    let mut selected = Vec::new();
    let mut is_complete = true;
    for selector in &classifier.selectors {
        let listing = list_stored(runtime, management, classifier, selector)?;
        let found_by_name =
            !selector.name.is_empty() && listing.admitted(selector).next().is_some();
        let selects_clusters = ClusterType::of(&first_key(selector)).is_some();
        is_complete &= found_by_name || selects_clusters;
        for object in listing.objects {
            match scripts.selects(runtime, selector, &object, Input::Argument) {
                Ok(true) => selected.push(object),
                Ok(false) => {}
                Err(Failure::Unknown(unknown)) => return Err(Failure::Unknown(unknown)),
                Err(failure) => runtime.note(format!(
                    "{} leaves out the objects on which its `evaluate` fails: {}",
                    classifier.key(),
                    failure.message()
                )),
            }
        }
    }
    let has_read_secret = selected.iter().any(|object| object["kind"] == "Secret");
    let read = |output: Output| Ok((output.items(), output.volatile));
    let (entries, is_volatile) = scripts.run(
        runtime,
        &classifier.script,
        Input::ObjectsToList(&selected.into()),
        read,
    )?;
    if is_volatile {
        return Err(Failure::unknown(
            UnknownKind::Unsupported,
            format!(
                "{} reads the clock or draws a random number",
                classifier.key()
            ),
            "have it decide by the objects alone",
        ));
    }
    let mut result = SearchResult {
        clusters: BTreeSet::new(),
        error: None,
        is_complete,
    };
    for entry in &entries {
        result.add(entry, has_read_secret);
    }
    Ok(result)
}

fn list_stored(
    runtime: &Runtime,
    management: &ManagementCluster,
    classifier: &ManagementClassifier,
    selector: &ResourceSelector,
) -> Result<Listing, Failure> {
    require_list_permission(management, &first_key(selector))?;
    let reader = classifier.key().to_string();
    if is_written_by_controllers(selector, &classifier.script.text) {
        let cause = format!(
            "{reader} reads what controllers write of {} objects, which it cannot here",
            selector.kind
        );
        return Err(Failure::unknown(
            UnknownKind::Unsupported,
            cause,
            "leave it out, and write what it does as steps",
        ));
    }
    let mut objects = Vec::new();
    for stored in management.list(&selector.kind, &selector.namespace) {
        let key = stored.object.manifest.key();
        if key.group != selector.group
            || !selector.may_select_stored(key, None)
            || stored.deleted.is_some()
        {
            continue;
        }
        let mut object = stored.object.to_json(SecretVisibility::Shown);
        if let Resource::Cluster(cluster) = &stored.resource
            && ClusterType::of(key) == Some(ClusterType::Sveltos)
        {
            add_implied_status(runtime, cluster, &mut object);
        }
        objects.push(object);
    }
    let listing = Listing {
        objects,
        gaps: Vec::new(),
    };
    match listing.unsimulated_input(&reader, selector, &classifier.script) {
        Some(unknown) => Err(Failure::Unknown(unknown)),
        None => Ok(listing),
    }
}

/// If the input lacks the extra role, the controller is taken to have the right.
fn require_list_permission(management: &ManagementCluster, key: &ObjectKey) -> Result<(), Failure> {
    let extra_role = ObjectKey::new(kinds::RBAC_GROUP, "ClusterRole", "", EXTRA_ROLE);
    if !OWN_KINDS.contains(&&*key.kind)
        && let Some(role) = management.get(&extra_role)
        && !allows(role.object.manifest.body(), "list", key)
    {
        let account = ("projectsveltos", "classifier-manager");
        return Err(Failure::retriable(forbidden(account, "list", key)));
    }
    Ok(())
}

impl SearchResult {
    /// An entry with a field that is not a string is skipped.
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
                let error = format!(
                    "classificationLua returned invalid kind for cluster {cluster}: must be Cluster or SveltosCluster"
                );
                self.error.get_or_insert(error.into());
                return;
            }
        };
        if !namespace.is_empty() {
            self.clusters.insert(cluster_type.key(&namespace, &name));
        }
    }
}

/// The least key that the selector can admit.
fn first_key(selector: &ResourceSelector) -> ObjectKey {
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
