//! Small inputs on which smoothers commonly fail.

mod common;

use common::{add_noise, compute_max_difference, generate_indices, generate_spiked, generate_wave};
use rand::prelude::*;
use robust_nw::*;

const SEEDS: std::ops::Range<u64> = 0..10;

fn fit_default(x: &(impl Points + ?Sized), y: &[f64]) -> RobustNw {
    RobustNw::try_fit(x, y).unwrap()
}

fn list_outliers_with(screening: Screening, x: &[f64], y: &[f64]) -> Vec<usize> {
    RobustNw::builder().screening(screening).fit(x, y).unwrap().outliers().to_vec()
}

/// Pure noise exceeds the threshold in 2% of the samples. More than 8 of 200 then has a probability of 2%.
#[track_caller]
fn assert_for_most_seeds(property: impl Fn(u64) -> bool) {
    let failures: Vec<u64> = (0..200).filter(|&seed| !property(seed)).collect();
    assert!(failures.len() <= 8, "fails for seeds {failures:?}");
}

#[test]
fn fits_tied_x() {
    let x: Vec<f64> = (0..30).map(|i| f64::from(i / 10)).collect();
    let y: Vec<f64> = (0..30).map(|i| f64::from(i) - 4.5).collect();
    for degree in [Degree::Constant, Degree::Linear, Degree::Quadratic] {
        let model = RobustNw::builder().degree(degree).fit(&x, &y).unwrap();
        assert!(compute_max_difference(&model.predict(&[0.0, 1.0, 2.0]).unwrap(), &[0.0, 10.0, 20.0]) < 0.5);
        assert_eq!(model.outliers(), []);
    }
}

#[test]
fn fills_empty_windows() {
    let (x, y) = ([0.0, 1.0, 2.0, 100.0, 101.0, 102.0], [1.0, 1.0, 1.0, 5.0, 5.0, 5.0]);
    for kernel in Kernel::ALL {
        let at = |empty| {
            RobustNw::builder()
                .kernel(kernel)
                .blur(1.0)
                .empty_window(empty)
                .fit(&x, &y)
                .unwrap()
                .predict(&[51.0, 40.0, 1e200])
        };
        assert!(
            compute_max_difference(&at(EmptyWindow::Nearest).unwrap(), &[3.0, 1.0, 5.0]) < 1e-12,
            "{kernel:?}"
        );
        assert!(at(EmptyWindow::Nan).unwrap().iter().all(|value| value.is_nan()));
        assert_eq!(at(EmptyWindow::Error), Err(Error::EmptyWindow { row: 0, point: vec![51.0] }));
    }
}

#[test]
fn drops_spike_on_constant() {
    let mut y = [5.0; 21];
    y[10] = 100.0;
    let model = fit_default(&generate_indices(21), &y);
    assert_eq!(model.outliers(), [10]);
    assert!(compute_max_difference(&model.fitted(), &[5.0; 21]) < 1e-12);
}

#[test]
fn keeps_noiseless_curves() {
    let curves: [fn(f64) -> f64; 9] = [
        |x| x,
        |_| 7.1,
        |x| x * x,
        |x| (9.0 * x).sin(),
        |x| (8.0 * x).exp(),
        f64::ln,
        f64::sqrt,
        |x| (-((x - 0.5) / 0.15).powi(2)).exp(),
        |x| 1.0 / (1.0 + (30.0 * (0.4 - x)).exp()),
    ];
    for (name, curve) in curves.into_iter().enumerate() {
        for rows in [20, 50, 200, 5000] {
            let mut rng = StdRng::seed_from_u64(rows as u64);
            let even: Vec<f64> = generate_indices(rows).iter().map(|i| i / rows as f64).collect();
            for x in [even, (0..rows).map(|_| rng.random()).collect()] {
                let y: Vec<f64> = x.iter().map(|&x| curve(x)).collect();
                // The logarithm has no value at 0.
                let y: Vec<f64> = y.into_iter().map(|y| if y.is_finite() { y } else { f64::NAN }).collect();
                assert_eq!(fit_default(&x, &y).outliers(), [], "curve {name}, {rows} rows from {}", x[0]);
            }
        }
    }
}

#[test]
fn keeps_quantized_readings() {
    for period in [20.0, 50.0, 200.0] {
        let x = generate_indices(1000);
        let y: Vec<f64> = x.iter().map(|x| (9.6 * (x / period).sin()).round() / 10.0).collect();
        assert_eq!(fit_default(&x, &y).outliers(), [], "period {period}");
    }
}

