//! Go's `time.Time`. The controller's local zone is taken to be UTC.

use jiff::civil::{self, DateTime};
use jiff::tz::Offset;
use jiff::{SignedDuration, Span, Timestamp};

use super::layout;
use crate::error::{Failure, Result};

pub(crate) const RFC3339: &str = "2006-01-02T15:04:05.999999999Z07:00";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Time {
    pub instant: Timestamp,
    pub offset: Offset,
}

fn out_of_range(_: jiff::Error) -> Failure {
    Failure::unsupported("dates past the year 9999")
}

impl Time {
    pub fn zero() -> Self {
        Self::from_civil(civil::date(1, 1, 1).at(0, 0, 0, 0), Offset::UTC)
            .expect("the year 1 is in range")
    }

    pub fn from_unix(seconds: i64) -> Result<Self> {
        Ok(Self {
            instant: Timestamp::from_second(seconds).map_err(out_of_range)?,
            offset: Offset::UTC,
        })
    }

    pub fn from_civil(civil: DateTime, offset: Offset) -> Result<Self> {
        Ok(Self {
            instant: offset.to_timestamp(civil).map_err(out_of_range)?,
            offset,
        })
    }

    pub fn from_rfc3339(text: &str) -> Option<Self> {
        layout::parse(RFC3339, text).ok()
    }

    pub fn civil(self) -> DateTime {
        self.offset.to_datetime(self.instant)
    }

    pub fn in_utc(self) -> Self {
        Self {
            offset: Offset::UTC,
            ..self
        }
    }

    pub fn add_nanoseconds(self, nanoseconds: i64) -> Result<Self> {
        let instant = self
            .instant
            .checked_add(SignedDuration::from_nanos(nanoseconds))
            .map_err(out_of_range)?;
        Ok(Self { instant, ..self })
    }

    /// Go's `AddDate`. A day that the new month lacks spills into the next one.
    pub fn add_date(self, years: i64, months: i64, days: i64) -> Result<Self> {
        let civil = self.civil();
        let months = Span::new().try_months(years.saturating_mul(12).saturating_add(months));
        let days = Span::new().try_days(days.saturating_add(i64::from(civil.day()) - 1));
        let moved = months.and_then(|months| {
            civil
                .first_of_month()
                .checked_add(months)?
                .checked_add(days?)
        });
        Self::from_civil(moved.map_err(out_of_range)?, self.offset)
    }

    pub fn display(self) -> Result<String> {
        layout::format("2006-01-02 15:04:05.999999999 -0700 MST", self)
    }
}
