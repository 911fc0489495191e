//! Parses and formats dates, times and durations.

use clap::ValueEnum;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::{strtime, temporal::Pieces};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, Unit};

use super::numbers::{format_rounded, is_number};

pub const DAY: f64 = 86_400.0;
pub const YEAR: f64 = 365.25 * DAY;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

/// Whether a trimmed cell is a date or a time, in some order, and not a number.
pub fn is_date(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit())
        && !is_number(cell)
        && DateOrder::value_variants().iter().any(|&order| parse_moment(cell, order).is_some())
}

/// Whether it is a date with no time.
pub fn is_day(cell: &str) -> bool {
    !cell.contains(':') && (is_date(cell) || cell.len() == 8 && is_compact_date(cell))
}

/// Whether it is a time with no date.
pub fn is_time_of_day(cell: &str) -> bool {
    parse_clock(strip_apostrophes(cell)).is_some()
}

pub fn strip_apostrophes(cell: &str) -> &str {
    cell.trim_matches('\'')
}

/// A parsed date and time.
pub struct Moment {
    /// The earlier one, if the local time occurs twice.
    pub instant: Timestamp,
    /// How much later the second occurrence is, or 0.
    pub fold_seconds: f64,
    pub offset: Offset,
    /// False if only a numeric offset or `Z` relates it to a clock.
    pub is_local: bool,
}

/// A time without a zone is taken as UTC, and one without a date as on 1970-01-01.
pub fn parse_moment(cell: &str, order: DateOrder) -> Option<Moment> {
    let cell = strip_apostrophes(cell);
    let (cell, zone) = match cell.strip_suffix(']').and_then(|cell| cell.split_once('[')) {
        Some((cell, zone)) => (cell.trim_end(), Some(TimeZone::get(zone.trim_start_matches('!')))),
        None => (cell, None),
    };
    let (civil, offset) = parse_civil(cell, order)?;
    let (instant, later) = match (offset, &zone) {
        (None, Some(zone)) => {
            let ambiguous = zone.as_ref().ok()?.to_ambiguous_timestamp(civil);
            (ambiguous.compatible().ok()?, ambiguous.later().ok())
        }
        _ => (offset.unwrap_or(Offset::UTC).to_timestamp(civil).ok()?, None),
    };
    let zone_offset = zone.and_then(Result::ok).map(|zone| zone.to_offset(instant));
    Some(Moment {
        instant,
        fold_seconds: later.map_or(0.0, |later| compute_seconds_since(instant, later)),
        offset: zone_offset.or(offset).unwrap_or(Offset::UTC),
        is_local: zone_offset.is_some() || offset.is_none(),
    })
}

fn parse_civil(cell: &str, order: DateOrder) -> Option<(DateTime, Option<Offset>)> {
    if matches!(cell.len(), 10 | 12 | 14) && cell.bytes().all(|byte| byte.is_ascii_digit()) {
        let clock = format!("{:0<6}", &cell[8..]);
        return parse_civil(
            &format!("{} {}:{}:{}", &cell[..8], &clock[..2], &clock[2..4], &clock[4..]),
            order,
        );
    }
    if let Ok(pieces) = Pieces::parse(cell) {
        return Some((
            pieces.date().to_datetime(pieces.time().unwrap_or_default()),
            pieces.to_numeric_offset(),
        ));
    }
    let (date, clock) = split_date_and_clock(cell);
    let (time, offset) = if clock.is_empty() { (SignedDuration::ZERO, None) } else { parse_clock(clock)? };
    let date = if date.is_empty() && !clock.is_empty() {
        jiff::civil::date(1970, 1, 1)
    } else {
        parse_date(date, order)?
    };
    Some((date.to_datetime(Time::midnight()).checked_add(time).ok()?, offset))
}

fn split_date_and_clock(cell: &str) -> (&str, &str) {
    let clock_start = cell
        .find(':')
        .map_or(cell.len(), |colon| cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
    (cell[..clock_start].trim_end_matches(['T', '_']), &cell[clock_start..])
}

/// The time since midnight, and the offset from UTC if there is one.
fn parse_clock(clock: &str) -> Option<(SignedDuration, Option<Offset>)> {
    let clock = clock.replace('\u{202f}', " ");
    let (clock, offset) = clock.split_at(clock.find(['+', '-']).unwrap_or(clock.len()));
    let local = ["UTC", "GMT", "Z"].iter().fold(clock.trim_end(), |clock, zone| clock.trim_end_matches(zone));
    let offset = match offset {
        "" => (local.len() < clock.trim_end().len()).then_some(Offset::UTC),
        _ => ["%:z", "%z", "%:::z"].iter().find_map(|format| strtime::parse(format, offset).ok())?.offset(),
    };
    // Some loggers write midnight as the end of the previous day.
    if matches!(local.trim_end(), "24:00" | "24:00:00") {
        return Some((SignedDuration::from_hours(24), offset));
    }
    let formats = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];
    let time =
        formats.iter().find_map(|format| strtime::parse(format, local.trim_end()).ok())?.to_time().ok()?;
    Some((time.duration_since(Time::midnight()), offset))
}

