//! The live filter.

mod common;

use common::{add_noise, compute_max_difference, generate_indices};
use rand::prelude::*;
use rand_distr::{LogNormal, Poisson};
use robust_nw::{Argument, Direction, Error, Kernel, Live, LiveBuilder, Reading, Screening};

fn run(builder: LiveBuilder, x: &[f64], y: &[f64]) -> Vec<Reading> {
    let mut live = builder.build().unwrap();
    let mut readings: Vec<Reading> =
        x.iter().zip(y).filter_map(|(&x, &y)| live.push(x, y).unwrap()).collect();
    readings.extend(live.finish());
    assert!(readings.iter().map(|reading| reading.row).eq(0..x.len()));
    readings
}

fn run_with_delay(delay: usize, y: &[f64]) -> Vec<Reading> {
    run(Live::builder().delay(delay), &generate_indices(y.len()), y)
}

fn list_outliers(readings: &[Reading]) -> Vec<usize> {
    readings.iter().filter(|reading| reading.outlier).map(|reading| reading.row).collect()
}

fn curve(readings: &[Reading]) -> Vec<f64> {
    readings.iter().map(|reading| reading.fitted).collect()
}

fn wave(x: f64) -> f64 {
    20.0 + (x / 50.0).sin()
}

fn generate_readings(seed: u64) -> Vec<f64> {
    add_noise(&generate_indices(600), 0.05, seed, wave)
}

#[test]
fn result_ignores_rows_beyond_delay() {
    let mut y = generate_readings(0);
    y.iter_mut().step_by(17).for_each(|y| *y += 3.0);
    for delay in [0, 1, 12, 50] {
        let whole = run_with_delay(delay, &y);
        for cut in [60, 61, 333] {
            let mut other = y.clone();
            other[cut..].iter_mut().for_each(|y| *y *= -5.0);
            assert_eq!(
                format!("{:?}", &run_with_delay(delay, &other)[..cut - delay]),
                format!("{:?}", &whole[..cut - delay])
            );
        }
    }
}

#[test]
fn every_kernel_drops_spikes_and_follows_the_curve() {
    for (seed, kernel) in (0..).zip(Kernel::ALL) {
        let mut y = generate_readings(seed);
        (y[100], y[300], y[301]) = (-9999.0, y[300] + 1.0, y[301] - 2.0);
        for delay in [0, 12] {
            let actual = run(Live::builder().kernel(kernel).delay(delay), &generate_indices(600), &y);
            assert_eq!(list_outliers(&actual), [100, 300, 301], "{kernel:?}, delay {delay}");
            assert!(actual[100].score < -100.0 && actual[300].score > 8.0);
            assert!(
                compute_max_difference(
                    &curve(&actual)[30..],
                    &add_noise(&generate_indices(600), 0.0, 0, wave)[30..]
                ) < 0.17
            );
        }
    }
}

#[test]
fn delay_separates_bursts_from_steps() {
    for (length, builder, is_burst) in [
        (12, Live::builder().delay(12), true),
        (13, Live::builder().delay(12), false),
        (4, Live::builder().delay(3), false),
        (13, Live::builder().delay(40), false),
        (30, Live::builder().delay(40).screening(Screening::default().longest_burst(30)), true),
    ] {
        let mut y = generate_readings(1);
        y[200..200 + length].iter_mut().for_each(|y| *y += 4.0);
        let actual = run(builder, &generate_indices(600), &y);
        assert_eq!(
            list_outliers(&actual),
            (200..200 + length).filter(|_| is_burst).collect::<Vec<_>>(),
            "{builder:?}"
        );
        assert!((actual[201].fitted - wave(201.0) - if is_burst { 0.0 } else { 4.0 }).abs() < 0.2);
    }
}

