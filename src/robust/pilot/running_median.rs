//! A running median and a local scale that outliers cannot distort, for the 2σ² loop to start from.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use crate::data::rows::{self, Rows};
use crate::local::store;
use crate::noise::resolution::MIN_REPEAT_COUNT;
use crate::parallel;
use crate::stats;
use crate::sums::LANES;

/// The rows that are scored at a time, which stay in the cache.
const CHUNK_SIZE: usize = 2048;
/// Scores are cut off here, so that one pass of the loop takes gross errors of every size.
const MAX_SCORE: f64 = 100.0;
/// The rows on each side of the running median.
const HALF_WINDOW: usize = 5;
/// The moves behind each local noise level.
const BLOCK_SIZE: usize = 48;
/// The lower tercile of the moves of normal noise, in standard deviations: √2·Φ⁻¹(⅔). It holds
/// while a third of the moves are between good rows.
const TERCILE: f64 = 0.609;

/// Each row's residual from the running median in local standard deviations, and a typical one of those.
/// The curve bridges runs of up to `longest_burst` rows that it leaves by over `limit` of them.
pub(super) fn compute_scores(
    rows: &Rows,
    values: &[f64],
    floor: f64,
    longest_burst: usize,
    limit: f64,
) -> (Vec<f64>, f64) {
    let (mut curve, scales) = (compute_running_median(values), BlockScales::new(rows, values, floor));
    bridge_bursts(&mut curve, longest_burst, &scales, limit);
    let mut scores = curve;
    parallel::map_jobs(4 * rows.len(), scores.chunks_mut(CHUNK_SIZE).enumerate(), |(chunk, scores)| {
        let first = chunk * CHUNK_SIZE;
        for (span, scale) in scales.iter_blocks(first..first + scores.len()) {
            let (scores, inverse_scale) = (&mut scores[span.start - first..span.end - first], scale.recip());
            scores
                .iter_mut()
                .zip(&values[span])
                .for_each(|(score, value)| *score = (value - *score) * inverse_scale);
        }
        if let Some(weights) = &rows.weights {
            scores.iter_mut().zip(&weights[first..]).for_each(|(score, weight)| *score *= weight.sqrt());
        }
        scores.iter_mut().for_each(|score| *score = score.clamp(-MAX_SCORE, MAX_SCORE));
    });
    (scores, stats::compute_median(&mut { scales.by_block }))
}

/// The median of the rows around each one, with the series reflected at its ends.
fn compute_running_median(y: &[f64]) -> Vec<f64> {
    let mut medians = vec![0.0; y.len()];
    let last = y.len() as isize - 1;
    let reflected = |index: isize| y[(last - (last - index.abs()).abs()).max(0) as usize];
    parallel::map_jobs(4 * y.len(), medians.chunks_mut(CHUNK_SIZE).enumerate(), |(chunk, medians)| {
        let (start, len) =
            ((chunk * CHUNK_SIZE) as isize - HALF_WINDOW as isize, medians.len() + 2 * HALF_WINDOW + LANES);
        let inside = usize::try_from(start).ok().and_then(|start| y.get(start..start + len));
        let around: Cow<'_, [f64]> =
            inside.map_or_else(|| (start..).take(len).map(reflected).collect(), Cow::from);
        dispatch!(Level::new(), simd => {
            for first in (0..medians.len()).step_by(LANES) {
                store(compute_medians(simd, &around[first..][..2 * HALF_WINDOW + LANES]), medians, first);
            }
        });
    });
    medians
}

/// The medians of eight overlapping windows: the greatest of the least `HALF_WINDOW` + 1 values in each.
#[inline(always)]
fn compute_medians<S: Simd>(simd: S, values: &[f64]) -> f64x8<S> {
    let mut min = [f64x8::splat(simd, f64::INFINITY); HALF_WINDOW + 1];
    for start in 0..=2 * HALF_WINDOW {
        let mut value = f64x8::from_slice(simd, &values[start..][..LANES]);
        for slot in &mut min {
            (*slot, value) = (slot.min(value), slot.max(value));
        }
    }
    min[HALF_WINDOW]
}

/// The noise's standard deviation in blocks of rows, from the moves between rows that differ.
struct BlockScales {
    /// The row after each block.
    ends: Vec<usize>,
    by_block: Vec<f64>,
}

