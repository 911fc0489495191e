//! Parses and formats numbers, with their separators and units.

use std::borrow::Cow;
use std::fmt::Write;

use clap::ValueEnum;

/// Apart from the point or comma that is not the decimal mark.
const THOUSANDS_SEPARATORS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// The decimal mark. The other of the two may separate thousands, as may a space or an apostrophe.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Decimal {
    Point,
    Comma,
}

/// Whether a trimmed cell is a number with either mark, and no unit.
pub fn is_number(cell: &str) -> bool {
    Decimal::Point.parse_number(cell).or_else(|| Decimal::Comma.parse_number(cell)).is_some()
}

/// Any non-ASCII character may be a currency symbol, so a wrong guess at the encoding cannot hide a number.
fn is_unit_symbol(c: char) -> bool {
    c == '$' || !c.is_ascii() && !matches!(c, '−' | '≤' | '≥' | '–') && !THOUSANDS_SEPARATORS.contains(&c)
}

/// The digits of a trimmed cell such as `15.2 °C`, `-5%` or `-$3.50`, and its unit, which may be empty.
pub fn split_unit(cell: &str) -> (Cow<'_, str>, &str) {
    let unsigned = cell.trim_start_matches(['-', '−', '+']);
    if let Some(digits) = unsigned.strip_prefix(is_unit_symbol) {
        let (sign, currency) =
            (&cell[..cell.len() - unsigned.len()], &unsigned[..unsigned.len() - digits.len()]);
        return (format!("{sign}{}", digits.trim_start()).into(), currency);
    }
    let starts_unit = |&(index, c): &(usize, char)| {
        let is_exponent = || {
            matches!(c, 'e' | 'E')
                && cell[index + 1..].trim_start_matches(['+', '-']).starts_with(|c: char| c.is_ascii_digit())
        };
        (c.is_alphabetic() || c == '%' || is_unit_symbol(c)) && !is_exponent()
    };
    let (digits, unit) =
        cell.split_at(cell.char_indices().find(starts_unit).map_or(cell.len(), |start| start.0));
    (digits.trim_end().into(), unit)
}

/// The unit of a trimmed cell that holds a number.
pub fn find_unit(cell: &str) -> Option<&str> {
    let (digits, unit) = split_unit(cell);
    is_number(&digits).then_some(unit)
}

impl Decimal {
    /// The finite number in a trimmed cell.
    pub fn parse_number(self, cell: &str) -> Option<f64> {
        let plain = if self == Self::Point || !cell.contains('.') { cell.parse().ok() } else { None };
        plain.or_else(|| self.parse_formatted(cell)).filter(|value: &f64| value.is_finite())
    }

    /// The number, unless the two marks give different values.
    pub fn parse_unambiguous(cell: &str) -> Option<f64> {
        match [Self::Point, Self::Comma].map(|decimal| decimal.parse_number(cell)) {
            [Some(point), Some(comma)] => (point == comma).then_some(point),
            [point, comma] => point.or(comma),
        }
    }

    fn parse_formatted(self, cell: &str) -> Option<f64> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (sign, digits) = cell.strip_prefix(['-', '−']).map_or((1.0, cell), |digits| (-1.0, digits));
        if digits.starts_with(['-', '+']) && sign < 0.0 {
            return None;
        }
        let (whole, fraction) = digits.split_at(digits.find(mark).unwrap_or(digits.len()));
        let groups: Vec<&str> = whole.split(|c| c == other || THOUSANDS_SEPARATORS.contains(&c)).collect();
        if let [first, rest @ ..] = &groups[..]
            && !rest.is_empty()
        {
            let lead = first.trim_start_matches('+');
            let is_group = |group: &&str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
            if !(1..=3).contains(&lead.len()) || lead.starts_with('0') || !rest.iter().all(is_group) {
                return None;
            }
        }
        Some(sign * (groups.concat() + &fraction.replacen(mark, ".", 1)).parse::<f64>().ok()?)
    }

    /// Replaces `text` with the shortest text that parses to `value`; nothing for NaN.
    pub fn format_into(self, value: f64, text: &mut String) {
        text.clear();
        if !value.is_nan() {
            write!(text, "{value:?}").expect("writing to a String cannot fail");
        }
        if let Some(point) = text.find('.').filter(|_| self == Self::Comma) {
            text.replace_range(point..=point, ",");
        }
    }
}

/// Formats `value` to `digits` significant digits.
pub fn format_rounded(value: f64, digits: usize) -> String {
    let rounded = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    format!("{:?}", rounded + 0.0).trim_end_matches(".0").to_owned()
}
