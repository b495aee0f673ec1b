//! The engine's operations on releases. The `helm` program writes; reading goes to its records directly.

mod flags;
mod post_render;
mod program;
mod pull;
mod repository;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_twin_charts::ChartSource;
use fleet_twin_model::api::{Hidden, LiveObject, ReleaseKey, Values};
use fleet_twin_model::event::{Change, HelmAction, UnknownScope};
use fleet_twin_model::job::{JobError, JobResult, ReleaseRequest, Reply};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

pub(super) use self::flags::Verb;
use self::post_render::PostRenderer;
pub(super) use self::program::Helm;
pub(super) use self::pull::Archives;
use super::objects::SVELTOS;
use super::seen::Write;
use super::site::{Site, unknown, unwritable};
use super::{lock, stand_in, stored, watches};
use crate::cluster::{ApplyOptions, Error, Kind, Scope, metadata};
use crate::records::{Record, Status};

/// How many of a release's objects are read at once.
const READS_AT_ONCE: usize = 8;

impl Site {
    /// A release's revisions, oldest first.
    pub async fn history(&self, release: &ReleaseKey) -> Result<Vec<Record>, Error> {
        let (kind, scope) = watches::records(
            release.namespace(),
            format!("owner=helm,name={}", release.name()),
        );
        let secrets = self.cluster.list(&kind, &scope).await?;
        let mut records: Vec<Record> = secrets.iter().filter_map(Record::decode).collect();
        records.retain(|record| record.release == *release);
        records.sort_by_key(|record| record.revision);
        Ok(records)
    }

    /// The history, once the timeline has it.
    async fn observed_history(&self, release: &ReleaseKey) -> Result<Vec<Record>, JobError> {
        self.catch_up(
            || self.history(release),
            |seen, records| seen.has_reached_records(release, records),
        )
        .await
    }

    pub async fn read_release(&self, release: &ReleaseKey) -> JobResult {
        self.seen(|seen| seen.adopt(release));
        let history = self.observed_history(release).await?;
        Ok(Reply::Release(history.last().map(|newest| {
            Arc::new(self.seen(|seen| seen.revision(newest)))
        })))
    }

    pub async fn deploy(self: &Arc<Self>, request: &Arc<ReleaseRequest>, verb: Verb) -> JobResult {
        let (release, helm) = (&request.release, &self.shared.helm);
        self.seen(|seen| seen.supply(request));
        let folder = self.shared.scratch.folder().map_err(unwritable)?;
        let history = self.history(release).await?;
        let chart = self.chart(request, &history, verb, folder.path()).await?;
        let _writing = self.writing(Write::Release(release.clone()));
        if verb == Verb::Upgrade && request.options.upgrade_options.upgrade_crds {
            self.upgrade_definitions(&chart).await?;
        }
        if verb == Verb::Install && request.options.install_options.create_namespace != Some(false)
        {
            let namespace =
                stored::key_in(&Kind::built_in("v1", "Namespace"), "", release.namespace());
            self.seen(|seen| seen.touch(&Arc::new(namespace), &Hidden::default()));
        }
        let mut command = helm.command_on(
            self,
            release,
            if verb == Verb::Install {
                "install"
            } else {
                "upgrade"
            },
        );
        command
            .args(flags::deploy(helm.major, &request.options, verb))
            .arg("--values=-");
        let renderer =
            PostRenderer::if_needed(self, request, verb, folder.path(), &mut command).await?;
        command.args(["--", release.name()]).arg(chart);
        lock(&self.deployed).insert(release.clone(), request.options.clone());
        let values = fleet_twin_programs::json_as_yaml(request.values.json());
        let hidden = self.seen(|seen| seen.hidden_in(release));
        let running = helm.run(command, &values, &request.options, &hidden);
        let outcome = match renderer {
            Some(renderer) => renderer.serve_during(running).await,
            None => running.await,
        };
        self.list_release(release).await?;
        outcome?;
        self.read_release(release).await
    }

