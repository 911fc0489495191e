//! Which rows a screening loop still keeps.

use super::rows;
use crate::parallel::{self, GRAIN_SIZE};
use crate::stats;

/// The rows' weights, with 0 for a dropped row, so that weighted sums skip it.
pub(crate) struct RowMask(Vec<f64>);

impl RowMask {
    /// Keeps every row. The weights must be positive.
    pub fn new(weights: Vec<f64>) -> Self {
        Self(weights)
    }

    pub fn get_weights(&self) -> &[f64] {
        &self.0
    }

    /// Ascending.
    pub fn list_kept(&self) -> Vec<u32> {
        rows::select_indices(self.0.len(), |row| self.0[row] > 0.0)
    }

    /// Ascending.
    pub fn list_dropped(&self) -> Vec<u32> {
        rows::select_pairs(&self.0, &self.0, |weight, _| weight == 0.0)
    }

    /// The number of kept rows whose value passes `test`.
    pub fn count_kept(&self, values: &[f64], test: impl Fn(f64) -> bool + Sync) -> usize {
        stats::sum_pairs_parallel(&self.0, values, |weight, value| f64::from((weight > 0.0) & test(value)))
            as usize
    }

    /// Drops the rows whose value passes `test`.
    pub fn drop_rows(&mut self, values: &[f64], test: impl Fn(f64) -> bool + Sync) {
        let chunks = self.0.chunks_mut(GRAIN_SIZE).zip(values.chunks(GRAIN_SIZE));
        parallel::map_jobs(values.len() / 2, chunks, |(weights, values)| {
            for (weight, &value) in weights.iter_mut().zip(values) {
                *weight = if test(value) { 0.0 } else { *weight };
            }
        });
    }
}
