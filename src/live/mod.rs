//! A filter that screens each reading as it arrives, and never revises a result.

pub(crate) mod bank;
pub(crate) mod judge;

use std::collections::VecDeque;

use fearless_simd::{Level, Simd, dispatch};

use self::bank::{Bank, Forecast, Losses, Moments};
use self::judge::{Expected, Judge, Outcome};
use crate::error::{Argument, Error, Result, require_setting};
use crate::kernel::Kernel;
use crate::robust::{MAX_BURST, Screening};
use crate::sums::LANES;

/// x and y are scaled by this power of two, which keeps a bin's totals finite.
const VALUE_SCALE: f64 = 1.0 / 65_536.0;
/// The maximum number of later rows that enter a row's fitted value.
const MAX_LOOKAHEAD: usize = 32;
/// A later row enters it if each step up to it is under this many standard deviations of the noise.
const MAX_LOOKAHEAD_STEP: f64 = 6.0;
/// Equal, so that every fit starts with the same weight.
const INITIAL_LOSSES: [Losses; 2] = [[[1.0; LANES]; 2]; 2];

/// The result of [`Live`] for one row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reading {
    /// How many rows were pushed before it.
    pub row: usize,
    /// As pushed.
    pub x: f64,
    /// As pushed.
    pub y: f64,
    /// The curve at x. NaN if x is, or before any good reading.
    pub fitted: f64,
    /// The signed distance from the value that the other rows predict, in standard deviations of the
    /// noise. NaN for a missing row, and 0 until a few rows have shown some noise.
    pub score: f64,
    /// Whether it is a bad reading, which the curve ignores.
    pub outlier: bool,
}

/// Settings for a [`Live`] filter.
#[derive(Clone, Copy, Debug, Default)]
#[must_use = "a builder does nothing until `build`"]
pub struct LiveBuilder {
    pub(crate) delay: usize,
    pub(crate) kernel: Kernel,
    pub(crate) screening: Screening,
}

impl LiveBuilder {
    /// Returns each row's result this many rows later: 0 by default, and at most [`MAX_BURST`]. A run of bad
    /// readings can be told from a real step if it is no longer than this, and the curve is closer.
    pub fn delay(self, delay: usize) -> Self {
        Self { delay, ..self }
    }

    /// The kernel. Triangular by default.
    pub fn kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }

    /// How outliers are found. Under [`Screening::PAPER`], σ is that of the last few dozen rows.
    pub fn screening(self, screening: Screening) -> Self {
        Self { screening, ..self }
    }

    /// Makes a filter that has seen no rows.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn build(&self) -> Result<Live> {
        self.screening.validate_settings()?;
        require_setting(self.delay <= MAX_BURST, "delay", self.delay as f64, "at most 10000")?;
        Ok(Live { settings: *self, ..Live::new() })
    }
}

/// A smoother for a feed of readings. Each gets its fitted value, score and flag from the rows up to it
/// alone, or up to a set [delay](LiveBuilder::delay) after it. Time and memory for a reading are bounded.
///
/// ```
/// use robust_nw::Live;
///
/// let mut live = Live::builder().delay(3).build()?;
/// let mut readings = Vec::new();
/// for x in (0..100).map(f64::from) {
///     let y = if x == 40.0 { -9999.0 } else { (x / 20.0).sin() + 0.01 * (x * x).sin() };
///     readings.extend(live.push(x, y)?); // of the row 3 before this one
/// }
/// readings.extend(live.finish());
///
/// assert!(readings[40].outlier && (readings[40].fitted - 2f64.sin()).abs() < 0.02);
/// # Ok::<(), robust_nw::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Live {
    pub(crate) settings: LiveBuilder,
    /// The rows that have been returned.
    pub(crate) emitted_count: u64,
    /// The rows that have not, as pushed.
    pub(crate) waiting: VecDeque<[f64; 2]>,
    pub(crate) last_x: f64,
    /// Holds the good rows since the last step.
    pub(crate) bank: Bank,
    /// Of the fits to earlier rows, and of those to later rows too.
    pub(crate) losses: [Losses; 2],
    pub(crate) judge: Judge,
}

impl Default for Live {
    fn default() -> Self {
        Self::new()
    }
}

impl Live {
    /// A filter with the defaults, which returns each result at once.
    pub fn new() -> Self {
        Self {
            settings: LiveBuilder::default(),
            emitted_count: 0,
            waiting: VecDeque::new(),
            last_x: f64::MIN,
            bank: Bank::default(),
            losses: INITIAL_LOSSES,
            judge: Judge::default(),
        }
    }

    /// Starts from the defaults.
    pub fn builder() -> LiveBuilder {
        LiveBuilder::default()
    }

    /// Takes the next row, and returns the result of the one that is `delay` rows before it, if there is one.
    /// NaN in x or y marks the row as missing.
    ///
    /// # Errors
    /// If a value is infinite, or x is less than an earlier one. The filter is then as it was.
    pub fn push(&mut self, x: f64, y: f64) -> Result<Option<Reading>> {
        let row = (self.emitted_count as usize).wrapping_add(self.waiting.len());
        for (argument, value) in [(Argument::X, x), (Argument::Y, y)] {
            if value.is_infinite() {
                return Err(Error::Infinite { argument, row, column: 0, value });
            }
        }
        if x < self.last_x {
            return Err(Error::DecreasingX { row, value: x, previous: self.last_x });
        }
        self.last_x = self.last_x.max(x);
        self.waiting.push_back([x, y]);
        Ok(if self.waiting.len() > self.settings.delay { self.emit_reading() } else { None })
    }

    /// Returns the results of the rows that are still waiting.
    pub fn finish(mut self) -> Vec<Reading> {
        std::iter::from_fn(|| self.emit_reading()).collect()
    }

