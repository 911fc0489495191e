//! Real noise is skewed, coarse, or rests at zero; real faults are codes and bursts. Each kind is made here.

mod common;

use common::{add_noise, compute_max_difference, generate_indices, generate_wave};
use rand::prelude::*;
use rand_distr::{Exp1, Gamma, LogNormal, Poisson, StandardNormal};
use robust_nw::*;

const SIZES: [usize; 2] = [300, 3000];

fn fit_default(x: &(impl Points + ?Sized), y: &[f64]) -> RobustNw {
    RobustNw::try_fit(x, y).unwrap()
}

fn list_outliers(y: &[f64]) -> Vec<usize> {
    fit_default(&generate_indices(y.len()), y).outliers().to_vec()
}

/// The seeds, of 20, for which it does not hold.
fn list_failing_seeds(property: impl Fn(&mut StdRng) -> bool) -> Vec<u64> {
    (0..20).filter(|&seed| !property(&mut StdRng::seed_from_u64(seed))).collect()
}

#[track_caller]
fn assert_for_most_seeds(property: impl Fn(usize, &mut StdRng) -> bool) {
    let failures = SIZES.map(|rows| list_failing_seeds(|rng| property(rows, rng)));
    assert!(failures.iter().all(|seeds| seeds.len() <= 2), "fails for seeds {failures:?}");
}

fn draw_normal(rng: &mut StdRng) -> f64 {
    rng.sample(StandardNormal)
}

fn draw_uniform(rows: usize, rng: &mut StdRng) -> Vec<f64> {
    (0..rows).map(|_| rng.random()).collect()
}

#[test]
fn keeps_rare_events() {
    let yes_or_no = |rng: &mut StdRng| f64::from(u8::from(rng.random_bool(0.03)));
    let count = |rng: &mut StdRng| rng.sample(Poisson::new(0.05).unwrap());
    for draw in [&yes_or_no as &dyn Fn(&mut StdRng) -> f64, &count] {
        assert_for_most_seeds(|rows, rng| {
            let mut y: Vec<f64> = (0..rows).map(|_| draw(rng)).collect();
            let clean = list_outliers(&y);
            y[100] = 500.0;
            clean.is_empty() && list_outliers(&y) == [100]
        });
    }
}

/// Whether clean amounts keep their rows and their mean, and in a large sample lose huge errors.
fn retains_skewed_values(rows: usize, rng: &mut StdRng, draw: impl Fn(f64, &mut StdRng) -> f64) -> bool {
    let x = draw_uniform(rows, rng);
    let mut y: Vec<f64> = x.iter().map(|x| draw(3.0 + 2.0 * (5.0 * x).sin(), rng)).collect();
    let (model, plain) = (fit_default(&x, &y), NadarayaWatson::builder().fit(&x, &y).unwrap());
    let is_kept = model.outliers().len() as f64 <= 0.003 * rows as f64
        && (model.fitted().sum() / plain.fitted().sum() - 1.0).abs() <= 0.03;
    let largest = y.iter().copied().fold(0.0, f64::max);
    y[0] = largest * rng.random_range(10.0..100.0);
    is_kept && (rows < 1000 || fit_default(&x, &y).outliers().contains(&0))
}

#[test]
fn keeps_lognormal_noise() {
    for sd in [0.5, 1.0, 1.5] {
        assert_for_most_seeds(|rows, rng| {
            retains_skewed_values(rows, rng, |mean, rng| mean * rng.sample(LogNormal::new(0.0, sd).unwrap()))
        });
    }
}

#[test]
fn keeps_overdispersed_counts() {
    let draw = |mean: f64, rng: &mut StdRng| {
        let rate: f64 = rng.sample(Gamma::new(0.7, mean).unwrap());
        rng.sample(Poisson::new(rate).unwrap())
    };
    assert_for_most_seeds(|rows, rng| retains_skewed_values(rows, rng, draw));
}

