//! The model of a series: its flags, seasons, explanations and cleaned values.

mod common;

use std::f64::consts::TAU;
use std::ops::Range;

use common::{add_noise, generate_indices};
use rand::prelude::*;
use rand_distr::{Exp1, Poisson};
use robust_nw::*;

const LEVEL_ROW_COUNT: usize = 2400;

fn generate_level(rng: &mut StdRng) -> Vec<f64> {
    add_noise(&generate_indices(LEVEL_ROW_COUNT), 0.2, rng.random(), |x| 15.0 + 5.0 * (x / 100.0).sin())
}

fn evaluate_load(hour: f64) -> f64 {
    100.0 + 20.0 * (hour * TAU / 24.0).sin() + 8.0 * (hour * TAU / 12.0).cos()
}

fn fit_series(y: &[f64]) -> RobustNw {
    RobustNw::try_fit(&generate_indices(y.len()), y).unwrap()
}

fn has_flag(model: &RobustNw, rows: Range<usize>, flag: Flag) -> bool {
    model.get_flags()[rows].iter().all(|&actual| actual == flag)
}

#[track_caller]
fn assert_for_most_seeds(property: impl Fn(&mut StdRng) -> bool) {
    let failures: Vec<u64> = (0..20).filter(|&seed| !property(&mut StdRng::seed_from_u64(seed))).collect();
    assert!(failures.len() <= 2, "fails for seeds {failures:?}");
}

#[test]
fn drops_spike_on_ramp() {
    for curve in [|x: f64| 0.2 * x, |x: f64| 10.0 * (x / 50.0).sin()] {
        assert_for_most_seeds(|rng| {
            let mut y = add_noise(&generate_indices(400), 0.01, rng.random(), curve);
            y[157] += 0.3;
            let model = fit_series(&y);
            let new_score = model.score_rows(&[160.5], &[curve(160.5) + 0.3]).unwrap()[0];
            model.outliers() == [157]
                && model.get_flags()[157] == Flag::Spike
                && new_score > model.threshold()
        });
    }
}

#[test]
fn drops_long_runs_far_beyond_the_record() {
    for fault in [
        |noise: f64| -9999.0 + 0.1 * noise,
        |noise: f64| -52.0 + 0.1 * noise,
        |noise: f64| noise.signum() * 100.0 + 900.0 * noise,
    ] {
        assert_for_most_seeds(|rng| {
            let (mut y, rows) = (generate_level(rng), 900..900 + rng.random_range(13..=100));
            y[rows.clone()].fill_with(|| fault(rng.random_range(-1.0..1.0)));
            let model = fit_series(&y);
            model.outliers().len() == rows.len() && has_flag(&model, rows, Flag::Burst)
        });
    }
}

#[test]
fn drops_garbage_at_fixed_lag() {
    assert_for_most_seeds(|rng| {
        let (mut y, rows) = (generate_level(rng), (3..LEVEL_ROW_COUNT).step_by(10));
        rows.clone().for_each(|row| y[row] = rng.random_range(500.0..5000.0));
        fit_series(&y).outliers() == Vec::from_iter(rows)
    });
}

#[test]
fn drops_burst_under_given_length() {
    let builder = RobustNw::builder().screening(Screening::default().longest_burst(100));
    assert_for_most_seeds(|rng| {
        let (mut y, rows) = (generate_level(rng), 900..900 + rng.random_range(1..100));
        y[rows.clone()].iter_mut().for_each(|y| *y += 4.0);
        builder.fit(&generate_indices(y.len()), &y).unwrap().outliers() == Vec::from_iter(rows)
    });
}

#[test]
fn drops_sentinels_on_constant() {
    let mut y = vec![21.5; 2400];
    y[900..1000].fill(-9999.0);
    assert!(has_flag(&fit_series(&y), 900..1000, Flag::Sentinel));
    let y = Vec::from_fn(2400, |row| if row * row % 2399 < 24 { -9999.0 } else { 0.0 });
    assert_eq!(fit_series(&y).outliers(), Vec::from_iter((0..2400).filter(|&row| y[row] != 0.0)));
}

#[test]
fn drops_frequent_scattered_dropouts() {
    assert_for_most_seeds(|rng| {
        let y: Vec<f64> = generate_level(rng)
            .iter()
            .map(|y| if rng.random_bool(0.22) { 0.0 } else { y + 1000.0 })
            .collect();
        fit_series(&y).outliers() == Vec::from_iter((0..y.len()).filter(|&row| y[row] == 0.0))
    });
}

#[test]
fn drops_dropouts_with_repeated_x() {
    let mut x = generate_indices(LEVEL_ROW_COUNT);
    let mut y: Vec<f64> = generate_level(&mut StdRng::seed_from_u64(0)).iter().map(|y| y + 55.0).collect();
    y[900..960].fill(0.0);
    x[931] = x[930];
    assert!(has_flag(&RobustNw::try_fit(&x, &y).unwrap(), 900..960, Flag::Sentinel));
}

