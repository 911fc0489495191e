//! The kernel estimate, without screening.

mod band;
mod gap_variance;
mod summary;
mod variance;

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use ndarray::{Array1, Array2};

pub use self::band::Band;
use self::band::Uncertainty;
use crate::blur::BandwidthChoice;
use crate::blur::correlation::Correlation;
pub use crate::blur::{BlurSearch, Candidate};
use crate::data::columns::Columns;
use crate::data::input::{self, Points, Table, Values};
use crate::data::kinds::Column;
use crate::data::rows::{Coords, Rows};
use crate::data::sample::{self, Sample};
use crate::error::{Argument, Error, Result};
use crate::kernel::Kernel;
use crate::local::{Output, Smoother};
use crate::parallel::{get_or_compute, try_get_or_compute};
use crate::progress::{Callback, Monitor, Progress, Stage};
use crate::settings::Settings;
pub use crate::settings::{Blur, Builder, Degree, EmptyWindow, Noise};
use crate::stats;

/// The Nadaraya–Watson estimate of y from rows (xᵢ, yᵢ), with kernel Φ and blur c:
///
/// ```text
/// wᵢ(x) = Πⱼ Φ((xⱼ − xᵢⱼ) / cⱼ)        ŷ(x) = Σ wᵢ(x)·yᵢ / Σ wᵢ(x)
/// ```
///
/// At a higher [`Degree`], ŷ(x) is the value at x of the polynomial fitted with those weights.
/// Estimates are exact: they match the formula to 1e-9 of the window's weighted mean |y|.
///
/// ```
/// use robust_nw::NadarayaWatson;
///
/// let model = NadarayaWatson::builder().blur(2.0).fit(&[0.0, 1.0, 2.0], &[0.0, 4.0, 0.0])?;
/// assert_eq!(model.predict(&[1.0])?[0], 2.0);
/// # Ok::<(), robust_nw::Error>(())
/// ```
#[derive(Clone)]
pub struct NadarayaWatson {
    pub(crate) sample: Arc<Sample>,
    /// The rows of the sample that the fit leaves out, ascending.
    pub(crate) dropped: Vec<u32>,
    pub(crate) columns: Columns,
    /// The other rows, in those columns.
    pub(crate) in_use: Rows,
    pub(crate) smoother: Smoother,
    pub(crate) empty_window: EmptyWindow,
    pub(crate) search: Option<BlurSearch>,
    /// With a given blur, it is estimated on first use, according to `noise`.
    pub(crate) correlation: OnceLock<Option<Correlation>>,
    noise: Noise,
    progress: Option<Callback>,
    median_blur: OnceLock<Vec<f64>>,
    /// At the sample's usable rows.
    fitted: OnceLock<Vec<f64>>,
    uncertainty: OnceLock<Uncertainty>,
}

impl Builder {
    /// Fits the model. A row with NaN is skipped, and listed in [`missing`](NadarayaWatson::missing).
    ///
    /// # Errors
    /// If a value is infinite, no row is usable, the shapes disagree, or a setting is out of range.
    pub fn fit(&self, x: &(impl Points + ?Sized), y: &(impl Values + ?Sized)) -> Result<NadarayaWatson> {
        self.settings.with_sample(x, y, |sample| {
            NadarayaWatson::fit_rows(
                sample,
                Vec::new(),
                &self.settings,
                &Monitor::new(self.settings.progress.clone()),
            )
        })
    }
}

