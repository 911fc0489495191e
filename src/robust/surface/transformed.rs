//! A second model of a skewed surface, on the power of its readings that is likeliest.

use super::scale::ScaleModel;
use crate::data::rows::{self, Rows};
use crate::error::Result;
use crate::noise::TransformedDeviations;
use crate::noise::resolution::MIN_REPEAT_COUNT;
use crate::noise::transform::{Transform, TransformSearch};
use crate::progress::Monitor;
use crate::stats;

/// On a large surface that cannot be binned, the transforms are compared on this many rows.
const TRIAL_ROW_COUNT: usize = 2048;

#[derive(Clone, Debug)]
pub(super) struct TransformedModel {
    transform: Transform,
    model: ScaleModel,
    /// Its threshold over that of the untransformed scale.
    threshold_ratio: f64,
    /// Of all the rows.
    pub deviations: TransformedDeviations,
}

impl TransformedModel {
    /// `None` if the `good` rows are not skewed. It keeps the blur of `untransformed`, which is costly to choose.
    pub fn fit(
        rows: &Rows,
        good: &[u32],
        untransformed: &ScaleModel,
        floor: f64,
        monitor: &Monitor,
    ) -> Result<Option<Self>> {
        let is_symmetric = || untransformed.is_symmetric(&rows::gather(&rows.y, good));
        let Some(search) = TransformSearch::new(&rows.y, good, floor, is_symmetric) else { return Ok(None) };
        let fit_model = |rows: &Rows, transform: Transform, floor: f64| {
            monitor.report_trial()?;
            let rows = rows.with_y(transform.apply(&rows.y));
            Ok(ScaleModel::new(&rows, untransformed.plane.refit(&rows, monitor)?, floor))
        };
        let members = rows.gather(&search.members);
        let is_slow = untransformed.plane.bandwidth.bin_size == 1 && members.len() > 2 * TRIAL_ROW_COUNT;
        let subsample = is_slow.then(|| rows.gather(&sample_members(rows.len(), &search.members)));
        let subsample = subsample.filter(|subsample| subsample.len() >= MIN_REPEAT_COUNT);
        let trial_rows = subsample.as_ref().unwrap_or(&members);
        let selected = search.select_transform(&members.y, |transform, floor| {
            fit_model(trial_rows, transform, floor).map(|model| (model.cost, model))
        })?;
        let Some((transform, floor, trial)) = selected else { return Ok(None) };

        let model = if subsample.is_some() { fit_model(&members, transform, floor)? } else { trial };
        let threshold_ratio =
            model.compute_threshold(rows.len()) / untransformed.compute_threshold(rows.len());
        let deviations = model.collect_deviations(rows, &search.members).deviations;
        Ok(Some(Self {
            transform,
            model,
            threshold_ratio,
            deviations: TransformedDeviations::new(transform, deviations, threshold_ratio),
        }))
    }

    pub fn compute_new_deviations(&self, rows: &Rows) -> TransformedDeviations {
        TransformedDeviations::new(
            self.transform,
            self.model.compute_new_deviations(rows).deviations,
            self.threshold_ratio,
        )
    }
}

/// The same rows in every round, as far as they are members, or the outliers would never settle.
fn sample_members(row_count: usize, members: &[u32]) -> Vec<u32> {
    let sampled = stats::sample_indices(row_count, TRIAL_ROW_COUNT * row_count / members.len());
    sampled.map(|row| row as u32).filter(|row| members.binary_search(row).is_ok()).collect()
}
