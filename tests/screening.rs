//! The paper's rule, the screening's controls, and its reports.

mod common;

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use common::reference::Data;
use common::{add_noise, compute_max_difference, generate_indices, generate_spiked, generate_wave};
use robust_nw::*;

#[test]
fn paper_rule_matches_reference() {
    for (column_count, factor, passes) in [(1, 2.0, 1), (1, 3.0, 3), (2, 2.0, 2)] {
        let (x, y) = generate_spiked(200, column_count, 1);
        let blur = vec![0.8; column_count];
        let builder =
            RobustNw::builder().blur(&blur).screening(Screening::PAPER.factor(factor).passes(passes));
        let model = builder.fit(&x, &y).unwrap();

        let mut data = Data { x, y, weights: vec![1.0; 200], kinds: vec![robust_nw::Column::Continuous; 64] };
        let curve = |data: &Data| {
            data.x
                .iter()
                .map(|x| data.fit(Kernel::Triangular, 0, &blur, x).unwrap().value)
                .collect::<Vec<_>>()
        };
        for pass in model.passes() {
            let squares: Vec<f64> = (0..200)
                .zip(curve(&data))
                .map(|(row, fit)| data.weights[row] * (data.y[row] - fit).powi(2))
                .collect();
            let variance = squares.iter().sum::<f64>() / data.weights.iter().sum::<f64>();
            let dropped: Vec<usize> = (0..200).filter(|&row| squares[row] > factor * variance).collect();
            assert!((pass.sigma - variance.sqrt()).abs() < 1e-12 && pass.dropped == dropped.len());
            dropped.into_iter().for_each(|row| data.weights[row] = 0.0);
        }
        assert_eq!((model.passes().len(), model.stop()), (passes, Stop::PassLimit));
        assert_eq!(model.outliers(), (0..200).filter(|&row| data.weights[row] == 0.0).collect::<Vec<_>>());
        assert!(compute_max_difference(&model.fitted(), &curve(&data)) < 1e-12);
    }
}

#[test]
fn curve_matches_unscreened_fit_of_kept_rows() {
    let (x, mut y) = generate_spiked(500, 1, 2);
    let model = RobustNw::try_fit(&x, &y).unwrap();
    assert_eq!(model.stop(), Stop::Settled);
    model.outliers().iter().for_each(|&row| y[row] = f64::NAN);
    let plain = NadarayaWatson::builder().fit(&x, &y).unwrap();
    assert_eq!((model.blur(), model.predict(&x)), (plain.blur(), plain.predict(&x)));
    assert!((model.sigma() - plain.sigma()).abs() < 1e-12);
    assert_eq!(RobustNw::builder().screening(Screening::OFF).fit(&x, &y).unwrap().fitted(), plain.fitted());
}

#[test]
fn threshold_limits_dropped_rows() {
    let (x, mut y) = generate_wave(0);
    (y[50], y[100], y[150]) = (y[50] + 0.4, y[100] + 1.5, y[150] + 8.0);
    let outliers = |score| {
        RobustNw::builder()
            .screening(Screening::default().threshold(score))
            .fit(&x, &y)
            .unwrap()
            .outliers()
            .to_vec()
    };
    assert!(outliers(2.0).len() > 6);
    assert_eq!(outliers(4.0), [50, 100, 150]);
    assert_eq!(outliers(15.0), [100, 150]);
    assert_eq!(outliers(60.0), [150]);
    assert_eq!(outliers(500.0), []);
}

#[test]
fn scores_are_in_local_standard_deviations() {
    let x = generate_indices(4000);
    let sd = |x: f64| if x < 2000.0 { 0.05 } else { 0.25 };
    let mut y: Vec<f64> = x
        .iter()
        .zip(add_noise(&x, 1.0, 0, |_| 0.0))
        .map(|(&x, noise)| (x / 500.0).sin() + sd(x) * noise)
        .collect();
    let (rows, truth) = ([500.0, 3500.0], [1f64.sin(), 7f64.sin()]);
    let bad = [truth[0] + 0.5, truth[1] - 2.5];
    (y[500], y[3500], y[7]) = (bad[0], bad[1], f64::NAN);
    let model = RobustNw::try_fit(&x, &y).unwrap();
    let scores = model.scores();
    assert!(compute_max_difference(&[scores[500], scores[3500]], &[10.0, -10.0]) < 2.5 && scores[7].is_nan());
    assert!((scores.slice(ndarray::s![600..3400]).std(0.0) - 1.0).abs() < 0.15);
    assert!(
        compute_max_difference(&model.score_rows(&rows, &bad).unwrap(), &[scores[500], scores[3500]]) < 1e-6
    );
    assert!(compute_max_difference(&model.score_rows(&rows, &truth).unwrap(), &[0.0; 2]) < 0.7);
}

#[test]
fn copies_do_not_change_the_scores() {
    let (x, mut y) = generate_wave(0);
    y[100] += 1.0;
    let score = |times: usize| RobustNw::try_fit(&x.repeat(times), &y.repeat(times)).unwrap().scores()[100];
    assert!((score(3) / score(1) - 1.0).abs() < 0.15);
}

#[test]
fn standard_errors_match_the_spread_over_samples() {
    let x = generate_indices(400);
    let at_200 = |seed| {
        let model = RobustNw::builder().blur(20.0).fit(&x, &add_noise(&x, 0.3, seed, |x| x / 100.0)).unwrap();
        (model.predict(&[200.0]).unwrap()[0], model.standard_errors(&[200.0]).unwrap()[0])
    };
    let (values, errors): (Vec<f64>, Vec<f64>) = (0..400).map(at_200).unzip();
    let ratio = ndarray::Array1::from(errors).mean().unwrap() / ndarray::Array1::from(values).std(1.0);
    assert!((0.9..1.1).contains(&ratio), "{ratio}");
}

#[test]
fn scales_noise_by_row_weight() {
    let (x, mut y) = generate_wave(0);
    let mut weights = [1.0; 200];
    (y[50], y[150], weights[150]) = (y[50] + 0.6, y[150] + 0.6, 0.01);
    assert_eq!(RobustNw::builder().weights(&weights).fit(&x, &y).unwrap().outliers(), [50]);
}

#[test]
fn progress_is_reported_and_can_cancel() {
    let (x, y) = generate_spiked(300, 2, 0);
    let run = |limit: usize| {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let builder = RobustNw::builder().progress(move |progress| {
            log.lock().unwrap().push(progress);
            if progress.trials < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        (builder.fit(&x, &y).err(), seen.lock().unwrap().clone())
    };
    let (error, seen) = run(usize::MAX);
    assert_eq!(
        (error, seen[0].stage, seen[seen.len() - 1].stage),
        (None, Stage::Screening, Stage::BlurSearch)
    );
    for limit in [0, seen.len() / 2, seen.len() - 1] {
        assert_eq!(run(limit), (Some(Error::Cancelled), seen[..=limit].to_vec()));
    }
}
