//! Work on managed clusters that takes no place in the add-on controller's pool of workers.
//!
//! Like a pass, a task is a future that the engine polls by hand, and a restart drops it.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::task::{Context, Waker};

use fleet_twin_model::event::ClusterId;
use fleet_twin_model::job::{Job, JobId, JobResult, Operation};

use super::State;
use crate::engine::TaskHandle;

type Running = Pin<Box<dyn Future<Output = ()>>>;

/// A task that has yet to start.
pub(super) type Spawned = Box<dyn FnOnce(Task) -> Running>;

/// What a task has of the engine.
pub(super) struct Task {
    handle: TaskHandle,
    serial: u64,
}

impl Task {
    pub fn with<R>(&self, action: impl FnOnce(&mut State<'_>) -> R) -> R {
        self.handle
            .with(|controllers, context| action(&mut State::new(controllers, context)))
    }

    /// Has the backend run `operation` on a managed cluster. A task makes one call at a time.
    pub async fn call(&self, cluster: ClusterId, operation: Operation) -> JobResult {
        self.with(|state| state.controllers.lockout(state.runtime, cluster))
            .map_or(Ok(()), Err)?;
        let id = JobId {
            worker: None,
            serial: self.serial,
        };
        self.handle.with(|_, context| {
            context.runtime.submit_job(Job {
                id,
                cluster,
                operation,
            })
        });
        std::future::poll_fn(|_| {
            self.handle
                .with(|_, context| context.runtime.jobs.poll_result())
        })
        .await
    }
}

impl State<'_> {
    /// Starts `work` as soon as the present timer has been handled.
    pub(super) fn spawn(&mut self, work: impl AsyncFnOnce(Task) + 'static) {
        self.controllers
            .spawned
            .push(Box::new(|task| Box::pin(async move { work(task).await })));
    }
}

/// The tasks that are suspended at an operation.
pub(crate) struct Tasks {
    handle: TaskHandle,
    running: BTreeMap<u64, Running>,
    /// It survives a restart, so that no old result matches a new task.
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
                .with(|controllers, _| std::mem::take(&mut controllers.spawned));
            if spawned.is_empty() {
                return;
            }
            for start in spawned {
                self.serial += 1;
                let task = Task {
                    handle: self.handle.clone(),
                    serial: self.serial,
                };
                self.poll(self.serial, start(task));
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

    fn poll(&mut self, serial: u64, mut task: Running) {
        if task
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_pending()
        {
            self.running.insert(serial, task);
        }
    }
}
