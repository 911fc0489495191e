//! Sorting rows: a parallel split into buckets that fit the cache, then a radix sort of each.

use std::sync::atomic::{AtomicU64, Ordering};

use super::rows::{self, Coords};
use crate::parallel::{self, GRAIN_SIZE};
use crate::stats;

const BUCKETS: usize = 256;

/// The points in sorted order, and the source index of each. `points` must not be empty.
pub(crate) fn sort_points(points: Coords<'_>) -> (Vec<f64>, Vec<u32>) {
    let mut sorted = vec![0.0; points.values.len()];
    let source_indices =
        sort_rows(&points.iter_columns().collect::<Vec<_>>(), sorted.chunks_mut(points.len).collect());
    (sorted, source_indices)
}

/// Copies `columns` into `targets` in lexicographic order, and returns each sorted row's source index.
/// The values must be finite.
pub(crate) fn sort_rows(columns: &[&[f64]], targets: Vec<&mut [f64]>) -> Vec<u32> {
    let key = columns[0];
    let mut source_indices = vec![0; key.len()];
    if key.len() <= GRAIN_SIZE || key.is_sorted_by(|a, b| a < b) {
        parallel::fill_indexed(&mut source_indices, |row| row as u32);
        if !key.is_sorted_by(|a, b| a < b) {
            order_by(columns, &mut source_indices);
        }
        for (target, column) in targets.into_iter().zip(columns) {
            parallel::fill_indexed(target, |i| column[source_indices[i] as usize]);
        }
        return source_indices;
    }

    let split = Split::new(key);
    let origins = split.distribute(&mut source_indices, |row| row as u32);
    let mut buckets: Vec<_> =
        origins.into_iter().map(|source_indices| (source_indices, Vec::new())).collect();
    for (target, column) in targets.into_iter().zip(columns) {
        for (bucket, part) in buckets.iter_mut().zip(split.distribute(target, |row| column[row])) {
            bucket.1.push(part);
        }
    }
    parallel::map_jobs(key.len(), buckets, |(source_indices, parts)| {
        let mut order: Vec<u32> = (0..source_indices.len() as u32).collect();
        order_by(&parts.iter().map(|part| &**part).collect::<Vec<_>>(), &mut order);
        permute(source_indices, &order);
        parts.into_iter().for_each(|part| permute(part, &order));
    });
    source_indices
}

fn permute<T: Copy>(values: &mut [T], order: &[u32]) {
    let before = values.to_vec();
    values.iter_mut().zip(order).for_each(|(value, &i)| *value = before[i as usize]);
}

/// Undoes a reordering: record `i` of `stride` values goes to index `source_indices[i]` of `len`.
/// Indices that get no record are NaN.
pub(crate) fn restore_order(records: &[f64], stride: usize, source_indices: &[u32], len: usize) -> Vec<f64> {
    // Atomics let threads write to scattered indices; these stores are plain moves.
    let indices: Vec<_> = parallel::collect_indexed(len * stride, |_| AtomicU64::new(f64::NAN.to_bits()));
    let chunks = source_indices.chunks(GRAIN_SIZE).zip(records.chunks(GRAIN_SIZE * stride));
    parallel::map_jobs(source_indices.len(), chunks, |(source_indices, records)| {
        for field in 0..stride {
            for (i, &index) in source_indices.iter().enumerate() {
                indices[index as usize * stride + field]
                    .store(records[i * stride + field].to_bits(), Ordering::Relaxed);
            }
        }
    });
    indices.into_iter().map(|bits| f64::from_bits(bits.into_inner())).collect()
}

/// Each row's bucket. The edges are sampled quantiles, so skewed keys fill the buckets evenly.
struct Split {
    bucket: Vec<u8>,
    chunk_len: usize,
    counts: Vec<[usize; BUCKETS]>,
}

impl Split {
    fn new(key: &[f64]) -> Self {
        let positions: Vec<u32> = stats::sample_indices(key.len(), 8 * BUCKETS).map(|i| i as u32).collect();
        let mut sample = rows::gather(key, &positions);
        sample.sort_unstable_by(f64::total_cmp);
        let edges: [f64; BUCKETS] = std::array::from_fn(|i| sample[i * sample.len() / BUCKETS]);

        let chunk_len = key.len().div_ceil(16).max(GRAIN_SIZE / 2);
        let mut bucket = vec![0; key.len()];
        let counts = parallel::map_jobs(
            key.len(),
            key.chunks(chunk_len).zip(bucket.chunks_mut(chunk_len)),
            |(key, bucket)| {
                // Several binary searches in step hide each other's latency.
                for (key, bucket) in key.chunks(8).zip(bucket.chunks_mut(8)) {
                    let key: [f64; 8] =
                        key.try_into().unwrap_or_else(|_| std::array::from_fn(|i| key[i % key.len()]));
                    let mut bucket_index = [0; 8];
                    for step in [128, 64, 32, 16, 8, 4, 2, 1] {
                        for (bucket_index, key) in bucket_index.iter_mut().zip(key) {
                            let next = *bucket_index + step;
                            *bucket_index = std::hint::select_unpredictable(
                                key >= edges[next % BUCKETS],
                                next,
                                *bucket_index,
                            );
                        }
                    }
                    bucket
                        .iter_mut()
                        .zip(bucket_index)
                        .for_each(|(bucket, bucket_index)| *bucket = bucket_index as u8);
                }
                let mut counts = [0; BUCKETS];
                bucket.iter().for_each(|&bucket| counts[usize::from(bucket)] += 1);
                counts
            },
        );
        Self { bucket, chunk_len, counts }
    }

