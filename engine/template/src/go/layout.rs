//! Go's date layouts, which spell out a reference time: `2006-01-02 15:04:05`.

use jiff::civil::DateTime;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::Offset;

use super::time::Time;
use crate::error::{Failure, Result};
use crate::limits::Limit;

/// Each layout element with its `strftime` equivalent. Where one is a prefix of another, the longer
/// comes first.
const FIELDS: [(&str, &str); 22] = [
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("2006", "%Y"),
    ("_2006", "_%Y"),
    ("002", "%j"),
    ("__2", "%_j"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("_2", "%e"),
    ("1", "%-m"),
    ("2", "%-d"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
];
const OFFSETS: [&str; 5] = ["070000", "07:00:00", "0700", "07:00", "07"];

#[derive(Clone, Copy)]
enum Part<'l> {
    Literal(&'l str),
    /// A `strftime` directive.
    Field(&'static str),
    /// A fraction of a second, such as `.000` or `,999`.
    Fraction(&'l str),
    /// An offset from UTC, such as `-07:00` or `Z0700`.
    Offset(&'l str),
    Zone,
}

fn parts(mut rest: &str) -> impl Iterator<Item = Part<'_>> {
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let (part, length) =
            element(rest).unwrap_or((Part::Literal(&rest[..first.len_utf8()]), first.len_utf8()));
        rest = &rest[length..];
        Some(part)
    })
}

/// Returns the layout element that `rest` starts with, and its length.
fn element(rest: &str) -> Option<(Part<'_>, usize)> {
    if let Some(after) = rest.strip_prefix(['-', 'Z']) {
        let length = 1 + OFFSETS
            .iter()
            .find(|spelling| after.starts_with(**spelling))?
            .len();
        return Some((Part::Offset(&rest[..length]), length));
    }
    if let Some(after) = rest.strip_prefix(['.', ',']) {
        let digit = after.chars().next().filter(|c| "09".contains(*c))?;
        let tail = after.trim_start_matches(digit);
        let length = rest.len() - tail.len();
        if tail.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        return Some((Part::Fraction(&rest[..length]), length));
    }
    let begins_word = |name: &str| {
        ["Jan", "Mon"].contains(&name) && rest[3..].starts_with(|c: char| c.is_ascii_lowercase())
    };
    let mut fields = FIELDS.iter().chain(&[("pm", "%P")]);
    match fields.find(|(name, _)| rest.starts_with(name) && !begins_word(name)) {
        Some((name, directive)) => Some((Part::Field(directive), name.len())),
        None => rest.starts_with("MST").then_some((Part::Zone, 3)),
    }
}

pub(crate) fn format(layout: &str, time: Time) -> Result<String> {
    format_in_zone(layout, time, (time.offset == Offset::UTC).then_some("UTC"))
}

pub(crate) fn format_in_zone(layout: &str, time: Time, zone: Option<&str>) -> Result<String> {
    let civil = time.civil();
    let mut out = String::new();
    for part in parts(layout) {
        Limit::TextBytes.check(out.len())?;
        match part {
            Part::Literal(text) => out += text,
            Part::Field("%y") => out += &format!("{:02}", civil.year() % 100),
            Part::Field(directive) => {
                out += &strtime::format(directive, civil)
                    .map_err(|_| Failure::unsupported("this date"))?;
            }
            Part::Fraction(spelling) => {
                let digits = format!("{:09}", civil.subsec_nanosecond());
                let digits = &digits[..(spelling.len() - 1).min(9)];
                let digits = if spelling.ends_with('9') {
                    digits.trim_end_matches('0')
                } else {
                    digits
                };
                if !digits.is_empty() {
                    out.extend([&spelling[..1], digits]);
                }
            }
            Part::Offset(spelling) => out += &format_offset(spelling, time.offset),
            Part::Zone => {
                out += &zone.map_or_else(|| format_offset("-0700", time.offset), str::to_owned)
            }
        }
    }
    Ok(out)
}

fn format_offset(spelling: &str, offset: Offset) -> String {
    let seconds = offset.seconds().abs();
    if seconds == 0 && spelling.starts_with('Z') {
        return "Z".to_owned();
    }
    let fields =
        [seconds / 3600, seconds / 60 % 60, seconds % 60].map(|field| format!("{field:02}"));
    let all = fields.join(if spelling.contains(':') { ":" } else { "" });
    format!(
        "{}{}",
        if offset.is_negative() { '-' } else { '+' },
        &all[..spelling.len() - 1]
    )
}

pub(crate) fn parse(layout: &str, text: &str) -> Result<Time> {
    let mismatch = || Failure::exec("parsing time: the text does not match the layout");
    let mut reader = Reader::new(text);
    let mut parts = parts(layout).peekable();
    let mut after_space = false;
    while let Some(part) = parts.next() {
        match part {
            Part::Field("%j" | "%_j") => {
                return Err(Failure::unsupported("reading a day of the year"));
            }
            Part::Zone if !reader.rest.starts_with("UTC") => {
                return Err(Failure::unsupported("reading a zone's name"));
            }
            Part::Literal(" ") if after_space => {}
            _ => reader.read(part).ok_or_else(mismatch)?,
        }
        after_space = matches!(part, Part::Literal(" "));
        if matches!(part, Part::Field("%S" | "%-S"))
            && !matches!(parts.peek(), Some(Part::Fraction(_)))
        {
            reader.fraction(usize::MAX);
        }
    }
    Time::from_civil(reader.finish().ok_or_else(mismatch)?, reader.offset)
}

/// The text that is still to be read, and the fields that have been read from it.
struct Reader<'t> {
    rest: &'t str,
    year: i16,
    month: i16,
    day: i16,
    hour: i16,
    minute: i16,
    second: i16,
    nanosecond: i32,
    /// Whether the text said PM, if the layout has that element.
    afternoon: Option<bool>,
    offset: Offset,
}

impl<'t> Reader<'t> {
    fn new(text: &'t str) -> Self {
        Self {
            rest: text,
            year: 0,
            month: 1,
            day: 1,
            hour: 0,
            minute: 0,
            second: 0,
            nanosecond: 0,
            afternoon: None,
            offset: Offset::UTC,
        }
    }

    /// Returns the date and time, unless text is left over or a field is out of range.
    fn finish(&self) -> Option<DateTime> {
        if !self.rest.is_empty() {
            return None;
        }
        let hour = match (self.afternoon, self.hour) {
            (Some(true), ..12) => self.hour + 12,
            (Some(false), 12) => 0,
            _ => self.hour,
        };
        DateTime::new(
            self.year,
            self.month as i8,
            self.day as i8,
            hour as i8,
            self.minute as i8,
            self.second as i8,
            self.nanosecond,
        )
        .ok()
    }

    fn read(&mut self, part: Part<'_>) -> Option<()> {
        match part {
            Part::Literal(" ") if self.rest.is_empty() => {}
            Part::Literal(" ") => self.rest = self.rest.strip_prefix(' ')?.trim_start_matches(' '),
            Part::Literal(text) => self.eat(text)?,
            Part::Zone => self.eat("UTC")?,
            Part::Fraction(spelling) if spelling.ends_with('9') => {
                self.fraction(usize::MAX);
            }
            Part::Fraction(spelling) => {
                let digits = spelling.len() - 1;
                if self.fraction(digits) != digits {
                    return None;
                }
            }
            Part::Offset(spelling) if spelling.starts_with('Z') && self.eat("Z").is_some() => {}
            Part::Offset(spelling) => self.offset(spelling)?,
            Part::Field(directive) => self.field(directive)?,
        }
        Some(())
    }

    fn field(&mut self, directive: &str) -> Option<()> {
        let min_digits = if directive.contains('-') { 1 } else { 2 };
        match directive {
            "%Y" => self.year = self.number(4, 4)?,
            "_%Y" => {
                self.eat("_")?;
                self.year = self.number(4, 4)?;
            }
            "%y" => {
                let year = self.number(2, 2)?;
                let century = if year < 69 { 2000 } else { 1900 };
                self.year = century + year;
            }
            "%m" | "%-m" => {
                self.month = self
                    .number(min_digits, 2)
                    .filter(|month| (1..=12).contains(month))?
            }
            "%d" | "%-d" => self.day = self.number(min_digits, 2)?,
            "%e" => {
                self.eat(" ");
                self.day = self.number(1, 2)?;
            }
            "%H" => self.hour = self.number(1, 2)?,
            "%I" | "%-I" => self.hour = self.number(min_digits, 2).filter(|&hour| hour <= 12)?,
            "%M" | "%-M" => self.minute = self.number(min_digits, 2)?,
            "%S" | "%-S" => self.second = self.number(min_digits, 2)?,
            "%p" | "%P" => {
                let [am, pm] = if directive == "%p" {
                    ["AM", "PM"]
                } else {
                    ["am", "pm"]
                };
                let is_afternoon = self.rest.starts_with(pm);
                self.eat(if is_afternoon { pm } else { am })?;
                self.afternoon = Some(is_afternoon);
            }
            name => {
                let (named, length) = BrokenDownTime::parse_prefix(name, self.rest).ok()?;
                self.month = named.month().map_or(self.month, i16::from);
                self.rest = self.rest.get(length..)?;
            }
        }
        Some(())
    }

    fn eat(&mut self, text: &str) -> Option<()> {
        self.rest = self.rest.strip_prefix(text)?;
        Some(())
    }

    fn number(&mut self, min_digits: usize, max: usize) -> Option<i16> {
        let (digits, rest) = split_digits(self.rest, max);
        self.rest = rest;
        if digits.len() < min_digits {
            return None;
        }
        digits.parse().ok()
    }

    /// Reads a fraction of a second if there is one, and returns its number of digits.
    fn fraction(&mut self, max: usize) -> usize {
        let after = self.rest.strip_prefix(['.', ',']).unwrap_or_default();
        let (digits, rest) = split_digits(after, max);
        if digits.is_empty() {
            return 0;
        }
        self.nanosecond = format!("{digits:0<9.9}").parse().unwrap_or(0);
        self.rest = rest;
        digits.len()
    }

    fn offset(&mut self, spelling: &str) -> Option<()> {
        let sign = if self.rest.starts_with('-') { -1 } else { 1 };
        self.rest = self.rest.strip_prefix(['+', '-'])?;
        let mut seconds = 0;
        for (unit, max) in [(3600, 24), (60, 60), (1, 60)]
            .into_iter()
            .take(spelling.replace(':', "").len() / 2)
        {
            if unit < 3600 && spelling.contains(':') {
                self.eat(":")?;
            }
            seconds += unit * i32::from(self.number(2, 2).filter(|&field| field <= max)?);
        }
        self.offset = Offset::from_seconds(sign * seconds).ok()?;
        Some(())
    }
}

/// Splits off up to `max` leading digits.
fn split_digits(text: &str, max: usize) -> (&str, &str) {
    let length = text
        .bytes()
        .take(max)
        .take_while(u8::is_ascii_digit)
        .count();
    text.split_at(length)
}
