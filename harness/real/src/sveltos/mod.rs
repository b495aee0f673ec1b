//! A real Sveltos, seen from outside: exported, watched, or given a scenario's steps.

mod access;
mod fleet;
mod mirror;
mod references;
mod snapshot;
mod summary;
mod watch;

use std::time::Instant;

use fleet_twin_model::api::keys::{LAST_APPLIED, UNREAD_METADATA};
use fleet_twin_model::api::{kinds, text};
use fleet_twin_model::{Diagnostic, Duration, Time};
use fleet_twin_run::RunError;
use serde_json::Value;
use tokio::runtime::Runtime;

pub use self::fleet::FleetConnection;
pub use self::snapshot::{Snapshot, SnapshotOptions};
pub use self::watch::Watch;
use crate::cluster::{Cluster, Error, Kind, Scope, Target, api_group};

/// The kinds without which a cluster has no Sveltos, by API group.
const REQUIRED_KINDS: [(&str, &str); 4] = [
    (kinds::LIB_GROUP, "SveltosCluster"),
    (kinds::CONFIG_GROUP, "ClusterProfile"),
    (kinds::CONFIG_GROUP, "Profile"),
    (kinds::CONFIG_GROUP, "ClusterSummary"),
];

/// A management cluster that answers, and that has Sveltos's CRDs. Its methods block.
pub struct ManagementCluster {
    runtime: Runtime,
    cluster: Cluster,
    /// The kinds of clusters, of profiles and of summaries, in that order.
    kinds: Vec<Kind>,
    /// The instant of time 0.
    began: Instant,
}

impl ManagementCluster {
    /// Connects, and only reads.
    pub fn connect(target: &Target) -> Result<Self, RunError> {
        let runtime = Runtime::new().map_err(|error| {
            RunError::Cluster(Diagnostic::new(format!("cannot start: {error}")))
        })?;
        let cluster = runtime
            .block_on(target.connect())
            .map_err(RunError::Input)?;
        let mut management = Self {
            runtime,
            cluster,
            kinds: Vec::new(),
            began: Instant::now(),
        };
        let capi_cluster = management.find_kind(kinds::CAPI_GROUP, "Cluster")?;
        management.kinds.extend(capi_cluster);
        for (group, name) in REQUIRED_KINDS {
            let Some(kind) = management.find_kind(group, name)? else {
                let server = management.cluster.server();
                let cause = format!("{server} does not serve {name}, so it has no Sveltos");
                let problem = Diagnostic::new(cause).help("name the management cluster");
                return Err(RunError::Input(problem));
            };
            management.kinds.push(kind);
        }
        Ok(management)
    }

    fn find_kind(&self, group: &str, kind: &str) -> Result<Option<Kind>, RunError> {
        self.call(self.cluster.find_kind(group, kind))
    }

    fn list(&self, kind: &Kind, scope: &Scope) -> Result<Vec<Value>, RunError> {
        self.call(self.cluster.list(kind, scope))
    }

    /// Waits for a call to the management cluster.
    fn call<T>(&self, call: impl Future<Output = Result<T, Error>>) -> Result<T, RunError> {
        self.runtime
            .block_on(call)
            .map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &Error) -> RunError {
        RunError::Cluster(cluster_failure(self.cluster.server(), error))
    }

    fn now(&self) -> Time {
        Time::ZERO + Duration::millis(self.began.elapsed().as_millis() as u64)
    }
}

/// The message for a failed call. `subject` names the cluster, or the object that was asked for.
fn cluster_failure(subject: &str, error: &Error) -> Diagnostic {
    Diagnostic::new(format!("{subject}: {error}")).help(match error.code() {
        Some(403) => "grant the rights that docs/live-sveltos.md lists",
        _ => "check that kubectl reaches this cluster with the same kubeconfig",
    })
}

/// Whether the object is a SveltosCluster or a Cluster API Cluster.
fn is_cluster(object: &Value) -> bool {
    matches!(
        (api_group(object), text(&object["kind"])),
        (kinds::LIB_GROUP, "SveltosCluster") | (kinds::CAPI_GROUP, "Cluster")
    )
}

/// Removes the metadata that changes with every write, and kubectl's copy of the object.
fn remove_volatile_metadata(object: &mut Value) {
    if let Some(fields) = object["metadata"].as_object_mut() {
        fields.retain(|field, _| !UNREAD_METADATA.contains(&field.as_str()));
        if let Some(Value::Object(annotations)) = fields.get_mut("annotations") {
            annotations.remove(LAST_APPLIED);
        }
    }
}

/// A copy of the object without its status and its volatile metadata.
fn without_status(object: &Value) -> Value {
    let mut copy = object.clone();
    remove_volatile_metadata(&mut copy);
    if let Some(fields) = copy.as_object_mut() {
        fields.remove("status");
    }
    copy
}
