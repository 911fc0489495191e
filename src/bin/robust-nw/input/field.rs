//! Parses the cells of one column. The majority of its cells decides the type, so one invalid cell cannot change it.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Error, Result, anyhow};
use jiff::tz::Offset;
use rayon::prelude::*;

use super::cells::{CellType, find_mode};
use super::dates::{self, DateOrder, Moment};
use super::notation::report_ambiguous_mark;
use super::numbers::{Decimal, is_number, split_unit};
use super::quote_text;
use super::scale::Scale;
use super::table::{Row, Table};

/// The cells that vote on a column's type.
const VOTING_CELL_COUNT: usize = 200;

#[derive(Clone, Default)]
pub struct Field {
    pub name: String,
    pub column: usize,
    /// The column with the time of day, if it is apart from the date.
    pub clock_column: Option<usize>,
    pub scale: Scale,
    /// `None` if no cell has shown it.
    pub decimal: Option<Decimal>,
    pub date_order: Option<DateOrder>,
    /// Whether the cells are times without a date.
    pub is_time_of_day: bool,
    /// The index of each label's first row.
    pub label_rows: Vec<usize>,
    pub label_indices: HashMap<String, usize>,
    /// The column's UTC offsets if it is read on the local clock, and otherwise empty.
    local_offsets: BTreeSet<Offset>,
    unit: String,
}

/// The first cells that are neither missing nor a code.
fn list_voting_cells(table: &Table, column: usize) -> Vec<String> {
    let is_code = |text: &str| text.parse().is_ok_and(|value| table.layout.missing.contains_code(value));
    let texts = table.iter_present(column).map(|cell| cell.1).filter(|text| !is_code(text));
    texts.take(VOTING_CELL_COUNT).map(String::from).collect()
}

/// Whether at least half of the column's first cells pass the test.
pub fn is_majority(table: &Table, column: usize, test: impl Fn(&str) -> bool) -> bool {
    find_mode(list_voting_cells(table, column).iter().map(|text| test(text))) == Some(true)
}

impl Field {
    pub fn new(name: &str, column: usize) -> Self {
        Self { name: name.to_owned(), column, ..Self::default() }
    }

    pub fn from_numbers(table: &Table, column: usize) -> Self {
        let mut field = Self::new(&table.layout.header.names[column], column);
        let cells = list_voting_cells(table, column);
        let cell_types = cells.iter().map(|text| CellType::detect(text, &table.layout.missing));
        if let Some(CellType::Quantity(unit)) = find_mode(cell_types.filter(CellType::is_value)) {
            field.unit = unit;
        }
        field
    }

    pub fn from_labels(table: &Table, column: usize) -> Self {
        let mut field = Self { scale: Scale::Label, ..Self::new(&table.layout.header.names[column], column) };
        for (index, label) in table.iter_rows().map(|row| row.get_text(column)).enumerate() {
            if !field.label_indices.contains_key(&*label) && !table.layout.missing.contains_label(&label) {
                field.label_indices.insert(label.into_owned(), field.label_rows.len());
                field.label_rows.push(index);
            }
        }
        // Labels are numbered in sorted order, so that no result depends on the order of the rows.
        let mut labels: Vec<(&String, &mut usize)> = field.label_indices.iter_mut().collect();
        labels.sort_unstable();
        let renumber =
            |(rank, (_, index)): (usize, (_, &mut usize))| field.label_rows[std::mem::replace(index, rank)];
        field.label_rows = labels.into_iter().enumerate().map(renumber).collect();
        field
    }

    /// Whether a column of x holds dates. With `--date-order`, any text that is not a number counts as one.
    pub fn has_dates(table: &Table, column: usize, has_date_order: bool) -> bool {
        is_majority(table, column, |text| {
            dates::is_date(text) || dates::is_compact_date(text) || has_date_order && !is_number(text)
        })
    }

    /// Dates are measured from the first one.
    pub fn from_dates(
        table: &Table,
        column: usize,
        clock_column: Option<usize>,
        date_order: Option<DateOrder>,
    ) -> Self {
        let names = &table.layout.header.names;
        let name =
            clock_column.map_or(names[column].clone(), |clock| format!("{} {}", names[column], names[clock]));
        let is_time_of_day = is_majority(table, column, dates::is_time_of_day);
        let mut field = Self { clock_column, date_order, is_time_of_day, ..Self::new(&name, column) };
        let first = table.iter_rows().find_map(|row| field.parse_moment(row));
        field.scale = Scale::Date(first.map_or_default(|moment| moment.instant));
        field
    }

    /// Measures integers that are too large for a float from the first one.
    pub fn center_large_integers(&mut self, table: &Table) {
        let parse_large = |text: &str| {
            text.parse::<i128>().ok().filter(|value| value.unsigned_abs() >> f64::MANTISSA_DIGITS > 0)
        };
        if is_majority(table, self.column, |text| parse_large(text).is_some()) {
            let first = table.iter_present(self.column).find_map(|(_, text)| parse_large(&text));
            self.scale = first.map_or(self.scale, Scale::LargeInteger);
        }
    }

    /// Reads the dates on the local clock, if their offset from UTC can change.
    pub fn use_local_clock(&mut self, table: &Table) {
        let moments: Vec<Moment> = table.iter_rows().filter_map(|row| self.parse_moment(row)).collect();
        let offsets: BTreeSet<Offset> = moments.iter().map(|moment| moment.offset).collect();
        if offsets.len() > 1 || moments.iter().any(|moment| moment.is_local && moment.offset != Offset::UTC) {
            self.local_offsets = offsets;
        }
    }

