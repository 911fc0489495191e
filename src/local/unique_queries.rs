//! Deduplicates queries, which repeat in columns of a few values.

use crate::data::rows::Coords;
use crate::data::sort::sort_points;
use crate::stats;

/// Fewer queries than this are not deduplicated.
const MIN_QUERY_COUNT: usize = 512;

pub(super) struct UniqueQueries {
    pub points: Vec<f64>,
    /// Each query's index among the points.
    pub indices: Vec<u32>,
}

impl UniqueQueries {
    /// `None` if a sample of the queries shows some column to have no ties.
    pub fn find_in(queries: Coords<'_>) -> Option<Self> {
        let has_ties = |column: &[f64]| !stats::sample_sorted(column).is_sorted_by(|a, b| a < b);
        if queries.len < MIN_QUERY_COUNT || !queries.iter_columns().all(has_ties) {
            return None;
        }
        let (sorted, source_indices) = sort_points(queries);
        let sorted = Coords::new(&sorted, queries.column_count);
        let starts = sorted.find_run_starts();
        let mut indices = vec![0; queries.len];
        for (index, &[start, end]) in (0..).zip(starts.array_windows()) {
            source_indices[start as usize..end as usize]
                .iter()
                .for_each(|&query| indices[query as usize] = index);
        }
        Some(Self { points: sorted.gather(&starts[..starts.len() - 1]), indices })
    }
}
