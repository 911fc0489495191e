//! The state-space model of one series on one scale, fitted in overlapping chunks.

use std::ops::Range;

use super::clock::Clock;
use super::filter::{Role, Segment};
use super::parameters::{ModelSelector, Parameters};
use super::rounds::{Assessment, Rounds};
use super::scale::{LOCAL_DEGREES_OF_FREEDOM, ScaleEstimator};
use super::season::Season;
use crate::data::rows::Rows;
use crate::error::Result;
use crate::progress::Monitor;
use crate::robust::pilot::{Pilot, PilotLoop};
use crate::robust::{Pass, Screening, Stop};
use crate::{noise, parallel, stats};

/// The minimum number of rows in a chunk, which stay in the cache.
const MIN_CHUNK_SIZE: usize = 2048;
/// The rows beyond the longest burst that a chunk sees on each side. The smoothest filter forgets within these.
const MARGIN: usize = 112;
/// A seasonal part is known only to this fraction of its mean move from row to row.
const SEASONAL_ERROR: f64 = 0.45;

/// Which seasonal parts a model has.
#[derive(Clone, Copy)]
pub(super) enum Periods<'a> {
    /// The likeliest of these, or none.
    Candidates(&'a [f64]),
    /// Each that the record is long enough for.
    Required(&'a [f64]),
}

impl<'a> Periods<'a> {
    pub fn list_all(self) -> &'a [f64] {
        let (Self::Candidates(periods) | Self::Required(periods)) = self;
        periods
    }
}

#[derive(Clone, Debug)]
pub(super) struct SeriesModel {
    /// With the seasonal parts subtracted from y.
    pub adjusted: Rows,
    pub parameters: Parameters,
    pub seasons: Vec<Season>,
    pub chunks: Chunks,
    /// Each chunk's minimum standard deviation.
    pub floors: Vec<f64>,
    pub threshold: f64,
    pub assessment: Assessment,
    /// Of the pilot's loop.
    pub passes: Vec<Pass>,
    pub stop: Stop,
}

/// A division of the rows that depends only on their number, so that no result depends on the thread count.
#[derive(Clone, Copy, Debug)]
pub(super) struct Chunks {
    pub size: usize,
    margin: usize,
    row_count: usize,
}

impl Chunks {
    fn new(row_count: usize, longest_burst: usize) -> Self {
        let margin = MARGIN + longest_burst;
        Self { size: MIN_CHUNK_SIZE.max(8 * margin), margin, row_count }
    }

    /// The rows that a chunk sees.
    pub fn get_window(self, chunk: usize) -> Range<usize> {
        (chunk * self.size).saturating_sub(self.margin)
            ..self.row_count.min((chunk + 1) * self.size + self.margin)
    }
}

impl SeriesModel {
    /// `rows` must have at least three, ascending in x. `is_ordinal` rules out a clock that measures x.
    pub fn fit(
        rows: &Rows,
        is_ordinal: bool,
        screening: &Screening,
        periods: Periods<'_>,
        floor: f64,
        monitor: &Monitor,
    ) -> Result<Self> {
        monitor.report_trial()?;
        let selector = ModelSelector::new(rows, Clock { is_ordinal, ..Clock::new(&rows.x) }, screening);
        let pilot_loop = PilotLoop { rows, screening, floor };
        let (mut adjusted, mut seasons) = (rows.clone(), Vec::new());
        let (mut trial, mut pilot) =
            (selector.run_trial(selector.rows.y.to_vec(), floor)?, pilot_loop.screen_series(&rows.y)?);
        let (choices, max_cost): (Vec<&[f64]>, f64) = match periods {
            Periods::Candidates([]) => (Vec::new(), 0.0),
            Periods::Candidates(periods) => (vec![periods], trial.cost),
            Periods::Required(periods) => (periods.chunks(1).collect(), f64::INFINITY),
        };
        for periods in choices {
            monitor.report_trial()?;
            let inliers = mask_values(&adjusted.y, &pilot.dropped);
            if let Some((season, best)) =
                selector.select_season([&adjusted.y, &inliers], periods, floor, max_cost)?
            {
                (adjusted, trial) = (rows.with_y(season.subtract_from(&adjusted.y)), best);
                pilot = pilot_loop.screen_series(&adjusted.y)?;
                seasons.push(season);
            }
        }
        let (parameters, _) = selector.complete_parameters(&selector.refine_trial(trial));
        let max_degrees_of_freedom =
            if parameters.is_stationary { f64::INFINITY } else { LOCAL_DEGREES_OF_FREEDOM };
        let degrees_of_freedom =
            (noise::DEGREES_OF_FREEDOM_PER_ROW * (rows.len() - 1) as f64).min(max_degrees_of_freedom);
        let default_threshold = noise::compute_threshold(rows.len(), degrees_of_freedom);
        let threshold = screening.threshold.unwrap_or(default_threshold);

        let mut roles = vec![Role::Inlier; rows.len()];
        pilot.dropped.iter().for_each(|&row| roles[row as usize] = Role::Outlier);
        let chunks = Chunks::new(rows.len(), screening.longest_burst);
        let screen = ChunkScreen {
            readings: &rows.y,
            adjusted: &adjusted,
            parameters,
            roles,
            phase_factors: seasons.first().map(|season| season.estimate_phase_factors(&pilot.scores)),
            typical_sd: pilot.typical_sd,
            floor,
            threshold,
            scale_factor: (threshold / default_threshold).min(1.0),
            longest_burst: screening.longest_burst,
        };
        let (assessment, floors) = screen.assess_chunks(chunks, monitor)?;
        let Pilot { passes, stop, .. } = pilot;
        Ok(Self { adjusted, parameters, seasons, chunks, floors, threshold, assessment, passes, stop })
    }
}

