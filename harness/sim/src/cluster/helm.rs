//! Helm's operations.
//!
//! An install or upgrade records a pending revision and applies the chart's objects, and some time
//! later marks the revision deployed or failed. One that fails before it records a revision, such as
//! for a chart that does not render, is no `helm` event: the cluster never heard of it.

use std::sync::Arc;

use fleet_twin_apiserver::ApiError;
use fleet_twin_charts::{BundledCni, Catalog, Rendering};
use fleet_twin_model::api::{DriftExclusion, LiveObject, Manifest, ObjectKey, ReleaseKey, Values};
use fleet_twin_model::event::{Change, HelmAction, ReleaseStatus, Revision, UnknownScope};
use fleet_twin_model::job::{JobError, JobId, JobResult, ReleaseRequest, Reply};
use fleet_twin_model::{Duration, Time};

use super::Cluster;
use super::objects::Author;
use crate::queue::Wake;
use crate::releases::ReleaseRecord;
use crate::rollout::satisfies_helm;
use crate::world::World;

const INJECTED_FAILURE: &str = "the helmFails fault is active";

/// How a chart's objects get into a cluster. A rollback applies them as an upgrade does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum HelmVerb {
    Install,
    Upgrade,
}

impl HelmVerb {
    fn action(self) -> HelmAction {
        match self {
            Self::Install => HelmAction::Install,
            Self::Upgrade => HelmAction::Upgrade,
        }
    }

    fn pending_status(self) -> ReleaseStatus {
        match self {
            Self::Install => ReleaseStatus::PendingInstall,
            Self::Upgrade => ReleaseStatus::PendingUpgrade,
        }
    }
}

/// An install or upgrade whose objects are applied, and that has yet to end.
pub(super) struct HelmOperation {
    /// Identifies the operation within its cluster.
    id: u32,
    /// A preloaded operation has no job.
    job: Option<JobId>,
    request: Arc<ReleaseRequest>,
    rendering: Arc<Rendering>,
    verb: HelmVerb,
    error: Option<String>,
    /// Whether its own work is done, and it waits for pods.
    is_waiting: bool,
    /// When its own work is done, or when its wait times out.
    due: Time,
    deadline: Time,
}

/// An install or upgrade spends half its time fetching and rendering the chart, and half applying it.
pub(super) fn phase_duration(world: &World) -> Duration {
    Duration::millis(world.timings().helm.as_millis() / 2)
}

fn final_status(succeeded: bool) -> ReleaseStatus {
    if succeeded {
        ReleaseStatus::Deployed
    } else {
        ReleaseStatus::Failed
    }
}

impl Cluster {
    /// Starts an install or an upgrade. Returns `None` while it goes on.
    pub(super) fn start_helm(
        &mut self,
        world: &mut World,
        catalog: &mut Catalog,
        job: Option<JobId>,
        request: Arc<ReleaseRequest>,
        verb: HelmVerb,
    ) -> Option<JobResult> {
        let rendering = match self.begin_revision(world, catalog, &request, verb) {
            Ok(rendering) => rendering,
            Err(error) => return Some(Err(error)),
        };
        let error = if self.faults.helm_fails() {
            Some(INJECTED_FAILURE.to_owned())
        } else if rendering.fails_to_apply && !world.is_preloading() {
            let version = &rendering.version;
            Some(format!("version {version} of the chart fails to apply"))
        } else {
            let result = self.apply_chart(world, &request, &rendering, verb);
            result.err().map(|error| error.to_string())
        };
        let due = self.end_time(world, phase_duration(world));
        let operation = HelmOperation {
            // Each operation draws a duration, so the count of draws tells them apart.
            id: self.jitter.draws(),
            job,
            deadline: world.now() + request.options.timeout(),
            request,
            rendering,
            verb,
            error,
            is_waiting: false,
            due,
        };
        if world.is_preloading() {
            return Some(self.conclude(world, operation));
        }
        world.schedule(due, Wake::Helm(self.handle.id, operation.id));
        // A cluster seldom has more than one operation, and a fleet has many clusters.
        self.helm_operations.reserve_exact(1);
        self.helm_operations.push(operation);
        None
    }

