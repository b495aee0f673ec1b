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
    /// None for a job of a task.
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

/// The clusters of the jobs that wait at the head of the workers' queue.
#[derive(Debug, Clone, Copy)]
pub struct Upcoming {
    /// Of the first. It was `then` the time before, so its record has arrived.
    pub next: ClusterId,
    /// Of the second.
    pub then: ClusterId,
}

/// What a backend can be asked. Each names the [`Reply`] that it gets.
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
        /// Which.
        release: ReleaseKey,
        /// Whether its revisions stay.
        keep_history: bool,
        /// The profile's entry for it, whose options apply; none for a release that has left the list.
        entry: Option<Arc<ReleaseRequest>>,
    },
    /// `helm test`: `Done`.
    Test(ReleaseKey),
    /// Delete the record of a release's newest revision: `Done`.
    DropRevision(ReleaseKey),
    /// List the objects of a release: `Objects`.
    ListRelease(ReleaseKey),
    /// Read one object: `Objects`, with it or empty.
    Get(Arc<ObjectKey>),
    /// Apply one object: `Objects`, with it as stored.
    Apply(Box<ApplyRequest>),
    /// List the objects of these kinds that carry a stamp: `Objects`.
    ListOwned(Vec<Name>),
    /// Delete one object: `Done`.
    Delete(Arc<ObjectKey>),
    /// Replace an object's stamp and leave its content: `Done`.
    SetOwner(Arc<ObjectKey>, Arc<OwnerMetadata>),
    /// Replace an object's content as `kubectl edit` does, and leave its marks of ownership: `Done`.
    Replace(Arc<Manifest>),
    /// List objects with their status: `Listed`, or from a simulated cluster `Partial`.
    List(ListRequest),
    /// Read the manifest files under a path of a source: `Files`.
    ReadSource(Box<SourceRequest>),
    /// Run Kustomize: `Files`, with one.
    Kustomize(Box<KustomizeRequest>),
}

/// What to install or upgrade to.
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
    /// To apply to the chart's output.
    pub patches: Arc<Patches>,
    pub drift_exclusions: Vec<DriftExclusion>,
    /// Whether it only says that the release exists, so that its chart is not to be rendered.
    pub is_placeholder: bool,
    /// Equal for requests that render alike.
    pub digest: Digest,
}

impl ReleaseRequest {
    /// For a release that an export lists, and whose values cannot be had.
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
    /// The source that holds them.
    pub source: SourceRef,
    /// The folder within the source.
    pub path: Name,
    /// The `spec.ignore` of a Flux source: patterns of the files that Flux leaves out.
    pub ignore: Name,
}

/// What to build.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct KustomizeRequest {
    pub input: KustomizeInput,
    pub path: Name,
    pub components: Vec<Name>,
}

/// Where a kustomization's files are.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum KustomizeInput {
    /// In a source.
    Source(SourceRef),
    /// In a gzipped tar archive.
    Archive {
        /// The packed files.
        bytes: Arc<[u8]>,
        /// Whether a Secret holds them.
        is_secret: bool,
    },
}

/// What an operation returns.
#[derive(Debug)]
pub enum Reply {
    /// Nothing to tell.
    Done,
    /// A release's newest revision.
    Release(Option<Arc<Revision>>),
    /// Stored objects.
    Objects(Vec<LiveObject>),
    /// Objects as kubectl would print them; none when the cluster does not serve the kind.
    Listed(Option<Vec<Value>>),
    /// The objects that a simulation knows, and the ways in which a real cluster might list others.
    Partial(Option<Vec<Value>>, Vec<(Gap, Unknown)>),
    /// Texts, each with its place.
    Files(Arc<[SourceText]>),
}

/// What a simulated listing lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gap {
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
    /// The text, which knows its place.
    pub source: Arc<fleet_twin_yaml::Source>,
    /// Equal for equal texts.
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

/// Why an operation has no reply.
#[derive(Debug, Clone)]
pub enum JobError {
    /// It failed, as it would under Sveltos.
    Failed(Name),
    /// The backend cannot tell what would happen.
    Unknown(Unknown),
}

impl JobError {
    /// A failure with this message.
    pub fn failed(message: impl ToString) -> Self {
        Self::Failed(message.to_string().into())
    }
}

/// How a job ended.
pub type JobResult = Result<Reply, JobError>;
