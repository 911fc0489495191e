//! Plain Rust to measure against.

use rayon::prelude::*;

/// A sort and running sums: the triangular estimate at every row, inexact for large x or y.
pub fn estimate_by_running_sums(x: &[f64], y: &[f64], blur: f64) -> Vec<f64> {
    let mut rows: Vec<(f64, u32)> = x.iter().copied().zip(0..).collect();
    rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let sorted: Vec<(f64, f64)> = rows.iter().map(|&(x, row)| (x, y[row as usize])).collect();
    let mut fitted = vec![0.0; x.len()];
    // The sums of 1, x, y and x·y up to the left edge, the centre and the right edge.
    let mut edges = [(0, [0.0; 4]); 3];
    for &(centre, row) in &rows {
        for ((next, sums), edge) in edges.iter_mut().zip([centre - blur, centre, centre + blur]) {
            while let Some(&(x, y)) = sorted.get(*next).filter(|row| row.0 < edge) {
                *sums = [sums[0] + 1.0, sums[1] + x, sums[2] + y, sums[3] + x * y];
                *next += 1;
            }
        }
        let [(_, a), (_, b), (_, c)] = edges;
        let total = |k: usize| {
            (blur - centre) * (b[k] - a[k]) + (blur + centre) * (c[k] - b[k]) + 2.0 * b[k + 1]
                - a[k + 1]
                - c[k + 1]
        };
        fitted[row as usize] = total(2) / total(0);
    }
    fitted
}

/// kiddo's box query for each window, on all threads.
pub fn kiddo<const D: usize>(x: &[[f64; D]], y: &[f64], queries: &[[f64; D]], blur: f64) -> Vec<f64> {
    let tree = kiddo::ImmutableKdTree::<f64, D>::new_from_slice(x).expect("the points are finite");
    let estimate = |query: &[f64; D]| {
        let (mut total, mut mass) = (0.0, 0.0);
        for near in tree.query(query).within::<kiddo::Chebyshev<f64>>(blur).unsorted().execute() {
            let row = near.item as usize;
            let weight: f64 = x[row].iter().zip(query).map(|(x, q)| blur - (x - q).abs()).product();
            (total, mass) = (total + weight * y[row], mass + weight);
        }
        total / mass
    };
    queries.par_iter().map(estimate).collect()
}

/// Every row for every query, in AVX2 intrinsics. `None` without them. Rows must come in eights.
pub fn dense<const D: usize>(
    columns: &[Vec<f64>; D],
    y: &[f64],
    queries: &[[f64; D]],
    blur: f64,
) -> Option<Vec<f64>> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        assert!(y.len().is_multiple_of(8) && columns.iter().all(|column| column.len() == y.len()));
        // SAFETY: the features and the lengths were just checked.
        return Some(
            queries.par_iter().map(|query| unsafe { dense_avx2(columns, y, query, blur) }).collect(),
        );
    }
    None
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
unsafe fn dense_avx2<const D: usize>(columns: &[Vec<f64>; D], y: &[f64], query: &[f64; D], blur: f64) -> f64 {
    use std::arch::x86_64::*;
    let (zero, sign, blur) = (_mm256_setzero_pd(), _mm256_set1_pd(-0.0), _mm256_set1_pd(blur));
    let (mut totals, mut masses) = ([zero; 2], [zero; 2]);
    for first in (0..y.len()).step_by(8) {
        for half in 0..2 {
            // SAFETY: the caller checked that every column holds these rows.
            let load = |values: &[f64]| unsafe { _mm256_loadu_pd(values.as_ptr().add(first + 4 * half)) };
            let factor = |column: usize| {
                let distance = _mm256_andnot_pd(
                    sign,
                    _mm256_sub_pd(load(&columns[column]), _mm256_set1_pd(query[column])),
                );
                _mm256_max_pd(_mm256_sub_pd(blur, distance), zero)
            };
            let weight = (1..D).fold(factor(0), |weight, column| _mm256_mul_pd(weight, factor(column)));
            totals[half] = _mm256_fmadd_pd(weight, load(y), totals[half]);
            masses[half] = _mm256_add_pd(masses[half], weight);
        }
    }
    // SAFETY: two vectors are eight numbers.
    let sum = |halves| unsafe { std::mem::transmute::<[__m256d; 2], [f64; 8]>(halves) }.iter().sum::<f64>();
    sum(totals) / sum(masses)
}
