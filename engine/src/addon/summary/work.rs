//! The jobs of one feature of one summary: wanted, running, finished, or parked after a failure.

use std::num::NonZeroU64;

use crate::addon::retries::ClusterVersion;
use crate::failure::Failure;

/// Tells a place in the workers' queue from an earlier one of the same feature, which was given up.
pub(in crate::addon) type Ticket = NonZeroU64;

/// A feature's jobs never overlap, and there is no result while another job is wanted or running.
#[derive(Debug, Default)]
pub(in crate::addon) struct Work {
    is_teardown: bool,
    /// Set while a job is wanted. It is in the queue, or will be when the running one ends.
    ticket: Option<Ticket>,
    worker: Option<u16>,
    result: Option<Box<Attempt>>,
    retry: Option<Box<Retry>>,
}

/// How a job ended. It is kept until the summary's next poll.
#[derive(Debug)]
pub(in crate::addon) struct Attempt {
    pub outcome: Result<(), Failure>,
    pub started: ClusterVersion,
}

#[derive(Debug)]
struct Retry {
    last_failure: Failure,
    parked: Option<ParkedUntil>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ParkedUntil {
    /// Until the cluster's retry generation is no longer this.
    GenerationLeaves(u64),
    NextPoll,
}

/// What a poll finds of a feature's retry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::addon) enum Parking {
    NotParked,
    StaysParked,
    /// The retry was parked, and is now worth running.
    Unparked,
}

impl Work {
    pub fn is_teardown(&self) -> bool {
        self.is_teardown
    }

    pub fn ticket(&self) -> Option<Ticket> {
        self.ticket
    }

    /// Whether a job is wanted or running.
    pub fn is_busy(&self) -> bool {
        self.ticket.is_some() || self.is_running()
    }

    pub fn is_running(&self) -> bool {
        self.worker.is_some()
    }

    pub fn is_deploying(&self) -> bool {
        self.is_running() && !self.is_teardown
    }

    /// A new job is wanted, so the result of the last one no longer counts.
    pub fn request(&mut self, ticket: Ticket) {
        assert!(self.ticket.is_none(), "a feature wants one job at a time");
        self.ticket = Some(ticket);
        self.result = None;
    }

    pub fn start(&mut self, worker: u16) {
        assert!(self.worker.is_none(), "a feature's jobs never overlap");
        assert!(self.result.is_none(), "wanting a job drops the last result");
        self.ticket = None;
        self.worker = Some(worker);
    }

    /// Keeps the attempt, unless a newer job is already wanted.
    pub fn finish(&mut self, worker: u16, attempt: Attempt) {
        assert_eq!(self.worker, Some(worker), "a job ends on its own worker");
        self.worker = None;
        if self.ticket.is_none() {
            self.result = Some(Box::new(attempt));
        }
    }

    /// Gives up the wanted and the running job. Returns the worker that was running one.
    pub fn cancel(&mut self) -> Option<u16> {
        self.ticket = None;
        self.worker.take()
    }

    pub fn take_result(&mut self) -> Option<Attempt> {
        self.result.take().map(|attempt| *attempt)
    }

    /// Drops the deploy job that waits, and turns to teardown unless a deploy job is still running.
    pub fn turn_to_teardown(&mut self) {
        if self.is_deploying() {
            self.ticket = None;
        } else if !self.is_teardown {
            *self = Self {
                is_teardown: true,
                ..Self::default()
            };
        }
    }

    pub fn last_failure(&self) -> Option<&Failure> {
        self.retry.as_ref().map(|retry| &retry.last_failure)
    }

    /// `parked_at` is the cluster's retry generation, if the retry is to wait for the next.
    pub fn record_failure(&mut self, failure: Failure, parked_at: Option<u64>) {
        self.retry = Some(Box::new(Retry {
            last_failure: failure,
            parked: parked_at.map(ParkedUntil::GenerationLeaves),
        }));
    }

    pub fn forget_failure(&mut self) {
        self.retry = None;
    }

    pub fn is_parked(&self) -> bool {
        let retry = self.retry.as_ref();
        retry.is_some_and(|retry| retry.parked.is_some())
    }

    /// Lets a parked retry run at the next poll, whether or not anything has changed.
    pub fn expire_parking(&mut self) {
        if let Some(retry) = &mut self.retry
            && retry.parked.is_some()
        {
            retry.parked = Some(ParkedUntil::NextPoll);
        }
    }

    /// Ends the parking of a retry, unless the cluster's retry generation is still the same.
    pub fn review_parking(&mut self, retry_generation: u64) -> Parking {
        let Some(retry) = &mut self.retry else {
            return Parking::NotParked;
        };
        match retry.parked {
            None => Parking::NotParked,
            Some(ParkedUntil::GenerationLeaves(parked_at)) if parked_at == retry_generation => {
                Parking::StaysParked
            }
            Some(_) => {
                retry.parked = None;
                Parking::Unparked
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORKER: u16 = 3;

    fn running() -> Work {
        let mut work = Work::default();
        work.request(Ticket::MIN);
        work.start(WORKER);
        work
    }

    fn success() -> Attempt {
        Attempt {
            outcome: Ok(()),
            started: ClusterVersion::default(),
        }
    }

    #[test]
    fn a_result_is_dropped_if_a_newer_job_is_wanted() {
        let mut work = running();
        work.request(Ticket::MAX);
        work.finish(WORKER, success());
        assert!(work.take_result().is_none());
        assert!(work.is_busy());
    }

    #[test]
    fn a_teardown_waits_for_the_running_deploy_job() {
        let mut work = running();
        work.turn_to_teardown();
        assert!(!work.is_teardown());
        work.finish(WORKER, success());
        work.turn_to_teardown();
        assert!(work.is_teardown());
        assert!(work.take_result().is_none());
    }

    #[test]
    fn a_retry_stays_parked_until_the_generation_advances() {
        let mut work = Work::default();
        work.record_failure(Failure::retriable("refused"), Some(7));
        assert_eq!(work.review_parking(7), Parking::StaysParked);
        assert_eq!(work.review_parking(8), Parking::Unparked);
        assert_eq!(work.review_parking(8), Parking::NotParked);
    }

    #[test]
    #[should_panic(expected = "a feature's jobs never overlap")]
    fn a_second_worker_cannot_start_the_same_feature() {
        running().start(WORKER + 1);
    }
}
