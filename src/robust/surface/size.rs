//! The local size of the noise: the mean absolute residual of the good rows with about the same forecast.
//!
//! Noise mostly grows with the level, and ridges and cliffs have levels of their own, so no search for
//! neighbours is needed.

use crate::data::rows;
use crate::data::sort::sort_rows;
use crate::noise::DEGREES_OF_FREEDOM_PER_ROW;
use crate::noise::windows::WindowMeans;

/// The maximum number of rows on each side.
const MAX_HALF_WINDOW: usize = 96;

#[derive(Clone, Debug)]
pub(super) struct LocalSizes {
    means: WindowMeans,
    /// The forecasts, ascending.
    levels: Vec<f64>,
    /// Each row's index among them.
    ranks: Vec<u32>,
}

impl LocalSizes {
    /// There must be at least three rows.
    pub fn new(magnitudes: &[f64], forecasts: &[f64]) -> Self {
        let mut levels = vec![0.0; forecasts.len()];
        let order = sort_rows(&[forecasts], vec![&mut levels]);
        let mut ranks = vec![0; order.len()];
        (0..).zip(&order).for_each(|(rank, &row)| ranks[row as usize] = rank);
        let half_window = (magnitudes.len() / 4).clamp(1, MAX_HALF_WINDOW);
        Self { means: WindowMeans::new(&rows::gather(magnitudes, &order), half_window), levels, ranks }
    }

    pub fn get_degrees_of_freedom(&self) -> f64 {
        DEGREES_OF_FREEDOM_PER_ROW * (2 * self.means.half_window) as f64
    }

    /// Around each good row, without it.
    pub fn compute_around_each(&self) -> Vec<f64> {
        rows::gather(&self.means.compute_around_each(), &self.ranks)
    }

    pub fn compute_at_level(&self, level: f64) -> f64 {
        self.means.compute_between(self.levels.partition_point(|&other| other < level))
    }
}
