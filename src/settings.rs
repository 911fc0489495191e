//! The settings that both models share, and their builder.

use std::borrow::Borrow;
use std::ops::ControlFlow;
use std::sync::Arc;

use crate::data::columns::Columns;
use crate::data::input::{self, MAX_COLUMNS, Points, Values};
use crate::data::kinds::{Column, Kinds};
use crate::data::rows::Rows;
use crate::data::sample::Sample;
use crate::error::{Argument, Error, Result, require_setting};
use crate::kernel::Kernel;
use crate::parallel;
use crate::progress::{Callback, Progress};

/// The maximum number of columns that [`Degree::Quadratic`] takes, categories aside. Eight already make 45 coefficients a window.
pub const MAX_QUADRATIC_COLUMNS: usize = 8;

/// The rows that a window of a chosen blur must reach, unless set.
const DEFAULT_FLOOR: usize = 3;

/// The blur coefficient c_s: the half-width of a compact kernel, or the Gaussian's standard deviation.
/// For a [`Column::Category`] it is the weight of the other labels, from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Blur {
    /// One for each column, chosen by least-squares leave-one-out cross-validation. A column that
    /// explains nothing drops out.
    #[default]
    Auto,
    /// The same for every column.
    Fixed(f64),
    /// One for each column, in its units.
    PerColumn(Vec<f64>),
    /// The distance from the query to its k-th nearest row, or to the furthest if there are fewer.
    /// A row at the query counts. With several columns, a distance is the largest over the columns,
    /// each divided by its interquartile range. Categories add no distance, and their weights are cross-validated.
    Neighbors(usize),
    /// Chosen like `Auto`, then varied smoothly with x: narrow at peaks and steps, wide where flat.
    Local,
}

impl From<f64> for Blur {
    fn from(blur: f64) -> Self {
        Self::Fixed(blur)
    }
}

macro_rules! per_column {
    ($([$($generics:tt)*] $list:ty),*) => {$(
        impl<$($generics)*> From<$list> for Blur {
            fn from(blurs: $list) -> Self {
                Self::PerColumn(blurs.to_vec())
            }
        }
    )*};
}
per_column!([] Vec<f64>, [] &Vec<f64>, [] &[f64], [const N: usize] [f64; N], [const N: usize] &[f64; N]);

/// The degree of the polynomial fitted in each window.
///
/// Where a window's rows cannot identify a term, because they are too few, collinear, or far to one
/// side, that term fades out and the fit falls back to a lower degree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Degree {
    /// The weighted mean: the Nadaraya–Watson estimate.
    #[default]
    Constant,
    /// A line or plane. It has no bias from slopes, at the ends or where rows crowd.
    Linear,
    /// A quadratic, for at most [`MAX_QUADRATIC_COLUMNS`] columns. It keeps the height of peaks.
    Quadratic,
    /// Whichever of those has the best leave-one-out score.
    Auto,
}

impl Degree {
    pub(crate) const BY_POWER: [Self; 3] = [Self::Constant, Self::Linear, Self::Quadratic];

    /// The powers to choose from, for a polynomial in `column_count` columns.
    pub(crate) fn get_powers(self, column_count: usize) -> std::ops::RangeInclusive<usize> {
        match self {
            Self::Constant => 0..=0,
            Self::Auto if column_count == 0 => 0..=0,
            Self::Linear => 1..=1,
            Self::Quadratic => 2..=2,
            Self::Auto => 0..=if column_count <= MAX_QUADRATIC_COLUMNS { 2 } else { 1 },
        }
    }
}

/// What a query gives when no row has weight in its window, so that the formula is 0/0.
/// A Gaussian window is empty when no row lies within 8 blurs in every column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum EmptyWindow {
    /// A value from the nearest data.
    #[default]
    Nearest,
    /// NaN.
    Nan,
    /// [`Error::EmptyWindow`], or NaN from methods that cannot fail.
    Error,
}

/// Whether the noise is autocorrelated, as in most series. It decides the automatic
/// blur and the width of the bands. With several columns the noise is always independent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Noise {
    /// `Correlated` where the evidence is clear, and smoothing it away would flatten no
    /// cycle and no event. Otherwise `Independent`.
    #[default]
    Auto,
    /// Any slow variation is signal, and the curve follows it.
    Independent,
    /// The noise is AR(1) along the rows, perhaps with white noise added, and the curve is the trend under it.
    Correlated,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub noise: Noise,
    pub kernel: Kernel,
    pub blur: Blur,
    pub degree: Degree,
    pub empty_window: EmptyWindow,
    pub floor: Option<usize>,
    pub columns: Option<Vec<Column>>,
    pub weights: Option<Result<Vec<f64>>>,
    pub progress: Option<Callback>,
    pub seasonality: Seasonality,
    pub max_gap: Option<f64>,
}

/// The maximum number of [`Seasonality::Periods`].
pub const MAX_PERIOD_COUNT: usize = 8;

