//! One real cluster: its client, what has been seen of it, and the way back to the run.

use std::collections::BTreeMap;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fleet_twin_charts::Supplies;
use fleet_twin_model::api::{HelmOptions, ReleaseKey};
use fleet_twin_model::event::{Change, Unknown, UnknownKind};
use fleet_twin_model::job::{JobError, JobId, JobResult, Operation, Reply};
use fleet_twin_model::{ClusterTopology, Name, semver};
use tokio::sync::Semaphore;

use super::helm::{Archives, Helm, Verb};
use super::scratch::Scratch;
use super::seen::{Seen, Watch, Write};
use super::{Options, lock};
use crate::cluster::{Cluster, Error, Kind, Target};
use crate::records::Status;

/// The most jobs that call API servers at once.
pub(super) const MAX_CALLS: usize = 32;
pub(super) const POLL: Duration = Duration::from_millis(25);

/// What all clusters of a run share.
pub(super) struct Shared {
    pub options: Options,
    pub supplies: Mutex<Arc<Supplies>>,
    pub helm: Helm,
    pub archives: Archives,
    pub calls: Semaphore,
    pub scratch: Scratch,
}

pub(super) struct Site {
    /// Its place among the run's sites.
    pub index: usize,
    /// As the scenario calls it: `namespace/name`.
    pub name: Name,
    pub shape: ClusterTopology,
    /// For helm.
    pub target: Target,
    pub cluster: Cluster,
    pub shared: Arc<Shared>,
    pub seen: Mutex<Seen>,
    pub watched: Mutex<BTreeMap<Watch, Kind>>,
    /// The releases that this run has deployed, each with its last options.
    pub deployed: Mutex<BTreeMap<ReleaseKey, HelmOptions>>,
    pub outbox: Arc<Mutex<Sender<Message>>>,
}

pub(super) struct Message {
    pub at: Instant,
    pub site: usize,
    pub news: News,
}

pub(super) enum News {
    Saw(Change),
    Finished(JobId, JobResult),
}

/// Marks a write as under way for as long as it lives.
pub(super) struct Writing<'s>(&'s Site, Write);

impl Site {
    /// Works on what has been seen, and sends on whatever that has to tell.
    pub fn seen<T>(&self, work: impl FnOnce(&mut Seen) -> T) -> T {
        let mut seen = lock(&self.seen);
        let result = work(&mut seen);
        seen.told
            .drain(..)
            .for_each(|change| self.send(News::Saw(change)));
        result
    }

    /// The lock keeps the messages of all sites in the order of their times.
    pub fn send(&self, news: News) {
        let outbox = lock(&self.outbox);
        // Nobody listens once the run has ended.
        outbox
            .send(Message {
                at: Instant::now(),
                site: self.index,
                news,
            })
            .ok();
    }

    pub fn writing(&self, write: Write) -> Writing<'_> {
        self.seen(|seen| seen.writing.push(write.clone()));
        Writing(self, write)
    }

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
            self.shared.calls.acquire().await.ok()
        };
        match operation {
            Operation::ReadSource(request) => {
                self.supply(move |supplies| supplies.read(&request)).await
            }
            Operation::Kustomize(request) => self.supply(|supplies| supplies.build(*request)).await,
            Operation::ReadRelease(release) => self.read_release(&release).await,
            Operation::Install(request) => self.deploy(&request, Verb::Install).await,
            Operation::Upgrade(request) => self.deploy(&request, Verb::Upgrade).await,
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
            Operation::ListOwned(kinds) => self.list_stamped(&kinds).await,
            Operation::Delete(key) => self.delete(&key).await,
            Operation::SetOwner(key, stamp) => self.set_owner(&key, &stamp).await,
            Operation::Replace(content) => {
                self.replace(&content, Write::Object(content.key().clone()))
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
        let Some(found) = history
            .last()
            .filter(|newest| newest.status != Status::Uninstalled)
        else {
            return self.run(operation).await;
        };
        let reply = self.read_release(&request.release).await?;
        let exported = semver::Version::parse(&request.version);
        let difference = match () {
            () if found.status != Status::Deployed => "is not deployed".into(),
            () if exported.is_some() && exported != semver::Version::parse(&found.version) => {
                format!("is at {}, not {}", found.version, request.version)
            }
            () if request.values.json().as_object() != Some(&found.values) => {
                "has other values".into()
            }
            () => return Ok(reply),
        };
        let cause = format!(
            "cluster {} is not as the export has it: {} {difference}",
            self.name, found.release
        );
        Err(unknown(cause, "uninstall that release, or export again"))
    }

    /// The scenario's files are read, and kustomize is run, off the threads that watch.
    pub async fn supply<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Supplies) -> T + Send + 'static,
    ) -> T {
        let supplies = lock(&self.shared.supplies).clone();
        let work = tokio::task::spawn_blocking(move || work(&supplies));
        work.await
            .expect("reading the scenario's files does not panic")
    }

    /// Reads something again and again, until the watches have come as far.
    pub async fn catch_up<T, F: Future<Output = Result<T, Error>>>(
        &self,
        read: impl Fn() -> F,
        has_reached: impl Fn(&mut Seen, &T) -> bool,
    ) -> Result<T, JobError> {
        const LOOKS_FOR_EACH_READ: usize = 8;
        let began = Instant::now();
        while began.elapsed() < self.shared.options.patience.max(Duration::from_secs(30)) {
            let read = read().await?;
            for _ in 0..LOOKS_FOR_EACH_READ {
                if self.seen(|seen| has_reached(seen, &read)) {
                    return Ok(read);
                }
                tokio::time::sleep(POLL).await;
            }
        }
        Err(unknown(
            "a watch of the cluster does not catch up",
            "check the load on its API server",
        ))
    }
}

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        self.0.seen(|seen| {
            seen.writing
                .iter()
                .position(|write| *write == self.1)
                .map(|at| seen.writing.remove(at))
        });
    }
}

pub(super) fn unknown(cause: impl Into<Name>, help: impl Into<Name>) -> JobError {
    JobError::Unknown(Unknown::new(UnknownKind::Unsupported, cause, help))
}

pub(super) fn unwritable(error: std::io::Error) -> JobError {
    unknown(
        format!("cannot use a temporary folder: {error}"),
        "set TMPDIR to a writable folder with free space",
    )
}

/// Sveltos would get the same answer, but for one about the user's own rights.
impl From<Error> for JobError {
    fn from(error: Error) -> Self {
        match &error {
            Error::Refused {
                code: 401 | 403,
                message,
            } if message == "Unauthorized" || message.contains(": User \"") => unknown(
                message.as_str(),
                "use a kubeconfig with the rights that Sveltos has",
            ),
            _ => Self::failed(error),
        }
    }
}
