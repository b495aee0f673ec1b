//! The engine's requests to a backend, one operation each, and their results.

mod patches;
mod registry;

use std::sync::Arc;

use fleet_twin_yaml::Origin;
use serde_json::Value;

pub use self::patches::Patches;
pub use self::registry::{Login, Registry, RegistrySecrets, Signature};
pub use crate::api::{ApplyRequest, ListRequest};
use crate::api::{
    DriftExclusion, HelmOptions, LiveObject, Manifest, ObjectKey, OwnerMetadata, ReleaseKey,
    SourceRef, Values,
};
use crate::event::{ClusterId, Revision, Unknown};
use crate::{Digest, Name};

/// Identifies a job. A result whose job the engine no longer waits for is dropped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobId {
    /// The worker that runs the job. The tasks of other controllers run outside the pool, and have none.
    pub worker: Option<u16>,
    pub serial: u64,
}

/// One operation on one cluster.
#[derive(Debug)]
pub struct Job {
    pub id: JobId,
    pub cluster: ClusterId,
    pub operation: Operation,
}

/// The clusters of the first two jobs in the workers' queue. A backend may prefetch their memory.
#[derive(Debug, Clone, Copy)]
pub struct NextJobs {
    /// The first job's cluster. It was `then` in the previous hint, so its record is already in the CPU's cache.
    pub next: ClusterId,
    /// The second job's cluster.
    pub then: ClusterId,
}

/// An operation that a backend carries out. Each comment ends with the [`Reply`] that the operation gets.
#[derive(Debug)]
pub enum Operation {
    /// Read a release's newest revision: `Release`.
    ReadRelease(ReleaseKey),
    /// `helm install`: `Release`.
    Install(Arc<ReleaseRequest>),
    /// `helm upgrade`: `Release`.
    Upgrade(Arc<ReleaseRequest>),
    /// `helm uninstall`: `Done`.
    Uninstall {
        release: ReleaseKey,
        /// Whether the release's revisions stay.
        keep_history: bool,
        /// The profile's entry for the release, whose options apply. A release that has left `helmCharts` has none.
        entry: Option<Arc<ReleaseRequest>>,
    },
    /// `helm test`: `Done`.
    Test(ReleaseKey),
    /// Delete the record of a release's newest revision: `Done`.
    DropRevision(ReleaseKey),
    /// List the objects of a release: `Objects`.
    ListRelease(ReleaseKey),
    /// Read one object: `Objects`, which is empty if the object does not exist.
    Get(Arc<ObjectKey>),
    /// Apply one object: `Objects`, with the object as it is stored.
    Apply(Box<ApplyRequest>),
    /// List the objects of these kinds that carry Sveltos's owner metadata: `Objects`.
    ListOwned(Vec<Name>),
    /// Delete one object: `Done`.
    Delete(Arc<ObjectKey>),
    /// Replace an object's owner metadata and leave its content: `Done`.
    SetOwner(Arc<ObjectKey>, Arc<OwnerMetadata>),
    /// Replace an object's content as `kubectl edit` does, and leave its marks of ownership: `Done`.
    Replace(Arc<Manifest>),
    /// List objects with their status: `Listed`, or from a simulated cluster `Partial`.
    List(ListRequest),
    /// Read the manifest files under a path of a source: `Files`.
    ReadSource(Box<SourceRequest>),
    /// Run Kustomize: `Files`, with one file.
    Kustomize(Box<KustomizeRequest>),
}

/// The chart, values and options of an install or an upgrade.
#[derive(Debug, Clone)]
pub struct ReleaseRequest {
    pub release: ReleaseKey,
    pub repository_url: Name,
    pub repository_name: Name,
    pub chart: Name,
    /// An exact version, or a range.
    pub version: Name,
    pub values: Arc<Values>,
    pub options: HelmOptions,
    pub registry: Registry,
    /// The patches to apply to the chart's output.
    pub patches: Arc<Patches>,
    pub drift_exclusions: Vec<DriftExclusion>,
    /// Whether the request only says that the release exists, so that its chart is not to be rendered.
    pub is_placeholder: bool,
    /// Requests that render alike have the same digest.
    pub digest: Digest,
}

impl ReleaseRequest {
    /// A request for a release that an export lists, and whose values are not available.
    pub fn placeholder(release: &ReleaseKey, chart: &str, version: &str) -> Arc<Self> {
        Arc::new(Self {
            release: release.clone(),
            repository_url: Name::default(),
            repository_name: Name::default(),
            chart: chart.into(),
            version: version.into(),
            values: Arc::default(),
            options: HelmOptions::default(),
            registry: Registry::default(),
            patches: Arc::default(),
            drift_exclusions: Vec::new(),
            is_placeholder: true,
            digest: Digest::of(&(release, chart, version)),
        })
    }
}

/// The files to read from a source.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceRequest {
    pub source: SourceRef,
    /// The folder within the source.
    pub path: Name,
    /// The `spec.ignore` of a Flux source: patterns of the files that Flux leaves out.
    pub ignore: Name,
}

/// A kustomization to build.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct KustomizeRequest {
    pub input: KustomizeInput,
    pub path: Name,
    pub components: Vec<Name>,
}

/// The location of a kustomization's files.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum KustomizeInput {
    Source(SourceRef),
    /// A gzipped tar archive.
    Archive {
        bytes: Arc<[u8]>,
        /// Whether the archive comes from a Secret.
        is_secret: bool,
    },
}

/// The result of an operation that succeeded.
#[derive(Debug)]
pub enum Reply {
    Done,
    /// A release's newest revision.
    Release(Option<Arc<Revision>>),
    /// Stored objects.
    Objects(Vec<LiveObject>),
    /// Objects as kubectl would print them, or `None` if the cluster does not serve the kind.
    Listed(Option<Vec<Value>>),
    /// The objects that a simulation knows, and the ways in which a real cluster might list others.
    Partial(Option<Vec<Value>>, Vec<(ListingGap, Unknown)>),
    /// The texts of files, each with its position.
    Files(Arc<[SourceText]>),
}

/// The part of a listing that the simulation cannot supply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ListingGap {
    /// The workloads and pods of a chart that has no model.
    Workloads,
    /// The objects other than workloads of a chart that has only a model.
    ChartObjects,
    /// The status of the objects listed.
    Status,
}

/// The text of one file or data key.
#[derive(Debug, Clone)]
pub struct SourceText {
    pub source: Arc<fleet_twin_yaml::Source>,
    /// The digest of the text.
    pub digest: Digest,
}

impl SourceText {
    /// The text of a file.
    pub fn file(name: &str, text: &str) -> Self {
        Self {
            source: fleet_twin_yaml::Source::file(name, text),
            digest: Digest::of(text),
        }
    }

    /// The text of the string at `origin`.
    pub fn inside(origin: Origin, text: &str) -> Self {
        Self {
            source: fleet_twin_yaml::Source::inside(origin, text),
            digest: Digest::of(text),
        }
    }
}

/// The reason why an operation has no reply.
#[derive(Debug, Clone)]
pub enum JobError {
    /// The operation failed, as it would under Sveltos.
    Failed(Name),
    /// The backend cannot tell what would happen.
    Unknown(Unknown),
}

impl JobError {
    pub fn failed(message: impl ToString) -> Self {
        Self::Failed(message.to_string().into())
    }
}

pub type JobResult = Result<Reply, JobError>;