#[test]
fn keeps_zero_inflated_exponential_values() {
    for fraction in [0.0, 0.05, 0.2, 0.35, 0.45, 0.55, 0.8, 0.95] {
        let draw = |mean: f64, rng: &mut StdRng| {
            if rng.random_bool(fraction) { 0.0 } else { mean * rng.sample::<f64, _>(Exp1) }
        };
        println!("{fraction} of the rows are 0");
        assert_for_most_seeds(|rows, rng| retains_skewed_values(rows, rng, draw));
    }
}

#[test]
fn keeps_reading_between_quantization_levels() {
    assert_for_most_seeds(|rows, rng| {
        let mut y: Vec<f64> = (0..rows).map(|_| (200.0 + 0.3 * draw_normal(rng)).round() / 10.0).collect();
        y[77] = 20.01;
        list_outliers(&y).is_empty()
    });
}

#[test]
fn drops_row_with_sentinel_x_and_y() {
    assert_for_most_seeds(|rows, rng| {
        let x = draw_uniform(rows, rng);
        let y = add_noise(&x, 0.1, rng.random(), |x| (6.0 * x).sin());
        let model = fit_default(&[&x[..], &[-9999.0]].concat(), &[&y[..], &[-9999.0]].concat());
        model.outliers().contains(&rows)
            && compute_max_difference(&model.predict(&x).unwrap(), &fit_default(&x, &y).fitted()) < 1e-9
    });
}

#[test]
fn drops_outliers_on_tilted_plane() {
    assert_for_most_seeds(|rows, rng| {
        let x: Vec<[f64; 2]> = (0..rows).map(|_| rng.random()).collect();
        let moved = |row: usize| if row.is_multiple_of(20) { 0.2 } else { 0.0 };
        let y: Vec<f64> = (0..rows)
            .map(|row| 10.0 * (x[row][0] + x[row][1]) + 0.01 * draw_normal(rng) + moved(row))
            .collect();
        let model = fit_default(&x, &y);
        (0..rows).step_by(20).all(|row| model.outliers().contains(&row))
    });
}

#[test]
fn keeps_steep_boundary() {
    let x: Vec<[f64; 2]> = (0..84).map(|i| [f64::from(i / 14) / 5.0, f64::from(i % 14) / 13.0]).collect();
    let failures = list_failing_seeds(|rng| {
        let y: Vec<f64> = x
            .iter()
            .map(|[a, b]| (5.0 * b).exp() * (1.0 + 0.1 * a) * (1.0 + 0.01 * draw_normal(rng)))
            .collect();
        fit_default(&x, &y).outliers().is_empty()
    });
    assert!(failures.len() <= 2, "{failures:?}");
}

#[test]
fn keeps_boundary_ramp_and_drops_boundary_sentinels() {
    let failures = list_failing_seeds(|rng| {
        let x: Vec<[f64; 2]> = (1..=90).map(|age| [f64::from(age), rng.random()]).collect();
        let mut y: Vec<f64> =
            x.iter().map(|[age, _]| 10.0 + 400.0 * (-0.6 * age).exp() + 0.5 * draw_normal(rng)).collect();
        let is_kept = fit_default(&x, &y).outliers().iter().all(|&row| row > 8);
        y[87..].fill(-9999.0);
        is_kept && fit_default(&x, &y).outliers().ends_with(&[87, 88, 89])
    });
    assert!(failures.len() <= 2, "{failures:?}");
}

#[test]
fn drops_errors_beyond_log_uniform_values() {
    assert_for_most_seeds(|rows, rng| {
        let mut y: Vec<f64> = (0..rows).map(|_| rng.random_range(0.0..8f64).exp()).collect();
        let corrupted: Vec<usize> = (50..rows).step_by(100).collect();
        corrupted.iter().for_each(|&row| y[row] = rng.random_range(1e4..1e5));
        list_outliers(&y) == corrupted
    });
}

