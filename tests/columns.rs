//! Periods, categories, integers, and columns that drop out.

mod common;

use std::f64::consts::TAU;

use approx::{assert_abs_diff_eq, assert_relative_eq};
use common::{add_noise, compute_max_difference, generate_indices};
use ndarray::array;
use rand::prelude::*;
use robust_nw::Column::{Category, Continuous, Periodic};
use robust_nw::{Blur, Degree, Error, Kernel, NadarayaWatson, RobustNw};

const SETTINGS: [(Degree, Blur); 5] = [
    (Degree::Constant, Blur::Auto),
    (Degree::Linear, Blur::Auto),
    (Degree::Quadratic, Blur::Auto),
    (Degree::Auto, Blur::Local),
    (Degree::Linear, Blur::Neighbors(150)),
];

fn evaluate_daily_cycle(hour: f64) -> f64 {
    (hour * TAU / 24.0).sin()
}

fn draw_uniform(rows: usize, column_count: usize, seed: u64) -> Vec<Vec<f64>> {
    let rng = &mut StdRng::seed_from_u64(seed);
    (0..rows).map(|_| (0..column_count).map(|_| rng.random_range(0.0..3.0)).collect()).collect()
}

#[test]
fn periodic_curve_is_continuous_at_wraparound() {
    let hours: Vec<f64> = draw_uniform(1500, 1, 0).iter().map(|x| 80.0 * x[0] - 100.0).collect();
    let mut y = add_noise(&hours, 0.1, 1, evaluate_daily_cycle);
    y[77] += 3.0;
    for (degree, blur) in SETTINGS {
        let model =
            RobustNw::builder().columns([Periodic(24.0)]).degree(degree).blur(blur).fit(&hours, &y).unwrap();
        assert_eq!(model.outliers(), [77]);
        let seam = [1e-9, 24.0 - 1e-9, -48.0];
        let band = model.confidence_band(&seam, 0.999).unwrap();
        for list in [
            model.predict(&seam).unwrap(),
            model.slopes(&seam).unwrap().column(0).to_owned(),
            band.lower.clone(),
        ] {
            assert!(compute_max_difference(&list, &[list[0]; 3]) < 1e-6, "{model}");
        }
        assert!(band.lower[0] < 0.0 && 0.0 < band.upper[0] && band.upper[0] < 0.1, "{band:?}");
    }
}

/// A daily wave at unique points whose levels are far apart, and a label that means nothing.
fn generate_sites(seed: u64) -> (Vec<[f64; 3]>, Vec<f64>) {
    let rng = &mut StdRng::seed_from_u64(seed);
    let mut point = |row: usize| {
        let site = if row < 6 { 9001.0 } else { [17.0, -4.0, 250.0][row % 3] };
        [site, rng.random_range(0.0..24.0), f64::from(rng.random_range(0..5))]
    };
    let x: Vec<[f64; 3]> = (0..1500).map(&mut point).collect();
    let y = add_noise(&generate_indices(1500), 0.1, !seed, |row| {
        get_site_level(x[row as usize][0]) + evaluate_daily_cycle(x[row as usize][1])
    });
    (x, y)
}

fn get_site_level(site: f64) -> f64 {
    match site {
        17.0 => 3.0,
        -4.0 => -3.0,
        _ => 0.0,
    }
}

#[test]
fn fits_group_levels_and_drops_useless_category() {
    let mut dropped_out = 0;
    for (seed, (degree, blur)) in (0..).zip(SETTINGS) {
        let (x, mut y) = generate_sites(seed);
        // Within the range of the readings, but far from its own site's.
        y[300] -= 3.0;
        let builder =
            RobustNw::builder().columns([Category, Periodic(24.0), Category]).degree(degree).blur(blur);
        let model = builder.fit(&x, &y).unwrap();
        assert!(model.outliers().contains(&300) && model.outliers().len() <= 3, "{:?}", model.outliers());
        assert!(model.blur()[0] < 0.02 && model.importances()[2] < 0.01, "{model}");
        dropped_out += usize::from(model.dropped_columns() == [2]);
        for site in [17.0, -4.0, 250.0] {
            assert_abs_diff_eq!(
                model.predict(&[[site, 6.0, 0.0]]).unwrap()[0],
                get_site_level(site) + 1.0,
                epsilon = 0.12
            );
        }
        assert_eq!(model.slopes(&[[17.0, 0.0, 1.0]]).unwrap()[[0, 0]], 0.0);
        assert!(model.score_rows(&[[17.0, 24.0, 0.0]], &[-3.0]).unwrap()[0] < -model.threshold());
    }
    // Now and then chance makes a label seem to help a little.
    assert!(dropped_out >= 3);
}

