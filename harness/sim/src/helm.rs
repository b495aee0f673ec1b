//! Helm's operations in a simulated cluster.
//!
//! An install or upgrade records a pending revision and applies the chart's objects, and some time
//! later marks the revision deployed or failed. One that fails before it records a revision, such as
//! for a chart that does not render, is no `helm` event: the cluster never heard of it.

use std::sync::Arc;

use fleet_twin_charts::catalog::{Catalog, Rendering};
use fleet_twin_charts::sources::SourceReader;
use fleet_twin_model::api::{Applied, DriftExclusion, LiveObject, ReleaseKey, Values};
use fleet_twin_model::event::{Change, HelmAction, ReleaseStatus, UnknownScope};
use fleet_twin_model::job::{JobError, JobId, JobResult, ReleaseRequest, Reply};
use fleet_twin_model::workload::WorkloadSpec;
use fleet_twin_model::{Duration, Time};

use super::cluster::Cluster;
use super::objects::Author;
use super::rollout::satisfies_helm;
use super::{Wake, World};

const INJECTED_FAILURE: &str = "the helmFails fault is active";

/// How a chart's objects get into a cluster. A rollback does it as an upgrade does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Deployment {
    Install,
    Upgrade,
}

/// An install or upgrade whose objects are applied, and that has yet to end.
pub(super) struct HelmOperation {
    number: u32,
    job: Option<JobId>,
    request: Arc<ReleaseRequest>,
    rendering: Arc<Rendering>,
    action: HelmAction,
    error: Option<String>,
    /// Whether its work is done and it waits for pods.
    waits: bool,
    due: Time,
    deadline: Time,
}

impl Cluster {
    /// Starts an install or an upgrade. None while it goes on.
    pub fn deploy(
        &mut self,
        world: &mut World,
        (catalog, sources): (&mut Catalog, &SourceReader),
        job: Option<JobId>,
        request: Arc<ReleaseRequest>,
        deployment: Deployment,
    ) -> Option<JobResult> {
        let release = &request.release;
        let (action, pending, values) = match deployment {
            Deployment::Install => (
                HelmAction::Install,
                ReleaseStatus::PendingInstall,
                request.values.clone(),
            ),
            Deployment::Upgrade => (
                HelmAction::Upgrade,
                ReleaseStatus::PendingUpgrade,
                self.upgrade_values(&request),
            ),
        };
        let rendering = self.admit(&request, deployment).and_then(|()| {
            catalog.render(&request, &values, &self.handle.name, self.shape, sources)
        });
        let rendering = match rendering
            .and_then(|rendering| self.claim_objects(world, &request, deployment, rendering))
        {
            Ok(rendering) => rendering,
            Err(error) => return Some(Err(error)),
        };
        if let Some(unknown) = rendering.unknown_pods.clone() {
            self.emit(
                world,
                Change::Unknown {
                    scope: UnknownScope::Pods {
                        namespace: release.namespace().into(),
                    },
                    unknown,
                },
            );
        }
        rendering
            .note
            .iter()
            .for_each(|text| self.emit(world, Change::Note { text: text.clone() }));
        self.record(
            world,
            release,
            pending,
            values,
            &rendering,
            request.options.max_history(),
        );
        let error = if self.faults.helm_fails {
            Some(INJECTED_FAILURE.to_owned())
        } else if rendering.fails && !world.instant {
            Some(format!(
                "version {} of the chart fails to apply",
                rendering.version
            ))
        } else {
            self.apply_rendering(world, &request, &rendering, deployment)
                .err()
        };
        let due = self.after(world, Duration::millis(world.timings.helm.as_millis() / 2));
        let (number, deadline) = (self.counter, world.now + request.options.timeout());
        let operation = HelmOperation {
            number,
            job,
            request,
            rendering,
            action,
            error,
            waits: false,
            due,
            deadline,
        };
        if world.instant {
            return Some(self.conclude(world, operation));
        }
        world.queue.push(due, Wake::Helm(self.handle.id, number));
        self.operations.reserve_exact(1);
        self.operations.push(operation);
        None
    }

    fn admit(&self, request: &ReleaseRequest, deployment: Deployment) -> Result<(), JobError> {
        let is_install = deployment == Deployment::Install;
        let may_replace = request.options.install_options.replace.unwrap_or(true);
        match self.newest(&request.release).map(|newest| newest.status) {
            Some(ReleaseStatus::Uninstalled | ReleaseStatus::Failed)
                if is_install && may_replace =>
            {
                Ok(())
            }
            Some(_) if is_install => {
                Err(JobError::failed("cannot reuse a name that is still in use"))
            }
            Some(status) if status.is_pending() => Err(JobError::failed(
                "another operation (install/upgrade/rollback) is in progress",
            )),
            None | Some(ReleaseStatus::Uninstalled) if !is_install => Err(JobError::failed(
                format!("\"{}\" has no deployed releases", request.release.name()),
            )),
            _ => Ok(()),
        }
    }