/// What the rounds of every chunk need.
struct ChunkScreen<'a> {
    readings: &'a [f64],
    adjusted: &'a Rows,
    parameters: Parameters,
    /// From the pilot.
    roles: Vec<Role>,
    /// `None` without a seasonal part.
    phase_factors: Option<Vec<f64>>,
    typical_sd: f64,
    floor: f64,
    threshold: f64,
    scale_factor: f64,
    longest_burst: usize,
}

impl ChunkScreen<'_> {
    /// Also gives each chunk's minimum standard deviation.
    fn assess_chunks(&self, chunks: Chunks, monitor: &Monitor) -> Result<(Assessment, Vec<f64>)> {
        let (len, size) = (self.readings.len(), chunks.size);
        let mut whole = Assessment {
            roles: vec![Role::Inlier; len],
            residuals: vec![0.0; len],
            sds: vec![0.0; len],
            scales: vec![0.0; len],
        };
        let mut floors = vec![0.0; len.div_ceil(size)];
        let targets = (whole.roles.chunks_mut(size).zip(whole.residuals.chunks_mut(size)))
            .zip(whole.sds.chunks_mut(size).zip(whole.scales.chunks_mut(size)))
            .zip(floors.iter_mut().enumerate());
        monitor.for_each(
            [size, len],
            64,
            targets,
            |(((roles, residuals), (sds, scales)), (chunk, floor))| {
                let window = chunks.get_window(chunk);
                let offset = chunk * size - window.start;
                *floor = self.compute_floor(window.clone());
                let (part, inner) = (self.assess_window(window, *floor), offset..offset + roles.len());
                roles.copy_from_slice(&part.roles[inner.clone()]);
                residuals.copy_from_slice(&part.residuals[inner.clone()]);
                sds.copy_from_slice(&part.sds[inner.clone()]);
                scales.copy_from_slice(&part.scales[inner]);
            },
        )?;
        Ok((whole, floors))
    }

    fn compute_floor(&self, window: Range<usize>) -> f64 {
        if self.phase_factors.is_none() {
            return self.floor;
        }
        let seasonal =
            parallel::map_pairs(&self.readings[window.clone()], &self.adjusted.y[window], |y, adjusted| {
                y - adjusted
            });
        let total_move =
            stats::sum_pairs(&seasonal[1..], &seasonal[..seasonal.len() - 1], |after, before| {
                (after - before).abs()
            });
        self.floor.max(SEASONAL_ERROR * total_move / seasonal.len() as f64)
    }

    fn assess_window(&self, window: Range<usize>, floor: f64) -> Assessment {
        let Self { adjusted, parameters, typical_sd, threshold, scale_factor, longest_burst, .. } = *self;
        let ones = vec![1.0; window.len()];
        let variances = adjusted
            .weights
            .as_ref()
            .map(|weights| parallel::map_values(&weights[window.clone()], f64::recip));
        let rounds = Rounds {
            segment: Segment {
                steps: &parameters.clock.compute_steps(&adjusted.x[window.clone()]),
                y: &adjusted.y[window.clone()],
                variances: variances.as_ref().unwrap_or(&ones),
            },
            dynamics: &parameters.dynamics,
            scale_estimator: ScaleEstimator {
                shows_noise: &noise::mark_noisy_rows(&self.readings[window.clone()]),
                phase_factors: self.phase_factors.as_ref().map_or(&ones, |factors| &factors[window.clone()]),
                typical_sd,
                is_stationary: parameters.is_stationary,
            },
            floor,
            threshold,
            scale_factor,
            longest_burst,
            touches_ends: [window.start == 0, window.end == adjusted.len()],
        };
        rounds.run(self.roles[window].to_vec())
    }
}

/// `values` with NaN at the listed rows.
fn mask_values(values: &[f64], rows: &[u32]) -> Vec<f64> {
    let mut masked = values.to_vec();
    rows.iter().for_each(|&row| masked[row as usize] = f64::NAN);
    masked
}