#[test]
fn follows_new_level() {
    let changes: [fn(f64, f64) -> f64; 6] = [
        |_, y| y + 1.0,
        |_, y| y * 1e6,
        |_, _| 0.0,
        |_, _| 25.0,
        |x, y| y + 2.0 * (x - 299.0),
        |x, y| 20.0 + 300.0 * (y - wave(x)),
    ];
    for (case, change) in changes.into_iter().enumerate() {
        let y: Vec<f64> = (0..)
            .zip(generate_readings(2))
            .map(|(row, y)| if row < 300 { y } else { change(f64::from(row), y) })
            .collect();
        for delay in [0, 1, 12] {
            let actual = run_with_delay(delay, &y);
            assert!(
                list_outliers(&actual).len() <= if case < 5 { 4 } else { 20 },
                "case {case}, delay {delay}: {:?}",
                list_outliers(&actual)
            );
            assert!(
                case == 5 || (actual[306].fitted - y[306]).abs() < 0.02 * y[306] + 0.1,
                "case {case}, delay {delay}"
            );
        }
    }
}

#[test]
fn drops_sentinel_and_invalid_runs_of_any_length() {
    for delay in [0, 12] {
        let mut y = generate_readings(3);
        y[150..500].fill(-9999.0);
        assert_eq!(list_outliers(&run_with_delay(delay, &y)), (150..500).collect::<Vec<_>>());

        let mut y = generate_readings(3);
        y[..40].iter_mut().for_each(|y| *y += 10.0);
        let actual = run(
            Live::builder().delay(delay).screening(Screening::default().valid_range(0.0..=25.0)),
            &generate_indices(600),
            &y,
        );
        assert_eq!(list_outliers(&actual), (0..40).collect::<Vec<_>>());
        assert!(actual[39].fitted.is_nan() && (actual[41].fitted - wave(41.0)).abs() < 0.2);
    }
}

#[test]
fn recovers_from_bad_first_reading() {
    let mut y = generate_readings(4);
    (y[0], y[40]) = (1e6, y[40] + 1.0);
    assert_eq!(list_outliers(&run_with_delay(12, &y)), [0, 40]);
    let actual = run_with_delay(0, &y);
    assert!(actual[40].outlier && (actual[12].fitted - wave(12.0)).abs() < 0.2);
}

#[test]
fn preserves_mean_of_skewed_values() {
    let rng = &mut StdRng::seed_from_u64(0);
    let amounts = LogNormal::new(0.0, 1.0).unwrap();
    let kinds: [Vec<f64>; 3] = [
        (0..4000).map(|_| rng.sample(amounts)).collect(),
        (0..4000).map(|_| rng.sample(Poisson::new(0.05).unwrap())).collect(),
        (0..4000).map(|_| if rng.random_bool(0.2) { rng.sample(amounts) } else { 0.0 }).collect(),
    ];
    for (kind, mut y) in kinds.into_iter().enumerate() {
        let total: f64 = y.iter().sum();
        y[3000] = 5000.0;
        for delay in [0, 12] {
            let actual = run_with_delay(delay, &y);
            let fraction = curve(&actual).iter().sum::<f64>() / total;
            assert!(
                actual[3000].outlier && list_outliers(&actual).len() < 20,
                "kind {kind}: {:?}",
                list_outliers(&actual)
            );
            assert!(
                (0.9..1.1).contains(&fraction) && curve(&actual).iter().all(|&value| value >= 0.0),
                "kind {kind}: {fraction}"
            );
        }
    }
}

#[test]
fn handles_irregular_x_and_missing_rows() {
    let rng = &mut StdRng::seed_from_u64(5);
    let step = |x: &mut f64, row: usize| {
        *x += if row == 400 { 500.0 } else { [0.0, 0.0, 0.3, 2.0][rng.random_range(0..4)] };
        Some(*x)
    };
    let mut x: Vec<f64> = (0..800).scan(0.0, step).collect();
    let mut y = add_noise(&x, 0.05, 5, wave);
    (y[200], x[210], y[600]) = (f64::NAN, f64::NAN, 0.0);
    for delay in [0, 12] {
        let actual = run(Live::builder().delay(delay), &x, &y);
        assert!(actual[600].outlier && list_outliers(&actual).len() <= 3, "{:?}", list_outliers(&actual));
        assert!(actual[200].score.is_nan() && !actual[200].outlier && actual[210].fitted.is_nan());
        for row in (30..800).filter(|row| ![210, 400, 401].contains(row)) {
            assert!((actual[row].fitted - wave(x[row])).abs() < 0.2, "row {row}, delay {delay}");
        }
    }
}

