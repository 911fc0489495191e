//! The kernel estimate with outliers found and dropped.

mod flag;
mod gaps;
mod layout;
mod paper;
mod pilot;
mod report;
mod result;
mod screening;
mod sentinels;
mod series;
mod surface;
mod two_sigma;
mod window;

use std::fmt;
use std::ops::{ControlFlow, Deref};
use std::sync::{Arc, OnceLock};

use ndarray::Array1;

pub use self::flag::{Explanation, Flag};
use self::paper::PaperResult;
use self::result::ScreeningResult;
pub use self::screening::{Direction, MAX_BURST, MAX_PERIOD_COUNT, Pass, Screening, Seasonality, Stop};
pub(crate) use self::sentinels::SENTINEL_MIN_DISTANCE;
pub(crate) use self::window::WindowResult;
use crate::data::input::{Points, Values};
use crate::data::rows;
use crate::data::sample::Sample;
use crate::error::{Result, require_setting};
use crate::noise;
use crate::nw::NadarayaWatson;
use crate::progress::{Monitor, Progress, Stage};
use crate::settings::{Builder, Settings};

/// A kernel estimate that finds its outliers, drops them, and fits the rest.
///
/// It dereferences to the [`NadarayaWatson`] fit of the rows that it kept, so it has all of that
/// model's methods: [`predict`](NadarayaWatson::predict), [`fitted`](NadarayaWatson::fitted) and so on.
///
/// ```
/// use robust_nw::RobustNw;
///
/// let x: Vec<f64> = (0..100).map(f64::from).collect();
/// let mut y: Vec<f64> = x.iter().map(|x| (x / 20.0).sin()).collect();
/// y[40] = 99.0;
///
/// let model = RobustNw::try_fit(&x, &y)?;
/// assert_eq!(model.outliers(), [40]);
/// assert!((model.predict(&[40.0])?[0] - 2f64.sin()).abs() < 0.01);
/// # Ok::<(), robust_nw::Error>(())
/// ```
#[derive(Clone)]
pub struct RobustNw {
    model: NadarayaWatson,
    outliers: Vec<usize>,
    pub(crate) diagnostics: ScreeningDiagnostics,
    pub(crate) findings: OnceLock<Findings>,
    /// The default screening of the sample, which gives the scores and the cleaned values.
    result: OnceLock<ScreeningResult>,
}

/// How the screening was set up, and what its loop did.
#[derive(Clone, Debug, Default)]
pub(crate) struct ScreeningDiagnostics {
    pub passes: Vec<Pass>,
    pub stop: Stop,
    pub screening: Screening,
    pub seasonality: Seasonality,
    pub max_gap: Option<f64>,
    /// Under the paper's rule, the score of each row of the sample.
    pub paper_scores: Vec<f64>,
}

/// What the screening found, as a saved model stores it.
#[derive(Clone, Debug)]
pub(crate) struct Findings {
    /// For each input row.
    pub flags: Vec<Flag>,
    pub periods: Vec<f64>,
    pub threshold: f64,
}

impl ScreeningDiagnostics {
    pub fn validate_settings(&self) -> Result<()> {
        self.screening.validate_settings()?;
        self.seasonality.validate_periods()?;
        let max_gap = self.max_gap.unwrap_or(1.0);
        require_setting(max_gap.is_finite() && max_gap > 0.0, "max_gap", max_gap, "positive and finite")
    }
}

/// The rows that a default screening's loop must leave.
fn count_min_kept_rows(row_count: usize) -> usize {
    row_count.div_ceil(2).max(noise::MIN_ROW_COUNT)
}

/// The outcome of [`RobustNw::fit`]: a model, or the error that its methods hand on.
#[derive(Clone, Debug)]
#[must_use = "the fit may have failed; call `predict`, `outliers` or `into_result`"]
pub struct Fit(Result<RobustNw>);

impl Fit {
    /// The curve at each query, as [`NadarayaWatson::predict`] gives it.
    pub fn predict(&self, queries: &(impl Points + ?Sized)) -> Result<Array1<f64>> {
        self.0.as_ref().map_err(Clone::clone)?.predict(queries)
    }

    /// The dropped rows, as [`RobustNw::outliers`] gives them.
    pub fn outliers(&self) -> Result<&[usize]> {
        self.0.as_ref().map(RobustNw::outliers).map_err(Clone::clone)
    }

    /// The model itself.
    pub fn into_result(self) -> Result<RobustNw> {
        self.0
    }
}

