//! The observation model that the screenings share: the readings' resolution, their transform if they are
//! skewed, local means for a scale, and the score that follows from a forecast and its standard deviation.

mod evaluation;
pub(crate) mod resolution;
mod tail;
pub(crate) mod transform;
pub(crate) mod windows;

pub(crate) use self::evaluation::{Deviations, Evaluation, TransformedDeviations};
use crate::parallel;
use crate::stats::{self, distributions};

/// The minimum number of good rows from which another can be scored.
pub(crate) const MIN_ROW_COUNT: usize = 3;
/// The standard deviation of normal noise, over its mean absolute value: √(π/2).
pub(crate) const SD_PER_MEAN: f64 = 1.253_314;
/// The fraction of a value that rounding may have changed.
pub(crate) const ROUNDING: f64 = 1e-12;
/// The minimum standard deviation, in units of the spread of y, so that scores are finite.
pub(crate) const MIN_SD: f64 = 1e-100;
/// The degrees of freedom that a residual is worth. Neighbours' residuals overlap, and a mean
/// absolute value is less efficient than a variance.
pub(crate) const DEGREES_OF_FREEDOM_PER_ROW: f64 = 0.75;
/// What a local scale must gain in log-likelihood over a stationary one.
pub(crate) const MIN_LOCAL_SCALE_GAIN: f64 = 5.0;
/// The maximum that one row adds to a negative log-likelihood, since it may be a fault: that of 4σ.
const MAX_ROW_COST: f64 = 8.0;
/// The fraction of clean samples in which some row passes the threshold.
const FALSE_ALARM_RATE: f64 = 0.02;
/// A skewness that no transform is worth trying for.
const MAX_SYMMETRIC_SKEWNESS: f64 = 0.25;

/// The score that noise alone seldom reaches in `row_count` rows, if its scale is estimated.
pub(crate) fn compute_threshold(row_count: usize, degrees_of_freedom: f64) -> f64 {
    distributions::compute_t_quantile(0.5 * FALSE_ALARM_RATE / row_count as f64, degrees_of_freedom)
}

/// A residual's negative log-likelihood under normal noise, up to a constant.
#[inline(always)]
pub(crate) fn compute_row_cost(residual: f64, variance: f64) -> f64 {
    (0.5 * residual * residual / variance).min(MAX_ROW_COST) + 0.5 * stats::approximate_ln(variance)
}

/// Whether there are enough scores to show that they are not skewed.
pub(crate) fn is_symmetric(scores: &[f64]) -> bool {
    let count = scores.len() as f64;
    let skewness =
        stats::sum_pairs_parallel(scores, scores, |score, _| score.clamp(-3.0, 3.0).powi(3)) / count;
    // Its standard error is about √(10 / count).
    skewness.abs() + (10.0 / count).sqrt() < MAX_SYMMETRIC_SKEWNESS
}

/// 0 for a row inside a run of one value, as at night or from a stuck sensor, and 1 for the others.
pub(crate) fn mark_noisy_rows(y: &[f64]) -> Vec<f64> {
    let moves = parallel::map_pairs(y, &y[1..], |before, after| f64::from(before != after));
    [&moves[..1], &parallel::map_pairs(&moves, &moves[1..], f64::max), &moves[moves.len() - 1..]].concat()
}
