//! Work on managed clusters that takes no place in the add-on controller's pool of workers.
//!
//! Like a pass, a task is a future that the engine polls by hand, and a restart drops it. Between
//! its calls it reaches its own controller through `with`, which hands it only what that one needs.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Waker};

use fleet_twin_model::event::ClusterId;
use fleet_twin_model::job::{Job, JobId, JobResult, Operation};

use super::Manager;
use super::access::RoleRequests;
use super::agent::Agents;
use super::probe::Probes;
use super::reloader::Reloaders;
use super::trigger::Triggers;
use crate::addon::AddonRequest;
use crate::engine::TaskHandle;
use crate::management::ManagementCluster;
use crate::scripts::ScriptRunner;

type RunningTask = Pin<Box<dyn Future<Output = ()>>>;

/// A task that has yet to start.
pub(super) struct SpawnedTask(Box<dyn FnOnce(TaskHandle, u64) -> RunningTask>);

impl SpawnedTask {
    pub fn new<C: 'static>(work: impl AsyncFnOnce(Task<C>) + 'static) -> Self {
        Self(Box::new(|handle, serial| {
            let task = Task {
                handle,
                serial,
                controller: PhantomData,
            };
            Box::pin(async move { work(task).await })
        }))
    }
}

/// A running task's way to the backend, and back to its controller `C`.
pub(super) struct Task<C> {
    handle: TaskHandle,
    serial: u64,
    controller: PhantomData<C>,
}

impl<C> Task<C> {
    /// Has the backend run `operation` on a managed cluster. A task makes one call at a time.
    pub async fn call(&self, cluster: ClusterId, operation: Operation) -> JobResult {
        let id = JobId {
            worker: None,
            serial: self.serial,
        };
        self.handle.with(|controllers, context| {
            if let Some(error) = controllers
                .probes
                .kubeconfig_error(context.runtime, cluster)
            {
                return Err(error);
            }
            context.runtime.submit_job(Job {
                id,
                cluster,
                operation,
            });
            Ok(())
        })?;
        std::future::poll_fn(|_| {
            self.handle
                .with(|_, context| context.runtime.jobs.poll_result())
        })
        .await
    }
}

impl Task<Agents> {
    pub fn with<R>(
        &self,
        step: impl FnOnce(&mut Agents, &mut Manager<'_>, &mut ScriptRunner, &Triggers) -> R,
    ) -> R {
        self.handle.with(|controllers, context| {
            let manager = &mut controllers.manager.with(context.runtime);
            step(
                &mut controllers.agents,
                manager,
                context.scripts,
                &controllers.triggers,
            )
        })
    }
}

impl Task<Probes> {
    pub fn with<R>(
        &self,
        step: impl FnOnce(&mut Probes, &mut Manager<'_>, &mut ManagementCluster) -> R,
    ) -> R {
        self.handle.with(|controllers, context| {
            let manager = &mut controllers.manager.with(context.runtime);
            step(&mut controllers.probes, manager, context.management)
        })
    }

    /// Runs a step of a cluster check. The agents know which listed objects hold Secret data.
    pub fn with_scripts<R>(
        &self,
        step: impl FnOnce(&mut Probes, &mut Manager<'_>, &mut ScriptRunner, &Agents) -> R,
    ) -> R {
        self.handle.with(|controllers, context| {
            let manager = &mut controllers.manager.with(context.runtime);
            step(
                &mut controllers.probes,
                manager,
                context.scripts,
                &controllers.agents,
            )
        })
    }
}

impl Task<Reloaders> {
    pub fn with<R>(&self, step: impl FnOnce(&mut Reloaders, &mut Manager<'_>) -> R) -> R {
        self.handle.with(|controllers, context| {
            let manager = &mut controllers.manager.with(context.runtime);
            step(&mut controllers.reloaders, manager)
        })
    }
}

impl Task<RoleRequests> {
    pub fn with<R>(
        &self,
        step: impl FnOnce(
            &mut RoleRequests,
            &mut Manager<'_>,
            &mut ManagementCluster,
            &mut Vec<AddonRequest>,
        ) -> R,
    ) -> R {
        self.handle.with(|controllers, context| {
            let manager = &mut controllers.manager.with(context.runtime);
            step(
                &mut controllers.role_requests,
                manager,
                context.management,
                context.addon_requests,
            )
        })
    }
}

/// The tasks that are suspended at an operation, by serial number.
pub(crate) struct Tasks {
    handle: TaskHandle,
    running: BTreeMap<u64, RunningTask>,
    /// The last serial number. It survives a restart, so that no old result matches a new task.
    serial: u64,
}

impl Tasks {
    pub fn new(handle: TaskHandle) -> Self {
        Self {
            handle,
            running: BTreeMap::new(),
            serial: 0,
        }
    }

    pub fn clear(&mut self) {
        self.running.clear();
    }

    pub fn start_spawned(&mut self) {
        loop {
            let spawned = self
                .handle
                .with(|controllers, _| controllers.manager.take_spawned_tasks());
            if spawned.is_empty() {
                return;
            }
            for SpawnedTask(start) in spawned {
                self.serial += 1;
                self.poll(self.serial, start(self.handle.clone(), self.serial));
            }
        }
    }

    /// Resumes the task that waits for this result, if it is still there.
    pub fn finish(&mut self, serial: u64, result: JobResult) {
        if let Some(task) = self.running.remove(&serial) {
            self.handle
                .with(|_, context| context.runtime.jobs.put_result(result));
            self.poll(serial, task);
        }
    }

    fn poll(&mut self, serial: u64, mut task: RunningTask) {
        let poll = task.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        if poll.is_pending() {
            self.running.insert(serial, task);
        }
    }
}
