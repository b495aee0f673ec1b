//! What a message tells of.

/// Something that a message can tell of. One message may tell of several, such as a chart and its template.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gist {
    /// A template fails.
    Template,
    /// A script fails.
    Script,
    /// A prerequisite has yet to deploy.
    Prerequisite,
    /// A dependent has yet to go.
    Dependent,
    /// A successor has yet to deploy.
    Successor,
    /// Other profiles have yet to claim their charts.
    Unclaimed,
    /// Another profile keeps a release.
    ReleaseConflict,
    /// Another profile keeps an object.
    ObjectConflict,
    /// A summary is suspended.
    ClusterPaused,
    /// Anything is paused.
    Paused,
    /// A reference dangles.
    AbsentReference,
    /// A check does not pass.
    Check,
    /// A deployment meets a cluster that is not ready.
    ClusterNotReady,
    /// A teardown does.
    TeardownAwaitsCluster,
    /// A chart's values are not YAML.
    Values,
    /// A patch cannot be read or applied.
    Patch,
    /// A reference's content is no Kubernetes objects.
    Content,
    /// A release with a range for its version is to be upgraded.
    InexactVersion,
    /// All went well in DryRun.
    DryRun,
    /// Sveltos has given up.
    TooManyErrors,
    /// The check that fails comes before the deployment.
    PreDeployCheck,
    /// What fails is a chart.
    Chart,
}

impl Gist {
    /// The most telling first. A template or a script may say anything, and the last few only wrap a cause.
    pub(super) const ALL: [Self; 22] = [
        Self::Template,
        Self::Script,
        Self::Prerequisite,
        Self::Dependent,
        Self::Successor,
        Self::Unclaimed,
        Self::ReleaseConflict,
        Self::ObjectConflict,
        Self::ClusterPaused,
        Self::Paused,
        Self::AbsentReference,
        Self::Check,
        Self::ClusterNotReady,
        Self::TeardownAwaitsCluster,
        Self::Values,
        Self::Patch,
        Self::Content,
        Self::InexactVersion,
        Self::DryRun,
        Self::TooManyErrors,
        Self::PreDeployCheck,
        Self::Chart,
    ];

    /// The most telling of those that are in `message`.
    pub fn of(message: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|gist| gist.is_in(message))
    }

    /// Whether `message` tells of it anywhere.
    pub fn is_in(self, message: &str) -> bool {
        message.contains(self.words())
    }

    /// Whether `message` begins with it, and so does not merely pass it on.
    pub fn opens(self, message: &str) -> bool {
        message.starts_with(self.words())
    }

    /// Whether another profile keeps something.
    pub fn is_conflict(self) -> bool {
        matches!(self, Self::ReleaseConflict | Self::ObjectConflict)
    }

    /// Whether a summary waits for another.
    pub fn awaits_other(self) -> bool {
        matches!(self, Self::Prerequisite | Self::Dependent | Self::Successor | Self::Unclaimed)
    }

    pub(super) fn words(self) -> &'static str {
        match self {
            Self::Template => "template at ",
            Self::Script => "script at ",
            Self::Prerequisite => " is a dependency",
            Self::Dependent => " still depends on this profile",
            Self::Successor => " is replacing this profile",
            Self::Unclaimed => " to claim their charts",
            Self::ReleaseConflict => "cannot manage chart",
            Self::ObjectConflict => "A conflict was detected",
            Self::ClusterPaused => "Cluster is paused",
            Self::Paused => " is paused",
            Self::AbsentReference => "eferenced resource: ",
            Self::Check => "health check '",
            Self::ClusterNotReady => "cluster is not ready",
            Self::TeardownAwaitsCluster => "for the cluster to be ready",
            Self::Values => "failed to unmarshal chart values at ",
            Self::Patch => "patch at ",
            Self::Content => "policy from data: ",
            Self::InexactVersion => "invalid semantic version",
            Self::DryRun => "mode is DryRun",
            Self::TooManyErrors => "maximum number of consecutive errors",
            Self::PreDeployCheck => "failed to validate preDeployChecks",
            Self::Chart => "releaseNamespace=",
        }
    }
}
