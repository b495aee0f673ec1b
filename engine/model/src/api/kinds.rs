//! The kinds that every Kubernetes cluster serves, and those that Sveltos adds.

use std::collections::BTreeMap;
use std::sync::LazyLock;

/// The group of profiles and summaries.
pub const CONFIG_GROUP: &str = "config.projectsveltos.io";
/// The group of SveltosCluster, the sets, and most other Sveltos kinds.
pub const LIB_GROUP: &str = "lib.projectsveltos.io";
/// The group of Cluster API's Cluster.
pub const CAPI_GROUP: &str = "cluster.x-k8s.io";
/// The group of Flux's sources.
pub const FLUX_GROUP: &str = "source.toolkit.fluxcd.io";
/// The group of roles and their bindings.
pub const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

/// An API group, its namespaced kinds and its cluster-scoped kinds. Spaces separate the kinds.
type Group = (&'static str, &'static str, &'static str);

const BUILT_IN: &[Group] = &[
    (
        "",
        "Binding ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate \
         ReplicationController ResourceQuota Secret Service ServiceAccount",
        "ComponentStatus Namespace Node PersistentVolume",
    ),
    (
        "apps",
        "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
        "",
    ),
    ("batch", "CronJob Job", ""),
    ("autoscaling", "HorizontalPodAutoscaler", ""),
    ("policy", "PodDisruptionBudget", ""),
    ("extensions", "", ""),
    (
        "networking.k8s.io",
        "Ingress NetworkPolicy",
        "IPAddress IngressClass ServiceCIDR",
    ),
    (
        RBAC_GROUP,
        "Role RoleBinding",
        "ClusterRole ClusterRoleBinding",
    ),
    (
        "storage.k8s.io",
        "CSIStorageCapacity",
        "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
    ),
    ("apiextensions.k8s.io", "", "CustomResourceDefinition"),
    ("apiregistration.k8s.io", "", "APIService"),
    (
        "admissionregistration.k8s.io",
        "",
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration \
         ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    ),
    ("scheduling.k8s.io", "", "PriorityClass"),
    ("node.k8s.io", "", "RuntimeClass"),
    ("coordination.k8s.io", "Lease", ""),
    ("discovery.k8s.io", "EndpointSlice", ""),
    (
        "flowcontrol.apiserver.k8s.io",
        "",
        "FlowSchema PriorityLevelConfiguration",
    ),
];

const SVELTOS: &[Group] = &[
    (
        CONFIG_GROUP,
        "ClusterConfiguration ClusterReport ClusterSummary Profile",
        "ClusterProfile ClusterPromotion",
    ),
    (
        LIB_GROUP,
        "AccessRequest ClassifierReport ConfigurationBundle ConfigurationGroup EventReport HealthCheckReport \
         ManagementClusterClassifierReport ReloaderReport ResourceSummary Set SveltosCluster",
        "Classifier ClusterHealthCheck ClusterSet DebuggingConfiguration EventSource EventTrigger HealthCheck \
         ManagementClusterClassifier Reloader RoleRequest SveltosLicense Techsupport",
    ),
    (CAPI_GROUP, "Cluster ClusterClass", ""),
];

/// Maps each known `(kind, group)` to whether it is cluster-scoped.
static CLUSTER_SCOPED: LazyLock<BTreeMap<(&str, &str), bool>> = LazyLock::new(|| {
    let mut scopes = BTreeMap::new();
    for &(group, namespaced, cluster_scoped) in BUILT_IN.iter().chain(SVELTOS) {
        for kind in namespaced.split_whitespace() {
            scopes.insert((kind, group), false);
        }
        for kind in cluster_scoped.split_whitespace() {
            scopes.insert((kind, group), true);
        }
    }
    scopes
});

/// Whether every cluster serves this kind. There is no answer for a group that a CRD would add.
pub fn is_built_in(group: &str, kind: &str) -> Option<bool> {
    is_among(BUILT_IN, group, kind)
}

/// Whether today's Sveltos has this kind. There is no answer outside the groups of Sveltos and Cluster API.
pub fn is_sveltos_kind(group: &str, kind: &str) -> Option<bool> {
    is_among(SVELTOS, group, kind)
}

fn is_among(groups: &[Group], group: &str, kind: &str) -> Option<bool> {
    let is_known_group = groups.iter().any(|(name, ..)| *name == group);
    is_known_group.then(|| CLUSTER_SCOPED.contains_key(&(kind, group)))
}

/// Whether objects of this kind have no namespace. Unknown kinds go by the `Cluster...` convention.
pub fn is_cluster_scoped(group: &str, kind: &str, names_a_namespace: bool) -> bool {
    let by_convention = || !names_a_namespace && kind.starts_with("Cluster") && kind != "Cluster";
    CLUSTER_SCOPED
        .get(&(kind, group))
        .copied()
        .unwrap_or_else(by_convention)
}

/// Whether this kind runs pods in the twin.
pub fn is_workload(kind: &str) -> bool {
    matches!(kind, "Deployment" | "DaemonSet" | "StatefulSet")
}

/// Whether a namespace of this name exists in every cluster.
pub fn is_built_in_namespace(name: &str) -> bool {
    matches!(
        name,
        "" | "default" | "kube-system" | "kube-public" | "kube-node-lease"
    )
}

/// The kinds of today's Sveltos in `group`.
pub(crate) fn sveltos_kinds(group: &str) -> impl Iterator<Item = &'static str> {
    SVELTOS
        .iter()
        .filter(move |(name, ..)| *name == group)
        .flat_map(kinds_in)
}

/// Every kind of Kubernetes, Sveltos and Cluster API that is known here.
pub fn known_kinds() -> impl Iterator<Item = &'static str> {
    SVELTOS.iter().chain(BUILT_IN).flat_map(kinds_in)
}

fn kinds_in(
    &(_, namespaced, cluster_scoped): &Group,
) -> impl Iterator<Item = &'static str> + use<> {
    namespaced
        .split_whitespace()
        .chain(cluster_scoped.split_whitespace())
}

/// The lower-case plural by which roles and kubectl name a kind.
pub fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e']) => format!("{stem}ies"),
        _ if kind == "endpoints" => kind,
        _ if kind.ends_with('s') => format!("{kind}es"),
        _ => format!("{kind}s"),
    }
}
