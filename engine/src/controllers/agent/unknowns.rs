//! Why a source might find something else in a real cluster than it does among the listed objects.

use fleet_twin_model::api::{
    HealthStatus, Reference, ReportContent, ReportedObject, ResourceSelector, Rule, Source, kinds,
};
use fleet_twin_model::event::{Unknown, UnknownKind};
use fleet_twin_model::job::ListingGap;
use serde_json::{Value, json};

use super::evaluate::Evaluator;
use crate::controllers::listing::{Listing, Listings};

impl Evaluator<'_, '_> {
    /// An unknown if the source may read objects that a profile with unknown results deploys.
    pub fn unknown_deployment(&self) -> Option<Unknown> {
        if self.source.selectors.is_empty() {
            return None;
        }
        let profile = self.unknown_profile?;
        let cause = format!(
            "{} may read what profile {profile} deploys, which is not known",
            self.source.key()
        );
        Some(Unknown::new(
            UnknownKind::ClusterState,
            cause,
            "supply what that profile lacks",
        ))
    }

    /// An unknown if a real cluster might hold objects that the listings lack. Lesser gaps get a note.
    pub fn missing_objects(&mut self, listings: &Listings) -> Option<Unknown> {
        let source = self.source;
        let key = source.key();
        let find_gap = |gap| {
            source
                .selectors
                .iter()
                .find_map(|selector| listings.of(selector).gap(gap))
        };
        if let Some(unknown) = find_gap(ListingGap::Workloads) {
            return Some(Unknown::new(
                UnknownKind::ClusterState,
                format!("{key} reads workloads, and {}", unknown.cause),
                unknown.help.clone(),
            ));
        }
        if self.manager.is_input_partial()
            && !source.selectors.is_empty()
            && !matches!(source.rule, Rule::Health { .. })
        {
            let cause = format!(
                "{key} reads objects inside clusters, and the input shows only those that profiles deploy"
            );
            let help = format!(
                "add the output of `kubectl get {}s -A -o yaml`",
                source.kind().report_kind().to_lowercase()
            );
            return Some(Unknown::new(UnknownKind::ClusterState, cause, help));
        }
        if find_gap(ListingGap::ChartObjects).is_some() {
            self.manager.runtime.note(format!(
                "{key} sees only the workloads of a chart's model; give the chart's `path` if its other objects may match"
            ));
        }
        for selector in &source.selectors {
            self.note_system_objects(selector, listings.of(selector));
        }
        None
    }

    /// Notes that the selector would also see objects that Kubernetes itself makes in a real cluster.
    fn note_system_objects(&mut self, selector: &ResourceSelector, listing: &Listing) {
        let runtime = &mut *self.manager.runtime;
        let key = self.source.key();
        let mut unlisted = default_objects(&selector.kind);
        unlisted.retain(|object| {
            let reference = ReportedObject::reference_to(object);
            let mut listed = listing.objects.iter().map(ReportedObject::reference_to);
            selector.group.is_empty()
                && (selector.namespace.is_empty() || reference.namespace == selector.namespace)
                && listed.all(|other| other != reference)
        });
        let selected = self
            .scripts
            .select(runtime, selector, &unlisted)
            .unwrap_or_default();
        if let Some(object) = selected.first() {
            let Reference { kind, name, .. } = ReportedObject::reference_to(object);
            runtime.note(format!(
                "{key} also selects the {kind} {name} of a real cluster; apply that with a step to see what follows"
            ));
        } else if let Some(objects) = varying_system_objects(selector)
            && listing.admitted(selector).next().is_none()
        {
            runtime.note(format!(
                "{key} finds no {}, but would also see the {objects} of a real cluster; apply those that may match with a step",
                selector.kind
            ));
        }
    }

