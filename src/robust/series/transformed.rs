//! A second model of a skewed series, on the power of its readings that is likeliest.

use std::sync::Arc;

use super::clock::Clock;
use super::filter::Role;
use super::model::Periods;
use super::parameters::ModelSelector;
use super::scorer::ScaleScorer;
use crate::data::rows::{self, Rows};
use crate::error::Result;
use crate::noise::transform::{Transform, TransformSearch};
use crate::noise::{self, TransformedDeviations};
use crate::progress::Monitor;
use crate::robust::Screening;
use crate::{parallel, stats};

#[derive(Clone, Debug)]
pub(super) struct TransformedScorer {
    transform: Transform,
    /// The rows that have no value on this scale, ascending.
    excluded: Vec<u32>,
    /// The transformed readings of the others.
    y: Arc<Vec<f64>>,
    scorer: ScaleScorer,
}

impl TransformedScorer {
    /// `None` if no row stands out as y, or if the readings are not skewed.
    pub fn fit(
        rows: &Rows,
        untransformed: &ScaleScorer,
        screening: &Screening,
        periods: Periods<'_>,
        floor: f64,
        monitor: &Monitor,
    ) -> Result<Option<Self>> {
        let (model, assessment) = (&untransformed.model, &untransformed.model.assessment);
        let scores =
            parallel::map_pairs(&assessment.residuals, &assessment.sds, |residual, sd| residual / sd);
        let (min_score, max_score) = stats::find_min_max(&scores);
        if scores.len() == rows.len() && max_score.max(-min_score) <= model.threshold {
            return Ok(None);
        }
        let is_symmetric = || {
            let inliers = scores.iter().zip(&assessment.roles).filter(|(_, role)| **role != Role::Outlier);
            model.parameters.is_stationary
                && noise::is_symmetric(&inliers.map(|(&score, _)| score).collect::<Vec<_>>())
        };
        // Outliers may be the long tail that a transform would explain, but not those of the wrong sign.
        let (roles, median) =
            (untransformed.collect_roles(), stats::compute_median(&mut stats::sample_sorted(&rows.y)));
        let good = rows::select_indices(rows.len(), |row| {
            roles[row] != Role::Outlier || rows.y[row] * median >= 0.0
        });
        let Some(search) = TransformSearch::new(&rows.y, &good, floor, is_symmetric) else {
            return Ok(None);
        };
        // The gaps between readings that leave a resting value say nothing about their size.
        let (members, is_ordinal) = (rows.gather(&search.members), search.rests_at_bound);
        let selector =
            ModelSelector::new(&members, Clock { is_ordinal, ..Clock::new(&members.x) }, screening);
        let selected = search.select_transform(&selector.rows.y, |transform, floor| {
            monitor.report_trial()?;
            let trial = selector.run_trial(transform.apply(&selector.rows.y), floor)?;
            Ok((selector.complete_parameters(&trial).1, ()))
        })?;
        let Some((transform, floor, ())) = selected else { return Ok(None) };

        let all_y = transform.apply(&rows.y);
        let excluded = rows::select_pairs(&all_y, &all_y, |y, _| y.is_nan());
        let rows = rows.with_y(all_y).exclude_rows(&excluded);
        let scorer = ScaleScorer::fit(&rows, is_ordinal, screening, periods, floor, monitor)?;
        Ok(Some(Self { transform, excluded, y: rows.y, scorer }))
    }

    /// Of the series' rows. `threshold` is that of the untransformed scale.
    pub fn collect_deviations(&self, threshold: f64) -> TransformedDeviations {
        let mut deviations = self.scorer.collect_deviations(&self.y);
        let none = vec![f64::NAN; self.excluded.len()];
        for values in [&mut deviations.expected, &mut deviations.sds] {
            *values = rows::interleave(values, &self.excluded, &none);
        }
        TransformedDeviations::new(self.transform, deviations, self.scorer.model.threshold / threshold)
    }

    pub fn compute_new_deviations(&self, rows: &Rows, threshold: f64) -> TransformedDeviations {
        let deviations = self.scorer.compute_new_deviations(&rows.with_y(self.transform.apply(&rows.y)));
        TransformedDeviations::new(self.transform, deviations, self.scorer.model.threshold / threshold)
    }

    /// Keeps those of the rows that are outliers on this scale too, or have no value on it.
    pub fn retain_outliers(&self, rows: &mut Vec<u32>) {
        let roles = self.scorer.collect_roles();
        rows.retain(|row| {
            self.excluded
                .binary_search(row)
                .err()
                .is_none_or(|before| roles[*row as usize - before] == Role::Outlier)
        });
    }
}
