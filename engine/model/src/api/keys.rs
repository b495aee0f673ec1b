//! The labels, annotations and other keys that more than one module reads.

/// The only type of Secret that the controller's cache holds.
pub const SECRET_TYPE: &str = "addons.projectsveltos.io/cluster-profile";
/// Makes templates of the data of a ConfigMap or Secret.
pub const TEMPLATE: &str = "projectsveltos.io/template";
/// Has an EventTrigger fill in the data of a ConfigMap or Secret.
pub const INSTANTIATE: &str = "projectsveltos.io/instantiate";
/// Keeps a profile's edits from its clusters.
pub const PROFILE_PAUSED: &str = "profile.projectsveltos.io/paused";
/// Suspends an object, or the summaries of a profile.
pub const PAUSED: &str = "cluster.x-k8s.io/paused";
/// Names the ServiceAccount in whose name an object acts.
pub const TENANT_NAME: &str = "projectsveltos.io/serviceaccount-name";
/// That ServiceAccount's namespace.
pub const TENANT_NAMESPACE: &str = "projectsveltos.io/serviceaccount-namespace";
/// Names the EventTrigger that generated an object.
pub const TRIGGER_LABEL: &str = "eventtrigger.lib.projectsveltos.io/eventtriggername";
/// The label that Sveltos gives each SveltosCluster that it can reach.
pub const VERSION_LABEL: &str = "projectsveltos.io/k8s-version";
/// Holds kubectl's copy of an object.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// What an API server adds to the metadata, and nobody reads.
pub const UNREAD_METADATA: [&str; 3] = ["managedFields", "resourceVersion", "selfLink"];
/// Marks a cluster that a plan has made up, and that holds only a part of what a real one does.
pub const MADE_UP: &str = "fleet-twin.io/made-up";