    pub fn is_on_local_clock(&self) -> bool {
        !self.local_offsets.is_empty()
    }

    fn parse_moment(&self, row: Row<'_>) -> Option<Moment> {
        let (day, order) = (row.get_text(self.column), self.date_order.unwrap_or(DateOrder::Dmy));
        let Some(clock) = self.clock_column.map(|column| row.get_text(column)) else {
            return dates::parse_moment(&day, order);
        };
        dates::parse_moment(
            &format!("{} {}", dates::strip_apostrophes(&day), dates::strip_apostrophes(&clock)),
            order,
        )
    }

    /// How much later the row may be, in seconds, if its local time occurs twice; otherwise 0.
    pub fn get_fold_seconds(&self, row: Row<'_>) -> f64 {
        let has_zone = row.cells[self.clock_column.unwrap_or(self.column)].contains(&b'[');
        let may_fold = has_zone && matches!(self.scale, Scale::Date(_)) && !self.is_on_local_clock();
        may_fold.then(|| self.parse_moment(row)).flatten().map_or(0.0, |moment| moment.fold_seconds)
    }

    fn parse_number(&self, text: &str, row: Row<'_>) -> Option<f64> {
        let (digits, unit) = if self.unit.is_empty() { (text.into(), "") } else { split_unit(text) };
        let value = match self.decimal {
            Some(decimal) => decimal.parse_number(&digits),
            None => Decimal::parse_unambiguous(&digits),
        };
        value.filter(|&value| {
            unit == self.unit || unit.is_empty() && (value == 0.0 || row.layout.missing.contains_code(value))
        })
    }

    /// NaN if the cell is missing, and `None` if it is invalid.
    fn parse_cell(&self, row: Row<'_>) -> Option<f64> {
        let (text, missing) = (row.get_text(self.column), &row.layout.missing);
        let is_missing = if self.scale == Scale::Label {
            missing.contains_label(&text)
        } else {
            missing.contains_word(&text)
        };
        if is_missing || self.clock_column.is_some_and(|clock| missing.contains_word(&row.get_text(clock))) {
            return Some(f64::NAN);
        }
        match self.scale {
            Scale::Number => self.parse_number(&text, row),
            Scale::Log => {
                let value = self.parse_number(&text, row)?;
                if value > 0.0 { Some(value.ln()) } else { missing.contains_code(value).then_some(f64::NAN) }
            }
            Scale::LargeInteger(_) | Scale::Date(_)
                if text.parse().is_ok_and(|value| missing.contains_code(value)) =>
            {
                Some(f64::NAN)
            }
            Scale::LargeInteger(origin) => match text.parse::<i128>() {
                Ok(integer) => Some(integer.saturating_sub(origin) as f64),
                Err(_) => self.parse_number(&text, row).map(|value| value - origin as f64),
            },
            Scale::Date(origin) => {
                let moment = self.parse_moment(row)?;
                let seconds = dates::compute_seconds_since(origin, moment.instant);
                if !self.is_on_local_clock() {
                    return Some(seconds);
                }
                (moment.is_local || self.local_offsets.contains(&moment.offset))
                    .then(|| seconds + f64::from(moment.offset.seconds()))
            }
            Scale::Label => Some(self.label_indices.get(&*text).map_or(-1.0, |&index| index as f64)),
        }
    }

    fn report_invalid_cell(&self, row: Row<'_>) -> Error {
        let cell = row.describe_cell(self.column);
        let mark = if self.decimal == Some(Decimal::Comma) { " with a decimal comma" } else { "" };
        let advice = "if it means no value, give it to --missing";
        match (self.scale, self.clock_column) {
            (Scale::Date(_), _) if self.parse_moment(row).is_some() => anyhow!(
                "{cell} has a UTC offset that no fitted row has; --period follows the local clock, so give the local time"
            ),
            (Scale::Date(_), Some(clock)) => anyhow!(
                "{cell} with {} is not a date and a time like the others",
                quote_text(&row.get_text(clock))
            ),
            (Scale::Date(_), None) => anyhow!("{cell} is not a date like the others; {advice}"),
            (Scale::Log, _) => anyhow!("{cell} is not a positive number{mark}, as --log needs"),
            _ if self.decimal.is_none() && is_number(&row.get_text(self.column)) && self.unit.is_empty() => {
                report_ambiguous_mark(row, self.column)
            }
            _ if self.unit.is_empty() => anyhow!("{cell} is not a finite number{mark}; {advice}"),
            _ => anyhow!(
                "{cell} is not a number{mark} in {}, like the others; {advice}",
                quote_text(&self.unit)
            ),
        }
    }

    /// NaN if the cell is missing.
    pub fn read_cell(&self, row: Row<'_>) -> Result<f64> {
        self.parse_cell(row).ok_or_else(|| self.report_invalid_cell(row))
    }

    pub fn read_column(&self, table: &Table) -> Result<Vec<f64>> {
        // No cell parses as infinite, so infinity marks the first invalid cell for any number of threads.
        let parse_row = |index: usize| self.parse_cell(table.get_row(index)).unwrap_or(f64::INFINITY);
        let values: Vec<f64> =
            (0..table.get_row_count()).into_par_iter().with_min_len(4096).map(parse_row).collect();
        match values.iter().position(|value| value.is_infinite()) {
            Some(index) => Err(self.report_invalid_cell(table.get_row(index))),
            None => Ok(values),
        }
    }
}
