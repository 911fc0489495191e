//! The screening of one column, by a state-space model. `docs/screening.md` describes it.

mod clock;
mod decoder;
mod extremes;
mod filter;
mod forecast;
mod marks;
mod model;
mod parameters;
mod peaks;
mod period;
mod rounds;
mod scale;
mod scorer;
mod season;
mod selection;
mod smoother;
mod steps;
mod subsample;
mod transformed;

use self::clock::Clock;
use self::filter::Role;
use self::model::Periods;
use self::scorer::ScaleScorer;
use self::transformed::TransformedScorer;
use super::{Flag, Pass, Screening, Seasonality, Stop};
use crate::data::rows::{self, Rows};
use crate::error::Result;
use crate::noise::Evaluation;
use crate::progress::Monitor;
use crate::stats;

/// The diffuse start of a filter leaves an error of under this fraction of a typical move.
const START_ERROR: f64 = 1e-4;

/// A series' model as y and, if it is skewed, on a transformed scale.
#[derive(Clone, Debug)]
pub(super) struct SeriesScorer {
    rows: Rows,
    untransformed: ScaleScorer,
    transformed: Option<TransformedScorer>,
}

impl SeriesScorer {
    /// `rows` must have more than three, ascending in x. `floor` is the minimum standard deviation.
    pub fn fit(
        rows: &Rows,
        screening: &Screening,
        seasonality: &Seasonality,
        floor: f64,
        monitor: &Monitor,
    ) -> Result<Self> {
        let mut moves: Vec<f64> = stats::sample_indices(rows.len() - 1, 64)
            .map(|row| (rows.y[row + 1] - rows.y[row]).abs())
            .collect();
        let model_floor = floor.max(START_ERROR * stats::compute_median(&mut moves));
        let clock = Clock::new(&rows.x);
        let candidates = match seasonality {
            Seasonality::Auto if clock.is_regular => period::find_candidate_periods(&rows.x, &rows.y, clock),
            _ => Vec::new(),
        };
        let periods = match seasonality {
            Seasonality::Periods(periods) => Periods::Required(periods),
            _ => Periods::Candidates(&candidates),
        };
        let untransformed = ScaleScorer::fit(rows, false, screening, periods, model_floor, monitor)?;
        let transformed = TransformedScorer::fit(rows, &untransformed, screening, periods, floor, monitor)?;
        Ok(Self { rows: rows.clone(), untransformed, transformed })
    }

    pub fn get_threshold(&self) -> f64 {
        self.untransformed.model.threshold
    }

    pub fn get_passes(&self) -> (Vec<Pass>, Stop) {
        (self.untransformed.model.passes.clone(), self.untransformed.model.stop)
    }

    pub fn is_transformed(&self) -> bool {
        self.transformed.is_some()
    }

    pub fn list_periods(&self) -> Vec<f64> {
        self.untransformed.model.seasons.iter().map(|season| season.slots.period).collect()
    }

    /// Of the rows that it was fitted to.
    pub fn evaluate_rows(&self) -> Evaluation {
        Evaluation {
            y: self.rows.y.clone(),
            untransformed: self.untransformed.collect_deviations(&self.rows.y),
            transformed: self
                .transformed
                .as_ref()
                .map(|scorer| scorer.collect_deviations(self.get_threshold())),
        }
    }

    pub fn evaluate_new_rows(&self, rows: &Rows) -> Evaluation {
        Evaluation {
            y: rows.y.clone(),
            untransformed: self.untransformed.compute_new_deviations(rows),
            transformed: self
                .transformed
                .as_ref()
                .map(|scorer| scorer.compute_new_deviations(rows, self.get_threshold())),
        }
    }

    /// Each row's flag, given its score.
    pub fn assign_flags(&self, scores: &[f64], longest_burst: usize) -> Vec<Flag> {
        let (y, threshold) = (&self.rows.y[..], self.get_threshold());
        let roles = self.untransformed.collect_roles();
        let mut suspects = rows::select_pairs(scores, scores, |score, _| score.abs() > threshold);
        let mut flags = vec![Flag::Good; y.len()];
        suspects.iter().for_each(|&row| flags[row as usize] = Flag::Suspect);

        let steps = self.list_steps(&roles);
        for (spans, flag) in [
            (marks::find_level_shifts(y, &steps, longest_burst), Flag::LevelShift),
            (marks::find_flat_lines(y), Flag::FlatLine),
        ] {
            spans.into_iter().for_each(|span| flags[span].fill(flag));
        }

        // A shifted stretch may have its own noise, which the rows around it understate.
        let is_doubtful = |row: usize| flags[row] == Flag::LevelShift && scores[row].abs() < 2.0 * threshold;
        suspects.retain(|&row| roles[row as usize] == Role::Outlier && !is_doubtful(row as usize));
        if let Some(transformed) = &self.transformed {
            transformed.retain_outliers(&mut suspects);
        }
        for run in suspects.chunk_by(|a, b| a + 1 == *b) {
            flags[run[0] as usize..][..run.len()].fill(if run.len() == 1 {
                Flag::Spike
            } else {
                Flag::Burst
            });
        }
        flags
    }

    /// The row and the size of each level shift.
    fn list_steps(&self, roles: &[Role]) -> Vec<(usize, f64)> {
        let measure_step = |row: usize| {
            let previous = roles[..row].iter().rposition(|&role| role != Role::Outlier)?;
            Some((row, self.rows.y[row] - self.rows.y[previous]))
        };
        (0..roles.len()).filter(|&row| roles[row] == Role::Shift).filter_map(measure_step).collect()
    }
}
