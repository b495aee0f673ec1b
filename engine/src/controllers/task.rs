//! Work on managed clusters that takes no place in the add-on controller's pool of workers.
//!
//! Like a pass, a task is a future that the engine polls by hand, and a restart drops it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use fleet_twin_model::event::ClusterId;
use fleet_twin_model::job::{Job, JobId, JobResult, Operation};

use crate::state::State;

type Running = Pin<Box<dyn Future<Output = ()>>>;

/// A task that has yet to start.
pub(super) type Spawned = Box<dyn FnOnce(Task) -> Running>;

/// What a task has of the engine.
pub(super) struct Task {
    state: Rc<RefCell<State>>,
    serial: u64,
}

impl Task {
    pub fn with<R>(&self, action: impl FnOnce(&mut State) -> R) -> R {
        action(&mut self.state.borrow_mut())
    }

    /// Has the backend run `operation` on a managed cluster. A task makes one call at a time.
    pub async fn call(&self, cluster: ClusterId, operation: Operation) -> JobResult {
        self.with(|state| state.lockout(cluster))
            .map_or(Ok(()), Err)?;
        self.with(|state| {
            state.counters.jobs += 1;
            state.jobs.push(Job {
                id: JobId {
                    worker: None,
                    serial: self.serial,
                },
                cluster,
                operation,
            });
        });
        std::future::poll_fn(|_| {
            self.with(|state| state.result.take())
                .map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

impl State {
    /// Starts `work` as soon as the present timer has been handled.
    pub(super) fn spawn(&mut self, work: impl AsyncFnOnce(Task) + 'static) {
        self.controllers
            .spawned
            .push(Box::new(|task| Box::pin(async move { work(task).await })));
    }
}

/// The tasks that are suspended at an operation.
#[derive(Default)]
pub(crate) struct Tasks {
    running: BTreeMap<u64, Running>,
    /// It survives a restart, so that no old result matches a new task.
    serial: u64,
}

impl Tasks {
    pub fn clear(&mut self) {
        self.running.clear();
    }

    pub fn start_spawned(&mut self, state: &Rc<RefCell<State>>) {
        while !state.borrow().controllers.spawned.is_empty() {
            let spawned = std::mem::take(&mut state.borrow_mut().controllers.spawned);
            for start in spawned {
                self.serial += 1;
                self.poll(
                    self.serial,
                    start(Task {
                        state: state.clone(),
                        serial: self.serial,
                    }),
                );
            }
        }
    }

    /// Resumes the task that waits for this result, if it is still there.
    pub fn finish(&mut self, state: &Rc<RefCell<State>>, serial: u64, result: JobResult) {
        if let Some(task) = self.running.remove(&serial) {
            state.borrow_mut().result = Some(result);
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
