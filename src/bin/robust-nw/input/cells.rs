//! The type of a single cell, and of a column of them.

use std::collections::BTreeMap;

use super::dates;
use super::numbers::{Decimal, find_unit};

/// Matched in any case. `MM` is matched exactly, because `mm` is a unit.
#[rustfmt::skip]
const MISSING_WORDS: [&str; 23] = [
    "", "-", "--", "---", ".", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat", "null", "\\n",
    "none", "nil", "missing", "no data", "unavailable", "unknown", "undefined",
];

/// The values of `--missing`.
#[derive(Clone)]
pub struct MissingValues {
    words: Vec<String>,
    codes: Vec<f64>,
}

impl MissingValues {
    pub fn new(values: &[String], decimal: Option<Decimal>) -> Self {
        let mut missing = Self { words: Vec::new(), codes: Vec::new() };
        for value in values.iter().map(|value| value.trim()) {
            let mut marks = decimal.into_iter().chain([Decimal::Point, Decimal::Comma]);
            match marks.find_map(|mark| mark.parse_number(value)) {
                Some(code) => missing.codes.push(code),
                None => missing.words.push(value.to_owned()),
            }
        }
        missing
    }

    /// A label may be any word, so the built-in words do not apply.
    pub fn contains_label(&self, text: &str) -> bool {
        text.is_empty() || self.words.iter().any(|word| text.eq_ignore_ascii_case(word))
    }

    pub fn contains_word(&self, text: &str) -> bool {
        let is_built_in = || text == "MM" || MISSING_WORDS.iter().any(|word| text.eq_ignore_ascii_case(word));
        self.contains_label(text) || !text.ends_with(|c: char| c.is_ascii_digit()) && is_built_in()
    }

    pub fn contains_code(&self, value: f64) -> bool {
        self.codes.contains(&value)
    }
}

/// In ascending order of priority when votes for a column's type tie.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum CellType {
    Empty,
    Missing,
    Word,
    /// Mostly digits, but not parseable: `<0.5`, or a truncated date.
    Malformed,
    /// A number with this unit.
    Quantity(String),
    Number,
    Date,
}

impl CellType {
    pub fn detect(text: &str, missing: &MissingValues) -> Self {
        match find_unit(text) {
            _ if text.is_empty() => Self::Empty,
            _ if missing.contains_word(text) => Self::Missing,
            Some("") => Self::Number,
            _ if dates::is_date(text) => Self::Date,
            Some(unit) => Self::Quantity(unit.to_owned()),
            None => Self::detect_non_value(text),
        }
    }

    /// The same in a column of `column_type`. A number with another unit, such as `2m_temp`, is not a value there.
    pub fn detect_in_column(text: &str, column_type: &Self, missing: &MissingValues) -> Self {
        match Self::detect(text, missing) {
            quantity @ Self::Quantity(_) if quantity != *column_type => Self::detect_non_value(text),
            cell_type => cell_type,
        }
    }

    fn detect_non_value(text: &str) -> Self {
        let digit_count = text.bytes().filter(u8::is_ascii_digit).count();
        let letter_count = text.chars().filter(|&c| c.is_alphabetic() || c == '#').count();
        if digit_count > 3 * letter_count { Self::Malformed } else { Self::Word }
    }

    pub fn is_missing(&self) -> bool {
        *self <= Self::Missing
    }

    pub fn is_value(&self) -> bool {
        *self > Self::Malformed
    }
}

/// Returns the most frequent item; the greatest of them in a tie.
pub fn find_mode<Item: Ord>(items: impl Iterator<Item = Item>) -> Option<Item> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_insert(0) += 1);
    counts.into_iter().max_by_key(|entry| entry.1).map(|entry| entry.0)
}
