//! The curve and its bands under correlated or skewed noise, and where x is sparse.

mod common;

use common::{add_noise, compute_max_difference, generate_indices, generate_spiked};
use ndarray::Array1;
use rand::prelude::*;
use rand_distr::{Exp1, LogNormal};
use robust_nw::*;

fn fit_default(x: &[f64], y: &[f64]) -> RobustNw {
    RobustNw::try_fit(x, y).unwrap()
}

/// `curve` plus AR(1) noise of standard deviation 0.3 and correlation 0.7.
fn generate_autocorrelated(x: &[f64], seed: u64, curve: impl Fn(f64) -> f64) -> Vec<f64> {
    let mut noise = 0.0;
    let mut next = |shock: f64| {
        noise = 0.7 * noise + shock;
        noise
    };
    x.iter()
        .zip(add_noise(x, 0.3 * 0.51f64.sqrt(), seed, |_| 0.0))
        .map(|(&x, shock)| curve(x) + next(shock))
        .collect()
}

#[test]
fn detects_correlated_noise_on_irregular_data() {
    for seed in 0..5 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let x: Vec<f64> = generate_indices(3000).iter().map(|row| row + rng.random_range(0.0..0.9)).collect();
        let mut y = generate_autocorrelated(&x, seed, |x| (x / 300.0).sin());
        (0..3000).step_by(31).for_each(|row| y[row] = if row % 2 == 0 { f64::NAN } else { 20.0 });
        let model = fit_default(&x, &y);
        assert!(model.noise() == Noise::Correlated && (model.correlation() - 0.7).abs() < 0.15, "{model}");
        assert!(model.blur()[0] > 50.0 && model.to_string().contains("correlated"), "{model}");

        let builder = RobustNw::builder;
        let follower = builder().noise(Noise::Independent).fit(&x, &y).unwrap();
        assert!(follower.blur()[0] < 5.0 && follower.correlation() == 0.0);
        assert_eq!(builder().blur(90.0).fit(&x, &y).unwrap().correlation(), model.correlation());
    }
}

#[test]
fn cycles_and_events_stay_in_the_curve() {
    let x = generate_indices(3000);
    let cycle = |x: f64| 0.4 * (x / 2.0).sin();
    let events = |x: f64| if x % 700.0 > 685.0 { -3.0 } else { 0.0 };
    for feature in [&cycle as &dyn Fn(f64) -> f64, &events] {
        for seed in 0..5 {
            let y = generate_autocorrelated(&x, seed, |x| (x / 300.0).sin() + feature(x));
            assert!(fit_default(&x, &y).blur()[0] < 6.0, "seed {seed}: {}", fit_default(&x, &y));
        }
    }
    let y = generate_autocorrelated(&x, 0, events);
    assert_eq!(RobustNw::builder().noise(Noise::Correlated).fit(&x, &y).unwrap().noise(), Noise::Correlated);
}

#[test]
fn steps_are_not_correlated_noise() {
    let x = generate_indices(10_000);
    for seed in 0..5 {
        let model = fit_default(&x, &add_noise(&x, 0.05, seed, |x| 0.8 * (x / 3700.0).fract()));
        assert_eq!(model.noise(), Noise::Independent, "seed {seed}");
    }
}

#[test]
fn several_columns_have_independent_noise() {
    let (x, y) = generate_spiked(200, 2, 0);
    assert_eq!(RobustNw::builder().noise(Noise::Correlated).fit(&x, &y).unwrap().noise(), Noise::Independent);
}