#[test]
fn finds_spikes_among_copies() {
    let (x, mut y) = (generate_indices(LEVEL_ROW_COUNT), generate_level(&mut StdRng::seed_from_u64(0)));
    (100..LEVEL_ROW_COUNT).step_by(230).for_each(|row| y[row] += 3.0);
    let model =
        RobustNw::try_fit(&[x.repeat(3), vec![2400.0]].concat(), &[y.repeat(3), vec![y[2399]]].concat())
            .unwrap();
    assert_eq!(model.outliers().len(), 30);
    assert!(model.outliers().iter().all(|row| row % LEVEL_ROW_COUNT % 230 == 100));
}

#[test]
fn keeps_rain() {
    let rng = &mut StdRng::seed_from_u64(0);
    let y = Vec::from_fn(100_000, |_| {
        if rng.random_bool(0.02) { 0.2 * (3.0 * rng.sample::<f64, _>(Exp1).powf(1.5)).ceil() } else { 0.0 }
    });
    assert!(fit_series(&y).outliers().iter().map(|&row| y[row]).sum::<f64>() < 0.01 * y.iter().sum::<f64>());
}

#[test]
fn keeps_nights_whose_shape_changes() {
    let y = add_noise(&generate_indices(17_520), 0.01, 0, |hour| {
        let summer = (0.5 + 1.5 * (hour * TAU / 8760.0).sin()).clamp(0.0, 1.0);
        summer * (1.0 + 0.25 * (hour * TAU / 24.0).sin())
            + (1.0 - summer) * if hour % 24.0 < 8.0 { 0.8 } else { 1.0 }
    });
    let model = fit_series(&y);
    assert_eq!((model.outliers(), model.get_seasonal_periods()), (&[][..], &[24.0][..]));
}

#[test]
fn keeps_nightly_job() {
    assert_for_most_seeds(|rng| {
        let load = |x: f64| 50.0 + 10.0 * (x * TAU / 96.0).sin() + if x % 96.0 == 24.0 { 40.0 } else { 0.0 };
        let mut y = add_noise(&generate_indices(96 * 30), 1.0, rng.random(), load);
        y[700] += 40.0;
        fit_series(&y).outliers() == [700]
    });
}

#[test]
fn keeps_recurring_rare_state() {
    assert_for_most_seeds(|rng| {
        let mut y = [generate_level(rng), generate_level(rng)].concat();
        for start in (300..4800).step_by(900).map(|start| start + start * start % 311) {
            let length = rng.random_range(15..40);
            y[start..start + length].iter_mut().for_each(|y| *y *= 10.0);
        }
        fit_series(&y).outliers().is_empty()
    });
}

#[test]
fn marks_flat_line_and_level_shift() {
    assert_for_most_seeds(|rng| {
        let mut y = generate_level(rng);
        let stuck_value = y[300];
        y[300..360].fill(stuck_value);
        y[1400..1440].iter_mut().for_each(|y| *y += 8.0);
        let model = fit_series(&y);
        model.outliers().is_empty()
            && has_flag(&model, 300..360, Flag::FlatLine)
            && has_flag(&model, 1400..1440, Flag::LevelShift)
    });
}

#[test]
fn outliers_are_stable_as_rows_arrive() {
    let rng = &mut StdRng::seed_from_u64(0);
    let y = Vec::from_fn(20_010, |_| rng.sample(Poisson::new(3.0).unwrap()));
    assert!((20_000..20_010).all(|len| fit_series(&y[..len]).outliers().len() <= 3));
}

#[test]
fn imputes_seasonal_shape_up_to_max_gap() {
    let x = generate_indices(24 * 40);
    let mut y = add_noise(&x, 1.0, 0, evaluate_load);
    y[240..264].fill(f64::NAN);
    y[600..649].fill(f64::NAN);
    y[100] = 500.0;
    let cleaned = RobustNw::try_fit(&x, &y).unwrap().get_cleaned_values();
    assert!((240..264).chain([100]).all(|row| (cleaned[row] - evaluate_load(x[row])).abs() < 2.0));
    assert!((600..649).all(|row| cleaned[row].is_nan()) && cleaned[599] == y[599]);
    for (max_gap, expected) in [(23.0, 73), (24.0, 49), (49.0, 0)] {
        let cleaned = RobustNw::builder().set_max_gap(max_gap).fit(&x, &y).unwrap().get_cleaned_values();
        assert_eq!(cleaned.iter().filter(|value| value.is_nan()).count(), expected);
    }
}

#[test]
fn reports_given_periods_and_refuses_invalid_settings() {
    let x: Vec<f64> = generate_indices(24 * 70).iter().map(|hour| 3600.0 * hour).collect();
    let y = add_noise(&x, 1.0, 0, |x| evaluate_load(x / 3600.0));
    let fit_with = |seasonality| RobustNw::builder().set_seasonality(seasonality).fit(&x, &y);
    let list_periods = |seasonality| fit_with(seasonality).unwrap().get_seasonal_periods().to_vec();
    assert_eq!(list_periods(Seasonality::Auto), [86_400.0]);
    assert_eq!(list_periods(Seasonality::None), []);
    assert_eq!(list_periods(Seasonality::Periods(vec![604_800.0, 86_400.0])), [86_400.0, 604_800.0]);
    assert_eq!(list_periods(Seasonality::Periods(vec![1e-300, 1e300])), []);
    let error = fit_with(Seasonality::Periods(vec![24.0, -1.0])).unwrap_err();
    assert_eq!(error, Error::InvalidSeasonalPeriod { index: 1, value: -1.0 });
    let error = RobustNw::builder().set_max_gap(0.0).fit(&x, &y).unwrap_err();
    assert!(matches!(error, Error::InvalidSetting { setting: "max_gap", .. }));
}

