//! Listing objects with their status, for health checks.

use fleet_twin_charts::Rendering;
use fleet_twin_model::api::{LiveObject, ReleaseKey, SecretVisibility, kinds};
use fleet_twin_model::event::{ReleaseStatus, Unknown, UnknownKind};
use fleet_twin_model::job::{ListRequest, ListingGap, Reply};
use fleet_twin_model::workload::{WorkloadView, status};
use serde_json::Value;

use super::Cluster;
use crate::world::World;

/// Kinds whose status comes from controllers that are not simulated.
const KINDS_WITHOUT_STATUS: &[&str] = &[
    "APIService",
    "EndpointSlice",
    "Endpoints",
    "Job",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "ReplicaSet",
];

/// Kinds that Kubernetes creates for an owner and a simulated cluster does not, each with that owner's kind.
const DERIVED_KINDS: &[(&str, &str)] = &[
    ("ReplicaSet", "Deployment"),
    ("ControllerRevision", "DaemonSet"),
    ("ControllerRevision", "StatefulSet"),
    ("Endpoints", "Service"),
    ("EndpointSlice", "Service"),
];

impl Cluster {
    pub(super) fn list_with_status(&self, world: &World, request: &ListRequest) -> Reply {
        let is_built_in = match kinds::is_built_in(&request.group, &request.kind) {
            Some(false) => return Reply::Listed(None),
            Some(true) => true,
            None => false,
        };
        let items = self.items(world, request);
        let gaps = [
            self.chart_gap(request),
            self.derived_objects_gap(request, &items),
            status_gap(request, &items),
        ];
        let gaps: Vec<(ListingGap, Unknown)> = gaps.into_iter().flatten().collect();
        let is_served =
            is_built_in || !items.is_empty() || self.api.has_crd_for(&request.group, &request.kind);
        let items = is_served.then_some(items);
        if gaps.is_empty() {
            Reply::Listed(items)
        } else {
            Reply::Partial(items, gaps)
        }
    }

    fn items(&self, world: &World, request: &ListRequest) -> Vec<Value> {
        let mut items = Vec::new();
        for (key, object) in self.api.objects().iter() {
            if !covers_namespace(request, &key.namespace) {
                continue;
            }
            if key.kind == request.kind && key.group == request.group {
                let workload = self.workload_view(world, object);
                items.push(status::object(
                    object,
                    workload.as_ref(),
                    SecretVisibility::Shown,
                ));
            } else if request.kind == "Pod"
                && let Some(workload) = self.workload_view(world, object)
            {
                let pods = workload.pods.iter();
                items.extend(pods.map(|pod| status::pod(object, pod, SecretVisibility::Shown)));
            }
        }
        if request.kind == "Node" {
            for (node, index) in self.nodes.iter().zip(0..) {
                items.push(status::node(world.node_name(index), node.is_ready()));
            }
        }
        items
    }

    fn workload_view(&self, world: &World, object: &LiveObject) -> Option<WorkloadView> {
        let index = self.workload_index(&object.manifest)?;
        Some(self.workloads[index].view(world, self.nodes.len()))
    }

    /// The first installed chart that may hold more objects of the kind than the simulation knows.
    fn chart_gap(&self, request: &ListRequest) -> Option<(ListingGap, Unknown)> {
        self.releases
            .iter()
            .filter(|(_, newest)| newest.revision.status != ReleaseStatus::Uninstalled)
            .find_map(|(release, newest)| release_gap(request, release, &newest.rendering))
    }

    /// An empty list of, say, ReplicaSets is wrong where there is a Deployment.
    fn derived_objects_gap(
        &self,
        request: &ListRequest,
        items: &[Value],
    ) -> Option<(ListingGap, Unknown)> {
        if !items.is_empty() {
            return None;
        }
        let kind = &request.kind;
        let exists = |owner: &str| {
            let mut owners = self.api.objects().of_kind(owner);
            owners.any(|object| covers_namespace(request, &object.manifest.key().namespace))
        };
        let (_, owner) = DERIVED_KINDS
            .iter()
            .find(|(derived, owner)| *kind == *derived && exists(owner))?;
        let cause = format!("the {kind} objects of a {owner} are not simulated");
        let help = "apply some with a step inside the clusters, or read its pods";
        let unknown = Unknown::new(UnknownKind::ClusterState, cause, help);
        Some((ListingGap::Workloads, unknown))
    }
}

fn covers_namespace(request: &ListRequest, namespace: &str) -> bool {
    request.namespace.is_empty() || request.namespace == *namespace
}

fn is_custom(request: &ListRequest) -> bool {
    kinds::is_built_in(&request.group, &request.kind).is_none()
}

fn release_gap(
    request: &ListRequest,
    release: &ReleaseKey,
    rendering: &Rendering,
) -> Option<(ListingGap, Unknown)> {
    let kind = &request.kind;
    let covers_release = covers_namespace(request, release.namespace());
    if kinds::is_workload(kind) || *kind == "Pod" {
        if !covers_release {
            return None;
        }
        return Some((ListingGap::Workloads, rendering.unknown_pods.clone()?));
    }
    if *kind == "Node" || rendering.is_complete || !(covers_release || is_custom(request)) {
        return None;
    }
    let cause = format!(
        "a check reads {kind} objects, and only the workloads of chart {} are known",
        rendering.chart
    );
    let help = "give the chart's `path` under `charts`, or pass --pull-charts";
    let unknown = Unknown::new(UnknownKind::ChartUnmodelled, cause, help);
    Some((ListingGap::ChartObjects, unknown))
}

fn status_gap(request: &ListRequest, items: &[Value]) -> Option<(ListingGap, Unknown)> {
    let kind = &request.kind;
    let needs_controller = is_custom(request) || KINDS_WITHOUT_STATUS.contains(&&**kind);
    if !needs_controller || items.iter().all(|object| !object["status"].is_null()) {
        return None;
    }
    let cause = format!("a check reads {kind} objects, whose status is not simulated");
    let help = "give them a status with a `patch` step inside the clusters";
    let unknown = Unknown::new(UnknownKind::ClusterState, cause, help);
    Some((ListingGap::Status, unknown))
}
