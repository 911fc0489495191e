//! Which gaps in a series are short enough to impute.

use crate::stats;

/// By default, a gap may be this many rows long,
const DEFAULT_MAX_ROW_COUNT: f64 = 24.0;
/// or this many of the shortest period.
const DEFAULT_MAX_CYCLE_COUNT: f64 = 2.0;
/// The kept rows on each side of a gap that show the local spacing.
const CONTEXT_SIZE: usize = 8;
/// The fraction of a spacing by which a gap may exceed its limit, since months differ in length.
const TOLERANCE: f64 = 0.25;

pub(super) struct GapLimit<'a> {
    /// The x of the kept rows, ascending.
    pub kept_x: &'a [f64],
    pub max_gap: Option<f64>,
    pub periods: &'a [f64],
}

impl GapLimit<'_> {
    /// For each of the other rows, whose x is ascending, whether its gap is within the limit.
    pub fn check_rows(&self, x: &[f64]) -> Vec<bool> {
        let kept_x = self.kept_x;
        let mut steps: Vec<f64> =
            kept_x.array_windows().map(|[a, b]| b - a).filter(|&step| step > 0.0).collect();
        let spacing = stats::compute_median(&mut steps);
        let locate = |x: f64| {
            (
                kept_x.partition_point(|&kept| kept < x),
                kept_x.binary_search_by(|kept| kept.total_cmp(&x)).is_ok(),
            )
        };
        let check_gap = |gap: &[f64]| {
            let (position, is_tied) = locate(gap[0]);
            std::iter::repeat_n(is_tied || self.is_within_limit(gap, position, spacing), gap.len())
        };
        x.chunk_by(|&a, &b| locate(a) == locate(b)).flat_map(check_gap).collect()
    }

    /// `gap` has the x of the rows that come after `position` kept ones.
    fn is_within_limit(&self, gap: &[f64], position: usize, spacing: f64) -> bool {
        let (earlier, later) = self.kept_x.split_at(position);
        let (first, last) = (gap[0], gap[gap.len() - 1]);
        let (before, after) = (earlier.last().copied(), later.first().copied());
        if let Some(max_gap) = self.max_gap {
            let length = after.unwrap_or(last + spacing) - before.unwrap_or(first - spacing) - spacing;
            return length <= max_gap + TOLERANCE * spacing;
        }
        let sides =
            [&earlier[earlier.len().saturating_sub(CONTEXT_SIZE)..], &later[..later.len().min(CONTEXT_SIZE)]];
        let local_spacings = sides
            .into_iter()
            .filter(|side| side.len() > 1)
            .map(|side| (side[side.len() - 1] - side[0]) / (side.len() - 1) as f64);
        let spacing = local_spacings.reduce(f64::min).unwrap_or(0.0).max(spacing);
        // Rows beside an outage are as easy to impute as any, but not those in its middle.
        let measure_distance = |&x: &f64| {
            before.into_iter().chain(after).map(|kept| (kept - x).abs()).fold(f64::INFINITY, f64::min)
        };
        let length = gap.iter().map(measure_distance).fold(last - first + spacing, f64::max);
        let max_cycles_length =
            DEFAULT_MAX_CYCLE_COUNT * self.periods.iter().copied().reduce(f64::min).unwrap_or(0.0);
        length <= (DEFAULT_MAX_ROW_COUNT * spacing).max(max_cycles_length) + TOLERANCE * spacing
    }
}
