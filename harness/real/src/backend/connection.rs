//! The connection to one real cluster: its client, its observer, and the channel back to the run.

use std::collections::BTreeMap;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fleet_twin_charts::LocalCharts;
use fleet_twin_model::api::{HelmOptions, ReleaseKey};
use fleet_twin_model::event::Change;
use fleet_twin_model::job::{JobId, JobResult, Operation, ReleaseRequest, Reply};
use fleet_twin_model::{ClusterTopology, Name, semver};
use tokio::sync::Semaphore;

use super::cleanup::RunFolder;
use super::errors::unknown;
use super::helm::{Archives, DeployCommand, Helm};
use super::observer::{ActiveWrite, ClusterObserver};
use super::{Options, lock};
use crate::cluster::{Cluster, Target};
use crate::helm_records::{Record, Status};

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// What all clusters of a run share.
pub(super) struct Shared {
    pub options: Options,
    /// The scenario's charts and sources. A `source` step replaces them, while running jobs keep the old ones.
    pub local_charts: Mutex<Arc<LocalCharts>>,
    pub helm: Helm,
    pub archives: Archives,
    /// Limits the jobs that call API servers at once.
    pub api_calls: Semaphore,
    pub run_folder: RunFolder,
}

pub(super) struct ClusterConnection {
    /// The position of this connection among those of the run.
    pub index: usize,
    /// The cluster's `namespace/name` in the scenario.
    pub name: Name,
    pub topology: ClusterTopology,
    /// The kubeconfig that helm is given.
    pub target: Target,
    pub cluster: Cluster,
    pub shared: Arc<Shared>,
    pub observer: Mutex<ClusterObserver>,
    /// The releases that this run has deployed, each with its last options.
    pub deployed: Mutex<BTreeMap<ReleaseKey, HelmOptions>>,
    pub outbox: Arc<Mutex<Sender<Message>>>,
}

/// A message from a connection to the run.
pub(super) struct Message {
    pub sent_at: Instant,
    /// The [`index`](ClusterConnection::index) of the sender.
    pub connection: usize,
    pub payload: Payload,
}

pub(super) enum Payload {
    Change(Change),
    JobFinished(JobId, JobResult),
}

/// Marks a write as under way for as long as it lives.
pub(super) struct WriteGuard<'c> {
    connection: &'c ClusterConnection,
    write: ActiveWrite,
}

impl ClusterConnection {
    /// Locks the observer for `work`, and sends the changes that come of it to the run.
    pub fn with_observer<T>(&self, work: impl FnOnce(&mut ClusterObserver) -> T) -> T {
        let mut observer = lock(&self.observer);
        let result = work(&mut observer);
        for change in observer.take_changes() {
            self.send(Payload::Change(change));
        }
        result
    }

    /// Adds a change to the timeline that no watch reports.
    pub fn emit(&self, change: Change) {
        self.with_observer(|observer| observer.emit(change));
    }

    pub fn send(&self, payload: Payload) {
        // The time is read under the lock, which keeps the messages of all connections in the order of their times.
        let outbox = lock(&self.outbox);
        let message = Message {
            sent_at: Instant::now(),
            connection: self.index,
            payload,
        };
        // Nobody listens once the run has ended.
        outbox.send(message).ok();
    }

    pub fn begin_write(&self, write: ActiveWrite) -> WriteGuard<'_> {
        self.with_observer(|observer| observer.scope.add_active_write(write.clone()));
        WriteGuard {
            connection: self,
            write,
        }
    }

    /// Carries out one of the engine's operations.
    pub async fn run(self: &Arc<Self>, operation: Operation) -> JobResult {
        // Helm has a limit of its own, and may wait for minutes.
        let uses_helm = matches!(
            operation,
            Operation::Install(_)
                | Operation::Upgrade(_)
                | Operation::Uninstall { .. }
                | Operation::Test(_)
        );
        let _permit = if uses_helm {
            None
        } else {
            self.shared.api_calls.acquire().await.ok()
        };
        match operation {
            Operation::ReadSource(request) => {
                self.with_supplies(move |local_charts| local_charts.read(&request))
                    .await
            }
            Operation::Kustomize(request) => {
                self.with_supplies(|local_charts| local_charts.build(*request))
                    .await
            }
            Operation::ReadRelease(release) => self.read_release(&release).await,
            Operation::Install(request) => self.deploy(&request, DeployCommand::Install).await,
            Operation::Upgrade(request) => self.deploy(&request, DeployCommand::Upgrade).await,
            Operation::Uninstall {
                release,
                keep_history,
                entry,
            } => {
                self.uninstall(&release, keep_history, entry.as_deref())
                    .await
            }
            Operation::Test(release) => self.test(&release).await,
            Operation::DropRevision(release) => self.drop_revision(&release).await,
            Operation::ListRelease(release) => {
                self.list_release(&release).await.map(Reply::Objects)
            }
            Operation::Get(key) => Ok(Reply::Objects(self.get(&key).await?.into_iter().collect())),
            Operation::Apply(request) => self.apply(&request).await,
            Operation::ListOwned(kinds) => self.list_owned(&kinds).await,
            Operation::Delete(key) => self.delete(&key).await,
            Operation::SetOwner(key, owner) => self.set_owner(&key, &owner).await,
            Operation::Replace(content) => {
                self.replace(&content, ActiveWrite::Object(content.key().clone()))
                    .await
            }
            Operation::List(request) => self.list(&request).await,
        }
    }

    /// Installs what an export says is there. A release that is there already is never changed to fit.
    pub async fn preload(self: &Arc<Self>, operation: Operation) -> JobResult {
        let Operation::Install(request) = &operation else {
            return self.run(operation).await;
        };
        if request.is_placeholder {
            return self.read_release(&request.release).await;
        }
        let history = self.history(&request.release).await?;
        let found = match history.last() {
            Some(newest) if newest.status != Status::Uninstalled => newest,
            _ => return self.run(operation).await,
        };
        let reply = self.read_release(&request.release).await?;
        let Some(difference) = difference_from_export(found, request) else {
            return Ok(reply);
        };
        let cause = format!(
            "cluster {} is not as the export has it: {} {difference}",
            self.name, found.release
        );
        Err(unknown(cause, "uninstall that release, or export again"))
    }

    /// Runs `work` on a blocking thread, since it reads the scenario's files and may run kustomize.
    pub async fn with_supplies<T: Send + 'static>(
        &self,
        work: impl FnOnce(&LocalCharts) -> T + Send + 'static,
    ) -> T {
        let local_charts = lock(&self.shared.local_charts).clone();
        tokio::task::spawn_blocking(move || work(&local_charts))
            .await
            .expect("reading the scenario's files does not panic")
    }
}

impl Drop for WriteGuard<'_> {
    fn drop(&mut self) {
        self.connection
            .with_observer(|observer| observer.scope.remove_active_write(&self.write));
    }
}

/// How the release in the cluster differs from the exported one, as the end of a sentence about it.
fn difference_from_export(found: &Record, exported: &ReleaseRequest) -> Option<String> {
    if found.status != Status::Deployed {
        return Some("is not deployed".into());
    }
    // The export may have only a range of versions.
    let exported_version = semver::Version::parse(&exported.version);
    if exported_version.is_some() && exported_version != semver::Version::parse(&found.version) {
        return Some(format!("is at {}, not {}", found.version, exported.version));
    }
    if exported.values.json().as_object() != Some(&found.values) {
        return Some("has other values".into());
    }
    None
}