#[test]
fn applies_screening_settings() {
    let mut y = generate_readings(6);
    (y[100], y[200]) = (y[100] + 1.0, y[200] - 2.0);
    let with = |screening| {
        list_outliers(&run(Live::builder().delay(5).screening(screening), &generate_indices(600), &y))
    };
    let default = Screening::default();
    assert_eq!(with(default.direction(Direction::Up)), [100]);
    assert_eq!(with(default.threshold(25.0)), [200]);
    assert_eq!((with(default.noise_floor(1.0)), with(Screening::OFF)), (vec![], vec![]));
    assert!((40..130).contains(&with(Screening::PAPER).len()));
}

#[test]
fn refused_row_leaves_filter_unchanged() {
    let (mut live, y) = (Live::new(), generate_readings(0));
    let mut actual = Vec::new();
    for (row, &reading) in y.iter().enumerate() {
        let x = row as f64;
        actual.extend(live.push(x, reading).unwrap());
        assert_eq!(
            live.push(x - 0.5, 1.0),
            Err(Error::DecreasingX { row: row + 1, value: x - 0.5, previous: x })
        );
        assert!(matches!(live.push(f64::INFINITY, 1.0), Err(Error::Infinite { argument: Argument::X, .. })));
        assert!(matches!(
            live.push(1e9, f64::NEG_INFINITY),
            Err(Error::Infinite { argument: Argument::Y, .. })
        ));
    }
    assert_eq!(actual, run_with_delay(0, &y));
    assert!(Live::builder().delay(usize::MAX).build().is_err());
}

#[test]
fn accumulates_no_rounding_error() {
    let mut live = Live::new();
    for row in 0..3_000_000 {
        let y = 1e6 + 0.25 * f64::from(row);
        let reading = live.push(1.7e9 + f64::from(row), y).unwrap().unwrap();
        assert!(row < 5000 || (reading.fitted - y).abs() < 1e-5 && !reading.outlier, "{reading:?}");
    }
    assert!(format!("{live:?}").len() < 20_000);
}

#[test]
fn handles_any_units_and_extreme_values() {
    let mut y = generate_readings(7);
    y[100] += 2.0;
    let expected = run_with_delay(12, &y);
    for unit in [2f64.powi(-700), 2f64.powi(900)] {
        let scaled = |list: &[f64]| list.iter().map(|value| value * unit).collect::<Vec<_>>();
        let actual = run(Live::builder().delay(12), &scaled(&generate_indices(600)), &scaled(&y));
        assert_eq!(list_outliers(&actual), [100]);
        assert!(compute_max_difference(&curve(&actual), &scaled(&curve(&expected))) < 1e-9 * unit);
    }
    let rng = &mut StdRng::seed_from_u64(0);
    let values = [0.0, 1.0, 2.5, f64::MIN, f64::MAX, 1e-320, -1e150];
    for case in 0..200 {
        let mut draw =
            |len: usize| (0..150).map(|_| *values[..len].choose(rng).unwrap()).collect::<Vec<f64>>();
        let (mut x, y) = (draw(1 + case % 7), draw(1 + case / 7 % 7));
        x.sort_by(f64::total_cmp);
        let actual = run(Live::builder().delay(case % 5).kernel(Kernel::ALL[case % 8]), &x, &y);
        assert!(
            actual
                .iter()
                .all(|reading| reading.score.is_finite() && (reading.fitted.is_finite() || reading.outlier)),
            "case {case}"
        );
    }
}