    /// Writes every row's value into its bucket's part of `target`, and returns those parts.
    fn distribute<'a, T: Send>(
        &self,
        target: &'a mut [T],
        value: impl Fn(usize) -> T + Sync,
    ) -> Vec<&'a mut [T]> {
        let sizes = |bucket: usize| self.counts.iter().map(move |counts| counts[bucket]);
        let mut slots: Vec<Vec<_>> = self.counts.iter().map(|_| Vec::with_capacity(BUCKETS)).collect();
        for (i, part) in parallel::split_by_lengths(target, (0..BUCKETS).flat_map(sizes)).enumerate() {
            slots[i % self.counts.len()].push(part.iter_mut());
        }
        let chunks = slots.into_iter().zip(self.bucket.chunks(self.chunk_len)).enumerate();
        parallel::map_jobs(self.bucket.len(), chunks, |(chunk, (mut slots, bucket))| {
            for (row, &bucket) in (chunk * self.chunk_len..).zip(bucket) {
                if let Some(slot) = slots[usize::from(bucket)].next() {
                    *slot = value(row);
                }
            }
        });
        parallel::split_by_lengths(target, (0..BUCKETS).map(|bucket| sizes(bucket).sum())).collect()
    }
}

/// Orders `rows` by the first column, and ties by the columns after it.
fn order_by(columns: &[&[f64]], rows: &mut [u32]) {
    let Some((key, later)) = columns.split_first() else { return };
    let compare = |rows: &mut [u32]| {
        rows.sort_unstable_by(|&a, &b| {
            let mut orders =
                columns.iter().filter_map(|column| column[a as usize].partial_cmp(&column[b as usize]));
            orders.find(|order| order.is_ne()).unwrap_or(a.cmp(&b))
        });
    };
    if rows.len() <= 32 {
        return compare(rows);
    }
    let keys: Vec<f64> = rows.iter().map(|&row| key[row as usize]).collect();
    let (low, high) = stats::find_min_max(&keys);
    if low == high {
        return order_by(later, rows);
    }

    // Two stable passes sort by a rank with many more values than there are rows.
    let bits = (rows.len().ilog2() / 2 + 4).min(11);
    let scale = f64::from((1 << (2 * bits)) - 1) / (high - low);
    if !scale.is_normal() {
        return compare(rows);
    }
    let mut ranked: Vec<[u32; 2]> =
        keys.iter().zip(&*rows).map(|(key, &row)| [((key - low) * scale) as u32, row]).collect();
    let mut buffer = ranked.clone();
    radix_pass(&ranked, &mut buffer, 0, bits);
    radix_pass(&buffer, &mut ranked, bits, bits);
    rows.iter_mut().zip(&ranked).for_each(|(row, ranked)| *row = ranked[1]);

    let mut start = 0;
    for run in ranked.chunk_by(|a, b| a[0] == b[0]) {
        if run.len() > 1 {
            order_by(columns, &mut rows[start..start + run.len()]);
        }
        start += run.len();
    }
}

fn radix_pass(source: &[[u32; 2]], target: &mut [[u32; 2]], shift: u32, bits: u32) {
    let digit = |item: &[u32; 2]| (item[0] >> shift) as usize & ((1 << bits) - 1);
    let mut next = vec![0u32; 1 << bits];
    source.iter().for_each(|item| next[digit(item)] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for item in source {
        let index = &mut next[digit(item)];
        target[*index as usize] = *item;
        *index += 1;
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn matches_the_standard_sort() {
        let mut rng = StdRng::seed_from_u64(1);
        let shapes: [fn(f64) -> f64; 5] = [
            |u| u,
            |u| (u * 7.0).floor(),
            |u| (1400.0 * (u - 0.5)).exp(),
            |u| (2.0 * u - 1.0) * f64::MAX,
            |u| u * 1e-320,
        ];
        for (len, shape) in
            [0, 1, 33, 5000, 70_001].into_iter().flat_map(|len| shapes.map(|shape| (len, shape)))
        {
            let x: Vec<f64> = (0..len).map(|_| shape(rng.random())).collect();
            let y: Vec<f64> = (0..len).map(|_| rng.random()).collect();
            let (mut sorted_x, mut sorted_y) = (x.clone(), y.clone());
            let source_indices = sort_rows(&[&x, &y], vec![&mut sorted_x, &mut sorted_y]);
            assert!(sorted_x.iter().zip(&sorted_y).is_sorted());
            assert_eq!(restore_order(&sorted_x, 1, &source_indices, len), x);
            assert_eq!(restore_order(&sorted_y, 1, &source_indices, len), y);
        }
    }
}
