//! Decides whether a series' autocorrelation is noise, which the curve removes, or signal, which it follows.
//!
//! Flattening a real feature is the worse mistake, so any doubt makes it signal.

use super::BandwidthSelector;
use crate::blur::bins::PilotBandwidth;
use crate::blur::correlation::CorrelationEstimate;
use crate::error::Result;
use crate::local::Smoother;
use crate::parallel;
use crate::stats::{self, distributions};

/// The blur must span this many autocorrelation times, or the noise cannot be told from the curve.
const MIN_BLUR_TIMES: f64 = 3.0;
/// Cycles are sought at up to this many lags, on this many rows.
const MAX_LAG: usize = 256;
const CYCLE_ROWS: usize = 2048;
/// An autocorrelation rebounds if it rises again by this much, and by this many standard errors.
const MIN_CYCLE_REBOUND: f64 = 0.15;
const REBOUND_STANDARD_ERRORS: f64 = 3.5;
/// An event is this many consecutive rows, each beyond the 1/n quantile of the noise.
const EVENT_ROWS: usize = 5;

/// The correlated noise of a series, if removing it removes no cycle and no event.
pub(super) fn detect_correlated_noise(
    selector: &BandwidthSelector<'_>,
    forced: bool,
) -> Result<Option<CorrelationEstimate>> {
    let standardized = selector.standardized;
    // Rows at one x are in no order.
    if !standardized.rows.is_series()
        || !forced && 10 * standardized.count_unique_points() < 9 * standardized.rows.len()
    {
        return Ok(None);
    }
    let series = standardized.create_bins(1).means;
    let Some(estimate) = CorrelationEstimate::new(&series.x, &series.y, forced) else { return Ok(None) };
    let autocorrelation_time = estimate.correlation.get_autocorrelation_time();
    if forced {
        return Ok(Some(estimate));
    }
    if !estimate.is_significant
        || (estimate.trend_scale as f64) < 0.25 * MIN_BLUR_TIMES * autocorrelation_time
    {
        return Ok(None);
    }
    let selector = BandwidthSelector { correlated: Some(estimate), ..*selector };
    let PilotBandwidth { blur, bin_size, .. } = selector.select_pilot(0, None)?;
    let bins = standardized.create_bins(bin_size).means;
    let smoother =
        Smoother { kernel: selector.kernel, ..Smoother::new_local_mean(&bins, blur.clone(), selector.floor) };
    // The bins are fine enough for the curve to be level in each.
    let by_bin = smoother.compute_values(bins.get_coords());
    let curve = parallel::collect_indexed(series.len(), |row| by_bin[row / bin_size]);
    let residuals: Vec<f64> = parallel::map_pairs(&series.y, &curve, |y, curve| y - curve);

    let gap = |row: usize| series.x[row + 1] - series.x[row];
    let spacing =
        stats::compute_median(&mut stats::sample_indices(series.len() - 1, 64).map(gap).collect::<Vec<_>>());
    let rows_in_blur = (blur[0] * selector.kernel.get_reach() / spacing).min(series.len() as f64);
    let is_plain = rows_in_blur >= MIN_BLUR_TIMES * autocorrelation_time
        && 2.0 * estimate_sign_correlation(&residuals) > estimate.correlation.get_lag1_correlation()
        && !has_cycle(&residuals, rows_in_blur as usize)
        && !has_event(&residuals, &curve, rows_in_blur as usize);
    Ok(is_plain.then_some(estimate))
}

/// The correlation between neighbours, from their signs alone. Steps pass for correlated noise in a
/// spectrum, but leave most rows without any.
fn estimate_sign_correlation(residuals: &[f64]) -> f64 {
    let agreements = stats::sum_pairs_parallel(&residuals[1..], &residuals[..residuals.len() - 1], |a, b| {
        (a * b).signum()
    });
    (std::f64::consts::FRAC_PI_2 * agreements / residuals.len() as f64).sin()
}

/// Whether the residuals' autocorrelation rebounds after falling, within a blur or so.
fn has_cycle(residuals: &[f64], rows_in_blur: usize) -> bool {
    let some =
        &residuals[residuals.len().saturating_sub(CYCLE_ROWS) / 2..][..residuals.len().min(CYCLE_ROWS)];
    let product =
        |lag: usize| stats::sum_pairs_parallel(&some[..some.len() - lag], &some[lag..], |a, b| a * b);
    let (total, mut lowest, mut squares) = (product(0), 1f64, 1.0);
    (1..(2 * rows_in_blur).min(MAX_LAG).min(some.len() / 4)).any(|lag| {
        let correlation = product(lag) / total;
        if correlation < lowest {
            // Bartlett's variance, from the lags at which it was still falling.
            (lowest, squares) = (correlation, squares + 2.0 * correlation.max(0.0).powi(2));
        }
        correlation - lowest.max(0.0)
            > MIN_CYCLE_REBOUND.max(REBOUND_STANDARD_ERRORS * (squares / some.len() as f64).sqrt())
    })
}

/// Whether a run of rows lies far off the curve, where the curve itself hardly moves.
fn has_event(residuals: &[f64], curve: &[f64], rows_in_blur: usize) -> bool {
    let mut sizes: Vec<f64> =
        stats::sample_indices(residuals.len(), 1024).map(|row| residuals[row].abs()).collect();
    let far = stats::compute_median(&mut sizes) / distributions::compute_normal_quantile(0.25)
        * distributions::compute_normal_quantile(1.0 / residuals.len() as f64);
    let (mut run, mut min) = (0, f64::INFINITY);
    residuals.iter().enumerate().any(|(row, residual)| {
        (run, min) =
            if residual.abs() > far { (run + 1, min.min(residual.abs())) } else { (0, f64::INFINITY) };
        run == EVENT_ROWS && {
            let (low, high) = stats::find_min_max(
                &curve[row.saturating_sub(rows_in_blur)..curve.len().min(row + rows_in_blur)],
            );
            min > 0.5 * (high - low)
        }
    })
}
