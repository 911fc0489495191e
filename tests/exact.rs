//! Every fast path against the formula summed directly.

mod common;

use common::reference::Data;
use rand::prelude::*;
use robust_nw::Column::{self, Category, Continuous, Periodic};
use robust_nw::{Blur, Degree, EmptyWindow, Kernel, NadarayaWatson};

const DEGREES: [Degree; 3] = [Degree::Constant, Degree::Linear, Degree::Quadratic];

/// From a uniform number to x, each with a scale of about 1.
const DESIGNS: [fn(f64) -> f64; 7] = [
    |u| u,
    |u| 1.7e9 + u,
    |u| (u * 16.0).floor() / 16.0,
    |u| (u * 4.0).floor() / 4.0 + (u * 4.0).fract() * 1e-5,
    |u| u.powi(8),
    |u| 0.05 / (u + 1e-7),
    |u| -1e6 + (u * 700.0).floor() / 700.0,
];

fn generate_sample(rng: &mut StdRng, rows: usize, column_count: usize) -> Data {
    let designs: Vec<_> = (0..column_count).map(|_| DESIGNS[rng.random_range(0..DESIGNS.len())]).collect();
    let x = (0..rows).map(|_| designs.iter().map(|design| design(rng.random())).collect()).collect();
    let level = [0.0, 3.0][rng.random_range(0..2)];
    let y = (0..rows).map(|_| level + rng.random_range(-1.0..1.0)).collect();
    let weighted = rng.random_bool(0.3);
    let weights =
        (0..rows).map(|row| if weighted && row > 0 { rng.random_range(-1.0..4.0f64).max(0.0) } else { 1.0 });
    Data { x, y, weights: weights.collect(), kinds: vec![Column::Continuous; column_count] }
}

/// Turns the columns into the given kinds.
fn convert_to_kinds(mut data: Data, kinds: &[Column], rng: &mut StdRng) -> Data {
    for (column, kind) in kinds.iter().enumerate() {
        let labels = [2, 7, 300][rng.random_range(0..3)];
        for point in &mut data.x {
            match kind {
                Column::Periodic(period) => point[column] = period * rng.random_range(-2.0..2.0),
                Column::Category => point[column] = f64::from(rng.random_range(0..labels)).powi(3) - 8.0,
                _ => {}
            }
        }
    }
    Data { kinds: kinds.to_vec(), ..data }
}

/// The rows themselves, points near them, and points whose edge just reaches or just misses row 0.
fn generate_queries(rng: &mut StdRng, data: &Data, blur: &[f64]) -> Vec<Vec<f64>> {
    let mut queries = data.x.clone();
    for row in data.x.iter().step_by(3) {
        queries.push(row.iter().zip(blur).map(|(x, blur)| x + blur * rng.random_range(-1.5..1.5)).collect());
    }
    for reach in [0.999, -0.9999, 1.000_01, -1.001] {
        queries.push(data.x[0].clone());
        let last = queries.len() - 1;
        queries[last][0] += reach * blur[0];
    }
    queries
}

/// Returns how many windows could be compared.
fn check(seed: u64, rows: usize, kinds: &[Column], kernel: Kernel, degree: usize) -> usize {
    let column_count = kinds.len();
    let rng = &mut StdRng::seed_from_u64(seed);
    let mut data = convert_to_kinds(generate_sample(rng, rows, column_count), kinds, rng);
    if rng.random_bool(0.5) {
        data.y[0] = 1e14;
    }
    let blurs: &[f64] =
        if column_count == 1 { &[0.002, 0.02, 0.0625, 0.3, 50.0] } else { &[0.125, 0.4, 0.7, 50.0] };
    let blur_of = |kind: &Column| {
        let blurs = if *kind == Column::Category { &[0.0, 0.01, 0.5, 1.0] } else { blurs };
        blurs[rng.random_range(0..blurs.len())]
    };
    let blur: Vec<f64> = kinds.iter().map(blur_of).collect();
    let builder = NadarayaWatson::builder().columns(kinds).kernel(kernel).degree(DEGREES[degree]).blur(&blur);
    let model = builder.weights(&data.weights).empty_window(EmptyWindow::Nan).fit(&data.x, &data.y).unwrap();

    let queries = generate_queries(rng, &data, &blur);
    let together = model.predict(&queries).unwrap();
    let slopes = (degree > 0).then(|| model.slopes(&queries).unwrap());
    let fitted = model.fitted();
    let mut compared = 0;
    for i in (0..30).map(|_| rng.random_range(0..queries.len())).chain(queries.len() - 4..queries.len()) {
        let context = format!(
            "seed {seed}, {rows} × {column_count}, {kernel:?}, degree {degree}, blur {blur:?}, at {:?}",
            queries[i]
        );
        let Some(expected) = data.fit(kernel, degree, &blur, &queries[i]) else {
            assert!(degree > 0 || together[i].is_nan(), "{context}: not empty");
            continue;
        };
        if expected.inflation > 50.0 {
            continue;
        }
        let alone = model.predict(&queries[i..=i]).unwrap()[0];
        for actual in [together[i], alone].into_iter().chain(fitted.get(i).copied()) {
            let error = (actual - expected.value).abs() / expected.magnitude;
            assert!(error <= 1e-9, "{context}: {actual} is {error:e} from {}", expected.value);
        }
        // A Gaussian leaves out rows of negligible weight, even where they alone would give a slope.
        let has_slopes =
            kernel != Kernel::Gaussian || slopes.as_ref().is_some_and(|slopes| slopes[[i, 0]] != 0.0);
        for (column, expected_slope) in expected.slopes.iter().enumerate().filter(|_| has_slopes) {
            let error = (slopes.as_ref().unwrap()[[i, column]] - expected_slope).abs();
            assert!(
                error <= 1e-5 * (expected_slope.abs() + expected.magnitude / blur[column].max(1e-3)),
                "{context}: slope is {error:e} from {expected_slope}"
            );
        }
        compared += 1;
    }
    compared
}

