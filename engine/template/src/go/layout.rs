//! Go's date layouts, which spell out a reference time: `2006-01-02 15:04:05`.

use jiff::civil::DateTime;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::Offset;

use super::time::Time;
use crate::error::{Fault, Outcome};
use crate::limits::Limit;

/// Each element with its `strftime` equivalent. Where one begins another, the longer comes first.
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
    /// `.000` or `,999`.
    Fraction(&'l str),
    /// `-07:00` or `Z0700`.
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

fn element(rest: &str) -> Option<(Part<'_>, usize)> {
    if let Some(after) = rest.strip_prefix(['-', 'Z']) {
        let length = 1 + OFFSETS.iter().find(|form| after.starts_with(**form))?.len();
        return Some((Part::Offset(&rest[..length]), length));
    }
    if let Some(after) = rest.strip_prefix(['.', ',']) {
        let digit = after.chars().next().filter(|c| "09".contains(*c))?;
        let tail = after.trim_start_matches(digit);
        let length = rest.len() - tail.len();
        return (!tail.starts_with(|c: char| c.is_ascii_digit()))
            .then(|| (Part::Fraction(&rest[..length]), length));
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

pub(crate) fn format(layout: &str, time: Time) -> Outcome<String> {
    format_in_zone(layout, time, (time.offset == Offset::UTC).then_some("UTC"))
}

pub(crate) fn format_in_zone(layout: &str, time: Time, zone: Option<&str>) -> Outcome<String> {
    let civil = time.civil();
    let mut out = String::new();
    for part in parts(layout) {
        Limit::TextBytes.check(out.len())?;
        match part {
            Part::Literal(text) => out += text,
            Part::Field("%y") => out += &format!("{:02}", civil.year() % 100),
            Part::Field(directive) => {
                out += &strtime::format(directive, civil)
                    .map_err(|_| Fault::unsupported("this date"))?;
            }
            Part::Fraction(form) => {
                let digits = format!("{:09}", civil.subsec_nanosecond());
                let digits = &digits[..(form.len() - 1).min(9)];
                let digits = if form.ends_with('9') {
                    digits.trim_end_matches('0')
                } else {
                    digits
                };
                out.extend([if digits.is_empty() { "" } else { &form[..1] }, digits]);
            }
            Part::Offset(form) => out += &offset(form, time.offset),
            Part::Zone => out += &zone.map_or_else(|| offset("-0700", time.offset), str::to_owned),
        }
    }
    Ok(out)
}

fn offset(form: &str, offset: Offset) -> String {
    let seconds = offset.seconds().abs();
    if seconds == 0 && form.starts_with('Z') {
        return "Z".to_owned();
    }
    let fields =
        [seconds / 3600, seconds / 60 % 60, seconds % 60].map(|field| format!("{field:02}"));
    let all = fields.join(if form.contains(':') { ":" } else { "" });
    format!(
        "{}{}",
        if offset.is_negative() { '-' } else { '+' },
        &all[..form.len() - 1]
    )
}

pub(crate) fn parse(layout: &str, text: &str) -> Outcome<Time> {
    let mismatch = || Fault::exec("parsing time: the text does not match the layout");
    let mut reader = Reader {
        rest: text,
        date: [0, 1, 1],
        clock: [0; 3],
        nanosecond: 0,
        afternoon: None,
        offset: Offset::UTC,
    };
    let mut parts = parts(layout).peekable();
    let mut after_space = false;
    while let Some(part) = parts.next() {
        match part {
            Part::Field("%j" | "%_j") => {
                return Err(Fault::unsupported("reading a day of the year"));
            }
            Part::Zone if !reader.rest.starts_with("UTC") => {
                return Err(Fault::unsupported("reading a zone's name"));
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
    let ([year, month, day], [hour, minute, second]) =
        (reader.date, reader.clock.map(|field| field as i8));
    let hour = match (reader.afternoon, hour) {
        (Some(true), ..12) => hour + 12,
        (Some(false), 12) => 0,
        _ => hour,
    };
    let civil = DateTime::new(
        year,
        month as i8,
        day as i8,
        hour,
        minute,
        second,
        reader.nanosecond,
    );
    Time::from_civil(
        civil
            .ok()
            .filter(|_| reader.rest.is_empty())
            .ok_or_else(mismatch)?,
        reader.offset,
    )
}

struct Reader<'t> {
    rest: &'t str,
    date: [i16; 3],
    clock: [i16; 3],
    nanosecond: i32,
    afternoon: Option<bool>,
    offset: Offset,
}

impl Reader<'_> {
    fn read(&mut self, part: Part<'_>) -> Option<()> {
        match part {
            Part::Literal(" ") if self.rest.is_empty() => {}
            Part::Literal(" ") => self.rest = self.rest.strip_prefix(' ')?.trim_start_matches(' '),
            Part::Literal(text) => self.eat(text)?,
            Part::Zone => self.eat("UTC")?,
            Part::Fraction(form) if form.ends_with('9') => _ = self.fraction(usize::MAX),
            Part::Fraction(form) => {
                (self.fraction(form.len() - 1) == form.len() - 1).then_some(())?
            }
            Part::Offset(form) if form.starts_with('Z') && self.eat("Z").is_some() => {}
            Part::Offset(form) => self.offset(form)?,
            Part::Field(directive) => self.field(directive)?,
        }
        Some(())
    }

    fn field(&mut self, directive: &str) -> Option<()> {
        let fewest = if directive.contains('-') { 1 } else { 2 };
        match directive {
            "%Y" => self.date[0] = self.number(4, 4)?,
            "_%Y" => self.date[0] = self.eat("_").and_then(|()| self.number(4, 4))?,
            "%y" => {
                self.date[0] = self
                    .number(2, 2)
                    .map(|year| year + if year < 69 { 2000 } else { 1900 })?
            }
            "%m" | "%-m" => {
                self.date[1] = self
                    .number(fewest, 2)
                    .filter(|month| (1..=12).contains(month))?
            }
            "%d" | "%-d" => self.date[2] = self.number(fewest, 2)?,
            "%e" => {
                self.eat(" ");
                self.date[2] = self.number(1, 2)?;
            }
            "%H" => self.clock[0] = self.number(1, 2)?,
            "%I" | "%-I" => self.clock[0] = self.number(fewest, 2).filter(|&hour| hour <= 12)?,
            "%M" | "%-M" => self.clock[1] = self.number(fewest, 2)?,
            "%S" | "%-S" => self.clock[2] = self.number(fewest, 2)?,
            "%p" | "%P" => {
                let words = if directive == "%p" {
                    ["AM", "PM"]
                } else {
                    ["am", "pm"]
                };
                self.afternoon = Some(words.iter().position(|word| self.eat(word).is_some())? == 1);
            }
            name => {
                let (named, length) = BrokenDownTime::parse_prefix(name, self.rest).ok()?;
                self.date[1] = named.month().map_or(self.date[1], i16::from);
                self.rest = self.rest.get(length..)?;
            }
        }
        Some(())
    }

    fn eat(&mut self, text: &str) -> Option<()> {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest)
    }

    fn number(&mut self, fewest: usize, most: usize) -> Option<i16> {
        let (digits, rest) = self.rest.split_at(
            self.rest
                .bytes()
                .take(most)
                .take_while(u8::is_ascii_digit)
                .count(),
        );
        self.rest = rest;
        digits.parse().ok().filter(|_| digits.len() >= fewest)
    }

    /// Reads a fraction of a second if there is one, and returns its number of digits.
    fn fraction(&mut self, most: usize) -> usize {
        let after = self.rest.strip_prefix(['.', ',']).unwrap_or_default();
        let (digits, rest) = after.split_at(
            after
                .bytes()
                .take(most)
                .take_while(u8::is_ascii_digit)
                .count(),
        );
        if digits.is_empty() {
            return 0;
        }
        self.nanosecond = format!("{digits:0<9.9}").parse().unwrap_or(0);
        self.rest = rest;
        digits.len()
    }

    fn offset(&mut self, form: &str) -> Option<()> {
        let sign = self
            .eat("+")
            .map(|()| 1)
            .or_else(|| self.eat("-").map(|()| -1))?;
        let mut seconds = 0;
        for (unit, most) in [(3600, 24), (60, 60), (1, 60)]
            .into_iter()
            .take(form.replace(':', "").len() / 2)
        {
            if unit < 3600 && form.contains(':') {
                self.eat(":")?;
            }
            seconds += unit * i32::from(self.number(2, 2).filter(|&field| field <= most)?);
        }
        self.offset = Offset::from_seconds(sign * seconds).ok()?;
        Some(())
    }
}
