//! The mapping between a column's cells and its numeric values.

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::dates;
use super::numbers::{Decimal, format_rounded};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Scale {
    #[default]
    Number,
    /// The natural logarithm of the cell.
    Log,
    /// Integers too large for a float, such as nanoseconds since 1970, minus this origin.
    LargeInteger(i128),
    /// Seconds since this moment.
    Date(Timestamp),
    /// The index of the cell among the column's labels.
    Label,
}

impl Scale {
    /// A distance along the column, such as a blur or a period.
    pub fn parse_distance(self, text: &str) -> Result<f64> {
        match self {
            Self::Date(_) => dates::parse_duration(text)
                .context("the column holds dates, so give a time such as 90s, 2h or 7d"),
            _ => text.parse().context("the column holds no dates, so give a number"),
        }
    }

    pub fn format_distance(self, distance: f64) -> String {
        match self {
            Self::Date(_) => dates::format_duration(distance),
            Self::Log => {
                format!("{} (a factor of {})", format_rounded(distance, 4), format_rounded(distance.exp(), 4))
            }
            _ => format_rounded(distance, 4),
        }
    }

    /// A value as a cell; dates in ISO 8601, in UTC.
    pub fn format_value(self, value: f64, decimal: Decimal) -> String {
        let mut text = String::new();
        match self {
            Self::Date(origin) => return dates::convert_to_civil(origin, value).to_string(),
            Self::LargeInteger(origin) => return origin.saturating_add(value.round() as i128).to_string(),
            // The last digits of an exponential are rounding error.
            Self::Log => {
                decimal.format_into(format_rounded(value.exp(), 14).parse().unwrap_or(f64::NAN), &mut text)
            }
            Self::Number | Self::Label => decimal.format_into(value, &mut text),
        }
        text
    }
}
