//! The playback clock. It keeps the recording's playhead and the feed in step with the time on the screen.
//!
//! A simulation never runs ahead of the clock, so that a step is injected at the time on the screen.
//! Real clusters go on whatever the clock does, so their feed is always pulled, and steps go to the present.
//! Long work is done a slice at a time, so that keys are never kept waiting.

use std::io;
use std::time::Instant;

use fleet_twin_explain::Scene;
use fleet_twin_model::event::{ClusterId, Event};
use fleet_twin_model::{Diagnostic, Duration, Time};
use fleet_twin_timeline::feed::{Feed, FeedInfo, Position, Steering};
use fleet_twin_timeline::judge::{CheckResult, Verdict};

use crate::playback::{Failure, Recording};

/// Virtual seconds for each real one.
const SPEEDS: [f64; 11] = [
    0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 100.0, 1000.0, 10_000.0,
];
const INITIAL_SPEED: f64 = 5.0;
/// The longest that one tick may work.
const TICK_BUDGET: std::time::Duration = std::time::Duration::from_millis(30);
/// How stale the verdicts may be while the clock runs.
const STANDINGS_PERIOD: std::time::Duration = std::time::Duration::from_millis(250);

/// A request to move the clock somewhere as fast as possible.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SeekRequest {
    To(Time),
    NextInstant,
    NextFailure,
    End,
}

/// The reason why the clock has stopped by itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum StopReason {
    End,
    Failure(Failure),
    NoFailure,
    Broken(Diagnostic),
}

pub(crate) struct Player<'f> {
    feed: &'f mut dyn Feed,
    pub recording: Recording,
    pub info: FeedInfo,
    pub clock: Time,
    /// How far a feed of real clusters has got.
    present: Time,
    pub speed: f64,
    pub is_playing: bool,
    pub request: Option<SeekRequest>,
    /// Whether the last tick ran out of time before the clock got where it was going.
    pub is_behind: bool,
    /// Whether the feed has nothing more to give.
    pub is_exhausted: bool,
    /// The error that broke the feed or the recording.
    pub problem: Option<Diagnostic>,
    check_results: Vec<CheckResult>,
    /// The position in the timeline, and the real time, at which `check_results` were last taken from the feed.
    judged_position: Position,
    judged_at: Instant,
}

pub(crate) fn spool_error(error: io::Error) -> Diagnostic {
    Diagnostic::new(format!(
        "the timeline cannot be kept in a temporary file: {error}"
    ))
    .help("point TMPDIR at a folder with room")
}

impl<'f> Player<'f> {
    pub fn new(feed: &'f mut dyn Feed, is_playing: bool) -> Result<Self, Diagnostic> {
        Ok(Self {
            recording: Recording::new().map_err(spool_error)?,
            info: feed.info(),
            feed,
            clock: Time::ZERO,
            present: Time::ZERO,
            speed: INITIAL_SPEED,
            is_playing,
            request: Some(SeekRequest::To(Time::ZERO)),
            is_behind: false,
            is_exhausted: false,
            problem: None,
            check_results: Vec::new(),
            judged_position: 0,
            judged_at: Instant::now(),
        })
    }

    pub fn scene(&self) -> &Scene {
        self.recording.scene()
    }

    /// The time of the newest event, or the clock's if that is later.
    pub fn newest(&self) -> Time {
        self.recording
            .head()
            .fleet
            .now
            .max(self.clock)
            .max(self.present)
    }

    /// Whether the feed comes from real clusters and has not ended.
    pub fn is_live(&self) -> bool {
        self.feed.wall_clock().is_some() && !self.is_exhausted
    }

    /// The reason why the state of real clusters is out of date, if it is.
    pub fn stale_reason(&self) -> Option<&str> {
        self.feed.stale_reason()
    }

    pub fn select(&mut self, cluster: Option<ClusterId>) {
        self.feed.select(cluster);
    }

    pub fn is_in_the_past(&self) -> bool {
        self.clock < self.newest()
    }

    pub fn is_at_the_end(&self) -> bool {
        self.is_exhausted && !self.is_in_the_past()
    }

    pub fn is_loading(&self) -> bool {
        self.info.is_recorded && !self.is_exhausted
    }

    /// The verdicts as they stood at the clock's time.
    pub fn check_results(&self) -> Vec<CheckResult> {
        self.check_results
            .iter()
            .filter_map(|check_result| check_result.as_of(self.clock))
            .collect()
    }

    /// The times at which a check failed.
    fn failed_checks(&self) -> impl Iterator<Item = Failure> {
        let failed = self
            .check_results
            .iter()
            .filter(|check_result| check_result.verdict == Verdict::Failed);
        failed.map(|check_result| Failure {
            at: check_result.at,
            cluster: None,
        })
    }