#[test]
fn interpolates_between_dose_means() {
    let doses = [0.1, 1.0, 10.0, 100.0];
    let x: Vec<f64> = doses.iter().flat_map(|&dose| [dose; 8]).collect();
    for seed in 0..10 {
        let y = add_noise(&x, 0.05, seed, f64::log10);
        let (model, means) =
            (fit_default(&x, &y), y.chunks(8).map(|y| y.iter().sum::<f64>() / 8.0).collect::<Vec<_>>());
        assert!(
            compute_max_difference(&model.predict(&doses).unwrap(), &means) < 0.03,
            "seed {seed}: {model}"
        );
        let between = model.predict(&Array1::linspace(10.0, 100.0, 10)).unwrap();
        assert!(compute_max_difference(&between, &Array1::linspace(between[0], between[9], 10)) < 1e-9);
        assert!((model.slopes(&[50.0]).unwrap()[[0, 0]] * 90.0 - (between[9] - between[0])).abs() < 1e-9);
    }
}

#[test]
fn interpolates_gap_with_wide_band() {
    let x = generate_indices(900);
    let mut y = add_noise(&x, 0.05, 0, |x| (x / 20.0).sin() + if x < 450.0 { 0.0 } else { 3.0 });
    y[300..600].fill(f64::NAN);
    for builder in [RobustNw::builder(), RobustNw::builder().degree(Degree::Auto).blur(Blur::Local)] {
        let model = builder.fit(&x, &y).unwrap();
        let fitted = model.fitted();
        assert!(fitted.windows(2).into_iter().all(|pair| (pair[1] - pair[0]).abs() < 0.1));
        let band = model.confidence_band(&[150.0, 320.0, 450.0, 1000.0], 0.95).unwrap();
        let widths = band.upper - band.lower;
        assert!(
            5.0 * widths[0] < widths[1] && widths[1] < widths[2] && 5.0 * widths[0] < widths[3],
            "{widths}"
        );
    }
}

#[test]
fn follows_skewed_x_to_its_end() {
    let x: Vec<f64> = add_noise(&generate_indices(60), 2.5, 0, |_| 0.0).into_iter().map(f64::exp).collect();
    let y: Vec<f64> =
        x.iter().zip(add_noise(&x, 0.1, 1, |_| 1.0)).map(|(x, factor)| x.powf(0.75) * factor).collect();
    let fitted = NadarayaWatson::builder().fit(&x, &y).unwrap().fitted();
    assert!((0..60).filter(|&row| x[row] > 20.0).all(|row| (0.7..1.4).contains(&(fitted[row] / y[row]))));
}

#[test]
fn bounds_extrapolation() {
    for (column_count, degree) in [(1, Degree::Quadratic), (2, Degree::Linear), (3, Degree::Quadratic)] {
        let (x, _) = generate_spiked(80, column_count, 0);
        let y: Vec<f64> = x.iter().map(|x| x.iter().sum::<f64>().powi(3)).collect();
        let (min, max) = y.iter().fold((f64::MAX, f64::MIN), |(min, max), &y| (min.min(y), max.max(y)));
        let queries: Vec<Vec<f64>> = x.iter().map(|x| x.iter().map(|x| 3.0 * x - 3.0).collect()).collect();
        let curve = NadarayaWatson::builder().degree(degree).fit(&x, &y).unwrap().predict(&queries).unwrap();
        assert!(curve.iter().all(|value| (value - min.midpoint(max)).abs() <= 0.600_001 * (max - min)));
    }
}

#[test]
fn batched_bands_and_slopes_match_single_queries() {
    let x = generate_indices(500);
    let model = fit_default(&x, &add_noise(&x, 0.1, 0, |x| (x / 50.0).sin()));
    let many = add_noise(&generate_indices(40_000), 150.0, 1, |_| 250.0);
    let results = |queries: &[f64]| {
        let band = model.prediction_band(queries, 0.9).unwrap();
        [band.lower, band.upper, model.slopes(queries).unwrap().column(0).to_owned()]
    };
    for (of_many, of_few) in results(&many).iter().zip(results(&many[..200])) {
        assert!(compute_max_difference(of_many.iter().take(200), &of_few) < 1e-8);
    }
}

