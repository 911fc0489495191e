//! Error codes and dropouts: one exact value, many times over, far from all the others.
//!
//! These are too many, or too long in a row, to stand out from their neighbours.

use crate::data::rows::{self, Rows};
use crate::noise::resolution::MIN_REPEAT_COUNT;
use crate::noise::transform::MIN_RESTING_FRACTION;
use crate::stats;

/// This many spreads from the other values, a repeated one is a sentinel wherever it occurs.
pub(crate) const SENTINEL_MIN_DISTANCE: f64 = 10.0;
/// The fraction of the rows that a sentinel may hold doubles at this many spreads, up to a half.
const DOUBLING_DISTANCE: f64 = 50.0;

/// The rows of a sorted sample that hold a sentinel, ascending.
pub(super) fn find_sentinels(rows: &Rows, longest_burst: usize) -> Vec<u32> {
    let bulk = Bulk::new(&rows.y);
    let get_reading = |row: &u32| rows.y[*row as usize];
    let mut far_rows = rows::select_pairs(&rows.y, &rows.y, |y, _| bulk.is_far(y));
    // Equal values end up side by side, from the nearest outwards, with their rows still ascending.
    far_rows.sort_by(|a, b| {
        let [a, b] = [a, b].map(get_reading);
        (a > bulk.high * 2.0)
            .cmp(&(b > bulk.high * 2.0))
            .then(bulk.compute_excess(a).total_cmp(&bulk.compute_excess(b)))
    });
    let mut sentinels = Vec::new();
    for side in
        far_rows.chunk_by(|a, b| (get_reading(a) > bulk.high * 2.0) == (get_reading(b) > bulk.high * 2.0))
    {
        let mut start = 0;
        for same_value in side.chunk_by(|a, b| get_reading(a) == get_reading(b)) {
            // A value in a tail, as of rain, is less frequent than those just inside it.
            let value = get_reading(&same_value[0]);
            let tail_start = side.partition_point(|row| {
                bulk.compute_excess(get_reading(row)) < 0.5 * bulk.compute_excess(value)
            });
            let is_isolated = same_value.len() > start - tail_start.min(start) || is_conventional(value);
            if same_value.len() > longest_burst
                && is_isolated
                && bulk.is_sentinel(rows, same_value, longest_burst)
            {
                sentinels.extend(same_value);
            }
            start += same_value.len();
        }
    }
    sentinels.sort_unstable();
    sentinels
}

/// Whether loggers write the value for "no reading": nines, as in −999 or 9999.9, or the limit of a number type.
fn is_conventional(value: f64) -> bool {
    let magnitude = value.abs();
    let is_below =
        |limit: f64| magnitude == limit - 1.0 || magnitude == limit - 0.1 || magnitude == limit - 0.01;
    (3..=9).map(|digits| 10f64.powi(digits)).any(is_below)
        || [32767.0, 32768.0, 65535.0, 2_147_483_647.0, 2_147_483_648.0, 4_294_967_295.0].contains(&magnitude)
        || magnitude >= 1e30
}

/// Whether the rows are all those of some label, whose own level their value then is.
fn fills_label(rows: &Rows, same_value: &[u32]) -> bool {
    rows.get_coords().iter_columns().skip(rows.count_numeric_columns()).any(|labels| {
        let mut own = stats::sort_values(same_value.iter().map(|&row| labels[row as usize]));
        own.dedup();
        labels.iter().filter(|label| own.binary_search_by(|other| other.total_cmp(label)).is_ok()).count()
            == same_value.len()
    })
}

/// The middle nine tenths of the distinct values, halved so that their differences are finite.
struct Bulk {
    low: f64,
    high: f64,
    /// 0 if there is only one usual value.
    spread: f64,
    /// Whether there are more than a few values, which could be the levels of a setting.
    is_varied: bool,
}

impl Bulk {
    fn new(y: &[f64]) -> Self {
        let mut values = stats::sample_sorted(y);
        values.iter_mut().for_each(|value| *value *= 0.5);
        let median = values[values.len() / 2];
        values.dedup();
        if values.len() <= 2 {
            return Self { low: median, high: median, spread: 0.0, is_varied: false };
        }
        let trimmed_count = values.len().div_ceil(20);
        let (low, high) = (values[trimmed_count], values[values.len() - 1 - trimmed_count]);
        let min_gap = values.array_windows().map(|[a, b]| b - a).fold(f64::INFINITY, f64::min);
        Self { low, high, spread: (high - low).max(min_gap), is_varied: values.len() > MIN_REPEAT_COUNT }
    }

    fn compute_excess(&self, y: f64) -> f64 {
        (self.low - 0.5 * y).max(0.5 * y - self.high)
    }

    fn is_far(&self, y: f64) -> bool {
        // A dropout reads 0, which is seldom far from the readings.
        self.compute_excess(y) >= (self.spread * if y == 0.0 { 0.25 } else { 1.0 }).max(f64::MIN_POSITIVE)
    }

    /// In spreads.
    fn compute_distance(&self, y: f64) -> f64 {
        self.compute_excess(y) / self.spread
    }

    /// Whether the value of these rows, which is far, is a sentinel.
    fn is_sentinel(&self, rows: &Rows, same_value: &[u32], longest_burst: usize) -> bool {
        let (value, fraction) = (rows.y[same_value[0] as usize], same_value.len() as f64 / rows.len() as f64);
        if self.spread == 0.0 {
            // Of two values, one may as well be a setting or an event.
            return is_conventional(value) && fraction < 0.5;
        }
        let (distance, mut runs) = (self.compute_distance(value), same_value.chunk_by(|a, b| a + 1 == *b));
        // A machine that is switched off looks just like a dropout to 0, but stays off for a while.
        let may_be_off = value == 0.0 && !(rows.is_series() && 2 * runs.clone().count() > same_value.len());
        let max_fraction =
            MIN_RESTING_FRACTION * if may_be_off { 1.0 } else { 1.0 + distance / DOUBLING_DISTANCE };
        let is_stuck = |run: &[u32]| run.len() > longest_burst && self.is_cut_off(rows, run);
        fraction < max_fraction.min(0.5)
            && (distance >= SENTINEL_MIN_DISTANCE || self.is_varied && runs.any(is_stuck))
            && (is_conventional(value) || !fills_label(rows, same_value))
    }

    /// Whether the rows follow each other in a series, which jumps between them and the bulk.
    fn is_cut_off(&self, rows: &Rows, run: &[u32]) -> bool {
        let (first, last) = (run[0] as usize, run[run.len() - 1] as usize);
        let mut neighbors = [first.wrapping_sub(1), last + 1].into_iter().filter_map(|row| rows.y.get(row));
        // Rows at one x are sorted by y, so they form a run by that alone.
        let distinct_count = rows.x[first..=last].chunk_by(|a, b| a == b).count();
        rows.column_count == 1
            && 4 * distinct_count > 3 * run.len()
            && neighbors.all(|&y| self.compute_distance(y) < 0.5 * self.compute_distance(rows.y[first]))
    }
}
