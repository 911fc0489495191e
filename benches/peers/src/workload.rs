//! The data that every job runs on.

use rand::prelude::*;
use rand_distr::StandardNormal;

pub fn evaluate_truth(point: &[f64]) -> f64 {
    point.iter().map(|x| x.sin().powi(2)).sum()
}

/// Unsorted points, uniform on [0, 3] in each column.
pub fn generate_points<const D: usize>(rows: usize, seed: u64) -> Vec<[f64; D]> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..rows).map(|_| std::array::from_fn(|_| rng.random_range(0.0..3.0))).collect()
}

/// The truth plus noise of 0.05, with a fraction of the rows moved by ±(1 to 3).
pub fn generate_readings<const D: usize>(x: &[[f64; D]], outliers: f64) -> Vec<f64> {
    let mut rng = StdRng::seed_from_u64(7);
    let reading = |point: &[f64; D]| {
        let sign = if rng.random() { 1.0 } else { -1.0 };
        let shift = if rng.random_bool(outliers) { sign * rng.random_range(1.0..3.0) } else { 0.0 };
        evaluate_truth(point) + 0.05 * rng.sample::<f64, _>(StandardNormal) + shift
    };
    x.iter().map(reading).collect()
}

/// One column and its readings.
pub fn generate_series(rows: usize, outliers: f64) -> (Vec<f64>, Vec<f64>) {
    let x = generate_points::<1>(rows, 1);
    (x.as_flattened().to_vec(), generate_readings(&x, outliers))
}

/// Evenly spaced rows of AR(1) noise about a slow wave. At a `rho` of 1 it is a random walk.
pub fn generate_autocorrelated(rows: usize, rho: f64) -> (Vec<f64>, Vec<f64>) {
    let (mut rng, mut noise) = (StdRng::seed_from_u64(3), 0.0);
    let x: Vec<f64> = (0..rows).map(|row| 3.0 * row as f64 / rows as f64).collect();
    let reading = |&x: &f64| {
        noise = rho * noise + 0.05 * rng.sample::<f64, _>(StandardNormal);
        evaluate_truth(&[x]) + noise
    };
    let y = x.iter().map(reading).collect();
    (x, y)
}

/// 1000 points from the minimum x to the greatest.
pub fn create_grid(x: &[f64]) -> Vec<f64> {
    let (low, high) = x.iter().fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)));
    (0..1000).map(|i| low + (high - low) * f64::from(i) / 999.0).collect()
}