    /// Makes Helm's checks, renders the chart, and records the pending revision.
    fn begin_revision(
        &mut self,
        world: &mut World,
        catalog: &mut Catalog,
        request: &ReleaseRequest,
        verb: HelmVerb,
    ) -> Result<Arc<Rendering>, JobError> {
        let values = match verb {
            HelmVerb::Install => request.values.clone(),
            HelmVerb::Upgrade => self.upgrade_values(request),
        };
        self.check_release_status(request, verb)?;
        let rendering = catalog.render(request, &values, &self.handle.name, self.topology)?;
        if !world.is_preloading() {
            self.check_ownership(request, verb, &rendering)?;
        }
        self.prepare_namespace(world, request, &rendering)
            .map_err(JobError::failed)?;

        if let Some(unknown) = rendering.unknown_pods.clone() {
            let namespace = request.release.namespace().into();
            let scope = UnknownScope::Pods { namespace };
            self.emit(world, Change::Unknown { scope, unknown });
        }
        if let Some(text) = rendering.note.clone() {
            self.emit(world, Change::Note { text });
        }
        self.add_revision(world, request, verb.pending_status(), values, &rendering);
        Ok(rendering)
    }

    fn check_release_status(
        &self,
        request: &ReleaseRequest,
        verb: HelmVerb,
    ) -> Result<(), JobError> {
        use ReleaseStatus::{Failed, Uninstalled};

        let newest = self.releases.newest_revision(&request.release);
        let may_replace = request.options.install_options.replace.unwrap_or(true);
        match (verb, newest.map(|revision| revision.status)) {
            (HelmVerb::Install, None) => Ok(()),
            (HelmVerb::Install, Some(Uninstalled | Failed)) if may_replace => Ok(()),
            (HelmVerb::Install, Some(_)) => {
                Err(JobError::failed("cannot reuse a name that is still in use"))
            }
            (HelmVerb::Upgrade, Some(status)) if status.is_pending() => Err(JobError::failed(
                "another operation (install/upgrade/rollback) is in progress",
            )),
            (HelmVerb::Upgrade, None | Some(Uninstalled)) => {
                let name = request.release.name();
                let message = format!("\"{name}\" has no deployed releases");
                Err(JobError::failed(message))
            }
            (HelmVerb::Upgrade, Some(_)) => Ok(()),
        }
    }

    fn upgrade_values(&self, request: &ReleaseRequest) -> Arc<Values> {
        let current = self
            .releases
            .last_deployed(&request.release)
            .or(self.releases.newest(&request.release));
        let current_values = current.map(|record| &record.revision.values);
        request
            .options
            .upgraded_values(current_values, &request.values)
    }

    /// Helm refuses to overwrite an object that is not the release's own, unless `takeOwnership` is set.
    fn check_ownership(
        &self,
        request: &ReleaseRequest,
        verb: HelmVerb,
        rendering: &Rendering,
    ) -> Result<(), JobError> {
        let take_ownership = match verb {
            HelmVerb::Install => request.options.install_options.take_ownership,
            HelmVerb::Upgrade => request.options.upgrade_options.take_ownership,
        };
        if take_ownership {
            return Ok(());
        }
        for manifest in &rendering.objects {
            let key = manifest.key();
            if let Some(object) = self.api.get(key)
                && object.release.as_ref() != Some(&request.release)
            {
                return Err(JobError::failed(format!(
                    "{key} exists and cannot be imported into the current release: invalid ownership metadata"
                )));
            }
        }
        Ok(())
    }

    /// The release's namespace has to exist, unless the chart itself or `createNamespace` creates it.
    fn prepare_namespace(
        &mut self,
        world: &mut World,
        request: &ReleaseRequest,
        rendering: &Rendering,
    ) -> Result<(), ApiError> {
        let namespace = request.release.namespace();
        let mut keys = rendering.objects.iter().map(|manifest| manifest.key());
        if keys.any(|key| key.kind == "Namespace" && key.name == *namespace) {
            return Ok(());
        }
        let create_namespace = request.options.install_options.create_namespace;
        if world.is_preloading() || create_namespace.unwrap_or(true) {
            self.ensure_namespace(world, namespace)
        } else {
            self.api.require_namespace(namespace)
        }
    }

    fn apply_chart(
        &mut self,
        world: &mut World,
        request: &ReleaseRequest,
        rendering: &Rendering,
        verb: HelmVerb,
    ) -> Result<(), ApiError> {
        // CRDs from a chart's `crds` folder belong to no release, and are upgraded only on request.
        for crd in &rendering.crds {
            let is_new = verb == HelmVerb::Install && !self.api.contains(crd.key());
            if is_new || request.options.upgrade_options.upgrade_crds {
                let write = self.api.prepare_apply(crd)?;
                self.commit(world, write, Author::Controller);
            }
        }
        let release = &request.release;
        for manifest in &rendering.objects {
            let keep = DriftExclusion::paths_for(&request.drift_exclusions, manifest);
            let write = self.api.prepare_helm_apply(manifest, release, &keep)?;
            if write.is_noop() {
                continue;
            }
            let namespace = &manifest.key().namespace;
            if *namespace != *release.namespace() {
                self.ensure_namespace(world, namespace)?;
            }
            self.commit(world, write, Author::Controller);
        }
        if verb == HelmVerb::Upgrade {
            self.prune(world, release, &rendering.objects);
        }
        Ok(())
    }

