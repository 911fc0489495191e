//! The step between the values that readings can take.

use crate::stats;

/// The step is read from this many blocks of this many rows. Neighbouring rows take neighbouring values.
const BLOCK_COUNT: usize = 8;
const BLOCK_SIZE: usize = 48;

/// Fewer rows than this at a value do not show that it is one of the usual ones.
pub(crate) const MIN_REPEAT_COUNT: usize = 8;
/// Each value found between two repeated ones cancels this many of their repeats.
const OFF_GRID_COST: usize = 4;

/// The usual step between neighbouring values of y, or 0 if they show none. `one` is 1 in y's units.
pub(crate) fn estimate_step(y: &[f64], one: f64) -> f64 {
    let runs = stats::sample_indices(y.len().div_ceil(BLOCK_SIZE), BLOCK_COUNT);
    let values =
        stats::sort_values(runs.flat_map(|run| y.iter().skip(run * BLOCK_SIZE).take(BLOCK_SIZE)).copied());
    find_median_gap(&values).max(if are_counts(&values, one) { one } else { 0.0 })
}

/// Whether the values are integers from 0 up, but for a few that may be bad.
fn are_counts(values: &[f64], one: f64) -> bool {
    let other_count = values.iter().filter(|&&value| value < 0.0 || (value / one).fract() != 0.0).count();
    let nonzero_count = values.iter().filter(|&&value| value != 0.0).count();
    10 * other_count <= values.len() && 2 * other_count <= nonzero_count
}

/// The median gap between neighbouring repeated values, weighted by the repeats of the rarer one.
fn find_median_gap(sorted: &[f64]) -> f64 {
    let (mut gaps, mut previous, mut between) = (Vec::new(), &sorted[..0], 0);
    for run in sorted.chunk_by(|a, b| a == b) {
        if run.len() == 1 {
            between += 1;
            continue;
        }
        let repeats = run.len().min(previous.len()).saturating_sub(1 + OFF_GRID_COST * between);
        gaps.extend((0..repeats).map(|_| run[0] - previous[0]));
        (previous, between) = (run, 0);
    }
    if gaps.len() + 1 < MIN_REPEAT_COUNT { 0.0 } else { stats::compute_median(&mut gaps) }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn finds_gap_between_repeated_values() {
        let repeated = |runs: &[(f64, usize)]| {
            runs.iter().flat_map(|&(value, count)| vec![value; count]).collect::<Vec<_>>()
        };
        let ramp: Vec<f64> = (0..200).map(|row| (0.37 * f64::from(row)).clamp(9.5, 60.5)).collect();
        for (y, expected) in [
            (repeated(&[(19.9, 12), (20.0, 220), (20.01, 1), (20.1, 12)]), 0.1),
            (repeated(&[(0.0, 99), (1.0, 1)]), 1.0),
            (repeated(&[(0.5, 99), (7.5, 3)]), 0.0),
            (ramp, 0.0),
        ] {
            assert_relative_eq!(estimate_step(&y, 1.0), expected, epsilon = 1e-9);
        }
    }
}
