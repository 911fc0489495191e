//! Estimates autocorrelated noise in a series.
//!
//! Means of 1, 2, 4… rows are compared with the line between their neighbours. How those contrasts
//! grow with the scale is a coarse spectrum, which needs no even spacing. It is fitted as white
//! noise plus a smooth trend, with and without AR(1) noise, by Whittle's likelihood.

use crate::stats;

/// The candidate correlations are those whose autocorrelation times, (1 + ρ)/(1 − ρ) rows, are the powers of this.
const TIME_GRID_RATIO: f64 = 1.4;
/// A scale needs this many means.
const MIN_MEAN_COUNT: usize = 6;
/// Fine scales are read from about this many means.
const MAX_MEAN_COUNT: usize = 1 << 12;
/// The fall in −2 ln L that is clear evidence of correlation.
const MIN_DEVIANCE_GAIN: f64 = 8.0;
/// A series must be this many autocorrelation times long to tell its noise from its trend.
const MIN_SERIES_TIMES: f64 = 25.0;
/// Rounds of the fit, each of which raises the likelihood.
const ITERATION_COUNT: usize = 40;

/// AR(1) noise, with or without white noise beside it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Correlation {
    /// Of the AR(1) part, between neighbouring rows.
    pub rho: f64,
    /// That part's fraction of the noise's variance.
    pub fraction: f64,
}

impl Correlation {
    /// Of all the noise, between neighbouring rows.
    pub fn get_lag1_correlation(self) -> f64 {
        self.fraction * self.rho
    }

    /// The integrated autocorrelation time: the rows that equal one independent reading.
    pub fn get_autocorrelation_time(self) -> f64 {
        1.0 + self.fraction * 2.0 * self.rho / (1.0 - self.rho)
    }

    /// The same in a triangular window that reaches `rows` each way: Σ (1 − |k|/rows) × the correlation at lag k.
    pub fn compute_windowed_time(self, rows: f64) -> f64 {
        let (rho, rows) = (self.rho, rows.max(1.0));
        1.0 + self.fraction * 2.0 * rho / (1.0 - rho) * (1.0 - (1.0 - rho.powf(rows)) / (rows * (1.0 - rho)))
    }

    /// The mean squared contrast at a scale, for a variance of 1.
    fn compute_contrast(self, rows: f64) -> f64 {
        let of_sum = |bins: f64| bins * rows * self.compute_windowed_time(bins * rows);
        (3.75 * of_sum(1.0) - 1.5 * of_sum(2.0) + 0.25 * of_sum(3.0)) / (rows * rows)
    }
}

/// The likeliest correlated noise in a series.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CorrelationEstimate {
    pub correlation: Correlation,
    /// Of the noise.
    pub variance: f64,
    /// Whether it is clearly likelier than independent noise.
    pub is_significant: bool,
    /// The rows in the finest scale at which the trend outweighs the noise.
    pub trend_scale: usize,
}

impl CorrelationEstimate {
    /// `None` if the series is too short or has no noise, or, unless `forced`, if it looks independent.
    pub fn new(x: &[f64], y: &[f64], forced: bool) -> Option<Self> {
        let scales = compute_spectrum(x, y);
        let independent = SpectrumFit::new(&scales, None)?;
        if independent.deviance < MIN_DEVIANCE_GAIN && !forced {
            return None;
        }
        let autocorrelation_times = std::iter::successors(Some(TIME_GRID_RATIO), |autocorrelation_time| {
            Some(autocorrelation_time * TIME_GRID_RATIO)
        });
        let coarsest = scales[scales.len() - 1].rows;
        let longest = (y.len() as f64 / MIN_SERIES_TIMES).max(TIME_GRID_RATIO);
        let fit = |autocorrelation_time: f64| {
            let rho = (autocorrelation_time - 1.0) / (autocorrelation_time + 1.0);
            Some((rho, autocorrelation_time <= longest, SpectrumFit::new(&scales, Some(rho))?))
        };
        // Longer autocorrelation times are tried too: if one fits best, the autocorrelation may be a trend.
        let fits = autocorrelation_times
            .take_while(|&autocorrelation_time| {
                autocorrelation_time <= if forced { longest } else { 4.0 * longest.min(coarsest) }
            })
            .filter_map(fit);
        let (rho, is_short, fit) = fits.min_by(|a, b| a.2.deviance.total_cmp(&b.2.deviance))?;
        let [white, autoregressive, trend] = fit.parts;
        let (correlation, variance) = (
            Correlation { rho, fraction: autoregressive / (white + autoregressive) },
            white + autoregressive,
        );
        let is_trend = |rows: &f64| trend * rows.powi(3) > variance * correlation.compute_contrast(*rows);
        (variance > 0.0).then(|| Self {
            correlation,
            variance,
            is_significant: is_short && independent.deviance - fit.deviance > MIN_DEVIANCE_GAIN,
            trend_scale: scales.iter().map(|scale| scale.rows).find(is_trend).unwrap_or(coarsest) as usize,
        })
    }
}

/// The contrasts between means of `rows` rows.
struct SpectralBand {
    rows: f64,
    square: f64,
    degrees_of_freedom: f64,
}

