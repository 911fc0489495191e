//! The good rows' planes on one scale, and how widely the rows scatter about them.

use super::plane::{Forecasts, Plane};
use super::size::LocalSizes;
use crate::data::rows::{self, Rows};
use crate::noise::{self, Deviations, ROUNDING, SD_PER_MEAN};
use crate::{parallel, stats};

/// Stationary noise is taken to be larger locally only by what exceeds this factor, which chance seldom does.
const CHANCE_EXCESS: f64 = 1.4;

/// What holds for all the rows.
#[derive(Clone, Copy, Debug)]
struct Noise {
    /// The mean absolute residual of the rows that show noise.
    overall: f64,
    /// The minimum standard deviation.
    floor: f64,
    /// Whether it has one size, or changes with the level.
    is_stationary: bool,
}

#[derive(Clone, Debug)]
pub(super) struct ScaleModel {
    pub plane: Plane,
    noise: Noise,
    local_sizes: LocalSizes,
    /// Of the good rows, each from the others.
    own: SurfaceDeviations,
    /// Their mean negative log-likelihood.
    pub cost: f64,
}

#[derive(Clone, Debug)]
pub(super) struct SurfaceDeviations {
    pub deviations: Deviations,
    /// The standard deviation of the noise at each row, for a row of weight 1.
    pub noise_sds: Vec<f64>,
}

impl ScaleModel {
    /// `plane` must be fitted to the `good` rows.
    pub fn new(good: &Rows, plane: Plane, floor: f64) -> Self {
        let (forecasts, shows_noise) = (&*plane.leave_one_out, noise::mark_noisy_rows(&good.y));
        let sum_noisy = |values: &[f64]| {
            stats::sum_pairs_parallel(
                &shows_noise,
                values,
                |shows, value| if shows > 0.0 { value } else { 0.0 },
            )
        };
        let residuals = parallel::map_pairs(&good.y, &forecasts.values, |y, value| y - value);
        let magnitudes =
            parallel::map_pairs(&residuals, &forecasts.add_reading_variances(good), |residual, variance| {
                residual.abs() / variance.sqrt()
            });
        let count = sum_noisy(&shows_noise).max(1.0);
        let overall = sum_noisy(&magnitudes) / count;
        // A row that shows no noise counts as a typical one.
        let magnitudes =
            parallel::map_pairs(
                &magnitudes,
                &shows_noise,
                |magnitude, shows| if shows > 0.0 { magnitude } else { overall },
            );
        let local_sizes = LocalSizes::new(&magnitudes, &forecasts.values);
        let sizes = local_sizes.compute_around_each();
        let [local, stationary] = [false, true].map(|is_stationary| {
            let noise = Noise { overall, floor, is_stationary };
            let own = noise.compute_deviations(good, forecasts, &sizes);
            let costs = parallel::map_pairs(&residuals, &own.deviations.sds, |residual, sd| {
                noise::compute_row_cost(residual, sd * sd)
            });
            (sum_noisy(&costs), noise, own)
        });
        let cost = stationary.0.min(local.0) / count;
        let (_, noise, own) =
            if stationary.0 <= local.0 + noise::MIN_LOCAL_SCALE_GAIN { stationary } else { local };
        Self { plane, noise, local_sizes, own, cost }
    }

    /// Whether the good rows, whose readings are `y`, show one size of noise and no skew.
    pub fn is_symmetric(&self, y: &[f64]) -> bool {
        self.noise.is_stationary && noise::is_symmetric(&self.own.deviations.compute_scores(y))
    }

    pub fn compute_threshold(&self, row_count: usize) -> f64 {
        let degrees_of_freedom = if self.noise.is_stationary {
            self.own.noise_sds.len() as f64 - 1.0
        } else {
            self.local_sizes.get_degrees_of_freedom()
        };
        noise::compute_threshold(row_count, degrees_of_freedom)
    }

    /// The deviations of rows that it was not fitted to.
    pub fn compute_new_deviations(&self, rows: &Rows) -> SurfaceDeviations {
        let forecasts = self.plane.forecast_points(rows.get_coords());
        let sizes: Vec<f64> =
            forecasts.values.iter().map(|&level| self.local_sizes.compute_at_level(level)).collect();
        self.noise.compute_deviations(rows, &forecasts, &sizes)
    }

    /// The deviations of all the `rows`, of which it was fitted to the ascending list `good`.
    pub fn collect_deviations(&self, rows: &Rows, good: &[u32]) -> SurfaceDeviations {
        let others = rows::list_complement(0..rows.len(), good);
        let (own, new) = (&self.own, self.compute_new_deviations(&rows.gather(&others)));
        SurfaceDeviations {
            deviations: Deviations {
                expected: rows::interleave(&own.deviations.expected, &others, &new.deviations.expected),
                sds: rows::interleave(&own.deviations.sds, &others, &new.deviations.sds),
            },
            noise_sds: rows::interleave(&own.noise_sds, &others, &new.noise_sds),
        }
    }
}

impl Noise {
    /// From each row's forecast, and the mean absolute residual around it.
    fn compute_deviations(self, rows: &Rows, forecasts: &Forecasts, sizes: &[f64]) -> SurfaceDeviations {
        let (min_size, local_fraction) =
            if self.is_stationary { (self.overall, CHANCE_EXCESS.recip()) } else { (0.0, 1.0) };
        let (min_sd, sd_per_size) = (self.floor.max(SD_PER_MEAN * min_size), SD_PER_MEAN * local_fraction);
        let noise_sds = parallel::map_pairs(sizes, &forecasts.values, |size, value| {
            (sd_per_size * size).max(min_sd).max(ROUNDING * value.abs())
        });
        let sds = parallel::map_pairs(&noise_sds, &forecasts.add_reading_variances(rows), |sd, variance| {
            sd * variance.sqrt()
        });
        SurfaceDeviations { deviations: Deviations { expected: forecasts.values.clone(), sds }, noise_sds }
    }
}