    fn upgrade_values(&self, request: &ReleaseRequest) -> Arc<Values> {
        let current = self
            .last_deployed(&request.release)
            .map(|(revision, _)| revision)
            .or(self.newest(&request.release));
        request
            .options
            .upgraded_values(current.map(|revision| &revision.values), &request.values)
    }

    /// Helm does not write over an object that is not the release's own.
    fn claim_objects(
        &mut self,
        world: &mut World,
        request: &ReleaseRequest,
        deployment: Deployment,
        rendering: Arc<Rendering>,
    ) -> Result<Arc<Rendering>, JobError> {
        let options = &request.options;
        let takes = world.instant
            || match deployment {
                Deployment::Install => options.install_options.take_ownership,
                Deployment::Upgrade => options.upgrade_options.take_ownership,
            };
        let is_foreign = |object: &&LiveObject| object.release.as_ref() != Some(&request.release);
        if let Some(foreign) = rendering
            .objects
            .iter()
            .filter_map(|manifest| self.objects.get(manifest.key()))
            .find(is_foreign)
            .filter(|_| !takes)
        {
            let key = foreign.manifest.key();
            return Err(JobError::failed(format!(
                "{key} exists and cannot be imported into the current release: invalid ownership metadata"
            )));
        }
        let namespace = request.release.namespace();
        if !rendering
            .objects
            .iter()
            .any(|manifest| manifest.key().kind == "Namespace" && manifest.key().name == *namespace)
        {
            let may_create =
                world.instant || options.install_options.create_namespace.unwrap_or(true);
            let found = if may_create {
                self.ensure_namespace(world, namespace)
            } else {
                self.require_namespace(namespace)
            };
            found.map_err(JobError::failed)?;
        }
        Ok(rendering)
    }

    fn apply_rendering(
        &mut self,
        world: &mut World,
        request: &ReleaseRequest,
        rendering: &Rendering,
        deployment: Deployment,
    ) -> Result<(), String> {
        let is_install = deployment == Deployment::Install;
        // CRDs from a chart's `crds` folder belong to no release, and are upgraded only on request.
        for definition in &rendering.definitions {
            let current = self.objects.get(definition.key());
            if (is_install && current.is_none()) || request.options.upgrade_options.upgrade_crds {
                let (object, _) = LiveObject::apply(current, definition, &[])
                    .map_err(|refusal| refusal.to_string())?;
                self.store(world, object, Author::Controller);
            }
        }
        for manifest in &rendering.objects {
            let keep = DriftExclusion::paths_for(&request.drift_exclusions, manifest);
            let (object, applied) =
                LiveObject::apply(self.objects.get(manifest.key()), manifest, &keep)
                    .map_err(|refusal| refusal.to_string())?;
            if applied != Applied::Unchanged || object.release.as_ref() != Some(&request.release) {
                if manifest.key().namespace != *request.release.namespace() {
                    self.ensure_namespace(world, &manifest.key().namespace)?;
                }
                self.store(
                    world,
                    LiveObject {
                        release: Some(request.release.clone()),
                        ..object
                    },
                    Author::Controller,
                );
            }
        }
        if !is_install {
            self.remove_objects(world, &request.release, Some(rendering));
        }
        Ok(())
    }

    /// Deletes the release's objects, but for those of `kept` and those that ask to stay.
    fn remove_objects(
        &mut self,
        world: &mut World,
        release: &ReleaseKey,
        kept: Option<&Rendering>,
    ) {
        let own = self
            .objects
            .values()
            .filter(|object| object.release.as_ref() == Some(release))
            .map(|object| &object.manifest);
        let going = own.filter(|manifest| {
            manifest.annotation("helm.sh/resource-policy") != Some("keep")
                && !kept.is_some_and(|kept| {
                    kept.objects
                        .iter()
                        .any(|wanted| wanted.key() == manifest.key())
                })
        });
        for key in going
            .map(|manifest| manifest.key().clone())
            .collect::<Vec<_>>()
        {
            self.remove(world, &key, Author::Controller);
        }
    }

    pub fn helm_is_due(&self, number: u32, at: Time) -> bool {
        self.operations
            .iter()
            .any(|operation| operation.number == number && operation.due == at)
    }

    pub fn continue_helm(&mut self, world: &mut World, number: u32) {
        let Some(index) = self
            .operations
            .iter()
            .position(|operation| operation.number == number)
        else {
            return;
        };
        let operation = &mut self.operations[index];
        // Its own work is held to the timeout without the random variation, so that attempts end alike.
        let work = Duration::millis(world.timings.helm.as_millis() / 2) * self.faults.slowdown();
        if operation.waits || work > operation.request.options.timeout() {
            operation
                .error
                .get_or_insert_with(|| "context deadline exceeded".into());
        }
        if operation.error.is_none()
            && (operation.request.options.wait || operation.request.options.atomic)
        {
            (operation.waits, operation.due) = (
                true,
                operation.deadline.max(world.now + Duration::millis(1)),
            );
            return world
                .queue
                .push(operation.due, Wake::Helm(self.handle.id, number));
        }
        self.end_operation(world, index);
    }