#[test]
fn retains_pareto_tail_values() {
    assert_for_most_seeds(|rows, rng| {
        list_outliers(&(0..rows).map(|_| rng.random::<f64>().powf(-0.8)).collect::<Vec<_>>()).len()
            <= rows / 300
    });
}

/// A sharp peak with heavy-tailed noise, at x with some ties.
fn generate_peak_sample(rows: usize, rng: &mut StdRng) -> (Vec<f64>, Vec<f64>) {
    let x: Vec<f64> = draw_uniform(rows, rng).iter().map(|x| (x * 500.0).round()).collect();
    let y = x
        .iter()
        .map(|x| (-((x - 200.0) / 8.0).powi(2)).exp() + 0.02 * draw_normal(rng) / rng.random::<f64>())
        .collect();
    (x, y)
}

#[test]
fn is_invariant_to_constant_column() {
    assert_for_most_seeds(|rows, rng| {
        let (x, y) = generate_peak_sample(rows, rng);
        let (one, two) =
            (fit_default(&x, &y), fit_default(&x.iter().map(|&x| [7.0, x]).collect::<Vec<_>>(), &y));
        one.outliers() == two.outliers() && compute_max_difference(&one.fitted(), &two.fitted()) < 1e-9
    });
}

#[test]
fn is_invariant_to_sign_of_x() {
    assert_for_most_seeds(|rows, rng| {
        let (x, y) = generate_peak_sample(rows, rng);
        fit_default(&x, &y).outliers()
            == fit_default(&x.iter().map(|x| -x).collect::<Vec<_>>(), &y).outliers()
    });
    let failures = list_failing_seeds(|rng| {
        let ((x, y), other) = (generate_peak_sample(300, rng), draw_uniform(300, rng));
        let (points, swapped): (Vec<_>, Vec<_>) =
            x.iter().zip(other).map(|(&a, b)| ([a, b], [-b, a])).unzip();
        fit_default(&points, &y).outliers() == fit_default(&swapped, &y).outliers()
    });
    assert_eq!(failures, []);
}

