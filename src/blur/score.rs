//! The leave-one-out score of a trial fit.

use std::sync::Arc;

use crate::blur::bins::Bins;
use crate::blur::correlation::CorrelationEstimate;
use crate::data::rows::Rows;
use crate::error::Result;
use crate::kernel::Kernel;
use crate::local::{Fits, LeftOut, Output, Smoother};
use crate::progress::Monitor;
use crate::stats;
use crate::sums::{LANES, Tree};

/// Bins to fit to, and those at which the fit is scored.
pub(super) struct Scorer {
    pub sources: Rows,
    pub validation_points: Rows,
    pub is_binned: bool,
    unit: Vec<f64>,
    scatter: Vec<f64>,
    correlated: Option<CorrelationEstimate>,
}

impl Scorer {
    /// The scatter within the bins is scaled to that of the `noise` alone, if known.
    /// At most `max` bins are scored.
    pub fn new(bins: &Bins, noise: Option<f64>, correlated: Option<CorrelationEstimate>, max: usize) -> Self {
        let sources = bins.means.clone();
        // Whole packets of neighbours cost little more to fit than one of them, but in many columns they share few rows.
        let run = if sources.column_count < super::MANY_COLUMNS { LANES } else { 1 };
        let runs = stats::sample_indices(sources.len().div_ceil(run), max / run);
        let validation_points: Vec<u32> =
            runs.flat_map(|first| (first * run..sources.len()).take(run)).map(|bin| bin as u32).collect();
        let fraction = noise.map_or(1.0, |noise| (noise / bins.compute_pooled_variance()).min(1.0));
        Self {
            sources,
            correlated,
            is_binned: bins.size > 1,
            validation_points: bins.means.gather(&validation_points),
            unit: validation_points.iter().map(|&bin| bins.get_unit_weight(bin as usize)).collect(),
            scatter: validation_points
                .iter()
                .map(|&bin| bins.scatter.get(bin as usize).map_or(0.0, |scatter| scatter * fraction))
                .collect(),
        }
    }

    /// Whether many validation points hold several observations, and so can be predicted from themselves.
    pub fn has_replicates(&self) -> bool {
        4 * (0..self.validation_points.len())
            .filter(|&point| self.validation_points.get_weight(point) > self.unit[point])
            .count()
            > self.validation_points.len()
    }

    pub fn build_tree(&self, blur: &[f64]) -> Arc<Tree> {
        Arc::new(Tree::new(&self.sources, blur))
    }

    pub fn create_smoother(&self, kernel: Kernel, degree: usize, blur: &[f64], floor: usize) -> Smoother {
        // A few wild extrapolations, which the model would cut short, must not decide a search in several columns.
        let bounds = (self.sources.column_count > 1).then(|| super::compute_value_bounds(&self.sources.y));
        Smoother {
            kernel,
            bounds,
            ..Smoother::new_triangular(self.build_tree(blur), degree, blur.to_vec(), floor)
        }
    }

    /// The fit at each validation point with one observation left out.
    pub fn fit(&self, smoother: &Smoother, monitor: &Monitor) -> Result<Fits> {
        let left_out = LeftOut { weight: &self.unit, y: &self.validation_points.y };
        smoother.try_fit(self.validation_points.get_coords(), Output::Leverage, Some(left_out), monitor)
    }

    /// The total weight of the validation points, in typical rows.
    pub fn sum_weights(&self) -> f64 {
        (0..self.validation_points.len()).map(|point| self.validation_points.get_weight(point)).sum()
    }

    /// Each validation point's weighted sum of squared errors, when each observation in turn is left out.
    fn iter_losses(&self, fits: &Fits) -> impl Iterator<Item = f64> {
        (0..self.validation_points.len()).map(|point| {
            let residual = self.validation_points.y[point] - fits.value[point];
            let inflation = 1.0 + self.unit[point] * fits.leverage[point];
            // A lone observation leaves nothing to predict it from, whatever the blur.
            (self.validation_points.get_weight(point) * residual * residual
                + self.scatter[point] * inflation * inflation)
                .max(0.0)
        })
    }

    /// The root mean squared leave-one-out error.
    pub fn score(&self, fits: &Fits) -> f64 {
        (self.iter_losses(fits).sum::<f64>() / self.sum_weights() + self.compute_optimism(fits)).sqrt()
    }

    /// The covariance of a left-out row's noise with its prediction, as in Mallows' Cp.
    fn compute_optimism(&self, fits: &Fits) -> f64 {
        let Some(CorrelationEstimate { correlation, variance, .. }) = self.correlated else { return 0.0 };
        let compute_covariance = |point: usize| {
            let fraction = (self.unit[point] * fits.leverage[point]).min(1.0);
            fraction * (correlation.compute_windowed_time(1.0 + fraction.recip()) - 1.0)
        };
        let validation_points = stats::sample_indices(self.validation_points.len(), 128);
        2.0 * variance * validation_points.clone().map(compute_covariance).sum::<f64>()
            / validation_points.count() as f64
    }

    /// The mean weight of a bin in its own estimate.
    pub fn compute_self_weight(&self, fits: &Fits) -> f64 {
        let fractions = (0..self.validation_points.len())
            .map(|point| self.validation_points.get_weight(point) * fits.leverage[point]);
        fractions.map(|fraction| fraction.min(1.0)).sum::<f64>() / self.validation_points.len() as f64
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use rand::prelude::*;

    use super::*;
    use crate::blur::bins::StandardizedSample;

    /// Moves each row to its bin's mean x, and predicts it from all of the others by the triangular kernel.
    fn compute_reference_score(x: &[f64], y: &[f64], bin_size: usize, blur: f64) -> f64 {
        let compute_mean = |bin: &[f64]| bin.iter().sum::<f64>() / bin.len() as f64;
        let x: Vec<f64> = x.chunks(bin_size).flat_map(|bin| vec![compute_mean(bin); bin.len()]).collect();
        let compute_squared_error = |row: usize| {
            let others = (0..x.len()).filter(|&other| other != row);
            let weighted = others.map(|other| ((1.0 - (x[other] - x[row]).abs() / blur).max(0.0), y[other]));
            let (mass, total) =
                weighted.fold((0.0, 0.0), |(mass, total), (weight, y)| (mass + weight, total + weight * y));
            (y[row] - total / mass).powi(2)
        };
        ((0..x.len()).map(compute_squared_error).sum::<f64>() / x.len() as f64).sqrt()
    }

    #[test]
    fn binned_score_matches_leave_one_out_on_binned_x() {
        let rng = &mut StdRng::seed_from_u64(0);
        let x = Vec::from_fn(403, |row| row as f64 + rng.random::<f64>());
        let y = x.iter().map(|x| (x / 30.0).sin() + rng.random::<f64>()).collect();
        let sample = StandardizedSample::new(&Rows::new(1, x.clone(), y, None));
        for (bin_size, blur) in [(1, 5.0), (4, 12.0), (4, 90.0), (16, 50.0)] {
            let scorer = Scorer::new(&sample.create_bins(bin_size), None, None, usize::MAX);
            let smoother = scorer.create_smoother(Kernel::Triangular, 0, &[blur], 0);
            let actual = scorer.score(&Monitor::run_unmonitored(|monitor| scorer.fit(&smoother, monitor)));
            assert_relative_eq!(
                actual,
                compute_reference_score(&x, &sample.rows.y, bin_size, blur),
                max_relative = 1e-10
            );
        }
    }
}
