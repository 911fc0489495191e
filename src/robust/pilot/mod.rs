//! The 2σ² loop as the default screening runs it: on a running median, to leave rows that are surely good.

mod running_median;

use super::screening::{Direction, Pass, Screening, Stop};
use super::two_sigma;
use crate::data::mask::RowMask;
use crate::data::rows::{self, Rows};
use crate::error::Result;
use crate::noise::transform::MIN_RESTING_FRACTION;
use crate::stats;

/// The loop errs towards dropping, which later stages undo: it goes down to this many standard deviations.
const MIN_SCORE: f64 = 3.5;
/// The loop refits once this fraction of the rows has been dropped singly since it last did. Fewer do not move a median.
const REFIT_FRACTION: f64 = 0.08;

pub(super) struct Pilot {
    /// Ascending.
    pub dropped: Vec<u32>,
    /// Each σ is in the units of the rows.
    pub passes: Vec<Pass>,
    pub stop: Stop,
    /// Each row's residual in local standard deviations.
    pub scores: Vec<f64>,
    /// The median of those standard deviations.
    pub typical_sd: f64,
}

pub(super) struct PilotLoop<'a> {
    pub rows: &'a Rows,
    pub screening: &'a Screening,
    /// The minimum standard deviation of the noise.
    pub floor: f64,
}

impl PilotLoop<'_> {
    /// Screens `values`, which are a series' readings less any seasonal part.
    pub fn screen_series(&self, values: &[f64]) -> Result<Pilot> {
        self.run(values, true, |kept| Ok(rows::gather(values, kept)))
    }

    /// Screens a surface. `fit_residuals` gives the residuals of the kept rows from a fit to them.
    pub fn screen_surface(&self, fit_residuals: impl FnMut(&[u32]) -> Result<Vec<f64>>) -> Result<Pilot> {
        self.run(&self.rows.y, false, fit_residuals)
    }

    fn run(
        &self,
        values: &[f64],
        is_ordered: bool,
        mut get_values: impl FnMut(&[u32]) -> Result<Vec<f64>>,
    ) -> Result<Pilot> {
        let Self { rows, screening, floor } = *self;
        let rule = Screening {
            direction: Direction::Both,
            noise_floor: MIN_SCORE / screening.factor.sqrt(),
            ..*screening
        };
        let (len, longest_burst) = (rows.len(), if is_ordered { screening.longest_burst } else { 0 });
        let (mut mask, min_count) = (RowMask::new(vec![1.0; len]), super::count_min_kept_rows(len));
        let (mut scores, typical_sd) =
            running_median::compute_scores(rows, values, floor, longest_burst, MIN_SCORE);
        if !is_ordered {
            // On a surface, the median only removes the rows that would distort the first fit.
            two_sigma::run(&rule, &mut mask, min_count, &mut scores, |_, _| Ok(()))?;
        }
        let mut count_at_last_fit = is_ordered.then_some(0);
        let refit = |mask: &RowMask, scores: &mut [f64]| {
            let count = count_single_drops(mask);
            if count_at_last_fit.is_none_or(|last| count as f64 > last as f64 + REFIT_FRACTION * len as f64) {
                let kept = mask.list_kept();
                let (new_scores, _) = running_median::compute_scores(
                    &rows.gather(&kept),
                    &get_values(&kept)?,
                    floor,
                    longest_burst,
                    MIN_SCORE,
                );
                kept.iter().zip(new_scores).for_each(|(&row, score)| scores[row as usize] = score);
                count_at_last_fit = Some(count);
            }
            Ok(())
        };
        let (mut passes, stop) = two_sigma::run(&rule, &mut mask, min_count, &mut scores, refit)?;
        passes.iter_mut().for_each(|pass| pass.sigma *= typical_sd);

        let mut dropped = mask.list_dropped();
        // A resting state of 0 is too frequent to be a fault.
        if stats::sum_pairs_parallel(&rows.y, &rows.y, |y, _| f64::from(y == 0.0))
            > MIN_RESTING_FRACTION * len as f64
        {
            dropped.retain(|&row| rows.y[row as usize] != 0.0);
        }
        Ok(Pilot { dropped, passes, stop, scores, typical_sd })
    }
}

/// The dropped rows between two kept ones. Longer runs are mostly peaks, which a refit would erode.
fn count_single_drops(mask: &RowMask) -> usize {
    let dropped = mask.list_dropped();
    let runs = dropped.chunk_by(|a, b| a + 1 == *b);
    runs.filter(|run| matches!(**run, [row] if row > 0 && row as usize + 1 < mask.get_weights().len()))
        .count()
}
