//! The variance function of a fit's residuals, and the distribution of the standardised residuals.

use crate::blur::BandwidthSelector;
use crate::blur::bins::StandardizedSample;
use crate::blur::correlation::Correlation;
use crate::data::rows::{self, Coords, Rows};
use crate::error::Result;
use crate::local::{LeftOut, Output, Smoother};
use crate::progress::Monitor;
use crate::stats::{self, distributions};

/// The minimum number of residuals in a local variance estimate.
const NOISE_ROW_COUNT: usize = 24;
/// More residuals than this would not improve the estimate.
const MAX_RESIDUAL_COUNT: usize = 1 << 17;
/// The same in several columns, where each costs far more.
const MAX_SURFACE_RESIDUAL_COUNT: usize = 1 << 13;
/// A quantile of the residuals needs this many of them beyond it.
const MIN_TAIL_ROWS: f64 = 2.0;

#[derive(Clone)]
pub(super) struct VarianceFunction {
    /// Of the squared residuals, in `unit`s.
    variance: Smoother,
    unit: f64,
    /// The degrees of freedom of all the residuals, and the rows for each of them.
    degrees_of_freedom: f64,
    autocorrelation_time: f64,
    /// The residuals over their leave-one-out standard deviations, ascending.
    shape: Vec<f64>,
    /// The usual degrees of freedom of those standard deviations.
    typical_degrees_of_freedom: f64,
}

/// The noise at one point.
pub(super) struct LocalNoise {
    pub deviation: f64,
    pub degrees_of_freedom: f64,
}

/// The factor by which correlated noise raises a fit's variance, from what it would be otherwise.
pub(super) fn compute_inflation(correlation: Option<Correlation>, variance: f64) -> f64 {
    correlation.map_or(1.0, |correlation| correlation.compute_windowed_time(variance.recip()))
}

impl VarianceFunction {
    /// From the residuals of a fit with little bias. `None` if no row has one to show.
    pub fn new(
        rows: &Rows,
        fit: &Smoother,
        correlation: Option<Correlation>,
        monitor: &Monitor,
    ) -> Result<Option<Self>> {
        let rows = rows.thin_rows(if rows.column_count == 1 {
            MAX_RESIDUAL_COUNT
        } else {
            MAX_SURFACE_RESIDUAL_COUNT
        });

        // A residual's variance is the noise's, less the influence of the row and its correlated neighbours on its fit.
        let fits = fit.try_fit(rows.get_coords(), Output::Variance, None, monitor)?;
        let degrees_of_freedom = |row: usize| {
            let self_influence = rows.get_weight(row) * (2.0 * fits.leverage[row] - fits.variance[row]);
            1.0 - self_influence * compute_inflation(correlation, self_influence)
        };
        let informative_rows = rows::select_indices(rows.len(), |row| degrees_of_freedom(row) > 0.01);
        if informative_rows.is_empty() {
            return Ok(None);
        }
        let half_residual = |row: usize| {
            (0.5 * rows.y[row] - 0.5 * fits.value[row])
                * (rows.get_weight(row) / degrees_of_freedom(row)).sqrt()
        };
        let halves: Vec<f64> = informative_rows
            .iter()
            .map(|&row| half_residual(row as usize).clamp(f64::MIN, f64::MAX))
            .collect();
        let weights: Vec<f64> =
            informative_rows.iter().map(|&row| degrees_of_freedom(row as usize).min(1.0)).collect();
        let unit = stats::compute_rms(&weights, &halves).max(f64::MIN_POSITIVE);
        let squares = halves.iter().map(|half| (half / unit).powi(2)).collect();
        let squares =
            rows.with_values(rows.get_coords().gather(&informative_rows), squares, Some(weights.clone()));

        // Squares of correlated noise are correlated too, for about half as long.
        let autocorrelation_time =
            correlation.map_or(1.0, |correlation| 0.5 + 0.5 * correlation.get_autocorrelation_time());
        let variance =
            smooth_squares(&squares, (autocorrelation_time * NOISE_ROW_COUNT as f64) as usize, monitor)?;
        let mut leave_one_out = variance.fit(
            squares.get_coords(),
            Output::Mass,
            Some(LeftOut { weight: &weights, y: &squares.y }),
        );
        let standardised =
            halves.iter().zip(&leave_one_out.value).map(|(half, square)| half / unit / square.sqrt());
        let shape = stats::sort_values(standardised.filter(|residual| residual.is_finite()));
        let mut function = Self {
            variance,
            unit: 2.0 * unit,
            degrees_of_freedom: weights.iter().sum(),
            autocorrelation_time,
            shape,
            typical_degrees_of_freedom: 0.0,
        };
        function.typical_degrees_of_freedom =
            function.compute_degrees_of_freedom(stats::compute_median(&mut leave_one_out.mass));
        Ok(Some(function))
    }