#[test]
fn keeps_binary_readings() {
    let (x, mut rng) = (generate_indices(500), StdRng::seed_from_u64(0));
    let y: Vec<f64> = x.iter().map(|x| f64::from(u8::from(rng.random_bool(x / 1000.0)))).collect();
    assert_eq!(fit_default(&x, &y).outliers(), []);
}

#[test]
fn keeps_high_variance_segment() {
    let x = generate_indices(1000);
    for (seed, quiet) in SEEDS.zip([0.0, 1e-4, 0.05].into_iter().cycle()) {
        let y: Vec<f64> = add_noise(&x, 1.0, seed, |_| 0.0)
            .iter()
            .zip(&x)
            .map(|(noise, &x)| noise * if x < 700.0 { quiet } else { 1.0 })
            .collect();
        assert!(fit_default(&x, &y).outliers().len() <= 10, "seed {seed}");
    }
}

#[test]
fn keeps_zero_inflated_readings() {
    let mut rng = StdRng::seed_from_u64(0);
    let rain: Vec<f64> =
        (0..1000).map(|_| if rng.random_bool(0.3) { -rng.random::<f64>().ln() } else { 0.0 }).collect();
    assert!(fit_default(&generate_indices(1000), &rain).outliers().len() <= 10);
}

#[test]
fn keeps_rise_at_end_of_small_sample() {
    let x: Vec<f64> = (0..16).map(|i| f64::from(i / 2)).collect();
    assert_for_most_seeds(|seed| {
        fit_default(&x, &add_noise(&x, 0.05, seed, |x| 2.0 / (1.0 + (10.0 - 2.0 * x).exp())))
            .outliers()
            .is_empty()
    });
}

#[test]
fn drops_long_sentinel_run() {
    let (x, mut y) = generate_wave(0);
    y[70..130].fill(-9999.0);
    assert_eq!(fit_default(&x, &y).outliers(), (70..130).collect::<Vec<_>>());
}

#[test]
fn ignores_changes_under_noise_floor() {
    let y: Vec<f64> = (0..200).map(|i| if i % 10 == 9 { 20.1 } else { 20.0 }).collect();
    for screening in [Screening::default(), Screening::PAPER] {
        assert_eq!(list_outliers_with(screening.noise_floor(0.1), &generate_indices(200), &y), []);
    }
}

#[test]
fn drops_spike_at_any_row() {
    let (x, y) = generate_wave(0);
    let clean = fit_default(&x, &y);
    for row in 0..200 {
        let mut y = y.clone();
        y[row] += 50.0;
        let model = fit_default(&x, &y);
        assert_eq!(model.outliers(), [row]);
        assert!((model.blur()[0] / clean.blur()[0] - 1.0).abs() < 0.2, "row {row}");
    }
}

#[test]
fn drops_isolated_outlier() {
    for (seed, height) in SEEDS.zip([50.0, -5.0].into_iter().cycle()) {
        let (mut x, mut y) = generate_wave(seed);
        x.push(230.0);
        y.push(height);
        assert!(fit_default(&x, &y).outliers().contains(&200));
    }
}

#[test]
fn drops_extreme_sentinels() {
    let (x, mut y) = generate_wave(0);
    let mut without = y.clone();
    let rows = [0, 17, 18, 19, 90, 150, 151, 199];
    for (row, sentinel) in rows.into_iter().zip([-9999.0, 1e30, f64::MAX, f64::MIN].into_iter().cycle()) {
        (y[row], without[row]) = (sentinel, f64::NAN);
    }
    let model = fit_default(&x, &y);
    assert_eq!(model.outliers(), rows);
    assert_eq!(model.predict(&x), fit_default(&x, &without).predict(&x));
    assert!(model.sigma() < 0.06);
}

#[test]
fn keeps_rows_at_step() {
    let x = generate_indices(100);
    assert_for_most_seeds(|seed| {
        fit_default(&x, &add_noise(&x, 0.1, seed, |x| if x < 50.0 { 0.0 } else { 10.0 }))
            .outliers()
            .is_empty()
    });
}