fn parse_date(date: &str, order: DateOrder) -> Option<Date> {
    let parse_name = |format: &str, word: &str| strtime::parse(format, word.get(..3)?).ok();
    let mut month = None;
    let mut numbers = Vec::new();
    for word in date.split([' ', '-', '/', '.', ',']).filter(|word| !word.is_empty()) {
        let digits =
            ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
        if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            numbers.push(digits);
        } else if parse_name("%a", word).is_none() {
            month = parse_name("%b", word)?.month();
        }
    }
    let month_number = month.map(|month| month.to_string());
    let [year, month, day] = match (&numbers[..], month_number.as_deref(), order) {
        (&[all], None, _) if all.len() == 8 => [&all[..4], &all[4..6], &all[6..]],
        (&[year], Some(month), _) if year.len() == 4 => [year, month, "1"],
        (&[year, day], Some(month), _) if year.len() == 4 || order == DateOrder::Ymd => [year, month, day],
        (&[day, year], Some(month), _) => [year, month, day],
        (&[year, month] | &[month, year], None, _) if year.len() == 4 && !date.contains(['.', ',']) => {
            [year, month, "1"]
        }
        (&[year, month, day], None, _) if year.len() == 4 || order == DateOrder::Ymd => [year, month, day],
        (&[day, month, year], None, DateOrder::Dmy) | (&[month, day, year], None, DateOrder::Mdy) => {
            [year, month, day]
        }
        _ => return None,
    };
    let year = match (year.len(), year.parse::<i16>().ok()?) {
        (4, year) => year,
        (2, year) => year + if year < 50 { 2000 } else { 1900 },
        _ => return None,
    };
    Date::new(year, month.parse().ok()?, day.parse().ok()?).ok()
}

/// Whether the cell is a date such as 19580329 or 195803291430, which is also a number.
pub fn is_compact_date(cell: &str) -> bool {
    // Earlier years would include current Unix timestamps.
    let first_year = if cell.len() == 8 { "1700" } else { "1900" };
    (first_year.."2200").contains(&cell)
        && cell.bytes().all(|byte| byte.is_ascii_digit())
        && cell.len() >= 8
        && parse_moment(cell, DateOrder::Ymd).is_some()
}

pub fn starts_with_year(cell: &str) -> bool {
    strip_apostrophes(cell).bytes().take_while(u8::is_ascii_digit).count() >= 4
}

/// Whether the date is three numbers, as opposed to having a month's name or no day.
pub fn has_numeric_day_and_month(cell: &str) -> bool {
    split_date_and_clock(cell).0.split(|c: char| !c.is_ascii_digit()).filter(|part| !part.is_empty()).count()
        == 3
}

/// Whether it might begin with a year of two digits. Dates with points or a month's name never do.
pub fn may_start_with_short_year(cell: &str) -> bool {
    let date = strip_apostrophes(cell).split([' ', 'T']).next().unwrap_or_default();
    date.bytes().all(|byte| byte.is_ascii_digit() || matches!(byte, b'-' | b'/'))
}

/// The time in UTC some seconds after another.
pub fn convert_to_civil(origin: Timestamp, seconds: f64) -> DateTime {
    // Digits finer than the seconds can hold would be rounding error.
    let digits = (14.0 - seconds.abs().log10()).clamp(0.0, 9.0) as u32;
    let nanoseconds =
        ((seconds * 10f64.powi(digits as i32)).round() as i128).saturating_mul(10i128.pow(9 - digits));
    let moment = Timestamp::from_nanosecond(origin.as_nanosecond().saturating_add(nanoseconds));
    Offset::UTC.to_datetime(moment.unwrap_or_default())
}

pub fn compute_seconds_since(origin: Timestamp, moment: Timestamp) -> f64 {
    moment.duration_since(origin).as_secs_f64()
}

/// A duration such as `90s`, `2h 30m` or `1.5d`. A year is 365¼ days, and a month a twelfth of that.
pub fn parse_duration(text: &str) -> Option<f64> {
    // jiff takes no fraction of a day or more, so a leading number multiplies one of its unit.
    let (number, unit) = text.split_at(text.find(|c: char| c.is_alphabetic() || c == ' ')?);
    let (count, span): (f64, Span) = match text.parse() {
        Ok(span) => (1.0, span),
        Err(_) if !unit.contains(|c: char| c.is_ascii_digit()) => {
            (number.parse().ok()?, format!("1{unit}").parse().ok()?)
        }
        Err(_) => return None,
    };
    let months = f64::from(span.get_years()) * 12.0 + f64::from(span.get_months());
    let rest = span.years(0).months(0).total((Unit::Second, SpanRelativeTo::days_are_24_hours())).ok()?;
    Some(count * (months * YEAR / 12.0 + rest))
}

/// A duration in its largest whole unit, as [`parse_duration`] reads it.
pub fn format_duration(seconds: f64) -> String {
    let units = [(YEAR, "y"), (DAY, "d"), (3600.0, "h"), (60.0, "m"), (1.0, "s"), (1e-3, "ms"), (1e-6, "us")];
    let (size, name) = units.into_iter().find(|&(size, _)| seconds >= size).unwrap_or((1e-9, "ns"));
    format_rounded(seconds / size, 4) + name
}