    /// Ends the operations whose pods are now ready enough.
    pub fn review_waits(&mut self, world: &mut World) {
        while let Some(index) = self
            .operations
            .iter()
            .position(|operation| operation.waits && self.is_ready(&operation.rendering))
        {
            self.end_operation(world, index);
        }
    }

    fn is_ready(&self, rendering: &Rendering) -> bool {
        rendering
            .waited_for()
            .filter_map(|manifest| self.workload_of(WorkloadSpec::of(manifest)?))
            .all(|index| {
                let workload = &self.workloads[index];
                workload.exists && satisfies_helm(&workload.spec, &workload.pods, self.nodes.len())
            })
    }

    fn end_operation(&mut self, world: &mut World, index: usize) {
        let operation = self.operations.remove(index);
        self.operations.shrink_to_fit();
        if let (Some(job), result) = (operation.job, self.conclude(world, operation)) {
            world.finish(job, result);
        }
    }

    fn conclude(&mut self, world: &mut World, operation: HelmOperation) -> JobResult {
        let HelmOperation {
            request,
            rendering,
            action,
            error,
            ..
        } = operation;
        let release = &request.release;
        self.report(world, release, action, &rendering, error.is_none());
        self.set_status(
            world,
            release,
            if error.is_none() {
                ReleaseStatus::Deployed
            } else {
                ReleaseStatus::Failed
            },
        );
        let Some(error) = error else {
            return Ok(Reply::Release(self.newest(release).cloned()));
        };
        let name = release.name();
        Err(JobError::failed(
            match (
                request.options.atomic,
                action,
                self.last_deployed(release).cloned(),
            ) {
                (true, HelmAction::Install, _) => {
                    self.remove_release(world, release, false);
                    format!(
                        "release {name} failed, and has been uninstalled due to rollback-on-failure being set: {error}"
                    )
                }
                (true, _, Some((previous, rendering))) => {
                    let restored = self
                        .apply_rendering(world, &request, &rendering, Deployment::Upgrade)
                        .is_ok();
                    self.report(world, release, HelmAction::Rollback, &rendering, restored);
                    let status = if restored {
                        ReleaseStatus::Deployed
                    } else {
                        ReleaseStatus::Failed
                    };
                    self.record(
                        world,
                        release,
                        status,
                        previous.values.clone(),
                        &rendering,
                        request.options.max_history(),
                    );
                    format!(
                        "release {name} failed, and has been rolled back due to rollback-on-failure being set: {error}"
                    )
                }
                _ => error,
            },
        ))
    }

    fn report(
        &self,
        world: &mut World,
        release: &ReleaseKey,
        action: HelmAction,
        rendering: &Rendering,
        ok: bool,
    ) {
        if !world.instant {
            self.emit(
                world,
                Change::Helm {
                    release: release.clone(),
                    action,
                    version: rendering.version.clone(),
                    ok,
                },
            );
        }
    }

    pub fn uninstall(
        &mut self,
        world: &mut World,
        release: &ReleaseKey,
        keep_history: bool,
    ) -> JobResult {
        if let Some((_, rendering)) = self
            .releases
            .get(release)
            .and_then(|history| history.last())
            .filter(|_| self.faults.helm_fails)
        {
            self.report(world, release, HelmAction::Uninstall, rendering, false);
            return Err(JobError::failed(INJECTED_FAILURE));
        }
        self.remove_release(world, release, keep_history);
        Ok(Reply::Done)
    }

    fn remove_release(&mut self, world: &mut World, release: &ReleaseKey, keep_history: bool) {
        let Some((newest, rendering)) = self
            .releases
            .get(release)
            .and_then(|history| history.last())
            .cloned()
        else {
            return;
        };
        if newest.status != ReleaseStatus::Uninstalled {
            self.report(world, release, HelmAction::Uninstall, &rendering, true);
        }
        if keep_history {
            self.set_status(world, release, ReleaseStatus::Uninstalled);
        } else {
            self.releases.remove(release);
            self.announce(world, release);
        }
        self.remove_objects(world, release, None);
    }

    /// A chart's tests pass unless its pods never turn ready.
    pub fn test(&self, release: &ReleaseKey) -> JobResult {
        let broken = self
            .releases
            .get(release)
            .and_then(|history| history.last())
            .is_some_and(|(_, rendering)| rendering.never_ready);
        if broken {
            Err(JobError::failed(
                "helm test failed: the release's pods are not ready",
            ))
        } else {
            Ok(Reply::Done)
        }
    }

    /// Records a release that the distribution installed.
    pub fn install_bundled(
        &mut self,
        world: &mut World,
        release: ReleaseKey,
        rendering: Arc<Rendering>,
    ) {
        self.record(
            world,
            &release,
            ReleaseStatus::Deployed,
            Arc::default(),
            &rendering,
            1,
        );
        for manifest in &rendering.objects {
            self.store(
                world,
                LiveObject {
                    release: Some(release.clone()),
                    ..LiveObject::existing(manifest.clone())
                },
                Author::Controller,
            );
        }
    }
}
