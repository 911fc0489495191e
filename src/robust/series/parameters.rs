//! The choice of a series' model by likelihood: its clock, its dynamics and its seasonal part.

use super::clock::Clock;
use super::decoder::Decoder;
use super::filter::{Dynamics, Role, Segment};
use super::scale::ScaleEstimator;
use super::season::{CYCLE_COUNTS, Season, Slots};
use super::selection::select_dynamics;
use super::smoother::{Errors, ForwardPass};
use super::steps;
use super::subsample::BlockSubsample;
use crate::data::rows::{self, Rows};
use crate::error::Result;
use crate::robust::Screening;
use crate::robust::pilot::PilotLoop;
use crate::{noise, parallel, stats};

/// What a seasonal part or an ordinal clock must gain in log-likelihood for each row.
const MIN_GAIN: f64 = 0.02;
/// What a seasonal part must gain in total besides, since its period is the best of many.
const SEASON_COST: f64 = 4.0;
/// Steps more than this many rows apart are no reason for rough dynamics.
const MIN_STEP_SPACING: usize = 96;

#[derive(Clone, Copy, Debug)]
pub(super) struct Parameters {
    pub clock: Clock,
    pub dynamics: Dynamics,
    /// Whether the noise has one scale throughout.
    pub is_stationary: bool,
}

/// Compares models of a series on a subsample of its rows.
pub(super) struct ModelSelector<'a> {
    subsample: BlockSubsample,
    /// Those of the subsample.
    pub rows: Rows,
    variances: Vec<f64>,
    shows_noise: Vec<f64>,
    /// Of all the rows.
    x: &'a [f64],
    clock: Clock,
    screening: &'a Screening,
}

/// A model of the subsample.
pub(super) struct Trial {
    /// The mean negative log-likelihood.
    pub cost: f64,
    clock: Clock,
    dynamics: Dynamics,
    steps: Vec<f64>,
    y: Vec<f64>,
    roles: Vec<Role>,
    floor: f64,
    typical_sd: f64,
}

impl<'a> ModelSelector<'a> {
    pub fn new(all_rows: &'a Rows, clock: Clock, screening: &'a Screening) -> Self {
        let subsample = BlockSubsample::new(all_rows.len());
        let rows = all_rows.gather(&subsample.indices);
        let (variances, shows_noise) =
            (parallel::map_values(&rows.collect_weights(), f64::recip), noise::mark_noisy_rows(&rows.y));
        Self { subsample, rows, variances, shows_noise, x: &all_rows.x, clock, screening }
    }

    /// The best dynamics and clock for `y`, which has a value for each row of the subsample.
    pub fn run_trial(&self, y: Vec<f64>, floor: f64) -> Result<Trial> {
        let pilot = PilotLoop { rows: &self.rows, screening: self.screening, floor }.screen_series(&y)?;
        let mut roles = self.subsample.assign_roles(&pilot.dropped);
        // Rows at one x have no order, and so show no steps.
        if self.rows.x.is_sorted_by(|a, b| a < b) {
            steps::mark_obvious_steps(&y, pilot.typical_sd, &mut roles);
        }
        let try_clock = |clock: Clock| {
            let measure_step =
                |&row: &u32| clock.measure(self.x[row as usize] - self.x[row.saturating_sub(1) as usize]);
            let steps: Vec<f64> = self.subsample.indices.iter().map(measure_step).collect();
            let segment = Segment { steps: &steps, y: &y, variances: &self.variances };
            let (dynamics, cost) = select_dynamics(segment, &roles, &self.shows_noise, floor);
            (cost, clock, dynamics, steps)
        };
        let first = try_clock(self.clock);
        let ordinal = (!self.clock.is_uniform && !self.clock.is_ordinal)
            .then(|| try_clock(Clock { is_ordinal: true, ..self.clock }));
        let (cost, clock, dynamics, steps) =
            ordinal.filter(|ordinal| ordinal.0 + MIN_GAIN < first.0).unwrap_or(first);
        Ok(Trial { cost, clock, dynamics, steps, y, roles, floor, typical_sd: pilot.typical_sd })
    }

