//! How often the bands cover what they should.

use rayon::prelude::*;
use robust_nw::{Builder, Screening};

use crate::samples::{Cell, Design, Kind, Truth};

/// With uneven noise and 5% outliers, over interior points: the percentage at which the 95%
/// confidence band covers the truth, its mean width, and the percentage of new readings that the
/// prediction band covers.
pub fn measure(
    builder: &Builder<Screening>,
    truth: Truth,
    rows: usize,
    seeds: std::ops::Range<u64>,
) -> [f64; 3] {
    let cell = Cell { truth, rows, kind: Kind::UnevenNoise, design: Design::Uniform };
    let one = |seed: u64| {
        let (mut sample, new) = (cell.sample(seed), cell.sample(seed + (1 << 20)));
        for (y, shift) in sample.y.iter_mut().skip(7).step_by(20).zip([2.0, -2.5].into_iter().cycle()) {
            *y += shift;
        }
        let model = builder.fit(&sample.x, &sample.y).expect("the sample is valid");
        let is_interior = |x: &Vec<f64>| x.iter().all(|x| (0.3..2.7).contains(x));
        let (x, readings): (Vec<_>, Vec<_>) =
            new.x.into_iter().zip(new.y).filter(|(x, _)| is_interior(x)).unzip();
        let [curve, prediction] = [model.confidence_band(&x, 0.95), model.prediction_band(&x, 0.95)]
            .map(|band| band.expect("x is valid"));
        let covered = |band: &robust_nw::Band, value: &dyn Fn(usize) -> f64| {
            100.0
                * (0..x.len()).filter(|&i| (band.lower[i]..=band.upper[i]).contains(&value(i))).count() as f64
        };
        let total_width = (&curve.upper - &curve.lower).sum();
        [covered(&curve, &|i| (truth.value)(&x[i])), total_width, covered(&prediction, &|i| readings[i])]
            .map(|total| total / x.len() as f64)
    };
    let results: Vec<[f64; 3]> = seeds.into_par_iter().map(one).collect();
    [0, 1, 2].map(|part| results.iter().map(|result| result[part]).sum::<f64>() / results.len() as f64)
}
