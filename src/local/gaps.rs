//! The curve of a chosen blur where one column's rows are too sparse for it.
//!
//! Across a gap wider than the blur, the formula would hold each side's level and then step. The
//! curve is the straight line between its values at the rows on either side instead.

use super::{Fits, Output, Smoother};
use crate::data::rows::{self, Coords};
use crate::progress::Monitor;
use crate::stats;

/// A query inside a wide gap.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GapQuery {
    pub query: usize,
    /// The rows' x on either side.
    pub ends: [f64; 2],
    /// How far across the query is, from 0 to 1.
    pub fraction: f64,
}

impl Smoother {
    /// Those of the queries that lie in a gap wider than the window there. They are found fastest in order.
    pub fn find_gap_queries(&self, queries: &[f64]) -> Vec<GapQuery> {
        let (all, (low, high)) = (self.tree.get_points().values, stats::find_min_max(queries));
        let first = all.partition_point(|&x| x < low).saturating_sub(1).min(all.len() - 1);
        let x = &all[first..(all.partition_point(|&x| x <= high) + 1).clamp(first + 1, all.len())];
        // Where the blur varies, each gap is checked against its own below.
        let narrowest = if self.is_fixed() { self.blur[0] * self.kernel.get_reach() } else { 0.0 };
        let gap_query = |query: usize, before: usize| {
            let (point, ends) = (queries[query], [*x.get(before)?, *x.get(before.checked_add(1)?)?]);
            let fraction =
                (0.5 * point - 0.5 * ends[0]) / (0.5 * ends[1] - 0.5 * ends[0]).max(f64::MIN_POSITIVE);
            (point < ends[1] && ends[1] - ends[0] > narrowest).then_some(GapQuery { query, ends, fraction })
        };
        // Whichever are fewer, the wide gaps or the queries, are looked up among the others.
        let mut gap_queries: Vec<GapQuery> = if 64 * queries.len() > x.len() && queries.is_sorted() {
            let wide = rows::select_pairs(x, &x[1..], |before, after| after - before > narrowest);
            let inside = |before: u32| {
                let first = queries.partition_point(|&point| point <= x[before as usize]);
                (first..queries.len()).map_while(move |query| gap_query(query, before as usize))
            };
            wide.into_iter().flat_map(inside).collect()
        } else {
            let before = |query: usize| x.partition_point(|&x| x < queries[query]).wrapping_sub(1);
            (0..queries.len()).filter_map(|query| gap_query(query, before(query))).collect()
        };
        let middles: Vec<f64> =
            gap_queries.iter().map(|gap_query| gap_query.ends[0].midpoint(gap_query.ends[1])).collect();
        if let Some(bandwidth_factors) = self.compute_bandwidth_factors(Coords::new(&middles, 1)) {
            let mut reaches = bandwidth_factors
                .into_iter()
                .map(|bandwidth_factor| bandwidth_factor * self.blur[0] * self.kernel.get_reach());
            gap_queries.retain(|gap_query| {
                reaches.next().is_some_and(|reach| gap_query.ends[1] - gap_query.ends[0] > reach)
            });
        }
        gap_queries
    }

    /// Replaces the fits at those of the sorted queries that lie in wide gaps. Those of empty windows stay blank if they are.
    pub(super) fn interpolate_gaps(&self, queries: &[f64], output: Output, fits: &mut Fits) {
        let gap_queries = self.find_gap_queries(queries);
        if gap_queries.is_empty() {
            return;
        }
        let mut ends: Vec<[f64; 2]> = gap_queries.iter().map(|gap_query| gap_query.ends).collect();
        ends.dedup();
        let at_ends = Monitor::run_unmonitored(|monitor| {
            self.fit_in_order(Coords::new(ends.as_flattened(), 1), output, None, monitor)
        });
        for (gap, gap_queries) in gap_queries.chunk_by(|a, b| a.ends == b.ends).enumerate() {
            for &GapQuery { query, ends, fraction } in gap_queries
                .iter()
                .filter(|gap_query| !fits.value[gap_query.query].is_nan())
                .collect::<Vec<_>>()
            {
                let mix = |list: &mut Vec<f64>, at_ends: &[f64], power: i32| {
                    if let Some(entry) = list.get_mut(query) {
                        *entry = (1.0 - fraction).powi(power) * at_ends[2 * gap]
                            + fraction.powi(power) * at_ends[2 * gap + 1];
                    }
                };
                mix(&mut fits.value, &at_ends.value, 1);
                mix(&mut fits.leverage, &at_ends.leverage, 1);
                mix(&mut fits.variance, &at_ends.variance, 2);
                if let Some(slope) = fits.slopes.get_mut(query) {
                    *slope = (at_ends.value[2 * gap + 1] - at_ends.value[2 * gap]) / (ends[1] - ends[0]);
                }
            }
        }
    }
}
