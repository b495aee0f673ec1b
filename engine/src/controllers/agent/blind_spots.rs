//! Why a source might find something else in a real cluster than it does among the listed objects.

use fleet_twin_model::World;
use fleet_twin_model::api::{
    Findings, HealthStatus, Matched, Reference, ResourceSelector, Rule, Source, kinds,
};
use fleet_twin_model::event::{ClusterId, Unknown, UnknownKind};
use fleet_twin_model::job::Gap;
use serde_json::{Value, json};

use crate::controllers::State;
use crate::controllers::listing::Listings;

impl State<'_> {
    pub(super) fn unknown_writer(&self, cluster: ClusterId, source: &Source) -> Option<Unknown> {
        let profile = self
            .controllers
            .agents
            .unknown_profiles
            .get(&cluster)
            .filter(|_| !source.selectors.is_empty())?;
        let cause = format!(
            "{} may read what profile {profile} deploys, which is not known",
            source.key()
        );
        Some(Unknown::new(
            UnknownKind::ClusterState,
            cause,
            "supply what that profile lacks",
        ))
    }

    /// Why a real cluster might hold objects that the listings lack.
    pub(super) fn missing_objects(
        &mut self,
        source: &Source,
        listings: &Listings,
    ) -> Option<Unknown> {
        let (key, kind) = (source.key(), source.kind());
        let gap = |gap| {
            source
                .selectors
                .iter()
                .find_map(|selector| listings.of(selector).gap(gap))
        };
        if let Some(unknown) = gap(Gap::Workloads) {
            return Some(Unknown::new(
                UnknownKind::ClusterState,
                format!("{key} reads workloads, and {}", unknown.cause),
                unknown.help.clone(),
            ));
        }
        let is_open = self.runtime.settings().world == World::Open && !source.selectors.is_empty();
        if is_open && !matches!(source.rule, Rule::Health { .. }) {
            let cause = format!(
                "{key} reads objects inside clusters, and the input shows only those that profiles deploy"
            );
            let help = format!(
                "add the output of `kubectl get {}s -A -o yaml`",
                kind.report_kind().to_lowercase()
            );
            return Some(Unknown::new(UnknownKind::ClusterState, cause, help));
        }
        if gap(Gap::ChartObjects).is_some() {
            self.runtime.note(format!(
                "{key} sees only the workloads of a chart's model; give the chart's `path` if its other objects may match"
            ));
        }
        source
            .selectors
            .iter()
            .for_each(|selector| self.note_kubernetes_own(source, selector, listings));
        None
    }

    fn note_kubernetes_own(
        &mut self,
        source: &Source,
        selector: &ResourceSelector,
        listings: &Listings,
    ) {
        let listed = || {
            listings
                .of(selector)
                .objects
                .iter()
                .map(Matched::reference_to)
        };
        let mut lacking = kubernetes_own(&selector.kind);
        lacking.retain(|object| {
            let own = Matched::reference_to(object);
            selector.group.is_empty()
                && (selector.namespace.is_empty() || own.namespace == selector.namespace)
                && listed().all(|other| other != own)
        });
        if let Some(object) = self
            .scripts
            .select(self.runtime, selector, &lacking)
            .ok()
            .and_then(|selected| selected.first().copied())
        {
            let Reference { kind, name, .. } = Matched::reference_to(object);
            self.runtime.note(format!(
                "{} also selects the {kind} {name} of a real cluster; apply that with a step to see what follows",
                source.key()
            ));
        } else if let Some(own) = unlisted_own(selector)
            && listings.of(selector).admitted(selector).next().is_none()
        {
            self.runtime.note(format!(
                "{} finds no {}, but would also see the {own} of a real cluster; apply those that may match with a step",
                source.key(),
                selector.kind
            ));
        }
    }

    /// Unknown if the findings would change as the pods that crash go on restarting.
    pub(super) fn restarts_matter(
        &mut self,
        cluster: ClusterId,
        (source, listings): (&Source, &Listings),
        findings: &Findings,
    ) -> Option<Unknown> {
        let mut code = source
            .selectors
            .iter()
            .flat_map(ResourceSelector::code)
            .chain([&source.aggregate.text]);
        let later = code
            .any(|code| code.contains("restartCount"))
            .then(|| listings.after_many_restarts())??;
        self.find(cluster, source, &later)
            .ok()
            .is_none_or(|later| gist(&later) != gist(findings))
            .then(|| {
                let cause = format!(
                    "{} counts the restarts of a pod that crashes, which are not simulated",
                    source.key()
                );
                Unknown::new(
                    UnknownKind::ClusterState,
                    cause,
                    "look for the waiting reason CrashLoopBackOff",
                )
            })
    }
}

/// What a step applied is as the step wrote it. What Sveltos deployed would get a status from some controller.
pub(super) fn missing_status(source: &Source, listings: &Listings) -> Option<Unknown> {
    let lacks_status = |object: &Value| {
        let annotations = &object["metadata"]["annotations"];
        let marks = ["projectsveltos.io/hash", "meta.helm.sh/release-name"];
        object["status"].is_null() && marks.iter().any(|mark| !annotations[mark].is_null())
    };
    source
        .selectors
        .iter()
        .filter(|selector| source.reads_status(selector))
        .find_map(|selector| {
            let listing = listings.of(selector);
            let unknown = listing.gap(Gap::Status)?;
            listing.admitted(selector).any(lacks_status).then(|| {
                let cause = format!(
                    "{} reads {} objects, whose status is not simulated",
                    source.key(),
                    selector.kind
                );
                Unknown::new(
                    UnknownKind::ClusterState,
                    cause,
                    format!("write a status into their manifests, or {}", unknown.help),
                )
            })
        })
}

pub(super) fn missing_fields(source: &Source, listings: &Listings) -> Option<Unknown> {
    let reader = source.key().to_string();
    source.selectors.iter().find_map(|selector| {
        listings
            .of(selector)
            .blind_spot(&reader, selector, &source.aggregate)
    })
}

/// The objects of this kind that every real cluster has, as far as a selector can tell them apart.
fn kubernetes_own(kind: &str) -> Vec<Value> {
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

/// What a real cluster has within the selector's reach, where that differs from one to the next.
fn unlisted_own(selector: &ResourceSelector) -> Option<&'static str> {
    match (&*selector.group, &*selector.kind, &*selector.namespace) {
        ("" | "events.k8s.io", "Event", _) => Some("Events"),
        ("coordination.k8s.io", "Lease", _) => Some("Leases"),
        (group, kind, "kube-system") if kinds::is_built_in(group, kind) == Some(true) => {
            Some("system add-ons")
        }
        _ => None,
    }
}

/// What of the findings decides anything: not the messages, nor the content of the objects.
fn gist(findings: &Findings) -> (Vec<&Reference>, Vec<HealthStatus>, bool) {
    let statuses = match findings {
        Findings::Health(entries) => entries.iter().map(|entry| entry.status).collect(),
        _ => Vec::new(),
    };
    (
        findings.objects().map(|object| &object.reference).collect(),
        statuses,
        *findings == Findings::Match(true),
    )
}
