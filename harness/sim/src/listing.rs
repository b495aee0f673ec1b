//! Listing objects with their status, for health checks.

use fleet_twin_model::api::{ObjectKey, Secrets, kinds};
use fleet_twin_model::event::{ReleaseStatus, Unknown, UnknownKind};
use fleet_twin_model::job::{Gap, JobResult, ListRequest, Reply};
use fleet_twin_model::pod::WorkloadTarget;
use fleet_twin_model::workload::WorkloadSpec;
use fleet_twin_timeline::view::{WorkloadView, shapes};
use serde_json::Value;

use super::World;
use super::cluster::Cluster;

/// Kinds whose status comes from controllers that are not simulated.
const STATUS_NOT_MODELLED: &[&str] = &[
    "APIService",
    "EndpointSlice",
    "Endpoints",
    "Job",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "ReplicaSet",
];

/// Kinds that Kubernetes makes of others and a simulated cluster does not, each with one that it is made of.
const NOT_MADE: &[(&str, &str)] = &[
    ("ReplicaSet", "Deployment"),
    ("ControllerRevision", "DaemonSet"),
    ("ControllerRevision", "StatefulSet"),
    ("Endpoints", "Service"),
    ("EndpointSlice", "Service"),
];

impl Cluster {
    pub fn list(&self, world: &World, request: &ListRequest) -> JobResult {
        let ListRequest {
            group,
            kind,
            namespace,
        } = request;
        let built_in = kinds::is_built_in(group, kind);
        if built_in == Some(false) {
            return Ok(Reply::Listed(None));
        }
        let in_namespace = |key: &ObjectKey| namespace.is_empty() || key.namespace == *namespace;
        let mut listed: Vec<Value> = Vec::new();
        for (key, object) in self.objects.iter().filter(|(key, _)| in_namespace(key)) {
            let workload =
                WorkloadSpec::of(&object.manifest).and_then(|spec| self.workload_of(spec));
            let view = || workload.map(|index| self.workload_view(world, index));
            if (&key.kind, &key.group) == (kind, group) {
                listed.push(shapes::object(object, view().as_ref(), Secrets::Shown));
            } else if *kind == "Pod" {
                listed.extend(
                    view()
                        .iter()
                        .flat_map(|view| &view.pods)
                        .map(|pod| shapes::pod(object, pod, Secrets::Shown)),
                );
            }
        }
        if *kind == "Node" {
            listed.extend(
                self.nodes
                    .iter()
                    .map(|node| shapes::node(&node.name, node.is_ready())),
            );
        }
        let gaps = self.gaps(request, &listed);
        let served = built_in.is_some() || !listed.is_empty() || self.defines(group, kind);
        let listed = served.then_some(listed);
        Ok(if gaps.is_empty() {
            Reply::Listed(listed)
        } else {
            Reply::Partial(listed, gaps)
        })
    }

    fn workload_view(&self, world: &World, index: usize) -> WorkloadView {
        let (workload, spec) = (&self.workloads[index], &self.workloads[index].spec);
        let target = WorkloadTarget {
            pods: spec.wanted(self.nodes.len()),
            revision: spec.template.revision,
        };
        WorkloadView::new(
            target,
            workload
                .pods
                .iter()
                .map(|pod| self.pod_view(world, index, pod))
                .collect(),
        )
    }

    /// Why a real cluster might list something else.
    fn gaps(&self, request: &ListRequest, listed: &[Value]) -> Vec<(Gap, Unknown)> {
        let ListRequest {
            kind, namespace, ..
        } = request;
        let runs_pods = kinds::is_workload(kind) || *kind == "Pod";
        let is_custom = kinds::is_built_in(&request.group, kind).is_none();
        let of_charts =
            self.releases.iter().find_map(|(release, history)| {
                let (_, rendering) = history
                    .last()
                    .filter(|(newest, _)| newest.status != ReleaseStatus::Uninstalled)?;
                let in_reach = namespace.is_empty() || *namespace == *release.namespace();
                if runs_pods {
                    return Some((
                        Gap::Workloads,
                        rendering.unknown_pods.clone().filter(|_| in_reach)?,
                    ));
                }
                (*kind != "Node" && !rendering.is_complete && (in_reach || is_custom)).then(|| {
                let cause = format!(
                    "a check reads {kind} objects, and only the workloads of chart {} are known",
                    rendering.chart
                );
                let help = "give the chart's `path` under `charts`, or pass --pull-charts";
                (Gap::ChartObjects, Unknown::new(UnknownKind::ChartUnmodelled, cause, help))
            })
            });
        let lacks_status = listed.iter().any(|object| object["status"].is_null());
        let of_status = ((is_custom || STATUS_NOT_MODELLED.contains(&&**kind)) && lacks_status)
            .then(|| {
                let cause = format!("a check reads {kind} objects, whose status is not simulated");
                (
                    Gap::Status,
                    Unknown::new(
                        UnknownKind::ClusterState,
                        cause,
                        "give them a status with a `patch` step inside the clusters",
                    ),
                )
            });
        let of_owners = listed.is_empty().then(|| self.not_made(request)).flatten();
        of_charts
            .into_iter()
            .chain(of_owners)
            .chain(of_status)
            .collect()
    }

    fn not_made(
        &self,
        ListRequest {
            kind, namespace, ..
        }: &ListRequest,
    ) -> Option<(Gap, Unknown)> {
        let is_there = |owner: &str| {
            self.objects.keys().any(|key| {
                key.kind == owner && (namespace.is_empty() || key.namespace == *namespace)
            })
        };
        let (_, owner) = NOT_MADE
            .iter()
            .find(|(made, owner)| *kind == *made && is_there(owner))?;
        let cause = format!("the {kind} objects of a {owner} are not simulated");
        Some((
            Gap::Workloads,
            Unknown::new(
                UnknownKind::ClusterState,
                cause,
                "apply some with a step inside the clusters, or read its pods",
            ),
        ))
    }
}