    pub fn estimate_at(&self, points: Coords<'_>, monitor: &Monitor) -> Result<Vec<LocalNoise>> {
        let fits = self.variance.try_fit(points, Output::Mass, None, monitor)?;
        let noise = |(square, mass): (&f64, f64)| LocalNoise {
            deviation: self.unit * square.max(0.0).sqrt(),
            degrees_of_freedom: self.compute_degrees_of_freedom(mass),
        };
        Ok(fits.value.iter().zip(fits.mass).map(noise).collect())
    }

    /// A triangular window's effective sample size is 1.5 times its mass.
    fn compute_degrees_of_freedom(&self, mass: f64) -> f64 {
        ((1.5 * mass).min(self.degrees_of_freedom) / self.autocorrelation_time).max(1.0)
    }

    /// How many times as far as Student's t the noise reaches below and above, leaving out `tail` on each side.
    pub fn compute_tail_factors(&self, tail: f64) -> [f64; 2] {
        let len = self.shape.len() as f64;
        // A tail beyond the sample takes the ratio of the most extreme observed one.
        let observed_tail = tail.max(MIN_TAIL_ROWS / (len + 1.0));
        if observed_tail >= 0.25 {
            return [1.0; 2];
        }
        let (tail_rank, t_quantile) = (
            observed_tail * (len + 1.0),
            distributions::compute_t_quantile(observed_tail, self.typical_degrees_of_freedom),
        );
        // Student's quantile counts as half a row of the tail.
        let empirical_weight = len * observed_tail / (len * observed_tail + 0.5 * self.autocorrelation_time);
        let interpolate_quantile = |index: f64| {
            let below = (index as usize).min(self.shape.len() - 2);
            self.shape[below] + (self.shape[below + 1] - self.shape[below]) * (index - below as f64)
        };
        [-interpolate_quantile(tail_rank - 1.0), interpolate_quantile(len - tail_rank)]
            .map(|quantile| 1.0 + empirical_weight * (quantile.max(0.0) / t_quantile - 1.0))
    }
}

/// Smooths squared residuals. Their blur is cross-validated on their fourth roots,
/// which are nearly normal where the squares themselves have a long tail.
fn smooth_squares(squares: &Rows, floor: usize, monitor: &Monitor) -> Result<Smoother> {
    let standardized = StandardizedSample::new(
        &squares.with_y(squares.y.iter().map(|square| square.sqrt().sqrt()).collect()),
    );

    let blur = BandwidthSelector::new_triangular(&standardized, floor, monitor).select_pilot(0, None)?.blur;
    Ok(Smoother::new_local_mean(squares, blur, floor))
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use rand::prelude::*;
    use rand_distr::{Exp1, StandardNormal};

    use super::*;

    fn estimate_from(draw_noise: impl Fn(f64, &mut StdRng) -> f64) -> VarianceFunction {
        let (rng, x) = (&mut StdRng::seed_from_u64(0), Vec::from_fn(8000, |row| row as f64 / 8000.0));
        let y = x.iter().map(|&x| 3.0 * x + draw_noise(x, rng)).collect();
        let rows = Rows::new(1, x, y, None);
        let fit = Smoother { degree: 2, ..Smoother::new_local_mean(&rows, vec![0.2], 3) };
        VarianceFunction::new(&rows, &fit, None, &Monitor::new(None)).unwrap().unwrap()
    }

    #[test]
    fn estimates_heteroscedastic_standard_deviation() {
        let function = estimate_from(|x, rng| (0.1 + x) * rng.sample::<f64, _>(StandardNormal));
        let points = [0.2, 0.5, 0.8];
        for (noise, x) in
            function.estimate_at(Coords::new(&points, 1), &Monitor::new(None)).unwrap().iter().zip(points)
        {
            assert_relative_eq!(noise.deviation, 0.1 + x, max_relative = 0.1);
        }
    }

    #[test]
    fn tail_factors_match_exponential_quantiles() {
        let [below, above] = estimate_from(|_, rng| rng.sample(Exp1)).compute_tail_factors(0.025);
        assert_relative_eq!(below, (1.0 + 0.975f64.ln()) / 1.96, max_relative = 0.1);
        assert_relative_eq!(above, (-0.025f64.ln() - 1.0) / 1.96, max_relative = 0.1);
    }
}