#[test]
fn keeps_peak_and_drops_burst() {
    let x = generate_indices(200);
    assert_for_most_seeds(|seed| {
        let mut y = add_noise(&x, 0.05, seed, |x| 3.0 * (-((x - 60.0) / 4.0).powi(2)).exp());
        y[140..145].iter_mut().for_each(|y| *y += 2.0);
        fit_default(&x, &y).outliers() == [140, 141, 142, 143, 144]
    });
}

#[test]
fn keeps_heteroscedastic_noise() {
    let x = generate_indices(500);
    for seed in SEEDS {
        let noise = add_noise(&x, 0.05, seed, |_| 0.0);
        let y: Vec<f64> = x
            .iter()
            .zip(noise)
            .map(|(x, noise)| (x / 50.0).sin() + noise * (1.0 + 9.0 * x / 500.0))
            .collect();
        assert!(fit_default(&x, &y).outliers().len() <= 5);
    }
}

#[test]
fn screens_one_direction() {
    let (x, mut y) = generate_wave(0);
    y[30] += 0.5;
    [10, 60, 100, 140, 180].into_iter().for_each(|row| y[row] -= 0.5);
    assert_eq!(list_outliers_with(Screening::default().direction(Direction::Up), &x, &y), [30]);
    y[180] = -9999.0;
    assert_eq!(list_outliers_with(Screening::default().direction(Direction::Up), &x, &y), [30]);
    assert_eq!(
        list_outliers_with(Screening::default().direction(Direction::Down), &x, &y),
        [10, 60, 100, 140, 180]
    );
}

#[test]
fn fits_epoch_nanoseconds() {
    for seed in SEEDS {
        let (x, y) = generate_wave(seed);
        let nanoseconds: Vec<f64> = x.iter().map(|i| 1.7e18 + i * 6e10).collect();
        assert!(
            compute_max_difference(&fit_default(&nanoseconds, &y).fitted(), &fit_default(&x, &y).fitted())
                < 1e-6
        );
    }
}

#[test]
fn is_invariant_to_units() {
    for (seed, (rows, column_count)) in SEEDS.zip([(200, 1), (3000, 1), (300, 2)].into_iter().cycle()) {
        let (x, y) = generate_spiked(rows, column_count, seed);
        let model = fit_default(&x, &y);
        for [x_scale, x_shift, y_scale, y_shift] in [
            [1e150, 0.0, 1e-150, 0.0],
            [1e-150, 0.0, 1e150, 0.0],
            [1e150, 0.0, 1e150, 0.0],
            [0.3, 1e3, -7.0, 1e4],
        ] {
            let x: Vec<Vec<f64>> =
                x.iter().map(|x| x.iter().map(|x| x * x_scale + x_shift).collect()).collect();
            let other = fit_default(&x, &y.iter().map(|y| y * y_scale + y_shift).collect::<Vec<_>>());
            assert_eq!(other.outliers(), model.outliers(), "seed {seed}");
            assert!(
                compute_max_difference(&((other.fitted() - y_shift) / y_scale), &model.fitted()) < 1e-7,
                "seed {seed}, x × {x_scale}"
            );
            assert!((other.sigma() / y_scale.abs() / model.sigma() - 1.0).abs() < 1e-7);
        }
    }
}

#[test]
fn is_invariant_to_row_order() {
    for (seed, (rows, column_count)) in SEEDS.zip([(200, 1), (5000, 1), (400, 3)].into_iter().cycle()) {
        let (mut x, y) = generate_spiked(rows, column_count, seed);
        x.iter_mut().flatten().step_by(2).for_each(|x| *x = (*x * 20.0).round() / 20.0);
        let mut order: Vec<usize> = (0..rows).collect();
        order.shuffle(&mut StdRng::seed_from_u64(seed));
        let (shuffled_x, shuffled_y): (Vec<_>, Vec<_>) =
            order.iter().map(|&row| (x[row].clone(), y[row])).unzip();
        let (model, shuffled) = (fit_default(&x, &y), fit_default(&shuffled_x, &shuffled_y));
        let expected = model.fitted().select(ndarray::Axis(0), &order);
        assert_eq!(shuffled.fitted(), expected);
        assert!(compute_max_difference(&model.predict(&shuffled_x).unwrap(), &expected) < 1e-12);
        let mut outliers: Vec<usize> = shuffled.outliers().iter().map(|&row| order[row]).collect();
        outliers.sort_unstable();
        assert_eq!(outliers, model.outliers());
    }
}

