//! Virtual time, in whole milliseconds.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, AddAssign, Mul, Sub};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Time 0 of every run is 2026-01-01T00:00:00Z.
const START_UNIX_SECONDS: i64 = 1_767_225_600;
const MAX_DURATION: Duration = Duration::seconds(10 * 366 * 24 * 3600);

/// A moment, counted from the start of the run. It serializes as fractional seconds.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(into = "f64", from = "f64")]
pub struct Time(u64);

/// A length of time, written like `90s` or `1h30m`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(u64);

impl Time {
    /// The start of the run.
    pub const ZERO: Self = Self(0);

    /// A moment that is later than every other.
    pub const NEVER: Self = Self(u64::MAX);

    /// Milliseconds since the start.
    pub const fn as_millis(self) -> u64 {
        self.0
    }

    /// The earlier of two deadlines, either of which may be absent.
    #[inline]
    pub fn earlier(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        match (one, other) {
            (Some(one), Some(other)) => Some(one.min(other)),
            _ => one.or(other),
        }
    }

    /// Whole seconds since 1970, the precision of Kubernetes timestamps.
    pub fn unix_seconds(self) -> i64 {
        START_UNIX_SECONDS.saturating_add_unsigned(self.0 / 1000)
    }

    /// The moment as Kubernetes writes it.
    pub fn timestamp(self) -> String {
        jiff::Timestamp::from_second(self.unix_seconds())
            .unwrap_or(jiff::Timestamp::MAX)
            .to_string()
    }

    /// The first of `self + period`, `self + 2 * period`, ... that is not before `earliest`.
    pub fn next_tick(self, period: Duration, earliest: Time) -> Time {
        self + period * (earliest - self).0.div_ceil(period.0).max(1)
    }
}

impl Duration {
    pub const ZERO: Self = Self(0);

    pub const fn millis(count: u64) -> Self {
        Self(count)
    }

    pub const fn seconds(count: u64) -> Self {
        Self(count.saturating_mul(1000))
    }

    pub const fn as_millis(self) -> u64 {
        self.0
    }

    pub fn as_seconds(self) -> f64 {
        self.0 as f64 / 1000.0
    }
}

impl From<Time> for f64 {
    fn from(time: Time) -> f64 {
        Duration(time.0).as_seconds()
    }
}

impl From<f64> for Time {
    fn from(seconds: f64) -> Self {
        Self((seconds * 1000.0).round() as u64)
    }
}

impl Add<Duration> for Time {
    type Output = Time;
    fn add(self, duration: Duration) -> Time {
        Time(self.0.saturating_add(duration.0))
    }
}

impl Sub for Time {
    type Output = Duration;
    fn sub(self, earlier: Time) -> Duration {
        Duration(self.0.saturating_sub(earlier.0))
    }
}

impl Add for Duration {
    type Output = Duration;
    fn add(self, other: Duration) -> Duration {
        Duration(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Duration {
    fn add_assign(&mut self, other: Duration) {
        *self = *self + other;
    }
}

impl Mul<u64> for Duration {
    type Output = Duration;
    fn mul(self, factor: u64) -> Duration {
        Duration(self.0.saturating_mul(factor))
    }
}

impl FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = humantime::parse_duration(text.trim())
            .map_err(|_| format!("`{text}` is not a duration; write it like 90s, 5m or 72h"))?;
        if duration > std::time::Duration::from_millis(MAX_DURATION.0) {
            return Err(format!("`{text}` is longer than the limit of 10 years"));
        }
        Ok(Self(duration.as_millis() as u64))
    }
}

/// A duration is rounded for reading: `0.4s`, `13s`, `2m05s`, `72h00m`.
impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = (self.0 + 500) / 1000;
        let text = match seconds {
            _ if self.0 < 9950 && !self.0.is_multiple_of(1000) => {
                format!("{:.1}s", self.as_seconds())
            }
            0..60 => format!("{seconds}s"),
            60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
            _ => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        };
        f.pad(&text)
    }
}

/// A time displays like a clock: `0:02.4`, `12:05.0`, `3:00:10`.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0 / 1000;
        let text = match seconds {
            0..3600 => format!(
                "{}:{:02}.{}",
                seconds / 60,
                seconds % 60,
                self.0 % 1000 / 100
            ),
            _ => format!(
                "{}:{:02}:{:02}",
                seconds / 3600,
                seconds / 60 % 60,
                seconds % 60
            ),
        };
        f.pad(&text)
    }
}

impl Serialize for Duration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (count, unit) = if self.0.is_multiple_of(1000) {
            (self.0 / 1000, "s")
        } else {
            (self.0, "ms")
        };
        serializer.collect_str(&format_args!("{count}{unit}"))
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::deserialize_parsed(deserializer, "a duration such as 90s")
    }
}

impl schemars::JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "pattern": "^[0-9]", "examples": ["90s", "5m", "72h"]})
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("90s", 90_000, "1m30s")]
    #[case("72h", 259_200_000, "72h00m")]
    #[case("1m0s", 60_000, "1m00s")]
    #[case("400ms", 400, "0.4s")]
    #[case("0s", 0, "0s")]
    fn durations_parse_and_display(#[case] text: &str, #[case] millis: u64, #[case] shown: &str) {
        let duration: Duration = text.parse().unwrap();
        assert_eq!(
            (duration.as_millis(), duration.to_string().as_str()),
            (millis, shown)
        );
    }

    #[rstest]
    fn other_text_is_no_duration(#[values("90", "soon", "-1s", "999999h")] text: &str) {
        assert!(text.parse::<Duration>().is_err());
    }

    #[rstest]
    #[case(0, 13)]
    #[case(13, 13)]
    #[case(14, 23)]
    fn ticks_keep_their_phase(#[case] earliest: u64, #[case] tick: u64) {
        assert_eq!(Time(3).next_tick(Duration(10), Time(earliest)), Time(tick));
    }
}
