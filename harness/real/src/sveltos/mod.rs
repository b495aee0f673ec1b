//! A real Sveltos, seen from outside: exported, watched, or given a scenario's steps.

mod access;
mod management;
mod references;
mod site;
mod snapshot;
mod summary;
mod watch;

use std::time::Instant;

use fleet_twin_model::api::keys::{LAST_APPLIED, UNREAD_METADATA};
use fleet_twin_model::api::{kinds, text};
use fleet_twin_model::{Diagnostic, Duration, Time};
use fleet_twin_run::observed::Setback;
use serde_json::Value;
use tokio::runtime::Runtime;

pub use self::access::Bindings;
pub use self::site::RealSite;
pub use self::snapshot::{Snapshot, SnapshotOptions};
pub use self::watch::Watch;
use crate::cluster::{Cluster, Error, Kind, Target, metadata};

/// A management cluster that answers, and that has Sveltos's CRDs.
pub struct Management {
    runtime: Runtime,
    cluster: Cluster,
    /// The kinds of clusters, of profiles and of summaries, in that order.
    kinds: Vec<Kind>,
    began: Instant,
}

impl Management {
    /// Connects, and only reads.
    pub fn connect(target: &Target) -> Result<Self, Setback> {
        let runtime = Runtime::new()
            .map_err(|error| Setback::Cluster(Diagnostic::new(format!("cannot start: {error}"))))?;
        let cluster = runtime.block_on(target.connect()).map_err(Setback::Input)?;
        let mut management = Self {
            runtime,
            cluster,
            kinds: Vec::new(),
            began: Instant::now(),
        };
        management
            .kinds
            .extend(management.kind(kinds::CAPI_GROUP, "Cluster")?);
        let config =
            ["ClusterProfile", "Profile", "ClusterSummary"].map(|kind| (kinds::CONFIG_GROUP, kind));
        for (group, kind) in [(kinds::LIB_GROUP, "SveltosCluster")]
            .into_iter()
            .chain(config)
        {
            let missing = Diagnostic::new(format!(
                "{} does not serve {kind}, so it has no Sveltos",
                management.cluster.server()
            ));
            let found = management.kind(group, kind)?;
            management
                .kinds
                .push(found.ok_or(Setback::Input(missing.help("name the management cluster")))?);
        }
        Ok(management)
    }

    /// None if the cluster does not serve it.
    fn kind(&self, group: &str, kind: &str) -> Result<Option<Kind>, Setback> {
        match self
            .runtime
            .block_on(self.cluster.kind_in_group(group, kind))
        {
            Err(Error::NotServed { .. }) => Ok(None),
            found => found.map(Some).map_err(|error| self.failure(&error)),
        }
    }

    fn failure(&self, error: &Error) -> Setback {
        Setback::Cluster(failure(self.cluster.server(), error))
    }

    fn now(&self) -> Time {
        Time::ZERO + Duration::millis(self.began.elapsed().as_millis() as u64)
    }
}

fn failure(place: &str, error: &Error) -> Diagnostic {
    Diagnostic::new(format!("{place}: {error}")).help(match error.code() {
        Some(403) => "grant the rights that docs/live-sveltos.md lists",
        _ => "check that kubectl reaches this cluster with the same kubeconfig",
    })
}

/// An object's `namespace/name`, or its name alone.
fn path(object: &Value) -> String {
    match (metadata(object, "namespace"), metadata(object, "name")) {
        ("", name) => name.into(),
        (namespace, name) => format!("{namespace}/{name}"),
    }
}

fn is_cluster(object: &Value) -> bool {
    let group = text(&object["apiVersion"])
        .split('/')
        .next()
        .unwrap_or_default();
    matches!(
        (group, text(&object["kind"])),
        (kinds::LIB_GROUP, "SveltosCluster") | (kinds::CAPI_GROUP, "Cluster")
    )
}

/// Removes what changes with every write, and kubectl's copy of the object.
fn tidy(object: &mut Value) {
    if let Some(fields) = object["metadata"].as_object_mut() {
        fields.retain(|field, _| !UNREAD_METADATA.contains(&field.as_str()));
        if let Some(Value::Object(annotations)) = fields.get_mut("annotations") {
            annotations.remove(LAST_APPLIED);
        }
    }
}