    /// The chart's folder or archive. A stand-in is written into `folder`.
    async fn chart(
        self: &Arc<Self>,
        request: &Arc<ReleaseRequest>,
        history: &[Record],
        verb: Verb,
        folder: &Path,
    ) -> Result<PathBuf, JobError> {
        let (asked, stands_in, shape) = (request.clone(), self.shared.options.stand_in, self.shape);
        let source = self
            .supply(move |supplies| supplies.chart(&asked, stands_in))
            .await?;
        for text in self.shared.unchecked(request, &source)? {
            self.seen(|seen| seen.note_once(text));
        }
        match source {
            ChartSource::Path(path) => return std::path::absolute(path).map_err(unwritable),
            ChartSource::Repository if !stands_in => return self.shared.pull(request).await,
            ChartSource::Repository => stand_in::may_replace(history)?,
        }
        let current = history
            .iter()
            .rfind(|record| record.status == Status::Deployed)
            .or(history.last());
        let old = current.map(|record| self.seen(|seen| seen.revision(record).values));
        let values: Arc<Values> = request.options.upgraded_values(
            old.as_ref().filter(|_| verb == Verb::Upgrade),
            &request.values,
        );
        let asked = request.clone();
        let model = self
            .supply(move |supplies| supplies.model(&asked, &values, shape))
            .await?;
        if let Some(unknown) = model.unknown_pods.clone() {
            let scope = UnknownScope::Pods {
                namespace: request.release.namespace().into(),
            };
            self.seen(|seen| seen.tell(Change::Unknown { scope, unknown }));
        }
        for key in model.workloads.iter().map(|workload| workload.key()) {
            if key.namespace != *request.release.namespace() {
                self.ensure_namespace(&key.namespace).await?;
            }
        }
        let nodes = self
            .cluster
            .list(&Kind::built_in("v1", "Node"), &Scope::default())
            .await?;
        let runs_hooks = !flags::disables_hooks(&request.options, verb);
        let setting = stand_in::Setting {
            image: &self.shared.options.pod_image,
            nodes: &nodes,
            runs_hooks,
        };
        stand_in::write(&model, &setting, folder)
    }