/// The cycles in a series, such as days or years. See [`Builder::set_seasonality`].
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Seasonality {
    /// Finds at most one period in evenly spaced x, and uses it if it makes the record likelier.
    #[default]
    Auto,
    /// No seasonal part.
    None,
    /// These periods, in the units of x. One is used if the record spans two cycles of it, of at least two rows each.
    Periods(Vec<f64>),
}

impl Seasonality {
    pub(crate) fn validate_periods(&self) -> Result<()> {
        let Self::Periods(periods) = self else { return Ok(()) };
        require_setting(
            periods.len() <= MAX_PERIOD_COUNT,
            "seasonality.len()",
            periods.len() as f64,
            "at most 8",
        )?;
        match periods.iter().position(|period| !(period.is_finite() && *period > 0.0)) {
            Some(index) => Err(Error::InvalidSeasonalPeriod { index, value: periods[index] }),
            None => Ok(()),
        }
    }
}

impl Settings {
    pub fn get_floor(&self) -> usize {
        self.floor.unwrap_or(if self.is_blur_automatic() { DEFAULT_FLOOR } else { 0 })
    }

    pub fn is_blur_automatic(&self) -> bool {
        matches!(self.blur, Blur::Auto | Blur::Local)
    }

    /// The columns to choose a blur for, or to fit with the given one.
    pub fn select_candidate_columns(&self, rows: &Rows) -> Columns {
        if self.is_blur_automatic() { Columns::find_varying(rows) } else { Columns::all(rows) }
    }

    /// Checks the data and the settings against each other, and passes the sample to `fit`.
    pub fn with_sample<Model: Send>(
        &self,
        x: &(impl Points + ?Sized),
        y: &(impl Values + ?Sized),
        fit: impl FnOnce(Arc<Sample>) -> Result<Model> + Send,
    ) -> Result<Model> {
        let (x, y) = (input::read_table(x, Argument::X)?, input::read_table(y, Argument::Y)?);
        let weights =
            self.weights.as_ref().map(|weights| weights.as_deref().map_err(Error::clone)).transpose()?;
        parallel::run_in_pool(8 * x.values.len(), move || {
            let kinds = self.resolve_kinds(x.column_count)?;
            let sample = Sample::new(x, kinds, &y, weights)?;
            self.validate_settings(&sample.rows)?;
            drop(y);
            fit(Arc::new(sample))
        })
    }

    pub fn resolve_kinds(&self, column_count: usize) -> Result<Kinds> {
        let Some(kinds) = &self.columns else { return Ok(Kinds::default()) };
        if kinds.len() != column_count {
            return Err(Error::KindCount { expected: column_count, found: kinds.len() });
        }
        kinds.iter().enumerate().map(|(column, kind)| kind.validate_period(column).map(|()| *kind)).collect()
    }

    pub fn validate_settings(&self, rows: &Rows) -> Result<()> {
        if self.degree == Degree::Quadratic && rows.count_numeric_columns() > MAX_QUADRATIC_COLUMNS {
            return Err(Error::TooWideForQuadratic {
                found: rows.count_numeric_columns(),
                limit: MAX_QUADRATIC_COLUMNS,
            });
        }
        let blurs = match &self.blur {
            Blur::Fixed(blur) => std::slice::from_ref(blur),
            Blur::PerColumn(blurs) if blurs.len() == rows.column_count => blurs,
            Blur::PerColumn(blurs) => {
                return Err(Error::BlurCount { expected: rows.column_count, found: blurs.len() });
            }
            &Blur::Neighbors(k) => return require_setting(k > 0, "neighbors", k as f64, "at least 1"),
            Blur::Auto | Blur::Local => return Ok(()),
        };
        (0..rows.column_count)
            .zip(blurs.iter().cycle())
            .try_for_each(|(column, &blur)| rows.kinds.get_kind(column).check_blur(column, blur))
    }
}

/// Settings for a fit, from [`NadarayaWatson::builder`](crate::NadarayaWatson::builder) or
/// [`RobustNw::builder`](crate::RobustNw::builder).
///
/// Setters never fail: `fit` checks everything. One builder can fit many samples.
#[derive(Clone, Debug, Default)]
#[must_use = "a builder does nothing until `fit`"]
pub struct Builder<Screen = ()> {
    pub(crate) settings: Settings,
    pub(crate) screening: Screen,
}

