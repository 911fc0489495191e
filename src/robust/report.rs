//! What a model says about each row: its flag, its score, the reason for them, and its cleaned value.

use ndarray::Array1;

use super::gaps::GapLimit;
use super::result::ScreeningResult;
use super::{Explanation, Findings, Flag, RobustNw, Screening, paper};
use crate::data::columns::Columns;
use crate::data::input::{self, Points, Values};
use crate::data::rows::{self, Rows};
use crate::data::sample::{self, Sample};
use crate::error::{Argument, Result};
use crate::parallel::try_get_or_compute;
use crate::progress::Monitor;
use crate::stats;

impl RobustNw {
    /// A [`Flag`] for each input row.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let x: Vec<f64> = (0..100).map(f64::from).collect();
    /// let mut y: Vec<f64> = x.iter().map(|x| x / 10.0 + 0.1 * (x * x).sin()).collect();
    /// (y[40], y[60]) = (9.0, f64::NAN);
    /// let model = RobustNw::try_fit(&x, &y)?;
    /// assert_eq!([39, 40, 60].map(|row| model.get_flags()[row]), [Flag::Good, Flag::Spike, Flag::Missing]);
    ///
    /// let (cleaned, explanation) = (model.get_cleaned_values(), model.explain_rows());
    /// assert!(cleaned[39] == y[39] && (cleaned[40] - 4.0).abs() < 0.1 && (cleaned[60] - 6.0).abs() < 0.1);
    /// assert!(y[40] > explanation.max_accepted[40]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn get_flags(&self) -> &[Flag] {
        &Monitor::run_unmonitored(|monitor| self.get_findings(monitor)).flags
    }

    /// The same as [`get_flags`](Self::get_flags), under the [progress](crate::Builder::progress) callback.
    ///
    /// # Errors
    /// If the callback cancels.
    pub fn try_get_flags(&self) -> Result<&[Flag]> {
        Ok(&self.get_findings(&self.create_monitor())?.flags)
    }

    /// The periods of the seasonal parts that the screening used, in the units of x. Empty if there are none.
    pub fn get_seasonal_periods(&self) -> &[f64] {
        &Monitor::run_unmonitored(|monitor| self.get_findings(monitor)).periods
    }

    /// The [score](Self::scores) beyond which a row is a suspect. No row under it is dropped, short of a
    /// sentinel or a reading outside the valid range. Under [`Screening::PAPER`] it is √2.
    pub fn threshold(&self) -> f64 {
        Monitor::run_unmonitored(|monitor| self.get_findings(monitor)).threshold
    }

    /// The same as [`threshold`](Self::threshold), under the [progress](crate::Builder::progress) callback.
    ///
    /// # Errors
    /// If the callback cancels.
    pub fn try_threshold(&self) -> Result<f64> {
        Ok(self.get_findings(&self.create_monitor())?.threshold)
    }

    /// Each input row's outlier score: its signed residual in local standard deviations of the
    /// noise. NaN for a missing row; a masked row is scored as a new one.
    ///
    /// The residual is from a forecast by the other good rows, so slopes, seasons and ends do not count
    /// against a row. Skewed readings get the smaller of their scores as y and on the power of y that makes them
    /// symmetric. A row on a sharp peak may score past the threshold and yet be kept, as a [`Flag::Suspect`].
    /// Under [`Screening::PAPER`], a score is the paper's r/σ.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let x: Vec<f64> = (0..100).map(f64::from).collect();
    /// let mut y: Vec<f64> = x.iter().map(|x| x / 10.0 + 0.1 * (x * x).sin()).collect();
    /// y[40] -= 2.0;
    /// let model = RobustNw::try_fit(&x, &y)?;
    /// assert!(model.scores()[40] < -10.0);
    ///
    /// let new = model.score_rows(&[50.5, 60.5], &[5.0, 9.0])?;
    /// assert!(new[0].abs() < 2.0 && new[1] > 10.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn scores(&self) -> Array1<f64> {
        Monitor::run_unmonitored(|monitor| self.compute_scores(monitor))
    }

    /// The same as [`scores`](Self::scores), under the [progress](crate::Builder::progress) callback.
    ///
    /// # Errors
    /// If the callback cancels.
    pub fn try_scores(&self) -> Result<Array1<f64>> {
        self.compute_scores(&self.create_monitor())
    }

    /// The same [score](Self::scores) for new rows of typical weight. NaN where x or y is NaN.
    ///
    /// # Errors
    /// If a value is infinite or the shapes disagree, or if the progress callback cancels.
    pub fn score_rows(&self, x: &(impl Points + ?Sized), y: &(impl Values + ?Sized)) -> Result<Array1<f64>> {
        let y = input::read_table(y, Argument::Y)?;
        y.has_missing(Argument::Y)?;
        let x = self.read_queries(x)?;
        sample::check_len(Argument::Y, x.get_coords().len, y.values.len())?;
        let scores = x.evaluate_present(1, |points, present| {
            let y = present.map_or_else(|| y.values.to_vec(), |present| rows::gather(&y.values, present));
            self.score_new_rows(
                &self.sample.rows.with_values(points.values.to_vec(), y, None),
                &self.create_monitor(),
            )
        });
        Ok(scores?.into())
    }

    /// For each input row, the value that was expected and the interval of readings that score within the
    /// [threshold](Self::threshold). NaN where x is missing. See [`get_flags`](Self::get_flags) for an example.
    pub fn explain_rows(&self) -> Explanation {
        Monitor::run_unmonitored(|monitor| self.compute_explanation(monitor))
    }

    /// The same as [`explain_rows`](Self::explain_rows), under the [progress](crate::Builder::progress) callback.
    ///
    /// # Errors
    /// If the callback cancels.
    pub fn try_explain_rows(&self) -> Result<Explanation> {
        self.compute_explanation(&self.create_monitor())
    }

    /// For each input row, its reading if it was kept, and otherwise the best estimate of it.
    ///
    /// In a series that is the state-space model's forecast, seasons included, and NaN throughout a gap longer
    /// than [`max_gap`](crate::Builder::set_max_gap). In several columns it is the curve, and NaN where no kept
    /// row [supports](crate::NadarayaWatson::support) it. A row without x gets NaN.
    pub fn get_cleaned_values(&self) -> Array1<f64> {
        Monitor::run_unmonitored(|monitor| self.compute_cleaned_values(monitor))
    }

    /// The same as [`get_cleaned_values`](Self::get_cleaned_values), under the
    /// [progress](crate::Builder::progress) callback.
    ///
    /// # Errors
    /// If the callback cancels.
    pub fn try_get_cleaned_values(&self) -> Result<Array1<f64>> {
        self.compute_cleaned_values(&self.create_monitor())
    }

    /// A model that was loaded, or not screened by the default, runs that screening on first use.
    fn get_result(&self, monitor: &Monitor) -> Result<&ScreeningResult> {
        try_get_or_compute(&self.result, || {
            let (screening, Screening { factor, passes, .. }) =
                (self.diagnostics.screening, Screening::default());
            let screening =
                if screening.review { screening } else { Screening { factor, passes, ..screening } };
            ScreeningResult::new(&self.sample.rows, &screening, &self.diagnostics.seasonality, monitor)
        })
    }

    pub(crate) fn get_findings(&self, monitor: &Monitor) -> Result<&Findings> {
        try_get_or_compute(&self.findings, || {
            let (mut flags, periods, threshold) = if self.get_paper_sigma().is_some() {
                let threshold = self.diagnostics.screening.factor.sqrt();
                let get_flag = |&score: &f64| Flag::from_score(score, threshold);
                (self.compute_sample_scores(monitor)?.iter().map(get_flag).collect(), Vec::new(), threshold)
            } else {
                let result = self.get_result(monitor)?;
                (result.flags.clone(), result.list_periods(), result.threshold)
            };
            self.reconcile_flags(&mut flags);
            let mut input_flags = vec![Flag::Masked; self.sample.len];
            self.sample
                .source_indices
                .iter()
                .zip(flags)
                .for_each(|(&row, flag)| input_flags[row as usize] = flag);
            self.missing().iter().for_each(|&row| input_flags[row] = Flag::Missing);
            // An outlier that is missing or masked as well lies outside the valid range.
            for &row in &self.outliers {
                if !input_flags[row].is_dropped() {
                    input_flags[row] = Flag::OutOfRange;
                }
            }
            Ok(Findings { flags: input_flags, periods, threshold })
        })
    }

    /// Makes the sample's flags agree with the rows that the curve drops, which another screening may have chosen.
    fn reconcile_flags(&self, flags: &mut [Flag]) {
        let get_dropped_flag = |&row: &u32| match flags[row as usize] {
            flag if flag.is_dropped() => flag,
            _ if self.diagnostics.screening.is_in_range(self.sample.rows.y[row as usize]) => Flag::Spike,
            _ => Flag::OutOfRange,
        };
        let dropped_flags: Vec<Flag> = self.dropped.iter().map(get_dropped_flag).collect();
        flags.iter_mut().for_each(|flag| *flag = if flag.is_dropped() { Flag::Suspect } else { *flag });
        self.dropped.iter().zip(dropped_flags).for_each(|(&row, flag)| flags[row as usize] = flag);
    }

    /// The σ of the last pass, if the paper's rule made any.
    fn get_paper_sigma(&self) -> Option<f64> {
        let screening = &self.diagnostics.screening;
        self.passes().last().filter(|_| !screening.review).map(|pass| paper::get_sigma(pass, screening))
    }

    fn score_new_rows(&self, rows: &Rows, monitor: &Monitor) -> Result<Vec<f64>> {
        let Some(sigma) = self.get_paper_sigma() else {
            return self.get_result(monitor)?.score_new_rows(rows, monitor);
        };
        let fitted = self.compute_values(rows.get_coords(), monitor)?;
        Ok(rows.y.iter().zip(fitted).map(|(&y, fitted)| paper::compute_residual(y, fitted) / sigma).collect())
    }

    fn compute_sample_scores(&self, monitor: &Monitor) -> Result<Vec<f64>> {
        match (self.get_paper_sigma(), &self.diagnostics.paper_scores[..]) {
            (None, _) => self.get_result(monitor)?.compute_scores(monitor),
            // Older saved models do not have the residuals of each pass.
            (Some(_), []) => self.score_new_rows(&self.sample.rows, monitor),
            (Some(_), scores) => Ok(scores.to_vec()),
        }
    }

    fn compute_scores(&self, monitor: &Monitor) -> Result<Array1<f64>> {
        let excluded_rows = &self.sample.excluded_rows;
        // Only masked rows have a reading, and forecasts of the others are costly.
        let masked = rows::select_pairs(&excluded_rows.y, &excluded_rows.y, |y, _| !y.is_nan());
        let mut scores = self.sample.restore_input_order(&self.compute_sample_scores(monitor)?, &[]);
        for (&row, score) in masked.iter().zip(self.score_new_rows(&excluded_rows.gather(&masked), monitor)?)
        {
            scores[self.sample.excluded_indices[row as usize] as usize] = score;
        }
        self.missing().iter().for_each(|&row| scores[row] = f64::NAN);
        Ok(scores.into())
    }

    fn compute_explanation(&self, monitor: &Monitor) -> Result<Explanation> {
        let Sample { rows, excluded_rows, .. } = &*self.sample;
        let (usable, excluded): (Vec<[f64; 3]>, Vec<[f64; 3]>) = if let Some(sigma) = self.get_paper_sigma() {
            let margin = sigma * self.diagnostics.screening.factor.sqrt();
            let surround = |expected: f64| [expected, expected - margin, expected + margin];
            let scores = self.compute_sample_scores(monitor)?;
            (
                rows.y.iter().zip(scores).map(|(y, score)| surround(y - score * sigma)).collect(),
                self.compute_values(excluded_rows.get_coords(), monitor)?.into_iter().map(surround).collect(),
            )
        } else {
            let result = self.get_result(monitor)?;
            (result.explain_rows(monitor)?, result.explain_new_rows(excluded_rows, monitor)?)
        };
        let [expected, min_accepted, max_accepted] = [0, 1, 2].map(|field| {
            let [usable, excluded] =
                [&usable, &excluded].map(|rows| rows.iter().map(|row| row[field]).collect::<Vec<_>>());
            self.sample.restore_input_order(&usable, &excluded).into()
        });
        Ok(Explanation { expected, min_accepted, max_accepted })
    }

    fn compute_cleaned_values(&self, monitor: &Monitor) -> Result<Array1<f64>> {
        let Sample { rows, excluded_rows, source_indices, excluded_indices, .. } = &*self.sample;
        let mut cleaned = self.sample.restore_input_order(&rows.y, &[]);
        let input_indices = self
            .dropped
            .iter()
            .map(|&row| source_indices[row as usize])
            .chain(excluded_indices.iter().copied());
        let dropped_rows = rows.gather(&self.dropped);
        let columns = dropped_rows.get_coords().iter_columns().zip(excluded_rows.get_coords().iter_columns());
        let x: Vec<f64> =
            columns.flat_map(|(dropped, excluded)| [dropped, excluded]).flatten().copied().collect();
        let unknown = rows.with_values(x, vec![f64::NAN; dropped_rows.len() + excluded_rows.len()], None);
        if unknown.len() > 0 {
            input_indices
                .zip(self.impute_rows(&unknown, monitor)?)
                .for_each(|(row, value)| cleaned[row as usize] = value);
        }
        Ok(cleaned.into())
    }

    fn impute_rows(&self, unknown: &Rows, monitor: &Monitor) -> Result<Vec<f64>> {
        let kept = self.sample.rows.exclude_rows(&self.dropped);
        let is_series = Columns::find_varying(&kept).project_rows(&kept).is_series();
        let result = is_series.then(|| self.get_result(monitor)).transpose()?;
        let Some((result, column)) = result.and_then(|result| Some((result, result.get_series_column()?)))
        else {
            let points = unknown.get_coords();
            let (values, support) =
                (self.compute_values(points, monitor)?, self.compute_support(points, monitor)?);
            return Ok(values
                .into_iter()
                .zip(support)
                .map(|(value, support)| if support > 0.0 { value } else { f64::NAN })
                .collect());
        };
        // A forecast across a gap may overshoot anything that the record has shown.
        let (min, max) = stats::find_min_max(&kept.y);
        let (mut values, x) =
            (result.forecast_rows(unknown, monitor)?, unknown.get_coords().get_column(column));
        let mut order: Vec<u32> = (0..x.len() as u32).collect();
        order.sort_by(|&a, &b| x[a as usize].total_cmp(&x[b as usize]));
        let kept_x = kept.get_coords().get_column(column);
        let limit = GapLimit { kept_x, max_gap: self.diagnostics.max_gap, periods: &result.list_periods() };
        for (&row, is_within_limit) in order.iter().zip(limit.check_rows(&rows::gather(x, &order))) {
            let (value, x) = (&mut values[row as usize], x[row as usize]);
            let is_inside = (kept_x[0]..=kept_x[kept_x.len() - 1]).contains(&x);
            let is_signed = min < 0.0 || *value >= 0.0;
            *value = match (is_within_limit, is_inside || !is_signed) {
                (false, _) => f64::NAN,
                (true, true) => value.clamp(min, max),
                (true, false) => *value,
            };
        }
        Ok(values)
    }
}
