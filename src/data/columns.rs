//! The columns that a fit uses. With a chosen blur, those that are constant or explain nothing drop out.

use std::borrow::Cow;

use super::kinds::Kinds;
use super::rows::{Coords, Rows};

#[derive(Clone, Debug)]
pub(crate) struct Columns {
    /// Ascending, but with the categories last: a polynomial is in the columns before them.
    used: Vec<usize>,
    /// Of the caller's x.
    pub column_count: usize,
    pub kinds: Kinds,
}

impl Columns {
    pub fn all(rows: &Rows) -> Self {
        let mut used: Vec<usize> = (0..rows.column_count).collect();
        used.sort_by_key(|&column| rows.kinds.is_category(column));
        Self { used, column_count: rows.column_count, kinds: rows.kinds.clone() }
    }

    /// Those that hold more than one value.
    pub fn find_varying(rows: &Rows) -> Self {
        Self::all(rows).retain_columns(|column| {
            let values = rows.get_coords().get_column(column);
            values.iter().any(|value| *value != values[0])
        })
    }

    /// Those that have an effect under a blur for each of the caller's columns.
    pub fn retain_effective(self, blur: &[f64]) -> Self {
        let kinds = self.kinds.clone();
        self.retain_columns(|column| blur[column] != kinds.get_kind(column).get_dropped_blur())
    }

    /// Those that pass the test, or the first if none does.
    fn retain_columns(mut self, test: impl Fn(usize) -> bool) -> Self {
        let first = self.used[0];
        self.used.retain(|&column| test(column));
        if self.used.is_empty() {
            self.used.push(first);
        }
        self
    }

    pub fn get_used(&self) -> &[usize] {
        &self.used
    }

    #[cfg(feature = "serde")]
    pub fn collect_used_kinds(&self) -> Kinds {
        self.used.iter().map(|&column| self.kinds.get_kind(column)).collect()
    }

    fn is_identity(&self) -> bool {
        self.used.len() == self.column_count && self.used.is_sorted()
    }

    /// Runs `work` on the points in the used columns.
    pub fn with_points<R>(&self, points: Coords<'_>, work: impl FnOnce(Coords<'_>) -> R) -> R {
        let values: Cow<'_, [f64]> =
            if self.is_identity() { points.values.into() } else { points.select_columns(&self.used).into() };
        work(Coords::new(&values, self.used.len()))
    }

    /// The rows in the used columns.
    pub fn project_rows(&self, rows: &Rows) -> Rows {
        if self.is_identity() { rows.clone() } else { rows.select_columns(&self.used) }
    }

    /// From a value for every column to one for each used column.
    pub fn project_values(&self, values: &[f64]) -> Vec<f64> {
        self.used.iter().map(|&column| values[column]).collect()
    }

    /// The reverse, for one point or for several in turn.
    pub fn expand_values(&self, values: Vec<f64>, unused: impl Fn(usize) -> f64) -> Vec<f64> {
        if self.is_identity() {
            return values;
        }
        let indices: Vec<Option<usize>> =
            (0..self.column_count).map(|column| self.used.iter().position(|&used| used == column)).collect();
        let value = &|point: &[f64], column: usize| match indices[column] {
            Some(index) => point[index],
            None if point[0].is_nan() => f64::NAN,
            None => unused(column),
        };
        values
            .chunks(self.used.len())
            .flat_map(|point| (0..self.column_count).map(move |column| value(point, column)))
            .collect()
    }

    /// The same for blurs.
    pub fn widen_blurs(&self, blurs: Vec<f64>) -> Vec<f64> {
        self.expand_values(blurs, |column| self.kinds.get_kind(column).get_dropped_blur())
    }
}