/// The scales up to the first peak, if any. A cycle makes one, and up to there it counts as trend.
fn compute_spectrum(x: &[f64], y: &[f64]) -> Vec<SpectralBand> {
    let halved =
        |values: &[f64]| values.as_chunks().0.iter().map(|[a, b]| 0.5 * a + 0.5 * b).collect::<Vec<f64>>();
    let (mut scales, mut means) = (vec![], None::<(Vec<f64>, Vec<f64>)>);
    loop {
        let (x, y) = means.as_ref().map_or((x, y), |(x, y)| (x, y));
        if y.len() < MIN_MEAN_COUNT {
            return scales;
        }
        let scale = SpectralBand::new(x, y, 2f64.powi(scales.len() as i32));
        let has_fallen = |finer: &SpectralBand| {
            let standard_error = (2.0 / scale.degrees_of_freedom + 2.0 / finer.degrees_of_freedom).sqrt();
            (2.0 * scale.square / finer.square).ln() < -2.0 * standard_error - 0.2
        };
        if scales.last().is_some_and(has_fallen) {
            return scales;
        }
        scales.push(scale);
        means = Some((halved(x), halved(y)));
    }
}

impl SpectralBand {
    fn new(x: &[f64], y: &[f64], rows: f64) -> Self {
        const RUN: usize = 256;
        let (mut total, mut count) = (0.0, 0);
        for run in stats::sample_indices((y.len() - 2).div_ceil(RUN), MAX_MEAN_COUNT / RUN) {
            let span = run * RUN..y.len().min((run + 1) * RUN + 2);
            for (x, y) in x[span.clone()].array_windows::<3>().zip(y[span].array_windows::<3>()) {
                // NaN, from x that cannot be told apart, gives the nearer end.
                let after = ((0.5 * x[1] - 0.5 * x[0]) / (0.5 * x[2] - 0.5 * x[0])).max(0.0);
                let contrast = y[1] - y[0] - after * (y[2] - y[0]);
                total += contrast * contrast * 0.75 / (1.0 - after + after * after);
                count += 1;
            }
        }
        // Neighbouring contrasts share two of their three means.
        Self { rows, square: total / f64::from(count), degrees_of_freedom: 0.5 * f64::from(count) }
    }
}

struct SpectrumFit {
    /// The variances of the white and the AR(1) noise, and the strength of the trend.
    parts: [f64; 3],
    /// −2 ln L, from that of a perfect fit.
    deviance: f64,
}

impl SpectrumFit {
    fn new(scales: &[SpectralBand], rho: Option<f64>) -> Option<Self> {
        if scales.len() < 3 || scales.iter().any(|scale| scale.square <= 0.0) {
            return None;
        }
        // A trend's contrasts grow with the cube of the scale: its spectrum falls as f⁻⁴.
        let shapes = |scale: &SpectralBand| {
            let autoregressive =
                rho.map_or(0.0, |rho| Correlation { rho, fraction: 1.0 }.compute_contrast(scale.rows));
            [1.5 / scale.rows, autoregressive, scale.rows.powi(3)].map(|shape| shape / scale.square)
        };
        let shapes: Vec<[f64; 3]> = scales.iter().map(shapes).collect();
        let ratio = |parts: [f64; 3], shape: &[f64; 3]| {
            parts[0] * shape[0] + parts[1] * shape[1] + parts[2] * shape[2]
        };
        let max = |part: usize| shapes.iter().map(|shape| shape[part]).fold(f64::MIN_POSITIVE, f64::max);
        let mut parts = [0, 1, 2].map(|part| 0.5 / max(part));
        // Each part is scaled by what is observed over what is modelled, where that part matters.
        for _ in 0..ITERATION_COUNT {
            let (mut observed, mut modelled) = ([0.0; 3], [f64::MIN_POSITIVE; 3]);
            for (scale, shape) in scales.iter().zip(&shapes) {
                let inverse = ratio(parts, shape).recip();
                for part in 0..3 {
                    modelled[part] += scale.degrees_of_freedom * shape[part] * inverse;
                    observed[part] += scale.degrees_of_freedom * shape[part] * inverse * inverse;
                }
            }
            parts = [0, 1, 2].map(|part| parts[part] * observed[part] / modelled[part]);
        }
        let deviance = |(scale, shape): (&SpectralBand, _)| {
            scale.degrees_of_freedom * (ratio(parts, shape).ln() + ratio(parts, shape).recip() - 1.0)
        };
        Some(Self { parts, deviance: scales.iter().zip(&shapes).map(deviance).sum() })
            .filter(|fit| fit.deviance.is_finite())
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn closed_forms_match_sums_over_row_pairs() {
        let noise = Correlation { rho: 0.7, fraction: 0.6 };
        let between =
            |a: i32, b: i32| if a == b { 1.0 } else { noise.fraction * noise.rho.powi((a - b).abs()) };
        for rows in [1, 2, 8] {
            let in_window: f64 = (-rows..=rows)
                .map(|lag| between(0, lag) * f64::from(rows - lag.abs()) / f64::from(rows))
                .sum();
            assert_relative_eq!(noise.compute_windowed_time(rows.into()), in_window, epsilon = 1e-12);

            let weight = |row: i32| if row / rows == 1 { 1.0 } else { -0.5 } / f64::from(rows);
            let pairs = (0..3 * rows).flat_map(|a| (0..3 * rows).map(move |b| (a, b)));
            let square: f64 = pairs.map(|(a, b)| weight(a) * weight(b) * between(a, b)).sum();
            assert_relative_eq!(noise.compute_contrast(rows.into()), square, epsilon = 1e-12);
        }
    }
}
