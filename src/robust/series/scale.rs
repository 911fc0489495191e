//! The local scale of the noise, from the errors of the inliers around each row.

use super::filter::{DIFFUSE_VARIANCE, Role};
use super::smoother::Errors;
use crate::noise::resolution::MIN_REPEAT_COUNT;
use crate::noise::windows::WindowMeans;
use crate::noise::{MIN_SD, SD_PER_MEAN};
use crate::{parallel, stats};

/// The rows on each side. A sensor's noise changes about this fast.
pub(super) const HALF_WINDOW: usize = 12;
/// Stationary noise is taken to be larger locally only by what exceeds this factor.
const LOCAL_EXCESS: f64 = 1.15;
/// The weight of the segment's scale in a local one.
const SHRINKAGE: f64 = 0.25;
/// The segment's scale counts as at most this many times the local one, since noise may span decades.
const MAX_SCALE_RATIO: f64 = 20.0;
/// The degrees of freedom that a local scale is worth.
pub(super) const LOCAL_DEGREES_OF_FREEDOM: f64 = 20.0;

/// The inputs to a scale that do not change with the rows' roles.
#[derive(Clone, Copy)]
pub(super) struct ScaleEstimator<'a> {
    /// 0 inside a run of one value, which shows no noise, and 1 elsewhere.
    pub shows_noise: &'a [f64],
    /// The factor on the scale at each row's phase.
    pub phase_factors: &'a [f64],
    /// The record's typical standard deviation, for a segment that shows too little noise of its own.
    pub typical_sd: f64,
    pub is_stationary: bool,
}

impl ScaleEstimator<'_> {
    /// The scale at each row, without that row.
    pub fn estimate_scales(&self, errors: &Errors, roles: &[Role]) -> Vec<f64> {
        let (mut magnitudes, mut counts) = (vec![0.0; roles.len()], vec![0.0; roles.len()]);
        parallel::run_vectorized(
            #[inline(always)]
            || {
                let rows =
                    errors.values.iter().zip(&errors.variances).zip(self.phase_factors.iter().zip(roles));
                for ((magnitude, count), ((error, &variance), (factor, &role))) in
                    magnitudes.iter_mut().zip(&mut counts).zip(rows)
                {
                    let is_counted = (role != Role::Outlier) & (variance < 0.1 * DIFFUSE_VARIANCE);
                    *magnitude =
                        if is_counted { SD_PER_MEAN * error.abs() / (variance.sqrt() * factor) } else { 0.0 };
                    *count = f64::from(is_counted);
                }
            },
        );
        let total = stats::sum_pairs(&magnitudes, self.shows_noise, |magnitude, shows| magnitude * shows);
        let count = stats::sum_pairs(&counts, self.shows_noise, |count, shows| count * shows);
        let has_enough = count >= MIN_REPEAT_COUNT as f64 || 2.0 * count > roles.len() as f64;
        let overall = if has_enough { total / count } else { self.typical_sd };
        // A row that shows no noise counts as a typical one.
        let magnitudes =
            parallel::map_pairs(
                &magnitudes,
                self.shows_noise,
                |magnitude, shows| if shows > 0.0 { magnitude } else { overall },
            );
        let counts = parallel::map_pairs(&counts, self.shows_noise, |count, shows| count.max(1.0 - shows));
        let [sums, counts] =
            [magnitudes, counts].map(|values| WindowMeans::new(&values, HALF_WINDOW).compute_around_each());
        let is_stationary = self.is_stationary;
        let scales = parallel::map_pairs(&sums, &counts, |sum, count| {
            let local = if count > 0.0 { sum / count } else { overall };
            let shrunk = local + SHRINKAGE * (overall.min(MAX_SCALE_RATIO * local) - local);
            if is_stationary { (local * (1.0 / LOCAL_EXCESS)).max(overall) } else { shrunk }
        });
        parallel::map_pairs(&scales, self.phase_factors, |scale, factor| (scale * factor).max(MIN_SD))
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use rand::prelude::*;

    use super::*;

    #[test]
    fn scales_match_means_of_nearest_inliers() {
        let rng = &mut StdRng::seed_from_u64(0);
        let errors = Errors {
            values: Vec::from_fn(90, |row| rng.random_range(-1.0..1.0) * (10 + row) as f64),
            variances: Vec::from_fn(90, |_| rng.random_range(1.0..4.0)),
        };
        let roles = Vec::from_fn(90, |row| if row % 7 == 3 { Role::Outlier } else { Role::Inlier });
        let compute_mean = |rows: &[usize]| {
            let inliers = rows.iter().filter(|&&row| roles[row] == Role::Inlier);
            let total: f64 =
                inliers.clone().map(|&row| errors.values[row].abs() / errors.variances[row].sqrt()).sum();
            SD_PER_MEAN * total / inliers.count() as f64
        };
        let overall = compute_mean(&Vec::from_iter(0..90));
        for is_stationary in [false, true] {
            let estimator = ScaleEstimator {
                shows_noise: &[1.0; 90],
                phase_factors: &[1.0; 90],
                typical_sd: 1.0,
                is_stationary,
            };
            for (row, actual) in estimator.estimate_scales(&errors, &roles).into_iter().enumerate() {
                let mut others: Vec<usize> = (0..90).filter(|&other| other != row).collect();
                others.sort_by_key(|other| other.abs_diff(row));
                let local = compute_mean(&others[..2 * HALF_WINDOW]);
                let expected = if is_stationary {
                    overall.max(local / LOCAL_EXCESS)
                } else {
                    local + SHRINKAGE * (overall - local)
                };
                assert_relative_eq!(actual, expected, max_relative = 1e-12);
            }
        }
    }
}