#[test]
fn three_rows_give_t_interval() {
    let model = RobustNw::builder().kernel(Kernel::Uniform).fit(&[5.0; 3], &[1.0, 2.0, 3.0]).unwrap();
    let band = model.confidence_band(&[5.0], 0.95).unwrap();
    assert!(
        compute_max_difference(&[band.lower[0], band.upper[0]], &[2.0 - 2.484, 2.0 + 2.484]) < 1e-3,
        "{band:?}"
    );
}

#[test]
fn prediction_band_follows_skew() {
    let lognormal = |sd: f64| move |rng: &mut StdRng| rng.sample(LogNormal::new(0.0, sd).unwrap());
    let mostly_zero = |rng: &mut StdRng| if rng.random_bool(0.7) { 0.0 } else { rng.sample::<f64, _>(Exp1) };
    for draw in [&lognormal(0.5) as &dyn Fn(&mut StdRng) -> f64, &lognormal(1.5), &mostly_zero] {
        for rows in [300, 3000] {
            let share_above = |seed: u64| {
                let rng = &mut StdRng::seed_from_u64(seed);
                let mut sample = |rows: usize| -> (Vec<f64>, Vec<f64>) {
                    (0..rows)
                        .map(|_| rng.random::<f64>())
                        .collect::<Vec<_>>()
                        .into_iter()
                        .map(|x| (x, (3.0 + 2.0 * (5.0 * x).sin()) * draw(rng)))
                        .unzip()
                };
                let ((x, y), (new_x, new_y)) = (sample(rows), sample(4000));
                let band = fit_default(&x, &y).prediction_band(&new_x, 0.95).unwrap();
                let above = new_y.iter().zip(&band.upper).filter(|(y, upper)| y > upper).count();
                assert!(band.lower.iter().all(|&lower| lower >= 0.0));
                above as f64 / 4000.0
            };
            let fraction = (0..20).map(share_above).sum::<f64>() / 20.0;
            assert!((0.01..=0.04).contains(&fraction), "{fraction} at {rows} rows");
        }
    }
}

#[test]
fn cross_validated_error_of_noise_equals_spread() {
    let x = generate_indices(500);
    for builder in [RobustNw::builder(), RobustNw::builder().blur(20.0)] {
        let fraction = |curve: fn(f64) -> f64| {
            let model = builder.fit(&x, &add_noise(&x, 0.1, 0, curve)).unwrap();
            model.cross_validated_error() / model.spread()
        };
        assert!(fraction(|_| 0.0) > 0.98 && fraction(|x| (x / 50.0).sin()) < 0.2);
    }
}

#[test]
fn cross_validated_error_includes_rare_step() {
    let x = generate_indices(40_000);
    for step in [7001.0, 20_333.0, 31_007.0] {
        let model = fit_default(
            &x,
            &add_noise(&x, 0.001, 0, |x| (x / 9.0).sin() + if x < step { 0.0 } else { 500.0 }),
        );
        assert!(model.cross_validated_error() > model.sigma(), "{model}");
    }
}

#[test]
fn fits_tiny_magnitudes() {
    let x = generate_indices(100);
    let y = add_noise(&x, 0.05, 0, |x| 2.0 + (x / 20.0).sin());
    let tiny: Vec<f64> = y.iter().map(|y| y * 1e-300).collect();
    for weights in [
        [1.0; 100],
        std::array::from_fn(|row| if row % 9 == 0 { 1e30 } else { 1.0 }),
        std::array::from_fn(|row| if row % 3 == 0 { 1e-30 } else { 1.0 }),
    ] {
        for kernel in [Kernel::Triangular, Kernel::Gaussian] {
            let curve = |y: &[f64]| {
                NadarayaWatson::builder()
                    .kernel(kernel)
                    .blur(0.4)
                    .weights(&weights)
                    .fit(&x, y)
                    .unwrap()
                    .predict(&Array1::linspace(-3.0, 99.0, 103))
                    .unwrap()
            };
            assert!(compute_max_difference(&(curve(&tiny) * 1e300), &curve(&y)) < 1e-9, "{kernel:?}");
        }
    }
}
