//! Points and rows in column-major order.

use std::ops::Range;
use std::sync::Arc;

use super::kinds::Kinds;
use crate::{parallel, stats};

/// Borrowed points.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Coords<'a> {
    pub values: &'a [f64],
    pub column_count: usize,
    pub len: usize,
}

impl<'a> Coords<'a> {
    pub fn new(values: &'a [f64], column_count: usize) -> Self {
        Self { values, column_count, len: values.len() / column_count }
    }

    #[inline]
    pub fn get_column(self, column: usize) -> &'a [f64] {
        &self.values[column * self.len..][..self.len]
    }

    pub fn iter_columns(self) -> impl Iterator<Item = &'a [f64]> + Clone {
        (0..self.column_count).map(move |column| self.get_column(column))
    }

    #[inline]
    pub fn iter_point(self, row: usize) -> impl Iterator<Item = f64> + Clone {
        (0..self.column_count).map(move |column| self.values[column * self.len + row])
    }

    /// Whether the point is free of NaN.
    pub fn is_present(self, row: usize) -> bool {
        !self.iter_point(row).any(f64::is_nan)
    }

    /// The chosen points, again in column-major order.
    pub fn gather(self, rows: &[u32]) -> Vec<f64> {
        let mut values = vec![0.0; rows.len() * self.column_count];
        for (target, column) in values.chunks_mut(rows.len().max(1)).zip(self.iter_columns()) {
            parallel::fill_indexed(target, |i| column[rows[i] as usize]);
        }
        values
    }

    /// Whether a run of equal points starts at the row. One is taken to start just past the last.
    pub fn is_run_start(self, row: usize) -> bool {
        row == 0 || row == self.len || self.iter_point(row).ne(self.iter_point(row - 1))
    }

    /// Where each run of equal points starts, and then the end.
    pub fn find_run_starts(self) -> Vec<u32> {
        select_indices(self.len + 1, |row| self.is_run_start(row))
    }

    /// The values of the chosen columns.
    pub fn select_columns(self, columns: &[usize]) -> Vec<f64> {
        columns.iter().flat_map(|&column| self.get_column(column)).copied().collect()
    }

    /// Each column's robust standard deviation: the unit in which columns are compared.
    pub fn compute_spreads(self) -> Vec<f64> {
        self.iter_columns().map(|column| stats::estimate_robust_sd(&stats::sample_sorted(column))).collect()
    }
}

/// Observations with finite values and positive weights. Cloning shares them.
#[derive(Clone, Debug)]
pub(crate) struct Rows {
    pub column_count: usize,
    pub kinds: Kinds,
    pub x: Arc<Vec<f64>>,
    pub y: Arc<Vec<f64>>,
    /// In units of a typical row. `None` means all 1.
    pub weights: Option<Arc<Vec<f64>>>,
}

impl Rows {
    /// In continuous columns.
    pub fn new(column_count: usize, x: Vec<f64>, y: Vec<f64>, weights: Option<Vec<f64>>) -> Self {
        Self {
            column_count,
            kinds: Kinds::default(),
            x: x.into(),
            y: y.into(),
            weights: weights.map(Arc::new),
        }
    }

    /// Other rows in the same kinds of column.
    pub fn with_values(&self, x: Vec<f64>, y: Vec<f64>, weights: Option<Vec<f64>>) -> Self {
        Self { kinds: self.kinds.clone(), ..Self::new(self.column_count, x, y, weights) }
    }

    /// The columns that are not categories, which a polynomial can be in.
    pub fn count_numeric_columns(&self) -> usize {
        self.column_count - self.kinds.count_categories()
    }

    /// Whether the rows are ordered: there is one column, continuous or periodic.
    pub fn is_series(&self) -> bool {
        self.column_count == 1 && self.count_numeric_columns() == 1
    }

    /// Whether there is one column, which is continuous.
    #[inline]
    pub fn is_line(&self) -> bool {
        self.column_count == 1 && self.kinds.are_continuous()
    }

    pub fn len(&self) -> usize {
        self.y.len()
    }