impl NadarayaWatson {
    /// Starts from the defaults: a triangular kernel, degree 0 and a cross-validated blur.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn fit_rows(
        sample: Arc<Sample>,
        dropped: Vec<u32>,
        settings: &Settings,
        monitor: &Monitor,
    ) -> Result<Self> {
        let kept = sample.rows.exclude_rows(&dropped);
        let (columns, choice) = BandwidthChoice::new(settings, &kept, monitor)?;
        Ok(Self::new(sample, dropped, &kept, columns, choice, settings))
    }

    /// `kept` holds the sample's rows but the dropped ones. The choice is for the `columns`.
    pub(crate) fn new(
        sample: Arc<Sample>,
        dropped: Vec<u32>,
        kept: &Rows,
        columns: Columns,
        choice: BandwidthChoice,
        settings: &Settings,
    ) -> Self {
        let mut in_use = columns.project_rows(kept);
        if in_use.column_count < kept.column_count {
            in_use = sample::sort_rows(&in_use);
        }
        Self {
            smoother: choice.create_smoother(settings, &in_use),
            progress: settings.progress.clone(),
            sample,
            dropped,
            columns,
            in_use,
            empty_window: settings.empty_window,
            search: choice.search,
            correlation: if choice.is_automatic { choice.correlation.into() } else { OnceLock::new() },
            noise: settings.noise,
            median_blur: OnceLock::new(),
            fitted: OnceLock::new(),
            uncertainty: OnceLock::new(),
        }
    }

    /// The curve at each query, in their order. A query with NaN gives NaN.
    ///
    /// # Errors
    /// If a query is infinite or of the wrong width, as [`EmptyWindow::Error`] asks, or if the [progress](Builder::progress) callback cancels.
    pub fn predict(&self, queries: &(impl Points + ?Sized)) -> Result<Array1<f64>> {
        Ok(self.evaluate_queries(queries, 1, |points, monitor| self.evaluate_curve(points, monitor))?.into())
    }

    /// The gradient at each query: a row for stride, with the slope along each column.
    ///
    /// These are the slopes of the local polynomial. A model of degree 0 has none, so it gives
    /// those of the local line with the same weights. Errors are as for [`predict`](Self::predict).
    ///
    /// ```
    /// # use robust_nw::*;
    /// let model = NadarayaWatson::builder().blur(2.0).fit(&[0.0, 1.0, 2.0], &[0.0, 2.0, 4.0])?;
    /// assert!((model.slopes(&[0.5])?[[0, 0]] - 2.0).abs() < 1e-12);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn slopes(&self, queries: &(impl Points + ?Sized)) -> Result<Array2<f64>> {
        let smoother = Smoother { degree: self.smoother.degree.max(1), ..self.smoother.clone() };
        let slopes = self.evaluate_queries(queries, self.in_use.column_count, |points, monitor| {
            Ok(smoother.try_fit(points, Output::Slopes, None, monitor)?.slopes)
        })?;
        Ok(self.reshape_by_column(self.columns.expand_values(slopes, |_| 0.0)))
    }

    /// How much data supports each query: the weight in its window before any floor, counted in
    /// typical rows at the window's centre. Under about 1, the curve is extrapolating.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let model = NadarayaWatson::builder().blur(2.0).fit(&[0.0, 1.0, 2.0], &[0.0, 2.0, 4.0])?;
    /// assert_eq!(model.support(&[1.0, 3.0, 9.0])?.to_vec(), [2.0, 0.5, 0.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn support(&self, queries: &(impl Points + ?Sized)) -> Result<Array1<f64>> {
        let support = |points: Coords<'_>, monitor: &Monitor| self.evaluate_support(points, monitor);
        Ok(self.evaluate_queries(queries, 1, support)?.into())
    }

    /// The curve at each input row, in input order. Only a row with NaN in x has none.
    pub fn fitted(&self) -> Array1<f64> {
        Monitor::run_unmonitored(|monitor| self.compute_fitted(monitor))
    }

    /// The same as [`fitted`](Self::fitted), under the [progress](Builder::progress) callback.
    ///
    /// # Errors
    /// If the callback cancels.
    pub fn try_fitted(&self) -> Result<Array1<f64>> {
        self.compute_fitted(&self.create_monitor())
    }

    fn compute_fitted(&self, monitor: &Monitor) -> Result<Array1<f64>> {
        let excluded_rows = self.compute_values(self.sample.excluded_rows.get_coords(), monitor)?;
        Ok(self.sample.restore_input_order(self.get_fitted_rows(monitor)?, &excluded_rows).into())
    }

    /// y minus the curve at each input row, in input order; NaN where x or y is missing.
    pub fn residuals(&self) -> Array1<f64> {
        let minus = |y: &[f64], fitted: &[f64]| {
            y.iter().zip(fitted).map(|(y, fitted)| y - fitted).collect::<Vec<_>>()
        };
        let Sample { rows, excluded_rows, .. } = &*self.sample;
        Monitor::run_unmonitored(|monitor| {
            let excluded_rows =
                minus(&excluded_rows.y, &self.compute_values(excluded_rows.get_coords(), monitor)?);
            Ok(self
                .sample
                .restore_input_order(&minus(&rows.y, self.get_fitted_rows(monitor)?), &excluded_rows)
                .into())
        })
    }

    /// The root mean squared residual over the rows in use, weighted if they are: the paper's
    /// accuracy figure.
    pub fn sigma(&self) -> f64 {
        let (rows, fitted) =
            (&self.sample.rows, Monitor::run_unmonitored(|monitor| self.get_fitted_rows(monitor)));
        // Halving first keeps the difference of two huge values finite.
        let halves: Vec<f64> = rows.y.iter().zip(fitted).map(|(y, fitted)| 0.5 * y - 0.5 * fitted).collect();
        let mut weights = rows.collect_weights();
        self.dropped.iter().for_each(|&row| weights[row as usize] = 0.0);
        2.0 * stats::compute_rms(&weights, &halves)
    }

    /// The effective degrees of freedom: the sum, over the rows in use, of each one's weight in
    /// its own fitted value. 1 is a constant, and the number of rows is interpolation.
    pub fn degrees_of_freedom(&self) -> f64 {
        let fits = self.smoother.fit(self.in_use.get_coords(), Output::Leverage, None);
        fits.leverage.iter().enumerate().map(|(row, leverage)| self.in_use.get_weight(row) * leverage).sum()
    }

    /// The blur of each column, in its units. Where it varies, its median over the rows in use.
    ///
    /// That of a category is the weight of the other labels. A column that has [dropped out](Self::dropped_columns)
    /// has a blur of 1e307, or a weight of 1.
    pub fn blur(&self) -> &[f64] {
        get_or_compute(&self.median_blur, || {
            let bandwidth_factors = self.smoother.compute_bandwidth_factors(self.in_use.get_coords());
            self.scale_blurs(&[bandwidth_factors
                .map_or(1.0, |mut bandwidth_factors| stats::compute_median(&mut bandwidth_factors))])
        })
        .as_slice()
    }

    /// The blur at each query, before any floor: a row for stride, with a value for each column.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let model = NadarayaWatson::builder().blur(Blur::Neighbors(2)).fit(&[0.0, 1.0, 5.0], &[1.0, 2.0, 3.0])?;
    /// assert_eq!(model.blur_at(&[0.0, 5.0])?.column(0).to_vec(), [1.0, 4.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn blur_at(&self, queries: &(impl Points + ?Sized)) -> Result<Array2<f64>> {
        let bandwidth_factors = |points: Coords<'_>, _: &Monitor| {
            Ok(self.smoother.compute_bandwidth_factors(points).unwrap_or_else(|| vec![1.0; points.len]))
        };
        let bandwidth_factors = self.evaluate_queries(queries, 1, bandwidth_factors)?;
        Ok(self.reshape_by_column(self.scale_blurs(&bandwidth_factors)))
    }

    /// The kind of each column.
    pub fn columns(&self) -> Vec<Column> {
        (0..self.columns.column_count).map(|column| self.columns.kinds.get_kind(column)).collect()
    }

    /// The degree in use. Never [`Degree::Auto`].
    pub fn degree(&self) -> Degree {
        Degree::BY_POWER[self.smoother.degree]
    }

    /// The kernel.
    pub fn kernel(&self) -> Kernel {
        self.smoother.kernel
    }

    /// What the noise was taken to be. Never [`Noise::Auto`].
    pub fn noise(&self) -> Noise {
        if self.get_correlation().is_some() { Noise::Correlated } else { Noise::Independent }
    }

    /// The correlation of the noise between neighbouring rows; 0 if it was taken to be independent.
    pub fn correlation(&self) -> f64 {
        self.get_correlation().map_or(0.0, Correlation::get_lag1_correlation)
    }

    pub(crate) fn get_correlation(&self) -> Option<Correlation> {
        *get_or_compute(&self.correlation, || {
            let varying = Columns::find_varying(&self.in_use).project_rows(&self.in_use);
            let may_be = self.noise != Noise::Independent && varying.is_series();
            let settings = Settings { noise: self.noise, ..Settings::default() };
            may_be
                .then(|| BandwidthChoice::new(&settings, &varying, &Monitor::new(None)).ok()?.1.correlation)?
        })
    }

    /// The scores behind a blur or a degree that was chosen from the data.
    pub fn search(&self) -> Option<&BlurSearch> {
        self.search.as_ref()
    }

    /// The number of rows that it was given, usable or not.
    pub fn row_count(&self) -> usize {
        self.sample.len
    }

    /// The x and y that it was fitted to, in input order, with periodic columns brought within their period.
    /// A row with NaN in x is NaN throughout.
    pub fn training_rows(&self) -> (Array2<f64>, Array1<f64>) {
        let Sample { rows, excluded_rows, len, .. } = &*self.sample;
        let columns = rows.get_coords().iter_columns().zip(excluded_rows.get_coords().iter_columns());
        let x: Vec<Vec<f64>> = columns
            .map(|(rows, excluded_rows)| self.sample.restore_input_order(rows, excluded_rows))
            .collect();
        (
            Array2::from_shape_fn((*len, x.len()), |(row, column)| x[column][row]),
            self.sample.restore_input_order(&rows.y, &excluded_rows.y).into(),
        )
    }

    /// The same model with another [progress](Builder::progress) callback. A loaded model has none.
    #[must_use]
    pub fn with_progress(
        self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self { progress: Some(Callback(Arc::new(callback))), ..self }
    }

    /// The input rows left out for a NaN, ascending.
    pub fn missing(&self) -> &[usize] {
        &self.sample.missing
    }

    /// The blur of every column, times each factor in turn.
    pub(crate) fn scale_blurs(&self, factors: &[f64]) -> Vec<f64> {
        let blurs =
            factors.iter().flat_map(|&factor| self.in_use.kinds.scale_blurs(&self.smoother.blur, factor));
        self.columns.widen_blurs(blurs.collect())
    }

    /// A row for each query, from its value for each column in turn.
    fn reshape_by_column(&self, values: Vec<f64>) -> Array2<f64> {
        let column_count = self.columns.column_count;
        Array2::from_shape_fn((values.len() / column_count, column_count), |(query, column)| {
            values[query * column_count + column]
        })
    }

    /// At points in the columns that are in use.
    fn evaluate_curve(&self, points: Coords<'_>, monitor: &Monitor) -> Result<Vec<f64>> {
        Ok(self.smoother.try_fit(points, Output::Value, None, monitor)?.value)
    }

    fn evaluate_support(&self, points: Coords<'_>, monitor: &Monitor) -> Result<Vec<f64>> {
        let smoother =
            Smoother { degree: 0, floor: 0, fill_empty: false, bounds: None, ..self.smoother.clone() };
        Ok(smoother
            .try_fit(points, Output::Mass, None, monitor)?
            .mass
            .into_iter()
            .map(|mass| mass.max(0.0))
            .collect())
    }

    /// At points in the caller's columns.
    pub(crate) fn compute_support(&self, points: Coords<'_>, monitor: &Monitor) -> Result<Vec<f64>> {
        self.columns.with_points(points, |points| self.evaluate_support(points, monitor))
    }

    /// At points in the caller's columns.
    pub(crate) fn compute_values(&self, points: Coords<'_>, monitor: &Monitor) -> Result<Vec<f64>> {
        self.columns.with_points(points, |points| self.evaluate_curve(points, monitor))
    }

    pub(crate) fn get_fitted_rows(&self, monitor: &Monitor) -> Result<&[f64]> {
        Ok(try_get_or_compute(&self.fitted, || self.compute_values(self.sample.rows.get_coords(), monitor))?)
    }

    /// For one call on the fitted model.
    pub(crate) fn create_monitor(&self) -> Monitor {
        let monitor = Monitor::new(self.progress.clone());
        monitor.enter_stage(Stage::Evaluating);
        monitor
    }

    pub(crate) fn read_queries<'a>(&self, queries: &'a (impl Points + ?Sized)) -> Result<Table<'a>> {
        let (table, column_count) =
            (input::read_table(queries, Argument::Queries)?, self.columns.column_count);
        if table.column_count != column_count && !table.values.is_empty() {
            return Err(Error::QueryWidth { expected: column_count, found: table.column_count });
        }
        let mut table = Table { column_count, ..table };
        table.wrap_periods(&self.columns.kinds);
        Ok(table)
    }

    /// Checks the queries and evaluates those without NaN. Each gets `stride` values, which are NaN if
    /// its window is empty.
    fn evaluate_queries(
        &self,
        queries: &(impl Points + ?Sized),
        stride: usize,
        evaluate: impl FnOnce(Coords<'_>, &Monitor) -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        let queries = self.read_queries(queries)?;
        let (points, values) = (
            queries.get_coords(),
            queries.evaluate_present(stride, |points, _| {
                self.columns.with_points(points, |points| evaluate(points, &self.create_monitor()))
            })?,
        );
        if self.empty_window == EmptyWindow::Error
            && let Some(row) =
                (0..points.len).find(|&row| values[row * stride].is_nan() && points.is_present(row))
        {
            return Err(Error::EmptyWindow { row, point: points.iter_point(row).collect() });
        }
        Ok(values)
    }
}
