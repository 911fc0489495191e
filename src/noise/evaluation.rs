//! From forecasts of some rows to their scores and accepted intervals.

use std::sync::Arc;

use super::transform::Transform;
use crate::parallel;

/// An entry for each row, on one scale.
#[derive(Clone, Debug, Default)]
pub(crate) struct Deviations {
    /// The forecast from the other good rows.
    pub expected: Vec<f64>,
    /// The standard deviation of a reading about that forecast.
    pub sds: Vec<f64>,
}

impl Deviations {
    pub fn compute_scores(&self, y: &[f64]) -> Vec<f64> {
        let residuals = parallel::map_pairs(y, &self.expected, |y, expected| y - expected);
        parallel::map_pairs(&residuals, &self.sds, |residual, sd| residual / sd)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct TransformedDeviations {
    transform: Transform,
    deviations: Deviations,
}

impl TransformedDeviations {
    /// `threshold_ratio` is this scale's threshold over the untransformed one, so that one threshold serves both.
    pub fn new(transform: Transform, mut deviations: Deviations, threshold_ratio: f64) -> Self {
        deviations.sds.iter_mut().for_each(|sd| *sd *= threshold_ratio);
        Self { transform, deviations }
    }
}

/// Some readings, with their forecasts as y and on a transformed scale.
pub(crate) struct Evaluation {
    pub y: Arc<Vec<f64>>,
    pub untransformed: Deviations,
    pub transformed: Option<TransformedDeviations>,
}

impl Evaluation {
    /// Each row's score: the smaller of its two, on the side of its residual as y.
    pub fn compute_scores(&self) -> Vec<f64> {
        let scores = self.untransformed.compute_scores(&self.y);
        let Some(TransformedDeviations { transform, deviations }) = &self.transformed else { return scores };
        let others = deviations.compute_scores(&transform.apply(&self.y));
        parallel::map_pairs(&scores, &others, |score, other| {
            if other.abs() < score.abs() { other.copysign(score) } else { score }
        })
    }

    /// A row's expected value, and the minimum and the maximum reading that score within `threshold`.
    pub fn explain_row(&self, row: usize, threshold: f64) -> [f64; 3] {
        let compute_interval = |Deviations { expected, sds }: &Deviations| {
            [-threshold, threshold].map(|score| expected[row] + score * sds[row])
        };
        let [mut min, mut max] = compute_interval(&self.untransformed);
        if let Some(TransformedDeviations { transform, deviations }) = &self.transformed
            && let Some([other_min, other_max]) = transform.invert_interval(compute_interval(deviations))
        {
            // The two intervals may be disjoint, and then the transformed one counts only if it has the reading.
            let y = self.y[row];
            if other_min <= max && min <= other_max || (other_min..=other_max).contains(&y) {
                (min, max) = (min.min(other_min), max.max(other_max));
            }
        }
        [self.untransformed.expected[row], min, max]
    }
}