    fn emit_reading(&mut self) -> Option<Reading> {
        let [x, y] = self.waiting.pop_front()?;
        let mut reading = Reading {
            row: self.emitted_count as usize,
            x,
            y,
            fitted: f64::NAN,
            score: f64::NAN,
            outlier: false,
        };
        self.emitted_count = self.emitted_count.wrapping_add(1);
        if !x.is_nan() {
            dispatch!(Level::new(), simd => self.evaluate_reading(simd, &mut reading));
        }
        Some(reading)
    }

    #[inline(always)]
    fn evaluate_reading<S: Simd>(&mut self, simd: S, reading: &mut Reading) {
        let row @ [x, y] = [reading.x, reading.y];
        let mut behind = self.forecast_from_past(simd, x);
        let mut is_good = false;
        if !y.is_nan() {
            let expected = behind.as_ref().map(|(_, forecast)| summarize_forecast(forecast));
            let outcome;
            (outcome, reading.score) = self.judge.judge(&self.settings, row, expected, &self.waiting);
            is_good = outcome.is_good();
            reading.outlier = !is_good;
            if let Outcome::Step(earlier) | Outcome::Relearn { earlier, .. } = &outcome {
                self.restart_windows(earlier, matches!(outcome, Outcome::Relearn { .. }));
                behind = self.forecast_from_past(simd, x);
            }
        }
        let Some((moments, forecast)) = behind else {
            if is_good {
                self.add_good_row(simd, row, None);
                reading.fitted = y;
            }
            return;
        };
        let mut around = None;
        if !self.waiting.is_empty() {
            let (mut ahead, level) =
                ([[0.0; 2]; MAX_LOOKAHEAD], if is_good { y } else { unscale_value(forecast.value) });
            let count = self.collect_lookahead(level, &mut ahead);
            around = Some(moments.with_rows(self.settings.kernel, &ahead[..count]).forecast(&self.losses[1]));
        }
        let best = around.as_ref().unwrap_or(&forecast);
        let fitted = unscale_value(if is_good { best.with_reading(y * VALUE_SCALE) } else { best.value });
        if is_good {
            if let Some(around) = &around {
                around.update_losses(&mut self.losses[1], y * VALUE_SCALE, self.judge.sd(y) * VALUE_SCALE);
            }
            self.add_good_row(simd, row, Some(&forecast));
        }
        // The curve crosses 0 only if a good reading has.
        reading.fitted = match self.judge.extremes {
            [0.0, _] => fitted.max(0.0),
            [_, 0.0] => fitted.min(0.0),
            _ => fitted,
        };
    }

    /// The windows on the earlier good rows and their forecast, if there are any.
    #[inline(always)]
    fn forecast_from_past<S: Simd>(&self, simd: S, x: f64) -> Option<(Moments<S>, Forecast<S>)> {
        if self.bank.rows == 0 {
            return None;
        }
        let moments = self.bank.moments(simd, self.settings.kernel, x * VALUE_SCALE);
        Some((moments, moments.forecast(&self.losses[0])))
    }

    /// Lists the waiting rows that continue a level without a jump. They are not yet screened.
    #[inline(always)]
    fn collect_lookahead(&self, mut level: f64, ahead: &mut [[f64; 2]; MAX_LOOKAHEAD]) -> usize {
        let (longest, mut count) = (MAX_LOOKAHEAD_STEP * self.judge.sd(level), 0);
        for &[x, y] in self.waiting.iter().take(MAX_LOOKAHEAD) {
            if (y - level).abs() <= longest && !x.is_nan() && self.settings.screening.is_in_range(y) {
                (ahead[count], level, count) = ([x * VALUE_SCALE, y * VALUE_SCALE], y, count + 1);
            }
        }
        count
    }

    /// Updates the windows with a good row, and the losses with its forecast error.
    #[inline(always)]
    fn add_good_row<S: Simd>(&mut self, simd: S, [x, y]: [f64; 2], forecast: Option<&Forecast<S>>) {
        if let Some(forecast) = forecast {
            self.judge.learn(summarize_forecast(forecast).residual(y));
            forecast.update_losses(&mut self.losses[0], y * VALUE_SCALE, self.judge.sd(y) * VALUE_SCALE);
        }
        let [min, max] = self.judge.extremes;
        self.judge.extremes = [min.min(y), max.max(y)];
        self.bank.add(simd, [x * VALUE_SCALE, y * VALUE_SCALE]);
    }

    /// Empties the windows, and fills them with these rows. It may also reset the noise and the losses.
    #[cold]
    fn restart_windows(&mut self, rows: &[[f64; 2]], resets_noise: bool) {
        self.bank.rows = 0;
        if resets_noise {
            (self.losses, self.judge.size, self.judge.abs_residuals, self.judge.extremes) =
                (INITIAL_LOSSES, 0.0, 0, [0.0; 2]);
        }
        dispatch!(Level::new(), simd => {
            for &row in rows {
                let behind = self.forecast_from_past(simd, row[0]);
                self.add_good_row(simd, row, behind.as_ref().map(|(_, forecast)| forecast));
            }
        });
    }
}

/// From the bank's units to y's.
#[inline(always)]
fn unscale_value(value: f64) -> f64 {
    (value / VALUE_SCALE).clamp(f64::MIN, f64::MAX)
}

#[inline(always)]
fn summarize_forecast<S: Simd>(forecast: &Forecast<S>) -> Expected {
    // The forecast's own variance is share / (1 − share) of the noise's.
    Expected { value: unscale_value(forecast.value), sureness: (1.0 - forecast.self_weight).max(0.0).sqrt() }
}