    /// Deletes the release's objects, except those in `desired` and those whose resource policy is `keep`.
    fn prune(&mut self, world: &mut World, release: &ReleaseKey, desired: &[Arc<Manifest>]) {
        let stays = |manifest: &Manifest| {
            manifest.annotation("helm.sh/resource-policy") == Some("keep")
                || desired.iter().any(|other| other.key() == manifest.key())
        };
        let objects = self.api.objects().values();
        let stale: Vec<Arc<ObjectKey>> = objects
            .filter(|object| object.release.as_ref() == Some(release) && !stays(&object.manifest))
            .map(|object| object.manifest.key().clone())
            .collect();
        for key in stale {
            self.delete(world, &key, Author::Controller);
        }
    }

    pub fn is_helm_due(&self, id: u32, at: Time) -> bool {
        self.helm_operations
            .iter()
            .any(|operation| operation.id == id && operation.due == at)
    }

    /// An operation has done its own work, or its wait has timed out.
    pub fn continue_helm(&mut self, world: &mut World, id: u32) {
        let index = self
            .helm_operations
            .iter()
            .position(|operation| operation.id == id)
            .expect("only an operation that is due continues");
        let operation = &mut self.helm_operations[index];
        let options = &operation.request.options;
        // Its own work is held to the timeout without the random variation, so that attempts end alike.
        let work = phase_duration(world) * self.faults.slowdown();
        if operation.error.is_none() && (operation.is_waiting || work > options.timeout()) {
            operation.error = Some("context deadline exceeded".into());
        }
        if operation.error.is_none() && (options.wait || options.atomic) {
            operation.is_waiting = true;
            operation.due = operation.deadline.max(world.now() + Duration::millis(1));
            world.schedule(operation.due, Wake::Helm(self.handle.id, id));
        } else {
            self.end_operation(world, index);
        }
    }

    /// Ends the operations whose pods are now ready enough.
    #[inline]
    pub fn end_satisfied_waits(&mut self, world: &mut World) {
        while let Some(index) = self.helm_operations.iter().position(|operation| {
            operation.is_waiting && self.are_workloads_ready(&operation.rendering)
        }) {
            self.end_operation(world, index);
        }
    }

    /// The controller has died, so the revisions of its operations stay pending.
    pub fn abandon_helm_operations(&mut self) {
        self.helm_operations.clear();
    }

    fn are_workloads_ready(&self, rendering: &Rendering) -> bool {
        rendering
            .helm_objects()
            .iter()
            .filter_map(|manifest| self.workload_index(manifest))
            .map(|index| &self.workloads[index])
            .all(|workload| {
                workload.exists()
                    && satisfies_helm(workload.spec(), workload.pods(), self.nodes.len())
            })
    }

    fn end_operation(&mut self, world: &mut World, index: usize) {
        let operation = self.helm_operations.remove(index);
        self.helm_operations.shrink_to_fit();
        let job = operation.job;
        let result = self.conclude(world, operation);
        if let Some(job) = job {
            world.finish_job(job, result);
        }
    }

    /// Marks the revision deployed or failed. With `atomic`, a failure is undone.
    fn conclude(&mut self, world: &mut World, operation: HelmOperation) -> JobResult {
        let request = &operation.request;
        let release = &request.release;
        let action = operation.verb.action();
        let succeeded = operation.error.is_none();
        self.report_action(world, release, action, &operation.rendering, succeeded);
        self.set_release_status(world, release, final_status(succeeded));
        let Some(error) = operation.error else {
            return Ok(self.read_release(release));
        };
        if !request.options.atomic {
            return Err(JobError::failed(error));
        }
        let undone = if operation.verb == HelmVerb::Install {
            self.remove_release(world, release, false);
            "uninstalled"
        } else if let Some(previous) = self.releases.last_deployed(release).cloned() {
            self.roll_back(world, request, &previous);
            "rolled back"
        } else {
            return Err(JobError::failed(error));
        };
        let name = release.name();
        Err(JobError::failed(format!(
            "release {name} failed, and has been {undone} due to rollback-on-failure being set: {error}"
        )))
    }

