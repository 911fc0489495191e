//! A series on one scale: its extreme rows set aside, and a model of the others.

use super::extremes::Extremes;
use super::filter::Role;
use super::model::{Periods, SeriesModel};
use crate::data::rows::{self, Rows};
use crate::error::Result;
use crate::noise::{Deviations, MIN_ROW_COUNT};
use crate::progress::Monitor;
use crate::robust::Screening;

#[derive(Clone, Debug)]
pub(super) struct ScaleScorer {
    pub model: SeriesModel,
    extremes: Extremes,
    /// Of the extreme rows.
    extreme_deviations: Deviations,
}

impl ScaleScorer {
    pub fn fit(
        rows: &Rows,
        is_ordinal: bool,
        screening: &Screening,
        periods: Periods<'_>,
        floor: f64,
        monitor: &Monitor,
    ) -> Result<Self> {
        let mut extremes = Extremes::find(rows, periods.list_all(), screening);
        if screening.is_window || rows.len() - extremes.rows.len() < MIN_ROW_COUNT {
            extremes.rows.clear();
        }
        let model = SeriesModel::fit(
            &rows.exclude_rows(&extremes.rows),
            is_ordinal,
            screening,
            periods,
            floor,
            monitor,
        )?;
        let mut scorer = Self { model, extremes, extreme_deviations: Deviations::default() };
        scorer.extreme_deviations = scorer.compute_new_deviations(&rows.gather(&scorer.extremes.rows));
        Ok(scorer)
    }

    /// The deviations of other rows.
    pub fn compute_new_deviations(&self, rows: &Rows) -> Deviations {
        let forecasts = self.model.forecast_rows(rows);
        let (expected, sds) = (forecasts.iter().zip(rows.y.iter()))
            .map(|(forecast, &y)| {
                (
                    forecast.expected,
                    forecast.sd.min(forecast.noise_sd.hypot(self.extremes.get_max_forecast_sd(y))),
                )
            })
            .unzip();
        Deviations { expected, sds }
    }

    /// The deviations of the rows that it was fitted to, whose readings are `y`.
    pub fn collect_deviations(&self, y: &[f64]) -> Deviations {
        let (assessment, extremes) = (&self.model.assessment, &self.extremes.rows);
        let mut expected = rows::interleave(&assessment.residuals, extremes, &vec![0.0; extremes.len()]);
        expected.iter_mut().zip(y).for_each(|(value, y)| *value = y - *value);
        extremes
            .iter()
            .zip(&self.extreme_deviations.expected)
            .for_each(|(&row, &value)| expected[row as usize] = value);
        Deviations {
            expected,
            sds: rows::interleave(&assessment.sds, extremes, &self.extreme_deviations.sds),
        }
    }

    /// The role of each of those rows. An extreme one is an outlier, whatever its score.
    pub fn collect_roles(&self) -> Vec<Role> {
        let extremes = &self.extremes.rows;
        rows::interleave(&self.model.assessment.roles, extremes, &vec![Role::Outlier; extremes.len()])
    }
}