impl Builder<Screening> {
    /// How outliers are found. [`Screening::default()`] needs no tuning.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let paper = RobustNw::builder().blur(9.0).screening(Screening::PAPER);
    /// assert_eq!(paper.fit(&[0.0, 1.0, 2.0, 3.0], &[1.0, 1.1, 9.0, 0.9])?.outliers(), [2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn screening(self, screening: Screening) -> Self {
        Self { screening, ..self }
    }

    /// The cycles of a series: [`Seasonality::Auto`] by default. The screening and the
    /// [cleaned values](RobustNw::get_cleaned_values) use them. Several columns ignore this.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let days_and_weeks = RobustNw::builder().set_seasonality(Seasonality::Periods(vec![24.0, 168.0]));
    /// ```
    pub fn set_seasonality(mut self, seasonality: Seasonality) -> Self {
        self.settings.seasonality = seasonality;
        self
    }

    /// The longest gap of a series that [`get_cleaned_values`](RobustNw::get_cleaned_values) imputes, in the
    /// units of x: six missing hours are a gap of 6 hours. By default it is the longer of 24 rows and two of
    /// the shortest period.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let (x, y) = ([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0], [0.0, f64::NAN, 2.0, 3.0, f64::NAN, f64::NAN, 6.0, 7.0]);
    /// let cleaned = RobustNw::builder().set_max_gap(1.0).fit(&x, &y)?.get_cleaned_values();
    /// assert!((cleaned[1] - 1.0).abs() < 0.01 && cleaned[4].is_nan());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_max_gap(mut self, max_gap: f64) -> Self {
        self.settings.max_gap = Some(max_gap);
        self
    }

    /// Screens the rows and fits the rest. Errors are as for [`RobustNw::try_fit`].
    pub fn fit(&self, x: &(impl Points + ?Sized), y: &(impl Values + ?Sized)) -> Result<RobustNw> {
        let Self { settings, screening } = self;
        let diagnostics = ScreeningDiagnostics {
            screening: *screening,
            seasonality: settings.seasonality.clone(),
            max_gap: settings.max_gap,
            ..ScreeningDiagnostics::default()
        };
        diagnostics.validate_settings()?;
        settings.with_sample(x, y, |sample| RobustNw::new(sample, settings, diagnostics))
    }
}

impl RobustNw {
    /// Fits with the defaults, for use in one line: `RobustNw::fit(&x, &y).predict(&grid)?`.
    pub fn fit(x: &(impl Points + ?Sized), y: &(impl Values + ?Sized)) -> Fit {
        Fit(Self::try_fit(x, y))
    }

    /// Fits with the defaults. A row with NaN is skipped, and listed in
    /// [`missing`](NadarayaWatson::missing).
    ///
    /// # Errors
    /// If a value is infinite, no row is usable, the shapes disagree, or a setting is out of range.
    pub fn try_fit(x: &(impl Points + ?Sized), y: &(impl Values + ?Sized)) -> Result<Self> {
        Self::builder().fit(x, y)
    }

    /// Starts from the defaults.
    pub fn builder() -> Builder<Screening> {
        Builder::default()
    }

    fn new(sample: Arc<Sample>, settings: &Settings, diagnostics: ScreeningDiagnostics) -> Result<Self> {
        let (monitor, screening) = (Monitor::new(settings.progress.clone()), diagnostics.screening);
        screening.check_readings(&sample.rows.y)?;
        let out_of_range = sample.unusable_readings.iter().filter(|&&(_, y)| !screening.is_in_range(y));
        let unusable_outliers = out_of_range.map(|&(row, _)| row as usize).collect();
        let fit = |dropped: Vec<u32>| NadarayaWatson::fit_rows(sample.clone(), dropped, settings, &monitor);
        if !screening.review {
            let PaperResult { model, passes, stop, scores } =
                paper::run(&sample.rows, &screening, &monitor, fit)?;
            let diagnostics = ScreeningDiagnostics { passes, stop, paper_scores: scores, ..diagnostics };
            return Ok(Self::from_parts(model, diagnostics, unusable_outliers));
        }
        monitor.enter_stage(Stage::Screening);
        let result = ScreeningResult::new(&sample.rows, &screening, &diagnostics.seasonality, &monitor)?;
        monitor.enter_stage(Stage::BlurSearch);
        let model = fit(rows::select_indices(result.flags.len(), |row| result.flags[row].is_dropped()))?;
        let diagnostics =
            ScreeningDiagnostics { passes: result.passes.clone(), stop: result.stop, ..diagnostics };
        Ok(Self { result: result.into(), ..Self::from_parts(model, diagnostics, unusable_outliers) })
    }

    /// `outliers` are input rows that count as dropped, besides those that `model` drops.
    pub(crate) fn from_parts(
        model: NadarayaWatson,
        diagnostics: ScreeningDiagnostics,
        mut outliers: Vec<usize>,
    ) -> Self {
        outliers.extend(model.dropped.iter().map(|&row| model.sample.source_indices[row as usize] as usize));
        outliers.sort_unstable();
        outliers.dedup();
        Self { model, outliers, diagnostics, findings: OnceLock::new(), result: OnceLock::new() }
    }

    /// The same model with another [progress](Builder::progress) callback. A loaded model has none.
    #[must_use]
    pub fn with_progress(
        self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self { model: self.model.with_progress(callback), ..self }
    }

    /// The dropped rows, ascending, as indices into the input. [`get_flags`](Self::get_flags) says why.
    pub fn outliers(&self) -> &[usize] {
        &self.outliers
    }

    /// σ and the number of rows dropped at each pass of the 2σ² loop. The default screening runs
    /// that loop on a running median, as a pilot for its model of the noise.
    pub fn passes(&self) -> &[Pass] {
        &self.diagnostics.passes
    }

    /// Why the loop stopped.
    pub fn stop(&self) -> Stop {
        self.diagnostics.stop
    }
}

impl Deref for RobustNw {
    type Target = NadarayaWatson;

    fn deref(&self) -> &NadarayaWatson {
        &self.model
    }
}

impl fmt::Debug for RobustNw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RobustNw")
            .field("model", &self.model)
            .field("outliers", &self.outliers.len())
            .finish_non_exhaustive()
    }
}

impl fmt::Display for RobustNw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stop = match self.stop() {
            Stop::Settled => "settled",
            Stop::PassLimit => "reached its limit",
            Stop::TooFewRows => "ran short of rows",
        };
        write!(
            f,
            "{}\noutliers: {} (the loop {stop} at pass {})",
            self.model,
            self.outliers.len(),
            self.passes().len()
        )
    }
}
