//! The rounds of the screening on one segment: estimate the scale, decode, score, and restore.

use super::decoder::Decoder;
use super::filter::{Dynamics, Role, Segment};
use super::peaks;
use super::scale::ScaleEstimator;
use super::smoother::{Errors, ForwardPass};
use super::steps;
use crate::noise::ROUNDING;
use crate::parallel;

/// The maximum number of decodings, each with the scale that the one before it leaves.
const MAX_DECODING_COUNT: usize = 2;
/// The maximum number of times that rows are scored. Restoring some changes the scores of their neighbours.
const MAX_SCORING_COUNT: usize = 5;
/// At an end of the series, a forecast may miss this fraction of the change that it extrapolates.
const END_ERROR: f64 = 0.5;

#[derive(Clone, Copy)]
pub(super) struct Rounds<'a> {
    pub segment: Segment<'a>,
    pub dynamics: &'a Dynamics,
    pub scale_estimator: ScaleEstimator<'a>,
    pub floor: f64,
    pub threshold: f64,
    /// Under 1 if the threshold was lowered, which makes the decoder as much readier to find outliers.
    pub scale_factor: f64,
    pub longest_burst: usize,
    /// Whether the segment begins and ends the series.
    pub touches_ends: [bool; 2],
}

/// An entry for each row.
#[derive(Clone, Debug, Default)]
pub(super) struct Assessment {
    pub roles: Vec<Role>,
    /// The reading minus its forecast from the other inliers.
    pub residuals: Vec<f64>,
    /// The standard deviation of that residual.
    pub sds: Vec<f64>,
    /// The local scale behind it.
    pub scales: Vec<f64>,
}

/// The standard deviation of a residual, which is at least the readings' resolution and rounding.
#[inline(always)]
pub(super) fn compute_sd(scale: f64, variance: f64, floor: f64, expected: f64) -> f64 {
    (scale * variance.sqrt()).max(floor).max(ROUNDING * expected.abs())
}

impl Rounds<'_> {
    /// Starts from the pilot's `roles`.
    pub fn run(&self, mut roles: Vec<Role>) -> Assessment {
        let Self { segment, dynamics, floor, longest_burst, .. } = *self;
        // A rough model takes a step at once.
        if dynamics.observation >= 1.0 {
            steps::mark_obvious_steps(segment.y, self.scale_estimator.typical_sd, &mut roles);
        }
        let (mut pass, mut scales) = self.run_filter(&roles);
        for _ in 0..MAX_DECODING_COUNT {
            let decoder = Decoder {
                segment,
                dynamics,
                scales: &parallel::map_values(&scales, |scale| scale * self.scale_factor),
                floor: floor * self.scale_factor,
                longest_burst,
            };
            let mut decoded = decoder.decode_roles(self.touches_ends[0]);
            peaks::restore_peaks(segment.y, self.scale_estimator.typical_sd, &mut decoded);
            if decoded == roles {
                break;
            }
            roles = decoded;
            (pass, scales) = self.run_filter(&roles);
        }
        let mut assessment = self.score_rows(pass, roles, scales);
        for _ in 1..MAX_SCORING_COUNT {
            if !self.restore_rows(&mut assessment) {
                return assessment;
            }
            let (pass, scales) = self.run_filter(&assessment.roles);
            assessment = self.score_rows(pass, assessment.roles, scales);
        }
        assessment
    }

    /// The forward pass with these roles, and the local scale of its innovations.
    fn run_filter(&self, roles: &[Role]) -> (ForwardPass, Vec<f64>) {
        let pass = ForwardPass::new(self.segment, self.dynamics, roles);
        let scales = self.scale_estimator.estimate_scales(&pass.innovations, roles);
        (pass, scales)
    }

    fn score_rows(&self, pass: ForwardPass, roles: Vec<Role>, scales: Vec<f64>) -> Assessment {
        let errors = pass.compute_deletion_residuals(&roles);
        let Errors { values: residuals, variances: mut sds } = errors;
        parallel::run_vectorized(
            #[inline(always)]
            || {
                for ((sd, scale), (y, residual)) in
                    sds.iter_mut().zip(&scales).zip(self.segment.y.iter().zip(&residuals))
                {
                    *sd = compute_sd(*scale, *sd, self.floor, y - residual);
                }
            },
        );
        let mut assessment = Assessment { roles, residuals, sds, scales };
        let last = self.segment.len() - 1;
        if self.touches_ends[0] {
            self.widen_end(&mut assessment, 0..=last);
        }
        if self.touches_ends[1] {
            self.widen_end(&mut assessment, (0..=last).rev());
        }
        assessment
    }

    /// No row beyond an end confirms that a trend went on as it was. `rows` run inwards from that end.
    fn widen_end(&self, assessment: &mut Assessment, rows: impl Iterator<Item = usize> + Clone) {
        let Assessment { roles, residuals, sds, .. } = assessment;
        let Some((count, anchor)) =
            rows.clone().enumerate().skip(1).find(|&(_, row)| roles[row] != Role::Outlier)
        else {
            return;
        };
        let y = self.segment.y;
        for row in rows.take(count) {
            sds[row] = sds[row].hypot(END_ERROR * (y[row] - residuals[row] - y[anchor]));
        }
    }

    /// Makes inliers of the outliers that score under the threshold. Returns whether there were any.
    fn restore_rows(&self, assessment: &mut Assessment) -> bool {
        let Assessment { roles, residuals, sds, .. } = assessment;
        let mut has_restored = false;
        for (row, role) in roles.iter_mut().enumerate().filter(|(_, role)| **role == Role::Outlier) {
            if (residuals[row] / sds[row]).abs() <= self.threshold {
                (*role, has_restored) = (Role::Inlier, true);
            }
        }
        has_restored
    }
}