impl BlockScales {
    fn new(rows: &Rows, values: &[f64], floor: f64) -> Self {
        let moving = rows::select_indices(rows.len() - 1, |row| rows.y[row] != rows.y[row + 1]);
        // A handful of events on a constant cannot be told from spikes.
        if moving.len() + 1 < 2 * MIN_REPEAT_COUNT && 2 * moving.len() <= rows.len() {
            return Self { ends: vec![rows.len()], by_block: vec![floor] };
        }
        let count = (moving.len() / BLOCK_SIZE).max(1);
        let block = |block: usize| {
            &moving
                [block * BLOCK_SIZE..if block + 1 == count { moving.len() } else { (block + 1) * BLOCK_SIZE }]
        };
        let mut ends: Vec<usize> = (1..count).map(|next| block(next)[0] as usize + 1).collect();
        ends.push(rows.len());

        let median_distance = OnceLock::new();
        let scale = |index: usize| {
            let mut sizes = [0; 2 * BLOCK_SIZE];
            for (size, row) in sizes.iter_mut().zip(block(index).iter().map(|&row| row as usize)) {
                let min_weight =
                    rows.weights.as_ref().map_or(1.0, |weights| weights[row].min(weights[row + 1]).sqrt());
                // Sizes are not negative, so their bits sort as they do.
                *size = (((values[row + 1] - values[row]).abs() - floor).max(0.0) * min_weight).to_bits();
            }
            let moves = block(index).len();
            let scale = f64::from_bits(*sizes[..moves].select_nth_unstable(moves / 3).1) / TERCILE;
            // Where most rows stand still, the few that move may all be bad.
            let is_sparse = 2 * moves < ends[index] - if index == 0 { 0 } else { ends[index - 1] };
            if is_sparse {
                scale.min(*parallel::get_or_compute(&median_distance, || compute_median_distance(&rows.y)))
            } else {
                scale
            }
        };
        let chunks = parallel::map_jobs(4 * moving.len(), (0..count).step_by(64), |first| {
            (first..count.min(first + 64)).map(scale).collect::<Vec<_>>()
        });
        let raw_scales = chunks.concat();
        // A median over three blocks outvotes one in which bad rows crowd.
        let compute_median_of_three = |index: usize| {
            let (before, after) = (
                raw_scales[if index == 0 { 2.min(count - 1) } else { index - 1 }],
                raw_scales[if index + 1 < count { index + 1 } else { index.saturating_sub(2) }],
            );
            raw_scales[index].clamp(before.min(after), before.max(after)).max(floor)
        };
        Self { by_block: (0..count).map(compute_median_of_three).collect(), ends }
    }

    /// The parts of a span that lie in one block, each with its level.
    fn iter_blocks(&self, span: Range<usize>) -> impl Iterator<Item = (Range<usize>, f64)> {
        let (first, mut start) = (self.ends.partition_point(|&end| end <= span.start), span.start);
        self.ends[first..].iter().zip(&self.by_block[first..]).map_while(move |(&end, &scale)| {
            let part = std::mem::replace(&mut start, end)..end.min(span.end);
            (!part.is_empty()).then_some((part, scale))
        })
    }
}

/// How far from the median the readings that differ from it usually are.
fn compute_median_distance(y: &[f64]) -> f64 {
    let centre = stats::compute_median(&mut stats::sample_sorted(y));
    let distances: Vec<f64> = y.iter().filter(|&&y| y != centre).map(|y| (y - centre).abs()).collect();
    stats::compute_median(&mut stats::sample_sorted(&distances))
}

/// Replaces by a chord each run of at most `longest` rows that the curve jumps to and back from.
/// A running median follows any burst that fills half its window.
fn bridge_bursts(curve: &mut [f64], longest: usize, scales: &BlockScales, limit: f64) {
    let mut bridged_to = 0;
    for (span, scale) in scales.iter_blocks(1..curve.len()) {
        let (before, after) = (&curve[span.start - 1..], &curve[span.clone()]);
        for start in rows::select_pairs(before, after, |before, after| (after - before).abs() > limit * scale)
        {
            let start = span.start + start as usize;
            let (before, jump) = (curve[start - 1], curve[start] - curve[start - 1]);
            let has_returned = |&row: &usize| (curve[row] - before) / jump < 0.5;
            let end = (start + 1..curve.len()).take(longest).find(has_returned);
            if let Some(end) =
                end.filter(|&end| start > bridged_to && (curve[end - 1] - curve[end]) / jump > 0.5)
            {
                let rise = (curve[end] - before) / (end + 1 - start) as f64;
                (start..end).for_each(|row| curve[row] = before + rise * (row + 1 - start) as f64);
                bridged_to = end;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn running_median_matches_sorted_windows() {
        let rng = &mut StdRng::seed_from_u64(0);
        for len in [6, 13, 2 * CHUNK_SIZE + 99] {
            let y: Vec<f64> = (0..len).map(|_| rng.random()).collect();
            let reflected: Vec<f64> = y[1..=HALF_WINDOW]
                .iter()
                .rev()
                .chain(&y)
                .chain(y.iter().rev().skip(1).take(HALF_WINDOW))
                .copied()
                .collect();
            let expected: Vec<f64> = reflected
                .windows(2 * HALF_WINDOW + 1)
                .map(|window| stats::compute_median(&mut window.to_vec()))
                .collect();
            assert_eq!(compute_running_median(&y), expected);
        }
    }

    #[test]
    fn bridges_only_short_runs_between_jumps() {
        let mut curve = [0.0, 9.0, 9.0, 3.0, 3.0, 20.0, 20.0, 20.0, 3.0, 9.0, 7.0, 5.0, 3.0];
        bridge_bursts(&mut curve, 2, &BlockScales { ends: vec![13], by_block: vec![1.0] }, 4.0);
        assert_eq!(curve[..8], [0.0, 1.0, 2.0, 3.0, 3.0, 20.0, 20.0, 20.0]);
    }
}
