//! The AR grid: the curves on even x, under noise that is autocorrelated.

use std::ops::Range;

use rand::prelude::*;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use robust_nw::{NadarayaWatson, Noise, RobustNw};

use crate::samples::{Cell, Design, Kind, Sample, Truth, list_cells};
use crate::scoring::{Trial, compute_error, compute_median, compute_score};

const SIZES: [usize; 2] = [300, 3000];

/// A cell's samples, with the median error of the fixed blur that is best for each.
struct Case {
    cell: Cell,
    samples: Vec<Sample>,
    best_fixed: f64,
}

fn create_cases(curves: &[Truth], sizes: &[usize], seeds: Range<u64>) -> Vec<Case> {
    let noises = [(0.05, 0.5), (0.05, 0.8), (0.3, 0.5), (0.3, 0.8)];
    let cells = list_cells(curves, sizes, &[Kind::Clean], Design::Even);
    let all: Vec<_> = cells.into_iter().flat_map(|cell| noises.map(|noise| (cell, noise))).collect();
    let case = |(cell, (sd, rho)): (Cell, (f64, f64))| {
        let sample = |seed: u64| {
            let (mut sample, rng) = (cell.sample(seed), &mut StdRng::seed_from_u64(seed));
            let mut noise: f64 = rng.sample(StandardNormal);
            for (x, y) in sample.x.iter().zip(&mut sample.y) {
                noise = rho * noise + (1.0 - rho * rho).sqrt() * rng.sample::<f64, _>(StandardNormal);
                *y = (cell.truth.value)(x) + sd * noise;
            }
            sample
        };
        let samples: Vec<Sample> = seeds.clone().map(sample).collect();
        let least_error = |sample: &Sample| {
            let at = |step: i32| {
                let model =
                    NadarayaWatson::builder().blur(0.002 * 1.25f64.powi(step)).fit(&sample.x, &sample.y);
                compute_error(
                    &cell,
                    sample,
                    model.and_then(|model| model.predict(&sample.grid)).expect("the sample is valid"),
                )
            };
            (0..36).map(at).fold(f64::INFINITY, f64::min)
        };
        Case { cell, best_fixed: compute_median(samples.iter().map(least_error)), samples }
    };
    all.into_par_iter().map(case).collect()
}

/// The error over that of the best fixed blur, as a geometric mean, and the coverage of the 95% band in percent.
fn measure(cases: &[Case], noise: Noise) -> [f64; 2] {
    let measure = |Case { cell, samples, best_fixed }: &Case| {
        let mut covered = 0.0;
        let found = compute_median(samples.iter().map(|sample| {
            let model =
                RobustNw::builder().noise(noise).fit(&sample.x, &sample.y).expect("the sample is valid");
            let band = model.confidence_band(&sample.grid, 0.95).expect("the grid is valid");
            let property =
                |&i: &usize| (band.lower[i]..=band.upper[i]).contains(&(cell.truth.value)(&sample.grid[i]));
            covered += (0..sample.grid.len()).filter(property).count() as f64 / sample.grid.len() as f64;
            compute_error(cell, sample, model.predict(&sample.grid).expect("the grid is valid"))
        }));
        [(found / best_fixed).ln(), 100.0 * covered / samples.len() as f64]
    };
    let results: Vec<[f64; 2]> = cases.par_iter().map(measure).collect();
    let mean = |part: usize| results.iter().map(|result| result[part]).sum::<f64>() / cases.len() as f64;
    [mean(0).exp(), mean(1)]
}

/// The same ratio for mgcv's `gamm`, which is told the form of the noise.
fn measure_gamm(cases: &[Case]) -> Option<f64> {
    let samples = cases.iter().flat_map(|case| case.samples.iter().map(|sample| (&case.cell, sample)));
    let mut errors = crate::r::compute_errors("correlated", samples)?.into_iter();
    let log_ratio =
        |case: &Case| (compute_median(errors.by_ref().take(case.samples.len())) / case.best_fixed).ln();
    Some((cases.iter().map(log_ratio).sum::<f64>() / cases.len() as f64).exp())
}

/// What looking for correlation costs where there is none.
fn measure_detection_cost(curves: &[Truth], seeds: Range<u64>) -> f64 {
    let trials: Vec<Trial> =
        crate::create_trials(list_cells(curves, &[100, 1000], &Kind::GRID, Design::Uniform), seeds);
    let [auto, independent] = [Noise::Auto, Noise::Independent]
        .map(|noise| compute_score(&crate::run(&trials, &RobustNw::builder().noise(noise)), |_| true));
    auto / independent
}

pub fn print_report(curves: &[Truth], seeds: Range<u64>, with_r: bool) {
    let by_size = SIZES.map(|rows| create_cases(curves, &[rows], seeds.clone()));
    crate::print_header(
        ["on the AR grid", "all", "300 rows", "3,000 rows", "coverage at 3,000"].map(String::from),
    );
    for noise in [Noise::Auto, Noise::Correlated, Noise::Independent] {
        let [[small, _], [large, coverage]] = by_size.each_ref().map(|cases| measure(cases, noise));
        println!(
            "| `Noise::{noise:?}` | {:.2} | {small:.2} | {large:.2} | {coverage:.1}% |",
            (small * large).sqrt()
        );
    }
    // It is too slow for the large samples.
    if let Some(small) = with_r.then(|| measure_gamm(&by_size[0])).flatten() {
        println!("| mgcv's `gamm` with `corAR1` | | {small:.2} | | |");
    }
    println!(
        "\nOn independent noise, `Auto` has {:.3} of the error of `Independent`.",
        measure_detection_cost(curves, seeds)
    );
}

#[test]
fn correlated_noise_is_smoothed_and_covered() {
    let [ratio, coverage] = measure(&create_cases(&crate::CURVES, &[3000], 0..3), Noise::Auto);
    assert!(ratio <= 1.25 && coverage >= 90.0, "{ratio}, {coverage}");
    assert!(measure_detection_cost(&crate::CURVES, 0..3) <= 1.02);
}
