//! The screening of several columns: each row is scored against a plane through the good rows around it,
//! until the outliers settle. `docs/screening.md` describes it.

mod continuity;
mod plane;
mod scale;
mod size;
mod transformed;

use self::plane::Plane;
use self::scale::{ScaleModel, SurfaceDeviations};
use self::transformed::TransformedModel;
use super::pilot::{Pilot, PilotLoop};
use super::{Flag, Pass, Screening, Stop};
use crate::data::rows::{self, Rows};
use crate::error::Result;
use crate::noise::Evaluation;
use crate::parallel;
use crate::progress::Monitor;

const MAX_ROUND_COUNT: usize = 6;
/// The rounds end once under this fraction of the outliers changes,
const SETTLED_OUTLIER_FRACTION: f64 = 0.03;
/// or this fraction of the rows, since each round refits all of them.
const SETTLED_ROW_FRACTION: f64 = 0.005;

#[derive(Clone, Debug)]
pub(super) struct SurfaceScorer {
    rows: Rows,
    round: Round,
    pub passes: Vec<Pass>,
    pub stop: Stop,
}

/// A model of the good rows, and the outliers that it finds.
#[derive(Clone, Debug)]
struct Round {
    untransformed: ScaleModel,
    /// Of all the rows.
    deviations: SurfaceDeviations,
    transformed: Option<TransformedModel>,
    threshold: f64,
    /// Ascending.
    outliers: Vec<u32>,
}

impl SurfaceScorer {
    /// `rows` must have more than three. `floor` is the minimum standard deviation.
    pub fn fit(rows: &Rows, screening: &Screening, floor: f64, monitor: &Monitor) -> Result<Self> {
        let mut bandwidth = None;
        let Pilot { mut dropped, passes, stop, .. } =
            PilotLoop { rows, screening, floor }.screen_surface(|kept| {
                let good = rows.gather(kept);
                let plane = Plane::select(&good, bandwidth.as_ref(), monitor)?;
                let residuals =
                    parallel::map_pairs(&good.y, &plane.leave_one_out.values, |y, value| y - value);
                bandwidth = Some(plane.bandwidth);
                Ok(residuals)
            })?;
        let run_round = |dropped: &[u32], previous| {
            let good = rows::list_complement(0..rows.len(), dropped);
            let good_rows = rows.gather(&good);
            let plane = Plane::select(&good_rows, Option::as_ref(&previous), monitor)?;
            Round::new(rows, &good, ScaleModel::new(&good_rows, plane, floor), screening, floor, monitor)
        };
        let leaves_too_few =
            |outliers: &[u32]| rows.len() - outliers.len() < super::count_min_kept_rows(rows.len());
        let mut round = run_round(&dropped, bandwidth)?;
        for _ in 1..MAX_ROUND_COUNT {
            let change_count = rows::compute_symmetric_difference(&dropped, &round.outliers).len() as f64;
            let max_settled_count = (SETTLED_OUTLIER_FRACTION * round.outliers.len() as f64)
                .max(SETTLED_ROW_FRACTION * rows.len() as f64);
            if leaves_too_few(&round.outliers) || change_count <= max_settled_count {
                break;
            }
            dropped = round.outliers;
            round = run_round(&dropped, Some(round.untransformed.plane.bandwidth))?;
        }
        // Dropping most of the rows says more about the model than about them.
        if leaves_too_few(&round.outliers) {
            round.outliers.retain(|row| dropped.binary_search(row).is_ok());
        }
        let blur = &round.untransformed.plane.bandwidth.blur;
        continuity::restore_remote_rows(rows, blur, &round.deviations, &mut round.outliers);
        Ok(Self { rows: rows.clone(), round, passes, stop })
    }

    pub fn get_threshold(&self) -> f64 {
        self.round.threshold
    }

    /// Of the rows that it was fitted to.
    pub fn evaluate_rows(&self) -> Evaluation {
        self.round.evaluate_rows(&self.rows)
    }

    pub fn evaluate_new_rows(&self, rows: &Rows) -> Evaluation {
        Evaluation {
            y: rows.y.clone(),
            untransformed: self.round.untransformed.compute_new_deviations(rows).deviations,
            transformed: self.round.transformed.as_ref().map(|model| model.compute_new_deviations(rows)),
        }
    }

    /// Each row's flag, given its score.
    pub fn assign_flags(&self, scores: &[f64]) -> Vec<Flag> {
        let get_flag = |&score: &f64| Flag::from_score(score, self.round.threshold);
        let mut flags: Vec<Flag> = scores.iter().map(get_flag).collect();
        self.round.outliers.iter().for_each(|&row| flags[row as usize] = Flag::Spike);
        flags
    }
}

impl Round {
    fn new(
        rows: &Rows,
        good: &[u32],
        untransformed: ScaleModel,
        screening: &Screening,
        floor: f64,
        monitor: &Monitor,
    ) -> Result<Self> {
        let deviations = untransformed.collect_deviations(rows, good);
        let threshold = screening.threshold.unwrap_or_else(|| untransformed.compute_threshold(rows.len()));
        let mut round =
            Self { untransformed, deviations, transformed: None, threshold, outliers: Vec::new() };
        let list_suspects = |round: &Self| {
            let scores = round.evaluate_rows(rows).compute_scores();
            rows::select_pairs(&scores, &scores, |score, _| score.abs() > threshold)
        };
        // A transform matters only to rows that stand out as y.
        if !list_suspects(&round).is_empty() {
            round.transformed = TransformedModel::fit(rows, good, &round.untransformed, floor, monitor)?;
            let blur = &round.untransformed.plane.bandwidth.blur;
            round.outliers = continuity::select_outliers(
                rows,
                blur,
                &list_suspects(&round),
                &round.deviations.deviations.expected,
            );
        }
        Ok(round)
    }

    fn evaluate_rows(&self, rows: &Rows) -> Evaluation {
        Evaluation {
            y: rows.y.clone(),
            untransformed: self.deviations.deviations.clone(),
            transformed: self.transformed.as_ref().map(|model| model.deviations.clone()),
        }
    }
}