    #[inline]
    pub fn get_coords(&self) -> Coords<'_> {
        Coords { values: &self.x, column_count: self.column_count, len: self.len() }
    }

    #[inline]
    pub fn get_weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    pub fn collect_weights(&self) -> Vec<f64> {
        parallel::collect_indexed(self.len(), |row| self.get_weight(row))
    }

    pub fn gather(&self, rows: &[u32]) -> Self {
        let pick = |values: &Arc<Vec<f64>>| gather(values, rows);
        self.with_values(self.get_coords().gather(rows), pick(&self.y), self.weights.as_ref().map(pick))
    }

    /// All but the rows of an ascending list.
    pub fn exclude_rows(&self, excluded: &[u32]) -> Self {
        if excluded.is_empty() {
            return self.clone();
        }
        let lists = [&self.x, &self.y].into_iter().chain(&self.weights);
        let mut lists = parallel::map_jobs(self.len(), lists, |values| {
            let mut kept = Vec::with_capacity(values.len() / self.len() * (self.len() - excluded.len()));
            for column in values.chunks(self.len()) {
                iter_kept_runs(self.len(), excluded).for_each(|run| kept.extend_from_slice(&column[run]));
            }
            kept
        })
        .into_iter();
        self.with_values(lists.next().unwrap_or_default(), lists.next().unwrap_or_default(), lists.next())
    }

    /// The same rows in the chosen columns.
    pub fn select_columns(&self, columns: &[usize]) -> Self {
        let kinds = columns.iter().map(|&column| self.kinds.get_kind(column)).collect();
        Self {
            column_count: columns.len(),
            kinds,
            x: self.get_coords().select_columns(columns).into(),
            ..self.clone()
        }
    }

    /// At most `max` rows, spread evenly.
    pub fn thin_rows(&self, max: usize) -> Self {
        if self.len() <= max {
            return self.clone();
        }
        self.gather(&stats::sample_indices(self.len(), max).map(|row| row as u32).collect::<Vec<_>>())
    }

    /// The same points and weights with another response.
    pub fn with_y(&self, y: Vec<f64>) -> Self {
        Self { y: y.into(), ..self.clone() }
    }
}

/// Inserts `inserted` among `values`, so that they land at the ascending `indices`.
pub(crate) fn interleave<T: Copy>(values: &[T], indices: &[u32], inserted: &[T]) -> Vec<T> {
    let mut merged = Vec::with_capacity(values.len() + inserted.len());
    for (count, (&index, &value)) in indices.iter().zip(inserted).enumerate() {
        merged.extend_from_slice(&values[merged.len() - count..index as usize - count]);
        merged.push(value);
    }
    merged.extend_from_slice(&values[merged.len() - inserted.len()..]);
    merged
}

pub(crate) fn gather(values: &[f64], rows: &[u32]) -> Vec<f64> {
    parallel::collect_indexed(rows.len(), |i| values[rows[i] as usize])
}

/// The rows below `len` that pass `test`, ascending.
pub(crate) fn select_indices(len: usize, test: impl Fn(usize) -> bool + Sync) -> Vec<u32> {
    let mut chunks = parallel::map_jobs(len / 2, (0..len).step_by(parallel::GRAIN_SIZE), |start| {
        // Writing every row and advancing past the chosen ones avoids a branch that cannot be predicted.
        let rows = start..len.min(start + parallel::GRAIN_SIZE);
        let (mut chosen, mut count) = (vec![0; rows.len()], 0);
        for row in rows {
            chosen[count] = row as u32;
            count += usize::from(test(row));
        }
        chosen.truncate(count);
        chosen
    });
    if chunks.len() == 1 { chunks.swap_remove(0) } else { chunks.concat() }
}

/// The indices at which two lists pass `test`, ascending. Fast if few do.
pub(crate) fn select_pairs(a: &[f64], b: &[f64], test: impl Fn(f64, f64) -> bool) -> Vec<u32> {
    let mut chosen = Vec::new();
    parallel::run_vectorized(
        #[inline(always)]
        || {
            for (first, (a, b)) in (0..).step_by(64).zip(a.chunks(64).zip(b.chunks(64))) {
                let mut mask = 0;
                for (bit, (&a, &b)) in a.iter().zip(b).enumerate() {
                    mask |= u64::from(test(a, b)) << bit;
                }
                while mask != 0 {
                    chosen.push(first + mask.trailing_zeros());
                    mask &= mask - 1;
                }
            }
        },
    );
    chosen
}

/// The rows that are in one of two ascending lists but not in the other, ascending.
pub(crate) fn compute_symmetric_difference(a: &[u32], b: &[u32]) -> Vec<u32> {
    let mut both = [a, b].concat();
    both.sort();
    both.chunk_by(|a, b| a == b).filter(|same| same.len() == 1).map(|same| same[0]).collect()
}

/// The runs of rows below `len` that lie between those of an ascending list.
fn iter_kept_runs(len: usize, excluded: &[u32]) -> impl Iterator<Item = Range<usize>> {
    let starts = std::iter::once(0).chain(excluded.iter().map(|&row| row as usize + 1));
    starts.zip(excluded.iter().map(|&row| row as usize).chain([len])).map(|(start, end)| start..end)
}

/// The rows of `span` that are not in an ascending list of rows within it.
pub(crate) fn list_complement(span: Range<usize>, listed: &[u32]) -> Vec<u32> {
    let mut others = Vec::with_capacity(span.len() - listed.len());
    let mut next = span.start as u32;
    for row in listed.iter().copied().chain([span.end as u32]) {
        if row > next {
            others.extend(next..row);
        }
        next = row + 1;
    }
    others
}