fn check_all(rounds: u64, sizes: &[usize], shapes: &[&[Column]]) {
    let mut seeds = 0..;
    for (kernel, degree) in
        Kernel::ALL.into_iter().flat_map(|kernel| (0..3).map(move |degree| (kernel, degree)))
    {
        let cases =
            (0..rounds).flat_map(|_| sizes).flat_map(|&rows| shapes.iter().map(move |&kinds| (rows, kinds)));
        let compared: usize =
            cases.zip(&mut seeds).map(|((rows, kinds), seed)| check(seed, rows, kinds, kernel, degree)).sum();
        let case_count = rounds as usize * sizes.len() * shapes.len();
        // Ill-conditioned windows are not compared, and a higher degree has more of them.
        let (window_count, min_percent) = (34 * case_count, [75, 40, 30][degree]);
        assert!(100 * compared >= min_percent * window_count, "{kernel:?}: {compared} of {window_count}");
    }
}

#[test]
fn matches_reference_in_one_column() {
    check_all(6, &[1, 7, 150, 4000], &[&[Continuous]]);
}

#[test]
fn matches_reference_on_threads() {
    check_all(1, &[34_000, 34_000, 34_000], &[&[Continuous]]);
}

#[test]
fn matches_reference_in_several_columns() {
    check_all(2, &[20, 2500], &[&[Continuous; 2], &[Continuous; 3], &[Continuous; 5]]);
}

#[test]
fn matches_reference_with_periods() {
    check_all(2, &[20, 3000], &[&[Periodic(1.0)], &[Continuous, Periodic(0.9)], &[Periodic(1.3); 2]]);
}

#[test]
fn matches_reference_with_categories() {
    let mixed = [Category, Periodic(1.0), Category, Continuous, Continuous];
    check_all(2, &[20, 3000], &[&[Category], &[Category, Continuous], &[Category; 2], &mixed]);
}

#[test]
fn matches_reference_in_64_columns() {
    let data = generate_sample(&mut StdRng::seed_from_u64(0), 200, 64);
    let blur = [30.0; 64];
    for kernel in Kernel::ALL {
        let fitted = NadarayaWatson::builder()
            .kernel(kernel)
            .blur(blur)
            .weights(&data.weights)
            .fit(&data.x, &data.y)
            .unwrap()
            .fitted();
        let expected = data.fit(kernel, 0, &blur, &data.x[0]).unwrap();
        assert!((fitted[0] - expected.value).abs() <= 1e-9 * expected.magnitude);
    }
}

#[test]
fn neighbors_set_the_blur_of_each_window() {
    let mut compared = 0;
    for seed in 0..64 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut data = generate_sample(rng, 3000, 1);
        data.weights.fill(1.0);
        let (kernel, degree, k) =
            (Kernel::ALL[seed as usize % 8], seed as usize % 3, [9, 300, 2000][rng.random_range(0..3)]);
        let builder =
            NadarayaWatson::builder().kernel(kernel).degree(DEGREES[degree]).blur(Blur::Neighbors(k));
        let fitted = builder.fit(&data.x, &data.y).unwrap().fitted();
        for row in 0..20 {
            let mut distances: Vec<f64> = data.x.iter().map(|x| (x[0] - data.x[row][0]).abs()).collect();
            distances.sort_by(f64::total_cmp);
            let expected = data.fit(kernel, degree, &[distances[k - 1].max(1e-300)], &data.x[row]);
            if let Some(expected) = expected.filter(|expected| expected.inflation <= 50.0) {
                assert!(
                    (fitted[row] - expected.value).abs() <= 1e-9 * expected.magnitude,
                    "seed {seed}, row {row}"
                );
                compared += 1;
            }
        }
    }
    assert!(compared >= 1000, "{compared} windows were compared");
}

