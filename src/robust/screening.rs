//! The screening's settings, and its diagnostics.

use std::ops::RangeInclusive;

use crate::data::rows;
use crate::error::{Error, Result, require_setting};
pub use crate::settings::{MAX_PERIOD_COUNT, Seasonality};

/// The maximum that [`Screening::longest_burst`] takes.
pub const MAX_BURST: usize = 10_000;

/// How [`RobustNw`](crate::RobustNw) finds outliers.
///
/// The default runs the 2σ² loop on a running median, fits a model of the trend, the seasons and the
/// noise to the rows that are left, and drops only the rows that the model cannot explain.
/// [`PAPER`](Self::PAPER) is the paper's rule alone, on the kernel curve.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Screening {
    pub(crate) review: bool,
    pub(crate) factor: f64,
    pub(crate) passes: usize,
    pub(crate) threshold: Option<f64>,
    pub(crate) direction: Direction,
    pub(crate) noise_floor: f64,
    pub(crate) valid_range: Option<[f64; 2]>,
    pub(crate) longest_burst: usize,
    /// Whether the rows are only the latest of a feed, and so do not show which readings are rare.
    pub(crate) is_window: bool,
}

/// The side of the curve on which rows may be outliers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Direction {
    /// Either side.
    #[default]
    Both,
    /// Above it only.
    Up,
    /// Below it only.
    Down,
}

impl Direction {
    /// Whether a row on this side of the curve is screened.
    pub(crate) fn includes_side(self, is_above: bool) -> bool {
        self != if is_above { Self::Down } else { Self::Up }
    }
}

impl Default for Screening {
    fn default() -> Self {
        Self { review: true, passes: 20, ..Self::PAPER }
    }
}

impl Screening {
    /// Sopova and Chernova's rule: fit, drop the rows with r² > 2σ² where σ² is the mean of r²,
    /// and refit. It drops about 16% of clean Gaussian data.
    pub const PAPER: Self = Self {
        review: false,
        factor: 2.0,
        passes: 1,
        threshold: None,
        direction: Direction::Both,
        noise_floor: 0.0,
        valid_range: None,
        longest_burst: 12,
        is_window: false,
    };

    /// No screening: the plain fit, in a [`RobustNw`](crate::RobustNw).
    pub const OFF: Self = Self::PAPER.passes(0);

    /// The 2 of r² > 2σ².
    ///
    /// ```
    /// # use robust_nw::*;
    /// let three_sigma_clipping = RobustNw::builder().screening(Screening::PAPER.factor(9.0).passes(5));
    /// ```
    pub const fn factor(self, factor: f64) -> Self {
        Self { factor, ..self }
    }

    /// The maximum number of passes of the loop: 1 for [`PAPER`](Self::PAPER), 20 by default.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let twice = RobustNw::builder().blur(9.0).screening(Screening::PAPER.passes(2));
    /// let model = twice.fit(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0], &[0.0, 0.0, 900.0, 0.0, 9.0, 0.0])?;
    /// assert_eq!(model.outliers(), [2, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub const fn passes(self, passes: usize) -> Self {
        Self { passes, ..self }
    }

    /// How strict the default is: the [score](crate::RobustNw::scores) beyond which a row is a
    /// suspect. Lower drops more. The default, which [`threshold`](crate::RobustNw::threshold) reads back, rises
    /// with the number of rows so that most samples of Gaussian noise lose none. The paper's rule ignores it.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let only_gross_errors = RobustNw::builder().screening(Screening::default().threshold(10.0));
    /// ```
    pub const fn threshold(self, score: f64) -> Self {
        Self { threshold: Some(score), ..self }
    }

    /// Drops rows on one side of the curve only.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let flares_but_not_transits = RobustNw::builder().screening(Screening::default().direction(Direction::Up));
    /// ```
    pub const fn direction(self, direction: Direction) -> Self {
        Self { direction, ..self }
    }

    /// The minimum standard deviation of the noise, in the units of y: for instance, the resolution
    /// of an instrument whose last digit flickers.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let thermometer = RobustNw::builder().screening(Screening::default().noise_floor(0.1));
    /// ```
    pub const fn noise_floor(self, noise_floor: f64) -> Self {
        Self { noise_floor, ..self }
    }

    /// The readings that are possible at all. One outside the range is always dropped, whatever the
    /// direction. Either end may be infinite. Towards a finite end, no reading is taken for a sentinel and no
    /// long run for a fault.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let ph = RobustNw::builder().screening(Screening::default().valid_range(0.0..=14.0));
    /// assert_eq!(ph.fit(&[0.0, 1.0, 2.0], &[7.0, 99.0, 99.0])?.outliers(), [1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub const fn valid_range(self, range: RangeInclusive<f64>) -> Self {
        Self { valid_range: Some([*range.start(), *range.end()]), ..self }
    }

    /// The longest run of rows that can count as one fault: 12 by default, and at most [`MAX_BURST`].
    /// A longer run is a real shift, unless it is of a sentinel or lies far beyond the rest of the record.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let half_an_hour_of_minutes = RobustNw::builder().screening(Screening::default().longest_burst(30));
    /// ```
    pub const fn longest_burst(self, rows: usize) -> Self {
        Self { longest_burst: rows, ..self }
    }

    #[inline]
    pub(crate) fn is_in_range(&self, y: f64) -> bool {
        self.valid_range.is_none_or(|[low, high]| (low..=high).contains(&y))
    }

    /// Whether the valid range has no limit on this side, so that a fault there has to be inferred.
    pub(crate) fn is_open(&self, is_above: bool) -> bool {
        self.valid_range.is_none_or(|limits| limits[usize::from(is_above)].is_infinite())
    }

    /// The readings outside the valid range, ascending.
    pub(crate) fn list_out_of_range(&self, y: &[f64]) -> Vec<u32> {
        self.valid_range
            .map_or_else(Vec::new, |_| rows::select_indices(y.len(), |row| !self.is_in_range(y[row])))
    }

    /// Refuses readings of which none is valid.
    pub(crate) fn check_readings(&self, y: &[f64]) -> Result<()> {
        match self.valid_range {
            Some([low, high]) if !y.iter().any(|&y| self.is_in_range(y)) => {
                Err(Error::NoValidRows { rows: y.len(), low, high })
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn validate_settings(&self) -> Result<()> {
        let [low, high] = self.valid_range.unwrap_or_default();
        require_setting(!low.is_nan(), "valid_range.start", low, "a number")?;
        require_setting(high >= low, "valid_range.end", high, "at least `valid_range.start`")?;
        let burst = self.longest_burst;
        require_setting((1..=MAX_BURST).contains(&burst), "longest_burst", burst as f64, "in 1..=10000")?;
        let positive = |name, value: f64| {
            require_setting(value.is_finite() && value > 0.0, name, value, "positive and finite")
        };
        positive("factor", self.factor)?;
        positive("threshold", self.threshold.unwrap_or(1.0))?;
        let floor = self.noise_floor;
        require_setting(floor.is_finite() && floor >= 0.0, "noise_floor", floor, "finite and not negative")
    }
}

/// One pass of the 2σ² loop.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pass {
    /// The root mean squared residual of the rows kept before it. Under the default screening,
    /// these are from a running median, evened out along x and with gross errors cut short.
    pub sigma: f64,
    /// The rows that it dropped. The default screening may restore them.
    pub dropped: usize,
}

/// Why the 2σ² loop stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Stop {
    /// No kept row stood out.
    #[default]
    Settled,
    /// It had made all the passes allowed.
    PassLimit,
    /// Another pass would have left too few rows: under half by default, or none.
    TooFewRows,
}