#[test]
fn groups_may_share_all_their_points() {
    let x: Vec<[usize; 2]> = (0..1200).map(|row| [row % 40, row / 40]).collect();
    let y = add_noise(&generate_indices(1200), 0.3, 0, |row| {
        (row % 40.0 / 5.0).sin() + 0.3 * (row / 40.0).floor().sin()
    });
    let model = NadarayaWatson::builder().columns([Continuous, Category]).fit(&x, &y).unwrap();
    assert!(
        (1.0..10.0).contains(&model.blur()[0]) && model.search().unwrap().candidates.len() < 100,
        "{model}"
    );
}

#[test]
fn pools_small_groups() {
    let x: Vec<[usize; 2]> = (0..400).map(|row| [row % 80, row]).collect();
    let truth = |row: f64| (row / 60.0).sin() + 0.3 * (7.0 * (row % 80.0)).sin();
    let (y, truths) =
        (add_noise(&generate_indices(400), 0.3, 0, truth), add_noise(&generate_indices(400), 0.0, 0, truth));
    let builder = NadarayaWatson::builder().columns([Category, Continuous]);
    let model = builder.fit(&x, &y).unwrap();
    let error = |model: &NadarayaWatson| {
        model.fitted().iter().zip(&truths).map(|(a, b)| (a - b).powi(2)).sum::<f64>()
    };
    for weight in [0.0, 1.0] {
        let extreme = builder.clone().blur([weight, model.blur()[1]]).fit(&x, &y).unwrap();
        assert!(error(&model) < error(&extreme), "{model}");
    }
}

#[test]
fn unseen_label_gets_pooled_fit() {
    let (x, y) = generate_sites(0);
    let (x, hours): (Vec<[f64; 2]>, Vec<f64>) = x.iter().map(|x| ([x[0], x[1]], x[1])).unzip();
    let model = NadarayaWatson::builder().columns([Category, Continuous]).fit(&x, &y).unwrap();
    let pooled = NadarayaWatson::builder().blur(model.blur()[1]).fit(&hours, &y).unwrap();
    assert_relative_eq!(
        model.predict(&[[1.5, 6.0]]).unwrap()[0],
        pooled.predict(&[6.0]).unwrap()[0],
        epsilon = 1e-9
    );
}

#[test]
fn single_category_gives_group_means() {
    let labels: Vec<u8> = (0..200).map(|row| if row < 4 { 3 } else { [0, 1, 7, 9][row % 4] }).collect();
    let mean = |label: u8| if label == 3 { 20.0 } else { f64::from(label) };
    let mut y = add_noise(&generate_indices(200), 0.1, 0, |row| mean(labels[row as usize]));
    y[100] = 7.0;
    for degree in [Degree::Constant, Degree::Quadratic, Degree::Auto] {
        let model = RobustNw::builder().columns([Category]).degree(degree).fit(&labels, &y).unwrap();
        assert_eq!(model.outliers(), [100]);
        assert!(
            compute_max_difference(&model.predict(&[0, 3, 9]).unwrap(), &[0.0, 20.0, 9.0]) < 0.2,
            "{model}"
        );
    }
}

/// The estimates of R's np 0.60-20: `npreg(bws = c(1.5, 0.3), ckertype = "gaussian", ukertype = "liracine")`,
/// with `regtype` "lc" and "ll".
#[test]
fn category_kernel_matches_np() {
    let x: Vec<[u32; 2]> = (0..12).map(|row| [row, row * row % 5]).collect();
    let y: Vec<u32> = (0..12).map(|row| row * 7 % 11).collect();
    let builder =
        NadarayaWatson::builder().columns([Continuous, Category]).kernel(Kernel::Gaussian).blur([1.5, 0.3]);
    for (degree, expected) in [
        (Degree::Constant, [4.1625050460469, 6.5774309342735, 3.4318762892795]),
        (Degree::Linear, [4.2483622379684, 6.5772164869423, 3.2636325723107]),
    ] {
        let actual =
            builder.clone().degree(degree).fit(&x, &y).unwrap().predict(&[[2, 0], [5, 1], [9, 4]]).unwrap();
        assert!(compute_max_difference(&actual, &expected) < 1e-9, "{actual}");
    }
}

