//! A timeline that can be wound back: a spool of its events, a few keyframes, and a playhead.
//!
//! The number of keyframes is bounded. When they run out, every other one goes and the gap doubles.

use std::io;
use std::ops::Range;

use fleet_twin_explain::{Health, Scene};
use fleet_twin_model::event::{Change, ClusterId, Event, SettleOutcome};
use fleet_twin_model::pod::{PodName, PodStatus};
use fleet_twin_model::{Duration, Time};
use fleet_twin_timeline::feed::Position;

use super::spool::{CHUNK_EVENTS, Spool};

const MAX_KEYFRAMES: usize = 24;
const MAX_CHURN_BUCKETS: usize = 8192;
/// Failures that are closer together than this count as one when the user jumps between failures.
const FAILURE_GAP: Duration = Duration::seconds(1);

/// A cluster began to fail, or the fleet did not converge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Failure {
    pub at: Time,
    /// The cluster, or `None` if the failure concerns the whole fleet.
    pub cluster: Option<ClusterId>,
}

/// All that has been seen of a timeline.
pub struct Recording {
    spool: Spool,
    /// The scene after the newest event.
    head: Scene,
    /// The playhead's scene, unless it follows the head.
    past: Option<Scene>,
    /// The scene after each multiple of `keyframe_interval` events.
    keyframes: Vec<Scene>,
    keyframe_interval: usize,
    failures: Vec<Failure>,
    /// How many pods started or stopped, for each `bucket_millis` in which any did.
    churn: Vec<(u64, u64)>,
    bucket_millis: u64,
}

