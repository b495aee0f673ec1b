//! The labels, annotations and other keys that more than one module reads.

/// The only type of Secret that the controller's cache holds.
pub const SECRET_TYPE: &str = "addons.projectsveltos.io/cluster-profile";
/// This annotation marks the data of a ConfigMap or Secret as templates.
pub const TEMPLATE: &str = "projectsveltos.io/template";
/// This annotation has an EventTrigger render the data of a ConfigMap or Secret.
pub const INSTANTIATE: &str = "projectsveltos.io/instantiate";
/// This annotation keeps a profile's edits from reaching its clusters.
pub const PROFILE_PAUSED: &str = "profile.projectsveltos.io/paused";
/// This annotation suspends an object, or the summaries of a profile.
pub const PAUSED: &str = "cluster.x-k8s.io/paused";
/// This label names the ServiceAccount on whose behalf an object acts.
pub const TENANT_NAME: &str = "projectsveltos.io/serviceaccount-name";
/// This label gives the namespace of that ServiceAccount.
pub const TENANT_NAMESPACE: &str = "projectsveltos.io/serviceaccount-namespace";
/// This label names the EventTrigger that generated an object.
pub const TRIGGER_LABEL: &str = "eventtrigger.lib.projectsveltos.io/eventtriggername";
/// The label that Sveltos gives each SveltosCluster that it can reach.
pub const VERSION_LABEL: &str = "projectsveltos.io/k8s-version";
/// This annotation holds kubectl's copy of an object.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The metadata fields that an API server adds and the twin never reads.
pub const UNREAD_METADATA: [&str; 3] = ["managedFields", "resourceVersion", "selfLink"];
/// This annotation marks a cluster that a plan has made up. It holds only a part of what a real cluster does.
pub const MADE_UP: &str = "fleet-twin.io/made-up";