    /// The likeliest seasonal part among `periods` and its trial, if that costs less than `max_cost`.
    /// `y` has a value for each row of the series, and `inliers` has the same with NaN for outliers.
    pub fn select_season(
        &self,
        [y, inliers]: [&[f64]; 2],
        periods: &[f64],
        floor: f64,
        mut max_cost: f64,
    ) -> Result<Option<(Season, Trial)>> {
        let candidates: Vec<Slots> =
            periods.iter().filter_map(|&period| Slots::new(self.x, self.clock, period)).collect();
        let sampled_y = rows::gather(y, &self.subsample.indices);
        let results = parallel::map_jobs(16 * y.len(), candidates, |slots| {
            let detrended = slots.detrend_values(y, inliers);
            let trials = parallel::map_jobs(16 * y.len(), CYCLE_COUNTS, |cycle_count| {
                let seasonal = self
                    .subsample
                    .iter_blocks()
                    .flat_map(|block| Season::evaluate_block(&slots, &detrended, cycle_count, block));
                self.run_trial(
                    sampled_y.iter().zip(seasonal).map(|(y, seasonal)| y - seasonal).collect(),
                    floor,
                )
            });
            (slots, detrended, trials)
        });
        let (mut best, min_gain) = (None, MIN_GAIN + SEASON_COST / self.rows.len() as f64);
        for (slots, detrended, trials) in results {
            let trials: Vec<Trial> = trials.into_iter().collect::<Result<_>>()?;
            let likeliest = CYCLE_COUNTS.into_iter().zip(trials).min_by(|a, b| a.1.cost.total_cmp(&b.1.cost));
            // A longer period must gain on a shorter one too.
            if let Some((cycle_count, trial)) =
                likeliest.filter(|(_, trial)| trial.cost + min_gain < max_cost)
            {
                (max_cost, best) = (trial.cost, Some((slots, detrended, cycle_count, trial)));
            }
        }
        Ok(best.map(|(slots, detrended, cycle_count, trial)| {
            (Season::new(slots, &detrended, cycle_count), trial)
        }))
    }

    /// Selects the dynamics again, without the outliers of a decoding. Those of the pilot include sharp peaks.
    pub fn refine_trial(&self, trial: Trial) -> Trial {
        let (segment, dynamics, floor) = (self.get_segment(&trial), &trial.dynamics, trial.floor);
        let scales = &self.estimate_scales(
            &trial,
            &ForwardPass::new(segment, dynamics, &trial.roles).innovations,
            false,
        );
        let decoded =
            Decoder { segment, dynamics, scales, floor, longest_burst: self.screening.longest_burst }
                .decode_roles(true);
        let mut roles = self
            .subsample
            .assign_roles(&rows::select_indices(decoded.len(), |row| decoded[row] == Role::Outlier));
        let shifts = rows::select_indices(decoded.len(), |row| decoded[row] == Role::Shift);
        steps::mark_lone_steps(&shifts, MIN_STEP_SPACING, &mut roles);
        let (dynamics, cost) = select_dynamics(segment, &roles, &self.shows_noise, floor);
        Trial { cost, dynamics, roles, ..trial }
    }

    /// Chooses between one scale of the noise and a local one. Also gives the mean negative log-likelihood of
    /// the leave-one-out residuals under normal noise.
    pub fn complete_parameters(&self, trial: &Trial) -> (Parameters, f64) {
        let Trial { clock, dynamics, ref roles, floor, .. } = *trial;
        let errors =
            ForwardPass::new(self.get_segment(trial), &dynamics, roles).compute_deletion_residuals(roles);
        let [local_cost, stationary_cost] = [false, true].map(|is_stationary| {
            let scales = self.estimate_scales(trial, &errors, is_stationary);
            let variances = parallel::map_pairs(&scales, &errors.variances, |scale, variance| {
                (scale * scale * variance).max(floor * floor)
            });
            let costs = parallel::map_pairs(&errors.values, &variances, noise::compute_row_cost);
            stats::sum_pairs(&costs, &self.shows_noise, |cost, shows| if shows > 0.0 { cost } else { 0.0 })
        });
        let is_stationary = stationary_cost <= local_cost + noise::MIN_LOCAL_SCALE_GAIN;
        let row_count = self.shows_noise.iter().sum::<f64>().max(1.0);
        (Parameters { clock, dynamics, is_stationary }, stationary_cost.min(local_cost) / row_count)
    }

    fn get_segment<'b>(&'b self, trial: &'b Trial) -> Segment<'b> {
        Segment { steps: &trial.steps, y: &trial.y, variances: &self.variances }
    }

    fn estimate_scales(&self, trial: &Trial, errors: &Errors, is_stationary: bool) -> Vec<f64> {
        let (shows_noise, phase_factors) = (&self.shows_noise, &vec![1.0; self.rows.len()]);
        ScaleEstimator { shows_noise, phase_factors, typical_sd: trial.typical_sd, is_stationary }
            .estimate_scales(errors, &trial.roles)
    }
}