#[test]
fn flags_unusable_and_spared_rows() {
    let (mut x, mut y) = common::generate_wave(0);
    let mut weights = [1.0; 200];
    (y[10], x[20], weights[30], y[40], y[50]) = (f64::NAN, f64::NAN, 0.0, 99.0, y[50] - 1.0);
    (x[60], y[60], weights[70], y[70]) = (f64::NAN, 99.0, 0.0, 99.0);
    let screening = Screening::default().valid_range(-9.0..=9.0).direction(Direction::Up);
    let model = RobustNw::builder().weights(&weights).screening(screening).fit(&x, &y).unwrap();
    let actual = [0, 10, 20, 30, 40, 50, 60, 70].map(|row| model.get_flags()[row].to_string());
    assert_eq!(
        actual,
        ["good", "missing", "missing", "masked", "out_of_range", "suspect", "out_of_range", "out_of_range"]
    );
    assert_eq!(model.outliers(), [40, 60, 70]);
    let cleaned = model.get_cleaned_values();
    assert!(cleaned[60].is_nan() && cleaned[50] == y[50] && (cleaned[70] - 3.5f64.sin()).abs() < 0.1);
}

#[test]
fn explanations_agree_with_flags_and_scores() {
    for (seed, screening) in
        (0..24).zip([Screening::default(), Screening::PAPER, Screening::OFF].into_iter().cycle())
    {
        let (x, mut y) = common::generate_spiked(400, 1 + seed as usize % 2, seed);
        if seed % 4 < 2 {
            y.iter_mut().for_each(|y| *y = (2.0 * *y).exp());
        }
        let model = RobustNw::builder().screening(screening).fit(&x, &y).unwrap();
        let (explanation, scores) = (model.explain_rows(), model.scores());
        for (row, &flag) in model.get_flags().iter().enumerate() {
            let is_accepted =
                (explanation.min_accepted[row]..=explanation.max_accepted[row]).contains(&y[row]);
            assert_eq!(is_accepted, flag == Flag::Good, "seed {seed}, row {row}");
            assert_eq!(is_accepted, scores[row].abs() <= model.threshold(), "seed {seed}, row {row}");
            assert_eq!(flag.is_dropped(), model.outliers().contains(&row));
        }
    }
}

#[test]
fn paper_scores_are_residuals_over_sigma() {
    let (x, y) = common::generate_spiked(300, 1, 0);
    let model = RobustNw::builder().blur(0.3).screening(Screening::PAPER).fit(&x, &y).unwrap();
    let expected =
        NadarayaWatson::builder().blur(0.3).fit(&x, &y).unwrap().residuals() / model.passes()[0].sigma;
    assert!(common::compute_max_difference(&model.scores(), &expected) < 1e-12);
    assert_eq!(model.threshold(), 2f64.sqrt());
}

#[test]
fn keeps_constant_level_of_one_label() {
    let x: Vec<[f64; 2]> = (0..500).map(|row| [f64::from(row / 10), f64::from(row % 10)]).collect();
    let mut y = add_noise(&generate_indices(500), 0.1, 0, |row| (row / 100.0).sin());
    (3..500).step_by(10).for_each(|row| y[row] = 50.0);
    let model = RobustNw::builder().columns([Column::Continuous, Column::Category]).fit(&x, &y).unwrap();
    assert!(model.outliers().iter().all(|&row| y[row] != 50.0), "{:?}", model.outliers());
}

#[test]
fn drops_stops_of_turbine() {
    let rng = &mut StdRng::seed_from_u64(0);
    let wind = Vec::from_fn(5000, |_| 8.0 * rng.sample::<f64, _>(Exp1).sqrt());
    let compute_power = |wind: f64| 2000.0 / (1.0 + (0.8 * (9.0 - wind)).exp());
    let mut y = add_noise(&wind, 1.0, 1, |_| 0.0);
    for (row, y) in y.iter_mut().enumerate() {
        let power = compute_power(wind[row]);
        *y = if row % 50 == 0 {
            0.0
        } else {
            (power + *y * (10.0 + 0.1 * power.min(2000.0 - power))).max(0.0)
        };
    }
    let model = RobustNw::try_fit(&wind, &y).unwrap();
    let stops = (0..5000).step_by(50).filter(|&row| wind[row] > 9.0);
    assert!(
        10 * stops.clone().filter(|&row| model.get_flags()[row].is_dropped()).count() >= 9 * stops.count()
    );
}
