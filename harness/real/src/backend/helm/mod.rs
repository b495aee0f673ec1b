//! The engine's operations on releases. Writes go through the `helm` program, and reads straight to its records.

mod archives;
mod flags;
mod post_render;
mod program;
mod repository;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_charts::ChartSource;
use fleet_twin_model::api::{HelmOptions, LiveObject, ReleaseKey};
use fleet_twin_model::event::{Change, HelmAction, UnknownScope};
use fleet_twin_model::job::{JobError, JobResult, ReleaseRequest, Reply};
use fleet_twin_programs::json_as_yaml;
use fleet_twin_programs::process::Program;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

pub(super) use self::archives::Archives;
pub(super) use self::flags::DeployCommand;
use self::post_render::PostRenderer;
pub(super) use self::program::Helm;
use super::connection::ClusterConnection;
use super::errors::{unknown, unwritable};
use super::objects::SVELTOS_FIELD_MANAGER;
use super::observer::ActiveWrite;
use super::{convert, lock, stand_in};
use crate::cluster::{ApplyOptions, Error, Kind, Scope, api_group, metadata};
use crate::helm_records::{self, Record, Status};

/// How many of a release's objects are read at once.
const READS_AT_ONCE: usize = 8;

impl ClusterConnection {
    /// A release's revisions, oldest first.
    pub async fn history(&self, release: &ReleaseKey) -> Result<Vec<Record>, Error> {
        let scope = helm_records::one_release(release);
        let secrets = self.cluster.list(&Kind::secret(), &scope).await?;
        let mut records: Vec<Record> = secrets.iter().filter_map(Record::decode).collect();
        records.retain(|record| record.release == *release);
        records.sort_by_key(|record| record.revision);
        Ok(records)
    }

    /// Reads the release's history, and returns it once the timeline has it.
    async fn observed_history(&self, release: &ReleaseKey) -> Result<Vec<Record>, JobError> {
        self.read_when_observed(
            || self.history(release),
            |observer, records| observer.cache.releases().has_seen(release, records),
        )
        .await
    }

    pub async fn read_release(&self, release: &ReleaseKey) -> JobResult {
        self.with_observer(|observer| observer.scope.release_inputs.add_release(release));
        let history = self.observed_history(release).await?;
        let newest = history.last().map(|newest| {
            self.with_observer(|observer| observer.scope.release_inputs.revision(newest))
        });
        Ok(Reply::Release(newest.map(Arc::new)))
    }

    pub async fn deploy(
        self: &Arc<Self>,
        request: &Arc<ReleaseRequest>,
        command: DeployCommand,
    ) -> JobResult {
        let release = &request.release;
        let options = &request.options;
        self.with_observer(|observer| observer.scope.release_inputs.add_request(request));
        let folder = self.shared.run_folder.job_folder().map_err(unwritable)?;
        let history = self.history(release).await?;
        let chart = self
            .chart_path(request, &history, command, folder.path())
            .await?;
        let _guard = self.begin_write(ActiveWrite::Release(release.clone()));
        match command {
            DeployCommand::Upgrade if options.upgrade_options.upgrade_crds => {
                self.upgrade_crds(&chart).await?;
            }
            DeployCommand::Install if options.install_options.create_namespace != Some(false) => {
                self.include_namespace(release.namespace());
            }
            _ => {}
        }

        let mut helm = self.helm_command(command.name(), release);
        helm.args(flags::deploy(self.shared.helm.major, options, command));
        helm.arg("--values=-");
        let renderer =
            PostRenderer::if_needed(self, request, command, folder.path(), &mut helm).await?;
        helm.args(["--", release.name()]).arg(chart);
        lock(&self.deployed).insert(release.clone(), options.clone());
        let values = json_as_yaml(request.values.json());
        let running = self.run_helm(helm, &values, release, options);
        let outcome = match renderer {
            Some(renderer) => renderer.serve_during(running).await,
            None => running.await,
        };
        // A failed operation may have written objects too, and the timeline is to have them before the result.
        self.list_release(release).await?;
        outcome?;
        self.read_release(release).await
    }

    async fn run_helm(
        &self,
        helm: Program,
        input: &str,
        release: &ReleaseKey,
        options: &HelmOptions,
    ) -> Result<String, JobError> {
        let hidden = self.with_observer(|observer| observer.hidden_in_release(release));
        self.shared.helm.run(helm, input, options, &hidden).await
    }

