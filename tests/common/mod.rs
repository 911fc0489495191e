//! Samples and comparisons that several tests use.

#![allow(dead_code, reason = "each test file uses its own part")]

pub mod files;
pub mod reference;

use rand::prelude::*;
use rand_distr::StandardNormal;

pub fn generate_indices(len: usize) -> Vec<f64> {
    (0..len).map(|i| i as f64).collect()
}

/// `curve` at each x, plus Gaussian noise.
pub fn add_noise(x: &[f64], sd: f64, seed: u64, curve: impl Fn(f64) -> f64) -> Vec<f64> {
    let mut rng = StdRng::seed_from_u64(seed);
    x.iter().map(|&x| curve(x) + sd * rng.sample::<f64, _>(StandardNormal)).collect()
}

/// sin(i/20) with noise of 0.05, at i = 0…199.
pub fn generate_wave(seed: u64) -> (Vec<f64>, Vec<f64>) {
    let x = generate_indices(200);
    let y = add_noise(&x, 0.05, seed, |x| (x / 20.0).sin());
    (x, y)
}

/// Points on [0, 3] in each column, a smooth y with noise of 0.05, and 2 added to every 20th row.
pub fn generate_spiked(rows: usize, column_count: usize, seed: u64) -> (Vec<Vec<f64>>, Vec<f64>) {
    let mut rng = StdRng::seed_from_u64(seed);
    let x: Vec<Vec<f64>> =
        (0..rows).map(|_| (0..column_count).map(|_| rng.random_range(0.0..3.0)).collect()).collect();
    let spike = |row: usize| if row.is_multiple_of(20) { 2.0 } else { 0.0 };
    let y = add_noise(&generate_indices(rows), 0.05, !seed, |row| {
        x[row as usize].iter().map(|x| x.sin()).product::<f64>() + spike(row as usize)
    });
    (x, y)
}

/// The largest difference between two lists; NaN if either has one.
pub fn compute_max_difference<'a>(
    a: impl IntoIterator<Item = &'a f64>,
    b: impl IntoIterator<Item = &'a f64>,
) -> f64 {
    let (a, b): (Vec<_>, Vec<_>) = (a.into_iter().collect(), b.into_iter().collect());
    assert_eq!(a.len(), b.len());
    a.into_iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}