#[test]
fn is_invariant_to_duplication() {
    for (seed, column_count) in SEEDS.zip([1, 2].into_iter().cycle()) {
        let (x, y) = generate_spiked(300, column_count, seed);
        let (once, twice) = (fit_default(&x, &y), fit_default(&[&x[..], &x].concat(), &y.repeat(2)));
        assert!((twice.blur()[0] / once.blur()[0] - 1.0).abs() < 0.2, "{once} against {twice}");
        assert!(
            (0..600).step_by(20).all(|row| twice.outliers().contains(&row)) && twice.outliers().len() <= 34,
            "seed {seed}"
        );
    }
}

#[test]
fn ignores_remote_x() {
    for seed in SEEDS {
        let (x, y) = generate_wave(seed);
        let far = fit_default(&[&x[..], &[1e9]].concat(), &[&y[..], &[0.0]].concat());
        assert!(
            compute_max_difference(&far.predict(&x).unwrap(), &fit_default(&x, &y).fitted()) < 0.01,
            "seed {seed}"
        );
    }
}

#[test]
fn keeps_trend_along_skewed_x() {
    assert_for_most_seeds(|seed| {
        let x: Vec<f64> =
            add_noise(&generate_indices(200), 1.0, seed, |_| 0.0).into_iter().map(f64::exp).collect();
        let model = fit_default(&x, &add_noise(&x, 0.3, !seed, |x| 2.0 * x));
        model.outliers().iter().all(|&row| x[row] < 5.0)
    });
}

#[test]
fn separates_levels_across_gap() {
    let x: Vec<f64> =
        generate_indices(100).into_iter().map(|i| if i < 50.0 { i } else { i + 1000.0 }).collect();
    let level = |x: f64| if x < 500.0 { 0.0 } else { 10.0 };
    for sd in [0.0, 0.1] {
        let model = fit_default(&x, &add_noise(&x, sd, 0, level));
        assert!(compute_max_difference(&model.fitted(), &add_noise(&x, 0.0, 0, level)) <= sd + 1e-9);
        assert!(
            model.predict(&generate_indices(1100)).unwrap().iter().all(|value| (-0.3..10.3).contains(value))
        );
        assert_eq!(model.outliers(), []);
    }
}

#[test]
fn floor_keeps_curve_continuous() {
    let x: Vec<f64> = generate_indices(60).iter().map(|i| 1.0 / (61.0 - i)).collect();
    let model =
        NadarayaWatson::builder().blur(0.01).floor(3).fit(&x, &add_noise(&x, 1.0, 0, |_| 0.0)).unwrap();
    let curve = model.predict(&ndarray::Array1::linspace(-0.1, 0.7, 400_000)).unwrap();
    assert!(compute_max_difference(curve.iter().skip(1), curve.iter().take(399_999)) < 0.01);
}

#[test]
fn aligns_outputs_with_missing_rows() {
    let (mut x, mut y) = generate_wave(0);
    (x[3], y[50], y[60]) = (f64::NAN, f64::NAN, 9.0);
    let model = fit_default(&x, &y);
    assert_eq!((model.missing(), model.outliers()), (&[3, 50][..], &[60][..]));
    let (fitted, residuals) = (model.fitted(), model.residuals());
    assert!(fitted[3].is_nan() && residuals[3].is_nan() && residuals[50].is_nan());
    assert!((fitted[50] - 2.5f64.sin()).abs() < 0.1 && residuals[60] == 9.0 - fitted[60]);
    let predicted = model.predict(&x).unwrap();
    assert!(
        predicted[3].is_nan()
            && compute_max_difference(predicted.iter().skip(4), fitted.iter().skip(4)) < 1e-12
    );
}

#[test]
fn fits_tiny_samples() {
    for (x, y) in [
        (&[1.0][..], &[2.0][..]),
        (&[1.0, 2.0], &[2.0, 4.0]),
        (&[1.0, 2.0, 3.0], &[2.0, 4.0, 3.0]),
        (&[1.0; 3], &[2.0, 4.0, 3.0]),
    ] {
        let model = fit_default(x, y);
        assert!(
            model.predict(&[-5.0, 1.0, 1.5, 9.0]).unwrap().iter().all(|value| (2.0..=4.0).contains(value))
        );
        assert_eq!(model.outliers(), []);
    }
}