    fn roll_back(&mut self, world: &mut World, request: &ReleaseRequest, to: &ReleaseRecord) {
        let release = &request.release;
        let rendering = &to.rendering;
        let result = self.apply_chart(world, request, rendering, HelmVerb::Upgrade);
        let succeeded = result.is_ok();
        self.report_action(world, release, HelmAction::Rollback, rendering, succeeded);
        let values = to.revision.values.clone();
        self.add_revision(world, request, final_status(succeeded), values, rendering);
    }

    pub(super) fn uninstall(
        &mut self,
        world: &mut World,
        release: &ReleaseKey,
        keep_history: bool,
    ) -> JobResult {
        if self.faults.helm_fails()
            && let Some(newest) = self.releases.newest(release)
        {
            let rendering = &newest.rendering;
            self.report_action(world, release, HelmAction::Uninstall, rendering, false);
            return Err(JobError::failed(INJECTED_FAILURE));
        }
        self.remove_release(world, release, keep_history);
        Ok(Reply::Done)
    }

    fn remove_release(&mut self, world: &mut World, release: &ReleaseKey, keep_history: bool) {
        let Some(newest) = self.releases.newest(release) else {
            return;
        };
        if newest.revision.status != ReleaseStatus::Uninstalled {
            let rendering = &newest.rendering;
            self.report_action(world, release, HelmAction::Uninstall, rendering, true);
        }
        if keep_history {
            self.set_release_status(world, release, ReleaseStatus::Uninstalled);
        } else {
            self.releases.remove(release);
            self.report_revision(world, release, None);
        }
        self.prune(world, release, &[]);
    }

    /// Helm keeps a release's records in its namespace, so they go with it.
    pub(super) fn forget_releases_in(&mut self, world: &mut World, namespace: &str) {
        let releases = self.releases.iter().map(|(release, _)| release);
        let lost: Vec<ReleaseKey> = releases
            .filter(|release| release.namespace() == namespace)
            .cloned()
            .collect();
        for release in lost {
            self.releases.remove(&release);
            self.report_revision(world, &release, None);
        }
    }

    pub(super) fn read_release(&self, release: &ReleaseKey) -> Reply {
        Reply::Release(self.releases.newest_revision(release).cloned())
    }

    /// A chart's tests pass unless its pods never turn ready.
    pub(super) fn test_release(&self, release: &ReleaseKey) -> JobResult {
        match self.releases.newest(release) {
            Some(newest) if newest.rendering.never_ready => Err(JobError::failed(
                "helm test failed: the release's pods are not ready",
            )),
            _ => Ok(Reply::Done),
        }
    }

    /// Takes in the CNI that the distribution installed, with its release if it has one.
    pub(super) fn install_bundled_cni(&mut self, world: &mut World, cni: &BundledCni) {
        if let Some(release) = &cni.release {
            let status = ReleaseStatus::Deployed;
            let revision = self
                .releases
                .push(release, status, Arc::default(), &cni.rendering, 1);
            self.report_revision(world, release, Some(revision));
        }
        for manifest in &cni.rendering.objects {
            let write = self.api.prepare_import(LiveObject {
                release: cni.release.clone(),
                ..LiveObject::existing(manifest.clone())
            });
            self.commit(world, write, Author::Controller);
        }
    }

    fn add_revision(
        &mut self,
        world: &mut World,
        request: &ReleaseRequest,
        status: ReleaseStatus,
        values: Arc<Values>,
        rendering: &Arc<Rendering>,
    ) {
        let release = &request.release;
        let max_history = request.options.max_history();
        let revision = self
            .releases
            .push(release, status, values, rendering, max_history);
        self.report_revision(world, release, Some(revision));
    }

    fn set_release_status(
        &mut self,
        world: &mut World,
        release: &ReleaseKey,
        status: ReleaseStatus,
    ) {
        if let Some(revision) = self.releases.set_status(release, status) {
            self.report_revision(world, release, Some(revision));
        }
    }

    pub(super) fn drop_revision(&mut self, world: &mut World, release: &ReleaseKey) {
        self.releases.drop_newest(release);
        let newest = self.releases.newest_revision(release).cloned();
        self.report_revision(world, release, newest);
    }

    fn report_revision(
        &self,
        world: &mut World,
        release: &ReleaseKey,
        newest: Option<Arc<Revision>>,
    ) {
        let release = release.clone();
        self.emit(world, Change::Release { release, newest });
    }

    fn report_action(
        &self,
        world: &mut World,
        release: &ReleaseKey,
        action: HelmAction,
        rendering: &Rendering,
        ok: bool,
    ) {
        if world.is_preloading() {
            return;
        }
        let change = Change::Helm {
            release: release.clone(),
            action,
            version: rendering.version.clone(),
            ok,
        };
        self.emit(world, change);
    }
}
