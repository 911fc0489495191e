//! Threads and vectors. Chunk sizes depend only on the input size, so no result depends on the thread count.

use std::sync::OnceLock;

#[cfg(feature = "parallel")]
use rayon::prelude::*;

/// The minimum number of elementary steps that justifies a parallel task.
pub(crate) const GRAIN_SIZE: usize = 1 << 15;

/// Maps the jobs in order, on several threads if all of them take over [`GRAIN_SIZE`] `steps`.
pub(crate) fn map_jobs<J: Send, R: Send>(
    steps: usize,
    jobs: impl IntoIterator<Item = J>,
    work: impl Fn(J) -> R + Sync + Send,
) -> Vec<R> {
    if steps > GRAIN_SIZE {
        #[cfg(feature = "parallel")]
        return jobs.into_iter().collect::<Vec<_>>().into_par_iter().map(work).collect();
    }
    jobs.into_iter().map(work).collect()
}

/// Builds a vector from its indices. Page faults dominate, and threads divide them.
pub(crate) fn collect_indexed<T: Send>(len: usize, value: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
    if len > GRAIN_SIZE / 2 {
        #[cfg(feature = "parallel")]
        return (0..len).into_par_iter().with_min_len(GRAIN_SIZE / 4).map(value).collect();
    }
    Vec::from_fn(len, value)
}

/// `value` of each pair, on vectors, as far as the shorter list goes.
#[inline(always)]
pub(crate) fn map_pairs(a: &[f64], b: &[f64], value: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    let mut values = vec![0.0; a.len().min(b.len())];
    run_vectorized(
        #[inline(always)]
        || {
            for ((slot, &a), &b) in values.iter_mut().zip(a).zip(b) {
                *slot = value(a, b);
            }
        },
    );
    values
}

/// The same of each element of one list.
#[inline(always)]
pub(crate) fn map_values(list: &[f64], value: impl Fn(f64) -> f64) -> Vec<f64> {
    map_pairs(list, list, |element, _| value(element))
}

/// Sets each element from its position.
pub(crate) fn fill_indexed<T: Send>(target: &mut [T], value: impl Fn(usize) -> T + Sync) {
    map_jobs(target.len() / 2, target.chunks_mut(GRAIN_SIZE).enumerate(), |(chunk, target)| {
        for (i, slot) in target.iter_mut().enumerate() {
            *slot = value(chunk * GRAIN_SIZE + i);
        }
    });
}

/// Runs `work` on vectors for each record of `len` elements, with its position. Each takes `steps`.
pub(crate) fn for_each_record<T: Send>(
    target: &mut [T],
    len: usize,
    steps: usize,
    work: impl Fn(usize, &mut [T]) + Sync,
) {
    let records_per_chunk = (GRAIN_SIZE / 4 / steps).max(1);
    map_jobs(
        target.len() / len * steps,
        target.chunks_mut(records_per_chunk * len).enumerate(),
        |(chunk, target)| {
            run_vectorized(
                #[inline(always)]
                || {
                    for (i, record) in target.chunks_mut(len).enumerate() {
                        work(chunk * records_per_chunk + i, record);
                    }
                },
            );
        },
    );
}

/// Splits `whole` into consecutive parts of the given lengths.
pub(crate) fn split_by_lengths<T>(
    mut whole: &mut [T],
    lengths: impl IntoIterator<Item = usize>,
) -> impl Iterator<Item = &mut [T]> {
    lengths.into_iter().map_while(move |length| whole.split_off_mut(..length))
}

/// The cell's value, computed on first use.
pub(crate) fn get_or_compute<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    // Computed outside the lock: a thread that held it could steal a job that waits for it.
    cell.get().unwrap_or_else(|| {
        let made = make();
        cell.get_or_init(|| made)
    })
}

/// The same for a value whose computation can fail.
pub(crate) fn try_get_or_compute<T, E>(
    cell: &OnceLock<T>,
    make: impl FnOnce() -> Result<T, E>,
) -> Result<&T, E> {
    cell.get().map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
}

/// Runs a job of many parallel parts on one of the pool's threads, where they start far sooner.
pub(crate) fn run_in_pool<R: Send>(steps: usize, job: impl FnOnce() -> R + Send) -> R {
    if steps > GRAIN_SIZE {
        #[cfg(feature = "parallel")]
        return rayon::scope(|_| job());
    }
    job()
}

/// Runs a loop compiled for the processor's widest vectors. It must be `#[inline(always)]`.
#[inline(always)]
pub(crate) fn run_vectorized<R>(work: impl FnOnce() -> R) -> R {
    fearless_simd::dispatch!(fearless_simd::Level::new(), _ => work())
}
