//! A recurring window of time, between two cron schedules in UTC.

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use fleet_twin_yaml::Origin;
use jiff::Timestamp;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use crate::event::UnknownKind;
use crate::unknown::Unknown;
use crate::{Diagnostic, Duration, Name, Time};

/// Sveltos gives up on a schedule that it has missed more often.
const MAX_MISSED: usize = 100;

/// An `activeWindow` or a `promotionWindow`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Window {
    from: Name,
    to: Name,
}

/// The times at which a window next opens and next closes. An open window closes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WindowTimes {
    pub opens: Time,
    pub closes: Time,
}

impl Window {
    /// The window's next opening and closing after `now`.
    pub fn after(&self, now: Time) -> Result<WindowTimes, Unknown> {
        Ok(WindowTimes {
            opens: next_firing(&self.from, now)?,
            closes: next_firing(&self.to, now)?,
        })
    }

    /// Whether either schedule has fired too often between these Unix times for Sveltos to catch up.
    pub fn is_overdue(&self, since: i64, now: i64) -> bool {
        [&self.from, &self.to]
            .into_iter()
            .filter_map(|schedule| parse_schedule(schedule))
            .any(|cron| {
                let mut firings = std::iter::successors(firing_after(&cron, since), |last| {
                    firing_after(&cron, *last)
                });
                firings.nth(MAX_MISSED).is_some_and(|firing| firing < now)
            })
    }

    /// The warning about a schedule that cannot be followed.
    pub fn warning(&self, origin: &Origin) -> Option<Diagnostic> {
        let unknown = self.after(Time::ZERO).err()?;
        Some(Diagnostic::at(origin, &*unknown.cause).help(&*unknown.help))
    }
}

impl WindowTimes {
    pub fn is_open(self) -> bool {
        self.closes < self.opens
    }
}

fn parse_schedule(schedule: &str) -> Option<Cron> {
    CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .build()
        .parse(schedule)
        .ok()
}

/// The first firing after `second`. Both are Unix times.
fn firing_after(cron: &Cron, second: i64) -> Option<i64> {
    let civil = Offset::UTC.to_datetime(Timestamp::from_second(second).ok()?);
    let firing = cron.find_next_occurrence(&civil, false).ok()?;
    Some(Offset::UTC.to_timestamp(firing).ok()?.as_second())
}

fn next_firing(schedule: &str, now: Time) -> Result<Time, Unknown> {
    let firing = parse_schedule(schedule).and_then(|cron| firing_after(&cron, now.unix_seconds()));
    let Some(second) = firing else {
        return Err(Unknown::new(
            UnknownKind::Unsupported,
            format!("`{schedule}` is not a cron schedule that the twin can follow"),
            "write five fields in UTC, such as `0 22 * * 5`",
        ));
    };
    Ok(Time::ZERO + Duration::seconds(second.abs_diff(Time::ZERO.unix_seconds())))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    /// Time 0 is a Thursday, at midnight.
    #[rstest]
    #[case("0 22 * * *", 0, 22 * 60)]
    #[case("0 0 * * *", 0, 24 * 60)]
    #[case("30 1 * * SAT", 0, 49 * 60 + 30)]
    #[case("0 0 * * 0", 0, 72 * 60)]
    #[case("*/15 * * * *", 16, 30)]
    #[case("0 0 2 * 1", 0, 24 * 60)]
    #[case("@hourly", 61, 120)]
    fn a_schedule_fires_next_after_now(
        #[case] schedule: &str,
        #[case] now: u64,
        #[case] minute: u64,
    ) {
        let at = |minute: u64| Time::ZERO + Duration::seconds(minute * 60);
        assert_eq!(next_firing(schedule, at(now)), Ok(at(minute)));
    }

    #[rstest]
    fn other_text_is_unknown(
        #[values(
            "",
            "0 22 * *",
            "0 0 22 * * *",
            "61 * * * *",
            "0 0 30 2 *",
            "CRON_TZ=Asia/Tokyo 0 1 * * *"
        )]
        text: &str,
    ) {
        assert!(next_firing(text, Time::ZERO).is_err());
    }
}
