//! Stretches that are kept but may be faults: flat lines and level shifts.

use std::ops::Range;

use crate::data::rows;
use crate::stats;

/// The rows on each side of a run that show how often a reading repeats by chance.
const CONTEXT_SIZE: usize = 48;
/// The probability that chance alone puts a flat line anywhere in a record.
const FLAT_LINE_PROBABILITY: f64 = 1e-3;
/// A value is a resting one if several runs of it hold this fraction of the rows.
const MIN_RESTING_RUN_FRACTION: f64 = 0.1;
/// The fraction of the other rows that may reach the level of a shifted stretch.
const MAX_OVERLAP: f64 = 0.05;
/// Opposite steps differ in size by at most this factor.
const MAX_STEP_RATIO: f64 = 2.0;
/// The later steps that are tried as the end of a stretch.
const MAX_INNER_STEPS: usize = 8;

/// The runs of one value that are too long for the noise around them, and not at a resting value.
pub(super) fn find_flat_lines(y: &[f64]) -> Vec<Range<usize>> {
    let repeats = rows::select_pairs(y, &y[1..], |before, after| before == after);
    let count_repeats = |span: Range<usize>| {
        let [start, end] =
            [span.start, span.end].map(|bound| repeats.partition_point(|&row| (row as usize) < bound));
        end - start
    };
    let min_surprise = (y.len() as f64 / FLAT_LINE_PROBABILITY).ln();
    let is_too_long = |run: &Range<usize>| {
        let context = run.start.saturating_sub(CONTEXT_SIZE)..(run.end - 1 + CONTEXT_SIZE).min(y.len() - 1);
        let own_count = run.len() - 1;
        let probability =
            (count_repeats(context.clone()) - own_count + 1) as f64 / (context.len() - own_count + 2) as f64;
        // Near the turn of a smooth curve, a coarse reading repeats for several times as long as usual.
        let margin = 1.0 + 8.0 * probability;
        context.len() >= own_count + CONTEXT_SIZE / 2
            && -probability.ln() * own_count as f64 > margin * min_surprise
    };
    let runs = repeats.chunk_by(|a, b| a + 1 == *b).filter(|run| run.len() > 2);
    let mut runs: Vec<Range<usize>> =
        runs.map(|run| run[0] as usize..run[0] as usize + run.len() + 1).collect();
    runs.sort_by(|a, b| y[a.start].total_cmp(&y[b.start]));
    let mut flat_lines = Vec::new();
    for same_value in runs.chunk_by(|a, b| y[a.start] == y[b.start]) {
        let row_count: usize = same_value.iter().map(Range::len).sum();
        let is_frequent =
            same_value.len() > 1 && row_count as f64 >= MIN_RESTING_RUN_FRACTION * y.len() as f64;
        if !is_frequent {
            flat_lines.extend(same_value.iter().filter(|run| is_too_long(run)).cloned());
        }
    }
    flat_lines
}

/// The stretches longer than `longest_burst` between opposite steps, at a level that the other rows seldom reach.
/// `steps` has the first row after each step and its size, ascending.
pub(super) fn find_level_shifts(
    y: &[f64],
    steps: &[(usize, f64)],
    longest_burst: usize,
) -> Vec<Range<usize>> {
    let sample: Vec<usize> = stats::sample_indices(y.len(), 512).collect();
    let min_step = 0.5 * stats::compute_trimmed_range(&stats::sample_sorted(y), 0.25);
    let is_unusual = |span: &Range<usize>, step: f64| {
        let values = stats::sample_sorted(&y[span.clone()]);
        let (level, midpoint) = (values[values.len() / 2], y[span.start] - 0.5 * step);
        let stays_shifted =
            10 * values.iter().filter(|&&y| (y - midpoint) * step > 0.0).count() >= 9 * values.len();
        let others = sample.iter().filter(|row| !span.contains(row));
        let overlap = others.clone().filter(|&&row| (y[row] - level) * step >= 0.0).count();
        stays_shifted
            && step.abs() >= min_step
            && 2 * span.len() < y.len()
            && overlap as f64 <= MAX_OVERLAP * others.count() as f64
    };
    let mut shifts: Vec<Range<usize>> = Vec::new();
    for (index, &(start, step)) in steps.iter().enumerate() {
        let is_opposite =
            |exit: &&(usize, f64)| (MAX_STEP_RATIO.recip()..=MAX_STEP_RATIO).contains(&(-exit.1 / step));
        if shifts.last().is_none_or(|last| last.end <= start)
            && let Some(&(end, _)) = steps[index + 1..].iter().take(MAX_INNER_STEPS).find(is_opposite)
            && end - start > longest_burst
            && is_unusual(&(start..end), step)
        {
            shifts.push(start..end);
        }
    }
    shifts
}