#[test]
fn no_row_is_dropped_under_the_threshold() {
    for (seed, rows) in [40, 300, 300, 3000, 10_000].into_iter().cycle().take(20).enumerate() {
        let rng = &mut StdRng::seed_from_u64(seed as u64);
        let (x, mut y) = generate_peak_sample(rows, rng);
        if seed % 2 == 0 {
            y.iter_mut().for_each(|y| *y = y.abs());
        }
        let x: Vec<Vec<f64>> =
            x.into_iter().map(|x| [x, rng.random()][..1 + seed % 3 / 2].to_vec()).collect();
        for screening in [Screening::default(), Screening::default().threshold(3.0)] {
            let model = RobustNw::builder().screening(screening).fit(&x, &y).unwrap();
            let scores = model.scores();
            assert!(
                model.outliers().iter().all(|&row| scores[row].abs() >= model.threshold()),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn keeps_noisy_row_of_low_weight() {
    let (x, mut y) = generate_wave(0);
    let mut weights = [1.0; 200];
    (y[90], weights[90], weights[30]) = (y[90] + 5.0, 1e-4, 1e10);
    y[30] = 1.5f64.sin();
    let model = RobustNw::builder().weights(&weights).fit(&x, &y).unwrap();
    assert!(model.outliers().is_empty() && model.scores().iter().all(|score| score.is_finite()));
}

#[test]
fn keeps_small_noiseless_samples() {
    for curve in [f64::sqrt, |x: f64| (8.0 * x).exp()] {
        for rows in [20, 50, 100] {
            let failures = list_failing_seeds(|rng| {
                let mut x = draw_uniform(rows, rng);
                x[0] = 0.0;
                fit_default(&x, &x.iter().map(|&x| curve(x)).collect::<Vec<_>>()).outliers().is_empty()
            });
            assert!(failures.len() <= 2, "{rows} rows: {failures:?}");
        }
    }
}

#[test]
fn drops_long_dropouts_and_stuck_values() {
    for code in [0.0, 850.0] {
        assert_for_most_seeds(|rows, rng| {
            let mut y =
                add_noise(&generate_indices(rows), 1.0, rng.random(), |x| 70.0 + 8.0 * (x / 30.0).sin());
            y[100..140].fill(code);
            y[200] = code;
            list_outliers(&y) == (100..140).chain([200]).collect::<Vec<_>>()
        });
    }
}

#[test]
fn keeps_rare_setpoint() {
    let levels = [10.0, 11.0, 12.0, 10.0, 20.0, 11.0, 12.0, 10.0];
    let y: Vec<f64> = levels.into_iter().flat_map(|level| [level; 40]).collect();
    assert_eq!(list_outliers(&y), []);
}

#[test]
fn keeps_frequent_zero_state() {
    assert_for_most_seeds(|rows, rng| {
        let y: Vec<f64> =
            (0..rows).map(|row| if row % 100 < 30 { 0.0 } else { 50.0 + draw_normal(rng) }).collect();
        list_outliers(&y).is_empty()
    });
}

#[test]
fn drops_faults_in_clipped_signal() {
    assert_for_most_seeds(|rows, rng| {
        let sun = |row: usize| 6000.0 * ((row as f64 * std::f64::consts::TAU / 96.0).sin() - 0.1);
        let mut y: Vec<f64> =
            (0..rows).map(|row| (sun(row) * (1.0 + 0.02 * draw_normal(rng))).clamp(0.0, 4000.0)).collect();
        (y[120], y[170]) = (0.0, 3000.0);
        list_outliers(&y) == [120, 170]
    });
}

#[test]
fn keeps_weekly_dips() {
    assert_for_most_seeds(|rows, rng| {
        let mut y =
            add_noise(
                &generate_indices(rows),
                3.0,
                rng.random(),
                |day| if day % 7.0 < 5.0 { 100.0 } else { 40.0 },
            );
        y[93] = 400.0;
        list_outliers(&y) == [93]
    });
}

#[test]
fn keeps_decaying_events() {
    assert_for_most_seeds(|rows, rng| {
        let y = add_noise(&generate_indices(rows), 0.1, rng.random(), |x| {
            2.0 + 30.0 * (-((x + 20.0) % 71.0) / 3.0).exp()
        });
        list_outliers(&y).is_empty()
    });
}

#[test]
fn longest_burst_separates_bursts_from_shifts() {
    for (length, longest) in [(3, 2), (8, 12), (12, 12), (13, 12), (30, 30), (31, 30)] {
        println!("{length} rows, with a limit of {longest}");
        assert_for_most_seeds(|rows, rng| {
            let (x, burst) = (generate_indices(rows), 100..100 + length);
            let y = add_noise(&x, 0.05, rng.random(), |x| {
                (x / 50.0).sin() + if burst.contains(&(x as usize)) { 3.0 } else { 0.0 }
            });
            let model = RobustNw::builder()
                .screening(Screening::default().longest_burst(longest))
                .fit(&x, &y)
                .unwrap();
            model.outliers().iter().copied().filter(|&row| row < 200).eq(burst.filter(|_| length <= longest))
        });
    }
}

#[test]
fn valid_range_replaces_sentinel_detection_towards_finite_ends() {
    let (x, mut y) = generate_wave(0);
    y[20..60].fill(-9999.0);
    y[160..175].fill(90.0);
    let list_outliers = |screening: Screening, high: f64| {
        RobustNw::builder()
            .screening(screening.valid_range(-5.0..=high))
            .fit(&x, &y)
            .unwrap()
            .outliers()
            .to_vec()
    };
    for screening in [Screening::default().direction(Direction::Up), Screening::OFF] {
        assert_eq!(list_outliers(screening, 100.0), Vec::from_iter(20..60));
    }
    assert_eq!(list_outliers(Screening::default(), f64::INFINITY), Vec::from_iter((20..60).chain(160..175)));
}
