//! A plot's axis, with round numbers or round dates for ticks.

use std::f64::consts::LN_10;
use std::ops::Range;

use jiff::{Timestamp, Unit};
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use crate::input::dates::{self, DAY, YEAR};
use crate::input::numbers::{Decimal, format_rounded};
use crate::input::scale::Scale;

const MAX_TICK_COUNT: f64 = 8.0;
const MONTH: f64 = YEAR / 12.0;

#[derive(Clone, Copy)]
pub struct Axis {
    pub low: f64,
    pub high: f64,
    scale: Scale,
}

/// The smallest of 1, 2 or 5 times a power of ten that is at least `min_step`.
fn round_step(min_step: f64) -> f64 {
    let power = 10f64.powf(min_step.log10().floor());
    [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= min_step).unwrap_or(10.0) * power
}

impl Axis {
    /// Spans the extent, and `margin` of its length more on each side.
    pub fn new([low, high]: [f64; 2], margin: f64, scale: Scale) -> Self {
        let (low, high) = (low.clamp(-1e300, 1e300), high.clamp(-1e300, 1e300));
        let size = low.abs().max(high.abs());
        let margin = if high - low > 1e-13 * size { margin * (high - low) } else { (1e-6 * size).max(1.0) };
        Self { low: low - margin, high: high + margin, scale }
    }

    /// From 0 at the low end to 1 at the high end.
    pub fn compute_fraction(&self, value: f64) -> f64 {
        ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    fn choose_step(&self) -> f64 {
        let min_step = (self.high - self.low) / MAX_TICK_COUNT;
        let minutes = [1.0, 2.0, 5.0, 15.0, 30.0, 60.0, 180.0, 360.0, 720.0].map(|minutes| 60.0 * minutes);
        let days = [DAY, 2.0 * DAY, 7.0 * DAY, 14.0 * DAY, MONTH, 3.0 * MONTH, 6.0 * MONTH];
        if !matches!(self.scale, Scale::Date(_)) || min_step <= 20.0 {
            return round_step(min_step);
        }
        minutes
            .into_iter()
            .chain(days)
            .find(|&step| step >= min_step)
            .unwrap_or_else(|| round_step(min_step / YEAR) * YEAR)
    }

    pub fn list_ticks(&self) -> Vec<f64> {
        let step = self.choose_step();
        let ticks: Vec<f64> = match self.scale {
            Scale::Log => return self.list_log_ticks(),
            Scale::Date(origin) if step >= MONTH => {
                self.list_month_ticks(origin, (step / MONTH).round() as i32)
            }
            _ => {
                let offset = if let Scale::Date(origin) = self.scale {
                    origin.as_duration().as_secs_f64() % step
                } else {
                    0.0
                };
                let first = ((self.low + offset) / step).floor();
                (0..=MAX_TICK_COUNT as u32 + 1).map(|i| (first + f64::from(i)) * step - offset).collect()
            }
        };
        ticks.into_iter().filter(|tick| (self.low..=self.high).contains(tick)).collect()
    }

    /// Months differ in length, so these ticks are counted on the calendar.
    fn list_month_ticks(&self, origin: Timestamp, months: i32) -> Vec<f64> {
        let low = dates::convert_to_civil(origin, self.low);
        let tick = |i: i32| {
            let month = ((i32::from(low.year()) * 12 + i32::from(low.month()) - 1) / months + i) * months;
            let day = jiff::civil::Date::new((month / 12) as i16, (month % 12 + 1) as i8, 1).ok()?;
            Some(dates::compute_seconds_since(origin, jiff::tz::Offset::UTC.to_timestamp(day.into()).ok()?))
        };
        (0..=MAX_TICK_COUNT as i32 + 1).filter_map(tick).collect()
    }

    /// Powers of ten, or round numbers if the axis spans few of those.
    fn list_log_ticks(&self) -> Vec<f64> {
        let decades = [self.low, self.high].map(|end| end / LN_10);
        if decades[1] - decades[0] < 2.0 {
            let linear_ticks = Self::new([self.low.exp(), self.high.exp()], 0.0, Scale::Number).list_ticks();
            return linear_ticks
                .into_iter()
                .map(f64::ln)
                .filter(|tick| (self.low..=self.high).contains(tick))
                .collect();
        }
        let powers = Self::new(decades, 0.0, Scale::Number).list_ticks();
        powers.into_iter().filter(|power| power.fract() == 0.0).map(|power| power * LN_10).collect()
    }

    pub fn format_label(&self, value: f64) -> String {
        let origin = match self.scale {
            Scale::Date(origin) => origin,
            Scale::Log => return format_rounded(value.exp(), 10),
            Scale::LargeInteger(_) => return self.scale.format_value(value, Decimal::Point),
            Scale::Number | Scale::Label => return format_rounded(value, 14),
        };
        let format = match self.choose_step() {
            ..1.0 => "%H:%M:%S%.f",
            ..60.0 => "%H:%M:%S",
            // Times without a date are on the first day of 1970.
            ..DAY if (0.0..2.0 * DAY).contains(&(origin.as_second() as f64 + self.high)) => "%H:%M",
            ..DAY => "%Y-%m-%d %H:%M",
            ..MONTH => "%Y-%m-%d",
            ..YEAR => "%Y-%m",
            _ => "%Y",
        };
        // Removes the tick's floating-point error.
        let moment = dates::convert_to_civil(origin, value);
        let unit = if self.choose_step() >= 1.0 {
            Unit::Second
        } else if self.choose_step() >= 1e-3 {
            Unit::Millisecond
        } else {
            Unit::Nanosecond
        };
        moment.round(unit).unwrap_or(moment).strftime(format).to_string()
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        start + (self.compute_fraction(*value) * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        self.list_ticks()
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        self.format_label(*value)
    }
}