#[test]
fn ignores_scale_and_useless_columns() {
    let (x, y) = generate_spiked(600, 2, 0);
    let error = |oddity: &dyn Fn(usize, &[f64]) -> Vec<f64>| {
        let fitted =
            fit_default(&x.iter().enumerate().map(|(row, x)| oddity(row, x)).collect::<Vec<_>>(), &y)
                .fitted();
        x.iter().zip(fitted).map(|(x, fitted)| (fitted - x[0].sin() * x[1].sin()).powi(2)).sum::<f64>().sqrt()
    };
    let (plain, useless) = (error(&|_, x| x.to_vec()), add_noise(&generate_indices(600), 1.0, 9, |_| 0.0));
    assert!(error(&|_, x| vec![x[0] * 1e6, x[1]]) < 1.001 * plain);
    assert!(error(&|_, x| vec![x[0], 4.0, x[1]]) < 1.05 * plain);
    assert!(error(&|row, x| vec![useless[row], x[0], x[1]]) < 1.1 * plain);
}

#[test]
fn flattens_pure_noise() {
    let x = generate_indices(200);
    let is_flat = |&seed: &u64| fit_default(&x, &add_noise(&x, 1.0, seed, |_| 0.0)).fitted().std(0.0) < 0.1;
    assert!((0..40).filter(is_flat).count() >= 28);
}

#[test]
fn weights_equal_repeated_rows() {
    let model = RobustNw::builder().weights(&[1.0, 3.0]).fit(&[0.0, 0.0], &[0.0, 10.0]).unwrap();
    assert!((model.predict(&[0.0]).unwrap()[0] - 7.5).abs() < 1e-12);

    let (x, y) = generate_wave(0);
    let weights: Vec<f64> = (0..200).map(|row| f64::from(row % 4)).collect();
    let repeated = |values: &[f64]| (0..200).flat_map(|row| vec![values[row]; row % 4]).collect::<Vec<_>>();
    let builder = NadarayaWatson::builder().blur(9.0).degree(Degree::Linear);
    let expected = builder.fit(&repeated(&x), &repeated(&y)).unwrap().predict(&x).unwrap();
    assert!(
        compute_max_difference(&builder.weights(&weights).fit(&x, &y).unwrap().fitted(), &expected) < 1e-12
    );
}

#[test]
fn ignores_masked_rows() {
    let (y, weights): (Vec<f64>, Vec<f64>) =
        (0..100).map(|row| if (40..60).contains(&row) { (0.99, 0.0) } else { (1.0, 1.0) }).unzip();
    let model = RobustNw::builder().weights(&weights).fit(&generate_indices(100), &y).unwrap();
    assert!(compute_max_difference(&model.fitted(), &[1.0; 100]) < 1e-12);
    assert!(model.outliers().is_empty() && model.missing().is_empty());
}

#[test]
fn fits_line_exactly_at_ends() {
    let x = generate_indices(30);
    let y: Vec<f64> = x.iter().map(|x| 2.0 * x).collect();
    for kernel in Kernel::ALL {
        let model = RobustNw::builder().kernel(kernel).degree(Degree::Linear).fit(&x, &y).unwrap();
        assert!(compute_max_difference(&model.fitted(), &y) < 1e-9);
        assert!(compute_max_difference(&model.slopes(&x).unwrap(), &[2.0; 30]) < 1e-9);
    }
}

#[test]
fn lowers_degree_in_degenerate_window() {
    let at = |degree, x: &[f64]| {
        NadarayaWatson::builder()
            .kernel(Kernel::Uniform)
            .blur(2.0)
            .degree(degree)
            .fit(x, &[0.0, 1.0])
            .unwrap()
            .predict(&[1.0])
            .unwrap()[0]
    };
    for degree in [Degree::Linear, Degree::Quadratic] {
        assert!((at(degree, &[0.0, 0.0]) - 0.5).abs() < 1e-9);
        assert!((at(degree, &[0.0, 1e-3]) - 0.5).abs() < 1e-3);
        assert!((at(degree, &[0.5, 2.5]) - 0.25).abs() < 1e-9);
    }
}

#[test]
fn keeps_band_width_at_outlier() {
    let (x, mut y) = generate_wave(0);
    let compute_width = |y: &[f64]| {
        fit_default(&x, y).confidence_band(&[100.0], 0.95).map(|band| band.upper[0] - band.lower[0]).unwrap()
    };
    let usual = compute_width(&y);
    y[100] += 50.0;
    assert!((compute_width(&y) / usual - 1.0).abs() < 0.25);
}