    /// The chart's folder or archive. A stand-in is written into `folder`.
    async fn chart_path(
        self: &Arc<Self>,
        request: &Arc<ReleaseRequest>,
        history: &[Record],
        command: DeployCommand,
        folder: &Path,
    ) -> Result<PathBuf, JobError> {
        let uses_stand_ins = self.shared.options.stand_in;
        let owned_request = request.clone();
        let source = self
            .with_supplies(move |local_charts| local_charts.chart(&owned_request, uses_stand_ins))
            .await?;
        for note in self.shared.skipped_checks(request, &source)? {
            self.with_observer(|observer| observer.note_once(note));
        }
        match source {
            ChartSource::Path(path) => std::path::absolute(path).map_err(unwritable),
            ChartSource::Repository if uses_stand_ins => {
                self.write_stand_in(request, history, command, folder).await
            }
            ChartSource::Repository => self.shared.pull(request).await,
        }
    }

    async fn write_stand_in(
        self: &Arc<Self>,
        request: &Arc<ReleaseRequest>,
        history: &[Record],
        command: DeployCommand,
        folder: &Path,
    ) -> Result<PathBuf, JobError> {
        stand_in::check_replaceable(history)?;
        let mut old_values = None;
        if command == DeployCommand::Upgrade
            && let Some(current) = current_record(history)
        {
            let revision =
                self.with_observer(|observer| observer.scope.release_inputs.revision(current));
            old_values = Some(revision.values);
        }
        let values = request
            .options
            .upgraded_values(old_values.as_ref(), &request.values);
        let owned_request = request.clone();
        let topology = self.topology;
        let model = self
            .with_supplies(move |local_charts| {
                local_charts.model(&owned_request, &values, topology)
            })
            .await?;
        if let Some(unknown) = model.unknown_pods.clone() {
            let namespace = request.release.namespace().into();
            let scope = UnknownScope::Pods { namespace };
            self.emit(Change::Unknown { scope, unknown });
        }
        for workload in model.workloads.iter() {
            let namespace = &workload.key().namespace;
            if *namespace != *request.release.namespace() {
                self.ensure_namespace(namespace).await?;
            }
        }
        let nodes = self
            .cluster
            .list(&Kind::built_in("v1", "Node"), &Scope::default())
            .await?;
        let environment = stand_in::Environment {
            image: &self.shared.options.pod_image,
            nodes: &nodes,
            runs_hooks: !flags::disables_hooks(&request.options, command),
        };
        stand_in::write(&model, &environment, folder)
    }

    /// Helm never upgrades the CRDs of a chart's `crds` folder, so Sveltos applies them itself.
    async fn upgrade_crds(&self, chart: &Path) -> Result<(), JobError> {
        let text = self.shared.helm.show_crds(chart).await?;
        let options = ApplyOptions {
            manager: SVELTOS_FIELD_MANAGER,
            ..ApplyOptions::default()
        };
        for crd in convert::parse_rendered(&text, "").map_err(JobError::failed)? {
            self.cluster.apply(&crd.value, options).await?;
        }
        Ok(())
    }

    pub async fn uninstall(
        self: &Arc<Self>,
        release: &ReleaseKey,
        keep_history: bool,
        entry: Option<&ReleaseRequest>,
    ) -> JobResult {
        let history = self.history(release).await?;
        let Some(newest) = history.last() else {
            return Ok(Reply::Done);
        };
        if keep_history && newest.status == Status::Uninstalled {
            return Ok(Reply::Done);
        }
        if self.shared.options.stand_in && !self.is_scenarios_own(release, entry) {
            stand_in::check_replaceable(&history)?;
        }
        // The kinds of an adopted release may not be watched yet.
        self.list_release(release).await?;
        let _guard = self.begin_write(ActiveWrite::Release(release.clone()));
        let options = entry.map(|entry| entry.options.clone()).unwrap_or_default();
        let mut helm = self.helm_command("uninstall", release);
        helm.args(flags::uninstall(
            self.shared.helm.major,
            &options,
            keep_history,
        ));
        helm.args(["--", release.name()]);
        let outcome = self.run_helm(helm, "", release, &options).await;
        self.list_release(release).await?;
        let Err(error) = outcome else {
            return Ok(Reply::Done);
        };
        // No record says that an uninstall has failed, so no watch can report it.
        let history_after = self.history(release).await?;
        if history_after
            .last()
            .is_some_and(|record| record.status != Status::Uninstalled)
        {
            self.emit(Change::Helm {
                release: release.clone(),
                action: HelmAction::Uninstall,
                version: newest.version.clone(),
                ok: false,
            });
        }
        Err(error)
    }