#[test]
fn drops_uninformative_columns() {
    let x = draw_uniform(3000, 5, 0);
    let y = add_noise(&generate_indices(3000), 0.2, 1, |row| {
        (2.0 * x[row as usize][3]).sin() + 0.3 * x[row as usize][1]
    });
    let model = RobustNw::try_fit(&x, &y).unwrap();
    assert_eq!(model.dropped_columns(), [0, 2, 4]);
    let importances = model.importances();
    assert!(importances[3] > importances[1] && importances[1] > 0.2 && importances[0] == 0.0, "{model}");
    assert!(model.to_string().contains("column 2: dropped out"), "{model}");
    assert_eq!(model.predict(&[[0.0, 1.0, 0.0, 1.0, 0.0]]), model.predict(&[[9e9, 1.0, -5.0, 1.0, 2.0]]));
    let given = RobustNw::builder().blur(model.blur()).floor(3).fit(&x, &y).unwrap();
    assert!(compute_max_difference(&given.fitted(), &model.fitted()) < 1e-9);

    let noise = add_noise(&generate_indices(3000), 1.0, 2, |_| 0.0);
    let flat = NadarayaWatson::builder().fit(&x, &noise).unwrap().fitted();
    assert!(compute_max_difference(&flat, &[noise.iter().sum::<f64>() / 3000.0; 3000]) < 0.1);
}

#[test]
fn repeated_queries_match_single_queries() {
    let x: Vec<Vec<f64>> =
        draw_uniform(2000, 3, 0).iter().map(|x| x.iter().map(|x| x.floor()).collect()).collect();
    let y = add_noise(&generate_indices(2000), 1.0, 1, |row| x[row as usize].iter().sum());
    let model = NadarayaWatson::builder().blur(2.5).degree(Degree::Linear).fit(&x, &y).unwrap();
    let (together, slopes) = (model.predict(&x).unwrap(), model.slopes(&x).unwrap());
    for row in (0..2000).step_by(37) {
        assert_relative_eq!(together[row], model.predict(&x[row..=row]).unwrap()[0], epsilon = 1e-9);
        assert_relative_eq!(slopes[[row, 2]], model.slopes(&x[row..=row]).unwrap()[[0, 2]], epsilon = 1e-9);
    }
}

#[test]
fn integers_match_floats() {
    let builder = NadarayaWatson::builder().blur(3.0);
    let expected = builder.fit(&[1.0, 2.0, 4.0], &[5.0, 0.0, 7.0]).unwrap().predict(&[3.0]);
    assert_eq!(builder.fit(&[1, 2, 4], &[5u8, 0, 7]).unwrap().predict(&[3usize]), expected);
    assert_eq!(
        builder.fit(&array![[1i64], [2], [4]], &array![5u64, 0, 7]).unwrap().predict(&[[3i16]]),
        expected
    );
}

#[test]
fn reports_invalid_column_kinds() {
    let fit_default =
        |builder: robust_nw::Builder| builder.fit(&[[0.0, 1.0], [1.0, 2.0]], &[0.0, 1.0]).unwrap_err();
    let plain = NadarayaWatson::builder;
    assert_eq!(fit_default(plain().columns([Category])), Error::KindCount { expected: 2, found: 1 });
    assert_eq!(
        fit_default(plain().columns([Category, Periodic(0.0)])),
        Error::InvalidPeriod { column: 1, value: 0.0 }
    );
    assert_eq!(
        fit_default(plain().columns([Continuous, Category]).blur(2.0)),
        Error::InvalidCategoryWeight { column: 1, value: 2.0 }
    );
}

#[test]
fn returns_numbers_for_extreme_input_of_any_kind() {
    let rng = &mut StdRng::seed_from_u64(0);
    let values = [0.0, 1.0, 2.0, -1e-300, 1e300, f64::MIN, f64::MAX, 0.5, 1e-9];
    let kinds = [Continuous, Category, Periodic(1.0), Periodic(1e-300), Periodic(f64::MAX), Periodic(5e-324)];
    for case in 0..600 {
        let (rows, column_count, spread) =
            (rng.random_range(1..60), rng.random_range(1..6), rng.random_range(1..=values.len()));
        let mut draw =
            |len: usize| (0..len).map(|_| *values[..spread].choose(rng).unwrap()).collect::<Vec<f64>>();
        let (x, y): (Vec<_>, _) = ((0..rows).map(|_| draw(column_count)).collect(), draw(rows));
        let kinds: Vec<_> = (0..column_count).map(|_| *kinds.choose(rng).unwrap()).collect();
        let (degree, blur) = SETTINGS[case % 5].clone();
        let builder =
            RobustNw::builder().columns(&kinds).kernel(Kernel::ALL[case % 8]).degree(degree).blur(blur);
        let model = builder.fit(&x, &y).unwrap();
        assert!(model.fitted().iter().all(|value| value.is_finite()), "case {case}: {kinds:?} {model}");
        let (band, scores) = (model.prediction_band(&x, 0.9).unwrap(), model.scores());
        assert!((0..rows).all(|row| band.lower[row] <= band.upper[row]), "case {case}: {band:?}");
        assert!(scores.len() == rows && !scores.is_any_nan(), "case {case}: {scores}");
    }
}