    /// Helm never upgrades the CRDs of a chart's `crds` folder, so Sveltos applies them itself.
    async fn upgrade_definitions(&self, chart: &Path) -> Result<(), JobError> {
        for definition in stored::rendered(&self.shared.helm.definitions(chart).await?, "")
            .map_err(JobError::failed)?
        {
            self.cluster
                .apply(
                    &definition.value,
                    ApplyOptions {
                        manager: SVELTOS,
                        ..ApplyOptions::default()
                    },
                )
                .await?;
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
        let Some(newest) = history
            .last()
            .filter(|newest| !(keep_history && newest.status == Status::Uninstalled))
        else {
            return Ok(Reply::Done);
        };
        self.may_remove(release, &history, entry)?;
        // The kinds of an adopted release may not be watched yet.
        self.list_release(release).await?;
        let _writing = self.writing(Write::Release(release.clone()));
        let (helm, options) = (
            &self.shared.helm,
            entry.map(|entry| entry.options.clone()).unwrap_or_default(),
        );
        let mut command = helm.command_on(self, release, "uninstall");
        command
            .args(flags::uninstall(helm.major, &options, keep_history))
            .args(["--", release.name()]);
        let outcome = helm
            .run(
                command,
                "",
                &options,
                &self.seen(|seen| seen.hidden_in(release)),
            )
            .await;
        self.list_release(release).await?;
        if outcome.is_err()
            && self
                .history(release)
                .await?
                .last()
                .is_some_and(|left| left.status != Status::Uninstalled)
        {
            let (release, version) = (release.clone(), newest.version.clone());
            self.seen(|seen| {
                seen.tell(Change::Helm {
                    release,
                    action: HelmAction::Uninstall,
                    version,
                    ok: false,
                })
            });
        }
        outcome.map(|_| Reply::Done)
    }

    /// With stand-ins, a release of a real chart may go only if that chart is one of the scenario's own.
    fn may_remove(
        &self,
        release: &ReleaseKey,
        history: &[Record],
        entry: Option<&ReleaseRequest>,
    ) -> Result<(), JobError> {
        let is_on_disk = |entry| {
            matches!(
                lock(&self.shared.supplies).chart(entry, true),
                Ok(ChartSource::Path(_))
            )
        };
        let is_own = entry.is_some_and(is_on_disk) || lock(&self.deployed).contains_key(release);
        if self.shared.options.stand_in && !is_own {
            stand_in::may_replace(history)
        } else {
            Ok(())
        }
    }

    pub async fn test(&self, release: &ReleaseKey) -> JobResult {
        let helm = &self.shared.helm;
        let options = lock(&self.deployed)
            .get(release)
            .cloned()
            .unwrap_or_default();
        let mut command = helm.command_on(self, release, "test");
        command.args([&flags::timeout(&options), "--", release.name()]);
        match helm
            .run(
                command,
                "",
                &options,
                &self.seen(|seen| seen.hidden_in(release)),
            )
            .await
        {
            Err(JobError::Failed(cause)) => Err(JobError::failed(format!(
                "helm test failed for release {release}: {cause}"
            ))),
            other => other.map(|_| Reply::Done),
        }
    }

    /// Only the record of an unfinished operation is dropped: it may have ended since the engine looked.
    pub async fn drop_revision(&self, release: &ReleaseKey) -> JobResult {
        if let Some(newest) = self
            .history(release)
            .await?
            .last()
            .filter(|newest| newest.status.pending().is_some())
        {
            self.cluster
                .delete(
                    &Kind::built_in("v1", "Secret"),
                    release.namespace(),
                    &newest.secret,
                )
                .await?;
        }
        self.observed_history(release).await.map(|_| Reply::Done)
    }

    /// The release's objects as they are now, once the timeline has them so, and has lost those that are gone.
    pub async fn list_release(
        self: &Arc<Self>,
        release: &ReleaseKey,
    ) -> Result<Vec<LiveObject>, JobError> {
        let history = self.observed_history(release).await?;
        let manifest = history.last().map_or("", |newest| &newest.manifest);
        let listed = stored::rendered(manifest, release.namespace())
            .map_err(|cause| unknown(cause, "see `helm get manifest`"))?;
        let known = self.seen(|seen| seen.objects_of(release));
        let mut places: Vec<Place> = listed
            .iter()
            .map(|object| &object.value)
            .chain(known.iter().map(|object| &**object))
            .map(Place::of)
            .collect();
        places.sort();
        places.dedup();
        let reads = stream::iter(places).map(|place| self.clone().observed_at(place));
        let objects: Vec<_> = reads.buffered(READS_AT_ONCE).try_collect().await?;
        Ok(objects
            .into_iter()
            .flatten()
            .filter(|object| object.release.as_ref() == Some(release))
            .collect())
    }

    async fn observed_at(self: Arc<Self>, place: Place) -> Result<Option<LiveObject>, JobError> {
        match self.kind_in_group(&place.group, &place.kind).await? {
            Some(kind) if !place.name.is_empty() => {
                self.observed(&kind, &place.namespace, &place.name).await
            }
            _ => Ok(None),
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    group: String,
    kind: String,
    namespace: String,
    name: String,
}

impl Place {
    fn of(object: &Value) -> Self {
        let [kind, api_version] =
            ["kind", "apiVersion"].map(|field| object[field].as_str().unwrap_or_default());
        let [namespace, name] =
            ["namespace", "name"].map(|field| metadata(object, field).to_owned());
        Self {
            group: api_version
                .split_once('/')
                .map_or("", |(group, _)| group)
                .into(),
            kind: kind.into(),
            namespace,
            name,
        }
    }
}