    /// The failures of clusters, and then those of checks.
    pub fn failures(&self) -> impl Iterator<Item = Failure> {
        let of_clusters = self.recording.failures().iter().copied();
        of_clusters.chain(self.failed_checks())
    }

    pub fn previous_failure(&self) -> Option<Failure> {
        self.failures()
            .filter(|failure| failure.at < self.clock)
            .max_by_key(|failure| (failure.at, failure.cluster))
    }

    fn next_failure(&self, after: Time) -> Option<Failure> {
        let known = self.recording.failures();
        let next = known
            .get(known.partition_point(|failure| failure.at <= after))
            .copied();
        let checks = self.failed_checks().filter(|failure| failure.at > after);
        next.into_iter()
            .chain(checks)
            .min_by_key(|failure| failure.at)
    }

    /// Pauses or resumes. During a seek, it cancels the seek and pauses.
    pub fn toggle_pause(&mut self) {
        self.is_playing = !self.is_playing && self.request.is_none();
        self.request = None;
    }

    /// Moves the clock by some seconds, counting from the target of a seek that is under way.
    pub fn scrub(&mut self, seconds: i64) {
        let from = match self.request {
            Some(SeekRequest::To(time)) => time,
            _ => self.clock,
        };
        let millis = from.as_millis().saturating_add_signed(seconds * 1000);
        self.request = Some(SeekRequest::To(Time::ZERO + Duration::millis(millis)));
    }

    pub fn faster(&mut self) {
        self.speed = SPEEDS
            .into_iter()
            .find(|speed| *speed > self.speed)
            .unwrap_or(self.speed);
    }

    pub fn slower(&mut self) {
        self.speed = SPEEDS
            .into_iter()
            .rfind(|speed| *speed < self.speed)
            .unwrap_or(self.speed);
    }

    pub fn steering(&mut self) -> Result<&mut dyn Steering, Diagnostic> {
        self.feed
            .steering()
            .ok_or_else(|| Diagnostic::new("only a simulation can be changed or saved"))
    }

    /// Injects a step at the clock's time, and returns its title. A run that had ended plays on.
    pub fn inject(&mut self, step: &str) -> Result<String, Diagnostic> {
        self.steering()?;
        if self.is_in_the_past() && !self.is_live() {
            return Err(Diagnostic::new("the past cannot be changed")
                .help("press > to return to the present"));
        }
        let clock = self.clock;
        let mut events = Vec::new();
        let title = self.steering()?.inject(step, clock, &mut events);
        self.record(events).map_err(spool_error)?;
        self.clock = self.newest();
        if title.is_ok() && self.is_exhausted {
            self.is_exhausted = false;
            self.is_playing = true;
        }
        title
    }

    /// Lets `elapsed` of real time pass.
    pub fn tick(&mut self, elapsed: std::time::Duration) -> Option<StopReason> {
        let was_broken = self.problem.is_some();
        let stop = self.advance(elapsed).unwrap_or_else(|error| {
            self.is_playing = false;
            self.request = None;
            self.is_exhausted = true;
            self.problem = Some(spool_error(error));
            None
        });
        let is_moving = self.is_playing || self.request.is_some();
        if !is_moving || self.judged_at.elapsed() > STANDINGS_PERIOD {
            self.refresh_standings();
        }
        match &self.problem {
            Some(problem) if !was_broken => Some(StopReason::Broken(problem.clone())),
            _ => stop,
        }
    }

    fn advance(&mut self, elapsed: std::time::Duration) -> io::Result<Option<StopReason>> {
        let deadline = Instant::now() + TICK_BUDGET;
        while self.is_loading() && Instant::now() < deadline {
            self.recording.hold_playhead();
            self.pull()?;
        }
        let played = self.clock
            + Duration::millis((elapsed.as_secs_f64() * self.speed * 1000.0).round() as u64);
        if self.is_live() {
            return self.follow_live_feed(played, deadline);
        }
        match self.request {
            Some(request) => self.seek(request, deadline),
            None if self.is_playing => self.seek(SeekRequest::To(played), deadline),
            None => Ok(None),
        }
    }

    /// The time of the feed's next event, if it has one.
    fn next_due(&mut self) -> Option<Time> {
        let due = self.feed.due();
        if self.is_exhausted { None } else { due }
    }

