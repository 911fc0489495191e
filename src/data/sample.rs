//! The caller's rows: validated, sorted, and separated from the unusable ones.

use crate::data::input::Table;
use crate::data::kinds::Kinds;
use crate::data::rows::{self, Coords, Rows};
use crate::data::sort;
use crate::error::{Argument, Error, Result};
use crate::stats;

#[derive(Debug)]
pub(crate) struct Sample {
    /// The rows given, usable or not.
    pub len: usize,
    /// The usable rows, sorted by each column and then y, so that nothing depends on input order.
    pub rows: Rows,
    /// Each usable row's index in the input.
    pub source_indices: Vec<u32>,
    /// Rows that have a point but no influence, because y is missing or the weight is 0.
    pub excluded_rows: Rows,
    pub excluded_indices: Vec<u32>,
    pub missing: Vec<usize>,
    /// The input index and the reading of each row that has a reading but is not usable.
    pub unusable_readings: Vec<(u32, f64)>,
}

impl Sample {
    pub fn new(mut x: Table<'_>, kinds: Kinds, y: &Table<'_>, weights: Option<&[f64]>) -> Result<Self> {
        x.wrap_periods(&kinds);
        let (points, len) = (x.get_coords(), x.get_coords().len);
        check_len(Argument::Y, len, y.values.len())?;
        weights.map(|weights| check_weights(weights, len)).transpose()?;
        let has_missing = x.has_missing(Argument::X)? | y.has_missing(Argument::Y)?;
        let y = &y.values[..];

        let (mut missing, mut excluded_indices, mut unusable_readings) = (Vec::new(), Vec::new(), Vec::new());
        let (rows, source_indices) = if has_missing || weights.is_some() {
            let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
            let has_point = |row: usize| points.is_present(row);
            // Relative to the largest weight, a weight this small could underflow in the sums.
            let min_weight = weights.map_or(0.0, |weights| stats::find_min_max(weights).1 * 1e-80).max(0.0);
            let is_usable = |row: usize| !y[row].is_nan() && weight(row) > min_weight;
            missing =
                (0..len).filter(|&row| !has_point(row) || y[row].is_nan() || weight(row).is_nan()).collect();
            excluded_indices = rows::select_indices(len, |row| has_point(row) && !is_usable(row));
            let usable = rows::select_indices(len, |row| has_point(row) && is_usable(row));
            let unusable =
                rows::list_complement(0..len, &usable).into_iter().map(|row| (row, y[row as usize]));
            unusable_readings.extend(unusable.filter(|(_, y)| !y.is_nan()));
            let weights = weights.map(|weights| normalize_weights(rows::gather(weights, &usable)));
            let (x, y) = (points.gather(&usable), rows::gather(y, &usable));
            let (rows, order) = sort_sample(Coords::new(&x, points.column_count), &y, weights.as_deref());
            (rows, order.into_iter().map(|i| usable[i as usize]).collect())
        } else {
            sort_sample(points, y, None)
        };
        if source_indices.is_empty() {
            return Err(Error::NoRows { rows: len });
        }
        let rows = Rows { kinds, ..rows };
        let excluded_rows =
            rows.with_values(points.gather(&excluded_indices), rows::gather(y, &excluded_indices), None);
        Ok(Self { len, rows, source_indices, excluded_rows, excluded_indices, missing, unusable_readings })
    }

    /// Puts values for the usable and the excluded rows in input order. Other rows get NaN.
    pub fn restore_input_order(&self, usable: &[f64], excluded_rows: &[f64]) -> Vec<f64> {
        let mut values = sort::restore_order(usable, 1, &self.source_indices, self.len);
        self.excluded_indices
            .iter()
            .zip(excluded_rows)
            .for_each(|(&row, &value)| values[row as usize] = value);
        values
    }
}

pub(crate) fn check_len(argument: Argument, expected: usize, actual: usize) -> Result<()> {
    if actual == expected { Ok(()) } else { Err(Error::LengthMismatch { argument, expected, found: actual }) }
}

fn check_weights(weights: &[f64], len: usize) -> Result<()> {
    check_len(Argument::Weights, len, weights.len())?;
    match weights.iter().position(|weight| *weight < 0.0 || weight.is_infinite()) {
        Some(row) => Err(Error::InvalidWeight { row, value: weights[row] }),
        None => Ok(()),
    }
}

/// Scales the weights so that the median row has weight 1. Doing so again changes nothing.
fn normalize_weights(mut weights: Vec<f64>) -> Vec<f64> {
    let typical = match weights.len() {
        0 => 1.0,
        len => *weights.clone().select_nth_unstable_by(len / 2, f64::total_cmp).1,
    };
    weights.iter_mut().for_each(|weight| *weight /= typical);
    weights
}

/// The rows in a sample's order.
pub(crate) fn sort_rows(rows: &Rows) -> Rows {
    let (sorted, _) = sort_sample(rows.get_coords(), &rows.y, rows.weights.as_deref().map(Vec::as_slice));
    Rows { kinds: rows.kinds.clone(), ..sorted }
}

fn sort_sample(points: Coords<'_>, y: &[f64], weights: Option<&[f64]>) -> (Rows, Vec<u32>) {
    let (mut sorted_x, mut sorted_y) = (vec![0.0; points.values.len()], vec![0.0; y.len()]);
    let mut sorted_weights = weights.map(|weights| vec![0.0; weights.len()]);
    let columns: Vec<&[f64]> = points.iter_columns().chain([y]).chain(weights).collect();
    let targets =
        sorted_x.chunks_mut(y.len().max(1)).chain([&mut sorted_y[..]]).chain(sorted_weights.as_deref_mut());
    let source_indices = sort::sort_rows(&columns, targets.collect());
    (Rows::new(points.column_count, sorted_x, sorted_y, sorted_weights), source_indices)
}