impl Recording {
    /// An empty recording, with its temporary file.
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            spool: Spool::new()?,
            head: Scene::default(),
            past: None,
            keyframes: vec![Scene::default()],
            keyframe_interval: 2 * CHUNK_EVENTS,
            failures: Vec::new(),
            churn: Vec::new(),
            bucket_millis: 250,
        })
    }

    /// The fleet at the playhead.
    pub(crate) fn scene(&self) -> &Scene {
        self.past.as_ref().unwrap_or(&self.head)
    }

    /// The fleet after the newest event.
    pub fn head(&self) -> &Scene {
        &self.head
    }

    /// The failures so far, in order.
    pub(crate) fn failures(&self) -> &[Failure] {
        &self.failures
    }

    /// Keeps the playhead where it is while events are added.
    pub(crate) fn hold_playhead(&mut self) {
        if self.past.is_none() {
            self.past = Some(self.head.clone());
        }
    }

    /// Adds an event. A playhead at the newest one moves along, unless it is held.
    pub fn push(&mut self, mut event: Event) -> io::Result<()> {
        event.t = event.t.max(self.head.fleet.now);
        if let Change::Pod(pod) = &mut event.change {
            // The spool gives names back spelled out, and they must equal those in the keyframes.
            pod.name = PodName::Given(pod.name.to_string().into());
            // The pods that exist from the start are no churn. `watch` has no steps, so time counts too.
            let has_begun = self.head.step.is_some() || event.t > Time::ZERO;
            if matches!(pod.status, PodStatus::Pending | PodStatus::Terminating) && has_begun {
                self.count_churn(event.t);
            }
        }
        self.fold_and_note_failure(&event);
        self.update_keyframes();
        self.spool.push(event)
    }

    fn fold_and_note_failure(&mut self, event: &Event) {
        let cluster = event.cluster.as_ref().map(|cluster| cluster.id);
        let fails = |scene: &Scene| cluster.is_some_and(|id| scene.health(id) == Health::Failed);
        let failed_before = fails(&self.head);
        self.head.fold(event);
        let is_stuck = matches!(event.change, Change::Settled { outcome } if outcome != SettleOutcome::Converged);
        let is_apart = self
            .failures
            .last()
            .is_none_or(|last| event.t - last.at >= FAILURE_GAP);
        if is_apart && (is_stuck || (fails(&self.head) && !failed_before)) {
            self.failures.push(Failure {
                at: event.t,
                cluster,
            });
        }
    }

    fn update_keyframes(&mut self) {
        if self.head.position.is_multiple_of(self.keyframe_interval) {
            self.keyframes.push(self.head.clone());
        }
        if self.keyframes.len() > MAX_KEYFRAMES {
            self.keyframe_interval *= 2;
            self.keyframes
                .retain(|scene| scene.position.is_multiple_of(self.keyframe_interval));
        }
    }

    /// Moves the playhead to after the last event at or before `time`.
    pub(crate) fn seek(&mut self, time: Time) -> io::Result<()> {
        let target = self.spool.count_until(time)?;
        let current = self.past.take();
        if target == self.head.position {
            return Ok(());
        }
        let keyframe = &self.keyframes[target / self.keyframe_interval];
        let start = match current {
            Some(scene) if (keyframe.position..=target).contains(&scene.position) => scene,
            _ => keyframe.clone(),
        };
        let scene = self.past.insert(start);
        self.spool
            .read(scene.position..target, None, |_, event| scene.fold(event))
    }

    /// The time of the first event after `time`.
    pub(crate) fn instant_after(&mut self, time: Time) -> io::Result<Option<Time>> {
        let next = self.spool.count_until(time)?;
        self.time_of(next)
    }

    /// The time of the last event before `time`.
    pub(crate) fn instant_before(&mut self, time: Time) -> io::Result<Option<Time>> {
        let Some(earlier) = time.as_millis().checked_sub(1) else {
            return Ok(None);
        };
        let count = self
            .spool
            .count_until(Time::ZERO + Duration::millis(earlier))?;
        count
            .checked_sub(1)
            .map_or(Ok(None), |last| self.time_of(last))
    }

    /// Calls `visit` with the events in `range`, or those of one cluster, and the playhead's scene.
    pub fn read(
        &mut self,
        range: Range<Position>,
        only: Option<ClusterId>,
        mut visit: impl FnMut(Position, &Event, &Scene),
    ) -> io::Result<()> {
        let scene = self.past.as_ref().unwrap_or(&self.head);
        self.spool
            .read(range, only, |position, event| visit(position, event, scene))
    }

    /// How many pods started or stopped in each of at most `columns` equal intervals up to `until`, and the
    /// length of an interval.
    pub fn churn(&self, until: Time, columns: usize) -> (Vec<u64>, Duration) {
        let seconds = (until.as_millis() / 1000 + 1).div_ceil(columns.max(1) as u64);
        let width = Duration::seconds(seconds).as_millis();
        let mut counts = vec![0; (until.as_millis() / width) as usize + 1];
        let starts = self
            .churn
            .iter()
            .map(|(bucket, count)| (bucket * self.bucket_millis, count));
        for (start, count) in starts.take_while(|(start, _)| *start <= until.as_millis()) {
            counts[(start / width) as usize] += count;
        }
        (counts, Duration::millis(width))
    }

    fn time_of(&mut self, index: usize) -> io::Result<Option<Time>> {
        let mut time = None;
        self.spool
            .read(index..index + 1, None, |_, event| time = Some(event.t))?;
        Ok(time)
    }

    fn count_churn(&mut self, time: Time) {
        let bucket = time.as_millis() / self.bucket_millis;
        match self.churn.last_mut() {
            Some((last, count)) if *last == bucket => *count += 1,
            _ => self.churn.push((bucket, 1)),
        }
        if self.churn.len() > MAX_CHURN_BUCKETS {
            self.bucket_millis *= 2;
            let pairs = self.churn.chunk_by(|a, b| a.0 / 2 == b.0 / 2);
            self.churn = pairs
                .map(|pair| (pair[0].0 / 2, pair.iter().map(|(_, count)| count).sum()))
                .collect();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_timeline_keeps_few_keyframes_and_can_still_be_sought() {
        let mut recording = Recording::new().unwrap();
        let time = |index: usize| Time::ZERO + Duration::millis(index as u64);
        for index in 0..100_000 {
            recording
                .push(Event {
                    t: time(index),
                    change: Change::StepStarted { index },
                    cluster: None,
                })
                .unwrap();
        }
        assert!(recording.keyframes.len() <= MAX_KEYFRAMES);
        for index in [77_777, 0, 8191, 8192, 99_999] {
            recording.seek(time(index)).unwrap();
            assert_eq!(recording.scene().step, Some(index));
        }
    }
}
