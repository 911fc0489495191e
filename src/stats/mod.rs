//! Descriptive statistics.

pub(crate) mod distributions;

use crate::parallel;

/// The standard deviation of normal noise whose √|value| has this mean.
pub(crate) fn estimate_sd_from_mean_root(mean_root: f64) -> f64 {
    (mean_root / 0.822_179).powi(2)
}

/// Up to `max` positions below `len`, ascending, evenly spread, with jitter against aliasing.
pub(crate) fn sample_indices(len: usize, max: usize) -> impl Iterator<Item = usize> + Clone {
    let stride = len.div_ceil(max).max(1);
    let jitter =
        move |i: usize| ((u64::from((i as u32).wrapping_mul(0x9E37_79B9)) * stride as u64) >> 32) as usize;
    (0..len / stride).map(move |i| i * stride + jitter(i))
}

/// A sorted subsample, for approximate quantiles.
pub(crate) fn sample_sorted(values: &[f64]) -> Vec<f64> {
    sort_values(sample_indices(values.len(), 256).map(|i| values[i]))
}

/// The values in their total order. They are sorted as integers, which is twice as fast.
pub(crate) fn sort_values(values: impl Iterator<Item = f64>) -> Vec<f64> {
    // Flips all but the sign of a negative value, both ways.
    let flip = |bits: i64| bits ^ (bits >> 63 & i64::MAX);
    let mut keys: Vec<i64> = values.map(|value| flip(value.to_bits() as i64)).collect();
    keys.sort_unstable();
    keys.into_iter().map(|key| f64::from_bits(flip(key) as u64)).collect()
}

/// The distance between the values that lie `fraction` of the way in from either end.
pub(crate) fn compute_trimmed_range(sorted: &[f64], fraction: f64) -> f64 {
    let skipped = (fraction * sorted.len() as f64) as usize;
    (sorted[sorted.len() - 1 - skipped] - sorted[skipped]).min(f64::MAX)
}

/// A robust standard deviation: from the quartiles, or wider quantiles where those tie. Never 0.
pub(crate) fn estimate_robust_sd(sorted: &[f64]) -> f64 {
    let ranges = [0.25, 0.05, 0.0].map(|fraction| compute_trimmed_range(sorted, fraction));
    ranges.into_iter().find(|&range| range > 0.0).map_or(1.0, |range| (range / 1.349).max(f64::MIN_POSITIVE))
}

/// The median, or 0 for no values. Reorders the values.
pub(crate) fn compute_median(values: &mut [f64]) -> f64 {
    if values.is_empty() {
        return 0.0;
    }
    let (half, even) = (values.len() / 2, values.len().is_multiple_of(2));
    let (below, &mut upper, _) = values.select_nth_unstable_by(half, f64::total_cmp);
    if even { upper.midpoint(find_min_max(below).1) } else { upper }
}

/// The minimum and the maximum value, NaN aside.
#[inline]
pub(crate) fn find_min_max(values: &[f64]) -> (f64, f64) {
    let mut low = [f64::INFINITY; 4];
    let mut high = [f64::NEG_INFINITY; 4];
    let mut widen = |lane: usize, value: f64| {
        low[lane] = if value < low[lane] { value } else { low[lane] };
        high[lane] = if value > high[lane] { value } else { high[lane] };
    };
    let (fours, rest) = values.as_chunks::<4>();
    fours.iter().for_each(|four| (0..4).for_each(|lane| widen(lane, four[lane])));
    rest.iter().for_each(|&value| widen(0, value));
    (low.into_iter().fold(f64::INFINITY, f64::min), high.into_iter().fold(f64::NEG_INFINITY, f64::max))
}

/// Σ term(aᵢ, bᵢ), in eight interleaved parts so that it runs on vectors.
#[inline(always)]
pub(crate) fn sum_pairs(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut parts = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..8 {
            parts[lane] += term(a[lane], b[lane]);
        }
    }
    let [p, q, r, s] = std::array::from_fn(|lane| parts[lane] + parts[lane + 4]);
    a_rest.iter().zip(b_rest).fold((p + r) + (q + s), |sum, (&a, &b)| sum + term(a, b))
}

/// [`sum_pairs`] for long lists, on threads and the widest vectors.
pub(crate) fn sum_pairs_parallel(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64 + Sync) -> f64 {
    let chunks = a.chunks(parallel::GRAIN_SIZE).zip(b.chunks(parallel::GRAIN_SIZE));
    let sum = |(a, b)| {
        parallel::run_vectorized(
            #[inline(always)]
            || sum_pairs(a, b, &term),
        )
    };
    parallel::map_jobs(a.len() / 2, chunks, sum).into_iter().sum()
}

/// The weighted root mean square, free of overflow. Values of weight 0 may be anything.
pub(crate) fn compute_rms(weights: &[f64], values: &[f64]) -> f64 {
    let total = sum_pairs_parallel(weights, weights, |weight, _| weight);
    let in_units_of = |unit: f64| {
        let inverse = unit.recip();
        let square =
            |weight: f64, value: f64| if weight > 0.0 { weight * (value * inverse).powi(2) } else { 0.0 };
        (sum_pairs_parallel(weights, values, square) / total).sqrt()
    };
    let unit = match in_units_of(1.0) {
        plain if plain < 1e-140 => 2f64.powi(-600),
        plain if plain.is_infinite() => 2f64.powi(600),
        plain => return plain,
    };
    unit * in_units_of(unit)
}

pub(crate) fn compute_gcd(a: usize, b: usize) -> usize {
    if a == 0 { b } else { compute_gcd(b % a, a) }
}

/// The logarithm of a positive normal number to within 2e-6, in steps that run on vectors.
#[inline(always)]
pub(crate) fn approximate_ln(value: f64) -> f64 {
    const FRACTION: u64 = (1 << 52) - 1;
    // The exponent's bits, set in the fraction of 2⁵², read as an integer.
    let exponent = f64::from_bits(value.to_bits() >> 52 | 1075 << 52) - f64::from_bits(1075 << 52) - 1022.5;
    let mantissa = f64::from_bits(value.to_bits() & FRACTION | 1f64.to_bits());
    let z = (mantissa - std::f64::consts::SQRT_2) / (mantissa + std::f64::consts::SQRT_2);
    exponent * std::f64::consts::LN_2 + z * (2.0 + z * z * (2.0 / 3.0 + z * z * 0.4))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn approximate_ln_matches_ln() {
        for value in (0..2000).map(|step| 1.9f64.powi(step - 1000)) {
            approx::assert_abs_diff_eq!(approximate_ln(value), value.ln(), epsilon = 2e-6);
        }
    }

    #[test]
    fn sampled_indices_ascend_within_bounds() {
        for len in [1, 99, 100, 101, 12_345] {
            let positions: Vec<usize> = sample_indices(len, 100).collect();
            assert!(positions.is_sorted_by(|a, b| a < b) && positions.len() <= 100);
            assert!(positions.last().is_some_and(|&last| last < len));
        }
    }
}
