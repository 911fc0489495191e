//! The distance between rows, as the filter measures it.

use crate::{parallel, stats};

/// A longer step says nothing more about the next row, and would cost the filter its precision.
const MAX_STEP: f64 = 1e4;
/// Steps within this fraction of a whole number of spacings are regular. Months differ by 8%.
const SPACING_TOLERANCE: f64 = 0.125;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Clock {
    /// The typical distance between distinct x.
    pub spacing: f64,
    /// Whether nearly every step is a whole number of spacings.
    pub is_regular: bool,
    /// Whether nearly every step is one spacing, so that an ordinal clock would be the same.
    pub is_uniform: bool,
    /// Whether every step between distinct x counts as one spacing, which suits a skewed x.
    pub is_ordinal: bool,
}

impl Clock {
    /// `x` must be ascending.
    pub fn new(x: &[f64]) -> Self {
        let list_steps = |rows: &mut dyn Iterator<Item = usize>| {
            stats::sort_values(rows.map(|row| x[row + 1] - x[row]).filter(|&step| step > 0.0))
        };
        let mut steps = list_steps(&mut stats::sample_indices(x.len() - 1, 256));
        if steps.len() < 32 {
            steps = list_steps(&mut (0..x.len() - 1));
        }
        let spacing = steps.get(steps.len() / 2).map_or(1.0, |step| step.max(f64::MIN_POSITIVE));
        let is_whole =
            |step: &&f64| (*step / spacing - (*step / spacing).round().max(1.0)).abs() < SPACING_TOLERANCE;
        let is_regular = 10 * steps.iter().filter(is_whole).count() >= 9 * steps.len();
        let is_single = |step: &&f64| (*step / spacing - 1.0).abs() < SPACING_TOLERANCE;
        let is_uniform = 10 * steps.iter().filter(is_single).count() >= 9 * steps.len();
        Self { spacing, is_regular, is_uniform, is_ordinal: false }
    }

    /// The step for a distance along x.
    #[inline(always)]
    pub fn measure(self, distance: f64) -> f64 {
        if self.is_ordinal { f64::from(distance > 0.0) } else { (distance / self.spacing).min(MAX_STEP) }
    }

    /// The step for the first `distance` of a `gap` between two rows.
    pub fn measure_part(self, distance: f64, gap: f64) -> f64 {
        let whole = self.measure(gap);
        if self.is_ordinal {
            return distance / gap;
        }
        // A very long gap is shortened in its middle.
        if 2.0 * distance <= gap {
            self.measure(distance).min(0.5 * whole)
        } else {
            whole - self.measure(gap - distance).min(0.5 * whole)
        }
    }

    /// Each row's step from the row before it, and 0 for the first.
    pub fn compute_steps(self, x: &[f64]) -> Vec<f64> {
        [&[0.0], &parallel::map_pairs(x, &x[1..], |before, after| self.measure(after - before))[..]].concat()
    }
}