#[test]
fn local_blur_matches_reference() {
    for (seed, kernel) in (0..24).zip(Kernel::ALL.into_iter().cycle()) {
        let (column_count, degree) = (if seed % 4 == 3 { 2 } else { 1 }, seed as usize % 3);
        let (x, y) = common::generate_spiked(2000 / column_count / column_count, column_count, seed);
        let data = Data { weights: vec![1.0; y.len()], kinds: vec![Continuous; x[0].len()], x, y };
        let blur = if seed % 8 == 7 { Blur::Neighbors(60) } else { Blur::Local };
        let model = NadarayaWatson::builder()
            .kernel(kernel)
            .degree(DEGREES[degree])
            .blur(blur)
            .floor(0)
            .fit(&data.x, &data.y)
            .unwrap();
        let (fitted, blurs) = (model.fitted(), model.blur_at(&data.x).unwrap());
        let mut compared = 0;
        for row in 0..30 {
            let expected = data.fit(kernel, degree, &blurs.row(row).to_vec(), &data.x[row]);
            if let Some(expected) = expected.filter(|expected| expected.inflation <= 50.0) {
                assert!(
                    (fitted[row] - expected.value).abs() <= 1e-9 * expected.magnitude,
                    "seed {seed}, row {row}"
                );
                compared += 1;
            }
        }
        assert!(compared > 15 && blurs.column(0).std(0.0) > 0.0, "seed {seed}");
    }
}

#[test]
fn neighbors_in_several_columns_are_the_nearest_rows() {
    let rng = &mut StdRng::seed_from_u64(5);
    for (column_count, k) in [(2, 1), (2, 700), (5, 12)] {
        let x = generate_sample(rng, 1500, column_count).x;
        let model = NadarayaWatson::builder().blur(Blur::Neighbors(k)).fit(&x, &vec![0.0; 1500]).unwrap();
        let queries: Vec<Vec<f64>> = x[..40].iter().map(|x| x.iter().map(|x| x + 0.01).collect()).collect();
        for (query, blur) in queries.iter().zip(model.blur_at(&queries).unwrap().rows()) {
            let within = |reach: f64| {
                x.iter()
                    .filter(|x| (0..column_count).all(|j| (x[j] - query[j]).abs() <= reach * blur[j]))
                    .count()
            };
            assert!(within(1.0 - 1e-12) < k && k <= within(1.0 + 1e-12));
        }
    }
}

#[test]
fn degrees_of_freedom_are_the_trace() {
    let rng = &mut StdRng::seed_from_u64(3);
    let mut data = generate_sample(rng, 300, 2);
    data.x.iter_mut().flatten().for_each(|x| *x = rng.random());
    for (power, degree) in DEGREES.into_iter().enumerate() {
        let model = NadarayaWatson::builder()
            .degree(degree)
            .blur(0.6)
            .weights(&data.weights)
            .fit(&data.x, &data.y)
            .unwrap();
        let own =
            |row: usize| data.fit(Kernel::Triangular, power, &[0.6; 2], &data.x[row]).unwrap().fractions[row];
        assert!((model.degrees_of_freedom() - (0..300).map(own).sum::<f64>()).abs() < 1e-8);
    }
}

#[test]
fn search_scores_are_leave_one_out_errors() {
    let rng = &mut StdRng::seed_from_u64(4);
    let x: Vec<Vec<f64>> = (0..120).map(|_| vec![(rng.random::<f64>() * 60.0).floor()]).collect();
    let y: Vec<f64> = x.iter().map(|x| (x[0] / 9.0).sin() + rng.random::<f64>()).collect();
    let model = NadarayaWatson::builder().degree(Degree::Linear).floor(0).fit(&x, &y).unwrap();
    let best = &model.search().unwrap().best;
    let mut data = Data { kinds: vec![Continuous; x[0].len()], x, y, weights: Vec::new() };
    let squared_error = |row: usize| {
        data.weights = (0..120).map(|other| f64::from(u8::from(other != row))).collect();
        (data.y[row] - data.fit(Kernel::Triangular, 1, &best.blur, &data.x[row]).unwrap().value).powi(2)
    };
    let expected = ((0..120).map(squared_error).sum::<f64>() / 120.0).sqrt();
    assert!((best.score / expected - 1.0).abs() < 1e-9, "{} against {expected}", best.score);
    assert_eq!(best.blur, model.blur());
    assert!(!model.search().unwrap().at_limit);
}