    /// Pulls a simulation or a trace until the request is met or the deadline has passed, and moves the clock.
    fn seek(&mut self, request: SeekRequest, deadline: Instant) -> io::Result<Option<StopReason>> {
        let mut target = self.target(request)?;
        let mut reached = self.newest();
        let has_arrived = loop {
            let is_due = |due: &Time| target.is_none_or(|target| *due <= target);
            let due = self.next_due();
            match due.filter(is_due) {
                // A trace's verdicts come last, and the next failure may be among them.
                Some(_) if self.is_loading() && request == SeekRequest::NextFailure => {
                    return Ok(None);
                }
                _ if target.is_some_and(|target| target < self.recording.head().fleet.now) => {
                    break true;
                }
                Some(_) if self.is_loading() || Instant::now() > deadline => break false,
                Some(due) => {
                    self.recording.seek(reached)?;
                    self.pull()?;
                    target = self.target(request)?;
                    reached = reached.max(due);
                }
                // The next event comes after the target.
                None if due.is_some() => break true,
                // The feed has ended, perhaps before the target.
                None => {
                    target = target.filter(|target| *target <= reached);
                    break true;
                }
            }
        };
        match target {
            Some(target) if has_arrived => self.clock = target,
            // These requests look for something after the clock, so the clock waits once that may have been found.
            _ if !has_arrived
                && matches!(request, SeekRequest::NextFailure | SeekRequest::NextInstant) =>
            {
                self.refresh_standings();
                if self.target(request)?.is_none() && !self.is_loading() {
                    self.clock = reached;
                }
            }
            _ => self.clock = reached,
        }
        self.recording.seek(self.clock)?;
        self.is_behind = !has_arrived;
        if !has_arrived {
            return Ok(None);
        }
        Ok(self.finish_request(request, target.is_some()))
    }

    /// Pulls a live feed up to the present. The clock stays there while it plays, and cannot pass it.
    fn follow_live_feed(
        &mut self,
        played: Time,
        deadline: Instant,
    ) -> io::Result<Option<StopReason>> {
        let was_at_present = !self.is_in_the_past();
        let wall_clock = self.feed.wall_clock().unwrap_or_default();
        self.recording.hold_playhead();
        while let Some(due) = self.next_due() {
            self.pull()?;
            self.present = self.present.max(due.min(wall_clock));
            if due > wall_clock || Instant::now() > deadline {
                break;
            }
        }
        let playing = if was_at_present {
            SeekRequest::End
        } else {
            SeekRequest::To(played)
        };
        let mut stop = None;
        if let Some(request) = self.request.or(self.is_playing.then_some(playing)) {
            let target = self.target(request)?;
            self.clock = target.map_or(self.newest(), |target| target.min(self.newest()));
            stop = self.finish_request(request, target.is_some());
        }
        self.recording.seek(self.clock)?;
        Ok(stop)
    }

    /// The time that a request asks for, or `None` if that is beyond the events known so far.
    fn target(&mut self, request: SeekRequest) -> io::Result<Option<Time>> {
        Ok(match request {
            SeekRequest::To(time) => Some(time),
            SeekRequest::NextInstant => self.recording.instant_after(self.clock)?,
            SeekRequest::NextFailure => self.next_failure(self.clock).map(|failure| failure.at),
            SeekRequest::End => None,
        })
    }

    fn finish_request(&mut self, request: SeekRequest, is_found: bool) -> Option<StopReason> {
        self.request = None;
        if self.is_at_the_end() {
            self.is_playing = false;
        }
        match request {
            SeekRequest::NextFailure if is_found => {
                let known = self
                    .recording
                    .failures()
                    .iter()
                    .find(|failure| failure.at == self.clock);
                Some(StopReason::Failure(known.copied().unwrap_or(Failure {
                    at: self.clock,
                    cluster: None,
                })))
            }
            SeekRequest::NextFailure => Some(StopReason::NoFailure),
            _ => self.is_at_the_end().then_some(StopReason::End),
        }
    }

    fn pull(&mut self) -> io::Result<()> {
        let mut events = Vec::new();
        if let Err(problem) = self.feed.pull(&mut events) {
            self.problem = Some(problem);
        }
        self.record(events)?;
        self.is_exhausted = self.feed.due().is_none();
        // Judging walks the fleet, so it waits for as many events as there are clusters.
        let head = self.recording.head();
        if self.is_exhausted {
            self.check_results = self.feed.check_results();
        } else if head.position - self.judged_position >= head.id_count() {
            self.refresh_standings();
        }
        Ok(())
    }

    fn record(&mut self, events: Vec<Event>) -> io::Result<()> {
        for event in events {
            self.recording.push(event)?;
        }
        Ok(())
    }

    fn refresh_standings(&mut self) {
        let position = self.recording.head().position;
        if position != self.judged_position {
            self.check_results = self.feed.check_results();
            self.judged_position = position;
            self.judged_at = Instant::now();
        }
    }
}
