//! The clock: what moves it, and keeping the recording's playhead and the feed in step with it.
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
use fleet_twin_timeline::judge::{Standing, Verdict};

use crate::playback::{Failure, Recording};

/// Virtual seconds for each real one.
const SPEEDS: [f64; 11] = [
    0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 100.0, 1000.0, 10_000.0,
];
const FIRST_SPEED: f64 = 5.0;
/// How long one tick may work.
const SLICE: std::time::Duration = std::time::Duration::from_millis(30);
/// How stale the verdicts may be while the clock runs.
const JUDGING_PERIOD: std::time::Duration = std::time::Duration::from_millis(250);

/// Somewhere to take the clock as fast as possible.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Errand {
    To(Time),
    NextInstant,
    NextFailure,
    End,
}

/// Why the clock has stopped by itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Stop {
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
    pub errand: Option<Errand>,
    /// Whether the last tick ran out of time before the clock got where it was going.
    pub is_behind: bool,
    /// Whether the feed has nothing more to give.
    pub is_exhausted: bool,
    /// What broke the feed or the recording.
    pub problem: Option<Diagnostic>,
    standings: Vec<Standing>,
    /// When the standings were taken.
    judged: (Position, Instant),
}

pub(crate) fn spool_problem(error: io::Error) -> Diagnostic {
    Diagnostic::new(format!(
        "the timeline cannot be kept in a temporary file: {error}"
    ))
    .help("point TMPDIR at a folder with room")
}