    /// Whether the release's chart is among the scenario's files, or this run has deployed the release.
    fn is_scenarios_own(&self, release: &ReleaseKey, entry: Option<&ReleaseRequest>) -> bool {
        let is_on_disk = entry.is_some_and(|entry| {
            let source = lock(&self.shared.local_charts).chart(entry, true);
            matches!(source, Ok(ChartSource::Path(_)))
        });
        is_on_disk || lock(&self.deployed).contains_key(release)
    }

    pub async fn test(&self, release: &ReleaseKey) -> JobResult {
        let options = lock(&self.deployed)
            .get(release)
            .cloned()
            .unwrap_or_default();
        let mut helm = self.helm_command("test", release);
        helm.args([&flags::timeout(&options), "--", release.name()]);
        match self.run_helm(helm, "", release, &options).await {
            Ok(_) => Ok(Reply::Done),
            Err(JobError::Failed(cause)) => Err(JobError::failed(format!(
                "helm test failed for release {release}: {cause}"
            ))),
            Err(unknown) => Err(unknown),
        }
    }

    /// Drops the newest record only if its operation is still pending, as that may have ended since the engine looked.
    pub async fn drop_revision(&self, release: &ReleaseKey) -> JobResult {
        let history = self.history(release).await?;
        if let Some(newest) = history.last()
            && newest.status.pending().is_some()
        {
            self.cluster
                .delete(&Kind::secret(), release.namespace(), &newest.secret_name)
                .await?;
        }
        self.observed_history(release).await?;
        Ok(Reply::Done)
    }

    /// Reads the release's objects, and returns them once the timeline has them, and has lost those that are gone.
    pub async fn list_release(
        self: &Arc<Self>,
        release: &ReleaseKey,
    ) -> Result<Vec<LiveObject>, JobError> {
        let history = self.observed_history(release).await?;
        let manifest = history.last().map_or("", |newest| &newest.manifest);
        let rendered = convert::parse_rendered(manifest, release.namespace())
            .map_err(|cause| unknown(cause, "see `helm get manifest`"))?;
        let cached = self.with_observer(|observer| observer.objects_of_release(release));
        let mut references = BTreeSet::new();
        references.extend(
            rendered
                .iter()
                .map(|document| ObjectRef::to(&document.value)),
        );
        references.extend(cached.iter().map(|object| ObjectRef::to(object)));
        let objects: Vec<_> = stream::iter(references)
            .map(|reference| self.clone().get_referenced(reference))
            .buffered(READS_AT_ONCE)
            .try_collect()
            .await?;
        Ok(objects
            .into_iter()
            .flatten()
            .filter(|object| object.release.as_ref() == Some(release))
            .collect())
    }

    async fn get_referenced(
        self: Arc<Self>,
        object: ObjectRef,
    ) -> Result<Option<LiveObject>, JobError> {
        match self.cluster.find_kind(&object.group, &object.kind).await? {
            Some(kind) if !object.name.is_empty() => {
                self.get_observed(&kind, &object.namespace, &object.name)
                    .await
            }
            _ => Ok(None),
        }
    }
}

/// The revision whose values an upgrade starts from: the deployed one, or else the newest.
fn current_record(history: &[Record]) -> Option<&Record> {
    history
        .iter()
        .rfind(|record| record.status == Status::Deployed)
        .or(history.last())
}

/// An object as a manifest names it, before the cluster has said whether its kind has namespaces.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ObjectRef {
    group: String,
    kind: String,
    namespace: String,
    name: String,
}

impl ObjectRef {
    fn to(object: &Value) -> Self {
        Self {
            group: api_group(object).into(),
            kind: object["kind"].as_str().unwrap_or_default().into(),
            namespace: metadata(object, "namespace").into(),
            name: metadata(object, "name").into(),
        }
    }
}
