//! The candidate periods of a regular series, from the autocorrelation of its first differences.

use super::clock::Clock;
use crate::{parallel, stats};

/// The longest period that is searched for, in spacings. It covers a day of minutes.
const MAX_PERIOD: usize = 1536;
/// A period must fit in the record this many times.
const MIN_CYCLE_COUNT: usize = 3;
/// The multiples of a lag that refine it.
const MAX_MULTIPLE_COUNT: usize = 8;
/// A period has at least this autocorrelation,
const MIN_AUTOCORRELATION: f64 = 0.1;
/// and this many of its standard errors.
const MIN_STANDARD_ERRORS: f64 = 3.0;
/// A divisor of the best lag is tried if it has this fraction of its autocorrelation.
const MIN_DIVISOR_FRACTION: f64 = 0.5;
/// Differences within this many times their median size are not clipped.
const MIN_CLIP_LIMIT: f64 = 6.0;
/// The fraction of the differences that is clipped on each side, since they may be faults.
const CLIPPED_FRACTION: f64 = 0.02;

/// The most autocorrelated lag in units of x, and before it the shortest divisor of that lag that is nearly as much.
pub(super) fn find_candidate_periods(x: &[f64], y: &[f64], clock: Clock) -> Vec<f64> {
    let Some((differences, spacing)) = collect_differences(x, y, clock) else { return Vec::new() };
    let len = differences.len();
    let autocovariances: Vec<f32> = parallel::run_vectorized(
        #[inline(always)]
        || {
            let mut sums = vec![0.0; len / MIN_CYCLE_COUNT + 1];
            for (lag, sum) in sums.iter_mut().enumerate() {
                *sum = compute_dot_product(&differences[..len - lag], &differences[lag..]);
            }
            sums
        },
    );
    // A smooth series is autocorrelated at short lags without any cycle.
    let is_falling = |lag: &usize| (0.0..autocovariances[lag - 1]).contains(&autocovariances[*lag]);
    let first_lag = (2..autocovariances.len()).find(|lag| !is_falling(lag)).unwrap_or(usize::MAX).max(3);
    let best =
        (first_lag..autocovariances.len()).max_by(|&a, &b| autocovariances[a].total_cmp(&autocovariances[b]));
    let significant =
        (MIN_STANDARD_ERRORS / (len as f64).sqrt()).max(MIN_AUTOCORRELATION) as f32 * autocovariances[0];
    let Some(best) = best.filter(|&lag| autocovariances[lag] > significant) else { return Vec::new() };
    let is_strong_divisor = |&count: &usize| {
        let multiples =
            (1..count).map(|multiple| autocovariances[(2 * multiple * best + count) / (2 * count)]);
        multiples.sum::<f32>() > MIN_DIVISOR_FRACTION as f32 * autocovariances[best] * (count - 1) as f32
    };
    let divisor =
        (2..=best / first_lag).rev().find(is_strong_divisor).map(|count| (2 * best + count) / (2 * count));
    let refine = |lag: usize| refine_lag(&autocovariances, lag, len) as f64 * spacing;
    divisor.into_iter().chain([best]).map(refine).collect()
}

/// The lag near `lag` whose multiples are most autocorrelated. The peak of a smooth cycle is too broad to
/// locate, but an error grows with each multiple.
fn refine_lag(autocovariances: &[f32], lag: usize, len: usize) -> usize {
    let max_lag = (lag + lag / 8).min(autocovariances.len() - 1);
    let multiple_count = ((autocovariances.len() - 1) / max_lag).min(MAX_MULTIPLE_COUNT);
    let sum_multiples = |lag: usize| {
        (1..=multiple_count)
            .map(|multiple| autocovariances[multiple * lag] / (len - multiple * lag) as f32)
            .sum::<f32>()
    };
    (lag - lag / 8..=max_lag).max_by(|&a, &b| sum_multiples(a).total_cmp(&sum_multiples(b))).unwrap_or(lag)
}

/// The centred and clipped differences of the middle of the series, one for each spacing and 0 in a gap,
/// and the mean length of a spacing.
fn collect_differences(x: &[f64], y: &[f64], clock: Clock) -> Option<(Vec<f32>, f64)> {
    let max_len = MIN_CYCLE_COUNT * MAX_PERIOD;
    let (mut differences, mut total_length, mut count) = (Vec::new(), 0.0, 0.0);
    for row in x.len().saturating_sub(max_len) / 2 + 1..x.len() {
        let distance = x[row] - x[row - 1];
        match (distance / clock.spacing + 0.5) as usize {
            _ if differences.len() >= max_len => break,
            0 => {}
            1 => {
                differences.push(y[row] - y[row - 1]);
                (total_length, count) = (total_length + distance, count + 1.0);
            }
            // A gap longer than the record would only lengthen it.
            steps => differences.extend(std::iter::repeat_n(f64::NAN, steps.min(MAX_PERIOD).min(x.len()))),
        }
    }
    differences.truncate(max_len);
    let mut sample = stats::sample_sorted(&differences);
    sample.retain(|&difference| !difference.is_nan() && difference != 0.0);
    let clipped_count = (CLIPPED_FRACTION * sample.len() as f64).ceil() as usize;
    let inner = sample.get(clipped_count..sample.len().checked_sub(clipped_count)?)?;
    // A sharp peak in each cycle must outlast the clipping.
    let min_limit = MIN_CLIP_LIMIT
        * stats::compute_median(&mut sample.iter().map(|value| value.abs()).collect::<Vec<_>>());
    let (low, high) = (inner.first()?.min(-min_limit), inner.last()?.max(min_limit));
    let clip = |difference: f64| difference.clamp(low, high) / (high - low);
    let mean =
        differences.iter().map(|&difference| clip(difference)).filter(|value| !value.is_nan()).sum::<f64>()
            / count;
    let standardize =
        |&difference: &f64| if difference.is_nan() { 0.0 } else { (clip(difference) - mean) as f32 };
    Some((differences.iter().map(standardize).collect(), total_length / count))
}

#[inline(always)]
fn compute_dot_product(a: &[f32], b: &[f32]) -> f32 {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    let mut sums = [0.0; 32];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..32 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn finds_period_of_noisy_sine() {
        let rng = &mut StdRng::seed_from_u64(0);
        for period in [7.0, 12.0, 24.0, 48.0].into_iter().cycle().take(40) {
            let x = Vec::from_fn(20 * period as usize, |row| row as f64);
            let y: Vec<f64> = x
                .iter()
                .map(|x| (x * std::f64::consts::TAU / period).sin() + 0.15 * rng.random::<f64>())
                .collect();
            assert_eq!(find_candidate_periods(&x, &y, Clock::new(&x))[0], period);
        }
    }
}
