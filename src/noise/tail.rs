//! Where a long tail ends. Real values thin out gradually, and bad ones stand beyond a gap.

use super::resolution::MIN_REPEAT_COUNT;
use crate::stats;

/// At most this fraction of the rows can lie beyond the gap.
const MAX_BEYOND_FRACTION: f64 = 0.05;
/// The values below a gap that show how fast the tail thins out.
const TAIL_ROWS: usize = 24;
/// A power-law tail leaves a gap of this many of its usual ones once in a thousand times.
const UNLIKELY_GAP: f64 = 8.0;

/// Twice the last distance before a gap wider than that, if there is one. Readings are known to within a `step`,
/// and those that are not positive are ignored.
pub(super) fn find_limit(mut distances: Vec<f64>, step: f64) -> Option<f64> {
    let (max_beyond_count, largest) =
        ((MAX_BEYOND_FRACTION * distances.len() as f64) as usize, stats::find_min_max(&distances).1);
    // Most records have no long tail, and this shows it without sorting.
    if stats::sum_pairs_parallel(&distances, &distances, |distance, _| f64::from(2.0 * distance >= largest))
        > max_beyond_count as f64
    {
        return None;
    }
    distances.retain(|&distance| distance > 0.0);
    let descending = |a: &f64, b: &f64| b.total_cmp(a);
    if max_beyond_count + TAIL_ROWS < distances.len() {
        distances.select_nth_unstable_by(max_beyond_count + TAIL_ROWS, descending);
        distances.truncate(max_beyond_count + TAIL_ROWS);
    }
    distances.sort_unstable_by(descending);
    distances.iter_mut().for_each(|distance| *distance += step);
    // Values beyond one gap say nothing about the next.
    let mut cut = 0;
    for index in 1..=max_beyond_count.min(distances.len().saturating_sub(MIN_REPEAT_COUNT)) {
        let (gap, tail) = (
            distances[index - 1] / distances[index],
            &distances[index..distances.len().min(index + TAIL_ROWS)],
        );
        // Hill's estimate. The gap in the logarithms after the kth largest is usually 1/k of it.
        let usual = || {
            tail.iter().map(|distance| (distance / tail[tail.len() - 1]).ln()).sum::<f64>()
                / (tail.len() - 1) as f64
        };
        if gap > 2.0 && (index - cut) as f64 * gap.ln() > UNLIKELY_GAP * usual() {
            cut = index;
        }
    }
    (cut > 0).then(|| 2.0 * distances[cut] - step)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn finds_gap_before_errors_but_not_in_pareto_tail() {
        let rng = &mut StdRng::seed_from_u64(0);
        let (mut false_gaps, mut missed) = (0, 0);
        for _ in 0..500 {
            let mut distances: Vec<f64> = (0..500).map(|_| rng.random::<f64>().powf(-0.7)).collect();
            false_gaps += usize::from(find_limit(distances.clone(), 0.0).is_some());
            let largest = distances.iter().copied().fold(0.0, f64::max);
            distances.extend((0..10).map(|_| largest * rng.random_range(4.0..30.0)));
            missed += usize::from(
                !find_limit(distances, 0.0).is_some_and(|limit| (largest..4.0 * largest).contains(&limit)),
            );
        }
        assert!(false_gaps <= 10 && missed <= 50, "{false_gaps}, {missed}");
    }
}