    /// An unknown if the findings would change as the pods that crash go on restarting.
    pub fn unsimulated_restarts(
        &mut self,
        listings: &Listings,
        findings: &ReportContent,
    ) -> Option<Unknown> {
        let source = self.source;
        let mut code = source
            .selectors
            .iter()
            .flat_map(ResourceSelector::code)
            .chain([&source.aggregate.text]);
        if !code.any(|code| code.contains("restartCount")) {
            return None;
        }
        let later = self.find(&listings.after_many_restarts()?);
        if later.is_ok_and(|later| decisive_parts(&later) == decisive_parts(findings)) {
            return None;
        }
        let cause = format!(
            "{} counts the restarts of a pod that crashes, which are not simulated",
            source.key()
        );
        Some(Unknown::new(
            UnknownKind::ClusterState,
            cause,
            "look for the waiting reason CrashLoopBackOff",
        ))
    }
}

/// An unknown if the source reads the status of an object that Sveltos deployed, which some controller
/// would have written. An object that a step applied is taken as the step wrote it.
pub(super) fn missing_status(source: &Source, listings: &Listings) -> Option<Unknown> {
    const DEPLOYED_BY_SVELTOS: [&str; 2] = ["projectsveltos.io/hash", "meta.helm.sh/release-name"];
    let lacks_status = |object: &Value| {
        let annotations = &object["metadata"]["annotations"];
        object["status"].is_null()
            && DEPLOYED_BY_SVELTOS
                .iter()
                .any(|name| !annotations[name].is_null())
    };
    for selector in &source.selectors {
        let listing = listings.of(selector);
        if source.reads_status(selector)
            && let Some(unknown) = listing.gap(ListingGap::Status)
            && listing.admitted(selector).any(lacks_status)
        {
            let cause = format!(
                "{} reads {} objects, whose status is not simulated",
                source.key(),
                selector.kind
            );
            let help = format!("write a status into their manifests, or {}", unknown.help);
            return Some(Unknown::new(UnknownKind::ClusterState, cause, help));
        }
    }
    None
}

/// An unknown if the source reads a field or a version that is not simulated.
pub(super) fn missing_fields(source: &Source, listings: &Listings) -> Option<Unknown> {
    let reader = source.key().to_string();
    source.selectors.iter().find_map(|selector| {
        listings
            .of(selector)
            .unsimulated_input(&reader, selector, &source.aggregate)
    })
}

/// The objects of this kind that every real cluster has, as far as a selector can tell them apart.
fn default_objects(kind: &str) -> Vec<Value> {
    let namespace = |name| {
        let metadata = json!({"name": name, "labels": {"kubernetes.io/metadata.name": name}});
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    };
    let labels = json!({"component": "apiserver", "provider": "kubernetes"});
    match kind {
        "Namespace" => ["kube-system", "default", "kube-public", "kube-node-lease"]
            .map(namespace)
            .into(),
        "Service" => vec![json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": "kubernetes", "namespace": "default", "labels": labels},
            "spec": {"type": "ClusterIP", "ports": [{"name": "https", "port": 443}]},
        })],
        _ => Vec::new(),
    }
}

/// Names the system objects within the selector's reach that differ from one real cluster to the next.
fn varying_system_objects(selector: &ResourceSelector) -> Option<&'static str> {
    match (&*selector.group, &*selector.kind, &*selector.namespace) {
        ("" | "events.k8s.io", "Event", _) => Some("Events"),
        ("coordination.k8s.io", "Lease", _) => Some("Leases"),
        (group, kind, "kube-system") if kinds::is_built_in(group, kind) == Some(true) => {
            Some("system add-ons")
        }
        _ => None,
    }
}

/// The parts of the findings that decide anything: not the messages, nor the content of the objects.
fn decisive_parts(findings: &ReportContent) -> (Vec<&Reference>, Vec<HealthStatus>, bool) {
    let statuses = match findings {
        ReportContent::Health(entries) => entries.iter().map(|entry| entry.status).collect(),
        _ => Vec::new(),
    };
    (
        findings.objects().map(|object| &object.reference).collect(),
        statuses,
        *findings == ReportContent::Match(true),
    )
}