impl<'f> Player<'f> {
    pub fn new(feed: &'f mut dyn Feed, is_playing: bool) -> Result<Self, Diagnostic> {
        Ok(Self {
            recording: Recording::new().map_err(spool_problem)?,
            info: feed.info(),
            feed,
            clock: Time::ZERO,
            present: Time::ZERO,
            speed: FIRST_SPEED,
            is_playing,
            errand: Some(Errand::To(Time::ZERO)),
            is_behind: false,
            is_exhausted: false,
            problem: None,
            standings: Vec::new(),
            judged: (0, Instant::now()),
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

    /// Whether the feed is of real clusters, and goes on.
    pub fn is_live(&self) -> bool {
        self.feed.wall_clock().is_some() && !self.is_exhausted
    }

    /// Why the picture of real clusters is out of date.
    pub fn trouble(&self) -> Option<&str> {
        self.feed.trouble()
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
    pub fn standings(&self) -> Vec<Standing> {
        self.standings
            .iter()
            .filter_map(|standing| standing.as_of(self.clock))
            .collect()
    }

    /// The times at which a check failed.
    pub fn failed_checks(&self) -> impl Iterator<Item = Failure> {
        let failed = self
            .standings
            .iter()
            .filter(|standing| standing.verdict == Verdict::Failed);
        failed.map(|standing| Failure {
            at: standing.at,
            cluster: None,
        })
    }

    pub fn previous_failure(&self) -> Option<Failure> {
        let failures = self
            .recording
            .failures()
            .iter()
            .copied()
            .chain(self.failed_checks());
        failures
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

    /// Does a step at the clock's time, and gives its title. A run that had ended plays on.
    pub fn inject(&mut self, step: &str) -> Result<String, Diagnostic> {
        self.steering()?;
        if self.is_in_the_past() && !self.is_live() {
            return Err(Diagnostic::new("the past cannot be changed")
                .help("press > to return to the present"));
        }
        let (clock, mut events) = (self.clock, Vec::new());
        let title = self.steering()?.inject(step, clock, &mut events);
        self.record(events).map_err(spool_problem)?;
        self.clock = self.newest();
        if title.is_ok() {
            self.is_playing |= std::mem::take(&mut self.is_exhausted);
        }
        title
    }

    /// Lets `elapsed` of real time pass.
    pub fn tick(&mut self, elapsed: std::time::Duration) -> Option<Stop> {
        let was_broken = self.problem.is_some();
        let stop = self.advance(elapsed).unwrap_or_else(|error| {
            (self.is_playing, self.errand, self.is_exhausted) = (false, None, true);
            self.problem = Some(spool_problem(error));
            None
        });
        let is_moving = self.is_playing || self.errand.is_some();
        if !is_moving || self.judged.1.elapsed() > JUDGING_PERIOD {
            self.judge();
        }
        self.problem
            .clone()
            .filter(|_| !was_broken)
            .map(Stop::Broken)
            .or(stop)
    }

    fn advance(&mut self, elapsed: std::time::Duration) -> io::Result<Option<Stop>> {
        let deadline = Instant::now() + SLICE;
        while self.is_loading() && Instant::now() < deadline {
            self.recording.hold();
            self.pull()?;
        }
        let played = self.clock
            + Duration::millis((elapsed.as_secs_f64() * self.speed * 1000.0).round() as u64);
        if self.is_live() {
            return self.follow(played, deadline);
        }
        let Some(errand) = self
            .errand
            .or(self.is_playing.then_some(Errand::To(played)))
        else {
            return Ok(None);
        };
        let (mut target, mut reached) = (self.target(errand)?, self.newest());
        let has_arrived = loop {
            let is_due = |due: &Time| target.is_none_or(|target| *due <= target);
            let due = self.feed.due().filter(|_| !self.is_exhausted);
            match due.filter(is_due) {
                // A trace's verdicts come last, and the next failure may be among them.
                Some(_) if self.is_loading() && errand == Errand::NextFailure => return Ok(None),
                _ if target.is_some_and(|target| target < self.recording.head().fleet.now) => {
                    break true;
                }
                Some(_) if self.is_loading() || Instant::now() > deadline => break false,
                Some(due) => {
                    self.recording.seek(reached)?;
                    self.pull()?;
                    (target, reached) = (self.target(errand)?, reached.max(due));
                }
                None if due.is_some() => break true,
                None => {
                    target = target.filter(|target| *target <= reached);
                    break true;
                }
            }
        };
        match target.filter(|_| has_arrived) {
            Some(target) => self.clock = target,
            // These look for what comes after the clock, so it waits for them.
            None if !has_arrived && matches!(errand, Errand::NextFailure | Errand::NextInstant) => {
                self.judge();
                if self.target(errand)?.is_none() && !self.is_loading() {
                    self.clock = reached;
                }
            }
            None => self.clock = reached,
        }
        self.recording.seek(self.clock)?;
        self.is_behind = !has_arrived;
        Ok(has_arrived
            .then(|| self.arrive(errand, target.is_some()))
            .flatten())
    }

    /// Pulls a live feed up to the present. The clock stays there while it plays, and cannot pass it.
    fn follow(&mut self, played: Time, deadline: Instant) -> io::Result<Option<Stop>> {
        let (was_at_present, wall) = (
            !self.is_in_the_past(),
            self.feed.wall_clock().unwrap_or_default(),
        );
        self.recording.hold();
        while let Some(due) = self.feed.due().filter(|_| !self.is_exhausted) {
            self.pull()?;
            self.present = self.present.max(due.min(wall));
            if due > wall || Instant::now() > deadline {
                break;
            }
        }
        let playing = if was_at_present {
            Errand::End
        } else {
            Errand::To(played)
        };
        let mut stop = None;
        if let Some(errand) = self.errand.or(self.is_playing.then_some(playing)) {
            let target = self.target(errand)?;
            self.clock = target.map_or(self.newest(), |target| target.min(self.newest()));
            stop = self.arrive(errand, target.is_some());
        }
        self.recording.seek(self.clock).map(|()| stop)
    }

    /// Where an errand leads; none if that is beyond what is known so far.
    fn target(&mut self, errand: Errand) -> io::Result<Option<Time>> {
        Ok(match errand {
            Errand::To(time) => Some(time),
            Errand::NextInstant => self.recording.instant_after(self.clock)?,
            Errand::NextFailure => self.next_failure(self.clock).map(|failure| failure.at),
            Errand::End => None,
        })
    }

    fn arrive(&mut self, errand: Errand, is_found: bool) -> Option<Stop> {
        self.errand = None;
        self.is_playing &= !self.is_at_the_end();
        match errand {
            Errand::NextFailure if is_found => {
                let known = self
                    .recording
                    .failures()
                    .iter()
                    .find(|failure| failure.at == self.clock);
                Some(Stop::Failure(known.copied().unwrap_or(Failure {
                    at: self.clock,
                    cluster: None,
                })))
            }
            Errand::NextFailure => Some(Stop::NoFailure),
            _ => self.is_at_the_end().then_some(Stop::End),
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
            self.standings = self.feed.standings();
        } else if head.position - self.judged.0 >= head.id_count() {
            self.judge();
        }
        Ok(())
    }

    fn record(&mut self, events: Vec<Event>) -> io::Result<()> {
        events
            .into_iter()
            .try_for_each(|event| self.recording.push(event))
    }

    fn judge(&mut self) {
        let position = self.recording.head().position;
        if position != self.judged.0 {
            (self.standings, self.judged) = (self.feed.standings(), (position, Instant::now()));
        }
    }
}