impl<Screen> Builder<Screen> {
    /// The kernel. Triangular by default.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let model = NadarayaWatson::builder().kernel(Kernel::Uniform).blur(1.0).fit(&[0.0, 1.0], &[2.0, 4.0])?;
    /// assert_eq!(model.predict(&[0.0])?[0], 3.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn kernel(mut self, kernel: Kernel) -> Self {
        self.settings.kernel = kernel;
        self
    }

    /// The blur: a number, one for each column, or a [`Blur`]. Chosen from the data by default.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let (x, y) = ([[0.0, 10.0], [1.0, 50.0], [2.0, 20.0]], [1.0, 2.0, 3.0]);
    /// assert_eq!(NadarayaWatson::builder().blur([0.2, 30.0]).fit(&x, &y)?.blur(), [0.2, 30.0]);
    /// let like_lowess = NadarayaWatson::builder().blur(Blur::Neighbors(2)).fit(&x, &y)?;
    /// let adaptive = RobustNw::builder().blur(Blur::Local).fit(&x, &y)?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn blur(mut self, blur: impl Into<Blur>) -> Self {
        self.settings.blur = blur.into();
        self
    }

    /// The degree of the local polynomial. Constant by default.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let line = NadarayaWatson::builder().degree(Degree::Linear).blur(3.0);
    /// let at_the_end = line.fit(&[0.0, 1.0, 2.0], &[0.0, 2.0, 4.0])?.predict(&[2.0])?[0];
    /// assert!((at_the_end - 4.0).abs() < 1e-12);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn degree(mut self, degree: Degree) -> Self {
        self.settings.degree = degree;
        self
    }

    /// The kind of each column of x. All are continuous by default.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let (hour_and_site, y) = ([[23, 1], [1, 1], [0, 2]], [10, 20, 70]);
    /// let builder = NadarayaWatson::builder().columns([Column::Periodic(24.0), Column::Category]);
    /// let midnight = builder.blur([2.0, 0.1]).fit(&hour_and_site, &y)?.predict(&[[24, 1]])?;
    /// assert!((midnight[0] - 20.0).abs() < 1e-12); // weights ½, ½ and 0.1
    /// # Ok::<(), Error>(())
    /// ```
    pub fn columns(mut self, kinds: impl IntoIterator<Item = impl Borrow<Column>>) -> Self {
        // One extra item suffices for an error, even from an infinite iterator.
        self.settings.columns =
            Some(kinds.into_iter().take(MAX_COLUMNS + 1).map(|kind| *kind.borrow()).collect());
        self
    }

    /// Whether the noise is correlated from row to row. Found from the data by default.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let no_autocorrelation = RobustNw::builder().noise(Noise::Independent);
    /// ```
    pub fn noise(mut self, noise: Noise) -> Self {
        self.settings.noise = noise;
        self
    }

    /// A weight for each row, which multiplies its kernel weight. Only their ratios matter.
    ///
    /// A row of weight 0 is masked: it gets a fitted value and has no influence. NaN means missing.
    /// Bands and screening take a row's noise variance to be inversely proportional to its weight.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let model = NadarayaWatson::builder().weights(&[1.0, 3.0]).fit(&[0.0, 0.0], &[0.0, 10.0])?;
    /// assert!((model.predict(&[0.0])?[0] - 7.5).abs() < 1e-12);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn weights(mut self, weights: &(impl Values + ?Sized)) -> Self {
        self.settings.weights =
            Some(input::read_table(weights, Argument::Weights).map(|table| table.values.into_owned()));
        self
    }

    /// What an empty window gives. A value from the nearest data by default.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let builder = NadarayaWatson::builder().blur(1.0).empty_window(EmptyWindow::Nan);
    /// assert!(builder.fit(&[0.0, 100.0], &[1.0, 5.0])?.predict(&[50.0])?[0].is_nan());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn empty_window(mut self, empty_window: EmptyWindow) -> Self {
        self.settings.empty_window = empty_window;
        self
    }

    /// The sparse-data floor: where a window holds less weight than this many rows at its centre,
    /// it grows, continuously, to reach past that many. Each polynomial term beyond the constant
    /// adds a row. 0 turns it off.
    ///
    /// The default is 3 for [`Blur::Auto`] and [`Blur::Local`], and 0 for a blur that you give. With those two in one column,
    /// a grown window also turns from a mean into a line, and the curve runs straight across any gap wider than the blur.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let (x, y) = ([0.0, 10.0, 20.0], [0.0, 6.0, 0.0]);
    /// assert_eq!(NadarayaWatson::builder().blur(1.0).fit(&x, &y)?.fitted()[1], 6.0);
    /// let grown = NadarayaWatson::builder().blur(1.0).floor(3).fit(&x, &y)?;
    /// assert!((grown.fitted()[1] - 4.0).abs() < 1e-12); // weights ¼, 1 and ¼
    /// # Ok::<(), Error>(())
    /// ```
    pub fn floor(mut self, rows: usize) -> Self {
        self.settings.floor = Some(rows);
        self
    }

    /// A callback, run before each trial fit and during long passes over the rows. `Break` cancels the work with
    /// [`Error::Cancelled`].
    ///
    /// The model keeps it, and reports [`Stage::Evaluating`](crate::Stage::Evaluating) from `predict`, the bands, `try_fitted`,
    /// `try_scores` and its other methods that can fail, unless they are short. A cancelled call leaves the model as it was.
    ///
    /// ```
    /// # use robust_nw::*;
    /// use std::ops::ControlFlow::{Break, Continue};
    ///
    /// let limited = RobustNw::builder().progress(|now| if now.trials < 2 { Continue(()) } else { Break(()) });
    /// assert_eq!(limited.fit(&[0.0, 1.0, 2.0, 3.0], &[1.0, 3.0, 2.0, 4.0]).unwrap_err(), Error::Cancelled);
    /// ```
    pub fn progress(
        mut self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.settings.progress = Some(Callback(Arc::new(callback)));
        self
    }
}
